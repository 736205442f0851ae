// The study's plan, for the experimenter: one button starts and ends each drive, in this participant's order.
import { button, card, form, html, show, write } from "./dom.js";
import { recording } from "./setup.js";
import { planTopics } from "./topics.js";
import { capital, clock, listed, tidy } from "./words.js";

const CONFIRM_WITHIN_MS = 5000;
const NEARLY_OVER_S = 10;

const nameOf = ({ condition }) => condition ?? "practice";

/** The drive that the button is about, if one is left. */
const coming = ({ drives, position, stage }) => drives?.[position + (stage === "ended")];

const wouldCutShort = (plan) =>
  plan.stage === "driving" && 60 * (coming(plan).minutes ?? 0) - plan.driven_s > NEARLY_OVER_S;

/** It is the usual answer to a prompt, and this window may have the keyboard by mistake. Enter still works. */
function ignoreSpace(event) {
  if (event.key === " " && event.target.closest("button")) event.preventDefault();
}

function driveChip(drive, place, { position, stage }) {
  const done = place < position || (place === position && stage === "ended");
  const current = place === position + (stage === "ended");
  return html("li", { class: done ? "done" : null, "aria-current": current ? "step" : null }, nameOf(drive));
}

function progress(plan, waiting) {
  const { participant, stage, driven_s } = plan;
  const drive = coming(plan);
  if (!participant) return "Nobody has begun.";
  if (waiting.length) return `${participant} has yet to answer: ${listed(waiting.map(({ title }) => title))}.`;
  if (!drive) return `${participant} has finished.`;
  const time = clock(driven_s) + (drive.minutes ? ` of ${clock(60 * drive.minutes)}` : "");
  if (stage === "driving") return `${participant} is driving: ${time}.`;
  if (stage === "interrupted") return `The drive of ${participant} was interrupted at ${time}.`;
  return `${participant} is ready.`;
}

/** What would spoil the drive. */
function warning({ plan, pdt }, state) {
  const drive = coming(plan);
  if (plan.problem) return `${capital(plan.problem)}.`;
  if (drive && state && state.motion === null) return "No speed is coming from the simulator or the car.";
  return drive?.detection_task && pdt.problem ? `${capital(pdt.problem)}.` : "";
}

export function plan(link) {
  const aside = html("p", { role: "status" });
  const drives = html("ol", { "aria-label": "This participant's drives" });
  const [now, instructions, caution] = ["now", "instructions", "caution"].map((name) => html("p", { class: name }));
  const name = html("input", { "aria-label": "Next participant", autocapitalize: "off", spellcheck: false });
  const next = html("button");
  const others = html("div", { class: "others" });
  let [step, changing, asked] = [null, false, null];

  const send = (action, fields) => link.commands.send("plan", { action, step, ...fields });
  const isAsked = (action) => asked?.action === action && Date.now() - asked.at < CONFIRM_WITHIN_MS;
  const repeat = () => sendAtSecondTap("repeat");

  function sendAtSecondTap(action) {
    if (isAsked(action)) return send(action);
    asked = { action, at: Date.now() };
    draw();
  }

  function submit() {
    if (!name.hidden) send("choose", { participant: tidy(name.value) });
    else if (link.status && wouldCutShort(link.status.plan)) sendAtSecondTap("next");
    else send("next");
  }

  function change() {
    changing = !changing;
    draw();
  }

  function draw() {
    const { status } = link;
    const { plan } = status;
    element.hidden = !plan;
    if (!plan) return;
    if (plan.step !== step) [step, changing, asked, name.value] = [plan.step, false, null, plan.suggested];
    const { stage, participant } = plan;
    const drive = coming(plan);
    const waiting = planTopics(plan).filter(({ due }) => due);
    name.hidden = Boolean(drive) && !changing;
    const verb = { driving: isAsked("next") ? "Tap again to end" : "End", interrupted: "Resume" }[stage] ?? "Start";
    const action = name.hidden ? `${verb} ${nameOf(drive)}` : "Begin participant";
    write(next, waiting.length ? `${action} without the answers` : action);
    next.className = waiting.length ? "" : "primary";
    show(aside, [stage === "driving" && recording(status)]);
    show(drives, plan.drives?.map((each, place) => driveChip(each, place, plan)) ?? []);
    write(now, progress(plan, waiting));
    write(instructions, drive?.instructions ?? "");
    write(caution, warning(status, link.state));
    const latest = participant && stage !== "ready" && nameOf(plan.drives[plan.position]);
    const sure = isAsked("repeat");
    show(others, [
      latest && button(sure ? `Tap again to discard ${latest}` : `Repeat ${latest}`, repeat, { "data-key": "repeat" }),
      drive && verb === "Start" && button(changing ? `Stay with ${participant}` : "Another participant", change),
    ]);
  }

  const element = card("plan", "Plan", aside, drives, now, instructions, caution, form(submit, name, next), others);
  element.hidden = true;
  for (const kind of ["keydown", "keyup"]) element.addEventListener(kind, ignoreSpace);
  link.on("status", draw);
  return element;
}
