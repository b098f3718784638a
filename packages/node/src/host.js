import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { binary } from "./binary.js";

/** @typedef {(request: any) => Promise<object>} Model Answers the command's request for a real summary. */

/** The command, which plays the conversations and judges them. */
export class Host {
  #process;
  #model;
  #lines;
  #ending;
  /** @type {any} Its last line. */
  request;

  /** @param {Model} [model] */
  constructor(model) {
    this.#model = model;
    // Detached, so that Ctrl-C in a debugger does not end it. If this process ends, so does the
    // command's input, and it reports what it has found so far.
    const terminal = openTerminal();
    this.#process = /** @type {import("node:child_process").ChildProcessWithoutNullStreams} */ (
      spawn(binary(), ["package"], { detached: true, stdio: ["pipe", "pipe", terminal ?? "inherit"] })
    );
    if (terminal !== undefined) closeSync(terminal);
    this.#process.stdin.on("error", () => {});
    this.#lines = linesOf(this.#process.stdout.setEncoding("utf8"));
    this.#ending = once(this.#process, "close").then(
      ([status, signal]) => new Error(`the overbrim command ended with ${signal ?? `status ${status}`}`),
      (unstarted) => unstarted,
    );
  }

  /**
   * Writes a line, and reads the next request.
   * @param {string} reply
   * @returns {Promise<void>}
   */
  async answer(reply) {
    this.#process.stdin.write(`${reply}\n`);
    const { value, done } = await this.#lines.next();
    if (done) throw await this.#ending;
    this.request = JSON.parse(value);
    if (this.#model && this.request.op === "model") await this.answer(JSON.stringify(await this.#model(this.request)));
  }

  async close() {
    this.#process.stdin.end();
    this.#process.stdout.destroy();
    await this.#ending;
  }
}

/** A test runner captures stderr, and progress is for the terminal. */
function openTerminal() {
  try {
    return openSync("/dev/tty", "w");
  } catch {
    return undefined;
  }
}

/**
 * `readline` would also split at U+2028, which JSON leaves as it is.
 * @param {AsyncIterable<string>} chunks
 */
async function* linesOf(chunks) {
  let open = "";
  for await (const chunk of chunks) {
    const lines = chunk.split("\n");
    lines[0] = open + lines[0];
    open = lines.pop() ?? "";
    yield* lines;
  }
}
