//! What becomes of the tests with which finish has tried to break the change.
//!
//! Until they are kept or dropped, no failure is the code's: one that is finish's own goes back to it once, and its
//! tests are then taken out. Once they are kept, a test of theirs that fails is a failing gate like any other.

use super::rounds;
use super::turn::{Step, Turn, block_on};
use crate::change::SeparateTests;
use crate::proof::{Depth, Ruling};
use crate::reconcile::action::{Action, Purpose};
use crate::text;

impl Turn<'_> {
    /// Lets the task go on once no challenge is open.
    pub(super) fn close_challenge(&self) -> Step {
        let (SeparateTests::Due { tests, code, .. }, Some(challenge)) = (
            &self.workspace.circumstances.challenge,
            &self.state.generation.challenge,
        ) else {
            return Ok(());
        };
        let close = |files: &[String], ruling| {
            Err(Action::CloseChallenge {
                files: files.to_vec(),
                ruling: Box::new(ruling),
            })
        };
        let mut phases = self.desired.config.phases.iter();
        let Some(phase) = phases.find(|phase| phase.name == challenge.phase) else {
            return close(&[], Ruling::default());
        };
        if !self.state.is_done(&phase.name) {
            return Err(self.attempt(phase, None));
        }
        if !code.is_empty() {
            let fault = format!(
                "finish edited {}, so it confirms nothing",
                text::list(code, 5)
            );
            return close(
                &[],
                Ruling {
                    faults: vec![fault],
                    ..Ruling::default()
                },
            );
        }
        self.experiment(Depth::Review)?;
        block_on(self.workspace.verdict.obstacle())?;
        let ruling = &self.workspace.verdict.challenge;
        if !ruling.faults.is_empty() && self.state.counts().rewrites == 0 {
            return Err(self.dispatch(rounds::next(phase, Purpose::Rewrite, 0, 1, None), 0));
        }
        match &ruling.spoilt {
            Some(files) if !tests.is_empty() => Err(Action::DropTests {
                files: files.clone(),
                faults: ruling.faults.clone(),
            }),
            _ => close(tests, ruling.clone()),
        }
    }
}
