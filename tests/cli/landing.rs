//! `land` with no forge: each change is tested exactly as it will be merged.

use serde_json::json;

use crate::support::*;

/// `uses` needs `old-name`, which `renames` takes away. Each task adds a file of its own name.
const PROJECT: &str = "quick: true
gates: [{name: test, run: 'case $PWD in *_scratch*) echo x >>$OUT/runs;; esac; [ ! -e uses ] || [ -e $(cat uses) ]'}]
limits: {iterations: 2, debug: 0}
";
const AGENT: &str = "implement) echo old-name >$TRELLIS_TASK; [ $TRELLIS_TASK != renames ] || mv old-name new-name;;
    check) [ -e $OUT/idle ] || echo new-name >uses;;";

fn converged(config: &str, tasks: &[&str]) -> Repo {
    let repo = Repo::uncommitted(&format!("{PROJECT}{config}"), AGENT);
    repo.write("old-name", "");
    repo.commit();
    for task in tasks {
        repo.add_task(task, json!({"title": task}));
        repo.run(&format!("reconcile {task}")).exits(0);
    }
    repo.calls();
    repo.take("runs");
    repo
}

#[track_caller]
fn main_was_always_green(repo: &Repo) {
    for commit in repo.git("reflog main --format=%H").lines() {
        repo.sh(&format!(
            "needed=$(git show {commit}:uses) || exit 0; git cat-file -e {commit}:$needed"
        ));
    }
}

#[test]
fn eight_independent_tasks_land_on_one_run_of_the_gates() {
    let repo = converged("baseline: off", &["a", "b", "c", "d", "e", "f", "g", "h"]);
    let landed = repo.run("land --all").exits(0).stdout;
    assert_eq!(
        (
            landed.matches("Landed: ").count(),
            repo.take("runs").as_str()
        ),
        (8, "x")
    );
    assert!(repo.exists("a") && repo.exists("h"));
    assert_eq!(repo.run("status a --json").json()["reason"], "Merged");
    assert_eq!(repo.git("reflog main").matches("Fast-forward").count(), 1);
}

#[test]
fn a_task_that_is_red_only_with_another_is_repaired_and_lands_once_the_repair_was_shown() {
    let repo = converged("", &["a", "renames", "uses", "z"]);
    repo.run("land --all")
        .exits(3)
        .says("Not landed: uses: merged with its base, gate `test` fails")
        .says("+new-name");
    assert!(repo.exists("z") && !repo.exists("uses"));
    repo.run("land --all").exits(0);
    let first_parents = repo.git("rev-list --first-parent main");
    for tip in repo.git("reflog main --format=%H").lines() {
        has(&first_parents, tip);
    }
    assert_eq!(
        (repo.calls().as_str(), repo.read("uses").as_str()),
        ("check", "new-name\n")
    );
    main_was_always_green(&repo);
}

#[test]
fn a_repair_is_shown_first_though_the_task_was_locked_as_the_landing_began() {
    let repo = converged("", &["renames", "uses"]);
    repo.run("land renames").exits(0);
    let lock = |name: &str| {
        let path = repo.sh(&format!("find .trellis/.runtime -path '*/{name}/lock'"));
        let file = std::fs::File::open(repo.root.join(path)).unwrap();
        file.lock().unwrap();
        file
    };
    repo.add_task("z", json!({}));
    repo.run("reconcile z").exits(0);
    let held = lock("uses");
    let mut land = repo.spawn("land uses z");
    // The tasks are taken in order, so `uses` has been passed over by then.
    eventually("the landing of z", || {
        repo.try_sh("grep -rq '\"next_run\"' $(find .trellis/.runtime -path '*/z/state.json')")
            .code
            == 0
            || repo.exists("z")
    });
    drop(held);
    assert_eq!(land.wait(), 3);
    assert!(repo.exists("z") && !repo.exists("uses"));
}

#[test]
fn the_good_ones_land_though_a_culprit_stalls() {
    let repo = converged("", &["renames", "uses", "z"]);
    repo.write("../idle", "");
    repo.run("land --all").exits(1).says("Not landed: uses");
    assert!(repo.exists("renames") && repo.exists("z") && !repo.exists("uses"));
    assert_eq!(repo.calls(), "check check");
    main_was_always_green(&repo);
}

