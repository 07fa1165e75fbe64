//! Branches, bases, remotes and task folders that are named, renamed and copied.

use serde_json::json;

use crate::support::*;

const LINGERS: &str =
    "implement) echo x >$OUT/in; until test -e $OUT/go; do sleep .05; done; echo good >value;;";

fn set_field(repo: &Repo, key: &str, value: &str) {
    let mut fields = repo.task_json();
    fields[key] = json!(value);
    repo.write_task("task.json", fields.to_string());
}

#[test]
fn a_merge_is_seen_on_a_remote_of_any_name_when_the_base_has_no_upstream() {
    let repo = Repo::new(GATE, WORKS);
    repo.sh("git init -q --bare -b main ../company.git && git remote add company $OUT/company.git && git push -q company main");
    repo.reconcile().exits(0).says("to company");
    repo.git(&format!("-C ../company.git branch -f main {BRANCH}"));
    repo.reconcile().exits(0).says("Merged");
}

#[test]
fn a_renamed_base_is_followed() {
    let repo = Repo::new(GATE, WORKS);
    repo.reconcile().exits(0);
    repo.git("branch -m main trunk");
    set_field(&repo, "base_branch", "trunk");
    repo.reconcile().exits(0);
    assert_eq!(repo.status()["base"], "trunk");
    repo.git(&format!("merge -q {BRANCH}"));
    repo.reconcile().exits(0).says("merged into trunk");
}

#[test]
fn a_new_branch_name_is_used_when_the_first_was_in_the_way() {
    let repo = Repo::new(GATE, WORKS);
    repo.git("branch trellis");
    repo.reconcile().exits(4).says("set `branch`");
    set_field(&repo, "branch", "agent/greet");
    repo.reconcile().exits(0);
    assert_eq!(repo.git("show agent/greet:value"), "good");
}

#[test]
fn a_branch_that_is_renamed_after_delivery_keeps_its_work() {
    let repo = Repo::new(GATE, WORKS);
    repo.add_origin();
    repo.reconcile().exits(0);
    repo.calls();
    set_field(&repo, "branch", "agent/greet");
    repo.reconcile().exits(0);
    assert_eq!(repo.git("-C ../origin.git show agent/greet:value"), "good");
    assert_eq!(repo.calls(), "");
}

#[test]
fn a_copy_of_a_delivered_task_is_told_whose_branch_it_names() {
    let repo = Repo::new(GATE, WORKS);
    repo.reconcile().exits(0);
    repo.sh(&format!(
        "cp -r {TASK_DIR} .trellis/tasks/01-02-copy; echo other >.trellis/tasks/01-02-copy/prd.md"
    ));
    repo.run("reconcile copy")
        .exits(2)
        .says(&format!("belongs to the task {TASK}"));
    repo.reconcile().exits(0);
}

#[test]
fn a_running_task_stays_locked_whatever_becomes_of_its_folders() {
    let rename = format!("mv {TASK_DIR} .trellis/tasks/02-02-greet");
    for damage in ["git clean -qfdx", &rename] {
        let repo = Repo::new(GATE, LINGERS);
        let mut run = repo.spawn("reconcile greet");
        repo.wait_for("in");
        repo.sh(damage);
        repo.reconcile().exits(3).says("another trellis is working");
        assert_eq!(repo.calls(), "implement");
        repo.write("../go", "");
        run.wait();
    }
}

#[test]
fn a_branch_that_a_mac_takes_for_another_is_refused_before_any_work() {
    for (existing, wanted) in [
        ("other", "MAIN"),
        ("caf\u{e9}", "CAFE\u{301}"),
        ("Feature/a", "feature/b"),
    ] {
        let repo = Repo::new(GATE, WORKS);
        repo.git(&format!("branch {existing}"));
        repo.add_task(TASK, serde_json::json!({"branch": wanted}));
        repo.reconcile()
            .exits(2)
            .says("only in letter case or Unicode form");
        assert_eq!(repo.calls(), "");
    }
}

#[test]
fn a_title_gives_the_same_name_in_either_unicode_form() {
    let repo = Repo::new(GATE, WORKS);
    repo.run("task create 'Cafe\u{301}s'")
        .exits(0)
        .says("-caf\u{e9}s");
}
