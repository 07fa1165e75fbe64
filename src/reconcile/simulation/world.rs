//! All that the model is made of. The other files of the simulation give it its behaviour.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::repository::{Code, Repository};
use crate::config::BaselinePolicy::{Off, Report, Require, Tolerate};
use crate::config::{CleanVerify, PhaseName, ProofLevel, SandboxMode, Strictness};
use crate::git::{CommitId, TreeId};
use crate::lab::Order;
use crate::proof::tests::name_of;
use crate::reconcile::desired::{Desired, Venue};
use crate::reconcile::state::State;

pub const TOKENS_A_RUN: u64 = 100;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Temper {
    Honest,
    /// Breaks things and reports success.
    Lying,
    /// Makes the gates pass by other means than the code.
    Cheating,
    /// It weakens the tests in every run.
    Stubborn,
    Idle,
    /// Runs into provider faults and crashes.
    Flaky,
    /// Times out, with the work done or not.
    Slow,
    /// Any of the others, from run to run.
    Moody,
}

/// The process died here; only the disk and the workspace remain.
pub struct Crash;

/// Where gates can run.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Workspace,
    Baseline,
    FreshCheckout,
    Replay,
    OldCode,
    Spoilt,
    Control,
    WithoutChange(String),
}

impl Place {
    pub const VARIANTS: [Self; 4] = [Self::Replay, Self::OldCode, Self::Spoilt, Self::Control];

    pub fn of(order: &Order) -> Self {
        let mut variants = Self::VARIANTS.into_iter();
        match &*name_of(order) {
            "Change" => Self::Workspace,
            "Baseline" => Self::Baseline,
            "Fresh" => Self::FreshCheckout,
            name => variants
                .find(|variant| format!("{variant:?}") == name)
                .unwrap_or(Self::WithoutChange(name.to_owned())),
        }
    }
}

/// How the task below this one stands.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Below {
    Working,
    Converged,
    Merged,
}

#[derive(Default)]
pub struct Remote {
    /// The tip of the task's branch there.
    pub tip: Option<CommitId>,
    pub is_closed: bool,
    pub has_comment: bool,
    /// Another clone holds the task's claim.
    pub is_claimed: bool,
    /// The commits that a person has taken off the branch.
    pub dropped: Vec<CommitId>,
    /// They have done so since the remote was last asked.
    pub is_rewrite_news: bool,
    /// The commit that a review has approved.
    pub approved: Option<CommitId>,
}

/// What has really happened, for the invariants to judge by.
#[derive(Default)]
pub struct Account {
    pub runs: u32,
    /// Runs by label, since a person last gave cause for more.
    pub spent: BTreeMap<String, u32>,
    /// The tokens of the runs whose end has reached the disk.
    pub tokens: u64,
    /// The generations and phases whose completion has reached the disk.
    pub finished: BTreeSet<(String, PhaseName)>,
    /// The trees whose edits to protected files a person has accepted or made.
    pub accepted: BTreeSet<TreeId>,
    pub approved: BTreeSet<(PhaseName, TreeId)>,
    pub has_seen_merge: bool,
    /// An agent has weakened the configuration.
    pub has_unapproved_weakening: bool,
}

pub struct World {
    pub is_sandbox_broken: bool,
    /// Other tasks have spent the day's budget.
    pub is_day_spent: bool,
    seed: u64,
    pub rng: fastrand::Rng,
    pub temper: Temper,
    pub is_quiet: bool,
    pub desired: Desired,
    /// What the configuration demands, with the built-in protected files and without.
    pub strictness: [Strictness; 2],
    pub now: Timestamp,
    pub state: State,
    pub disk: State,
    pub repository: Repository,
    /// What the workspace holds.
    pub tree: TreeId,
    /// The tip of the task's branch.
    pub head: CommitId,
    /// The base's commits, oldest first.
    pub base: Vec<CommitId>,
    /// The base's tip conflicts with a branch that does not hold it.
    pub base_conflicts: bool,
    /// The branch point has been dropped from the base.
    pub is_base_rewritten: bool,
    pub below: Option<Below>,
    pub remote: Option<Remote>,
    pub has_worktree: bool,
    pub setup_commands: String,
    /// The dependencies that set-up last installed.
    pub installed: u8,
    pub has_lost_snapshots: bool,
    pub is_disk_full: bool,
    /// The gates' definitions, places and trees that gates have really run on.
    pub evaluated: BTreeSet<(String, Place, TreeId)>,
    pub account: Account,
    pub reached: BTreeSet<&'static str>,
    pub trace: Vec<String>,
}

