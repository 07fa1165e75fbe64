//! What `decide` can ask for. An action carries every choice, so that carrying it out takes none.

use std::fmt::{self, Display};
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::children::Wanted;
use super::state::{Account, Challenge, Merge, Reply};
use super::status::Entrant;
use crate::config::{Phase, PhaseName, Role, Work};
use crate::event::{Count, Event};
use crate::git::{CommitId, TreeId};
use crate::lab::Order;
use crate::outcome::{Outcome, Reason};
use crate::proof::{Approvals, Claims, Ruling, Unapproved};

/// The one thing to do next in a task.
#[derive(Debug, Clone)]
#[cfg_attr(test, derive(strum::IntoStaticStr, strum::VariantNames))]
pub enum Action {
    /// Choose the task's place. The `adopted` phases were completed in another checkout.
    Start {
        origin: Origin,
        adopted: Vec<PhaseName>,
    },
    /// Make the worktree's files: the last saved tree, unless a person has moved the branch since.
    CheckOut {
        /// A run was under way, so a move of the branch is not a person's.
        restores_branch: bool,
    },
    /// Bring in the `copy` files and run `post_create`.
    SetUp {
        /// It has run in this worktree before.
        is_repeat: bool,
    },
    /// Close the pull request, keep the work on a private ref, and remove the worktree.
    Discard,
    /// Clear the way for a discarded task to start again.
    Restart,
    /// Mend the link to a worktree that is gone, or choose a place to make it again.
    FindWorktree,
    /// Give the task's branch the name that `task.json` now has for it.
    RenameBranch {
        to: String,
    },
    /// Go over to the base that `task.json` now names.
    ChangeBase {
        to: String,
    },
    /// Start the private refs afresh, since commits of theirs are lost.
    ResetSnapshots,
    /// Save the workspace's tree, and take the world as it is for the new normal.
    Acknowledge {
        drift: Drift,
        head: HeadMove,
    },
    /// Run the gates.
    Evaluate(Box<Order>),
    /// Have the gates that failed run again, even on the same content.
    ForgetFailures,
    /// The gates pass, so a later failure gets check rounds again.
    EndEscalation,
    /// The tests in these files fail as they should, so they are protected from now on.
    AcceptTests(Vec<String>),
    /// Keep the tests that finish has written in these files. They are protected from now on.
    CloseChallenge {
        files: Vec<String>,
        ruling: Box<Ruling>,
    },
    /// Put these files back as they were before finish, for these faults. With no files, all that it has changed goes back.
    DropTests {
        files: Vec<String>,
        faults: Vec<String>,
    },
    Dispatch(Box<Dispatch>),
    /// Make these children, or bring their files up to date. Each has its name.
    Provide(Vec<(String, Wanted)>),
    /// Tell these children to give up. Their work is kept.
    Drop(Vec<String>),
    /// Run the tests of each of these attempts on the code of the others.
    Compare(Vec<String>),
    /// Begin to merge the children's work in.
    Gather(Box<Gathering>),
    /// Commit the verified tree, as a merge if one is given.
    Commit {
        tree: TreeId,
        merge: Option<Merge>,
        /// It takes the place of the last part's commit, which has this tree already, and only changes its trailers.
        amends: bool,
        timeout: Duration,
    },
    /// Take the branch's tip for the result. A draft completes no phase, and in place there is no commit.
    Deliver {
        phase: Option<PhaseName>,
        commit: Option<CommitId>,
    },
    Push {
        remote: String,
        commit: CommitId,
        timeout: Duration,
    },
    /// Open or update the pull request.
    Publish {
        remote: String,
        is_verified: bool,
    },
    /// Leave the commit unpublished, as `--no-push` asks.
    KeepLocal,
    /// Ask the remote, and the forge if there is a pull request, for news.
    Poll(Option<ForgeQuestion>),
    /// Take an approving review of the commit for an approval of this.
    AcceptReview(Awaited),
    /// Claim the task on the remote, so that no other clone works on it.
    Claim {
        /// A person asks, so a clone that only waits for reviews gives way.
        overrides_idle: bool,
    },
    /// Tell the reviewers what has come of their feedback.
    Reply(Reply),
    /// Go over to this tip of the base, which lacks commits that the branch point has.
    FollowRewrittenBase(CommitId),
    /// Begin to merge this commit of the base into the branch.
    BeginBaseMerge {
        commit: CommitId,
        /// It may mend what the task has failed on, so the counts are reset.
        starts_afresh: bool,
    },
    /// Go over to the real base, since the task that this one is stacked on has been merged.
    Unstack,
    /// Put the result of the merge that was begun into the workspace.
    ApplyMerge(Merge),
    /// Record that the base holds the delivered commit.
    Complete,
    /// The rest is for the cluster's executor.
    Delegate,
    Wait {
        until: Timestamp,
        why: String,
    },
    Stop(Stop),
}

