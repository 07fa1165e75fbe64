//! All that `judge` is given, and the questions about it that several checks share.
//!
//! A gate's exit code is its verdict. Single tests and other experiments can stop a pass or say what it is worth, and
//! only `baseline: tolerate` lets them excuse a failure. A flaky result, a timeout or a failed set-up shows nothing.

use std::collections::{BTreeMap, BTreeSet};

use super::approvals::Approvals;
use super::claims::{Claim, Claims};
use super::test_ids::Origins;
use crate::change::rules::Breach;
use crate::change::{Change, SeparateTests, Touched, is_linter};
use crate::config::{BaselinePolicy, Config, Demand, Focus, Gate};
use crate::git::{CommitId, FileChange};
use crate::lab::{Comparison, Experiment, GateResult, GateStatus, Order, Report};
use crate::project::criteria::{Criterion, Kind};
use crate::text;

/// An answer, or the run that has to be made first. With `?`, a check reads as if all results were there.
pub(super) type Step<T> = Result<T, Box<Order>>;
/// What `judge` is asked: is this change good, by this configuration, as far as `depth` goes?
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub config: &'a Config,
    pub depth: Depth,
    pub change: &'a Change,
    pub circumstances: &'a Circumstances,
}

/// How far a change is looked into. Each depth includes those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// Do the gates pass?
    Gates,
    /// If not, is that the fault of the change, the base or the machine?
    Blame,
    /// How much does the pass prove?
    Review,
    /// Do the old tests hold, and does anything need a person's approval?
    Acceptance,
    /// Does it pass with only what will be committed?
    Delivery,
}

/// What the two trees cannot say about a change: what it is for, where it was made, and what people have said of it.
#[derive(Debug, Clone)]
pub struct Circumstances {
    /// What it has to do.
    pub criteria: Vec<Criterion>,
    /// Which tests show that, as agents say.
    pub claims: Claims,
    pub approvals: Approvals,
    pub first_tests: SeparateTests,
    /// The tests with which finish has tried to break it.
    pub challenge: SeparateTests,
    /// The keys of the follow-ups for which only tests were added.
    pub only_tested: BTreeSet<String>,
    /// The tests that failed on an earlier version of the change, and no longer run.
    pub withdrawn_tests: Vec<String>,
    /// What is wrong with each new lesson whose rule does not fit the mistake that it was drawn from.
    pub unsound_lessons: Vec<Breach>,
    /// The parts whose work it holds, and that are no longer asked for.
    pub removed_parts: Vec<String>,
    /// The commit that the change would be committed on.
    pub head: CommitId,
    /// The changed files that this commit holds as they are now.
    pub committed: BTreeSet<String>,
    /// Another branch is being merged in.
    pub is_merging: bool,
    pub checkout: Checkout,
    /// Only `verify` has this.
    pub unattended: Option<Unattended>,
    /// The tests that have failed on its earlier versions. Only the loop has them, and only where it can go on from a first look.
    pub failed_before: Option<BTreeSet<String>>,
}

/// How the checkout in which the gates ran may differ from a fresh one. The default is one that does not.
#[derive(Debug, Clone, Default)]
pub struct Checkout {
    /// It is the user's own, so the baseline ran there too, and says nothing about scratch worktrees.
    pub is_in_place: bool,
    /// The gates have not seen all of its files.
    pub is_sparse: bool,
    /// Set-up failed when it was repeated, so it may hold what a new one would lack.
    pub has_failed_setup: bool,
    /// A snapshot that a test has written there, and that git ignores.
    pub ignored_snapshot: Option<String>,
    /// Any other difference, as a clause.
    pub unseen_change: Option<String>,
}

/// What matters only where the change is judged as it was committed, and no agent will mend it.
#[derive(Debug, Clone)]
pub struct Unattended {
    /// The files that the gates have rewritten.
    pub rewritten: Vec<String>,
    /// Such a rewrite fails the change.
    pub is_strict: bool,
    /// The state that the commit's trailers give each criterion, by its key.
    pub recorded: BTreeMap<String, String>,
    /// The task that the trailers name, and those of its gates that this checkout lacks.
    pub missing_gates: Option<(String, String)>,
}

/// The results of the runs on one change.
#[derive(Debug, Clone, Default)]
pub struct Results {
    /// The gates on the change itself. One that has not run is `Pending`.
    pub gates: Report,
    /// The project's gates on the branch point, once they have run.
    pub baseline: Option<Report>,
    /// Each other experiment that has been made, with the key of its order.
    pub others: Vec<(Experiment, String, Report)>,
}

