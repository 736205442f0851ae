// Assisted driving, for the experimenter: marking its events, its style, and who has yet to answer about them.
import { badge, button, card, choice, html, list, row, show } from "./dom.js";
import { awaitsPlan, record } from "./setup.js";
import { topics } from "./topics.js";
import { capital, dotted, plain } from "./words.js";

const TYPES = ["pedestrian", "traffic"];
const STYLES = ["highly_defensive", "less_defensive", "less_aggressive", "highly_aggressive"];
const SHOWN_WITHIN_MS = 1500; // the states tell of an event or a style only at the next whole second

export function events(link) {
  const [status, actions] = [html("p", { role: "status" }), html("div", { class: "actions" })];
  let sent = { at: -Infinity };

  async function mark(type) {
    if (await record(link, "event", { type })) sent = { at: Date.now(), event: type && { type } };
    draw();
  }

  function draw() {
    const event = Date.now() - sent.at < SHOWN_WITHIN_MS ? sent.event : link.state?.assistance?.event;
    const begin = (type) =>
      button(capital(type), !awaitsPlan(link.status) && (() => type !== event?.type && mark(type)), {
        "aria-pressed": type === event?.type,
      });
    show(status, [
      event ? badge("warn", `${capital(event.type ?? event.source)} under way`) : badge("idle", "None now"),
    ]);
    show(actions, [...TYPES.map(begin), button("End", event && (() => mark(null)))]);
  }

  link.on("status", draw);
  return card("events", "Assisted events", status, actions);
}

export function assisted(link) {
  const rows = list(
    "waiting",
    "Questions by participant",
    "Questions come after an event, and after an assisted drive.",
  );
  const names = Object.fromEntries(STYLES.map((style) => [style, `Style: ${plain(style)}`]));
  const style = choice("The style that the car drives with", { "": "Style: not stated", ...names });
  let changedAt = -Infinity;

  style.addEventListener("change", () => {
    changedAt = Date.now();
    link.commands.send("set_style", { style: style.value || null });
  });

  function personRow(driver, all) {
    const theirs = all.filter((topic) => topic.driver === driver);
    const due = theirs.filter((topic) => topic.due);
    const ask = html(
      "a",
      { class: "button", href: `#participant=${theirs.at(-1).drive}` },
      due.length ? "Ask" : "Review",
    );
    const note = due.length ? `Waiting: ${dotted(...due.map((topic) => topic.title))}` : "Nothing is waiting";
    return row(driver ?? "Nobody", note, ask);
  }

  link.on("status", (status) => {
    const all = topics(status);
    show(
      rows,
      [...new Set(all.map(({ driver }) => driver))].reverse().map((driver) => personRow(driver, all)),
    );
    const inUse = link.state?.assistance?.style ?? "";
    if (Date.now() - changedAt > SHOWN_WITHIN_MS && style.value !== inUse) style.value = inUse;
  });
  return card("assisted", "Questions", null, rows, style);
}
