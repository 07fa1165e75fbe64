//! Puts converged tasks on their base, each tested exactly as it will be merged.
//!
//! The base never moves to a commit on which the gates have not passed. A task that fails only together with the base
//! goes back through the loop with the base merged in, under its usual caps, and is then tried again.

mod base;
mod batch;
mod forge;
mod merge;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::decide::landing::{Fate, may_land};
use super::decide::team::lands_unasked;
use super::desired::{Desired, Options};
use super::inbox;
use super::inspect::inspect;
use super::run::reconcile;
use super::status::Status;
use super::store::{Held, TaskStore};
use crate::config::Layers;
use crate::error::{Cause, Error, Result};
use crate::files;
use crate::git::Git;
use crate::outcome::{Reason, TaskState};
use crate::process::Control;
use crate::project::Project;

/// How often one command sends a task back.
const MOST_RETURNS: u32 = 3;

pub struct Lander<'a> {
    pub project: &'a Project,
    pub layers: &'a Layers,
    /// Under `watch` they say `unattended`: the configuration has to allow each landing, and nothing is waited for.
    pub options: &'a Options,
    pub control: &'a Control,
}

#[derive(Serialize)]
pub struct Landed {
    pub landed: bool,
    /// Why not, if its status does not say.
    pub obstacle: Option<String>,
    /// The runs that it needed on the way. Nobody has reviewed what they changed.
    pub runs_while_landing: u32,
    #[serde(flatten)]
    pub status: Status,
}

