// A task's page: how it stands, what can be done about it, and its review or its runs.

import { actionButtons } from "./actions.js";
import { get, pathOf } from "./api.js";
import { badge, html, sentence, show } from "./dom.js";
import { commentsOn } from "./drafts.js";
import { reviewPane } from "./review.js";
import { runsPane } from "./runs.js";
import { addressOf, toneOf } from "./words.js";

/** @typedef {import("./api.js").Detail} Detail */
/** @typedef {{element: HTMLElement, update: (detail: Detail) => Promise<void>, shown?: () => import("./api.js").Shown | null}} Pane */

const TABS = [["", "Review"], ["runs", "Runs"]];

/**
 * @param {string} task
 * @param {string} tab
 * @returns {import("./api.js").View}
 */
export function taskView(task, tab) {
  const top = html("div");
  /** @type {Detail} */
  let detail;
  const pane = tab === "runs" ? runsPane(task) : reviewPane(task, draw);

  function draw() {
    const { row, status, refusal } = detail;
    const links = TABS.map(([name, label]) =>
      html("a", { href: addressOf(task, name), "aria-current": (name === "runs") === (tab === "runs") && "page" }, label),
    );
    const owner = row.owner && html("span", {}, "for ", html("a", { href: addressOf(row.owner) }, row.owner));
    const subtitle = html("div", { class: "subtitle" }, badge(toneOf(row), row.label), html("code", {}, task), owner);
    // Its own message would only say that its gates pass.
    const isHeldBack = row.state === "Converged" && !["ready", "merged"].includes(row.group);
    const isListedBelow = row.label === "Not all proven" && tab !== "runs";
    const message = !isListedBelow && html("p", { class: `callout lines ${toneOf(row)}` }, sentence(isHeldBack ? row.message : status.message));
    const buttons = actionButtons(task, () => detail, pane.shown?.() ?? null);
    show(
      top,
      html("a", { class: "back", href: "#/" }, "← Inbox"),
      html("div", { class: "heading" }, html("div", {}, html("h1", {}, row.title || task), subtitle), !status.question && buttons),
      status.question ? html("div", { class: "question" }, message, buttons) : message,
      refusal && row.label !== "Not landed" && html("p", { class: "callout lines bad" }, sentence(refusal)),
      html("nav", { class: "tabs", "aria-label": "Views of the task" }, links),
    );
  }

  /** @param {string[]} [changed] */
  async function refresh(changed) {
    if (changed && !changed.includes(task)) return;
    if (tab === "runs" && !detail) await commentsOn(task);
    detail = await get(pathOf(task));
    document.title = `${detail.row.title || task} · trellis`;
    await pane.update(detail);
    draw();
  }

  return { element: html("div", {}, top, pane.element), refresh };
}
