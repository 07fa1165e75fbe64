//! The remote is what clones share: claims, work that is already done, and people who rewrite history.

use serde_json::json;

use crate::support::*;

/// The task is committed as `in_progress`, and `../other` is a second clone.
fn shared(config: &str, arms: &str) -> Repo {
    let repo = Repo::uncommitted(&format!("{GATE}quick: true\n{config}"), arms);
    repo.add_task(TASK, json!({"status": "in_progress"}));
    repo.commit();
    repo.add_origin();
    repo.git("clone -q ../origin.git ../other");
    repo
}

fn on_remote(repo: &Repo, what: &str) -> String {
    repo.git(&format!("-C ../origin.git {what}"))
}

#[test]
fn another_clone_adopts_the_open_task_and_sees_its_merge() {
    let repo = shared("", WORKS);
    repo.reconcile().exits(0);
    repo.calls();
    repo.run("-C ../other reconcile greet").exits(0);
    assert_eq!(
        on_remote(&repo, &format!("rev-list --count main..{BRANCH}")),
        "1"
    );
    repo.run("land greet").exits(0);
    repo.git("clone -q ../origin.git ../third");
    repo.run("-C ../third reconcile greet")
        .exits(0)
        .says("Merged");
    assert_eq!(repo.calls(), "");
    assert_eq!(on_remote(&repo, "for-each-ref refs/trellis"), "");
}

#[test]
fn one_clone_holds_a_task_until_its_lease_runs_out() {
    let arms = "implement) echo x >>$OUT/began; [ -e $OUT/go ] || sleep 600; echo good >value;;";
    let repo = shared("watch: {lease: 3s}", arms);
    let mut first = repo.spawn("reconcile greet");
    repo.wait_for("began");
    let claim = || on_remote(&repo, "for-each-ref refs/trellis");
    let taken = claim();
    eventually("a renewal", || claim() != taken);
    repo.run("-C ../other watch --once")
        .exits(3)
        .says("holds this task");
    has(
        &repo.run("-C ../other status greet --json").json()["held_by"].to_string(),
        "Test on ",
    );
    first.signal("KILL");
    first.wait();
    repo.write("../go", "");
    eventually("the lease to end", || {
        repo.run("-C ../other reconcile greet").code == 0
    });
    assert_eq!(repo.noted("began"), "x x");
}

#[test]
fn work_that_only_one_clone_has_stays_its_own() {
    let repo = shared(
        "limits: {iterations: 1, debug: 0}\nwatch: {lease: 1s}",
        "implement) echo worse >value;;",
    );
    repo.reconcile().exits(1);
    let said = repo.run("-C ../other reconcile greet").exits(3).stdout;
    repo.sh(said.split('`').nth(1).unwrap());
    repo.run("-C ../other reconcile greet").exits(1);
}

#[test]
fn a_remote_that_refuses_claims_gets_a_warning() {
    let repo = shared("", WORKS);
    repo.script(
        "../origin.git/hooks/update",
        "case $1 in refs/heads/*) ;; *) exit 1;; esac",
    );
    repo.reconcile().exits(0).says("could not be claimed");
}

#[test]
fn a_dependency_that_another_clone_has_merged_lets_a_task_start() {
    let repo = shared("", "implement) echo good >>value;;");
    repo.sh("trellis reconcile greet && trellis land greet");
    repo.write("../other/.trellis/tasks/later/task.json", "{}");
    repo.write(
        "../other/.trellis/tasks/later/reconcile.yaml",
        "depends_on: [greet]",
    );
    repo.run("-C ../other reconcile later").exits(0);
    assert_eq!(
        on_remote(&repo, "show trellis/later:value"),
        "bad\ngood\ngood"
    );
}

#[test]
fn a_pull_succeeds_after_both_clones_have_archived() {
    let repo = shared("", WORKS);
    repo.reconcile().exits(0);
    repo.run("-C ../other reconcile greet").exits(0);
    repo.run("land greet").exits(0);
    for clone in [".", "../other"] {
        repo.run(&format!("-C {clone} watch --once"))
            .exits(0)
            .says("moved to the archive");
    }
    repo.commit();
    repo.git("push -q");
    repo.git("-C ../other pull -q --ff-only");
    assert_eq!(repo.git("-C ../other status --porcelain"), "");
}

#[test]
fn the_remote_is_asked_for_its_default_branch_and_for_that_branchs_tip() {
    let repo = shared("", WORKS);
    repo.sh("cd ../other && git switch -qc dev && touch theirs && git add theirs && git commit -qm theirs && git push -q origin dev");
    on_remote(&repo, "symbolic-ref HEAD refs/heads/dev");
    repo.reconcile().exits(0).says("from dev");
    repo.in_worktree("test -e theirs");
}

