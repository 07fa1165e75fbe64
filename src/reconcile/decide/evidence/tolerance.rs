//! `baseline: tolerate`: the tests that fail on the branch point may go on failing, and no others.

use super::Evidence;
use crate::config::BaselinePolicy;
use crate::gate::{GateResult, GateStatus, Report};

impl Evidence<'_> {
    /// Whether every gate passes, or fails only as it may. No gates is no pass.
    pub fn accepts(&self, report: &Report) -> bool {
        let is_good = |result: &GateResult| result.passed() || self.is_tolerated(result);
        !report.0.is_empty() && report.0.iter().all(is_good)
    }

    pub fn is_tolerated(&self, result: &GateResult) -> bool {
        if self.config.baseline != BaselinePolicy::Tolerate {
            return false;
        }
        let (Some(before), Some(compared), Some(tests)) = (
            self.on_baseline(&result.name),
            &result.compared,
            result.tests,
        ) else {
            return false;
        };
        // Another exit code means that something else went wrong. A run in which no test passes proves nothing, and a
        // test that is missing from a failed run may have been hidden by a crash.
        result.status == GateStatus::Failed
            && result.exit_code.is_some()
            && result.exit_code == before.exit_code
            && tests.passed > 0
            && !compared.still_failing.is_empty()
            && compared.broken.is_empty()
            && compared.missing.is_empty()
    }

    /// The tests that go on failing.
    pub fn known_failures(&self) -> Vec<String> {
        let results = self.workspace.gates.0.iter();
        results
            .filter(|result| self.is_tolerated(result))
            .filter_map(|result| result.compared.as_ref())
            .flat_map(|compared| compared.still_failing.clone())
            .collect()
    }

    /// The gates of `report` that fail and may not.
    pub fn failures<'r>(&self, report: &'r Report) -> Vec<&'r GateResult> {
        let failed = report.with(GateStatus::Failed);
        failed.filter(|result| !self.is_tolerated(result)).collect()
    }
}
