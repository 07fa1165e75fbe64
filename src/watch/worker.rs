//! One turn of one task, on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::config::Layers;
use crate::error::Error;
use crate::event::Event;
use crate::process::Control;
use crate::project::{Project, Task};
use crate::reconcile::landing::Lander;
use crate::reconcile::{self, Execute, Options, Reason, Status};

pub struct Worker<'a> {
    pub project: &'a Project,
    pub execute: Execute,
    pub layers: Arc<Layers>,
    pub options: Options,
    pub task: String,
    pub control: Control,
}

/// How a turn ended.
pub struct Turn {
    pub task: String,
    /// `None` if it was stopped.
    pub status: Option<Status>,
    /// It did more than look.
    pub has_worked: bool,
}

impl Worker<'_> {
    /// Whatever becomes of the task, the watcher hears that its turn has ended, and how.
    pub fn run(self) -> Turn {
        let has_worked = Arc::new(AtomicBool::new(false));
        let flag = has_worked.clone();
        let control = self.control.child(&self.task, move |event| {
            if event.shows_work() {
                flag.store(true, Ordering::Relaxed);
            }
        });
        let dir = self.project.path("tasks").join(&self.task);
        let status =
            catch_unwind(AssertUnwindSafe(|| self.work(&dir, &control))).unwrap_or_else(|panic| {
                let why = panic
                    .downcast_ref::<String>()
                    .map(String::as_str)
                    .or(panic.downcast_ref::<&str>().copied());
                let error = Error::environment(format!(
                    "trellis itself failed: {}",
                    why.unwrap_or("a panic")
                ))
                .remedy("run the same command, which loses nothing, and report this as a bug");
                Some(reconcile::failed(self.project, &dir, &error))
            });
        Turn {
            task: self.task,
            status,
            has_worked: has_worked.load(Ordering::Relaxed),
        }
    }

    /// Reconciles the task, lands it if the configuration says so, and tidies up after its merge.
    fn work(&self, dir: &Path, control: &Control) -> Option<Status> {
        let project = self.project;
        let mut status = (self.execute)(project, &self.layers, dir, &self.options, control).ok()?;
        let lander = Lander {
            project,
            layers: &self.layers,
            options: &self.options,
            control,
        };
        if lander.is_due(dir, &status) {
            let result = lander.land(&[dir.to_owned()]).ok()?.pop()?;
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
        if status.reason == Some(Reason::Merged) {
            match Task::load(project, dir)
                .and_then(|task| reconcile::tidy(project, &task, true, false, control))
            {
                Ok(tidied) => {
                    for message in tidied.lines() {
                        control.emit(Event::Note { message });
                    }
                }
                Err(error) => control.warn(error.to_string()),
            }
        }
        Some(status)
    }
}
