//! What has happened, as actions and people report it. A fact says nothing about what follows from it: `apply` does.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::action::{Awaited, Dispatch, Drift, Gathering};
use super::state::{
    BranchPoint, ConfigurationFiles, Demands, Feedback, HookRefusal, Intent, Placement,
    RemoteOrder, Reported, Review, Seen, Snapshot, Stage, WrittenTests,
};
use super::status::Status;
use crate::agent::{self, Usage};
use crate::config::{Backoff, PhaseName};
use crate::forge::PullRequest;
use crate::git::{CommitId, FileChange, TreeId};
use crate::lab::GateResult;
use crate::lab::setup::SetupRecord;
use crate::outcome::Outcome;
use crate::proof::{Claims, Reply, Ruling};

/// Something that has happened. An action returns one, and `State::apply` says what it means.
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Fact {
    /// A `reconcile`, or one of the watcher's looks, has begun.
    CommandStarted {
        unattended: bool,
    },
    /// Something other than a run is about to change the workspace.
    Intended(Intent),
    /// The machine failed an action.
    Failed(Outcome),
    /// An action was stopped, or could not be carried out for a reason that ends the command.
    Interrupted,
    /// A pause is over.
    Waited,
    /// A turn has been decided.
    Reported(Reported),
    Stopped(Outcome),
    /// The journal has its entry for this generation.
    Journaled,
    Steered(Steering),
    Workspace(WorkspaceFact),
    Run(RunFact),
    Delivery(DeliveryFact),
    Cluster(ClusterFact),
    Family(FamilyFact),
}

/// What has happened to a task's parts or attempts.
pub enum FamilyFact {
    /// Children are about to be made or changed. Each has its name and its slug.
    Planned(Vec<(String, String)>),
    /// With a digest of what the task asks for beside its criteria.
    Provided(String),
    /// Children are about to be given up.
    Dropping(Vec<String>),
    Dropped,
    Compared {
        /// How many tests each commit passes, of how many.
        scores: BTreeMap<CommitId, (usize, usize)>,
        /// The keys of the criteria in which each fails the challenge of another.
        broken: BTreeMap<CommitId, BTreeSet<String>>,
    },
    Gathered(Box<Gathering>),
}

/// What a person has asked for. It is written down for the process that holds the task, if there is one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Steering {
    Retry {
        hint: Option<String>,
        /// The phases have changed nothing, so they are to run again.
        from_the_start: bool,
    },
    Approve(Awaited),
    /// They hand the task back with this tree.
    Resume(Option<TreeId>),
    /// They allow this commit to be landed.
    ApproveLanding(CommitId),
    /// They have checked the criteria with these keys on this tree, and may allow its commit to be landed.
    Settle {
        tree: TreeId,
        criteria: Vec<String>,
        /// The keys of the entries, of what is not proven, that they accept too.
        #[serde(default)]
        accepted: Vec<String>,
        lands: Option<CommitId>,
    },
    /// They have read the entries with these keys, of what is not proven, and accept them.
    Accept(Vec<String>),
    /// The next change to the documents is this request.
    Revise(String),
    /// They want the attempt of this agent.
    Pick(String),
    Discard,
    /// For a task that is discarded.
    Restart,
    /// For a task in a cluster.
    Forward(RemoteOrder),
}