impl Landed {
    fn of(status: Status, obstacle: Option<String>) -> Self {
        let landed = status.reason == Some(Reason::Merged);
        Self {
            landed,
            obstacle: obstacle.filter(|_| !landed),
            runs_while_landing: 0,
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

impl Lander<'_> {
    /// Whether the configuration has a task that rests with `status` landed unasked.
    pub fn is_due(&self, dir: &Path, status: &Status) -> bool {
        status.state == TaskState::Converged
            && self.desired(dir).is_ok_and(|desired| {
                lands_unasked(desired.config.land.when, status.approved, status)
            })
    }

    pub fn land_one(&self, dir: &Path) -> Result<Landed> {
        let result = self.land(&[dir.to_owned()])?.pop();
        result.ok_or_else(Error::interrupted)
    }

    pub fn land(&self, dirs: &[PathBuf]) -> Result<Vec<Landed>> {
        let next_run = |dir: &PathBuf| {
            let state = TaskStore::new(self.project, &files::name(dir)).load();
            state.unwrap_or_default().next_run_number()
        };
        let before: Vec<u32> = dirs.iter().map(next_run).collect();
        let mut results = BTreeMap::new();
        let mut local: BTreeMap<String, Vec<(PathBuf, Status)>> = BTreeMap::new();
        for dir in self.in_order(dirs)? {
            let status = self.settled(&dir)?;
            let state = TaskStore::new(self.project, &status.task)
                .load()
                .unwrap_or_default();
            let result = match (self.objection(&dir, &status), state.placement.worktree()) {
                (None, Some(_)) if state.delivery.pull_request.is_some() => {
                    self.or_report(&dir, self.on_forge(&dir))?
                }
                (None, Some(worktree)) => {
                    local
                        .entry(worktree.final_base().to_owned())
                        .or_default()
                        .push((dir, status));
                    continue;
                }
                (None, None) => Landed::of(
                    status,
                    Some("its work is not on a branch of this repository".to_owned()),
                ),
                (objection, _) => Landed::of(status, objection),
            };
            results.insert(dir, result);
        }
        for (base, dirs) in local {
            self.in_batches(&base, dirs, &mut results)?;
        }
        let result_of = |(dir, before)| {
            Some(Landed {
                runs_while_landing: next_run(dir).saturating_sub(before),
                ..results.remove(dir)?
            })
        };
        Ok(dirs.iter().zip(before).filter_map(result_of).collect())
    }

    /// Each after the one that it is stacked on.
    fn in_order(&self, dirs: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let below = |name: &String| {
            let state = TaskStore::new(self.project, name).load().ok()?;
            Some(
                state
                    .placement
                    .worktree()?
                    .stacked_on
                    .as_ref()?
                    .task
                    .clone(),
            )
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
        Ok(dirs)
    }

    /// How the task stands. One that has converged is brought up to date with the remote first.
    fn settled(&self, dir: &Path) -> Result<Status> {
        let state = TaskStore::new(self.project, &files::name(dir))
            .load()
            .unwrap_or_default();
        if state.history.reported.has_converged
            && !self.options.is_unattended()
            && state.placement.worktree().is_some()
        {
            return reconcile(self.project, self.layers, dir, self.options, self.control);
        }
        Ok(inspect(self.project, self.layers, dir))
    }

    fn objection(&self, dir: &Path, status: &Status) -> Option<String> {
        let state = TaskStore::new(self.project, &status.task).load();
        match self.desired(dir).and_then(|desired| Ok((desired, state?))) {
            Ok((desired, state)) => may_land(&desired, &state, status).err().map(str::to_owned),
            Err(_) => Some("it has not converged".to_owned()),
        }
    }

    /// Takes in what people have asked for meanwhile, and says why the task may no longer land. `held` is its lock.
    fn late_objection(
        &self,
        dir: &Path,
        held: &mut Held,
        status: &Status,
    ) -> Result<Option<&'static str>> {
        inbox::carry_out(self.project, held, self.control)?;
        Ok(may_land(&self.desired(dir)?, held.state(), status).err())
    }

    fn desired(&self, dir: &Path) -> Result<Desired> {
        Desired::started(self.project, self.layers, dir, self.options)
    }

    fn git(&self, desired: &Desired) -> Result<Git> {
        let git = Git::open(&self.project.root)?.with_control(self.control);
        Ok(git.with_remote(desired.config.remote.as_deref()))
    }

    /// Runs the loop with the base merged in, if it has moved.
    fn updated(&self, dir: &Path) -> Result<Status> {
        let options = Options {
            updates: true,
            ..self.options.clone()
        };
        reconcile(self.project, self.layers, dir, &options, self.control)
    }

    /// A failure of the machine or the forge stops this task, and not the others.
    fn or_report(&self, dir: &Path, result: Result<Landed>) -> Result<Landed> {
        match result {
            Err(error) if error.cause != Cause::Interrupted => Ok(self.failed(dir, &error)),
            result => result,
        }
    }

    fn failed(&self, dir: &Path, error: &Error) -> Landed {
        let outcome = crate::outcome::Outcome::of_error(error, Reason::DeliveryFailed);
        Landed::of(
            inspect(self.project, self.layers, dir).resting(outcome),
            None,
        )
    }

    fn in_batches(
        &self,
        base: &str,
        mut dirs: Vec<(PathBuf, Status)>,
        results: &mut BTreeMap<PathBuf, Landed>,
    ) -> Result<()> {
        for round in 0..=MOST_RETURNS {
            let fates = match self.try_together(base, &dirs) {
                Err(error) if error.cause != Cause::Interrupted => {
                    results.extend(
                        dirs.iter()
                            .map(|(dir, _)| (dir.clone(), self.failed(dir, &error))),
                    );
                    return Ok(());
                }
                fates => fates?,
            };
            let mut again = Vec::new();
            let mut waiting = Vec::new();
            for ((dir, tried), fate) in dirs.into_iter().zip(fates) {
                let mut status = inspect(self.project, self.layers, &dir);
                let obstacle = match fate {
                    Fate::Landed => {
                        status =
                            super::run::look(self.project, self.layers, &dir, false, self.control)?;
                        None
                    }
                    Fate::Culprit(why) if round < MOST_RETURNS => {
                        self.control.note(format!(
                            "{}: {why}; it goes back with {base} merged in",
                            status.task
                        ));
                        status = self.updated(&dir)?;
                        if status.commit != tried.commit && self.objection(&dir, &status).is_none()
                        {
                            again.push((dir.clone(), status.clone()));
                        }
                        Some(why)
                    }
                    Fate::Waits(why) => {
                        waiting.push((dir.clone(), tried));
                        Some(why)
                    }
                    Fate::Culprit(why) | Fate::BaseBroken(why) => Some(why),
                };
                results.insert(dir, Landed::of(status, obstacle));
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
