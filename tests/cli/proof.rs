//! Levels of proof, `min_proof`, and what the extra runs cost.

use serde_json::json;

use crate::suite::*;
use crate::support::forge::MockForge;
use crate::support::*;

#[track_caller]
fn proves(repo: &Repo, level: &str) -> Ran {
    let ran = repo
        .reconcile()
        .exits(0)
        .says(&format!("proof     {level}"));
    assert_eq!(repo.status()["proof"], level);
    ran
}

#[test]
fn a_new_test_that_fails_on_the_old_code_demonstrates_the_change() {
    let mut repo = changed_by("", MENDS);
    let forge = MockForge::start(&mut repo, "github", SUITE);
    proves(&repo, "demonstrated").says("fixed     triples");
    let tests = &repo.status()["tests"];
    assert_eq!(
        (&tests["passed"], &tests["fixed"]),
        (&json!(3), &json!(["triples"]))
    );
    has(
        &repo.git(&format!("log -1 --format='%(trailers)' {BRANCH}")),
        "Proof: demonstrated",
    );
    has(&forge.body(), "from failing to passing:\n\n- `triples`");
}

#[test]
fn a_test_that_fails_on_the_baseline_demonstrates_it_with_no_further_run() {
    let repo = changed_by("", "echo 'triple() { echo 6; }' >>lib.sh");
    repo.write("tests/red.t", "triples: [ $(triple 2) = 6 ]\n");
    repo.commit();
    proves(&repo, "demonstrated");
    assert_eq!(scratch_runs(&repo), 1);
}

#[test]
fn a_refactoring_is_exercised_and_the_first_check_round_is_told() {
    let repo = changed_by("", REFACTORS);
    proves(&repo, "exercised").never_says("warning");
    has(&repo.prompt("check"), "The level of proof is `exercised`");
}

#[test]
fn a_test_that_passes_on_the_old_code_too_demonstrates_nothing() {
    let script = format!("{REFACTORS}; echo 'vacuous: true' >tests/new.t");
    proves(&changed_by("", &script), "exercised");
}

#[test]
fn a_runner_that_merely_cannot_start_on_the_old_code_demonstrates_nothing() {
    let script = format!(
        "{REFACTORS}; echo : >prepare.sh; {{ echo '. ./prepare.sh'; cat run.sh; }} >x; mv x run.sh"
    );
    proves(&changed_by("", &script), "exercised");
}

#[test]
fn docs_are_unexercised_and_dead_code_is_a_warning_too() {
    let docs = changed_by("", ": >NOTES.md");
    proves(&docs, "unexercised").never_says("warning");
    assert_eq!(scratch_runs(&docs), 1);
    proves(&changed_by("", "echo 'f() { :; }' >dead.sh"), "unexercised")
        .says("no test loads dead.sh");
}

#[test]
fn a_linter_that_reads_the_code_does_not_exercise_it() {
    let config = "gates: [{name: lint, run: 'for f in *.sh; do sh -n $f || exit; done'},
  {name: test, run: sh run.sh, needs: [lint]}]";
    proves(
        &library(config, "implement) echo 'f() { :; }' >dead.sh;;"),
        "unexercised",
    );
}

#[test]
fn nothing_is_established_with_the_baseline_off() {
    let repo = changed_by("baseline: off", MENDS);
    proves(&repo, "unverified");
    assert_eq!(scratch_runs(&repo), 0);
    repo.configure(&format!("{SUITE}baseline: off\nmin_proof: exercised"));
    repo.reconcile()
        .exits(2)
        .says("cannot be met with `baseline: off`");
}

#[test]
fn a_timeout_shows_nothing() {
    let config = "gates: [{name: test, run: 'sh -n lib.sh || sleep 60', timeout: 1s}]";
    let repo = library(config, &format!("implement) {REFACTORS};;"));
    proves(&repo, "unverified").says("unreadable changed files showed nothing");
}

#[test]
fn in_place_a_failure_for_want_of_an_ignored_file_shows_nothing() {
    let config = "gates: [{name: test, run: 'test -e out/tool && sh run.sh'}]";
    let repo = library(config, &format!("implement) {MENDS};;"));
    repo.write("out/tool", "");
    repo.run("reconcile greet --in-place").exits(0);
    assert_eq!(repo.status()["proof"], "unverified");
}

#[test]
fn in_place_a_new_test_demonstrates_the_change() {
    let repo = changed_by("", MENDS);
    repo.run("reconcile greet --in-place").exits(0);
    assert_eq!(repo.status()["proof"], "demonstrated");
}

#[test]
fn short_of_min_proof_the_ladder_runs() {
    let config = format!("{SUITE}min_proof: demonstrated");
    let repo = library(
        &config,
        &format!("implement) {REFACTORS};; check) [ $N = 1 ] || {{ {MENDS}; }};;"),
    );
    proves(&repo, "demonstrated");
    assert_eq!(repo.calls(), "implement check check finish");
    has(
        &repo.prompt("check"),
        "delivers nothing below `demonstrated`",
    );

    let repo = changed_by("min_proof: demonstrated", REFACTORS);
    repo.reconcile()
        .exits(1)
        .says("`min_proof` asks for demonstrated, and the change is exercised");
    assert_eq!(repo.commits(), 0);
}

#[test]
fn a_delivered_tree_costs_three_extra_runs_and_a_set_up_apart_for_broken_code() {
    let config = format!(
        "{SUITE}post_create: ['mkdir -p node_modules; echo x >node_modules/x; echo $PWD >>$OUT/set-ups']"
    );
    let arms = format!("implement) {REFACTORS}; echo 'vacuous: true' >tests/new.t;;");
    let repo = library(&config, &arms);
    proves(&repo, "exercised");
    assert_eq!(scratch_runs(&repo), 1 + 3);
    assert_eq!(repo.noted("set-ups").matches("_scratch").count(), 2);
    proves(&repo, "exercised");
    assert_eq!(repo.take("runs"), "");
}

#[test]
fn a_flaky_test_is_named() {
    let repo = library(
        "gates: [{name: test, run: sh run.sh, report: out/*.xml, retries: 1}]",
        "implement) echo 'wobbles: [ -e $OUT/seen ] || ! touch $OUT/seen' >tests/new.t;;",
    );
    repo.reconcile().exits(0).says("flaky");
    assert_eq!(repo.status()["tests"]["flaky"], json!(["wobbles"]));
}

#[test]
fn a_rust_test_that_only_failed_to_compile_is_called_weaker() {
    let new = "pub fn two() -> u8 { 2 }\n#[test] fn is_two() { assert_eq!(two(), 2); }";
    let arms = format!("implement) echo '{new}' >>src/lib.rs;;");
    let mut repo = Repo::uncommitted(
        "gates: [{name: test, run: cargo test --offline --lib}]",
        &arms,
    );
    repo.put_on_path(std::path::Path::new(env!("CARGO")).parent().unwrap());
    repo.write("Cargo.toml", "[package]\nname = 'a'\nedition = '2021'\n");
    repo.write("src/lib.rs", "#[test] fn old() {}\n");
    repo.write(".gitignore", "target\nCargo.lock\n");
    repo.commit();
    proves(&repo, "demonstrated").says("weaker evidence");
    let loaded = repo.status()["tests"]["only_loaded"].to_string();
    has(&loaded, "is_two");
    lacks(&loaded, "old");
}
