//! Landing without a forge: merge the tasks onto the base's tip, run the gates there, and only then move the base.

use std::path::PathBuf;

use super::Lander;
use super::merge::Candidate;
use super::target::Target;
use crate::config::{BaselinePolicy, Config, Gate};
use crate::error::{Error, Result};
use crate::gate::scratch::Scratch;
use crate::gate::{
    self, Baselines, Content, Evaluation, GateStatus, Report, Reuse, Subject, setup,
};
use crate::git::{CommitId, Git};
use crate::reconcile::decide::landing::{Attempt, Queue, Verdict};
use crate::reconcile::decide::{self, team};
use crate::reconcile::desired::Desired;
use crate::reconcile::fact::DeliveryFact;
use crate::reconcile::store::Store;
use crate::{files, text};

struct Batcher<'a> {
    lander: &'a Lander<'a>,
    git: &'a Git,
    /// The project's own, whatever the tasks' files say.
    config: Config,
    target: Target<'a>,
}

impl Lander<'_> {
    /// One verdict for each of `dirs`, which are in the order of landing.
    pub(super) fn try_together(&self, base: &str, dirs: &[PathBuf]) -> Result<Vec<Verdict>> {
        let Some(first) = dirs.first() else {
            return Ok(Vec::new());
        };
        let desired = self.desired(first)?;
        let git = &self.git(&desired)?;
        let target = Target {
            git,
            base,
            remote: if team::uses_remote(&desired) {
                git.remote()?
            } else {
                None
            },
            may_move_checkout: !self.options.unattended,
            control: self.control,
        };
        if let Some(why) = target.objection()? {
            return Ok(vec![Verdict::Waits(why); dirs.len()]);
        }
        let lock = git.lock_file(&format!("land {base}"));
        let _lock = self
            .control
            .wait_for_lock(&lock, "waiting for another landing")?;
        let mut verdicts = vec![Verdict::Waits(String::new()); dirs.len()];
        let (mut places, mut tasks, mut below) = (Vec::new(), Vec::<Candidate>::new(), Vec::new());
        for (place, dir) in dirs.iter().enumerate() {
            match self.candidate(dir, &tasks)? {
                Ok((task, stacked_on)) => {
                    places.push(place);
                    tasks.push(task);
                    below.push(stacked_on);
                }
                Err(why) => verdicts[place] = Verdict::Waits(why),
            }
        }
        let config = self.layers.resolve(None)?;
        let batcher = Batcher {
            lander: self,
            git,
            config,
            target,
        };
        let mut queue = Queue::new(below);
        while let Some(batch) = queue.next() {
            let attempt = batcher.attempt(&mut tasks, &batch)?;
            queue.record(batch, attempt);
        }
        for (place, verdict) in places.into_iter().zip(queue.verdicts) {
            verdicts[place] = verdict.unwrap_or(Verdict::Waits(String::new()));
        }
        Ok(verdicts)
    }

    /// With the place in `earlier` of the task that it is stacked on.
    fn candidate(
        &self,
        dir: &std::path::Path,
        earlier: &[Candidate],
    ) -> Result<Result<(Candidate, Option<usize>), String>> {
        let Some(held) = Store::new(self.project, &files::name(dir)).hold()? else {
            return Ok(Err("another trellis is working on it".to_owned()));
        };
        let state = held.state();
        let Some(commit) = state
            .delivery
            .commit()
            .cloned()
            .filter(|_| state.history.reported.has_converged)
        else {
            return Ok(Err("it has not converged".to_owned()));
        };
        let mut below = None;
        if let Some(stack) = state
            .placement
            .worktree()
            .and_then(|own| own.stacked_on.as_ref())
        {
            below = earlier
                .iter()
                .position(|other| other.desired.task.name == stack.task);
            if below.is_none()
                && !Store::new(self.project, &stack.task)
                    .load()?
                    .delivery
                    .is_merged()
            {
                return Ok(Err(format!(
                    "it is stacked on {}, which has to land first",
                    stack.task
                )));
            }
        }
        let desired = self.desired(dir)?;
        Ok(Ok((
            Candidate {
                desired,
                held,
                commit,
            },
            below,
        )))
    }
}

