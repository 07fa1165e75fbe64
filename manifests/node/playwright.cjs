// Playwright Test. This file is also a reporter. It joins those of the configuration, which `--reporter` would replace.
"use strict";

const { attach, focus, goOn, idOf, isInProject, open, quietly } = require("./report.cjs");

/** @type {import("./report.cjs").Write | undefined} */
let write;

/** @type {(text: string) => string} */
const escaped = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

/**
 * A server that is running already has some other checkout's code, unless it is one of this run's services.
 * @param {any} server
 */
function neverReuse(server) {
  const ports = (process.env.TRELLIS_SERVICE_PORTS || "").split(" ");
  const port = server.port || (server.url && new URL(server.url).port);
  server.reuseExistingServer = Boolean(port) && ports.includes(String(port));
}

/** @type {(config: any) => void} */
const configure = quietly((config) => {
  const key = Object.getOwnPropertySymbols(config).find((symbol) => symbol.description === "configInternalSymbol");
  const whole = config[key || ""];
  for (const plugin of whole.plugins) if (plugin.factory?._options?.command) neverReuse(plugin.factory._options);
  for (const project of whole.projects) for (const server of project.webServer || []) neverReuse(server);
  if (focus().takesPictures) whole.configCLIOverrides.use = { ...whole.configCLIOverrides.use, screenshot: { mode: "on", animations: "disabled" } };
});

/** @type {(test: any) => void} */
const record = quietly((test) => {
  const [, project, , ...titles] = test.titlePath();
  // Square brackets are for the project alone, as they are for parameters elsewhere.
  const named = titles.filter(Boolean).map((/** @type {string} */ title) => title.replace(/\[/g, "(").replace(/\]/g, ")"));
  if (project) named.push(`${named.pop() ?? ""}[${project}]`);
  const result = test.results.at(-1);
  const outcome = test.outcome();
  const isLeftOut = outcome === "skipped" || test.expectedStatus !== "passed";
  // A helper may declare tests for several files.
  let suite = test.parent;
  while (suite.parent?.parent?.parent) suite = suite.parent;
  const file = suite.location.file;
  write?.(file, named, outcome === "unexpected" ? "failed" : isLeftOut ? "skipped" : "passed", outcome === "unexpected" ? result.error : undefined);
  for (const { name, contentType, path, body } of (!isLeftOut && result?.attachments) || []) {
    if (write && /^(image|text)\/|json/.test(contentType)) attach(idOf(file, named), name, path || body);
  }
});

module.exports = class Reporter {
  /** @type {any} */
  suite;

  version() {
    return "v2";
  }

  printsToStdio() {
    return false;
  }

  /** @type {(config: unknown) => void} */
  onConfigure(config) {
    delete process.env.PW_TEST_REPORTER;
    if (process.env.TRELLIS_TEST_REPORTS && isInProject() && !process.argv.includes("--list")) write = open({ runner: "playwright" });
    configure(config);
  }

  /** @type {(suite: unknown) => void} */
  onBegin(suite) {
    this.suite = suite;
  }

  /** @type {(error: any) => void} */
  onError(error) {
    if (error.location && !this.suite?.allTests().length) write?.(error.location.file, [], "not_loaded", error);
  }

  onEnd() {
    for (const test of this.suite?.allTests() || []) record(test);
  }

  static listen() {
    if (process.argv[2] !== "test" || process.argv.includes("--list") || !/^$|trellis-runners/.test(process.env.PW_TEST_REPORTER || "")) return;
    const { tests, files, stopsEarly } = focus();
    const has = (/** @type {RegExp} */ option) => process.argv.some((word) => option.test(word));
    const titles = tests.map((id) => escaped((id.split(/::| > /).pop() || "").replace(/\[[^[]*\]$/, "")).replace(/\\[()]/g, "."));
    const words = files.length ? [...files.map(escaped), "--pass-with-no-tests"] : [];
    if (files.length && !has(/^(-g|--grep)(=|$)/)) words.push(`--grep=/${titles.join("|")}/`);
    if (stopsEarly && !has(/^(-x|--max-failures)/)) words.push("-x");
    process.argv.splice(3, 0, ...words);
    process.env.PW_TEST_REPORTER = __filename;
    goOn();
    write = open({ runner: "playwright" });
  }
};
