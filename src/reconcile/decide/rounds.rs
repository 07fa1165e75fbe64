//! Whether an agent may run now: attempts, budgets, providers and backoff. Research, plan and the stop hook ask too.

use jiff::Timestamp;

use crate::agent::provider::Choice;
use crate::config::{Config, Phase, Work};
use crate::event::Count;
use crate::outcome::{Outcome, Reason};
use crate::reconcile::action::{Action, Dispatch, Purpose};
use crate::reconcile::state::State;
use crate::text;

/// What these rules can answer.
pub enum Next {
    Run(Box<Dispatch>),
    Wait { until: Timestamp, why: String },
    Stop(Outcome),
}

impl From<Next> for Action {
    fn from(next: Next) -> Self {
        match next {
            Next::Run(dispatch) => Self::Dispatch(dispatch),
            Next::Wait { until, why } => Self::Wait { until, why },
            Next::Stop(outcome) => Self::stop(outcome.reason, outcome.message),
        }
    }
}

/// The run that follows `spent` earlier ones.
pub fn next(
    phase: &Phase,
    purpose: Purpose,
    spent: u32,
    cap: u32,
    failure: Option<String>,
) -> Dispatch {
    Dispatch {
        phase: phase.clone(),
        purpose,
        agent: None,
        count: Count {
            number: spent + 1,
            cap,
        },
        failure,
    }
}

/// Another attempt at `phase`, within `limits.iterations`.
pub fn attempt(
    config: &Config,
    state: &State,
    phase: &Phase,
    failure: Option<String>,
    now: Timestamp,
) -> Next {
    let spent = state.attempts_of(&phase.name);
    let cap = config.limits.iterations;
    if spent < cap {
        let attempt = next(phase, Purpose::Phase, spent, cap, failure);
        return dispatch(config, state, attempt, spent, now);
    }
    let reason = if matches!(phase.work, Work::Run(_)) {
        Reason::IterationsExhausted
    } else {
        Reason::AgentFailed
    };
    let why = state.counts().last_failure.as_ref().or(failure.as_ref());
    let why = why.map(|why| format!(": {why}")).unwrap_or_default();
    let attempts = text::count(spent, "attempt");
    let message = format!("{} did not finish in {attempts}{why}", phase.name);
    Next::Stop(Outcome::new(reason, message))
}

/// Why no agent may start, if `limits.daily_usd` is spent. Each of `costs` counts until its time, the soonest first.
pub fn daily_stop(config: &Config, costs: &[(Timestamp, f64)], now: Timestamp) -> Option<Outcome> {
    let cap = config.limits.daily_usd?;
    let mut spent = 0.0;
    let mut frees_at = None;
    for (until, cost) in costs.iter().rev().take_while(|(until, _)| *until > now) {
        spent += cost;
        // Ten times 0.1 is a little less than 1.
        if spent >= cap - 1e-9 {
            frees_at.get_or_insert(*until);
        }
    }
    let message = format!(
        "all tasks have spent ${spent:.2} in 24 hours, and limits.daily_usd is {cap}; there is room again at {} UTC",
        frees_at?.strftime("%Y-%m-%d %H:%M")
    );
    Some(Outcome::new(Reason::DailyBudget, message))
}

/// Starts `dispatch` if the budget and a provider allow, once the backoff for `failures` in a row has passed.
pub fn dispatch(
    config: &Config,
    state: &State,
    mut dispatch: Dispatch,
    failures: u32,
    now: Timestamp,
) -> Next {
    if dispatch.role().is_some() {
        if let Some(excess) = state.total_usage().excess(config.limits) {
            return Next::Stop(Outcome::new(Reason::BudgetExceeded, excess));
        }
        // Whoever has won the race looks after the result.
        let mut agent = &dispatch.phase.agent;
        if let Some(winner) = state.family.winner()
            && *agent == config.agent
            && config.agents.contains_key(&winner.agent)
        {
            agent = &winner.agent;
        }
        match state.command.faults.choose(agent, config, now) {
            Choice::Agent(name) => dispatch.agent = Some(name),
            Choice::Wait { until, why } => return Next::Wait { until, why },
            Choice::GiveUp(why) => return Next::Stop(Outcome::new(Reason::RetriesExhausted, why)),
        }
    }
    // An end in the future means that the clock was set back.
    if let Some(ended) = state.counts().last_ended
        && ended <= now
        && let Ok(until) = ended.checked_add(config.backoff.delay(failures, None))
        && until > now
    {
        return Next::Wait {
            until,
            why: format!("backoff before {dispatch}"),
        };
    }
    Next::Run(Box::new(dispatch))
}