/// A question together with the results so far. It is what every check reads.
#[derive(Clone, Copy)]
pub(super) struct Facts<'a> {
    pub config: &'a Config,
    pub change: &'a Change,
    pub circumstances: &'a Circumstances,
    pub results: &'a Results,
}

impl Circumstances {
    /// Those of a change that comes with nothing but its files: no requirement, no approval and no past.
    pub fn of_files_alone(change: &Change) -> Self {
        Self {
            criteria: Vec::new(),
            claims: Claims::default(),
            approvals: Approvals::default(),
            first_tests: SeparateTests::Unused,
            challenge: SeparateTests::Unused,
            only_tested: BTreeSet::new(),
            withdrawn_tests: Vec::new(),
            unsound_lessons: Vec::new(),
            removed_parts: Vec::new(),
            head: change.point.commit.clone(),
            committed: BTreeSet::new(),
            is_merging: false,
            checkout: Checkout::default(),
            unattended: None,
            failed_before: None,
        }
    }

    /// Why the criteria may not say all that was asked for or done.
    pub(super) fn doubts(&self) -> Vec<String> {
        let of_part = |slug| {
            format!(
                "the part `{slug}` has landed and is no longer in parts.yaml, so nothing asks for its code"
            )
        };
        let of_criteria = self
            .criteria
            .iter()
            .filter_map(|criterion| criterion.doubt.clone());
        of_criteria
            .chain(self.removed_parts.iter().map(of_part))
            .collect()
    }
}

impl Question<'_> {
    /// The run of the project's gates on the change's branch point.
    pub fn baseline(&self) -> Order {
        Order::baseline(
            self.config,
            &self.change.point,
            self.circumstances.checkout.is_in_place,
        )
    }
}

impl Results {
    pub(super) fn of(&self, order: &Order) -> Option<&Report> {
        let key = order.key();
        let mut others = self.others.iter();
        others
            .find(|(experiment, other, _)| *experiment == order.experiment && *other == key)
            .map(|(.., report)| report)
    }

    pub(super) fn add(&mut self, order: &Order, report: Report) {
        self.others
            .push((order.experiment.clone(), order.key(), report));
    }

    /// The reports of the experiments that are `wanted`.
    pub(super) fn all(
        &self,
        wanted: impl Fn(&Experiment) -> bool,
    ) -> impl Iterator<Item = &Report> {
        self.others
            .iter()
            .filter(move |(experiment, ..)| wanted(experiment))
            .map(|(.., report)| report)
    }

    /// The gates on a fresh checkout, if they had to run there and have.
    pub fn fresh(&self) -> Option<&Report> {
        self.all(|experiment| matches!(experiment, Experiment::Fresh { .. }))
            .next()
    }

    /// The run of the tests that one agent is writing before another writes the code, if it has been made.
    pub fn of_first_tests(&self) -> Option<&Report> {
        self.all(|experiment| *experiment == Experiment::FirstTests)
            .next()
    }

    /// The gates that fail on the branch point, unless they are known to pass with the change.
    pub fn base_failures(&self) -> Vec<&GateResult> {
        let failures = self
            .baseline
            .iter()
            .flat_map(|baseline| baseline.with(GateStatus::Failed));
        let is_mended = |name: &str| self.gates.of(name).is_some_and(GateResult::passed);
        failures.filter(|old| !is_mended(&old.name)).collect()
    }

    /// The tests that ran on the branch point, and are skipped, absent or failing in a gate that passes.
    pub fn lost(&self) -> Vec<&String> {
        let passed = self.gates.with(GateStatus::Passed);
        passed
            .flat_map(|result| &result.compared)
            .flat_map(Comparison::lost)
            .collect()
    }

    /// What an approval of the lost tests is recorded as.
    pub fn lost_digest(&self) -> Option<String> {
        let lost = self.lost();
        (!lost.is_empty()).then(|| text::digest(lost))
    }
}

impl<'a> Facts<'a> {
    pub fn of(question: Question<'a>, results: &'a Results) -> Self {
        let Question {
            config,
            change,
            circumstances,
            ..
        } = question;
        Self {
            config,
            change,
            circumstances,
            results,
        }
    }

    /// Whether a criterion that its tests have not earned fails the change.
    pub fn are_criteria_required(&self) -> bool {
        self.config.criteria == Demand::Require && !self.circumstances.criteria.is_empty()
    }

