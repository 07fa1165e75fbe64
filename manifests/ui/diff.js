// The change of one tree, with comments on its lines. Lines are fetched as they come near the screen.

import { get, pathOf } from "./api.js";
import { commentsOn, saveComments } from "./comments.js";
import { badge, card, failure, html, sentence, show, tokens } from "./dom.js";
import { count, gaps, survival } from "./words.js";

/** @typedef {{path: string, old_path: string | null, kind: string, added: number, removed: number, lines: number, protected: string | null, note: string | null}} File */
/** @typedef {{tree: string | null, files: File[], page_lines: number}} Change */
/** @typedef {{kind: "hunk" | "context" | "added" | "removed", old: number | null, new: number | null, spans: [string, string][]}} Line */

const LINE_HEIGHT = 20;
/** @type {Record<string, string>} */
const KINDS = { A: "new", D: "deleted", R: "renamed" };

/**
 * It stays on the tree that it has shown until the reader asks for the next, so that an approval means what was read.
 * @param {string} task
 * @param {() => void} onChange Called when the tree or the comments have changed.
 * @returns {import("./task.js").Pane}
 */
export function diffPane(task, onChange) {
  const notice = html("div");
  const body = html("div");
  /** @type {Change | undefined} */
  let change;
  /** @type {import("./api.js").Detail} */
  let latest;
  /** What the server calls all that is shown here. */
  let digest = "";
  /** @type {import("./api.js").Survivor[]} The lines of `change` that no test pins. */
  let survivors = [];
  /** @type {ReturnType<typeof gaps>} Those that no test runs. */
  let unrun = [];
  /** @type {import("./api.js").Hunk[]} The hunks that nothing needs. */
  let unasked = [];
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

  async function load() {
    const { status, shown } = latest;
    /** @type {Change} */
    const next = await get(`${pathOf(task)}/diff`, status.tree ? { tree: status.tree } : {});
    await followComments(next);
    change = next;
    digest = shown;
    survivors = status.mutants.survived;
    unrun = gaps(status.reach);
    unasked = status.hunks.filter((hunk) => hunk.role === "unexplained");
    const isUnasked = (/** @type {File} */ file) => Number(unasked.some((hunk) => hunk.file === file.path));
    const sum = (/** @type {"added" | "removed"} */ side) => next.files.reduce((total, file) => total + file[side], 0);
    const outdated = commentsOn(task).filter((comment) => comment.isOutdated);
    const quoted = (/** @type {import("./api.js").Comment} */ it) => [html("code", { class: "small" }, `${it.path}:${it.line}  ${it.code}`), editor(it, body)];
    const summary = `${count(next.files.length, "file")}, +${sum("added")} −${sum("removed")}, in tree ${next.tree?.slice(0, 10)}. To comment, choose a line's number (keys: j, k, Enter).`;
    const isOfCode = status.diff?.startsWith("diff --git");
    body.replaceChildren();
    show(
      body,
      status.diff && !isOfCode && card("What waits for approval", html("pre", {}, status.diff)),
      status.explanation && card("The agent's explanation", html("p", { class: "words lines" }, sentence(status.explanation))),
      outdated.length > 0 && card("Outdated comments, whose lines are gone", outdated.map(quoted)),
      next.files.length > 0 && html("p", { class: "dim small" }, summary),
      next.files.toSorted((one, other) => isUnasked(other) - isUnasked(one)).map(fileBox),
    );
    explain();
  }

  /** Says how what is shown differs from the task as it is now. */
  function explain() {
    const { row, status, shown } = latest;
    const button = html("button", { click: () => load().then(onChange) }, "Show the new version");
    const isRunning = row.group === "running";
    show(
      notice,
      isRunning && html("p", { class: "callout busy" }, "An agent is at work. Its edits are shown when its run has ended."),
      !isRunning && status.tree && change?.files.length === 0 && html("p", { class: "callout calm" }, "No file differs from the branch point."),
      status.tree && shown !== digest && html("div", { class: "callout warn buttons", role: "alert" }, "The task has changed since this was shown.", button),
    );
  }

  /**
   * @param {Change} of
   * @param {File} file
   * @param {number} from
   * @returns {Promise<Line[]>}
   */
  async function linesOf(of, file, from) {
    const query = { tree: of.tree ?? "", path: file.path, from };
    return (await get(`${pathOf(task)}/diff/lines`, file.old_path ? { ...query, old_path: file.old_path } : query)).lines;
  }

  /**
   * Moves each comment to the nearest line of `next` that has its code, or else marks it as outdated.
   * @param {Change} next
   */
  async function followComments(next) {
    const taken = new Set();
    for (const comment of commentsOn(task)) {
      const file = next.files.find((it) => it.path === comment.path || it.old_path === comment.path);
      const numbers = [];
      for (let from = 0; file && from < file.lines; from += next.page_lines) {
        const lines = (await linesOf(next, file, from)).filter((line) => sideOf(line) === comment.side && codeOf(line) === comment.code);
        numbers.push(...lines.map((line) => line.new ?? line.old ?? 0));
      }
      const place = (/** @type {number} */ number) => `${file?.path} ${comment.side} ${number}`;
      const free = numbers.filter((number) => !taken.has(place(number)));
      const [nearest] = free.sort((one, other) => Math.abs(one - comment.line) - Math.abs(other - comment.line));
      Object.assign(comment, file && nearest ? { path: file.path, line: nearest, isOutdated: false } : { isOutdated: true });
      taken.add(place(nearest));
    }
    saveComments(task, commentsOn(task));
  }

  /** @param {File} file */
  function fileBox(file) {
    const pages = [];
    const size = change?.page_lines ?? file.lines;
    for (let from = 0; from < file.lines; from += size) {
      const page = html("div", { class: "page" });
      const height = `${Math.min(size, file.lines - from) * LINE_HEIGHT}px`;
      page.style.minHeight = height;
      page.style.containIntrinsicHeight = `auto ${height}`;
      loaders.set(page, () => fillPage(page, file, from));
      nearScreen.observe(page);
      pages.push(page);
    }
    const summary = html(
      "summary",
      {},
      html("code", {}, file.old_path && `${file.old_path} → `, file.path),
      file.added > 0 && html("span", { class: "plus small" }, `+${file.added}`),
      file.removed > 0 && html("span", { class: "minus small" }, `−${file.removed}`),
      KINDS[file.kind] && badge("calm", KINDS[file.kind]),
      unasked.some((hunk) => hunk.file === file.path) && badge("warn", "has changes that nothing needs"),
      file.protected && badge("warn", `protected: ${file.protected}`),
    );
    const note = file.note && html("p", { class: "dim small" }, file.note);
    return html("details", { class: `card file${file.protected ? " protected" : ""}`, open: true }, summary, note, html("div", { class: "code" }, pages));
  }

  /**
   * @param {HTMLElement} page
   * @param {File} file
   * @param {number} from
   */
  async function fillPage(page, file, from) {
    try {
      const lines = change ? await linesOf(change, file, from) : [];
      page.replaceChildren(...lines.flatMap((line) => lineRows(file, line)));
    } catch (error) {
      page.replaceChildren(failure(error, () => fillPage(page, file, from)));
    }
  }

  /**
   * @param {File} file
   * @param {Line} line
   */
  function lineRows(file, line) {
    const spans = tokens(line.spans);
    if (line.kind === "hunk") return [html("div", { class: "hunk" }, spans)];
    const side = sideOf(line);
    const number = line.new ?? line.old ?? 0;
    const code = codeOf(line);
    const find = () => commentsOn(task).find((old) => !old.isOutdated && old.path === file.path && old.side === side && old.line === number && old.code === code);
    const comment = () => {
      if (!row.nextElementSibling?.matches(".comment")) row.after(editor({ path: file.path, side, line: number, code, text: "" }, button));
      row.nextElementSibling?.querySelector("textarea")?.focus();
    };
    // Thousands of stops would make Tab useless, so j and k move by line.
    const button = html("button", { tabindex: -1, "aria-label": `Comment on line ${number}`, click: comment }, number);
    const sign = { added: "+", removed: "−", context: "" }[line.kind];
    const survivor = survivors.find((it) => it.file === file.path && it.line === line.new);
    const gap = unrun.find((it) => it.file === file.path && it.first <= (line.new ?? 0) && (line.new ?? 0) <= it.last);
    const row = html("div", { class: `line ${line.kind}${survivor || gap ? " loose" : ""}` }, html("i", {}, side === "new" && line.old), button, html("i", {}, sign), html("span", {}, spans));
    const written = find();
    const hunk = unasked.find((it) => it.file === file.path && it.added !== null && it.line + Math.max(it.added - 1, 0) === line.new);
    const ofHunk = hunk && `No test or gate needs ${hunk.added ? "this change" : "the deletion above this line"}.${hunk.reason ? ` The agent says that it is needed: ${hunk.reason}` : ""}`;
    const words = ofHunk || (survivor ? sentence(survival(survivor)) : gap?.last === line.new && gap?.words);
    const note = words ? [html("div", { class: "unpinned small" }, words)] : [];
    return [row, ...(written ? [editor(written, button)] : []), ...note];
  }

  /**
   * @param {import("./api.js").Comment} comment
   * @param {HTMLElement} opener
   */
  function editor(comment, opener) {
    const save = (/** @type {string} */ text) => {
      comment.text = text;
      const others = commentsOn(task).filter((other) => other !== comment);
      saveComments(task, text.trim() ? [...others, comment] : others);
      onChange();
    };
    const remove = () => {
      save("");
      box.remove();
      opener.focus();
    };
    /** @type {HTMLTextAreaElement} */
    const field = html(
      "textarea",
      { rows: 2, placeholder: "What should be different here?", "aria-label": `Comment on ${comment.path}, line ${comment.line}`, input: () => save(field.value) },
      comment.text,
    );
    field.addEventListener("keydown", (event) => event.key === "Escape" && (field.value ? opener.focus() : remove()));
    const foot = html("div", { class: "buttons" }, html("span", { class: "dim small" }, "Revise sends it."), html("button", { class: "quiet", click: remove }, "Remove"));
    const box = html("div", { class: "comment" }, field, foot);
    return box;
  }

  /** @param {import("./api.js").Detail} detail */
  async function update(detail) {
    const { tree, diff, mutants, reach, hunks } = detail.status;
    latest = detail;
    const isSameTree = tree === change?.tree && !diff;
    const hasNewMarks = isSameTree && JSON.stringify([mutants.survived, gaps(reach), hunks.filter((hunk) => hunk.role === "unexplained")]) !== JSON.stringify([survivors, unrun, unasked]) && !body.contains(document.activeElement);
    if (!change || hasNewMarks || (detail.shown !== digest && change.files.length === 0)) return load();
    if (isSameTree) digest = detail.shown;
    explain();
  }

  const shown = () => (change?.tree ? { tree: change.tree, shown: digest } : null);
  return { element: html("div", {}, notice, body), update, shown };
}

/** @param {Line} line */
function sideOf(line) {
  return line.new === null ? "old" : "new";
}

/** @param {Line} line */
function codeOf(line) {
  return line.spans.map(([, text]) => text).join("");
}
