//! Puts converged tasks on their base, each tested exactly as it will be merged.
//!
//! The base never moves to a commit on which the gates have not passed. A task that fails only together with the base
//! goes back through the loop with the base merged in, under its usual caps, and is tried again once a person has read the
//! repair. A person's landing is written down before it begins, so the same command carries on after a kill.

mod base;
mod batch;
mod forge;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::decide::landing::{Fate, Objection, is_to_land, may_land};
use super::decide::team::needs_nobody;
use super::desired::{Desired, Options};
use super::fact::DeliveryFact;
use super::inbox;
use super::inspect::inspect;
use super::run::{look, reconcile};
use super::state::State;
use super::status::Status;
use super::store::{Held, TaskStore};
use crate::config::Layers;
use crate::error::{Cause, Error, Result};
use crate::files;
use crate::git::Git;
use crate::outcome::{Outcome, Reason, TaskState};
use crate::process::{Control, secrets};
use crate::project::Project;
use crate::sandbox::{Hooks, Sandbox};
use base::{BaseBranch, FastForward};

/// How often one command sends a task back.
const MOST_RETURNS: u32 = 3;

/// Lands tasks, for one command or one watcher.
pub struct Lander<'a> {
    pub project: &'a Project,
    pub layers: &'a Layers,
    /// Under `watch` they say `unattended`: the configuration has to allow each landing, and nothing is waited for.
    pub options: &'a Options,
    pub control: &'a Control,
    pub ask: Option<Ask<'a>>,
}

/// Shows a person a task's name and what an agent has changed in it, and says whether they accept that.
type Ask<'a> = &'a dyn Fn(&str, &str) -> bool;

/// How one task's landing has ended. `land --json` prints it.
#[derive(Serialize)]
pub struct Landed {
    pub landed: bool,
    /// Why not, if its status does not say.
    pub obstacle: Option<String>,
    /// The runs that it needed on the way.
    pub runs_while_landing: u32,
    /// What those runs changed, if it waits for a person to read that.
    pub repair: Option<String>,
    #[serde(flatten)]
    pub status: Status,
}

impl Landed {
    /// Only a person can mend `why`.
    fn refused(status: Status, why: String) -> Self {
        let mut refused = Self::held_up(status, &why);
        refused.status.not_landed = Some(why);
        refused
    }

    /// `why` counts only if the task is not merged after all.
    fn held_up(status: Status, why: impl Into<String>) -> Self {
        Self::of(status, Some(why.into()))
    }

    fn of(mut status: Status, obstacle: Option<String>) -> Self {
        status.not_landed = None;
        let landed = status.reason == Some(Reason::Merged);
        Self {
            landed,
            obstacle: obstacle.filter(|_| !landed),
            runs_while_landing: 0,
            repair: None,
            status,
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self.status.state.exit_code() {
            _ if self.landed => 0,
            0 => TaskState::Waiting.exit_code(),
            code => code,
        }
    }
}

/// Applies `fact`. Returns false if another process holds the task.
fn record(project: &Project, dir: &Path, fact: DeliveryFact) -> Result<bool> {
    // A state that cannot be read shows in the task's status.
    let Ok(Some(mut held)) = TaskStore::at(project, dir).hold() else {
        return Ok(false);
    };
    held.record(fact).map(|()| true)
}

/// What agents have changed since a person asked for the landing, leaving out what merging the base brought.
fn repair(project: &Project, state: &State) -> Result<Option<String>> {
    let (Some(landing), Some(commit), 1..) = (
        &state.delivery.landing,
        state.delivery.commit(),
        state.runs_while_landing(),
    ) else {
        return Ok(None);
    };
    let range = format!("{}..{commit}", landing.commit);
    let log = [
        "log",
        "--first-parent",
        "--reverse",
        "--remerge-diff",
        "-p",
        "--format=",
        "--no-ext-diff",
        "--no-show-signature",
        &range,
    ];
    Ok(Some(secrets::redact(&Git::open(&project.root)?.run(&log)?)))
}

/// The repair that a task has had on its way to the base, if nobody has read it yet.
pub fn unread_repair(project: &Project, dir: &Path) -> Result<Option<String>> {
    let state = TaskStore::at(project, dir).peek();
    if state.delivery.is_merged() {
        return Ok(None);
    }
    repair(project, &state)
}

/// Takes note that a person has read that repair.
pub fn accept_repair(project: &Project, dir: &Path) -> Result<()> {
    match record(project, dir, DeliveryFact::RepairAccepted)? {
        true => Ok(()),
        false => Err(Error::input(super::locks::task_is_held().message).remedy("try again")),
    }
}

impl<'a> Lander<'a> {
    /// One that has no person to show a repair to.
    pub fn new(
        project: &'a Project,
        layers: &'a Layers,
        options: &'a Options,
        control: &'a Control,
    ) -> Self {
        Self {
            project,
            layers,
            options,
            control,
            ask: None,
        }
    }

