//! All that `judge` is given, and the questions about it that several checks share.
//!
//! A gate's exit code is its verdict. Single tests and other experiments can stop a pass or say what it is worth, and
//! only `baseline: tolerate` lets them excuse a failure. A flaky result, a timeout or a failed set-up shows nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::approvals::Approvals;
use super::change::Change;
use super::experiment::Experiment;
use super::verdict::Depth;
use crate::config::{BaselinePolicy, Config, Focus, Gate};
use crate::gate::{Comparison, GateResult, GateStatus, Report, protect};
use crate::text;

/// The change with nothing that git ignores.
pub const FRESH: &str = "Fresh";

/// The change as it is, in a scratch worktree. It shows that the gates can pass in one at all.
const CONTROL: &str = "Control";

/// More tests than this are not named to a runner one by one.
const MOST_FOCUSED: usize = 500;

/// `Err` is the experiment that has to be made first.
pub type Step<T> = Result<T, Box<Experiment>>;

/// Some tests, by the name of the gate that runs them.
pub type Selection = BTreeMap<String, BTreeSet<String>>;

/// What is demanded of a change, and how far it is looked into.
#[derive(Clone, Copy)]
pub struct Policy<'a> {
    pub config: &'a Config,
    pub depth: Depth,
}

/// The results of the experiments on one change.
#[derive(Debug, Clone, Default)]
pub struct Results {
    /// The gates on the change itself. One that has not run is `Pending`.
    pub gates: Report,
    /// The project's gates on the branch point, once they have run.
    pub baseline: Option<Report>,
    /// Each other experiment that has been made, by its name.
    pub others: BTreeMap<String, Report>,
}

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub config: &'a Config,
    pub change: &'a Change,
    pub results: &'a Results,
    pub approvals: &'a Approvals,
}

impl Results {
    /// The gates that fail on the branch point, unless they are known to pass with the change.
    pub fn base_failures(&self) -> Vec<&GateResult> {
        let failures = self
            .baseline
            .iter()
            .flat_map(|it| it.with(GateStatus::Failed));
        let is_mended = |name: &str| self.gates.of(name).is_some_and(GateResult::passed);
        failures.filter(|old| !is_mended(&old.name)).collect()
    }

    /// The tests that ran on the branch point, and are skipped, absent or failing in a gate that passes.
    pub fn lost(&self) -> Vec<&String> {
        let passed = self.gates.with(GateStatus::Passed);
        passed
            .flat_map(|it| &it.compared)
            .flat_map(Comparison::lost)
            .collect()
    }

    /// What an approval of the lost tests is recorded as.
    pub fn lost_digest(&self) -> Option<String> {
        let lost = self.lost();
        (!lost.is_empty()).then(|| text::digest(lost))
    }
}

/// Whether the tests pass that `gates` were narrowed to. With only some tests, a gate itself may miss its coverage.
pub fn have_passed_alone(gates: &[Gate], report: &Report) -> bool {
    gates.iter().all(|gate| {
        let result = report.of(&gate.name);
        let ended = result.filter(|result| result.exit_code.is_some() && !result.flaky);
        let tests = ended.and_then(|result| result.tests);
        tests.is_some_and(|tests| tests.failed == 0 && tests.passed > 0)
    })
}

