// One scenario on one host: its run, or its runs on two sides, with one cursor.

import { chart, legend } from "./chart.mjs";
import { button, clamp, html, inTokens } from "./dom.mjs";
import { messages } from "./messages.mjs";
import { slotsOf } from "./model.mjs";
import { figures, findingBox, movements, partingBox, runner, tradeBox, violationBox } from "./panels.mjs";
import { passage } from "./texts.mjs";

/** @import { Bar, Item, Mark, Page, Run, Slot } from "./model.mjs" */

const TONES = { pass: "good", fail: "bad", inconclusive: "neutral" };
/** The slots in view at first, shared between the sides. */
const FIRST_SPAN = 48;
const MIN_SPAN = 8;
const TWO_COUNTS = "The sizes above are the subject's estimates. Those below are the provider's counts, before → after.";

/** @param {Slot} slot */
function isEventful(slot) {
  return slot.bars.some((bar) => bar?.marks.length);
}

/** @param {Slot} slot */
function hasHandoff(slot) {
  return slot.bars.some((bar) => bar?.marks.includes("handoff"));
}

/**
 * The first violation, in the turn that the item is about if there is one. Or else where two runs
 * part, or the last request on which something happened.
 * @param {Slot[]} slots
 * @param {number | null} turn
 */
function firstChoice(slots, turn) {
  const inTurn = slots.filter((slot) => turn === null || slot.turn === turn);
  const marked = (/** @type {Mark} */ mark) => inTurn.find((slot) => slot.bars.some((bar) => bar?.marks.includes(mark)));
  const found = marked("violation") ?? marked("parting") ?? inTurn.findLast(isEventful) ?? inTurn.at(-1);
  return found ? slots.indexOf(found) : 0;
}

/** @param {Bar | undefined} bar */
function reading(bar) {
  const request = bar?.step.request;
  if (!bar || !request) return "no request";
  const usage = Math.round((100 * request.tokens) / bar.lines.budget);
  const read = request.read === null ? "" : `, read as ${inTokens(request.read)}`;
  return `${inTokens(request.tokens)}, ${usage}% of the budget${read}`;
}

export class View {
  /**
   * @param {Page} page
   * @param {Item} item
   * @param {(slot: Slot) => void} onChoice
   */
  constructor(page, item, onChoice) {
    this.page = page;
    this.item = item;
    this.onChoice = onChoice;
    this.slots = slotsOf(item);
    this.span = Math.min(this.slots.length, FIRST_SPAN / item.runs.length);
    this.chosen = firstChoice(this.slots, item.turn);
    this.first = this.chosen - Math.floor(this.span / 2);
    const slider = { class: "chart", tabindex: 0, role: "slider", "aria-label": "Request", "aria-valuemin": 1 };
    this.charts = item.runs.map(() => html("div", { ...slider, "aria-valuemax": this.slots.length }));
    this.panels = item.runs.map(() => html("section", { class: "request" }));
    for (const element of this.charts) element.addEventListener("keydown", (event) => this.press(event));
  }

  elements() {
    const { runs, remark, finding, parting, totals } = this.item;
    const { comparison, legend: notes } = this.page;
    /** @type {(each: (run: Run, side: number) => (Node | string)[]) => HTMLElement} */
    const sides = (each) => html("div", { class: "sides" }, ...runs.map((run, side) => html("div", {}, ...each(run, side))));
    /** @type {(run: Run, side: number) => HTMLElement} */
    const heading = ({ verdict }, side) =>
      html("h3", {}, `${comparison?.sides[side] ?? "Verdict"}: `, html("span", { class: TONES[verdict] }, verdict));
    const showParting = () => this.reveal((bar) => bar.marks.includes("parting"));
    return [
      html("h2", {}, `${runs[0].scenario} `, html("small", {}, `on ${runs[0].host}`)),
      remark && html("p", { class: "faint remark" }, remark),
      finding ? findingBox(finding) : "",
      totals ? tradeBox("This run's totals", totals) : "",
      parting && comparison ? partingBox(parting, comparison.sides, showParting) : "",
      sides((run, side) => [heading(run, side), ...runner(run), ...this.violations(run)]),
      html("div", { class: "picture" }, sides((_, side) => [html("b", {}, comparison?.sides[side] ?? ""), this.charts[side]]), ...legend(this.slots)),
      this.controls(),
      html("div", { class: "sides" }, ...this.panels),
      html("h3", {}, "Totals of this run"),
      totals ? movements(totals) : figures(runs[0]),
      html("footer", { class: "faint" }, notes.join(" ")),
    ];
  }

