// The experimenter's notes in the trip.
import { card, form, html, list, row, show } from "./dom.js";
import { awaitsPlan, record } from "./setup.js";
import { clock, tidy } from "./words.js";

export function markers(link) {
  const input = html("input", { "aria-label": "Marker", placeholder: "A note, or just tap" });
  const latest = html("small", { role: "status" });
  const submit = html("button", {}, "Mark");

  async function mark() {
    const typed = input.value;
    if ((await record(link, "marker", { text: tidy(typed) || "Mark" })) && input.value === typed) input.value = "";
  }

  link.on("status", ({ study }) => {
    submit.setAttribute("aria-disabled", awaitsPlan(link.status));
    const last = study.markers.at(-1);
    show(latest, [html("bdi", {}, last ? `${clock(last.t)} ${last.text}` : "None in this trip")]);
  });
  return card("markers", "Markers", latest, form(mark, input, submit));
}

export function markerList(link) {
  const rows = list("markers", "The latest markers", "None in this trip.");
  const markerRow = ({ t, text }) => row(text, "", html("small", {}, clock(t)));
  link.on("status", ({ study }) => show(rows, study.markers.toReversed().map(markerRow)));
  return card("marker-list", "Latest markers", null, rows);
}
