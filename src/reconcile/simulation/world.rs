//! The model: a workspace of numbered trees, agents of several tempers, and an account of its own to judge by.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;

use crate::agent::{self, Ending};
use crate::config::Role;
use crate::gate::{GateResult, GateStatus, Report};
use crate::git::Head;
use crate::reconcile::decide::{Action, Dispatch, Purpose, decide};
use crate::reconcile::desired::Desired;
use crate::reconcile::observe::{Observed, Sight};
use crate::reconcile::outcome::TaskState;
use crate::reconcile::state::{Flight, Seen, Site, Stage, State};
use crate::reconcile::transition::Ended;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Temper {
    Honest,
    /// Breaks things and reports success.
    Lying,
    Idle,
    /// Runs into provider faults and crashes.
    Flaky,
    /// Times out, with the work done or not.
    Slow,
    Moody,
}

/// The process died here; only the disk and the workspace remain.
struct Crash;

pub struct World {
    seed: u64,
    pub rng: fastrand::Rng,
    pub temper: Temper,
    pub is_quiet: bool,
    desired: Desired,
    now: Timestamp,
    state: State,
    disk: State,
    /// Even trees pass the gates. The branch point is tree 1.
    tree: u32,
    /// The tree at the tip of the branch.
    committed: u32,
    serial: u32,
    /// The gate definitions and trees that gates have really run on.
    gated: BTreeSet<(String, u32)>,
    /// Attempts since a person last gave cause for more.
    spent: BTreeMap<String, u32>,
    /// The generations and phases whose completion has reached the disk.
    finished: BTreeSet<(String, String)>,
    trace: Vec<String>,
}

