// The change between one pair of trees: in the chapters that the server has made of it, or file by file.

import { get, pathOf } from "./api.js";
import { card, html, patch, sentence, show } from "./dom.js";
import { commentsOn } from "./drafts.js";
import { fileName, linesOf } from "./lines.js";
import { count } from "./words.js";

/** @typedef {{path: string, old_path: string | null, kind: string, added: number, removed: number, lines: number, protected: string | null, note: string | null}} File */
/** @typedef {{kind: string, criterion?: number, title: string, is_folded: boolean, pieces: {file: number, lines: {start: number, end: number}}[]}} Chapter */
/** @typedef {{file: string, first: number, last: number, words: string}} Mark */
/** @typedef {{base?: string, tree: string | null, files: File[], chapters: Chapter[], marks: Mark[], page_lines: number}} Change */

/**
 * It stays on the trees that it has shown until the reader asks for the next, so that an approval means what was read.
 * @param {string} task
 * @param {() => void} onChange Called when the trees or the comments have changed.
 * @param {(name: string | number) => HTMLElement} slot Gives what stands among the code: `unproven`, and each criterion.
 * @returns {import("./task.js").Pane}
 */
export function diffPane(task, onChange, slot) {
  const notice = html("div");
  const body = html("div");
  /** @type {Change | undefined} */
  let change;
  /** @type {import("./api.js").Detail} */
  let latest;
  /** @type {import("./api.js").Detail} The task as it was when `change` was fetched. */
  let loaded;
  /** @type {import("./drafts.js").Comment[]} */
  let comments = [];
  let isByFile = false;

  async function load() {
    const detail = latest;
    /** @type {Change} */
    const next = await get(`${pathOf(task)}/diff`, detail.status.tree ? { tree: detail.status.tree } : {});
    comments = await commentsOn(task, next.base && next.tree ? { base: next.base, tree: next.tree } : {});
    [change, loaded] = [next, detail];
    draw(next);
    explain();
  }

  /** @param {Change} shown */
  function draw(shown) {
    const { files, chapters } = shown;
    const { fileBox, editor } = linesOf(task, shown, comments, onChange);
    const { status, row } = loaded;

    /** @param {Chapter} chapter */
    function section({ kind, criterion, title, is_folded, pieces }) {
      const byFile = [...Map.groupBy(isByFile ? [] : pieces, (piece) => piece.file)];
      const boxes = byFile.map(([file, own]) => fileBox(files[file], own.map((piece) => piece.lines)));
      if (criterion && loaded.has_table) return html("section", {}, slot(criterion), boxes);
      if (!is_folded) return boxes.length > 0 && html("section", { class: kind }, html("h2", {}, title), boxes);
      return boxes.length > 0 && html("details", { class: "rest" }, html("summary", {}, `${title}: tests, and what supports the above, in ${count(boxes.length, "file")}`), boxes);
    }

    function plainOrder() {
      const boxes = files.map((file) => fileBox(file, [{ start: 0, end: file.lines }]));
      const goTo = (/** @type {number} */ index) => () => {
        boxes[index].scrollIntoView();
        boxes[index].querySelector("summary")?.focus({ preventScroll: true });
      };
      const list = files.map((file, index) => html("li", {}, html("button", { class: "quiet", click: goTo(index) }, fileName(file))));
      return [card("Files", html("ul", { class: "files" }, list)), ...boxes];
    }

    const switchOrder = () => {
      isByFile = !isByFile;
      draw(shown);
      body.querySelector("button")?.focus();
    };
    const sum = (/** @type {"added" | "removed"} */ side) => files.reduce((total, file) => total + file[side], 0);
    const size = `${count(files.length, "file")}, +${sum("added")} −${sum("removed")}. To comment, choose a line's number (j, k, Enter).`;
    const order = html("button", { "aria-keyshortcuts": "f", click: switchOrder }, isByFile ? "By criterion" : "By file", " ", html("kbd", {}, "f"));
    const outdated = comments.filter((comment) => comment.text && comment.place.is_outdated);
    const quoted = outdated.flatMap((it) => [html("code", { class: "small" }, `${it.place.path}:${it.place.line}  ${it.place.code}`), editor(it)]);
    // For a phase that waits for approval it is the whole change, which follows anyway.
    const awaited = row.reason !== "Approval" && status.diff;
    const content = html(
      "div",
      {},
      files.length > 0 && html("div", { class: "buttons order" }, order, html("span", { class: "dim small" }, size)),
      awaited && card("What waits for approval", patch(awaited)),
      status.explanation && card("The agent's explanation", html("p", { class: "words lines" }, sentence(status.explanation))),
      outdated.length > 0 && card("Outdated comments, whose lines are gone", quoted),
      isByFile && plainOrder(),
      chapters.filter((chapter) => chapter.kind === "unasked").map(section),
      slot("unproven"),
      chapters.filter((chapter) => chapter.kind !== "unasked").map(section),
    );
    body.replaceChildren(content);
  }

  /** Says how what is shown differs from the task as it is now. */
  function explain() {
    const { row, status, shown } = latest;
    const button = html("button", { click: () => load().then(onChange) }, "Show the new version");
    const isRunning = row.state === "Reconciling";
    show(
      notice,
      isRunning && html("p", { class: "callout busy" }, "An agent is at work. Its edits are shown when its run has ended."),
      !isRunning && status.tree && change?.files.length === 0 && html("p", { class: "callout calm" }, "No file differs from the branch point."),
      status.tree && shown !== loaded.shown && html("div", { class: "callout warn buttons", role: "alert" }, "The task has changed since this was shown.", button),
    );
  }

  /** @param {import("./api.js").Detail} detail */
  async function update(detail) {
    latest = detail;
    if (!change || (detail.shown !== loaded.shown && change.files.length === 0)) return load();
    const isSameCode = detail.status.tree === change.tree && !detail.status.diff;
    const reasons = (/** @type {import("./api.js").Detail} */ { status }) => JSON.stringify([status.mutants.survived, status.reach, status.hunks, status.criteria.length, status.diff]);
    const isTyping = body.contains(document.activeElement?.closest(".code") ?? null);
    if (isSameCode && !isTyping && reasons(detail) !== reasons(loaded)) return load();
    if (isSameCode) loaded = { ...loaded, shown: detail.shown };
    explain();
  }

  const shown = () => (change?.tree ? { tree: change.tree, shown: loaded.shown } : null);
  return { element: html("div", {}, notice, body), update, shown };
}
