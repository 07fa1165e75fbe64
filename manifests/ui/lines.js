// The lines of a change, with what is known of each and the comments on it. They are fetched as they come near the screen.

import { get, pathOf } from "./api.js";
import { badge, failure, html, sentence, tokens } from "./dom.js";
import { keep } from "./drafts.js";

/** @typedef {import("./diff.js").Change} Change */
/** @typedef {import("./diff.js").File} File */
/** @typedef {import("./drafts.js").Comment} Comment */
/** @typedef {{kind: "hunk" | "context" | "added" | "removed", old: number | null, new: number | null, spans: [string, string][]}} Line */

const LINE_HEIGHT = 20;
/** @type {Record<string, string>} */
const KINDS = { A: "new", D: "deleted", R: "renamed" };

/** @type {WeakMap<Element, () => unknown>} */
const loaders = new WeakMap();
const nearScreen = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearScreen.unobserve(target);
      loaders.get(target)?.();
    }
  },
  { rootMargin: "1500px" },
);

/** @param {File} file */
export function fileName(file) {
  return [
    html("code", {}, file.old_path && `${file.old_path} → `, file.path),
    file.added > 0 && html("span", { class: "plus small" }, `+${file.added}`),
    file.removed > 0 && html("span", { class: "minus small" }, `−${file.removed}`),
    KINDS[file.kind] && badge("calm", KINDS[file.kind]),
  ];
}

/**
 * @param {string} task
 * @param {Change} change
 * @param {Comment[]} comments Those that are written here are added.
 * @param {() => void} onComment
 */
export function linesOf(task, change, comments, onComment) {
  const trees = { base: change.base ?? "", tree: change.tree ?? "" };

  /**
   * @param {File} file
   * @param {{start: number, end: number}[]} ranges Places in its patch.
   */
  function fileBox(file, ranges) {
    const pages = [];
    for (const { start, end } of ranges) {
      for (let from = start; from < end; from += change.page_lines) {
        const count = Math.min(change.page_lines, end - from);
        const page = html("div", { class: from === start ? "page first" : "page" });
        page.style.minHeight = `${count * LINE_HEIGHT}px`;
        page.style.containIntrinsicHeight = `auto ${count * LINE_HEIGHT}px`;
        loaders.set(page, () => fillPage(page, file, from, count));
        nearScreen.observe(page);
        pages.push(page);
      }
    }
    const notes = [file.protected && `This file is protected: ${file.protected}.`, file.note].map((note) => note && html("p", { class: "dim small" }, note));
    return html("details", { class: `card file${file.protected ? " protected" : ""}`, open: true }, html("summary", {}, fileName(file)), notes, html("div", { class: "code" }, pages));
  }

  /**
   * @param {HTMLElement} page
   * @param {File} file
   * @param {number} from
   * @param {number} count
   */
  async function fillPage(page, file, from, count) {
    try {
      /** @type {{lines: Line[]}} */
      const { lines } = await get(`${pathOf(task)}/diff/lines`, { ...trees, path: file.path, from, count, ...(file.old_path && { old_path: file.old_path }) });
      const marks = change.marks.filter((mark) => mark.file === file.path);
      page.replaceChildren(...lines.flatMap((line) => lineRows(file, line, marks)));
    } catch (error) {
      page.replaceChildren(failure(error, () => fillPage(page, file, from, count)));
    }
  }

  /**
   * @param {File} file
   * @param {Line} line
   * @param {Change["marks"]} marks
   */
  function lineRows(file, line, marks) {
    const spans = tokens(line.spans);
    if (line.kind === "hunk") return [html("div", { class: "hunk" }, spans)];
    /** @type {import("./drafts.js").Place} */
    const place = { ...trees, path: file.path, side: line.new === null ? "old" : "new", line: line.new ?? line.old ?? 0, code: line.spans.map(([, text]) => text).join("") };
    const written = () => comments.find(({ place: it }) => !it.is_outdated && it.path === place.path && it.side === place.side && it.line === place.line);
    const comment = () => {
      const fresh = { name: `comment ${Math.random()}`, text: "", place };
      if (!row.nextElementSibling?.matches(".comment")) row.after(editor(written() ?? comments[comments.push(fresh) - 1], button));
      row.nextElementSibling?.querySelector("textarea")?.focus();
    };
    // Thousands of stops would make Tab useless, so j and k move by line.
    const button = html("button", { tabindex: -1, "aria-label": `Comment on line ${place.line}`, click: comment }, place.line);
    const own = marks.filter((mark) => line.new !== null && mark.first <= line.new && line.new <= mark.last);
    const sign = { added: "+", removed: "−", context: "" }[line.kind];
    const look = `line ${line.kind}${own.length > 0 ? " loose" : ""}`;
    const row = html("div", { class: look }, html("i", {}, place.side === "new" && line.old), button, html("i", {}, sign), html("span", {}, spans));
    const notes = marks.filter((mark) => mark.last === line.new).map((mark) => html("div", { class: "unpinned small" }, sentence(mark.words)));
    const old = written();
    return [row, ...(old?.text ? [editor(old, button)] : []), ...notes];
  }

  /**
   * @param {Comment} comment
   * @param {HTMLElement} [opener]
   */
  function editor(comment, opener) {
    const save = (/** @type {string} */ text) => {
      comment.text = text;
      keep(task, comment);
      onComment();
    };
    const remove = () => {
      save("");
      box.remove();
      opener?.focus();
    };
    const label = `Comment on ${comment.place.path}, line ${comment.place.line}`;
    /** @type {HTMLTextAreaElement} */
    const field = html("textarea", { rows: 2, placeholder: "What should be different here?", "aria-label": label, input: () => save(field.value) }, comment.text);
    field.addEventListener("keydown", (event) => event.key === "Escape" && (field.value ? opener?.focus() : remove()));
    const foot = html("div", { class: "buttons" }, html("span", { class: "dim small" }, "Revise sends it."), html("button", { class: "quiet", click: remove }, "Remove"));
    const box = html("div", { class: "comment" }, field, foot);
    return box;
  }

  return { fileBox, editor };
}
