// A whole Overbrim subject, for --subject 'node FILE.mjs'. Your code goes in `trim`.
import { createInterface } from "node:readline";

/** @typedef {{ id: string, role: string, kind: string, text: string }} Message */

/**
 * Keeps the system text, and as many of the newest messages as fit.
 * @param {Message[]} messages
 * @param {number} budget
 */
function trim(messages, budget) {
  const system = messages.filter((message) => message.role === "system");
  const rest = messages.filter((message) => message.role !== "system");
  let size = messages.reduce((sum, message) => sum + message.text.length / 4, 0);
  while (size > budget && rest.length > 1) size -= (rest.shift()?.text.length ?? 0) / 4;
  return [...system, ...rest];
}

for await (const line of createInterface({ input: process.stdin })) {
  const { op, messages, budget } = JSON.parse(line);
  const reply = op === "hello" ? { name: "my-trimmer" } : { messages: trim(messages, budget) };
  console.log(JSON.stringify(reply));
}
