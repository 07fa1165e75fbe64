//! Drafts that wait for approval, the record of it in the commit, and the same judgement in CI.

use serde_json::json;

use crate::suite::*;
use crate::support::forge::MockForge;
use crate::support::*;

/// The requirement contradicts an old test.
const CHANGES_TEST: &str =
    "echo 'double() { echo 5; }' >>lib.sh; sed -i.bak 's/= 4/= 5/' tests/old.t; rm tests/*.bak";
const STRICT: &str = "verify --base main --strict --accept-approvals";

fn draft(kind: &'static str) -> (Repo, MockForge) {
    let mut repo = changed_by("", CHANGES_TEST);
    let forge = MockForge::start(&mut repo, kind, &format!("{SUITE}on_protected: draft"));
    repo.reconcile().exits(3).says("Needs approval");
    assert_eq!(repo.calls(), "implement check check finish");
    (repo, forge)
}

fn check_out_branch(repo: &Repo) {
    repo.git(&format!("checkout -qf --detach {BRANCH}"));
}

#[test]
fn a_draft_leads_with_the_changed_tests_and_waits() {
    let (repo, forge) = draft("github");
    let body = forge.body();
    assert!(body.find("tests/old.t").unwrap() < body.find("## Proof").unwrap());
    has(&body, "**Needs approval:**");
    repo.reconcile().exits(3);
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
    assert_eq!((repo.calls().as_str(), repo.commits()), ("", 2));
    lacks(&forge.body(), "Needs approval");
    check_out_branch(&repo);
    repo.run(STRICT).exits(0);
}

#[test]
fn only_an_approving_review_of_that_commit_by_a_writer_counts() {
    let (repo, forge) = draft("github");
    let head = repo.git(&format!("rev-parse {BRANCH}"));
    let answer = |path: &str, value| forge.records().answers.insert(path.to_owned(), value);
    answer(
        "/collaborators/ana/permission",
        json!({"permission": "write"}),
    );
    answer(
        "/collaborators/eve/permission",
        json!({"permission": "read"}),
    );
    let review = |login, state, commit: &str| json!({"id": 1, "user": {"login": login}, "state": state, "commit_id": commit});
    for reviews in [
        json!([review("eve", "APPROVED", &head)]),
        json!([review("ana", "APPROVED", "0000")]),
        json!([
            review("ana", "APPROVED", &head),
            review("ana", "DISMISSED", &head)
        ]),
    ] {
        answer("/pulls/1/reviews", reviews);
        repo.reconcile().exits(3);
    }
    answer(
        "/pulls/1/reviews",
        json!([review("ana", "APPROVED", &head)]),
    );
    repo.reconcile().exits(0).says("a review has approved");
}

#[test]
fn on_gitlab_the_approval_has_to_be_newer_than_the_commit() {
    let (repo, forge) = draft("gitlab");
    let head = repo.git(&format!("rev-parse {BRANCH}"));
    let answer = |path: &str, value| forge.records().answers.insert(path.to_owned(), value);
    answer("/members/all/7", json!({"access_level": 30}));
    answer(
        "/merge_requests/1/versions",
        json!([{"head_commit_sha": head, "created_at": "2026-01-02T00:00:00Z"}]),
    );
    for (time, code) in [("2026-01-01T00:00:00Z", 3), ("2026-01-03T00:00:00Z", 0)] {
        answer(
            "/merge_requests/1/approvals",
            json!({"approved_by": [{"user": {"id": 7}, "approved_at": time}]}),
        );
        repo.reconcile().exits(code);
    }
}

#[test]
fn a_changed_workflow_is_never_pushed_unapproved() {
    let repo = changed_by(
        "on_protected: draft",
        "mkdir -p .github/workflows; echo x >.github/workflows/a.yml",
    );
    repo.reconcile().exits(3);
    assert_eq!(repo.commits(), 0);
}

