//! `approve`, `retry` and `suspend`, also while another process runs the task.

use crate::support::*;

/// An agent that stays in its first run until it is told to go on.
const LINGERS: &str =
    "implement) echo $$ >$OUT/in; until test -e $OUT/go; do sleep .05; done; echo good >value;;";

#[test]
fn each_phase_is_approved_in_turn() {
    let phases = "phases: {create-pr: {approval: true}, deploy: {run: 'echo x >>$OUT/deployed', needs: [create-pr], approval: true}}";
    let repo = Repo::new(&format!("{GATE}{phases}"), WORKS);
    repo.reconcile().exits(3).says("create-pr waits");
    repo.run("approve greet").exits(0).says("for create-pr");
    repo.reconcile().exits(3).says("deploy waits");
    assert_eq!(repo.noted("deployed"), "");
    repo.run("approve greet").exits(0).says("for deploy");
    repo.reconcile().exits(0);
    assert_eq!(repo.noted("deployed"), "x");
}

#[test]
fn suspend_stops_the_agent_of_a_foreground_run_and_costs_no_attempt() {
    let repo = Repo::new(&format!("{GATE}limits: {{iterations: 1}}"), LINGERS);
    let mut run = repo.spawn("reconcile greet");
    repo.wait_for("in");
    repo.run("suspend greet").exits(0).says("suspended");
    assert_ne!(repo.try_sh("kill -0 $(cat $OUT/in)").code, 0);
    assert_eq!(run.wait(), 3);
    repo.write("../go", "");
    repo.run("resume greet").exits(0);
    repo.reconcile().exits(0);
}

#[test]
fn retry_reaches_a_running_task_however_often_it_is_asked() {
    let repo = Repo::new(&format!("{GATE}limits: {{iterations: 1}}"), LINGERS);
    let mut run = repo.spawn("reconcile greet");
    repo.wait_for("in");
    for hint in ["FIRST", "SECOND", "HINT"] {
        repo.run(&format!("retry greet -m {hint}"))
            .exits(0)
            .says("next step");
    }
    repo.run("approve greet").exits(2).says("still changing");
    repo.write("../go", "");
    assert_eq!(run.wait(), 0);
    has(&repo.prompt("check"), "HINT");
}

#[test]
fn retry_ends_the_backoff_of_a_running_task() {
    let arms = "implement) echo x >new;; check) grep -q HINT $OUT/prompt-check && echo good >value; true;;";
    let repo = Repo::new(&format!("{GATE}backoff: {{initial: 1h, max: 1h}}"), arms);
    let mut run = repo.spawn("reconcile greet");
    eventually("the pause", || repo.noted("stderr").contains("waiting"));
    repo.run("retry greet -m HINT").exits(0);
    assert_eq!(run.wait(), 0);
}

#[test]
fn events_are_numbered_across_commands_and_carry_their_counts() {
    let repo = Repo::new(GATE, WORKS);
    repo.run("reconcile greet --until implement").exits(0);
    repo.run("retry greet").exits(0);
    repo.reconcile().exits(0);
    let log = repo.run("logs greet --json").exits(0).stdout;
    let events: Vec<serde_json::Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    let numbers: Vec<u64> = events
        .iter()
        .map(|event| event["seq"].as_u64().unwrap())
        .collect();
    assert_eq!(numbers, Vec::from_iter(1..=events.len() as u64));
    let run = events
        .iter()
        .find(|event| event["event"] == "run_started")
        .unwrap();
    assert_eq!(run["count"], serde_json::json!({"number": 1, "cap": 5}));
    assert_eq!(events.last().unwrap()["reason"], "Verified");
}
