// How states and figures are worded and coloured.

/** @type {Record<string, string>} */
export const GROUPS = {
  needs_you: "Needs you",
  ready: "Ready",
  running: "Running",
  waiting: "Waiting",
  merged: "Merged",
  idle: "Not under way",
};

/** @type {Record<string, string>} */
export const PROOF_TONES = { demonstrated: "good", exercised: "busy", unexercised: "warn", unverified: "calm" };

/** @param {import("./api.js").Row} row */
export function toneOf(row) {
  if (row.group === "needs_you") return row.state === "Waiting" ? "warn" : "bad";
  if (row.group === "running") return "busy";
  return row.group === "ready" ? "good" : "calm";
}

/** @param {number} amount */
export function dollars(amount) {
  return `$${amount.toFixed(amount > 0 && amount < 0.005 ? 4 : 2)}`;
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return seconds < 3600 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** @param {string} time */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], { dateStyle: isToday ? undefined : "medium", timeStyle: "medium", hourCycle: "h23" });
}

/**
 * @param {string} task
 * @param {string} [tab]
 */
export function addressOf(task, tab) {
  return `#/task/${encodeURIComponent(task)}${tab ? `/${tab}` : ""}`;
}

/**
 * The lines that no test runs, with those that follow each other as one.
 * @param {import("./api.js").Reach} reach
 * @returns {{file: string, first: number, last: number, words: string}[]}
 */
export function gaps({ unrun }) {
  /** @type {{file: string, first: number, last: number, excuse: string | null}[]} */
  const found = [];
  for (const { file, line, excuse } of unrun) {
    const open = found.at(-1);
    if (open?.file === file && open.last === line - 1) open.last = line;
    else found.push({ file, first: line, last: line, excuse });
  }
  return found.map((gap) => {
    const lines = gap.first === gap.last ? "this line" : `these ${gap.last - gap.first + 1} lines`;
    return { ...gap, words: `No test runs ${lines}.${gap.excuse ? ` The agent says that none is needed: ${gap.excuse}` : ""}` };
  });
}

/** @param {import("./api.js").Survivor} survivor */
export function survival({ to, excuse }) {
  const same = excuse ? ` The agent says that this is the same: ${excuse}` : "";
  return `No test fails if this line ${to ? `becomes \`${to}\`` : "is left out"}.${same}`;
}
