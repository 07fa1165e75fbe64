//! Looks at the disk and git, and decides nothing. It changes none of the user's files, no index and no ref.
//!
//! What cannot be found out is an error, and never taken for a "no".

pub mod others;
mod workspace;

use super::desired::{Desired, Mode, Venue};
use super::observed::Observed;
use super::state::{BranchPoint, ConfigurationFiles, Demands, Discard, Placement, Stage, State};
use super::store::TaskStore;
use crate::config::{Layers, PROJECT_FILES, Strictness};
use crate::error::Result;
use crate::git::{CommitId, Git, Scan, Workspace};
use crate::lab::Reuse;
use crate::process::secrets;
use crate::project::ledger::Ledger;
use crate::project::{Lifecycle, Project, Task};
use crate::{files, sandbox};

/// What one turn found, with the means to act on it.
#[derive(Default)]
pub struct Observation {
    pub observed: Observed,
    pub opened: Option<Opened>,
}

/// A workspace that is ready, and what its files were found to be.
pub struct Opened {
    pub workspace: Workspace,
    pub scan: Scan,
}

/// Looks at one task's files, branches and results, and changes nothing.
pub struct Observer<'a> {
    pub project: &'a Project,
    /// The user's checkout.
    pub git: &'a Git,
    pub desired: &'a Desired,
    pub state: &'a State,
}

/// Observes for a report, which runs no git at all for most tasks that have not started.
pub fn for_report(project: &Project, desired: &Desired, state: &State) -> Result<Observation> {
    let is_plain = !state.placement.is_started()
        && desired.dependencies.is_empty()
        && !others::names_branch(desired);
    if is_plain || state.delivery.is_merged() {
        return Ok(Observation::default());
    }
    let git = Git::open(&project.root)?.with_remotes(&desired.config);
    let observer = Observer {
        project,
        git: &git,
        desired,
        state,
    };
    observer.observe()
}

impl Observer<'_> {
    pub fn observe(&self) -> Result<Observation> {
        let Self {
            project,
            git,
            desired,
            state,
        } = *self;
        let (mut found, options) = (Observation::default(), &desired.options);
        let observed = &mut found.observed;
        let is_report = options.mode == Mode::Report;
        let is_discarded = matches!(state.discard, Some(Discard { is_done: true, .. }));
        if state.delivery.is_merged() || is_discarded {
            return Ok(found);
        }
        let is_at_rest = is_report && state.history.reported.has_converged;
        if desired.config.limits.daily_usd.is_some() && !is_at_rest {
            observed.costs_of_the_day = Ledger(project).costs_of_the_day();
        }
        if desired.config.sandbox.is_on() && !is_report {
            observed.sandbox_fault = sandbox::available()
                .err()
                .map(|why| sandbox::unavailable(&why).to_string());
            observed.is_confined = observed.sandbox_fault.is_none();
        }
        if state.placement.branch() != Some(&desired.task.branch()) {
            observed.branch_owner = others::branch_owner(project, desired, state)?;
        }
        if !state.placement.is_started() {
            if !is_report
                && !matches!(options.venue, Venue::InPlace | Venue::Pod)
                && state.generation.number == 0
            {
                observed.elsewhere = others::look(git, desired)?;
            }
            if desired.task.lifecycle() != Lifecycle::Review && observed.elsewhere.is_none() {
                observed.dependencies = others::dependencies(project, git, desired)?;
            }
            return Ok(found);
        }
        observed.children = others::children(project, state)?;
        observed.usage_of_kin = others::usage_of_kin(project, &desired.task, state)?;
        let moved_tips = self.moved_base_tips()?;
        if let Some(commit) = state.delivery.commit_in_base() {
            observed.is_merged = !git.branches().holding(&moved_tips, commit)?.is_empty();
        }
        if state.placement.is_in_place() {
            observed.configuration = Some(texts(project, &desired.task)?);
        }
        if state.placement.top().is_some() {
            observed.guarded_by_others = guarded_by_others(project, &desired.task);
            let is_needed = !is_report
                || state.approvals.strictness.is_some()
                || !observed.guarded_by_others.is_empty();
            if is_needed {
                observed.strictness = demands(project, &desired.task);
            }
        }
        observed.has_lost_snapshots = self.has_lost_snapshots()?;
        if observed.is_merged || observed.has_lost_snapshots {
            return Ok(found);
        }
        let workspace = open_workspace(project, git, &state.placement)?;
        observed.has_worktree = workspace.is_some();
        let worktree = state.placement.worktree();
        let is_ready = worktree.is_none_or(|worktree| worktree.stage == Stage::Ready);
        let Some(workspace) = workspace.filter(|_| is_ready) else {
            return Ok(found);
        };
        let scan = workspace.scan()?;
        let reuse = if is_report {
            Reuse::Everything
        } else {
            Reuse::Cached
        };
        let observer = workspace::WorkspaceObserver {
            project,
            git,
            desired,
            state,
            reuse,
        };
        let mut seen = observer.look(&workspace, &scan, !moved_tips.is_empty())?;
        if !observed.children.is_empty() {
            seen.landed_parts = others::landed_parts(git, &desired.task, state)?;
        }
        if state.family.is_at_work() && desired.parts.list.is_empty() {
            seen.sizes = others::sizes(git, &observed.children)?;
        }
        observed.workspace = Some(seen);
        found.opened = Some(Opened { workspace, scan });
        Ok(found)
    }

    /// Only a base that has moved can hold the delivered commit, or conflict with it.
    fn moved_base_tips(&self) -> Result<Vec<CommitId>> {
        let delivery = &self.state.delivery;
        if delivery.commit_in_base().is_none() {
            return Ok(Vec::new());
        }
        let Some(worktree) = self.state.placement.worktree() else {
            let base = self.desired.task.base_branch(self.git)?;
            return self.git.branches().tips(&base);
        };
        let mut tips = self.git.branches().tips(worktree.final_base())?;
        // The branch point of an adopted commit may be that commit itself.
        if delivery.commit().is_some() {
            tips.retain(|tip| *tip != worktree.point.commit);
        }
        Ok(tips)
    }

    /// Commits are lost between commands, so this is asked only as one begins.
    fn has_lost_snapshots(&self) -> Result<bool> {
        let state = self.state;
        let (Some(snapshot), Some(point)) = (&state.history.snapshot, state.placement.point())
        else {
            return Ok(false);
        };
        if state.command.has_begun_work || self.desired.options.mode == Mode::Report {
            return Ok(false);
        }
        let history = self.git.history();
        Ok(!history.has_history(&snapshot.commit, &point.commit)?)
    }
}

