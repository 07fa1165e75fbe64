//! Running again does nothing when nothing changed, and only what is needed when something did.

use crate::support::*;

fn converged() -> Repo {
    // With no time for faults, only the runs on the change itself are counted.
    let config = format!("{GATE}mutation: {{budget: 0s}}");
    let repo = Repo::new(&config, "implement) echo good >>value;;");
    repo.reconcile().exits(0);
    repo.calls();
    repo.take("gates");
    repo
}

fn work(repo: &Repo) -> (String, String, usize) {
    (repo.calls(), repo.take("gates"), repo.commits())
}

#[test]
fn a_second_run_does_nothing() {
    let repo = converged();
    let files = || repo.sh("find .trellis -type f | sort | xargs cksum");
    let before = files();
    repo.reconcile().exits(0);
    assert_eq!((work(&repo), files()), (("".into(), "".into(), 1), before));
}

#[test]
fn a_hand_edit_runs_the_gates_only() {
    let repo = converged();
    repo.in_worktree("echo mine >notes");
    repo.run("diff greet")
        .exits(0)
        .says("run the gates: the code changed outside trellis");
    repo.reconcile().exits(0);
    assert_eq!(work(&repo), ("".into(), "test".into(), 2));
}

#[test]
fn a_persons_commit_is_verified_and_kept() {
    let repo = converged();
    repo.in_worktree("echo mine >notes; git add notes; git commit -qm mine");
    repo.reconcile().exits(0);
    assert_eq!(work(&repo), ("".into(), "test".into(), 2));
    assert_eq!(repo.git(&format!("log -1 --format=%s {BRANCH}")), "mine");
}

#[test]
fn changed_requirements_start_a_generation_with_the_difference() {
    let repo = converged();
    repo.write_task("prd.md", "# Greet\r\n\r\n\r\n-  [x]  PRD-TEXT  ");
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "", "ticked boxes and white space don't count");
    repo.write_task("prd.md", "# Greet\n\n- [ ] PRD-TEXT\n- [ ] ALSO-THIS\n");
    repo.reconcile().exits(0).says("documents changed");
    assert_eq!(
        work(&repo),
        ("implement check finish".into(), "test".into(), 2)
    );
    has(&repo.prompt("implement"), "    +- [ ] ALSO-THIS");
}

#[test]
fn an_agents_edit_to_the_documents_starts_no_generation() {
    for flag in ["", "--in-place"] {
        let repo = Repo::new(
            GATE,
            "*) echo good >value; echo more >>$TRELLIS_TASK_DIR/prd.md;;",
        );
        repo.run(&format!("reconcile greet {flag}")).exits(0);
        repo.run(&format!("reconcile greet {flag}")).exits(0);
        assert_eq!(repo.calls(), "implement check finish");
    }
}

#[test]
fn an_agent_that_reaches_the_real_documents_cannot_loop_for_ever() {
    let repo = Repo::new(
        &format!("{GATE}limits: {{iterations: 2}}"),
        "*) echo more >>$OUT/repo/.trellis/tasks/$TRELLIS_TASK/prd.md;;",
    );
    repo.reconcile().exits(1).says("Needs an answer");
    assert_eq!(repo.calls(), "implement implement implement");
}

#[test]
fn a_change_of_code_or_gates_ends_a_stall() {
    let repo = Repo::new(
        &format!("{GATE}limits: {{iterations: 1}}"),
        "implement) echo worse >value;;",
    );
    repo.reconcile().exits(1);
    repo.in_worktree("echo still bad >value");
    repo.reconcile().exits(1);
    assert_eq!(repo.calls(), "implement check debug check debug");
    repo.configure("gates: [{run: grep still value}]");
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "finish");
}

#[test]
fn a_merged_task_is_completed_and_never_reopens() {
    for merge in ["merge -q", "merge -q --squash"] {
        let repo = converged();
        repo.git(&format!(
            "{merge} {BRANCH} && git commit -q --allow-empty -m merged"
        ));
        repo.reconcile().exits(0).says("Merged");
        repo.write_task("prd.md", "Something else");
        repo.reconcile().exits(0).says("Merged");
        assert_eq!(
            (repo.calls().as_str(), &repo.task_json()["status"]),
            ("", &"completed".into())
        );
    }
}

#[test]
fn only_a_delivered_task_can_be_merged() {
    let repo = Repo::new(GATE, WORKS);
    repo.run("reconcile greet --until implement").exits(0);
    repo.commit();
    assert_eq!(
        repo.status()["state"],
        "Pending",
        "the base holds the branch, which holds nothing yet"
    );
}

#[test]
fn a_fresh_clone_verifies_a_task_in_review_and_does_not_implement_it() {
    let repo = converged();
    repo.commit();
    repo.git("clone -q . ../clone");
    repo.run("-C ../clone reconcile greet")
        .exits(0)
        .says("1 gate passed");
    assert_eq!(
        (repo.calls().as_str(), repo.take("gates").as_str()),
        ("", "test test"),
        "the change, and its branch point"
    );
}

#[test]
fn task_json_is_never_evidence() {
    let repo = Repo::new(GATE, WORKS);
    repo.add_task(TASK, serde_json::json!({"status": "Completed"}));
    repo.reconcile()
        .exits(0)
        .says("nothing was run or verified here");
    assert_eq!(repo.status()["conditions"][1]["status"], "Unknown");
    repo.add_task(TASK, serde_json::json!({"status": "review"}));
    repo.reconcile().exits(4).says("is not here");
    assert_eq!(repo.calls(), "");
}

#[test]
fn state_of_a_newer_version_is_refused_untouched() {
    let repo = converged();
    let path = format!(".trellis/.runtime/reconcile/{TASK}/state.json");
    repo.write(&path, r#"{"version": 99}"#);
    repo.reconcile().exits(2).says("upgrade trellis");
    repo.run("retry greet").exits(2);
    assert_eq!(repo.read(&path), r#"{"version": 99}"#);
}

#[test]
fn merging_the_base_in_by_hand_moves_the_branch_point() {
    let repo = converged();
    repo.write(".github/workflows/ci.yml", "on: push");
    repo.git("add .github && git commit -qm upstream");
    repo.in_worktree("git merge -q main");
    repo.reconcile().exits(0);
    repo.run("diff greet --code").never_says("ci.yml");
}

#[test]
fn a_squash_is_recognised_after_the_base_has_edited_the_same_lines() {
    let repo = converged();
    repo.git(&format!(
        "merge -q --squash {BRANCH} && git commit -qm squash && echo later >value && git commit -qm later value"
    ));
    repo.reconcile().exits(0).says("Merged");
}
