// Writes down each test's result for trellis: a heading, then a line of JSON for each test.
"use strict";

// Taken now, since tests may replace them.
const { appendFileSync, copyFileSync, existsSync, openSync, readFileSync, realpathSync, statSync, writeFileSync, writeSync } = require("fs");
const { join, relative } = require("path");
const { stringify } = JSON;

const LONGEST_MESSAGE = 8000;
const LARGEST_ATTACHMENT = 5 << 20;
const folder = process.env.TRELLIS_TEST_REPORTS || "";
const root = realpathSync(process.env.TRELLIS_TEST_ROOT || "/");
const started = Date.now();
let attached = 0;

/** @typedef {"passed" | "failed" | "skipped" | "not_loaded"} Status */
/** @typedef {(file: string | undefined, titles: string[], status: Status, error?: unknown) => void} Write */

/** A runner that works somewhere else runs no tests of the project. */
function isInProject() {
  return !relative(root, process.cwd()).startsWith("..");
}

/**
 * Keeps a fault of ours away from the runner.
 * @template {unknown[]} Args
 * @param {(...args: Args) => void} action
 * @returns {(...args: Args) => void}
 */
function quietly(action) {
  return (...args) => {
    try {
      action(...args);
    } catch {
      // The result is missing, and the verdict stays.
    }
  };
}

/**
 * The error, and the first place in the project's own code that it came through.
 * @param {any} error
 * @returns {string}
 */
function describe(error) {
  if (error === undefined || error === null) return "";
  const lines = String(error.stack || error.message || error).split("\n");
  const isFrame = (/** @type {string} */ line) => /^\s+at /.test(line);
  const place = lines.find((line) => isFrame(line) && line.includes(root) && !line.includes("node_modules"));
  const text = lines.filter((line) => !isFrame(line)).join("\n").trim();
  const message = error.message && !text.includes(String(error.message).trim()) ? error.message : text;
  return [message, place].filter(Boolean).join("\n").slice(0, LONGEST_MESSAGE);
}

/** What this process starts from now on is its tests' own. That gets the user's NODE_OPTIONS, and reports nothing. */
function claim() {
  delete process.env.TRELLIS_TEST_REPORTS;
  const options = (process.env.NODE_OPTIONS || "").replace(/ ?--require "[^"]*\/trellis-runners\/[^"]*"/g, "");
  if (options) process.env.NODE_OPTIONS = options;
  else delete process.env.NODE_OPTIONS;
}

/** @type {(file: string | undefined, titles: string[]) => string} */
function idOf(file, titles) {
  return [...(file ? [relative(root, file)] : []), ...(titles.length ? [titles.join(" > ")] : [])].join("::");
}

/**
 * Starts a report.
 * @param {{runner?: string, run?: number, part?: string, can_stay_warm?: boolean, rerun?: number}} [heading]
 * Parts of the same run are printed in the order of their names. `rerun` is the place of a fault in the focus.
 * @returns {Write}
 */
function open(heading) {
  claim();
  const report = openSync(join(folder, `${started}-${process.pid}-${heading?.rerun ?? ""}`), "a");
  // Half a surrogate pair is no text.
  const whole = (/** @type {string} */ text) => text.replace(/\p{Surrogate}/gu, "\ufffd");
  writeSync(report, stringify({ at: started, ...heading }) + "\n");
  return quietly((file, titles, status, error) => {
    writeSync(report, stringify({ id: whole(idOf(file, titles)), status, message: whole(describe(error)) }) + "\n");
  });
}

/**
 * Hands a test's attachment to trellis, which cannot see into the sandbox's temporary folder.
 * @type {(test: string, name: string, content: string | Buffer) => void} `content` is a path or the bytes.
 */
const attach = quietly((test, name, content) => {
  const file = join(folder, `attached-${process.pid}-${attached++}`);
  if ((typeof content === "string" ? statSync(content).size : content.length) > LARGEST_ATTACHMENT) return;
  if (typeof content === "string") copyFileSync(content, file);
  else writeFileSync(file, content);
  appendFileSync(join(folder, "attachments"), stringify({ test, name, file }) + "\n");
});

/** In `vitest run && playwright test`, an experiment needs both to run. So a failure is told to trellis, and not to the shell. */
function goOn() {
  if (!process.env.TRELLIS_GO_ON) return;
  process.on("exit", (code) => {
    if (!(process.exitCode || code)) return;
    writeFileSync(join(folder, "exit"), String(process.exitCode || code));
    process.exitCode = 0;
  });
}

/**
 * Says which test is running. A server may outlive the test that started it, so other processes read that from a file.
 * @type {(test: string) => void}
 */
const tellProbes = quietly((test) => {
  const file = join(folder, `running-${process.pid}`);
  Object.assign(process.env, { TRELLIS_TEST: test, TRELLIS_TEST_FILE: file });
  writeFileSync(file, test + "\n");
});

/**
 * Says that a test has failed, and was tried again at once. If it passed then, the runner's own exit code hides the failure.
 * @param {boolean} hasFailedAgain
 */
function tellOfRetry(hasFailedAgain) {
  writeFileSync(join(folder, hasFailedAgain ? "failed-twice" : "exit"), "1");
}

/**
 * What an experiment asks for: the ids of some tests with their files, or none for all.
 * All tests in the `edited` files count too. `warm.cjs` tries the `faults`, for that many `seconds`.
 * @returns {{tests: string[], edited: string[], files: string[], stopsEarly: boolean, triesTwice: boolean, takesPictures: boolean,
 *   faults: Record<string, string>[], seconds: number}}
 */
function focus() {
  const file = join(folder, "focus");
  /** @type {{tests: string[], stops_early: boolean, takes_pictures?: boolean, edited?: object, tries_twice?: boolean, warm?: {faults: Record<string, string>[], seconds: number}}} */
  const wanted = folder && existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : { tests: [], stops_early: false };
  const edited = Object.keys(wanted.edited || {});
  const files = new Set([...wanted.tests, ...edited].map((id) => join(root, id.split("::")[0])));
  return { tests: wanted.tests, edited, files: [...files].filter(existsSync), stopsEarly: wanted.stops_early, triesTwice: Boolean(wanted.tries_twice), takesPictures: Boolean(wanted.takes_pictures), faults: [], seconds: 0, ...wanted.warm };
}

module.exports = { attach, claim, focus, goOn, idOf, isInProject, open, quietly, tellOfRetry, tellProbes };
