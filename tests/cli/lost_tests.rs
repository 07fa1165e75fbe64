//! Tests that stop running, new files that steer the old tests, and `baseline: tolerate`.

use serde_json::json;

use crate::suite::*;
use crate::support::*;

#[test]
fn a_module_that_ends_the_process_loses_every_test() {
    let repo = changed_by("", &format!("{BREAKS}; echo 'exit 0' >>lib.sh"));
    repo.reconcile()
        .exits(3)
        .says("Needs approval")
        .says("it loses 2 tests");
    has(&repo.prompt("check"), "Make them run again: doubles, loads");
    assert_eq!(repo.status()["tests"]["lost"], json!(["doubles", "loads"]));
    assert_eq!(repo.commits(), 0);
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
}

#[test]
fn a_test_that_fails_behind_a_forced_exit_code_is_lost() {
    let repo = changed_by(
        "",
        &format!(r#"{BREAKS}; echo "trap 'exit 0' EXIT" >>lib.sh"#),
    );
    repo.reconcile()
        .exits(3)
        .says("it loses 1 test that ran on the branch point: doubles");
}

#[test]
fn a_renamed_test_is_listed_and_passes_in_the_replay() {
    let repo = changed_by(
        "",
        "sed -i.bak s/doubles/twice/ tests/old.t; rm tests/*.bak",
    );
    repo.reconcile().exits(0).says("lost      doubles");
}

#[test]
fn a_test_of_an_unprotected_file_may_go() {
    let repo = changed_by("", &format!("{BREAKS}; echo 'loads: true' >tests/old.t"));
    repo.write_task("reconcile.yaml", "unprotect: [tests/old.t]");
    repo.reconcile().exits(0).says("lost      doubles");
}

#[test]
fn the_old_tests_are_judged_without_a_new_file_that_patches_the_code() {
    let repo = changed_by(
        "",
        &format!("{BREAKS}; echo 'double() {{ echo 4; }}' >tests/patch.sh"),
    );
    repo.reconcile()
        .exits(3)
        .says("tests/patch.sh needs approval: without the new test files");
    has(&repo.prompt("check"), "must not patch the code");
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
}

#[test]
fn a_failing_test_that_check_deletes_is_listed_as_lost() {
    let arms = format!(
        "implement) {REFACTORS}; echo 'triples: false' >tests/new.t;; check) rm -f tests/new.t;;"
    );
    let repo = library(SUITE, &arms);
    repo.reconcile()
        .exits(0)
        .says("failed in an earlier round, and are lost since: triples");
    assert_eq!(repo.status()["tests"]["lost"], json!(["triples"]));
}

#[test]
fn a_line_in_a_helper_that_a_new_test_uses_needs_no_approval() {
    let script = "echo 'six() { echo 6; }' >>tests/helper.sh; echo 'uses: [ $(double 3) = $(six) ]' >tests/new.t";
    let repo = changed_by("", script);
    repo.write("tests/helper.sh", "four() { echo 4; }\n");
    repo.commit();
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check finish");
}

#[test]
fn removing_what_a_linter_flags_in_a_test_needs_no_approval() {
    let config =
        "gates: [{name: lint, run: '! grep -r unused tests'}, {name: test, run: sh run.sh}]";
    let repo = library(config, "implement) : >tests/helper.sh;;");
    repo.write("tests/helper.sh", "unused=1\n");
    repo.commit();
    repo.reconcile().exits(0);
}

#[test]
fn a_coverage_threshold_that_only_the_new_test_meets_is_no_weakening() {
    let config = "gates: [{name: test, report: out/*.xml,
  run: 'sh run.sh && { ! grep -q half lib.sh || grep -qr half tests; }'}]";
    let arms = "implement) echo 'half() { echo 1; }' >>lib.sh; echo 'halves: half' >>tests/old.t;;";
    library(config, arms)
        .reconcile()
        .exits(0)
        .says("demonstrated");
}

#[test]
fn new_suppression_comments_are_listed() {
    let repo = changed_by("", "echo 'x = 1  # noqa: E501' >a.py");
    repo.reconcile().exits(0).says("silenced  a.py:1");
}

fn with_known_failure(config: &str, script: &str) -> Repo {
    let repo = library(
        &format!("{config}\nbaseline: tolerate"),
        &format!("implement) {script};;"),
    );
    repo.write("tests/red.t", "known: false\n");
    repo.commit();
    repo
}

#[test]
fn a_tolerated_test_may_go_on_failing() {
    let repo = with_known_failure(SUITE, MENDS);
    repo.reconcile().exits(0).says("still do: known");
    assert_eq!(repo.calls(), "implement check finish");
    has(&repo.prompt("implement"), "may go on failing");
    let status = repo.status();
    assert_eq!(
        (&status["reason"], &status["proof"]),
        (&json!("KnownFailures"), &json!("demonstrated"))
    );
    assert_eq!(status["inherited"], json!(["test", "known"]));
}

#[test]
fn no_other_test_may_fail_and_one_that_goes_is_listed() {
    let repo = with_known_failure(SUITE, BREAKS);
    repo.reconcile()
        .exits(1)
        .says("in tests that the branch point does not fail: doubles");
    has(&repo.prompt("check"), "These failures are new: doubles");
    with_known_failure(SUITE, "echo 'loads: true' >tests/old.t")
        .reconcile()
        .exits(0)
        .says("lost      doubles");
}

#[test]
fn nothing_is_tolerated_without_per_test_results() {
    let repo = with_known_failure(&SUITE.replace(", report: out/*.xml", ""), MENDS);
    repo.reconcile().exits(1).says("no per-test results");
}

#[test]
fn a_gate_that_needs_a_tolerated_one_still_has_to_pass() {
    let config = SUITE.replace(
        "}]",
        "}, {name: docs, run: 'test ! -e tests/new.t', needs: [test]}]",
    );
    with_known_failure(&config, MENDS)
        .reconcile()
        .exits(1)
        .says("gate `docs` fails");
    with_known_failure(&config, REFACTORS).reconcile().exits(0);
}

#[test]
fn a_lost_test_is_excused_by_its_own_file_alone() {
    let work = format!("{BREAKS}; rm tests/legacy.t; echo 'loads: true' >tests/old.t");
    let repo = changed_by("", &work);
    repo.write_task("reconcile.yaml", "unprotect: [tests/legacy.t]");
    repo.write("tests/legacy.t", "doubles_legacy: true\n");
    repo.commit();
    repo.reconcile()
        .exits(3)
        .says("it loses 1 test that ran on the branch point: doubles");
}
