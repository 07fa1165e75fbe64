//! Makes the commit with which a task joins its base. No ref moves here.

use crate::config::MergeMethod;
use crate::error::Result;
use crate::git::{CommitId, Git, TreeId};
use crate::process::secrets;
use crate::reconcile::desired::Desired;
use crate::reconcile::message::Topic;
use crate::reconcile::status::Status;
use crate::reconcile::store::Held;

/// A task that nothing else can work on meanwhile.
pub(super) struct Candidate {
    pub desired: Desired,
    pub held: Held,
    /// How it stood when the landing began.
    pub status: Status,
    pub commit: CommitId,
}

impl Candidate {
    /// `None` if they conflict.
    pub fn merge_onto(&self, git: &Git, onto: &CommitId) -> Result<Option<CommitId>> {
        let state = self.held.state();
        let worktree = state.placement.worktree();
        // Its history has commits that were dropped from the base, and must not bring them back.
        let squashes = self.desired.config.land.method == MergeMethod::Squash
            || state.delivery.has_dropped_commits;
        // Moving the base to a branch that has merged it in would take its own past off its first-parent line.
        if !squashes && git.history().is_on_first_parent_line(onto, &self.commit)? {
            return Ok(Some(self.commit.clone()));
        }
        // After a squash, git no longer knows that the base holds the task below.
        let mut ours = onto.clone();
        if let Some(worktree) = worktree.filter(|own| own.stacked_on.is_some()) {
            let parents = [onto, &worktree.point.commit];
            ours = git
                .history()
                .private_commit(&git.trees().of(onto)?, &parents, "The base")?;
        }
        let (tree, conflicts) = git.history().merge_tree(&ours, &self.commit)?;
        if !conflicts.is_empty() {
            return Ok(None);
        }
        let topic = Topic::of_task(&self.desired.task, self.held.state());
        if squashes {
            let trailers = trailers(git, &self.commit, &self.desired.task.name)?;
            let message = format!("{}\n\n{trailers}", topic.message(&self.desired)?);
            return commit(git, &tree, &[onto], &message).map(Some);
        }
        let branch = worktree.map_or("", |own| &own.branch);
        let header = topic.header(&self.desired)?;
        let message = format!("Merge branch '{branch}'\n\n{header}");
        commit(git, &tree, &[onto, &self.commit], &message).map(Some)
    }
}

/// What a squashed commit keeps of `head`. That may be a person's commit, which does not name the task.
pub(super) fn trailers(git: &Git, head: &CommitId, task: &str) -> Result<String> {
    let own = git.run(&[
        "log",
        "-1",
        "--no-show-signature",
        "--format=%(trailers:only)",
        head,
    ])?;
    let task = format!("Task: {task}");
    let others = own.lines().filter(|line| *line != task);
    Ok(Vec::from_iter([&*task].into_iter().chain(others)).join("\n"))
}

/// With the user's identity and signature.
fn commit(git: &Git, tree: &TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
    let message = secrets::redact(message);
    let mut args = vec!["commit-tree", tree, "-m", &message];
    let signs = git.query(&["config", "--bool", "commit.gpgSign"])?;
    if signs.as_deref() == Some("true") {
        args.push("-S");
    }
    for parent in parents {
        args.extend(["-p", parent]);
    }
    git.run(&args).map(CommitId::from)
}
