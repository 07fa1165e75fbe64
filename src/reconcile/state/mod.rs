//! What the controller remembers about a task: all that cannot be observed again.
//!
//! The fields are grouped by how long they last, so that a reset is one assignment. Only `State::apply` writes them.

mod delivery;
mod placement;

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use super::status::{CheckState, Review};
use super::status::{Condition, Entrant, Run};
use crate::agent::provider::Faults;
use crate::agent::reply::Word;
use crate::agent::{Conversation, Usage};
pub use crate::change::BranchPoint;
use crate::config::{PhaseName, ProofLevel, Role, Strictness};
use crate::git::{CommitId, TreeId};
use crate::outcome::Outcome;
use crate::project::Task;
use crate::proof::{Approvals, Claims, CriterionRow, HunkRow, Reach, Strength};
pub use delivery::{Delivery, Feedback, HookRefusal, Landing, Merge, Occasion, Progress, Reply};
pub use placement::{ClusterTask, InPlace, Order, Placement, RemoteOrder, Stack, Stage, Worktree};

/// How many runs the history lists.
pub const KEPT_RUNS: usize = 40;

/// The text of each file that configures a task, by path.
pub type ConfigurationFiles = BTreeMap<String, String>;

/// All that is remembered of one task, as `state.json` holds it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    /// Where the work happens. It lasts for the task's life.
    pub placement: Placement,
    /// The world as it was last acknowledged. Any difference from it is drift.
    pub seen: Seen,
    /// Recorded before anything of ours may change the workspace, and cleared when the change is acknowledged. A change
    /// with no intent is a person's.
    pub intent: Option<Intent>,
    /// Lasts until the task's documents change.
    pub generation: Generation,
    /// Lasts until the documents, the gates or the code are changed from outside, or until `retry`.
    pub attempts: Attempts,
    /// How many times in a row `attempts` was reset while the task was being worked on. Past `limits.iterations`
    /// the task stalls. Converging, `retry` and an edit between two commands clear it.
    pub resets: u32,
    /// The way from a verified commit to its merge.
    pub delivery: Delivery,
    /// What a person has accepted, or has yet to look at. Each field is about one content, and lasts as long as that.
    pub approvals: Oversight,
    /// What agents have claimed of the criteria. Each claim lasts as long as the text of its criterion.
    pub claims: Claims,
    /// The tests that the `test` role has written.
    pub first_tests: Option<WrittenTests>,
    /// The subject that an agent has proposed for the task's first commit.
    pub subject: Option<String>,
    /// Its parts or attempts.
    pub family: Family,
    /// What `revise` has asked for, until the generation that it starts.
    pub revision: Option<String>,
    /// A person has given the task up. Only a restart ends that.
    pub discard: Option<Discard>,
    /// When this clone's claim on the remote runs out, if it has one.
    pub claimed_until: Option<Timestamp>,
    /// Lasts until the next command starts.
    pub command: Command,
    /// The record of the task's life, which no reset touches.
    pub history: History,
}

/// These `files`, as `tree` has them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WrittenTests {
    pub tree: TreeId,
    pub files: BTreeSet<String>,
    /// How they failed before there was any code for them.
    #[serde(default)]
    pub failures: String,
}

/// How far finish has come in trying to break the change. What it has said is among the claims.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Challenge {
    pub phase: PhaseName,
    /// The tree that it began on.
    pub before: TreeId,
    /// Its tests, once it is closed.
    pub kept: Option<WrittenTests>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Discard {
    /// Its pull request is closed and its worktree gone.
    pub is_done: bool,
    /// The ref that holds its work.
    pub kept: Option<String>,
    /// It is to begin again.
    pub restarts: bool,
}

