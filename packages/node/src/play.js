/** @import { Manager, Options } from "../index.d.ts" */
import { formatNamed } from "./formats.js";
import { Host } from "./host.js";
import { forTheCommand } from "./options.js";
import { Subject } from "./subject.js";

/**
 * Calls a function of the command, and lets the managers answer its requests.
 * @param {string} name
 * @param {Manager[]} managers
 * @param {Options & Record<string, any>} options
 * @param {import("./host.js").Model} [model]
 */
export async function play(name, managers, options, model) {
  if (managers.some((it) => typeof it !== "function")) throw new TypeError(`${name} takes a function to test`);
  const format = await formatNamed(options.format ?? "openai");
  const call = JSON.stringify({ function: name, options: forTheCommand(options) });
  const host = new Host(model);
  const subjects = managers.map((manager) => new Subject(host, manager, format, options));
  const failOnExit = () => {
    console.error(`overbrim: the process ended in the middle of \`${name}\`, which is not a pass`);
    process.exitCode ||= 1;
  };
  process.on("exit", failOnExit);
  try {
    await host.answer(call);
    while (host.request.op !== "done") {
      const subject = subjects[host.request.subject];
      await (host.request.op === "hello" ? subject.greet() : subject.turn());
    }
  } finally {
    process.off("exit", failOnExit);
    await host.close();
  }
  if (host.request.error) throw new TypeError(host.request.error);
  return { done: host.request, subjects };
}
