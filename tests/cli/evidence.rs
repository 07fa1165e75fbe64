//! What counts as proof: fingerprints, stored results, by-products.

use crate::support::*;

#[test]
fn a_gate_whose_program_is_missing_blocks_and_costs_nothing() {
    let repo = Repo::new("gates: [{name: lint, run: no-such-pnpm lint}]", WORKS);
    repo.reconcile()
        .exits(4)
        .says("A gate cannot run")
        .says("no-such-pnpm");
    assert_eq!(
        (repo.calls().as_str(), &repo.status()["iterations"]),
        ("implement", &0.into())
    );
    repo.sh("mkdir ../bin");
    repo.script("../bin/no-such-pnpm", "true");
    repo.reconcile().exits(0);
    repo.run("clean").exits(0);
    lacks(&repo.git("worktree list"), "_scratch");
}

#[test]
fn a_missing_script_of_the_project_is_an_ordinary_failure() {
    let repo = Repo::new(
        "gates: [{run: ./new.sh}]",
        "check) echo true >new.sh; chmod +x new.sh;;",
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check finish");
}

#[test]
fn a_not_found_that_the_change_caused_is_an_ordinary_failure() {
    let repo = Repo::uncommitted(
        "gates: [{run: 'env $(cat tool)'}]\nbaseline: off",
        "implement) echo no-such >tool;; check) echo true 1 >tool;;",
    );
    repo.write("tool", "true\n");
    repo.commit();
    repo.reconcile()
        .exits(0)
        .says("trying it without the change");
}

#[test]
fn the_error_at_the_end_of_a_flood_reaches_the_agent() {
    let gate = "grep good value || { echo a-warning >&2; yes 0123456789012345678901234567890123456789 | head -c 50000000; echo THE-ERROR; exit 1; }";
    let repo = Repo::new(
        &format!("gates: [{{run: '{gate}', name: t}}]\nbaseline: off"),
        "check) echo good >value;;",
    );
    repo.reconcile().exits(0);
    let prompt = repo.prompt("check");
    ["THE-ERROR\n    a-warning", "bytes left out"]
        .iter()
        .for_each(|part| has(&prompt, part));
    assert!(prompt.len() < 20_000);
    assert!(
        repo.sh("du -sk .trellis/.runtime | cut -f1")
            .parse::<u32>()
            .unwrap()
            < 20_000,
        "the log is capped"
    );
}

#[test]
fn results_are_stored_by_inputs_and_needs_are_respected() {
    let repo = Repo::new(
        "mutation: {budget: 0s}\ngates:\n- {name: test, run: 'echo test >>$OUT/gates', needs: [lint]}\n\
         - {name: lint, run: 'echo lint >>$OUT/gates; grep good value', inputs: [value]}",
        "implement) echo a >other;; check) echo good >value;; finish) echo b >other;;",
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.take("gates"), "lint lint lint test test");
}

#[test]
fn inputs_that_match_nothing_do_not_make_a_pass_last() {
    let repo = Repo::new("gates: [{run: grep good value, inputs: [typo/**]}]", WORKS);
    repo.reconcile().exits(0);
    repo.in_worktree("echo oops >value");
    repo.reconcile().exits(1);
}

#[test]
fn an_uncached_gate_runs_once_in_every_command() {
    let repo = Repo::new(
        "gates: [{run: 'echo ran >>$OUT/gates', cache: false}]\nbaseline: off",
        WORKS,
    );
    repo.reconcile().exits(0);
    repo.reconcile().exits(0);
    assert_eq!(
        (repo.take("gates").as_str(), &repo.status()["state"]),
        ("ran ran", &"Converged".into())
    );
}

#[test]
fn a_gate_that_times_out_fails() {
    let repo = Repo::new(
        "gates: [{run: grep good value || sleep 600, timeout: 1s}]",
        "check) echo good >value;;",
    );
    repo.reconcile().exits(0);
    has(&repo.prompt("check"), "timed out after 1s");
}

#[test]
fn a_failure_is_tried_again_when_an_agent_changed_ignored_files() {
    let repo = Repo::uncommitted(
        "gates: [{run: test -e deps/lib}]",
        &format!("{WORKS} check) mkdir deps; touch deps/lib;;"),
    );
    repo.write(".gitignore", "deps/\n");
    repo.commit();
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check finish");
}

#[test]
fn by_products_stay_out_until_something_else_changes_them() {
    let gate =
        "gates: [{run: 'echo $$ >coverage; test -e seed || echo 1 >seed; echo ran >>$OUT/gates'}]";
    let repo = Repo::new(gate, &format!("{WORKS} check) git add -A;;"));
    repo.reconcile().exits(0);
    assert_eq!(
        (repo.delivered().as_str(), repo.take("gates").as_str()),
        ("value", "ran ran ran"),
        "the baseline, the change and the probe"
    );
    repo.in_worktree("echo mine >seed");
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "seed value");
}

