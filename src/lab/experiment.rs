//! The runs of the gates that can be asked for. All of it is plain data, which `judge` writes and the [`Lab`](super::Lab)
//! carries out.
//!
//! An [`Experiment`] is the kind of run, and says what is done to the files first. An [`Order`] adds the gates and the
//! tree. A new kind of run is one more variant, and the compiler then points at each question about it below.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::change::hunks::{self, Span};
use crate::change::mutants::{self, Mutant};
use crate::change::probes::{self, Placement};
use crate::change::syntax::Language;
use crate::change::{BranchPoint, overlays};
use crate::config::{Config, Gate};
use crate::error::Result;
use crate::git::{CommitId, Git, TreeId};
use crate::text;

/// A kind of run. All are made in a scratch worktree, except where they say otherwise.
#[derive(Debug, Clone, PartialEq)]
pub enum Experiment {
    /// The project's gates on a commit of the base: the *baseline*. All changes share its results. For a task that is
    /// worked on in the user's own checkout, it runs there before anything is changed.
    Base { is_in_place: bool },
    /// Some of those gates, with a probe in each function. The lab makes this run by itself, as a part of the baseline.
    Mapped,
    /// The project's gates on the commit that a landing would move the base to. Its results are that commit's baseline.
    Landing,
    /// One gate on the branch point, to see whether it finds its program there.
    ProgramOnBase,
    /// The gates on the change, in the checkout where that is made. This is the run that has to pass.
    Change,
    /// The same, of which the slow gates run only some chosen tests. `tree` and `parent` are the branch point's.
    FirstLook,
    /// All the gates on a fresh checkout, which has only what will be committed. `why` is a clause, if there is one to tell.
    Fresh { why: Option<String> },
    /// The tests on the change as it is. It shows that they can pass in a scratch worktree at all.
    InScratch,
    /// Only some of the tests, on the change as it is. It shows that they need none of the others.
    Alone,
    /// The tests that one agent has written, before another writes any code for them.
    FirstTests,
    /// The tests that finish has written, for a second time. They may fail, but have to end as they did before.
    Challenge,
    /// The change's tests on `code`, which lacks the change.
    OldCode { code: TreeId, whose: OldCode },
    /// The change, with `paths` put back as `from` has them.
    Replay {
        of: Replayed,
        from: TreeId,
        paths: Vec<String>,
    },
    /// The change, with the text of these source files replaced by some that cannot be loaded. A test that loads one fails.
    Spoilt(Vec<String>),
    /// The change, with these probes put in. Once mutants have had a worktree, it may run there, and spare making another.
    Probed {
        placement: Placement,
        is_among_faults: bool,
    },
    /// The change, with this fault put in.
    Mutant(Mutant),
    /// The change, with all these faults built in, and the one at the place `on` switched on. With none on, it is their control.
    Switched {
        mutants: Vec<Mutant>,
        on: Option<usize>,
    },
    /// The change, with these hunks as `from` has them.
    Reverted { from: TreeId, spans: Vec<Span> },
    /// The change as it is, and then each of these faults and the change again, all in one start of the runner.
    Warm(Vec<Experiment>),
    /// The change as it is, confined as mutants are: their *control*. `after` has the keys of the mutants' orders so far.
    /// It only changes this order's own key, so that a new run is made after those.
    Unaltered { after: BTreeSet<String> },
}

/// Which code lacks the change.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OldCode {
    BranchPoint,
    /// The task's own, from just before a follow-up was asked for.
    BeforeFollowUp,
    /// That of another attempt in a race.
    Rival,
}

/// What a replay puts back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Replayed {
    /// The tests and settings of the branch point.
    OldTests,
    /// Those, and the scripts that a gate runs through another.
    OldScripts,
    /// The tests as one agent wrote them, before another wrote the code.
    FirstTests,
}

/// One run that is asked for.
#[derive(Debug, Clone)]
pub struct Order {
    pub experiment: Experiment,
    pub gates: Vec<Gate>,
    /// The files, before the experiment does anything to them. In a checkout, it is whatever that holds.
    pub tree: TreeId,
    /// The commit that `tree` follows, for gates that ask git.
    pub parent: CommitId,
    /// Its stored failures may have been chance or the machine, so those gates run again.
    pub is_repeat: bool,
    /// The orders that will be asked for next, however this one ends. They are sealed in, and may run side by side.
    pub next: Vec<Order>,
}

