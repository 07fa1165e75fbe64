//! Runs the change's tests on code that lacks the change. The level of proof and the criteria both rest on these runs.

use crate::config::{Focus, Gate};
use crate::gate::{GateResult, GateStatus, protect};
use crate::git::TreeId;
use crate::proof::evidence::{Evidence, Step};
use crate::proof::experiment::Experiment;

/// The old code under all of the change's tests.
const OLD_CODE: &str = "OldCode";
/// The old code under the tests that the change adds.
const NEW_TESTS: &str = "NewTests";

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

/// Whether a run on the branch point's code would be neither that of the baseline nor that of the change.
pub fn differs(evidence: &Evidence) -> bool {
    let change = evidence.change;
    change.roles.has_changes_under_test
        && (change.roles.has_test_changes || !change.touched.is_empty())
}

/// The results on the code of `since`, or else of the branch point, leaving out those that show nothing.
pub fn results<'a>(
    evidence: &Evidence<'a>,
    scope: Scope,
    since: Option<&TreeId>,
) -> Step<Vec<&'a GateResult>> {
    let new_tests = evidence.new_tests();
    let (name, gates, purpose) = match scope {
        Scope::NewTests => (
            NEW_TESTS,
            evidence.narrowed(&new_tests, false),
            "running the new tests",
        ),
        Scope::All => (
            OLD_CODE,
            evidence.unstoppable_test_gates(),
            "running the change's tests",
        ),
    };
    if gates.is_empty() {
        return Ok(Vec::new());
    }
    let (name, label) = match since {
        Some(tree) => (
            format!("{name} before {tree}"),
            "the code before the follow-up",
        ),
        None => (name.to_owned(), "the old code"),
    };
    let purpose = format!("{purpose} on {label}, where some should fail");
    let gates: Vec<&Gate> = gates.iter().collect();
    let report = evidence.report(&name).ok_or_else(|| Experiment {
        overlay: Some(|git, config, it| {
            protect::old_code_tree(git, config, &it.old_tree, &it.tree)
        }),
        old_tree: since.unwrap_or(&evidence.change.point.tree).clone(),
        label: format!("on {label}"),
        is_meant_to_fail: true,
        is_before_change: true,
        ..evidence.variant(&name, &purpose, &gates, Vec::new())
    })?;
    let mut results = Vec::new();
    for result in gates.iter().filter_map(|gate| report.of(&gate.name)) {
        let counts = match scope {
            _ if !is_telling(result) => result.passed(),
            // With only some of its tests, a gate may miss its coverage. And those may need the others to pass at all.
            Scope::NewTests => {
                result.tests.is_none_or(|it| it.failed > 0)
                    && evidence.pass_alone(&new_tests)?.is_some()
            }
            Scope::All => match evidence.missing_control(&result.name) {
                Some(control) => return Err(control.into()),
                None => evidence.works_in_scratch(&result.name),
            },
        };
        results.extend(counts.then_some(result));
    }
    Ok(results)
}

impl Evidence<'_> {
    /// The gates that run tests, each told to go on past a failure if its runner is one that we know.
    pub fn unstoppable_test_gates(&self) -> Vec<Gate> {
        let with_focus = |gate: &Gate| Gate {
            focus: self.can_focus(gate).then(Focus::default),
            ..gate.clone()
        };
        self.test_gates().into_iter().map(with_focus).collect()
    }
}
