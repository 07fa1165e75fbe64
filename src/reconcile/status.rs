//! A task's status, in the form that people and scripts read. Its fields are a promise to users.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::agent::Usage;
use crate::config::{PhaseName, Role};
use crate::git::{CommitId, TreeId};

use crate::outcome::{self, Outcome, Reason, TaskState};
use crate::proof::Entry;
use crate::proof::Evidence;

/// All that there is to say of one task. `--json` prints it, and every other view is made from it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub task: String,
    pub title: String,
    pub state: TaskState,
    pub reason: Option<Reason>,
    pub message: String,
    pub phase: Option<PhaseName>,
    /// Check rounds in the task's life.
    pub iterations: u32,
    pub generation: u32,
    pub branch: Option<String>,
    pub base: Option<String>,
    pub worktree: Option<PathBuf>,
    pub in_place: bool,
    pub commit: Option<CommitId>,
    pub pushed: bool,
    /// How many commits of the local base it builds on that the remote lacks. Its push waits for those.
    pub unpushed_base: usize,
    /// Why its latest landing was refused, if a person has to do something about that.
    pub not_landed: Option<String>,
    pub pr_url: Option<String>,
    /// What the forge last said of the delivered commit.
    pub review: Option<Review>,
    /// A person has approved it, with `approve` or in a review.
    pub approved: bool,
    /// Every run of an agent, and each of the gates' results, was in a sandbox.
    pub confined: bool,
    /// What a person has asked for on the page, until that is done.
    pub queued: Option<Queued>,
    /// Its base has commits that it has not been tested with.
    pub base_moved: bool,
    /// Who holds the task in another clone.
    pub held_by: Option<String>,
    /// It has been run, or `task start` has handed it to `watch`.
    pub started: bool,
    /// A task that it waits for, and that was given up.
    pub discarded_dependency: Option<String>,
    pub tree: Option<TreeId>,
    /// The edits to protected files that wait for approval.
    pub diff: Option<String>,
    /// What the agent said about them.
    pub explanation: Option<String>,
    pub usage: Usage,
    pub usage_by_phase: BTreeMap<String, Usage>,
    pub conditions: Vec<Condition>,
    #[serde(flatten)]
    pub evidence: Evidence,
    /// What the agents said of their work. Nothing has checked it.
    pub account: Option<String>,

    pub phases: Vec<PhaseStatus>,
    pub runs: Vec<Run>,
    /// How many runs its parts or attempts have had.
    pub runs_below: u32,
    /// The agents' edits to specs that the base does not track.
    pub spec_patch: Option<PathBuf>,
    /// What an agent has asked, if the task waits for the answer.
    pub question: Option<String>,

    /// The task that this one is a part or an attempt of.
    pub owner: Option<String>,
    pub is_attempt: bool,
    pub parts: Vec<PartStatus>,
    pub is_split_proposed: bool,
    /// The numbers of the criteria that the plan has added to the user's own.
    pub added_criteria: Vec<usize>,
    pub race: Vec<Entrant>,
    /// The children that may have something to do, each with a token that changes when there is more.
    #[serde(skip)]
    pub open_children: Vec<(String, String)>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PartStatus {
    pub slug: String,
    pub title: String,
    #[serde(default)]
    pub requirement: String,
    pub criteria: Vec<usize>,
    pub needs: Vec<String>,
    /// `None` until what it needs has landed.
    pub task: Option<String>,
    pub state: TaskState,
    pub landed: bool,
    pub message: String,
    pub cost_usd: Option<f64>,
}

/// A job that waits for its turn in a watcher, or has it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "job")]
pub enum Queued {
    Run,
    Land {
        /// The one that the person has looked at.
        tree: Option<String>,
        has_begun: bool,
    },
}

impl Queued {
    /// It can no longer be withdrawn.
    pub fn has_begun(&self) -> bool {
        matches!(
            self,
            Self::Land {
                has_begun: true,
                ..
            }
        )
    }
}

/// One agent's attempt in a race.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Entrant {
    pub agent: String,
    pub task: String,
    pub state: TaskState,
    pub chosen: bool,
    /// Why it has won or lost, or else how it stands.
    pub why: String,
    /// `None` unless it has converged.
    pub commit: Option<CommitId>,
    pub cost_usd: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PhaseStatus {
    pub name: PhaseName,
    pub needs: Vec<String>,
    pub done: bool,
    pub attempts: u32,
}

