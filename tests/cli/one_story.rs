//! The loop and `verify --base` give the same evidence for the same change.

use serde_json::Value;

use crate::suite::*;

/// What a generated change may do, each with a chance of one half.
const EDITS: [&str; 9] = [
    "echo 'COVERS 1: triples'",
    "echo 'half() { echo $(($1 / 2)); }' >>lib.sh; echo 'halves: [ $(half 4) = 2 ]' >tests/half.t; echo 'COVERS 2: halves'",
    "echo 'MANUAL 2: only an eye can tell'",
    "echo 'more: true' >>tests/old.t",
    "printf 'def is_over(n):\\n    return n > 1\\n' >limit.py",
    "printf 'def twice(n):\\n    return n * 2\\n' >twice.py; echo 'twice: grep -F \"n * 2\" twice.py' >tests/twice.t",
    "echo 'x = 1  # noqa' >quiet.py",
    "echo words >README.md",
    MENDS,
];

/// The fields of the evidence, without the times and paths of the runs.
fn evidence(report: &Value) -> Value {
    let fields = [
        "proof",
        "proof_reason",
        "criteria",
        "doubts",
        "mutants",
        "unproven",
        "tests",
        "protected",
        "suppressions",
        "lessons",
        "warnings",
        "inherited",
    ];
    let mut evidence =
        Value::from_iter(fields.map(|field| (field, report.get(field).unwrap().clone())));
    for runs in ["gates", "baseline"] {
        let gist = |gate: &Value| {
            Value::from_iter(
                ["name", "status", "tests", "compared"].map(|field| gate[field].clone()),
            )
        };
        evidence[runs] = report[runs].as_array().unwrap().iter().map(gist).collect();
    }
    evidence
}

#[test]
fn the_loop_and_verify_give_equal_evidence() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..10 {
        let edits = Vec::from_iter(EDITS.into_iter().filter(|_| random.bool()));
        let repo = with_criteria(
            "quick: true",
            &format!("implement) echo >>lib.sh; {};;", edits.join("\n")),
        );
        repo.reconcile().exits(0);
        let verified =
            serde_json::from_str(&repo.in_worktree("trellis verify --base main --json")).unwrap();
        assert_eq!(evidence(&repo.status()), evidence(&verified), "{edits:#?}");
        seen.insert(evidence(&verified).to_string());
    }
    assert!(seen.len() > 5, "the changes were too much alike");
}
