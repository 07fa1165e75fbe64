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
  if (row.group === "needs_you") return row.state === "Waiting" || row.state === "Converged" ? "warn" : "bad";
  if (row.group === "running") return "busy";
  return row.group === "ready" ? "good" : "calm";
}

/** @param {number} amount */
export function dollars(amount) {
  const digits = amount > 0 && amount < 0.005 ? 4 : 2;
  return `$${amount.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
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
