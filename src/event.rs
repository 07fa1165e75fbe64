//! What the core reports while it works. The terminal, JSON and the task's history only render these.
//!
//! Whoever needs a number or a state takes it from a typed field. No code reads the text back.

use std::fmt::{self, Display};
use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::outcome::{Reason, TaskState, name};
use crate::text;

/// Something that has happened in a task. The terminal, the log and the page each show the same events.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Note {
        message: String,
    },
    Warning {
        message: String,
    },
    RunStarted {
        phase: String,
        /// `count` in words, such as `round 2/5`.
        round: String,
        runner: String,
        /// `None` for a run that is not one of several.
        #[serde(default)]
        count: Option<Count>,
    },
    /// What the agent is doing just now.
    Activity {
        message: String,
    },
    RunEnded {
        phase: String,
        ok: bool,
        message: String,
        seconds: f64,
        output: String,
    },
    /// A run of the proof begins. All of them together get one line of progress.
    Proving {
        /// What it is for, if its gates' names do not say.
        message: String,
        /// How many kinds of run come before it, of how many.
        step: u64,
        steps: u64,
    },
    GateStarted {
        gate: String,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_detail: bool,
    },
    GateEnded {
        gate: String,
        ok: bool,
        message: String,
        seconds: f64,
        output: String,
        /// It is one of the many runs of the proof, which only a log has room for.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_detail: bool,
    },
    Waiting {
        until: Timestamp,
        seconds: f64,
        message: String,
    },
    Stopped {
        /// The names of the state and the reason, such as `Stalled (NoChange)`.
        state: String,
        /// `None` if it was interrupted.
        #[serde(default)]
        reason: Option<Reason>,
        message: String,
    },
    /// For a live view only: each phase with whether it is done, and the cost so far.
    Progress {
        phases: Vec<(String, bool)>,
        cost_usd: Option<f64>,
    },
}

/// Which round this is, of how many at most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub number: u32,
    pub cap: u32,
}

/// An event as a line of a log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Entry {
    /// Counts up from 1 within its log, so that a reader can tell what it has missed. 0.1.0 wrote none.
    #[serde(default)]
    pub seq: u64,
    pub time: Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

/// Numbers the events of one stream, from 1.
#[derive(Default)]
pub struct Sequence(AtomicU64);

impl Sequence {
    pub fn entry(&self, event: &Event) -> Entry {
        Entry {
            seq: self.0.fetch_add(1, Ordering::Relaxed) + 1,
            time: Timestamp::now(),
            event: event.clone(),
        }
    }
}

impl Event {
    pub fn stopped(state: TaskState, reason: Option<Reason>, message: &str) -> Self {
        Self::Stopped {
            state: name(state, reason),
            reason,
            message: message.to_owned(),
        }
    }

    /// Whether it tells of more than a look at the task.
    pub fn shows_work(&self) -> bool {
        !matches!(
            self,
            Self::Warning { .. } | Self::Progress { .. } | Self::Stopped { .. }
        )
    }

    /// Whether it is of one run of the proof.
    pub fn is_detail(&self) -> bool {
        matches!(
            self,
            Self::Proving { .. }
                | Self::GateStarted {
                    is_detail: true,
                    ..
                }
                | Self::GateEnded {
                    is_detail: true,
                    ..
                }
        )
    }

    /// Whether it has nothing to say in words, and is only for a live view.
    pub fn is_silent(&self) -> bool {
        matches!(self, Self::Progress { .. })
            || matches!(self, Self::Proving { message, .. } if message.is_empty())
    }

    pub fn is_history(&self) -> bool {
        !matches!(
            self,
            Self::Activity { .. } | Self::GateStarted { .. } | Self::Warning { .. }
        )
    }
}

impl Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.number, self.cap)
    }
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Note { message } | Self::Activity { message } | Self::Proving { message, .. } => {
                f.write_str(message)
            }
            Self::Progress { .. } => Ok(()),
            Self::Warning { message } => write!(f, "warning: {message}"),
            Self::RunStarted {
                phase,
                round,
                runner,
                ..
            } => write!(f, "{phase}: {round} with {runner}"),
            Self::RunEnded {
                phase,
                message,
                seconds,
                ..
            } => {
                write!(f, "{phase}: {message} ({})", text::seconds(*seconds))
            }
            Self::GateStarted { gate, .. } => write!(f, "gate {gate}: running"),
            Self::GateEnded {
                gate,
                message,
                seconds,
                ..
            } => {
                write!(f, "gate {gate}: {message} ({})", text::seconds(*seconds))
            }
            Self::Waiting {
                seconds, message, ..
            } => write!(f, "waiting {}: {message}", text::seconds(*seconds)),
            Self::Stopped {
                state,
                reason,
                message,
            } => {
                let state = reason.map_or(state.as_str(), |reason| reason.words());
                write!(f, "{state}: {}", text::one_line(message, 200))
            }
        }
    }
}
