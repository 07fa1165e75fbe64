//! The release leaves a task in each state, and today's binary carries it on.

use std::process::Stdio;

use serde_json::Value;

use super::{RELEASES, Release};
use crate::support::forge::MockForge;
use crate::support::*;

const STATE: &str = ".trellis/.runtime/reconcile/01-01-greet/state.json";

/// A project with no `sandbox` key, which the releases ran unconfined.
fn project(config: &str, arms: &str) -> Repo {
    let mut repo = Repo::uncommitted(config, arms);
    repo.use_default_sandbox();
    // Agents and gates write down what they do in `$OUT`, so the sandbox is to take that for a cache.
    repo.write("requirements.txt", "");
    repo.set_env("PIP_CACHE_DIR", &repo.out.display().to_string());
    repo.commit();
    repo
}

/// Runs the release, and checks that today's binary reads all that it left as the release itself does.
#[track_caller]
fn left_by_release(old: &Release, repo: &Repo, args: &str, code: i32) {
    old.run(repo, args).exits(code);
    assert_same_status(old, repo);
    repo.calls();
}

/// The same, for a task whose state rests on runs in a scratch worktree. Those are made anew, and nothing else is.
#[track_caller]
fn left_with_experiments(old: &Release, repo: &Repo, code: i32) {
    old.run(repo, "reconcile greet").exits(code);
    let then = old.run(repo, "status greet --json").json();
    repo.calls();
    repo.reconcile().exits(code);
    let now = repo.status();
    for key in ["state", "reason", "runs", "commit", "pr_url", "protected"] {
        assert_holds(&now[key], &then[key], key);
    }
    assert_eq!(repo.calls(), "");
}

#[track_caller]
fn assert_same_status(old: &Release, repo: &Repo) {
    assert_eq!(repo.json(STATE)["version"], old.format);
    let stored = repo.read(STATE);
    let then = old.run(repo, "status greet --json").json();
    assert_holds(&repo.status(), &then, "status");
    // A stop is worded for people, and has lost the names of its state and reason.
    let name = regex_lite::Regex::new(r"(?m)^([\d:]+  )[A-Z][A-Za-z,' ()-]+: ").unwrap();
    let [now, then] = [repo.run("logs greet"), old.run(repo, "logs greet")]
        .map(|ran| name.replace_all(&ran.stdout, "$1").into_owned());
    assert_eq!(now, then);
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
                // It is judged anew, by a stricter rule.
                if key == "unproven" {
                    assert!(now[key].as_array().unwrap().len() >= value.as_array().unwrap().len());
                    continue;
                }
                // Criteria are listed before there is a worktree too, as not yet tried.
                if key == "criteria" && value.as_array().is_some_and(Vec::is_empty) {
                    assert!(
                        now[key]
                            .as_array()
                            .unwrap()
                            .iter()
                            .all(|row| row["why"] == "")
                    );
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

fn half_done(old: &Release) {
    let repo = project(GATE, "implement) echo good >value; echo x >new;;");
    left_by_release(old, &repo, "reconcile greet --until implement", 0);
    repo.sh(&format!("rm -rf {}", repo.worktree()));
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "check finish");
    assert_eq!(repo.delivered(), "new value");
    assert_eq!(repo.status()["runs"].as_array().unwrap().len(), 3);
}

fn killed_during_a_run(old: &Release) {
    let arms = "implement) echo x >new;;
        check) [ $N = 1 ] && { echo x >half; echo $$ >$OUT/pid; exec sleep 600; }; echo good >value;;";
    let repo = project(GATE, arms);
    let mut command = old.command(&repo, "reconcile greet");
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
    assert_same_status(old, &repo);
    repo.calls();
    repo.reconcile().exits(0).says("check: round 2/5");
    assert_eq!(repo.calls(), "check finish");
    assert_eq!(repo.delivered(), "half new value");
}

fn stalled(old: &Release) {
    let arms = "implement) echo x >new;; check) grep -q HINT $OUT/prompt-check && echo good >value; true;;";
    let repo = project(GATE, arms);
    left_by_release(old, &repo, "reconcile greet", 1);
    repo.reconcile().exits(1).says("Out of rounds");
    assert_eq!(repo.calls(), "");
    repo.run("retry greet -m HINT").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "check finish");
}

