// The boxes around a chart: who ran, what broke, where two runs part, and the figures.

import { button, html } from "./dom.mjs";

/** @import { Finding, Parting, Run, Totals, Violation } from "./model.mjs" */

/**
 * Who ran, and what the verdict leaves open.
 * @param {Run} run
 */
export function runner({ subject, policy, windows, inconclusive, waivers }) {
  const named = ["Subject ", html("b", {}, subject), ...(policy ? [", policy ", html("b", {}, policy)] : [])];
  const [truth, told] = (windows ?? []).map((tokens) => tokens.toLocaleString("en"));
  return [
    windows ? html("p", { class: "faint windows" }, `The window is ${truth} tokens, and the subject was told ${told}.`) : "",
    html("p", { class: "runner" }, ...named),
    inconclusive ? html("p", { class: "box" }, `Inconclusive: ${inconclusive}`) : "",
    ...waivers.map((waiver) => html("p", { class: "faint" }, `Waived: ${waiver}`)),
  ];
}

/**
 * @param {Node} title
 * @param {string} label
 * @param {() => void} act
 */
function titleBar(title, label, act) {
  return html("div", { class: "title" }, title, button(act, { class: "action" }, label));
}

/**
 * @param {string} label
 * @param {string} text
 */
function labelled(label, text) {
  return html("p", {}, html("span", { class: "faint" }, `${label}: `), text);
}

/**
 * @param {Violation} violation
 * @param {boolean} isWarning
 * @param {() => void} show
 */
export function violationBox({ invariant, turn, request, message, why, remedy, consequences }, isWarning, show) {
  const title = html("b", { class: isWarning ? "changed" : "bad" }, `Turn ${turn} ${isWarning ? "warns of" : "breaks"} ${invariant}`);
  return html(
    "div",
    { class: "box violation-note" },
    titleBar(title, request === null ? "Show the turn" : "Show the request", show),
    html("p", {}, message),
    ...consequences.map((it) => labelled(`And so ${it.invariant}`, it.message)),
    labelled("Why it matters", why),
    labelled("What mends it", remedy),
  );
}

/**
 * @param {Parting} parting
 * @param {string[]} sides
 * @param {() => void} show
 */
export function partingBox({ turn, nth, deeds }, sides, show) {
  const title = html("b", {}, `The two first part at turn ${turn}, request ${nth + 1}`);
  const told = deeds.map((deed, side) => labelled(sides[side], deed));
  return html("div", { class: "box parting-note" }, titleBar(title, "Show where they part", show), ...told);
}

/**
 * Where the browser withholds the clipboard, the text is still selected.
 * @param {string} label
 * @param {string} text
 */
function copyable(label, text) {
  const listing = html("pre", {}, text);
  const copy = async () => {
    getSelection()?.selectAllChildren(listing);
    control.textContent = await navigator.clipboard?.writeText(text).then(() => "Copied", () => "Selected") ?? "Selected";
  };
  const control = button(copy, { class: "action" }, "Copy");
  return html("figure", {}, html("figcaption", {}, label, control), listing);
}

/** @param {Finding} finding */
export function findingBox({ invariant, cases, file, toml, command }) {
  return html(
    "div",
    { class: "box finding" },
    html("p", {}, html("b", {}, `${invariant} broke in ${cases} case${cases === 1 ? "" : "s"}`)),
    ...(command ? [copyable("To see it again, run", command)] : []),
    copyable(`The scenario, saved as ${file}`, toml),
  );
}

/**
 * @param {string} scope
 * @param {Totals} totals
 */
export function tradeBox(scope, { headline, tone, lists }) {
  const lines = lists.map(([verb, tone, list]) => html("p", {}, html("b", { class: tone }, `It ${verb} `), list));
  return html("div", { class: "box trade" }, html("p", {}, `${scope}: `, html("b", { class: tone }, headline)), ...lines);
}

/** @param {Run} run */
export function figures(run) {
  return html("dl", {}, ...run.figures.map(({ label, text }) => html("div", {}, html("dt", {}, label), html("dd", {}, text))));
}

/** @param {Totals} totals */
export function movements(totals) {
  /** @type {Record<string, string | undefined>} */
  const words = { good: "better", bad: "worse" };
  const cells = totals.movements.map(({ label, values, direction, tone }) => {
    const [before, after] = values.map((value) => html("span", {}, value));
    const arrow = html("span", { class: tone }, `${direction ?? ""} ${words[tone] ?? ""}`);
    return html("div", {}, html("dt", {}, label), html("dd", {}, before, " → ", after, " ", arrow));
  });
  return html("dl", { class: "movements" }, ...cells);
}
