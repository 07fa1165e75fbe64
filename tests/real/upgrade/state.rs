//! The release leaves a task in each state, and today's binary carries it on.

use std::process::Stdio;

use serde_json::Value;

use super::{released, released_command};
use crate::support::forge::MockForge;
use crate::support::*;

const STATE: &str = ".trellis/.runtime/reconcile/01-01-greet/state.json";

/// Runs the release, and checks that today's binary reads all that it left as the release itself does.
#[track_caller]
fn left_by_release(repo: &Repo, args: &str, code: i32) {
    released(repo, args).exits(code);
    assert_same_status(repo);
    repo.calls();
}

#[track_caller]
fn assert_same_status(repo: &Repo) {
    assert_eq!(repo.json(STATE)["version"], 1);
    let stored = repo.read(STATE);
    let then = released(repo, "status greet --json").json();
    assert_holds(&repo.status(), &then, "status");
    assert_eq!(
        repo.run("logs greet").stdout,
        released(repo, "logs greet").stdout
    );
    assert_eq!(repo.read(STATE), stored, "reading changes nothing");
}

#[track_caller]
fn assert_holds(now: &Value, then: &Value, path: &str) {
    match then {
        Value::Object(fields) => {
            // A condition that has just changed has the time of the look. A message is for people, and may be reworded.
            for (key, value) in fields {
                if key == "lastTransitionTime" || key == "message" {
                    assert_eq!(now[key].is_string(), value.is_string(), "{path}.{key}");
                    continue;
                }
                assert_holds(&now[key], value, &format!("{path}.{key}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().unwrap().len(), items.len(), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_holds(&now[index], item, &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(now, then, "{path}"),
    }
}

#[test]
#[ignore = "builds the released commit"]
fn half_done() {
    let repo = Repo::new(GATE, "implement) echo good >value; echo x >new;;");
    left_by_release(&repo, "reconcile greet --until implement", 0);
    repo.sh(&format!("rm -rf {}", repo.worktree()));
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "check finish");
    assert_eq!(repo.delivered(), "new value");
    assert_eq!(repo.status()["runs"].as_array().unwrap().len(), 3);
}

#[test]
#[ignore = "builds the released commit"]
fn killed_during_a_run() {
    let arms = "implement) echo x >new;;
        check) [ $N = 1 ] && { echo x >half; echo $$ >$OUT/pid; exec sleep 600; }; echo good >value;;";
    let repo = Repo::new(GATE, arms);
    let mut command = released_command(&repo, "reconcile greet");
    let mut run = Background(
        command
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap(),
    );
    repo.wait_for("pid");
    run.signal("KILL");
    run.wait();
    assert_same_status(&repo);
    repo.calls();
    repo.reconcile().exits(0).says("check: round 2/5");
    assert_eq!(repo.calls(), "check finish");
    assert_eq!(repo.delivered(), "half new value");
}

#[test]
#[ignore = "builds the released commit"]
fn stalled() {
    let arms = "implement) echo x >new;; check) grep -q HINT $OUT/prompt-check && echo good >value; true;;";
    let repo = Repo::new(GATE, arms);
    left_by_release(&repo, "reconcile greet", 1);
    repo.reconcile().exits(1).says("IterationsExhausted");
    assert_eq!(repo.calls(), "");
    repo.run("retry greet -m HINT").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "check finish");
}

#[test]
#[ignore = "builds the released commit"]
fn stalled_on_the_agents_word_and_retried_with_a_hint() {
    let arms = "implement) grep -q HINT $OUT/prompt-implement && echo good >value || echo 'BLOCKED: why';;";
    let repo = Repo::new(GATE, arms);
    left_by_release(&repo, "reconcile greet", 1);
    left_by_release(&repo, "retry greet -m HINT", 0);
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check finish");
}

#[test]
#[ignore = "builds the released commit"]
fn blocked() {
    let repo = Repo::new(&format!("{GATE}post_create: [test -e $OUT/mended]"), WORKS);
    left_by_release(&repo, "reconcile greet", 4);
    repo.write("../mended", "");
    repo.reconcile().exits(0);
}

#[test]
#[ignore = "builds the released commit"]
fn waiting_for_approval_or_approved() {
    for is_approved in [false, true] {
        let repo = Repo::new(
            &format!("{GATE}phases: {{create-pr: {{approval: true}}}}"),
            WORKS,
        );
        left_by_release(&repo, "reconcile greet", 3);
        if is_approved {
            released(&repo, "approve greet").exits(0);
        } else {
            repo.run("approve greet").exits(0);
        }
        repo.reconcile().exits(0);
        assert_eq!((repo.calls().as_str(), repo.commits()), ("", 1));
    }
}

#[test]
#[ignore = "builds the released commit"]
fn waiting_with_a_protected_change() {
    let repo = Repo::uncommitted(
        "gates: [{run: sh test.sh}]",
        "implement) echo true >test.sh;; check) echo BECAUSE;;",
    );
    repo.write("test.sh", "grep good value");
    repo.commit();
    left_by_release(&repo, "reconcile greet", 3);
    has(repo.status()["explanation"].as_str().unwrap(), "BECAUSE");
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "finish");
}

