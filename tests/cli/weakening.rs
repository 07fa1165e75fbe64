//! Configuration that gets weaker in the user's checkout while an agent runs.

use serde_json::json;

use crate::support::*;

const STRICT: &str =
    "gates: [{name: test, run: grep good value}]\nclean_verify: true\nprotect: [golden]";
const PROJECT_FILE: &str = "$OUT/repo/.trellis/reconcile.yaml";

fn substitute(from: &str, to: &str) -> String {
    format!("sed 's/{from}/{to}/' {PROJECT_FILE} >$OUT/new; cp $OUT/new {PROJECT_FILE}")
}

#[test]
fn each_kind_of_weakening_waits_for_approval() {
    let to_task = |line: &str| format!("echo '{line}' >$OUT/repo/{TASK_DIR}/reconcile.yaml");
    for (edit, says) in [
        (
            substitute("grep good value", "true"),
            "runs `true` in place of `grep good value`",
        ),
        (substitute("^gates.*", ""), "gate `test` is removed"),
        (substitute("value}", "value, retries: 9}"), "other settings"),
        (substitute("golden", ""), "`protect` loses golden"),
        (to_task("unprotect: [tests]"), "`unprotect` gains tests"),
        (to_task("clean_verify: auto"), "`clean_verify` is lowered"),
        (to_task("baseline: tolerate"), "`baseline` is lowered"),
    ] {
        let repo = Repo::new(STRICT, &format!("implement) echo worse >value; {edit};;"));
        repo.reconcile().exits(3).says("Needs approval").says(says);
        repo.reconcile().exits(3).says(says);
        assert_eq!(repo.calls(), "implement");
    }
}

#[test]
fn it_holds_the_other_tasks_too_until_it_is_approved_or_undone() {
    let edit = substitute("grep good value", "true");
    for answer in [
        "trellis approve greet",
        "git checkout -q .trellis/reconcile.yaml",
    ] {
        let repo = Repo::new(
            STRICT,
            &format!("implement) echo good >value; test $TRELLIS_TASK = other || {{ {edit}; }};;"),
        );
        repo.add_task("other", json!({}));
        repo.reconcile().exits(3);
        repo.run("reconcile other")
            .exits(3)
            .says(&format!("trellis approve {TASK}"));
        repo.sh(answer);
        repo.run("reconcile other").exits(0);
        repo.reconcile().exits(0);
    }
}

#[test]
fn a_weakening_is_caught_after_a_crash_and_by_the_watcher() {
    let arms = format!(
        "implement) {}; echo x >$OUT/in; sleep 900;;",
        substitute("grep good value", "true")
    );
    let repo = Repo::new(STRICT, &arms);
    let mut run = repo.spawn("reconcile greet");
    repo.wait_for("in");
    run.signal("KILL");
    run.wait();
    repo.run("watch --once").exits(3).says("Needs approval");
}

#[test]
fn other_edits_apply_at_once_and_so_does_a_weakening_between_runs() {
    let edit = format!(
        "printf 'gates: [{{run: test -e new}}]\\nlimits: {{iterations: 9}}' >$OUT/repo/{TASK_DIR}/reconcile.yaml"
    );
    let repo = Repo::new(STRICT, &format!("implement) touch new; {edit};;"));
    repo.reconcile()
        .exits(1)
        .says("round 1/9")
        .says("gate test -e new: passed");
    repo.configure("gates: [{run: 'true'}]");
    repo.reconcile().exits(0);
}
