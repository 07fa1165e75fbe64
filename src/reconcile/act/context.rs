//! What an action has to work with.

use crate::error::{Error, Result};
use crate::files;
use crate::forge::{self, Forge, PullRequest};
use crate::git::{Git, Scan, Workspace, ref_component};
use crate::lab::{Isolation, Lab, Reuse};
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::desired::Desired;
use crate::reconcile::observe::Opened;
use crate::reconcile::observed::{Observed, ObservedWorkspace};
use crate::reconcile::state::{State, Worktree};
use crate::reconcile::store::TaskStore;
use crate::sandbox::{Hooks, Sandbox};

/// All that an action may use: the task as this turn has found it, and the ways to change things.
pub struct Context<'a> {
    pub project: &'a Project,
    /// The user's checkout.
    pub git: Git,
    pub control: &'a Control,
    pub store: &'a TaskStore,
    pub desired: &'a Desired,
    /// The state as it was when the action was decided.
    pub state: &'a State,
    pub observed: &'a Observed,
    pub opened: Option<Opened>,
}

/// The refs of a task that no branch listing shows and no push sends.
pub struct PrivateRefs {
    /// In place: the tree that the task started with.
    pub start: String,
    /// Every tree that the workspace has had.
    pub snapshots: String,
    /// With a generation's number: the work as it was when the task was given up.
    pub discarded: String,
}

pub fn private_folder(task: &str) -> String {
    format!("refs/trellis/{}", ref_component(task))
}

pub fn private_refs(task: &str) -> PrivateRefs {
    let folder = private_folder(task);
    PrivateRefs {
        start: format!("{folder}/start"),
        snapshots: format!("{folder}/snapshots"),
        discarded: format!("{folder}/discarded"),
    }
}

impl<'a> Context<'a> {
    pub(super) fn workspace(&self) -> Result<&Workspace> {
        Ok(&self.opened.as_ref().ok_or_else(no_workspace)?.workspace)
    }

    /// The lab for the task's change, once its workspace is ready.
    pub(super) fn lab(&self) -> Result<Lab<'_>> {
        let (config, dir) = (&self.desired.config, &self.workspace()?.evidence);
        Ok(Lab::new(
            self.project,
            &self.git,
            config,
            dir,
            Reuse::Cached,
        ))
    }

    pub(super) fn scan(&self) -> Result<&Scan> {
        Ok(&self.opened.as_ref().ok_or_else(no_workspace)?.scan)
    }

    pub(super) fn found(&self) -> Result<&'a ObservedWorkspace> {
        self.observed.workspace.as_ref().ok_or_else(no_workspace)
    }

    pub(super) fn worktree(&self) -> Result<&'a Worktree> {
        self.state.placement.worktree().ok_or_else(no_workspace)
    }

    pub(super) fn refs(&self) -> PrivateRefs {
        private_refs(&self.desired.task.name)
    }

    pub(super) fn sandbox(&self) -> Result<Sandbox<'_>> {
        let (policy, git) = (&self.desired.config.sandbox, &self.workspace()?.git);
        Sandbox::around(policy, self.project, git, self.control)
    }

    /// Git in the workspace, for the commands that run the user's hooks. Those may run tests too.
    pub(super) fn hooks(&self) -> Result<Hooks> {
        let isolation = Isolation::of(self.project, self.workspace()?)?;
        self.sandbox()?.hooks(isolation.variables())
    }

    /// The forge behind `remote`, if it is one that we know.
    pub(super) fn forge(&self, remote: &str) -> Result<Option<Box<dyn Forge + 'a>>> {
        forge::connect(&self.git, remote, &self.desired.config, self.control)
    }

    /// The task's pull request with its forge, if it has one and that forge is still known.
    pub(super) fn pull_request(&self) -> Result<Option<(&PullRequest, Box<dyn Forge + 'a>)>> {
        if let Some(pull_request) = &self.state.delivery.pull_request
            && let Some(remote) = self.git.remotes().chosen()?
        {
            return Ok(self.forge(&remote)?.map(|forge| (pull_request, forge)));
        }
        Ok(None)
    }

    /// Keeps the documents as they are now, so that a later generation can be told how they have changed.
    pub(super) fn keep_documents(&self) -> Result<()> {
        let documents = self.desired.documents.redacted();
        files::write_json(&self.store.implemented_file(), &documents)
    }
}

pub(super) fn no_workspace() -> Error {
    Error::environment("the task's worktree has disappeared")
}