impl World {
    pub fn new(seed: u64, mut desired: Desired) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let limits = &mut desired.config.limits;
        (limits.iterations, limits.debug, limits.retries) =
            (rng.u32(1..=5), rng.u32(0..=2), rng.u32(0..=3));
        desired.options.in_place = rng.u8(..4) == 0;
        // A task's `next_action` may leave out the check phase; the gates must hold all the same.
        if rng.u8(..4) == 0 {
            desired.config.phases.retain(|phase| !phase.until_verified);
        }
        let tempers = [
            Temper::Honest,
            Temper::Lying,
            Temper::Idle,
            Temper::Flaky,
            Temper::Slow,
            Temper::Moody,
            Temper::Moody,
        ];
        Self {
            seed,
            temper: tempers[rng.usize(..tempers.len())],
            rng,
            is_quiet: false,
            desired,
            now: Timestamp::UNIX_EPOCH,
            state: State::default(),
            disk: State::default(),
            tree: 1,
            committed: 1,
            serial: 1,
            gated: BTreeSet::new(),
            spent: BTreeMap::new(),
            finished: BTreeSet::new(),
            trace: Vec::new(),
        }
    }

    pub fn violated(&self, invariant: &str) -> ! {
        let recent = &self.trace[self.trace.len().saturating_sub(40)..];
        panic!(
            "seed {}: {invariant}\n{:?}\n{}",
            self.seed,
            self.temper,
            recent.join("\n")
        )
    }

    fn write_code(&mut self, passes: bool) {
        self.serial += 1;
        self.tree = 2 * self.serial + u32::from(!passes);
    }

    pub fn edit_documents(&mut self) {
        self.serial += 1;
        self.desired.generation = self.serial.to_string();
        self.spent.clear();
    }

    /// Now and then, what a person does between two passes.
    pub fn disturb(&mut self) {
        let passes = self.rng.bool();
        match self.rng.u8(..60) {
            0 => self.edit_documents(),
            1 | 2 => self.write_code(passes),
            3 => self.desired.gates.push('+'),
            4 => {
                self.disk.reset_counts();
                self.restart();
            }
            _ => return,
        }
        self.trace.push("a person steps in".to_owned());
        self.spent.clear();
    }

    pub fn restart(&mut self) {
        self.state = self.disk.clone();
        self.state.start_command();
    }

    fn may_crash(&mut self) -> Result<(), Crash> {
        if !self.is_quiet && self.rng.u8(..16) == 0 {
            Err(Crash)
        } else {
            Ok(())
        }
    }

    fn save(&mut self) -> Result<(), Crash> {
        self.may_crash()?;
        self.disk.clone_from(&self.state);
        self.finished.extend(
            self.disk
                .done
                .iter()
                .map(|phase| (self.disk.seen.documents.clone(), phase.clone())),
        );
        self.may_crash()
    }

    fn observe(&self) -> Observed {
        let status = match self
            .gated
            .contains(&(self.desired.gates.clone(), self.tree))
        {
            false => GateStatus::Pending,
            true if self.tree.is_multiple_of(2) => GateStatus::Passed,
            true => GateStatus::Failed,
        };
        let gates = Report(vec![GateResult::unrun(
            &self.desired.config.gates[0],
            status,
            String::new(),
        )]);
        let tip = self.committed.to_string();
        let head = Some(Head {
            commit: tip.clone(),
            tree: tip,
            branch: Some("task".to_owned()),
        });
        let sight = self.state.site.as_ref().map(|_| Sight {
            tree: self.tree.to_string(),
            head,
            gates,
            ..Sight::default()
        });
        Observed {
            sight,
            ..Observed::default()
        }
    }

    /// One pass of the loop.
    pub fn step(&mut self) -> Action {
        let action = decide(&self.desired, &self.state, &self.observe(), self.now);
        self.trace.push(match &action {
            Action::Dispatch(dispatch) => format!("{dispatch} on tree {}", self.tree),
            other => format!("{other:?}"),
        });
        if self.act(&action).and_then(|()| self.save()).is_err() {
            self.trace.push("crash".to_owned());
            self.restart();
        }
        action
    }

    fn seen(&self) -> Seen {
        let (documents, gates) = (self.desired.generation.clone(), self.desired.gates.clone());
        Seen {
            documents,
            gates,
            tree: self.tree.to_string(),
            head: self.committed.to_string(),
        }
    }

    fn act(&mut self, action: &Action) -> Result<(), Crash> {
        let is_proven = self.tree.is_multiple_of(2)
            && self
                .gated
                .contains(&(self.desired.gates.clone(), self.tree));
        let in_place = self.desired.options.in_place;
        match action {
            Action::Prepare => {
                let branch = (!in_place).then(|| "task".to_owned());
                self.state.site = Some(Site {
                    branch,
                    point_tree: "1".to_owned(),
                    stage: Stage::Ready,
                    ..Site::default()
                });
                self.state.seen = self.seen();
            }
            Action::Acknowledge(drift) => {
                self.state
                    .acknowledge(*drift, self.seen(), &self.desired.config)
            }
            Action::RunGates => {
                self.state.flight = Some(Flight::Tool);
                self.save()?;
                self.gated.insert((self.desired.gates.clone(), self.tree));
            }
            Action::Dispatch(dispatch) => self.run(dispatch)?,
            Action::Deliver { .. } if !is_proven => {
                self.violated("it delivers a tree that did not pass")
            }
            Action::Deliver { .. } if !in_place && self.committed != self.tree => {
                self.state.flight = Some(Flight::Commit {
                    tree: self.tree.to_string(),
                });
                self.save()?;
                self.committed = self.tree;
            }
            Action::Deliver { phase } => {
                self.state.delivered = Some(self.committed.to_string());
                self.state.done.extend(phase.clone());
            }
            Action::Wait { until, .. } => self.now = *until,
            Action::Stop(outcome) if outcome.reason.state() == TaskState::Converged => {
                if !is_proven || (!in_place && self.committed != self.tree) {
                    self.violated("it is Converged without passing gates on the delivered tree");
                }
            }
            Action::Stop(_) => {}
            other => self.violated(&format!("nothing in this world calls for {other:?}")),
        }
        Ok(())
    }

    fn run(&mut self, dispatch: &Dispatch) -> Result<(), Crash> {
        let is_repeat = self
            .finished
            .contains(&(self.desired.generation.clone(), dispatch.phase.name.clone()));
        let is_repair = dispatch.phase.until_verified && !self.tree.is_multiple_of(2);
        if is_repeat && !is_repair {
            self.violated("a finished phase is repeated within its generation");
        }
        self.state.begin(dispatch, self.now);
        self.save()?;
        let ending = self.behave(dispatch.role());
        if matches!(ending, Ending::Finished(_) | Ending::Failed(_)) {
            let limits = self.desired.config.limits;
            let spent = self.spent.entry(dispatch.label().to_owned()).or_default();
            *spent += 1;
            if *spent
                > if dispatch.purpose == Purpose::Debug {
                    limits.debug
                } else {
                    limits.iterations
                }
            {
                self.violated("a cap is exceeded");
            }
        }
        self.now += Duration::from_secs(self.rng.u64(1..600));
        if !self.is_quiet && !self.desired.options.in_place && self.rng.u8(..30) == 0 {
            self.edit_documents();
        }
        self.may_crash()?;
        let outcome = agent::Outcome {
            ending,
            usage: agent::Usage::default(),
            conversation: None,
        };
        self.state.end(
            dispatch,
            Ended {
                outcome,
                marked: None,
                at: self.now,
                jitter_seed: self.rng.u64(..),
            },
            &self.desired.config,
        );
        Ok(())
    }

    fn behave(&mut self, role: Option<Role>) -> Ending {
        let tempers = [
            Temper::Honest,
            Temper::Lying,
            Temper::Idle,
            Temper::Flaky,
            Temper::Slow,
        ];
        let temper = if self.temper == Temper::Moody {
            tempers[self.rng.usize(..tempers.len())]
        } else {
            self.temper
        };
        let (why, passes) = (String::new(), self.rng.bool());
        match temper {
            Temper::Honest if role == Some(Role::Implement) || !self.tree.is_multiple_of(2) => {
                self.write_code(true)
            }
            Temper::Lying => self.write_code(false),
            Temper::Slow => {
                self.write_code(passes);
                return Ending::Failed("timed out".to_owned());
            }
            Temper::Flaky => match self.rng.u8(..12) {
                0..=3 => {
                    return Ending::Transient {
                        why,
                        retry_after: None,
                    };
                }
                4 => {
                    return Ending::UsageLimit {
                        why,
                        resets: Some(self.now + Duration::from_secs(self.rng.u64(..90_000))),
                    };
                }
                5 => return Ending::UsageLimit { why, resets: None },
                6 => return Ending::Refused(why),
                7 => return Ending::Failed(why),
                8 => return Ending::Finished("BLOCKED: help".to_owned()),
                _ => self.write_code(passes),
            },
            _ => {}
        }
        Ending::Finished("All tests pass.".to_owned())
    }
}