    /// Whether the runs with probes and mutants can fail the change, and so do more than inform.
    pub fn are_faults_required(&self) -> bool {
        self.config.mutation.mode == Demand::Require || self.are_criteria_required()
    }

    /// Whether all that is asked for is that behaviour stays as it is, apart from follow-ups.
    pub fn is_refactoring(&self) -> bool {
        let Circumstances {
            criteria, claims, ..
        } = self.circumstances;
        let is_kept = |criterion: &Criterion| {
            criterion.is_unchanged
                || matches!(
                    claims.ties.get(&criterion.key),
                    Some(Claim::Covers {
                        may_be_kept: true,
                        ..
                    })
                )
        };
        criteria.iter().any(is_kept)
            && criteria
                .iter()
                .all(|criterion| is_kept(criterion) || criterion.kind == Kind::FollowUp)
    }

    /// The results of `order`, or else `order` itself, as the run to make first.
    pub fn report(&self, order: Order) -> Step<&'a Report> {
        self.results.of(&order).ok_or_else(|| order.into())
    }

    /// How `gate` ended on the change.
    pub fn on_change(&self, gate: &str) -> Option<&'a GateResult> {
        self.results.gates.of(gate)
    }

    /// How `gate` ended on the branch point.
    pub fn on_baseline(&self, gate: &str) -> Option<&'a GateResult> {
        self.results.baseline.as_ref()?.of(gate)
    }

    /// The gate's result with the change, unless it is flaky or fails on a fresh checkout. Only then can another result be
    /// held against it.
    pub fn steady(&self, gate: &str) -> Option<&'a GateResult> {
        let fresh = self.results.fresh().and_then(|fresh| fresh.of(gate));
        self.on_change(gate)
            .filter(|result| !result.flaky && fresh.is_none_or(|fresh| self.is_good(fresh)))
    }

    /// The protected files that the change edits. In place, the user edits our configuration too, so that is compared
    /// around each run of an agent instead.
    pub fn touched(&self) -> impl Iterator<Item = &'a Touched> + use<'a> {
        let is_in_place = self.circumstances.checkout.is_in_place;
        self.change
            .touched
            .iter()
            .filter(move |file| !(is_in_place && file.is_own_configuration))
    }

    /// The baseline, if it is not known and can still be made. The user's checkout cannot be put back to how it was.
    pub fn missing_baseline(&self) -> Option<Order> {
        let has_gates = self.config.gates.iter().any(|gate| !gate.is_tasks_own);
        (has_gates && self.results.baseline.is_none() && !self.circumstances.checkout.is_in_place)
            .then(|| Order::baseline(self.config, &self.change.point, false))
    }

    /// Whether the base fails too: the gate ends there as it does here, and no test fails only with the change.
    pub fn is_inherited(&self, result: &GateResult) -> bool {
        self.on_baseline(&result.name)
            .is_some_and(|old| !old.passed() && old.status == result.status)
            && result
                .compared
                .iter()
                .all(|compared| compared.broken.is_empty())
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
        let (Some(before), Some(compared), Some(tests)) = (
            self.on_baseline(&result.name),
            &result.compared,
            result.tests,
        ) else {
            return false;
        };
        // Another exit code means that something else went wrong. A run in which no test passes proves nothing.
        self.config.baseline == BaselinePolicy::Tolerate
            && result.status == GateStatus::Failed
            && result.exit_code.is_some()
            && result.exit_code == before.exit_code
            && tests.passed > 0
            && !compared.still_failing.is_empty()
            && self.is_inherited(result)
            && !self.may_hide_tests(result, &compared.missing)
    }

    /// A test that is `missing` from a failed run may have been hidden by a crash. If the change edits the test's own file,
    /// the replay runs it and decides.
    fn may_hide_tests(&self, result: &GateResult, missing: &[String]) -> bool {
        if missing.is_empty() || self.on_change(&result.name) != Some(result) {
            return !missing.is_empty();
        }
        let is_replayed = |file: &FileChange| {
            self.change
                .touched
                .iter()
                .any(|touched| touched.is_test && touched.change == *file)
        };
        let edited = self
            .change
            .old_texts
            .iter()
            .filter(|(_, (file, _))| is_replayed(file));
        let origins = Origins::among(edited.map(|(path, (_, text))| (&**path, &**text)));
        missing.iter().any(|id| origins.of(id).is_empty())
    }

    /// Whether a gate passes, or fails only as it may.
    pub fn is_good(&self, result: &GateResult) -> bool {
        result.passed() || self.is_tolerated(result)
    }

    /// Whether every gate of `report` is good. No gates is no pass.
    pub fn accepts(&self, report: &Report) -> bool {
        !report.0.is_empty() && report.0.iter().all(|result| self.is_good(result))
    }

    /// Whether that holds of the change's own run.
    pub fn is_accepted(&self) -> bool {
        self.accepts(&self.results.gates)
    }

    /// The gates of `report` that fail and may not.
    pub fn failures(&self, report: &Report) -> Vec<GateResult> {
        let failed = report.with(GateStatus::Failed);
        failed
            .filter(|result| !self.is_tolerated(result))
            .cloned()
            .collect()
    }

    pub fn has_given_single_tests(&self, gate: &Gate) -> bool {
        let mut results = self
            .on_change(&gate.name)
            .into_iter()
            .chain(self.on_baseline(&gate.name));
        results.any(|result| result.tests.is_some())
    }

    /// The gates that run tests. Where none is known to, those that are not known to run none.
    pub fn test_gates(&self) -> Vec<Gate> {
        let runs_tests = |gate: &Gate| {
            self.has_given_single_tests(gate) || (gate.name.contains("test") && !is_linter(gate))
        };
        let mut gates = self.config.gates.clone();
        let is_any_known = gates.iter().any(runs_tests);
        // A task's own gate is its acceptance test, whatever it runs.
        gates.retain(|gate| {
            runs_tests(gate) || ((gate.is_tasks_own || !is_any_known) && !is_linter(gate))
        });
        gates
    }

    /// Those gates, each told to go on past a failure if its runner is one that we know.
    pub fn thorough_test_gates(&self) -> Vec<Gate> {
        let with_focus = |gate: Gate| Gate {
            focus: self.can_focus(&gate).then(Focus::default),
            ..gate
        };
        self.test_gates().into_iter().map(with_focus).collect()
    }

    /// The order for `experiment` on the change. Beside the `wanted` gates, it has those that they need or follow, which
    /// may build something for them, except linters and other gates of tests. None has to pass for another to run.
    pub fn order(&self, experiment: Experiment, wanted: &[Gate]) -> Order {
        let mut names: Vec<&String> = wanted.iter().map(|gate| &gate.name).collect();
        let mut gates = Vec::new();
        for gate in self.config.gates.iter().rev() {
            if !names.contains(&&gate.name) {
                continue;
            }
            names.extend(gate.needs.iter().chain(&gate.after));
            let runs_tests = self
                .on_change(&gate.name)
                .is_some_and(|result| result.tests.is_some());
            match wanted.iter().find(|wanted| wanted.name == gate.name) {
                Some(wanted) => gates.insert(0, wanted.alone()),
                None if is_linter(gate) || runs_tests => {}
                None => gates.insert(0, gate.alone()),
            }
        }
        Order {
            tree: self.change.tree.clone(),
            ..Order::on(&self.change.point, experiment, gates)
        }
    }

    /// The order for all gates on a fresh checkout of the change. `why` is a clause.
    pub fn fresh_run(&self, why: String) -> Order {
        Order {
            tree: self.change.tree.clone(),
            parent: self.circumstances.head.clone(),
            ..Order::on(
                &self.change.point,
                Experiment::Fresh { why: Some(why) },
                self.config.gates.clone(),
            )
        }
    }

    /// Whether `gate` has been seen to work in a scratch worktree, so that its failure in one is down to the files.
    pub fn has_worked_in_scratch(&self, gate: &str) -> bool {
        let has_worked = |result: &GateResult| {
            result.passed() || result.tests.is_some_and(|tests| tests.passed > 0)
        };
        let mut others = self
            .results
            .all(|_| true)
            .filter_map(|report| report.of(gate));
        (self.on_baseline(gate).is_some_and(has_worked) && !self.circumstances.checkout.is_in_place)
            || others.any(|result| self.is_good(result))
    }

    /// The same, after a run of the tests there if none has shown it so far.
    pub fn works_in_scratch(&self, gate: &str) -> Step<bool> {
        let gates = self.test_gates();
        if !self.has_worked_in_scratch(gate) && !gates.is_empty() {
            self.report(self.order(Experiment::InScratch, &gates))?;
        }
        Ok(self.has_worked_in_scratch(gate))
    }
}
