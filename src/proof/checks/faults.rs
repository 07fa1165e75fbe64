//! How code runs that was broken on purpose, and when its failure says anything.
//!
//! Such code can do anything: a negated condition may delete all the rows that the right code keeps. So its gates are
//! sealed in and bounded, unless the user has allowed more. They may then fail for want of a server, or because an
//! earlier fault has left something behind. A *control* tells these apart: the unaltered change, run in the same way.

use std::collections::BTreeSet;

use crate::change::syntax::Language;
use crate::change::{is_linter, mutants, without_linters};
use crate::config::Gate;
use crate::lab::{Experiment, GateResult, GateStatus, Order, Report};
use crate::process::Footprint;
use crate::proof::facts::{Facts, Step};
use crate::proof::selection::Selection;
use crate::text;

impl<'a> Facts<'a> {
    /// `sandbox: off` and `mutation: {shared: true}` each let broken code reach what its gate can.
    pub fn seals_faults(&self) -> bool {
        self.config.worktree.sandbox.is_on() && !self.config.mutation.shared
    }

    /// Whether the tests fail even in a scratch worktree that is not sealed and has held no fault.
    pub fn fails_in_any_scratch(&self) -> bool {
        let is_plain = |experiment: &Experiment| {
            use Experiment::{Alone, Fresh, InScratch, Probed};
            matches!(experiment, Alone | Fresh { .. } | InScratch | Probed { .. })
                && !experiment.is_among_faults()
        };
        let mut results = self.results.all(is_plain).flat_map(|report| &report.0);
        results.any(|result| !self.has_worked_in_scratch(&result.name))
    }

    /// The order for `experiment`, with its gates confined as broken code has to be.
    pub fn among_faults(&self, experiment: Experiment, gates: &[Gate]) -> Order {
        // The first control may have a cold build to make, and is what the bounds are taken from.
        let is_bounded = match &experiment {
            Experiment::Unaltered { after } => !after.is_empty(),
            other => other.is_broken(),
        };
        let mut order = self.order(experiment, gates);
        for gate in &mut order.gates {
            if !is_linter(gate) {
                gate.run = without_linters(&gate.run);
            }
            if let Experiment::Switched { on: Some(on), .. } = order.experiment {
                gate.env
                    .insert(mutants::VARIABLE.to_owned(), on.to_string());
            }
            gate.sandbox.is_sealed = self.seals_faults();
            if is_bounded {
                gate.bounds = self.bounds_of(&gate.name);
            }
            // Python would keep its bytecode there, and tells by the second and the size alone whether that is stale.
            gate.env
                .insert("PYTHONPYCACHEPREFIX".to_owned(), String::new());
        }
        order
    }

    /// What `gate` may use, from the most that it has needed on code which was not broken.
    fn bounds_of(&self, gate: &str) -> Footprint {
        let results = self.results;
        let runs = results
            .all(|experiment| !experiment.is_broken())
            .chain(&results.baseline)
            .chain([&results.gates]);
        let peaks = runs.filter_map(|report| Some(report.of(gate)?.peak));
        let bounds = peaks
            .fold(Footprint::default(), Footprint::max)
            .with_headroom();
        Footprint {
            memory: self.config.mutation.memory.unwrap_or(bounds.memory),
            ..bounds
        }
    }

