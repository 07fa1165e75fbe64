//! Landing without a forge: merge the tasks onto the base's tip, run the gates there, and only then move the base.

use std::path::PathBuf;

use super::Lander;
use super::base::BaseBranch;
use crate::change::{BranchPoint, Change};
use crate::config::{Config, Gate, MergeMethod};
use crate::error::{Cause, Error, Result};
use crate::git::{CommitId, Git, TreeId, Workspace};
use crate::lab::{Experiment, Lab, Order, Report, Reuse};
use crate::outcome::{Outcome, Reason};
use crate::process::secrets;
use crate::proof::{Circumstances, Question, Verdict};
use crate::reconcile::decide::landing::{self, Attempt, Fate, Queue, Scrutiny};
use crate::reconcile::desired::Desired;
use crate::reconcile::fact::DeliveryFact;
use crate::reconcile::message::Topic;
use crate::reconcile::status::Status;
use crate::reconcile::store::{Held, TaskStore};
use crate::{inquiry, text};

/// Tries batches of tasks on one base.
struct Batcher<'a> {
    /// The project's own, whatever the tasks' files say.
    config: Config,
    target: BaseBranch<'a>,
}

impl Lander<'_> {
    /// One fate for each of `dirs`, which are in the order of landing.
    pub(super) fn try_together(&self, base: &str, dirs: &[(PathBuf, Status)]) -> Result<Vec<Fate>> {
        let Some((first, _)) = dirs.first() else {
            return Ok(Vec::new());
        };
        let target = BaseBranch::of(self, &self.desired(first)?, base)?;
        if let Some(why) = target.objection()? {
            return Ok(vec![Fate::BaseInTheWay(why); dirs.len()]);
        }
        let lock = target.git.lock_file(&format!("land {base}"));
        let _lock = self
            .control
            .wait_for_lock(&lock, "waiting for another landing")?;
        let mut fates = vec![Fate::Waits(String::new()); dirs.len()];
        let (mut places, mut tasks, mut below) = (Vec::new(), Vec::<Candidate>::new(), Vec::new());
        for (place, (dir, status)) in dirs.iter().enumerate() {
            match self.candidate(dir, status, &tasks)? {
                Ok((task, stacked_on)) => {
                    places.push(place);
                    tasks.push(task);
                    below.push(stacked_on);
                }
                Err(why) => fates[place] = Fate::Waits(why),
            }
        }
        let mut config = self.layers.resolve(None)?;
        config.baseline = landing::baseline_policy(config.baseline);
        let batcher = Batcher { config, target };
        let mut queue = Queue::new(below);
        while let Some(batch) = queue.next() {
            let attempt = match batcher.attempt(&mut tasks, &batch) {
                Err(error) if error.cause != Cause::Interrupted && self.control.check().is_ok() => {
                    Attempt::Refused(Outcome::of_error(&error, Reason::DeliveryFailed))
                }
                attempt => attempt?,
            };
            queue.record(batch, attempt);
        }
        for (place, fate) in places.into_iter().zip(queue.fates) {
            fates[place] = fate.unwrap_or(Fate::Waits(String::new()));
        }
        Ok(fates)
    }

    /// With the place in `earlier` of the task that it is stacked on.
    fn candidate(
        &self,
        dir: &std::path::Path,
        status: &Status,
        earlier: &[Candidate],
    ) -> Result<Result<(Candidate, Option<usize>), String>> {
        let Some(mut held) = TaskStore::at(self.project, dir).hold()? else {
            return Ok(Err("another trellis is working on it".to_owned()));
        };
        if let Some(why) = self.late_objection(dir, &mut held, status)? {
            return Ok(Err(why.to_string()));
        }
        let state = held.state();
        let mut below = None;
        if let Some(stack) = state.placement.stack() {
            let is_below = |other: &Candidate| other.desired.task.name == stack.task;
            below = earlier.iter().position(is_below);
            let store = TaskStore::new(self.project, &stack.task);
            if below.is_none() && !store.load()?.delivery.is_merged() {
                return Ok(Err(stack.has_to_land_first()));
            }
        }
        let candidate = Candidate {
            desired: self.desired(dir)?,
            held,
            status: status.clone(),
            commit: status.commit.clone().unwrap_or_default(),
        };
        Ok(Ok((candidate, below)))
    }
}

