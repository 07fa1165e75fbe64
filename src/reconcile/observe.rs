//! Looks at the disk and git. It changes no file, index or ref.

use super::desired::Desired;
use super::state::{Site, Stage, State};
use crate::error::Result;
use crate::gate::{self, Report, Reuse};
use crate::git::{Git, Head, Workspace};
use crate::project::Project;

#[derive(Debug, Default)]
pub struct Observed {
    /// `None` when there is no workspace to look at.
    pub sight: Option<Sight>,
    /// The means to act on what `sight` describes; `decide` does not use it.
    pub workspace: Option<Workspace>,
    /// The base holds the delivered commit.
    pub merged: bool,
}

#[derive(Debug, Clone)]
pub struct Sight {
    /// The fingerprint.
    pub tree: String,
    pub head: Option<Head>,
    /// The stored results for `tree`.
    pub gates: Report,
}

impl Sight {
    /// Whether the worktree has left its branch, or the branch its last known tip.
    pub fn has_moved_from(&self, state: &State) -> bool {
        let Some(branch) = state.site.as_ref().and_then(|site| site.branch.as_ref()) else { return false };
        self.head.as_ref().is_none_or(|head| head.commit != state.seen.head || head.branch.as_ref() != Some(branch))
    }
}

/// Observes for a report, in which even the results of gates with `cache: false` stand.
pub fn passively(project: &Project, desired: &Desired, state: &State) -> Result<Observed> {
    if state.site.is_none() || state.merged {
        return Ok(Observed::default());
    }
    observe(project, &Git::open(&project.root)?, desired, state, Reuse::Everything)
}

pub fn observe(project: &Project, git: &Git, desired: &Desired, state: &State, reuse: Reuse) -> Result<Observed> {
    let Some(site) = state.site.as_ref().filter(|_| !state.merged) else { return Ok(Observed::default()) };
    let is_merged =
        |commit: &String| git.base_tips(&site.base).iter().any(|tip| *tip != site.point && git.holds(tip, commit));
    let merged = state.delivered.as_ref().is_some_and(is_merged);
    let Some(workspace) = open_workspace(project, git, site).filter(|_| site.stage == Stage::Ready && !merged) else {
        return Ok(Observed { merged, ..Observed::default() });
    };
    let tree = workspace.fingerprint()?;
    let gates = gate::Store { workspace: &workspace, gates: &desired.config.gates, reuse }.report(&tree)?;
    Ok(Observed { sight: Some(Sight { tree, head: workspace.git.head(), gates }), workspace: Some(workspace), merged })
}

pub fn open_workspace(project: &Project, git: &Git, site: &Site) -> Option<Workspace> {
    let git = if site.is_in_place() { git.clone() } else { git.open_linked(&site.top).ok()? };
    Some(Workspace::new(git, Some(site.point.clone()), &site.local, &project.runtime()))
}