#[test]
fn what_a_reviewer_amends_away_never_comes_back() {
    let repo = shared(
        "",
        "implement) echo good >>value; [ -e $OUT/again ] || echo secret >private;;",
    );
    repo.reconcile().exits(0);
    let old = on_remote(&repo, &format!("rev-parse {BRANCH}"));
    repo.sh(&format!("cd ../other && git fetch -q && git switch -q {BRANCH} && git rm -q private && git commit -q --amend --no-edit && git push -qf"));
    let theirs = on_remote(&repo, &format!("rev-parse {BRANCH}"));
    repo.in_worktree("echo edited >>private; touch unpushed");
    repo.reconcile().exits(0).says("adopting their history");
    assert_eq!(on_remote(&repo, &format!("rev-parse {BRANCH}^")), theirs);
    assert_eq!(repo.delivered(), "unpushed value");
    lacks(&on_remote(&repo, &format!("rev-list {BRANCH}")), &old);
}

#[test]
fn a_reset_is_adopted_even_if_it_comes_during_a_run() {
    let reset = format!("git -C $OUT/origin.git update-ref refs/heads/{BRANCH} {BRANCH}^");
    let arms = format!(
        "implement) echo good >value; n=$(wc -l <$OUT/calls); touch $(echo file$n | tr -d ' '); [ $n != 3 ] || {reset};;"
    );
    let repo = shared("", &arms);
    repo.reconcile().exits(0);
    repo.run("revise greet -m Two").exits(0);
    repo.run("revise greet -m Three").exits(0);
    assert_eq!(
        on_remote(&repo, &format!("diff --name-only main {BRANCH}")),
        "file1\nfile3\nvalue"
    );
    repo.sh(&reset);
    repo.reconcile().exits(0);
    assert_eq!(
        repo.status()["commit"],
        on_remote(&repo, &format!("rev-parse {BRANCH}"))
    );
    assert_eq!(repo.delivered(), "file1 value");
}

#[test]
fn a_commit_that_is_dropped_from_the_base_leaves_the_task_too() {
    let repo = Repo::new(GATE, WORKS);
    repo.sh("touch mistake && git add mistake && git commit -qm mistake");
    let mistake = repo.git("rev-parse main");
    repo.reconcile().exits(0);
    repo.git("reset -q --keep HEAD^");
    repo.reconcile().exits(0).says("dropped from main");
    repo.run("land greet").exits(0);
    assert!(!repo.exists("mistake"));
    lacks(&repo.git("rev-list main"), &mistake);
}

#[test]
fn a_clone_whose_set_up_fails_gives_the_task_up() {
    let repo = shared("post_create: [test -e $OUT/mended]", WORKS);
    repo.reconcile().says("Set-up failed");
    repo.write("../mended", "");
    repo.run("-C ../other reconcile greet").exits(0);
}

#[test]
fn a_commit_that_the_user_has_not_pushed_stays_local() {
    let repo = shared("", WORKS);
    repo.sh("echo private >diary; git add diary; git commit -qm private");
    let is_out = || !on_remote(&repo, "log --all --oneline -- diary").is_empty();
    repo.reconcile().exits(0).says("git push");
    repo.run("report").says("Not pushed");
    assert_ne!(repo.run("land greet").code, 0);
    assert!(!is_out());
    repo.git("push -q origin main");
    repo.reconcile().exits(0);
    assert_eq!(on_remote(&repo, &format!("show {BRANCH}:value")), "good");
}

#[test]
fn two_clones_that_land_one_task_at_once_land_it_once() {
    let wait = "case $PWD in */repo*/_scratch*) [ ! -e $OUT/hold ] || echo x >$OUT/held; while [ -e $OUT/hold ]; do sleep 0.05; done;; esac";
    let repo = shared(
        &format!("land: {{method: squash}}\nverify: ['{wait}']"),
        WORKS,
    );
    repo.reconcile().exits(0);
    repo.run("-C ../other reconcile greet").exits(0);
    repo.sh(
        "touch later; git add later; git commit -qm later; git push -q origin main; touch ../hold",
    );
    let mut slow = repo.spawn("land greet");
    repo.wait_for("held");
    repo.run("-C ../other land greet").exits(0);
    repo.sh("rm ../hold");
    assert_eq!(slow.wait(), 0, "{}", repo.read("../stdout"));
    assert_eq!(
        on_remote(&repo, "log --format=%s main")
            .matches("reet")
            .count(),
        1
    );
    assert_eq!(
        repo.git("rev-parse main"),
        on_remote(&repo, "rev-parse main")
    );
}
