//! `verify` on a branch that no task has made, in a repository that may never have seen us.

use serde_json::json;

use crate::suite::*;
use crate::support::*;

const LIBRARY: &str = "pub fn double(n: i32) -> i32 {\n    n * 2\n}\n\n#[test]\nfn doubles() {\n    assert_eq!(double(2), 4);\n}\n";

/// A crate with no file of ours, not yet committed.
fn plain_crate() -> Repo {
    let mut repo = Repo::bare();
    repo.add_rust_to_path();
    repo.write(
        "Cargo.toml",
        "[package]\nname = \"sums\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
    );
    repo.write("src/lib.rs", LIBRARY);
    repo
}

#[test]
fn with_no_configuration_it_takes_the_gates_of_the_base_and_leaves_nothing() {
    let repo = plain_crate();
    repo.commit();
    repo.git("switch -qc theirs");
    repo.write("src/lib.rs", LIBRARY.replace("n * 2", "n * 3"));
    repo.git(
        "rm -q --cached Cargo.toml && git commit -qm 'No build file to choose from' src/lib.rs",
    );
    repo.run("verify --base main")
        .exits(1)
        .says("cargo-test: cargo test --no-fail-fast")
        .says("doubles");
    repo.git("reset -q --hard main");
    repo.run("verify").exits(0);
    assert_eq!(repo.git("status --short --ignored"), "");
    assert_eq!(repo.git("worktree list").lines().count(), 1);
}

#[test]
fn a_new_folder_does_not_turn_make_off_and_our_leftovers_are_no_configuration() {
    let repo = Repo::bare();
    repo.write("Makefile", "\ntest:\n\tfalse\n");
    repo.script(
        "../bin/make",
        "[ $1 = test ] && [ -e test ] || grep good value",
    );
    repo.write("value", "good\n");
    repo.commit();
    repo.sh("git switch -qc theirs; echo bad >value; mkdir test; echo x >test/README.md");
    repo.commit();
    repo.write(".trellis/.runtime/.gitignore", "*\n");
    repo.run("verify --base main")
        .exits(1)
        .says("nothing is to be written in this one");
}

#[test]
fn a_change_that_only_a_useless_gate_would_run_does_not_pass() {
    let mut repo = Repo::bare();
    repo.add_rust_to_path();
    for name in ["good", "red"] {
        repo.write(
            &format!("{name}/Cargo.toml"),
            format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n"),
        );
    }
    repo.write(".gitignore", "target\nCargo.lock\n");
    repo.write("good/src/lib.rs", LIBRARY);
    repo.write("red/src/lib.rs", "use missing::thing;\n");
    repo.commit();
    repo.git("switch -qc theirs");
    repo.write("red/src/lib.rs", "fn broken((\n");
    repo.run("verify --base main")
        .exits(1)
        .says("no gate that works here loads the changed code");
}

#[test]
fn a_checkout_that_was_never_set_up_is_tested_in_one_that_is() {
    let repo = Repo::new(
        "post_create: ['echo true >tool']\ngates: [{run: sh tool}]",
        "",
    );
    repo.write(".gitignore", "tool\n");
    repo.commit();
    repo.run("verify").exits(0).says("has not been set up");
    repo.write("tool", "false");
    repo.run("verify").exits(1);
}

#[test]
fn criteria_come_from_a_file_or_the_pull_request_and_an_excuse_from_a_commit() {
    let mut repo = library(SUITE, "");
    repo.git("switch -qc theirs");
    repo.sh(&format!("{MENDS}; echo on >setting; git add -A; git commit -qm Triple -m 'NEEDED setting:1: for the release'"));
    let text = format!("{CRITERIA}\r\nCOVERS 1: triples\r\nApproved: all\r\n");
    repo.write("../pr.md", &text);
    repo.write(
        "../event.json",
        json!({"pull_request": {"body": text}}).to_string(),
    );
    let from_file = repo
        .run("verify --base main --requirement ../pr.md --json")
        .exits(0)
        .json();
    let rows = &from_file["criteria"];
    assert_eq!(
        json!([rows[0]["state"], rows[1]["state"]]),
        json!(["met", "open"])
    );
    has(&from_file["hunks"].to_string(), "for the release");
    repo.run("verify --base main --requirement none.md")
        .exits(2)
        .says("there is no file none.md");

    repo.set_env(
        "GITHUB_EVENT_PATH",
        &repo.out.join("event.json").to_string_lossy(),
    );
    assert_eq!(
        &repo.run("verify --base main --json").json()["criteria"],
        rows
    );
    repo.set_env("CI_MERGE_REQUEST_DESCRIPTION", "It triples now.");
    assert_eq!(
        repo.run("verify --base main --json").json()["criteria"],
        json!([])
    );
}

#[test]
fn a_change_that_brings_the_first_configuration_is_held_to_the_gates_of_the_base_too() {
    let repo = Repo::bare();
    repo.script("../bin/make", "grep bad value");
    repo.write("Makefile", "test:\n");
    repo.commit();
    repo.git("switch -qc theirs");
    repo.write("value", "worse");
    repo.configure("gates: [{name: test, run: 'true'}]");
    repo.run("verify --base main").never_says("(base)");
    repo.commit();
    repo.run("verify --base main").exits(1).says("test (base)");
}

#[test]
fn a_guessed_gate_that_fails_on_the_base_too_is_left_out_and_named() {
    let repo = plain_crate();
    repo.write(
        ".github/workflows/ci.yml",
        "on: push\njobs: {a: {steps: [{run: cargo clippy --no-such-flag}]}}",
    );
    repo.commit();
    repo.git("switch -qc theirs");
    repo.write("README.md", "Sums");
    repo.run("verify --base main")
        .exits(0)
        .says("gate cargo-clippy is left out");
}