    /// Lands a task that rests with `status`, if the configuration has it landed unasked.
    pub fn land_if_due(&self, dir: &Path, status: &Status) -> Result<Option<Landed>> {
        let is_wanted = |desired: Desired| needs_nobody(&desired, status.approved, status);
        let is_due = status.state == TaskState::Converged && self.desired(dir).is_ok_and(is_wanted);
        is_due.then(|| self.land_one(dir)).transpose()
    }

    /// Lands tasks for a caller that shows no repair. One that needs a repair stays marked until a person has read it.
    pub fn land_unshown(&self, dirs: &[PathBuf]) -> Result<Vec<Landed>> {
        let results = self.land(dirs)?;
        for result in results.iter().filter(|result| result.repair.is_none()) {
            self.end(std::slice::from_ref(result))?;
        }
        Ok(results)
    }

    /// Takes note that a task was not even tried, since it is no longer what a person has looked at.
    pub fn refuse_changed(&self, status: Status) -> Result<Landed> {
        let why = "it has changed since it was shown; review it again";
        let refused = Landed::refused(status, why.to_owned());
        self.end(std::slice::from_ref(&refused))?;
        Ok(refused)
    }

    /// What `land_unshown` does, for one task.
    pub fn land_one(&self, dir: &Path) -> Result<Landed> {
        self.land_unshown(&[dir.to_owned()])?
            .pop()
            .ok_or_else(Error::interrupted)
    }

    /// The tasks that `land --all` takes.
    pub fn all(&self) -> Vec<PathBuf> {
        let mut dirs = self.project.task_dirs();
        let is_no_child = |desired: Desired| desired.config.kinship.is_none();
        dirs.retain(|dir| self.is_to_land(dir) && self.desired(dir).is_ok_and(is_no_child));
        dirs
    }

    fn is_to_land(&self, dir: &Path) -> bool {
        let state = self.state(dir);
        state.delivery.commit().is_some() && is_to_land(&state, &self.inspect(dir))
    }

    /// A state that cannot be read shows in the task's status.
    fn state(&self, dir: &Path) -> State {
        TaskStore::at(self.project, dir).peek()
    }

    fn inspect(&self, dir: &Path) -> Status {
        inspect(self.project, self.layers, dir)
    }

    /// Has the loop take in that the task is merged.
    fn look(&self, dir: &Path) -> Result<Status> {
        look(self.project, self.layers, dir, false, self.control)
    }

    fn record(&self, dir: &Path, fact: DeliveryFact) -> Result<bool> {
        record(self.project, dir, fact)
    }

