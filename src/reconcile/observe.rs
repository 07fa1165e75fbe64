//! Looks at the disk and git. It changes none of the user's files, no index and no ref.

use std::path::Path;

use super::dependencies::{self, Start};
use super::desired::Desired;
use super::guard::{configuration, difference};
use super::state::{Site, Stage, State};
use super::store::Store;
use crate::error::Result;
use crate::gate::protect::{self, Touched};
use crate::gate::{self, Report, Reuse};
use crate::git::{Git, Head, Scan, Workspace};
use crate::project::{Lifecycle, Project, Task};

#[derive(Debug, Default)]
pub struct Observed {
    /// `None` when there is no workspace to look at.
    pub sight: Option<Sight>,
    /// The means to act on what `sight` describes; `decide` does not use them.
    pub workspace: Option<Workspace>,
    pub scan: Option<Scan>,
    /// The base holds the delivered commit.
    pub merged: bool,
    /// In place: what an agent's run changed in our configuration, as a diff.
    pub configuration_edit: String,
    pub start: Start,
}

#[derive(Debug, Clone, Default)]
pub struct Sight {
    /// The fingerprint.
    pub tree: String,
    pub head: Option<Head>,
    /// The stored results for `tree`.
    pub gates: Report,
    /// The protected files that differ from the branch point.
    pub touched: Vec<Touched>,
    /// A file that a merge left in conflict still has its markers.
    pub has_conflict_markers: bool,
    /// Where to push, once there is something to.
    pub remote: Option<String>,
    /// The tip of the base, if the delivered commit conflicts with it.
    pub conflicting_base: Option<String>,
    /// The task that this one is stacked on has been merged.
    pub has_lost_its_stack: bool,
}

impl Sight {
    /// Whether the worktree has left its branch, or the branch its last known tip.
    pub fn has_moved_from(&self, state: &State) -> bool {
        let Some(branch) = state.site.as_ref().and_then(|site| site.branch.as_ref()) else {
            return false;
        };
        self.head.as_ref().is_none_or(|head| {
            head.commit != state.seen.head || head.branch.as_ref() != Some(branch)
        })
    }
}

/// Observes for a report, in which even the results of gates with `cache: false` stand.
pub fn passively(project: &Project, desired: &Desired, state: &State) -> Result<Observed> {
    if (state.site.is_none() && desired.dependencies.is_empty()) || state.merged {
        return Ok(Observed::default());
    }
    observe(
        project,
        &Git::open(&project.root)?,
        desired,
        state,
        Reuse::Everything,
        None,
    )
}

/// `left` is the workspace as the last action has just left it, which spares git another walk through the files.
pub fn observe(
    project: &Project,
    git: &Git,
    desired: &Desired,
    state: &State,
    reuse: Reuse,
    left: Option<(Workspace, Scan)>,
) -> Result<Observed> {
    if state.site.is_none()
        && !desired.dependencies.is_empty()
        && desired.task.lifecycle() != Lifecycle::Review
    {
        return Ok(Observed {
            start: dependencies::start(project, git, desired)?,
            ..Observed::default()
        });
    }
    let Some(site) = state.site.as_ref().filter(|_| !state.merged) else {
        return Ok(Observed::default());
    };
    // Only a base that has moved can hold the delivered commit, or conflict with it.
    let mut moved = if state.delivered.is_some() {
        git.base_tips(site.final_base())
    } else {
        Vec::new()
    };
    moved.retain(|tip| *tip != site.point);
    let is_merged = |commit: &String| moved.iter().any(|tip| git.holds(tip, commit));
    let merged = state.delivered.as_ref().is_some_and(is_merged);
    let (workspace, scan) = match left.filter(|(_, scan)| scan.is_recent() && !merged) {
        Some(left) => left,
        None => match open_workspace(project, git, site)
            .filter(|_| site.stage == Stage::Ready && !merged)
        {
            Some(workspace) => workspace.scan().map(|scan| (workspace, scan))?,
            None => {
                return Ok(Observed {
                    merged,
                    ..Observed::default()
                });
            }
        },
    };
    let (tree, head) = (scan.tree.clone(), scan.head.clone());
    let gates = gate::Store {
        workspace: &workspace,
        gates: &desired.config.gates,
        reuse,
    }
    .report(&tree)?;
    let mut touched = protect::touched(git, &desired.config, &site.point, &tree)?;
    // In place the user edits the configuration too, so it is watched around each run instead.
    let is_configuration = |touched: &Touched| {
        touched
            .change
            .path
            .strip_prefix(&git.prefix)
            .is_some_and(protect::is_own_configuration)
    };
    touched.retain(|touched| !(site.is_in_place() && is_configuration(touched)));
    let mut conflicts = state.merge.iter().flat_map(|merge| &merge.conflicts);
    let has_conflict_markers =
        conflicts.any(|path| has_conflict_markers(&workspace.git.top.join(path)));
    let delivery = &desired.config.delivery;
    let remote = if state.delivered.is_some() && delivery.push {
        git.remote(delivery.remote.as_deref())?
    } else {
        None
    };
    let configuration_edit = state
        .guarded
        .as_ref()
        .map(|before| difference(before, &configuration(project, &desired.task)))
        .unwrap_or_default();
    // A pushed branch is held against the remote's base, so that unpushed commits of the user's don't go out with it.
    let conflicts_with = |tip: &String| {
        state.delivered.as_ref().is_some_and(|commit| {
            git.merge_tree(commit, tip)
                .is_ok_and(|(_, paths)| !paths.is_empty())
        })
    };
    let base = || {
        if state.pushed.is_some() {
            git.base_tips(&site.base).pop()
        } else {
            git.base_tip(&site.base)
        }
    };
    let conflicting_base = (!moved.is_empty())
        .then(base)
        .flatten()
        .filter(conflicts_with);
    let has_lost_its_stack = site.stacked_on.as_ref().is_some_and(|stack| {
        Store::new(project, &stack.task)
            .load()
            .is_ok_and(|other| other.merged)
    });

    let sight = Sight {
        tree,
        head,
        gates,
        touched,
        has_conflict_markers,
        remote,
        conflicting_base,
        has_lost_its_stack,
    };
    Ok(Observed {
        sight: Some(sight),
        workspace: Some(workspace),
        scan: Some(scan),
        merged,
        configuration_edit,
        start: Start::Free,
    })
}

fn has_conflict_markers(path: &Path) -> bool {
    let content = std::fs::read(path).unwrap_or_default();
    content
        .split(|byte| *byte == b'\n')
        .any(|line| line.starts_with(b"<<<<<<< ") || line.starts_with(b">>>>>>> "))
}

/// The checkout `git` as a workspace. A task's own is seen as the loop sees it, so that they share results.
pub fn workspace_here(project: &Project, git: Git, task: Option<&Task>) -> Result<Workspace> {
    let runtime = project.create_runtime()?;
    let site = task
        .and_then(|task| Store::new(project, &task.name).load().ok()?.site)
        .filter(|site| site.top == git.top);
    let (point, local) = site.map_or_else(
        || (git.head().map(|head| head.commit), Vec::new()),
        |site| (Some(site.point), site.local),
    );
    Ok(Workspace::new(git, point, &local, &runtime))
}

pub fn open_workspace(project: &Project, git: &Git, site: &Site) -> Option<Workspace> {
    let git = if site.is_in_place() {
        git.clone()
    } else {
        git.open_linked(&site.top).ok()?
    };
    Some(Workspace::new(
        git,
        Some(site.point.clone()),
        &site.local,
        &project.runtime(),
    ))
}
