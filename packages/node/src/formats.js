// The command speaks each format as JSON. A framework's own classes are made here.

/** @typedef {{name: string, load: (json: any) => unknown, dump: (message: any) => unknown, takes: (value: unknown) => boolean}} Format */

/** @type {Record<string, string>} */
const ROLES = { human: "user", ai: "assistant" };

/** @type {(name: string) => Promise<Format>} */
export async function formatNamed(name) {
  if (["openai", "anthropic", "ai-sdk"].includes(name)) {
    const takes = (/** @type {unknown} */ value) => typeof value === "object" && !!value && !Array.isArray(value);
    return { name, load: (json) => json, dump: (message) => message, takes };
  }
  if (name !== "langchain") {
    throw new TypeError(`there is no format "${name}"; write openai, anthropic, langchain or ai-sdk`);
  }
  const { coerceMessageLikeToMessage: coerce } = await import("@langchain/core/messages");
  return {
    name,
    load: coerce,
    // It makes messages of strings and pairs too.
    takes: (value) => typeof value === "string" || (typeof value === "object" && !!value),
    dump(messageLike) {
      /** @type {any} */
      const message = coerce(messageLike);
      const { id, content, tool_calls, tool_call_id, name } = message;
      const role = message.role ?? ROLES[message.getType()] ?? message.getType();
      return { role, id, content, tool_calls, tool_call_id, name };
    },
  };
}
