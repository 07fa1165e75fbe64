//! Where a task's work happens. A task stays where it was started, since that is where its work is.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::change::BranchPoint;
use crate::git::TreeId;
use crate::lab::GateResult;
use crate::lab::setup::SetupRecord;
use crate::reconcile::status::Status;

/// Where a task's work is done.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Placement {
    /// It becomes one of the others when the task is first worked on.
    #[default]
    Unstarted,
    Worktree(Box<Worktree>),
    InPlace(InPlace),
    Cluster(Box<ClusterTask>),
}

/// A worktree of the task's own, on a branch of its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub top: PathBuf,
    pub branch: String,
    /// The branch that it started from and that its pull request is for.
    pub base: String,
    pub point: BranchPoint,
    /// Paths that were brought in from the user's checkout, and are never committed.
    pub local: Vec<String>,
    /// The specs as they were copied in, when the base does not track them.
    pub spec_seed: Option<TreeId>,
    pub stage: Stage,
    pub stacked_on: Option<Stack>,
    /// What set-up last ran with. 0.1.0 kept no record.
    #[serde(default)]
    pub setup: Option<SetupRecord>,
    /// Set-up has begun since, or `retry` has asked for it, so that record says nothing of what is installed.
    #[serde(default)]
    pub is_setup_due: bool,
    /// How it failed then, if it was a repeat.
    #[serde(default)]
    pub setup_failure: Option<Box<GateResult>>,
}

/// How far a worktree is made. It goes back to an earlier stage when the worktree is lost.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// Whatever is at the path is half made, and may be wiped.
    #[default]
    Planned,
    /// It has its files, and needs its set-up.
    CheckedOut,
    Ready,
}

/// The unmerged task whose branch is this one's base.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stack {
    pub task: String,
    /// The base to go over to once that task is merged.
    pub base: String,
}

/// The user's own checkout.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct InPlace {
    pub top: PathBuf,
    /// A private commit of the tree that the task started with.
    pub point: BranchPoint,
}

/// A task whose loop runs in a pod, which has a state of its own. This is what is known of it here.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ClusterTask {
    /// The id of the last Job that ended, and what it reported.
    pub result: Option<(String, Status)>,
    /// What to show; `None` while a Job runs. It differs from the result if the task rests for a reason found here.
    pub shown: Option<Status>,
    /// Every `retry` and `approve` so far. The pod carries out each one once.
    pub steering: Vec<RemoteOrder>,
    /// The time of the last event that was taken over from the pod's log.
    pub logged_until: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RemoteOrder {
    pub id: String,
    pub order: Order,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Retry { hint: Option<String> },
    Approve { tree: TreeId },
}

impl Placement {
    pub fn is_started(&self) -> bool {
        !matches!(self, Self::Unstarted)
    }

    pub fn is_in_place(&self) -> bool {
        matches!(self, Self::InPlace(_))
    }

    pub fn worktree(&self) -> Option<&Worktree> {
        match self {
            Self::Worktree(worktree) => Some(worktree),
            _ => None,
        }
    }

    /// Its worktree, if that is on disk.
    pub fn existing_worktree(&self) -> Option<&Worktree> {
        self.worktree().filter(|worktree| worktree.top.exists())
    }

    /// The task's own branch, if it has a worktree.
    pub fn branch(&self) -> Option<&String> {
        self.worktree().map(|worktree| &worktree.branch)
    }

    /// The task that this one is stacked on.
    pub fn stack(&self) -> Option<&Stack> {
        self.worktree()?.stacked_on.as_ref()
    }

    pub fn cluster(&self) -> Option<&ClusterTask> {
        match self {
            Self::Cluster(task) => Some(task),
            _ => None,
        }
    }

    /// The top of the checkout that holds the work, if that is on this machine.
    pub fn top(&self) -> Option<&Path> {
        match self {
            Self::Worktree(worktree) => Some(&worktree.top),
            Self::InPlace(in_place) => Some(&in_place.top),
            Self::Unstarted | Self::Cluster(_) => None,
        }
    }

    pub fn point(&self) -> Option<&BranchPoint> {
        match self {
            Self::Worktree(worktree) => Some(&worktree.point),
            Self::InPlace(in_place) => Some(&in_place.point),
            Self::Unstarted | Self::Cluster(_) => None,
        }
    }

    /// The paths that are in the workspace and never in a commit.
    pub fn local_paths(&self) -> &[String] {
        self.worktree().map_or(&[], |worktree| &worktree.local)
    }
}

impl Worktree {
    /// The branch that the work ends up in.
    pub fn final_base(&self) -> &str {
        self.stacked_on
            .as_ref()
            .map_or(&self.base, |stack| &stack.base)
    }
}

impl Stack {
    /// Why a task that is stacked cannot land yet.
    pub fn has_to_land_first(&self) -> String {
        format!("it is stacked on {}, which has to land first", self.task)
    }
}

impl RemoteOrder {
    /// What a person is told until the order has reached the task.
    pub const NOTED: &str =
        "noted; the next `reconcile` or `watch` with --executor kubernetes takes it to the task";
}
