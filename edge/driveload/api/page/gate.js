// The answer to "is now a good time to speak?", and why.
import { html, svg, write } from "./dom.js";
import { capital, plain, signalNames } from "./words.js";

const UNTIL_OVER = "Messages wait until the manoeuvre is over.";
export const REASONS = {
  low_workload: ["Workload is low", "A good time to speak."],
  parked: ["The car is parked", "A good time to speak."],
  stopped: ["The car is standing", "It has stood for a few seconds, as at a red light."],
  long_wait: ["Calm enough after a long wait", "The gate was shut for so long that it accepts more workload."],
  no_evidence: ["Workload is unknown", "Too few fresh signals to judge by."],
  stability_control: ["The tyres are losing grip", "ABS, traction control or stability control is acting."],
  hard_braking: ["Braking hard", UNTIL_OVER],
  swerve: ["Swerving", UNTIL_OVER],
  cornering: ["Cornering hard", UNTIL_OVER],
  lane_change: ["Changing lanes or overtaking", UNTIL_OVER],
  pulling_away: ["Pulling away", UNTIL_OVER],
  strong_acceleration: ["Accelerating hard", UNTIL_OVER],
  indicator: ["The indicator is on", "The driver is about to turn or change lanes."],
  short_headway: ["Close to the car in front", "Messages wait until there is more distance."],
  reversing: ["Reversing", UNTIL_OVER],
  standing: ["The car has just stopped", "The gate opens if it stands for a few seconds."],
  waiting_for_gap: ["Waiting for a gap", "There are signs that the driver is about to pull out."],
  distracted: ["The driver seems distracted", "Messages wait until their attention is back."],
  high_workload: ["Workload is high", "Messages wait for a calmer moment."],
  settling: ["Settling", "The gate opens if it stays calm."],
  junction_ahead: ["A junction is near", "A message would run into it."],
};
const ICONS = {
  open: "M5 3h14a3 3 0 0 1 3 3v9a3 3 0 0 1-3 3h-7l-6 4.5V18H5a3 3 0 0 1-3-3V6a3 3 0 0 1 3-3z",
  hold: "M5.5 3h3A1.5 1.5 0 0 1 10 4.5v15A1.5 1.5 0 0 1 8.5 21h-3A1.5 1.5 0 0 1 4 19.5v-15A1.5 1.5 0 0 1 5.5 3zm10 0h3A1.5 1.5 0 0 1 20 4.5v15a1.5 1.5 0 0 1-1.5 1.5h-3a1.5 1.5 0 0 1-1.5-1.5v-15A1.5 1.5 0 0 1 15.5 3z",
};

function explain({ why, stale, frozen }) {
  const [reason, detail] = REASONS[why.reason] ?? [capital(plain(why.reason)), ""];
  const missing = [...new Set([...stale, ...frozen])];
  if (why.signals.length) return [reason, `Mostly from ${signalNames(why.signals)}.`];
  if (why.reason !== "no_evidence" || !missing.length) return [reason, detail];
  const named = missing.length > 3 ? `${missing.length} signals` : signalNames(missing);
  return [reason, `Nothing usable from ${named}.`];
}

export default function gate(link) {
  const icon = svg("path");
  const word = html("strong", { role: "status" });
  const reason = html("p", { class: "reason" });
  const detail = html("p", { class: "detail" });
  const verdict = html(
    "div",
    { class: "verdict" },
    svg("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, icon),
    word,
  );
  const element = html("section", { id: "gate", class: "card" }, html("h2", {}, "Gate"), verdict, reason, detail);

  function draw(position, why, more) {
    element.dataset.gate = position;
    icon.setAttribute("d", ICONS[position]);
    write(word, capital(position));
    write(reason, why);
    write(detail, more);
  }

  link.on("state", (state) => draw(state.gate, ...explain(state)));
  link.on("stale", () => draw("hold", "No live data", "Messages should wait until it is back."));
  draw("hold", "Connecting…", "");
  return element;
}
