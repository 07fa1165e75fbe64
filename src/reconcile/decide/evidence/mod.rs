//! What the gates' results add up to. The loop and `verify` judge by these same rules.
//!
//! A gate's exit code is its verdict. Single tests and extra runs can stop a pass or say what it is worth, and only
//! `baseline: tolerate` lets them excuse a failure. A flaky result, a timeout or a failed set-up shows nothing.

mod level;
mod replay;
mod selection;
mod tolerance;

use crate::config::{BaselinePolicy, Config, Gate};
use crate::gate::{ExtraRun, GateResult, Report, Variant};
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::{Approvals, BranchPoint};
pub use level::Lacking;

#[derive(Clone, Copy)]
pub struct Evidence<'a> {
    pub config: &'a Config,
    pub workspace: &'a ObservedWorkspace,
    pub approvals: &'a Approvals,
    pub point: &'a BranchPoint,
    /// The baseline ran in the user's checkout, so it says nothing about scratch worktrees.
    pub is_in_place: bool,
}

impl<'a> Evidence<'a> {
    /// The run of `variant` for this change, if there is anything for it to find out.
    pub fn extra_run(&self, variant: Variant) -> Option<ExtraRun> {
        if variant == Variant::Replay {
            return self.replay_run();
        }
        let mut paths = Vec::new();
        if variant == Variant::Probe {
            paths.clone_from(&self.workspace.roles.sources);
        }
        self.run_of(variant, &self.test_gates(), paths)
    }

    fn run_of(&self, variant: Variant, gates: &[&Gate], paths: Vec<String>) -> Option<ExtraRun> {
        (!gates.is_empty()).then(|| ExtraRun {
            variant,
            gates: self.with_builds(gates),
            tree: self.workspace.tree.clone(),
            point: self.point.commit.clone(),
            paths,
            code_digest: self.workspace.roles.code_digest.clone(),
        })
    }

    fn report(&self, variant: Variant) -> Option<&'a Report> {
        self.workspace.extra.get(&variant)
    }

    fn has_baseline_policy(&self) -> bool {
        self.config.baseline != BaselinePolicy::Off
    }

    fn on_baseline(&self, gate: &str) -> Option<&'a GateResult> {
        self.workspace.baseline.as_ref()?.of(gate)
    }

    /// Whether `gate` has been seen to work in a scratch worktree, so that its failure in one is down to the files.
    fn works_in_scratch(&self, gate: &str) -> bool {
        let is_good = |result: &GateResult| result.passed() || self.is_tolerated(result);
        let baseline_works = self.on_baseline(gate).is_some_and(|result| {
            result.passed() || result.tests.is_some_and(|tests| tests.passed > 0)
        });
        let others = [Variant::Replay, Variant::Control]
            .into_iter()
            .filter_map(|variant| self.report(variant))
            .chain(&self.workspace.fresh);
        let passes_on_old_code = self
            .report(Variant::OldCode)
            .and_then(|report| report.of(gate))
            .is_some_and(GateResult::passed);
        (baseline_works && !self.is_in_place)
            || passes_on_old_code
            || others.filter_map(|report| report.of(gate)).any(is_good)
    }

    /// The control run, if `gate` has failed in a scratch worktree and it is not known whether it can pass in one.
    fn lacks_control(&self, gate: &str) -> Option<ExtraRun> {
        if self.works_in_scratch(gate) || self.report(Variant::Control).is_some() {
            return None;
        }
        self.extra_run(Variant::Control)
    }
}
