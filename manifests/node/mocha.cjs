// Mocha. Its runner's events are heard directly, since it takes only one reporter.
"use strict";

const { EventEmitter } = require("events");
const { focus, idOf, open, quietly, tellProbes } = require("./report.cjs");

/** @type {(suite: any, wanted: Set<string>) => boolean} `wanted` has ids and whole files. Returns whether any test is left. */
function narrow(suite, wanted) {
  const isWanted = (/** @type {string} */ id) => wanted.has(id) || wanted.has(id.split("::")[0]);
  suite.tests = suite.tests.filter((/** @type {any} */ test) => isWanted(idOf(test.file, test.titlePath())));
  suite.suites = suite.suites.filter((/** @type {any} */ inner) => narrow(inner, wanted));
  return suite.tests.length + suite.suites.length > 0;
}

/** @type {(runner: EventEmitter & {suite: any, abort: () => void}) => void} */
function attach(runner) {
  const { tests, edited, stopsEarly } = focus();
  if (tests.length) narrow(runner.suite, new Set([...tests, ...edited]));
  if (stopsEarly) runner.on("fail", () => runner.abort());
  if (process.env.TRELLIS_PROBED) {
    // A hook around a whole suite serves many tests, so it belongs to none.
    const name = (/** @type {any} */ test) => tellProbes(test ? idOf(test.file, test.titlePath()) : "");
    runner.on("test", name).on("test end", () => name(null));
  }
  const write = open();
  /** @type {(status: import("./report.cjs").Status) => (test: any, error?: unknown) => void} */
  const record = (status) =>
    quietly((test, error) => write(test.file || (test.parent || {}).file, test.titlePath(), status, error));
  runner.on("pass", record("passed")).on("fail", record("failed")).on("pending", record("skipped"));
}

function listen() {
  const emit = EventEmitter.prototype.emit;
  /** @type {string | undefined} */
  let loading;
  const heard = quietly((/** @type {any} */ source, /** @type {unknown} */ event, /** @type {any} */ file) => {
    if (event === "pre-require") loading = file;
    if (event === "post-require") loading = undefined;
    if (event === "start" && source.suite && source.stats) {
      EventEmitter.prototype.emit = emit;
      loading = undefined;
      attach(source);
    }
  });
  EventEmitter.prototype.emit = function (/** @type {string | symbol} */ event, /** @type {unknown[]} */ ...rest) {
    heard(this, event, rest[1]);
    return emit.call(this, event, ...rest);
  };
  // Mocha stops at the first file that does not load, and tells no reporter.
  process.on("exit", quietly(() => void (loading && open()(loading, [], "not_loaded"))));
}

module.exports = { listen };
