//! Criteria and mutants with real test runners, which run only the tests that matter.
//!
//! Each project has an old test that notes each of its runs. The agent adds `cap`, with a test of only one of its two lines,
//! and ties the second criterion to a test that passes on the old code too.

use serde_json::json;

use crate::runners::{PINNED, project};
use crate::support::*;

fn proves(
    mut repo: Repo,
    gate: &str,
    old: &[(&str, &str)],
    new: &[(&str, &str)],
    [caps, idle]: [&str; 2],
) {
    repo.set_env("npm_config_update_notifier", "false");
    old.iter().for_each(|(path, text)| repo.write(path, text));
    new.iter()
        .for_each(|(path, text)| repo.write(&format!("../new/{path}"), text));
    repo.write_task(
        "prd.md",
        "## Acceptance criteria\n- It caps.\n- It halves.\n",
    );
    repo.configure(&format!(
        "gates: [{{name: test, run: '{gate}'}}]\nquick: true\nmutation: {{budget: 20m}}"
    ));
    repo.agent(&format!(
        "implement) cp -r $OUT/new/. .; echo 'COVERS 1: {caps}'; echo 'COVERS 2: {idle}';;"
    ));
    repo.commit();
    let ran = repo.run("reconcile greet --json").exits(0);
    let status = ran.json();
    let found = json!([
        status["criteria"][0]["state"],
        status["criteria"][1]["state"],
        status["mutants"]["caught"],
        status["mutants"]["survived"].as_array().unwrap().len(),
    ]);
    assert_eq!(found, json!(["met", "kept", 1, 1]), "{}", ran.all());
    // The baseline, the change, the replay, and the run with probes that tells which tests the survivor has to meet.
    assert!(
        repo.noted("old").matches('x').count() <= 4,
        "{}\n{}",
        repo.noted("old"),
        ran.stderr
    );
}

#[test]
#[ignore = "needs pytest"]
fn pytest() {
    python("pytest -o pythonpath=.");
}

#[test]
#[ignore = "needs pytest"]
fn pytest_with_a_path_of_its_own() {
    python("PYTHONPATH=. pytest");
}

fn python(gate: &str) {
    let old = "import os\ndef test_old():\n    open(os.environ['OUT'] + '/old', 'a').write('x')\n";
    proves(
        project(&[]),
        gate,
        &[("tests/test_old.py", old)],
        &[
            (
                "lib.py",
                "def cap(n):\n    over = n > 9\n    return over, n / 2\n",
            ),
            (
                "tests/test_cap.py",
                "from lib import cap\ndef test_caps():\n    assert not cap(9)[0]\n",
            ),
            ("tests/test_idle.py", "def test_idle():\n    pass\n"),
        ],
        ["test_caps", "tests/test_idle.py::test_idle"],
    );
}

