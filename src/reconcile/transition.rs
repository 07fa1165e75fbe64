//! How intents and outcomes change the state. Pure, like `decide`, so that the simulation runs the real rules.

use jiff::Timestamp;

use super::decide::{Dispatch, Drift, Purpose};
use super::outcome::{Outcome, Reason};
use super::state::{CommandState, Counts, Flight, Run, Seen, State};
use crate::agent::{self, Ending};
use crate::config::Config;
use crate::text;

pub const KEPT_RUNS: usize = 40;

/// How a run ended, with what the outside world has to add.
pub struct Ended {
    pub outcome: agent::Outcome,
    /// The tree, if the run gave every completion marker.
    pub marked: Option<String>,
    pub at: Timestamp,
    pub jitter_seed: u64,
}

impl State {
    pub fn start_command(&mut self) {
        self.command = CommandState::default();
    }

    pub fn reset_counts(&mut self) {
        (self.counts, self.halt) = Default::default();
        self.conversations.clear();
    }

    /// Takes the world as it is `now` for the new normal.
    pub fn acknowledge(&mut self, drift: Drift, now: Seen, config: &Config) {
        let flight = self.flight.take();
        if let Some(Flight::Run { refund: Some(_) }) = flight {
            self.counts.last_failure = Some("the controller was killed during it".to_owned());
        }
        // In place the agent can reach the documents, and its edits start no generation.
        let after_run = matches!(flight, Some(Flight::Run { .. }));
        if now.documents != self.seen.documents && !(after_run && self.is_in_place()) {
            self.start_generation(after_run, config);
        } else if drift != Drift::OwnRun {
            self.reset_counts();
        }
        if let Some(merge) = self
            .merge
            .as_mut()
            .filter(|merge| merge.is_applied && drift == Drift::Code)
        {
            merge.is_attended = true;
        }
        // Other drift may come with an edit to the code.
        if drift == Drift::Code || (drift != Drift::OwnRun && now.tree != self.seen.tree) {
            self.is_hand_edited =
                self.command.unattended && self.released_tree.as_ref() != Some(&now.tree);
        }
        // `decide` lets nothing be acknowledged while the configuration differs from the guarded one.
        (self.seen, self.guarded) = (now, None);
    }

    fn start_generation(&mut self, during_run: bool, config: &Config) {
        self.reset_counts();
        self.generation += 1;
        self.done.clear();
        self.approved_trees.clear();
        (self.marked, self.hint) = (None, None);
        self.restless_generations = if during_run {
            self.restless_generations + 1
        } else {
            0
        };
        if self.restless_generations > config.limits.iterations {
            let message =
                "the task's documents changed during run after run; see that no agent edits them";
            self.halt = Some(Outcome::new(Reason::NeedsHuman, message));
        }
    }

    /// Records the intent to run, and spends the attempt.
    pub fn begin(&mut self, dispatch: &Dispatch, now: Timestamp) -> u32 {
        self.flight = Some(Flight::Run {
            refund: Some(self.counts.clone()),
        });
        let counts = &mut self.counts;
        *match dispatch.purpose {
            Purpose::Phase => counts
                .attempts
                .entry(dispatch.phase.name.clone())
                .or_default(),
            Purpose::Debug => &mut counts.debug,
            Purpose::Challenge => &mut counts.challenges,
            Purpose::Resolve => &mut counts.resolves,
            Purpose::Feedback => {
                // What this round breaks gets a ladder of its own.
                (counts.attempts, counts.debug, counts.faced) = Default::default();
                &mut counts.feedback
            }
        } += 1;
        counts.escalated = dispatch.purpose == Purpose::Debug;
        if let (Purpose::Phase | Purpose::Debug, Some(failure)) =
            (dispatch.purpose, &dispatch.failure)
        {
            counts.faced.push((self.seen.tree.clone(), failure.clone()));
        }
        let number = self.runs.last().map_or(1, |run| run.number + 1);
        self.runs
            .drain(..self.runs.len().saturating_sub(KEPT_RUNS - 1));
        self.runs.push(Run {
            number,
            phase: dispatch.label().to_owned(),
            role: dispatch.role(),
            agent: dispatch.agent.clone(),
            started: now,
            seconds: 0.0,
            ending: None,
            usage: agent::Usage::default(),
        });
        number
    }

    /// Gives the attempt back, for a run that a person stopped.
    pub fn abandon(&mut self) {
        if let Some(counts) = self.land() {
            self.counts = counts;
        }
        self.runs
            .last_mut()
            .into_iter()
            .for_each(|run| run.ending = Some("interrupted".to_owned()));
    }

    pub fn add_usage(&mut self, label: &str, usage: agent::Usage) {
        let total = self.usage.entry(label.to_owned()).or_default();
        *total = *total + usage;
    }

    fn land(&mut self) -> Option<Counts> {
        if let Some(Flight::Run { refund }) = &mut self.flight {
            refund.take()
        } else {
            None
        }
    }

    pub fn end(&mut self, dispatch: &Dispatch, ended: Ended, config: &Config) {
        let Ended {
            outcome:
                agent::Outcome {
                    ending,
                    usage,
                    conversation,
                },
            at,
            ..
        } = &ended;
        let (label, agent) = (
            dispatch.label().to_owned(),
            dispatch.agent.clone().unwrap_or_default(),
        );
        self.add_usage(&label, *usage);
        if let Some(run) = self.runs.last_mut() {
            (run.ending, run.usage) = (Some(ending.summary()), *usage);
            run.seconds = at.duration_since(run.started).as_secs_f64();
        }
        let refund = self.land().unwrap_or_default();
        let resumed = self
            .conversations
            .remove(&label)
            .filter(|old| old.agent == agent);
        self.command
            .faults
            .record(&agent, ending, *at, config.backoff, ended.jitter_seed);
        match ending {
            Ending::Finished(message) => {
                self.conversations.extend(
                    conversation
                        .clone()
                        .map(|conversation| (label, conversation)),
                );
                (self.counts.last_failure, self.counts.last_ended) = (None, Some(*at));
                self.halt = ending
                    .blocked_reason()
                    .map(|why| Outcome::new(Reason::NeedsHuman, format!("the agent says: {why}")));
                match dispatch.purpose {
                    _ if self.halt.is_some() => {}
                    Purpose::Phase => drop(self.done.insert(dispatch.phase.name.clone())),
                    Purpose::Challenge => {
                        self.explanation = Some(text::printable(text::tail(message.trim(), 4000)))
                    }
                    Purpose::Resolve => self
                        .merge
                        .iter_mut()
                        .for_each(|merge| merge.is_attended = true),
                    Purpose::Feedback => self.feedback = None,
                    Purpose::Debug => {}
                }
                if dispatch.phase.until_verified {
                    self.marked = ended.marked;
                }
            }
            Ending::ConversationLost(_) if resumed.is_some() => self.counts = refund,
            Ending::Failed(why) | Ending::ConversationLost(why) => {
                (self.counts.last_failure, self.counts.last_ended) = (Some(why.clone()), Some(*at));
            }
            unspent => {
                self.counts = refund;
                self.conversations
                    .extend(resumed.map(|old| (label, conversation.clone().unwrap_or(old))));
                match unspent {
                    Ending::Refused(why) => {
                        self.command.blocked = Some(Outcome::new(Reason::AuthFailed, why))
                    }
                    Ending::Unavailable(why) => {
                        self.command.blocked = Some(Outcome::new(Reason::AgentUnavailable, why))
                    }
                    _ => {}
                }
            }
        }
    }
}