impl Experiment {
    /// Whether it runs in the checkout itself, with all that is in it.
    pub fn is_in_checkout(&self) -> bool {
        matches!(
            self,
            Self::Change | Self::FirstLook | Self::Base { is_in_place: true }
        )
    }

    /// Whether its results serve every change that starts from its commit.
    pub fn is_baseline(&self) -> bool {
        matches!(self, Self::Base { .. } | Self::Landing)
    }

    /// Whether it only supports the verdict, by saying what the change's own pass is worth. If the machine fails it, the command goes on.
    pub fn is_supporting(&self) -> bool {
        !matches!(
            self,
            Self::Base { .. }
                | Self::Landing
                | Self::ProgramOnBase
                | Self::Change
                | Self::FirstLook
                | Self::Fresh { .. }
        )
    }

    /// If it is a part of the proof: how many of the `PROOF_STEPS` usually come before it.
    pub(super) fn step_of_proof(&self) -> Option<u64> {
        match self {
            Self::OldCode { .. } | Self::Spoilt(_) => Some(0),
            Self::Probed { .. } | Self::InScratch | Self::Alone => Some(1),
            Self::Unaltered { .. } | Self::Mutant(_) | Self::Switched { .. } => Some(2),
            Self::Reverted { .. } => Some(3),
            Self::Warm(faults) => faults.first()?.step_of_proof(),
            Self::Replay { .. } => Some(4),
            _ => None,
        }
    }

    /// Whether its code writes down what runs.
    pub fn has_probes(&self) -> bool {
        matches!(self, Self::Mapped | Self::Probed { .. })
    }

    /// Whether its code is broken on purpose.
    pub fn is_broken(&self) -> bool {
        matches!(
            self,
            Self::Spoilt(_)
                | Self::Mutant(_)
                | Self::Switched { on: Some(_), .. }
                | Self::Reverted { .. }
                | Self::Warm(_)
        )
    }

    /// Whether a compiler has to see its fault before any test can.
    pub fn needs_compiler(&self) -> bool {
        let is_compiled = |file: &str| Language::of(file).is_some_and(Language::is_compiled);
        match self {
            Self::Mutant(mutant) => is_compiled(&mutant.file),
            Self::Switched { .. } => true,
            Self::Reverted { spans, .. } => spans.iter().any(|span| is_compiled(&span.file)),
            _ => false,
        }
    }

    /// Whether it is a fault that only edits lines of scripts, which a warm runner can load anew.
    pub fn suits_warm_runner(&self) -> bool {
        let is_script = |file: &str| Language::of(file).is_some_and(Language::is_script);
        match self {
            Self::Mutant(mutant) => is_script(&mutant.file),
            Self::Reverted { spans, .. } => spans
                .iter()
                .all(|span| span.lines.is_some() && is_script(&span.file)),
            _ => false,
        }
    }

    /// Whether it is confined as broken code has to be, and runs in a worktree that is kept for such code.
    pub fn is_among_faults(&self) -> bool {
        self.is_broken()
            || matches!(
                self,
                Self::Unaltered { .. }
                    | Self::Switched { .. }
                    | Self::Probed {
                        is_among_faults: true,
                        ..
                    }
            )
    }

    /// Whether a failure of its gates is no bad news, so that their output would only alarm.
    pub fn may_well_fail(&self) -> bool {
        self.is_among_faults()
            || self.has_probes()
            || matches!(
                self,
                Self::Alone | Self::FirstTests | Self::Challenge | Self::OldCode { .. }
            )
    }

