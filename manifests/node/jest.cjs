// Jest. This file is also a reporter. It joins those of the resolved configuration, which `--reporters` would replace.
"use strict";

const { focus, goOn, open, quietly } = require("./report.cjs");
const { tryFaults } = require("./warm.cjs");

/** @type {import("./report.cjs").Write | undefined} */
let write;

/** @type {(file: any) => void} */
const record = quietly((file) => {
  if (!write) return;
  for (const test of file.testResults) {
    const status = test.status === "passed" || test.status === "failed" ? test.status : "skipped";
    const why = status === "failed" ? test.failureMessages.join("\n") : undefined;
    write(file.testFilePath, [...test.ancestorTitles, test.title], status, why);
  }
  if (file.testExecError) {
    write(file.testFilePath, [], file.testResults.length ? "failed" : "not_loaded", file.testExecError);
  }
});

/** @type {(configs: any) => void} */
const join = quietly((configs) => {
  const config = configs.globalConfig;
  if (config.listTests) return;
  write = write || open({ can_stay_warm: !config.watch && !config.watchAll && !config.bail });
  const reporters = [...(config.reporters || [["default", {}]]), [__filename, {}]];
  configs.globalConfig = Object.freeze({ ...config, reporters });
});

/** @type {(runCLI: Function) => (...args: unknown[]) => Promise<unknown>} Jest tells a changed file by its time. */
const warm = (runCLI) => async (...args) => {
  const first = await runCLI(...args);
  const again = async () => {
    /** @type {import("./warm.cjs").Case[]} */
    const cases = [];
    write = (...one) => cases.push(one);
    await runCLI(...args);
    return cases;
  };
  if (write && !first.results.numFailedTests) await tryFaults(again, false);
  return first;
};

module.exports = class Reporter {
  /** @type {(test: unknown, file: unknown) => void} */
  onTestResult(_test, file) {
    record(file);
  }

  static listen() {
    const { files, faults } = focus();
    // To stop early, Jest ends its process.
    const stopsEarly = focus().stopsEarly && !faults.length;
    const patterns = files.map((file) => file.replace(/[^\w/]/g, "\\$&"));
    // The files may all be another runner's.
    if (files.length && !/pass-?with-?no/i.test(process.argv.join())) patterns.push("--passWithNoTests");
    goOn();
    process.argv.splice(2, 0, ...patterns, ...(stopsEarly && !process.argv.join().includes("bail") ? ["--bail=1"] : []));
    /** @type {any} */
    const modules = require("module");
    const load = modules._load;
    modules._load = function (/** @type {string} */ name, /** @type {unknown[]} */ ...rest) {
      const loaded = load.call(this, name, ...rest);
      if (name === "@jest/core" && faults.length) {
        return Object.create(loaded, { runCLI: { value: warm(loaded.runCLI), enumerable: true } });
      }
      if (name !== "jest-config" || typeof loaded.readConfigs !== "function") return loaded;
      const readConfigs = async (/** @type {unknown[]} */ ...args) => {
        const configs = await loaded.readConfigs(...args);
        join(configs);
        return configs;
      };
      return Object.create(loaded, { readConfigs: { value: readConfigs, enumerable: true } });
    };
  }
};
