//! What people, other tasks and the machine do between two turns.

use serde_json::json;

use super::repository::Code;
use super::world::{Below, Remote, World};
use crate::config::BaselinePolicy;
use crate::reconcile::action::{Action, Awaited};
use crate::reconcile::decide::decide;
use crate::reconcile::desired::Caller;
use crate::reconcile::fact::{Fact, Steering};

impl World {
    /// Now and then, something happens.
    pub fn disturb(&mut self) {
        let passes = self.rng.bool();
        let event = self.rng.u8(..200);
        match event {
            0 | 1 => self.edit_documents(),
            2..=4 if self.has_worktree || self.state.placement.is_in_place() => {
                let code = self.some_code(passes);
                self.write(code);
                self.account.spent.clear();
            }
            5 => {
                self.desired.gates.push('+');
                self.account.spent.clear();
            }
            6 | 7 => self.retry(),
            8 => self.desired.config.suspend = true,
            9 => self.has_worktree = false,
            10 => self.has_lost_snapshots = true,
            11 => self.rename("branch"),
            12 => self.rename("base_branch"),
            13 if passes => self.is_disk_full = true,
            13 => self.is_sandbox_broken = true,
            60 => self.is_day_spent = true,
            14 => {
                self.desired.options.caller = if passes {
                    Caller::Script
                } else {
                    Caller::Person
                }
            }
            15..=18 => self.move_base(passes),
            19..=22 => self.push_to_branch(passes),
            23..=34 => self.move_task_below(),
            35..=42 => self.review(),
            43 => {
                self.setup_commands.push('+');
                self.account.spent.clear();
            }
            44 if passes && !self.state.delivery.is_merged() => self.steer(Steering::Discard),
            46..=49 => self.rewrite_branch(),
            50 => {
                self.move_base(false);
                self.is_base_rewritten = true;
            }
            51 if !self.state.command.has_claimed => {
                self.edit_remote(|remote| remote.is_claimed = true)
            }
            45 => {
                self.steer(Steering::Revise("more".to_owned()));
                self.edit_documents();
            }
            _ => return,
        }
        self.trace.push(format!("event {event}"));
    }

    /// What a person may do about a task that has come to rest.
    pub fn answer(&mut self) {
        // A review ends a wait only where the draft is out and nothing else has happened since, which chance seldom gives.
        if self.desired.config.draft_when_protected && self.code().cheats && self.rng.bool() {
            return self.approve_in_review();
        }
        match self.rng.u8(..8) {
            0 | 1 => self.approve(),
            2 => self.approve_in_review(),
            5 | 6 => self.approve_in_review(),
            7 => self.steer(Steering::Restart),
            3 | 4 => {
                self.desired.config.suspend = false;
                self.is_disk_full = false;
                self.is_sandbox_broken = false;
                self.is_day_spent = false;
            }
            _ => {}
        }
    }

    pub fn mend_everything(&mut self) {
        self.mend_everything_but_the_documents();
        self.edit_documents();
    }

    pub fn mend_everything_but_the_documents(&mut self) {
        self.desired.config.suspend = false;
        self.desired.config.limits.tokens = None;
        self.desired.options.caller = Caller::Person;
        self.is_disk_full = false;
        self.is_sandbox_broken = false;
        self.is_day_spent = false;
        self.steer(Steering::Restart);
        self.edit_remote(|remote| {
            remote.is_claimed = false;
            remote.is_closed = false;
        });
        self.below = self.below.and(Some(Below::Merged));
        if self.desired.config.baseline == BaselinePolicy::Require {
            self.mend_base();
        }
        self.retry();
    }

    /// Approves what the task waits with, as `trellis approve` finds it.
    pub fn approve(&mut self) {
        let action = decide(&self.desired, &self.state, &self.observe(), self.now);
        let Action::Stop(stop) = action else { return };
        let Some(awaited) = stop.awaited else { return };
        match &awaited {
            Awaited::Phase { phase, tree } => {
                self.account.approved.insert((phase.clone(), tree.clone()))
            }
            Awaited::Configuration { .. } => {
                std::mem::take(&mut self.account.has_unapproved_weakening)
            }
            other => self.account.accepted.insert(other.tree().clone()),
        };
        self.steer(Steering::Approve(awaited));
    }

    /// The task gets a new branch, and nothing of its old work counts.
    pub fn restart_task(&mut self) {
        self.desired.documents_digest.push('+');
        self.account.spent.clear();
        self.account.has_unapproved_weakening = false;
        self.remote = self.remote.as_ref().map(|_| Remote::default());
    }

    fn edit_remote(&mut self, edit: impl FnOnce(&mut Remote)) {
        if let Some(remote) = &mut self.remote {
            edit(remote);
        }
    }

    fn approve_in_review(&mut self) {
        if let Some(remote) = &mut self.remote
            && let Some(tip) = remote.tip.clone()
        {
            self.account.accepted.insert(self.repository.tree_of(&tip));
            remote.approved = Some(tip);
        }
    }

    fn steer(&mut self, steering: Steering) {
        self.trace.push(format!("{steering:?}"));
        self.state.apply(Fact::Steered(steering));
        self.save_now();
    }

    fn retry(&mut self) {
        self.account.spent.clear();
        self.steer(Steering::Retry {
            hint: None,
            from_the_start: false,
        });
    }

    fn edit_documents(&mut self) {
        self.desired.documents_digest.push('+');
        self.account.spent.clear();
    }

    fn rename(&mut self, field: &str) {
        let name = format!("{field}-{}", self.rng.u32(..));
        self.desired
            .task
            .fields
            .insert(field.to_owned(), json!(name));
    }

    fn mend_base(&mut self) {
        let is_broken = self
            .repository
            .code(&self.repository.tree_of(&self.base_tip()))
            .fails
            .is_some();
        if self.state.placement.is_in_place() && self.code().fails.is_some() {
            self.write(Code::default());
        } else if is_broken {
            let tree = self.repository.add_tree(Code::default());
            self.base
                .push(self.repository.commit(&tree, &[&self.base_tip()]));
        }
    }

    fn move_base(&mut self, conflicts: bool) {
        let tree = self.repository.add_tree(Code {
            fails: self.rng.bool().then_some(1),
            ..Code::default()
        });
        self.base
            .push(self.repository.commit(&tree, &[&self.base_tip()]));
        self.base_conflicts = conflicts;
    }

    fn move_task_below(&mut self) {
        match self.below {
            Some(Below::Working) => self.below = Some(Below::Converged),
            Some(Below::Converged) if self.rng.bool() => {
                self.below = Some(Below::Merged);
                self.move_base(false);
            }
            _ => {}
        }
    }

    fn push_to_branch(&mut self, passes: bool) {
        let code = self.some_code(passes);
        if let Some(tip) = self.remote.as_mut().and_then(|remote| remote.tip.as_mut()) {
            let tree = self.repository.add_tree(code);
            *tip = self.repository.commit(&tree, &[tip]);
        }
    }

    /// Someone comments on the pull request, closes it or merges it.
    fn review(&mut self) {
        let base_tip = self.base_tip();
        let Some(remote) = &mut self.remote else {
            return;
        };
        let Some(tip) = &remote.tip else { return };
        match self.rng.u8(..8) {
            0 => remote.is_closed = true,
            1 => self.base.push(
                self.repository
                    .commit(&self.repository.tree_of(tip), &[&base_tip, tip]),
            ),
            _ => remote.has_comment = true,
        }
    }
}
