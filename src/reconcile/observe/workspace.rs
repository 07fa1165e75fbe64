//! What a ready workspace holds, and what is known about that content.

use std::path::Path;

use super::evidence::Examiner;
use crate::config::{BaselinePolicy, Gate};
use crate::error::Result;
use crate::files;
use crate::gate::protect::{self, Touched};
use crate::gate::setup::SetupRecord;
use crate::gate::{self, Baselines, GateStatus, Report, Reuse, hazards, ignored};
use crate::git::{CommitId, Git, Scan, TreeId, Workspace};
use crate::project::Project;
use crate::reconcile::decide;
use crate::reconcile::desired::Desired;
use crate::reconcile::observed::{MovedBase, NewerBase, ObservedWorkspace};
use crate::reconcile::state::{BranchPoint, Merge, State};
use crate::reconcile::store::Store;

pub struct Looker<'a> {
    pub project: &'a Project,
    pub git: &'a Git,
    pub desired: &'a Desired,
    pub state: &'a State,
    pub reuse: Reuse,
}

impl Looker<'_> {
    pub fn look(
        &self,
        workspace: &Workspace,
        scan: &Scan,
        has_base_moved: bool,
    ) -> Result<ObservedWorkspace> {
        let Self { git, state, .. } = *self;
        let config = &self.desired.config;
        let tree = &scan.tree;
        let store = gate::Store {
            dir: &workspace.evidence,
            gates: &config.gates,
            reuse: self.reuse,
        };
        let mut seen = ObservedWorkspace {
            tree: tree.clone(),
            head: scan.head.clone(),
            gates: store.of_workspace(git, tree)?,
            touched: self.touched(workspace, tree)?,
            ..ObservedWorkspace::default()
        };
        self.look_at_setup(workspace, &mut seen)?;
        self.look_at_base(&mut seen)?;
        if decide::reason_for_fresh_checkout(config, state, &seen).is_some() {
            seen.fresh =
                store.complete_scratch(&decide::fresh_checkout(state, tree).name(store.gates));
        }
        if let Some(point) = state.placement.point() {
            let examiner = Examiner {
                git,
                config,
                store,
                approvals: &state.approvals,
                point,
                is_in_place: state.placement.is_in_place(),
            };
            examiner.examine(&mut seen)?;
        }
        let may_be_delivered = !seen.gates.has(GateStatus::Failed)
            || config.draft_when_exhausted
            || config.baseline == BaselinePolicy::Tolerate;
        let is_committed = scan.head.as_ref().is_some_and(|head| head.tree == *tree);
        if let Some(worktree) = state.placement.worktree()
            && seen.gates.is_complete()
            && !is_committed
            && may_be_delivered
        {
            // What the branch already holds has been let through, or is a person's.
            let since = match &scan.head {
                Some(head) if state.delivery.incoming.is_none() => &head.tree,
                _ => &worktree.point.tree,
            };
            seen.hazards = hazards::find(&workspace.git, config.limits, since, tree)?;
        }
        if seen.gates.passed() {
            seen.withdrawn_tests = seen.gates.not_run(&state.generation.failed_tests);
        }
        for (gate, result) in config.gates.iter().zip(&seen.gates.0) {
            if result.lacks_program
                && let Some(point) = state.placement.point()
            {
                let alone = gate::Store {
                    gates: &[Gate::alone(gate)],
                    ..store
                };
                let tried = alone.complete_scratch(&decide::content_of(point).name(alone.gates));
                let mut before = tried
                    .iter()
                    .chain(&seen.baseline)
                    .filter_map(|report| report.of(&gate.name));
                if let Some(before) =
                    before.find(|before| before.exit_code.is_some() || tried.is_some())
                {
                    seen.without_change
                        .insert(gate.name.clone(), before.clone());
                }
            }
        }
        if let Some(merge) = &state.delivery.incoming {
            for path in &merge.conflicts {
                seen.has_conflict_markers |= has_conflict_markers(&workspace.git.top.join(path))?;
            }
            if let Some(head) = &scan.head {
                seen.lacks_incoming = !git.is_ancestor(&merge.commit, &head.commit)?;
            }
        }
        if let Some(commit) = state.delivery.commit() {
            if config.push {
                seen.remote = git.remote()?;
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
            let below = Store::new(self.project, &stack.task).load();
            seen.is_stack_merged = below.is_ok_and(|below| below.delivery.is_merged());
        }
        Ok(seen)
    }

    fn look_at_setup(&self, workspace: &Workspace, seen: &mut ObservedWorkspace) -> Result<()> {
        let Some(worktree) = self.state.placement.worktree() else {
            return Ok(());
        };
        let setup = &self.desired.config.worktree;
        let assumed = SetupRecord {
            commands: setup.digest(),
            tree: worktree.point.tree.clone(),
        };
        seen.is_setup_stale = !worktree
            .setup
            .as_ref()
            .unwrap_or(&assumed)
            .holds_for(self.git, setup, &seen.tree)?;
        let mut changed = self
            .git
            .changes(&worktree.point.tree, &seen.tree)?
            .into_iter()
            .map(|change| change.path);
        let rule = changed.find(|path| path.rsplit('/').next() == Some(".gitignore"));
        seen.unseen_change = rule.or_else(|| {
            Some(format!(
                "the git-ignored {}",
                ignored::changed_file(workspace)?
            ))
        });
        Ok(())
    }

    fn look_at_base(&self, seen: &mut ObservedWorkspace) -> Result<()> {
        let Self {
            git,
            desired,
            state,
            ..
        } = *self;
        let Some(point) = state.placement.point() else {
            return Ok(());
        };
        let baselines = Baselines::of(self.project, &desired.config, state.placement.is_in_place());
        seen.baseline = baselines.known(&point.tree, self.reuse);
        let is_green = seen
            .baseline
            .as_ref()
            .map_or(!seen.gates.has(GateStatus::Failed), Report::passed);
        if is_green && !decide::base::is_newer_base_wanted(desired, state) {
            return Ok(());
        }
        let Some(commit) = self.base_tip()?.filter(|tip| *tip != point.commit) else {
            return Ok(());
        };
        // One merge at a time, though a newer commit of the base may take the place of an older one.
        let is_free = |merge: &Merge| merge.is_applied && merge.commit == point.commit;
        let head = &state.seen.head;
        if state.delivery.incoming.as_ref().is_none_or(is_free)
            && git
                .merge_base(head, &commit)?
                .is_some_and(|shared| shared != commit)
            && !git.is_ancestor(&commit, &point.commit)?
        {
            let tree = git.tree_of(&commit)?;
            let baseline = baselines.known(&tree, self.reuse);
            seen.newer_base = Some(NewerBase {
                tip: BranchPoint { commit, tree },
                baseline,
            });
        }
        Ok(())
    }

    fn touched(&self, workspace: &Workspace, tree: &TreeId) -> Result<Vec<Touched>> {
        let Some(point) = &workspace.point else {
            return Ok(Vec::new());
        };
        let mut touched = protect::touched(self.git, &self.desired.config, point, tree)?;
        // In place the user edits the configuration too, so it is compared around each run instead.
        if self.state.placement.is_in_place() {
            let prefix = &self.git.prefix;
            touched.retain(|file| {
                !file
                    .change
                    .path
                    .strip_prefix(prefix)
                    .is_some_and(protect::is_own_configuration)
            });
        }
        Ok(touched)
    }

    fn base_tip(&self) -> Result<Option<CommitId>> {
        let Some(worktree) = self.state.placement.worktree() else {
            return Ok(None);
        };
        let mut tips = self.git.branch_tips(&worktree.base)?;
        // A pushed branch is held against the remote's base, so that unpushed commits of the user's don't go out with it.
        if self.state.delivery.last_pushed().is_some() {
            return Ok(tips.pop());
        }
        self.git.newest(tips)
    }

    fn moved_base(&self, commit: &CommitId) -> Result<Option<MovedBase>> {
        let git = self.git;
        let (Some(tip), Some(worktree)) = (self.base_tip()?, self.state.placement.worktree())
        else {
            return Ok(None);
        };
        let point = &worktree.point.commit;
        if tip == *point || !git.has_commit(commit)? {
            return Ok(None);
        }
        let Some(shared) = git.merge_base(commit, &tip)? else {
            return Ok(None);
        };
        let mut is_rewritten = false;
        if shared != *point && worktree.stacked_on.is_none() && !git.is_ancestor(point, &tip)? {
            // Otherwise the branch point is merely a commit that has not been pushed yet.
            let name = match git
                .remote()?
                .filter(|_| git.branch_tip(&worktree.base).ok().flatten() != Some(tip.clone()))
            {
                Some(remote) => format!("refs/remotes/{remote}/{}", worktree.base),
                None => format!("refs/heads/{}", worktree.base),
            };
            is_rewritten = git.has_once_held(&name, point)?;
        }
        if shared == tip && !is_rewritten {
            return Ok(None);
        }
        let conflicts = !git.merge_tree(commit, &tip)?.1.is_empty();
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
