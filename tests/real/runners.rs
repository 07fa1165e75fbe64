//! The results of single tests, from real pytest, nextest, Go and Maven.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::json;

use crate::support::*;

/// The folders of the pinned runners: those from npm, and the others.
pub static PINNED: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
    let install = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/install.sh");
    // `as-user.sh` has run it already, since its user may not install anything.
    let path = std::env::var("TRELLIS_TEST_PATH").unwrap_or_else(|_| {
        Ran::from(std::process::Command::new(install).output().unwrap())
            .exits(0)
            .stdout
    });
    let folders: Vec<PathBuf> = std::env::split_paths(path.trim()).collect();
    folders.last_chunk().unwrap().clone()
});

pub fn project(files: &[(&str, &str)]) -> Repo {
    let mut repo = Repo::with_files(files);
    repo.put_on_path(&PINNED[1]);
    repo
}

const PYTHON: &str = r#"import os, pytest, subprocess
@pytest.fixture
def messy():
    yield
    raise OSError("in teardown")
def test_fine():
    assert subprocess.run(["pytest", "inner/check.py"]).returncode == 1
def test_bad(messy):
    assert 1 == 2, "not equal " + os.environ.get("A_TOKEN", "")
@pytest.mark.skip
def test_later(): pass
"#;
const PYTHON_CASES: [&str; 3] = [
    "passed tests/test_a.py::test_fine",
    "failed tests/test_a.py::test_bad",
    "skipped tests/test_a.py::test_later",
];

fn python_project() -> Repo {
    project(&[
        ("tests/test_a.py", PYTHON),
        ("inner/check.py", "def test_inner(): assert False"),
        (
            "Makefile",
            "test:\n\t-pytest -k fine\n\tpytest -k 'not fine'\n",
        ),
    ])
}

#[test]
#[ignore = "needs pytest"]
fn pytest_reports_however_it_is_started() {
    let mut repo = python_project();
    repo.set_env("A_TOKEN", "hunter2hunter2");
    for (run, code) in [
        ("pytest -v", 1),
        ("make test", 2),
        ("uv run --offline --no-project python -m pytest -q", 1),
        ("pytest -p no:junitxml -n 2", 1),
        ("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest", 1),
        ("PYTHONPATH=src:$PYTHONPATH pytest", 1),
        ("PYTHONPATH=src pytest", 1),
        ("export PYTHONPATH=src; pytest -n 2", 1),
    ] {
        repo.test(run, code)
            .gives(&PYTHON_CASES)
            .explains("tests/test_a.py::test_bad", "not equal [redacted]")
            .hides("test_fine");
    }
    for run in [
        "sh -c 'PYTHONPATH=src pytest'",
        "sh -c 'PYTHONPATH=src pytest -n 2'",
    ] {
        repo.test(run, 1).gives(&PYTHON_CASES);
    }
    repo.test("pytest -k nothing", 5).gives(&[]);
    repo.write("tests/test_b.py", "import missing");
    repo.test("pytest", 2)
        .gives(&["not_loaded tests/test_b.py"])
        .explains("tests/test_b.py", "No module named 'missing'");
}

#[test]
#[ignore = "needs pytest"]
fn pytest_keeps_the_users_report_and_sitecustomize() {
    let repo = python_project();
    repo.write(
        "pytest.ini",
        "[pytest]\naddopts = --junitxml=own.xml --strict-config\nfilterwarnings = error\n",
    );
    repo.write("site/sitecustomize.py", "print('own site')");
    // With a second checkout, Python is also kept on this one's code.
    repo.git("worktree add -q ../other");
    let gate = json!({"run": "pytest", "env": {"PYTHONPATH": "site"}});
    repo.test_gate(gate, 1)
        .gives(&PYTHON_CASES)
        .logs("own site");
    has(&repo.read("own.xml"), "test_fine");
}

