// The server's API, which docs/api.md describes.

/**
 * @typedef {object} Row
 * @property {string} task
 * @property {string} title
 * @property {string} group
 * @property {string} state
 * @property {string} label
 * @property {string} message
 * @property {string} proof
 * @property {string | null} pr_url
 * @property {number | null} cost_usd
 * @property {string[]} depends_on
 * @property {string | null} reason
 * @property {string | null} tree
 * @property {string | null} owner
 * @property {boolean} [is_counted] The report has it too.
 *
 * @typedef {{cost_usd: number | null, agent_calls: number, gate_minutes: number, input_tokens: number, output_tokens: number}} Totals
 * @typedef {{tasks: Row[], watches: boolean, usage: Totals, daily_usd: number | null}} Overview
 * @typedef {string | {tag: keyof HTMLElementTagNameMap, href?: string, start?: number, children: Markdown[]}} Markdown
 * @typedef {{input_tokens: number, output_tokens: number, cost_usd: number | null}} Usage
 * @typedef {{number: number, phase: string, agent: string | null, started: string, seconds: number, ending: string | null, usage: Usage}} Run
 * @typedef {{name: string, status: string, ending: string, seconds: number, output: string, chosen?: number}} Gate
 * @typedef {{passed: number, failed: number, skipped: number, fixed: string[], only_loaded: string[], lost: string[], flaky: string[]}} Tests
 * @typedef {{file: string, line: number, from: string, to: string, excuse: string | null}} Survivor
 * @typedef {{file: string, line: number, text: string, excuse: string | null}} UnrunLine
 * @typedef {{changed: number, run: number, unrun: UnrunLine[], why_unknown?: string, not_built: string[]}} Reach
 * @typedef {{id: number, text: string, state: string, tests: string[], tries: string[], why: string, settled: boolean, confirmed: boolean, approved: boolean, kind: string, pictures: Picture[]}} Criterion
 * @typedef {{name: string, test: string | null, before: string | null, after: string}} Picture
 * @typedef {{file: string, line: number, added: number | null, role: string, criteria: number[], reason: string | null}} Hunk
 * @typedef {{slug: string, title: string, requirement: string, criteria: number[], needs: string[], task: string | null, landed: boolean, message: string}} Part
 * @typedef {{agent: string, task: string, chosen: boolean, why: string, commit: string | null, cost_usd: number | null}} Attempt
 *
 * @typedef {object} Status
 * @property {Part[]} parts
 * @property {Attempt[]} race
 * @property {boolean} is_split_proposed
 * @property {string | null} question

 * @property {Reach} reach
 * @property {{caught: number, unviable: number, untried: number, survived: Survivor[]}} mutants
 * @property {Criterion[]} criteria
 * @property {number[]} added_criteria
 * @property {Hunk[]} hunks

 * @property {string} message
 * @property {string | null} tree
 * @property {string | null} branch
 * @property {string | null} base
 * @property {string | null} commit
 * @property {string | null} diff
 * @property {string | null} explanation
 * @property {string} proof_reason
 * @property {boolean} confined
 * @property {Tests | null} tests
 * @property {{checks: string, failing: string[], approved_by: string[]} | null} review
 * @property {Usage} usage
 * @property {Gate[]} gates
 * @property {Run[]} runs

 * @property {string[]} inherited

 * @property {{name: string, done: boolean}[]} phases
 *
 * @typedef {object} Detail
 * @property {Row} row
 * @property {Status} status
 * @property {string[]} actions
 * @property {string[][]} criteria_details What else there is to say of each criterion.
 * @property {boolean} has_table The criteria say more than the level of proof does.
 * @property {{key: string, kind: string, text: string}[]} unproven
 * @property {string[]} notes What else is worth a look.
 * @property {boolean} has_preview
 * @property {string | null} preview_url
 * @property {string} shown
 * @property {string | null} refusal
 * @property {{diff: string, digest: string} | null} repair What an agent changed during a landing, if nobody has read it.
 * @property {Markdown[]} requirement
 * @property {Markdown[]} account
 *
 * @typedef {{tree: string, shown: string}} Shown

 * @typedef {{element: HTMLElement, refresh: (changed?: string[]) => Promise<void>}} View
 */

const token = new URLSearchParams(location.search).get("token") ?? "";

/**
 * @param {string} path
 * @param {RequestInit} [options]
 * @returns {Promise<any>}
 */
async function call(path, options) {
  const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("trellis does not answer. Is it still running?");
  });
  const answer = await response.json().catch(() => ({ error: `trellis answered ${response.status}` }));
  if (!response.ok) throw new Error(answer.error, { cause: response.status });
  return answer;
}

/**
 * @param {string} path
 * @param {Record<string, string | number>} [query]
 */
export function get(path, query = {}) {
  return call(`${path}?${new URLSearchParams(Object.entries(query).map(([name, value]) => [name, String(value)]))}`);
}

/**
 * @param {string} path
 * @param {object} body
 */
export function post(path, body) {
  return call(path, { method: "POST", body: JSON.stringify(body) });
}

/**
 * An image cannot send a header, so its address has the token.
 * @param {string} file
 */
export function attachmentUrl(file) {
  return `/api/attachments/${encodeURIComponent(file.split("/").pop() ?? "")}?${new URLSearchParams({ token })}`;
}

/** @param {string} task */
export function pathOf(task) {
  return `tasks/${encodeURIComponent(task)}`;
}
