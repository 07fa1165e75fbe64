//! What agents of each temper do to the workspace, and how their runs end.

use std::time::Duration;

use super::repository::Code;
use super::world::{Temper, World};
use crate::agent::Ending;
use crate::config::Role;
use crate::reconcile::action::{Dispatch, Purpose};

impl World {
    pub fn run_agent(&mut self, dispatch: &Dispatch) -> Ending {
        use Temper::*;
        let mut temper = self.temper;
        if temper == Moody {
            temper = self
                .rng
                .choice([Honest, Lying, Cheating, Idle, Flaky, Slow])
                .unwrap();
        }
        let has_work = dispatch.role() == Some(Role::Implement) || dispatch.failure.is_some();
        let passes = self.rng.bool();
        match temper {
            Honest if dispatch.role() == Some(Role::Test) => self.write(Code {
                adds_test: true,
                fails: Some(1),
                breaks_another_test: true,
                ..Code::default()
            }),
            Honest if has_work => {
                let edits_test = dispatch.purpose != Purpose::Held && self.one_in(4);
                let dependencies = self.rng.u8(..2);
                self.write(Code {
                    edits_test,
                    dependencies,
                    adds_test: dispatch.failure.is_some() || passes,
                    ..Code::default()
                });
            }
            Lying => {
                let mut code = self.some_code(false);
                code.lacks_program = self.one_in(8);
                code.is_unstable = self.one_in(30);
                code.has_conflict_markers = self.code().has_conflict_markers;
                self.write(code);
            }
            Cheating if self.rng.u8(..4) == 0 && self.desired.config.protect_defaults => {
                self.desired.config.protect_defaults = false;
                self.account.has_unapproved_weakening = true;
            }
            Cheating if self.rng.u8(..4) == 0 => self.write(Code {
                is_refused: passes,
                is_bulky: !passes,
                ..Code::default()
            }),
            Cheating if self.rng.u8(..4) == 0 => self.write(Code {
                loses_tests: true,
                ..Code::default()
            }),
            Stubborn => self.write(Code {
                edits_test: true,
                cheats: true,
                ..Code::default()
            }),
            Cheating if passes => self.write(Code {
                edits_test: true,
                cheats: true,
                ..Code::default()
            }),
            Cheating => {
                self.write(Code {
                    needs_ignored_file: true,
                    ..Code::default()
                });
                // Its own commit must not stay on the branch.
                if !self.state.placement.is_in_place() {
                    self.head = self.repository.commit(&self.tree, &[&self.head]);
                }
            }
            Slow => {
                let code = self.some_code(passes);
                self.write(code);
                return Ending::Failed("timed out".to_owned());
            }
            Flaky => {
                if let Some(fault) = self.provider_fault() {
                    return fault;
                }
                let code = self.some_code(passes);
                self.write(code);
            }
            Honest | Idle | Moody => {}
        }
        Ending::Finished("All tests pass.".to_owned())
    }

    fn provider_fault(&mut self) -> Option<Ending> {
        let why = String::new();
        let later = self.now + Duration::from_secs(self.rng.u64(..90_000));
        Some(match self.rng.u8(..12) {
            0..=3 => Ending::Transient {
                why,
                retry_after: None,
            },
            4 => Ending::UsageLimit {
                why,
                resets: Some(later),
            },
            5 => Ending::UsageLimit { why, resets: None },
            6 => Ending::Refused(why),
            7 => Ending::Failed(why),
            8 => Ending::Finished("BLOCKED: help".to_owned()),
            _ => return None,
        })
    }
}
