//! What `decide` can ask for.

use std::fmt::{self, Display};

use jiff::Timestamp;

use crate::config::{Phase, Role, Work};
use crate::reconcile::outcome::Outcome;

#[derive(Debug, Clone)]
pub enum Action {
    /// Make the workspace, or make it again.
    Prepare,
    Acknowledge(Drift),
    RunGates,
    /// Run the gates with the protected files as the branch point has them.
    Replay,
    /// Run the gates on a fresh checkout.
    VerifyClean,
    Dispatch(Box<Dispatch>),
    /// Ask the remote and the forge for news.
    Poll,
    /// Begin to merge this commit of the base into the branch.
    MergeBase {
        commit: String,
    },
    /// The task that this one is stacked on has been merged.
    Unstack,
    ApplyMerge,
    /// With no phase, it is an unverified draft.
    Deliver {
        phase: Option<String>,
    },
    Publish {
        remote: String,
    },
    /// The base holds the delivered commit.
    Complete,
    Wait {
        until: Timestamp,
        why: String,
    },
    Stop(Outcome),
}

/// Why the world differs from what was last seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Drift {
    OwnRun,
    Documents,
    Gates,
    Code,
}

/// One run of an agent, or of a phase's command.
#[derive(Debug, Clone)]
pub struct Dispatch {
    pub phase: Phase,
    pub purpose: Purpose,
    /// `None` for a command.
    pub agent: Option<String>,
    pub round: u32,
    pub cap: u32,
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
    /// Resolve a merge's conflicts.
    Resolve,
    /// Answer the pull request's failing checks and review comments.
    Feedback,
}

impl Dispatch {
    pub(super) fn new(
        phase: &Phase,
        purpose: Purpose,
        spent: u32,
        cap: u32,
        failure: Option<String>,
    ) -> Self {
        Self {
            phase: phase.clone(),
            purpose,
            agent: None,
            round: spent + 1,
            cap,
            failure,
        }
    }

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
            Purpose::Phase | Purpose::Challenge => &self.phase.name,
            Purpose::Debug => "debug",
            Purpose::Resolve => "resolve",
            Purpose::Feedback => "feedback",
        }
    }

    pub fn round_text(&self) -> String {
        match self.purpose {
            Purpose::Challenge => "protected files".to_owned(),
            _ => format!(
                "{} {}/{}",
                if self.phase.until_verified {
                    "round"
                } else {
                    "attempt"
                },
                self.round,
                self.cap
            ),
        }
    }
}

impl Display for Dispatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.label(), self.round_text())
    }
}