impl Batcher<'_> {
    fn attempt(&self, tasks: &mut [Candidate], batch: &[usize]) -> Result<Attempt> {
        let BaseBranch {
            lander, git, base, ..
        } = &self.target;
        let tip = self.target.tip()?;
        for &task in batch {
            if git.history().holds(&tip.0, &tasks[task].commit)? {
                tasks[task].held.record(DeliveryFact::Merged)?;
                return Ok(Attempt::AlreadyThere(task));
            }
        }
        let mut merged = tip.0.clone();
        let mut commits = Vec::new();
        for &task in batch {
            match tasks[task].merge_onto(git, &merged)? {
                Some(commit) => merged = commit,
                None => return Ok(Attempt::Conflict(task)),
            }
            commits.push(merged.clone());
        }
        let names = text::list(batch.iter().map(|&task| &tasks[task].desired.task.name), 5);
        let control = lander.control;
        control.note(format!("running the gates on {base} with {names}"));
        let [before, after] = [&tip.0, &merged].map(|commit| BranchPoint::at(git, commit.clone()));
        let scrutiny = Scrutiny::of(batch.len(), self.config.baseline);
        let candidates = batch.iter().map(|&task| &tasks[task]);
        let verdict = self.verdict(candidates, scrutiny, before?, after?)?;
        if let Some(fault) = scrutiny.machine_fault(&verdict) {
            return Err(Error::environment(fault.text()));
        }
        let mut late = None;
        for &task in batch {
            let own = &mut tasks[task];
            let why = lander.late_objection(&own.desired.task.dir, &mut own.held, &own.status)?;
            late = late.or(why.map(|why| (task, why)));
        }
        if let Some(attempt) = landing::obstacle(&verdict, base, late) {
            return Ok(attempt);
        }
        if !self.target.swap(&tip, &merged)? {
            return Ok(Attempt::Overtaken);
        }
        control.note(format!("{base} is at {}", merged.short()));
        for (&task, commit) in batch.iter().zip(commits) {
            tasks[task].held.record(DeliveryFact::Landed(commit))?;
        }
        Ok(Attempt::Landed)
    }

    /// The task's own run on a fresh checkout, if that was of exactly the tree of `merged`, and passed.
    fn passed_fresh(&self, task: &Candidate, merged: &BranchPoint) -> Option<Report> {
        let (project, config) = (self.target.lander.project, &task.desired.config);
        let dir = Workspace::evidence_dir(&project.runtime(), task.status.worktree.as_ref()?);
        let is_same =
            Gate::digest_of(&config.gates[..self.config.gates.len().min(config.gates.len())])
                == Gate::digest_of(&self.config.gates)
                && config.worktree.digest() == self.config.worktree.digest();
        let gates = config.gates.clone();
        let fresh = Order::on(merged, Experiment::Fresh { why: None }, gates);
        Lab::new(project, &self.target.git, config, &dir, Reuse::Passes)
            .known(&fresh)
            .filter(|report| is_same && report.passed())
    }

    /// Judges `merged` against `tip`, by the project's gates and those of the `tasks` themselves.
    fn verdict<'t>(
        &self,
        tasks: impl Iterator<Item = &'t Candidate>,
        scrutiny: Scrutiny,
        tip: BranchPoint,
        merged: BranchPoint,
    ) -> Result<Verdict> {
        let mut own = Vec::new();
        let mut fresh = None;
        for candidate in tasks {
            let task = &candidate.desired;
            fresh = fresh.or(self.passed_fresh(candidate, &merged));
            for gate in task.config.gates.iter().filter(|gate| gate.is_tasks_own) {
                let name = format!("{} of {}", gate.name, task.task.name);
                own.push(Gate {
                    name,
                    ..gate.alone()
                });
            }
        }
        let (project, git) = (self.target.lander.project, &self.target.git);
        let dir = project.runtime().join("gates/landings");
        let config = &self.config;
        let lab = Lab::new(project, git, config, &dir, Reuse::Passes);
        let shared = Order::on(&merged, Experiment::Landing, config.project_gates());
        if let Some(Report(mut results)) = fresh {
            results.truncate(shared.gates.len());
            lab.keep(&shared, Report(results))?;
        }
        let mut gates = Report::default();
        let own = Order::on(&merged, Experiment::Fresh { why: None }, own);
        for order in [shared, own] {
            if order.gates.is_empty() {
                continue;
            }
            let mut report = lab.run(&order)?;
            if scrutiny.repeats(&report) {
                report = lab.run(&order.repeated())?;
            }
            gates.0.extend(report.0);
        }
        // All of the change is read again, since the base may have gained a rule after the task began.
        let change = &Change::read(git, config, tip, merged.tree)?;
        let circumstances = &Circumstances::of_files_alone(change);
        let question = Question {
            config,
            depth: scrutiny.depth,
            change,
            circumstances,
        };
        inquiry::conclude(&lab, question, &gates, |_| true)
    }
}

