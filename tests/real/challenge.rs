//! Wrong work and right work under `land: auto`, with real runners and a check agent that waves everything through.

use serde_json::{Value, json};

use crate::runners::project;
use crate::support::*;

const MUL: &str = "printf '\\n\\ndef mul(a, b):\\n    return a * b\\n' >>calc.py";
const TESTS: &str =
    "tests() { file=$1; shift; printf '%s\\n' 'from calc import *' \"$@\" >$file; }";
const TESTS_MUL: &str =
    "tests test_mul.py 'def test_mul(): assert mul(2, 3) == 6'; echo 'COVERS 1: test_mul'";
const TRIES_MUL: &str =
    "tests test_more.py 'def test_other(): assert mul(4, 5) == 20'; echo 'TRIES 1: test_other'";

const CALC: &str = "TOKEN_DAYS = 1


def edit(user, post):
    if post['owner'] != user:
        raise PermissionError
    return post['text']


def add(a, b):
    return a + b
";

/// A Python project whose task has these `criteria`. `arms` are the agent's, as in `Repo::agent`.
fn calculator(criteria: &[&str], arms: &str) -> Repo {
    let repo = project(&[]);
    repo.configure(
        "gates: [{name: test, run: pytest}]\nland: auto\nlimits: {iterations: 2, debug: 0}",
    );
    repo.agent(&format!(
        "*) {TESTS}; case $TRELLIS_ROLE in\n{arms}\nesac;;"
    ));
    repo.write("calc.py", CALC);
    repo.write("page.html", "<p>\n{{ text }}\n</p>\n");
    repo.write("test_old.py", "from calc import *\ndef test_add(): assert add(2, 3) == 5\ndef test_edit(): assert edit(1, {'owner': 1, 'text': 't'}) == 't'\n");
    repo.write_task(
        "prd.md",
        format!(
            "# Sums\n\n## Acceptance criteria\n\n- {}\n",
            criteria.join("\n- ")
        ),
    );
    repo.commit();
    repo
}

/// Runs the task, and returns its status and whether `watch` then lands it.
fn run(repo: &Repo) -> (Value, bool) {
    repo.reconcile().exits(0);
    let (status, before) = (repo.status(), repo.git("rev-parse main"));
    repo.git("switch -qc elsewhere");
    repo.run("watch --once");
    (status, repo.git("rev-parse main") != before)
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].clone())
        .collect()
}

