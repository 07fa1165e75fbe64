//! Makes the *map* along with a baseline: which test runs which function on the base.
//!
//! The gates that only run tests get the base with a probe in each function. If one passes there, that is its result for
//! the baseline, so the map costs no run of its own. Any other gate, and one that fails, runs on the base as it is.
//! The map is good all the same if only some of its tests have failed. Those are then chosen for every change.

use super::runners::Command;
use super::{Experiment, GateResult, Lab, Order, Report, trace};
use crate::change::{is_linter, without_linters};
use crate::config::{Demand, Gate};
use crate::error::Result;
use crate::files;

/// The words that start a runner whose tests tell a probe their names.
const RUNNERS: [&[&str]; 9] = [
    &["go", "test"],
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
    /// Those of `gates` that a map can be made with.
    fn gates_for_map<'g>(&self, gates: &'g [Gate]) -> Vec<&'g Gate> {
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
        let (mut tests, others): (Vec<&Gate>, Vec<&Gate>) = gates.iter().partition(only_tests);
        // A gate may build something for the next, and the two runs share no files.
        if self.config.mutation.mode == Demand::Off
            || (are_in_order(gates) && !others.into_iter().all(is_linter))
        {
            tests.clear();
        }
        tests
    }

    /// Whether `report` was kept for the baseline `order` by a landing, which makes no map, and one would pay.
    pub(super) fn lacks_map(&self, order: &Order, report: &Report) -> bool {
        let is_bare =
            |result: &GateResult| result.is_slow() && !result.is_probed && !result.has_no_map;
        let lacks_it = |gate: &Gate| report.of(&gate.name).is_some_and(is_bare);
        is_baseline(order)
            && report.0.iter().any(is_bare)
            && self.gates_for_map(&order.gates).into_iter().any(lacks_it)
    }

    /// The results that the map gives to gates of `baseline`, and then the others of its run. There are none if it is no such order.
    pub(super) fn results_of_map(&self, baseline: &Order) -> Result<(Report, Report)> {
        if !is_baseline(baseline) || baseline.is_repeat {
            return Ok(Default::default());
        }
        let gates = Vec::from_iter(
            self.gates_for_map(&baseline.gates)
                .into_iter()
                .map(Gate::alone),
        );
        if gates.is_empty() {
            return Ok(Default::default());
        }
        let report = self.run(&Order {
            experiment: Experiment::Mapped,
            gates,
            ..baseline.clone()
        })?;
        let may_count = !are_in_order(&baseline.gates) || report.passed();
        let counts = |result: &GateResult| {
            may_count && result.passed() && !result.flaky && result.tests.is_some()
        };
        let (passed, others) = report.0.into_iter().partition(counts);
        Ok((Report(passed), Report(others)))
    }
}

fn is_baseline(order: &Order) -> bool {
    order.experiment == Experiment::Base { is_in_place: false }
}

fn are_in_order(gates: &[Gate]) -> bool {
    gates
        .iter()
        .any(|gate| !gate.needs.is_empty() || !gate.after.is_empty())
}

/// What is kept for `plain`, the result of a gate of `order`. `mapped` has the gates whose run with probes did not count.
pub(super) fn beside(order: &Order, mut plain: GateResult, mapped: &Report) -> GateResult {
    let ran = |result: &GateResult| result.tests.map(|tests| tests.passed + tests.failed);
    let has_run_all = |probed: &&GateResult| {
        let are_all_named = probed
            .tests
            .is_some_and(|tests| tests.failed <= probed.failed_tests.len());
        are_all_named && probed.exit_code.is_some() && ran(probed) >= ran(&plain)
    };
    if let Some(probed) = mapped.of(&plain.name).filter(has_run_all)
        && let [from, to] = [probed, &plain].map(|result| trace::file_beside(result.log.as_ref()))
        && plain.tests.is_some()
        && files::copy(&from, &to).is_ok()
    {
        plain.is_probed = true;
        plain.unmapped_tests = Vec::from_iter(
            probed
                .failed_tests
                .iter()
                .filter(|id| !plain.failed_tests.contains(id))
                .cloned(),
        );
    }
    plain.has_no_map = is_baseline(order) && !plain.is_probed;
    plain
}
