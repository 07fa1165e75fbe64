//! `trellis watch`: which tasks run, when, and what stops them.

use std::io::{Read, Write};

use serde_json::json;

use crate::support::*;

pub const QUICK: &str = "watch: {debounce: 50ms, poll: 300ms}\n";
/// Each task adds a file of its own name, and notes which such files it started with.
pub const OWN_FILE: &str = "implement) echo $TRELLIS_TASK >>$OUT/order; ls >$OUT/saw-$TRELLIS_TASK; echo x >>$TRELLIS_TASK;;";

pub fn project(config: &str, arms: &str) -> Repo {
    let repo = Repo::new(
        &format!("gates: [{{name: t, run: '! test -e broken'}}]\n{config}"),
        arms,
    );
    repo.write(".trellis/.developer", "name=ana");
    repo
}

pub fn started(repo: &Repo, name: &str, settings: &str) {
    repo.write(&format!(".trellis/tasks/{name}/reconcile.yaml"), settings);
    repo.write(&format!(".trellis/tasks/{name}/prd.md"), "Do it");
    repo.write(
        &format!(".trellis/tasks/{name}/task.json"),
        r#"{"status": "in_progress"}"#,
    );
}

#[track_caller]
pub fn await_line(repo: &Repo, line: &str) {
    eventually(line, || repo.noted("stdout").contains(line));
}

#[test]
fn only_active_tasks_run_by_priority_then_age_and_a_bad_one_stops_no_other() {
    let repo = project("", OWN_FILE);
    let add = |name: &str, mut fields: serde_json::Value| {
        fields["status"] = json!("in_progress");
        repo.add_task(name, fields);
    };
    add("a-new", json!({"createdAt": "2026-02-01"}));
    add(
        "b-old",
        json!({"createdAt": "2026-01-01", "assignee": "Ana"}),
    );
    add("c-urgent", json!({"priority": "P0"}));
    add("theirs", json!({"assignee": "bo"}));
    started(&repo, "paused", "suspend: true");
    repo.add_task("chatted", json!({}));
    repo.sh("TRELLIS_CONTEXT_ID=k trellis task start chatted");
    repo.write(".trellis/tasks/broken/task.json", "{");
    let plan = repo
        .run("watch --dry-run")
        .exits(0)
        .says("assigned to bo")
        .says("suspended")
        .says("not started")
        .says("a conversation has it");
    assert_eq!(
        (
            plan.stdout.matches("  start  ").count(),
            repo.calls().as_str()
        ),
        (3, "")
    );
    repo.run("watch --once --jobs 1")
        .exits(2)
        .says("broken: Invalid");
    assert_eq!(repo.take("order"), "c-urgent b-old a-new");
    repo.sh("rm -r .trellis/tasks/broken; trellis resume chatted; trellis resume paused");
    let lines = repo
        .run("watch --once --jobs 1 --all --json")
        .exits(0)
        .stdout;
    assert_eq!(repo.take("order"), "chatted paused theirs");
    assert!(
        lines.lines().all(
            |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["event"].is_string()
        )
    );
}

#[test]
fn a_persons_edit_gets_gates_only_until_it_is_handed_over() {
    let repo = Repo::new(GATE, &format!("{WORKS} check) echo good >value;;"));
    repo.reconcile().exits(0);
    repo.calls();
    repo.take("gates");
    repo.in_worktree("echo half done >value; echo x >new");
    repo.run("watch --once").exits(3).says("edited by hand");
    assert_eq!(
        (
            repo.calls().as_str(),
            repo.take("gates").as_str(),
            repo.commits()
        ),
        ("", "test", 1)
    );
    repo.in_worktree("echo more >>new");
    repo.run("resume greet").exits(0);
    repo.run("watch --once").exits(0);
    assert_eq!((repo.calls().as_str(), repo.commits()), ("check", 2));
}

#[test]
fn an_edit_a_suspension_or_a_deletion_stops_the_run_and_sigterm_stops_all() {
    let repo = project(
        QUICK,
        "implement) echo $$ >$OUT/pid-$TRELLIS_TASK; grep -q SECOND $OUT/prompt-implement || exec sleep 600; echo x >new;;",
    );
    let mut watcher = repo.spawn("watch --jobs 4");
    let is_gone = |name: &str| repo.try_sh(&format!("kill -0 $(cat $OUT/pid-{name})")).code != 0;
    for name in ["edited", "paused", "deleted", "last"] {
        started(&repo, name, "limits: {iterations: 1}");
        repo.wait_for(&format!("pid-{name}"));
    }
    repo.sh("cd .trellis/tasks; echo SECOND >edited/.prd.swp; mv edited/.prd.swp edited/prd.md; rm -r deleted; trellis suspend paused");
    await_line(&repo, "edited: Gates pass");
    eventually("the agents to end", || {
        is_gone("paused") && is_gone("deleted")
    });
    assert!(!is_gone("last") && !repo.exists(".trellis/tasks/deleted"));
    watcher.signal("TERM");
    assert!(watcher.wait() == 0 && is_gone("last"));
    assert_eq!(
        repo.run("status last --json").json()["phases"][0]["attempts"],
        0
    );
}

