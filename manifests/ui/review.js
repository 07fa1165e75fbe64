// Does the task do what was asked, and where should one look? The criteria, what is not proven, the change, and then the rest.

import { ask, request } from "./actions.js";
import { get, pathOf, post } from "./api.js";
import { diffPane } from "./diff.js";
import { badge, card, html, messageOf, sentence, show, tokens } from "./dom.js";
import { evidence } from "./evidence.js";
import { pictures, previewButtons } from "./looks.js";
import { PROOF_TONES, addressOf, dollars } from "./words.js";

/** @typedef {import("./api.js").Detail} Detail */
/** @typedef {import("./api.js").Criterion} Criterion */
/** @typedef {{path: string, line: number, lines: [string, string][][], is_cut: boolean}} Source */

/** @type {Record<string, string>} */
const VERDICTS = {
  approved: "a person has approved the edit",
  harmless: "the gates also pass with the old version",
  unchecked: "the edit has not been checked",
  needs_approval: "the edit needs approval",
};

/**
 * @param {string} task
 * @param {() => void} onChange
 * @returns {import("./task.js").Pane}
 */
export function reviewPane(task, onChange) {
  const first = html("div");
  const last = html("div");
  const diff = diffPane(task, onChange);
  const preview = previewButtons(task, () => draw());
  /** @type {Detail} */
  let detail;
  /** @type {Map<string, Source | string>} The code of each test that has been opened, or why there is none, by tree and id. */
  const sources = new Map();

  function draw() {
    show(first, parts(detail), attempts(task, detail), criteria(), preview(detail), unproven(detail));
    show(last, evidence(detail));
  }

  function criteria() {
    const { row, status } = detail;
    const rows = status.criteria.filter((it) => it.kind !== "whole" || it.state === "manual" || it.pictures.length > 0 || detail.criteria_details[it.id - 1].some((words) => !words.startsWith("runs ")));
    const level = html("p", { class: "lines small" }, badge(PROOF_TONES[row.proof], row.proof), "  ", sentence(status.proof_reason || "The gates have not passed on this code."));
    if (rows.length === 0) return status.tree && card("The requirement lists no criteria", level, status.tests?.fixed.slice(0, 5).map(test));
    const title = rows.some((it) => it.why) ? `Criteria: ${rows.filter((it) => it.settled).length} of ${rows.length} settled` : "The criteria, as they were read";
    const note = html("p", { class: "dim small" }, "“Met” means that a test passes only with the change, runs it, and notices a fault in it. “Confirmed” means that a second agent wrote such a test too.");
    return card(title, html("ol", { class: "criteria" }, rows.map(criterion)), rows.some((it) => it.tests.length > 0) && note);
  }

  /** @param {Criterion} row */
  function criterion(row) {
    const canSettle = !row.approved && !(row.settled && row.confirmed) && detail.row.state === "Converged" && detail.row.group !== "merged";
    const settle = () => request(task, "approve", { ...diff.shown?.(), criterion: row.id });
    return html(
      "li",
      { value: row.id },
      html("div", {}, row.why && [badge(row.settled ? "good" : "warn", row.state), " "], (row.approved || row.confirmed) && [badge("good", row.approved ? "approved" : "confirmed"), " "], row.text, detail.status.added_criteria.includes(row.id) && [" ", badge("warn", "added by the plan")]),
      [...new Set([...row.tests, ...row.tries])].map(test),
      detail.criteria_details[row.id - 1].map((words) => html("div", { class: "dim small" }, sentence(words))),
      row.why && (!row.settled || row.state !== "met") && html("div", { class: "dim small" }, sentence(row.why)),
      row.pictures.map(pictures),
      canSettle && html("button", { click: settle }, "I have checked this"),
    );
  }

  /** @param {string} id */
  function test(id) {
    const tree = detail.status.tree;
    const source = sources.get(`${tree} ${id}`);
    const load = async () => {
      sources.set(`${tree} ${id}`, await get(`${pathOf(task)}/test`, tree ? { id, tree } : { id }).catch(messageOf));
      draw();
    };
    const code = typeof source === "object" && [
      html("div", { class: "dim" }, `${source.path}:${source.line}`),
      html("pre", { tabindex: 0 }, source.lines.map((line) => [...tokens(line), "\n"]), source.is_cut && "…"),
    ];
    const summary = html("summary", {}, html("code", {}, id));
    return html("details", { class: "test small", toggle: () => source || load() }, summary, code || html("p", { class: "dim" }, typeof source === "string" ? sentence(source) : html("button", { click: load }, "Show it")));
  }

  /** @param {Detail} latest */
  async function update(latest) {
    detail = latest;
    await diff.update(latest);
    draw();
  }

  const shown = () => (detail.status.is_split_proposed ? { tree: "", shown: detail.shown } : (diff.shown?.() ?? null));
  return { element: html("div", {}, first, diff.element, last), update, shown };
}

