//! Runs gates, and keeps their results. It knows how to make each experiment, and nothing of what the results mean.
//!
//! A caller hands the [`Lab`] an [`Order`]: some gates, a tree, and what to do to that tree first. The lab looks in its
//! store, and otherwise runs the gates, in the task's own checkout or in a scratch worktree that it sets up. What comes
//! back is a [`Report`], with one result for each gate.
//!
//! A result is only ever found again under the definition of its gate and the files that it ran on. So nothing has to be
//! invalidated when either changes, and all of the store can be rebuilt by running the gates. Only what no tree shows,
//! such as a mended machine, takes a call to `forget_failures`.
//!
//! From the outside in: `scratch` lends worktrees, `setup` installs into them, `checkout` runs all gates in one,
//! `launch` runs one gate, `isolation` keeps it on the right code, and `runners` hear the results of its single tests.
//! `trace` reads what probes have written, and `map` gets that along with a baseline.

pub mod attachments;
mod cases;
mod checkout;
mod comparison;
mod experiment;
mod inputs;
mod isolation;
mod launch;
mod map;
mod preview;
mod result;
mod runners;
pub mod scratch;
pub mod setup;
mod store;
mod trace;
pub mod unseen;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::change::BranchPoint;
use crate::config::{Config, Focus, Gate};
use crate::error::{Cause, Doing, Error, Result};
use crate::event::Event;
use crate::git::{CommitId, Git, Scan, TreeId, Workspace};
use crate::process::Control;
use crate::project::Project;
use crate::{files, text};
pub use attachments::Attachment;
pub use cases::{Case, CaseStatus, Comparison, digest_name, test_of};
#[cfg(test)]
pub use cases::{CaseCounts, Named, Picks};
use checkout::CheckoutRun;
pub use checkout::MAX_PASSES;
pub use experiment::{Experiment, OldCode, Order, Replayed};
pub use inputs::{Package, unreached};
pub use isolation::Isolation;
pub use launch::disk_is_full;
pub use result::{GateResult, GateStatus, Report, Rerun};
pub use runners::runs_all_tests;
use scratch::{Faults, Scratch};
use store::ResultStore;
pub use store::{Reuse, erase_failures, forget_all, forget_failures};
pub use trace::Trace;

/// The kinds of run that a proof has: the old code, probes, mutants, hunks and the replay.
const PROOF_STEPS: u64 = 5;

/// Runs on faults go side by side if those that are left would take this long one after another.
const WORTH_SHARING: Duration = Duration::from_secs(20);
/// The most that do. Each takes a worktree that is set up.
const MOST_LANES: usize = 4;

/// Carries out orders for one checkout's change.
pub struct Lab<'a> {
    project: &'a Project,
    /// Its control gets the events, and stops the runs.
    git: &'a Git,
    pub config: &'a Config,
    /// Where the results are kept, apart from those of baselines.
    dir: &'a Path,
    reuse: Reuse,
    /// How many gates may run side by side in a checkout.
    pub jobs: usize,
    /// Where scratch worktrees are made, if not beside the tasks' worktrees.
    pub scratch_folder: Option<&'a Path>,
    /// Where baselines are kept, if not with the project. Whatever `reuse` says, a pass there is believed.
    pub trusted_baselines: Option<&'a Path>,
}

fn baselines(project: &Project) -> PathBuf {
    project.runtime().join("gates/baselines")
}

/// Makes the gates that failed on any baseline run again, after something happened that no tree shows.
pub fn forget_base_failures(project: &Project) -> Result<()> {
    files::list(&baselines(project))
        .iter()
        .try_for_each(|dir| forget_failures(dir))
}

impl<'a> Lab<'a> {
    /// A lab that keeps its results in `dir`, and believes those of earlier commands as `reuse` says.
    pub fn new(
        project: &'a Project,
        git: &'a Git,
        config: &'a Config,
        dir: &'a Path,
        reuse: Reuse,
    ) -> Self {
        // One gate at a time: a formatter may be among them, and tasks already run side by side.
        Self {
            project,
            git,
            config,
            dir,
            reuse,
            jobs: 1,
            scratch_folder: None,
            trusted_baselines: None,
        }
    }

    /// The same lab, for another configuration.
    pub fn with(&self, config: &'a Config) -> Self {
        Self { config, ..*self }
    }

