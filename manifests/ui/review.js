// A task in the order of a reviewer's questions: what fails, what nobody asked for, what is not proven, each criterion with
// its code, and then the rest.

import { ask, request } from "./actions.js";
import { get, pathOf, post } from "./api.js";
import { diffPane } from "./diff.js";
import { badge, card, html, messageOf, patch, sentence, show, tokens, withCode } from "./dom.js";
import { evidence, failures } from "./evidence.js";
import { pictures, previewButtons } from "./looks.js";
import { PROOF_TONES, addressOf, dollars } from "./words.js";

/** @typedef {import("./api.js").Detail} Detail */
/** @typedef {import("./api.js").Criterion} Criterion */
/** @typedef {{path: string, line: number, lines: [string, string][][], is_cut: boolean}} Source */

/** @type {Map<string, string>} The change of each attempt that has been opened, by its commit. */
const patches = new Map();

/**
 * @param {string} task
 * @param {() => void} onChange
 * @returns {import("./task.js").Pane}
 */
export function reviewPane(task, onChange) {
  const first = html("div");
  const last = html("div");
  /** @type {Map<string | number, HTMLElement>} What stands among the code, and is kept current while that stays. */
  const slots = new Map();
  const slot = (/** @type {string | number} */ name) => /** @type {HTMLElement} */ (slots.get(name) ?? slots.set(name, html("div")).get(name));
  const diff = diffPane(task, onChange, slot);
  const preview = previewButtons(task, () => draw());
  /** @type {Detail} */
  let detail;
  /** @type {Map<string, Source | string>} The code of each test that has been opened, or why there is none, by tree and id. */
  const sources = new Map();

  function draw() {
    show(first, failures(detail), parts(detail), attempts(task, detail, draw));
    show(slot("unproven"), unproven(task, detail), preview(detail), criteria());
    for (const row of detail.status.criteria) show(slot(row.id), criterion(row));
    show(last, evidence(detail));
  }

  /** What stands before the first criterion. */
  function criteria() {
    const { row, status } = detail;
    const rows = status.criteria;
    const level = html("p", { class: "lines small" }, badge(PROOF_TONES[row.proof], row.proof), "  ", sentence(status.proof_reason || "The gates have not passed on this code."));
    if (!detail.has_table) return status.tree && card("The requirement lists no criteria", level, [...new Set([...rows.flatMap((it) => it.tests), ...(status.tests?.fixed ?? [])])].slice(0, 5).map((id) => test(id, false)));
    const title = rows.some((it) => it.why) ? `Criteria: ${rows.filter((it) => it.settled).length} of ${rows.length} settled` : "The criteria, as they were read";
    const note = html("p", { class: "dim small" }, "“Met” means that a test passes only with the change, runs it, and notices a fault in it. “Confirmed” means that a second agent wrote such a test too.");
    return [html("h2", {}, title), rows.some((it) => it.tests.length > 0) && note];
  }

  /** @param {Criterion} row */
  function criterion(row) {
    const canSettle = !row.approved && !(row.settled && row.confirmed) && detail.row.state === "Converged" && detail.row.group !== "merged";
    const isDisputed = detail.row.reason === "Disputed" && detail.status.message.includes(`criterion ${row.id}:`);
    const settle = () => request(task, "approve", { ...diff.shown?.(), criterion: row.id });
    return html(
      "div",
      { class: "card criterion" },
      html("h3", {}, `${row.id}. `, row.why && [badge(row.settled ? "good" : "warn", row.state), " "], (row.approved || row.confirmed) && [badge("good", row.approved ? "approved" : "confirmed"), " "], withCode(row.text), detail.status.added_criteria.includes(row.id) && [" ", badge("warn", "added by the plan")]),
      [...new Set([...row.tests, ...row.tries])].map((id) => test(id, isDisputed)),
      detail.criteria_details[row.id - 1].map((words) => html("div", { class: "dim small" }, sentence(words))),
      row.why && (!row.settled || row.state !== "met") && html("div", { class: "dim small" }, sentence(row.why)),
      row.pictures.map(pictures),
      canSettle && html("button", { click: settle }, "I have checked this"),
    );
  }

  /**
   * @param {string} id
   * @param {boolean} isOpen
   */
  function test(id, isOpen) {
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
    return html("details", { class: "test small", open: isOpen, "data-key": `${id} ${isOpen}`, toggle: () => source || load() }, summary, code || html("p", { class: "dim" }, typeof source === "string" ? sentence(source) : html("button", { click: load }, "Show it")));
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

/**
 * @param {string} task
 * @param {Detail} detail
 */
function unproven(task, { unproven: entries, notes }) {
  /** @param {Detail["unproven"][0]} entry */
  const item = ({ key, kind, text }) => {
    const accept = html("button", { "aria-label": `Accept: ${text}`, click: () => request(task, "accept", { keys: [key] }) }, "Accept");
    return html("li", { "data-key": key }, html("span", {}, withCode(text)), kind !== "gate" && accept);
  };
  return [
    entries.length > 0 && card("Not proven: look here", html("ul", { class: "unproven" }, entries.map(item))),
    notes.length > 0 && card("Also worth a look", html("ul", { class: "tests warn small" }, notes.map((note) => html("li", {}, sentence(note))))),
  ];
}

/** @param {Detail} detail */
function parts({ status }) {
  const item = (/** @type {import("./api.js").Part} */ part) =>
    html(
      "li",
      {},
      html("div", {}, part.task ? html("a", { href: addressOf(part.task) }, part.title) : part.title, " ", html("code", { class: "dim" }, part.slug), part.landed && [" ", badge("good", "landed")]),
      status.is_split_proposed && html("p", { class: "words lines small" }, part.requirement),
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
 * @param {() => void} draw
 */
function attempts(task, { row, status }, draw) {
  /** @param {import("./api.js").Attempt} attempt */
  const codeOf = async ({ task: own, commit }) => {
    patches.set(commit ?? "", await get(`${pathOf(own)}/diff/patch`).then((answer) => answer.patch, messageOf));
    draw();
  };
  /** @param {import("./api.js").Attempt} attempt */
  const item = (attempt) => {
    const words = html("p", {}, "It takes the place of the change on this page, and is tested again.");
    const pick = () => ask(`Deliver the attempt of ${attempt.agent} for “${row.title}”?`, "Pick", words, () => post(`${pathOf(task)}/pick`, { agent: attempt.agent }));
    return html(
      "li",
      {},
      html("div", {}, html("a", { href: addressOf(attempt.task) }, attempt.agent), " ", attempt.chosen && badge("good", "chosen"), attempt.cost_usd !== null && ` ${dollars(attempt.cost_usd)}`),
      html("div", { class: "dim small" }, sentence(attempt.why)),
      attempt.commit && html("details", { class: "test small", toggle: () => codeOf(attempt) }, html("summary", {}, "Its change"), patch(patches.get(attempt.commit) ?? "Loading…")),
      attempt.commit && !attempt.chosen && row.group !== "merged" && html("button", { click: pick }, `Pick ${attempt.agent}`),
    );
  };
  return status.race.length > 0 && card("Attempts", html("ul", { class: "attempts" }, status.race.map(item)));
}
