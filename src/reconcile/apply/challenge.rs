//! Facts about the challenge, which is open from the start of finish until its tests are kept or dropped.

use std::collections::BTreeSet;

use crate::config::PhaseName;
use crate::proof::{self, Ruling};
use crate::reconcile::state::{Challenge, State, WrittenTests};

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
    pub(super) fn close_challenge(&mut self, files: Vec<String>, ruling: Ruling) {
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
                self.close_challenge(
                    Vec::new(),
                    Ruling {
                        faults: vec![fault],
                        ..Ruling::default()
                    },
                )
            }
            Some(Challenge { kept: None, .. }) => self.generation.challenge = None,
            _ => {}
        }
    }

    /// The code is to be written again, so nothing is confirmed until finish has seen that.
    pub(super) fn forget_challenge(&mut self) {
        self.generation.challenge = None;
        self.claims.proposed = proof::Challenge::default();
        let past = std::mem::take(&mut self.claims.challenge);
        self.claims
            .past_tries
            .extend(past.tries.into_values().flatten());
    }
}
