// One scenario on one host: its run, or its runs under two policies, with one cursor.

import { chart, legend } from "./chart.mjs";
import { button, clamp, html, size } from "./dom.mjs";
import { messages } from "./messages.mjs";
import { slotsOf } from "./model.mjs";

/** @import { Bar, Item, Page, Run, Slot } from "./model.mjs" */

const TONES = { pass: "good", fail: "bad", inconclusive: "neutral" };
/** The slots in view at first, shared between the sides. */
const FIRST_SPAN = 48;
const MIN_SPAN = 8;

/** @param {Slot} slot */
function isEventful(slot) {
  return slot.bars.some((bar) => bar?.marks.length);
}

/**
 * In the turn that the item is about, the first rejection, or else the last request that has a mark.
 * @param {Slot[]} slots
 * @param {number | null} turn
 */
function opening(slots, turn) {
  const isInTurn = (/** @type {Slot} */ slot) => turn === null || slot.turn === turn;
  const found = [
    slots.findIndex((slot) => isInTurn(slot) && slot.bars.some((bar) => bar?.marks.includes("rejected"))),
    slots.findLastIndex((slot) => isInTurn(slot) && isEventful(slot)),
    slots.findLastIndex(isInTurn),
  ];
  return found.find((at) => at >= 0) ?? 0;
}

/** @param {Bar | undefined} bar */
function reading(bar) {
  const request = bar?.step.request;
  if (!bar || !request) return "no request";
  const usage = Math.round((100 * request.tokens) / bar.lines.budget);
  const read = request.read === null ? "" : `, read as ${size(request.read)}`;
  return `${size(request.tokens)} tokens, ${usage}% of the budget${read}`;
}

/** @param {Run} run */
function figures(run) {
  const cells = run.figures.map(({ label, text }) => html("div", {}, html("dt", {}, label), html("dd", {}, text)));
  return html("dl", {}, ...cells);
}

export class View {
  /**
   * @param {Page} page
   * @param {Item} item
   */
  constructor(page, item) {
    this.page = page;
    this.item = item;
    this.slots = slotsOf(item.runs);
    this.span = Math.min(this.slots.length, FIRST_SPAN / item.runs.length);
    this.chosen = opening(this.slots, item.turn);
    this.first = this.chosen - Math.floor(this.span / 2);
    const slider = { class: "chart", tabindex: 0, role: "slider", "aria-label": "Request", "aria-valuemin": 1 };
    this.charts = item.runs.map(() => html("div", { ...slider, "aria-valuemax": this.slots.length }));
    this.panels = item.runs.map(() => html("section", { class: "request" }));
    for (const element of this.charts) element.addEventListener("keydown", (event) => this.press(event));
  }

  elements() {
    const { runs, remark } = this.item;
    /** @type {(each: (run: Run, side: number) => (Node | string)[]) => HTMLElement} */
    const sides = (each) => html("div", { class: "sides" }, ...runs.map((run, side) => html("div", {}, ...each(run, side))));
    /** @type {(run: Run, side: number) => HTMLElement} */
    const heading = ({ verdict }, side) =>
      html("h3", {}, `${this.page.sides[side] ?? "Verdict"}: `, html("span", { class: TONES[verdict] }, verdict));
    return [
      html("h2", {}, `${runs[0].scenario} `, html("small", {}, `on ${runs[0].host}`)),
      ...(remark ? [html("p", { class: "faint" }, remark)] : []),
      html("div", { class: "picture" }, sides((run, side) => [heading(run, side), this.charts[side]]), ...legend()),
      this.controls(),
      sides((run, side) => [figures(run), ...this.violations(run, side)]),
      html("div", { class: "sides" }, ...this.panels),
    ];
  }

  controls() {
    return html(
      "div",
      { class: "controls" },
      button(() => this.jump(-1), {}, "Previous event"),
      button(() => this.jump(1), {}, "Next event"),
      button(() => this.zoom(0.5), {}, "Zoom in"),
      button(() => this.zoom(2), {}, "Zoom out"),
      button(() => this.zoom(Infinity), {}, "Whole run"),
      "On a chart: ← → request, P N event, Home End, + − zoom",
    );
  }

  /**
   * @param {Run} run
   * @param {number} side
   */
  violations(run, side) {
    return run.violations.map(({ invariant, turn, message }) => {
      const go = () => this.choose(this.slots.findLastIndex((slot) => slot.turn === turn && slot.bars[side]));
      const title = html("b", { class: "bad" }, `Turn ${turn} breaks ${invariant}: `);
      return button(go, { class: "violation-note" }, title, message);
    });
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
    this.item.runs.forEach((run, side) => {
      const { turn, bars } = this.slots[this.chosen];
      const [step, { texts, sides }] = [bars[side]?.step, this.page];
      const title = sides[side] ? `${sides[side]}, turn ${turn}` : `Turn ${turn}`;
      this.charts[side].setAttribute("aria-valuenow", `${this.chosen + 1}`);
      this.charts[side].setAttribute("aria-valuetext", `${title}: ${reading(bars[side])}`);
      this.panels[side].replaceChildren(
        html("h3", {}, `${title} `, html("small", {}, reading(bars[side]))),
        html("ul", { class: "notes" }, ...(step?.notes ?? []).map((note) => html("li", {}, texts[note]))),
        step?.request ? messages(run, texts, step) : "",
      );
    });
  }

  draw() {
    this.first = clamp(this.first, 0, this.slots.length - this.span);
    this.charts.forEach((element, side) => {
      element.replaceChildren(chart(this, side, element.clientWidth, (slot) => this.choose(slot)));
    });
  }
}
