// The share of facts that a request holds after each round, and where the others went.

import { linkTo } from "./address.mjs";
import { html, svg } from "./dom.mjs";

/** @import { Recall, RecallRow } from "./model.mjs" */

const FRAME = { left: 48, right: 600, top: 16, base: 276, width: 780, height: 320 };
const LINE_COLOURS = ["#3479cf", "#b8622b", "#35a18b", "#a070cf", "#d1608f", "#8b96a6", "#b59410"];
const LABEL_HEIGHT = 15;

/**
 * For each round, the share of these rows' facts that is visible.
 * @param {RecallRow[]} rows
 */
function sharesOf(rows) {
  return [...new Set(rows.map(({ round }) => round))].map((round) => {
    const sum = (/** @type {"planted" | "visible"} */ field) => rows.reduce((all, row) => all + (row.round === round ? row[field] : 0), 0);
    return sum("visible") / sum("planted");
  });
}

/**
 * A line for each value of `field`.
 * @param {RecallRow[]} rows
 * @param {"subject" | "kind"} field
 */
function recallPlot(rows, field) {
  const { left, right, top, base, width, height } = FRAME;
  const rounds = Math.max(1, ...rows.map(({ round }) => round));
  const x = (/** @type {number} */ round) => left + ((right - left) * round) / rounds;
  const y = (/** @type {number} */ share) => base - (base - top) * share;
  const names = [...new Set(rows.map((row) => row[field]))];
  const lines = names.map((name) => ({ name, shares: [1, ...sharesOf(rows.filter((row) => row[field] === name))] }));
  lines.sort((a, b) => b.shares[b.shares.length - 1] - a.shares[a.shares.length - 1]);

  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `Recall by round, for each ${field}` });
  for (const share of [0, 0.25, 0.5, 0.75, 1]) {
    plot.append(svg("path", { class: "grid", d: `M${left} ${y(share)}H${right}` }), svg("text", { x: left - 8, y: y(share) + 4, "text-anchor": "end" }, `${share * 100}%`));
  }
  for (let round = 0; round <= rounds; round += Math.ceil(rounds / 12)) {
    plot.append(svg("text", { x: x(round), y: base + 18, "text-anchor": "middle" }, `${round}`));
  }
  plot.append(svg("text", { x: (left + right) / 2, y: base + 38, "text-anchor": "middle" }, "rounds, each one window of new conversation"));
  let labelled = -Infinity;
  lines.forEach(({ name, shares }, at) => {
    const [colour, last] = [LINE_COLOURS[at % LINE_COLOURS.length], shares[shares.length - 1]];
    labelled = Math.max(y(last) + 4, labelled + LABEL_HEIGHT);
    const d = shares.map((share, round) => `${round ? "L" : "M"}${x(round)} ${y(share)}`).join("");
    // Dashes of different lengths keep lines visible that lie on each other.
    plot.append(
      svg("path", { d, fill: "none", stroke: colour, "stroke-width": 2.5, "stroke-dasharray": at ? `${4 + 3 * at} ${3 + at}` : "none" }),
      svg("text", { class: "label", x: right + 10, y: labelled, style: `fill: ${colour}` }, `${name.slice(0, 22)} ${Math.round(100 * last)}%`),
    );
  });
  return html("figure", { class: "plot" }, html("figcaption", {}, "Planted facts that the request still holds"), plot);
}

/** @param {Recall} recall */
export function recallBox({ rows, lost, runs, inconclusive }) {
  const subjects = Object.keys(runs);
  const lists = subjects.map((subject) => {
    const [scenario, host] = runs[subject];
    const own = lost.filter((loss) => loss.subject === subject);
    const entries = own.map(({ sentence, why, turn, request, is_stale }) => {
      const link = html("a", { href: linkTo({ scenario, host, turn, nth: request - 1 }) }, `turn ${turn}, request ${request}`);
      return html("li", {}, `${sentence} `, html("small", {}, `Lost in `, link, `: ${why}.${is_stale ? " An older value is still there." : ""}`));
    });
    const byKind = subjects.length > 1 ? recallPlot(rows.filter((row) => row.subject === subject), "kind") : "";
    return html("details", {}, html("summary", {}, `${subject} lost ${own.length} fact${own.length === 1 ? "" : "s"}`), byKind, html("ul", { class: "notes" }, ...entries));
  });
  const doubt = inconclusive ? html("p", { class: "bad" }, `Inconclusive: ${inconclusive}`) : "";
  return html("section", { class: "recall" }, doubt, recallPlot(rows, subjects.length > 1 ? "subject" : "kind"), ...lists);
}
