//! The remote, the forge and merges, as the model has them.

use super::observation::test_edit;
use super::repository::Code;
use super::world::World;
use crate::git::CommitId;
use crate::reconcile::action::ForgeQuestion;
use crate::reconcile::fact::{AppliedMerge, Claimed, DeliveryFact, PullRequestNews, RemoteCommit};
use crate::reconcile::state::{Feedback, Merge, Review};

impl World {
    pub fn unknown_to(&self, ours: &CommitId) -> Option<RemoteCommit> {
        let tip = self.remote.as_ref()?.tip.clone()?;
        let pushed = self.state.delivery.last_pushed();
        let replaces = pushed.filter(|pushed| !self.repository.holds(&tip, pushed) && tip != *ours);
        (replaces.is_some() || !self.repository.holds(ours, &tip)).then(|| RemoteCommit {
            replaces: replaces.cloned(),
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

    pub fn ask_forge(&mut self, question: &ForgeQuestion) -> PullRequestNews {
        let remote = self.remote.as_mut().unwrap();
        if remote.is_closed {
            return PullRequestNews::Closed;
        }
        let is_approved = remote.approved.as_ref() == Some(&question.commit);
        let has_comment = question.wants_comments && std::mem::take(&mut remote.has_comment);
        PullRequestNews::Open {
            review: Review {
                commit: question.commit.clone(),
                approved_by: Vec::from_iter(is_approved.then(|| "ana".to_owned())),
                ..Review::default()
            },
            feedback: has_comment.then(|| Feedback {
                summary: "1 review comment".to_owned(),
                items: Vec::new(),
            }),
            ids: Vec::new(),
        }
    }

    pub fn claim(&self) -> Claimed {
        match &self.remote {
            None => Claimed::Needless,
            Some(remote) if remote.is_claimed => Claimed::ByOther {
                who: String::new(),
                message: String::new(),
            },
            Some(_) => Claimed::Held(self.now),
        }
    }

    /// A reviewer amends the pushed commit, and force-pushes.
    pub fn rewrite_branch(&mut self) {
        let (Some(pushed), Some(point)) = (
            self.disk.delivery.last_pushed(),
            self.disk.placement.point(),
        ) else {
            return;
        };
        let remote = self.remote.as_mut().unwrap();
        if remote.tip.as_ref() == Some(pushed)
            && self.state.delivery.last_pushed() == Some(pushed)
            && *pushed != point.commit
        {
            let tree = self.repository.add_tree(Code::default());
            remote.dropped.push(pushed.clone());
            remote.is_rewrite_news = true;
            remote.tip = Some(self.repository.commit(&tree, &[&point.commit]));
        }
    }

    pub fn merge(&mut self, merge: &Merge) -> AppliedMerge {
        self.account.spent.remove("resolve");
        let is_base = self.base.contains(&merge.commit);
        let is_clean = self.tree == self.repository.tree_of(&self.head);
        let is_ahead = is_clean && self.repository.holds(&merge.commit, &self.head);
        let is_fast_forward = is_ahead || merge.replaces.is_some();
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
