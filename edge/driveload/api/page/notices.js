// What must be seen wherever the page is scrolled to. Notices lie over the foot of the page, and so move no card.
import { button, form, html, show, write } from "./dom.js";
import { capital, duration, studyName } from "./words.js";

const FIRST_STATE_WITHIN_MS = 1500;
const TASK_ALERTS = {
  button_held: ["The button is held down", "Its prompts do not count. Is something pressing on it?"],
  button_unplugged: ["The button is unplugged", "Its prompts do not count. Check its plug and cable."],
  light_failed: ["The light has failed", "Its prompts do not count. Check its plug and cable."],
  many_misses: [
    "A long run of misses",
    "They count as high workload. Can the driver see the light and reach the button?",
  ],
};
const DISK_ALERTS = {
  failing: ["The trip is not being saved", "The disk takes nothing. The drive and its markers wait in memory for now."],
  full: ["The trip is not being saved", "There is no room for it. Copy the finished trips off the box."],
};

/** Returns an element, and a function that gives it a tone, a title, a text and buttons, or with nothing hides it. */
function notice(id) {
  const [title, detail, actions] = [html("strong"), html("p"), html("div", { class: "actions" })];
  const element = html("div", { id, hidden: "" }, html("div", { role: "alert" }, title, detail), actions);
  function say(tone, heading = "", text = "", ...buttons) {
    element.hidden = !tone;
    element.className = `notice ${tone ?? ""}`;
    write(title, heading);
    write(detail, text);
    show(actions, buttons);
  }
  return [element, say];
}

function connection(link) {
  const [element, say] = notice("alarm");
  const input = html("input", {
    type: "password",
    autocomplete: "off",
    "aria-label": "Token",
    placeholder: "Token",
    required: "",
  });
  const entry = form(submit, input, html("button", {}, "Connect"));
  let awakeSince = Date.now();

  function submit() {
    say("bad", "Checking the token…");
    link.token.try(input.value.trim());
    input.value = "";
  }

  function draw() {
    document.body.classList.toggle("stale", !link.live);
    document.body.classList.toggle("ended", link.over);
    if (document.hidden) awakeSince = Date.now();
    if (link.live) entry.hidden = true;
    if (!entry.hidden) return;
    const kind = link.status?.source.kind;
    const age = link.heardAt ? ` for ${duration(Math.max((Date.now() - link.heardAt) / 1000, 1))}` : "";
    if (link.live || Date.now() - awakeSince < FIRST_STATE_WITHIN_MS) say();
    else if (link.ended && kind === "car") say("bad", "driveload has been stopped", "Nothing is being recorded.");
    else if (link.ended)
      say("calm", "The drive is over", `To see it again, start the ${kind} again. This page will follow.`);
    else if (link.refusal) say("bad", "No live data", `${capital(link.refusal)}.`);
    else say("bad", "No live data", `Nothing has come from driveload${age}. Reconnecting…`);
  }

  link.on("refused", ({ token, hasOther }) => {
    if (hasOther && entry.hidden) {
      return link.tell("problem", { tone: "warn", text: "The link's token is wrong, so the one saved here is used." });
    }
    if (!entry.hidden && !token) return;
    link.commands.clear();
    entry.hidden = false;
    const title = token ? "That token is wrong" : "This page needs a token";
    say("bad", title, "The token is this page's password. Whoever set up driveload has it.");
  });
  link.on("stale", draw);
  link.on("state", () => document.body.classList.contains("stale") && draw());
  document.addEventListener("visibilitychange", () => (awakeSince = Date.now()));
  setInterval(draw, 500);
  entry.hidden = true;
  element.append(entry);
  return element;
}

function losses({ cause, lost_s }) {
  if (cause === "long_stop") return "The trip was closed, since someone else may drive next.";
  return `Nothing was recorded ${lost_s ? `for up to ${duration(lost_s)}` : "meanwhile"}, and any waiting messages were lost.`;
}

function interruption(link) {
  const [element, say] = notice("interruption");
  let before = null;
  let gap = null; // a restart that broke no study, which only a page that was open can know of

  function dismiss() {
    gap = null;
    link.commands.send("dismiss");
  }

  function draw({ study, plan }) {
    const broken = study.interruption ?? gap;
    if (!broken) return say();
    const title = broken.cause === "restart" ? "driveload has restarted" : "The car has had a long stop";
    if (broken.resumed) {
      const rest = broken === gap ? "" : ` The study goes on as ${studyName(broken)}.`;
      return say("warn", title, losses(broken) + rest, button("OK", dismiss));
    }
    const { driver, condition, phase, prompts } = broken;
    const recorded = plan ? " Nothing is being recorded." : ` The drive is now recorded as ${studyName(study)}.`;
    const now = study.previous ? recorded : "";
    say(
      "warn",
      `${title}, and the study has stopped`,
      `${losses(broken)}${prompts ? " No prompts are coming." : ""}${now}`,
      button(`Resume ${studyName(broken)}`, () => link.commands.send("set_study", { driver, condition, phase }), {
        class: "primary",
      }),
      button("Dismiss", dismiss),
    );
  }

  link.on("status", (status) => {
    if (before && status.run !== before.run && status.source.kind === "car") {
      gap = { cause: "restart", resumed: true, lost_s: (Date.now() - before.at) / 1000 };
    }
    if (status.study.interruption) gap = null;
    before = { run: status.run, at: Date.now() };
    draw(status);
  });
  link.on("stale", () => say());
  return element;
}

/** `find` gives a title and a text while something needs the experimenter. */
function alarm(link, id, find) {
  const [element, say] = notice(id);
  link.on("status", (status) => {
    const found = link.live && find(status, link.state);
    if (found && element.hidden && document.body.dataset.shown !== "participant") navigator.vibrate?.([300, 150, 300]);
    say(...(found ? ["bad", ...found] : []));
  });
  link.on("stale", () => say());
  return element;
}

function taskAlert({ pdt }, state) {
  if (!pdt) return null;
  if (pdt.board === "screen" && pdt.status === "running" && pdt.problem)
    return ["The prompts do not count", `${capital(pdt.problem)}.`];
  if (pdt.board === "screen" && state.pdt?.alert === "light_failed") return null; // of a trouble that is over
  return TASK_ALERTS[pdt.button === "ok" ? pdt.status === "running" && state.pdt?.alert : `button_${pdt.button}`];
}

function problem(link) {
  const [element, say] = notice("problem");
  const close = () => button("Close", () => link.commands.clear());
  link.on("problem", (found) => say(...(found ? [found.tone, "", found.text, close()] : [])));
  return element;
}

export function notices(link) {
  const forStaff = [
    interruption(link),
    alarm(link, "disk-alarm", ({ recording }) => DISK_ALERTS[recording?.state]),
    alarm(link, "task-alarm", taskAlert),
  ];
  const staff = html("div", { class: "staff" }, ...forStaff);
  return html("aside", { id: "notices", "aria-label": "Notices" }, problem(link), staff, connection(link));
}
