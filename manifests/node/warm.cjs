// Keeps a runner warm: once its tests have passed, it runs them again on each fault of the focus, and then on none.
// A fault is some files with other texts. Each run gets a report of its own, which is begun before the run.
"use strict";

const { readFileSync, writeFileSync } = require("fs");
const { Worker } = require("worker_threads");
const { focus, open } = require("./report.cjs");

/** @typedef {Parameters<import("./report.cjs").Write>} Case */
/** @typedef {(changed: string[]) => Promise<Case[]>} Run `changed` are the files that differ from the run before. */

// A run hangs if it takes this many times as long as the first, and `GRACE` milliseconds more.
const SLOWER = 3;
const GRACE = 10_000;
// A test that loops may hold the main thread, so another one keeps the time.
const WATCHDOG = `let timer;
require("worker_threads").parentPort.on("message", (limit) => {
  clearTimeout(timer);
  timer = setTimeout(() => process.kill(process.pid, "SIGKILL"), limit);
});`;

/** @type {(one: Case) => boolean} */
const hasFailed = ([, , status]) => status === "failed" || status === "not_loaded";

/**
 * `cases`, in which a test that does not fail in a second run counts as skipped.
 * @type {(cases: Case[], run: Run) => Promise<Case[]>}
 */
async function triedTwice(cases, run) {
  if (!cases.some(([, , status]) => status === "failed")) return cases;
  const name = (/** @type {Case} */ [file, titles]) => JSON.stringify([file, titles]);
  const again = new Set((await run([])).filter(hasFailed).map(name));
  return cases.map((one) => (hasFailed(one) && !again.has(name(one)) ? [one[0], one[1], "skipped"] : one));
}

/**
 * @param {Run} run
 * @param {boolean} hasRetried Whether `run` itself tries a failed test again.
 */
async function tryFaults(run, hasRetried) {
  const { faults, seconds } = focus();
  if (!faults.length) return;
  const [code, limit, end] = [process.exitCode, SLOWER * process.uptime() * 1000 + GRACE, Date.now() + seconds * 1000];
  const watchdog = new Worker(WATCHDOG, { eval: true });
  /** @type {Map<string, Buffer>} */
  const intact = new Map();
  const restore = () => intact.forEach((bytes, file) => writeFileSync(file, bytes));
  try {
    for (const [rerun, fault] of [...faults, {}].entries()) {
      if (rerun < faults.length && Date.now() > end) continue;
      const changed = [...intact.keys(), ...Object.keys(fault)];
      restore();
      intact.clear();
      for (const [file, text] of Object.entries(fault)) {
        intact.set(file, readFileSync(file));
        writeFileSync(file, text);
      }
      watchdog.postMessage(limit);
      const write = open({ rerun });
      const cases = await run(changed);
      for (const [file, titles, status] of hasRetried ? cases : await triedTwice(cases, run)) write(file, titles, status);
    }
  } catch {
    // The last run is missing, so none of them counts.
  }
  restore();
  await watchdog.terminate();
  process.exitCode = code;
}

module.exports = { tryFaults };