/// The checkout `git` as a workspace. A task's own is seen as the loop sees it, so that they share results.
pub fn workspace_here(project: &Project, git: Git, task: Option<&Task>) -> Result<Workspace> {
    let runtime = project.create_runtime()?;
    match task.and_then(|task| placement_here(project, &git, task)) {
        Some(placement) => Ok(as_placed(project, git, &placement)),
        None => Workspace::at_head(git, &runtime),
    }
}

/// The branch point of `task`, if its work is in the checkout `git`.
pub fn branch_point_here(project: &Project, git: &Git, task: &Task) -> Option<BranchPoint> {
    placement_here(project, git, task)?.point().cloned()
}

fn placement_here(project: &Project, git: &Git, task: &Task) -> Option<Placement> {
    let placement = TaskStore::new(project, &task.name).load().ok()?.placement;
    (placement.top() == Some(&git.top)).then_some(placement)
}

/// `None` if the task has no workspace on this machine, or if its worktree is gone.
pub fn open_workspace(
    project: &Project,
    git: &Git,
    placement: &Placement,
) -> Result<Option<Workspace>> {
    let git = match placement {
        Placement::InPlace(_) => Some(git.clone()),
        Placement::Worktree(worktree) if worktree.stage != Stage::Planned => {
            git.worktrees().open(&worktree.top)?
        }
        _ => None,
    };
    Ok(git.map(|git| as_placed(project, git, placement)))
}

fn as_placed(project: &Project, git: Git, placement: &Placement) -> Workspace {
    let point = placement.point().map(|point| point.tree.clone());
    Workspace::new(git, point, placement.local_paths(), &project.runtime())
}

/// The text of every file that configures the task.
pub fn texts(project: &Project, task: &Task) -> Result<ConfigurationFiles> {
    let mut paths = Vec::from(PROJECT_FILES.map(|name| project.root.join(name)));
    paths.push(task.dir.join("reconcile.yaml"));
    paths.extend(files::list(&project.path("prompts")));
    let mut texts = ConfigurationFiles::new();
    for path in paths.iter().filter(|path| path.is_file()) {
        let bytes = files::read_if_there(path)?.unwrap_or_default();
        let text = secrets::redact(&String::from_utf8_lossy(&bytes));
        // `trellis suspend` may write this line at any time.
        let lines = text
            .split_inclusive('\n')
            .filter(|line| !line.starts_with("suspend:"));
        texts.insert(project.show(path), lines.collect());
    }
    Ok(texts)
}

/// `None` while the files are not valid. No command starts with such files, and a watcher keeps its last good ones.
pub fn demands(project: &Project, task: &Task) -> Option<Demands> {
    let layers = Layers::load(project).ok()?;
    Some(Demands {
        project: Strictness::of(&layers.resolve(None).ok()?),
        task: Strictness::of(&layers.resolve(Some(task)).ok()?),
    })
}

/// What the project demanded when the open run of each other task began.
pub fn guarded_by_others(project: &Project, task: &Task) -> Vec<(String, Strictness)> {
    let mut guarded = Vec::new();
    for name in TaskStore::guarding_tasks(project) {
        if name != task.name
            && project.path("tasks").join(&name).is_dir()
            && let Ok(state) = TaskStore::new(project, &name).load()
            && let Some(demands) = state.approvals.strictness
        {
            guarded.push((name, demands.project));
        }
    }
    guarded
}
