//! A slow suite runs whole once for a task, however many rounds that takes.
//!
//! Each project has an old test of `cap`, and unrelated ones. One of those notes each of its runs, and makes the first slow.

use serde_json::json;

use crate::runners::{PINNED, project};
use crate::support::*;

const OTHERS: &str = "import os, time, unittest
class T(unittest.TestCase):
    def test_slow(self):
        notes = os.environ['OUT'] + '/whole'
        time.sleep(0 if os.path.exists(notes) else 8)
        open(notes, 'a').write('x')
";
const CAP: &str = r"cap() { printf 'def cap(n):\n    %s\n' $1 | tr _ ' ' >lib.py; }";
const TEST_CAP: &str = r"printf 'import unittest, lib\nclass T(unittest.TestCase):\n    def test_large(self): assert lib.cap(20) == 9\n' >test_new.py";

/// `old` is the test of `cap`.
fn python(gate: &str, old: &str, arms: &str) -> Repo {
    let repo = project(&[]);
    repo.configure(&format!("gates: [{{name: test, run: {gate}}}]"));
    repo.agent(&format!("*) {CAP}; case $TRELLIS_ROLE in\n{arms}\nesac;;"));
    let more =
        String::from_iter((0..9).map(|number| format!("    def test_{number}(self): pass\n")));
    repo.write(".gitignore", "__pycache__\n");
    repo.write("lib.py", "def cap(n):\n    return n\n");
    repo.write("test_other.py", format!("{OTHERS}{more}"));
    repo.write(
        "test_cap.py",
        format!("import unittest, lib\nclass T(unittest.TestCase):\n{old}\n"),
    );
    repo.write_task("prd.md", "# Cap\n\nNo number is over nine.\n");
    repo.commit();
    repo
}

const SMALL: &str = "    def test_small(self): assert lib.cap(1) == 1";

/// How often the suite has run whole, apart from the baseline.
fn whole_runs(repo: &Repo) -> usize {
    repo.noted("whole").matches('x').count() - 1
}

#[test]
#[ignore = "needs pytest"]
fn three_repair_rounds_a_survivor_a_challenge_and_a_landing_take_one_whole_run() {
    for gate in ["pytest", "python3 -m unittest"] {
        let arms = format!(
            "implement) cap return_9; {TEST_CAP};;
            check) case $N in 1) cap return_n+0;; 2) cap return_0;; *) cap 'return_9_if_n_>_9_else_n';; esac;;
            finish) sed 's/large/huge/; s/20/99/' test_new.py >test_more.py; echo 'TRIES 1: test_huge';;"
        );
        let repo = python(gate, SMALL, &arms);
        let ran = repo.reconcile().exits(0);
        assert_eq!(
            repo.noted("calls").matches("check").count(),
            3,
            "{}",
            ran.all()
        );
        let status = repo.status();
        has(&status["mutants"]["survived"].to_string(), "n >= 9");
        assert_eq!(
            json!([status["gates"][0]["chosen"], status["tests"]["passed"]]),
            json!([null, 13])
        );
        repo.git("switch -qc elsewhere");
        repo.run("land greet").exits(0);
        has(&repo.git("show main:lib.py"), "n > 9");
        assert_eq!(whole_runs(&repo), 1, "{}", ran.all());
    }
}

