//! One agent writes failing tests, and another the code.

use crate::suite::*;
use crate::support::*;

const TESTS: &str =
    "printf '%s\\n' 'triples: [ $(triple 2) = 6 ]' 'halves: [ $(half 4) = 2 ]' >tests/new.t
    echo 'COVERS 1: triples'; echo 'COVERS 2: halves'";
const CODE: &str = "echo 'triple() { echo $(($1 * 3)); }; half() { echo $(($1 / 2)); }' >>lib.sh";

fn project(config: &str, test: &str, implement: &str) -> Repo {
    let config = format!("tests_first: true\nquick: true\n{config}");
    with_criteria(&config, &format!("test) {test};; implement) {implement};;"))
}

#[test]
fn the_tests_come_first_and_their_ties_stand() {
    let repo = with_criteria("", &format!("test) {TESTS};; implement) {CODE};;"));
    repo.run("reconcile greet --tests-first").exits(0);
    assert_eq!(
        (repo.calls().as_str(), states(&repo).as_str()),
        ("test implement check finish", "met met")
    );
    has(&repo.prompt("test"), "Write only tests");
    has(&repo.prompt("implement"), "DISPUTE N");
}

#[test]
fn an_agent_that_writes_code_or_tests_that_pass_is_sent_back() {
    for (work, why) in [
        (format!("{TESTS}; {CODE}"), "these are code: lib.sh"),
        (
            format!("{TESTS}; echo 'idle: true' >tests/idle.t"),
            "these tests pass on the old code, so they show nothing: idle",
        ),
        ("true".to_owned(), "no test was written"),
    ] {
        let repo = project("", &work, CODE);
        repo.reconcile().exits(1).says(why);
        assert_eq!(repo.calls(), "test test");
        has(&repo.prompt("test"), why);
    }
}

#[test]
fn a_setting_that_silences_a_first_test_is_held_whether_or_not_that_would_pass() {
    for code in ["echo 'triple() { echo 6; }' >>lib.sh", CODE] {
        let repo = project(
            "",
            TESTS,
            &format!("{code}; echo 'collect_ignore = [\"tests/new.t\"]' >conftest.py"),
        );
        let runner = repo
            .read("run.sh")
            .replace("    while", "    grep -qs $file conftest.py || while");
        repo.write("run.sh", runner);
        repo.commit();
        repo.reconcile()
            .exits(3)
            .says("the change to conftest.py needs approval");
    }
}

#[test]
fn the_test_role_may_say_that_a_criterion_only_has_to_stay() {
    let repo = project(
        "criteria: require",
        &format!("{TESTS} >/dev/null; echo 'COVERS 2: doubles (unchanged)'"),
        CODE,
    );
    repo.reconcile().exits(0).says("2 of 2 settled");
    assert_eq!(states(&repo), "met kept");
    repo.in_worktree("trellis verify --base main");
}

#[test]
fn a_person_can_read_the_tests_before_any_code_is_written() {
    let repo = project("phases: {test: {approval: true}}", TESTS, CODE);
    repo.reconcile()
        .exits(3)
        .says("Needs approval")
        .says("+halves:");
    assert_eq!(repo.calls(), "test");
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement");
}

#[test]
fn implement_cannot_weaken_them() {
    let repo = project(
        "",
        TESTS,
        &format!(
            "{}; echo 'halves: true' >>tests/new.t; sed -i.old 2d tests/new.t; rm tests/*.old",
            MENDS.split("; echo 'triples").next().unwrap()
        ),
    );
    repo.reconcile()
        .exits(3)
        .says("Needs approval")
        .says("as they were first written")
        .says("-halves: [");
    assert_eq!(repo.commits(), 0);
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
}

#[test]
fn a_dispute_waits_for_a_person_who_can_rule_either_way() {
    for (ruling, told) in [
        ("approve greet", "You are right"),
        ("retry greet -m 'It stands'", "It stands"),
    ] {
        let implement = format!(
            "if grep -q 'that you disputed' $OUT/prompt-implement; then {CODE}; else echo 'DISPUTE 2: it wants 2'; fi"
        );
        let repo = project("", TESTS, &implement);
        repo.reconcile()
            .exits(3)
            .says("Disputes a test")
            .says("criterion 2: it wants 2");
        repo.run("report").says("Disputes a test");
        repo.run(ruling).exits(0);
        repo.reconcile().exits(0);
        assert_eq!(repo.calls(), "test implement implement");
        has(&repo.prompt("implement"), told);
        lacks(&repo.prompt("implement"), "DISPUTE N");
    }
}

#[test]
fn a_follow_up_gets_its_tests_first_too() {
    let repo = project("", TESTS, CODE);
    repo.reconcile().exits(0);
    repo.agent("test) echo 'negates: [ $(negate 1) = -1 ]' >tests/more.t; echo 'COVERS 3: negates';; implement) echo 'negate() { echo -$1; }' >>lib.sh;;");
    repo.calls();
    repo.run("revise greet -m Negate").exits(0);
    assert_eq!(
        (repo.calls().as_str(), states(&repo).as_str()),
        ("test implement", "met met met")
    );
}
