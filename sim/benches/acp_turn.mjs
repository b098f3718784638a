// The warm turn of kernel.rs in acp-kernel. Usage: acp_turn.mjs MODULE TURNS. Prints the seconds taken.
import { pathToFileURL } from "node:url";

const MESSAGES = 2000;
const MESSAGES_A_BLOCK = 20;
const WARM_UP_TURNS = 20;

const [module, turns] = process.argv.slice(2);
const acp = await import(pathToFileURL(module).href);

const line = "The build passes on the main branch, and the cache is warm again. ".repeat(100);
/** @type {[string, string, number][]} */
const group = [
  ["user", "text", 400],
  ["assistant", "text", 1400],
  ["assistant", "tool-call", 200],
  ["tool", "tool-result", 6000],
];
const messages = Array.from({ length: MESSAGES }, (_, index) => {
  const [role, contentType, chars] = group[index % 4];
  const tool = contentType === "text" ? {} : { toolName: "grep", toolCallId: `call${index >> 2}` };
  return { id: `e${index}`, role, contentType, text: line.slice(0, chars), ...tool };
});

const core = acp.createCore();
const config = acp.defaultConfig(MESSAGES * 500 + 100000);
let state = acp.createInitialState();
const turn = () => {
  state = core.processTurn({ messages, state, config, tokenCount: MESSAGES * 100 }).state;
};

/** @param {number} number */
const ref = (number) => `m${String(number).padStart(5, "0")}`;
const summary = "The build was mended, and the tests pass. ".repeat(10);
const ranges = Array.from({ length: (MESSAGES * 0.8) / MESSAGES_A_BLOCK }, (_, block) => ({
  startRef: ref(block * MESSAGES_A_BLOCK + 1),
  endRef: ref((block + 1) * MESSAGES_A_BLOCK),
  summary,
}));
turn();
const compressed = core.applyCompression({ ranges, messages, state, config });
if (compressed.result.blocksCreated !== ranges.length) throw new Error(compressed.result.errors.join("\n"));
state = compressed.state;

for (let done = 0; done < WARM_UP_TURNS; done++) turn();
const start = performance.now();
for (let done = 0; done < Number(turns); done++) turn();
console.log((performance.now() - start) / 1000);