/** @param {Detail} detail */
function unproven({ status }) {
  const code = (/** @type {string} */ text) => html("code", {}, text);
  const items = [
    ...status.protected.map((it) => [code(it.path), ` is protected: ${VERDICTS[it.verdict]}.`]),
    ...(status.tests?.lost ?? []).slice(0, 20).map((id) => [code(id), " ran before, and is skipped or gone."]),
    ...status.suppressions.map((it) => [code(`${it.path}:${it.line}`), " silences a checker: ", code(it.text)]),
    ...status.lessons.map((path) => [code(path), " is a new lesson, which later tasks will be given."]),
    ...status.warnings.map(sentence),
  ];
  const list = (/** @type {string} */ title, /** @type {(string | HTMLElement)[][]} */ entries) =>
    entries.length > 0 && card(title, html("ul", { class: "tests warn unproven" }, entries.map((entry) => html("li", {}, entry))));
  return [list("Not proven: look here", status.unproven.map(sentence)), list("Also worth a look", items)];
}

/** @param {Detail} detail */
function parts({ status }) {
  const item = (/** @type {import("./api.js").Part} */ part) =>
    html(
      "li",
      {},
      html("div", {}, part.task ? html("a", { href: addressOf(part.task) }, part.title) : part.title, " ", html("code", { class: "dim" }, part.slug), part.landed && [" ", badge("good", "landed")]),
      html(
        "div",
        { class: "dim small" },
        [part.needs.length > 0 && `after ${part.needs.join(", ")}`, part.criteria.length > 0 && `criteria ${part.criteria.join(", ")}`, !part.landed && !status.is_split_proposed && part.message]
          .filter(Boolean)
          .join(" · "),
      ),
    );
  return status.parts.length > 0 && card(status.is_split_proposed ? "The proposed parts" : "Parts", html("ol", { class: "criteria" }, status.parts.map(item)));
}

/**
 * @param {string} task
 * @param {Detail} detail
 */
function attempts(task, { row, status }) {
  /** @param {import("./api.js").Attempt} attempt */
  const item = (attempt) => {
    const words = html("p", {}, "It takes the place of the change on this page, and is tested again.");
    const pick = () => ask(`Deliver the attempt of ${attempt.agent} for “${row.title}”?`, "Pick", words, () => post(`${pathOf(task)}/pick`, { agent: attempt.agent }));
    return html(
      "li",
      {},
      html("div", {}, html("a", { href: addressOf(attempt.task) }, attempt.agent), " ", attempt.chosen && badge("good", "chosen"), attempt.cost_usd !== null && ` ${dollars(attempt.cost_usd)}`),
      html("div", { class: "dim small" }, sentence(attempt.why)),
      attempt.commit && !attempt.chosen && row.group !== "merged" && html("button", { click: pick }, `Pick ${attempt.agent}`),
    );
  };
  return status.race.length > 0 && card("Attempts", html("ul", { class: "criteria" }, status.race.map(item)));
}
