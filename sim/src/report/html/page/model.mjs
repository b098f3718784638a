// The report's data, as the Rust files beside this folder write it, and what follows from its deltas.

/**
 * @typedef {"whole" | "altered" | "cut" | "summarised" | "saved" | "gone"} Fate
 * @typedef {"violation" | "unanswered" | "rejected" | "truncated" | "cut" | "handoff" | "export" | "summary"
 *   | "changed" | "parting"} Mark
 * @typedef {string | [start: string, leftOut: number, end: string]} Excerpt
 * @typedef {[from: number, to: number, inserted: number]} Difference
 * @typedef {{tokens: number, each: {width: number, height: number, bytes: number}[]}} Images
 * @typedef {{place: number, tokens: number, name: number, text: number, images?: Images,
 *   left?: [request: number, how: string]}} Original
 * @typedef {{origin: number | null, layer: number, tokens: number, text?: number | Difference, images?: Images}} Form
 * @typedef {[number | null, number, number, number | Difference | null, Images?]} PackedForm
 * @typedef {{window: number, budget: number, trigger: number | null, floor: number | null}} Lines
 * @typedef {{tokens: number, read: number | null, stands: boolean, number: number, known: number, kept: number,
 *   tail: [number, number][], fates?: [number, number, Fate][]}} Sending
 * @typedef {{turn: number, lines: number, request?: Sending, notes?: number[], marks?: Mark[]}} Step
 * @typedef {{invariant: string, turn: number, request: number | null, message: string, why: string,
 *   remedy: string, consequences: Violation[]}} Violation
 * @typedef {{scenario: string, host: string, subject: string, policy: string | null,
 *   windows: [truth: number, told: number] | null,
 *   verdict: "pass" | "fail" | "inconclusive", inconclusive: string | null, violations: Violation[],
 *   warnings: Violation[], waivers: string[], figures: {label: string, text: string}[],
 *   schemas: number | null, history: Original[], forms: PackedForm[], lines: Lines[], steps: Step[]}} Run
 * @typedef {{label: string, values: [string, string], direction: string | null, tone: string}} Movement
 * @typedef {{invariant: string, cases: number, file: string, toml: string, command: string}} Finding
 * @typedef {{turn: number, nth: number, deeds: [string, string]}} Parting
 * @typedef {{headline: string, tone: string, lists: [verb: string, tone: string, list: string][],
 *   movements: Movement[]}} Totals
 * @typedef {{word: string, tone: string, remark: string, turn: number | null, finding: Finding | null,
 *   parting: Parting | null, totals: Totals | null, runs: Run[]}} Item
 * @typedef {{sides: [string, string], totals: Totals}} Comparison
 * @typedef {{name: string, cost: number, unbeaten: boolean, is_present: boolean, cells: string[], failures: string[]}} SweepRow
 * @typedef {{title: string, unit: string, losses: number[]}} Plot
 * @typedef {{heads: string[], rows: SweepRow[], plots: Plot[], command: string, scenarios: string[], notes: string[]}} Sweep
 * @typedef {{subject: string, round: number, kind: string, planted: number, visible: number}} RecallRow
 * @typedef {{subject: string, sentence: string, why: string, turn: number, request: number, is_stale: boolean}} Loss
 * @typedef {{rows: RecallRow[], lost: Loss[], inconclusive: string | null,
 *   runs: Record<string, [scenario: string, host: string]>}} Recall
 * @typedef {{title: string, summary: string, legend: string[], comparison: Comparison | null, sweep: Sweep | null,
 *   recall: Recall | null, items: Item[], texts: Excerpt[]}} Page
 *
 * A step on the chart, with the tokens of each layer.
 * @typedef {{step: Step, lines: Lines, stack: number[], marks: Mark[], violations: Violation[]}} Bar
 * One place on the horizontal axis, with the bar that each run has there. It is the `nth` of its turn, from 0.
 * @typedef {{turn: number, nth: number, bars: (Bar | undefined)[]}} Slot
 */

export const LAYERS = ["tool schemas, framing", "system", "summaries, notes", "user", "assistant", "calls", "results", "images"];
/** All that a request holds beside its messages. */
export const SCHEMAS = 0;
const IMAGES = LAYERS.length - 1;

/**
 * @param {Run} run
 * @param {Sending} request
 * @returns {Form[]}
 */
function tailOf(run, request) {
  const packed = request.tail.flatMap(([first, last]) => run.forms.slice(first, last + 1));
  return packed.map(([origin, layer, tokens, text, images]) => ({ origin, layer, tokens, text: text ?? undefined, images }));
}

/**
 * @param {Run} run
 * @returns {Bar[]}
 */
function barsOf(run) {
  // The stack up to each message of the last accepted request.
  const sums = [LAYERS.map(() => 0)];
  let requests = 0;
  return run.steps.map((step, at) => {
    const { request, turn } = step;
    let stack = request ? sums[request.kept] : [];
    if (request?.stands) sums.length = request.kept + 1;
    for (const { layer, tokens, images } of request ? tailOf(run, request) : []) {
      stack = [...stack];
      stack[layer] += tokens - (images?.tokens ?? 0);
      stack[IMAGES] += images?.tokens ?? 0;
      if (request?.stands) sums.push(stack);
    }
    if (request) stack = stack.with(SCHEMAS, Math.max(0, request.tokens - stack.reduce((a, b) => a + b)));
    const endsTurn = run.steps[at + 1]?.turn !== turn;
    const number = request ? requests++ : undefined;
    const violations = [...run.violations, ...run.warnings].filter((it) => (it.request === null ? endsTurn && it.turn === turn : it.request === number));
    const marks = [...new Set(step.marks)];
    if (violations.length > 0) marks.push("violation");
    return { step, lines: run.lines[step.lines], stack, marks, violations };
  });
}

/**
 * Lines the runs up, so that each turn starts at the same place in all of them.
 * @param {Item} item
 * @returns {Slot[]}
 */
export function slotsOf({ runs, parting }) {
  /** @type {Slot[][]} */
  const turns = [];
  runs.forEach((run, side) => {
    let nth = 0;
    barsOf(run).forEach((bar, at) => {
      const { turn } = bar.step;
      nth = run.steps[at - 1]?.turn === turn ? nth + 1 : 0;
      ((turns[turn] ??= [])[nth] ??= { turn, nth, bars: runs.map(() => undefined) }).bars[side] = bar;
    });
  });
  const parted = parting && turns[parting.turn]?.findLast(({ nth }) => nth <= parting.nth);
  for (const bar of parted?.bars ?? []) bar?.marks.push("parting");
  return turns.flat();
}

/**
 * The messages of one request, and what had become of the history by then, and in which turn.
 * @param {Run} run
 * @param {Step} wanted
 */
export function replay(run, wanted) {
  /** @type {Form[]} */
  const sent = [];
  /** @type {({fate: Fate, turn: number} | undefined)[]} */
  const fates = Array.from({ length: run.history.length });
  for (const step of run.steps) {
    const { request, turn } = step;
    if (request && (request.stands || step === wanted)) {
      sent.length = request.kept;
      for (const form of tailOf(run, request)) sent.push(form);
      for (const [first, last, fate] of request.fates ?? []) fates.fill({ fate, turn }, first, last + 1);
    }
    if (step === wanted) break;
  }
  return { sent, fates };
}
