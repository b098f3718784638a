import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { BaseMessage } from "@langchain/core/messages";
import { modelMessageSchema } from "ai";
import { CannotFit, ProviderError, check, compare, recall } from "overbrim";

/** @import { Manager, Options } from "overbrim" */

// A small window, so that the old turns have to go.
const LONG_CHAT = `
provider.window = 4096
host.system = "Be brief."
[[step]]
user = { kind = "prose", tokens = 200 }
tools = [{ result = { kind = "log", tokens = 100 }, count = 2 }]
repeat = 24`;

// Everything that a message can hold, with room to spare.
const ROOMY = `
provider.window = 32768
host.system = "Be brief."
[[step]]
user = "A line separator: \\u2028."
images = [{ width = 256, height = 256, bytes = 1500 }]
reasoning = { kind = "emoji", tokens = 50 }
tools = [{ result = { kind = "json", tokens = 200 }, images = [{}], count = 2 }]
repeat = 3`;

/** @type {(messages: unknown[]) => number} */
const size = (messages) => JSON.stringify(messages).length / 3;

/** @type {Manager} Drops the oldest messages, with no regard for a call and its result. */
const naive = (messages, budget) => {
  const system = messages.splice(0, Number(messages[0].role === "system"));
  let chars = [...system, ...messages].reduce((sum, m) => sum + (m.content ?? "").length, 0);
  while (chars / 4 > budget && messages.length > 1) chars -= (messages.shift().content ?? "").length;
  return [...system, ...messages];
};

/** @type {(manager: Manager, options?: Options) => Promise<Error>} */
const failure = async (manager, options = { scenarios: [ROOMY] }) => {
  const error = await check(manager, { database: null, ...options }).catch((error) => error);
  assert.ok(error instanceof assert.AssertionError, String(error));
  return error;
};

test("an orphaned result is found, shrunk and kept", async (context) => {
  const { message } = await failure(naive, { cases: 10 });
  const orphan = message.split("\n\n# ").find((text) => text.includes("has no call before it"));
  assert.match(orphan ?? "", /history +sent/);
  assert.ok((orphan?.match(/\[\[step\]\]/g)?.length ?? 4) <= 3, orphan);
  assert.match(message, /await check\(naive, \{ scenarios: \["FILE.toml"\] \}\)/);

  const folder = mkdtempSync(join(tmpdir(), "overbrim-"));
  context.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "orphan.toml"), `# ${orphan}`);
  assert.match((await failure(naive, { scenarios: [folder] })).message, /has no call before it/);
});

for (const format of /** @type {const} */ (["openai", "anthropic", "ai-sdk"])) {
  test(`copies in the ${format} format are not blamed`, async () => {
    /** @type {Manager} With a key of its own, no message is equal to the history's. */
    const rebuild = (messages) => messages.map((message) => ({ ...message, mine: true }));
    const result = await check(rebuild, { format, scenarios: [ROOMY] });
    assert.deepEqual(result, { cases: 1, turns: 6, warnings: [], inconclusive: 1 });
  });
}

test("LangChain's messages are its own classes", async () => {
  /** @type {Manager<BaseMessage>} */
  const rename = (messages) => {
    assert.ok(messages.every((message) => message instanceof BaseMessage));
    return messages.map((message) => Object.assign(message, { name: "mine" }));
  };
  await check(rename, { format: "langchain", scenarios: [ROOMY] });
});

test("the AI SDK accepts its messages", async () => {
  /** @type {Manager} */
  const parse = (messages) => messages.map((message) => modelMessageSchema.parse(message));
  await check(parse, { format: "ai-sdk", scenarios: [ROOMY] });
});

test("a change in place is sent, and leaves the history whole", async () => {
  /** @type {Manager} */
  const vandal = (messages) => {
    assert.equal(messages[0].content, "Be brief.");
    messages[0].content = "Ramble.";
    return messages;
  };
  const waive = { "no-needless-loss": "beside the point", floor: "the same" };
  const { message } = await failure(vandal, { scenarios: [ROOMY], waive });
  assert.match(message, /^1 invariant broke: protected-intact/);
});

test("an edited history arrives as it now is", async () => {
  const scenario = `provider.window = 4096
    step = [{ user = "one" }, { user = "two" },
      { edit = { turn = 1, user = "ONE" }, user = "three" }, { rewind = 2, user = "four" }]`;
  /** @type {string[]} */
  const prompts = [];
  /** @type {Manager} */
  const note = (messages) => {
    prompts.push(messages.flatMap((m) => (m.role === "user" ? m.content : [])).join(" "));
    return messages;
  };
  await check(note, { carry: true, scenarios: [scenario] });
  assert.deepEqual(prompts.slice(4), ["one", "one two", "ONE two three", "ONE four"]);
});

test("a summariser keeps state, and may ask for two summaries at once", async () => {
  /** @type {number[]} */
  const counts = [];
  /** @type {Manager} */
  const summariser = async (messages, budget, { state, summarise }) => {
    if (size(messages) < budget) return messages;
    const start = messages.findIndex(
      (message, at) => message.role === "user" && size(messages.slice(at)) < budget / 2,
    );
    const old = [...messages.slice(1, start), { role: "user", content: "Summarise." }];
    const [content, other] = await Promise.all([summarise(old), summarise("Nothing.")]);
    assert.ok(content.length > other.length);
    counts.push((state.summaries = (state.summaries ?? 0) + 1));
    return [messages[0], { role: "user", content }, ...messages.slice(start)];
  };
  await check(summariser, { carry: true, scenarios: [LONG_CHAT] });
  assert.equal(counts.filter((count) => count === 1).length, 2);
  assert.ok(counts.includes(2) && !counts.includes(24), String(counts));
});