#[test]
#[ignore = "needs pytest"]
fn the_helpers_stay_out_of_coverage_figures() {
    let repo = project(&[
        ("test_a.py", "def test_a(): pass"),
        ("a.test.js", "require('node:test')('a', () => {});"),
    ]);
    let python =
        "export COVERAGE_FILE=own; coverage run -m pytest && coverage report --fail-under=100";
    let node = "node --test --experimental-test-coverage --test-coverage-lines=100";
    repo.test(&format!("{python} && {node}"), 0)
        .gives(&["passed test_a.py::test_a", "passed a.test.js::a"]);
}

#[test]
#[ignore = "needs pytest"]
fn a_gate_inside_a_gate_keeps_its_results_to_itself() {
    let repo = python_project();
    repo.sh("git init -q own && cp -r tests inner .gitignore own && mkdir own/.trellis && cd own && echo 'gates: [{run: pytest -k fine}]' >.trellis/reconcile.yaml && git add -A && git commit -qm start");
    let run = "(cd own && trellis verify --json >$OUT/inner.json) && pytest tests -k later";
    repo.test(run, 0).gives(&PYTHON_CASES[2..]);
    assert_eq!(repo.json("../inner.json")["gates"][0]["tests"]["passed"], 1);
}

#[test]
#[ignore = "needs nextest"]
fn nextest_reports_each_test_once() {
    let repo = project(&[
        (
            "Cargo.toml",
            "[package]\nname = 'sums'\nversion = '1.0.0'\nedition = '2024'\n",
        ),
        (
            "src/lib.rs",
            "#[test] fn fine() {}\n#[test] #[ignore] fn later() {}\n#[test] fn bad() { panic!(\"not equal\") }\n#[test] fn aborts() { std::process::abort() }",
        ),
        (
            ".config/nextest.toml",
            "[profile.default]\nfail-fast = false\njunit.path = 'own.xml'\n",
        ),
        ("Makefile", "test:\n\tcargo nextest run --offline\n"),
    ]);
    for (run, code) in [
        ("make test", 2),
        (
            "cargo nextest run --offline --retries 1 --color always",
            100,
        ),
    ] {
        repo.test(run, code)
            .gives(&[
                "passed sums::fine",
                "skipped sums::later",
                "failed sums::bad",
                "failed sums::aborts",
            ])
            .explains("sums::bad", "not equal")
            .hides("sums fine");
    }
    has(&repo.read("target/nextest/default/own.xml"), "fine");
    repo.write("src/lib.rs", "fn broken(");
    repo.test("make test", 2).gives(&["not_loaded sums"]);
}

