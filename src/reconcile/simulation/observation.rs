//! What `observe` would find in the model.

use super::world::{Below, Place, World};
use crate::config::Strictness;
use crate::gate::hazards::Hazard;
use crate::gate::protect::{Roles, Touched};
use crate::gate::{GateResult, GateStatus, Report, Variant};
use crate::git::{Change, Head, TreeId};
use crate::reconcile::decide::reason_for_fresh_checkout;
use crate::reconcile::observed::{
    Dependencies, Dependency, MovedBase, NewerBase, Observed, ObservedWorkspace,
};
use crate::reconcile::state::{Demands, Merge, Stage};

/// The edit to a protected file that `tree` holds.
pub fn test_edit(tree: &TreeId) -> Change {
    Change {
        kind: 'M',
        path: "tests/a".to_owned(),
        id: tree.to_string(),
        was_executable: false,
    }
}

impl World {
    pub fn observe(&self) -> Observed {
        let state = &self.state;
        let mut observed = Observed::default();
        let later = self.now + jiff::SignedDuration::from_hours(1);
        observed.costs_of_the_day = vec![(self.now, 50.0), (later, 6.0)];
        observed
            .costs_of_the_day
            .extend(self.is_day_spent.then_some((later, 4.0)));
        if self.desired.config.sandbox.is_on() {
            observed.sandbox_fault = self.is_sandbox_broken.then(String::new);
            observed.is_confined = !self.is_sandbox_broken;
        }
        if !state.placement.is_started() {
            observed.dependencies = self.dependencies();
            return observed;
        }
        let strictness = Strictness::of(&self.desired.config);
        observed.strictness = Some(Demands {
            project: strictness.clone(),
            task: strictness,
        });
        let delivered = state.delivery.commit_in_base();
        observed.is_merged =
            delivered.is_some_and(|commit| self.repository.holds(&self.base_tip(), commit));
        observed.has_lost_snapshots = self.has_lost_snapshots
            && state.history.snapshot.is_some()
            && !state.command.has_begun_work;
        observed.has_worktree = self.has_worktree;
        let worktree = state.placement.worktree();
        let is_ready =
            worktree.is_none_or(|worktree| worktree.stage == Stage::Ready && self.has_worktree);
        if is_ready && !observed.is_merged && !observed.has_lost_snapshots {
            observed.workspace = Some(self.workspace());
        }
        observed
    }

    fn dependencies(&self) -> Dependencies {
        let Some(below) = self.below else {
            return Dependencies::default();
        };
        let tips = vec![self.base_tip()];
        let task = Dependency {
            name: "below".to_owned(),
            is_merged: below == Below::Merged,
            has_converged: below != Below::Working,
            branch: Some("below".to_owned()),
            held_by: match below {
                Below::Working => None,
                Below::Converged => Some(Vec::new()),
                Below::Merged => Some(tips.clone()),
            },
            ..Dependency::default()
        };
        Dependencies {
            base: "main".to_owned(),
            tips,
            tasks: vec![task],
        }
    }

    fn workspace(&self) -> ObservedWorkspace {
        let state = &self.state;
        let code = self.code();
        let worktree = state.placement.worktree();
        let head = Head {
            commit: self.head.clone(),
            tree: self.repository.tree_of(&self.head),
            branch: worktree.map(|worktree| worktree.branch.clone()),
        };
        let pending = |gate| GateResult::unrun(gate, GateStatus::Pending, String::new());
        let unrun = || Report(self.desired.config.gates.iter().map(pending).collect());
        let mut found = ObservedWorkspace {
            tree: self.tree.clone(),
            head: Some(head),
            gates: self
                .report(Place::Workspace, &self.tree)
                .unwrap_or_else(unrun),
            roles: Roles {
                sources: vec!["src/a".to_owned()],
                has_source_changes: true,
                has_test_changes: code.adds_test,
                ..Roles::default()
            },
            unseen_change: code.needs_ignored_file.then(|| "lib/a".to_owned()),
            has_conflict_markers: code.has_conflict_markers,
            ..ObservedWorkspace::default()
        };
        for variant in [
            Variant::Replay,
            Variant::OldCode,
            Variant::Probe,
            Variant::Control,
        ] {
            if let Some(report) = self.report(Place::Extra(variant), &self.tree) {
                found.extra.insert(variant, report);
            }
        }
        if code.is_bulky && worktree.is_some() && self.repository.tree_of(&self.head) != self.tree {
            found.hazards.push(Hazard {
                words: "a large file".to_owned(),
                digest: self.tree.to_string(),
            });
        }
        if code.edits_test {
            found.touched.push(Touched {
                steers_linters: false,
                change: test_edit(&self.tree),
                needs_approval: false,
                is_test: true,
            });
        }
        if reason_for_fresh_checkout(&self.desired.config, state, &found).is_some() {
            found.fresh = self.report(Place::FreshCheckout, &self.tree);
        }
        if let Some(record) = worktree.and_then(|worktree| worktree.setup.as_ref()) {
            found.is_setup_stale = record.commands != self.setup_commands
                || self.repository.code(&record.tree).dependencies != code.dependencies;
        }
        found.newer_base = self.newer_base();
        let point = &state.placement.point().unwrap().tree;
        found.baseline = self.report(Place::Baseline, point);
        for gate in &self.desired.config.gates {
            if let Some(report) = self.report(Place::WithoutChange(gate.name.clone()), point) {
                found
                    .without_change
                    .insert(gate.name.clone(), report.of(&gate.name).unwrap().clone());
            }
        }
        if let Some(merge) = &state.delivery.incoming {
            found.lacks_incoming = !self.repository.holds(&self.head, &merge.commit);
        }
        if let Some(commit) = state.delivery.commit() {
            found.remote = self.remote.as_ref().map(|_| "company".to_owned());
            if !self.repository.holds(commit, &self.base_tip()) {
                found.moved_base = Some(MovedBase {
                    tip: self.base_tip(),
                    conflicts: self.base_conflicts,
                    is_rewritten: self.is_base_rewritten,
                });
            }
        }
        found.is_stack_merged = worktree.is_some_and(|worktree| worktree.stacked_on.is_some())
            && self.below == Some(Below::Merged);
        found
    }

    fn newer_base(&self) -> Option<NewerBase> {
        let point = &self.state.placement.worktree()?.point.commit;
        let tip = self.repository.point(&self.base_tip());
        let is_free = |merge: &Merge| merge.is_applied && merge.commit == *point;
        let is_newer = tip.commit != *point && !self.repository.holds(&self.head, &tip.commit);
        let baseline = self.report(Place::Baseline, &tip.tree);
        (is_newer && self.state.delivery.incoming.as_ref().is_none_or(is_free))
            .then_some(NewerBase { tip, baseline })
    }
}