test("a request for a summary can overflow, or never end", async () => {
  /** @type {Manager} */
  const greedy = async (messages, _, turn) => {
    const error = await turn.summarise("word ".repeat(50_000)).catch((error) => error);
    assert.ok(error instanceof ProviderError && error.overflowed && error.status === 400);
    return messages;
  };
  await check(greedy, { scenarios: [ROOMY] });
  const endless = await failure(async (_, __, turn) => {
    for (;;) await turn.summarise("Again.");
  });
  assert.match(endless.message, /more than 200 summaries/);
  assert.equal(endless.cause, undefined);
});

test("an exception keeps its stack, and is shrunk", async () => {
  /** @type {Manager} */
  const fragile = (messages) => messages.filter((message) => message.content.length);
  const error = await failure(fragile, { cases: 5, waive: ["bounded-recovery"] });
  assert.match(error.message, /TypeError.*\n.*check\.test\.js/);
  assert.equal(error.message.match(/\[\[step\]\]/g)?.length, 1);
  assert.ok(error.cause instanceof TypeError);
});

test("what is no request is named", async () => {
  assert.match((await failure(() => Promise.reject(new CannotFit("tired")))).message, /tired/);
  assert.match((await failure(() => /** @type {any} */ (null))).message, /returned null/);
  assert.match((await failure((messages) => [undefined, ...messages])).message, /item 0 of what you returned is undefined/);
  const half = { role: "user", content: "😀".slice(0, 1) };
  assert.match((await failure((messages) => [...messages, half])).message, /lone surrogate/);
});

test("bad usage is no assertion", async () => {
  /** @type {[any, RegExp][]} */
  const faults = [
    [{ waive: ["wellformed"] }, /well-formed/],
    [{ format: "gemini" }, /write openai/],
    [{ case: 3 }, /no option 'case'/],
    [{ scenarios: ["absent.toml"] }, /absent.toml: cannot be read/],
  ];
  for (const [options, message] of faults) {
    await assert.rejects(check(naive, options), { name: "TypeError", message });
  }
});

test("search fills the user's window, with their system text and tools", async () => {
  const seen = new Set();
  /** @type {Manager} */
  const note = (messages, budget, turn) => {
    seen.add(messages[0].content).add(messages.at(-2).tool_calls?.[0].function.name ?? "find");
    return naive(messages, budget, turn);
  };
  const world = { window: 50_000, maxOutput: 9_000, system: "Hi", tools: [{ name: "find" }] };
  const { inconclusive } = await check(note, { ...world, cases: 3, only: ["no-stale-content"] });
  assert.deepEqual([inconclusive, ...seen], [0, "Hi", "find"]);
});

test("a failure is played first next time", async (context) => {
  const database = mkdtempSync(join(tmpdir(), "overbrim-"));
  context.after(() => rmSync(database, { recursive: true }));
  await failure(naive, { cases: 10, database });
  assert.match((await failure(naive, { cases: 1, seed: 1, database })).message, /a remembered case/);
});

test("state goes back to a checkpoint", async () => {
  const scenario = `provider.window = 4096
    step = [{ user = "one" }, { user = "two" }, { user = "three" }, { rewind = 2, user = "four" }]`;
  /** @type {unknown[]} */
  const seen = [];
  /** @type {Manager} */
  const note = (messages, _, { state, historyChanged }) => {
    (state.prompts ??= new Set()).add(messages.at(-1).content);
    seen.push([[...state.prompts].join(" "), historyChanged]);
    return messages;
  };
  await check(note, { checkpoint: true, scenarios: [scenario] });
  assert.deepEqual(seen.slice(2, 4), [["one two three", false], ["one four", true]]);
});

test("compare says what the second manager breaks", async () => {
  const { broken, text } = await compare((all) => all, (all) => all.slice(1), { scenarios: [ROOMY] });
  assert.equal(broken, 2);
  assert.match(text, /protected-intact/);
});

/** @type {(manager: string) => string[]} */
const script = (manager) => [
  "--input-type=module",
  "--eval",
  `import { check } from "overbrim"; await check(${manager}, { database: null });`,
];

test("a function that ends the process is not a pass", () => {
  assert.equal(spawnSync(process.execPath, script("() => process.exit(0)")).status, 1);
});

test("Ctrl-C reports what was found", async () => {
  const stall = `(messages, _, { state }) => {
    if ((globalThis.states ??= new Set()).add(state).size > 3) for (console.log("stalled"); ; );
    return [{ role: "tool", tool_call_id: "none", content: "?" }, ...messages];
  }`;
  const child = spawn(process.execPath, script(stall), { detached: true });
  await once(child.stdout, "data");
  child.kill("SIGINT");
  assert.match(await text(child.stderr), /interrupted after .*well-formed/);
});

test("recall says that a summariser left the facts out", async () => {
  /** @type {Manager} */
  const summariser = async (messages, budget, { summarise }) => {
    if (size(messages) < budget / 2 || messages.at(-1).role !== "user") return messages;
    return [{ role: "user", content: await summarise(messages) }, messages.at(-1)];
  };
  const options = { window: 8000, rounds: 2, carry: true };
  assert.deepEqual((await recall(summariser, { ...options, min: 1 })).lost, []);
  const summarise = async () => "They talked about many things, and none of them is named here.";
  const { lost } = await recall(summariser, { ...options, summarise });
  assert.deepEqual(new Set(lost.map(({ cause }) => cause)), new Set(["left-out"]));
  await assert.rejects(recall(summariser, { ...options, summarise, min: 0.9 }), /left out by it/);
});