fn stalled_on_the_agents_word_and_retried_with_a_hint(old: &Release) {
    let arms = "implement) grep -q HINT $OUT/prompt-implement && echo good >value || echo 'BLOCKED: why';;";
    let repo = project(GATE, arms);
    left_by_release(old, &repo, "reconcile greet", 1);
    left_by_release(old, &repo, "retry greet -m HINT", 0);
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check finish");
}

fn blocked(old: &Release) {
    let repo = project(&format!("{GATE}post_create: [test -e $OUT/mended]"), WORKS);
    left_by_release(old, &repo, "reconcile greet", 4);
    repo.write("../mended", "");
    repo.reconcile().exits(0);
}

fn waiting_for_approval_or_approved(old: &Release) {
    for is_approved in [false, true] {
        let repo = project(
            &format!("{GATE}phases: {{create-pr: {{approval: true}}}}"),
            WORKS,
        );
        left_by_release(old, &repo, "reconcile greet", 3);
        if is_approved {
            old.run(&repo, "approve greet").exits(0);
        } else {
            repo.run("approve greet").exits(0);
        }
        repo.reconcile().exits(0);
        assert_eq!((repo.calls().as_str(), repo.commits()), ("", 1));
    }
}

fn waiting_with_a_protected_change(old: &Release) {
    let repo = project(
        "gates: [{run: sh test.sh}]",
        "implement) echo true >test.sh;; check) echo BECAUSE;;",
    );
    repo.write("test.sh", "grep good value");
    repo.commit();
    left_with_experiments(old, &repo, 3);
    has(repo.status()["explanation"].as_str().unwrap(), "BECAUSE");
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "finish");
}

fn delivered_with_a_pull_request(old: &Release) {
    let mut repo = project("", WORKS);
    let forge = MockForge::start(&mut repo, "github", &format!("{GATE}clean_verify: true"));
    repo.use_default_sandbox();
    repo.commit();
    repo.git("push -q");
    old.run(&repo, "reconcile greet").exits(0);
    forge.records().log.clear();
    left_with_experiments(old, &repo, 0);
    repo.reconcile()
        .exits(0)
        .says("https://forge.example/1")
        .says("demonstrated");
    assert!(
        forge
            .records()
            .log
            .iter()
            .all(|request| request.starts_with("GET"))
    );
    repo.write_task("prd.md", "Do more");
    repo.agent("implement) echo x >more;;");
    repo.reconcile().exits(0).says("documents changed");
    assert_eq!((forge.records().world.pulls.len(), repo.commits()), (1, 2));
}

fn delivered_and_not_pushed(old: &Release) {
    let repo = project(GATE, WORKS);
    repo.add_origin();
    left_by_release(old, &repo, "reconcile greet --no-push", 0);
    repo.reconcile().exits(0).says("pushed");
    assert_eq!(repo.calls(), "");
}

fn merged_with_a_task_that_depends_on_it(old: &Release) {
    let repo = project(GATE, "implement) echo good >>value;;");
    old.run(&repo, "reconcile greet").exits(0);
    repo.git(&format!(
        "merge -q --squash {BRANCH} && git commit -qm squash"
    ));
    left_by_release(old, &repo, "reconcile greet", 0);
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

fn in_place(old: &Release) {
    let repo = project(GATE, WORKS);
    left_by_release(
        old,
        &repo,
        "reconcile greet --in-place --until implement",
        0,
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "check finish");
    assert_eq!(repo.status()["in_place"], true);
    repo.run("diff greet --code").says("+good");
}

fn the_release_refuses_todays_state_and_leaves_it_alone(old: &Release) {
    let repo = project(GATE, WORKS);
    repo.reconcile().exits(0);
    let stored = repo.read(STATE);
    old.run(&repo, "reconcile greet")
        .exits(2)
        .says("upgrade trellis");
    assert_eq!(repo.read(STATE), stored);
}

macro_rules! for_each_release {
    ($($test:ident),+) => {
        mod from_each_release {
            $(#[test]
            #[ignore = "builds the released commits"]
            fn $test() {
                super::RELEASES.iter().for_each(super::$test);
            })+
        }
    };
}

for_each_release!(
    half_done,
    killed_during_a_run,
    stalled,
    stalled_on_the_agents_word_and_retried_with_a_hint,
    blocked,
    waiting_for_approval_or_approved,
    waiting_with_a_protected_change,
    delivered_with_a_pull_request,
    delivered_and_not_pushed,
    merged_with_a_task_that_depends_on_it,
    in_place,
    the_release_refuses_todays_state_and_leaves_it_alone
);