#[test]
fn a_converged_task_says_that_its_base_has_moved() {
    let repo = converged("", &["uses"]);
    repo.git("mv old-name new-name && git commit -qm rename");
    repo.run("reconcile uses")
        .exits(0)
        .says("main has moved")
        .says("trellis land uses")
        .never_says("git merge");
    repo.configure(&format!("{PROJECT}update: always"));
    repo.run("reconcile uses")
        .exits(0)
        .never_says("has moved since");
    assert_eq!(repo.calls(), "check");
}

#[test]
fn the_users_own_edits_stop_it_and_stay() {
    let repo = converged("", &["a"]);
    repo.write("a", "mine");
    let before = repo.git("rev-parse main");
    repo.run("land a")
        .exits(4)
        .says("your own edits are in the way");
    assert_eq!(
        (repo.read("a").as_str(), repo.git("rev-parse main")),
        ("mine", before)
    );
    repo.sh("rm a; echo unrelated >value");
    repo.run("land a").exits(0);
    assert_eq!(repo.read("value"), "unrelated\n");
}

#[test]
fn a_base_that_moves_during_the_gates_is_tested_again() {
    let moves = "[ ! -e $OUT/race ] || { rm $OUT/race; cd $OUT/repo; git mv old-name new-name; git commit -qm rename; }";
    let repo = converged("", &["uses"]);
    repo.configure(&PROJECT.replace("}]", &format!("}}, {{run: '{moves}'}}]")));
    repo.sh("git commit -qm gates .trellis/reconcile.yaml");
    repo.run("reconcile uses").exits(0);
    repo.write("../race", "");
    repo.run("land uses").exits(3);
    repo.run("land uses").exits(0);
    assert_eq!(repo.read("uses"), "new-name\n");
    main_was_always_green(&repo);
}

#[test]
fn a_red_base_blames_no_task() {
    let repo = converged("", &["a"]);
    repo.sh("echo nowhere >uses; git add uses; git commit -qm red");
    repo.run("land a")
        .exits(3)
        .says("main fails without it too");
    assert_eq!(repo.calls(), "");
}

#[test]
fn a_task_that_has_not_converged_does_not_land() {
    let repo = converged("", &[]);
    repo.run("land greet").exits(3).says("it has not converged");
    assert_eq!(repo.calls(), "");
}

#[test]
fn a_stack_is_squashed_in_order_onto_the_remote() {
    let repo = converged("land: {method: squash}", &[]);
    repo.add_origin();
    for task in ["z", "a"] {
        repo.add_task(task, json!({"title": task}));
    }
    repo.write(
        ".trellis/tasks/a/reconcile.yaml",
        "depends_on: [z]\nstack: true",
    );
    repo.sh("trellis reconcile z && trellis reconcile a");
    repo.run("land a").exits(3).says("has to land first");
    repo.run("land a z").exits(0);
    assert_eq!(
        repo.git("-C ../origin.git log -2 --format=%s main"),
        "feat: a\nfeat: z"
    );
    assert!(repo.exists("a"));
}

#[test]
fn watch_lands_what_its_policy_allows_and_moves_no_checkout() {
    let repo = converged("land: approved", &["a", "b"]);
    repo.run("approve a").exits(0).says("for landing");
    let on_main = || repo.git("ls-tree --name-only main -- a b");
    repo.run("watch --once").exits(0);
    assert_eq!(on_main(), "");
    repo.git("switch -qc elsewhere");
    repo.run("watch --once").exits(0);
    assert_eq!(on_main(), "a");
    repo.configure(&format!("{PROJECT}land: auto"));
    repo.run("watch --once").exits(0);
    assert_eq!(on_main(), "a");
    repo.write(
        ".trellis/tasks/b/reconcile.yaml",
        "gates: [{run: test -e b}]",
    );
    repo.run("watch --once").exits(0);
    assert_eq!(on_main(), "a", "no second agent has tried to break it");
    repo.run("approve b --criterion 1").exits(0);
    repo.run("watch --once").exits(0);
    assert_eq!(on_main(), "a\nb");
}

