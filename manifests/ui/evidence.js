// What stands below the change: what was asked, the tests and gates, and last what the agents merely say.

import { badge, card, html, outsideLink, prose, sentence } from "./dom.js";
import { PROOF_TONES, count, dollars, duration } from "./words.js";

/** @typedef {import("./api.js").Detail} Detail */

/** @type {Record<string, string>} */
const GATE_TONES = { passed: "good", failed: "bad", error: "bad", skipped: "calm", pending: "calm" };

/** @param {Detail} detail */
export function evidence(detail) {
  const { status } = detail;
  const requirement = detail.requirement.length > 0 ? prose(detail.requirement) : html("p", { class: "dim" }, "The task has no prd.md.");
  const account = [
    html("p", { class: "dim small" }, "Their own words, which nothing has checked."),
    html("div", { class: "prose words" }, prose(detail.account)),
  ];
  const steps = status.phases.map((phase) =>
    html("li", { class: phase.done && "done", "aria-label": `${phase.name}, ${phase.done ? "done" : "not done"}` }, phase.name),
  );
  const main = html("div", {}, card("Requirement", html("div", { class: "prose" }, requirement)), proof(detail));
  const side = html("div", {}, card("Details", details(detail)), steps.length > 0 && card("Phases", html("ol", { class: "steps" }, steps)));
  return [html("div", { class: "columns" }, main, side), detail.account.length > 0 && card("The agents' word", account)];
}

/**
 * The gates that fail, which are read before any code.
 * @param {Pick<Detail, "row" | "status">} detail
 */
export function failures({ row, status }) {
  const failed = status.gates.filter((result) => GATE_TONES[result.status] === "bad");
  return row.state !== "Converged" && row.state !== "Waiting" && failed.length > 0 && card("What fails", failed.map((result) => gate(result, true)));
}

/** @param {Detail} detail */
function proof({ row, status }) {
  const tests = status.tests;
  const weaker = tests?.only_loaded ?? [];
  return card(
    "Proof",
    html("p", { class: "lines" }, badge(PROOF_TONES[row.proof], row.proof), "  ", sentence(status.proof_reason || "The gates have not passed on this code.")),
    tests && html("p", { class: "dim small" }, `${count(tests.passed, "test")} passed, ${tests.failed} failed, ${tests.skipped} skipped`),
    testList("good", "Fixed: they fail without the change", tests?.fixed.filter((id) => !weaker.includes(id))),
    testList("busy", "New: on the old code they only failed to load", weaker),
    testList("warn", "Flaky: they have both failed and passed", tests?.flaky),
    reach(status.reach),
    mutants(status.mutants),
    testList("calm", "Failing on the base too", status.inherited),
    status.gates.length > 0 && [html("h3", {}, "Gates"), ...status.gates.map((result) => gate(result, !failures({ row, status })))],
  );
}

/** @param {import("./api.js").Reach} reach */
function reach({ changed, run, why_unknown, not_built }) {
  if (changed + not_built.length === 0) return null;
  const notes = [
    changed > 0 && `The tests run ${why_unknown ? "at least " : ""}${run} of ${changed}${why_unknown ? `; ${why_unknown}` : ""}`,
    not_built.length > 0 && `Not built here: ${not_built.join(", ")}`,
  ];
  return [html("h3", {}, "Changed lines of code"), ...notes.map((note) => note && html("p", { class: "dim small" }, note))];
}

/** @param {import("./api.js").Status["mutants"]} mutants */
function mutants({ caught, unviable, untried, survived }) {
  if (caught + unviable + untried + survived.length === 0) return null;
  return [
    html("h3", {}, "Small faults put into the changed lines"),
    html("p", { class: "dim small" }, `${caught} caught, ${survived.length} survived, ${unviable} unviable, ${untried} untried`),
  ];
}

/**
 * @param {string} tone
 * @param {string} title
 * @param {string[] | undefined} ids
 */
function testList(tone, title, ids) {
  if (!ids?.length) return null;
  return [html("h3", {}, title), html("ul", { class: `tests ${tone}` }, ids.map((id) => html("li", {}, html("code", {}, id))))];
}

/**
 * @param {import("./api.js").Gate} result
 * @param {boolean} hasOutput
 */
function gate(result, hasOutput) {
  const ending = (result.status === "passed" ? duration(result.seconds) : result.ending) + (result.chosen ? `, in a first look at ${result.chosen} of its tests` : "");
  return html(
    "div",
    { class: "gate" },
    html("div", { class: "buttons" }, badge(GATE_TONES[result.status], result.status), result.name, html("span", { class: "dim small" }, ending)),
    hasOutput && result.output && html("pre", { tabindex: 0 }, result.output),
  );
}

/** @param {Detail} detail */
function details({ row, status }) {
  const tokens = status.usage.input_tokens + status.usage.output_tokens;
  const code = (/** @type {string | null | undefined} */ text) => text && html("code", {}, text);
  const runs = status.runs.at(-1)?.number;
  const facts = {
    "Pull request": row.pr_url && outsideLink(row.pr_url, `#${row.pr_url.split("/").pop()}`),
    Checks: status.review && [status.review.checks, ...status.review.failing].join(", "),
    "Approved by": status.review?.approved_by.join(", "),
    Branch: code(status.branch),
    Base: code(status.base),
    Commit: code(status.commit?.slice(0, 10)),
    Tree: code(status.tree?.slice(0, 10)),
    Needs: row.depends_on.join(", "),
    Runs: runs ? String(runs) : "none yet",
    Tokens: tokens > 0 && tokens.toLocaleString(),
    Cost: row.cost_usd !== null && dollars(row.cost_usd),
    Sandbox: (runs || status.commit) && (status.confined ? "confined" : "not confined"),
  };
  const known = Object.entries(facts).filter(([, value]) => value);
  return html("dl", {}, known.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}
