//! What an agent says in its reply is heard however it is dressed, and is asked about if it cannot be.

use serde_json::json;

use crate::suite::*;
use crate::support::*;

const CLAIMS: &str = "echo 'COVERS 1: triples'; echo 'COVERS 2: halves'";

/// An agent that does all the work, and says `first`. Asked about that, it says `then`.
fn saying(first: &str, then: &str) -> Repo {
    let work = format!(
        "if grep -q 'could not be read' $OUT/prompt-implement; then echo '{then}'; else {MENDS}; {HALVES}; cat $OUT/first; fi"
    );
    let repo = with_criteria("quick: true", &format!("implement) {work};;"));
    repo.write("../first", first);
    repo
}

#[test]
fn a_dressed_claim_meets_its_criterion() {
    let repo = saying(
        "- [x] **COVERS** 1: triples — checks the result\n| COVERS 2 | `halves` | new |\n",
        "",
    );
    repo.reconcile().exits(0);
    assert_eq!((&*states(&repo), &*repo.calls()), ("met met", "implement"));
}

#[test]
fn a_dressed_objection_reopens_its_criterion() {
    let arms = format!(
        "implement) {MENDS}; {HALVES}; {CLAIMS};; check) echo '❌ **UNMET** 2 (halves) — it rounds';;"
    );
    let repo = with_criteria("", &arms);
    repo.reconcile()
        .exits(1)
        .says("the reviewing agent says: it rounds");
}

#[test]
fn a_question_before_the_subject_waits_for_its_answer() {
    let repo = saying(
        "BLOCKED: which way does it round?\nSUBJECT: feat: triple\n",
        "",
    );
    repo.reconcile().exits(1).says("which way does it round?");
}

#[test]
fn an_unreadable_line_is_asked_about_once() {
    for (first, then, code, expected) in [
        (
            "COVERS the first: triples",
            "COVERS 1: triples",
            0,
            "met open",
        ),
        (
            "COVERS the first: triples",
            "COVERS the first: triples",
            0,
            "open open",
        ),
        ("The second is UNMET", "UNMET: none", 0, "open open"),
        ("The second is UNMET", "The second is UNMET", 1, "open open"),
        ("The second is UNMET", "All is well", 1, "open open"),
        ("I am BLOCKED here", "BLOCKED: how?", 1, "open open"),
    ] {
        let repo = saying(first, then);
        repo.reconcile().exits(code);
        repo.reconcile().exits(code);
        assert_eq!(
            (&*states(&repo), &*repo.calls()),
            (expected, "implement implement"),
            "{first}, {then}"
        );
    }
}

#[test]
fn a_claim_for_no_test_is_answered_with_the_nearest_ids() {
    let repo = saying("COVERS 1: tripels", "");
    repo.reconcile()
        .exits(0)
        .says("no such test ran: tripels; the nearest ids are triples");
}

#[test]
fn a_subject_is_committed_as_proposed() {
    let repo = Repo::new(
        GATE,
        "implement) echo good >value; echo 'SUBJECT: test: pin the links';;",
    );
    repo.add_task(TASK, json!({"dev_type": "refactor"}));
    repo.reconcile().exits(0);
    assert_eq!(
        repo.git(&format!("log -1 --format=%s {BRANCH}")),
        "test: pin the links"
    );
}