    /// The control for `tests` by themselves, if they pass so. It follows the orders with the keys in `after`.
    pub fn control_of(
        &self,
        tests: &Selection,
        after: &BTreeSet<String>,
    ) -> Step<Option<&'a Report>> {
        let gates = self.narrowed(tests, false);
        if gates.is_empty() || (after.is_empty() && !self.seals_faults()) {
            return self.pass_alone(tests);
        }
        let report = self.run_control(&gates, after)?;
        Ok(self.have_passed_alone(&gates, report).then_some(report))
    }

    /// Why the control for the whole suite does not pass, if it does not. It has to pass as many tests as the change did:
    /// one that skips itself for want of a server could have caught a fault.
    pub fn why_suite_fails_among_faults(&self, after: &BTreeSet<String>) -> Step<Option<String>> {
        let report = self.run_control(&self.thorough_test_gates(), after)?;
        Ok(report.0.iter().find_map(|result| self.shortfall(result)))
    }

    /// Why the gate of `failure` fails on the unaltered change too where broken code runs, if it does.
    pub fn why_it_fails_among_faults(&self, failure: &GateResult) -> Step<Option<String>> {
        let gate = &failure.name;
        if !self.seals_faults() && self.has_worked_in_scratch(gate) {
            return Ok(None);
        }
        // One test is enough to try.
        if let Some(test) = failure
            .failed_tests
            .first()
            .or(self.test_that_did_not_load(failure))
            && self
                .control_of(
                    &[(gate.clone(), [test.clone()].into())].into(),
                    &BTreeSet::new(),
                )?
                .is_some()
        {
            return Ok(None);
        }
        let report = self.run_control(&self.thorough_test_gates(), &BTreeSet::new())?;
        let failed = report.of(gate).filter(|result| !self.is_good(result));
        Ok(failed.and_then(|result| self.shortfall(result)))
    }

    /// A test that passes on the change, from a file, package or crate that has not loaded in `failure`.
    pub fn test_that_did_not_load(&self, failure: &GateResult) -> Option<&'a String> {
        let (firsts, places) = (
            &self.on_change(&failure.name)?.picks.firsts,
            &failure.named.not_loaded,
        );
        // A crate or a package may have no tests of its own, and is built for those of others.
        let is_built = places.iter().any(|place| Language::of(place).is_none())
            && self
                .change
                .roles
                .sources
                .iter()
                .all(|path| Language::of(path).is_some_and(Language::is_compiled));
        let own = firsts
            .iter()
            .find(|id| places.iter().any(|place| id.starts_with(place)));
        own.or(firsts.first().filter(|_| is_built))
    }

    /// Whether one of `gates`, which run no tests, fails on `fault` and passes on the unaltered code.
    pub fn do_other_gates_object(&self, fault: Experiment, gates: &[Gate]) -> Step<bool> {
        if gates.is_empty() {
            return Ok(false);
        }
        let failures = self.failures(self.report(self.among_faults(fault, gates))?);
        if failures.is_empty() {
            return Ok(false);
        }
        let control = self.run_control(gates, &BTreeSet::new())?;
        Ok(failures
            .iter()
            .any(|result| control.of(&result.name).is_some_and(GateResult::passed)))
    }

    fn run_control(&self, gates: &[Gate], after: &BTreeSet<String>) -> Step<&'a Report> {
        self.report(self.among_faults(
            Experiment::Unaltered {
                after: after.clone(),
            },
            gates,
        ))
    }

    /// How one gate of a control falls short of its run on the change.
    fn shortfall(&self, result: &GateResult) -> Option<String> {
        let passed = |result: &GateResult| result.tests.map_or(0, |tests| tests.passed);
        let missing = self
            .on_change(&result.name)
            .map_or(0, passed)
            .saturating_sub(passed(result));
        let what = if result.status == GateStatus::Error && !result.setup_failed {
            return Some(result.ending.clone());
        } else if !self.is_good(result) || result.flaky {
            result.failure_with_tests()
        } else if missing > 0 {
            format!(
                "gate `{}` leaves out {}",
                result.name,
                text::count(missing, "test")
            )
        } else {
            return None;
        };
        let place = match self.seals_faults() {
            _ if self.fails_in_any_scratch() => "in a fresh worktree",
            true => "when it is sealed in, with no way to servers or to files outside its worktree",
            false => "in a scratch worktree, perhaps for something that a mutant has left behind",
        };
        Some(format!("on the unaltered code, {what} {place}"))
    }
}
