//! Set-up follows its commands and the manifests, and what only the worktree holds proves nothing.

use crate::support::*;

/// `installed/version` stands for a dependency, and the gate wants version 1 or 2 of it.
const INSTALLS: &str = "gates: [{run: 'grep [12] node_modules/version'}]
post_create: ['mkdir -p node_modules; grep -v missing package.json >node_modules/version']
limits: {iterations: 2, debug: 0}";

fn project(config: &str, arms: &str) -> Repo {
    let repo = Repo::uncommitted(config, arms);
    repo.write("package.json", "1\n");
    repo.write("value", "good\n");
    repo.write(".gitignore", "node_modules\nlib/\n__pycache__\n");
    repo.commit();
    repo
}

#[test]
fn a_bumped_dependency_is_installed_before_the_gates_run() {
    let repo = project(INSTALLS, "implement) echo 3 >package.json;;");
    repo.reconcile().exits(1).says("set-up runs again");
    repo.in_worktree("echo 2 >package.json");
    repo.reconcile().exits(0).never_says("fresh checkout");
    repo.reconcile().exits(0).never_says("post_create");
}

#[test]
fn a_dependency_that_cannot_be_installed_goes_to_the_agent() {
    let arms = "implement) echo missing >package.json;; check) grep -q 'Set-up fails' $OUT/prompt-check && echo 2 >package.json;;";
    let repo = project(INSTALLS, arms);
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check finish");
}

#[test]
fn a_change_that_breaks_set_up_is_not_delivered_on_the_old_dependencies() {
    let config = INSTALLS.replace(
        "mkdir -p",
        "! grep missing package.json || exit 1; mkdir -p",
    );
    let repo = project(&config, "implement) echo missing >package.json;;");
    repo.reconcile()
        .exits(1)
        .says("on a fresh checkout, post_create");
}

#[test]
fn a_set_up_that_cannot_be_repeated_is_proven_on_a_fresh_checkout() {
    let repo = project(
        &INSTALLS.replace("'mkdir -p node_modules; ", "mkdir node_modules, '"),
        "implement) echo 2 >package.json;;",
    );
    repo.reconcile()
        .exits(0)
        .says("since set-up failed when it was repeated");
}

#[test]
fn corrected_commands_run_and_start_the_counts_afresh() {
    let repo = project(
        &INSTALLS.replace(">node_modules/version", ">node_modules/typo"),
        "implement) touch new;;",
    );
    repo.reconcile().exits(1);
    repo.write(".env", "SECRET");
    repo.configure(&format!("{INSTALLS}\ncopy: [.env]"));
    repo.reconcile().exits(0);
    assert_eq!(
        (
            repo.in_worktree("cat .env").as_str(),
            repo.delivered().as_str()
        ),
        ("SECRET", "new")
    );
}

#[test]
fn what_git_ignores_is_not_delivered_until_a_fresh_checkout_passes() {
    let config = "gates: [{run: 'grep good value || grep good $(cat value)'}]
post_create: ['mkdir -p node_modules; echo old >node_modules/a']
limits: {iterations: 2, debug: 0}";
    for work in [
        "mkdir lib; echo good >lib/new; echo lib/new >value",
        "echo good >node_modules/a; echo node_modules/a >value",
        "echo good >hidden; echo hidden >value; echo hidden >>.gitignore",
    ] {
        let repo = project(config, &format!("implement) {work};;"));
        repo.reconcile().exits(1).says("on a fresh checkout, gate");
        has(&repo.prompt("check"), "Failing gate");
        repo.configure(&format!("{config}\nclean_verify: false"));
        repo.reconcile().exits(0);
    }
}

#[test]
fn caches_and_the_gates_own_output_call_for_no_fresh_checkout() {
    let arms = "implement) touch new; mkdir -p __pycache__; touch __pycache__/a.pyc;; finish) touch newer;;";
    let repo = project("gates: [{run: 'mkdir -p lib; date >lib/out'}]", arms);
    repo.reconcile().exits(0).never_says("fresh checkout");
}

#[test]
fn where_even_the_branch_point_fails_on_a_fresh_checkout_it_only_warns() {
    let repo = project(
        "gates: [{run: test -e node_modules/a}]",
        "implement) mkdir node_modules; touch node_modules/a new;;",
    );
    repo.reconcile()
        .exits(0)
        .says("may rest on files that are not delivered");
}

#[test]
fn what_set_up_rewrites_on_the_branch_point_is_no_change() {
    let config = "gates: [{run: 'true'}]
post_create: ['cp package.json package-lock.json; echo $$ >x.egg-info/PKG-INFO']";
    let repo = project(config, "");
    repo.write("package-lock.json", "0\n");
    repo.write("x.egg-info/PKG-INFO", "0\n");
    repo.commit();
    repo.reconcile().exits(1).says("Nothing changed");
    repo.in_worktree("echo new >value");
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "value");
    // The lockfile of a new dependency belongs to the change.
    repo.in_worktree("echo 2 >package.json");
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "package-lock.json package.json value");
}
