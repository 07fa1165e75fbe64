// What the probes in one JavaScript file call. It runs outside any module, so it cannot use `require`.
"use strict";

/** @type {(trace: string, tag: string) => (number: number) => void} */
module.exports = (trace, tag) => {
  // Taken now, since tests may replace them.
  const { closeSync, openSync, readFileSync, writeSync } = process.getBuiltinModule("fs");
  const { argv, env } = process;
  /** @type {any} */
  const globals = globalThis;
  // Jest and node:test load the code anew for each file of tests.
  const suite = globals.expect?.getState?.().testPath || (env.NODE_TEST_CONTEXT && argv[1]) || "";
  // In a process that a test has started, this file names the test that is running now.
  const told = env.TRELLIS_TEST_FILE?.endsWith(`-${process.pid}`) ? "" : env.TRELLIS_TEST_FILE;
  /** @type {string | undefined} */
  let heard;
  const running = () => {
    if (!told) return env.TRELLIS_TEST;
    // Another test can only reach this process by a new event, so once for each is enough.
    if (heard === undefined) Promise.resolve().then(() => (heard = undefined));
    heard ??= readFileSync(told, "utf8").split("\n")[0];
    return heard;
  };
  /** @type {string[]} */
  const last = [];
  return (number) => {
    const name = globals.__vitest_worker__?.filepath || suite || running() || "";
    if (last[number] === name) return;
    last[number] = name;
    const file = openSync(trace, "a");
    writeSync(file, `${name}\t${tag}:${number}\n`);
    closeSync(file);
  };
};
