//! Carries out experiments, and finds the results of those that were made before.

use std::path::{Path, PathBuf};

use super::approvals::Approvals;
use super::change::Change;
use super::evidence::{Evidence, Policy, Results};
use super::experiment::{BASELINE, Experiment, Site};
use super::verdict::{Depth, Need, Verdict};
use crate::config::Config;
use crate::error::{Cause, Result};
use crate::gate::scratch::Scratch;
use crate::gate::{Content, Evaluation, GateResult, GateStatus, Report, ResultStore, Reuse};
use crate::git::{Git, Scan, Workspace};
use crate::project::Project;
use crate::{files, text};

pub struct Runner<'a> {
    project: &'a Project,
    /// Its control gets the events, and stops the runs.
    git: &'a Git,
    config: &'a Config,
    /// Where the results are kept, apart from those of baselines.
    dir: &'a Path,
    reuse: Reuse,
    /// How many gates may run side by side in a checkout.
    pub jobs: usize,
    /// Where scratch worktrees are made, if not beside the tasks' worktrees.
    pub scratch_folder: Option<&'a Path>,
}

fn baselines(project: &Project) -> PathBuf {
    project.runtime().join("gates/baselines")
}

impl<'a> Runner<'a> {
    pub fn new(
        project: &'a Project,
        git: &'a Git,
        config: &'a Config,
        dir: &'a Path,
        reuse: Reuse,
    ) -> Self {
        // One at a time: a formatter may be among the gates, and tasks already run side by side.
        Self {
            project,
            git,
            config,
            dir,
            reuse,
            jobs: 1,
            scratch_folder: None,
        }
    }

    /// Makes the gates that failed on any baseline run again, after something happened that no tree shows.
    pub fn forget_base_failures(project: &Project) -> Result<()> {
        let dirs = files::list(&baselines(project));
        dirs.iter()
            .try_for_each(|dir| ResultStore::forget_failures(dir))
    }