#[test]
fn a_task_that_is_taken_back_while_its_gates_run_does_not_land_and_the_others_do() {
    for (order, why) in [
        ("suspend a", "it is suspended"),
        ("discard a", "it was discarded"),
        ("revise a -m more", "it has been revised"),
    ] {
        let slow = "verify: ['case $PWD in *_scratch*) echo x >$OUT/landing; until [ -e $OUT/go ]; do sleep 0.05; done;; esac']";
        let repo = converged(&format!("baseline: off\n{slow}"), &["a", "b"]);
        let mut land = repo.spawn("land --all");
        repo.wait_for("landing");
        let mut steering = repo.spawn(order);
        eventually("the order", || {
            repo.exists(".trellis/tasks/a/reconcile.yaml")
                || repo.exists(".trellis/.runtime/reconcile/a/inbox")
                    && !repo.sh("ls .trellis/.runtime/reconcile/a/inbox").is_empty()
        });
        repo.write("../go", "");
        assert_ne!(land.wait(), 0);
        steering.wait();
        has(&repo.read("../stdout"), &format!("Not landed: a: {why}"));
        assert!(repo.exists("b") && !repo.exists("a"), "{order}");
    }
}

#[test]
fn an_approval_does_not_cover_a_later_repair() {
    let repo = converged("land: approved", &["uses"]);
    repo.run("approve uses").exits(0);
    repo.git("mv old-name new-name && git commit -qm rename && git switch -qc elsewhere");
    let has_landed = || {
        repo.run("watch --once");
        repo.try_sh("git cat-file -e main:uses").code == 0
    };
    assert!(!has_landed() && !has_landed());
    assert_eq!(repo.calls(), "check");
    repo.run("approve uses").exits(0);
    assert!(has_landed());
}

#[test]
fn a_gate_that_fails_by_chance_on_a_batch_blames_nobody() {
    let chance =
        "verify: ['[ ! -e a ] || [ ! -e b ] || [ $(echo x >>$OUT/both; wc -l <$OUT/both) -gt 2 ]']";
    let repo = converged(chance, &["a", "b"]);
    repo.run("land --all").exits(0);
    assert_eq!(repo.calls(), "");
}

#[test]
fn a_landing_that_is_killed_during_a_repair_carries_on() {
    let repo = converged("", &["uses"]);
    repo.git("mv old-name new-name && git commit -qm rename");
    repo.agent("check) echo x >$OUT/began; sleep 600;;");
    let mut land = repo.spawn("land --all");
    repo.wait_for("began");
    land.signal("KILL");
    land.wait();
    repo.agent(AGENT);
    repo.run("land --all").exits(3).says("+new-name");
    repo.run("land --all").exits(0).says("Landed: uses");
}

#[test]
fn a_move_of_the_users_checkout_that_was_cut_short_is_finished() {
    let repo = converged("", &["a", "b"]);
    // Git calls the filter for each file that it writes, so this kills both of them after the first file.
    let kill = "case $PWD in */repo) if rm $OUT/armed; then kill -9 $(cat $OUT/pid) $(ps -o ppid= -p $PPID) $PPID; fi;; esac 2>/dev/null; cat";
    repo.script("../bin/smudge", kill);
    repo.sh("git config filter.cut.smudge smudge; echo 'b filter=cut' >.git/info/attributes; touch ../armed");
    repo.try_sh("echo $$ >../pid; exec trellis land --all")
        .exits(-1);
    assert!(repo.exists("a") && !repo.exists("b"));
    repo.run("land --all").exits(0);
    assert_eq!(
        repo.git("status --short -- a b") + &repo.read("b"),
        "old-name\n"
    );
}

#[test]
fn each_task_has_its_own_result_when_the_remote_refuses_one() {
    let repo = converged("", &[]);
    repo.add_origin();
    for task in ["a", "renames", "uses"] {
        repo.add_task(task, json!({"title": task}));
        repo.run(&format!("reconcile {task}")).exits(0);
    }
    repo.script(
        "../origin.git/hooks/update",
        "[ $1 != refs/heads/main ] || ! git cat-file -e $3:renames 2>/dev/null || { echo NOT-THIS; exit 1; }",
    );
    repo.run("land a").exits(0);
    let ran = repo
        .run("land a renames")
        .says("NOT-THIS")
        .says("Not landed: renames");
    assert_ne!(ran.never_says("Not landed: a").code, 0);
}

#[test]
fn a_landing_that_watch_cannot_make_needs_a_person() {
    let repo = converged("land: approved", &["a"]);
    repo.run("approve a").exits(0);
    repo.run("watch --once");
    for command in ["report", "doctor"] {
        repo.run(command)
            .says("checked out")
            .never_says("Nothing needs you");
    }
    repo.add_origin();
    repo.script(
        "../origin.git/hooks/update",
        "[ $1 != refs/heads/main ] || { echo PROTECTED; exit 1; }",
    );
    repo.run("watch --once");
    repo.run("report")
        .says("PROTECTED")
        .never_says("Nothing needs you");
}