#[test]
fn strict_verification_passes_the_approved_change_and_no_other() {
    let repo = changed_by("", CHANGES_TEST);
    repo.reconcile().exits(3);
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(repo.commits(), 1);
    check_out_branch(&repo);
    repo.run("verify --base main --strict").exits(1);
    repo.run(STRICT)
        .exits(0)
        .says("protected files are approved");
    repo.write("tests/old.t", "doubles: true\nloads: true\n");
    repo.commit();
    let refused = repo.run(STRICT).exits(1).stdout;
    let trailer = refused
        .lines()
        .find(|line| line.starts_with("Approved: "))
        .unwrap();
    repo.git(&format!(
        "commit -q --allow-empty -m Approve -m '{trailer}'"
    ));
    repo.run(STRICT).exits(0);
}

/// A branch that a person has written.
fn by_hand(config: &str, script: &str) -> Repo {
    let repo = changed_by(config, ":");
    repo.sh(&format!("git checkout -qb work; {script}"));
    repo.commit();
    repo
}

#[test]
fn anyones_change_gets_its_level_and_the_bases_min_proof() {
    let repo = by_hand("min_proof: demonstrated", MENDS);
    let verified = repo.run("verify --base main --json").exits(0).json();
    assert_eq!(
        (&verified["proof"], &verified["tests"]["fixed"]),
        (&json!("demonstrated"), &json!(["triples"]))
    );
    assert_eq!(repo.git("worktree list").lines().count(), 1);
    let repo = by_hand("min_proof: demonstrated", REFACTORS);
    repo.configure(SUITE);
    repo.run("verify --base main")
        .exits(1)
        .says("the change is exercised");
}

#[test]
fn lost_tests_fail_and_only_warn_with_no_strict() {
    let repo = by_hand("", "echo 'exit 0' >>lib.sh");
    repo.run("verify --base main --accept-approvals")
        .exits(1)
        .says("Approved: ");
    repo.run("verify --base main --no-strict")
        .exits(0)
        .says("ran on the branch point: doubles, loads");
    repo.run(STRICT).exits(1);
}

#[test]
fn on_a_red_base_a_test_that_goes_with_its_code_can_be_approved_and_one_that_is_hidden_cannot() {
    for (change, is_held) in [
        ("sed -i /double/d lib.sh tests/old.t", true),
        ("echo 'set -- tests/a.t' >>lib.sh", false),
    ] {
        let repo = library(&format!("{SUITE}baseline: tolerate"), "");
        repo.write("tests/a.t", "red: false\ngreen: true\n");
        repo.sh("sed -i 's/^mkdir/set -- tests\\/*.t; mkdir/; s/ in tests\\/\\*.t;/;/' run.sh");
        repo.commit();
        repo.sh(&format!("git checkout -qb work; {change}"));
        repo.commit();
        repo.run("verify --base main").exits(1).says(if is_held {
            "approves this commit"
        } else {
            "without running doubles"
        });
        repo.run("verify --base main --no-strict")
            .exits(i32::from(!is_held));
    }
}

#[test]
fn inherited_failures_are_named_and_pass_only_if_the_base_tolerates_them() {
    for (config, code) in [("", 1), ("baseline: tolerate", 0)] {
        let script = format!(
            "git checkout -q main; echo 'known: false' >tests/red.t; git add -A; git commit -qm red; git checkout -qB work; {MENDS}"
        );
        let repo = by_hand(config, &script);
        repo.run("verify --base main")
            .exits(code)
            .says("inherited from the base: test, known");
    }
}

#[test]
fn gates_that_only_the_tasks_own_checkout_had_are_a_warning() {
    let repo = changed_by("", MENDS);
    repo.write_task("reconcile.yaml", "gates: [{name: 'own, odd', run: 'true'}]");
    repo.reconcile().exits(0);
    check_out_branch(&repo);
    repo.run("verify greet --base main")
        .exits(0)
        .never_says("lacks");
    repo.sh(&format!("rm {TASK_DIR}/reconcile.yaml"));
    repo.run("verify --base main")
        .exits(0)
        .says("had gates that this checkout lacks, so they have not run: own, odd");
}
