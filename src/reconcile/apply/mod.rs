//! What each fact means for the state. This is the only code that writes a `State`.
//!
//! It is pure, like `decide`, so that the simulation runs the real rules.

mod delivery;
mod remote;
mod runs;
mod workspace;

use super::action::{Awaited, Gathering};
use super::fact::{Fact, FamilyFact, Steering};
use super::state::{Attempts, Command, Counts, State};
use crate::agent::provider::Faults;
use crate::agent::reply::{self, Line};
use crate::outcome::{Reason, TaskState};

impl State {
    pub fn apply(&mut self, fact: Fact) {
        match fact {
            Fact::CommandStarted { unattended } => {
                self.command = Command::default();
                // A person who runs the task has handed it back.
                if !unattended {
                    self.approvals.is_hand_edited = false;
                }
            }
            Fact::Intended(intent) => {
                // A run's changes stay the run's until they are acknowledged, whatever set-up comes in between.
                if !self.is_after_run() {
                    self.intent = Some(intent);
                }
                self.command.has_begun_work = true;
            }
            Fact::Failed(outcome) => {
                self.abandon_run();
                self.command.blocked = Some(outcome);
            }
            Fact::Interrupted => self.abandon_run(),
            Fact::Waited => {}
            Fact::Reported(reported) => self.history.reported = reported,
            Fact::Stopped(outcome) => match outcome.reason.state() {
                TaskState::Blocked => self.command.blocked = Some(outcome),
                TaskState::Converged => {
                    self.resets = 0;
                    self.generation.has_converged = true;
                    self.delivery.wants_newer_base = false;
                }
                _ => self.delivery.wants_newer_base &= outcome.reason == Reason::Suspended,
            },
            Fact::Journaled => self.history.journaled = self.generation.number,
            Fact::Steered(steering) => self.steer(steering),
            Fact::Workspace(fact) => self.apply_to_workspace(fact),
            Fact::Run(fact) => self.apply_to_runs(fact),
            Fact::Delivery(fact) => self.apply_to_delivery(fact),
            Fact::Family(fact) => self.apply_to_family(fact),
            Fact::Cluster(fact) => self.apply_to_cluster(fact),
        }
    }

    fn steer(&mut self, steering: Steering) {
        self.history.reported.rest = None;
        match steering {
            Steering::Retry {
                hint,
                from_the_start,
            } => {
                self.generation.question = None;
                let halt = self.attempts.halt.as_ref();
                self.generation.has_ruling |=
                    halt.is_some_and(|halt| halt.reason == Reason::Disputed);
                if let Some(question) = self.attempts.question.take() {
                    // The question is answered, and no longer part of the account of the work.
                    if let Some(account) = self.generation.accounts.last_mut() {
                        let lines = reply::lines(&account.text)
                            .into_iter()
                            .filter(|(_, line)| !matches!(line, Line::Blocked(_)));
                        account.text = Vec::from_iter(lines.map(|(written, _)| written)).join("\n");
                    }
                    if hint.is_some() {
                        self.answer(question);
                    }
                }
                self.reset_attempts(false);
                self.command.blocked = None;
                self.command.faults = Faults::default();
                self.generation.hint = hint;
                self.delivery.wants_newer_base = self.placement.worktree().is_some();
                // A set-up that failed when it was repeated is tried again too.
                self.edit_worktree(|worktree| {
                    worktree.is_setup_due |= worktree.setup_failure.is_some();
                });
                if from_the_start {
                    self.generation.done.clear();
                    self.forget_challenge();
                }
            }
            Steering::Approve(Awaited::Phase { phase, tree }) => {
                self.generation.approved_trees.insert(phase, tree);
            }
            Steering::Approve(Awaited::ProtectedFiles { what, .. }) => {
                self.approvals.given.add(what);
                self.approvals.is_unrecorded = true;
            }
            Steering::Approve(Awaited::Configuration { .. }) => self.end_guard(),
            Steering::Resume(tree) => {
                self.approvals.is_hand_edited = false;
                self.approvals.handed_back = tree;
                // It gets a new pull request, and its branch may have been deleted with the old one.
                if std::mem::take(&mut self.delivery.is_closed) {
                    self.delivery.pull_request = None;
                    self.forget_push();
                }
            }
            Steering::ApproveLanding(commit) => {
                self.delivery.is_approved |= self.delivery.commit() == Some(&commit)
            }
            Steering::Settle {
                tree,
                criteria,
                accepted,
                lands,
            } => {
                if self.seen.tree == tree {
                    self.approvals.given.digests.extend(accepted);
                    self.claims.settled.extend(criteria);
                    self.delivery.is_approved |=
                        lands.is_some() && self.delivery.commit() == lands.as_ref();
                }
            }
            Steering::Accept(keys) => self.approvals.given.digests.extend(keys),
            Steering::Revise(request) => self.revision = Some(request),
            Steering::Pick(agent) => {
                self.family.picked = Some(agent);
                self.attempts.halt = None;
            }
            Steering::Discard => {
                self.discard.get_or_insert_default();
                self.command.blocked = None;
            }
            Steering::Restart => {
                if let Some(discard) = &mut self.discard {
                    discard.restarts = true;
                }
            }
            Steering::Forward(order) => self.forward(order),
        }
    }

