//! What a ready workspace holds, and what is known about that content.

use std::path::Path;

use crate::config::Gate;
use crate::error::Result;
use crate::files;
use crate::gate::protect::{self, Touched};
use crate::gate::{self, Content, Report, Reuse};
use crate::git::{CommitId, Git, Scan, TreeId, Workspace};
use crate::project::Project;
use crate::reconcile::decide;
use crate::reconcile::desired::Desired;
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::State;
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
        if let Some(content) = decide::protection::replay_content(state, tree, &seen.touched) {
            seen.replay = stored(store, &content);
        }
        if config.proof.clean_verify == crate::config::CleanVerify::Always {
            seen.fresh = stored(store, &decide::fresh_checkout(state, tree));
        }
        for (gate, result) in config.gates.iter().zip(&seen.gates.0) {
            if result.lacks_program
                && let Some(report) = stored(
                    gate::Store {
                        gates: &[Gate::alone(gate)],
                        ..store
                    },
                    &decide::without_change(state),
                )
            {
                seen.without_change.extend(
                    report
                        .0
                        .into_iter()
                        .map(|result| (gate.name.clone(), result)),
                );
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
            if config.delivery.push {
                seen.remote = git.remote()?;
            }
            if has_base_moved {
                seen.conflicting_base = self.conflicting_base(commit)?;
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

    fn conflicting_base(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        let Some(worktree) = self.state.placement.worktree() else {
            return Ok(None);
        };
        let mut tips = self.git.branch_tips(&worktree.base)?;
        // A pushed branch is held against the remote's base, so that unpushed commits of the user's don't go out with it.
        let tip = if self.state.delivery.last_pushed().is_some() {
            tips.pop()
        } else {
            self.git.newest(tips)?
        };
        let Some(tip) = tip else { return Ok(None) };
        if self.git.commit_of(commit)?.is_none() || self.git.merge_base(commit, &tip)?.is_none() {
            return Ok(None);
        }
        let (_, conflicts) = self.git.merge_tree(commit, &tip)?;
        Ok((!conflicts.is_empty()).then_some(tip))
    }
}

/// The result of the gates on `content` in a scratch worktree, if they have run.
fn stored(store: gate::Store, content: &Content) -> Option<Report> {
    let report = store.of_scratch(&content.name(store.gates));
    (!report.0.is_empty() && report.is_complete()).then_some(report)
}

fn has_conflict_markers(path: &Path) -> Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let content = files::read_if_there(path)?.unwrap_or_default();
    let mut lines = content.split(|byte| *byte == b'\n');
    Ok(lines.any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> ")))
}
