//! What counts as merged, and what is left of a task afterwards.

use serde_json::json;

use crate::support::*;
use crate::watch::{OWN_FILE, project, started};

#[test]
fn a_stacked_task_does_not_conflict_with_its_dependencys_later_work() {
    let repo = project("", OWN_FILE);
    started(&repo, "a", "");
    started(&repo, "b", "depends_on: [a]\nstack: true");
    repo.run("watch --once").exits(0);
    repo.write(".trellis/tasks/a/prd.md", "Do more");
    repo.run("reconcile a").exits(0);
    repo.git("merge -q --squash trellis/a && git commit -qm a");
    repo.run("reconcile a").exits(0);
    repo.calls();
    repo.run("reconcile b").exits(0).never_says("conflict");
    assert_eq!(
        (
            repo.git("diff --name-only main trellis/b").as_str(),
            repo.calls().as_str()
        ),
        ("b", "")
    );
}

#[test]
fn a_dependency_that_is_completed_by_hand_counts_as_done() {
    let repo = project("", OWN_FILE);
    started(&repo, "a", "");
    started(&repo, "b", "depends_on: [a]");
    repo.run("reconcile a").exits(0);
    repo.run("task set a status completed").exits(0);
    repo.run("reconcile b").exits(0);
}

#[test]
fn a_squash_is_noticed_after_its_file_was_deleted() {
    let repo = Repo::new(
        "gates: [{run: 'true'}]",
        "implement) echo x >new; echo good >value;;",
    );
    repo.reconcile().exits(0);
    repo.git(&format!("merge -q --squash {BRANCH} && git commit -qm squash && git rm -q new && git commit -qm gone"));
    repo.reconcile().exits(0).says("merged into main");
}

#[test]
fn a_branch_with_no_commit_is_not_merged() {
    let repo = Repo::new("gates: [{run: 'true'}]", "");
    repo.add_task(TASK, json!({"status": "review"}));
    repo.git(&format!("branch {BRANCH}"));
    repo.reconcile().exits(1).says("Nothing changed");
}

#[test]
fn what_a_merge_left_out_is_named() {
    let repo = Repo::new(GATE, WORKS);
    let delivered = repo.run("reconcile greet --json").json()["commit"]
        .as_str()
        .unwrap()
        .to_owned();
    repo.in_worktree("echo mine >extra && git add extra && git commit -qm extra");
    repo.write_task("prd.md", "Do more");
    repo.git(&format!("merge -q {delivered}"));
    repo.reconcile()
        .exits(0)
        .says("without the latest edits to the task's documents");
    repo.run("clean")
        .exits(0)
        .says("its branch has commits that were not merged");
}

#[test]
fn a_deleted_tasks_worktree_is_cleaned_and_its_name_is_not_used_again() {
    let repo = Repo::new(GATE, WORKS);
    let create = || repo.sh("trellis task create Again -d text");
    let first = create();
    repo.run("reconcile again").exits(0);
    let worktree = "cd ../trellis-worktrees/*/*again";
    repo.sh(&format!(
        "rm -r {first}; {worktree}; echo staged >value; git add value; echo good >value"
    ));
    repo.run("clean").exits(0).says("uncommitted work: value");
    repo.sh(&format!("{worktree}; git reset -q"));
    repo.run("clean").exits(0).says("again: removed");
    assert_eq!(create(), format!("{first}-2"));
}