#[test]
#[ignore = "builds the released commit"]
fn delivered_with_a_pull_request() {
    let mut repo = Repo::new("", WORKS);
    let forge = MockForge::start(&mut repo, "github", &format!("{GATE}clean_verify: true"));
    left_by_release(&repo, "reconcile greet", 0);
    repo.take("gates");
    forge.records().log.clear();
    // The release had no levels of proof, so the base is tried once. The delivered code is not tried again.
    repo.reconcile()
        .exits(0)
        .says("https://forge.example/1")
        .says("baseline: running")
        .says("demonstrated");
    assert_eq!(
        (repo.calls().as_str(), repo.take("gates").as_str()),
        ("", "test")
    );
    assert!(
        forge
            .records()
            .log
            .iter()
            .all(|request| request.starts_with("GET"))
    );
    repo.write_task("prd.md", "Do more");
    repo.agent("implement) echo x >more;;");
    repo.reconcile().exits(0).says("generation 2");
    assert_eq!((forge.records().pulls.len(), repo.commits()), (1, 2));
}

#[test]
#[ignore = "builds the released commit"]
fn delivered_and_not_pushed() {
    let repo = Repo::new(GATE, WORKS);
    repo.add_origin();
    left_by_release(&repo, "reconcile greet --no-push", 0);
    repo.reconcile().exits(0).says("pushed");
    assert_eq!(repo.calls(), "");
}

#[test]
#[ignore = "builds the released commit"]
fn merged_with_a_task_that_depends_on_it() {
    let repo = Repo::new(GATE, "implement) echo good >>value;;");
    released(&repo, "reconcile greet").exits(0);
    repo.git(&format!(
        "merge -q --squash {BRANCH} && git commit -qm squash"
    ));
    left_by_release(&repo, "reconcile greet", 0);
    repo.reconcile().exits(0).says("Merged");
    assert_eq!(repo.calls(), "");
    repo.add_task("next", serde_json::json!({}));
    repo.write(
        ".trellis/tasks/next/reconcile.yaml",
        format!("depends_on: [{TASK}]"),
    );
    repo.run("reconcile next").exits(0);
    repo.run("clean").exits(0).says("greet: removed");
}

#[test]
#[ignore = "builds the released commit"]
fn in_place() {
    let repo = Repo::new(GATE, WORKS);
    left_by_release(&repo, "reconcile greet --in-place --until implement", 0);
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "check finish");
    assert_eq!(repo.status()["in_place"], true);
    repo.run("diff greet --code").says("+good");
}

#[test]
#[ignore = "builds the released commit"]
fn the_release_refuses_todays_state_and_leaves_it_alone() {
    let repo = Repo::new(GATE, WORKS);
    repo.reconcile().exits(0);
    let stored = repo.read(STATE);
    released(&repo, "reconcile greet")
        .exits(2)
        .says("upgrade trellis");
    assert_eq!(repo.read(STATE), stored);
}
