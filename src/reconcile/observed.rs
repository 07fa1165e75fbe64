//! What one turn found, as plain data. `observe` fills it in from the disk, and the simulation from its model.

use std::collections::BTreeSet;

use super::state::{BranchPoint, ConfigurationFiles, Demands, State};
use crate::agent::Usage;
use crate::change::Change;
use crate::config::{Config, Strictness};
use crate::git::{CommitId, Head, TreeId};
use crate::lab::{Order, Report, test_of};
use crate::outcome::Outcome;
use crate::proof::{Circumstances, Results, Verdict};

/// How a task and its surroundings are, in one turn. None of it is remembered.
#[derive(Debug, Clone, Default)]
pub struct Observed {
    /// The tasks that one which has not started depends on.
    pub dependencies: Dependencies,
    /// The other task whose branch this one's `task.json` names.
    pub branch_owner: Option<String>,
    /// What another clone has done for a task that has not started here.
    pub elsewhere: Option<Elsewhere>,
    /// With `limits.daily_usd`: what all tasks have spent in 24 hours, each with when it stops counting.
    pub costs_of_the_day: Vec<(jiff::Timestamp, f64)>,
    /// What is started now runs in a sandbox.
    pub is_confined: bool,
    /// Why a sandbox is asked for and none can start, with the remedy.
    pub sandbox_fault: Option<String>,
    /// The base holds the delivered commit.
    pub is_merged: bool,
    /// Commits of the private refs are no longer in the repository.
    pub has_lost_snapshots: bool,
    /// The task's worktree is there, whether or not it is set up.
    pub has_worktree: bool,
    /// `None` until there is a workspace that is ready.
    pub workspace: Option<ObservedWorkspace>,
    /// In place: the files that configure the task.
    pub configuration: Option<ConfigurationFiles>,
    /// What the configuration on disk demands.
    pub strictness: Option<Demands>,
    /// The other tasks with a run that is not yet accounted for, and what the project demanded before it.
    pub guarded_by_others: Vec<(String, Strictness)>,
    /// Its parts or attempts, in the order in which they were made.
    pub children: Vec<Child>,
    /// What the other tasks of its family have used. One budget covers them all.
    pub usage_of_kin: Usage,
}

/// A part or an attempt, as its owner sees it.
#[derive(Debug, Clone, Default)]
pub struct Child {
    pub name: String,
    /// Its part's slug, or its agent.
    pub slug: String,
    /// That of the files which it was given. Empty if it has yet to be made.
    pub digest: String,
    pub is_archived: bool,
    pub is_running: bool,
    /// A request waits for its next turn.
    pub has_mail: bool,
    pub state: State,
}

/// The branch that the parts land on, if the workspace's lacks its tip.
#[derive(Debug, Clone)]
pub struct LandedParts {
    pub tip: CommitId,
    pub is_fast_forward: bool,
}

/// What another clone has done with this task.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Elsewhere {
    /// Its branch is on the remote.
    Open,
    Merged,
}

#[derive(Debug, Clone, Default)]
pub struct Dependencies {
    pub base: String,
    /// Where the base is, the preferred one first.
    pub tips: Vec<CommitId>,
    pub tasks: Vec<Dependency>,
}

#[derive(Debug, Clone, Default)]
pub struct Dependency {
    pub name: String,
    /// Its `task.json` says that it is completed.
    pub is_marked_completed: bool,
    pub is_archived: bool,
    pub is_discarded: bool,
    pub is_in_place: bool,
    /// Its own loop has seen it merged.
    pub is_merged: bool,
    pub has_converged: bool,
    pub branch: Option<String>,
    /// The tips of the base that hold its commit. `None` if it has delivered none.
    pub held_by: Option<Vec<CommitId>>,
}

