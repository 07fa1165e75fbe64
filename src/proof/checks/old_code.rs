//! Runs the change's tests on code that lacks the change. The level of proof and the criteria both rest on these runs.

use std::collections::BTreeSet;

use crate::config::Gate;
use crate::git::TreeId;
use crate::lab::{Experiment, GateResult, GateStatus, OldCode, Report};
use crate::proof::facts::{Facts, Step};

/// Which tests are run. The new ones are few and mostly enough, so they are tried first.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    NewTests,
    /// Those, and the old ones that the change edits.
    ChangedTests,
    All,
}

/// A failure that says something about the files that the gate ran on.
pub fn is_telling(result: &GateResult) -> bool {
    result.status == GateStatus::Failed && result.exit_code.is_some() && !result.flaky
}

/// Whether the changed tests have all passed on the branch point's code. The baseline then speaks for the rest.
fn are_changed_tests_enough(facts: &Facts) -> Step<bool> {
    let Some(tests) = facts
        .changed_tests()
        .filter(|tests| facts.can_narrow_to_all(tests))
    else {
        return Ok(false);
    };
    let results = results(facts, Scope::ChangedTests, None)?;
    let have_passed = |(gate, ids): (&String, &BTreeSet<String>)| {
        let result = results
            .iter()
            .find(|result| result.name == *gate && result.passed());
        result
            .and_then(|result| result.tests)
            .map_or(0, |tests| tests.passed)
            >= ids.len()
    };
    Ok(tests.iter().all(have_passed))
}

/// Whether the runs so far show that every test of the change passes on the branch point's code too.
pub fn do_all_pass(facts: &Facts) -> bool {
    let has_passed = |results: Vec<&GateResult>| {
        facts.test_gates().iter().all(|gate| {
            let passed = |result: &GateResult| result.tests.map(|tests| tests.passed);
            let usual = facts.on_change(&gate.name).and_then(passed);
            results.iter().any(|result| {
                result.name == gate.name && result.passed() && passed(result) >= usual
            })
        })
    };
    let change = facts.change;
    let has_same_tests = !change.roles.has_test_changes && change.touched.is_empty();
    let is_rest_known = || has_same_tests || are_changed_tests_enough(facts).is_ok_and(|are| are);
    (facts.results.baseline.as_ref().is_some_and(Report::passed) && is_rest_known())
        || results(facts, Scope::All, None).is_ok_and(has_passed)
}

/// Whether `gate` has been stopped in a run on `old`.
fn has_hung(facts: &Facts, old: &TreeId, gate: &Gate) -> bool {
    let is_on_it = |experiment: &Experiment| matches!(experiment, Experiment::OldCode { code, .. } if code == old);
    let mut results = facts
        .results
        .all(is_on_it)
        .filter_map(|report| report.of(&gate.name));
    results.any(|result| {
        result.status == GateStatus::Failed && result.exit_code.is_none() && !result.setup_failed
    })
}

/// The results on the code from before a follow-up, which is `since`, or else on the branch point's. Those that show
/// nothing are left out.
pub fn results<'a>(
    facts: &Facts<'a>,
    scope: Scope,
    since: Option<&TreeId>,
) -> Step<Vec<&'a GateResult>> {
    let code = since.unwrap_or(&facts.change.point.tree);
    let tests = match scope {
        Scope::NewTests => facts.new_tests(),
        _ => facts.changed_tests().unwrap_or_default(),
    };
    let gates = match scope {
        Scope::All if since.is_none() && are_changed_tests_enough(facts)? => Vec::new(),
        Scope::All => {
            // A test that hangs without the change would hang among the others too.
            let mut gates = facts.thorough_test_gates();
            gates.retain(|gate| !has_hung(facts, code, gate));
            gates
        }
        _ => facts.narrowed(&tests, false),
    };
    if gates.is_empty() {
        return Ok(Vec::new());
    }
    let experiment = Experiment::OldCode {
        code: code.clone(),
        whose: since.map_or(OldCode::BranchPoint, |_| OldCode::BeforeFollowUp),
    };
    let report = facts.report(facts.order(experiment, &gates))?;
    let mut results = Vec::new();
    for result in gates.iter().filter_map(|gate| report.of(&gate.name)) {
        let counts = match scope {
            _ if !is_telling(result) => result.passed(),
            // With only some of its tests, a gate may miss its coverage. And those may need the others to pass at all.
            Scope::NewTests | Scope::ChangedTests => {
                result.tests.is_none_or(|tests| tests.failed > 0) && facts.do_pass_alone(&tests)?
            }
            Scope::All => facts.works_in_scratch(&result.name)?,
        };
        results.extend(counts.then_some(result));
    }
    Ok(results)
}
