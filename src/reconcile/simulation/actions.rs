//! One pass of the loop, saved in the order that `session` saves it, and what each action does to the model.

use std::time::Duration;

use super::observation::test_edit;
use super::repository::Code;
use super::world::{Crash, Place, World};
use crate::agent::{self, Usage};
use crate::forge::PullRequest;
use crate::git::CommitId;
use crate::reconcile::action::{Action, Dispatch, Drift, HeadMove, Origin, Target};
use crate::reconcile::decide::{self, decide};
use crate::reconcile::fact::*;
use crate::reconcile::observed::Observed;
use crate::reconcile::state::*;

const TOKENS_A_RUN: u64 = 100;

impl World {
    pub fn restart(&mut self) {
        self.state = self.disk.clone();
        self.state.apply(Fact::CommandStarted {
            unattended: self.desired.options.unattended,
        });
    }

    pub fn step(&mut self) -> Action {
        let observed = self.observe();
        let action = decide(&self.desired, &self.state, &observed, self.now);
        self.reached.insert((&action).into());
        self.trace.push(match &action {
            Action::Dispatch(dispatch) => format!("{dispatch} on tree {}", self.tree),
            Action::Stop(stop) => format!("{}: {}", stop.outcome.headline(), stop.outcome.message),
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
            Action::SetUp => WorkspaceFact::SetUp { spec_seed: None }.into(),
            Action::FindWorktree => WorkspaceFact::WorktreeFound {
                top: "again".into(),
                stage: Stage::Planned,
            }
            .into(),
            Action::RenameBranch { to } => WorkspaceFact::BranchRenamed(to.clone()).into(),
            Action::ChangeBase { to } => WorkspaceFact::BaseChanged(to.clone()).into(),
            Action::ResetSnapshots => {
                self.has_lost_snapshots = false;
                WorkspaceFact::SnapshotsReset { point: None }.into()
            }
            Action::Acknowledge { drift, head } => self.acknowledge(*drift, head).into(),
            Action::Evaluate(target) => self.evaluate(target).into(),
            Action::EndEscalation => WorkspaceFact::EscalationEnded.into(),
            Action::Dispatch(dispatch) => Fact::Run(self.dispatch(dispatch)),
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
                let pull_request = question
                    .as_ref()
                    .map(|question| self.ask_forge(question.wants_comments));
                DeliveryFact::Polled(News {
                    pull_request,
                    unknown_commit: self.unknown_to(&self.state.seen.head),
                })
                .into()
            }
            Action::Suspend => {
                self.desired.config.suspend = true;
                self.remote.as_mut().unwrap().is_closed = false;
                DeliveryFact::Suspended.into()
            }
            Action::BeginBaseMerge { commit } => DeliveryFact::BaseMoved(commit.clone()).into(),
            Action::Unstack => {
                DeliveryFact::Unstacked(Some(self.repository.point(&self.base_tip()))).into()
            }
            Action::ApplyMerge(merge) => DeliveryFact::MergeApplied(self.merge(merge)).into(),
            Action::Complete => DeliveryFact::Merged.into(),
            Action::Delegate => Fact::Waited,
            Action::Wait { until, .. } => {
                self.now = *until;
                Fact::Waited
            }
            Action::Stop(stop) => Fact::Stopped(stop.outcome.clone()),
        }
    }

    fn seen(&self) -> Seen {
        Seen {
            documents: self.desired.documents_digest.clone(),
            gates: self.desired.gates.clone(),
            tree: self.tree.clone(),
            head: self.head.clone(),
        }
    }

    fn start(&mut self, origin: &Origin) -> WorkspaceFact {
        self.head = self.base_tip();
        self.tree = self.repository.tree_of(&self.head);
        let point = self.repository.point(&self.head);
        let mut worktree = Worktree {
            branch: "task".into(),
            base: "main".into(),
            point: point.clone(),
            ..Worktree::default()
        };
        if let Origin::Stacked { task, branch } = origin {
            worktree.base = branch.clone();
            worktree.stacked_on = Some(Stack {
                task: task.clone(),
                base: "main".into(),
            });
        }
        let placement = match origin {
            Origin::InPlace => Placement::InPlace(InPlace {
                top: "here".into(),
                point,
            }),
            _ => Placement::Worktree(Box::new(worktree)),
        };
        WorkspaceFact::Started {
            placement,
            seen: self.seen(),
            adopted: Vec::new(),
            names_delivery: false,
        }
    }

    fn acknowledge(&mut self, drift: Drift, head: &HeadMove) -> WorkspaceFact {
        if let HeadMove::Restore(_) = head {
            self.head = self.state.seen.head.clone();
        }
        WorkspaceFact::Acknowledged(Acknowledged {
            drift,
            now: self.seen(),
            snapshot: Snapshot {
                commit: self.head.clone(),
                tree: self.tree.clone(),
            },
            point: None,
            unattended: self.desired.options.unattended,
        })
    }

    fn evaluate(&mut self, target: &Target) -> WorkspaceFact {
        let (place, tree) = match target {
            Target::Workspace if self.code().is_unstable => {
                return WorkspaceFact::Evaluated {
                    unsettled: Some(vec!["log".to_owned()]),
                };
            }
            Target::Workspace => (Place::Workspace, &self.tree),
            Target::Replay(content) => (Place::Replay, &content.tree),
            Target::FreshCheckout(content) => (Place::FreshCheckout, &content.tree),
            Target::WithoutChange { gate, content } => {
                (Place::WithoutChange(gate.clone()), &content.tree)
            }
        };
        self.evaluated
            .insert((self.desired.gates.clone(), place, tree.clone()));
        WorkspaceFact::Evaluated { unsettled: None }
    }

    fn dispatch(&mut self, dispatch: &Dispatch) -> RunFact {
        let ending = self.run_agent(dispatch);
        self.count_run(dispatch, &ending);
        self.now += Duration::from_secs(self.rng.u64(1..600));
        let usage = Usage {
            input_tokens: TOKENS_A_RUN,
            ..Usage::default()
        };
        RunFact::Ended(Box::new(RunEnded {
            dispatch: dispatch.clone(),
            outcome: agent::Outcome {
                ending,
                usage,
                conversation: None,
            },
            marked: None,
            disk_is_full: false,
            at: self.now,
            backoff: self.desired.config.backoff,
            jitter_seed: self.rng.u64(..),
        }))
    }

    fn unknown_to(&self, ours: &CommitId) -> Option<RemoteCommit> {
        let tip = self.remote.as_ref()?.tip.clone()?;
        (!self.repository.holds(ours, &tip)).then(|| RemoteCommit {
            commit: tip,
            from: "company/task".to_owned(),
        })
    }

    fn push(&mut self, commit: &CommitId) -> DeliveryFact {
        if let Some(theirs) = self.unknown_to(commit) {
            return DeliveryFact::PushRejected(theirs);
        }
        self.remote.as_mut().unwrap().tip = Some(commit.clone());
        DeliveryFact::Pushed(commit.clone())
    }

    fn ask_forge(&mut self, wants_comments: bool) -> PullRequestNews {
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

    fn merge(&mut self, merge: &Merge) -> AppliedMerge {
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
