// Which task waits for which, drawn from left to right.

import { get } from "./api.js";
import { empty, html, show, svg } from "./dom.js";
import { Graph, layout } from "./vendor/dagre.js";
import { addressOf, count, toneOf } from "./words.js";

/** @typedef {import("./api.js").Row} Row */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {{boxes: (Point & {row: Row})[], arrows: Point[][], width: number, height: number}} Layout */

const WIDTH = 250;
const HEIGHT = 70;
const LETTERS = 28;

/** @returns {import("./api.js").View} */
export function graphView() {
  const body = html("div");
  const canvas = html("div", { class: "card canvas", tabindex: 0, role: "group", "aria-label": "The tasks' dependencies" });
  const note = html("p", { class: "dim small" });

  async function refresh() {
    /** @type {Row[]} */
    const rows = (await get("tasks")).tasks;
    const drawing = place(rows);
    const { boxes } = drawing;
    canvas.hidden = note.hidden = boxes.length === 0;
    const advice = "To have a task wait until another is merged, put `depends_on: [other]` in its reconcile.yaml.";
    show(body, boxes.length === 0 && empty("No task depends on another", advice));
    show(canvas, boxes.length > 0 && picture(drawing));
    const rest = rows.length > boxes.length ? ` Not shown: ${count(rows.length - boxes.length, "task")} with no such link.` : "";
    note.textContent = `An arrow leads to a task that waits for the other's merge.${rest}`;
    if (boxes.length > 0 && Number(canvas.firstElementChild?.getAttribute("width")) > innerWidth - 56) note.append(" Scroll sideways for more.");
  }

  const heading = html("div", { class: "heading" }, html("h1", {}, "Dependencies"));
  return { element: html("div", {}, heading, body, canvas, note), refresh };
}

/**
 * Lays the linked tasks out in layers, with no arrow behind a box.
 * @param {Row[]} rows
 * @returns {Layout}
 */
function place(rows) {
  const known = new Set(rows.map((row) => row.task));
  const links = rows.flatMap((row) => row.depends_on.filter((task) => known.has(task)).map((task) => [task, row.task])).sort();
  const linked = new Set(links.flat());
  const shown = rows.filter((row) => linked.has(row.task)).sort((one, other) => one.task.localeCompare(other.task));
  /** @type {any} The library comes without types. */
  const graph = new Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 18, ranksep: 60, marginx: 2, marginy: 2 });
  for (const row of shown) graph.setNode(row.task, { width: WIDTH, height: HEIGHT, row });
  for (const [from, to] of links) graph.setEdge(from, to, {});
  if (links.length > 0) layout(graph);
  const { width, height } = graph.graph();
  return { boxes: shown.map((row) => graph.node(row.task)), arrows: links.map(([from, to]) => route(graph.node(from), graph.edge(from, to).points, graph.node(to))), width, height };
}

/**
 * The library gives one point for each layer that an arrow crosses. It stays level for the width of the boxes there.
 * @param {Point} from
 * @param {Point[]} points
 * @param {Point} to
 */
function route(from, points, to) {
  const crossed = points.slice(1, -1).filter((_, index) => index % 2 === 1);
  // In a cycle one arrow leads backwards. It runs lower, so that it hides no other.
  const [way, drop] = to.x < from.x ? [-1, 18] : [1, 0];
  const side = (/** @type {Point} */ { x, y }, /** @type {number} */ sign) => ({ x: x + (way * sign * WIDTH) / 2, y: y + drop });
  return [side(from, 1), ...crossed.flatMap((point) => [side(point, -1), side(point, 1)]), side(to, -1)];
}

/** @param {Layout} drawing */
function picture({ boxes, arrows, width, height }) {
  const tip = svg(
    "marker",
    { id: "tip", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 6, markerHeight: 6, orient: "auto" },
    svg("path", { d: "M0 0L8 4L0 8z" }),
  );
  return svg("svg", { class: "graph", width, height }, tip, arrows.map(arrow), boxes.map(node));
}

/** @param {Point[]} points */
function arrow(points) {
  const curves = points.slice(1).map(({ x, y }, index) => {
    const bend = (points[index].x + x) / 2;
    return `C${bend} ${points[index].y} ${bend} ${y} ${x} ${y}`;
  });
  return svg("path", { d: `M${points[0].x} ${points[0].y}${curves.join("")}`, "marker-end": "url(#tip)" });
}

/**
 * Leaves out the middle of what is too long, since titles often begin alike.
 * @param {string} text
 */
function fitted(text) {
  const letters = [...text];
  // Chinese letters and the like are about twice as wide.
  const room = letters.some((letter) => letter > "\u2e7f") ? LETTERS / 2 : LETTERS;
  return letters.length <= room ? text : `${letters.slice(0, room / 2).join("")}…${letters.slice(1 - room / 2).join("")}`;
}

/** @param {Point & {row: Row}} box */
function node({ row, ...middle }) {
  const [x, y] = [middle.x - WIDTH / 2, middle.y - HEIGHT / 2];
  return svg(
    "a",
    { href: addressOf(row.task), class: toneOf(row), "data-key": row.task },
    svg("title", {}, row.title || row.task),
    svg("rect", { x, y, width: WIDTH, height: HEIGHT, rx: 8 }),
    svg("text", { x: x + 12, y: y + 22 }, fitted(row.title || row.task)),
    svg("text", { x: x + 12, y: y + 40 }, fitted(row.task)),
    svg("text", { x: x + 12, y: y + 58 }, row.label),
  );
}