    /// What stands beside the name of each of its gates while they run.
    pub(super) fn label(&self) -> String {
        let label = match self {
            Self::Base { .. } => "on the base",
            Self::Mapped => "on the base, with probes",
            Self::Probed { .. } => "with probes",
            Self::Landing | Self::ProgramOnBase | Self::Change | Self::Fresh { why: None } => "",
            Self::FirstLook => "a first look",
            Self::Fresh { .. } => "on a fresh checkout",
            Self::InScratch => "in a scratch worktree",
            Self::Alone => "some tests alone",
            Self::FirstTests => "before the code",
            Self::Challenge => "the challenge, again",
            Self::Reverted { spans, .. } => {
                let places = spans
                    .iter()
                    .map(|span| format!("{}:{}", text::one_line(&span.file, 200), span.line()));
                return format!("without {}", text::list(places, 2));
            }
            Self::OldCode {
                whose: OldCode::BranchPoint,
                ..
            } => "on the old code",
            Self::OldCode {
                whose: OldCode::BeforeFollowUp,
                ..
            } => "on the code before the follow-up",
            Self::OldCode {
                whose: OldCode::Rival,
                ..
            } => "with a rival's tests",
            Self::Replay {
                of: Replayed::OldTests,
                ..
            } => "with the old tests",
            Self::Replay {
                of: Replayed::OldScripts,
                ..
            } => "with the old scripts",
            Self::Replay {
                of: Replayed::FirstTests,
                ..
            } => "with the tests as first written",
            Self::Spoilt(_) => "on spoilt files",
            Self::Mutant(mutant) => {
                return format!("with a fault in {}", text::one_line(&mutant.place(), 200));
            }
            Self::Switched {
                mutants,
                on: Some(on),
            } => {
                return format!(
                    "with a fault switched on in {}",
                    text::one_line(&mutants[*on].place(), 200)
                );
            }
            Self::Switched { .. } => "with all faults switched off",
            Self::Warm(faults) => {
                return format!("with {} in one start", text::count(faults.len(), "fault"));
            }
            Self::Unaltered { after } if after.is_empty() => "with no fault",
            Self::Unaltered { .. } => "with no fault, again",
        };
        label.to_owned()
    }
}

impl Order {
    /// `gates` on the files of `point`.
    pub fn on(point: &BranchPoint, experiment: Experiment, gates: Vec<Gate>) -> Self {
        Self {
            experiment,
            gates,
            tree: point.tree.clone(),
            parent: point.commit.clone(),
            is_repeat: false,
            next: Vec::new(),
        }
    }

    /// Every gate on a checkout as it is.
    pub fn in_checkout(config: &Config) -> Self {
        Self::on(
            &BranchPoint::default(),
            Experiment::Change,
            config.gates.clone(),
        )
    }

    /// The project's gates on `point`.
    pub fn baseline(config: &Config, point: &BranchPoint, is_in_place: bool) -> Self {
        Self::on(
            point,
            Experiment::Base { is_in_place },
            config.project_gates(),
        )
    }

    /// The same run, in spite of its stored failures.
    pub fn repeated(self) -> Self {
        Self {
            is_repeat: true,
            ..self
        }
    }

    /// Whether any of its gates is told to run only some tests.
    pub fn is_narrow(&self) -> bool {
        let mut focuses = self.gates.iter().flat_map(|gate| &gate.focus);
        focuses.any(|focus| !focus.tests.is_empty())
    }

    /// A digest of the gates and of all that makes the files. Orders that run the same gates on the same files share it.
    pub fn key(&self) -> String {
        let recipe = match &self.experiment {
            Experiment::OldCode { code, .. } => Some(format!("old code {code}")),
            Experiment::Challenge => Some("challenge".to_owned()),
            Experiment::Replay { from, paths, .. } => Some(format!("replay {from} {paths:?}")),
            other => (other.is_among_faults() || other.has_probes()).then(|| format!("{other:?}")),
        };
        text::digest(
            [Gate::digest_of(&self.gates), self.tree.to_string()]
                .into_iter()
                .chain(recipe),
        )
    }

    /// The tree that the gates really run on. Its probes write to `trace`.
    pub(super) fn build_tree(
        &self,
        git: &Git,
        config: &Config,
        trace: Option<&Path>,
    ) -> Result<TreeId> {
        let tree = &self.tree;
        match &self.experiment {
            Experiment::Mapped if let Some(trace) = trace => {
                probes::put_in_functions(git, tree, trace)
            }
            Experiment::Probed { placement, .. } if let Some(trace) = trace => {
                probes::put_in(git, tree, placement, trace)
            }
            Experiment::OldCode { code, .. } => overlays::old_code_tree(git, config, code, tree),
            Experiment::Replay { from, paths, .. } => {
                overlays::replay_tree(git, config, from, tree, paths)
            }
            Experiment::Spoilt(sources) => overlays::spoilt_tree(git, tree, sources),
            Experiment::Mutant(mutant) => mutants::put_in(git, tree, mutant),
            Experiment::Switched { mutants, .. } => {
                mutants::put_behind_switches(git, tree, mutants)
            }
            Experiment::Reverted { from, spans } => hunks::take_back(git, from, tree, spans),
            _ => Ok(tree.clone()),
        }
    }

