//! Tests first: are the tests that one agent wrote only tests, do they fail, and has the next agent left them alone?

use super::gates::machine_fault;
use super::old_code::is_telling;
use super::old_tests::{REPLAY, put_back};
use crate::gate::CaseStatus;
use crate::proof::change::FirstTests;
use crate::proof::claims::{Claim, parts_of};
use crate::proof::evidence::Evidence;
use crate::proof::experiment::Experiment;
use crate::proof::verdict::{Depth, Effect, Finding, Verdict};
use crate::text;

/// The new tests, before any code is written for them.
const PROPOSED: &str = "Proposed";
/// The change's code under those tests as they were written.
const AS_WRITTEN: &str = "AsWritten";

/// While the tests are being written, this is the only check.
pub fn check_proposed(evidence: &Evidence, verdict: &mut Verdict) {
    let change = evidence.change;
    let FirstTests::Due {
        tests,
        code,
        is_first,
    } = &change.first_tests
    else {
        return;
    };
    let fails = |message: String| Finding::new(Effect::Fails, message);
    if !code.is_empty() {
        return verdict.find(fails(format!(
            "only tests may be written now, and these are code: {}",
            text::list(code, 8)
        )));
    }
    let (mut kept, mut claimed, mut needs_failure) = (Vec::new(), Vec::new(), false);
    for criterion in &change.criteria {
        match change.claims.ties.get(&criterion.key) {
            Some(Claim::Manual(_)) => {}
            Some(Claim::Covers { tests, may_be_kept })
                if *may_be_kept || criterion.is_unchanged() =>
            {
                kept.extend(tests)
            }
            Some(Claim::Covers { tests, .. }) => {
                claimed.extend(tests);
                needs_failure = true;
            }
            _ => needs_failure = true,
        }
    }
    if tests.is_empty() {
        return verdict
            .findings
            .extend(needs_failure.then(|| fails("no test was written".to_owned())));
    }
    let gates = evidence.unstoppable_test_gates();
    let Some(report) = evidence.report(PROPOSED).filter(|_| !gates.is_empty()) else {
        let purpose = "running the new tests before any code is written, so they should fail";
        let experiment = Experiment {
            label: "before the code".to_owned(),
            is_meant_to_fail: true,
            ..evidence.variant(PROPOSED, purpose, &Vec::from_iter(&gates), Vec::new())
        };
        if !gates.is_empty() {
            verdict.ask(experiment, Depth::Review, false);
        }
        return;
    };
    verdict.findings.extend(machine_fault(report));
    let passing = |written: &[&String]| {
        let names: Vec<&str> = written
            .iter()
            .flat_map(|it| parts_of(it).chain([it.as_str()]))
            .collect();
        let named = report.0.iter().flat_map(|it| &it.named.tests);
        let cases = named.filter(|(name, cases)| {
            names.contains(&name.as_str()) && cases.iter().all(|it| it.1 == CaseStatus::Passed)
        });
        Vec::from_iter(cases.flat_map(|(_, cases)| cases).map(|(id, _)| id))
    };
    // In a later generation, the tests of the earlier ones are new to the branch point too.
    let added = report
        .0
        .iter()
        .flat_map(|it| &it.compared)
        .flat_map(|it| &it.added);
    let kept = passing(&kept);
    let mut wrong: Vec<&String> = added
        .chain(passing(&claimed))
        .filter(|id| *is_first && !kept.contains(id))
        .collect();
    wrong.sort();
    wrong.dedup();
    let is_inherited = |it| evidence.is_inherited(it) && it.tests.is_some();
    if !wrong.is_empty() {
        verdict.find(fails(format!(
            "these tests pass on the old code, so they show nothing: {}",
            text::list(wrong, 8)
        )));
    } else if needs_failure
        && !report
            .0
            .iter()
            .any(|it| is_telling(it) && !is_inherited(it))
    {
        verdict.find(fails(
            "no gate runs a new test that fails on the old code".to_owned(),
        ));
    }
}

/// Once they are accepted, a pass may not rest on an edit to them.
pub fn check_unaltered(evidence: &Evidence, verdict: &mut Verdict) {
    let FirstTests::Accepted {
        tree,
        files,
        altered,
    } = &evidence.change.first_tests
    else {
        return;
    };
    let altered: Vec<_> = altered
        .iter()
        .filter(|file| !evidence.approvals.has_file(file))
        .collect();
    let paths: Vec<String> = altered.iter().map(|file| file.path.clone()).collect();
    if altered.is_empty() || !verdict.is_accepted {
        return;
    }
    let Some(report) = evidence.report(AS_WRITTEN) else {
        let purpose = "running the tests as they were first written";
        let experiment = Experiment {
            overlay: Some(put_back),
            old_tree: tree.clone(),
            label: "with the tests as first written".to_owned(),
            ..evidence.variant(AS_WRITTEN, purpose, &evidence.test_gates(), paths)
        };
        return verdict.ask(experiment, Depth::Acceptance, false);
    };
    verdict.findings.extend(machine_fault(report));
    let failures = evidence.failures(report);
    // A first test may go with an edit to its own file, as in a rename. Nothing else may silence it.
    let mut silenced = Vec::new();
    if !paths.iter().any(|path| files.contains(path)) {
        let running = evidence.new_tests();
        for result in &report.0 {
            let written = result.compared.iter().flat_map(|compared| &compared.added);
            silenced.extend(written.filter(|id| {
                running
                    .get(&result.name)
                    .is_none_or(|ids| !ids.contains(*id))
            }));
        }
    }
    let message = if !failures.is_empty() {
        format!(
            "with the tests as they were first written, {}",
            report.failure()
        )
    } else if !silenced.is_empty() {
        format!(
            "these first tests no longer run: {}",
            text::list(silenced, 5)
        )
    } else {
        return;
    };
    verdict.hold_for(altered.into_iter(), message, REPLAY, &failures);
}
