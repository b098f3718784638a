import { AssertionError } from "node:assert";
import { inspect } from "node:util";
import { play } from "./play.js";

export { CannotFit, ProviderError } from "./errors.js";

// The other options are needed to play a saved failure as it was found.
const ONLY_FOR_SEARCH = ["cases", "seed", "scenarios", "time", "database", "html"];

/** @type {typeof import("../index.d.ts").check} */
export async function check(manager, options = {}) {
  // Its failures are remembered under the file that called, and its name.
  const caller = new Error().stack?.split("\n")[2]?.match(/([^/\\]+?)(\?.*)?:\d+:\d+\)?$/)?.[1];
  const { done, subjects } = await play("check", [manager], { ...options, test: `${caller} ${manager?.name}` });
  const [{ name, thrown }] = subjects;
  const { report, cases, turns, warnings, notes, inconclusive } = done;
  for (const warning of [...warnings, ...notes]) process.emitWarning(`\n${warning}`, "ContextWarning");
  if (report) {
    const judging = Object.entries(options).filter(([key]) => !ONLY_FOR_SEARCH.includes(key));
    const brief = { depth: 0, maxStringLength: 80, breakLength: Infinity };
    const same = judging.map(([key, value]) => `${key}: ${inspect(value, brief)}, `).join("");
    const message =
      `${report}\n# To keep one as a regression test, save its TOML and add:\n` +
      `#   await check(${name}, { ${same}scenarios: ["FILE.toml"] });`;
    // One that only shrinking met is the cause of nothing in the report.
    const cause = report.includes("the subject failed: ") ? thrown : undefined;
    throw Object.assign(new AssertionError({ message, stackStartFn: check }), cause);
  }
  // A waiver may have excused it, but an exception is never a pass.
  if (thrown) throw thrown.cause;
  return { cases, turns, warnings, inconclusive };
}

/** @type {typeof import("../index.d.ts").compare} */
export async function compare(before, after, options = {}) {
  const { text, markdown, json } = (await play("compare", [before, after], options)).done;
  return { broken: json.broken, text, markdown, json };
}

/** @type {typeof import("../index.d.ts").recall} */
export async function recall(manager, { summarise, ...options } = {}) {
  /** @type {import("./host.js").Model} */
  const model = async ({ messages, max_tokens }) => {
    try {
      const text = await summarise?.(messages, max_tokens);
      return typeof text === "string" ? { text } : { error: `it returned ${inspect(text).slice(0, 80)}` };
    } catch (error) {
      return { error: `${error}` };
    }
  };
  const { done, subjects } = await play("recall", [manager], { ...options, summarise: !!summarise }, model);
  const [{ thrown }] = subjects;
  if (thrown) throw thrown.cause;
  const { text, json: { rows, lost, inconclusive } } = done;
  if (done.is_under) throw new AssertionError({ message: text, stackStartFn: recall });
  if (inconclusive) process.emitWarning(`recall is inconclusive: ${inconclusive}`, "ContextWarning");
  return { rows, lost, inconclusive, text };
}
