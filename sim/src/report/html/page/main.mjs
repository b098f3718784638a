// The list of runs, and the one in view. The address names it, so a link can.

import { button, html } from "./dom.mjs";
import { View } from "./view.mjs";

/** @import { Page } from "./model.mjs" */

/** @type {Page} */
const report = JSON.parse(document.getElementById("data")?.textContent ?? "");
const main = html("main");
/** @type {View | undefined} */
let inView;

const entries = report.items.map((item, at) => {
  const name = html("span", {}, `${item.runs[0].scenario} `, html("small", {}, item.runs[0].host));
  return button(() => showItem(at), {}, name, html("span", { class: `word ${item.tone}` }, item.word));
});

/** @param {number} wanted */
function showItem(wanted) {
  // One stop for the Tab key. The arrows move within the list.
  entries.forEach((entry, at) => {
    entry.setAttribute("aria-current", `${at === wanted}`);
    entry.tabIndex = at === wanted ? 0 : -1;
  });
  history.replaceState(null, "", `#${wanted + 1}`);
  inView = new View(report, report.items[wanted]);
  main.replaceChildren(...inView.elements());
  if (inView.slots.length > 0) inView.choose(inView.chosen);
}

function totals() {
  const row = (/** @type {"th" | "td"} */ tag, /** @type {string[]} */ cells) =>
    html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, row("th", ["Totals", ...report.sides]), ...report.totals.map((cells) => row("td", cells)));
}

function navigation() {
  const filter = html("input", { type: "search", placeholder: "Filter", "aria-label": "Filter the runs" });
  const list = html("div", { class: "items" }, ...entries);
  filter.addEventListener("input", () => {
    for (const entry of entries) entry.hidden = !entry.textContent?.toLowerCase().includes(filter.value.toLowerCase());
  });
  const heading = [html("h1", {}, report.title), html("p", { class: "faint" }, report.summary)];
  const nav = html("nav", {}, ...heading, report.totals.length > 0 ? totals() : "", filter, list);
  nav.addEventListener("keydown", (event) => {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    const shown = entries.filter((entry) => !entry.hidden);
    const at = shown.findIndex((entry) => entry === event.target) + (event.key === "ArrowDown" ? 1 : -1);
    shown[at]?.focus();
    shown[at]?.click();
  });
  return nav;
}

document.title = `Overbrim: ${report.title}`;
document.body.append(navigation(), main);
addEventListener("resize", () => inView?.draw());
if (entries.length === 0) main.append(html("p", {}, "There is no run to show."));
else showItem(Math.max(0, entries.findIndex((_, at) => location.hash === `#${at + 1}`)));