    /// One result for each of `dirs`. Call `end` once the person knows them.
    pub fn land(&self, dirs: &[PathBuf]) -> Result<Vec<Landed>> {
        let next_runs: Vec<u32> = dirs
            .iter()
            .map(|dir| self.state(dir).next_run_number())
            .collect();
        if !self.options.is_unattended() {
            let git = Git::open(&self.project.root)?.with_control(self.control);
            FastForward::finish(self, &git)?;
            for dir in dirs.iter().filter(|dir| self.is_to_land(dir)) {
                self.record(dir, DeliveryFact::LandingBegun)?;
            }
        }
        let mut results = BTreeMap::new();
        let mut local: BTreeMap<String, Vec<(PathBuf, Status)>> = BTreeMap::new();
        for dir in self.in_order(dirs) {
            let status = self.current_status(&dir)?;
            let state = self.state(&dir);
            let result = match (self.objection(&dir, &status)?, state.placement.worktree()) {
                (None, Some(_)) if state.delivery.pull_request.is_some() => {
                    let result = self.on_forge(&dir);
                    // A failure of the machine or the forge stops this task, and not the others.
                    result.or_else(|error| self.failed(&dir, &error))?
                }
                (None, Some(worktree)) => {
                    let base = worktree.final_base().to_owned();
                    local.entry(base).or_default().push((dir, status));
                    continue;
                }
                (None, None) => {
                    Landed::held_up(status, "its work is not on a branch of this repository")
                }
                (objection, _) => Landed::of(status, objection),
            };
            results.insert(dir, result);
        }
        for (base, dirs) in local {
            self.in_batches(&base, dirs, &mut results)?;
        }
        let mut followed = BTreeSet::new();
        let mut all = Vec::new();
        for (dir, next_run) in dirs.iter().zip(next_runs) {
            let Some(mut result) = results.remove(dir) else {
                continue;
            };
            let state = self.state(dir);
            result.runs_while_landing = state.next_run_number().saturating_sub(next_run);
            if !result.landed && result.status.state == TaskState::Converged {
                result.repair = repair(self.project, &state)?;
            }
            if let Some(own) = state.placement.worktree()
                && result.landed
                && state.delivery.pull_request.is_none()
                && followed.insert(own.final_base().to_owned())
            {
                self.follow_remote(dir, own.final_base())?;
            }
            all.push(result);
        }
        Ok(all)
    }

    /// Takes note of how the landings have ended. Until then, `land --all` takes the tasks up again.
    pub fn end(&self, results: &[Landed]) -> Result<()> {
        for Landed { status, .. } in results {
            let dir = self.project.path("tasks").join(&status.task);
            if !self.options.no_push {
                super::milestones::reached(self.project, self.layers, status, self.control);
            }
            // A repair that is not finished has not been shown.
            if self.state(&dir).runs_while_landing() == 0 || status.state == TaskState::Converged {
                self.record(&dir, DeliveryFact::LandingEnded(status.not_landed.clone()))?;
            }
        }
        Ok(())
    }

    fn follow_remote(&self, dir: &Path, base: &str) -> Result<()> {
        let follow = || {
            let desired = self.desired(dir)?;
            BaseBranch::of(self, &desired, base)?.follow_remote()
        };
        if let Err(error) = follow() {
            self.control.check()?;
            self.control.warn(format!(
                "it has landed, and your own {base} stays behind: {}",
                error.message
            ));
        }
        Ok(())
    }

    /// Git in the checkout `git`, for the commands that move the base. The user's hooks may refuse those.
    fn hooks(&self, git: &Git) -> Result<Hooks> {
        let policy = self.layers.resolve(None)?.worktree.sandbox;
        Sandbox::around(&policy, self.project, git, self.control)?.hooks(std::iter::empty())
    }

    /// Each after the one that it is stacked on.
    fn in_order(&self, dirs: &[PathBuf]) -> Vec<PathBuf> {
        let below = |name: &String| {
            let state = TaskStore::new(self.project, name).peek();
            Some(state.placement.stack()?.task.clone())
        };
        let mut dirs = dirs.to_vec();
        dirs.sort();
        dirs.dedup();
        let most = dirs.len() + 1;
        dirs.sort_by_cached_key(|dir| {
            std::iter::successors(Some(files::name(dir)), below)
                .take(most)
                .count()
        });
        dirs
    }

    /// How the task stands. One that has converged is brought up to date with the remote first.
    fn current_status(&self, dir: &Path) -> Result<Status> {
        if self.state(dir).delivery.landing.is_some() && !self.options.is_unattended() {
            return reconcile(self.project, self.layers, dir, self.options, self.control);
        }
        Ok(self.inspect(dir))
    }

    /// Why the task may not land. A repair that nobody has read is put to the person, if there is one to ask.
    fn objection(&self, dir: &Path, status: &Status) -> Result<Option<String>> {
        let state = self.state(dir);
        let objection = self
            .desired(dir)
            .map_or(Err(Objection::NotConverged), |desired| {
                may_land(&desired, &state, status)
            });
        if objection == Err(Objection::UnseenRepair)
            && let Some(repair) = repair(self.project, &state)?
            && (repair.is_empty() || self.ask.is_some_and(|ask| ask(&status.task, &repair)))
        {
            return self
                .record(dir, DeliveryFact::RepairAccepted)
                .map(|is_recorded| (!is_recorded).then(|| Objection::UnseenRepair.to_string()));
        }
        Ok(objection.err().map(|objection| objection.to_string()))
    }