  controls() {
    const handoffs = this.slots.filter(hasHandoff).length;
    return html(
      "div",
      { class: "controls" },
      button(() => this.jump(-1), {}, "Previous event"),
      button(() => this.jump(1), {}, "Next event"),
      handoffs > 0 ? button(() => this.nextHandoff(), {}, `Next handoff (${handoffs})`) : "",
      button(() => this.zoom(0.5), {}, "Zoom in"),
      button(() => this.zoom(2), {}, "Zoom out"),
      button(() => this.zoom(Infinity), {}, "Whole run"),
      "On a chart: ← → request, P N event, Home End, + − zoom",
    );
  }

  /** @param {Run} run */
  violations(run) {
    return [...run.violations, ...run.warnings].map((broken) =>
      violationBox(broken, run.warnings.includes(broken), () => this.reveal((bar) => bar.violations.includes(broken))),
    );
  }

  /** @param {(bar: Bar) => boolean} isWanted */
  reveal(isWanted) {
    this.choose(this.slots.findIndex((slot) => slot.bars.some((bar) => bar && isWanted(bar))));
    this.charts[0].focus({ preventScroll: true });
    this.charts[0].closest(".picture")?.scrollIntoView();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
      ArrowLeft: () => this.choose(this.chosen - 1),
      ArrowRight: () => this.choose(this.chosen + 1),
      Home: () => this.choose(0),
      End: () => this.choose(Infinity),
      p: () => this.jump(-1),
      n: () => this.jump(1),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
    };
    const act = keys[event.key] ?? keys[event.key.toLowerCase()];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }

  /** @param {1 | -1} way */
  jump(way) {
    let at = this.chosen + way;
    while (this.slots[at] && !isEventful(this.slots[at])) at += way;
    if (this.slots[at]) this.choose(at);
  }

  /** After the last, it starts again with the first. */
  nextHandoff() {
    const next = this.slots.findIndex((slot, at) => at > this.chosen && hasHandoff(slot));
    this.choose(next >= 0 ? next : this.slots.findIndex(hasHandoff));
  }

  /** @param {number} factor */
  zoom(factor) {
    this.span = Math.min(this.slots.length, Math.max(MIN_SPAN, Math.round(this.span * factor)));
    this.first = this.chosen - Math.floor(this.span / 2);
    this.draw();
  }

  /** @param {number} slot */
  choose(slot) {
    this.chosen = clamp(slot, 0, this.slots.length - 1);
    if (this.chosen < this.first || this.chosen >= this.first + this.span) {
      this.first = this.chosen - Math.floor(this.span / 2);
    }
    this.draw();
    const { turn, nth, bars } = this.slots[this.chosen];
    const { texts, comparison } = this.page;
    this.item.runs.forEach((run, side) => {
      const bar = bars[side];
      const title = `${comparison ? `${comparison.sides[side]}, turn` : "Turn"} ${turn}`;
      const detail = bar?.step.request ? `request ${nth + 1}: ${reading(bar)}` : reading(bar);
      const broken = (bar?.violations ?? []).flatMap((it) => [it, ...it.consequences]).map(({ invariant }) => html("li", { class: "bad" }, `breaks ${invariant}`));
      const notes = (bar?.step.notes ?? []).map((note) => html("li", {}, ...passage(texts[note])));
      this.charts[side].setAttribute("aria-valuenow", `${this.chosen + 1}`);
      this.charts[side].setAttribute("aria-valuetext", `${title}, ${detail}`);
      this.panels[side].replaceChildren(
        html("h3", {}, `${title} `, html("small", {}, detail)),
        html("ul", { class: "notes" }, ...broken, ...notes),
        bar?.marks.some((mark) => mark === "cut" || mark === "handoff") && run.policy ? html("p", { class: "faint" }, TWO_COUNTS) : "",
        bar?.step.request ? messages(run, texts, bar) : "",
      );
    });
    this.onChoice(this.slots[this.chosen]);
  }

  /**
   * Chooses the `nth` request of `turn`, or else what it would have chosen by itself.
   * @param {number} turn
   * @param {number} nth
   */
  open(turn, nth) {
    const wanted = this.slots.findIndex((slot) => slot.turn === turn && slot.nth === nth);
    if (this.slots.length > 0) this.choose(wanted >= 0 ? wanted : this.chosen);
  }

  draw() {
    this.first = clamp(this.first, 0, this.slots.length - this.span);
    this.charts.forEach((element, side) => {
      element.replaceChildren(chart(this, side, element.clientWidth, (slot) => this.choose(slot)));
    });
  }
}
