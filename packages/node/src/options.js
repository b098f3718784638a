import { fileURLToPath } from "node:url";

/**
 * As JSON, and without those that the package acts on itself.
 * @param {Record<string, unknown>} options
 */
export function forTheCommand({ format: _format, carry: _carry, checkpoint: _checkpoint, system, ...others }) {
  const all = { ...others, [typeof system === "string" ? "systemText" : "system"]: system };
  return Object.fromEntries(Object.entries(all).map(([name, value]) => [name, json(value)]));
}

/** @type {(value: unknown) => unknown} */
function json(value) {
  if (Array.isArray(value)) return value.map(json);
  if (value instanceof URL) return fileURLToPath(value);
  if (!(value instanceof RegExp)) return value;
  const modes = value.flags.replace(/[^ims]/g, "");
  return modes ? `(?${modes})${value.source}` : value.source;
}
