// node:test. The events are taken in the process of each test file, since a second `--test-reporter` can crash a run.
"use strict";

const { createHook } = require("async_hooks");
const { focus, open, quietly } = require("./report.cjs");

function listen() {
  const isAlone = !process.execArgv.includes("--test");
  const file = isAlone ? require("fs").realpathSync(process.argv[1]) : undefined;
  const { files } = focus();
  if (file && process.env.NODE_TEST_CONTEXT && files.length && !files.includes(file)) process.exit(0);
  let write = process.env.NODE_TEST_CONTEXT ? open({ run: process.ppid, part: file }) : undefined;
  let hasFailed = false;
  /** @type {unknown} */
  let crash;
  /** @type {string[]} */
  const titles = [];
  /** @type {any} */
  let root;

  /** @type {(event: any) => void} */
  function started(event) {
    titles.splice(event.nesting, Infinity, event.name);
  }

  /** @type {(event: any, passed: boolean) => void} */
  function ended(event, passed) {
    const error = event.details && event.details.error;
    const isSkipped = [event.skip, event.todo].some((mark) => mark !== undefined && mark !== false);
    const isSuite = event.details && event.details.type === "suite";
    // A suite is a case only if it failed by itself.
    if (!write || (isSuite && (passed || error.failureType === "subtestsFailed"))) return;
    const status = isSkipped ? "skipped" : passed ? "passed" : "failed";
    hasFailed = hasFailed || status === "failed";
    const why = status === "failed" ? error.cause || error : undefined;
    write(file || event.file, [...titles.slice(0, event.nesting), event.name], status, why);
  }

  // Each test is an async resource. The first is the root, which has the events by the time that there is a second.
  const created = quietly((/** @type {any} */ test) => {
    if (!root) return void (root = test);
    hook.disable();
    // A script that calls `run()` starts a process for each file, and those report.
    if (test.constructor.name === "FileTest") return;
    write = write || open();
    root.reporter.on("test:start", quietly(started));
    root.reporter.on("test:pass", quietly((event) => ended(event, true)));
    root.reporter.on("test:fail", quietly((event) => ended(event, false)));
  });
  const hook = createHook({ init: (_id, type, _trigger, resource) => type === "Test" && created(resource) }).enable();

  process.on("uncaughtExceptionMonitor", (error) => void (crash = crash || error));
  process.on("exit", (code) => {
    if (write && file && code !== 0 && !hasFailed) write(file, [], titles.length ? "failed" : "not_loaded", crash);
  });
}

module.exports = { listen };
