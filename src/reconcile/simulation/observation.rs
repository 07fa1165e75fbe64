//! What `observe` would find in the model.

use super::world::{Below, Place, World};
use crate::change::{Change, Roles, SeparateTests, Touched};
use crate::git::{FileChange, Head, TreeId};
use crate::lab::{Order, Report};
use crate::proof::{Circumstances, Depth, Question, Results};
use crate::reconcile::decide;
use crate::reconcile::observed::{
    Dependencies, Dependency, MovedBase, NewerBase, Observed, ObservedWorkspace,
};
use crate::reconcile::state::{Demands, Merge, Stage};

/// The edit to a protected file that `tree` holds.
pub fn test_edit(tree: &TreeId) -> FileChange {
    FileChange {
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
        let strictness = &self.strictness[usize::from(!self.desired.config.protect_defaults)];
        observed.strictness = Some(Demands {
            project: strictness.clone(),
            task: strictness.clone(),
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
        let config = &self.desired.config;
        let point = state.placement.point().unwrap();
        let mut change = Change {
            point: point.clone(),
            tree: self.tree.clone(),
            roles: Roles {
                sources: vec!["src/a".to_owned()],
                has_source_changes: true,
                has_changes_under_test: true,
                has_test_changes: code.adds_test,
                ..Roles::default()
            },
            ..Change::default()
        };
        let mut circumstances = Circumstances::of_files_alone(&change);
        circumstances.approvals = state.approvals.given.clone();
        circumstances.checkout.is_in_place = worktree.is_none();
        circumstances.checkout.unseen_change = code.needs_ignored_file.then(|| "lib/a".to_owned());
        if code.is_bulky {
            let file = FileChange {
                path: "large".to_owned(),
                ..test_edit(&self.tree)
            };
            circumstances
                .committed
                .extend((head.tree == self.tree).then(|| file.path.clone()));
            change
                .hazards
                .groups
                .push(("a large file".to_owned(), vec![file]));
        }
        if code.edits_test {
            change.touched.push(Touched {
                steers_linters: false,
                change: test_edit(&self.tree),
                needs_approval: false,
                is_test: true,
                is_own_configuration: false,
            });
        }
        if decide::awaits_tests(&self.desired, state) {
            let names = |is_there: bool| Vec::from_iter(is_there.then(|| "a".to_owned()));
            let (tests, code) = (names(code.adds_test), names(code.is_dead_code));
            circumstances.first_tests = SeparateTests::Due {
                tests,
                code,
                is_first: true,
            };
        }
        let gates = self.report(Place::Workspace, &self.tree);
        let mut results = Results {
            gates: gates.unwrap_or_else(|| Report::pending(&config.gates)),
            baseline: self.report(Place::Baseline, &point.tree),
            ..Results::default()
        };
        let question = Question {
            config,
            depth: Depth::Delivery,
            change: &change,
            circumstances: &circumstances,
        };
        let verdict = results.fill(question, |order: &Order, _: &Results| {
            self.report(Place::of(order), &order.tree)
        });
        let mut found = ObservedWorkspace {
            head: Some(head),
            has_conflict_markers: code.has_conflict_markers,
            ..ObservedWorkspace::judged(change, circumstances, results, verdict)
        };
        if let Some(record) = worktree.and_then(|worktree| worktree.setup.as_ref()) {
            found.is_setup_stale = record.commands != self.setup_commands
                || self.repository.code(&record.tree).dependencies != code.dependencies;
        }
        found.newer_base = self.newer_base();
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
