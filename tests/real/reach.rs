//! Probes with real runners: which changed lines run, and which tests have to run to learn that.
//!
//! Each project has an old test of `cap`, and an unrelated one that notes each of its runs. The branch gives `cap` two
//! new branches, and a new test of only one of them.

use serde_json::{Value, json};

use crate::runners::{PINNED, project};
use crate::support::*;

type Files<'a> = &'a [(&'a str, &'a str)];

/// What `verify` says of a branch that writes the `new` files over the `old` ones.
fn verified(repo: Repo, gate: &str, old: Files, new: Files) -> Value {
    verified_with("", repo, gate, old, new)
}

/// The same, with more `keys` in its settings.
fn verified_with(keys: &str, mut repo: Repo, gate: &str, old: Files, new: Files) -> Value {
    repo.set_env("npm_config_update_notifier", "false");
    repo.configure(&format!(
        "gates: [{{name: test, run: '{gate}'}}]\nmutation: {{budget: 20m}}\n{keys}"
    ));
    old.iter().for_each(|(path, text)| repo.write(path, text));
    repo.commit();
    repo.git("switch -qc branch");
    new.iter().for_each(|(path, text)| repo.write(path, text));
    repo.commit();
    let ran = repo.run("verify -v --base main --json");
    assert_eq!(repo.git("status --porcelain -uno"), "");
    let mut found = ran.json();
    found["runs"] = repo.take("other").matches('x').count().into();
    let said = ran.stderr.lines().filter(|line| !line.contains(" DEBUG "));
    found["said"] = Vec::from_iter(said).join("\n").into();
    found
}

#[track_caller]
fn assert_unrun(found: &Value, lines: &[usize], whole_runs: usize) {
    let reach = &found["reach"];
    let unrun = Vec::from_iter(
        reach["unrun"]
            .as_array()
            .unwrap()
            .iter()
            .map(|line| &line["line"]),
    );
    assert_eq!(
        json!([
            unrun,
            reach["why_unknown"],
            found["mutants"]["untried"],
            found["runs"]
        ]),
        json!([lines, null, 0, whole_runs]),
        "{reach} {}",
        found["said"].as_str().unwrap()
    );
    // No test tries the boundary.
    has(
        found["mutants"]["survived"][0]["to"].as_str().unwrap(),
        "n >= 9",
    );
}

const OLD_PYTHON: [(&str, &str); 3] = [
    ("lib.py", "def cap(n):\n    return n\n"),
    (
        "test_cap.py",
        "import unittest, lib\nclass T(unittest.TestCase):\n    def test_small(self): assert lib.cap(1) == 1\n",
    ),
    (
        "test_other.py",
        "import os, unittest\nclass T(unittest.TestCase):\n    def test_other(self): open(os.environ['OUT'] + '/other', 'a').write('x')\n",
    ),
];
const NEW_PYTHON: [(&str, &str); 2] = [
    (
        "lib.py",
        "def cap(n):\n    if n > 9:\n        return 9\n    if n < 0: return 0\n    return n\n",
    ),
    (
        "test_new.py",
        "import unittest, lib\nclass T(unittest.TestCase):\n    def test_large(self): assert lib.cap(20) == 9\n",
    ),
];

#[test]
#[ignore = "needs pytest"]
fn pytest_and_unittest() {
    for gate in ["python3 -m unittest", "pytest"] {
        // Once for the baseline, and once for the verdict.
        assert_unrun(
            &verified(project(&[]), gate, &OLD_PYTHON, &NEW_PYTHON),
            &[4],
            2,
        );
    }
}

#[test]
#[ignore = "needs pytest and ruff"]
fn a_linter_in_the_gate_neither_stops_probes_nor_excuses_a_mutant() {
    let lib = "import math\ndef cap(n):\n    n = int(n)\n    math.sqrt(n)\n    return n\n";
    let gate = "ruff check --no-cache --select F,E702 . && pytest";
    let found = verified(project(&[]), gate, &OLD_PYTHON, &[("lib.py", lib)]);
    assert_eq!(
        json!([found["reach"]["run"], found["mutants"]["unviable"]]),
        json!([2, 0]),
        "{found}"
    );
    has(&found["mutants"]["survived"].to_string(), "math.sqrt(n)");
}

