//! What people see.

use serde_json::json;

use crate::support::*;

#[test]
fn the_demo_catches_a_hard_coded_answer_and_names_an_unasked_change() {
    let repo = Repo::bare();
    repo.sh("rm ../home/.gitconfig");
    let ran = repo
        .run("demo --json")
        .exits(0)
        .says("not a model")
        .says("the challenge has broken the change: ledger::skips-any-comment");
    has(&ran.json()["unproven"].to_string(), "total.sh:8");
    assert_eq!(
        repo.sh(&format!(
            "printf '#a,1\\nb,2' | sh {}/total.sh",
            ran.json()["worktree"]
        )),
        "2"
    );
}

#[test]
fn status_gives_the_contracts_fields_a_table_and_a_history() {
    let repo = Repo::new(GATE, "check) echo good >value; echo mended it;;");
    repo.add_task("01-02-登录", json!({"title": "修复登录"}));
    repo.reconcile().exits(0);
    let status = repo.status();
    for key in [
        "task",
        "state",
        "reason",
        "message",
        "phase",
        "iterations",
        "branch",
        "worktree",
        "usage",
    ] {
        assert!(!status[key].is_null(), "{key}");
    }
    let keys: Vec<&String> = status["conditions"][0]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(
        keys,
        ["type", "status", "reason", "message", "lastTransitionTime"]
    );
    assert_eq!(repo.status()["conditions"], status["conditions"]);
    insta::assert_snapshot!(repo.run("status").stdout, @"
    TASK         STATE           PHASE      ROUNDS  TOKENS  COST  DETAIL
    01-01-greet  Not all proven  create-pr  1       -       -     Greet
    01-02-登录   Not started     implement  0       -       -     修复登录
    ");
    repo.run("status greet")
        .says("Verified   True")
        .says("History:")
        .says("gate test: failed");
    repo.run("logs greet -f").exits(0).says("mended it");
    assert_eq!(
        repo.run("logs greet --run 2 --prompt").stdout,
        repo.prompt("check")
    );
    assert_eq!(repo.run("logs greet --run 2").stdout, "mended it\n");
}

#[test]
fn the_graph_is_drawn_three_ways() {
    let repo = Repo::new(
        "phases: {finish: null, 'a\"b': {run: make, needs: [implement]}}",
        WORKS,
    );
    repo.run("reconcile greet --until implement").exits(0);
    insta::assert_snapshot!(repo.run("graph greet").stdout, @r#"
    phases:
      [x] implement                implement by script
      [ ] check      <- implement  check by script, until verified
      [ ] a"b        <- implement  run make
      [ ] create-pr  <- check      deliver
    "#);
    repo.run("graph --format mermaid")
        .says("phases2[\"a#34;b\"]")
        .says("phases1 --> phases3");
    repo.run("graph --format dot")
        .says(r#"phases2 [label="a\"b"];"#)
        .says("phases0 -> phases2;");
}

#[test]
fn a_task_is_named_by_path_name_or_unique_slug() {
    let repo = Repo::new(GATE, WORKS);
    for name in [
        TASK_DIR,
        &format!("{TASK_DIR}/"),
        TASK,
        "greet",
        &format!("{}/{TASK_DIR}", repo.root.display()),
    ] {
        assert_eq!(
            repo.run(&format!("-C .trellis/spec status {name} --json"))
                .json()["task"],
            TASK
        );
    }
    repo.run("status gret")
        .exits(2)
        .says("did you mean `greet`?");
    repo.run("status ../..").exits(2);
    repo.add_task("02-02-greet", json!({}));
    repo.run("status greet")
        .exits(2)
        .says("01-01-greet, 02-02-greet");
    repo.run("diff").exits(2).says("no current task");
    repo.write(".trellis/.current-task", TASK_DIR);
    assert_eq!(repo.run("diff --json").json()["task"], TASK);
}

#[test]
fn a_newcomer_can_make_a_task_with_no_set_up() {
    let repo = Repo::bare();
    repo.run("status").exits(2).says("no .trellis directory");
    let path = repo
        .run("task create 'Add a Greeting!' -d 'Say hello.'")
        .exits(0)
        .stdout;
    assert!(path.ends_with("-add-a-greeting\n"), "{path}");
    has(&repo.read(&format!("{}/prd.md", path.trim())), "Say hello.");
    repo.run("validate").exits(0).says("there are no gates");
}
