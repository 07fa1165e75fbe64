//! The action that runs an agent or a phase's command, and the names that its run goes by.

use std::fmt::{self, Display};

use crate::config::{Phase, Role, Work};
use crate::event::{Count, Event};

/// One run of an agent, or of a phase's command.
#[derive(Debug, Clone)]
pub struct Dispatch {
    pub phase: Phase,
    pub purpose: Purpose,
    /// `None` for a command.
    pub agent: Option<String>,
    pub count: Count,
    /// What the round is to mend.
    pub failure: Option<String>,
}

/// Each has a count and a cap of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Phase,
    Debug,
    /// Restore the protected files, or explain.
    Challenge,
    /// Write again the lines of a reply that could not be read.
    Reword,
    /// Resolve a merge's conflicts.
    Resolve,
    /// Answer the pull request's failing checks and review comments.
    Feedback,
}

impl Dispatch {
    pub fn role(&self) -> Option<Role> {
        match self.phase.work {
            Work::Agent(_) if self.purpose == Purpose::Debug => Some(Role::Debug),
            Work::Agent(role) => Some(role),
            _ => None,
        }
    }

    /// The name that its conversation and usage are kept under.
    pub fn label(&self) -> &str {
        match self.purpose {
            Purpose::Phase | Purpose::Challenge | Purpose::Reword => &self.phase.name,
            Purpose::Debug => "debug",
            Purpose::Resolve => "resolve",
            Purpose::Feedback => "feedback",
        }
    }

    /// The event with which it starts. `runner` names what runs it.
    pub fn started(&self, runner: String) -> Event {
        let count =
            (!matches!(self.purpose, Purpose::Challenge | Purpose::Reword)).then_some(self.count);
        Event::RunStarted {
            phase: self.label().to_owned(),
            round: self.round_text(),
            runner,
            count,
        }
    }

    fn round_text(&self) -> String {
        match self.purpose {
            Purpose::Challenge => "protected files".to_owned(),
            Purpose::Reword => "unreadable reply".to_owned(),
            _ if self.phase.until_verified => format!("round {}", self.count),
            _ => format!("attempt {}", self.count),
        }
    }
}

impl Display for Dispatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.label(), self.round_text())
    }
}