#[test]
#[ignore = "needs Go"]
fn go_does_not_answer_from_its_cache_for_a_program_that_a_test_starts() {
    let test = "package e2e\nimport (\"os/exec\"; \"testing\")\nfunc TestRuns(t *testing.T) {
        if exec.Command(\"go\", \"run\", \"../cmd\").Run() != nil { t.Fail() } }\n";
    let repo = project(&[
        ("go.mod", "module sums\ngo 1.22\n"),
        ("e2e/a_test.go", test),
    ]);
    for gate in [
        serde_json::json!({"run": "go test ./e2e"}),
        serde_json::json!({"run": "GOFLAGS= go test ./e2e"}),
        serde_json::json!({"run": "go test ./e2e", "report": "own.xml"}),
    ] {
        for (body, code) in [("", 0), ("panic(1)", 1)] {
            repo.write(
                "cmd/main.go",
                format!("package main\nfunc main() {{ {body} }}\n"),
            );
            // Go stores no result while the files that it read are new.
            repo.sh("touch -t 202001010000 e2e/a_test.go e2e go.mod");
            repo.test_gate(gate.clone(), code);
        }
    }
}

#[test]
#[ignore = "needs pytest"]
fn pytest_leaves_out_no_test_for_how_it_ended_before() {
    for flag in ["--lf", "--stepwise"] {
        let tests = "import os\ndef test_a(): assert not os.path.exists('broken')\ndef test_b(): assert os.path.exists('mended')\n";
        let repo = project(&[("test_it.py", tests)]);
        let gate = serde_json::json!({"run": format!("pytest {flag}")});
        repo.test_gate(gate.clone(), 1);
        repo.sh("touch broken mended");
        repo.test_gate(gate, 1);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_known_failure_that_comes_first_does_not_make_dead_code_exercised() {
    let tests = "def test_a_known():\n    assert False\ndef test_fine():\n    pass\n";
    let repo = pytest_task("baseline: tolerate", tests, "echo 'x = 1' >dead.py");
    repo.reconcile().exits(0);
    assert_eq!(repo.status()["proof"], "unexercised");
}

#[test]
#[ignore = "needs pytest"]
fn a_doctest_that_is_edited_to_match_broken_code_is_held() {
    let repo = project(&[(
        "sums.py",
        "def sum():\n    \"\"\"\n    >>> sum()\n    2\n    \"\"\"\n    return 2\n",
    )]);
    repo.configure("verify: [pytest --doctest-modules]\nquick: true");
    repo.agent("implement) sed s/2/3/ sums.py >own; mv own sums.py;;");
    repo.commit();
    repo.reconcile()
        .exits(3)
        .says("the change to sums.py needs approval");
}

#[test]
#[ignore = "needs Go"]
fn go_reports_with_the_users_flags_in_force() {
    let tests = r#"//go:build own
package a
import "testing"
func TestFine(t *testing.T) { t.Parallel(); t.Log("--- FAIL: TestFake (0.00s)") }
func TestBad(t *testing.T) { t.Run("a b", func(t *testing.T) { t.Error("not equal") }) }
func TestLater(t *testing.T) { t.Skip() }
"#;
    let repo = project(&[
        ("go.mod", "module sums\ngo 1.22\n"),
        ("a/a_test.go", tests),
        ("b/b_test.go", "package b\nvar x = missing\n"),
        ("c/c.go", "package c\n"),
        ("Makefile", "test:\n\tgo test ./...\n"),
    ]);
    repo.sh("go env -w GOFLAGS=-tags=own");
    for (run, code) in [
        ("make test", 2),
        ("go test -json ./...", 1),
        ("go test -v ./...", 1),
    ] {
        repo.test(run, code)
            .gives(&[
                "passed sums/a::TestFine",
                "failed sums/a::TestBad",
                "failed sums/a::TestBad/a_b",
                "skipped sums/a::TestLater",
                "not_loaded sums/b",
            ])
            .explains("sums/a::TestBad/a_b", "not equal")
            .explains("sums/b", "undefined: missing")
            .hides("PASS: TestFine");
    }
    repo.test("go test ./c", 0).gives(&[]);
    repo.test("GOFLAGS=-tags=own go test -run Fine ./a", 0)
        .gives_no_results();
    repo.test("test -z \"$(go build -a ./c 2>&1; go vet ./c 2>&1)\"", 0)
        .gives_no_results();
}

#[test]
#[ignore = "needs Maven, with Debian's plugins"]
fn maven_reports_only_what_this_run_wrote() {
    let tests = "import org.junit.*;\npublic class SumTest {\n@Test public void fine() {}\n@Test public void bad() { Assert.fail(\"not equal\"); }\n@Ignore @Test public void later() {}\n}";
    let repo = project(&[("src/test/java/SumTest.java", tests)]);
    repo.sh("cp -rL /usr/share/maven-repo $OUT/maven 2>/dev/null; test -d $OUT/maven");
    repo.write("pom.xml", pom(&repo, "$OUT/maven"));
    repo.write(
        "Makefile",
        "test:\n\tmvn -o -q -Dmaven.repo.local=$(OUT)/maven test\n",
    );
    repo.test("make test", 2)
        .gives(&[
            "passed SumTest::fine",
            "failed SumTest::bad",
            "skipped SumTest::later",
        ])
        .explains("SumTest::bad", "not equal");
    repo.write("src/test/java/SumTest.java", "class SumTest { Missing x; }");
    repo.test("make test", 2)
        .gives(&["not_loaded sums"])
        .explains("sums", "cannot find symbol");
    assert!(repo.exists("target/surefire-reports/TEST-SumTest.xml"));
}

fn pytest_task(config: &str, tests: &str, work: &str) -> Repo {
    let repo = project(&[("tests/test_a.py", tests), ("lib.py", "GOOD = [1, 2]\n")]);
    let gates = "gates: [{name: test, run: pytest -o pythonpath=. tests}]\nlimits: {iterations: 1, debug: 0}";
    repo.configure(&format!("{gates}\n{config}"));
    repo.agent(&format!("implement) {work};;"));
    repo.commit();
    repo
}

#[test]
#[ignore = "needs pytest"]
fn a_new_test_file_that_no_gate_runs_is_named() {
    let work = "echo 'def test_new(): assert False' >test_new.py";
    let repo = pytest_task("", "def test_old(): pass", work);
    let words = "no gate ran a test of the new test_new.py";
    repo.reconcile().exits(0).says(words);
    has(&repo.prompt("check"), words);
}

#[test]
#[ignore = "needs pytest"]
fn a_test_that_skips_for_want_of_an_ignored_folder_is_named() {
    let tests = "import os, pytest\n@pytest.mark.skipif(not os.path.exists('own-data'), reason='')\ndef test_real(): pass";
    let repo = pytest_task("", tests, "echo broken >lib.py");
    repo.write("own-data/rows", "");
    let skipped = "tests/test_a.py::test_real";
    repo.reconcile().exits(0).says(skipped).says("`copy`");
    repo.run("doctor --run").says(skipped).says("your checkout");
}

#[test]
#[ignore = "needs pytest"]
fn more_failing_subtests_are_not_tolerated() {
    let tests = "import unittest, lib\nclass T(unittest.TestCase):\n  def test_fine(self): pass\n  def test_each(self):\n    \
                 for n in [1, 2, 3]:\n      with self.subTest(n=n): self.assertIn(n, lib.GOOD)";
    let ends = |work| pytest_task("baseline: tolerate", tests, work).reconcile();
    ends("echo 'GOOD = [2, 1]' >lib.py")
        .exits(0)
        .says("still do");
    ends("echo 'GOOD = []' >lib.py").exits(1);
}

/// A project that builds with what Debian has put into `repository`.
pub fn pom(repo: &Repo, repository: &str) -> String {
    let plugins = ["resources", "compiler", "surefire"].map(|name| {
        let version = repo.sh(&format!("ls {repository}/org/apache/maven/plugins/maven-{name}-plugin | grep '^[0-9]' | head -1"));
        format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>")
    });
    format!("<project><modelVersion>4.0.0</modelVersion><groupId>x</groupId><artifactId>sums</artifactId><version>1</version>
<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
<build><plugins>{}</plugins></build></project>", plugins.concat())
}

#[test]
#[ignore = "needs pytest"]
fn a_test_has_the_same_id_in_a_group_of_xdist_and_keeps_what_it_attaches() {
    let test = "import pytest\n@pytest.mark.xdist_group('db')\n@pytest.mark.parametrize('to', ['a@b'])\ndef test_mail(to, tmp_path):
    (tmp_path / 'mail').write_text(to)\n    print(f'[[ATTACHMENT|{tmp_path}/mail]]')\n";
    let repo = project(&[("test_a.py", test)]);
    let tested = repo
        .test("pytest -n 2 --dist loadgroup", 0)
        .gives(&["passed test_a.py::test_mail[a@b]"]);
    let attached = &tested.gate["attachments"][0];
    assert_eq!(attached["test"], "test_a.py::test_mail[a@b]");
    assert_eq!(repo.read(attached["file"].as_str().unwrap()), "a@b");
}
