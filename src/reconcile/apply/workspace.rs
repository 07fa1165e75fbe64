//! Facts about the task's place, and about changes in it, the tests of the challenge among them.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;

use crate::config::PhaseName;
use crate::lab::MAX_PASSES;
use crate::outcome::{Outcome, Reason};
use crate::proof::{self, Ruling};
use crate::reconcile::action::Drift;
use crate::reconcile::fact::{Acknowledged, Fact, WorkspaceFact};
use crate::reconcile::state::{
    BranchPoint, Challenge, Generation, History, Intent, Merge, Occasion, Placement, Progress,
    Stage, State, Worktree, WrittenTests,
};

/// How many failing tests a generation remembers.
const KEPT_FAILURES: usize = 200;

impl State {
    pub(super) fn apply_to_workspace(&mut self, fact: WorkspaceFact) {
        match fact {
            WorkspaceFact::Started {
                placement,
                seen,
                adopted,
                spared,
                names_delivery,
                claims,
                shared_tests,
            } => {
                self.claims = claims;
                if let Some((tests, snapshot)) = shared_tests {
                    (self.first_tests, self.history.snapshot) = (Some(tests), Some(snapshot));
                }
                // The base also holds a branch that never had a commit, and that is no merge.
                let had_work = placement
                    .worktree()
                    .is_some_and(|own| names_delivery || seen.head != own.point.commit);
                if had_work && !adopted.is_empty() {
                    self.delivery.progress = Progress::Adopted {
                        commit: seen.head.clone(),
                    };
                }
                self.placement = *placement;
                self.seen = seen;
                self.revision = None;
                self.history.is_from_remote = !adopted.is_empty() && !names_delivery;
                self.generation = Generation {
                    number: self.generation.number.saturating_add(1),
                    done: adopted.into_iter().chain(spared).collect(),
                    ..self.generation.clone()
                };
                // With an intent, the first tree is acknowledged and saved before any agent sees it.
                self.intent = Some(Intent::Tool);
            }
            WorkspaceFact::CheckedOut { head } => {
                self.seen.head = head;
                self.edit_worktree(|worktree| {
                    worktree.spec_seed = None;
                    worktree.setup = None;
                    worktree.stage = Stage::CheckedOut;
                });
            }
            WorkspaceFact::SetUpBegun => {
                self.apply(Fact::Intended(Intent::Tool));
                self.edit_worktree(|worktree| worktree.is_setup_due = true);
            }
            WorkspaceFact::SetUp {
                spec_seed,
                record,
                local,
                failure,
            } => {
                // Other commands are a person's attempt to mend what the task has failed on.
                let worktree = self.placement.worktree();
                let before = worktree.and_then(|worktree| worktree.setup.as_ref());
                if before.is_some_and(|before| before.commands != record.commands) {
                    self.reset_attempts(self.command.has_begun_work);
                }
                self.edit_worktree(|worktree| {
                    worktree.spec_seed = spec_seed;
                    worktree.setup = Some(record);
                    worktree.is_setup_due = false;
                    worktree.setup_failure = failure;
                    worktree.local = local;
                    worktree.stage = Stage::Ready;
                });
            }
            WorkspaceFact::BaselineRewrote(point) => {
                self.command.has_tried_base = true;
                self.move_point(point);
            }
            WorkspaceFact::BaselineRan { is_mended } => {
                self.command.has_tried_base = true;
                // Whatever failed the base may have failed the task too.
                self.attempts.has_stale_failures |= is_mended;
            }
            WorkspaceFact::FailuresForgotten => {
                self.attempts.has_stale_failures = false;
                self.attempts.refusal = None;
            }
            WorkspaceFact::Discarded { kept } => {
                self.intent = None;
                self.end_guard();
                let discard = self.discard.get_or_insert_default();
                discard.is_done = true;
                discard.kept = kept;
            }
            WorkspaceFact::Restarted => self.restart(),
            WorkspaceFact::WorktreeFound { top, stage } => self.edit_worktree(|worktree| {
                worktree.top = top;
                worktree.stage = stage;
            }),
            WorkspaceFact::BranchRenamed(name) => {
                self.edit_worktree(|worktree| worktree.branch = name);
                // Nothing is on the remote under the new name.
                self.forget_push();
                self.delivery.pull_request = None;
            }
            WorkspaceFact::BaseChanged(name) => {
                self.edit_worktree(|worktree| match &mut worktree.stacked_on {
                    Some(stack) => stack.base = name,
                    None => worktree.base = name,
                })
            }
            WorkspaceFact::SnapshotsReset { point } => {
                self.history.snapshot = None;
                if let Some(point) = point {
                    self.move_point(point);
                }
            }
            WorkspaceFact::Acknowledged(acknowledged) => self.acknowledge(acknowledged),
            // Those of finish may yet be dropped.
            WorkspaceFact::Evaluated { restless: None, .. } if self.is_challenge_open() => {}
            WorkspaceFact::Evaluated {
                restless: None,
                failed_tests,
            } => {
                let known = &mut self.generation.failed_tests;
                let room = KEPT_FAILURES.saturating_sub(known.len());
                known.extend(failed_tests.into_iter().take(room));
            }
            WorkspaceFact::Evaluated {
                restless: Some(files),
                ..
            } => {
                let which = if files.is_empty() {
                    "they are put back as they were".to_owned()
                } else {
                    files.join(", ")
                };
                let message =
                    format!("the gates still rewrite files after {MAX_PASSES} passes: {which}");
                self.attempts.halt = Some(Outcome::new(Reason::UnstableGate, message));
            }
            WorkspaceFact::TestsAccepted { files, failures } => {
                self.generation.has_tests = true;
                let written = self.first_tests.get_or_insert_default();
                written.tree = self.seen.tree.clone();
                written.files.extend(files);
                written.failures = failures;
            }
            WorkspaceFact::ChallengeClosed { files, ruling } => {
                self.close_challenge(files, *ruling)
            }
            WorkspaceFact::TestsDropped(faults) => self.claims.challenge.dropped.extend(faults),
            WorkspaceFact::EscalationEnded => self.attempts.counts.ladder.escalated = false,
        }
    }