/// The world as it was last acknowledged.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Seen {
    /// A digest of the task's documents.
    pub documents: String,
    /// For each criterion's key, a digest of its code and quotations. Only there does white space count.
    #[serde(default)]
    pub literals: BTreeMap<String, String>,
    /// A digest of the gates' definitions.
    pub gates: String,
    /// The workspace's fingerprint.
    pub tree: TreeId,
    /// The tip of the task's branch; in place, the checkout's HEAD.
    pub head: CommitId,
}

impl Seen {
    /// The criteria that have the same key in `literals`, and other white space in their code or quotations.
    pub fn respaced<'a>(
        &self,
        literals: &'a BTreeMap<String, String>,
    ) -> impl Iterator<Item = &'a String> {
        literals
            .iter()
            .filter(|(key, now)| self.literals.get(*key).is_some_and(|before| before != *now))
            .map(|(key, _)| key)
    }
}

/// What of ours may be changing the workspace.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "a task has one at most")]
pub enum Intent {
    /// Set-up, gates or a merge.
    Tool,
    /// An agent or a phase's command. Until it has ended, `refund` holds the counts from before it; so a later command
    /// that finds a refund here knows that the controller was killed during the run.
    Run { refund: Option<Counts> },
    /// A commit, which may stay on the branch only if it has this tree.
    Commit { tree: TreeId },
}

/// The work on one version of the task's documents.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Generation {
    /// From 1; it is 0 until the task is started.
    pub number: u32,
    /// The phases that are complete.
    pub done: BTreeSet<PhaseName>,
    /// The tree that a person approved for each phase with `approval: true`.
    pub approved_trees: BTreeMap<PhaseName, TreeId>,
    /// With no gates: the tree for which the agent gave every completion marker.
    pub marked: Option<TreeId>,
    /// What the latest `retry` said with `-m`, for the agents.
    pub hint: Option<String>,
    /// What an agent had asked, if `hint` answers that.
    pub question: Option<String>,
    /// It has come to a verified result, at least once.
    pub has_converged: bool,
    /// A person has ruled on a test that an agent disputed.
    pub has_ruling: bool,
    /// The subject that an agent has proposed for its commit.
    pub subject: Option<String>,
    /// The tree that an earlier generation left.
    pub start: Option<TreeId>,
    /// The tests of its `test` role have been accepted.
    pub has_tests: bool,
    /// From the start of finish on, if that has criteria to try to break.
    pub challenge: Option<Challenge>,
    /// What the agents said at the end of the latest runs, oldest first.
    pub accounts: Vec<Account>,
    /// Tests that have been seen to fail, so that it is noticed if one of them goes away.
    pub failed_tests: BTreeSet<String>,
    /// After `revise`: the tree that was to be changed.
    pub revised_tree: Option<TreeId>,
    /// After `revise`: implement's conversation with its label, until a run has taken it up.
    pub continued: Option<(String, Conversation)>,
}

/// An agent's last message in a run. It is only its word.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Account {
    /// The label of the run.
    pub phase: String,
    pub role: Role,
    /// What the run was to mend.
    pub failure: Option<String>,
    pub text: String,
}

/// What a person has accepted in the task, or has yet to look at.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Oversight {
    #[serde(flatten)]
    pub given: Approvals,
    /// No commit's trailers name the latest approval yet.
    pub is_unrecorded: bool,
    /// What the agent said, in this generation, when it was told to restore protected files or explain.
    pub explanation: Option<String>,
    /// In place: the configuration from before an agent's run, until it is seen to be unchanged or is approved.
    pub guarded: Option<ConfigurationFiles>,
    /// What the configuration demanded before an agent's run, until it is seen to be no weaker or is approved.
    pub strictness: Option<Demands>,
    /// The watcher found a person's edit in the workspace, and they have not handed the task back since.
    pub is_hand_edited: bool,
    /// The tree that `resume` handed back.
    pub handed_back: Option<TreeId>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Demands {
    /// Of every task.
    pub project: Strictness,
    /// Of this one, with its own file.
    pub task: Strictness,
}

