// The page's connection to the runtime. It mends itself, and tells cards of these events:
//   state, status   the latest of each
//   connected       the first state of a new connection has come
//   stale           nothing on the page can be trusted until the next state
//   refused         the token is missing or wrong
import { remembered } from "./remembered.js";

const LATE_MS = 500;
const STALE_AFTER_MS = 800;
const GIVE_UP_AFTER_MS = 3000;
const RETRY_AFTER_MS = 1000;
const STATUS_EVERY_MS = 500;
// A browser has six connections to a host. States, status and a command need one each.
const LONG_REQUESTS = 3;
const UNDER_WAY = ["deliver", "pause", "resume"];

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

class Refusal extends Error {}

export class Link {
  /** When the last state came. Wall time, since the other clock stops while a phone sleeps. */
  heardAt = null;
  /** The runtime's reason for turning the connection down, if it gave one. */
  problem = null;
  token = remembered("token");
  #listeners = {};
  #connection = new AbortController();
  #staleTimer;
  #longRequests = 0;
  /** From the runtime's clock to this one, at the least: so by it no state looks newer than it is. */
  #offset;

  on(event, listener) {
    (this.#listeners[event] ??= []).push(listener);
  }

  async start() {
    this.#takeTokenFromAddress();
    addEventListener("hashchange", () => this.#takeTokenFromAddress());
    // A hidden page gives up its connections, and so never wakes to show an old "open".
    document.addEventListener("visibilitychange", () => document.hidden && this.#drop());
    for (;;) {
      if (document.hidden) {
        await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
        continue;
      }
      this.#connection = new AbortController();
      this.#offset = -Infinity;
      try {
        await Promise.race([this.#followStates(), this.#followStatus()]);
      } catch (error) {
        this.problem = error instanceof Refusal ? error.message : null;
      }
      this.#drop();
      await sleep(RETRY_AFTER_MS);
    }
  }

  /** The reply to a request that is answered at once. */
  async request(request, fields = {}) {
    const connection = this.#connection;
    const timer = setTimeout(() => connection.abort(), GIVE_UP_AFTER_MS);
    try {
      let reply;
      for await (reply of this.#lines(request, fields));
      return reply;
    } finally {
      clearTimeout(timer);
    }
  }

  /** Resolves at the last outcome of a request that holds a connection, as a pausable message does. */
  async longRequest(request, fields, onReply) {
    if (this.#longRequests >= LONG_REQUESTS) {
      throw new Error(`This page can have ${LONG_REQUESTS} waiting at a time. Cancel one first.`);
    }
    this.#longRequests++;
    try {
      for await (const line of this.#lines(request, fields)) {
        if (line.type === "reply") onReply(line);
        else if (!UNDER_WAY.includes(line.outcome)) return;
      }
    } finally {
      this.#longRequests--;
    }
  }

  async #followStates() {
    const connection = this.#connection;
    let last = Date.now();
    let first = true;
    for await (const line of this.#lines("subscribe", { rate: 10 })) {
      const now = Date.now();
      if (now - last > GIVE_UP_AFTER_MS || connection.signal.aborted) return;
      if (line.type === "lagging") this.#tell("stale");
      if (line.type !== "state") continue;
      this.#offset = Math.min(this.#offset, now - 1000 * line.clock); // the other clock may run fast
      const age = now - (1000 * line.clock + this.#offset);
      if (age > LATE_MS) continue; // it has been lying in a buffer
      this.heardAt = last = now;
      this.problem = null;
      clearTimeout(this.#staleTimer);
      this.#staleTimer = setTimeout(() => this.#tell("stale"), STALE_AFTER_MS - age);
      if (first) this.#tell("connected");
      first = false;
      this.#tell("state", line);
    }
  }

  async #followStatus() {
    const { signal } = this.#connection;
    while (!signal.aborted) {
      this.#tell("status", await this.request("status"));
      await sleep(STATUS_EVERY_MS);
    }
  }

  async *#lines(request, fields) {
    const token = this.token.get();
    // A header cannot carry other characters, so such a token is simply a wrong one.
    const authorization = /^[ -~]+$/.test(token ?? "") ? { Authorization: `Bearer ${token}` } : {};
    const askedAt = Date.now();
    try {
      const response = await fetch("api", {
        method: "POST",
        headers: { "Content-Type": "application/json", ...authorization },
        body: JSON.stringify({ request, ...fields }),
        signal: this.#connection.signal,
      });
      if (response.status === 401) this.#tell("refused", token);
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let chunk; !(chunk = await reader.read()).done;) {
        const lines = (rest + chunk.value).split("\n");
        rest = lines.pop();
        for (const line of lines.map((text) => JSON.parse(text))) {
          if (line.type === "error") throw new Refusal(line.error);
          // A reply is made after its request. The quickest counts, or a slow start would age every state.
          if (line.type === "reply") this.#offset = Math.max(this.#offset, askedAt - 1000 * line.clock);
          yield line;
        }
      }
    } catch (error) {
      throw error instanceof Refusal ? error : new Error("The connection to the runtime was lost.");
    }
  }

  #drop() {
    this.#connection.abort();
    this.#tell("stale");
  }

  #takeTokenFromAddress() {
    const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
    if (token === null) return;
    this.token.set(token);
    history.replaceState(null, "", location.pathname);
  }

  /** A fault in one card is reported, and does not stop the others. */
  #tell(event, data) {
    for (const listener of this.#listeners[event] ?? []) {
      try {
        listener(data);
      } catch (error) {
        reportError(error);
      }
    }
  }
}
