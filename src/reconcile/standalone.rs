//! The loop's rules on attempts, budgets, providers and backoff, for runs that are no phase of a task.
//!
//! Research, plan and the stop hook keep a state of their own here, in memory, and ask the same `decide` and `apply`.

use jiff::Timestamp;

pub use super::action::Dispatch;
use super::decide::rounds;
pub use super::decide::rounds::Next;
use super::fact::{Fact, RunEnded, RunFact};
use super::state::State;
use super::store::TaskStore;
use crate::agent::{self, Conversation, Usage};
use crate::config::{Config, Phase};
use crate::error::Result;

use crate::outcome::Outcome;
use crate::project::ledger::Ledger;
use crate::project::{Project, Task};

/// The label under which what the task has used before is counted.
const EARLIER: &str = "";

/// The loop's rules on rounds and budgets, for an agent that runs outside any task's loop.
pub struct Standalone {
    state: State,
}

impl Standalone {
    /// What `task` has used so far counts against the budget.
    pub fn new(project: &Project, task: Option<&Task>) -> Result<Self> {
        let mut state = State::default();
        if let Some(task) = task {
            let usage = TaskStore::new(project, &task.name).load()?.total_usage();
            state.apply(Fact::Run(RunFact::Used {
                label: EARLIER.to_owned(),
                usage,
            }));
        }
        Ok(Self { state })
    }

    /// Why no agent may start now, if the day's budget is the reason.
    pub fn daily_stop(project: &Project, config: &Config) -> Option<Outcome> {
        config.limits.daily_usd?;
        let costs = Ledger(project).costs_of_the_day();
        rounds::daily_stop(config, &costs, Timestamp::now())
    }

    /// Whether `phase` may have another attempt now.
    pub fn next(&self, config: &Config, phase: &Phase) -> Next {
        if let Some(blocked) = &self.state.command.blocked {
            return Next::Stop(blocked.clone());
        }
        rounds::attempt(config, &self.state, phase, None, Timestamp::now())
    }

    /// Spends an attempt.
    pub fn start(&mut self, dispatch: &Dispatch) {
        let dispatch = Box::new(dispatch.clone());
        self.state.apply(Fact::Run(RunFact::Started {
            is_confined: false,
            dispatch,
            at: Timestamp::now(),
            configuration: None,
            strictness: None,
            challenged: None,
        }));
    }

    /// Spends up to `count` attempts, for runs that an earlier process has counted.
    pub fn spend(&mut self, config: &Config, phase: &Phase, count: u32) {
        for _ in 0..count {
            let Next::Run(dispatch) = self.next(config, phase) else {
                return;
            };
            self.start(&dispatch);
        }
    }

    /// Gives the attempt back if the provider was at fault.
    pub fn end(&mut self, config: &Config, dispatch: &Dispatch, outcome: agent::RunResult) {
        self.state
            .apply(Fact::Run(RunFact::Ended(Box::new(RunEnded {
                reply: Default::default(),
                dispatch: dispatch.clone(),
                outcome,
                marked: None,
                disk_is_full: false,
                at: Timestamp::now(),
                backoff: config.backoff,
                jitter_seed: fastrand::u64(..),
            }))));
    }

    /// The conversation that `dispatch` may resume.
    pub fn conversation(&self, dispatch: &Dispatch) -> Option<Conversation> {
        self.state
            .conversation_for(dispatch.label(), dispatch.agent.as_deref())
            .cloned()
    }

    pub fn next_run_number(&self) -> u32 {
        self.state.next_run_number()
    }

    /// What the budget is measured against.
    pub fn total_usage(&self) -> Usage {
        self.state.total_usage()
    }

    /// What these runs have used, by label.
    pub fn own_usage(&self) -> impl Iterator<Item = (String, Usage)> {
        let all = self.state.history.usage.clone();
        all.into_iter().filter(|(label, _)| label != EARLIER)
    }
}