#[test]
fn gates_run_again_on_what_a_formatter_wrote() {
    let repo = Repo::new(
        "gates: [{run: 'cat value >>$OUT/gates'}, {run: 'echo formatted >value'}]\nbaseline: off",
        WORKS,
    );
    repo.reconcile().exits(0);
    assert_eq!(
        (
            repo.take("gates").as_str(),
            repo.git(&format!("show {BRANCH}:value")).as_str()
        ),
        ("good formatted", "formatted")
    );
}

#[test]
fn a_gate_that_never_settles_stalls() {
    let repo = Repo::new(
        "gates: [{run: 'echo x >>value; echo ran >>$OUT/gates'}]\nbaseline: off",
        WORKS,
    );
    repo.reconcile().exits(1).says("Files keep changing");
    repo.reconcile().exits(1);
    assert_eq!(repo.take("gates"), "ran ran ran");
}

#[test]
fn index_flags_cannot_hide_an_edit_from_the_fingerprint() {
    for flag in ["--assume-unchanged", "--skip-worktree"] {
        let repo = Repo::new(
            GATE,
            &format!("implement) git update-index {flag} value; echo good >value; echo x >new;;"),
        );
        repo.reconcile().exits(0);
        assert_eq!(repo.git(&format!("show {BRANCH}:value")), "good");
    }
}

#[test]
fn bookkeeping_stays_as_the_branch_point_has_it() {
    let arms =
        "implement) echo good >value; mkdir .trellis/workspace; echo x >.trellis/workspace/j.md
                rm $TRELLIS_TASK_DIR/prd.md; git add -A; git commit -qm mine;;";
    let repo = Repo::new(GATE, arms);
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "value");
}

#[test]
fn an_agent_cannot_complete_its_task_or_remove_its_gates() {
    let arms = r#"implement) echo '{"status":"completed"}' | tee $TRELLIS_TASK_DIR/task.json >$OUT/repo/.trellis/tasks/$TRELLIS_TASK/task.json
                  echo 'verify: []' >.trellis/worktree.yaml;;"#;
    let repo = Repo::uncommitted("", arms);
    repo.write(".trellis/worktree.yaml", "verify:\n  - grep good value\n");
    repo.commit();
    repo.reconcile()
        .exits(1)
        .says("gate `grep good value` fails");
    assert_eq!(
        (repo.calls().as_str(), &repo.task_json()["status"]),
        ("implement check check debug", &"in_progress".into())
    );
}

#[test]
fn secrets_reach_neither_logs_nor_state() {
    let mut repo = Repo::new(
        "gates: [{run: 'echo $MY_API_KEY $DATABASE_URL; grep good value'}]",
        "*) echo $MY_API_KEY; echo $MY_API_KEY >&2; exit $((N == 1));;",
    );
    repo.set_env("MY_API_KEY", "hunter2-hunter2");
    repo.set_env("DATABASE_URL", "postgres://app:hunter2-database@db/app");
    repo.run("reconcile greet -v")
        .exits(1)
        .says("[redacted]")
        .never_says("hunter2");
    repo.try_sh("grep -r hunter2 .trellis").exits(1);
}

#[test]
fn a_by_product_that_a_person_commits_stays() {
    let repo = Repo::new("gates: [{run: 'echo 1 >lockfile'}]", WORKS);
    repo.reconcile()
        .exits(0)
        .says("not in the commit: lockfile");
    repo.in_worktree("git add lockfile; git commit -qm lock");
    repo.reconcile().exits(0);
    assert_eq!(
        (repo.delivered().as_str(), repo.commits()),
        ("lockfile value", 2)
    );
}

#[test]
fn a_gate_that_asks_git_for_the_files_sees_new_ones() {
    let repo = Repo::new(
        "gates: [{run: '! git grep FIXME -- *.js'}]",
        "implement) echo FIXME >new.js;;",
    );
    repo.reconcile().exits(1).says("new.js:FIXME");
}
