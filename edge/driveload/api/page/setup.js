// Who drives, in which condition and phase. They are chosen first, and then set in one step, which begins one trip.
import { badge, button, card, form, html, show, write } from "./dom.js";
import { capital, studyName, tidy } from "./words.js";

const PHASES = ["practice", "main"];
const SAVING = { recording: ["good", "Recording"], slow: ["warn", "Slow disk"] };
const FRESH = { condition: null, phase: "main" };

/** What has been chosen on this page, and is not set yet. */
let edits = {};

/** A participant gets their own condition and phase, or none; never the last participant's. */
function wanted({ study, source }) {
  const driver = "driver" in edits ? tidy(edits.driver) || null : study.driver;
  const isTheirs = (other) => other && other.driver?.toLowerCase() === driver?.toLowerCase();
  const own = ["driver" in edits && driver && study.previous, study].find(isTheirs);
  const { condition, phase } = source.kind === "car" ? (own ?? FRESH) : study;
  return {
    driver: own?.driver ?? driver,
    condition: "condition" in edits ? tidy(edits.condition) || null : condition,
    phase: edits.phase ?? phase,
  };
}

const isBlank = (text) => Boolean(text) && !tidy(text);

function isPending(status) {
  const differs = Object.entries(wanted(status)).some(([field, value]) => value !== status.study[field]);
  // After a stop, saying who drives counts even if it changes nothing.
  return differs || isBlank(edits.driver) || ("driver" in edits && status.study.previous !== null);
}

/** Sets whatever has been chosen. Resolves to whether the study is now as the card shows it. */
export async function setStudy(link) {
  if (!link.status || !isPending(link.status)) return true;
  const [sent, { driver, ...rest }] = [edits, wanted(link.status)];
  if (isBlank(edits.driver)) {
    link.commands.complain("A name cannot be only spaces. Type one, or choose Nobody.");
    return false;
  }
  // Naming nobody again would give up a study that can still be resumed.
  const done = await link.commands.send("set_study", driver || "driver" in edits ? { driver, ...rest } : rest);
  if (done && edits === sent) edits = {};
  link.tell("status", link.status);
  return done;
}

/** Sends what goes into the present trip. If the card shows another that has not begun, it says whose trip that is. */
export async function record(link, request, fields) {
  const done = await link.commands.send(request, fields);
  if (done && link.status && isPending(link.status)) {
    const saved = `That was saved under ${studyName(link.status.study)}.`;
    link.commands.complain(`${saved} What you have chosen under Now has not begun.`, request);
  }
  return done;
}

/** Under a plan there is then no trip to put anything in. */
export const awaitsPlan = (status) => Boolean(status?.plan) && status.plan.stage !== "driving";

export function recording({ recording, source }) {
  if (recording) return badge(...(SAVING[recording.state] ?? ["bad", "Not saving"]));
  return badge("idle", source.kind === "car" ? "Waits for the car" : "Not recorded");
}

export function setup(link) {
  const field = (name, label, placeholder) => {
    const input = html("input", { placeholder, autocapitalize: "off", spellcheck: false });
    input.addEventListener("input", () => edit({ [name]: input.value }));
    return [input, html("label", {}, html("small", {}, label), input)];
  };
  const [driver, driverLabel] = field("driver", "Participant", "Nobody");
  const [condition, conditionLabel] = field("condition", "Condition", "None");
  const now = html("p", { class: "now", role: "status" });
  const names = html("div", { class: "names", role: "group", "aria-label": "Known drivers" });
  const phases = html("div", { class: "segments", role: "group", "aria-label": "Phase" });
  const begin = html("button", { class: "primary", "aria-disabled": true });
  let before = {};

  function edit(changes) {
    edits = { ...edits, ...changes };
    if (link.status) draw(link.status);
  }

  function choose(name) {
    link.commands.clear();
    edit({ driver: name });
  }

  function draw(status) {
    const study = wanted(status);
    const inCar = status.source.kind === "car";
    const fill = (input, text) => input.value !== text && (input.value = text);
    fill(driver, edits.driver ?? study.driver ?? "");
    fill(condition, edits.condition ?? study.condition ?? "");
    condition.disabled = !inCar;
    show(now, [html("bdi", {}, studyName(status.study)), recording(status)]);
    const named = (name) =>
      button(name || "Nobody", () => choose(name), { "data-key": name, "aria-pressed": name === (study.driver ?? "") });
    // The highest number is likely to be the latest participant.
    show(names, [...status.drivers.toReversed(), ""].map(named));
    const phased = (phase) =>
      button(capital(phase), inCar && (() => edit({ phase })), { "aria-pressed": phase === study.phase });
    show(phases, PHASES.map(phased));
    write(begin, inCar ? "Begin trip" : "Set driver");
    begin.setAttribute("aria-disabled", !isPending(status));
  }

  link.on("status", (status) => {
    // What was chosen without changing anything must not undo a change that is made elsewhere.
    for (const [field, value] of Object.entries(edits)) {
      if (before[field] !== status.study[field] && (before[field] ?? "") === value) delete edits[field];
    }
    before = status.study;
    draw(status);
  });
  const fields = form(() => setStudy(link), driverLabel, conditionLabel, names, phases, begin);
  return card("setup", "Now", now, fields);
}