/// One run of an agent, or of a phase's command.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub number: u32,
    /// Its phase, or else `debug`, `resolve` or `feedback`.
    pub phase: String,
    /// `None` for a phase's command.
    pub role: Option<Role>,
    pub agent: Option<String>,
    pub started: Timestamp,
    pub seconds: f64,
    /// `None` while it runs, or if the controller died meanwhile.
    pub ending: Option<String>,
    pub usage: Usage,
    /// The first write that the sandbox refused it, with the remedy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_write: Option<String>,
}

/// As in Kubernetes: one thing that is or is not true of the task, and since when.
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

/// The checks and reviews of one commit of a pull request.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub commit: CommitId,
    pub checks: CheckState,
    pub failing: Vec<String>,
    pub approved_by: Vec<String>,
    pub changes_requested_by: Vec<String>,
    /// The forge will not merge it while it lacks the tip of its base.
    pub must_update: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckState {
    #[default]
    None,
    Pending,
    Passing,
    Failing,
    /// One has ended with no result, or waits for a person to start it.
    Stopped,
    /// The forge would not say.
    Unknown,
}

impl std::fmt::Display for Review {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{:?}", self.checks).to_lowercase())?;
        let lists = [
            (": ", &self.failing),
            ("; approved by ", &self.approved_by),
            ("; changes requested by ", &self.changes_requested_by),
        ];
        for (label, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
            write!(f, "{label}{}", crate::text::list(*names, 5))?;
        }
        Ok(())
    }
}

impl Status {
    /// The same task, at rest with `outcome`.
    pub fn resting(self, outcome: Outcome) -> Self {
        Self {
            state: outcome.reason.state(),
            reason: Some(outcome.reason),
            message: outcome.message,
            ..self
        }
    }

    /// Whether it rests because its gates pass, or because nothing new fails.
    pub fn has_passed(&self) -> bool {
        matches!(self.reason, Some(Reason::Verified | Reason::KnownFailures))
    }

    /// The name of each phase, and whether it is complete.
    pub fn progress(&self) -> Vec<(String, bool)> {
        let phases = self.phases.iter();
        Vec::from_iter(phases.map(|phase| (phase.name.to_string(), phase.done)))
    }

    /// What keeps its commit from being pushed, if that is the user's own commits.
    pub fn awaited_push(&self) -> Option<String> {
        let (count, base) = (
            crate::text::count(self.unpushed_base, "commit"),
            self.base.as_deref()?,
        );
        (self.unpushed_base > 0).then(|| format!("it builds on {count} of {base} that you have not pushed, so it stays here until you do"))
    }

    /// The attempt that `agent` has made in its race.
    pub fn attempt(&self, agent: &str) -> crate::error::Result<&Entrant> {
        self.race
            .iter()
            .find(|entrant| entrant.agent == agent)
            .ok_or_else(|| {
                crate::error::Error::input(format!("{} has no attempt by `{agent}`", self.task))
                    .remedy("`trellis status` lists its attempts")
            })
    }

    /// Whether it waits for a person to accept the parts that the plan proposes.
    pub fn awaits_split(&self) -> bool {
        self.reason == Some(Reason::Approval) && self.is_split_proposed
    }

    /// The names of its state and its reason.
    pub fn name(&self) -> String {
        outcome::name(self.state, self.reason)
    }

    /// The same in a person's words.
    pub fn headline(&self) -> &'static str {
        match (self.reason, self.state) {
            (Some(reason), _) => reason.words(),
            (None, TaskState::Reconciling) => "Running",
            (None, _) => "Pending",
        }
    }

    /// What a person has yet to look at in a task whose gates pass. An approval of the whole task accepts it all.
    pub fn unproven(&self) -> Vec<&Entry> {
        let is_open = self.state == TaskState::Converged
            && !self.approved
            && !matches!(self.reason, Some(Reason::Merged | Reason::Completed));
        self.evidence.open_entries().filter(|_| is_open).collect()
    }

    /// Whether the job that was asked for on the page is what the task waits for. A command may have done it since.
    pub fn is_queued(&self) -> bool {
        match self.queued {
            Some(Queued::Run) => matches!(self.state, TaskState::Pending | TaskState::Blocked),
            Some(Queued::Land { .. }) => {
                matches!(self.state, TaskState::Converged | TaskState::Pending)
            }
            None => false,
        }
    }
}