    /// A person's approval of the work was for the code that they saw.
    fn end_approval(&mut self) {
        self.delivery.is_approved = false;
        self.claims.settled.clear();
    }

    /// Whoever has asked, it is implement that acts on the answer, and its work is then reviewed as any other.
    fn answer(&mut self, question: String) {
        self.generation.question = Some(question);
        if self.generation.challenge.is_some() {
            self.forget_challenge();
        }
        self.generation.done.clear();
        self.generation.continued = self.history.implement_conversation.clone();
    }

    fn end_guard(&mut self) {
        self.approvals.guarded = None;
        self.approvals.strictness = None;
    }

    fn start_new_ladder(&mut self) {
        let counts = &mut self.attempts.counts;
        for (phase, runs) in std::mem::take(&mut counts.ladder).attempts {
            *counts.earlier.entry(phase).or_default() += runs;
        }
    }

    /// Starts the counts afresh. A reset that comes while the task is being worked on may be no person's doing, and
    /// could come again and again, so those are counted.
    fn reset_attempts(&mut self, interrupts_work: bool) {
        self.start_new_ladder();
        self.attempts = Attempts {
            has_stale_failures: self.attempts.has_stale_failures,
            counts: Counts {
                earlier: std::mem::take(&mut self.attempts.counts.earlier),
                ..Counts::default()
            },
            ..Attempts::default()
        };
        self.resets = if interrupts_work {
            self.resets.saturating_add(1)
        } else {
            0
        };
        // A run that a crash left unfinished must not bring the old counts back.
        self.take_refund();
    }
}

/// Facts about a task's parts and attempts.
impl State {
    fn apply_to_family(&mut self, fact: FamilyFact) {
        let family = &mut self.family;
        match fact {
            FamilyFact::Planned(children) => {
                for child in children {
                    if !family.made.contains(&child) {
                        family.made.push(child);
                    }
                }
                family.gathered.clear();
            }
            FamilyFact::Provided(goal) => drop(family.goal.get_or_insert(goal)),
            FamilyFact::Dropping(names) => family.dropping = names,
            FamilyFact::Dropped => family.dropped.extend(std::mem::take(&mut family.dropping)),
            FamilyFact::Compared { scores, broken } => {
                (family.scores, family.broken) = (scores, broken)
            }
            FamilyFact::Gathered(gathering) => self.gather(*gathering),
        }
    }

    fn gather(&mut self, gathering: Gathering) {
        let has_new_commit =
            gathering.merge.is_some() || self.delivery.commit() != Some(&self.seen.head);
        if let Some(merge) = gathering.merge {
            self.family.taken = Some(merge.commit.clone());
            // The attempt that it replaces stays in the branch's history, and must not reach that of the base.
            self.delivery.has_dropped_commits |= merge.squashed.is_some();
            self.delivery.incoming = Some(merge);
        }
        if gathering.children.is_empty() {
            return;
        }
        self.end_approval();
        self.reset_attempts(false);
        if self.generation.challenge.is_some() || !gathering.race.is_empty() {
            self.forget_challenge();
        }
        self.generation.challenge = gathering.challenge;
        self.claims.add(gathering.claims);
        let given = &mut self.approvals.given;
        given.files.extend(gathering.approvals.files);
        given.digests.extend(gathering.approvals.digests);
        given.lost = gathering.approvals.lost.or(given.lost.take());
        // The commit of a part names that part, so the whole needs one that records its own proof.
        self.approvals.is_unrecorded |= gathering.race.is_empty() && has_new_commit;
        self.generation.done = gathering.done.into_iter().collect();
        self.generation.accounts = gathering.accounts;
        self.subject = gathering.subject.or(self.subject.take());
        self.family.gathered = gathering.children;
        self.family.was_confined = gathering.was_confined;
        self.family.race = gathering.race;
    }
}