/// What has happened to a task's workspace, or was found in it.
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum WorkspaceFact {
    Started {
        placement: Box<Placement>,
        seen: Seen,
        adopted: Vec<PhaseName>,
        /// The phases that it does not need.
        spared: Vec<PhaseName>,
        /// `task.json` names a commit or a pull request.
        names_delivery: bool,
        /// What the commits of another checkout claim.
        claims: Claims,
        /// For an attempt: the tests that all share, and the snapshot that holds them.
        shared_tests: Option<(WrittenTests, Snapshot)>,
    },
    CheckedOut {
        head: CommitId,
    },
    SetUpBegun,
    SetUp {
        spec_seed: Option<TreeId>,
        record: SetupRecord,
        /// The paths that it has brought in from the user's checkout.
        local: Vec<String>,
        /// The first command that failed, in a repeat.
        failure: Option<Box<GateResult>>,
    },
    /// In place, the gates have rewritten files before any agent ran, and left this.
    BaselineRewrote(BranchPoint),
    /// With whether a failure that was stored has turned out not to last.
    BaselineRan {
        is_mended: bool,
    },
    FailuresForgotten,
    /// With the ref that holds the work.
    Discarded {
        kept: Option<String>,
    },
    Restarted,
    /// The worktree is, or is to be made, here.
    WorktreeFound {
        top: PathBuf,
        stage: Stage,
    },
    BranchRenamed(String),
    BaseChanged(String),
    /// In place, the branch point may have had to be made again.
    SnapshotsReset {
        point: Option<BranchPoint>,
    },
    Acknowledged(Acknowledged),
    /// With the files that the gates kept rewriting, if they never settled.
    Evaluated {
        restless: Option<Vec<String>>,
        /// The first of the tests that failed in the workspace.
        failed_tests: Vec<String>,
    },
    EscalationEnded,
    /// Finish has written the tests in these files, and they are fit to be kept.
    ChallengeClosed {
        files: Vec<String>,
        ruling: Box<Ruling>,
    },
    /// Some of them were taken out, for these faults.
    TestsDropped(Vec<String>),
    /// The `test` role has written these files, and they fail as they should.
    TestsAccepted {
        files: Vec<String>,
        failures: String,
    },
}

pub struct Acknowledged {
    pub drift: Drift,
    pub now: Seen,
    pub snapshot: Snapshot,
    /// Where a person's commit, or a run's merge, has moved the branch point to.
    pub point: Option<BranchPoint>,
    /// The commit of the base that a run has merged into the files, and that the branch lacks.
    pub merged: Option<CommitId>,
    pub unattended: bool,
    /// The keys of the follow-ups that the documents now have.
    pub follow_ups: Vec<String>,
}

/// What has happened to a run of an agent, or of a phase's command.
pub enum RunFact {
    Started {
        dispatch: Box<Dispatch>,
        at: Timestamp,
        is_confined: bool,
        /// In place, where the agent can reach it.
        configuration: Option<ConfigurationFiles>,
        strictness: Option<Box<Demands>>,
        /// If the run is to challenge the change: the tests that this has so far.
        challenged: Option<BTreeSet<String>>,
    },
    Ended(Box<RunEnded>),
    /// The latest run was stopped at this time.
    Stopped(Timestamp),
    /// What the latest run had used when it was stopped or killed.
    CutShort(Usage),
    /// Research or plan has used this much for the task.
    Used {
        label: String,
        usage: Usage,
    },
    /// Other tasks have met their providers' limits.
    PausesShared(agent::provider::Faults),
}

pub struct RunEnded {
    pub dispatch: Dispatch,
    pub outcome: agent::RunResult,
    /// Its last message, taken apart.
    pub reply: Reply,
    /// The tree that it left, if it gave every completion marker.
    pub marked: Option<TreeId>,
    pub disk_is_full: bool,
    pub at: Timestamp,
    /// For the pause after a provider's fault.
    pub backoff: Backoff,
    pub jitter_seed: u64,
}

/// What has happened to a task's commit on its way to the base.
pub enum DeliveryFact {
    /// `git commit` has run. What it made is observed afterwards, since a hook may have changed it.
    CommitRan,
    Refused(HookRefusal),
    /// The branch's tip holds the verified tree.
    Delivered {
        phase: Option<PhaseName>,
        commit: Option<CommitId>,
    },
    Pushed(CommitId),
    /// The remote branch has a commit that the task's branch lacks.
    PushRejected(RemoteCommit),
    Published {
        pull_request: Option<PullRequest>,
        is_verified: bool,
    },
    KeptLocal,
    Polled(News),
    Claimed(Claimed),
    /// The claim now lasts until then, or has been given up.
    ClaimKept(Option<Timestamp>),
    Replied {
        is_posted: bool,
    },
    BaseRewritten(BranchPoint),
    /// A person has asked for it to be landed.
    LandingBegun,
    /// They have read what an agent changed on the way.
    RepairAccepted,
    /// They know how it went. With why it was refused, if only a person can mend that.
    LandingEnded(Option<String>),
    /// Checks of the delivered commit may appear until then.
    ChecksAwaited(Timestamp),
    Queued,
    /// `land` has put it on the base, as this commit.
    Landed(CommitId),
    BaseMoved {
        commit: CommitId,
        starts_afresh: bool,
    },
    /// With the tip of the real base that holds the task below, if one does yet.
    Unstacked(Option<BranchPoint>),
    MergeApplied(AppliedMerge),
    Merged,
}

