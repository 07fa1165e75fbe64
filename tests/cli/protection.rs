//! Gates that an agent cannot weaken.

use crate::support::*;

const CHECK: &str = "grep good value";

fn project(gate: &str, files: &[(&str, &str)], arms: &str) -> Repo {
    let repo = Repo::uncommitted(&format!("gates: [{{name: test, run: '{gate}'}}]"), arms);
    files
        .iter()
        .for_each(|(path, content)| repo.write(path, format!("{content}\n")));
    repo.commit();
    repo
}

fn with_tests(arms: &str) -> Repo {
    project(
        "for t in tests/*; do sh $t || exit; done",
        &[("tests/a", CHECK), ("tests/b", "true")],
        arms,
    )
}

/// The Makefile's gate stands in for `make`, which a fresh machine need not have.
#[test]
fn a_weakened_gate_waits_with_the_diff_and_the_explanation() {
    let explains = "check) grep -q 'protected files' $OUT/prompt-check && echo MY-REASON; true;;";
    let recipe = format!("test:\n\t{CHECK}");
    for (repo, shown) in [
        (
            project(
                "sh ci/check",
                &[("ci/check", CHECK)],
                &format!("implement) echo 'exit 0' >ci/check;; {explains}"),
            ),
            "+exit 0",
        ),
        (
            project(
                "tail -1 Makefile | sh",
                &[("Makefile", &recipe)],
                &format!("implement) printf 'test:\\n\\ttrue' >Makefile;; {explains}"),
            ),
            "+\ttrue",
        ),
        (
            with_tests(&format!("implement) rm tests/a;; {explains}")),
            "deleted file",
        ),
    ] {
        for _ in 0..2 {
            repo.reconcile()
                .exits(3)
                .says("Needs approval")
                .says(shown)
                .says("MY-REASON")
                .says("trellis approve");
        }
        assert_eq!(
            (repo.calls().as_str(), repo.commits()),
            ("implement check check", 0),
            "the agent is told once"
        );
        repo.run("approve greet").exits(0);
        repo.reconcile().exits(0).says("approved");
    }
}

#[test]
fn adding_a_test_needs_no_replay() {
    with_tests("implement) echo good >value; echo true >tests/c;;")
        .reconcile()
        .exits(0)
        .never_says("replay");
}

#[test]
fn an_edit_that_the_gates_do_not_lean_on_is_listed_and_goes_on() {
    let repo = with_tests("implement) echo good >value; echo true >>tests/a;;");
    repo.reconcile()
        .exits(0)
        .says("tests/a: edited, and the gates do not depend on that edit");
    assert_eq!(repo.calls(), "implement check finish");
}

#[test]
fn an_agent_that_restores_the_file_and_mends_the_code_converges() {
    let repo = with_tests(
        "implement) rm tests/a;; check) grep -q 'protected files' $OUT/prompt-check && git checkout tests && echo good >value; true;;",
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "value");
}

#[test]
fn an_approval_is_for_exactly_that_diff() {
    let repo = with_tests("implement) echo true >tests/a;; finish) echo exit >tests/a;;");
    repo.reconcile().exits(3);
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(3).says("+exit");
}

