// The list of runs, and the one in view.

import { currentAddress, linkTo } from "./address.mjs";
import { button, html } from "./dom.mjs";
import { movements, tradeBox } from "./panels.mjs";
import { recallBox } from "./recall.mjs";
import { View } from "./view.mjs";

/** @import { Item, Page } from "./model.mjs" */

/** @param {Item} item */
function brokenIn(item) {
  return [...new Set(item.runs.flatMap((run) => run.violations.map(({ invariant }) => invariant)))].join(", ");
}

/**
 * Shows the entries that have every word typed, and the verdict chosen.
 * @param {Item[]} items
 * @param {HTMLElement[]} entries
 */
function filters(items, entries) {
  const search = html("input", { type: "search", placeholder: "Filter by name, host or invariant", "aria-label": "Filter the runs" });
  const words = [...new Set(items.map(({ word }) => word))];
  const options = words.map((word) => html("option", { value: word }, `${word} (${items.filter((item) => item.word === word).length})`));
  const verdict = html("select", { "aria-label": "Verdict" }, html("option", { value: "" }, `all (${items.length})`), ...options);
  const tally = html("small", { role: "status" });
  const element = html("div", { class: "filters" }, search, verdict, tally);
  element.addEventListener("input", () => {
    const typed = search.value.toLowerCase().split(/\s+/);
    entries.forEach((entry, at) => {
      const isTyped = typed.every((word) => entry.textContent.toLowerCase().includes(word));
      entry.hidden = !isTyped || ![items[at].word, ""].includes(verdict.value);
    });
    tally.textContent = `${entries.filter((entry) => !entry.hidden).length} of ${items.length} shown`;
  });
  return element;
}

/**
 * @param {Page} page
 * @param {HTMLElement[]} entries
 */
function navigation({ title, summary, comparison, items }, entries) {
  /** @type {HTMLElement[]} */
  const heading = [html("h1", {}, title), html("p", { class: "faint" }, summary)];
  if (comparison) {
    const all = html("details", {}, html("summary", {}, "Totals of all runs"), movements(comparison.totals));
    heading.push(tradeBox("All runs", comparison.totals), all);
  }
  const nav = html("nav", {}, ...heading, items.length > 1 ? filters(items, entries) : "", html("div", { class: "items" }, ...entries));
  nav.addEventListener("keydown", (event) => {
    if (!["ArrowDown", "ArrowUp"].includes(event.key) || event.target instanceof HTMLSelectElement) return;
    event.preventDefault();
    const shown = entries.filter((entry) => !entry.hidden);
    const at = shown.findIndex((entry) => entry === event.target) + (event.key === "ArrowDown" ? 1 : -1);
    shown[at]?.focus();
    shown[at]?.click();
  });
  return nav;
}

/** @param {Page} page */
export function showRuns(page) {
  const main = html("main", {}, html("p", {}, "There is no run to show."));
  const recall = page.recall ? recallBox(page.recall) : "";
  /** @type {View | undefined} */
  let view;

  /** @type {(wanted: number, turn?: number, nth?: number) => void} */
  const show = (wanted, turn = 0, nth = 0) => {
    // One stop for the Tab key. The arrows move within the list.
    entries.forEach((entry, at) => {
      entry.setAttribute("aria-current", `${at === wanted}`);
      entry.tabIndex = at === wanted ? 0 : -1;
    });
    entries[wanted].scrollIntoView({ block: "nearest" });
    const [{ scenario, host }] = page.items[wanted].runs;
    view = new View(page, page.items[wanted], (slot) => history.replaceState(null, "", linkTo({ scenario, host, ...slot })));
    main.replaceChildren(recall, ...view.elements());
    view.open(turn, nth);
  };
  const entries = page.items.map((item, at) => {
    const name = html("span", {}, `${item.runs[0].scenario} `, html("small", {}, `${item.runs[0].host} `), html("small", { class: "broken" }, `${brokenIn(item)} `));
    return button(() => show(at), {}, name, html("span", { class: `word ${item.tone}` }, item.word));
  });
  const followAddress = () => {
    const address = currentAddress();
    if (!address) return entries.length > 0 && show(0);
    const { scenario, host, turn, nth } = address;
    const at = page.items.findIndex(({ runs: [run] }) => run.scenario === scenario && run.host === host);
    if (at < 0) {
      entries.forEach((entry) => entry.setAttribute("aria-current", "false"));
      const named = scenario ? `${scenario} on ${host}` : "that name";
      return main.replaceChildren(html("p", { class: "bad", role: "alert" }, `This page has no run of ${named}. Choose one from the list.`));
    }
    show(at, turn, nth);
    main.querySelector(".picture")?.scrollIntoView();
  };

  document.body.append(navigation(page, entries), main);
  addEventListener("resize", () => view?.draw());
  addEventListener("hashchange", followAddress);
  followAddress();
}