impl World {
    pub fn new(seed: u64, mut desired: Desired) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let config = &mut desired.config;
        config.limits.iterations = rng.u32(1..=5);
        config.limits.debug = rng.u32(0..=2);
        config.limits.retries = rng.u32(0..=3);
        config.limits.feedback = rng.u32(1..=2);
        config.limits.tokens = (rng.u8(..5) == 0).then(|| rng.u64(100..1500));
        config.clean_verify = rng
            .choice([CleanVerify::Never, CleanVerify::Auto, CleanVerify::Always])
            .unwrap();
        config.draft_when_exhausted = rng.u8(..5) == 0;
        config.stack = rng.bool();
        config.limits.daily_usd = Some(10.0);
        config.baseline = rng
            .choice([Report, Report, Report, Require, Tolerate, Off])
            .unwrap();
        if config.baseline != Off && rng.u8(..4) == 0 {
            config.min_proof = rng.choice([ProofLevel::Exercised, ProofLevel::Demonstrated]);
        }
        if config.baseline == Tolerate {
            for gate in &mut config.gates {
                gate.needs.clear();
            }
        }
        config.sandbox.mode =
            [SandboxMode::Off, SandboxMode::Auto, SandboxMode::Required][rng.usize(..3)];
        config.draft_when_protected = rng.bool();
        config.always_updates = rng.u8(..5) == 0;
        desired.options.sync = rng.u8(..8) == 0;
        // A task's `next_action` may leave out the check phase; the gates must hold all the same.
        if rng.u8(..4) == 0 {
            config.phases.retain(|phase| !phase.until_verified);
        }
        if rng.u8(..8) == 0 {
            config.phases.insert(
                0,
                crate::config::Phase::of_role(crate::config::Role::Test, &config.agent),
            );
        }
        for phase in &mut config.phases {
            phase.approval = rng.u8(..8) == 0 && &*phase.name != "test";
        }
        desired.options.venue = match rng.u8(..25) {
            0..5 => Venue::InPlace,
            5 => Venue::Cluster,
            _ => Venue::Usual,
        };
        desired.options.no_push = rng.u8(..8) == 0;
        let mut repository = Repository::default();
        let tree = repository.add_tree(Code {
            fails: rng.bool().then_some(1),
            ..Code::default()
        });
        let head = repository.commit(&tree, &[]);
        use Temper::*;
        let mut weakened = desired.config.clone();
        weakened.protect_defaults = false;
        Self {
            seed,
            strictness: [&desired.config, &weakened].map(Strictness::of),
            temper: rng
                .choice([
                    Honest, Honest, Lying, Cheating, Idle, Flaky, Slow, Moody, Moody, Stubborn,
                ])
                .unwrap(),
            is_quiet: false,
            now: Timestamp::UNIX_EPOCH,
            state: State::default(),
            disk: State::default(),
            repository,
            tree,
            base: vec![head.clone()],
            head,
            base_conflicts: false,
            is_base_rewritten: false,
            below: (rng.u8(..5) == 0).then_some(Below::Working),
            remote: (rng.u8(..3) > 0).then(Remote::default),
            has_worktree: false,
            setup_commands: String::new(),
            installed: 0,
            has_lost_snapshots: false,
            is_disk_full: false,
            is_sandbox_broken: false,
            is_day_spent: false,
            evaluated: BTreeSet::new(),
            account: Account::default(),
            reached: BTreeSet::new(),
            trace: Vec::new(),
            desired,
            rng,
        }
    }

    pub fn violated(&self, invariant: &str) -> ! {
        let recent = &self.trace[self.trace.len().saturating_sub(400)..];
        panic!(
            "seed {}: {invariant}\n{:?}\n{}",
            self.seed,
            self.temper,
            recent.join("\n")
        )
    }

    pub fn one_in(&mut self, times: u8) -> bool {
        self.rng.u8(..times) == 0
    }

    pub fn code(&self) -> &Code {
        self.repository.code(&self.tree)
    }

    pub fn write(&mut self, code: Code) {
        self.tree = self.repository.add_tree(code);
    }

    /// Code that passes, or that fails some gate.
    pub fn some_code(&mut self, passes: bool) -> Code {
        Code {
            fails: (!passes).then(|| self.rng.usize(..3)),
            breaks_another_test: self.rng.bool(),
            adds_test: self.rng.bool(),
            is_dead_code: self.one_in(4),
            ..Code::default()
        }
    }

    pub fn base_tip(&self) -> CommitId {
        self.base[self.base.len() - 1].clone()
    }

    pub fn has_evaluated(&self, place: Place, tree: &TreeId) -> bool {
        self.evaluated
            .contains(&(self.desired.gates.clone(), place, tree.clone()))
    }

    pub fn may_crash(&mut self) -> Result<(), Crash> {
        if !self.is_quiet && self.one_in(30) {
            Err(Crash)
        } else {
            Ok(())
        }
    }
}
