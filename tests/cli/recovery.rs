//! Nothing outlives a run, and whatever is killed, deleted or damaged, the same command carries on.

use crate::support::*;

/// Starts processes that try to get away: by nohup, and by an emptied environment with a deaf ear for SIGTERM.
const ESCAPE: &str = r#"(nohup sleep 600 >/dev/null 2>&1 & echo $! >>$OUT/pids)
    if command -v setsid >/dev/null; then (setsid env -i sh -c 'trap "" TERM; sleep 600' & echo $! >>$OUT/pids); fi"#;
/// Notes each of those that is still alive. A zombie that nobody has reaped is not.
const SURVIVORS: &str = r#"for pid in $(cat $OUT/pids); do case $(ps -o stat= -p $pid) in ""|Z*) ;; *) echo $pid >>$OUT/survivors;; esac; done"#;

#[track_caller]
fn assert_none_survived(repo: &Repo) {
    repo.sh(&format!(
        "command -v ps && test -s $OUT/pids && {SURVIVORS}"
    ));
    assert_eq!(repo.noted("survivors"), "");
}

#[test]
fn no_descendant_outlives_an_exit_or_a_timeout() {
    let repo = Repo::new(
        "gates: [{run: sh $OUT/escape}]\nphases: {implement: {timeout: 3s}}",
        &format!(
            "*) touch $OUT/pids; {SURVIVORS}; sh $OUT/escape; echo good >value; [ $TRELLIS_ROLE$N != implement1 ] || sleep 600;;"
        ),
    );
    repo.write("../escape", ESCAPE);
    repo.reconcile().exits(0).says("timed out");
    assert_none_survived(&repo);
}

#[test]
fn after_a_kill_the_old_agent_is_gone_and_the_counts_are_kept() {
    for supervisor_too in [false, true] {
        let escape = if supervisor_too {
            ESCAPE.lines().next().unwrap()
        } else {
            ESCAPE
        };
        let arms = format!(
            "check) if [ $N = 2 ]; then {escape}; echo $$ >>$OUT/pids; echo $PPID >$OUT/supervisor; sleep 600; fi
                    [ $N = 3 ] && {{ {SURVIVORS}; }}; echo $N >>value;;"
        );
        let repo = Repo::new(&format!("{GATE}limits: {{iterations: 3}}"), &arms);
        let mut first = repo.spawn("reconcile greet");
        repo.wait_for("supervisor");
        if supervisor_too {
            first.signal("STOP");
            repo.sh("kill -9 $(cat $OUT/supervisor)");
        }
        first.signal("KILL");
        first.wait();
        repo.reconcile().exits(1);
        assert_eq!(repo.calls(), "implement check check check debug");
        assert_none_survived(&repo);
    }
}

#[test]
fn a_process_that_is_not_ours_is_never_signalled() {
    let repo = Repo::new(GATE, WORKS);
    let mut bystander = Background(repo.command("sleep").arg("600").spawn().unwrap());
    repo.write(
        &format!(".trellis/.runtime/reconcile/{TASK}/lock"),
        bystander.0.id().to_string(),
    );
    repo.reconcile().exits(0);
    assert!(bystander.0.try_wait().unwrap().is_none());
}

#[test]
fn a_killed_gates_files_are_by_products_and_later_ones_are_not() {
    let gate = "gates: [{run: 'test -e $OUT/gating || { echo 1 >junk; echo $PPID >$OUT/gating; sleep 600; }'}]";
    let repo = Repo::new(gate, WORKS);
    let mut first = repo.spawn("reconcile greet");
    repo.wait_for("gating");
    first.signal("KILL");
    first.wait();
    eventually("the supervisor to end", || {
        repo.try_sh("ps -o stat= -p $(cat $OUT/gating) | grep -v Z")
            .code
            != 0
    });
    repo.in_worktree("sleep 0.05; echo mine >notes");
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "notes value");
}

fn half_done() -> Repo {
    let repo = Repo::new(GATE, "implement) echo good >value; echo x >new;;");
    repo.run("reconcile greet --until implement").exits(0);
    repo
}

#[test]
fn a_deleted_worktree_or_branch_comes_back_with_the_work() {
    for damage in [
        "rm -rf $W",
        &format!("git worktree remove --force $W; git branch -D {BRANCH}"),
        &format!("git update-ref -d refs/heads/{BRANCH}"),
        "rm $W/.git",
    ] {
        let repo = half_done();
        repo.sh(&format!("W={}; {damage}", repo.worktree()));
        repo.reconcile().exits(0);
        assert_eq!(
            (repo.calls().as_str(), repo.delivered().as_str()),
            ("implement check finish", "new value"),
            "{damage}"
        );
    }
}

#[test]
fn a_moved_repository_keeps_its_worktree() {
    let repo = half_done();
    repo.in_worktree("echo mine >notes");
    repo.sh("mv ../repo ../moved; mkdir ../repo; cd ../moved; trellis reconcile greet");
    has(&repo.git(&format!("-C ../moved ls-tree {BRANCH}")), "notes");
}

#[test]
fn truncated_state_is_named_and_retry_recovers_with_the_work_kept() {
    let repo = half_done();
    repo.in_worktree("echo mine >notes");
    let path = format!(".trellis/.runtime/reconcile/{TASK}/state.json");
    repo.write(&path, &repo.read(&path)[..100]);
    repo.reconcile()
        .exits(4)
        .says("state.json is damaged")
        .says("trellis retry");
    repo.run("retry greet").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "new notes value");
}

#[test]
fn of_many_controllers_at_once_only_one_works() {
    let repo = Repo::new(GATE, WORKS);
    let mut all: Vec<Background> = (0..6).map(|_| repo.spawn("reconcile greet")).collect();
    let codes: Vec<i32> = all.iter_mut().map(Background::wait).collect();
    assert!(
        codes.contains(&0) && codes.iter().all(|code| [0, 3].contains(code)),
        "{codes:?}"
    );
    assert_eq!(
        (repo.calls().as_str(), repo.commits()),
        ("implement check finish", 1)
    );
}

#[test]
fn old_runs_are_pruned() {
    let repo = Repo::new(&format!("{GATE}limits: {{retries: 44}}"), "*) exit 75;;");
    repo.reconcile().exits(4);
    assert_eq!(
        repo.sh(&format!("ls .trellis/.runtime/reconcile/{TASK}/runs"))
            .lines()
            .count(),
        40
    );
}
