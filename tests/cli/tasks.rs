//! `trellis task` and `trellis journal`.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::*;
use crate::workspace::with_work_in_progress;

fn project() -> Repo {
    let repo = Repo::new(GATE, WORKS);
    repo.write(".trellis/.developer", "name=ana\r\n");
    repo
}

fn create(repo: &Repo, args: &str) -> String {
    repo.run(&format!("task create {args}"))
        .exits(0)
        .stdout
        .trim()
        .to_owned()
}

#[test]
fn a_new_task_has_the_originals_fields_and_default_manifests() {
    let repo = project();
    repo.write(
        ".trellis/config.yaml",
        "packages:\n  api:\n    path: a\n  web:\n    path: w\ndefault_package: api\n",
    );
    ["api/backend", "api/frontend", "web/backend", "guides"]
        .iter()
        .for_each(|folder| repo.write(&format!(".trellis/spec/{folder}/index.md"), "x"));
    let path = create(&repo, "Login --type Backend -p p1 --meta ticket=7");
    let task = repo.json(&format!("{path}/task.json"));
    let keys: Vec<&str> = task
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    assert_eq!(
        keys.join(" "),
        "id name title description status dev_type scope package priority creator assignee createdAt completedAt branch base_branch worktree_path current_phase next_action commit pr_url subtasks children parent relatedFiles notes meta"
    );
    assert_eq!(
        [
            &task["package"],
            &task["priority"],
            &task["assignee"],
            &task["meta"]["ticket"]
        ],
        ["api", "P1", "ana", "7"]
    );
    repo.run("task list-context login")
        .says("spec/api/backend/")
        .says("spec/guides/index.md")
        .never_says("frontend")
        .never_says("web");
    repo.run("task create X --package apo")
        .exits(2)
        .says("did you mean `api`");
}

#[test]
fn the_lifecycle_runs_its_hooks_and_commits_nothing() {
    let repo = project();
    let hooks = ["create", "start", "finish", "archive"].map(|event| {
        format!(
            "  after_{event}:\n    - test -f \"$TASK_JSON_PATH\" && echo {event} >>$OUT/hooks\n"
        )
    });
    repo.write(
        ".trellis/config.yaml",
        format!("hooks:\n{}    - exit 3\n", hooks.concat()),
    );
    let assert_untouched = with_work_in_progress(&repo);
    let path = create(&repo, "Login");
    repo.run("task current").exits(1);
    repo.run("task start login").exits(0);
    assert_eq!(repo.run("task current").stdout.trim(), path);
    repo.run("task list --mine --status in_progress")
        .says("* ")
        .never_says("greet");
    repo.run("task finish").exits(0);
    repo.run("task archive login")
        .exits(0)
        .says("after_archive hook `exit 3` failed");
    repo.run("task list --archived").says("completed");
    repo.run("journal add --title Done").exits(0);
    repo.run("init --claude").exits(0);
    assert_eq!(repo.noted("hooks"), "create start finish archive");
    assert_untouched();
}

#[test]
fn context_and_fields_are_edited() {
    let repo = project();
    repo.write_task("check.jsonl", "\u{feff}{\"_example\": \"x\"}");
    for _ in 0..2 {
        repo.run(r"task add-context greet check '.trellis\spec' 风格")
            .exits(0);
    }
    assert_eq!(
        repo.read(&format!("{TASK_DIR}/check.jsonl")),
        "{\"_example\": \"x\"}\n{\"file\":\".trellis/spec/\",\"type\":\"directory\",\"reason\":\"风格\"}\n"
    );
    repo.run("task add-context greet check gone.md").exits(2);
    repo.run("task add-context greet check ../agent.sh")
        .exits(2)
        .says("out of the repository");
    [
        "set greet base-branch dev",
        "set greet scope api",
        "set greet meta.k v",
    ]
    .iter()
    .for_each(|args| drop(repo.run(&format!("task {args}")).exits(0)));
    assert_eq!(
        repo.task_json(),
        json!({"title": "Greet", "status": "planning", "base_branch": "dev", "scope": "api", "meta": {"k": "v"}})
    );
    repo.run("task set greet branch 'a b'").exits(2);
    repo.run("task set greet scpoe x")
        .exits(2)
        .says("did you mean `scope`");
}

