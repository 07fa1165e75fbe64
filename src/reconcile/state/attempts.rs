//! What has been tried, and what the caps are measured against.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::delivery::HookRefusal;
use crate::agent::Conversation;
use crate::agent::reply::Word;
use crate::config::{PhaseName, Role};
use crate::git::TreeId;
use crate::outcome::Outcome;

/// What has been tried since the task was last given cause to try again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attempts {
    pub counts: Counts,
    /// A stall that no count implies, such as an agent's `BLOCKED:` line.
    pub halt: Option<Outcome>,
    /// That `BLOCKED:` line, if it is about the task's own work.
    pub question: Option<String>,
    /// An agent has had its round on the gates' failures. Those that it left alone may have been chance, and run again.
    pub has_stale_failures: bool,
    /// It counts as a failure of that tree, until an agent has had its round on it.
    pub refusal: Option<HookRefusal>,
    /// The conversations that a next round may resume, by the label of their runs.
    pub conversations: BTreeMap<String, Conversation>,
}

/// What the caps on rounds are measured against. A run is counted as it starts, so that a crash cannot lose it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    #[serde(flatten)]
    pub ladder: Ladder,
    /// The runs of each phase on earlier ladders. No cap is measured against these.
    pub earlier: BTreeMap<PhaseName, u32>,
    /// Rounds in which the agent was asked to restore protected files or explain.
    pub challenges: u32,
    /// Rounds on the conflicts of the current merge.
    pub resolves: u32,
    /// Rounds on the pull request's feedback.
    pub feedback: u32,
    /// Commits since the last one that stayed on the branch. A hook has spoilt all but the latest.
    pub commits: u32,
    /// The lines of the latest reply that could not be read.
    pub unread: Option<Unread>,
    /// Why the latest run failed, if it did.
    pub last_failure: Option<String>,
    /// When the latest run ended. Backoff counts from here.
    pub last_ended: Option<Timestamp>,
}

/// Lines of a reply that have one of our words and cannot be read. Their agent is asked about them once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Unread {
    /// The label, the role and the agent of the run that wrote them.
    pub label: String,
    pub role: Role,
    pub agent: String,
    pub lines: Vec<(Word, String)>,
    pub is_asked: bool,
}

/// The rounds of the phases, then those of debug. A round on feedback starts a new ladder.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ladder {
    /// Runs, by phase.
    pub attempts: BTreeMap<PhaseName, u32>,
    pub debug: u32,
    /// It has moved on to debug, and does not go back until the gates have passed.
    pub escalated: bool,
    /// The tree and failure that each repair round began with.
    pub faced: Vec<(TreeId, String)>,
}