impl<'a> Evidence<'a> {
    pub fn report(&self, experiment: &str) -> Option<&'a Report> {
        self.results.others.get(experiment)
    }

    pub fn on_baseline(&self, gate: &str) -> Option<&'a GateResult> {
        self.results.baseline.as_ref()?.of(gate)
    }

    /// The baseline, if it is not known and can still be made. The user's checkout cannot be put back to how it was.
    pub fn missing_baseline(&self) -> Option<Experiment> {
        let has_gates = self.config.gates.iter().any(|gate| !gate.is_tasks_own);
        (has_gates && self.results.baseline.is_none() && !self.change.is_in_place)
            .then(|| Experiment::baseline(self.config, &self.change.point))
    }

    /// Whether the base fails too: the gate does not pass there, and no test fails only with the change.
    pub fn is_inherited(&self, result: &GateResult) -> bool {
        self.on_baseline(&result.name)
            .is_some_and(|old| !old.passed())
            && result.compared.iter().all(|it| it.broken.is_empty())
    }

    /// Whether all that fails in `report` is inherited. A gate that was skipped only follows one that failed.
    pub fn is_all_inherited(&self, report: &Report) -> bool {
        let mut failures = report
            .with(GateStatus::Failed)
            .chain(report.with(GateStatus::Error));
        failures.all(|result| self.is_inherited(result))
    }

    /// `baseline: tolerate` lets the tests that fail on the branch point go on failing, and no others.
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
            && self.is_inherited(result)
            && compared.missing.is_empty()
    }

    /// Whether every gate passes, or fails only as it may. No gates is no pass.
    pub fn accepts(&self, report: &Report) -> bool {
        !report.0.is_empty() && report.0.iter().all(|result| self.is_good(result))
    }

    pub fn is_good(&self, result: &GateResult) -> bool {
        result.passed() || self.is_tolerated(result)
    }

    /// The gates of `report` that fail and may not.
    pub fn failures<'r>(&self, report: &'r Report) -> Vec<&'r GateResult> {
        let failed = report.with(GateStatus::Failed);
        failed.filter(|result| !self.is_tolerated(result)).collect()
    }

    /// The gates that run tests. Where none is known to, those that are not known to run none.
    pub fn test_gates(&self) -> Vec<&'a Gate> {
        let gave_results = |gate: &Gate| {
            let result = self.results.gates.of(&gate.name);
            let mut results = result.into_iter().chain(self.on_baseline(&gate.name));
            results.any(|result| result.tests.is_some())
        };
        let runs_tests = |gate: &Gate| {
            gave_results(gate) || (gate.name.contains("test") && !protect::is_linter(gate))
        };
        let gates = &self.config.gates;
        let is_any_known = gates.iter().any(runs_tests);
        // A task's own gate is its acceptance test, whatever it runs.
        let may_run_tests =
            |gate: &Gate| (gate.is_tasks_own || !is_any_known) && !protect::is_linter(gate);
        gates
            .iter()
            .filter(|gate| runs_tests(gate) || may_run_tests(gate))
            .collect()
    }

    /// `wanted` and what they need or follow, which may build something for them. None has to pass for another to run.
    pub fn with_builds(&self, wanted: &[&Gate]) -> Vec<Gate> {
        let mut names: Vec<&String> = wanted.iter().map(|gate| &gate.name).collect();
        let mut gates = Vec::new();
        let runs_tests = |gate: &Gate| {
            self.results
                .gates
                .of(&gate.name)
                .is_some_and(|it| it.tests.is_some())
        };
        for gate in self.config.gates.iter().rev() {
            if !names.contains(&&gate.name) {
                continue;
            }
            names.extend(gate.needs.iter().chain(&gate.after));
            let is_wanted = wanted.iter().find(|wanted| wanted.name == gate.name);
            if is_wanted.is_some() || !(protect::is_linter(gate) || runs_tests(gate)) {
                gates.push(is_wanted.map_or(gate, |it| it).alone());
            }
        }
        gates.reverse();
        gates
    }

    /// An experiment on a variant of the change, in a scratch worktree. The caller adds the overlay.
    pub fn variant(
        &self,
        name: &str,
        purpose: &str,
        gates: &[&Gate],
        paths: Vec<String>,
    ) -> Experiment {
        Experiment {
            purpose: purpose.to_owned(),
            tree: self.change.tree.clone(),
            is_variant: true,
            paths,
            ..Experiment::on(name, self.with_builds(gates), &self.change.point)
        }
    }

    /// Whether `gate` has given per-test results through a runner that can be told what to run.
    pub fn can_focus(&self, gate: &Gate) -> bool {
        let mut results = self
            .results
            .gates
            .of(&gate.name)
            .into_iter()
            .chain(self.on_baseline(&gate.name));
        gate.report.is_none() && results.any(|result| result.tests.is_some())
    }

    /// The tests that pass with the change, and that the branch point does not have.
    pub fn new_tests(&self) -> Selection {
        let added = |it: &GateResult| {
            Some((
                it.name.clone(),
                it.compared.as_ref()?.added.iter().cloned().collect(),
            ))
        };
        self.results.gates.0.iter().filter_map(added).collect()
    }

    /// The gates that can run just their share of `tests`, each told to.
    pub fn narrowed(&self, tests: &Selection, stops_early: bool) -> Vec<Gate> {
        let narrow = |gate: &Gate| {
            let tests = Vec::from_iter(tests.get(&gate.name)?.iter().cloned());
            (self.can_focus(gate) && (1..=MOST_FOCUSED).contains(&tests.len())).then(|| Gate {
                focus: Some(Focus { tests, stops_early }),
                ..gate.clone()
            })
        };
        self.config.gates.iter().filter_map(narrow).collect()
    }

    /// The run of `tests` by themselves on the change, if they pass so. Only then does their failure elsewhere count.
    pub fn pass_alone(&self, tests: &Selection) -> Step<Option<&'a Report>> {
        let gates = self.narrowed(tests, false);
        if gates.is_empty() {
            return Ok(None);
        }
        let name = format!("Alone {}", Gate::digest_of(&gates));
        let purpose = "running some of the tests by themselves, to compare with";
        let report = self.report(&name).ok_or_else(|| Experiment {
            label: "some tests alone".to_owned(),
            is_meant_to_fail: true,
            ..self.variant(&name, purpose, &Vec::from_iter(&gates), Vec::new())
        })?;
        Ok(have_passed_alone(&gates, report).then_some(report))
    }

    /// Whether `gate` has been seen to work in a scratch worktree, so that its failure in one is down to the files.
    pub fn works_in_scratch(&self, gate: &str) -> bool {
        let has_worked = |it: &GateResult| it.passed() || it.tests.is_some_and(|it| it.passed > 0);
        let mut others = self
            .results
            .others
            .values()
            .filter_map(|report| report.of(gate));
        (self.on_baseline(gate).is_some_and(has_worked) && !self.change.is_in_place)
            || others.any(|result| self.is_good(result))
    }

    /// The control run, if `gate` has failed in a scratch worktree and it is not known whether it can pass in one.
    pub fn missing_control(&self, gate: &str) -> Option<Experiment> {
        (!self.works_in_scratch(gate)
            && self.report(CONTROL).is_none()
            && !self.test_gates().is_empty())
        .then(|| self.control())
    }

    fn control(&self) -> Experiment {
        let purpose = "running the tests on a fresh checkout, to compare that with";
        Experiment {
            label: "on a fresh checkout".to_owned(),
            ..self.variant(CONTROL, purpose, &self.test_gates(), Vec::new())
        }
    }
}
