// The messages of one request, and what became of each.

import { button, html, inTokens, size } from "./dom.mjs";
import { SCHEMAS, replay } from "./model.mjs";
import { beforeAndAfter, opening, passage, quote } from "./texts.mjs";

/**
 * @import { Bar, Excerpt, Form, Run, Step } from "./model.mjs"
 * A message: `origin` is its place in the history, and `form` how it was sent.
 * @typedef {{origin: number | null, form?: Form, fate: string, turn?: number}} Row
 */

const WHOLE = "whole";
/** The newest messages are what a request is about, and get a row each. */
const NEWEST = 12;
/** Of the older ones, more than this with one fate are folded into a row. */
const MAX_UNFOLDED = 2;
const ROWS_A_PAGE = 100;

/**
 * Those that have left the history come first. Those that were left out stand where they would have been.
 * @param {Run} run
 * @param {Step} step
 * @returns {Row[]}
 */
function rowsOf(run, step) {
  const { sent, fates } = replay(run, step);
  const known = step.request?.known ?? 0;
  /** @type {(origin: number) => string | undefined} */
  const howLeft = (origin) => {
    const [at, how] = run.history[origin].left ?? [Infinity];
    return at <= (step.request?.number ?? -1) ? how : undefined;
  };
  /** @type {(origin: number, fate: string) => {fate: string, turn?: number}} */
  const since = (origin, fate) => {
    const last = fates[origin];
    return last && last.fate !== WHOLE ? { fate: last.fate, turn: last.turn } : { fate };
  };
  /** @type {(form: Form) => Row} */
  const rowOf = (form) => {
    const { origin, text } = form;
    if (origin === null) return { origin, form, fate: "added" };
    if (howLeft(origin)) return { origin, form, fate: `${howLeft(origin)}, yet sent` };
    return { origin, form, ...(text === undefined ? { fate: WHOLE } : since(origin, "cut")) };
  };
  const placeOf = (/** @type {number | null} */ origin) => (origin === null ? 0 : run.history[origin].place);

  const present = new Set(sent.map(({ origin }) => origin));
  const absent = [...Array(known).keys()].filter((origin) => !present.has(origin));
  const leftOut = absent.filter((origin) => !howLeft(origin)).sort((a, b) => placeOf(a) - placeOf(b));
  /** @type {Row[]} */
  const rows = absent.flatMap((origin) => (howLeft(origin) ? { origin, fate: `${howLeft(origin)}` } : []));
  let next = 0;
  const catchUp = (/** @type {number} */ place) => {
    for (; next < leftOut.length && placeOf(leftOut[next]) < place; next++) {
      rows.push({ origin: leftOut[next], ...since(leftOut[next], "left out") });
    }
  };
  for (const form of sent) {
    catchUp(placeOf(form.origin));
    rows.push(rowOf(form));
  }
  catchUp(Infinity);
  return rows;
}

/**
 * A line that is filled in when it is first opened.
 * @param {string} name
 * @param {HTMLElement} middle
 * @param {string} tokens
 * @param {() => Node[]} content
 */
function fold(name, middle, tokens, content) {
  const details = html("details", {}, html("summary", {}, html("span", {}, name), middle, html("span", {}, tokens)));
  details.addEventListener("toggle", () => details.append(...content()), { once: true });
  return details;
}

/**
 * @param {Run} run
 * @param {Row[]} rows All of one fate.
 */
function sizes(run, rows) {
  const before = rows.reduce((sum, { origin }) => sum + (origin === null ? 0 : run.history[origin].tokens), 0);
  const after = rows.reduce((sum, { form }) => sum + (form?.tokens ?? 0), 0);
  return before === 0 || rows[0].fate === WHOLE ? inTokens(after) : `${size(before)} → ${inTokens(after)}`;
}

/** @param {Row[]} rows All of one fate. */
function fateOf(rows) {
  const [{ fate }] = rows;
  const turns = [...new Set(rows.flatMap(({ turn }) => turn ?? []))].sort((a, b) => a - b);
  const when = turns.length > 1 ? ` in turns ${turns[0]} to ${turns.at(-1)}` : ` in turn ${turns[0]}`;
  return html("span", { class: fate === WHOLE ? "faint" : "changed" }, fate, turns.length > 0 ? when : "");
}

/**
 * @param {Run} run
 * @param {Excerpt[]} texts
 * @param {Row} row
 */
function quotes(run, texts, { origin, form }) {
  const { tokens = 0, text, images } = form ?? {};
  if (typeof text === "number") return [quote("Added by the subject", tokens, passage(texts[text]), images)];
  const whole = run.history[origin ?? 0];
  if (!text) return [quote(form ? "Sent whole" : "Not sent", whole.tokens, passage(texts[whole.text]), whole.images)];
  const [before, after] = beforeAndAfter(texts, texts[whole.text], text);
  return [quote("The original", whole.tokens, before, whole.images), quote("As sent", tokens, after, images)];
}

/**
 * @param {Run} run
 * @param {Excerpt[]} texts
 * @param {Row} row
 */
function single(run, texts, row) {
  const { origin, form, fate } = row;
  const original = origin === null ? undefined : run.history[origin];
  const title = original ? `#${original.place + 1} ${opening(texts[original.name])}` : "added";
  const images = (original ?? form)?.images?.each.length;
  const pictured = images ? `, ${images}\u00a0image${images > 1 ? "s" : ""}` : "";
  const preview = html("span", { class: "preview" }, opening(texts[original?.text ?? Number(form?.text)]));
  const middle = original && fate !== WHOLE ? fateOf([row]) : preview;
  return fold(title + pictured, middle, sizes(run, [row]), () => [html("div", { class: "quotes" }, ...quotes(run, texts, row))]);
}

/**
 * What the request holds beside its messages.
 * @param {Run} run
 * @param {Excerpt[]} texts
 * @param {number} tokens
 */
function schemas(run, texts, tokens) {
  if (run.schemas === null) return "";
  const text = texts[run.schemas];
  const content = () => [quote("Sent with every request", tokens, passage(text))];
  return fold("tool schemas", html("span", { class: "preview" }, opening(text)), inTokens(tokens), content);
}

/**
 * @param {Run} run
 * @param {Excerpt[]} texts
 * @param {Row[]} rows
 * @returns {HTMLElement[]}
 */
function paged(run, texts, rows) {
  const [page, rest] = [rows.slice(0, ROWS_A_PAGE).map((row) => single(run, texts, row)), rows.slice(ROWS_A_PAGE)];
  const showMore = () => {
    const next = paged(run, texts, rest);
    more.replaceWith(...next);
    next[0].querySelector("summary")?.focus();
  };
  const more = button(showMore, { class: "more" }, `${rest.length} more`);
  return rest.length > 0 ? [...page, more] : page;
}

/**
 * @param {Run} run
 * @param {Excerpt[]} texts
 * @param {Bar} bar
 */
export function messages(run, texts, { step, stack }) {
  const rows = rowsOf(run, step);
  const newest = rows.splice(rows.length > 2 * NEWEST ? -NEWEST : 0);
  const older = [...new Set(rows.map(({ fate }) => fate))].flatMap((fate) => {
    const group = rows.filter((row) => row.fate === fate);
    if (group.length <= MAX_UNFOLDED) return paged(run, texts, group);
    return fold(`${group.length} older messages`, fateOf(group), sizes(run, group), () => paged(run, texts, group));
  });
  return html("div", { class: "messages" }, schemas(run, texts, stack[SCHEMAS]), ...older, ...paged(run, texts, newest));
}