/// What has happened in the latest command. `status` goes by it, so that it says what that command said.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Command {
    /// The fault of the machine that ended it.
    pub blocked: Option<Outcome>,
    /// The providers' faults in a row.
    pub faults: Faults,
    /// It left the commit unpublished on purpose.
    pub kept_local: bool,
    /// Who holds the task in another clone, if that is what ended it.
    pub held_by: Option<String>,
    /// It holds the task's claim, or needs none.
    #[serde(skip)]
    pub has_claimed: bool,
    /// It has tried to post the reply, which is done once.
    #[serde(skip)]
    pub has_replied: bool,
    /// It has asked the remote for news, which is done once.
    #[serde(skip)]
    pub has_polled: bool,
    /// It has run the gates on the branch point, so their failure there is no mere stored one.
    #[serde(skip)]
    pub has_tried_base: bool,
    /// It has merged the base in, which `--sync` asks for once.
    #[serde(skip)]
    pub has_merged_base: bool,
    /// It has acknowledged the workspace or recorded an intent. Before that, whatever it finds (an edit, an open run, a
    /// lost snapshot) dates from before it; after that, it has happened during it. Never stored, for that reason.
    #[serde(skip)]
    pub has_begun_work: bool,
    /// How many times it found someone else's commits on the remote branch.
    #[serde(skip)]
    pub overtaken: u32,
}

impl State {
    pub fn is_done(&self, phase: &str) -> bool {
        self.generation.done.contains(phase)
    }

    /// Whether finish has begun its challenge, and its tests have yet to be kept or dropped.
    pub fn is_challenge_open(&self) -> bool {
        matches!(
            self.generation.challenge,
            Some(Challenge { kept: None, .. })
        )
    }

    /// The tests of the challenge, once it is closed, if it has any.
    pub fn challenge_tests(&self) -> Option<&WrittenTests> {
        let kept = self.generation.challenge.as_ref()?.kept.as_ref();
        kept.filter(|tests| !tests.files.is_empty())
    }

    pub fn counts(&self) -> &Counts {
        &self.attempts.counts
    }

    /// How many runs `phase` has had on the current ladder.
    pub fn attempts_of(&self, phase: &str) -> u32 {
        let attempts = &self.counts().ladder.attempts;
        attempts.get(phase).copied().unwrap_or(0)
    }

    /// How many it has had in the task's life.
    pub fn rounds_of(&self, phase: &str) -> u32 {
        let earlier = self.counts().earlier.get(phase).copied().unwrap_or(0);
        earlier.saturating_add(self.attempts_of(phase))
    }

    /// The conversation that a run of `agent` under `label` may resume.
    pub fn conversation_for(&self, label: &str, agent: Option<&str>) -> Option<&Conversation> {
        let conversation = match &self.generation.continued {
            Some((its_label, conversation)) if its_label == label => Some(conversation),
            _ => self.attempts.conversations.get(label),
        };
        conversation.filter(|old| Some(old.agent.as_str()) == agent)
    }

    /// The ref that holds its work, once it has been discarded.
    pub fn discarded_work(&self) -> Option<&String> {
        self.discard.as_ref()?.kept.as_ref()
    }

    /// Whether all its work was done in another clone, which then keeps its books.
    pub fn is_from_elsewhere(&self) -> bool {
        self.history.runs.is_empty() && self.history.is_from_remote
    }

    pub fn total_usage(&self) -> Usage {
        self.history
            .usage
            .values()
            .fold(Usage::default(), |total, usage| total + *usage)
    }

    pub fn next_run_number(&self) -> u32 {
        self.history
            .runs
            .last()
            .map_or(1, |run| run.number.saturating_add(1))
    }

    /// The branch point's tree, and the workspace's as it was last seen. `None` if it has no code on this machine.
    pub fn change(&self) -> Option<(&TreeId, &TreeId)> {
        let point = &self.placement.point()?.tree;
        let seen = Some(&self.seen.tree).filter(|tree| !tree.is_empty());
        Some((point, seen.unwrap_or(point)))
    }

