//! What a ready workspace holds, and what is known about that content.

use std::path::Path;

use crate::config::BaselinePolicy;
use crate::error::Result;
use crate::files;
use crate::gate::setup::SetupRecord;
use crate::gate::{GateStatus, Report, ResultStore, Reuse, hazards, protect, unseen};
use crate::git::{CommitId, Git, Scan, TreeId, Workspace};
use crate::project::Project;
use crate::proof::{Change, Depth, Experiment, FirstTests, Runner};
use crate::reconcile::decide;
use crate::reconcile::desired::Desired;
use crate::reconcile::observed::{MovedBase, NewerBase, ObservedWorkspace};
use crate::reconcile::state::{BranchPoint, Merge, State, WrittenTests};
use crate::reconcile::store::{TaskStore, version_1};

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
        let (dir, reuse) = (&workspace.evidence, self.reuse);
        let store = ResultStore {
            dir,
            gates: &config.gates,
            reuse,
        };
        let gates = store.of_workspace(workspace, tree)?;
        let mut change = self.change(workspace, scan, &gates)?;
        let runner = Runner::new(self.project, git, config, dir, reuse);
        let mut gather = || {
            runner.gather(
                Depth::Delivery,
                &mut change,
                gates.clone(),
                &state.approvals.given,
            )
        };
        let (mut results, mut verdict) = gather()?;
        let mut needed = verdict.needs.iter().map(|need| &need.experiment);
        if let Some((replay, report)) =
            needed.find_map(|it| Some((it, version_1::replay(store, it)?)))
        {
            let is_replayed = |result: &crate::gate::GateResult| {
                replay.gates.iter().any(|gate| gate.name == result.name)
            };
            runner.keep(
                replay,
                Report(report.0.into_iter().filter(is_replayed).collect()),
            )?;
            (results, verdict) = gather()?;
        }
        let mut seen = ObservedWorkspace {
            tree: tree.clone(),
            head: scan.head.clone(),
            is_setup_stale: self.is_setup_stale(tree)?,
            change,
            results,
            verdict,
            ..ObservedWorkspace::default()
        };
        seen.newer_base = self.newer_base(&runner, &seen)?;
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
            if let (Some(remote), Some(own)) = (&seen.remote, state.placement.worktree())
                && !state.delivery.is_pushed()
            {
                seen.unpushed = git.remotes().unpushed(
                    remote,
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

    fn change(&self, workspace: &Workspace, scan: &Scan, gates: &Report) -> Result<Change> {
        let Self { git, state, .. } = *self;
        let config = &self.desired.config;
        let point = state.placement.point().cloned().unwrap_or_default();
        let mut change = Change::read(git, config, point, scan.tree.clone())?;
        // In place in a repository with no commits, there is no HEAD.
        if !state.seen.head.is_empty() {
            change.head = state.seen.head.clone();
        }
        let failed = Vec::from_iter(state.history.setbacks.iter().map(|it| &it.tree));
        // A lesson that is committed has been accepted before, here or in a part, or is a person's.
        for lesson in change
            .lessons
            .iter()
            .filter(|_| state.delivery.incoming.is_none())
        {
            let path = lesson.strip_prefix(&git.prefix).unwrap_or(lesson);
            let committed = scan
                .head
                .as_ref()
                .map(|head| git.trees().object_at(&head.tree, path))
                .transpose()?
                .flatten();
            if committed != git.trees().object_at(&scan.tree, path)? {
                change.forbidden.extend(protect::rules::fault_of_lesson(
                    git,
                    lesson,
                    [&change.point.tree, &scan.tree],
                    &failed,
                )?);
            }
        }
        change.criteria.clone_from(&self.desired.criteria);
        change.claims = state.claims.clone();
        change
            .claims
            .since
            .retain(|_, tree| git.trees().has(tree).unwrap_or(false));
        if decide::awaits_tests(self.desired, state) {
            let start = state
                .generation
                .start
                .as_ref()
                .unwrap_or(&change.point.tree);
            change.first_tests = FirstTests::due(git, config, &change, start)?;
        } else if let Some(WrittenTests { tree, files }) = &state.first_tests
            && git.trees().has(tree)?
        {
            change.first_tests = FirstTests::accepted(git, config, &change, tree, files)?;
        }
        if gates.passed() {
            change.withdrawn_tests = gates.not_run(&state.generation.failed_tests);
        }
        change.is_sparse = workspace.git.worktrees().is_sparse()?;
        let Some(worktree) = state.placement.worktree() else {
            change.is_in_place = true;
            // In place the user edits the configuration too, so it is compared around each run instead.
            change.touched.retain(|file| {
                let path = file.change.path.strip_prefix(&git.prefix);
                !path.is_some_and(protect::is_own_configuration)
            });
            return Ok(change);
        };
        change.has_failed_setup = worktree.setup_failure.is_some();
        let files = git.trees().changes(&worktree.point.tree, &scan.tree)?;
        let mut paths = files.into_iter().map(|file| file.path);
        let rule = paths.find(|path| path.rsplit('/').next() == Some(".gitignore"));
        let changed = rule.or(scan.unrecorded_repositories().next());
        change.unseen_change = changed
            .map(|path| format!("{path} has changed"))
            .or_else(|| unseen::difference(workspace));
        let may_be_delivered = !gates.has(GateStatus::Failed)
            || config.draft_when_exhausted
            || config.baseline == BaselinePolicy::Tolerate;
        let head = scan.head.as_ref().map(|head| &head.tree);
        if gates.is_complete() && may_be_delivered && head != Some(&scan.tree) {
            // What the branch already holds has been let through, or is a person's.
            let since = head.filter(|_| state.delivery.incoming.is_none());
            let since = since.unwrap_or(&worktree.point.tree);
            change.hazards = hazards::find(&workspace.git, config.limits, since, &scan.tree)?;
        }
        Ok(change)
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

    fn newer_base(&self, runner: &Runner, seen: &ObservedWorkspace) -> Result<Option<NewerBase>> {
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
            let baseline = runner.known(&Experiment::baseline(&desired.config, &tip));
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
                match git.remotes().chosen()?.filter(|_| {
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
