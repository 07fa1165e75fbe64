//! The work that the page starts, which goes on after the request has been answered.

use std::collections::{HashMap, VecDeque};
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use serde::Serialize;

use crate::config::Layers;
use crate::error::{Cause, Result};
use crate::process::{Control, secrets};
use crate::project::Project;
use crate::reconcile::landing::Lander;
use crate::reconcile::{Options, Reason, Store, TaskState};
use crate::report::Standing;
use crate::watch::{Settings, read_task};
use crate::{files, text};

const KEPT_NOTICES: usize = 100;

pub struct Jobs {
    pub project: Project,
    pub control: Control,
    settings: Settings,
    /// A watcher runs in this process, and takes the tasks that it can within its `--jobs`.
    has_watcher: bool,
    book: Mutex<Book>,
    ended: Condvar,
}

#[derive(Default)]
struct Book {
    /// The tasks that have a thread, each with what that is to do next.
    queues: HashMap<String, VecDeque<Work>>,
    notices: VecDeque<Notice>,
    /// How many there have been.
    count: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Work {
    Reconcile,
    Land,
}

/// How a piece of work has ended.
#[derive(Clone, Serialize)]
pub struct Notice {
    task: String,
    ok: bool,
    message: String,
}

impl Jobs {
    pub fn new(
        project: &Project,
        settings: Settings,
        has_watcher: bool,
        control: &Control,
    ) -> Arc<Self> {
        Arc::new(Self {
            project: project.clone(),
            control: control.clone(),
            settings,
            has_watcher,
            book: Mutex::default(),
            ended: Condvar::new(),
        })
    }

    /// The configuration as it is on disk now.
    pub fn layers(&self) -> Result<Layers> {
        Ok(Layers::load(&self.project)?.with_agent(self.settings.agent.as_deref()))
    }

    /// Has the task carry on, as `trellis reconcile` would.
    pub fn carry_on(self: &Arc<Self>, dir: &Path) -> Result<()> {
        let is_watched = self.has_watcher
            && read_task(&self.project, &self.layers()?, dir, self.settings.all)
                .left_alone
                .is_none();
        if is_watched {
            Store::new(&self.project, &files::name(dir)).wake_watcher();
        } else {
            self.add(dir, Work::Reconcile);
        }
        Ok(())
    }

    pub fn land(self: &Arc<Self>, dir: &Path) {
        self.add(dir, Work::Land);
    }

    /// Returns once all work has ended, which it does when `control` is cancelled.
    pub fn wait_until_stopped(&self) {
        drop(
            self.ended
                .wait_while(self.book(), |book| !book.queues.is_empty()),
        );
    }

    /// The number of the latest notice, and those after `seen`.
    pub fn notices_after(&self, seen: u64) -> (u64, Vec<Notice>) {
        let book = self.book();
        let new = usize::try_from(book.count.saturating_sub(seen)).unwrap_or(usize::MAX);
        let old = book.notices.len().saturating_sub(new);
        (book.count, book.notices.iter().skip(old).cloned().collect())
    }

    fn book(&self) -> MutexGuard<'_, Book> {
        self.book.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn add(self: &Arc<Self>, dir: &Path, work: Work) {
        let task = files::name(dir);
        let mut book = self.book();
        let has_thread = book.queues.contains_key(&task);
        let queue = book.queues.entry(task.clone()).or_default();
        if !queue.contains(&work) {
            queue.push_back(work);
        }
        if !has_thread {
            let jobs = self.clone();
            let dir = dir.to_owned();
            std::thread::spawn(move || jobs.work_off(&task, &dir));
        }
    }

    fn work_off(&self, task: &str, dir: &Path) {
        loop {
            let mut book = self.book();
            let Some(work) = book.queues.get_mut(task).and_then(VecDeque::pop_front) else {
                book.queues.remove(task);
                return self.ended.notify_all();
            };
            drop(book);
            let attempt = std::panic::AssertUnwindSafe(|| self.perform(work, dir));
            let (ok, message) = match std::panic::catch_unwind(attempt) {
                Ok(Ok(Some(ending))) => ending,
                Ok(Ok(None)) => continue,
                Ok(Err(error)) if error.cause == Cause::Interrupted => continue,
                Ok(Err(error)) => (false, error.to_string()),
                Err(_) => (false, "trellis itself failed; nothing is lost".to_owned()),
            };
            let mut book = self.book();
            book.count += 1;
            if book.notices.len() == KEPT_NOTICES {
                book.notices.pop_front();
            }
            book.notices.push_back(Notice {
                task: task.to_owned(),
                ok,
                message: text::one_line(&secrets::redact(&message), 600),
            });
        }
    }

    /// Whether it went well, and in what words. `None` if that is no news to the person who asked.
    fn perform(&self, work: Work, dir: &Path) -> Result<Option<(bool, String)>> {
        let layers = &self.layers()?;
        let options = &Options {
            no_push: self.settings.no_push,
            ..Options::default()
        };
        let control = &self
            .control
            .child(&format!("page {}", dir.display()), |_| {});
        let status = if work == Work::Land {
            let lander = Lander {
                project: &self.project,
                layers,
                options,
                control,
            };
            let Some(result) = lander.land(&[dir.to_owned()])?.pop() else {
                return Ok(None);
            };
            if !result.landed {
                let why = result.obstacle.unwrap_or(result.status.message);
                return Ok(Some((false, format!("not landed: {why}"))));
            }
            result.status
        } else {
            (self.settings.execute)(&self.project, layers, dir, options, control)?
        };
        if matches!(
            status.reason,
            Some(Reason::Locked | Reason::Suspended | Reason::Discarded)
        ) {
            return Ok(None);
        }
        let words = format!("{}: {}", Standing::of(&status).label, status.message);
        Ok(Some((
            matches!(status.state, TaskState::Converged | TaskState::Waiting),
            words,
        )))
    }
}
