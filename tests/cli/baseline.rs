//! The gates on the branch point, and tasks that a broken base holds up.

use serde_json::json;

use crate::support::*;

/// `test` fails on main until `value` is mended. The tasks are about something else.
const UNRELATED: &str = "implement) echo x >$TRELLIS_TASK;;";

fn red_main(config: &str, arms: &str) -> Repo {
    Repo::new(&format!("{GATE}{config}"), arms)
}

fn mend_main(repo: &Repo) {
    repo.write("value", "good\n");
    repo.git("commit -qm mend value");
}

#[test]
fn a_red_base_is_named_to_the_user_and_to_every_agent() {
    let config = "gates: [{name: test, run: grep good value}, {name: lint, run: '! test -e ugly'}]";
    let repo = Repo::new(config, "implement) touch ugly;;");
    repo.reconcile()
        .exits(1)
        .says("warning: main already fails without the change: gate `test` fails")
        .says("gate `test` fails (exit 1) as it does on the branch point, gate `lint` fails (exit 1) only with the change");
    assert_eq!(repo.status()["inherited"], json!(["test"]));
    has(
        &repo.prompt("implement"),
        "Failing before the task began: test",
    );
    for role in ["check", "debug"] {
        let prompt = repo.prompt(role);
        let (test, lint) = prompt.split_once("## Failing gate: lint").unwrap();
        has(test, "This failure is inherited");
        has(lint, "This failure is new");
        has(lint, "you may stop");
    }
}

#[test]
fn a_stalled_task_wakes_when_the_base_is_mended_and_not_before() {
    let repo = red_main("", UNRELATED);
    repo.reconcile().exits(1);
    repo.calls();
    repo.sh("touch other && git add other && git commit -qm other");
    repo.reconcile().exits(1);
    assert_eq!(repo.calls(), "");
    mend_main(&repo);
    repo.reconcile().exits(0).says("merging it in");
    assert_eq!(
        (
            repo.calls().as_str(),
            repo.commits(),
            repo.delivered().as_str()
        ),
        ("finish", 1, TASK)
    );
    assert_eq!(repo.status()["inherited"], json!([]));
}

#[test]
fn an_agent_may_stop_on_an_inherited_failure_and_the_watcher_takes_it_from_there() {
    let arms =
        format!("{UNRELATED} check) grep -q good value || echo 'BLOCKED: test was red before';;");
    let repo = red_main("watch: {debounce: 50ms, poll: 1h}", &arms);
    repo.run("task start greet").exits(0);
    let _watcher = repo.spawn("watch");
    eventually("the stall", || {
        repo.noted("stdout").contains("Needs an answer")
    });
    assert_eq!(repo.calls(), "implement check");
    mend_main(&repo);
    eventually("it to converge", || {
        repo.noted("stdout").contains("Gates pass")
    });
}

#[test]
fn with_require_no_agent_runs_until_the_base_is_mended_on_the_remote() {
    let repo = red_main("baseline: require", UNRELATED);
    repo.add_origin();
    repo.reconcile()
        .exits(3)
        .says("Base is red")
        .says("--fix-base");
    repo.reconcile().exits(3);
    assert_eq!(
        (repo.calls().as_str(), repo.take("gates").as_str()),
        ("", "test test")
    );
    assert_eq!(repo.status()["reason"], "BaseBroken");
    repo.sh("git clone -q ../origin.git ../other && cd ../other && echo good >value && git commit -qam mend && git push -q");
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check finish");
}

#[test]
fn fix_base_lets_one_task_mend_the_base() {
    let repo = red_main("baseline: require", WORKS);
    repo.write_task("reconcile.yaml", "# mine\r\nbaseline: require\r\n");
    repo.run("reconcile greet --fix-base").exits(0);
    has(
        &repo.read(&format!("{TASK_DIR}/reconcile.yaml")),
        "baseline: report",
    );
}

#[test]
fn a_gate_of_the_task_alone_does_not_make_the_base_broken() {
    let repo = Repo::new("gates: [{run: 'true'}]\nbaseline: require", WORKS);
    repo.write_task("reconcile.yaml", GATE);
    repo.reconcile().exits(0);
}

#[test]
fn retry_tries_a_base_again_that_the_machine_had_failed() {
    let repo = Repo::new(
        "gates: [{run: test -e $OUT/database}]\nbaseline: require",
        WORKS,
    );
    repo.reconcile().exits(3);
    repo.write("../database", "");
    repo.run("retry greet").exits(0);
    repo.reconcile().exits(0);
}

#[test]
fn with_off_no_baseline_runs() {
    let repo = red_main("baseline: off", WORKS);
    repo.reconcile().exits(0).never_says("baseline: running");
    assert_eq!(repo.take("gates"), "test");
}

#[test]
fn concurrent_tasks_share_one_baseline_and_nothing_that_it_rewrites() {
    let gate = "gates: [{run: 'case $PWD in *_scratch*) git diff --quiet main HEAD || exit 0; echo x >>$OUT/baselines; sleep 1; echo tidy >value;; esac', parallel: true}]";
    let repo = Repo::new(gate, UNRELATED);
    for name in [TASK, "b", "c", "d"] {
        repo.add_task(name, json!({"status": "in_progress"}));
    }
    repo.run("watch --once --jobs 4").exits(0);
    assert_eq!(
        repo.noted("baselines"),
        "x x",
        "one evaluation, which settles in its second pass"
    );
    assert_eq!(repo.delivered(), TASK);
}

