//! A failure of the machine, of git or of a hook is never taken for a fact about the task.

use serde_json::json;

use crate::support::*;

#[test]
fn a_commit_hook_that_sleeps_is_ended_at_the_phases_timeout() {
    let repo = Repo::new(
        &format!("{GATE}phases: {{create-pr: {{timeout: 1s}}}}"),
        WORKS,
    );
    repo.script(
        ".git/hooks/pre-commit",
        "echo $$ >$OUT/hook; exec sleep 900",
    );
    repo.reconcile().exits(4).says("git commit timed out");
    assert_ne!(repo.try_sh("kill -0 $(cat $OUT/hook)").code, 0);
    repo.sh("rm .git/hooks/pre-commit");
    repo.reconcile().exits(0);
}

#[test]
fn what_a_hook_leaves_running_is_ended() {
    for hook in ["post-commit", "pre-push"] {
        let repo = Repo::new(GATE, WORKS);
        repo.add_origin();
        repo.script(
            &format!(".git/hooks/{hook}"),
            "sleep 900 & echo $! >$OUT/left",
        );
        repo.reconcile().exits(0);
        assert_ne!(repo.try_sh("kill -0 $(cat $OUT/left)").code, 0);
    }
}

#[test]
fn a_hook_that_always_leaves_the_branch_stalls_the_task() {
    let repo = Repo::new(GATE, WORKS);
    repo.script(".git/hooks/post-commit", "git checkout -q --detach");
    repo.reconcile().exits(1).says("leaves the branch");
}

#[test]
fn a_hook_that_tidies_each_commit_never_uses_up_the_tries() {
    let repo = Repo::new(GATE, WORKS);
    repo.script(
        ".git/hooks/pre-commit",
        "if grep -q untidy value; then echo good >value; git add value; fi",
    );
    repo.reconcile().exits(0);
    for round in 0..4 {
        repo.in_worktree(&format!("echo untidy >>value; echo {round} >other"));
        repo.reconcile().exits(0);
    }
}

#[test]
fn running_out_of_open_files_blocks_with_that_cause_and_harms_nothing() {
    let repo = Repo::new(GATE, "implement) sleep 1; echo good >value;;");
    for number in 0..16 {
        repo.add_task(&format!("t{number}"), json!({"status": "in_progress"}));
    }
    let starved = repo
        .try_sh("ulimit -n 64; trellis watch --once --jobs 32")
        .exits(4)
        .says("ulimit -n");
    starved
        .never_says("not a valid branch name")
        .never_says("The agent failed")
        .never_says("Invalid");
    repo.run("watch --once --jobs 4")
        .exits(0)
        .never_says("no working worktree");
    assert_eq!(repo.sh("ls ../trellis-worktrees/* | grep kept || true"), "");
}

#[test]
#[ignore = "mounts a small disk, which needs Linux's `unshare`"]
fn a_full_disk_during_a_gate_blocks_and_spends_no_round() {
    let gate = "gates: [{run: 'test -e $OUT/room || cat /dev/zero >build.out && grep good value'}]\nworktree_dir: ../small";
    let repo = Repo::uncommitted(gate, "implement) echo good >value; rm -f $OUT/room;;");
    repo.write(".gitignore", "build.out\n");
    repo.write("../room", "");
    repo.commit();
    let commands = "trellis reconcile greet; echo code $?; rm ../small/*/*/build.out; touch $OUT/room; trellis reconcile greet";
    let ran = repo.try_sh(&format!(
        "mkdir ../small; unshare -Urm sh -c 'mount -t tmpfs -o size=4m none ../small; {commands}'"
    ));
    ran.exits(0).says("the disk is full").says("code 4");
    assert_eq!(repo.calls(), "implement check finish");
}

#[test]
fn a_pruned_snapshot_is_recovered_from_and_leaves_the_repository_sound() {
    let repo = Repo::new(GATE, WORKS);
    repo.run("reconcile greet --until implement").exits(0);
    let lost = repo.git(&format!("rev-parse refs/trellis/{TASK}/snapshots"));
    repo.sh(&format!("rm -f .git/objects/{}/{}", &lost[..2], &lost[2..]));
    repo.reconcile().exits(0).says("afresh");
    repo.git("gc -q --prune=now");
    assert_eq!(repo.calls(), "implement check finish");
}

#[test]
fn a_worktree_lost_with_the_controller_comes_back_without_the_agents_commit() {
    let check = "check) test -e $OUT/in && exit; touch x; git add x; git commit -qm own; echo x >$OUT/in; sleep 900;;";
    let repo = Repo::new(GATE, &format!("{WORKS}{check}"));
    let mut run = repo.spawn("reconcile greet");
    repo.wait_for("in");
    run.signal("KILL");
    run.wait();
    repo.sh(&format!("rm -rf ../trellis-worktrees/*/{TASK}"));
    repo.reconcile().exits(0);
    assert_eq!((repo.commits(), repo.delivered().as_str()), (1, "value"));
}

#[test]
fn files_that_keep_changing_in_place_cannot_reset_the_counts_for_ever() {
    let config = "gates: [{run: grep good value}]\nlimits: {iterations: 2}\nbackoff: {initial: 400ms, max: 400ms}";
    let repo = Repo::uncommitted(config, "");
    repo.write("log", "");
    repo.commit();
    // It writes only during the pauses between rounds, so that the gates themselves settle.
    let writer = "seen=0; while sleep .03; do now=$(grep -c waiting $OUT/stderr); test $now = $seen || echo x >>log; seen=$now; done";
    repo.write("../stderr", "");
    let _writer = Background(repo.command("sh").args(["-c", writer]).spawn().unwrap());
    assert_eq!(repo.spawn("reconcile greet --in-place").wait(), 1);
    let runs = repo.calls().split(' ').count();
    assert!(runs <= 12, "{runs} runs");
}

#[test]
fn a_stored_pass_ends_the_escalation_as_a_new_one_does() {
    // Finish breaks it, debug puts back the tree that had passed, and a later phase breaks it again.
    let arms = "implement) echo good >value;; finish) echo bad >value;; debug) echo good >value;;
                check) if test -e late; then echo good >value; fi;;";
    let phases = "phases: {late: {run: 'touch late; echo bad >value', needs: [again]},
                  again: {role: check, until: verified, needs: [finish]}, create-pr: {needs: [late]}}";
    let repo = Repo::new(&format!("{GATE}{phases}"), arms);
    repo.reconcile().exits(0);
    has(&repo.calls(), "debug check");
}
