// Loaded into every Node process of a gate. It listens to a test runner, and tells it what an experiment asks for.
"use strict";

const LOADED = Symbol.for("trellis.preload");

/** @returns {string | undefined} The file that knows the runner which this process may be. */
function runner() {
  const script = (process.argv[1] || "").split("/").slice(-4).join("/");
  const flags = process.execArgv.join(" ");
  if (process.execArgv.includes("--test")) {
    // Otherwise it only starts a process for each file, and those report.
    return /test-isolation[= ]none/.test(flags) ? "./node-test.cjs" : undefined;
  }
  if (process.env.NODE_TEST_CONTEXT) return "./node-test.cjs";
  if (/(^|\/)vitest(\.mjs|\/dist\/cli\.js)?$/.test(script)) return "./vitest.cjs";
  if (/(^|\/)(jest(\.js)?|scripts\/test\.js)$/.test(script) && /node_modules|bin\//.test(script)) return "./jest.cjs";
  if (/(^|\/)(_?mocha(\.c?js)?|mocha\/lib\/cli\/cli\.c?js)$/.test(script)) return "./mocha.cjs";
  if (/(^|\/)(playwright|(playwright|@playwright\/test)\/cli\.js)$/.test(script)) return "./playwright.cjs";
  const mayBeTest = /test|spec/i.test(script.split("/").slice(-2).join("/"));
  return mayBeTest && require("fs").readFileSync(process.argv[1]).includes("node:test") ? "./node-test.cjs" : undefined;
}

try {
  // A gate inside a gate may name two copies of this file.
  if (process.env.TRELLIS_TEST_REPORTS && !(LOADED in process)) {
    Object.defineProperty(process, LOADED, { value: true });
    const file = runner();
    if (file && require("worker_threads").isMainThread && require("./report.cjs").isInProject()) require(file).listen();
  }
} catch {
  // The run goes on, with no results for single tests.
}
