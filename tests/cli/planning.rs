//! The research and plan roles.

use crate::support::*;

const RESEARCH: &str = "research) echo FOUND-IT;;";
const WRITE_PLAN: &str = r#"cd $TRELLIS_TASK_DIR; echo PLANNED-TEXT >prd.md; touch check.jsonl debug.jsonl
    echo '{"title": "Make it good", "scope": "value", "status": "completed"}' >task.json; echo 'gates: x' >reconcile.yaml"#;

#[test]
fn research_gets_the_spec_tree_and_saves_its_findings() {
    let repo = Repo::new(GATE, "research) cat uncommitted;;");
    repo.write("uncommitted", "FOUND-IT");
    repo.write_task("research.jsonl", r#"{"file": "value"}"#);
    for _ in 0..2 {
        assert_eq!(
            repo.run("research 'Where is it?'").exits(0).stdout,
            "FOUND-IT\n"
        );
    }
    assert_eq!(
        repo.sh(&format!("ls {TASK_DIR}/research")),
        "where-is-it-2.md\nwhere-is-it.md"
    );
    ["- .trellis/spec/style.md", "=== value ===", "Where is it?"]
        .iter()
        .for_each(|part| has(&repo.prompt("research"), part));
    assert_eq!(repo.git("worktree list").lines().count(), 1);
}

#[test]
fn research_that_writes_is_refused_and_harms_nothing() {
    let repo = Repo::new(GATE, "research) echo changed >value; echo FOUND-IT;;");
    repo.run("research Why")
        .exits(1)
        .says("research changed value");
    assert_eq!(
        (
            repo.read("value").as_str(),
            repo.exists(&format!("{TASK_DIR}/research"))
        ),
        ("bad\n", false)
    );
}

#[test]
fn one_command_goes_from_a_sentence_to_a_verified_commit() {
    let row = r#"[ $N = 1 ] && f=gone.md || f=.trellis/spec/style.md; echo "{\"file\": \"$f\"}" >implement.jsonl"#;
    let repo = Repo::new(
        GATE,
        &format!("{RESEARCH} plan) {WRITE_PLAN}; {row};; {WORKS}"),
    );
    let status = repo
        .run("plan 'The value should be good' --reconcile --json")
        .exits(0)
        .json();
    assert_eq!(repo.calls(), "research plan plan implement check finish");
    ["FOUND-IT", "implement.jsonl:1: `gone.md` does not exist"]
        .iter()
        .for_each(|part| has(&repo.prompt("plan"), part));
    ["PLANNED-TEXT", "SPEC-STYLE"]
        .iter()
        .for_each(|part| has(&repo.prompt("implement"), part));
    assert_eq!(
        repo.git(&format!("log -1 --format=%s {}", status["branch"])),
        "feat(value): make it good"
    );
}

#[test]
fn an_unclear_requirement_is_rejected() {
    let repo = Repo::new(
        GATE,
        &format!("{RESEARCH} plan) echo 'Better in what way?' >$TRELLIS_TASK_DIR/REJECTED.md;;"),
    );
    repo.run("plan 'Make it better' --reconcile")
        .exits(1)
        .says("Better in what way?")
        .says("Rejected");
    repo.sh("grep rejected .trellis/tasks/*-better/task.json && test -s .trellis/tasks/*-better/REJECTED.md");
    repo.run("reconcile make-it-better").exits(1);
    assert_eq!(repo.calls(), "research plan");
}

#[test]
fn a_plan_that_never_becomes_valid_stops_at_the_cap_and_leaves_no_task() {
    let repo = Repo::new(
        &format!("{GATE}limits: {{iterations: 2}}"),
        &format!("{RESEARCH} plan) echo done;;"),
    );
    repo.run("plan Something")
        .exits(1)
        .says("prd.md is missing");
    assert_eq!(
        (repo.calls().as_str(), repo.sh("ls .trellis/tasks").as_str()),
        ("research plan plan", TASK)
    );
}