    pub fn scratch(&self) -> Scratch<'_> {
        Scratch {
            project: self.project,
            git: self.git,
            setup: &self.config.worktree,
            control: self.git.control(),
            folder: self.scratch_folder,
        }
    }

    /// A baseline holds for one set-up, or else for the user's own checkout.
    fn dir_of(&self, experiment: &Experiment) -> PathBuf {
        match experiment.site {
            _ if experiment.name != BASELINE => self.dir.to_owned(),
            Site::Checkout => baselines(self.project).join("in-place"),
            Site::Scratch => baselines(self.project).join(&self.config.worktree.digest()[..16]),
        }
    }

    /// The stored results of `experiment`, if they still count.
    pub fn known(&self, experiment: &Experiment) -> Option<Report> {
        let (dir, gates) = (&self.dir_of(experiment), &experiment.gates);
        let name = experiment.content().name(gates);
        let find = |reuse| ResultStore { dir, gates, reuse }.complete_scratch(&name);
        // Where gates are meant to fail, a missing program is a result like any other. A failed set-up is tried again.
        let lasting = (experiment.is_meant_to_fail && self.reuse == Reuse::Cached)
            .then(|| find(Reuse::Everything).filter(|report| !report.has(GateStatus::Error)));
        lasting.flatten().or_else(|| find(self.reuse))
    }

    /// Keeps `report` as the results of `experiment`.
    pub fn keep(&self, experiment: &Experiment, report: Report) -> Result<()> {
        let (dir, gates, reuse) = (&self.dir_of(experiment), &experiment.gates, self.reuse);
        ResultStore { dir, gates, reuse }.keep(&experiment.content().name(gates), report)
    }

    /// Makes an experiment in `workspace`. The report is incomplete if the gates keep rewriting its files.
    pub fn run_in(
        &self,
        experiment: &Experiment,
        workspace: &Workspace,
        scan: Scan,
    ) -> Result<(Report, Scan)> {
        self.announce(experiment);
        if experiment.is_repeat {
            ResultStore::forget_failures(&workspace.evidence)?;
        }
        let evaluation = self.evaluation(experiment, &workspace.evidence);
        let (report, after) = Evaluation {
            jobs: self.jobs,
            ..evaluation
        }
        .in_checkout(workspace, scan)?;
        if experiment.name == BASELINE {
            let tree = after.tree.clone();
            self.keep(
                &Experiment {
                    tree,
                    ..experiment.clone()
                },
                report.clone(),
            )?;
        }
        Ok((report, after))
    }

    /// Makes an experiment in a scratch worktree, unless its results are known by the time that it is this one's turn.
    pub fn run(&self, experiment: &Experiment) -> Result<Report> {
        let control = self.git.control();
        let dir = self.dir_of(experiment);
        let name = experiment.content().name(&experiment.gates);
        let lock = self
            .git
            .lock_file(&format!("baseline {} {name}", dir.display()));
        let waiting = "waiting for another task's run of the baseline";
        let _lock = (experiment.name == BASELINE)
            .then(|| control.wait_for_lock(&lock, waiting))
            .transpose()?;
        if experiment.is_repeat {
            let (gates, reuse) = (&experiment.gates, self.reuse);
            ResultStore {
                dir: &dir,
                gates,
                reuse,
            }
            .forget_failures_of(&name)?;
        }
        if let Some(known) = self.known(experiment) {
            return Ok(known);
        }
        self.announce(experiment);
        match self.run_in_scratch(experiment, &dir) {
            // A variant that the machine keeps from being made shows nothing. Whether that matters is for `judge`.
            Err(error)
                if experiment.is_variant
                    && error.cause == Cause::Environment
                    && (!error.is_of_sandbox || experiment.is_among_faults)
                    && control.check().is_ok() =>
            {
                let why = text::one_line(&error.message, 300);
                let failed = |gate| GateResult::unrun(gate, GateStatus::Error, why.clone());
                let report = Report(experiment.gates.iter().map(failed).collect());
                self.keep(experiment, report.clone()).map(|()| report)
            }
            outcome => outcome,
        }
    }

    fn run_in_scratch(&self, experiment: &Experiment, dir: &Path) -> Result<Report> {
        let tree = match experiment.overlay {
            Some(overlay) => overlay(self.git, self.config, experiment)?,
            None => experiment.tree.clone(),
        };
        let control = &self
            .git
            .control()
            .for_experiment(&experiment.label, experiment.is_meant_to_fail);
        Evaluation {
            control,
            ..self.evaluation(experiment, dir)
        }
        .in_scratch(
            &self.scratch(),
            &Content {
                tree,
                ..experiment.content()
            },
        )
    }

    fn announce(&self, experiment: &Experiment) {
        if !experiment.purpose.is_empty() {
            self.git.control().note(&experiment.purpose);
        }
    }

    fn evaluation<'b>(&'b self, experiment: &'b Experiment, dir: &'b Path) -> Evaluation<'b> {
        self.config.worktree.learn_secrets(self.project);
        let (gates, reuse) = (&experiment.gates, self.reuse);
        Evaluation {
            project: self.project,
            store: ResultStore { dir, gates, reuse },
            jobs: 1,
            control: self.git.control(),
        }
    }

    /// All that is known of `change`, on which the gates gave `gates`, and the verdict on that. Nothing is run.
    pub fn gather(
        &self,
        depth: Depth,
        change: &mut Change,
        gates: Report,
        approvals: &Approvals,
    ) -> Result<(Results, Verdict)> {
        let config = self.config;
        let baseline = self.known(&Experiment::baseline_of(config, change));
        let before = baseline.clone().unwrap_or_default();
        let mut results = Results {
            gates,
            baseline,
            ..Results::default()
        };
        results.gates.compare_with(&before);
        let names = change.claims.names();
        if !names.is_empty() {
            results
                .baseline
                .iter_mut()
                .chain([&mut results.gates])
                .for_each(|it| it.look_up(&names));
        }
        let evidence = Evidence {
            config,
            change,
            results: &results,
            approvals,
        };
        if depth >= Depth::Review
            && (evidence.accepts(&results.gates) || change.first_tests.is_due())
        {
            change.read_files(self.git, config, !results.lost().is_empty())?;
        }
        let look_up = |experiment: &Experiment, results: &Results| {
            let mut report = self.known(experiment)?;
            if experiment.is_meant_to_fail {
                report.look_up(&names);
            }
            if experiment.is_before_change {
                report.compare_to_later(&results.gates);
            } else {
                report.compare_with(&before);
            }
            Some(report)
        };
        let verdict = results.fill(Policy { config, depth }, change, approvals, look_up);
        Ok((results, verdict))
    }

    /// Makes the experiments that `judge` needs and that are `wanted`, and returns its last verdict.
    pub fn settle(
        &self,
        depth: Depth,
        mut change: Change,
        gates: &Report,
        approvals: &Approvals,
        wanted: fn(&Need) -> bool,
    ) -> Result<Verdict> {
        loop {
            let (_, verdict) = self.gather(depth, &mut change, gates.clone(), approvals)?;
            let needs = verdict.needs.iter();
            let needs = needs.filter(|need| wanted(need) && need.experiment.site == Site::Scratch);
            // Broken code goes last, since its worktree is of no use to the others afterwards.
            match needs.min_by_key(|need| need.experiment.is_among_faults) {
                Some(need) => self.run(&need.experiment)?,
                None => return Ok(verdict),
            };
        }
    }
}
