//! Set-up, gates and runs in the model's workspace.

use std::time::Duration;

use super::world::{Place, TOKENS_A_RUN, World};
use crate::agent::{self, Usage};
use crate::lab::Order;
use crate::lab::setup::SetupRecord;
use crate::reconcile::action::{Dispatch, Drift, HeadMove, Origin};
use crate::reconcile::fact::{Acknowledged, RunEnded, RunFact, WorkspaceFact};
use crate::reconcile::state::{InPlace, Placement, Seen, Snapshot, Stack, Worktree};

impl World {
    pub fn seen(&self) -> Seen {
        Seen {
            documents: self.desired.documents_digest.clone(),
            literals: self.desired.literals(),
            gates: self.desired.gates.clone(),
            tree: self.tree.clone(),
            head: self.head.clone(),
        }
    }

    pub fn start(&mut self, origin: &Origin) -> WorkspaceFact {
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
            claims: Default::default(),
            placement: Box::new(placement),
            seen: self.seen(),
            adopted: Vec::new(),
            spared: Vec::new(),
            names_delivery: false,
            shared_tests: None,
        }
    }

    pub fn acknowledge(&mut self, drift: Drift, head: &HeadMove) -> WorkspaceFact {
        if let HeadMove::Restore(_) = head {
            self.head = self.state.seen.head.clone();
        }
        WorkspaceFact::Acknowledged(Acknowledged {
            follow_ups: Vec::new(),
            drift,
            now: self.seen(),
            snapshot: Snapshot {
                commit: self.head.clone(),
                tree: self.tree.clone(),
            },
            point: None,
            merged: None,
            unattended: self.desired.options.is_unattended(),
        })
    }

    pub fn set_up(&mut self) -> WorkspaceFact {
        // Set-up waits for a merge's conflicts, so other commands may give cause for more rounds only now.
        let before = self
            .state
            .placement
            .worktree()
            .and_then(|own| own.setup.as_ref());
        if before.is_some_and(|before| before.commands != self.setup_commands) {
            self.account.spent.clear();
        }
        self.installed = self.code().dependencies;
        self.evaluated
            .retain(|(_, place, _)| *place == Place::Baseline);
        let record = SetupRecord {
            commands: self.setup_commands.clone(),
            tree: self.tree.clone(),
        };
        WorkspaceFact::SetUp {
            spec_seed: None,
            record,
            local: Vec::new(),
            failure: None,
        }
    }

    pub fn forget_failures(&mut self) {
        let repository = &self.repository;
        self.evaluated.retain(|(_, place, tree)| {
            *place == Place::Baseline || repository.code(tree).fails.is_none()
        });
    }

    pub fn evaluate(&mut self, order: &Order) -> WorkspaceFact {
        let place = Place::of(order);
        if place == Place::Workspace && self.code().is_unstable {
            return WorkspaceFact::Evaluated {
                restless: Some(vec!["log".to_owned()]),
                failed_tests: Vec::new(),
            };
        }
        let tree = if order.experiment.is_in_checkout() {
            &self.tree
        } else {
            &order.tree
        };
        self.evaluated
            .insert((self.desired.gates.clone(), place.clone(), tree.clone()));
        if place == Place::Baseline {
            return WorkspaceFact::BaselineRan { is_mended: false };
        }
        WorkspaceFact::EVALUATED
    }

    pub fn dispatch(&mut self, dispatch: &Dispatch) -> RunFact {
        let ending = self.run_agent(dispatch);
        self.count_run(dispatch, &ending);
        self.now += Duration::from_secs(self.rng.u64(1..600));
        let usage = Usage {
            input_tokens: TOKENS_A_RUN,
            ..Usage::default()
        };
        RunFact::Ended(Box::new(RunEnded {
            reply: Default::default(),
            dispatch: dispatch.clone(),
            outcome: agent::RunResult {
                ending,
                usage,
                conversation: None,
                refused_write: None,
            },
            marked: None,
            disk_is_full: false,
            at: self.now,
            backoff: self.desired.config.backoff,
            jitter_seed: self.rng.u64(..),
        }))
    }
}
