//! Takes note of a changed workspace. Its tree goes on a private ref first, so that nothing a run overwrites is lost.

use super::actor::Actor;
use crate::error::Result;
use crate::files;
use crate::git::CommitId;
use crate::project::SPEC;
use crate::reconcile::action::{Drift, HeadMove};
use crate::reconcile::fact::{Acknowledged, WorkspaceFact};
use crate::reconcile::state::{BranchPoint, Placement, Seen, Snapshot};

impl Actor<'_> {
    pub(super) fn acknowledge(&mut self, drift: Drift, head: &HeadMove) -> Result<WorkspaceFact> {
        let snapshot = self.snapshot()?;
        let mut point = None;
        let mut merged = None;
        let moved;
        let tip = match head {
            HeadMove::Keep(tip) => {
                point = self.base_merged_by_run()?;
                merged = point.as_ref().map(|point| point.commit.clone());
                if point.is_none() {
                    self.left = Some(self.scan()?.clone());
                }
                tip
            }
            HeadMove::MovedByRun(tip) => {
                self.control.warn(
                    "HEAD moved while the agent ran; in place, trellis leaves it where it is",
                );
                tip
            }
            HeadMove::Adopt(tip) => {
                point = Some(self.point_after(tip)?);
                tip
            }
            HeadMove::Restore(why) => {
                if let Some(why) = why {
                    self.control.note(why);
                }
                point = self.base_merged_by_run()?;
                moved = self.restored_head(point.as_ref(), &mut merged)?;
                self.workspace()?
                    .git
                    .attach(&self.worktree()?.branch, &moved)?;
                &moved
            }
        };
        if self.state.is_after_run() {
            self.save_spec_patch()?;
        }
        let now = Seen {
            documents: self.desired.documents_digest.clone(),
            gates: self.desired.gates.clone(),
            tree: self.found()?.tree.clone(),
            head: tip.clone(),
        };
        let unattended = self.desired.options.unattended;
        Ok(WorkspaceFact::Acknowledged(Acknowledged {
            drift,
            now,
            snapshot,
            point,
            merged,
            unattended,
        }))
    }

    /// The newer branch point, if a run has merged the base in or rebased onto it. Its changes are not the task's.
    fn base_merged_by_run(&self) -> Result<Option<BranchPoint>> {
        let Some(worktree) = self
            .state
            .placement
            .worktree()
            .filter(|_| self.state.is_after_run())
        else {
            return Ok(None);
        };
        let unfinished = files::read_text(&self.workspace()?.git.git_dir.join("MERGE_HEAD"))?;
        let unfinished = unfinished.and_then(|heads| heads.lines().next().map(CommitId::from));
        let head = self.found()?.head.as_ref().map(|head| head.commit.clone());
        let Some(theirs) = unfinished
            .or(head)
            .filter(|commit| *commit != self.state.seen.head)
        else {
            return Ok(None);
        };
        if self.git.commit_of(&theirs)?.is_none() {
            return Ok(None);
        }
        let point = self.point_with(&theirs)?;
        Ok((point.commit != worktree.point.commit).then_some(point))
    }

    /// Where the branch goes back to. If that lacks the new `point`, the next commit has it as a parent too.
    fn restored_head(
        &self,
        point: Option<&BranchPoint>,
        merged: &mut Option<CommitId>,
    ) -> Result<CommitId> {
        let known = &self.state.seen.head;
        match point {
            Some(point) if self.git.is_ancestor(known, &point.commit)? => {
                return Ok(point.commit.clone());
            }
            Some(point) => *merged = Some(point.commit.clone()),
            None => {}
        }
        Ok(known.clone())
    }

    /// HEAD is a parent, which keeps an agent's own commits reachable.
    fn snapshot(&self) -> Result<Snapshot> {
        let found = self.found()?;
        let head = found.head.as_ref().map(|head| &head.commit);
        let last = self.state.history.snapshot.as_ref();
        if let Some(last) = last
            && last.tree == found.tree
            && head.is_none_or(|head| *head == self.state.seen.head)
        {
            return Ok(last.clone());
        }
        let name = self.refs().snapshots;
        let previous = match last {
            Some(last) => Some(last.commit.clone()),
            None => self.git.commit_of(&name)?,
        };
        let message = match self.state.history.runs.last() {
            Some(run) => format!("After run {} ({})", run.number, run.phase),
            None => "Before the first run".to_owned(),
        };
        let parents: Vec<&CommitId> = previous.iter().chain(head).collect();
        let commit = self.git.private_commit(&found.tree, &parents, &message)?;
        self.git.set_ref(&name, &commit)?;
        Ok(Snapshot {
            commit,
            tree: found.tree.clone(),
        })
    }

    /// A ref to a lost commit would also make the user's `git gc` and `git fetch` fail.
    pub(super) fn reset_snapshots(&self) -> Result<WorkspaceFact> {
        self.control.warn(
            "earlier snapshots of this task are no longer in the repository; they start afresh",
        );
        self.git.delete_ref(&self.refs().snapshots)?;
        let mut point = None;
        if let Placement::InPlace(in_place) = &self.state.placement
            && self.git.commit_of(&in_place.point.commit)?.is_none()
        {
            let tree = match self.git.head_commit()? {
                Some(head) if !self.git.has_tree(&in_place.point.tree)? => {
                    self.git.tree_of(&head)?
                }
                _ => in_place.point.tree.clone(),
            };
            point = Some(self.keep_as_start(tree)?);
        }
        Ok(WorkspaceFact::SnapshotsReset { point })
    }

    fn save_spec_patch(&self) -> Result<()> {
        let Some(seed) = self
            .state
            .placement
            .worktree()
            .and_then(|worktree| worktree.spec_seed.as_ref())
        else {
            return Ok(());
        };
        let git = &self.workspace()?.git;
        let edited = git.tree_of_folder(SPEC)?;
        if edited == *seed {
            return files::remove(&self.store.spec_patch_file());
        }
        // No ref leads to the seed, so `git gc` may have pruned it. The user's own specs are then the nearest thing.
        let seed = if git.has_tree(seed)? {
            seed.clone()
        } else {
            self.git.tree_of_folder(SPEC)?
        };
        files::write(
            &self.store.spec_patch_file(),
            git.diff(&["-p", "--binary"], &seed, &edited, &[])?,
        )
    }
}
