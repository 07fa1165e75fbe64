//! The record of a task's life, which no reset touches.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::agent::{Conversation, Usage};
use crate::config::{PhaseName, ProofLevel};
use crate::git::{CommitId, TreeId};
use crate::outcome::Outcome;
use crate::proof::{CriterionRow, Strength};
use crate::reconcile::status::{Condition, Run};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct History {
    /// By the label of the runs. Budgets are measured against the total.
    pub usage: BTreeMap<String, Usage>,
    /// The latest runs, oldest first.
    pub runs: Vec<Run>,
    /// How many of all its runs were in a sandbox.
    pub confined_runs: u32,
    pub snapshot: Option<Snapshot>,
    /// It was found open or merged on the remote, while its `task.json` here said neither.
    pub is_from_remote: bool,
    /// For `attach`.
    pub latest_conversation: Option<Conversation>,
    /// With its label, for `revise`.
    pub implement_conversation: Option<(String, Conversation)>,
    /// The latest generation that the journal has an entry for.
    pub journaled: u32,
    pub reported: Reported,
    /// The latest things that went wrong, for a lesson to be drawn from.
    pub setbacks: Vec<Setback>,
}

/// A failure, a review's feedback or a person's follow-up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setback {
    pub what: String,
    /// The code that it was about.
    pub tree: TreeId,
    pub is_feedback: bool,
    /// Finish has been shown it.
    pub is_taught: bool,
}

/// The latest commit on the private ref that holds every tree the workspace has had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub commit: CommitId,
    pub tree: TreeId,
}

/// How the task stood at its latest turn, for those who cannot observe it: `status` during a run, and dependent tasks.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reported {
    pub phase: Option<PhaseName>,
    pub conditions: Vec<Condition>,
    pub has_converged: bool,
    /// Where it came to rest, unless a person has steered it since.
    pub rest: Option<Outcome>,
    /// The tests that show its change.
    pub fixed_tests: Vec<String>,
    /// The delivered commit holds all that is in the workspace.
    pub has_delivered_all: bool,
    /// The branch point fails gates that the task has not mended.
    pub has_inherited_failures: bool,
    /// What the latest pass of the gates proved. A merged task keeps it.
    pub proof: ProofLevel,
    pub proof_reason: String,
    pub criteria: Vec<CriterionRow>,
    pub mutants: Strength,
}
