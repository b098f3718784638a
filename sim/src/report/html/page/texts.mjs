// What a message says: its text and its images, and a cut one beside its original.

import { html, inTokens } from "./dom.mjs";

/** @import { Difference, Excerpt, Images } from "./model.mjs" */

/**
 * For one line.
 * @param {Excerpt} excerpt
 */
export function opening(excerpt) {
  return typeof excerpt === "string" ? excerpt : `${excerpt[0]}…`;
}

/**
 * A text, or the part of it between two offsets. What the page leaves out is set apart, so that nobody takes it for the
 * subject's cut.
 * @param {Excerpt} excerpt
 * @returns {(Node | string)[]}
 */
export function passage(excerpt, from = 0, to = Infinity) {
  if (typeof excerpt === "string") return [excerpt.slice(from, to)];
  const [start, leftOut, end] = excerpt;
  const resumes = start.length + leftOut;
  const missing = Math.min(to, resumes) - Math.max(from, start.length);
  const words = `${missing.toLocaleString("en")} characters not on this page: run again with --dump DIR to read them`;
  const gap = missing > 0 ? html("span", { class: "gap" }, words) : "";
  return [start.slice(from, to), gap, end.slice(Math.max(0, from - resumes), Math.max(0, to - resumes))];
}

/** @param {Images | undefined} images */
function pictures(images) {
  if (!images) return "";
  const each = images.each.map(({ width, height, bytes }) =>
    html("span", { class: "image" }, `image, ${width}×${height} pixels, ${bytes.toLocaleString("en")} bytes`),
  );
  return html("div", { class: "images" }, ...each, html("small", {}, `about ${inTokens(images.tokens)}`));
}

/**
 * @param {string} label
 * @param {number} tokens
 * @param {(Node | string)[]} text
 * @param {Images} [images]
 */
export function quote(label, tokens, text, images) {
  return html("figure", {}, html("figcaption", {}, `${label}, ${inTokens(tokens)}`), html("pre", {}, ...text), pictures(images));
}

/**
 * The original with what was taken out marked, and the text as sent with what was put in.
 * @param {Excerpt[]} texts
 * @param {Excerpt} original
 * @param {Difference} difference
 */
export function beforeAndAfter(texts, original, [from, to, inserted]) {
  const around = (/** @type {Node} */ middle) => [...passage(original, 0, from), middle, ...passage(original, to)];
  return [around(html("del", {}, ...passage(original, from, to))), around(html("ins", {}, ...passage(texts[inserted])))];
}
