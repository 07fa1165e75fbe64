//! The one way in which gates are run: on a workspace as it is, or on a tree in a scratch worktree.

use std::path::Path;

use super::result::{GateStatus, Report};
use super::runner::{MAX_PASSES, Runner};
use super::scratch::Scratch;
use super::store::{Reuse, Store, scratch_keys};
use crate::config::Gate;
use crate::error::Result;
use crate::git::{CommitId, Scan, TreeId, Workspace};
use crate::process::Control;
use crate::{files, text};

/// One run of the gates that have no result in `store` yet.
pub struct Evaluation<'a> {
    pub store: Store<'a>,
    /// How many gates may run side by side.
    pub jobs: usize,
    pub control: &'a Control,
}

/// What the gates run on.
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Subject<'a> {
    /// A checkout with all that is in it, ignored files included.
    Workspace(&'a Workspace, Scan),
    /// Only this content and what set-up adds to it.
    Scratch(&'a Scratch<'a>, &'a Content),
}

/// What a scratch worktree is to hold.
#[derive(Debug, Clone)]
pub struct Content {
    pub tree: TreeId,
    /// The commit that it follows.
    pub parent: CommitId,
    /// The paths that are put back as `parent` has them.
    pub restored: Vec<String>,
}

pub struct Evaluated {
    /// It is incomplete if the gates kept rewriting a workspace's files.
    pub report: Report,
    /// The workspace as the gates left it.
    pub scan: Option<Scan>,
}

impl Content {
    /// Names the evaluation of `gates` on this content, by all that decides its result.
    pub fn name(&self, gates: &[Gate]) -> String {
        let gates = Gate::digest_of(gates);
        let restored = self.restored.iter().map(String::as_str);
        let name = text::digest([gates.as_str(), &self.tree].into_iter().chain(restored));
        if self.restored.is_empty() {
            name
        } else {
            Self::name_with_parent(&name, &self.parent)
        }
    }

    /// Restored files come from the parent, so that decides the result too.
    pub fn name_with_parent(name: &str, parent: &CommitId) -> String {
        text::digest([name, parent])
    }

    fn commit(&self, scratch: &Scratch) -> Result<CommitId> {
        let git = scratch.git;
        let parent_tree = git.tree_of(&self.parent)?;
        let mut tree = self.tree.clone();
        if !self.restored.is_empty() {
            tree = git.tree_with(&tree, &parent_tree, &self.restored)?;
        }
        if tree == parent_tree {
            return Ok(self.parent.clone());
        }
        git.private_commit(
            &tree,
            &[&self.parent],
            "The change, for its gates to run on",
        )
    }
}

impl Evaluation<'_> {
    pub fn evaluate(&self, subject: Subject) -> Result<Evaluated> {
        match subject {
            Subject::Workspace(workspace, scan) => {
                let (report, scan) = self.runner(workspace, self.store).settle(scan)?;
                Ok(Evaluated {
                    report,
                    scan: Some(scan),
                })
            }
            Subject::Scratch(scratch, content) => Ok(Evaluated {
                report: self.in_scratch(scratch, content)?,
                scan: None,
            }),
        }
    }

    fn runner<'a>(&'a self, workspace: &'a Workspace, store: Store<'a>) -> Runner<'a> {
        Runner {
            workspace,
            store,
            jobs: self.jobs,
            control: self.control,
        }
    }

    fn in_scratch(&self, scratch: &Scratch, content: &Content) -> Result<Report> {
        let name = content.name(self.store.gates);
        scratch.lend(&content.commit(scratch)?, |workspace| {
            // The next borrower wipes these, so they are moved to our own store.
            Store::forget_all(&workspace.evidence)?;
            let passing = Store {
                dir: &workspace.evidence,
                gates: self.store.gates,
                reuse: Reuse::Nothing,
            };
            let (report, _) = self.runner(workspace, passing).settle(workspace.scan()?)?;
            self.keep(&name, report)
        })?;
        Ok(self.store.of_scratch(&name))
    }

    fn keep(&self, name: &str, report: Report) -> Result<()> {
        for (key, mut result) in scratch_keys(name, report.0.len()).iter().zip(report.0) {
            if result.status == GateStatus::Pending {
                result.status = GateStatus::Failed;
                result.ending = format!("the gates still rewrite files after {MAX_PASSES} passes");
            }
            if !result.log.is_empty() {
                let log = self.store.log(key);
                files::copy(Path::new(&result.log), &log)?;
                result.log = log.to_string_lossy().into_owned();
            }
            self.store.put(key, &result)?;
        }
        self.store.prune()
    }
}
