//! Gates that both fail and pass on one tree.

use crate::support::forge::MockForge;
use crate::support::*;

/// A gate that ends as the lines of `$OUT/endings` say, one for each run, and then passes.
fn scripted(settings: &str) -> String {
    let run = "echo x >>$OUT/gates; ! sed -n \"$(wc -l <$OUT/gates)p\" $OUT/endings | grep -q fail";
    format!("gates: [{{name: test, run: '{run}'{settings}}}]\nbaseline: off\n")
}

fn project(settings: &str, endings: &str) -> Repo {
    let repo = Repo::new(&scripted(settings), WORKS);
    repo.write("../endings", endings.replace(' ', "\n"));
    repo
}

#[test]
fn a_failure_that_the_agent_left_alone_runs_again_and_is_named_as_flaky() {
    let mut repo = project("", "fail");
    let forge = MockForge::start(&mut repo, "github", &scripted(""));
    repo.reconcile().exits(0).says("gate `test` is flaky");
    assert_eq!(
        (repo.calls().as_str(), repo.noted("gates").as_str()),
        ("implement check finish", "x x x")
    );
    has(&forge.body(), "is flaky");
    assert_eq!(repo.status()["gates"][0]["flaky"], true);
}

#[test]
fn one_pass_after_a_failure_is_not_enough() {
    let repo = project("", "fail pass fail pass fail pass fail pass fail");
    repo.reconcile().exits(1).says("is flaky");
    has(&repo.prompt("debug"), "also passed on this very code");
}

#[test]
fn retries_come_before_any_agent() {
    let repo = project(", retries: 2", "fail fail");
    repo.reconcile().exits(0).says("is flaky");
    lacks(&repo.prompt("check"), "Failing gate");
    assert_eq!(repo.noted("gates"), "x x x x");
}

#[test]
fn verify_retries_and_names_a_flaky_gate() {
    project(", retries: 1", "fail")
        .run("verify")
        .exits(0)
        .says("is flaky");
    project(", retries: 1", "fail fail")
        .run("verify")
        .exits(1)
        .never_says("flaky");
    project(", retries: 99", "")
        .run("verify")
        .exits(2)
        .says("at most");
}
