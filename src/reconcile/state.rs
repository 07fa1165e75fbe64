//! What the controller remembers about a task: all that cannot be observed again.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::outcome::Outcome;
use crate::agent::provider::Faults;
use crate::agent::{Conversation, Usage};
use crate::config::Role;
use crate::forge::PullRequest;
use crate::gate::Report;
use crate::gate::protect::Approved;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// `None` until the task is first started.
    pub site: Option<Site>,
    /// The world as last acknowledged. Any difference from it is drift.
    pub seen: Seen,
    /// Set before anything of ours may change the workspace, and cleared when the change is acknowledged.
    pub flight: Option<Flight>,
    pub generation: u32,
    /// The phases that are complete in this generation.
    pub done: BTreeSet<String>,
    pub counts: Counts,
    /// A stall that no count implies. It is cleared with the counts.
    pub halt: Option<Outcome>,
    /// Generations in a row that began during a run. An agent that keeps causing them must not run for ever.
    pub restless_generations: u32,
    /// The tree for which the completion markers were given.
    pub marked: Option<String>,
    pub hint: Option<String>,
    pub command: CommandState,
    /// By phase.
    pub conversations: BTreeMap<String, Conversation>,
    /// By phase, over the task's whole life.
    pub usage: BTreeMap<String, Usage>,
    /// The latest runs, oldest first.
    pub runs: Vec<Run>,
    pub snapshot: Option<Snapshot>,
    /// The verified commit on the task's branch.
    pub delivered: Option<String>,
    /// Set in place of `site` for a task that runs in a cluster.
    pub remote: Option<super::remote::Record>,
    /// The latest generation that the journal has an entry for.
    pub journaled: u32,
    pub pushed: Option<String>,
    /// The commit that the push and the pull request are complete for, and whether it passed the gates then.
    pub published: Option<(String, bool)>,
    pub pull_request: Option<PullRequest>,
    pub merge: Option<Merge>,
    /// The commit on the base that the forge says the merge made.
    pub landed: Option<String>,
    /// What the pull request says, until an agent has had its round on it.
    pub feedback: Option<Feedback>,
    /// The commits whose failing checks, and the comments, that have been taken up.
    pub answered: BTreeSet<String>,
    /// A person has edited the workspace, and has not handed the task back since.
    pub is_hand_edited: bool,
    /// The tree that `resume` handed back.
    pub released_tree: Option<String>,
    /// The latest replay with the protected files restored, and the latest `clean_verify` pass.
    pub replay: Option<Trial>,
    pub clean: Option<Trial>,
    /// What the agent said when it was told to restore protected files or explain.
    pub explanation: Option<String>,
    pub approved: Approved,
    /// By phase.
    pub approved_trees: BTreeMap<String, String>,
    /// In place: the configuration from before an agent's run, until it is seen to be unchanged or is approved.
    pub guarded: Option<BTreeMap<String, String>>,
    pub merged: bool,
    /// For `status` to show while another process holds the task. Nothing is decided from these.
    pub phase: Option<String>,
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Feedback {
    pub summary: String,
    pub items: Vec<String>,
}

/// The unmerged task whose branch is this one's base.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    pub task: String,
    /// The base to go over to once that task is merged.
    pub base: String,
}

/// Someone else's commit on its way into the branch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    pub commit: String,
    /// The branch that it is from.
    pub from: String,
    /// A commit of the branch that it holds squashed, which git cannot know.
    pub squashed: Option<String>,
    /// The workspace holds the result, conflict markers included.
    pub is_applied: bool,
    pub conflicts: Vec<String>,
    /// An agent or a person has worked on the conflicts.
    pub is_attended: bool,
}

/// A run of the gates in a scratch worktree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub key: String,
    pub report: Report,
}

/// Where the task's work happens.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// The top of the worktree, or of the user's checkout.
    pub top: PathBuf,
    /// `None` in place.
    pub branch: Option<String>,
    pub base: String,
    /// The branch point. In place, a private commit of the starting tree.
    pub point: String,
    pub point_tree: String,
    /// Paths that were brought in from the user's checkout, and are never committed.
    pub local: Vec<String>,
    /// The specs as they were copied in, when the base does not track them.
    pub spec_seed: Option<String>,
    pub stage: Stage,
    pub stacked_on: Option<Stack>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Whatever is at the path is half made, and may be wiped.
    #[default]
    Planned,
    CheckedOut,
    Ready,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    pub documents: String,
    pub gates: String,
    pub tree: String,
    /// The tip of the task's branch.
    pub head: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Flight {
    /// Set-up or gates.
    Tool,
    /// An agent or a phase's command. Until it has ended, `refund` holds the counts from before it.
    Run { refund: Option<Counts> },
    /// A commit, which may stay on the branch only if it has this tree.
    Commit { tree: String },
}

/// All that caps are measured against.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counts {
    /// By phase. An attempt is counted as it starts, so that a crash cannot lose it.
    pub attempts: BTreeMap<String, u32>,
    pub debug: u32,
    pub challenges: u32,
    pub resolves: u32,
    pub feedback: u32,
    /// The ladder has moved on to debug, and does not go back until the gates have passed.
    pub escalated: bool,
    /// The tree and failure that each round of the ladder began with.
    pub faced: Vec<(String, String)>,
    /// Why the latest run failed, if it did.
    pub last_failure: Option<String>,
    pub last_ended: Option<Timestamp>,
    /// Commits in which a hook changed the files.
    pub rewrites: u32,
}

/// What holds for one command only. Running again starts it afresh.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CommandState {
    pub blocked: Option<Outcome>,
    pub faults: Faults,
    pub no_push: bool,
    pub unattended: bool,
    pub has_polled: bool,
    /// Pushes that found someone else's commits in the way.
    pub overtaken: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub number: u32,
    pub phase: String,
    /// `None` for a phase's command.
    pub role: Option<Role>,
    pub agent: Option<String>,
    pub started: Timestamp,
    pub seconds: f64,
    /// `None` while it runs, or if the controller died meanwhile.
    pub ending: Option<String>,
    pub usage: Usage,
}

/// The latest commit on the private ref that holds every tree the workspace has had.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub commit: String,
    pub tree: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    pub kind: String,
    /// `True`, `False` or `Unknown`.
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Timestamp,
}

impl Site {
    /// The branch that the work ends up in.
    pub fn final_base(&self) -> &str {
        self.stacked_on
            .as_ref()
            .map_or(&self.base, |stack| &stack.base)
    }
    pub fn is_in_place(&self) -> bool {
        self.branch.is_none()
    }
}

impl State {
    pub fn is_in_place(&self) -> bool {
        self.site.as_ref().is_some_and(Site::is_in_place)
    }

    pub fn attempts(&self, phase: &str) -> u32 {
        self.counts.attempts.get(phase).copied().unwrap_or(0)
    }

    pub fn total_usage(&self) -> Usage {
        self.usage
            .values()
            .fold(Usage::default(), |total, usage| total + *usage)
    }
}