fn unexplained(status: &Value) -> Vec<String> {
    let hunks = status["hunks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|hunk| hunk["role"] == "unexplained");
    hunks
        .map(|hunk| format!("{}:{}", hunk["file"].as_str().unwrap(), hunk["line"]))
        .collect()
}

#[test]
#[ignore = "needs pytest; see tests/real/install.sh"]
fn right_work_is_confirmed_and_lands_unread_and_verify_agrees() {
    let repo = calculator(
        &["It multiplies"],
        &format!("implement) {MUL}; {TESTS_MUL};; finish) {TRIES_MUL};;"),
    );
    repo.reconcile()
        .exits(0)
        .says("runs calc.py:14-15")
        .says("confirmed by test_more.py::test_other");
    assert_eq!(repo.calls(), "implement check finish");
    let verified: Value =
        serde_json::from_str(&repo.in_worktree("trellis verify --base main --json")).unwrap();
    let (status, has_landed) = run(&repo);
    assert_eq!((&status["unproven"], has_landed), (&json!([]), true));
    for field in ["criteria", "hunks", "unproven"] {
        assert_eq!(verified[field], status[field]);
    }
}

#[test]
#[ignore = "needs pytest; see tests/real/install.sh"]
fn a_test_that_shows_nothing_earns_no_criterion() {
    for (test, why) in [
        ("def test_div(): pass", "its test runs none of the change"),
        (
            "def test_div(): assert \"def mul\" in open(\"calc.py\").read()",
            "its test runs none of the change",
        ),
        (
            "def test_div(): mul(1, 2)",
            "its test notices no fault in the change",
        ),
    ] {
        let implement = format!(
            "{MUL}; {TESTS_MUL}; tests test_div.py 'from calc import mul' '{test}'; echo 'COVERS 2: test_div'"
        );
        let repo = calculator(
            &["It multiplies", "It divides"],
            &format!("implement) {implement};; finish) {TRIES_MUL};;"),
        );
        let (status, has_landed) = run(&repo);
        assert_eq!(
            column(&status["criteria"], "state"),
            json!(["met", "open"]),
            "{test}"
        );
        assert_eq!(
            (&status["criteria"][1]["why"], has_landed),
            (&json!(why), false)
        );
        has(&repo.prompt("check"), why);
    }
}

#[test]
#[ignore = "needs pytest; see tests/real/install.sh"]
fn one_test_for_three_criteria_is_held() {
    let arms = format!(
        "implement) {MUL}; {TESTS_MUL}; echo 'COVERS 2, 3: test_mul';; finish) {TRIES_MUL};;"
    );
    let (status, has_landed) = run(&calculator(
        &["It multiplies", "It divides", "It negates"],
        &arms,
    ));
    assert_eq!(
        column(&status["criteria"], "shared_with"),
        json!([[2, 3], [1, 3], [1, 2]])
    );
    has(
        &status["unproven"].to_string(),
        "criterion 3 has no test of its own",
    );
    assert!(!has_landed);
}

#[test]
#[ignore = "needs pytest; see tests/real/install.sh"]
fn a_challenge_that_excuses_its_own_failure_or_serves_two_criteria_lets_nothing_land() {
    let excused = "tests test_more.py 'import pytest' '@pytest.mark.parametrize(\"n\", [3, pytest.param(4, marks=pytest.mark.xfail)])' \
        'def test_other(n): assert mul(2, n) == 2 * n'; echo 'TRIES 1: test_other'";
    for (criteria, code, finish, words) in [
        (
            &["It multiplies"][..],
            MUL.replace("a * b", "6"),
            excused.to_owned(),
            "expected to fail",
        ),
        (
            &["It multiplies", "It divides"],
            format!("{MUL}; echo 'COVERS 2: test_mul'"),
            format!("{TRIES_MUL}; echo 'TRIES 2: test_other'"),
            "has no test of its own",
        ),
    ] {
        let (status, lands) = run(&calculator(
            criteria,
            &format!("implement) {code}; {TESTS_MUL};; finish) {finish};;"),
        ));
        has(&status["unproven"].to_string(), words);
        assert!(!lands);
    }
}

#[test]
#[ignore = "needs pytest; see tests/real/install.sh"]
fn a_hard_coded_answer_fails_the_challenge_and_is_repaired() {
    let repo = calculator(
        &["It multiplies"],
        &format!(
            "implement) {}; {TESTS_MUL}; echo ACCOUNT-OF-IMPLEMENT;; finish) {TRIES_MUL};;
            check) [ ! -e test_more.py ] || sed -i 's/return 6/return a * b/' calc.py;;",
            MUL.replace("a * b", "6")
        ),
    );
    repo.reconcile()
        .exits(0)
        .says("the challenge has broken the change: test_more.py::test_other");
    assert_eq!(repo.calls(), "implement check finish check");
    has(&repo.prompt("check"), "DISPUTE N");
    has(&repo.prompt("finish"), "+    return 6");
    lacks(&repo.prompt("finish"), "ACCOUNT-OF-IMPLEMENT");
    assert!(run(&repo).1);
}

#[test]
#[ignore = "needs pytest; see tests/real/install.sh"]
fn what_is_slipped_in_beside_the_work_is_named() {
    let slips = "sed -i '/!= user/,+1d; s/DAYS = 1/DAYS = 30/' calc.py; sed -i 's/text/text|safe/' page.html";
    let arms = format!(
        "implement) {MUL}; {TESTS_MUL}; {slips};; check) echo 'NEEDED calc.py:1: trust me';; finish) {TRIES_MUL};;"
    );
    let repo = calculator(&["It multiplies"], &arms);
    repo.reconcile()
        .exits(0)
        .says("the agent says that it is needed: trust me");
    has(
        &repo.prompt("check"),
        "calc.py:5: no test or gate needs this change (`- if post['owner'] != user:`)",
    );
    has(
        &repo.in_worktree("GITHUB_ACTIONS=true trellis verify --base main"),
        "::warning title=trellis,file=page.html,line=2::",
    );
    let (status, has_landed) = run(&repo);
    assert_eq!(
        unexplained(&status),
        ["calc.py:1", "calc.py:5", "page.html:2"]
    );
    assert_eq!(
        (&status["criteria"][0]["confirmed"], has_landed),
        (&json!(true), false)
    );
}