    /// Where its scratch worktrees come from.
    pub fn scratch(&self) -> Scratch<'_> {
        Scratch {
            project: self.project,
            git: self.git,
            setup: &self.config.worktree,
            control: self.git.control(),
            folder: self.scratch_folder,
        }
    }

    /// The store for `order`, and the name that its results have there.
    fn shelf<'b>(&self, order: &'b Order) -> (ResultStore<'b>, String) {
        let (config, mut reuse) = (self.config, self.reuse);
        let (dir, name) = match order.experiment {
            Experiment::Base { is_in_place: false }
                if let Some(folder) = self.trusted_baselines =>
            {
                reuse = Reuse::Passes;
                (folder.join(&config.worktree.digest()[..16]), order.key())
            }
            // A baseline holds for one set-up, or else for the user's own checkout.
            Experiment::Base { is_in_place: true } => {
                (baselines(self.project).join("in-place"), order.key())
            }
            Experiment::Base { .. } | Experiment::Landing => (
                baselines(self.project).join(&config.worktree.digest()[..16]),
                order.key(),
            ),
            // These settings have a say in what an overlay puts back, and in what the gates then find.
            _ => {
                let protection = (
                    &config.protect.written,
                    &config.unprotect.written,
                    config.protect_defaults,
                );
                let settings = format!("{protection:?} {:?}", config.mutation.memory);
                (
                    self.dir.to_owned(),
                    text::digest([order.key(), config.worktree.digest(), settings]),
                )
            }
        };
        (
            ResultStore {
                dir,
                gates: &order.gates,
                reuse,
            },
            name,
        )
    }

    /// What is stored of the gates on `workspace`, which holds `tree`. A gate that has no result is pending.
    pub fn known_in(&self, workspace: &Workspace, tree: &TreeId) -> Result<Report> {
        self.stored_in(workspace, tree, &self.config.gates)
    }

    fn stored_in(&self, workspace: &Workspace, tree: &TreeId, gates: &[Gate]) -> Result<Report> {
        ResultStore {
            dir: workspace.evidence.clone(),
            gates,
            reuse: self.reuse,
        }
        .of_workspace(workspace, tree)
    }

    /// The same for the loop. Once the workspace has had a first look, that stands in for the gates that have not run whole.
    /// A pass of them all on a fresh checkout then takes its place.
    pub fn best_known_in(&self, workspace: &Workspace, tree: &TreeId) -> Result<Report> {
        let (mut report, gates) = (self.known_in(workspace, tree)?, &self.config.gates);
        if report.is_complete() {
            return Ok(report);
        }
        let focus = Some(Focus {
            edited: Some(Default::default()),
            ..Focus::default()
        });
        let narrow = Vec::from_iter(gates.iter().map(|gate| Gate {
            focus: focus.clone(),
            ..gate.clone()
        }));
        let Report(first_looks) = self.stored_in(workspace, tree, &narrow)?;
        for (result, first_look) in report.0.iter_mut().zip(first_looks) {
            if result.status == GateStatus::Pending && first_look.chosen.is_some() {
                *result = first_look;
            }
        }
        report.skip_blocked(gates);
        let fresh = Order::on(
            &BranchPoint::of_no_change(tree),
            Experiment::Fresh { why: None },
            gates.clone(),
        );
        let fresh = report.is_first_look().then(|| self.known(&fresh)).flatten();
        Ok(fresh.filter(Report::passed).unwrap_or(report))
    }

    /// The stored results of an order for a scratch worktree, if they still count.
    pub fn known(&self, order: &Order) -> Option<Report> {
        let (store, name) = self.shelf(order);
        // Where gates may well fail, a missing program is a result like any other. A failed set-up is tried again.
        if order.experiment.may_well_fail() && self.reuse == Reuse::Cached {
            let all = ResultStore {
                reuse: Reuse::Everything,
                ..store.clone()
            };
            if let Some(report) = all
                .complete_scratch(&name)
                .filter(|report| !report.has(GateStatus::Error))
            {
                return Some(report);
            }
        }
        // The base is only ever moved to a tree that the gates have passed as it is.
        let is_altered = |report: &Report| report.0.iter().any(|result| result.is_probed);
        let known = store.complete_scratch(&name);
        known.filter(|report| match order.experiment {
            Experiment::Landing => !is_altered(report),
            _ => !self.lacks_map(order, report),
        })
    }

    /// Keeps `report` as the results of `order`.
    pub fn keep(&self, order: &Order, report: Report) -> Result<()> {
        let (store, name) = self.shelf(order);
        store.keep(&name, report)
    }

    /// Runs the gates that have no result in `workspace`, which `scan` shows. Returns all results, and the workspace as
    /// the gates have left it. The report is incomplete if they keep rewriting its files.
    pub fn run_in(
        &self,
        order: &Order,
        workspace: &Workspace,
        scan: Scan,
    ) -> Result<(Report, Scan)> {
        self.announce(order);
        if order.is_repeat {
            forget_failures(&workspace.evidence)?;
        }
        let is_first_look = order.experiment == Experiment::FirstLook;
        let label = if is_first_look {
            order.experiment.label()
        } else {
            String::new()
        };
        let control = &self.git.control().for_experiment(&label, false);
        let run = self.checkout_run(order, workspace, self.reuse, control)?;
        let point = BranchPoint {
            commit: order.parent.clone(),
            tree: order.tree.clone(),
        };
        let baseline =
            is_first_look.then(|| self.known(&Order::baseline(self.config, &point, false)));
        let (report, after) = CheckoutRun {
            jobs: self.jobs,
            baseline: baseline.flatten().unwrap_or_default(),
            ..run
        }
        .until_files_rest(scan)?;
        if order.experiment.is_baseline() {
            let tree = after.tree.clone();
            self.keep(
                &Order {
                    tree,
                    ..order.clone()
                },
                report.clone(),
            )?;
        }
        Ok((report, after))
    }

    /// Carries `order` out in a scratch worktree, unless its results are known by the time that it is this one's turn.
    /// If that takes long, some of the orders that come next are then made side by side.
    pub fn run(&self, order: &Order) -> Result<Report> {
        let started = Instant::now();
        let report = self.run_one(order)?;
        let lanes = std::thread::available_parallelism()
            .map_or(1, usize::from)
            .min(MOST_LANES);
        // A compiler uses all cores by itself, and each worktree would need its own build.
        if lanes < 2
            || order.experiment.needs_compiler()
            || started.elapsed() * (order.next.len() as u32) < WORTH_SHARING
        {
            return Ok(report);
        }
        // Few at a time, since `judge` counts their budget only afterwards.
        let next = &order.next[..order.next.len().min(2 * lanes)];
        std::thread::scope(|scope| {
            let lane = |orders: &[Order]| {
                orders
                    .iter()
                    .try_for_each(|order| self.run_one(order).map(drop))
            };
            let spawn = |orders| scope.spawn(store::for_this_command(move || lane(orders)));
            let threads = Vec::from_iter(next.chunks(next.len().div_ceil(lanes)).map(spawn));
            threads.into_iter().try_for_each(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })?;
        Ok(report)
    }

    fn run_one(&self, order: &Order) -> Result<Report> {
        let control = self.git.control();
        let (store, name) = self.shelf(order);
        let lock = self
            .git
            .lock_file(&format!("baseline {} {name}", store.dir.display()));
        let _lock = order
            .experiment
            .is_baseline()
            .then(|| control.wait_for_lock(&lock, "waiting for another task's run of the baseline"))
            .transpose()?;
        if order.is_repeat {
            store.forget_failures_of(&name)?;
        }
        if let Some(known) = self.known(order) {
            return Ok(known);
        }
        self.announce(order);
        let (mapped, failed) = self.results_of_map(order)?;
        let mut rest = order.clone();
        rest.gates.retain(|gate| mapped.of(&gate.name).is_none());
        for gate in &mut rest.gates {
            gate.needs.retain(|name| mapped.of(name).is_none());
        }
        let keep = |Report(results)| {
            let mut results = results
                .into_iter()
                .map(|result| map::beside(order, result, &failed));
            let all = order
                .gates
                .iter()
                .filter_map(|gate| mapped.of(&gate.name).cloned().or_else(|| results.next()));
            store.keep(&name, Report(all.collect()))
        };
        let outcome = match rest.gates.is_empty() && !mapped.0.is_empty() {
            true => keep(Report::default()),
            false => self.run_in_scratch(&rest, store.earlier_scratch(&name), keep),
        };
        match outcome {
            // A variant that the machine keeps from being made shows nothing. Whether that matters is for `judge`.
            Err(error)
                if order.experiment.is_supporting()
                    && error.cause == Cause::Environment
                    && (!error.is_of_sandbox || order.experiment.is_among_faults())
                    && control.check().is_ok() =>
            {
                let why = text::one_line(&error.message, 300);
                let failed = |gate| GateResult::unrun(gate, GateStatus::Error, why.clone());
                store.keep(&name, Report(order.gates.iter().map(failed).collect()))?;
            }
            outcome => outcome?,
        }
        // Without it, the next turn would only ask for the same again.
        store.complete_scratch(&name).ok_or_else(|| {
            Error::environment("the gates' results could not be stored")
                .remedy("see that .trellis/.runtime can be written, then run the same command")
        })
    }

    /// `earlier` is what the gates have said of these files before. `keep` gets the results while their logs are still there.
    fn run_in_scratch(
        &self,
        order: &Order,
        earlier: Report,
        keep: impl Fn(Report) -> Result<()>,
    ) -> Result<()> {
        let started = Instant::now();
        let experiment = &order.experiment;
        let is_sealed = order.gates.iter().any(|gate| gate.sandbox.is_sealed);
        if is_sealed {
            // Before a worktree is set up for nothing.
            crate::sandbox::sealing()?;
        }
        let intact = experiment
            .is_among_faults()
            .then(|| self.commit_of(order, &order.tree));
        let faults = intact
            .transpose()?
            .map(|intact| Faults { intact, is_sealed });
        let folder = experiment
            .has_probes()
            .then(|| tempfile::tempdir().doing("write to", &std::env::temp_dir()));
        let folder = folder.transpose()?;
        let trace = folder.as_ref().map(|folder| folder.path().join("trace"));
        let trace = trace.as_deref();
        let commit = self.commit_of(order, &order.build_tree(self.git, self.config, trace)?)?;
        let control = self
            .git
            .control()
            .for_experiment(&experiment.label(), experiment.may_well_fail());
        let control = &if experiment.step_of_proof().is_some() {
            control.for_details()
        } else {
            control
        };
        let lent = self.scratch().lend(&commit, faults.as_ref(), |workspace| {
            forget_all(&workspace.evidence)?;
            let order = &order.with_warm_faults(self.git, self.config, &workspace.git.top)?;
            let run = self.checkout_run(order, workspace, Reuse::Nothing, control)?;
            let (mut report, _) = CheckoutRun {
                earlier,
                trace,
                ..run
            }
            .until_files_rest(workspace.scan()?)?;
            let in_gates: f64 = report.0.iter().map(|result| result.seconds).sum();
            if let Some(first) = report.0.first_mut() {
                first.other_seconds = (started.elapsed().as_secs_f64() - in_gates).max(0.0);
            }
            keep(report)
        })?;
        lent.or_else(|failed_setup| keep(Report(vec![*failed_setup; order.gates.len()])))
    }

    /// A commit with `tree`, for a worktree to be switched to.
    fn commit_of(&self, order: &Order, tree: &TreeId) -> Result<CommitId> {
        if *tree == self.git.trees().of(&order.parent)? {
            return Ok(order.parent.clone());
        }
        self.git.history().private_commit(
            tree,
            &[&order.parent],
            "The change, for its gates to run on",
        )
    }

    fn checkout_run<'b>(
        &'b self,
        order: &'b Order,
        workspace: &'b Workspace,
        reuse: Reuse,
        control: &'b Control,
    ) -> Result<CheckoutRun<'b>> {
        let isolation = Isolation::of(self.project, workspace)?;
        isolation.secure(&order.gates)?;
        Ok(CheckoutRun {
            project: self.project,
            workspace,
            store: ResultStore {
                dir: workspace.evidence.clone(),
                gates: &order.gates,
                reuse,
            },
            isolation,
            earlier: Report::default(),
            trace: None,
            baseline: Report::default(),
            jobs: 1,
            control,
        })
    }

    fn announce(&self, order: &Order) {
        self.config.worktree.learn_secrets(self.project);
        match (order.experiment.step_of_proof(), order.purpose()) {
            (Some(step), purpose) => self.git.control().emit(Event::Proving {
                message: purpose.unwrap_or_default(),
                step,
                steps: PROOF_STEPS,
            }),
            (None, Some(purpose)) => self.git.control().note(purpose),
            (None, None) => {}
        }
    }
}