impl Batcher<'_> {
    fn attempt(&self, tasks: &mut [Candidate], batch: &[usize]) -> Result<Attempt> {
        let tip = self.target.tip()?;
        let mut merged = tip.0.clone();
        let mut commits = Vec::new();
        for &task in batch {
            match tasks[task].merge_onto(self.git, &merged)? {
                Some(commit) => merged = commit,
                None => return Ok(Attempt::Conflict(task)),
            }
            commits.push(merged.clone());
        }
        let names = text::list(batch.iter().map(|&task| &tasks[task].desired.task.name), 5);
        let control = self.lander.control;
        control.note(format!(
            "running the gates on {} with {names}",
            self.target.base
        ));
        let mut report = self.project_gates(&merged)?;
        report.0.extend(
            self.own_gates(&merged, batch.iter().map(|&task| &tasks[task].desired))?
                .0,
        );
        if let Some(failure) = self.failure(report, &tip.0, batch.len() == 1)? {
            return Ok(failure);
        }
        if !self.target.swap(&tip, &merged)? {
            return Ok(Attempt::Overtaken);
        }
        control.note(format!("{} is at {}", self.target.base, merged.short()));
        for (&task, commit) in batch.iter().zip(commits) {
            tasks[task].held.apply(DeliveryFact::Landed(commit).into());
            tasks[task].held.save()?;
        }
        Ok(Attempt::Landed)
    }

    fn scratch(&self) -> Scratch<'_> {
        Scratch {
            project: self.lander.project,
            git: self.git,
            setup: &self.config.worktree,
            control: self.lander.control,
            folder: None,
        }
    }

    fn content(&self, commit: &CommitId) -> Result<Content> {
        Ok(Content {
            tree: self.git.tree_of(commit)?,
            parent: commit.clone(),
            key: None,
        })
    }

    /// The result is also the baseline of every task that starts from there.
    fn project_gates(&self, commit: &CommitId) -> Result<Report> {
        if self.config.gates.is_empty() {
            return Ok(Report::default());
        }
        let baselines = Baselines::of(self.lander.project, &self.config, false);
        baselines.evaluate_unannounced(&self.scratch(), &self.content(commit)?, Reuse::Passes)
    }

    fn own_gates<'a>(
        &self,
        commit: &CommitId,
        tasks: impl Iterator<Item = &'a Desired>,
    ) -> Result<Report> {
        let mut gates: Vec<Gate> = Vec::new();
        for task in tasks {
            for gate in task.config.gates.iter().filter(|gate| gate.is_tasks_own) {
                let name = format!("{} of {}", gate.name, task.task.name);
                gates.push(Gate {
                    name,
                    ..gate.alone()
                });
            }
        }
        if gates.is_empty() {
            return Ok(Report::default());
        }
        let evaluation = Evaluation {
            project: self.lander.project,
            store: gate::Store {
                dir: &self.lander.project.runtime().join("gates/landings"),
                gates: &gates,
                reuse: Reuse::Passes,
            },
            jobs: 1,
            control: self.lander.control,
        };
        Ok(evaluation
            .evaluate(Subject::Scratch(&self.scratch(), &self.content(commit)?))?
            .report)
    }

    /// How the batch has failed, if it has.
    fn failure(
        &self,
        mut report: Report,
        tip: &CommitId,
        is_single: bool,
    ) -> Result<Option<Attempt>> {
        if report.passed() {
            return Ok(None);
        }
        let why = report.failure();
        if !is_single && self.config.baseline != BaselinePolicy::Tolerate {
            return Ok(Some(Attempt::Failed { why }));
        }
        let before = self.project_gates(tip)?;
        if let Some(failure) = before.setup_failure() {
            return Err(setup::error(failure));
        }
        if report.has(GateStatus::Error) && report.setup_failure().is_none() {
            return Err(Error::environment(why).remedy("mend that and run the same command"));
        }
        report.compare_with(&before);
        if decide::is_accepted_on(&self.config, &report, &before) {
            return Ok(None);
        }
        let fails_before = |name: &str| before.of(name).is_some_and(|old| !old.passed());
        let is_inherited = report.0.iter().all(|result| {
            let has_new_failures = result
                .compared
                .as_ref()
                .is_some_and(|tests| !tests.broken.is_empty());
            result.passed() || (fails_before(&result.name) && !has_new_failures)
        });
        Ok(Some(if is_inherited {
            let why = format!(
                "{} fails without it too: {}",
                self.target.base,
                before.failure()
            );
            Attempt::BaseFails { why }
        } else {
            Attempt::Failed { why }
        }))
    }
}
