// The messages of one request, and what became of each.

import { button, html, size } from "./dom.mjs";
import { replay } from "./model.mjs";

/**
 * @import { Form, Run, Step } from "./model.mjs"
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
 * Those that were left out stand where they would have been.
 * @param {Run} run
 * @param {Step} step
 */
function rowsOf(run, step) {
  const { sent, fates } = replay(run, step);
  const present = new Set(sent.map(([origin]) => origin));
  /** @type {(origin: number, fate: string) => {fate: string, turn?: number}} */
  const since = (origin, fate) => {
    const known = fates[origin];
    return known && known.fate !== WHOLE ? { fate: known.fate.replace("-", " "), turn: known.turn } : { fate };
  };
  /** @type {Row[]} */
  const rows = [];
  let next = 0;
  const catchUp = (/** @type {number} */ end) => {
    for (; next < end; next++) if (!present.has(next)) rows.push({ origin: next, ...since(next, "left out") });
  };
  for (const form of sent) {
    const [origin, , , text] = form;
    catchUp(origin ?? 0);
    if (origin === null) rows.push({ origin, form, fate: "added" });
    else rows.push({ origin, form, ...(text === undefined ? { fate: WHOLE } : since(origin, "cut")) });
  }
  catchUp(step.request?.known ?? 0);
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
  const before = rows.reduce((sum, { origin }) => sum + (origin === null ? 0 : run.history[origin][1]), 0);
  const after = rows.reduce((sum, { form }) => sum + (form?.[2] ?? 0), 0);
  return before === 0 || rows[0].fate === WHOLE ? size(after) : `${size(before)} → ${size(after)}`;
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
 * @param {string[]} texts
 * @param {Row} row
 */
function single(run, texts, row) {
  const { origin, form, fate } = row;
  const original = origin === null ? undefined : run.history[origin];
  const [name, before] = original ? [`#${(origin ?? 0) + 1} ${texts[original[2]]}`, texts[original[3]]] : ["added", ""];
  const after = form?.[3] === undefined ? undefined : texts[form[3]];
  const middle = original && fate !== WHOLE ? fateOf([row]) : html("span", { class: "faint" }, after ?? before);
  /** @type {(label: string, text: string) => Node[]} */
  const quote = (label, text) => [html("small", {}, label), html("pre", {}, text)];
  return fold(name, middle, sizes(run, [row]), () => [
    ...(original ? quote(fate === WHOLE ? "Sent whole" : "The original", before) : []),
    ...(after === undefined ? [] : quote("As sent", after)),
  ]);
}

/**
 * @param {Run} run
 * @param {string[]} texts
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
 * @param {string[]} texts
 * @param {Step} step
 */
export function messages(run, texts, step) {
  const rows = rowsOf(run, step);
  const newest = rows.splice(rows.length > 2 * NEWEST ? -NEWEST : 0);
  const older = [...new Set(rows.map(({ fate }) => fate))].flatMap((fate) => {
    const group = rows.filter((row) => row.fate === fate);
    if (group.length <= MAX_UNFOLDED) return paged(run, texts, group);
    return fold(`${group.length} older messages`, fateOf(group), sizes(run, group), () => paged(run, texts, group));
  });
  return html("div", { class: "messages" }, ...older, ...paged(run, texts, newest));
}