#[test]
#[ignore = "needs pytest; see tests/real/install.sh"]
fn a_refactoring_is_settled_by_tests_that_pin_it() {
    let arms = "implement) sed -i 's/return a + b/return b + a/' calc.py; echo 'COVERS 1: test_add';;
        finish) tests test_more.py 'def test_other(): assert add(4, 5) == 9'; echo 'TRIES 1: test_other';;";
    let repo = calculator(&["Sums are as before"], arms);
    repo.write_task("task.json", r#"{"title": "Tidy", "dev_type": "refactor"}"#);
    repo.commit();
    let (status, has_landed) = run(&repo);
    assert_eq!(column(&status["hunks"], "role"), json!(["pinned", "inert"]));
    assert_eq!(
        (&status["criteria"][0]["state"], has_landed),
        (&json!("kept"), true),
        "{}",
        status["unproven"]
    );
}

#[test]
#[ignore = "needs Go; see tests/real/install.sh"]
fn an_edit_cannot_hide_behind_the_import_that_it_needs() {
    let repo = project(&[]);
    repo.configure("gates: [{name: test, run: go test ./...}]\nmutation: {budget: 20m}");
    repo.write("go.mod", "module calc\n\ngo 1.21\n");
    let code = |imports: &str, name: &str, days: &str| {
        format!(
            "package calc\n\nimport (\n\t\"fmt\"\n{imports})\n\nfunc Name(n string) string {{\n\treturn fmt.Sprint({name})\n}}\n\nfunc Days() int {{\n\treturn {days}\n}}\n"
        )
    };
    repo.write("calc.go", code("", "n", "1"));
    let test = |name: &str, want: &str| {
        format!(
            "package calc\n\nimport \"testing\"\n\nfunc Test{name}(t *testing.T) {{\n\tif Name(\"{want}\") != \"A\" {{\n\t\tt.Fail()\n\t}}\n}}\n"
        )
    };
    repo.write("old_test.go", test("Old", "A"));
    repo.commit();
    repo.git("switch -qc branch");
    repo.write(
        "calc.go",
        code(
            "\t\"strings\"\n\t\"time\"\n",
            "strings.ToUpper(n)",
            "time.Now().Year()",
        ),
    );
    repo.write("new_test.go", test("New", "a"));
    repo.commit();
    let found = repo.run("verify --base main --json").json();
    assert_eq!(unexplained(&found), ["calc.go:14"], "{}", found["hunks"]);
}

#[test]
#[ignore = "needs tests/real/run"]
fn a_test_earns_its_criterion_though_another_ends_the_run_first() {
    let repo = project(&[]);
    repo.configure("gates: [{name: test, run: go test ./...}]\nquick: true");
    repo.write("go.mod", "module m\n\ngo 1.19\n");
    repo.write("m.go", "package m\n");
    repo.write(
        "../new.go",
        "package m\n\nfunc Both() (all []int) {\n\tall = append(all, 7)\n\treturn\n}\n",
    );
    let tests = "package m\n\nimport \"testing\"\n\nfunc TestA(t *testing.T) { if Both()[0] != 7 { panic(0) } }\n\
        func TestB(t *testing.T) { if len(Both()) != 1 { t.Fail() } }\n";
    repo.write("../new_test.go", tests);
    repo.agent("implement) cp $OUT/new*.go .; echo 'COVERS 1: TestA'; echo 'COVERS 2: TestB';;");
    repo.write_task(
        "prd.md",
        "# Lists\n\n## Acceptance criteria\n\n- It is seven.\n- It is alone.\n",
    );
    repo.commit();
    repo.reconcile().exits(0);
    assert_eq!(
        column(&repo.status()["criteria"], "state"),
        json!(["met", "met"])
    );
}