    /// Takes in what people have asked for meanwhile, and says why the task may no longer land. `held` is its lock.
    fn late_objection(
        &self,
        dir: &Path,
        held: &mut Held,
        status: &Status,
    ) -> Result<Option<Objection>> {
        inbox::carry_out(self.project, held, self.control)?;
        Ok(may_land(&self.desired(dir)?, held.state(), status).err())
    }

    fn desired(&self, dir: &Path) -> Result<Desired> {
        Desired::started(self.project, self.layers, dir, self.options)
    }

    fn git(&self, desired: &Desired) -> Result<Git> {
        let git = Git::open(&self.project.root)?.with_control(self.control);
        Ok(git.with_remotes(&desired.config))
    }

    /// Runs the loop with the base merged in, if it has moved.
    fn updated(&self, dir: &Path) -> Result<Status> {
        // Without this record, a repair could not be told from what the person has seen.
        let is_unrecorded =
            !self.options.is_unattended() && self.state(dir).delivery.landing.is_none();
        if is_unrecorded && !self.record(dir, DeliveryFact::LandingBegun)? {
            return Ok(self.inspect(dir).resting(super::locks::task_is_held()));
        }
        let options = Options {
            updates: true,
            ..self.options.clone()
        };
        reconcile(self.project, self.layers, dir, &options, self.control)
    }

    /// How a landing ends that `error` has stopped. Only an interruption stays an error.
    fn failed(&self, dir: &Path, error: &Error) -> Result<Landed> {
        if error.cause == Cause::Interrupted {
            return Err(error.clone());
        }
        Ok(self.stopped(dir, Outcome::of_error(error, Reason::DeliveryFailed)))
    }

    fn stopped(&self, dir: &Path, outcome: Outcome) -> Landed {
        let why = outcome.message.clone();
        let refused = Landed::refused(self.inspect(dir).resting(outcome), why);
        Landed {
            obstacle: None,
            ..refused
        }
    }

    fn in_batches(
        &self,
        base: &str,
        mut dirs: Vec<(PathBuf, Status)>,
        results: &mut BTreeMap<PathBuf, Landed>,
    ) -> Result<()> {
        for round in 0..=MOST_RETURNS {
            let fates = match self.try_together(base, &dirs) {
                Ok(fates) => fates,
                Err(error) => {
                    for (dir, _) in dirs {
                        results.insert(dir.clone(), self.failed(&dir, &error)?);
                    }
                    return Ok(());
                }
            };
            let mut again = Vec::new();
            let mut waiting = Vec::new();
            for ((dir, tried), fate) in dirs.into_iter().zip(fates) {
                let status = self.inspect(&dir);
                let result = match fate {
                    Fate::Landed => Landed::of(self.look(&dir)?, None),
                    Fate::Culprit(why) if round < MOST_RETURNS => {
                        self.control.note(format!(
                            "{}: {why}; it is judged again with {base} merged in",
                            status.task
                        ));
                        let status = self.updated(&dir)?;
                        match self.objection(&dir, &status)? {
                            None if status.commit == tried.commit => Landed::refused(status, why),
                            None => {
                                again.push((dir.clone(), status.clone()));
                                Landed::held_up(status, why)
                            }
                            Some(objection) => {
                                Landed::held_up(status, format!("{why}; {objection}"))
                            }
                        }
                    }
                    Fate::Waits(why) => {
                        waiting.push((dir.clone(), tried));
                        Landed::held_up(status, why)
                    }
                    Fate::Refused(outcome) => self.stopped(&dir, outcome),
                    Fate::Culprit(why) | Fate::BaseInTheWay(why) => Landed::refused(status, why),
                };
                results.insert(dir, result);
            }
            if again.is_empty() {
                break;
            }
            again.append(&mut waiting);
            dirs = again;
        }
        Ok(())
    }
}
