//! What a ready workspace holds, and what is known about that content.

use std::path::Path;

use crate::change::rules::{self, Breach};
use crate::change::{Change, SeparateTests};
use crate::error::Result;
use crate::git::{CommitId, Git, Scan, TreeId, Workspace};
use crate::lab::setup::SetupRecord;
use crate::lab::{GateStatus, Lab, Order, Report, Reuse, unseen};
use crate::project::Project;
use crate::proof::{Checkout, Circumstances, Depth, Question};
use crate::reconcile::decide;
use crate::reconcile::desired::Desired;
use crate::reconcile::observed::{MovedBase, NewerBase, ObservedWorkspace};
use crate::reconcile::state::{BranchPoint, Challenge, Merge, State, WrittenTests};
use crate::reconcile::store::TaskStore;
use crate::{files, inquiry};

/// Looks at the change in a task's checkout, and has it judged on the results so far.
pub struct WorkspaceObserver<'a> {
    pub project: &'a Project,
    pub git: &'a Git,
    pub desired: &'a Desired,
    pub state: &'a State,
    pub reuse: Reuse,
}

impl WorkspaceObserver<'_> {
    pub fn look(
        &self,
        workspace: &Workspace,
        scan: &Scan,
        has_base_moved: bool,
    ) -> Result<ObservedWorkspace> {
        let Self { git, state, .. } = *self;
        let config = &self.desired.config;
        let tree = &scan.tree;
        let lab = Lab::new(self.project, git, config, &workspace.evidence, self.reuse);
        let gates = lab.best_known_in(workspace, tree)?;
        let point = state.placement.point().cloned().unwrap_or_default();
        let change = Change::read(&workspace.git, config, point, tree.clone())?;
        let circumstances = self.circumstances(workspace, scan, &change, &gates)?;
        let question = Question {
            config,
            depth: Depth::Delivery,
            change: &change,
            circumstances: &circumstances,
        };
        let (results, verdict) = inquiry::so_far(&lab, question, gates);
        let mut seen = ObservedWorkspace {
            head: scan.head.clone(),
            is_setup_stale: self.is_setup_stale(tree)?,
            ..ObservedWorkspace::judged(change, circumstances, results, verdict)
        };
        seen.newer_base = self.newer_base(&lab, &seen)?;
        if let Some(merge) = &state.delivery.incoming {
            for path in &merge.conflicts {
                seen.has_conflict_markers |= has_conflict_markers(&workspace.git.top.join(path))?;
            }
            if let Some(head) = &scan.head {
                seen.lacks_incoming = !git.history().is_ancestor(&merge.commit, &head.commit)?;
            }
        }
        if let Some(commit) = state.delivery.commit() {
            if config.push {
                seen.remote = git.remotes().chosen()?;
            }
            if let (Some(_), Some(own)) = (&seen.remote, state.placement.worktree())
                && !state.delivery.is_pushed()
            {
                seen.unpushed = git.remotes().unpushed(
                    &own.base,
                    &own.point.commit,
                    state.delivery.last_pushed(),
                )?;
            }
            if has_base_moved {
                seen.moved_base = self.moved_base(commit)?;
            }
        }
        if let Some(stack) = state
            .placement
            .worktree()
            .and_then(|worktree| worktree.stacked_on.as_ref())
        {
            // A task whose state is damaged holds no other task up; this one stays on its branch meanwhile.
            let below = TaskStore::new(self.project, &stack.task).load();
            seen.is_stack_merged = below.is_ok_and(|below| below.delivery.is_merged());
        }
        Ok(seen)
    }

    fn circumstances(
        &self,
        workspace: &Workspace,
        scan: &Scan,
        change: &Change,
        gates: &Report,
    ) -> Result<Circumstances> {
        let Self {
            git,
            state,
            desired,
            ..
        } = *self;
        let mut claims = state.claims.clone();
        claims
            .since
            .retain(|_, tree| git.trees().has(tree).unwrap_or(false));
        let head = scan.head.as_ref().map(|head| &head.tree);
        Ok(Circumstances {
            criteria: desired.criteria.clone(),
            only_tested: inquiry::only_tested(
                git,
                &desired.config,
                change,
                &desired.criteria,
                &claims,
            )?,
            claims,
            challenge: self.challenge(change)?,
            approvals: state.approvals.given.clone(),
            first_tests: self.first_tests(change)?,
            withdrawn_tests: if gates.passed() {
                gates.not_run(&state.generation.failed_tests)
            } else {
                Vec::new()
            },
            unsound_lessons: self.unsound_lessons(change)?,
            removed_parts: self.removed_parts()?,
            // In place in a repository with no commits, there is no HEAD.
            head: if state.seen.head.is_empty() {
                &change.point.commit
            } else {
                &state.seen.head
            }
            .clone(),
            // The commits of a branch that was taken over have never been let through.
            committed: head
                .filter(|_| self.desired.task.taken_over().is_none())
                .map(|head| change.paths_as_in(git, head))
                .transpose()?
                .unwrap_or_default(),
            is_merging: state.delivery.incoming.is_some(),
            checkout: self.checkout(workspace, scan)?,
            unattended: None,
            failed_before: Some(state.generation.failed_tests.clone())
                .filter(|_| !state.placement.is_in_place() && !state.approvals.is_hand_edited),
        })
    }

    fn removed_parts(&self) -> Result<Vec<String>> {
        let Self {
            project,
            desired,
            state,
            ..
        } = *self;
        let is_removed = |slug: &String| desired.children.iter().all(|child| child.slug != *slug);
        if !state.family.race.is_empty()
            || !state.family.made.iter().any(|(_, slug)| is_removed(slug))
        {
            return Ok(Vec::new());
        }
        let landed = super::others::children(project, state)?
            .into_iter()
            .filter(|child| child.state.delivery.is_merged());
        Ok(landed.map(|child| child.slug).filter(is_removed).collect())
    }

    fn first_tests(&self, change: &Change) -> Result<SeparateTests> {
        let Self {
            git,
            state,
            desired,
            ..
        } = *self;
        if decide::awaits_tests(desired, state) {
            let start = state
                .generation
                .start
                .as_ref()
                .unwrap_or(&change.point.tree);
            return SeparateTests::due(git, &desired.config, change, start);
        }
        self.accepted(change, state.first_tests.as_ref())
    }

    fn challenge(&self, change: &Change) -> Result<SeparateTests> {
        match &self.state.generation.challenge {
            Some(Challenge {
                before, kept: None, ..
            }) if self.git.trees().has(before)? => {
                SeparateTests::due(self.git, &self.desired.config, change, before)
            }
            _ => self.accepted(change, self.state.challenge_tests()),
        }
    }

    fn accepted(&self, change: &Change, written: Option<&WrittenTests>) -> Result<SeparateTests> {
        match written {
            Some(WrittenTests { tree, files, .. }) if self.git.trees().has(tree)? => {
                SeparateTests::accepted(self.git, &self.desired.config, change, tree, files)
            }
            _ => Ok(SeparateTests::Unused),
        }
    }

    fn unsound_lessons(&self, change: &Change) -> Result<Vec<Breach>> {
        let failed = Vec::from_iter(
            self.state
                .history
                .setbacks
                .iter()
                .map(|setback| &setback.tree),
        );
        let fault = |lesson: &String| {
            rules::fault_of_lesson(
                self.git,
                lesson,
                [&change.point.tree, &change.tree],
                &failed,
            )
            .transpose()
        };
        change.lessons.iter().filter_map(fault).collect()
    }

    fn checkout(&self, workspace: &Workspace, scan: &Scan) -> Result<Checkout> {
        let worktree = self.state.placement.worktree();
        let unseen_change =
            worktree.map(|worktree| unseen::difference(workspace, scan, &worktree.point.tree));
        Ok(Checkout {
            is_in_place: worktree.is_none(),
            is_sparse: workspace.git.worktrees().is_sparse()?,
            has_failed_setup: worktree.is_some_and(|worktree| worktree.setup_failure.is_some()),
            ignored_snapshot: unseen::ignored_snapshot(workspace, scan)?,
            unseen_change: unseen_change.transpose()?.flatten(),
        })
    }

    fn is_setup_stale(&self, tree: &TreeId) -> Result<bool> {
        let Some(worktree) = self.state.placement.worktree() else {
            return Ok(false);
        };
        let setup = &self.desired.config.worktree;
        let assumed = SetupRecord {
            commands: setup.digest(),
            tree: worktree.point.tree.clone(),
        };
        let record = worktree.setup.as_ref().unwrap_or(&assumed);
        Ok(!record.holds_for(self.git, setup, tree)?)
    }

    fn newer_base(&self, lab: &Lab, seen: &ObservedWorkspace) -> Result<Option<NewerBase>> {
        let Self {
            git,
            desired,
            state,
            ..
        } = *self;
        let (point, results) = (&seen.change.point, &seen.results);
        let is_green = (results.baseline.as_ref())
            .map_or(!results.gates.has(GateStatus::Failed), Report::passed);
        if is_green && !decide::base::is_newer_base_wanted(desired, state) {
            return Ok(None);
        }
        let Some(commit) = self.base_tip()?.filter(|tip| *tip != point.commit) else {
            return Ok(None);
        };
        // One merge at a time, though a newer commit of the base may take the place of an older one.
        let is_free = |merge: &Merge| merge.is_applied && merge.commit == point.commit;
        let head = &state.seen.head;
        if state.delivery.incoming.as_ref().is_none_or(is_free)
            && git
                .history()
                .merge_base(head, &commit)?
                .is_some_and(|shared| shared != commit)
            && !git.history().is_ancestor(&commit, &point.commit)?
        {
            let tip = BranchPoint::at(git, commit)?;
            let baseline = lab.known(&Order::baseline(&desired.config, &tip, false));
            return Ok(Some(NewerBase { tip, baseline }));
        }
        Ok(None)
    }

    fn base_tip(&self) -> Result<Option<CommitId>> {
        let Some(worktree) = self.state.placement.worktree() else {
            return Ok(None);
        };
        let mut tips = self.git.branches().tips(&worktree.base)?;
        // A pushed branch is held against the remote's base, so that unpushed commits of the user's don't go out with it.
        if self.state.delivery.last_pushed().is_some() {
            return Ok(tips.pop());
        }
        self.git.branches().newest(tips)
    }

    fn moved_base(&self, commit: &CommitId) -> Result<Option<MovedBase>> {
        let git = self.git;
        let (Some(tip), Some(worktree)) = (self.base_tip()?, self.state.placement.worktree())
        else {
            return Ok(None);
        };
        let point = &worktree.point.commit;
        if tip == *point || !git.trees().has_commit(commit)? {
            return Ok(None);
        }
        let Some(shared) = git.history().merge_base(commit, &tip)? else {
            return Ok(None);
        };
        let mut is_rewritten = false;
        if shared != *point
            && worktree.stacked_on.is_none()
            && !git.history().is_ancestor(point, &tip)?
        {
            // Otherwise the branch point is merely a commit that has not been pushed yet.
            let name =
                match git.remotes().of_bases()?.filter(|_| {
                    git.branches().tip(&worktree.base).ok().flatten() != Some(tip.clone())
                }) {
                    Some(remote) => format!("refs/remotes/{remote}/{}", worktree.base),
                    None => format!("refs/heads/{}", worktree.base),
                };
            is_rewritten = git.history().has_once_held(&name, point)?;
        }
        if shared == tip && !is_rewritten {
            return Ok(None);
        }
        let conflicts = !git.history().merge_tree(commit, &tip)?.1.is_empty();
        Ok(Some(MovedBase {
            tip,
            conflicts,
            is_rewritten,
        }))
    }
}

fn has_conflict_markers(path: &Path) -> Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let content = files::read_if_there(path)?.unwrap_or_default();
    let mut lines = content.split(|byte| *byte == b'\n');
    Ok(lines.any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ")))
}