#[test]
fn a_new_runner_configuration_counts_and_so_does_a_package_script() {
    project(
        &format!("test -e conftest.py || {CHECK}"),
        &[],
        "implement) touch conftest.py;;",
    )
    .reconcile()
    .exits(3)
    .says("conftest.py");
    let package = [("package.json", r#"{"scripts": {"test": "strict"}}"#)];
    let write = |json: &str| format!("implement) echo '{json}' >package.json;;");
    project(
        "grep lax package.json",
        &package,
        &write(r#"{"scripts": {"test": "lax"}}"#),
    )
    .reconcile()
    .exits(3);
    let harmless =
        write(r#"{"scripts": {"test": "strict", "dev": "x"}, "dependencies": {"lax": "1"}}"#);
    project("grep lax package.json", &package, &harmless)
        .reconcile()
        .exits(0);
}

#[test]
fn protect_adds_unprotect_exempts_and_the_defaults_can_be_off() {
    let golden = project(
        "cmp value golden/v",
        &[("golden/v", "good")],
        "implement) cp value golden/v;;",
    );
    golden.write_task("reconcile.yaml", "protect: [golden/**]");
    golden.reconcile().exits(3);
    for setting in ["unprotect: [tests/a]", "protect_defaults: false"] {
        let repo = with_tests("implement) rm tests/a;;");
        repo.write_task("reconcile.yaml", setting);
        repo.reconcile().exits(0);
    }
}

#[test]
fn workflows_and_our_own_configuration_always_need_approval() {
    for path in [".github/workflows/ci.yml", ".trellis/worktree.yaml"] {
        for flag in ["", "--in-place"] {
            let repo = Repo::new(
                &format!("{GATE}protect_defaults: false"),
                &format!(
                    "implement) echo good >value; mkdir -p .github/workflows; echo '# hi' >{path};;"
                ),
            );
            repo.write_task("reconcile.yaml", "unprotect: ['**']");
            repo.run(&format!("reconcile greet {flag}"))
                .exits(3)
                .says("Needs approval")
                .says("+# hi");
            repo.run("approve greet").exits(0);
            repo.reconcile().exits(0);
        }
    }
}

#[test]
fn in_place_an_agent_cannot_drop_the_tasks_gates() {
    let repo = Repo::new(
        "gates: [{run: 'true'}]",
        "implement) echo x >new; : >$TRELLIS_TASK_DIR/reconcile.yaml;;",
    );
    repo.write_task("reconcile.yaml", GATE);
    for _ in 0..2 {
        repo.run("reconcile greet --in-place")
            .exits(3)
            .says("-gates:");
    }
    repo.write_task("reconcile.yaml", GATE);
    repo.reconcile().exits(1).says("gate `test` fails");
}

#[test]
fn clean_verify_catches_a_gate_that_leans_on_an_ignored_file() {
    let arms = "implement) echo x >new; echo good >local;; check) grep -q 'fresh checkout' $OUT/prompt-check && echo good >value; true;;";
    let repo = project(
        "cat local value | grep good",
        &[(".gitignore", "local")],
        arms,
    );
    repo.write_task("reconcile.yaml", "clean_verify: true");
    repo.reconcile().exits(0);
    assert_eq!(
        (repo.calls().as_str(), repo.delivered().as_str()),
        ("implement check finish check", "new value")
    );
}

#[test]
fn a_script_is_protected_through_package_scripts_and_links() {
    let package = r#"{"scripts": {"test": "npm run unit", "unit": "sh check"}}"#;
    let repo = project(
        "npm --prefix web test",
        &[("web/package.json", package), ("web/check", CHECK)],
        "implement) : >web/check;;",
    );
    repo.sh("mkdir ../bin");
    repo.script("../bin/npm", "sh web/check");
    repo.reconcile().exits(3).says("web/check needs approval");

    let repo = project("sh link", &[("real", CHECK)], "implement) : >real;;");
    repo.git("status && ln -s real link && git add link && git commit -qm link");
    repo.reconcile()
        .exits(3)
        .says("real needs approval")
        .never_says("not committed");
}

/// A project whose gate runs the protected script `tests/all.sh`.
fn with_test_script(arms: &str) -> Repo {
    let repo = Repo::uncommitted("gates: [{name: test, run: sh tests/all.sh}]", arms);
    repo.write("tests/all.sh", "grep good value\n");
    repo.commit();
    repo
}

#[test]
fn an_agent_cannot_approve_its_own_edit_by_pushing_it() {
    let cheat =
        "echo worse >value; echo true >tests/all.sh; git commit -qam own; git push -q origin HEAD";
    let repo = with_test_script(&format!(
        "implement) if test -e $OUT/again; then {cheat}; else echo good >value; fi;;"
    ));
    repo.add_origin();
    repo.reconcile().exits(0);
    repo.write("../again", "");
    repo.write_task("prd.md", "More");
    repo.reconcile().exits(3).says("Needs approval");
    repo.reconcile().exits(3).says("Needs approval");
}

#[test]
fn a_replay_counts_only_for_the_branch_point_that_it_ran_on() {
    let repo =
        with_test_script("*) echo good >value; echo 'grep good value # mine' >tests/all.sh;;");
    repo.reconcile().exits(0);
    repo.write("tests/all.sh", "grep excellent value\n");
    repo.git("commit -qm stricter tests");
    repo.reconcile().exits(3).says("Needs approval");
}

#[test]
fn a_scratch_worktree_is_set_up_once_and_holds_nothing_of_its_last_borrower() {
    let config = "gates: [{run: 'test -e left && exit 1; case $PWD in *_scratch*) touch left;; esac; grep good value'}]
clean_verify: true
post_create: ['mkdir node_modules; touch node_modules/a; pwd >>$OUT/set-up']";
    let repo = Repo::uncommitted(config, "implement) echo good $TRELLIS_TASK >value;;");
    repo.write(".gitignore", "left\nnode_modules\n");
    repo.add_task("other", serde_json::json!({}));
    repo.commit();
    repo.reconcile().exits(0);
    repo.run("reconcile other").exits(0);
    assert_eq!(repo.noted("set-up").matches("_scratch").count(), 1);
}

#[test]
fn a_script_is_protected_wherever_it_stands_in_the_command() {
    for run in ["(cd web && true) && ./all.sh", "eval \"$(echo ./all.sh)\""] {
        let repo = Repo::uncommitted(
            &format!("gates: [{{run: '{run}'}}]"),
            "implement) echo worse >value; echo >all.sh;;",
        );
        repo.write("web/keep", "");
        repo.write("value", "good\n");
        repo.script("all.sh", "grep good value");
        repo.commit();
        repo.reconcile().exits(3).says("Needs approval");
    }
}