    /// Only the record of the task's life is left. What was spent stays spent.
    fn restart(&mut self) {
        self.reset_attempts(false);
        let old = std::mem::take(self);
        self.generation.number = old.generation.number;
        self.attempts.counts = old.attempts.counts;
        self.family.past = old.family.all().cloned().collect();
        self.history = History {
            usage: old.history.usage,
            runs: old.history.runs,
            journaled: old.history.journaled,
            ..History::default()
        };
    }

    fn start_generation(&mut self) {
        self.approvals.explanation = None;
        self.forget_challenge();
        // What implement has said of the earlier work still holds for the pull request.
        let mut accounts = std::mem::take(&mut self.generation.accounts);
        accounts.retain(|account| account.role == crate::config::Role::Implement);
        self.generation = Generation {
            accounts,
            start: Some(self.seen.tree.clone()),
            number: self.generation.number.saturating_add(1),
            ..Generation::default()
        };
        self.delivery.occasion = Some(Occasion::Documents);
        if let Some(request) = self.revision.take() {
            self.delivery.occasion = Some(Occasion::Request(request));
            self.generation.revised_tree = Some(self.seen.tree.clone());
            self.generation.continued = self.history.implement_conversation.clone();
        }
    }

    fn acknowledge(&mut self, found: Acknowledged) {
        let (drift, now) = (found.drift, found.now);
        let is_after_run = self.is_after_run();
        let was_killed = matches!(self.intent.take(), Some(Intent::Run { refund: Some(_) }));
        if was_killed {
            self.attempts.counts.last_failure =
                Some("the controller was killed during it".to_owned());
        }
        let is_from_outside = matches!(drift, Drift::Documents | Drift::Gates | Drift::Code);
        // In place the agent can reach the documents, and its edits start no generation. After a crash, a person has
        // had the time to edit them too.
        let is_agents_edit = is_after_run && !was_killed && self.placement.is_in_place();
        let respaced = Vec::from_iter(self.seen.respaced(&now.literals));
        let is_new_generation =
            (now.documents != self.seen.documents || !respaced.is_empty()) && !is_agents_edit;
        if is_new_generation {
            let was_finished = self.generation.has_converged
                || (self.delivery.commit().is_some() && self.delivery.occasion.is_none());
            self.start_generation();
            for key in respaced {
                self.claims.ties.remove(key);
                // A part knows its criteria by their keys, and so does not see such an edit.
                self.family.goal = Some(String::new());
            }
            for key in found.follow_ups {
                if let Entry::Vacant(since) = self.claims.since.entry(key.clone()) {
                    since.insert(self.seen.tree.clone());
                    self.claims.early.extend((!was_finished).then_some(key));
                }
            }
        }
        if is_new_generation || is_from_outside {
            self.reset_attempts(is_after_run || self.command.has_begun_work);
        }
        if let Some(merge) = &mut self.delivery.incoming
            && merge.is_applied
            && drift == Drift::Code
        {
            merge.is_attended = true;
        }
        if is_from_outside && now.tree != self.seen.tree {
            self.end_approval();
        }
        // Other drift may come with an edit to the code.
        if drift == Drift::Code || (is_from_outside && now.tree != self.seen.tree) {
            self.abandon_challenge();
            self.approvals.is_hand_edited =
                found.unattended && self.approvals.handed_back.as_ref() != Some(&now.tree);
        }
        if let Some(point) = found.point {
            // A new branch point can change the fingerprint, and that is no person's edit.
            if self.placement.point() != Some(&point) {
                self.intent = Some(Intent::Tool);
            }
            self.move_point(point);
        }
        if let (Some(commit), Some(worktree)) = (found.merged, self.placement.worktree()) {
            self.delivery.incoming = Some(Merge {
                is_applied: true,
                ..Merge::of(commit, worktree.base.clone())
            });
        }
        // `decide` lets nothing be acknowledged while the configuration differs from the guarded one.
        self.end_guard();
        self.seen = now;
        self.history.snapshot = Some(found.snapshot);
        self.command.has_begun_work = true;
    }

