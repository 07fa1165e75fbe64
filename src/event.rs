//! What the core reports while it works. The terminal, JSON and the task's history only render these.

use std::fmt::{self, Display};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::text;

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
        round: String,
        runner: String,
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
    GateStarted {
        gate: String,
    },
    GateEnded {
        gate: String,
        ok: bool,
        message: String,
        seconds: f64,
        output: String,
    },
    Waiting {
        until: Timestamp,
        seconds: f64,
        message: String,
    },
    Stopped {
        state: String,
        message: String,
    },
    /// For a live view only: each phase with whether it is done, and the cost so far.
    Progress {
        phases: Vec<(String, bool)>,
        cost_usd: Option<f64>,
    },
}

impl Event {
    pub fn is_history(&self) -> bool {
        !matches!(
            self,
            Self::Activity { .. } | Self::GateStarted { .. } | Self::Warning { .. }
        )
    }
}

impl Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Note { message } | Self::Activity { message } => f.write_str(message),
            Self::Progress { .. } => Ok(()),
            Self::Warning { message } => write!(f, "warning: {message}"),
            Self::RunStarted {
                phase,
                round,
                runner,
            } => write!(f, "{phase}: {round} with {runner}"),
            Self::RunEnded {
                phase,
                message,
                seconds,
                ..
            } => {
                write!(f, "{phase}: {message} ({})", text::seconds(*seconds))
            }
            Self::GateStarted { gate } => write!(f, "gate {gate}: running"),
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
            Self::Stopped { state, message } => {
                write!(f, "{state}: {}", text::one_line(message, 200))
            }
        }
    }
}