    /// The same order, whose gates know the texts of a warm run's faults in the worktree at `top`.
    pub(super) fn with_warm_faults(&self, git: &Git, config: &Config, top: &Path) -> Result<Self> {
        let mut order = self.clone();
        let Experiment::Warm(faults) = &self.experiment else {
            return Ok(order);
        };
        let mut all = Vec::new();
        for fault in faults {
            order.experiment = fault.clone();
            let (tree, mut texts) = (order.build_tree(git, config, None)?, BTreeMap::new());
            for path in git.trees().changed_paths(&self.tree, &tree)? {
                let bytes = git.trees().bytes_at(&tree, &path)?.unwrap_or_default();
                texts.insert(top.join(path), String::from_utf8_lossy(&bytes).into_owned());
            }
            all.push(texts);
        }
        for warm in order
            .gates
            .iter_mut()
            .filter_map(|gate| gate.focus.as_mut()?.warm.as_mut())
        {
            warm.faults.clone_from(&all);
        }
        Ok(Self {
            gates: order.gates,
            ..self.clone()
        })
    }

    /// What is done and why, as the user is told before it runs. Some runs need no word.
    pub fn purpose(&self) -> Option<String> {
        let is_narrow = self.is_narrow();
        let purpose = match &self.experiment {
            Experiment::Base { is_in_place: true } => {
                "baseline: running the gates before anything is changed"
            }
            Experiment::Base { .. } => &format!(
                "baseline: running the gates on {}, without the change",
                self.parent.short()
            ),
            Experiment::ProgramOnBase => {
                let name = text::one_line(&self.gates.first()?.name, 60);
                &format!("gate {name} could not start; trying it without the change")
            }
            Experiment::Fresh { why } => &format!(
                "running the gates on a fresh checkout, since {}",
                why.as_ref()?
            ),
            Experiment::FirstLook => {
                "running the tests that the change can matter to; all of them run before it is delivered"
            }
            Experiment::InScratch => "running the tests in a scratch worktree, to compare with",
            Experiment::Alone => "running some of the tests by themselves, to compare with",
            Experiment::FirstTests => {
                "running the new tests before any code is written, so they should fail"
            }
            Experiment::OldCode {
                whose: OldCode::Rival,
                ..
            } => return None,
            Experiment::OldCode { .. } => {
                let tests = if is_narrow {
                    "the new tests"
                } else {
                    "the change's tests"
                };
                &format!(
                    "running {tests} {}, where some should fail",
                    self.experiment.label()
                )
            }
            Experiment::Replay {
                of: Replayed::OldTests,
                ..
            } => {
                "replaying the gates with the tests and protected files as the branch point has them"
            }
            Experiment::Replay {
                of: Replayed::OldScripts,
                ..
            } => "replaying the gates with the scripts as they were",
            Experiment::Replay {
                of: Replayed::FirstTests,
                ..
            } => "running the tests as they were first written",
            Experiment::Spoilt(_) => {
                "spoiling the changed source files, to see whether the tests load them"
            }
            Experiment::Probed { .. } if is_narrow => {
                "running some tests with probes, to see which changed lines they run"
            }
            Experiment::Probed { .. } => {
                "running all tests with probes, to see which changed lines they run"
            }
            Experiment::Unaltered { after } if after.is_empty() => {
                "running the unaltered tests as mutants are run, to compare with"
            }
            Experiment::Challenge => {
                "running the tests of the challenge again, to see that they end in the same way"
            }
            Experiment::Landing
            | Experiment::Reverted { .. }
            | Experiment::Mapped
            | Experiment::Change
            | Experiment::Mutant(_)
            | Experiment::Switched { .. }
            | Experiment::Warm(_)
            | Experiment::Unaltered { .. } => {
                return None;
            }
        };
        Some(purpose.to_owned())
    }
}
