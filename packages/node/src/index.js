import { AssertionError } from "node:assert";
import { formatNamed } from "./formats.js";
import { Host } from "./host.js";
import { flags } from "./options.js";
import { Session } from "./session.js";

export { CannotFit, ProviderError } from "./errors.js";

/** @type {typeof import("../index.d.ts").check} */
export async function check(manager, options = {}) {
  if (typeof manager !== "function") throw new TypeError("check takes the function to test");
  const { format = "openai", carry = false } = options;
  const name = manager.name || "manager";
  const hello = JSON.stringify({ name, message_format: format, features: ["memory"] });
  const classes = await formatNamed(format);
  const host = new Host(flags(options));
  const session = new Session(host, manager, classes, carry);
  try {
    await host.read();
    while (host.request.op !== "done") {
      await (host.request.op === "hello" ? host.answer(hello) : session.turn());
    }
  } finally {
    await host.close();
  }

  const { report, cases, turns, warnings } = host.request;
  for (const warning of warnings) process.emitWarning(`\n${warning}`, "ContextWarning");
  if (report) {
    const judging = Object.entries(options).filter(([key]) => !/^(cases|seed|scenarios)$/.test(key));
    const typed = (/** @type {unknown} */ value) => (value instanceof RegExp ? value : JSON.stringify(value));
    const same = judging.map(([key, value]) => `${key}: ${typed(value)}, `).join("");
    const message =
      `${report}\n# To keep one as a regression test, save its TOML and add:\n` +
      `#   await check(${name}, { ${same}scenarios: ["FILE.toml"] });`;
    throw Object.assign(new AssertionError({ message, stackStartFn: check }), session.thrown);
  }
  // A waiver may have excused it, but an exception is never a pass.
  if (session.thrown) throw session.thrown.cause;
  return { cases, turns, warnings };
}
