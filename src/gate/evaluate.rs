//! The one way in which gates are run: on a workspace as it is, or on a tree in a scratch worktree.

use super::isolation::Isolation;
use super::result::Report;
use super::scratch::{Faults, Scratch};
use super::settle::Settling;
use super::store::{ResultStore, Reuse};
use crate::config::Gate;
use crate::error::{Error, Result};
use crate::git::{CommitId, Scan, TreeId, Workspace};
use crate::process::Control;
use crate::project::Project;
use crate::text;

/// One run of the gates that have no result in `store` yet.
pub struct Evaluation<'a> {
    pub project: &'a Project,
    pub store: ResultStore<'a>,
    /// How many gates may run side by side.
    pub jobs: usize,
    pub control: &'a Control,
}

/// What a scratch worktree is to hold.
#[derive(Debug, Clone, Default)]
pub struct Content {
    pub tree: TreeId,
    /// The commit that it follows.
    pub parent: CommitId,
    /// What its results are kept under, if not `tree`.
    pub key: Option<String>,
    /// For code that was broken on purpose, and for a run to compare that with: the tree as it was before.
    pub intact: Option<TreeId>,
}

impl Content {
    /// Names the evaluation of `gates` on this content, by all that decides its result.
    pub fn name(&self, gates: &[Gate]) -> String {
        let key = self.key.as_deref().unwrap_or(&self.tree);
        text::digest([Gate::digest_of(gates).as_str(), key])
    }

    fn commit_of(&self, tree: &TreeId, scratch: &Scratch) -> Result<CommitId> {
        let git = scratch.git;
        if *tree == git.trees().of(&self.parent)? {
            return Ok(self.parent.clone());
        }
        git.history()
            .private_commit(tree, &[&self.parent], "The change, for its gates to run on")
    }
}

impl Evaluation<'_> {
    /// Returns the results, which are incomplete if the gates kept rewriting files, and the checkout as they left it.
    pub fn in_checkout(&self, workspace: &Workspace, scan: Scan) -> Result<(Report, Scan)> {
        self.settle(workspace, scan, self.store, &Report::default())
    }

    fn settle(
        &self,
        workspace: &Workspace,
        scan: Scan,
        store: ResultStore,
        earlier: &Report,
    ) -> Result<(Report, Scan)> {
        let isolation = &Isolation::of(self.project, workspace)?;
        isolation.secure(store.gates)?;
        Settling {
            project: self.project,
            workspace,
            store,
            isolation,
            earlier,
            jobs: self.jobs,
            control: self.control,
        }
        .settle(scan)
    }

    /// Runs the gates on `content` and what set-up adds to it.
    pub fn in_scratch(&self, scratch: &Scratch, content: &Content) -> Result<Report> {
        let gates = self.store.gates;
        let name = content.name(gates);
        let earlier = self.store.earlier_scratch(&name);
        let started = std::time::Instant::now();
        let is_sealed = gates.iter().any(|gate| gate.sandbox.is_sealed);
        if is_sealed {
            // Before a worktree is set up for nothing.
            crate::sandbox::sealing()?;
        }
        let faults = match &content.intact {
            Some(intact) => Some(Faults {
                intact: content.commit_of(intact, scratch)?,
                is_sealed,
            }),
            None => None,
        };
        let commit = content.commit_of(&content.tree, scratch)?;
        let lent = scratch.lend(&commit, faults.as_ref(), |workspace| {
            // The next borrower wipes these, so they are moved to our own store.
            ResultStore::forget_all(&workspace.evidence)?;
            let passing = ResultStore {
                dir: &workspace.evidence,
                gates,
                reuse: Reuse::Nothing,
            };
            let (mut report, _) = self.settle(workspace, workspace.scan()?, passing, &earlier)?;
            let in_gates: f64 = report.0.iter().map(|it| it.seconds).sum();
            if let Some(first) = report.0.first_mut() {
                first.other_seconds = (started.elapsed().as_secs_f64() - in_gates).max(0.0);
            }
            self.store.keep(&name, report)
        })?;
        if let Err(failure) = lent {
            self.store
                .keep(&name, Report(vec![*failure; gates.len()]))?;
        }
        // Without it, the next turn would only ask for the same again.
        self.store.complete_scratch(&name).ok_or_else(|| {
            Error::environment("the gates' results could not be stored")
                .remedy("see that .trellis/.runtime can be written, then run the same command")
        })
    }
}
