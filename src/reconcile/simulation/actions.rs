//! One turn of the loop, saved in the order that `session` saves it, and what each action does to the model.

use super::world::{Crash, TOKENS_A_RUN, World};
use crate::forge::PullRequest;
use crate::reconcile::action::Action;
use crate::reconcile::decide::{self, decide};
use crate::reconcile::fact::{DeliveryFact, Fact, News, Steering, WorkspaceFact};
use crate::reconcile::observed::Observed;
use crate::reconcile::state::{HookRefusal, Stage};

impl World {
    pub fn restart(&mut self) {
        self.state = self.disk.clone();
        self.state.apply(Fact::CommandStarted {
            unattended: self.desired.options.is_unattended(),
        });
    }

    pub fn step(&mut self) -> Action {
        let observed = self.observe();
        let action = decide(&self.desired, &self.state, &observed, self.now);
        self.reached.insert((&action).into());
        self.trace.push(match &action {
            Action::Dispatch(dispatch) => format!("{dispatch} on tree {}", self.tree),
            Action::Stop(stop) => format!(
                "{}: {}",
                crate::outcome::name(stop.outcome.reason.state(), Some(stop.outcome.reason)),
                stop.outcome.message
            ),
            other => format!("{} on tree {}", <&str>::from(other), self.tree),
        });
        self.judge(&action);
        if self.carry_out(&action, &observed).is_err() {
            self.trace.push("crash".to_owned());
            self.restart();
        }
        action
    }

    fn carry_out(&mut self, action: &Action, observed: &Observed) -> Result<(), Crash> {
        if let Some(intent) = decide::intent_of(action, observed, self.now) {
            self.state.apply(intent);
        }
        if !matches!(action, Action::Acknowledge { .. }) {
            self.save()?;
        }
        let fact = self.perform(action);
        self.may_crash()?;
        let is_run = matches!(fact, Fact::Run(_));
        self.state.apply(fact);
        if is_run || matches!(action, Action::Stop(_)) {
            self.save_now();
        }
        if is_run {
            self.account.tokens += TOKENS_A_RUN;
        }
        Ok(())
    }

    fn save(&mut self) -> Result<(), Crash> {
        self.may_crash()?;
        self.save_now();
        self.may_crash()
    }

    pub fn save_now(&mut self) {
        self.disk.clone_from(&self.state);
        for phase in &self.disk.generation.done {
            self.account
                .finished
                .insert((self.disk.seen.documents.clone(), phase.clone()));
        }
        self.account.has_seen_merge |= self.disk.delivery.is_merged();
    }

