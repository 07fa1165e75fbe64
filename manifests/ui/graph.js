// Which task waits for which, drawn from left to right.

import { get } from "./api.js";
import { empty, html, show, svg } from "./dom.js";
import { addressOf, count, toneOf } from "./words.js";

/** @typedef {import("./api.js").Row} Row */
/** @typedef {{row: Row, x: number, y: number}} Box */

const WIDTH = 240;
const HEIGHT = 52;
const GAP_ACROSS = 64;
const GAP_DOWN = 16;
const TITLE_LETTERS = 26;

/** @returns {import("./api.js").View} */
export function graphView() {
  const body = html("div");
  const canvas = html("div", { class: "card canvas", tabindex: 0, role: "group", "aria-label": "The tasks' dependencies" });
  const note = html("p", { class: "dim small" });

  async function refresh() {
    /** @type {Row[]} */
    const rows = (await get("tasks")).tasks;
    const boxes = place(rows);
    canvas.hidden = note.hidden = boxes.size === 0;
    const advice = "To have a task wait until another is merged, put `depends_on: [other]` in its reconcile.yaml.";
    show(body, boxes.size === 0 && empty("No task depends on another", advice));
    show(canvas, picture(boxes));
    const rest = rows.length > boxes.size ? ` Not shown: ${count(rows.length - boxes.size, "task")} with no such link.` : "";
    note.textContent = `An arrow leads to a task that waits for the other's merge.${rest}`;
    if (boxes.size > 0 && Number(canvas.firstElementChild?.getAttribute("width")) > innerWidth - 56) note.append(" Scroll sideways for more.");
  }

  const heading = html("div", { class: "heading" }, html("h1", {}, "Dependencies"));
  return { element: html("div", {}, heading, body, canvas, note), refresh };
}

/**
 * Puts each linked task one column after the last that it needs, and as near to their height as is free.
 * @param {Row[]} rows
 */
function place(rows) {
  const known = new Set(rows.map((row) => row.task));
  const needs = (/** @type {Row} */ row) => row.depends_on.filter((task) => known.has(task));
  const needed = new Set(rows.flatMap(needs));
  let left = rows.filter((row) => needed.has(row.task) || needs(row).length > 0);
  left.sort((one, other) => one.task.localeCompare(other.task));
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  for (let x = 2; left.length > 0; x += WIDTH + GAP_ACROSS) {
    const free = left.filter((row) => needs(row).every((task) => boxes.has(task)));
    // In a cycle none is free, and one has to come first.
    const column = (free.length > 0 ? free : left.slice(0, 1)).map((row) => {
      const heights = needs(row).map((task) => boxes.get(task)?.y ?? 0);
      return { row, x, y: heights.reduce((sum, y) => sum + y, 0) / Math.max(1, heights.length) };
    });
    let top = 2;
    for (const box of column.sort((one, other) => one.y - other.y)) {
      box.y = Math.max(box.y, top);
      top = box.y + HEIGHT + GAP_DOWN;
      boxes.set(box.row.task, box);
    }
    left = left.filter((row) => !boxes.has(row.task));
  }
  return boxes;
}

/** @param {Map<string, Box>} boxes */
function picture(boxes) {
  const all = [...boxes.values()];
  const arrows = all.flatMap((to) =>
    to.row.depends_on.map((task) => {
      const from = boxes.get(task);
      return from && arrow(from, to);
    }),
  );
  const tip = svg(
    "marker",
    { id: "tip", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
    svg("path", { d: "M0 0L8 4L0 8z" }),
  );
  const width = all.reduce((most, box) => Math.max(most, box.x), 0) + WIDTH + 2;
  const height = all.reduce((most, box) => Math.max(most, box.y), 0) + HEIGHT + 2;
  return svg("svg", { class: "graph", width, height }, tip, arrows, all.map(node));
}

/**
 * @param {Box} from
 * @param {Box} to
 */
function arrow(from, to) {
  const start = from.y + HEIGHT / 2;
  const end = to.y + HEIGHT / 2;
  const bend = to.x - GAP_ACROSS / 2;
  const d = `M${from.x + WIDTH} ${start}H${to.x - GAP_ACROSS}C${bend} ${start} ${bend} ${end} ${to.x - 2} ${end}`;
  return svg("path", { d, "marker-end": "url(#tip)" });
}

/** @param {Box} box */
function node({ row, x, y }) {
  const title = row.title || row.task;
  let fitting = "";
  let width = 0;
  for (const letter of title) {
    // Chinese letters and the like are about twice as wide.
    width += letter > "\u2e7f" ? 2 : 1;
    if (width <= TITLE_LETTERS) fitting += letter;
  }
  return svg(
    "a",
    { href: addressOf(row.task), class: toneOf(row), "data-key": row.task },
    svg("title", {}, title),
    svg("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 8 }),
    svg("text", { x: x + 12, y: y + 22 }, fitting === title ? title : `${fitting.trimEnd()}…`),
    svg("text", { x: x + 12, y: y + 40 }, row.label),
  );
}
