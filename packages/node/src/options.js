/** @import { Options } from "../index.d.ts" */
import { fileURLToPath } from "node:url";

const JUDGING = ["waive", "only", "floor", "cap", "marker"];
const FLAGS = ["cases", "seed", "scenarios", ...JUDGING, "without", "with"];
const NAMES = ["format", "carry", "strict", ...FLAGS];

/**
 * The command line that the options make.
 * @param {Options} options
 */
export function flags(options) {
  return Object.entries(options).flatMap(([name, values]) => {
    if (!NAMES.includes(name)) {
      throw new TypeError(`there is no option "${name}"; write one of ${NAMES.join(", ")}`);
    }
    if (name === "strict") return values ? ["--strict"] : [];
    return FLAGS.includes(name) ? texts(values).map((text) => `--${name}=${text}`) : [];
  });
}

/** @type {(value: unknown) => string[]} */
function texts(value) {
  if (value === undefined || value === null) return [];
  if (Array.isArray(value)) return value.flatMap(texts);
  if (value instanceof URL) return [fileURLToPath(value)];
  if (value instanceof RegExp) {
    const modes = value.flags.replace(/[^ims]/g, "");
    return [modes ? `(?${modes})${value.source}` : value.source];
  }
  if (typeof value !== "object") return [String(value)];
  return Object.entries(value).map(([key, reason]) => `${key}=${reason}`);
}
