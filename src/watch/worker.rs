//! One turn of one task, on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Settings;
use super::board::Notice;
use crate::config::Layers;
use crate::error::{Cause, Error, Result};
use crate::event::Event;
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::landing::Lander;
use crate::reconcile::{self, Caller, Options, Queued, Reason, Status, TaskState, TaskStore};
use crate::report::Standing;

/// What a worker is started for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Job {
    /// Whatever the task needs, unasked.
    Watch,
    /// What `trellis reconcile` does, for a person on the page.
    Reconcile,
    /// What `trellis land` does, for a person on the page.
    Land,
}

/// Does one job, on a thread of its own.
pub struct Worker<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    pub job: Job,
    pub layers: Arc<Layers>,
    pub options: Options,
    /// Only a landing has more than one.
    pub tasks: Vec<String>,
    pub control: Control,
}

/// How a turn ended.
pub struct Shift {
    pub task: String,
    /// `None` if it was stopped.
    pub status: Option<Status>,
    /// It did more than look.
    pub has_worked: bool,
    /// For the person who asked for it.
    pub notice: Option<Notice>,
}

impl Worker<'_> {
    /// Whatever becomes of the task, the watcher hears that its turn has ended, and how.
    pub fn run(self) -> Vec<Shift> {
        let has_worked = Arc::new(AtomicBool::new(false));
        let flag = has_worked.clone();
        let control = self.control.child(&self.tasks[0], move |event| {
            if event.shows_work() {
                flag.store(true, Ordering::Relaxed);
            }
        });
        let folder = self.project.path("tasks");
        let dirs = Vec::from_iter(self.tasks.iter().map(|task| folder.join(task)));
        let work = AssertUnwindSafe(|| match self.job {
            Job::Watch => Ok(vec![(self.watch(&dirs[0], &control)?, None)]),
            Job::Reconcile | Job::Land => self.serve(&dirs, &control),
        });
        let ended = catch_unwind(work).unwrap_or_else(|panic| {
            let why = panic.downcast_ref::<String>().map(String::as_str);
            let why = why.or(panic.downcast_ref::<&str>().copied());
            let message = format!("trellis itself failed: {}", why.unwrap_or("a panic"));
            Err(Error::environment(message)
                .remedy("run the same command, which loses nothing, and report this as a bug"))
        });
        let is_interrupted = matches!(&ended, Err(error) if error.cause == Cause::Interrupted);
        let shift = |(task, dir): (&String, &PathBuf)| {
            let end = match &ended {
                Ok(all) => all.iter().find(|(status, _)| status.task == *task).cloned(),
                Err(_) if is_interrupted => None,
                Err(error) => Some((reconcile::failed(self.project, dir, error), None)),
            };
            if self.job == Job::Land {
                let _ = TaskStore::new(self.project, task).note(|notes| match &mut notes.queued {
                    // The next watcher takes up a landing that was interrupted.
                    Some(Queued::Land { has_begun, .. }) if is_interrupted => *has_begun = false,
                    Some(Queued::Land { .. }) => notes.queued = None,
                    _ => {}
                });
            }
            let (mut status, mut notice) = (None, None);
            if let Some((mut rest, refusal)) = end {
                rest.queued = None;
                notice = self.notice(&rest, refusal);
                status = Some(rest);
            }
            Shift {
                task: task.clone(),
                status,
                has_worked: has_worked.load(Ordering::Relaxed),
                notice,
            }
        };
        self.tasks.iter().zip(&dirs).map(shift).collect()
    }

    /// Does what a person has asked for, with the configuration as it is now. Also says why a landing was refused.
    fn serve(&self, dirs: &[PathBuf], control: &Control) -> Result<Vec<(Status, Option<String>)>> {
        let project = self.project;
        let layers = &Layers::load(project)?.with_agent(self.settings.agent.as_deref());
        let options = &Options {
            caller: Caller::Person,
            ..self.options.clone()
        };
        if self.job == Job::Reconcile {
            // With nobody watching them, its parts and attempts are run here too.
            let execute = if self.settings.watches {
                self.settings.execute
            } else {
                reconcile::reconcile_all
            };
            let status = execute(project, layers, &dirs[0], options, control)?;
            return Ok(vec![(status, None)]);
        }
        let lander = Lander::new(project, layers, options, control);
        let (mut ended, mut refused, mut batch) = (Vec::new(), Vec::new(), Vec::new());
        for (task, dir) in self.tasks.iter().zip(dirs) {
            let status = reconcile::inspect(project, layers, dir);
            // From here on, the landing can no longer be withdrawn.
            let notes = TaskStore::new(project, task).edit_notes(|notes| {
                if let Some(Queued::Land { has_begun, .. }) = &mut notes.queued {
                    *has_begun = true;
                }
            })?;
            let is_other = |seen: &str| status.tree.as_deref().is_some_and(|tree| tree != seen);
            match notes.queued {
                Some(Queued::Land { tree, .. }) if tree.as_deref().is_some_and(is_other) => {
                    refused.push(lander.refuse_changed(status)?)
                }
                Some(Queued::Land { .. }) => batch.push(dir.clone()),
                _ => ended.push((status, None)),
            }
        }
        for result in refused.into_iter().chain(lander.land_unshown(&batch)?) {
            let why = result.obstacle.unwrap_or(result.status.message.clone());
            ended.push((
                result.status,
                (!result.landed).then(|| format!("not landed: {why}")),
            ));
        }
        Ok(ended)
    }

    fn notice(&self, status: &Status, refusal: Option<String>) -> Option<Notice> {
        let is_no_news = matches!(
            status.reason,
            Some(Reason::Locked | Reason::Suspended | Reason::Discarded)
        );
        let is_ok =
            refusal.is_none() && matches!(status.state, TaskState::Converged | TaskState::Waiting);
        let words = || format!("{}: {}", Standing::of(status).label, status.message);
        let message = refusal.or_else(|| (self.job != Job::Watch && !is_no_news).then(words))?;
        Some(Notice::new(&status.task, is_ok, &message))
    }

    /// Reconciles the task, lands it if the configuration says so, and tidies up after its merge.
    fn watch(&self, dir: &Path, control: &Control) -> Result<Status> {
        let project = self.project;
        let mut status =
            (self.settings.execute)(project, &self.layers, dir, &self.options, control)?;
        let lander = Lander::new(project, &self.layers, &self.options, control);
        if let Some(result) = lander.land_if_due(dir, &status)? {
            status = result.status;
            if let Some(why) = result.obstacle {
                let message = format!("not landed: {why}");
                status.message = format!("{}; {message}", status.message);
                control.emit(Event::Activity { message });
            }
        }
        match reconcile::put_away(project, dir, &status, control) {
            Ok(lines) => lines.into_iter().for_each(|line| control.note(line)),
            Err(error) => control.warn(error.to_string()),
        }
        Ok(status)
    }
}