    fn perform(&mut self, action: &Action) -> Fact {
        match action {
            Action::Start { origin, .. } => self.start(origin).into(),
            Action::CheckOut { restores_branch } => {
                if *restores_branch {
                    self.head = self.state.seen.head.clone();
                }
                self.has_worktree = true;
                self.tree = match &self.state.history.snapshot {
                    Some(snapshot) if self.head == self.state.seen.head => snapshot.tree.clone(),
                    _ => self.repository.tree_of(&self.head),
                };
                WorkspaceFact::CheckedOut {
                    head: self.head.clone(),
                }
                .into()
            }
            Action::SetUp { .. } => self.set_up().into(),
            Action::ForgetFailures => {
                self.forget_failures();
                WorkspaceFact::FailuresForgotten.into()
            }
            Action::FindWorktree => WorkspaceFact::WorktreeFound {
                top: "again".into(),
                stage: Stage::Planned,
            }
            .into(),
            Action::RenameBranch { to } => {
                // What was dropped was dropped from the branch of the old name.
                if let Some(remote) = &mut self.remote {
                    remote.dropped.clear();
                }
                WorkspaceFact::BranchRenamed(to.clone()).into()
            }
            Action::ChangeBase { to } => WorkspaceFact::BaseChanged(to.clone()).into(),
            Action::ResetSnapshots => {
                self.has_lost_snapshots = false;
                WorkspaceFact::SnapshotsReset { point: None }.into()
            }
            Action::Acknowledge { drift, head } => self.acknowledge(*drift, head).into(),
            Action::Evaluate(target) => self.evaluate(target).into(),
            Action::AcceptTests(files) => WorkspaceFact::TestsAccepted {
                files: files.clone(),
                failures: String::new(),
            }
            .into(),
            Action::CloseChallenge { .. } | Action::DropTests { .. } => {
                self.violated("a task with no criteria is challenged")
            }
            Action::EndEscalation => WorkspaceFact::EscalationEnded.into(),
            Action::Dispatch(dispatch) => Fact::Run(self.dispatch(dispatch)),
            Action::Discard => {
                self.has_worktree = false;
                WorkspaceFact::Discarded { kept: None }.into()
            }
            Action::Restart => {
                self.restart_task();
                WorkspaceFact::Restarted.into()
            }
            Action::Commit { tree, .. } if self.code().is_refused => {
                DeliveryFact::Refused(HookRefusal {
                    hook: "pre-commit".to_owned(),
                    tree: tree.clone(),
                    words: String::new(),
                })
                .into()
            }
            Action::Commit { tree, merge, .. } => {
                let mut parents = vec![&self.head];
                parents.extend(merge.iter().map(|merge| &merge.commit));
                self.head = self.repository.commit(tree, &parents);
                DeliveryFact::CommitRan.into()
            }
            Action::Deliver { phase, commit } => DeliveryFact::Delivered {
                phase: phase.clone(),
                commit: commit.clone(),
            }
            .into(),
            Action::Push { commit, .. } => self.push(commit).into(),
            Action::Publish { is_verified, .. } => {
                let pull_request = Some(PullRequest {
                    number: 1,
                    url: String::new(),
                });
                DeliveryFact::Published {
                    pull_request,
                    is_verified: *is_verified,
                }
                .into()
            }
            Action::KeepLocal => DeliveryFact::KeptLocal.into(),
            Action::Poll(question) => {
                if let Some(remote) = &mut self.remote {
                    remote.is_rewrite_news = false;
                }
                let pull_request = question.as_ref().map(|question| self.ask_forge(question));
                DeliveryFact::Polled(News {
                    pull_request,
                    remote_branch: self.unknown_to(&self.state.seen.head),
                })
                .into()
            }
            Action::AcceptReview(awaited) => Fact::Steered(Steering::Approve(awaited.clone())),
            Action::Claim { .. } => DeliveryFact::Claimed(self.claim()).into(),
            Action::Reply(_) => DeliveryFact::Replied { is_posted: true }.into(),
            Action::FollowRewrittenBase(tip) => {
                self.is_base_rewritten = false;
                DeliveryFact::BaseRewritten(self.repository.point(tip)).into()
            }
            Action::BeginBaseMerge {
                commit,
                starts_afresh,
            } => {
                if *starts_afresh {
                    self.account.spent.clear();
                }
                DeliveryFact::BaseMoved {
                    commit: commit.clone(),
                    starts_afresh: *starts_afresh,
                }
                .into()
            }
            Action::Unstack => {
                DeliveryFact::Unstacked(Some(self.repository.point(&self.base_tip()))).into()
            }
            Action::ApplyMerge(merge) => DeliveryFact::MergeApplied(self.merge(merge)).into(),
            Action::Complete => DeliveryFact::Merged.into(),
            Action::Provide(_) | Action::Drop(_) | Action::Compare(_) | Action::Gather(_) => {
                self.violated("it tends children that it cannot have")
            }
            Action::Delegate => Fact::Waited,
            Action::Wait { until, .. } => {
                self.now = *until;
                Fact::Waited
            }
            Action::Stop(stop) => Fact::Stopped(stop.outcome.clone()),
        }
    }
}