/// What a task takes over from its children.
#[derive(Debug, Clone, Default)]
pub struct Gathering {
    /// `None` if the workspace has their work already.
    pub merge: Option<Merge>,
    /// Empty while some are still at work.
    pub children: Vec<String>,
    /// The phases that count as complete from now on, and no others.
    pub done: Vec<PhaseName>,
    pub claims: Claims,
    /// That of the attempt which has won.
    pub challenge: Option<Challenge>,
    pub approvals: Approvals,
    pub accounts: Vec<Account>,
    pub was_confined: Option<bool>,
    pub subject: Option<String>,
    pub race: Vec<Entrant>,
}

/// What a task starts from.
#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    /// The user's checkout as it is.
    InPlace,
    Base,
    /// This tip of the base, which holds all of the task's dependencies.
    Tip(CommitId),
    /// The branch of this task, which has converged.
    Stacked {
        task: String,
        branch: String,
    },
}

/// Why the world differs from what was last seen.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Drift {
    /// Something of ours ran, as its intent says.
    OwnRun,
    Documents,
    Gates,
    Code,
    /// Nothing differs, but no snapshot holds the tree.
    Unsaved,
}

/// What becomes of the branch's tip when the workspace is acknowledged.
#[derive(Debug, Clone, PartialEq)]
pub enum HeadMove {
    /// It is where it was, or at a commit of ours that has the verified tree.
    Keep(CommitId),
    /// A person moved it here. Their commit may bring in some of the base.
    Adopt(CommitId),
    /// It goes back to where it was, and the files stay. The text tells the user why, unless it is our own commit that is
    /// taken back.
    Restore(Option<String>),
    /// In place an agent moved it here, and it is not ours to put back.
    MovedByRun(CommitId),
}

/// What to ask about a pull request, beside whether it is open.
#[derive(Debug, Clone)]
pub struct ForgeQuestion {
    pub number: u64,
    /// Its head.
    pub commit: CommitId,
    pub wants_comments: bool,
    /// The logs of the failing checks are wanted, as feedback.
    pub wants_failures: bool,
}

/// The task has come to rest.
#[derive(Debug, Clone, PartialEq)]
pub struct Stop {
    pub outcome: Outcome,
    /// What `approve` would accept.
    pub awaited: Option<Awaited>,
}

/// Something that waits for a person's approval, in a workspace that holds `tree`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Awaited {
    Phase {
        tree: TreeId,
        phase: PhaseName,
    },
    ProtectedFiles {
        tree: TreeId,
        #[serde(flatten)]
        what: Unapproved,
    },
    /// An edit to our configuration, as a diff or in words.
    Configuration {
        tree: TreeId,
        diff: String,
    },
}

impl From<Order> for Action {
    fn from(order: Order) -> Self {
        Self::Evaluate(Box::new(order))
    }
}

impl Action {
    pub fn stop(reason: Reason, message: impl Into<String>) -> Self {
        Self::Stop(Stop {
            outcome: Outcome::new(reason, message),
            awaited: None,
        })
    }
}

impl Awaited {
    pub fn tree(&self) -> &TreeId {
        let (Self::Phase { tree, .. }
        | Self::ProtectedFiles { tree, .. }
        | Self::Configuration { tree, .. }) = self;
        tree
    }
}

impl Display for Awaited {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Phase { phase, tree } => write!(f, "tree {} for {phase}", tree.short()),
            Self::Configuration { .. } => f.write_str("the change to the configuration"),
            Self::ProtectedFiles { what, .. } if what.changes.is_empty() => {
                f.write_str(if what.digests.is_empty() {
                    "the loss of those tests"
                } else {
                    "those files"
                })
            }
            Self::ProtectedFiles { what, .. } => {
                let paths: Vec<&str> = what.changes.iter().map(|file| file.path.as_str()).collect();
                write!(f, "the change to {}", paths.join(", "))
            }
        }
    }
}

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
    Held,
    /// Write again the lines of a reply that could not be read.
    Reword,
    /// Mend those tests of the challenge that fail for a reason of their own.
    Rewrite,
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
            Purpose::Phase | Purpose::Held | Purpose::Reword | Purpose::Rewrite => &self.phase.name,
            Purpose::Debug => "debug",
            Purpose::Resolve => "resolve",
            Purpose::Feedback => "feedback",
        }
    }

    /// The event with which it starts. `runner` names what runs it.
    pub fn started(&self, runner: String) -> Event {
        let count = (!matches!(
            self.purpose,
            Purpose::Held | Purpose::Reword | Purpose::Rewrite
        ))
        .then_some(self.count);
        Event::RunStarted {
            phase: self.label().to_owned(),
            round: self.round_text(),
            runner,
            count,
        }
    }

    fn round_text(&self) -> String {
        match self.purpose {
            Purpose::Held => "protected files".to_owned(),
            Purpose::Reword => "unreadable reply".to_owned(),
            Purpose::Rewrite => "faulty tests".to_owned(),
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