#[test]
fn in_place_the_baseline_runs_in_the_checkout_and_what_it_rewrites_is_no_change() {
    let repo = Repo::uncommitted(
        "gates: [{run: 'test -e local && echo tidy >value'}]\nbaseline: require",
        "",
    );
    repo.write(".gitignore", "local\n");
    repo.write("local", "");
    repo.commit();
    repo.run("reconcile greet --in-place")
        .exits(1)
        .says("Nothing changed");
}

#[test]
fn in_place_a_broken_checkout_waits_until_it_is_mended() {
    let repo = red_main("baseline: require", UNRELATED);
    repo.run("reconcile greet --in-place")
        .exits(3)
        .says("Base is red");
    repo.write("value", "good\n");
    repo.reconcile().exits(0);
}

#[test]
fn retry_takes_a_newer_base_and_all_does_so_for_every_stalled_task() {
    let repo = red_main(
        "baseline: off\nlimits: {iterations: 1, debug: 0}",
        UNRELATED,
    );
    for name in [TASK, "b"] {
        repo.add_task(name, json!({"status": "in_progress"}));
    }
    repo.add_task("unstarted", json!({}));
    repo.run("watch --once").exits(1);
    mend_main(&repo);
    repo.run("watch --once").exits(1);
    assert_eq!(
        repo.run("retry --all --json")
            .exits(0)
            .json()
            .as_array()
            .unwrap()
            .len(),
        2
    );
    repo.run("watch --once").exits(0);
    repo.run("retry --all").exits(0).says("No task is stalled");
}

#[test]
fn sync_merges_the_base_in_on_request_only() {
    let repo = red_main("", WORKS);
    repo.reconcile().exits(0);
    repo.sh("touch other && git add other && git commit -qm other");
    let holds_main = || {
        repo.try_sh(&format!("git merge-base --is-ancestor main {BRANCH}"))
            .code
            == 0
    };
    repo.reconcile().exits(0);
    assert!(!holds_main());
    repo.calls();
    repo.run("reconcile greet --sync").exits(0);
    assert!(holds_main());
    assert_eq!(
        (repo.calls().as_str(), repo.delivered().as_str()),
        ("", "value")
    );
}

#[test]
fn uncommitted_work_that_conflicts_with_a_newer_base_ends_as_one_ordinary_commit() {
    let arms = "implement) echo mine >value;; check) if grep -q '<<<' value; then echo good mine >value; fi;;";
    let repo = red_main("", arms);
    repo.reconcile().exits(1);
    mend_main(&repo);
    repo.reconcile().exits(0);
    assert_eq!(
        repo.git(&format!("log --format=%s main..{BRANCH}")),
        "feat: greet"
    );
}

#[test]
fn the_baseline_names_what_a_worktree_lacks() {
    for (gate, cause) in [
        (
            "run: cat ../shared/data",
            "../shared/data, which is beside your checkout",
        ),
        ("run: sh reads.sh", ".env, which only your checkout has"),
        (
            "run: 'test -n \"$CI\" || sleep 900', timeout: 1s",
            "env: {CI: 'true'}",
        ),
    ] {
        let repo = Repo::uncommitted(&format!("gates: [{{{gate}}}]\nbaseline: require"), WORKS);
        repo.write("reads.sh", "cat .env");
        repo.commit();
        repo.write("../shared/data", "");
        repo.write(".env", "");
        repo.run("doctor --run").exits(4).says(cause);
        repo.reconcile().exits(3).says(cause);
        assert_eq!(repo.calls(), "");
    }
}

#[test]
fn doctor_tries_set_up_and_gates_and_its_run_is_the_baseline() {
    let repo = red_main("post_create: [test -e $OUT/ready]", UNRELATED);
    mend_main(&repo);
    repo.run("doctor").exits(0).says("baseline: require");
    repo.run("doctor --run")
        .exits(4)
        .says("post_create `test -e $OUT/ready` failed");
    repo.write("../ready", "");
    repo.run("doctor --run")
        .exits(0)
        .says("gate test: passes on main")
        .says("cannot be chosen, so each mutant takes");
    repo.reconcile().exits(0).never_says("baseline");
}

#[test]
fn a_set_up_that_works_only_once_warns_and_holds_nothing_up() {
    let repo = red_main("post_create: [mkdir $OUT/database]", WORKS);
    repo.reconcile()
        .exits(0)
        .says("nothing is known of the base");
}

#[test]
fn a_base_that_failed_for_a_passing_reason_is_tried_again() {
    let config = "verify: ['echo x >>$OUT/gates; test -e $OUT/database']\nbaseline: require";
    let repo = Repo::new(config, WORKS);
    repo.reconcile().exits(3).says("Base is red");
    repo.take("gates");
    repo.run("watch --once").exits(3);
    assert_eq!(repo.noted("gates"), "", "a watcher waits first");
    let age = r#"sed -i.old 's/"at": *"[0-9]*/"at":"2001/' .trellis/.runtime/gates/baselines/*/results/*.json"#;
    repo.sh(age);
    repo.run("status greet").exits(0).says("years ago");
    repo.run("watch --once").exits(3);
    assert_eq!(repo.noted("gates"), "x");
    repo.write("../database", "");
    repo.reconcile().exits(0);
}
