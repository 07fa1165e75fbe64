//! One turn of one task, on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::board::Notice;
use super::settings::Settings;
use crate::config::Layers;
use crate::error::{Cause, Error, Result};
use crate::event::Event;
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::landing::Lander;
use crate::reconcile::{self, Caller, Options, Reason, Status, TaskState};
use crate::report::Standing;

#[derive(Clone, PartialEq, Eq)]
pub enum Job {
    /// Whatever the task needs, unasked.
    Watch,
    /// What `trellis reconcile` does, for a person on the page.
    Reconcile,
    /// What `trellis land` does, for a person on the page who may have looked at this tree.
    Land(Option<String>),
}

/// Does one job on one task, on a thread of its own.
pub struct Worker<'a> {
    pub project: &'a Project,
    pub settings: &'a Settings,
    pub job: Job,
    pub layers: Arc<Layers>,
    pub options: Options,
    pub task: String,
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
    pub fn run(self) -> Shift {
        let has_worked = Arc::new(AtomicBool::new(false));
        let flag = has_worked.clone();
        let control = self.control.child(&self.task, move |event| {
            if event.shows_work() {
                flag.store(true, Ordering::Relaxed);
            }
        });
        let dir = self.project.path("tasks").join(&self.task);
        let work = AssertUnwindSafe(|| match self.job {
            Job::Watch => Ok((self.watch(&dir, &control)?, None)),
            Job::Reconcile | Job::Land(_) => self.serve(&dir, &control),
        });
        let ended = catch_unwind(work).unwrap_or_else(|panic| {
            let why = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or(panic.downcast_ref::<&str>().copied());
            Err(Error::environment(format!(
                "trellis itself failed: {}",
                why.unwrap_or("a panic")
            ))
            .remedy("run the same command, which loses nothing, and report this as a bug"))
        });
        let (status, refusal) = match ended {
            Ok((status, refusal)) => (Some(status), refusal),
            Err(error) if error.cause == Cause::Interrupted => (None, None),
            Err(error) => (Some(reconcile::failed(self.project, &dir, &error)), None),
        };
        Shift {
            notice: status
                .as_ref()
                .and_then(|status| self.notice(status, refusal)),
            task: self.task,
            status,
            has_worked: has_worked.load(Ordering::Relaxed),
        }
    }

    /// Does what a person has asked for, with the configuration as it is now. Also says why a landing was refused.
    fn serve(&self, dir: &Path, control: &Control) -> Result<(Status, Option<String>)> {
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
            return Ok((execute(project, layers, dir, options, control)?, None));
        }
        if let Job::Land(Some(seen)) = &self.job
            && let status = reconcile::inspect(project, layers, dir)
            && status.tree.as_ref().is_some_and(|tree| **tree != **seen)
        {
            return Ok((
                status,
                Some("not landed: it has changed since it was shown; review it again".to_owned()),
            ));
        }
        let result = Lander {
            project,
            layers,
            options,
            control,
            ask: None,
        }
        .land_one(dir)?;
        let why = result.obstacle.unwrap_or(result.status.message.clone());
        Ok((
            result.status,
            (!result.landed).then(|| format!("not landed: {why}")),
        ))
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
        Some(Notice::new(&self.task, is_ok, &message))
    }

    /// Reconciles the task, lands it if the configuration says so, and tidies up after its merge.
    fn watch(&self, dir: &Path, control: &Control) -> Result<Status> {
        let project = self.project;
        let mut status =
            (self.settings.execute)(project, &self.layers, dir, &self.options, control)?;
        let lander = Lander {
            project,
            layers: &self.layers,
            options: &self.options,
            control,
            ask: None,
        };
        if lander.is_due(dir, &status) {
            let result = lander.land_one(dir)?;
            if let Some(message) = result.obstacle {
                control.emit(Event::Activity {
                    message: format!("not landed: {message}"),
                });
                status = result.status;
                status.message = format!("{}; not landed: {message}", status.message);
            } else {
                status = result.status;
            }
        }
        match reconcile::put_away(project, dir, &status, control) {
            Ok(lines) => lines.into_iter().for_each(|line| control.note(line)),
            Err(error) => control.warn(error.to_string()),
        }
        Ok(status)
    }
}
