// The messages that wait, the one that is being given, what became of the last few, and a form to try one.
import { attempts, badge, card, form, html, row, show } from "./dom.js";
import { capital, duration } from "./words.js";

const PRIORITIES = ["normal", "low", "high", "critical"];
const OUTCOMES = {
  deliver: ["good", "Delivered"],
  expired: ["bad", "Expired"],
  cancelled: ["idle", "Cancelled"],
  dropped: ["bad", "Dropped while paused"],
};
const SPEECH = { speaking: ["good", "Speaking"], paused: ["warn", "Paused"] };
const RECENT_SHOWN = 4;

const nameOf = ({ message, text }) => text || `Message ${message}`;

export default function messages(link) {
  const given = html("ul", { class: "rows speech", "data-empty": "No message that can be paused." });
  const held = html("ul", { class: "rows held", "data-empty": "Nothing is waiting." });
  const recent = html("ul", { class: "rows recent", "data-empty": "None yet." });
  const text = html("input", { "aria-label": "Message", placeholder: "Try a message", maxlength: 200 });
  const priority = html(
    "select",
    { "aria-label": "Priority" },
    ...PRIORITIES.map((value) => html("option", { value }, capital(value))),
  );
  const [problem, attempt] = attempts();
  const own = new Set();
  let texts = new Map();

  function submit() {
    const fields = { text: text.value.trim() || "Test message", priority: priority.value };
    const taken = () => {
      if (text.value.trim() === fields.text) text.value = "";
    };
    const waits = ({ message }) => {
      own.add(message);
      taken();
    };
    // A critical message never waits, so those that do cannot keep it back.
    const critical = fields.priority === "critical";
    if (critical) attempt(() => link.request("submit", fields).then(taken));
    else attempt(() => link.longRequest("submit", { ...fields, pausable: true }, waits));
  }

  function heldRow(entry) {
    const note = `${capital(entry.priority)} · waited ${duration(entry.waited)} · ${duration(entry.expires_in)} left`;
    return row(
      nameOf(entry),
      note,
      own.has(entry.message) ? html("button", { value: entry.message }, "Cancel") : badge("warn", "Held"),
    );
  }

  held.addEventListener("click", ({ target }) => {
    if (target.matches("button")) attempt(() => link.request("cancel", { message: Number(target.value) }));
  });
  link.on("connected", () => own.clear());
  // The states tell of a pause at once, but only the status has the texts.
  link.on("state", ({ messages: { speech } }) => {
    const words = SPEECH[speech?.status];
    const name = words && nameOf({ message: speech.message, text: texts.get(speech.message) });
    show(given, words ? [row(name, `${speech.remaining.toFixed(1)} s left`, badge(...words))] : []);
  });
  link.on("stale", () => show(given, []));
  link.on("status", (status) => {
    texts = new Map([status.speech ?? [], status.held].flat().map(({ message, text }) => [message, text]));
    show(held, status.held.map(heldRow));
    const newest = status.recent.slice(-RECENT_SHOWN).reverse();
    show(
      recent,
      newest.map((entry) =>
        row(
          nameOf(entry),
          `${capital(entry.priority)} · waited ${duration(entry.waited)}`,
          badge(...OUTCOMES[entry.outcome]),
        ),
      ),
    );
  });

  const trial = form(submit, text, priority, html("button", {}, "Send"));
  const lists = Object.entries({ "Being given": given, Held: held, Recent: recent });
  return card("messages", "Messages", trial, problem, ...lists.flatMap(([title, list]) => [html("h2", {}, title), list]));
}
