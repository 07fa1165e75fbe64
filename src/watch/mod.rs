//! Keeps every active task converged: file events and timers feed a queue, and workers reconcile.
//!
//! The page asks for its jobs through the same queue, so one cap holds for all.
//!
//! What runs next is decided in `schedule`, from its own records alone. The `board` is only told, for the dashboard,
//! the log and the metrics to read.
//!
//! It relies on `reconcile` for every turn of a task.

pub mod board;
pub mod dashboard;
mod file_events;
pub mod metrics;
mod schedule;
mod task_files;
mod worker;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError, RwLock, mpsc};
use std::time::Duration;

use crate::config::Layers;
use crate::error::Result;
use crate::event::Event;
use crate::intake::Intake;
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::{Execute, Queued, TaskStore};
use board::Board;
use file_events::{FileEvent, Files};
use schedule::Schedule;
pub use task_files::{TaskFiles, read_task};
use worker::Shift;

enum Message {
    FilesChanged(FileEvent),
    Ended(Vec<Shift>),
    Asked(Vec<String>),
    Stop,
}

/// Where a watcher's file events, finished turns and requests arrive.
pub struct Mailbox(mpsc::Sender<Message>, mpsc::Receiver<Message>);

/// The page's way into a watcher's queue.
pub struct Requests(mpsc::Sender<Message>);

impl Mailbox {
    pub fn new() -> Self {
        let (sender, messages) = mpsc::channel();
        Self(sender, messages)
    }

    pub fn requests(&self) -> Requests {
        Requests(self.0.clone())
    }
}

impl Requests {
    /// Each job is written down with its task, where it shows in the status, can be withdrawn and outlasts this watcher.
    pub fn ask(&self, project: &Project, jobs: Vec<(String, Queued)>) -> Result<()> {
        for (task, job) in &jobs {
            TaskStore::new(project, task).note(|notes| notes.queued = Some(job.clone()))?;
        }
        let tasks = jobs.into_iter().map(|(task, _)| task);
        let _ = self.0.send(Message::Asked(tasks.collect()));
        Ok(())
    }
}

/// Runs until `control` is cancelled or, with `once`, until nothing more can move. Returns the worst task's exit code.
pub fn watch(
    project: &Project,
    settings: &Settings,
    layers: &SharedLayers,
    board: &Board,
    Mailbox(sender, messages): Mailbox,
    control: &Control,
) -> Result<u8> {
    let mut files = None;
    if settings.watches && !settings.once {
        let sender = sender.clone();
        files = Some(Files::watch(project, move |event| {
            drop(sender.send(Message::FilesChanged(event)))
        })?);
    }
    let take_in = intake_of(project, settings, layers, board, control);
    take_in();
    let mut schedule = Schedule::new(project, settings, layers, board, files)?;
    std::thread::spawn({
        let control = control.clone();
        let sender = sender.clone();
        move || {
            let _cancelled = control.sleep(Duration::MAX);
            let _ = sender.send(Message::Stop);
        }
    });
    std::thread::scope(|scope| {
        if settings.watches && !settings.once {
            scope.spawn(|| {
                let pause = || match layers.current().resolve(None) {
                    Ok(config) => config.timing.poll,
                    Err(_) => Duration::MAX,
                };
                while control.sleep(pause()).is_ok() {
                    take_in();
                }
            });
        }
        loop {
            let is_stopping = control.check().is_err();
            if !is_stopping {
                schedule.catch_up();
                while let Some(worker) = schedule.start_next(control) {
                    let sender = sender.clone();
                    scope.spawn(move || drop(sender.send(Message::Ended(worker.run()))));
                }
            }
            if schedule.is_idle() && (settings.once || is_stopping) {
                return Ok(schedule.worst_exit_code());
            }
            let patience = if is_stopping {
                Duration::MAX
            } else {
                schedule.time_to_spare()
            };
            match messages.recv_timeout(patience) {
                Ok(Message::FilesChanged(event)) => schedule.hear(event),
                Ok(Message::Ended(shifts)) => {
                    shifts.into_iter().for_each(|shift| schedule.end(shift))
                }
                Ok(Message::Asked(tasks)) => tasks.into_iter().for_each(|task| schedule.ask(task)),
                Ok(Message::Stop) | Err(_) => {}
            }
        }
    })
}

/// Turns new issues into tasks, which the schedule then finds as it finds any other. Each warning is given once.
fn intake_of<'a>(
    project: &'a Project,
    settings: &'a Settings,
    layers: &'a SharedLayers,
    board: &Board,
    control: &Control,
) -> impl Fn() + Sync + 'a {
    let board = board.clone();
    let warned = Mutex::new(HashSet::new());
    let control = control.child("intake", move |event| match event {
        Event::Warning { message }
            if warned
                .lock()
                .is_ok_and(|mut seen| !seen.insert(message.clone())) => {}
        Event::Warning { .. } | Event::Note { .. } => board.say(event.clone()),
        _ => {}
    });
    move || {
        let intake = Intake {
            project,
            layers: &layers.current(),
            control: &control,
        };
        if settings.watches
            && !settings.no_push
            && let Err(error) = intake.take_in()
            && control.check().is_ok()
        {
            control.warn(format!("no issues could be taken in: {error}"));
        }
    }
}

/// How a watcher was started.
#[derive(Clone)]
pub struct Settings {
    pub execute: Execute,
    /// How many tasks may run at once, whoever has asked for them.
    pub jobs: usize,
    /// It takes up active tasks unasked. Otherwise it runs only what the page asks for.
    pub watches: bool,
    pub once: bool,
    pub all: bool,
    pub no_push: bool,
    pub agent: Option<String>,
}

/// The last configuration that was good.
pub struct SharedLayers(RwLock<Arc<Layers>>);

impl SharedLayers {
    pub fn new(layers: Layers) -> Self {
        Self(RwLock::new(Arc::new(layers)))
    }

    pub fn current(&self) -> Arc<Layers> {
        Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn replace(&self, layers: Layers) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(layers);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Layers;

    #[test]
    fn a_worker_that_panics_is_a_failure() {
        let folder = tempfile::tempdir().unwrap();
        let project = Project::at(folder.path());
        let manifest = r#"{"title": "Login", "status": "in_progress"}"#;
        crate::files::write(&project.path("tasks/login/task.json"), manifest).unwrap();
        let settings = Settings {
            execute: |_, _, _, _, _| panic!("an index was out of bounds"),
            jobs: 1,
            watches: true,
            once: true,
            all: true,
            no_push: true,
            agent: None,
        };
        let layers = SharedLayers::new(Layers::load(&project).unwrap());
        let board = Board::new(|_, _| {});

        let code = watch(
            &project,
            &settings,
            &layers,
            &board,
            Mailbox::new(),
            &Control::new(|_| {}),
        )
        .unwrap();

        assert_eq!(code, 4);
        let sheet = board.sheet();
        let said = &sheet.rows["login"].progress.as_ref().unwrap().lines[0];
        assert!(said.contains("an index was out of bounds"), "{said}");
    }
}
