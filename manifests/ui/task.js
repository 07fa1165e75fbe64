// A task's page: how it stands, what can be done about it, and one of three tabs.

import { actionButtons } from "./actions.js";
import { get, pathOf } from "./api.js";
import { diffPane } from "./diff.js";
import { badge, html, sentence, show } from "./dom.js";
import { evidence } from "./evidence.js";
import { runsPane } from "./runs.js";
import { addressOf, toneOf } from "./words.js";

/** @typedef {import("./api.js").Detail} Detail */
/** @typedef {{element: HTMLElement, update: (detail: Detail) => Promise<void>, shown?: () => import("./api.js").Shown | null}} Pane */

const TABS = [["", "Overview"], ["diff", "Changes"], ["runs", "Runs"]];

/**
 * @param {string} task
 * @param {string} tab
 * @returns {import("./api.js").View}
 */
export function taskView(task, tab) {
  const top = html("div");
  /** @type {Detail} */
  let detail;
  let pane = overviewPane();
  if (tab === "diff") pane = diffPane(task, draw);
  if (tab === "runs") pane = runsPane(task);

  function draw() {
    const { row, status } = detail;
    const links = TABS.map(([name, label]) =>
      html("a", { href: addressOf(task, name), "aria-current": name === tab && "page", "data-key": `tab ${name}` }, label),
    );
    const subtitle = html("div", { class: "subtitle" }, badge(toneOf(row), row.label), html("code", {}, task));
    // Its own message would only say that its gates pass.
    const isHeldBack = row.state === "Converged" && row.group === "needs_you";
    const buttons = actionButtons(task, () => detail, pane.shown?.() ?? null);
    show(
      top,
      html("a", { class: "back", href: "#/", "data-key": "back" }, "← Inbox"),
      html("div", { class: "heading" }, html("div", {}, html("h1", {}, row.title || task), subtitle), buttons),
      html("p", { class: `callout lines ${toneOf(row)}` }, sentence(isHeldBack ? row.message : status.message)),
      html("nav", { class: "tabs", "aria-label": "Parts of the task" }, links),
    );
  }

  /** @param {string[]} [changed] */
  async function refresh(changed) {
    if (changed && !changed.includes(task)) return;
    detail = await get(pathOf(task));
    document.title = `${detail.row.title || task} · trellis`;
    await pane.update(detail);
    draw();
  }

  return { element: html("div", {}, top, pane.element), refresh };
}

/** @returns {Pane} */
function overviewPane() {
  const element = html("div", { class: "columns" });
  return { element, update: async (detail) => show(element, evidence(detail)) };
}
