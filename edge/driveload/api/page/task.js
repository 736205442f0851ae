// The detection task: its controls with the light and the button live, and the results of its prompts.
import { badge, button, card, choice, figure, html, list, row, show, write } from "./dom.js";
import { awaitsPlan, setStudy } from "./setup.js";
import { capital, clock, percent, plain } from "./words.js";

const PROTOCOLS = { paper: "Press if at ease", iso: "Always press (ISO)" };
const TONES = { running: "good", paused: "warn", stopped: "idle" };
const PROMPTS_SHOWN = 20;
const PRESS_SHOWN_MS = 600;

function doing(pdt) {
  if (!pdt) return badge("idle", "No light is set up");
  if (pdt.status !== "running" || !pdt.waiting) return badge(TONES[pdt.status], capital(pdt.status));
  if (pdt.simulator_paused) return badge("warn", "Waiting: simulator");
  return badge("warn", pdt.parked ? "Waiting: parked" : "Waiting: car is off");
}

function lamps(link) {
  const [light, press] = ["Light", "Press"].map((name) => html("span", { class: "lamp" }, name));
  const seen = {};
  let fading;

  // The state counts presses only once a task has begun, and `status` from the start.
  function count(source, presses) {
    if (presses > seen[source]) {
      press.classList.add("on");
      clearTimeout(fading);
      fading = setTimeout(() => press.classList.remove("on"), PRESS_SHOWN_MS);
    }
    seen[source] = presses;
  }
  link.on("state", ({ pdt }) => {
    light.classList.toggle("on", Boolean(pdt?.lit));
    count("state", pdt?.counts.presses);
  });
  link.on("status", ({ pdt }) => count("status", seen.state === undefined ? pdt?.presses : undefined));
  link.on("stale", () => light.classList.remove("on"));
  return html("div", { class: "lamps" }, light, press);
}

export function task(link) {
  const [status, actions] = [html("p", { role: "status" }), html("div", { class: "actions" })];
  const protocol = choice("What the driver is told", PROTOCOLS);
  const brightness = html("input", { type: "range", min: 1, max: 100, "aria-label": "Brightness" });
  const level = html("small");
  let chosen = null; // a protocol, by hand
  let sliding = false;

  const send = (request, fields) => () => link.commands.send(request, fields);
  // Or the prompts would be recorded under a participant whom the page no longer shows.
  const start = async () => (await setStudy(link)) && send("pdt", { action: "start", protocol: chosen })();
  const showLevel = () => write(level, `${link.status?.pdt?.stimulus === "tone" ? "Volume" : "Brightness"} ${brightness.value} %`);

  protocol.addEventListener("change", () => (chosen = protocol.value));
  brightness.addEventListener("input", () => {
    sliding = true;
    showLevel();
  });
  brightness.addEventListener("change", async () => {
    const { value } = brightness;
    await send("pdt", { brightness: value / 100 })();
    if (brightness.value === value) sliding = false;
  });

  link.on("status", ({ pdt, plan }) => {
    const is = (...statuses) => statuses.includes(pdt?.status);
    show(status, [doing(pdt)]);
    show(actions, [
      button("Start", is("stopped", "paused") && !awaitsPlan(link.status) && start, { class: plan ? null : "primary" }),
      button("Pause", is("running") && send("pdt", { action: "pause" })),
      button("Stop", is("running", "paused") && send("pdt", { action: "stop" })),
      button("Flash", pdt && send("flash", { purpose: "sync" }), { title: "Flashes the light, to line up a video" }),
    ]);
    if (!is("stopped")) chosen = null;
    protocol.disabled = !is("stopped");
    brightness.disabled = !pdt;
    if (pdt && !chosen && protocol.value !== pdt.protocol) protocol.value = pdt.protocol;
    if (!sliding) brightness.value = 100 * (pdt?.brightness ?? 1);
    showLevel();
  });
  const settings = html("div", { class: "settings" }, protocol, html("label", {}, level, brightness));
  return card("task", "Detection task", status, actions, settings, lamps(link));
}

function promptRow({ onset, outcome, response_ms, void: cause, label }) {
  const hit = outcome === "hit";
  const scored = [null, "practice", "premature"].includes(cause);
  const note = label ? `counts as ${label} workload` : `does not count: ${plain(cause ?? "")}`;
  const result = hit ? `Hit, ${Math.round(response_ms)} ms` : outcome === "miss" ? "Miss" : "Too early";
  return row(clock(onset), note, scored ? badge(hit ? "good" : "warn", result) : badge("idle", "Void"));
}

export function prompts(link) {
  const figures = html("div", { class: "figures" });
  const rows = list("prompts", "The latest prompts", "No prompt yet.");
  let latest = [];
  let judged = 0;

  link.on("state", ({ pdt }) => {
    if ((pdt?.counts.prompts ?? 0) < judged) latest = []; // another block has begun
    judged = pdt?.counts.prompts ?? 0;
    if (pdt?.last && pdt.last.onset !== latest[0]?.onset) latest = [pdt.last, ...latest].slice(0, PROMPTS_SHOWN);
  });
  link.on("status", () => {
    const { pdt, driver } = link.state ?? {};
    const { hits = 0, misses = 0 } = pdt?.counts ?? {};
    show(rows, latest.map(promptRow));
    show(figures, [
      figure(`hits, ${hits} of ${hits + misses}`, percent(pdt?.hit_rate)),
      figure("mean response", pdt?.mean_response_ms ? `${Math.round(pdt.mean_response_ms)} ms` : null),
      figure("at ease, all trips", percent(driver?.low_ratio)),
    ]);
  });
  return card("prompts", "Prompts", null, figures, rows);
}
