//! Provider faults: how long to wait for an agent, when its fallback takes over, and when to give up.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Ending;
use crate::config::{Backoff, Config, Limits};
use crate::text;

/// The least pause under a usage limit, whatever the backoff says.
const SHORTEST_LIMIT_PAUSE: Duration = Duration::from_secs(1);

/// Each agent's faults in a row.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Faults(BTreeMap<String, Fault>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Fault {
    /// Transient faults; usage limits are bounded by time instead.
    retries: u32,
    limits: u32,
    since: Timestamp,
    until: Timestamp,
    is_usage_limit: bool,
    why: String,
}

/// The pauses that the tasks of one process share, since they share their providers' limits too.
#[derive(Debug, Clone, Default)]
pub struct Pauses(Arc<Mutex<BTreeMap<String, Fault>>>);

impl Pauses {
    /// Tells the others of this task's pauses, and this task of theirs. Counts of retries stay each task's own.
    pub fn exchange(&self, faults: &mut Faults, config: &Config, now: Timestamp) {
        let mut shared = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for agent in config.agents.values() {
            // Another model or key has limits of its own, which is what makes it a useful fallback.
            let provider = format!("{:?} {:?} {:?}", agent.command, agent.model, agent.env);
            let own = faults.0.get(&agent.name);
            let theirs = shared.get(&provider).filter(|fault| fault.until > now);
            match (own, theirs) {
                (Some(own), _)
                    if own.until > now && theirs.is_none_or(|theirs| theirs.until < own.until) =>
                {
                    drop(shared.insert(provider, own.clone()))
                }
                (_, Some(theirs)) if own.is_none_or(|own| own.until < theirs.until) => {
                    let (retries, limits, since) =
                        own.map_or((0, 0, now), |own| (own.retries, own.limits, own.since));
                    faults.0.insert(
                        agent.name.clone(),
                        Fault {
                            retries,
                            limits,
                            since,
                            ..theirs.clone()
                        },
                    );
                }
                _ => {}
            }
        }
    }
}

/// Which agent may run now, given the faults of their providers.
pub enum Choice {
    Agent(String),
    Wait { until: Timestamp, why: String },
    GiveUp(String),
}

impl Faults {
    /// Notes how `agent`'s run ended at `now`. Anything but a fault ends the row.
    pub fn record(
        &mut self,
        agent: &str,
        ending: &Ending,
        now: Timestamp,
        backoff: Backoff,
        jitter_seed: u64,
    ) {
        let (retries, limits, since) = self
            .0
            .remove(agent)
            .map_or((0, 0, now), |last| (last.retries, last.limits, last.since));
        let after = |pause: Duration| now.checked_add(pause).unwrap_or(Timestamp::MAX);
        let (why, earliest, is_usage_limit) = match ending {
            Ending::Transient { why, retry_after } => {
                (why, after(retry_after.unwrap_or_default()), false)
            }
            Ending::UsageLimit { why, resets } => (
                why,
                after(SHORTEST_LIMIT_PAUSE).max(resets.unwrap_or(now)),
                true,
            ),
            _ => return,
        };
        let retries = retries + u32::from(!is_usage_limit);
        let limits = limits + u32::from(is_usage_limit);
        let until = after(backoff.delay(
            if is_usage_limit { limits } else { retries },
            Some(jitter_seed),
        ))
        .max(earliest);
        self.0.insert(
            agent.to_owned(),
            Fault {
                retries,
                limits,
                since,
                until,
                is_usage_limit,
                why: why.clone(),
            },
        );
    }

    /// `preferred`, or the fallback that takes over while it is under a usage limit or once its retries are spent.
    pub fn choose(&self, preferred: &String, config: &Config, now: Timestamp) -> Choice {
        let chain = std::iter::successors(Some(preferred), |name| {
            config.agents.get(*name)?.fallback.as_ref()
        });
        let mut paused: Vec<&Fault> = Vec::new();
        let mut given_up = String::new();
        for name in chain.take(config.agents.len()) {
            match self.0.get(name) {
                Some(fault) if let Some(why) = fault.reason_to_give_up(config.limits) => {
                    given_up = why
                }
                Some(fault) if fault.until > now => {
                    paused.push(fault);
                    if !fault.is_usage_limit {
                        break;
                    }
                }
                _ => return Choice::Agent(name.clone()),
            }
        }
        let soonest = paused.into_iter().min_by_key(|fault| fault.until);
        soonest.map_or(Choice::GiveUp(given_up), |fault| Choice::Wait {
            until: fault.until,
            why: fault.why.clone(),
        })
    }
}

impl Fault {
    /// Why there is no more waiting for this provider.
    fn reason_to_give_up(&self, limits: Limits) -> Option<String> {
        let why = &self.why;
        if self.is_usage_limit && self.until.duration_since(self.since).unsigned_abs() > limits.wait
        {
            let wait = humantime::format_duration(limits.wait);
            return Some(format!(
                "the usage limit lasts longer than limits.wait ({wait}): {why}"
            ));
        }
        (self.retries > limits.retries).then(|| {
            format!(
                "the provider failed {} in a row: {why}",
                text::count(self.retries, "time")
            )
        })
    }
}
