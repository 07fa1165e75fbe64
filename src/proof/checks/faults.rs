//! How code runs that was broken on purpose, and when its failure says anything.
//!
//! Such code can do anything: a negated condition may delete all the rows that the right code keeps. So its gates are
//! sealed in and bounded, unless the user has allowed more. They may then fail for want of a server, or because an
//! earlier fault has left something behind. A *control* tells these apart: the unaltered change, run in the same way.

use std::collections::BTreeSet;

use crate::config::Gate;
use crate::gate::{GateResult, GateStatus, Report};
use crate::process::Footprint;
use crate::proof::evidence::{Evidence, Selection, Step, have_passed_alone};
use crate::proof::experiment::Experiment;
use crate::text;

/// The names of the experiments on broken code begin with one of these.
pub const MUTANT: &str = "Mutant";
pub const PROBE: &str = "Probe";
const CONTROL: &str = "Unaltered";

/// A control that has passed, or why it has not.
pub type Control<'a> = Result<&'a Report, String>;

impl<'a> Evidence<'a> {
    /// `sandbox: off` and `mutation: {shared: true}` each let broken code reach what its gate can.
    pub fn seals_faults(&self) -> bool {
        self.config.worktree.sandbox.is_on() && !self.config.mutation.shared
    }

    /// A variant of the change, whose gates run as broken code has to. The caller adds the overlay.
    pub fn among_faults(
        &self,
        name: &str,
        purpose: &str,
        gates: &[&Gate],
        paths: Vec<String>,
    ) -> Experiment {
        let mut experiment = self.variant(name, purpose, gates, paths);
        for gate in &mut experiment.gates {
            gate.sandbox.is_sealed = self.seals_faults();
            gate.bounds = self.bounds_of(&gate.name);
            // Python would keep its bytecode there, and tells by the second and the size alone whether that is stale.
            gate.env
                .insert("PYTHONPYCACHEPREFIX".to_owned(), String::new());
        }
        Experiment {
            is_among_faults: true,
            is_meant_to_fail: true,
            ..experiment
        }
    }

    /// What `gate` may use, from the most that it has needed on code which was not broken.
    fn bounds_of(&self, gate: &str) -> Footprint {
        let results = self.results;
        let is_intact = |name: &str| !name.starts_with(MUTANT) && !name.starts_with(PROBE);
        let others = results.others.iter().filter(|(name, _)| is_intact(name));
        let reports = others.map(|(_, report)| report);
        let runs = reports.chain(&results.baseline).chain([&results.gates]);
        let peaks = runs.filter_map(|report| Some(report.of(gate)?.peak));
        let bounds = peaks
            .fold(Footprint::default(), Footprint::max)
            .with_headroom();
        Footprint {
            memory: self.config.mutation.memory.unwrap_or(bounds.memory),
            ..bounds
        }
    }

    /// The control for `tests` by themselves, if they pass so. It follows the experiments named in `after`.
    pub fn control_of(
        &self,
        tests: &Selection,
        after: &BTreeSet<String>,
    ) -> Step<Option<&'a Report>> {
        if after.is_empty() && !self.seals_faults() {
            return self.pass_alone(tests);
        }
        let gates = self.narrowed(tests, false);
        if gates.is_empty() {
            return Ok(None);
        }
        let report = self.run_control(&gates, after)?;
        Ok(have_passed_alone(&gates, report).then_some(report))
    }

    /// The control for the whole suite. It has to pass as many tests as the change did: one that skips itself for want
    /// of a server could have caught a fault.
    pub fn control_of_suite(&self, after: &BTreeSet<String>) -> Step<Control<'a>> {
        let report = self.run_control(&self.unstoppable_test_gates(), after)?;
        let mut shortfalls = report.0.iter().filter_map(|result| self.shortfall(result));
        Ok(shortfalls.next().map_or(Ok(report), Err))
    }

    /// Whether `gate` passes on the unaltered change where broken code runs. If not, why.
    pub fn passes_as_faults_run(&self, gate: &str) -> Step<Result<(), String>> {
        if !self.seals_faults() && self.works_in_scratch(gate) {
            return Ok(Ok(()));
        }
        let report = self.run_control(&self.unstoppable_test_gates(), &BTreeSet::new())?;
        let failed = report.of(gate).filter(|result| !self.is_good(result));
        Ok(failed
            .and_then(|result| self.shortfall(result))
            .map_or(Ok(()), Err))
    }

    fn run_control(&self, gates: &[Gate], after: &BTreeSet<String>) -> Step<&'a Report> {
        let digest = text::digest(after.iter().chain([&Gate::digest_of(gates)]));
        let (when, purpose) = match after.is_empty() {
            true => (
                "first",
                "running the unaltered tests as mutants are run, to compare with",
            ),
            false => ("again", ""),
        };
        let name = format!("{CONTROL} {when} {digest}");
        Ok(self.report(&name).ok_or_else(|| {
            let label = format!(
                "with no fault{}",
                if after.is_empty() { "" } else { ", again" }
            );
            let mut control = self.among_faults(&name, purpose, &Vec::from_iter(gates), Vec::new());
            // The first may have a cold build to make, and is what the bounds are taken from.
            for gate in control.gates.iter_mut().filter(|_| after.is_empty()) {
                gate.bounds = Footprint::UNBOUNDED;
            }
            Experiment { label, ..control }
        })?)
    }

    /// How one gate of a control falls short of its run on the change.
    fn shortfall(&self, result: &GateResult) -> Option<String> {
        let passed = |result: &GateResult| result.tests.map_or(0, |tests| tests.passed);
        let missing = self.results.gates.of(&result.name).map_or(0, passed);
        let missing = missing.saturating_sub(passed(result));
        let what = if result.status == GateStatus::Error && !result.setup_failed {
            return Some(result.ending.clone());
        } else if !self.is_good(result) || result.flaky {
            match text::list(&result.failed_tests, 3) {
                tests if tests.is_empty() => result.failure(),
                tests => format!("{} in {tests}", result.failure()),
            }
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
            true => "when it is sealed in, with no way to servers or to files outside its worktree",
            false => "in a scratch worktree, perhaps for something that a mutant has left behind",
        };
        Some(format!("on the unaltered code, {what} {place}"))
    }
}
