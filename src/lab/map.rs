//! Makes the *map* along with a baseline: which test runs which function on the base.
//!
//! The gates that only run tests get the base with a probe in each function. If one passes there, that is its result for
//! the baseline, so the map costs no run of its own. Any other gate, and one that fails, runs on the base as it is.

use super::runners::Command;
use super::{Experiment, GateResult, Lab, Order, Report};
use crate::change::{is_linter, without_linters};
use crate::config::{Demand, Gate};
use crate::error::Result;

/// The words that start a runner whose tests have names, and whose code needs no compiler.
const RUNNERS: [&[&str]; 8] = [
    &["pytest"],
    &["unittest"],
    &["manage", "test"],
    &["jest"],
    &["vitest"],
    &["mocha"],
    &["node", "test"],
    &["rspec"],
];

impl Lab<'_> {
    /// The results that the map gives to gates of `baseline`. There are none if it is no such order.
    pub(super) fn results_of_map(&self, baseline: &Order) -> Result<Vec<GateResult>> {
        let only_tests = |gate: &&Gate| {
            let command = Command::of(&gate.run, &self.git.dir());
            gate.report.is_none()
                && ["test", "spec", "mocha", "jest"]
                    .iter()
                    .any(|word| gate.run.contains(word))
                && RUNNERS.iter().any(|words| command.has_words(words))
                && !is_linter(gate)
                && without_linters(&gate.run) == gate.run
        };
        let is_wanted = baseline.experiment == Experiment::Base { is_in_place: false }
            && !baseline.is_repeat
            && self.config.mutation.mode != Demand::Off;
        if !is_wanted {
            return Ok(Vec::new());
        }
        let (tests, others): (Vec<&Gate>, Vec<&Gate>) = baseline.gates.iter().partition(only_tests);
        // A gate may build something for the next, and the two runs share no files.
        let are_in_order = baseline
            .gates
            .iter()
            .any(|gate| !gate.needs.is_empty() || !gate.after.is_empty());
        if tests.is_empty() || (are_in_order && !others.into_iter().all(is_linter)) {
            return Ok(Vec::new());
        }
        let Report(mut results) = self.run(&Order {
            experiment: Experiment::Mapped,
            gates: tests.into_iter().map(Gate::alone).collect(),
            ..baseline.clone()
        })?;
        if are_in_order && !results.iter().all(GateResult::passed) {
            results.clear();
        }
        results.retain(|result| result.passed() && !result.flaky && result.tests.is_some());
        Ok(results)
    }
}