    /// How many runs it has had since a person asked for it to be landed.
    pub fn runs_while_landing(&self) -> u32 {
        match &self.delivery.landing {
            Some(landing) => self.next_run_number().saturating_sub(landing.next_run),
            None => 0,
        }
    }

    /// Whether it or its children have had runs, and each was in a sandbox.
    pub fn was_confined(&self) -> bool {
        let latest = self.history.runs.last();
        let own = latest.map(|run| run.number == self.history.confined_runs);
        own.into_iter().chain(self.family.was_confined).min() == Some(true)
    }

    /// The latest run, if it was stopped or killed before it could say what it had used.
    pub fn unaccounted_run(&self) -> Option<&Run> {
        let run = self.history.runs.last()?;
        let was_cut_short = matches!(run.ending.as_deref(), None | Some("interrupted"));
        (was_cut_short && run.usage == Usage::default()).then_some(run)
    }

    /// Whether an agent or a phase's command may have changed the workspace since it was last acknowledged.
    pub fn is_after_run(&self) -> bool {
        matches!(self.intent, Some(Intent::Run { .. }))
    }
}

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
    #[serde(rename = "challenges")]
    pub holds: u32,
    /// Rounds in which finish was asked to mend its own tests.
    pub rewrites: u32,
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

/// The record of a task's life, which no reset touches.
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
    pub reach: Reach,
    pub mutants: Strength,
    /// The first of the hunks that nothing explains.
    pub hunks: Vec<HunkRow>,
    pub unproven: Vec<String>,
    pub entries: Vec<crate::proof::Entry>,
}

/// What a task remembers of its parts or attempts. Each of those is a task with a state of its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Family {
    /// The name of each child, with its part's slug or its agent. It is recorded before the child is made.
    pub made: Vec<(String, String)>,
    /// A digest of what the task asked for beside its criteria, when its first child was made.
    pub goal: Option<String>,
    /// The children from before a restart. Their names stay taken, and what they spent stays spent.
    pub past: Vec<String>,
    /// The children that it has begun to give up. That is seen through after a crash, even if they are wanted again.
    pub dropping: Vec<String>,
    /// The children that it has told to give up.
    pub dropped: BTreeSet<String>,
    /// The children's commit that was last merged into the workspace.
    pub taken: Option<CommitId>,
    /// The children whose work it has taken for all that there is. It is empty while any is at work.
    pub gathered: Vec<String>,
    /// Whether all runs of the `gathered` children were in a sandbox. `None` if there are none.
    pub was_confined: Option<bool>,
    /// Of the tests of all attempts, how many each passes and how many there are, by its commit.
    pub scores: BTreeMap<CommitId, (usize, usize)>,
    /// The keys of the criteria in which each attempt fails the challenge of another, by its commit.
    pub broken: BTreeMap<CommitId, BTreeSet<String>>,
    /// How the race ended.
    pub race: Vec<Entrant>,
    /// The agent whose attempt a person wants.
    pub picked: Option<String>,
}

impl Family {
    pub fn is_at_work(&self) -> bool {
        !self.made.is_empty() && self.gathered.is_empty()
    }

    pub fn winner(&self) -> Option<&Entrant> {
        self.race.iter().find(|entrant| entrant.chosen)
    }

    /// Every child that it has ever had.
    pub fn all(&self) -> impl Iterator<Item = &String> {
        self.past
            .iter()
            .chain(self.made.iter().map(|child| &child.0))
    }

    /// The branch that the children of `task` start from, and that parts land on.
    pub fn branch(&self, task: &str) -> String {
        let branch = Task::branch_for(task);
        match self.past.len() {
            0 => format!("{branch}+parts"),
            count => format!("{branch}+parts-{count}"),
        }
    }
}
