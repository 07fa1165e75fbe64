//! The results of single tests, from real node:test, Vitest, Jest and Mocha.

use crate::runners::{PINNED, project};
use crate::support::*;

const TESTS: &str = r#"describe("sums", () => {
  it("fine", () => { if (process.env.NODE_OPTIONS) throw new Error("the preload is passed on"); });
  it("bad", () => { throw new Error("not " + "equal"); });
  it.skip("later", () => {});
});
"#;
const CASES: [&str; 3] = [
    "passed test/a.test.js::sums > fine",
    "failed test/a.test.js::sums > bad",
    "skipped test/a.test.js::sums > later",
];
const BAD: &str = "test/a.test.js::sums > bad";
const BROKEN: &str = "test/b.test.js";

pub fn node_project(script: &str, imports: &str) -> Repo {
    let package = format!(r#"{{"scripts": {{"test": "{script}"}}}}"#);
    let mut repo = project(&[
        ("package.json", &package),
        ("test/a.test.js", &format!("{imports}\n{TESTS}")),
    ]);
    let modules = PINNED[0].parent().unwrap();
    std::os::unix::fs::symlink(modules, repo.root.join("node_modules")).unwrap();
    repo.put_on_path(&PINNED[0]);
    repo.set_env("npm_config_update_notifier", "false");
    repo
}

fn reports_a_file_that_does_not_load(repo: &Repo) {
    repo.write(BROKEN, "throw new Error('no ' + 'start');");
    let cases = [&CASES[..], &["not_loaded test/b.test.js"]].concat();
    repo.test("npm test", 1)
        .gives(&cases)
        .explains(BROKEN, "no start");
}

#[test]
#[ignore = "needs Node"]
fn node_test_reports_on_the_pinned_node_and_on_this_machines() {
    for is_pinned in [true, false] {
        let mut repo = node_project(
            "node --test",
            "const { describe, it } = require('node:test');",
        );
        if !is_pinned {
            repo.set_env("PATH", &std::env::var("PATH").unwrap());
        }
        for run in [
            "npm test",
            "node test/a.test.js",
            "node --test --test-reporter=tap",
            "node --test --test-reporter=spec",
        ] {
            repo.test(run, 1)
                .gives(&CASES)
                .explains(BAD, "not equal")
                .hides("fine");
        }
        let own = "node --test --test-reporter=junit --test-reporter-destination=own.xml";
        repo.test(own, 1).gives(&CASES);
        has(&repo.read("own.xml"), "fine");
        reports_a_file_that_does_not_load(&repo);

        for early in [
            "process.exit(0); test('a', () => {});",
            "test('a', () => process.exit(0)); test('b', () => {});",
        ] {
            repo.write(
                BROKEN,
                format!("const test = require('node:test'); {early}"),
            );
            repo.test("node --test test/b.test.js", 0).gives(&[]);
        }
        repo.write("c.test.mjs", "import test from 'node:test'; import { spawnSync } from 'node:child_process';
test('outer', async (t) => { await t.test('inner', () => { spawnSync('node', ['test/a.test.js']); }); });");
        repo.test("node --test c.test.mjs", 0).gives(&[
            "passed c.test.mjs::outer",
            "passed c.test.mjs::outer > inner",
        ]);
    }
}

#[test]
#[ignore = "needs Vitest"]
fn vitest_reports_beside_the_users_reporters() {
    let repo = node_project("vitest run --globals", "");
    repo.test("npm test", 1)
        .gives(&CASES)
        .explains(BAD, "not equal");
    repo.test("npm test -- --reporter=verbose --pool=threads", 1)
        .gives(&CASES)
        .logs("fine")
        .hides("> fine");
    repo.write(
        "vitest.config.mjs",
        "export default { test: { reporters: [['junit', { outputFile: 'own.xml' }]] } };",
    );
    reports_a_file_that_does_not_load(&repo);
    has(&repo.read("own.xml"), "fine");
}

#[test]
#[ignore = "needs Jest"]
fn jest_reports_beside_the_users_reporters() {
    let repo = node_project("jest", "");
    repo.test("npm test", 1)
        .gives(&CASES)
        .explains(BAD, "not equal")
        .logs("Tests:");
    repo.test("jest --verbose --json --outputFile=own.json", 1)
        .gives(&CASES)
        .hides("✓");
    has(&repo.read("own.json"), "fine");
    repo.write("reporter.js", "module.exports = class { onRunComplete() { require('fs').writeFileSync('own.txt', 'ran'); } };");
    repo.write(
        "jest.config.js",
        "module.exports = { reporters: ['./reporter.js'], maxWorkers: 2 };",
    );
    reports_a_file_that_does_not_load(&repo);
    assert_eq!(repo.read("own.txt"), "ran");
}

#[test]
#[ignore = "needs Mocha"]
fn mocha_reports_beside_the_users_reporter() {
    let repo = node_project("mocha", "");
    for run in [
        "npm test",
        "mocha --parallel --jobs 2",
        "mocha --no-warnings",
    ] {
        repo.test(run, 1)
            .gives(&CASES)
            .explains(BAD, "not equal")
            .logs("1 passing")
            .hides("fine");
    }
    repo.test("mocha -R xunit -O output=own.xml", 1)
        .gives(&CASES);
    has(&repo.read("own.xml"), "fine");
    repo.write(BROKEN, "throw new Error('no ' + 'start');");
    let tested = repo
        .test("npm test", 1)
        .gives(&["not_loaded test/b.test.js"]);
    has(tested.output(), "no start");
}

#[test]
#[ignore = "needs Mocha"]
fn a_new_file_that_silences_the_old_tests_is_not_delivered() {
    let repo = node_project("mocha", "");
    repo.write("test/a.test.js", "it('old', () => {});");
    repo.write("../new.js", "it.only('new', () => require('../lib'));");
    repo.configure("gates: [{name: test, run: npm test}]\nlimits: {iterations: 1, debug: 0}");
    repo.agent("implement) touch lib.js; cp $OUT/new.js test/b.test.js;;");
    repo.commit();
    repo.reconcile()
        .exits(3)
        .says("it loses 1 test that ran on the branch point: test/a.test.js::old");
    assert_eq!(repo.commits(), 0);
}
