//! The remote, the forge and merges, as the model has them.

use super::observation::test_edit;
use super::repository::Code;
use super::world::World;
use crate::git::CommitId;
use crate::reconcile::fact::{AppliedMerge, DeliveryFact, PullRequestNews, RemoteCommit};
use crate::reconcile::state::{Feedback, Merge};

impl World {
    pub fn unknown_to(&self, ours: &CommitId) -> Option<RemoteCommit> {
        let tip = self.remote.as_ref()?.tip.clone()?;
        (!self.repository.holds(ours, &tip)).then(|| RemoteCommit {
            commit: tip,
            from: "company/task".to_owned(),
        })
    }

    pub fn push(&mut self, commit: &CommitId) -> DeliveryFact {
        if let Some(theirs) = self.unknown_to(commit) {
            return DeliveryFact::PushRejected(theirs);
        }
        self.remote.as_mut().unwrap().tip = Some(commit.clone());
        DeliveryFact::Pushed(commit.clone())
    }

    pub fn ask_forge(&mut self, wants_comments: bool) -> PullRequestNews {
        let remote = self.remote.as_mut().unwrap();
        if remote.is_closed {
            return PullRequestNews::Closed;
        }
        if !(wants_comments && std::mem::take(&mut remote.has_comment)) {
            return PullRequestNews::Open(None);
        }
        let feedback = Feedback {
            summary: "1 review comment".to_owned(),
            items: Vec::new(),
        };
        PullRequestNews::Open(Some((feedback, Vec::new())))
    }

    pub fn merge(&mut self, merge: &Merge) -> AppliedMerge {
        self.account.spent.remove("resolve");
        let is_base = self.base.contains(&merge.commit);
        let is_clean = self.tree == self.repository.tree_of(&self.head);
        let is_fast_forward = is_clean && self.repository.holds(&merge.commit, &self.head);
        let mut applied = AppliedMerge {
            conflicts: Vec::new(),
            is_fast_forward,
            point: self.state.placement.point().unwrap().clone(),
            their_changes: Vec::new(),
        };
        if is_base {
            applied.point = self.repository.point(&merge.commit);
        }
        if is_fast_forward {
            self.head = merge.commit.clone();
            self.tree = self.repository.tree_of(&self.head);
            if self.code().edits_test {
                applied.their_changes.push(test_edit(&self.tree));
            }
        } else if is_base && self.base_conflicts {
            applied.conflicts.push("src/a".to_owned());
            self.write(Code {
                fails: Some(0),
                has_conflict_markers: true,
                ..Code::default()
            });
        } else {
            // Two changes that each pass may fail together.
            let passes = !self.one_in(4);
            let code = self.some_code(passes);
            self.write(code);
        }
        applied
    }
}