pub enum Claimed {
    Held(Timestamp),
    ByOther {
        who: String,
        message: String,
    },
    /// There is no remote, or it takes no claims.
    Needless,
}

/// The tip of the task's branch on the remote.
pub struct RemoteCommit {
    pub commit: CommitId,
    /// Such as `origin/trellis/login`.
    pub from: String,
    /// The commit that was pushed from here, if a person has rewritten the branch so that it lacks that.
    pub replaces: Option<CommitId>,
}

/// What the remote and the forge said, as far as they could be asked.
#[derive(Default)]
pub struct News {
    pub pull_request: Option<PullRequestNews>,
    /// The remote branch's tip, if it is not as the task knows it.
    pub remote_branch: Option<RemoteCommit>,
}

pub enum PullRequestNews {
    Open {
        review: Review,
        feedback: Option<Feedback>,
        /// Of the comments and commits that have been dealt with by this.
        ids: Vec<String>,
    },
    Closed,
    Merged(Option<CommitId>),
}

pub struct AppliedMerge {
    pub conflicts: Vec<String>,
    /// The branch has simply moved on to that commit, so there is no merge to commit.
    pub is_fast_forward: bool,
    pub point: BranchPoint,
    /// What the other side has changed, leaving out the commits that have been in this workspace.
    pub their_changes: Vec<FileChange>,
}

/// What has happened to a task whose loop runs in a pod.
pub enum ClusterFact {
    /// A Job is under way.
    #[cfg(feature = "kubernetes")]
    Running,
    /// The pod's events up to this time have been passed on.
    #[cfg(feature = "kubernetes")]
    Logged(Timestamp),
    /// The Job with this id has ended, and reported this.
    #[cfg(feature = "kubernetes")]
    Ended(String, Box<Status>),
    /// The task rests for a reason that was found here.
    Rested(Box<Status>),
}

impl WorkspaceFact {
    /// Gates have run, with nothing to report but their stored results.
    pub const EVALUATED: Self = Self::Evaluated {
        restless: None,
        failed_tests: Vec::new(),
    };
}

impl Steering {
    /// What the task's history says of it.
    pub fn note(&self) -> Option<String> {
        Some(match self {
            Self::Retry {
                hint: Some(hint), ..
            } => format!("retry: {hint}"),
            Self::Retry { hint: None, .. } => "retry".to_owned(),
            Self::Approve(awaited) => format!("approved {awaited}"),
            Self::ApproveLanding(commit) => format!("approved {} for landing", commit.short()),
            Self::Settle { criteria, .. } if criteria.is_empty() => {
                "accepted all that is not proven".to_owned()
            }
            Self::Settle { criteria, .. } => format!("approved {} of the criteria", criteria.len()),
            Self::Accept(keys) => format!("accepted {} of what is not proven", keys.len()),
            Self::Revise(request) => format!("revise: {}", crate::text::one_line(request, 200)),
            Self::Pick(agent) => format!("picked the attempt of {agent}"),
            Self::Resume(_) | Self::Forward(_) | Self::Discard | Self::Restart => return None,
        })
    }
}

impl From<WorkspaceFact> for Fact {
    fn from(fact: WorkspaceFact) -> Self {
        Self::Workspace(fact)
    }
}

impl From<DeliveryFact> for Fact {
    fn from(fact: DeliveryFact) -> Self {
        Self::Delivery(fact)
    }
}
