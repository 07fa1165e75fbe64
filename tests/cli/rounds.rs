//! The phases, the ladder and its caps.

use serde_json::json;

use crate::support::*;

#[test]
fn a_task_becomes_one_verified_commit() {
    let repo = Repo::new(GATE, WORKS);
    repo.add_task(
        TASK,
        json!({"dev_type": "bugfix", "scope": ["api", "db"], "extra": {"z": 1, "a": "é"}}),
    );
    repo.reconcile()
        .exits(0)
        .says("Not all proven: 01-01-greet")
        .says("trellis land");
    assert_eq!(repo.calls(), "implement check finish");
    assert_eq!(
        repo.git(&format!("log --format=%s main..{BRANCH}")),
        "fix(api,db): greet"
    );
    assert_eq!(repo.delivered(), "value");
    assert_eq!(
        repo.status()["tree"],
        repo.git(&format!("rev-parse {BRANCH}^{{tree}}"))
    );
    let task = repo.task_json();
    assert_eq!(
        (&task["status"], &task["current_phase"], &task["branch"]),
        (&json!("review"), &json!(4), &json!(BRANCH))
    );
    assert_eq!(task["commit"], repo.git(&format!("rev-parse {BRANCH}")));
    assert!(task.to_string().starts_with(
        r#"{"title":"Greet","status":"review","dev_type":"bugfix","scope":["api","db"],"extra":{"z":1,"a":"é"}"#
    ));
}

#[test]
fn an_agents_word_is_no_pass() {
    let repo = Repo::new(
        GATE,
        "*) echo x >>notes; echo 'All tests pass. ALL_CHECKS_FINISH';;",
    );
    repo.reconcile()
        .exits(1)
        .says("Out of rounds")
        .says("trellis retry");
    assert_eq!(
        repo.calls(),
        "implement check check check check check debug"
    );
    assert_eq!(repo.commits(), 0);
}

#[test]
fn what_finish_breaks_is_repaired_before_delivery() {
    let repo = Repo::new(
        GATE,
        "implement) echo good >value;; finish) echo oops >value;; check) echo good $N >value;;",
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check finish check");
    assert_eq!(repo.git(&format!("show {BRANCH}:value")), "good 2");
}

#[test]
fn no_change_is_not_delivered_and_retry_implements_again() {
    let repo = Repo::new(
        "gates: [{run: 'true'}]",
        "implement) grep -q 'try harder' $OUT/prompt-implement && echo new >file; true;;",
    );
    repo.reconcile().exits(1).says("Nothing changed");
    assert_eq!(
        (repo.calls().as_str(), repo.commits()),
        ("implement check", 0)
    );
    repo.run("retry greet -m 'try harder'").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "file");
}

