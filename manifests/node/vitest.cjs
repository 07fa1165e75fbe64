// Vitest. It is heard where it calls its reporters, since `--reporter` would replace those of the configuration.
"use strict";

const { readdirSync, readFileSync, realpathSync } = require("fs");
const { join } = require("path");
const { pathToFileURL } = require("url");
const { claim, focus, goOn, open, quietly, tellOfRetry } = require("./report.cjs");
const { tryFaults } = require("./warm.cjs");

const MOST_NAMED = 500;

let isTriedTwice = false;

/** Whether the project has tests tried again itself, which our own flag would override. */
function hasRetries() {
  const settings = readdirSync(".").filter((name) => /^vite(st)?\.\w+\.[cm]?[jt]s$/.test(name));
  return [...process.argv, ...settings.map((name) => readFileSync(name, "utf8"))].some((text) => text.includes("retry"));
}

/** @type {(write: import("./report.cjs").Write, file: string, task: any, titles: string[], tellsOfRetries: boolean) => void} */
function record(write, file, task, titles, tellsOfRetries) {
  const { state, errors = [], retryCount = 0 } = task.result || {};
  if (!task.tasks) {
    const isRetried = tellsOfRetries && retryCount > 0;
    if (isRetried) tellOfRetry(state === "fail");
    const status = state === "fail" || isRetried ? "failed" : state === "pass" ? "passed" : "skipped";
    return write(file, titles, status, status === "failed" ? errors[0] : undefined);
  }
  for (const inner of task.tasks) record(write, file, inner, [...titles, inner.name], tellsOfRetries);
  if (state === "fail" && errors.length) {
    write(file, titles, titles.length || task.tasks.length ? "failed" : "not_loaded", errors[0]);
  }
}

/**
 * Whether each file of tests loads the code anew, from a cache that can be told of a change.
 * @param {any} vitest
 */
function canStayWarm(vitest) {
  const isIsolated = (/** @type {any} */ { config }) =>
    ["forks", "threads"].includes(config.pool) &&
    config.isolate !== false &&
    config.poolOptions?.[config.pool]?.isolate !== false &&
    !config.browser?.enabled &&
    !config.typecheck?.enabled;
  return Boolean(vitest.invalidateFile && vitest.setGlobalTestNamePattern && !vitest.config.watch && vitest.projects.every(isIsolated));
}

/**
 * Matches at least the tests with these ids. If one needs another that is left out, the faults get starts of their own.
 * @param {string[]} ids
 */
function patternOf(ids) {
  const titles = (/** @type {string} */ id) => id.slice(id.indexOf("::") + 2).replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(`(${ids.map((id) => titles(id).replaceAll(" > ", " (> )?")).join("|")})$`);
}

/** @type {(vitest: any, filters: string[]) => import("./warm.cjs").Run} */
const again = (vitest, filters) => async (changed) => {
  for (const file of changed) vitest.invalidateFile(file);
  // A run that stops early would keep the results of the one before, for the files that it has left out.
  vitest.state.filesMap.clear();
  await vitest.runTestSpecifications(await vitest.getRelevantTestSpecifications(filters));
  /** @type {import("./warm.cjs").Case[]} */
  const cases = [];
  for (const file of vitest.state.getFiles()) record((...one) => cases.push(one), file.filepath, file, [], false);
  return cases;
};

/** @param {boolean} stopsEarly */
async function attach(stopsEarly) {
  const chunks = join(realpathSync(process.argv[1]).replace(/\/(vitest\.mjs|dist\/cli\.js)$/, ""), "dist/chunks");
  const name = readdirSync(chunks).find((name) => /^cli-api\..*\.js$/.test(name));
  const exported = Object.values(await import(pathToFileURL(join(chunks, name || "")).href));
  const { prototype } = exported.find((value) => typeof value === "function" && value.name === "Vitest");
  const { report, start } = prototype;
  prototype.start = async function (/** @type {string[]} */ filters) {
    const { faults, tests } = focus();
    const staysWarm = faults.length > 0 && canStayWarm(this);
    if (staysWarm && tests.length <= MOST_NAMED) this.setGlobalTestNamePattern(patternOf(tests));
    const results = await start.call(this, filters);
    if (staysWarm && !this.state.getCountOfFailedTests()) await tryFaults(again(this, filters), isTriedTwice);
    return results;
  };
  const ended = quietly((/** @type {any} */ vitest) => {
    prototype.report = report;
    const write = open({ can_stay_warm: canStayWarm(vitest) });
    for (const file of vitest.state.getFiles()) record(write, file.filepath, file, [], isTriedTwice);
  });
  // `--bail` counts only tests, and so goes on after a file that does not load.
  const bail = quietly((/** @type {any} */ vitest, /** @type {any} */ file) => {
    if (file.errors().length) vitest.cancelCurrentRun("test-failure").catch(() => {});
  });
  prototype.report = function (/** @type {string} */ event, /** @type {unknown[]} */ ...rest) {
    if (event === "onTestModuleCollected" && stopsEarly) bail(this, rest[0]);
    if (event === "onTestRunEnd" || event === "onFinished") ended(this);
    return report.call(this, event, ...rest);
  };
}

function listen() {
  const { files, stopsEarly, triesTwice } = focus();
  isTriedTwice = triesTwice && !hasRetries();
  const bail = stopsEarly && !process.argv.join().includes("bail") ? ["--bail=1"] : [];
  // The files may all be another runner's.
  const lenient = files.length && !/pass-?with-?no/i.test(process.argv.join()) ? ["--passWithNoTests"] : [];
  // Its command, such as `run`, has to stay the first word.
  process.argv.splice(process.argv.indexOf("run", 2) + 1 || 2, 0, ...files, ...bail, ...lenient, ...(isTriedTwice ? ["--retry=1"] : []));
  goOn();
  claim();
  // Vitest sets this once it has loaded, so that nothing loads earlier for our sake.
  const timer = setInterval(() => {
    if (!process.env.VITEST) return;
    clearInterval(timer);
    attach(stopsEarly).catch(() => {});
  }, 5).unref();
}

module.exports = { listen };
