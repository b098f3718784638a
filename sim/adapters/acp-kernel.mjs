// Overbrim's adapter for acp-kernel. It drives the kernel as its proxy does, and only translates.
import { existsSync } from "node:fs";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { parseArgs } from "node:util";

/**
 * @typedef {{ id: string, role: string, kind: string, text: string, tool_name?: string,
 *   tool_call_id?: string }} Message
 * @typedef {{ id: string, role: string, contentType: string, text?: string, toolName?: string,
 *   toolCallId?: string }} CoreMessage
 * @typedef {{ blockId: string, tier: number, directMessageIds: string[],
 *   directBlockIds: string[] }} Block
 * @typedef {{ blocks: Block[], messageRefs: Record<"byRaw" | "byRef", Record<string, string>> }} State
 * @typedef {{ startRef: string, endRef: string, tokens: number }} Range
 * @typedef {{ tier: number | null, compressibleRanges: Range[], tierTargetBlocks?: Block[] }} Nudge
 * @typedef {{ op: string, budget: number, schema_tokens: number, last_input_tokens: number | null,
 *   overflowed: boolean, state: State | null, messages: Message[], summary: string, id: string,
 *   range: { start_id: string, end_id: string } }} Request
 */

const [path] = parseArgs({ allowPositionals: true }).positionals;
if (!path || !existsSync(path)) {
  console.error(
    `${path ? `there is no ${path}` : "name the kernel's module"}; run \`npm install acp-kernel\`, ` +
      "then use --subject 'acp-kernel node_modules/acp-kernel/dist/index.js'",
  );
  process.exit(2);
}
const acp = await import(pathToFileURL(path).href);
const core = acp.createCore();
const SUMMARY = acp.summaryMessageId("");

/** @type {(message: Message) => CoreMessage} */
const toCore = ({ id, role, kind, text, tool_name: toolName, tool_call_id: toolCallId }) => {
  return { id, role, contentType: kind.replace("_", "-"), text, toolName, toolCallId };
};

/** @type {(message: CoreMessage) => Message} */
const fromCore = ({ id, role, contentType, text = "", toolName, toolCallId }) => {
  const kind = contentType.replace("-", "_");
  return { id, role, kind, text, tool_name: toolName, tool_call_id: toolCallId };
};

/** @type {(state: State, id: string) => string} */
const refOf = (state, id) =>
  id.startsWith(SUMMARY) ? id.slice(SUMMARY.length) : (state.messageRefs.byRaw[id] ?? id);

/** @type {(state: State, ref: string) => string} */
const idOf = (state, ref) => state.messageRefs.byRef[ref] ?? SUMMARY + ref;

/**
 * The proxy keeps system text away from the kernel, and its limit leaves out only the output.
 * @param {Request} request
 */
function inputOf(request) {
  return {
    messages: request.messages.filter(({ role }) => role !== "system").map(toCore),
    /** @type {State} */
    state: request.state ?? acp.createInitialState(),
    config: acp.defaultConfig(request.budget + request.schema_tokens),
  };
}

/**
 * What the nudge's text asks the model to compress.
 * @param {State} state
 * @param {Nudge} nudge
 */
function rangesOf(state, { tier, compressibleRanges, tierTargetBlocks = [] }) {
  const [first, last] = [tierTargetBlocks[0], tierTargetBlocks.at(-1)];
  const ranges =
    (tier ?? 1) > 1 && first && last
      ? [{ startRef: first.blockId, endRef: last.blockId, tokens: 0 }]
      : compressibleRanges;
  return ranges.map(({ startRef: start, endRef: end, tokens }) => {
    return { start, end, start_id: idOf(state, start), end_id: idOf(state, end), tokens };
  });
}

/** @type {Record<string, (request: Request) => object>} */
const ops = {
  hello: () => ({ name: "acp-kernel", features: ["compress", "restart"] }),

  turn(request) {
    const input = inputOf(request);
    // The count is the last usage. After an overflow, the proxy sets it to the limit.
    const usage = request.last_input_tokens ?? 0;
    const tokenCount = request.overflowed ? Math.max(usage, input.config.modelContextLimit) : usage;
    const turned = core.processTurn({ ...input, tokenCount, renderTags: "text-only" });
    const system = request.messages.filter(({ role }) => role === "system");
    const [state, messages] = [turned.state, [...system, ...turned.messages.map(fromCore)]];
    if (!turned.nudge?.shouldInject) return { state, messages };

    const compressibleRanges = acp.viableRanges(turned.nudge.compressibleRanges);
    const nudge = { ...turned.nudge, compressibleRanges };
    messages.push({ id: "acp_nudge", role: "user", kind: "text", ...acp.renderNudgeText(nudge) });
    return { state, messages, nudge: { tier: nudge.tier ?? 1, ranges: rangesOf(state, nudge) } };
  },

  compress(request) {
    const input = inputOf(request);
    const { start_id, end_id } = request.range;
    const [startRef, endRef] = [start_id, end_id].map((id) => refOf(input.state, id));
    const ranges = [{ startRef, endRef, summary: request.summary }];
    const { state, result } = core.applyCompression({ ...input, ranges });
    if (result.blocksCreated === 0) {
      return { state, declined: [...result.errors, ...result.warnings].join("; ") };
    }
    /** @type {Block} */
    const { blockId, tier, directMessageIds, directBlockIds } = state.blocks.at(-1);
    const covered = [...directMessageIds, ...directBlockIds.map((id) => SUMMARY + id)];
    return { state, block: { id: SUMMARY + blockId, tier, covered } };
  },

  decompress(request) {
    const { state, messages } = inputOf(request);
    const block = core.decompress(refOf(state, request.id), state);
    return { text: block && acp.collectBlockContent(state, block, messages, { full: true }).text };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  /** @type {Request} */
  const request = JSON.parse(line);
  console.log(JSON.stringify(ops[request.op](request)));
}