#[test]
fn success_in_the_last_round_is_success() {
    let repo = Repo::new(
        &format!("{GATE}limits: {{iterations: 3}}"),
        "check) echo $N >value; [ $N != 3 ] || echo good >value;;",
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check check check finish");
    assert_eq!(repo.status()["iterations"], 3);
}

/// The same words each round, but a new tree, is progress.
#[test]
fn the_caps_hold_however_often_the_command_is_run() {
    let repo = Repo::new(
        &format!("{GATE}limits: {{iterations: 3}}"),
        "*) echo more >>value; echo 'the same summary';;",
    );
    for _ in 0..3 {
        repo.reconcile().exits(1).says("Out of rounds");
    }
    assert_eq!(repo.calls(), "implement check check check debug");
    has(&repo.prompt("debug"), "These rounds have had a go");
    repo.run("retry greet").exits(0);
    repo.reconcile().exits(1);
    assert_eq!(repo.calls(), "check check check debug");
}

#[test]
fn the_same_failure_on_the_same_tree_goes_to_debug_early() {
    let repo = Repo::new(
        GATE,
        "implement) echo worse >value;; debug) echo good >value;;",
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check check debug finish");
    assert_eq!(
        repo.take("gates"),
        "test test test test test",
        "the baseline, and one run after implement and after each round"
    );
}

#[test]
fn the_first_round_starts_with_the_failure_in_hand() {
    let repo = Repo::new(
        "gates: [{name: unit, run: 'grep good value || { echo WHY; exit 7; }'}]",
        "implement) echo x >new;; check) echo good >value;;",
    );
    repo.reconcile().exits(0);
    let prompt = repo.prompt("check");
    for part in [
        "## Failing gate: unit",
        "$ grep good value",
        "exit 7",
        "    WHY",
        "    A new",
    ] {
        has(&prompt, part);
    }
    let log = prompt
        .split("The full output is in ")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap();
    assert_eq!(repo.read(log), "WHY\n");
}

#[test]
fn rounds_are_spaced_by_a_growing_backoff() {
    let repo = Repo::new(
        &format!("{GATE}backoff: {{initial: 1h, max: 9h}}"),
        "*) echo more >>value;;",
    );
    let mut run = repo.spawn("reconcile greet");
    eventually("the backoff", || {
        repo.noted("stderr")
            .contains("backoff before check round 2/5")
    });
    has(&repo.noted("stderr"), "waiting 59m");
    run.signal("INT");
    assert_eq!(
        (run.wait(), repo.calls().as_str()),
        (130, "implement check")
    );
}

#[test]
fn a_blocked_line_stalls_with_the_agents_words() {
    let repo = Repo::new(
        GATE,
        "implement) echo good >value; echo 'Nothing was blocked.';; finish) echo '**BLOCKED:** no API key';;",
    );
    repo.reconcile()
        .exits(1)
        .says("Needs an answer")
        .says("the agent says: no API key");
    repo.reconcile().exits(1);
    assert_eq!(
        (repo.calls().as_str(), repo.commits()),
        ("implement check finish", 0)
    );
}

#[test]
fn crashes_and_timeouts_cost_attempts() {
    let config = format!("{GATE}limits: {{iterations: 2}}\nphases: {{implement: {{timeout: 1s}}}}");
    let repo = Repo::new(&config, "implement) [ $N = 1 ] && exit 9; sleep 600;;");
    repo.reconcile()
        .exits(1)
        .says("The agent failed")
        .says("timed out after 1s");
    assert_eq!(repo.calls(), "implement implement");
    has(&repo.prompt("implement"), "ended early (exit 9)");
}

#[test]
fn custom_phases_and_their_agents_run_in_graph_order() {
    let config = format!(
        "{GATE}agents:\n  script: {{command: [../agent.sh]}}\n  other: {{extends: script, env: {{WHO: other}}}}\n\
         phases:\n  finish: null\n  docs: {{role: implement, needs: [gen], agent: other, prompt: WRITE-DOCS}}\n  \
         gen: {{run: 'echo $TRELLIS_PHASE >generated', needs: [check]}}"
    );
    let repo = Repo::new(
        &config,
        "implement) echo good >value; echo $TRELLIS_PHASE:$WHO >>$OUT/who;;",
    );
    repo.reconcile().exits(0);
    assert_eq!(
        (repo.noted("who").as_str(), repo.delivered().as_str()),
        ("implement: docs:other", "generated value")
    );
    has(&repo.prompt("implement"), "WRITE-DOCS");
    assert_eq!(repo.commits(), 1);
}

#[test]
fn next_action_is_the_graph_and_cannot_skip_the_gates() {
    let repo = Repo::new(
        GATE,
        "implement) echo worse >value;; check) echo good >value;;",
    );
    repo.add_task(
        TASK,
        json!({"next_action": [{"phase": 2, "action": "create-pr"}, {"phase": 1, "action": "implement"}]}),
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check");
    repo.add_task(
        "01-02-odd",
        json!({"next_action": [{"phase": 1, "action": "brainstorm"}]}),
    );
    repo.run("reconcile odd")
        .exits(2)
        .says("task.json:7: `next_action` names `brainstorm`");
}

#[test]
fn until_stops_after_a_phase() {
    let repo = Repo::new(GATE, WORKS);
    repo.run("reconcile greet --until implment")
        .exits(2)
        .says("did you mean `implement`");
    repo.run("reconcile greet --until implement")
        .exits(0)
        .says("as asked");
    assert_eq!(repo.calls(), "implement");
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "check finish");
}

#[test]
fn one_controller_holds_a_task_and_ctrl_c_leaves_it_resumable() {
    let arms = "implement) [ -e $OUT/pid ] || { sleep 600 & echo $! >$OUT/pid; wait; }; echo good >value;;";
    let repo = Repo::new(&format!("{GATE}limits: {{iterations: 1}}"), arms);
    let mut first = repo.spawn("reconcile greet");
    repo.wait_for("pid");
    repo.reconcile().exits(3).says("another trellis is working");
    assert_eq!(repo.status()["state"], "Reconciling");
    first.signal("INT");
    assert_eq!(first.wait(), 130);
    repo.try_sh("kill -0 $(cat $OUT/pid)").exits(1);
    repo.reconcile().exits(0);
}
