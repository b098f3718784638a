/** @import { Manager, Options, Turn } from "../index.d.ts" */
/** @import { Format } from "./formats.js" */
/** @import { Host } from "./host.js" */
import { inspect } from "node:util";
import { CannotFit, ProviderError } from "./errors.js";
import { History } from "./history.js";

/** Plays the subject's side of the protocol, by calling the manager. */
export class Subject {
  #host;
  #manager;
  #format;
  #options;
  #history;
  /** @type {string | undefined} */
  #system;
  #owesReply = false;
  /** @type {Promise<unknown>} The host takes one request for a summary at a time. */
  #summaries = Promise.resolve();
  /** @type {{cause: unknown} | undefined} What the manager last threw. */
  thrown;

  /**
   * @param {Host} host
   * @param {Manager} manager
   * @param {Format} format
   * @param {Options} options
   */
  constructor(host, manager, format, options) {
    this.name = manager.name || "manager";
    this.#host = host;
    this.#manager = manager;
    this.#format = format;
    this.#options = options;
    this.#history = new History(format);
  }

  greet() {
    const hello = { name: this.name, message_format: this.#format.name, features: ["memory"] };
    return this.#host.answer(JSON.stringify(hello));
  }

  /** Answers the host's `turn`. */
  async turn() {
    const { request } = this.#host;
    if ("state" in request) {
      [this.#history, this.#system] = [new History(this.#format), undefined];
    }
    const historyChanged = this.#history.update(request.kept, request.messages);
    this.#system = request.system ?? this.#system;
    this.#owesReply = true;
    const called = this.#call(request, historyChanged);
    const reply = await called.catch((error) => JSON.stringify(this.#caught(error)));
    await this.#summaries;
    if (this.#owesReply) {
      this.#owesReply = false;
      await this.#host.answer(reply);
    }
  }

  /**
   * @param {{budget: number, last_input_tokens: number | null, overflowed: boolean}} request
   * @param {boolean} historyChanged
   */
  async #call({ budget, last_input_tokens, overflowed }, historyChanged) {
    /** @type {Turn} */
    const turn = {
      state: this.#history.state,
      system: this.#system,
      lastInputTokens: last_input_tokens ?? undefined,
      overflowed,
      historyChanged,
      summarise: (request, { maxTokens } = {}) => {
        const summary = this.#summaries.then(() => this.#summarise(request, maxTokens));
        this.#summaries = summary.catch(() => {});
        return summary;
      },
    };
    const messages = this.#options.carry ? this.#history.carried.slice() : this.#history.whole();
    // A third parameter with a default is the manager's own.
    const given = this.#manager.length > 2 ? [messages, budget, turn] : [messages, budget];
    const sent = await Reflect.apply(this.#manager, undefined, given);
    if (!Array.isArray(sent)) {
      throw new TypeError(`it returned ${inspect(sent).slice(0, 80)}, not an array of messages`);
    }
    const encoded = this.#history.encode(sent, "what you returned");
    this.#history.carried = sent.slice();
    if (this.#options.checkpoint) this.#history.checkpoint();
    return JSON.stringify({ messages: encoded });
  }

  /**
   * The reply that tells the host, so that the case can be shrunk.
   * @param {any} error
   */
  #caught(error) {
    if (error instanceof CannotFit) return { cannot_fit: error.message };
    if (error instanceof ProviderError) return { refuse: error.message };
    if (this.#owesReply) this.thrown = { cause: error };
    const place = error?.stack?.match(/^ +(at .*)/m)?.[1];
    return { error: place ? `${error}\n  ${place}` : inspect(error) };
  }

  /**
   * @param {string | readonly unknown[]} request
   * @param {number | undefined} maxTokens
   */
  async #summarise(request, maxTokens) {
    if (!this.#owesReply) throw new Error("a summary can be asked for only during a turn");
    const summarise =
      typeof request === "string"
        ? [{ role: "user", content: request }]
        : this.#history.encode(request, "your request for a summary");
    await this.#host.answer(JSON.stringify({ summarise, max_output: maxTokens }));
    const { summary, summary_failure } = this.#host.request;
    if (summary !== undefined) return summary;
    if (summary_failure) throw new ProviderError(summary_failure);
    this.#owesReply = false;
    throw new Error("the host ended the turn");
  }
}