fn javascript(script: &str, imports: &str) {
    let mut repo = project(&[(
        "package.json",
        &format!(r#"{{"scripts": {{"test": "{script}"}}}}"#),
    )]);
    std::os::unix::fs::symlink(PINNED[0].parent().unwrap(), repo.out.join("node_modules")).unwrap();
    repo.put_on_path(&PINNED[0]);
    let test = |name: &str, body: &str| format!("{imports}\nit('{name}', () => {{ {body} }});\n");
    proves(
        repo,
        "npm test",
        &[(
            "test/old.test.js",
            &test(
                "old",
                "require('fs').appendFileSync(process.env.OUT + '/old', 'x')",
            ),
        )],
        &[
            ("lib.js", "exports.cap = (n) => [\n  n > 9,\n  n / 2,\n];\n"),
            (
                "test/cap.test.js",
                &test(
                    "caps, at nine",
                    "require('assert')(!require('../lib.js').cap(9)[0])",
                ),
            ),
            ("test/idle.test.js", &test("idle", "")),
        ],
        ["caps, at nine", "test/idle.test.js > idle"],
    );
}

#[test]
#[ignore = "needs Vitest"]
fn vitest() {
    javascript("vitest run --globals", "");
}

#[test]
#[ignore = "needs Jest"]
fn jest() {
    javascript("jest", "");
}

#[test]
#[ignore = "needs Mocha"]
fn mocha() {
    javascript("mocha", "");
}

#[test]
#[ignore = "needs Node"]
fn node_test() {
    javascript("node --test", "const { it } = require('node:test');");
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let head = "package it\nimport \"testing\"\n";
    let old = "package it\nimport (\"os\"; \"testing\")\nfunc TestOld(t *testing.T) {\n\
               f, _ := os.OpenFile(os.Getenv(\"OUT\")+\"/old\", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)\nf.WriteString(\"x\")\n}\n";
    proves(
        project(&[]),
        "go test ./...",
        &[
            ("go.mod", "module example.com/it\ngo 1.22\n"),
            ("old_test.go", old),
        ],
        &[
            (
                "lib.go",
                "package it\nfunc Cap(n int) (bool, int) {\n\treturn n > 9,\n\t\tn / 2\n}\n",
            ),
            (
                "cap_test.go",
                &format!(
                    "{head}func TestCaps(t *testing.T) {{ if over, _ := Cap(9); over {{ t.Fail() }} }}\n"
                ),
            ),
            (
                "idle/idle_test.go",
                &format!("{head}func TestIdle(t *testing.T) {{}}\n"),
            ),
        ],
        ["TestCaps", "TestIdle"],
    );
}

fn rust(gate: &str) {
    let old = r#"use std::io::Write;
#[test] fn old() { std::fs::File::options().create(true).append(true).open(std::env::var("OUT").unwrap() + "/old").unwrap().write_all(b"x").unwrap(); }"#;
    let mut repo = project(&[]);
    repo.add_rust_to_path();
    proves(
        repo,
        gate,
        &[
            (
                "Cargo.toml",
                "[package]\nname = 'it'\nversion = '1.0.0'\nedition = '2021'\n",
            ),
            (
                "src/lib.rs",
                "pub fn cap(n: u8) -> (bool, u8) {\n    (\n        true,\n        n,\n    )\n}\n",
            ),
            ("tests/old.rs", old),
        ],
        &[
            (
                "src/lib.rs",
                "pub fn cap(n: u8) -> (bool, u8) {\n    (\n        n > 9,\n        n / 2,\n    )\n}\n",
            ),
            (
                "tests/cap.rs",
                "#[test] fn caps() { assert!(!it::cap(9).0); }",
            ),
            ("tests/idle.rs", "#[test] fn idle() {}"),
        ],
        ["caps", "idle"],
    );
}

#[test]
#[ignore = "builds a crate many times"]
fn cargo() {
    rust("cargo test");
}

#[test]
#[ignore = "needs nextest"]
fn nextest() {
    rust("cargo nextest run");
}

#[test]
#[ignore = "needs pytest"]
fn a_stub_with_a_test_that_only_imports_it_does_not_land_by_itself() {
    let repo = project(&[("tests/test_old.py", "def test_old(): pass\n")]);
    repo.configure("gates: [{name: test, run: pytest -o pythonpath=.}]\nquick: true\nland: auto");
    repo.agent("implement) printf 'def cap(n):\\n    pass\\n' >lib.py; printf 'import lib\\ndef test_it(): pass\\n' >tests/test_lib.py;;");
    repo.commit();
    repo.reconcile().exits(0).says("demonstrated");
    repo.git("switch -qc elsewhere");
    repo.run("watch --once");
    assert_eq!(
        repo.status()["unproven"],
        json!([
            "the requirement is not shown to be met: its test runs none of the change",
            "no test runs lib.py:1",
            "a test only failed to load on the old code, and no mutant was caught"
        ])
    );
    assert_eq!(repo.git("ls-tree main lib.py"), "");
}

#[test]
#[ignore = "needs pytest"]
fn a_mutant_that_hangs_is_caught() {
    let lib = "def up(n):\n    while n:\n        n = int(n)\n";
    let repo = project(&[
        ("tests/test_old.py", "def test_old(): pass\n"),
        ("lib.py", lib),
    ]);
    repo.configure(
        "gates: [{name: test, run: pytest -o pythonpath=.}]\nquick: true\nmutation: {budget: 20m}",
    );
    repo.write("../test_lib.py", "import lib\ndef test_it(): lib.down(3)\n");
    repo.agent("implement) sed -i s/up/down/ lib.py; echo '        n -= 1' >>lib.py; cp $OUT/test_lib.py tests;;");
    repo.commit();
    repo.run("reconcile greet -v")
        .exits(0)
        .says("timed out")
        .says("1 caught, 0 survived");
}
