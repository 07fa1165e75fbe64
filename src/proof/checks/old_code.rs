//! Runs the change's tests on code that lacks the change. The level of proof and the criteria both rest on these runs.

use crate::git::TreeId;
use crate::lab::{Experiment, GateResult, GateStatus, OldCode};
use crate::proof::facts::{Facts, Step};

/// Which tests are run. The new ones are few and mostly enough, so they are tried first.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    NewTests,
    All,
}

/// A failure that says something about the files that the gate ran on.
pub fn is_telling(result: &GateResult) -> bool {
    result.status == GateStatus::Failed && result.exit_code.is_some() && !result.flaky
}

/// The results on the code from before a follow-up, which is `since`, or else on the branch point's. Those that show
/// nothing are left out.
pub fn results<'a>(
    facts: &Facts<'a>,
    scope: Scope,
    since: Option<&TreeId>,
) -> Step<Vec<&'a GateResult>> {
    let new_tests = facts.new_tests();
    let gates = match scope {
        Scope::NewTests => facts.narrowed(&new_tests, false),
        Scope::All => facts.thorough_test_gates(),
    };
    if gates.is_empty() {
        return Ok(Vec::new());
    }
    let experiment = Experiment::OldCode {
        code: since.unwrap_or(&facts.change.point.tree).clone(),
        whose: since.map_or(OldCode::BranchPoint, |_| OldCode::BeforeFollowUp),
    };
    let report = facts.report(facts.order(experiment, &gates))?;
    let mut results = Vec::new();
    for result in gates.iter().filter_map(|gate| report.of(&gate.name)) {
        let counts = match scope {
            _ if !is_telling(result) => result.passed(),
            // With only some of its tests, a gate may miss its coverage. And those may need the others to pass at all.
            Scope::NewTests => {
                result.tests.is_none_or(|tests| tests.failed > 0)
                    && facts.pass_alone(&new_tests)?.is_some()
            }
            Scope::All => facts.works_in_scratch(&result.name)?,
        };
        results.extend(counts.then_some(result));
    }
    Ok(results)
}
