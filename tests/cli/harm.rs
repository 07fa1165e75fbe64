//! Code that is broken on purpose does no harm, as far as that can be shown without a sandbox. `tests/real` has the rest.

use crate::support::*;

/// The gate stands in for a runner: `react` sees what a mutant has made of `cap.py`.
fn project(config: &str, react: &str) -> Repo {
    let writes =
        "printf '%s\\n' 'def cap(n):' '    if n > 9:' '        n = n' '    return n * 2' >cap.py";
    let gate = "gates: [{name: test, run: sh check.sh}]\nquick: true\n";
    let repo = Repo::new(
        &format!("{gate}{config}"),
        &format!("implement) {writes};;"),
    );
    repo.write(
        "check.sh",
        format!("grep -qs 'def cap' cap.py || exit 1\n{react}\n"),
    );
    repo.commit();
    repo
}

#[test]
fn a_mutant_that_eats_memory_or_forks_is_stopped_at_a_bound_and_caught() {
    let hoard = "awk 'BEGIN { s = 1; for (i = 0; i < 20; i++) s = s s; for (i = 0; i < 3000; i++) a[i] = s i }'";
    let crowd = "for i in $(seq 300); do sleep 5 & done; wait";
    for (config, greed, bound) in [
        ("", hoard, "MiB"),
        ("mutation: {memory: 100MiB}", hoard, "100.0 MiB"),
        ("", crowd, "processes"),
    ] {
        let repo = project(
            config,
            &format!("! grep -q 'n >= 9' cap.py || {{ {greed}; touch $OUT/ended; }}"),
        );
        repo.run("reconcile greet -v")
            .exits(0)
            .says("used more than")
            .says(bound)
            .says("1 caught, 2 survived");
        assert!(!repo.exists("../ended"));
    }
    let repo = Repo::new("\nmutation: {memory: '4'}", "");
    repo.reconcile()
        .exits(2)
        .says("reconcile.yaml:2")
        .says("such as 4GB");
}

#[test]
fn a_mutant_that_spoils_all_later_runs_catches_nothing() {
    let repo = project(
        "",
        "grep -q 'n > 9' cap.py || touch $OUT/row; [ ! -e $OUT/row ]",
    );
    let ran = repo.reconcile().exits(0);
    ran.says("0 caught, 0 survived, 3 untried")
        .says("something that a mutant has left behind");
}

#[test]
fn a_worktree_that_has_held_a_mutant_is_lent_to_no_run_that_counts() {
    let spoils = "mkdir -p cache; touch cache/CACHEDIR.TAG; grep -q 'n > 9' cap.py || touch cache/spoilt
        [ ! -e cache/spoilt ] || ! grep -q 'n > 9' cap.py || [ $PWD = \"$(cat $OUT/mutated)\" ] || exit 1
        grep -q 'n > 9' cap.py || echo $PWD >$OUT/mutated; echo $PWD >$OUT/last";
    let repo = project("", spoils);
    repo.write(".gitignore", "cache\n");
    repo.commit();
    repo.reconcile().exits(0);
    repo.run("land greet").exits(0);
    has(&repo.noted("last"), "_scratch-");
    assert_ne!(repo.noted("last"), repo.noted("mutated"));
}

#[test]
#[cfg(target_os = "linux")]
fn where_no_sandbox_can_start_no_mutant_runs_until_the_user_allows_it() {
    for (config, says, has_run) in [
        ("", "mutation: {shared: true}", false),
        ("mutation: {shared: true}", "3 survived", true),
    ] {
        let repo = project(config, "grep -q 'n > 9' cap.py || touch $OUT/harm");
        repo.use_default_sandbox();
        repo.commit();
        repo.break_bubblewrap();
        repo.script("../bin/bare", crate::unconfined::WITHOUT_LANDLOCK);
        repo.sh("git switch -qc work; TRELLIS_ROLE=implement ../agent.sh");
        repo.commit();
        let ran = repo.try_sh("bare verify --base main").exits(0).says(says);
        assert_eq!(repo.exists("../harm"), has_run);
        assert_eq!(
            ran.all().contains("3 mutants untried: no sandbox"),
            !has_run
        );
    }
}

#[test]
fn nobody_is_told_to_let_mutants_out_for_tests_that_fail_in_any_fresh_worktree() {
    for (config, needs) in [
        ("post_create: ['false']", "true"),
        ("", "[ -e .env ]"),
        ("mutation: {shared: true}", "[ -e .env ]"),
    ] {
        let repo = project(config, needs);
        repo.write(".gitignore", ".env\n");
        repo.commit();
        repo.sh("touch .env; git switch -qc work");
        repo.write("cap.py", "def cap(n):\n    return n * 2\n");
        repo.commit();
        repo.run("verify --base main")
            .says("in a fresh worktree")
            .says("with `post_create` and `copy`")
            .never_says("shared: true")
            .never_says("left behind");
    }
}