#[test]
fn links_go_both_ways_and_make_no_loop() {
    let repo = project();
    let child = create(&repo, "Child --parent greet");
    repo.run("task link child greet")
        .exits(2)
        .says("its own ancestor");
    repo.run("task list").says("\n    ");
    repo.run("task unlink greet child").exits(0);
    assert_eq!(
        (
            &repo.task_json()["children"],
            &repo.json(&format!("{child}/task.json"))["parent"]
        ),
        (&json!([]), &json!(null))
    );
}

#[test]
fn twenty_at_once_lose_no_link_and_repeat_no_number() {
    let repo = project();
    let commands = [
        "task create 修复登录 --parent greet",
        "journal add --title 'a | b'",
    ];
    let mut all: Vec<Background> = (0..40)
        .map(|index| repo.spawn(commands[index % 2]))
        .collect();
    all.iter_mut().for_each(|run| assert_eq!(run.wait(), 0));
    let children: BTreeSet<String> =
        serde_json::from_value(repo.task_json()["children"].clone()).unwrap();
    assert_eq!(children.len(), 20);
    assert!(children.iter().all(|name| name.contains("-修复登录")
        && repo.json(&format!(".trellis/tasks/{name}/task.json"))["parent"] == TASK));
    let headings = repo.sh("grep '^## Session' .trellis/workspace/ana/journal-1.md");
    assert_eq!(
        headings,
        (1..=20)
            .map(|number| format!("## Session {number}: a | b"))
            .collect::<Vec<_>>()
            .join("\n")
    );
    has(
        &repo.read(".trellis/workspace/ana/index.md"),
        "**Total Sessions**: 20",
    );
}

#[test]
fn an_archive_that_failed_halfway_ends_as_an_unbroken_one() {
    let end_state = |is_broken: bool| {
        let repo = project();
        repo.add_task("01-02-child", json!({"parent": TASK}));
        repo.sh("TRELLIS_CONTEXT_ID=k trellis task start greet");
        if is_broken {
            repo.write(".trellis/tasks/archive", "a file in the way");
            repo.run("task archive greet").exits(4);
            repo.sh("rm .trellis/tasks/archive");
        }
        repo.run("task archive greet").exits(0);
        repo.run(&format!("task archive {TASK_DIR}")).exits(0);
        repo.sh("find .trellis/tasks .trellis/.runtime/sessions -type f | sort | xargs tail -n 99")
    };
    let unbroken = end_state(false);
    ["archive/", "\"parent\": null", "\"completed\""]
        .iter()
        .for_each(|part| has(&unbroken, part));
    assert_eq!(end_state(true), unbroken);
}

#[test]
fn the_journal_rotates_and_keeps_an_old_index() {
    let repo = project();
    repo.write(".trellis/config.yaml", "max_journal_lines: 25 # short\n");
    let old = "My notes\n<!-- @@@auto:current-status -->\n- **Total Sessions**: 41\n<!-- @@@/auto:current-status -->\n\
               <!-- @@@auto:session-history -->\n| # | Date | Title | Commits |\n|---|---|---|---|\n| 41 | d | Old | - |\n<!-- @@@/auto:session-history -->\n";
    repo.write(".trellis/workspace/ana/index.md", old);
    repo.run("journal add --title One --summary S --commit HEAD --test T")
        .exits(0)
        .says("Session 42 is in .trellis/workspace/ana/journal-1.md");
    has(
        &repo.sh("echo PIPED | trellis journal add --title Two --stdin"),
        "journal-2.md",
    );
    has(
        &repo.read(".trellis/workspace/ana/journal-1.md"),
        "| `HEAD` | change |",
    );
    has(
        &repo.read(".trellis/workspace/ana/journal-2.md"),
        "# Journal - ana (Part 2)\n\n## Session 43: Two",
    );
    let index = repo.read(".trellis/workspace/ana/index.md");
    [
        "My notes",
        "| Two | - |\n| 42 |",
        "| Old | - |",
        "`journal-2.md` | ~",
        "| Archived |",
    ]
    .iter()
    .for_each(|part| has(&index, part));
}

#[test]
fn a_converged_task_adds_one_entry() {
    let repo = project();
    repo.reconcile().exits(0);
    repo.reconcile().exits(0);
    let journal = repo.read(".trellis/workspace/ana/journal-1.md");
    assert_eq!(journal.matches("## Session").count(), 1);
    ["Session 1: Greet", "feat: greet", "1 gate passed"]
        .iter()
        .for_each(|part| has(&journal, part));
}
