// The report's data, as `../mod.rs` and `../run.rs` write it, and what follows from its deltas.

/**
 * @typedef {"whole" | "cut" | "summarised" | "handed-off" | "dropped"} Fate
 * @typedef {"violation" | "unanswered" | "rejected" | "cut" | "export" | "summary"} Mark
 * @typedef {[layer: number, tokens: number, name: number, text: number]} Original
 * @typedef {[origin: number | null, layer: number, tokens: number, text?: number]} Form
 * @typedef {{window: number, budget: number, trigger: number | null, floor: number | null}} Lines
 * @typedef {{tokens: number, read: number | null, stands: boolean, known: number, kept: number,
 *   tail: [number, number][], fates?: [number, number, Fate][]}} Sending
 * @typedef {{turn: number, lines: number, request?: Sending, notes?: number[], marks?: Mark[]}} Step
 * @typedef {{scenario: string, host: string, verdict: "pass" | "fail" | "inconclusive",
 *   violations: {invariant: string, turn: number, message: string}[],
 *   figures: {label: string, text: string}[], overhead: number,
 *   history: Original[], forms: Form[], lines: Lines[], steps: Step[]}} Run
 * @typedef {{word: string, tone: string, turn: number | null, remark: string, runs: Run[]}} Item
 * @typedef {{title: string, summary: string, sides: string[], totals: string[][], items: Item[],
 *   texts: string[]}} Page
 *
 * A step on the chart, with the tokens of each layer.
 * @typedef {{step: Step, lines: Lines, stack: number[], marks: Mark[]}} Bar
 * One place on the horizontal axis, with the bar that each run has there.
 * @typedef {{turn: number, bars: (Bar | undefined)[]}} Slot
 */

export const LAYERS = ["system, schemas", "summaries, notes", "user", "assistant", "calls", "results"];

/**
 * @param {Run} run
 * @param {Sending} request
 */
function tailOf(run, request) {
  return request.tail.flatMap(([first, last]) => run.forms.slice(first, last + 1));
}

/**
 * @param {Run} run
 * @returns {Bar[]}
 */
function barsOf(run) {
  // The stack up to each message of the last accepted request.
  const sums = [LAYERS.map((_, layer) => (layer === 0 ? run.overhead : 0))];
  return run.steps.map((step, at) => {
    const { request, turn } = step;
    let stack = request ? sums[request.kept] : [];
    if (request?.stands) sums.length = request.kept + 1;
    for (const [, layer, tokens] of request ? tailOf(run, request) : []) {
      stack = stack.map((sum, place) => (place === layer ? sum + tokens : sum));
      if (request?.stands) sums.push(stack);
    }
    const marks = [...new Set(step.marks)];
    const endsTurn = run.steps[at + 1]?.turn !== turn;
    if (endsTurn && run.violations.some((broken) => broken.turn === turn)) marks.push("violation");
    return { step, lines: run.lines[step.lines], stack, marks };
  });
}

/**
 * Lines the runs up, so that each turn starts at the same place in all of them.
 * @param {Run[]} runs
 * @returns {Slot[]}
 */
export function slotsOf(runs) {
  /** @type {Slot[][]} */
  const turns = [];
  runs.forEach((run, side) => {
    let nth = 0;
    barsOf(run).forEach((bar, at) => {
      const { turn } = bar.step;
      nth = run.steps[at - 1]?.turn === turn ? nth + 1 : 0;
      ((turns[turn] ??= [])[nth] ??= { turn, bars: runs.map(() => undefined) }).bars[side] = bar;
    });
  });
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
  const fates = new Array(run.history.length);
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
