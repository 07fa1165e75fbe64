//! A task that is made in parts.

use serde_json::json;

use crate::support::cases::with_script_tests;
use crate::support::*;

const PARTS: &str = "- {slug: store, title: Store tags, criteria: [1], requirement: Keep them.}
- {slug: api, title: Serve tags, criteria: [2], needs: [store]}
- {slug: docs, requirement: Write it down.}
";
const ARMS: &str = r#""implement store") build store 1; echo STORE-SAID;;
"implement api") test -f store && build api 1;;
"implement docs"*) echo words >>README.md;;
"implement "*greet) build page 3;;"#;

fn in_parts(config: &str, arms: &str) -> Repo {
    let repo = with_script_tests(config, &format!("{arms}\n{ARMS}"));
    repo.write_task("parts.yaml", PARTS);
    repo
}

fn who(repo: &Repo) -> String {
    let taken = repo.take("who");
    let mut names = Vec::from_iter(taken.split_whitespace());
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn parts_run_side_by_side_and_the_whole_is_judged_and_lands_once() {
    // Each of the two waits for the other.
    let meet = |me: &str, other: &str| {
        format!("touch $OUT/{me}; until [ -e $OUT/{other} ]; do sleep 0.05; done")
    };
    let arms = format!(
        r#""implement store") {}; build store 1; echo STORE-SAID;; "implement docs") {}; echo words >README.md;;"#,
        meet("a", "b"),
        meet("b", "a")
    );
    let repo = in_parts("", &arms);
    let base = repo.git("rev-parse main");
    repo.reconcile()
        .exits(0)
        .says("[x] api")
        .says("3 of 3 settled");
    assert_eq!(
        (who(&repo), repo.git("rev-parse main")),
        (format!("{TASK} api docs store"), base)
    );
    for part in [
        "WHOLE-GOAL",
        "STORE-SAID",
        "It is served",
        "your part of a larger",
    ] {
        has(&repo.read("../last-api"), part);
    }
    has(&repo.read(&format!("../last-{TASK}")), "criteria 3.");
    assert_eq!(repo.commits(), 4);
    has(&repo.git(&format!("log -1 {BRANCH}")), "Criterion: 1 met");
    repo.run("graph greet").exits(0).says("<- store");
    repo.reconcile().exits(0);
    assert_eq!(who(&repo), "");
    repo.run("land greet").exits(0);
    repo.run("clean").exits(0);
    assert_eq!(
        repo.git("branch --format='%(refname:short)'"),
        format!("main\n{BRANCH}")
    );
    assert_eq!(repo.git("show main:api"), "good");
    lacks(&repo.git("status --short -uall"), "--");
}

#[test]
fn a_stalled_part_holds_up_only_those_that_need_it_and_an_edit_does_the_difference() {
    let repo = in_parts(
        "",
        r#""implement store") grep -q HINT $OUT/last-store && build store 1 || echo 'BLOCKED: how?';;"#,
    );
    repo.reconcile().exits(3).says("store (Needs an answer");
    assert_eq!(who(&repo), "docs store");
    repo.run("retry greet -m HINT").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(who(&repo), format!("{TASK} api store"));

    repo.write_task("parts.yaml", PARTS.replace("Write it down", "Write more"));
    repo.reconcile().exits(0);
    assert_eq!(
        (who(&repo), repo.git(&format!("show {BRANCH}:README.md"))),
        ("docs.2".to_owned(), "words\nwords".to_owned())
    );
}

#[test]
fn a_removed_part_keeps_its_work_and_discard_covers_the_children() {
    let repo = in_parts(
        "",
        r#""implement docs" | "implement api") echo draft >half; echo 'BLOCKED: how?';;"#,
    );
    repo.reconcile().exits(3);
    repo.write_task("parts.yaml", PARTS.replace("- {slug: docs", "# "));
    repo.reconcile().exits(3);
    assert_eq!(
        repo.git(&format!("show refs/trellis/{TASK}--docs/discarded-1:half")),
        "draft"
    );
    repo.run("discard greet").exits(0);
    assert_eq!(
        repo.run("status greet--api --json").json()["reason"],
        "Discarded"
    );
    assert_eq!(repo.git("worktree list | grep -c greet || true"), "0");
}

#[test]
fn watch_runs_them_and_a_kill_makes_no_child_twice() {
    let repo = in_parts(
        "",
        r#""implement store") echo x >>$OUT/began; [ -e $OUT/go ] || sleep 60; build store 1;;"#,
    );
    repo.configure(
        &repo
            .read(".trellis/reconcile.yaml")
            .replace("iterations: 1", "iterations: 2"),
    );
    let running = repo.spawn("reconcile greet");
    repo.wait_for("began");
    repo.sh(&format!("kill -9 {}", running.0.id()));
    drop(running);
    repo.write("../go", "");
    repo.run("watch --once --all").exits(0);
    let status = repo.status();
    assert_eq!((&status["state"], repo.commits()), (&json!("Converged"), 4));
    assert_eq!(repo.sh("ls .trellis/tasks/archive/*").lines().count(), 3);
}

#[test]
fn suspending_the_task_stops_its_parts() {
    let repo = in_parts("", r#""implement store") echo x >>$OUT/began; sleep 60;;"#);
    let _running = repo.spawn("reconcile greet");
    repo.wait_for("began");
    repo.run("suspend greet").exits(0);
    eventually("the part to stop", || {
        repo.run("status greet--store --json").json()["reason"] == "Suspended"
    });
}

#[test]
fn a_mistake_in_the_list_costs_no_agent() {
    let repo = in_parts("", "");
    repo.write_task(
        "parts.yaml",
        format!(
            "\u{feff}{}",
            PARTS.replace("[2]", "[1]").replace('\n', "\r\n")
        ),
    );
    repo.reconcile()
        .exits(2)
        .says("parts.yaml:2: criterion 1 is in the part `store` too");
    assert_eq!(who(&repo), "");
}

#[test]
fn a_proposed_split_waits_for_a_person() {
    let plan = r#""research "*) echo Nothing to know.;;
"plan "*) cd .trellis/tasks/$TRELLIS_TASK; cp $OUT/prd.md $OUT/parts.yaml .; touch implement.jsonl check.jsonl debug.jsonl; echo Planned.;;
"implement "*-big) build page 3;;"#;
    let repo = in_parts("limits: {iterations: 2}", plan);
    repo.sh(&format!("mv {TASK_DIR}/prd.md {TASK_DIR}/parts.yaml $OUT"));
    repo.run("run --split --slug big Tags")
        .exits(3)
        .says("<- store")
        .says("criteria 2")
        .says("trellis approve big");
    repo.take("who");
    repo.run("reconcile big").exits(3);
    assert_eq!(who(&repo), "");
    repo.run("approve big").exits(0);
    repo.run("reconcile big").exits(0).says("3 of 3 settled");
}