    pub(super) fn move_point(&mut self, point: BranchPoint) {
        if self.placement.point() != Some(&point) {
            self.abandon_challenge();
        }
        match &mut self.placement {
            Placement::Worktree(worktree) => worktree.point = point,
            Placement::InPlace(in_place) => in_place.point = point,
            Placement::Unstarted | Placement::Cluster(_) => {}
        }
    }

    pub(super) fn edit_worktree(&mut self, edit: impl FnOnce(&mut Worktree)) {
        if let Placement::Worktree(worktree) = &mut self.placement {
            edit(worktree);
        }
    }
}

/// Facts about the challenge, which is open from the start of finish until its tests are kept or dropped.
impl State {
    /// `tests` are those that the change has so far. A generation has one challenge.
    pub(super) fn open_challenge(&mut self, phase: &PhaseName, tests: &BTreeSet<String>) {
        if self.generation.challenge.is_none() {
            self.generation.challenge = Some(Challenge {
                phase: phase.clone(),
                before: self.seen.tree.clone(),
                kept: None,
            });
            self.claims.earlier_tests = tests - &self.claims.past_tries;
            self.claims.proposed = proof::Challenge::default();
        }
    }

    /// Keeps the tests in `files`, as `ruling` says.
    fn close_challenge(&mut self, files: Vec<String>, ruling: Ruling) {
        let Some(challenge) = &mut self.generation.challenge else {
            return;
        };
        challenge.kept = Some(WrittenTests {
            tree: self.seen.tree.clone(),
            files: files.into_iter().collect(),
            failures: String::new(),
        });
        self.claims.proposed = proof::Challenge::default();
        self.claims.earlier_tests.clear();
        self.claims.challenge.add(ruling.kept);
        self.claims.challenge.dropped.extend(ruling.faults);
        if !ruling.failing.is_empty() {
            // A finding gets its repair, however many rounds the work has had.
            self.start_new_ladder();
            self.generation.failed_tests.extend(ruling.failing);
        }
    }

    /// After another's edit it is no longer known which are finish's, so an open challenge keeps and drops nothing.
    pub(super) fn abandon_challenge(&mut self) {
        match &self.generation.challenge {
            Some(open @ Challenge { kept: None, .. }) if self.is_done(&open.phase) => {
                let fault = "the files were changed before its tests had been tried".to_owned();
                let mut ruling = Ruling::default();
                ruling.faults.push(fault);
                self.close_challenge(Vec::new(), ruling)
            }
            Some(Challenge { kept: None, .. }) => self.generation.challenge = None,
            _ => {}
        }
    }

    /// The code is to be written again, so nothing is confirmed until finish has seen that.
    pub(super) fn forget_challenge(&mut self) {
        self.generation.challenge = None;
        self.claims.proposed = proof::Challenge::default();
        let past = std::mem::take(&mut self.claims.challenge).tries;
        self.claims.past_tries.extend(past.into_values().flatten());
    }
}