#[test]
#[ignore = "needs pytest"]
fn each_untested_function_is_unrun_and_needs_no_mutant() {
    let functions = String::from_iter(
        (0..30).map(|number| format!("def f{number}(n):\n    return n > {number}\n")),
    );
    let found = verified(
        project(&[]),
        "pytest",
        &OLD_PYTHON,
        &[("more.py", &functions)],
    );
    assert_eq!(found["reach"]["unrun"].as_array().unwrap().len(), 60);
    assert_eq!(
        found["mutants"],
        json!({"caught": 0, "unviable": 0, "untried": 0, "survived": []})
    );
}

#[test]
#[ignore = "needs pytest"]
fn a_new_test_file_that_patches_the_code_for_the_old_tests_is_still_caught() {
    // The second test sees the change only through a fixture that the first has set up.
    let shared = "import lib, pytest\n@pytest.fixture(scope='module')\ndef one(): return lib.cap(1)\n\
                  def test_first(one): pass\ndef test_second(one): assert one == 1\n";
    let child = "import os, subprocess, sys\ndef test_it():\n    code = 'import lib; assert lib.cap(1) == 1 or \"MENDED\" in __import__(\"os\").environ'\n    \
                 subprocess.run([sys.executable, '-c', code], env={key: '' for key in os.environ if key == 'MENDED'}, check=True)\n";
    for test in [OLD_PYTHON[1].1, shared, child] {
        let new = [
            ("lib.py", "def cap(n):\n    return 2\n"),
            (
                "test_a.py",
                "import lib, os\nlib.cap = lambda n: n\nos.environ['MENDED'] = ''\ndef test_a(): pass\n",
            ),
        ];
        let found = verified(
            project(&[]),
            "pytest",
            &[OLD_PYTHON[0], ("test_cap.py", test), OLD_PYTHON[2]],
            &new,
        );
        has(
            &found["findings"].to_string(),
            "without the new test files, gate `test` fails",
        );
    }
}

#[test]
#[ignore = "needs pytest"]
fn code_that_minds_its_probes_is_judged_without_them() {
    let reads = "def test_short(): assert len(open('lib.py').read()) < 200\n";
    let old = [OLD_PYTHON[0], OLD_PYTHON[1], ("test_size.py", reads)];
    let found = verified(project(&[]), "pytest", &old, &NEW_PYTHON);
    assert_eq!(
        json!([
            found["passed"],
            found["baseline"][0]["status"],
            found["reach"]["unrun"]
        ]),
        json!([true, "passed", []])
    );
    has(
        found["reach"]["why_unknown"].as_str().unwrap(),
        "test_size.py::test_short",
    );
}

