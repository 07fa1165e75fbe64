// What the probes in one JavaScript file call. It runs outside any module, so it cannot use `require`.
"use strict";

/** @type {(trace: string, tag: string) => (number: number) => void} */
module.exports = (trace, tag) => {
  // Taken now, since tests may replace them.
  const { closeSync, openSync, writeSync } = process.getBuiltinModule("fs");
  const { argv, env } = process;
  /** @type {any} */
  const globals = globalThis;
  // Jest and node:test load the code anew for each file of tests.
  const suite = globals.expect?.getState?.().testPath || (env.NODE_TEST_CONTEXT && argv[1]) || "";
  /** @type {string[]} */
  const last = [];
  return (number) => {
    const name = globals.__vitest_worker__?.filepath || suite || env.TRELLIS_TEST || "";
    if (last[number] === name) return;
    last[number] = name;
    const file = openSync(trace, "a");
    writeSync(file, `${name}\t${tag}:${number}\n`);
    closeSync(file);
  };
};
