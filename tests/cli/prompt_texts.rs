//! The prompt of each kind of round, word for word, so that a reviewer reads what an agent reads.
//! `INSTA_UPDATE=always cargo test prompt_texts` records them anew.

use serde_json::json;

use crate::suite::*;
use crate::support::cases::with_script_tests;
use crate::support::forge::{MockForge, Run};
use crate::support::*;
use crate::transcripts::matches_snapshot;

const TESTS: &str = "echo 'triples: [ $(triple 2) = 6 ]' >tests/new.t; echo 'COVERS 1: triples'; echo 'MANUAL 2: by eye'";
const CODE: &str = "echo 'triple() { echo $(($1 * 3)); }' >>lib.sh";

/// The latest prompt that `role` was given.
#[track_caller]
fn reads(name: &str, repo: &Repo, role: &str) {
    matches_snapshot(&format!("prompt_{name}"), repo, &repo.prompt(role));
}

#[test]
fn a_feature_is_built_reviewed_finished_and_followed_up() {
    let work = format!(
        "implement) {MENDS}; echo 'It triples now.'; echo 'COVERS 1: triples'; echo 'COVERS 2: tripels';;"
    );
    let repo = with_criteria("post_create: ['true']", &work);
    repo.reconcile().exits(0);
    reads("build", &repo, "implement");
    reads("review", &repo, "check");
    reads("finish", &repo, "finish");
    repo.agent(&format!("implement) {HALVES};;"));
    repo.run("revise greet -m 'Halve too'").exits(0);
    reads("follow_up", &repo, "implement");
    lacks(&repo.prompt("finish"), "What went wrong");
}

#[test]
fn a_challenge_goes_to_check_if_it_fails_and_back_to_finish_if_it_is_faulty() {
    let work = format!("implement) {MENDS}; echo 'COVERS 1: triples';;");
    let fails =
        "finish) echo 'halves-8: [ \"$(half 8)\" = 4 ]' >tests/more.t; echo 'TRIES 2: halves-8';;";
    let repo = with_criteria("", &format!("{work} {fails}"));
    repo.reconcile();
    reads("challenge", &repo, "check");

    let repo = with_criteria("", &format!("{work} finish) echo 'TRIES 1: nowhere';;"));
    repo.reconcile().exits(0);
    reads("rewrite", &repo, "finish");
}

#[test]
fn a_refactoring_is_asked_for_tests_that_pin_it() {
    let repo = library(
        &format!("{SUITE}quick: true"),
        &format!("implement) {REFACTORS};;"),
    );
    repo.add_task(TASK, json!({"dev_type": "refactor"}));
    repo.write_task(
        "prd.md",
        "# Tidy\n\n## Acceptance criteria\n\n- It doubles (unchanged)\n",
    );
    repo.reconcile().exits(0);
    reads("refactoring", &repo, "implement");
}

#[test]
fn first_tests_are_written_sent_back_and_shown_to_the_next_agent() {
    let arms = format!(
        "test) [ $N = 1 ] && cp $OUT/prompt-test $OUT/prompt-first || {{ {TESTS}; }};; implement) {CODE};;"
    );
    let repo = with_criteria("tests_first: true\nquick: true", &arms);
    repo.reconcile().exits(0);
    reads("tests", &repo, "first");
    reads("tests_again", &repo, "test");
    reads("after_tests", &repo, "implement");
    repo.agent("test) echo 'BLOCKED: enough';;");
    repo.run("revise greet -m 'Negate too'").exits(1);
    reads("tests_for_follow_up", &repo, "test");
}

#[test]
fn a_failure_is_repaired_and_leaves_a_lesson() {
    let repo = with_criteria("", &format!("implement) {BREAKS};; check) {REFACTORS};;"));
    repo.reconcile().exits(0);
    reads("repair", &repo, "check");
    reads("lesson", &repo, "finish");
}

#[test]
fn a_change_falls_short_is_held_or_is_refused_by_a_hook() {
    let repo = changed_by("quick: true\nmin_proof: demonstrated", REFACTORS);
    repo.reconcile().exits(1);
    reads("shortfall", &repo, "check");

    let repo = changed_by(
        "quick: true",
        &format!("{BREAKS}; echo 'loads: true' >tests/old.t"),
    );
    repo.reconcile().exits(3);
    reads("held", &repo, "check");

    let repo = changed_by("quick: true", MENDS);
    repo.script(".git/hooks/pre-commit", "echo 'lib.sh: too long'; exit 1");
    repo.reconcile().exits(1);
    reads("hook", &repo, "check");
}

#[test]
fn a_conflict_and_feedback_have_their_own() {
    let repo = Repo::new(GATE, "implement|check) echo good >value;;");
    repo.reconcile().exits(0);
    repo.write("value", "theirs\n");
    repo.git("commit -qm theirs value");
    repo.reconcile().exits(0);
    reads("conflict", &repo, "check");

    let mut repo = Repo::new(
        "",
        "implement) echo good >value;; check) echo more >>value;;",
    );
    let forge = MockForge::start(&mut repo, "github", &format!("{GATE}quick: true"));
    repo.reconcile().exits(0);
    let head = repo.git(&format!("rev-parse {BRANCH}"));
    forge.world(|world| world.runs.push(Run::new(&head, "failure")));
    repo.reconcile();
    reads("feedback", &repo, "check");
}

#[test]
fn a_part_gets_its_own_criteria_and_the_whole_the_rest() {
    let arms = r#""implement store") build store 1; echo 'It is stored.';; "implement api") build api 1;; "implement "*) build page 3;;"#;
    let repo = with_script_tests("", arms);
    repo.write_task("parts.yaml", "- {slug: store, criteria: [2]}\n- {slug: api, criteria: [1], needs: [store], requirement: Keep them.}\n");
    repo.write_task(
        "implement.jsonl",
        r#"{"file": "run.sh", "reason": "The runner"}"#,
    );
    repo.write_task("research/notes.md", "What research has found.\n");
    repo.reconcile().exits(0);
    matches_snapshot("prompt_part", &repo, &repo.read("../last-api"));
    matches_snapshot(
        "prompt_remainder",
        &repo,
        &repo.read(&format!("../last-{TASK}")),
    );
}

#[test]
fn a_line_that_cannot_be_read_is_asked_about() {
    let repo = with_criteria(
        "quick: true",
        &format!("implement) {MENDS}; echo 'COVERS the first: triples';;"),
    );
    repo.reconcile().exits(0);
    reads("reword", &repo, "implement");
}