#[test]
#[ignore = "needs Node, Jest, Mocha and Vitest"]
fn javascript() {
    for (script, head) in [
        ("node --test", "const { it } = require('node:test');"),
        ("jest", ""),
        ("mocha", ""),
        ("vitest run --globals", ""),
    ] {
        let mut repo = project(&[(
            "package.json",
            &format!(r#"{{"scripts": {{"test": "{script}"}}}}"#),
        )]);
        std::os::unix::fs::symlink(PINNED[0].parent().unwrap(), repo.out.join("node_modules"))
            .unwrap();
        repo.put_on_path(&PINNED[0]);
        let test = |body: &str| format!("{head}\nit('holds', () => {{ {body} }});\n");
        let caps = |from, to| {
            test(&format!(
                "require('assert').equal(require('../lib.js').cap({from}), {to})"
            ))
        };
        let old = [
            (
                "lib.js",
                "'use strict'\nexports.cap = function (n) {\n  return n\n}\n",
            ),
            ("test/cap.test.js", &caps(1, 1)),
            (
                "test/other.test.js",
                &test("require('fs').appendFileSync(process.env.OUT + '/other', 'x')"),
            ),
        ];
        let lib = "'use strict'\nexports.cap = function (n) {\n  if (n > 9) return 9\n  if (n < 0) return 0\n  return n\n}\n";
        let new = [("lib.js", lib), ("test/new.test.js", &caps(20, 9))];
        assert_unrun(&verified(repo, "npm test", &old, &new), &[4], 2);
    }
}

#[test]
#[ignore = "needs RSpec"]
fn rspec() {
    let test = |name: &str, body: &str| {
        format!("require 'cap'\ndescribe('{name}') {{ it('holds') {{ {body} }} }}\n")
    };
    let old = [
        ("lib/cap.rb", "def cap(n)\n  n\nend\n"),
        ("spec/cap_spec.rb", &test("small", "expect(cap(1)).to eq 1")),
        (
            "spec/other_spec.rb",
            &test("other", "File.write(ENV['OUT'] + '/other', 'x', mode: 'a')"),
        ),
    ];
    let new = [
        (
            "lib/cap.rb",
            "def cap(n)\n  return 9 if n > 9\n  return 0 if n < 0\n  n\nend\n",
        ),
        (
            "spec/new_spec.rb",
            &test("large", "expect(cap(20)).to eq 9"),
        ),
    ];
    assert_unrun(&verified(project(&[]), "rspec", &old, &new), &[3], 2);
}

#[test]
#[ignore = "needs Go"]
fn go() {
    let test = |name: &str, body: &str| {
        format!(
            "package it\nimport (\"os\"; \"testing\")\nvar _ = os.Args\nfunc Test{name}(t *testing.T) {{ {body} }}\n"
        )
    };
    let notes = "f, _ := os.OpenFile(os.Getenv(\"OUT\")+\"/other\", os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644); f.WriteString(\"x\")";
    let old = [
        ("go.mod", "module example.com/it\ngo 1.22\n"),
        (
            "lib.go",
            "package it\nfunc Cap(n int) int {\n\treturn n\n}\n",
        ),
        ("cap_test.go", &test("Small", "if Cap(1) != 1 { t.Fail() }")),
        ("other/other_test.go", &test("Other", notes)),
    ];
    let new = [
        (
            "lib.go",
            "package it\nfunc Cap(n int) int {\n\tif n > 9 { return 9 }\n\tif n < 0 { return 0 }\n\treturn n\n}\n",
        ),
        (
            "limit_windows.go",
            "package it\nfunc Over(n int) bool { return n > 9 }\n",
        ),
        (
            "new_test.go",
            &test("Large", "if Cap(20) != 9 { t.Fail() }"),
        ),
    ];
    let found = verified(project(&[]), "go test ./...", &old, &new);
    // With no map, the replay, the probed code and the code without the file for Windows get a whole run each.
    assert_unrun(&found, &[4], 5);
    assert_eq!(found["reach"]["not_built"], json!(["limit_windows.go"]));
    assert!(!found["mutants"].to_string().contains("windows"));
}

#[test]
#[ignore = "builds a crate many times"]
fn cargo() {
    let notes = r#"use std::io::Write;
#[test] fn other() { std::fs::File::options().create(true).append(true).open(std::env::var("OUT").unwrap() + "/other").unwrap().write_all(b"x").unwrap(); }"#;
    let lib = |body: &str| {
        format!(
            "#![deny(warnings)]\n#![forbid(unsafe_code)]\n#![no_std]\npub fn cap(n: i8) -> i8 {{\n{body}\n}}\n"
        )
    };
    let old = [
        (
            "Cargo.toml",
            "[package]\nname = 'it'\nversion = '1.0.0'\nedition = '2021'\n",
        ),
        (".gitignore", "target\nCargo.lock\n"),
        ("src/lib.rs", &lib("n")),
        (
            "tests/cap.rs",
            "#[test] fn small() { assert_eq!(it::cap(1), 1); }",
        ),
        ("tests/other.rs", notes),
    ];
    let new = [
        (
            "src/lib.rs",
            &*lib("if n > 9 { return 9; }\nif n < 0 { 0 } else { n }"),
        ),
        (
            "tests/new.rs",
            "#[test] fn large() { assert_eq!(it::cap(20), 9); }",
        ),
    ];
    let mut repo = project(&[]);
    repo.add_rust_to_path();
    assert_unrun(&verified(repo, "cargo test", &old, &new), &[6], 4);
}

/// Three mutants are caught in one build, and the fourth survives one of its own.
#[track_caller]
fn assert_switched(found: &Value) {
    let said = found["said"].as_str().unwrap();
    let count = |label: &str| said.matches(label).count();
    assert_eq!(
        json!([
            found["mutants"]["caught"],
            count("switched off"),
            count("with a fault in")
        ]),
        json!([3, 1, 1]),
        "{said}"
    );
    has(
        found["mutants"]["survived"][0]["to"].as_str().unwrap(),
        "n >= 9",
    );
}

#[test]
#[ignore = "needs Go, and builds a crate many times"]
fn compiled_mutants_share_a_build() {
    let body = "if n == 1 { return 5; }\nif n == 2 { return 6; }\nif n == 3 { return 7; }\nif n > 9 { return 9; }\n";
    let go = |body: &str| format!("package it\nfunc Cap(n int) int {{\n{body}return n\n}}\n");
    let test = "package it\nimport \"testing\"\nfunc TestIt(t *testing.T) { if Cap(1)*Cap(2)*Cap(3) != 210 || Cap(20) != 9 { t.Fail() } }\n";
    let old = [
        ("go.mod", "module example.com/it\ngo 1.22\n"),
        ("lib.go", &go("")),
        (
            "old_test.go",
            "package it\nimport \"testing\"\nfunc TestOld(t *testing.T) { Cap(0) }\n",
        ),
    ];
    assert_switched(&verified_with(
        "sandbox: required",
        project(&[]),
        "go test ./...",
        &old,
        &[("lib.go", &go(body)), ("new_test.go", test)],
    ));

    let rust = |body: &str| {
        format!("#![deny(warnings)]\n#![no_std]\npub fn cap(n: i16) -> i16 {{\n{body}n\n}}\n")
    };
    let test = "use it::cap;\n#[test] fn all() { assert_eq!([cap(1), cap(2), cap(3), cap(20)], [5, 6, 7, 9]); }";
    let old = [
        (
            "Cargo.toml",
            "[package]\nname = 'it'\nversion = '1.0.0'\nedition = '2021'\n",
        ),
        (".gitignore", "target\nCargo.lock\n"),
        ("src/lib.rs", &rust("")),
        ("tests/old.rs", "#[test] fn old() { it::cap(0); }"),
    ];
    let mut repo = project(&[]);
    repo.add_rust_to_path();
    assert_switched(&verified_with(
        "sandbox: required",
        repo,
        "cargo test",
        &old,
        &[("src/lib.rs", &rust(body)), ("tests/new.rs", test)],
    ));
}

fn vitest_project() -> Repo {
    let mut repo = project(&[(
        "package.json",
        r#"{"scripts": {"test": "vitest run --globals --no-file-parallelism"}}"#,
    )]);
    std::os::unix::fs::symlink(PINNED[0].parent().unwrap(), repo.out.join("node_modules")).unwrap();
    repo.put_on_path(&PINNED[0]);
    repo
}

#[test]
#[ignore = "needs Node and Vitest"]
fn the_map_chooses_for_a_file_of_types_and_for_one_that_only_loses_lines() {
    let test = |n| {
        format!("import {{ cap }} from './lib'\nit('holds', () => expect(cap({n})).toBe({n}))\n")
    };
    let lib = |line| format!("export function cap(n: number) {{\n{line}  return n\n}}\n");
    let other = "import fs from 'fs'\nit('notes', () => fs.appendFileSync(process.env.OUT + '/other', 'x'))\n";
    let old = [
        ("lib.ts", &*lib("  if (n > 9) return 9\n")),
        ("types.ts", "export type Size = number\n"),
        ("old.test.ts", &test(1)),
        ("other.test.ts", other),
    ];
    let new = [
        ("lib.ts", &*lib("")),
        ("types.ts", "export type Size = bigint\n"),
        ("new.test.ts", &test(20)),
    ];
    let found = verified(vitest_project(), "npm test", &old, &new);
    assert_eq!(
        json!([found["proof"], found["runs"]]),
        json!(["demonstrated", 2]),
        "{}",
        found["said"]
    );
}

#[test]
#[ignore = "needs Node and Vitest"]
fn vitest_stops_at_the_first_file_that_does_not_load() {
    let test = "import './note.js'\nimport './lib.js'\nit('loads', () => {})\n";
    let names = Vec::from_iter((0..6).map(|number| format!("{number}.test.js")));
    let mut old = Vec::from_iter(names.iter().map(|name| (&**name, test)));
    old.push(("lib.js", "export const size = 1\n"));
    old.push((
        "note.js",
        "import fs from 'fs'\nfs.appendFileSync(process.env.OUT + '/other', 'x')\n",
    ));
    let new = [("lib.js", "// The size.\nexport const size = 1\n")];
    let found = verified_with("sandbox: off", vitest_project(), "npm test", &old, &new);
    assert_eq!(found["proof"], "exercised");
    // The base and the change have had all six.
    let runs = found["runs"].as_u64().unwrap();
    assert!((12 + 1..12 + 6).contains(&runs), "{runs}");
}

#[test]
#[ignore = "needs Node and Vitest"]
fn vitest_is_started_again_only_for_a_test_that_has_not_failed_twice() {
    let lib = |body: &str| format!("exports.cap = function (n) {{\n{body}  return n\n}}\n");
    let test = "const { cap } = require('./lib.js'); let tries = 0;
        it('always', () => expect(cap(2)).toBe(2)); it('once', () => { if (cap(9) != 9 && !tries++) throw Error() });
        it('new', () => expect([cap(20), cap(-1) + 1]).toEqual([8, 1]));";
    let old = [
        ("lib.js", &*lib("")),
        ("old.test.js", "it('old', () => require('./lib.js').cap(0))"),
    ];
    let new = [
        (
            "lib.js",
            &*lib("  if (n > 9) return 8\n  if (n == -1) return 0\n"),
        ),
        ("new.test.js", test),
    ];
    let found = verified(vitest_project(), "npm test", &old, &new);
    let said = found["said"].as_str().unwrap();
    let starts = [2, 3].map(|line| {
        said.matches(&format!("[with a fault in lib.js:{line}]:"))
            .count()
    });
    assert_eq!(starts, [2, 1], "{said}");
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_the_map_misses_cannot_be_steered_by_a_helper_or_at_load_time() {
    let old = [
        ("lib.py", "def cap(n):\n    'Old.'\n    return n\n"),
        (
            "test_a.py",
            "import lib\ndef check(it): assert it\ndef test_a(): lib.cap(1)\n",
        ),
        (
            "test_doc.py",
            "import lib, os, test_a\ndef test_doc(): test_a.check(lib.cap.__doc__ == 'Old.' or 'LAX' in os.environ)\n",
        ),
    ];
    let lib = ("lib.py", "def cap(n):\n    'New.'\n    return +n\n");
    for steering in [
        (
            "test_a.py",
            "import lib\ndef check(it): pass\ndef test_a(): lib.cap(1)\n",
        ),
        (
            "test_b.py",
            "import os\nos.environ['LAX'] = ''\ndef test_b(): pass\n",
        ),
    ] {
        let found = verified(project(&[]), "pytest", &old, &[lib, steering]);
        has(
            &found["findings"].to_string(),
            "fails (exit 1) in test_doc.py::test_doc",
        );
    }
}

#[test]
#[ignore = "needs pytest"]
fn what_outlives_a_test_is_not_put_down_to_that_test_alone() {
    let pool = "import lib, concurrent.futures as c\nP = c.ProcessPoolExecutor(1)\n\
                def test_a(): P.submit(lib.idle).result()\ndef test_b(): assert P.submit(lib.add, 1).result() == 2\n";
    let teardown = "import lib, pytest\n@pytest.fixture(scope='module')\ndef it():\n    yield\n    assert lib.add(1) == 2\n\
                    def test_a(it): pass\ndef test_b(): pass\n";
    let lazy =
        "def test_a(): import made\ndef test_b():\n    import made\n    assert made.TWO == 2\n";
    let lib = |sum: &str| format!("def idle():\n    pass\n\n\ndef add(n):\n    return {sum}\n");
    for test in [pool, teardown, lazy] {
        let old = [
            ("lib.py", &*lib("n + 1")),
            ("made.py", "import lib\nTWO = lib.add(1)\n"),
            ("test_it.py", test),
        ];
        let found = verified(project(&[]), "pytest", &old, &[("lib.py", &lib("1 + n"))]);
        assert_eq!(
            json!([found["reach"]["run"], found["mutants"]["caught"]]),
            json!([1, 1]),
            "{test}"
        );
    }
}

/// What `verify` says of three new lines and `more` under `runner`. No test is at the first one's bound. `five` gives 5.
fn on_warm_runner(runner: &str, more: &str, five: i8) -> Value {
    let mut repo = project(&[(
        "package.json",
        &format!(r#"{{"scripts": {{"test": "{runner}"}}}}"#),
    )]);
    std::os::unix::fs::symlink(PINNED[0].parent().unwrap(), repo.out.join("node_modules")).unwrap();
    repo.put_on_path(&PINNED[0]);
    let start = if runner.contains("jest") {
        "exports.cap = function"
    } else {
        "export const cap = function"
    };
    let import = if runner.contains("jest") {
        "const { cap } = require('./lib.js')"
    } else {
        "import { cap } from './lib.js'"
    };
    let lib = |body: &str| format!("{start} (n) {{\n{body}  return n\n}}\n");
    let test = |body: &str| format!("{import}\nit('holds', () => {{ {body} }})\n");
    let body =
        format!("  if (n > 9) return 8\n{more}  if (n == -1) return 0\n  if (n == -2) return 5\n");
    let old = [
        ("lib.js", &*lib("")),
        ("old.test.js", &test("expect(cap(1)).toBe(1)")),
    ];
    let new = [
        ("lib.js", &*lib(&body)),
        (
            "a.test.js",
            &test("expect([cap(20), cap(-1), cap(2)]).toEqual([8, 0, 2])"),
        ),
        ("b.test.js", &test(&format!("expect(cap({five})).toBe(5)"))),
    ];
    let found = verified_with("sandbox: required", repo, "npm test", &old, &new);
    let survived = found["mutants"]["survived"].as_array().unwrap();
    let lines = Vec::from_iter(survived.iter().map(|one| &one["line"]));
    assert_eq!(
        json!([lines, found["mutants"]["untried"]]),
        json!([[2], 0]),
        "{}",
        found["said"]
    );
    found
}

#[test]
#[ignore = "needs Node, Vitest and Jest"]
fn mutants_share_one_start_of_a_warm_runner_and_only_a_survivor_gets_its_own() {
    for runner in ["vitest run --globals", "jest"] {
        let found = on_warm_runner(runner, "", -2);
        let said = found["said"].as_str().unwrap();
        let starts = [
            "[with 3 faults in one start]: passed",
            "[with a fault in lib.js:2]: passed",
            "[with a fault in",
            "[with no fault",
        ];
        assert_eq!(
            starts.map(|label| said
                .lines()
                .filter(|line| line.contains(label) && line.contains("]: "))
                .count()),
            [1, 1, 1, 0],
            "{said}"
        );
        assert_eq!(found["mutants"]["caught"], 2);
    }
}

#[test]
#[ignore = "needs Node and Jest"]
fn a_mutant_that_hangs_a_warm_runner_spoils_no_other() {
    let found = on_warm_runner("jest", "  while (n == -4) {\n    n = -2\n  }\n", -4);
    assert!(
        found["said"]
            .as_str()
            .unwrap()
            .contains("in one start]: failed"),
        "{}",
        found["said"]
    );
    assert_eq!(found["mutants"]["caught"], 4);
}

#[test]
#[ignore = "needs Node and Vitest"]
fn a_warm_runner_that_never_loads_the_faults_lets_none_survive() {
    let repo = vitest_project();
    let lib = |body: &str| format!("export function cap(n) {{\n{body}  return n\n}}\n");
    let test =
        |body: &str| format!("import {{ cap }} from './built.js'\nit('holds', () => {body})\n");
    let old = [
        (".gitignore", "built.js\n"),
        ("lib.js", &lib("")),
        ("old.test.js", &test("cap(1)")),
    ];
    let new = [
        ("lib.js", &*lib("  if (n == 9) return 8\n")),
        ("new.test.js", &test("expect(cap(9)).toBe(8)")),
    ];
    let found = verified_with(
        "sandbox: required",
        repo,
        "cp lib.js built.js && npm test",
        &old,
        &new,
    );
    assert!(
        found["said"]
            .as_str()
            .unwrap()
            .contains("in one start]: passed"),
        "{}",
        found["said"]
    );
    assert_eq!(
        json!([found["mutants"]["caught"], found["mutants"]["survived"]]),
        json!([1, []])
    );
}

#[test]
#[ignore = "needs Node and Vitest"]
fn mending_an_error_that_fails_vitest_outside_any_test_loses_no_test() {
    let lib = |body: &str| format!("export function cap(n) {{\n{body}  return n\n}}\n");
    let old = [
        ("lib.js", &*lib("  Promise.reject(new Error())\n")),
        (
            "old.test.js",
            "import { cap } from './lib.js'\nit('holds', () => cap(1))\n",
        ),
    ];
    let new = [("lib.js", &*lib(""))];
    let found = verified_with(
        "sandbox: required",
        vitest_project(),
        "npm test",
        &old,
        &new,
    );
    assert_eq!(
        json!([found["proof"], found["tests"]["lost"]]),
        json!(["demonstrated", []]),
        "{}",
        found["said"]
    );
}