/// The checkout in which a task is worked on: its change, the verdict on that, and how it stands to its base.
#[derive(Debug, Clone)]
pub struct ObservedWorkspace {
    /// The fingerprint.
    pub tree: TreeId,
    pub head: Option<Head>,
    pub change: Change,
    pub circumstances: Circumstances,
    /// The stored results of the experiments on the change.
    pub results: Results,
    /// What `judge` makes of them. It comes with them, since it is `judge` that says which results to look for.
    pub verdict: Verdict,
    /// The tip of the base if the branch lacks it. It is looked for only where it may matter.
    pub newer_base: Option<NewerBase>,
    /// The set-up commands or a dependency manifest differ from when set-up ran.
    pub is_setup_stale: bool,
    /// A file that a merge left in conflict still has its markers.
    pub has_conflict_markers: bool,
    /// The branch does not hold the commit that is being merged in.
    pub lacks_incoming: bool,
    /// Where to push, once there is something to.
    pub remote: Option<String>,
    /// How many commits of the user's base the branch holds and the remote lacks.
    pub unpushed: usize,
    /// The tip of the base, if the delivered commit lacks it.
    pub moved_base: Option<MovedBase>,
    /// The task that this one is stacked on has been merged.
    pub is_stack_merged: bool,
    pub landed_parts: Option<LandedParts>,
    /// How many lines each attempt that has converged changes, by its commit.
    pub sizes: std::collections::BTreeMap<CommitId, usize>,
}

/// The tip of the base, where the delivered commit lacks it.
#[derive(Debug, Clone)]
pub struct MovedBase {
    pub tip: CommitId,
    pub conflicts: bool,
    /// It once held the branch point, and no longer does.
    pub is_rewritten: bool,
}

/// A later commit of the base, with its baseline if that has run.
#[derive(Debug, Clone)]
pub struct NewerBase {
    pub tip: BranchPoint,
    pub baseline: Option<Report>,
}

impl ObservedWorkspace {
    /// A workspace that holds `change`, and of which nothing else is to be said.
    pub fn judged(
        change: Change,
        circumstances: Circumstances,
        results: Results,
        verdict: Verdict,
    ) -> Self {
        Self {
            tree: change.tree.clone(),
            head: None,
            change,
            circumstances,
            results,
            verdict,
            newer_base: None,
            is_setup_stale: false,
            has_conflict_markers: false,
            lacks_incoming: false,
            remote: None,
            unpushed: 0,
            moved_base: None,
            is_stack_merged: false,
            landed_parts: None,
            sizes: Default::default(),
        }
    }

    /// Whether it has criteria, and gates that pass and say how each test has ended.
    pub fn can_be_challenged(&self) -> bool {
        let evidence = &self.verdict.evidence;
        self.verdict.is_accepted
            && !evidence.criteria.is_empty()
            && evidence.tests.is_some()
            && evidence.baseline.is_some()
    }

    /// The tests that the change adds or that are named for a criterion, without their parameters.
    pub fn own_tests(&self) -> BTreeSet<String> {
        let results = self.results.gates.0.iter();
        let compared = results.flat_map(|result| &result.compared);
        let added = compared.flat_map(|compared| &compared.added);
        let rows = self.verdict.evidence.criteria.iter();
        let ids = added.chain(rows.flat_map(|row| &row.tests));
        ids.map(|id| test_of(id).to_owned()).collect()
    }

    /// The run of the project's gates on its branch point.
    pub fn baseline(&self, config: &Config) -> Order {
        let is_in_place = self.circumstances.checkout.is_in_place;
        Order::baseline(config, &self.change.point, is_in_place)
    }
}

impl Child {
    /// Whoever archives a part by hand says that it is done. The whole is judged all the same.
    pub fn has_landed(&self) -> bool {
        self.state.delivery.is_merged() || (self.is_archived && self.state.discard.is_none())
    }

    /// Nothing more will come of it.
    pub fn is_over(&self) -> bool {
        self.is_archived || self.has_landed() || self.state.discard.is_some()
    }

    /// Where it has come to rest. `None` while it has something to do.
    pub fn rest(&self) -> Option<&Outcome> {
        let rest = self.state.history.reported.rest.as_ref();
        rest.filter(|_| !self.is_running && !self.has_mail)
    }

    /// How it stands, in a few words.
    pub fn words(&self) -> String {
        match self.rest() {
            _ if self.has_landed() => "landed".to_owned(),
            _ if self.state.discard.is_some() => "discarded".to_owned(),
            Some(rest) => format!(
                "{}: {}",
                rest.reason.words(),
                crate::text::one_line(&rest.message, 200)
            ),
            None if self.is_running => "running".to_owned(),
            None => "ready to go on".to_owned(),
        }
    }
}