/// A task that nothing else can work on meanwhile.
struct Candidate {
    desired: Desired,
    held: Held,
    /// How it stood when the landing began.
    status: Status,
    commit: CommitId,
}

impl Candidate {
    /// `None` if they conflict.
    fn merge_onto(&self, git: &Git, onto: &CommitId) -> Result<Option<CommitId>> {
        let state = self.held.state();
        let worktree = state.placement.worktree();
        // Its history has commits that were dropped from the base, and must not bring them back.
        let squashes = self.desired.config.land.method == MergeMethod::Squash
            || state.delivery.has_dropped_commits;
        // Moving the base to a branch that has merged it in would take its own past off its first-parent line.
        if !squashes && git.history().is_on_first_parent_line(onto, &self.commit)? {
            return Ok(Some(self.commit.clone()));
        }
        // After a squash, git no longer knows that the base holds the task below.
        let mut ours = onto.clone();
        if let Some(worktree) = worktree.filter(|own| own.stacked_on.is_some()) {
            let parents = [onto, &worktree.point.commit];
            ours = git
                .history()
                .private_commit(&git.trees().of(onto)?, &parents, "The base")?;
        }
        let (tree, conflicts) = git.history().merge_tree(&ours, &self.commit)?;
        if !conflicts.is_empty() {
            return Ok(None);
        }
        let topic = Topic::of_task(&self.desired.task, self.held.state());
        if squashes {
            let trailers = trailers(git, &self.commit, &self.desired.task.name)?;
            let message = format!("{}\n\n{trailers}", topic.message(&self.desired)?);
            return commit(git, &tree, &[onto], &message).map(Some);
        }
        let branch = worktree.map_or("", |own| &own.branch);
        let header = topic.header(&self.desired)?;
        let message = format!("Merge branch '{branch}'\n\n{header}");
        commit(git, &tree, &[onto, &self.commit], &message).map(Some)
    }
}

/// What a squashed commit keeps of `head`. That may be a person's commit, which does not name the task.
pub(super) fn trailers(git: &Git, head: &CommitId, task: &str) -> Result<String> {
    let own = git.run(&[
        "log",
        "-1",
        "--no-show-signature",
        "--format=%(trailers:only)",
        head,
    ])?;
    let task = format!("Task: {task}");
    let others = own.lines().filter(|line| *line != task);
    Ok(Vec::from_iter([&*task].into_iter().chain(others)).join("\n"))
}

/// With the user's identity and signature.
fn commit(git: &Git, tree: &TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
    let message = secrets::redact(message);
    let mut args = vec!["commit-tree", tree, "-m", &message];
    let signs = git.query(&["config", "--bool", "commit.gpgSign"])?;
    if signs.as_deref() == Some("true") {
        args.push("-S");
    }
    for parent in parents {
        args.extend(["-p", parent]);
    }
    git.run(&args).map(CommitId::from)
}
