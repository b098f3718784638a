// A sweep: loss against cost, and the table. Pointing at a setting in one marks it in the others.

import { html, interval, svg } from "./dom.mjs";

/** @import { Page, Plot, Sweep, SweepRow } from "./model.mjs" */

const PLOT = { left: 62, right: 40, top: 30, base: 320, height: 364 };
/** Points nearer than this many pixels share a label. */
const CROWDED = 14;

/**
 * Maps the range of `values` onto pixels, with round ticks. Settings differ by little, so it need not start at 0.
 * @param {number[]} values
 * @param {number} from
 * @param {number} to
 * @param {number} most Ticks.
 */
function axis(values, from, to, most) {
  const [least, greatest] = [Math.min(...values), Math.max(...values)];
  const step = interval(greatest - least, most);
  const margin = Math.max(greatest - least, step) * 0.04;
  const [first, last] = [Math.max(0, Math.floor((least - margin) / step)), Math.ceil((greatest + margin) / step)];
  const ticks = Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
  const place = (/** @type {number} */ value) => from + ((value / step - first) / (last - first)) * (to - from);
  return { ticks, place };
}

/** @param {number} value */
function tick(value) {
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 6 }).replace("K", "k");
}

/**
 * The line that no sound setting lies under or to the left of.
 * @param {{x: number, y: number, row: SweepRow}[]} points
 */
function frontier(points) {
  const sound = points.filter(({ row }) => row.failures.length === 0).sort((a, b) => a.x - b.x || b.y - a.y);
  const best = sound.filter(({ y }, at) => sound.slice(0, at).every((cheaper) => cheaper.y < y));
  return svg("path", { class: "line frontier", d: best.map(({ x, y }, at) => (at ? `H${x}V${y}` : `M${x} ${y}`)).join("") });
}

/** @param {{x: number, y: number, number: number}[]} points */
function labels(points) {
  /** @type {{x: number, y: number, numbers: number[]}[]} */
  const groups = [];
  for (const { x, y, number } of points) {
    const near = groups.find((group) => Math.abs(group.x - x) < 2 * CROWDED && Math.abs(group.y - y) < CROWDED);
    if (near) near.numbers.push(number);
    else groups.push({ x, y, numbers: [number] });
  }
  return groups.map(({ x, y, numbers }) => {
    const text = numbers.length > 4 ? `${numbers.slice(0, 3).join(", ")}…` : numbers.join(", ");
    return svg("text", { class: "label number", x, y: y - 10, "text-anchor": "middle" }, text);
  });
}

/**
 * @param {SweepRow[]} rows
 * @param {Plot} plot
 * @param {number} width
 */
function scatter(rows, { unit, losses }, width) {
  const { left, right, top, base, height } = PLOT;
  const across = axis(rows.map(({ cost }) => cost), left, width - right, width / 110);
  const up = axis(losses, base, top, 6);
  const points = rows.map((row, at) => ({ row, number: at + 1, x: across.place(row.cost), y: up.place(losses[at]) }));
  const dots = points.map(({ row, number, x, y }) => {
    const kind = `point${row.unbeaten ? " unbeaten" : ""}${row.failures.length > 0 ? " broken" : ""}`;
    const hint = svg("title", {}, `#${number} ${row.name}: ${losses[number - 1]} ${unit}`);
    const shape = row.failures.length > 0 ? "M0-7L7 0L0 7L-7 0Z" : "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0";
    return svg("path", { class: kind, "data-row": number, d: shape, transform: `translate(${x} ${y})` }, hint);
  });
  return svg(
    "svg",
    { height, role: "img", "aria-label": `${unit} against cost` },
    ...up.ticks.flatMap((value) => [
      svg("path", { class: "grid", d: `M${left} ${up.place(value)}H${width - right}` }),
      svg("text", { x: left - 6, y: up.place(value) + 4, "text-anchor": "end" }, tick(value)),
    ]),
    ...across.ticks.flatMap((value) => [
      svg("path", { class: "grid", d: `M${across.place(value)} ${top}V${base}` }),
      svg("text", { x: across.place(value), y: base + 16, "text-anchor": "middle" }, tick(value)),
    ]),
    svg("text", { x: 0, y: 12 }, unit),
    svg("text", { x: width - right, y: base + 36, "text-anchor": "end" }, "cost, in uncached input tokens"),
    frontier(points),
    ...dots,
    ...labels(points),
  );
}

/** @param {Sweep} sweep */
function sweepTable({ heads, rows }) {
  const lines = rows.map(({ cells, unbeaten, is_present, failures }, at) => {
    const attributes = { "data-row": at + 1, class: failures.length > 0 ? "bad" : unbeaten ? "unbeaten" : "" };
    return html("tr", attributes, ...[unbeaten ? "★" : "", `${at + 1}`, ...cells, is_present ? "← the present policy" : ""].map((cell) => html("td", {}, cell)));
  });
  const head = html("tr", {}, ...["", "#", ...heads, ""].map((name) => html("th", {}, name)));
  return html("div", { class: "table" }, html("table", {}, head, ...lines));
}

/** @param {SweepRow[]} rows */
function failuresOf(rows) {
  return rows.flatMap(({ name, failures }, at) => {
    const list = html("ul", { class: "notes" }, ...failures.map((failure) => html("li", {}, failure)));
    return failures.length > 0 ? html("details", {}, html("summary", { class: "bad" }, `What #${at + 1} breaks: ${name}`), list) : [];
  });
}

/**
 * @param {Page} page
 * @param {Sweep} sweep
 */
export function showSweep({ title, summary, legend }, sweep) {
  const canvases = sweep.plots.map(() => html("div", { class: "plot" }));
  const plots = sweep.plots.map((plot, at) => html("div", {}, html("h3", {}, plot.title), canvases[at]));
  const key = "Lower and further left is better. Filled: no other setting beats it. Diamond: it breaks a run. Numbers are the table's rows.";
  const main = html(
    "main",
    { class: "sweep" },
    html("h1", {}, title),
    html("p", { class: "faint" }, summary),
    html("p", {}, html("code", {}, sweep.command)),
    ...sweep.notes.map((note) => html("p", { class: "box changed" }, note)),
    html("details", {}, html("summary", {}, `What was played (${sweep.scenarios.length})`), html("p", { class: "faint" }, sweep.scenarios.join(", "))),
    html("div", { class: "picture" }, html("div", { class: "sides" }, ...plots), html("p", { class: "faint" }, key)),
    sweepTable(sweep),
    sweep.rows.some((row) => row.is_present) ? "" : html("p", { class: "faint" }, "No row is the present policy."),
    ...failuresOf(sweep.rows),
    ...legend.map((line) => html("p", { class: "faint" }, line)),
  );
  main.addEventListener("pointerover", ({ target }) => {
    const row = target instanceof Element ? target.closest("[data-row]")?.getAttribute("data-row") : null;
    for (const part of main.querySelectorAll("[data-row]")) part.classList.toggle("pointed", part.getAttribute("data-row") === row);
  });
  const draw = () => canvases.forEach((canvas, at) => canvas.replaceChildren(scatter(sweep.rows, sweep.plots[at], canvas.clientWidth)));
  document.body.append(main);
  addEventListener("resize", draw);
  draw();
}
