// Workload now and over the last minutes, with the gate as a strip under it.
import { card, html, svg, write } from "./dom.js";
import { capital } from "./words.js";

const SPANS_S = [120, 600];
const LONGEST_STEP_S = 1.5;

/** The unbroken stretches of seconds that pass a test. A second is [t, p_high, level, gate]. */
function stretches(seconds, test) {
  const found = [];
  seconds.forEach((second, position) => {
    if (!test(second)) return;
    const before = seconds[position - 1];
    if (before && test(before) && second[0] - before[0] <= LONGEST_STEP_S) found.at(-1).push(second);
    else found.push([second]);
  });
  return found;
}

export default function workload(link) {
  let seconds = [];
  let span = SPANS_S[0];
  const level = html("strong");
  const chance = html("span");
  const [area, line, open, hold] = ["area", "line", "open", "hold"].map((name) => svg("path", { class: name }));
  const frame = (name, label, ...paths) =>
    svg(
      "svg",
      { class: name, viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
      ...paths,
    );
  const labels = (name, ...texts) => html("div", { class: name }, ...texts.map((text) => html("span", {}, text)));
  const since = html("span");
  const buttons = SPANS_S.map((length) => {
    const button = html("button", { type: "button" }, `${length / 60} min`);
    button.addEventListener("click", () => {
      span = length;
      draw();
    });
    return button;
  });

  function draw() {
    const now = seconds.at(-1)?.[0] ?? 0;
    const shown = seconds.filter(([t]) => t > now - span);
    const x = (t) => (100 + (100 * (t - now)) / span).toFixed(2);
    // Each second covers the time since the one before, so that a lone one can be seen.
    const ends = (stretch) => [x(stretch[0][0] - 1), x(stretch.at(-1)[0])];
    const curve = (stretch) =>
      [[stretch[0][0] - 1, stretch[0][1]], ...stretch]
        .map(([t, p]) => `${x(t)},${(100 - 100 * p).toFixed(1)}`)
        .join("L");
    const known = stretches(shown, ([, p]) => p !== null);
    line.setAttribute("d", known.map((stretch) => `M${curve(stretch)}`).join(""));
    area.setAttribute("d", known.map((stretch) => `M${ends(stretch)[0]},100L${curve(stretch)}V100Z`).join(""));
    for (const [path, position] of [
      [open, "open"],
      [hold, "hold"],
    ]) {
      const bars = stretches(shown, (second) => second[3] === position).map(ends);
      path.setAttribute("d", bars.map(([from, to]) => `M${from},50H${to}`).join(""));
    }
    write(since, `${span / 60} min ago`);
    buttons.forEach((button, position) => button.setAttribute("aria-pressed", SPANS_S[position] === span));
  }

  link.on("connected", async () => {
    const history = await link.request("history").catch(() => null);
    if (!history) return;
    const end = history.seconds.at(-1)?.[0] ?? -1;
    seconds = [...history.seconds, ...seconds.slice(-1).filter(([t]) => t > end)];
    draw();
  });
  link.on("state", ({ t, workload, gate }) => {
    const percent = Math.min(Math.max(Math.round(100 * workload.p_high), 1), 99);
    write(level, capital(workload.level));
    const doubt = workload.unfamiliar_speed ? ", but the model has not learnt from this speed" : "";
    write(chance, workload.p_high === null ? "no estimate" : `${percent} % chance of high${doubt}`);
    const last = seconds.at(-1)?.[0] ?? -1;
    if (Math.floor(t) === Math.floor(last)) return;
    if (t < last) seconds = []; // another drive has begun
    seconds = [...seconds.slice(-SPANS_S.at(-1)), [Math.floor(t), workload.p_high, workload.level, gate]];
    draw();
  });
  link.on("stale", () => {
    write(level, "Unknown");
    write(chance, "no live data");
  });

  draw();
  return card(
    "workload",
    "Workload",
    html("div", { class: "spans", role: "group", "aria-label": "Time shown" }, ...buttons),
    html("p", { class: "now" }, level, chance),
    html(
      "div",
      { class: "chart" },
      labels("scale", "100 %", "50", "0"),
      frame(
        "curve",
        "The chance of high workload over time",
        svg("path", { class: "grid", d: "M0,0H100M0,50H100M0,100H100" }),
        area,
        line,
      ),
      labels("scale", "Gate"),
      frame("strip", "When the gate was open", hold, open),
      labels(
        "times",
        since,
        html("span", {}, html("i", { class: "open" }), "open", html("i", { class: "hold" }), "hold"),
        "now",
      ),
    ),
  );
}