#[test]
fn configuration_reloads_live_and_a_broken_edit_keeps_the_last_good_one() {
    let repo = project(QUICK, OWN_FILE);
    started(&repo, "a", "");
    let _watcher = repo.spawn("watch");
    await_line(&repo, "a: Gates pass");
    repo.configure("gatez: []");
    await_line(
        &repo,
        "keeping the last good configuration: .trellis/reconcile.yaml:1",
    );
    started(&repo, "b", "");
    await_line(&repo, "b: Gates pass");
    repo.configure(&format!("{QUICK}gates: [{{name: new, run: 'true'}}]"));
    await_line(&repo, "a: gate new: passed");
}

#[test]
fn one_shot_commands_and_a_branch_switch_reach_it_and_its_own_writes_do_not_wake_it() {
    let repo = project(
        "baseline: off\nwatch: {debounce: 50ms, poll: 1h}\nphases: {create-pr: {approval: true}}",
        OWN_FILE,
    );
    repo.git("switch -qc planned");
    started(
        &repo,
        "a",
        "gates: [{name: live, run: 'echo ran >>$OUT/gates', cache: false}]",
    );
    repo.git("add .trellis/tasks && git commit -qm plan && git switch -q main");
    let _watcher = repo.spawn("watch");
    await_line(&repo, "greet: left alone");
    repo.git("switch -q planned");
    await_line(&repo, "a: Needs approval");
    repo.run("approve a").exits(0);
    await_line(&repo, "a: Gates pass");
    started(&repo, "b", "");
    await_line(&repo, "b: Needs approval");
    assert_eq!(
        repo.noted("gates"),
        "ran ran",
        "one look at the start, and one after the approval"
    );
}

#[test]
fn a_rate_limit_pauses_that_backend_for_all_tasks() {
    let arms = "*) [ $TRELLIS_TASK = a ] && { echo 'usage limit, try again in 3 hours'; exit 75; }; true;;";
    let repo = project(QUICK, arms);
    started(&repo, "a", "");
    let _watcher = repo.spawn("watch");
    await_line(&repo, "a: waiting 2h 59m");
    started(&repo, "b", "");
    await_line(&repo, "b: waiting 2h 59m");
    assert_eq!(repo.calls(), "implement");
}

#[test]
fn people_are_told_once_and_metrics_are_served() {
    let repo = project(
        &format!("{QUICK}on_event: ['echo $TRELLIS_TASK $TRELLIS_STATE >>$OUT/told']"),
        &format!("{OWN_FILE} check) [ $TRELLIS_TASK = a ] || echo 'BLOCKED: why';;"),
    );
    ["a", "b"].iter().for_each(|name| started(&repo, name, ""));
    repo.run("watch --once --jobs 1").exits(1);
    let _watcher = repo.spawn("watch --listen 127.0.0.1:0");
    ["a: Gates pass", "b: Needs an answer"]
        .iter()
        .for_each(|line| await_line(&repo, line));
    assert_eq!(repo.noted("told"), "a Converged b Stalled");
    let address = repo
        .noted("stdout")
        .split("http://")
        .nth(1)
        .unwrap()
        .split('/')
        .next()
        .unwrap()
        .to_owned();
    let get = |path: &str| {
        let (mut stream, mut answer) = (
            std::net::TcpStream::connect(&address).unwrap(),
            String::new(),
        );
        write!(stream, "GET {path} HTTP/1.0\r\n\r\n")
            .and_then(|()| stream.read_to_string(&mut answer))
            .unwrap();
        answer
    };
    has(&get("/healthz"), "200 OK");
    [
        "trellis_tasks{state=\"Stalled\"} 1",
        "trellis_tasks{state=\"LeftAlone\"} 1",
    ]
    .iter()
    .for_each(|line| has(&get("/metrics"), line));
}