#[test]
#[ignore = "needs pytest"]
fn what_the_map_misses_is_found_before_delivery() {
    let reads = format!(
        "{SMALL}\n    def test_text(self): assert 'min' not in open('lib.py').read().split('def cap')[1].split('def __')[0].replace('trellis', '')"
    );
    let arms = format!(
        "implement) cap 'return_min(n,9)'; {TEST_CAP};;\ncheck) cap 'return_9_if_n_>_9_else_n';;"
    );
    let repo = python("pytest", &reads, &arms);
    let ran = repo.run("reconcile greet --quick").exits(0);
    has(&ran.stderr, "the tests that the change can matter to");
    has(&repo.noted("prompt-check"), "test_text");
    has(&repo.git(&format!("show trellis/{TASK}:lib.py")), "n > 9");
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_needs_another_sends_no_agent_to_repair_it() {
    let needs = "    def test_a(self): T.is_ready = True\n    def test_b(self): assert lib.cap(1) == 1 and T.is_ready";
    let repo = python(
        "pytest",
        needs,
        &format!("implement) cap 'return_min(n,9)'; {TEST_CAP};;"),
    );
    let ran = repo.run("reconcile greet --quick").exits(0);
    has(&ran.stderr, "the tests that the change can matter to");
    assert_eq!(repo.noted("calls").trim(), "implement");
}

#[test]
#[ignore = "needs pytest"]
fn a_stop_is_never_made_on_a_first_look() {
    let repo = python(
        "pytest",
        SMALL,
        &format!("implement) cap return_9; {TEST_CAP};;"),
    );
    repo.run("reconcile greet --quick").says("Out of rounds");
    assert!(repo.status()["gates"][0]["chosen"].is_null() && whole_runs(&repo) > 0);
}

/// The agent breaks the old test and adds a new one that fails. Both are told before the suite has run whole.
fn tells_of_old_and_new_tests(
    repo: Repo,
    gate: &str,
    old: &[(&str, String)],
    new: &[(&str, String)],
) {
    repo.configure(&format!(
        "gates: [{{name: test, run: '{gate}'}}]\nquick: true"
    ));
    repo.agent(
        "implement) cp -r $OUT/new/. .;;\ncheck) cp $OUT/whole $OUT/so-far; echo 'BLOCKED: why?';;",
    );
    old.iter().for_each(|(path, text)| repo.write(path, text));
    new.iter()
        .for_each(|(path, text)| repo.write(&format!("../new/{path}"), text));
    repo.commit();
    let ran = repo.reconcile();
    assert_eq!(repo.noted("so-far").trim(), "x", "{}", ran.all());
    for name in ["small", "large"] {
        has(&repo.noted("prompt-check"), name);
    }
}

#[test]
#[ignore = "needs Node, Mocha and Vitest"]
fn javascript() {
    for script in ["mocha", "vitest run --globals"] {
        let mut repo = project(&[(
            "package.json",
            &format!(r#"{{"scripts": {{"test": "{script}"}}}}"#),
        )]);
        std::os::unix::fs::symlink(PINNED[0].parent().unwrap(), repo.out.join("node_modules"))
            .unwrap();
        repo.put_on_path(&PINNED[0]);
        repo.set_env("npm_config_update_notifier", "false");
        let test = |name: &str| {
            format!(
                "it('{name}', () => require('assert').equal(require('../lib.js').cap(1), 1));\n"
            )
        };
        let lib = |result: &str| format!("exports.cap = function (n) {{\n  return {result}\n}}\n");
        let others = "const fs = require('fs'), notes = process.env.OUT + '/whole';
            if (!fs.existsSync(notes)) require('child_process').execSync('sleep 8');
            it('notes', () => fs.appendFileSync(notes, 'x')); it('a', () => {}); it('b', () => {});";
        let old = [
            ("lib.js", lib("n")),
            ("test/cap.test.js", test("small")),
            ("test/other.test.js", others.to_owned()),
        ];
        tells_of_old_and_new_tests(
            repo,
            "npm test",
            &old,
            &[("lib.js", lib("9")), ("test/new.test.js", test("large"))],
        );
    }
}

#[test]
#[ignore = "needs RSpec"]
fn rspec() {
    let test = |name: &str| {
        format!(
            "require 'cap'\ndescribe('{name}') {{ it('holds') {{ expect(cap(1)).to eq 1 }} }}\n"
        )
    };
    let lib = |result: &str| format!("def cap(n)\n  {result}\nend\n");
    let others = "notes = ENV['OUT'] + '/whole'\nsleep 8 unless File.exist?(notes)
        describe('other') { it('notes') { File.write(notes, 'x', mode: 'a') }; it('a') {}; it('b') {} }";
    let old = [
        ("lib/cap.rb", lib("n")),
        ("spec/cap_spec.rb", test("small")),
        ("spec/other_spec.rb", others.to_owned()),
    ];
    tells_of_old_and_new_tests(
        project(&[]),
        "rspec",
        &old,
        &[
            ("lib/cap.rb", lib("9")),
            ("spec/new_spec.rb", test("large")),
        ],
    );
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let test = |package: &str, name: &str| {
        format!(
            "package {package}\nimport (\"testing\"; \"example.com/it\")\nfunc Test_{name}(t *testing.T) {{ if it.Cap(1) != 1 {{ t.Fail() }} }}\n"
        )
    };
    let lib = |result: &str| format!("package it\nfunc Cap(n int) int {{\n\treturn {result}\n}}\n");
    let others = "package other\nimport (\"os\"; \"testing\"; \"time\")\nfunc TestA(t *testing.T) {}\nfunc TestB(t *testing.T) {}
        func TestNotes(t *testing.T) {
            notes := os.Getenv(\"OUT\") + \"/whole\"
            old, err := os.ReadFile(notes)
            if err != nil { time.Sleep(8 * time.Second) }
            os.WriteFile(notes, append(old, 'x'), 0o644)
        }\n";
    let old = [
        ("go.mod", "module example.com/it\ngo 1.22\n".to_owned()),
        ("lib.go", lib("n")),
        ("cap_test.go", test("it_test", "small")),
        ("other/other_test.go", others.to_owned()),
    ];
    let new = [
        ("lib.go", lib("9")),
        ("more/new_test.go", test("more", "large")),
    ];
    tells_of_old_and_new_tests(project(&[]), "go test ./...", &old, &new);
}

#[test]
#[ignore = "needs pytest, and two cores"]
fn slow_mutants_run_side_by_side() {
    let lines =
        String::from_iter((1..=9).map(|number| format!("    if n == {number}: return 0\n")));
    let repo = project(&[]);
    repo.configure("gates: [{name: test, run: pytest}]\nquick: true\nsandbox: required\nmutation: {budget: 20m}");
    repo.agent("implement) cp -r $OUT/new/. .;;");
    repo.write("lib.py", "def cap(n):\n    return n\n");
    repo.write("test_old.py", "import lib\ndef test_old(): lib.cap(0)\n");
    repo.write(
        "../new/lib.py",
        format!("def cap(n):\n{lines}    return n\n"),
    );
    repo.write(
        "../new/test_new.py",
        "import lib, time\ndef test_new():\n    if lib.cap(20) != 20 or any(map(lib.cap, range(10))): time.sleep(1.3); assert False\n",
    );
    repo.commit();
    repo.reconcile().exits(0);
    assert_eq!(
        repo.status()["mutants"],
        json!({"caught": 9, "unviable": 0, "untried": 0, "survived": []})
    );
    assert!(
        repo.sh("ls .git/worktrees/*/trellis-faults")
            .lines()
            .count()
            > 1
    );
}