#[test]
fn a_task_starts_once_its_dependency_is_merged_from_a_base_that_holds_it() {
    for merge in ["merge -q", "merge -q --squash"] {
        let repo = project("watch: {debounce: 50ms, poll: 1h}", OWN_FILE);
        started(&repo, "a", "");
        started(&repo, "b", "depends_on: [a]");
        repo.run("reconcile b")
            .exits(3)
            .says("Waits for another task");
        let _watcher = repo.spawn("watch");
        await_line(&repo, "a: Gates pass");
        let before = repo.git(&format!(
            "{merge} trellis/a >/dev/null && git commit -q --allow-empty -m merged && git rev-parse HEAD"
        ));
        ["b: Gates pass", "a: moved to the archive", "a: removed"]
            .iter()
            .for_each(|line| await_line(&repo, line));
        assert_eq!(
            (repo.noted("saw-b").as_str(), repo.git("rev-parse HEAD")),
            ("a value", before)
        );
        repo.sh("grep completed .trellis/tasks/archive/*/a/task.json");
    }
}

#[test]
fn a_stacked_task_starts_on_its_dependencys_branch_and_follows_it_into_the_base() {
    let repo = project("", OWN_FILE);
    started(&repo, "a", "");
    started(&repo, "b", "depends_on: [a]\nstack: true");
    repo.run("watch --once").exits(0);
    assert_eq!(
        (
            repo.noted("saw-b").as_str(),
            repo.git("diff --name-only trellis/a trellis/b").as_str()
        ),
        ("a value", "b")
    );
    repo.git("merge -q --squash trellis/a && git commit -qm a");
    repo.run("watch --once").exits(0);
    repo.run("watch --once").exits(0);
    assert_eq!(repo.git("diff --name-only main...trellis/b"), "b");
    repo.git("merge -q trellis/b");
    repo.run("reconcile b").exits(0).says("merged into main");
}

#[test]
fn cycles_and_unknown_names_are_invalid_and_a_parent_waits_for_its_children() {
    let repo = project("", OWN_FILE);
    started(&repo, "a", "depends_on: [b]");
    started(&repo, "b", "depends_on:\n  - a");
    repo.run("reconcile a")
        .exits(2)
        .says("a/reconcile.yaml:1: tasks form a cycle: a -> b -> a");
    started(&repo, "b", "depends_on:\n  - gret");
    repo.run("reconcile b")
        .exits(2)
        .says("b/reconcile.yaml:2: there is no task `gret`")
        .says("did you mean `greet`");
    started(&repo, "b", "");
    repo.run("task link greet b").exits(0);
    repo.reconcile().exits(3).says("b is not merged yet");
    repo.run("graph --format mermaid")
        .says("tasks2 --> tasks0")
        .says("tasks2 --> tasks1");
    repo.run("task archive b").exits(0);
    repo.reconcile().exits(0);
}

#[test]
fn clean_keeps_and_names_a_worktree_with_uncommitted_work() {
    let repo = project("", OWN_FILE);
    ["a", "b", "open"]
        .iter()
        .for_each(|name| started(&repo, name, ""));
    repo.run("watch --once").exits(0);
    repo.sh("git merge -q trellis/a trellis/b && echo mine >../trellis-worktrees/$(ls ../trellis-worktrees)/b/notes");
    repo.run("clean")
        .exits(0)
        .says("a: removed")
        .says("b: kept")
        .says("uncommitted work: notes")
        .never_says("open:");
    assert_eq!(repo.sh("ls ../trellis-worktrees/*"), "b\nopen");
}

#[test]
fn an_edit_by_hand_is_not_delivered_after_a_stop_or_with_new_documents() {
    let repo = project(
        "",
        &format!("{OWN_FILE} check) [ -e $OUT/go ] || {{ echo $$ >$OUT/pid; exec sleep 600; }};;"),
    );
    repo.run("task start greet").exits(0);
    let mut watcher = repo.spawn("watch");
    repo.wait_for("pid");
    watcher.signal("TERM");
    watcher.wait();
    repo.write("../go", "");
    repo.in_worktree("echo half >done");
    repo.run("watch --once").exits(3).says("edited by hand");
    repo.reconcile().exits(0);
    repo.calls();
    repo.in_worktree("echo another half >done");
    repo.write_task("prd.md", "Do more");
    repo.run("watch --once").exits(3).says("edited by hand");
    assert_eq!(repo.calls(), "");
}

#[test]
fn mending_a_cycle_in_one_task_wakes_the_other() {
    let repo = project("watch: {debounce: 50ms, poll: 1h}", OWN_FILE);
    started(&repo, "a", "depends_on: [b]");
    started(&repo, "b", "depends_on: [a]");
    let _watcher = repo.spawn("watch");
    ["a: Invalid", "b: Invalid"]
        .iter()
        .for_each(|line| await_line(&repo, line));
    started(&repo, "b", "");
    await_line(&repo, "a: Waits for another task");
}
