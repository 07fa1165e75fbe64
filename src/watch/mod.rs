//! Keeps every active task converged: file events and timers feed a queue, and workers reconcile.

pub mod board;
pub mod dashboard;
mod file_events;
pub mod metrics;
mod queue;
mod task_files;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use crate::config::{Layers, Timing};
use crate::error::Result;
use crate::event::Event;
use crate::process::Control;
use crate::project::{Project, Task};
use crate::reconcile::{self, Execute, Options, Reason, Status, TaskState};
use board::Board;
use file_events::{FileEvent, Files};
use queue::Queue;
pub use task_files::{TaskFiles, read_task};

pub struct Settings {
    pub execute: Execute,
    pub jobs: usize,
    pub once: bool,
    pub all: bool,
    pub no_push: bool,
    pub agent: Option<String>,
}

enum Message {
    FilesChanged(FileEvent),
    /// `None` if the run was stopped.
    Ended(String, Option<Box<Status>>),
    Stop,
}

struct Watcher<'a> {
    project: &'a Project,
    settings: &'a Settings,
    /// The last configuration that was good.
    layers: &'a RwLock<Arc<Layers>>,
    timing: Timing,
    board: &'a Board,
    control: &'a Control,
    options: Options,
    files: Option<Files>,
    tasks: BTreeMap<String, TaskFiles>,
    queue: Queue,
    running: BTreeMap<String, Control>,
    /// The tasks that were found `Invalid`, which an edit to another task can mend.
    invalid: BTreeSet<String>,
    /// File events that wait out the debounce interval, and when that ends.
    events: BTreeSet<FileEvent>,
    settles_at: Option<Instant>,
    resyncs_at: Instant,
}

/// Runs until `control` is cancelled or, with `once`, until nothing more can move.
pub fn watch(
    project: &Project,
    settings: &Settings,
    layers: &RwLock<Arc<Layers>>,
    board: &Board,
    control: &Control,
) -> Result<()> {
    let (sender, messages) = mpsc::channel();
    let event = sender.clone();
    let files = (!settings.once)
        .then(|| {
            Files::watch(project, move |what| {
                drop(event.send(Message::FilesChanged(what)))
            })
        })
        .transpose()?;
    let mut watcher = Watcher {
        project,
        settings,
        timing: current(layers).resolve(None)?.timing,
        layers,
        board,
        control,
        options: Options {
            no_push: settings.no_push,
            unattended: true,
            ..Options::default()
        },
        files,
        tasks: BTreeMap::new(),
        queue: Queue::default(),
        running: BTreeMap::new(),
        invalid: BTreeSet::new(),
        events: BTreeSet::new(),
        settles_at: None,
        resyncs_at: Instant::now(),
    };
    let (stopped, stop) = (control.clone(), sender.clone());
    std::thread::spawn(move || {
        stopped
            .sleep(Duration::MAX)
            .or_else(|_| stop.send(Message::Stop))
            .is_ok()
    });
    std::thread::scope(|scope| {
        loop {
            if control.check().is_ok() {
                watcher.catch_up();
                watcher.start_due(scope, &sender);
            }
            if watcher.running.is_empty() && (settings.once || control.check().is_err()) {
                return Ok(());
            }
            match messages.recv_timeout(if control.check().is_ok() {
                watcher.time_to_spare()
            } else {
                Duration::MAX
            }) {
                Ok(Message::FilesChanged(event)) => {
                    watcher.events.insert(event);
                    watcher
                        .settles_at
                        .get_or_insert(Instant::now() + watcher.timing.debounce);
                }
                Ok(Message::Ended(name, status)) => watcher.ended(&name, status),
                Ok(Message::Stop) | Err(_) => {}
            }
        }
    })
}

pub fn current(layers: &RwLock<Arc<Layers>>) -> Arc<Layers> {
    layers
        .read()
        .unwrap_or_else(std::sync::PoisonError::into_inner)
        .clone()
}

impl<'a> Watcher<'a> {
    fn time_to_spare(&self) -> Duration {
        let next_start = self
            .queue
            .next_due(|name| !self.running.contains_key(name))
            .filter(|_| self.running.len() < self.settings.jobs);
        [self.settles_at, next_start]
            .into_iter()
            .flatten()
            .fold(self.resyncs_at, Instant::min)
            .saturating_duration_since(Instant::now())
    }

    /// Takes in the file events that have settled, and makes the slow resync when it is due.
    fn catch_up(&mut self) {
        let now = Instant::now();
        let mut events = if self.settles_at.take_if(|at| *at <= now).is_some() {
            std::mem::take(&mut self.events)
        } else {
            BTreeSet::new()
        };
        if self.resyncs_at <= now {
            events.insert(FileEvent::Everything);
            self.resyncs_at = now + self.timing.resync;
        }
        for event in events {
            match event {
                FileEvent::Everything => self.resync(),
                FileEvent::Task(name) => self.look_at(&name),
                FileEvent::Steered(name) => {
                    self.look_at(&name);
                    self.wake(|other, _| other == name);
                }
                FileEvent::Branch(branch) => {
                    let is_base = |task: &TaskFiles| {
                        task.base
                            .as_ref()
                            .map_or(!branch.contains("/trellis/"), |base| {
                                branch.ends_with(&format!("/{base}"))
                            })
                    };
                    self.wake(|_, task| task.awaits_merge && is_base(task));
                }
            }
        }
    }

    fn resync(&mut self) {
        if self
            .files
            .as_mut()
            .is_some_and(Files::configuration_changed)
        {
            self.reload();
        }
        let present = self
            .project
            .task_dirs()
            .iter()
            .map(|dir| crate::files::name(dir))
            .collect::<Vec<_>>();
        let names: BTreeSet<String> = present
            .into_iter()
            .chain(self.tasks.keys().cloned())
            .collect();
        for name in names {
            if self
                .tasks
                .get(&name)
                .is_none_or(|known| known.is_stale(self.project, &name))
            {
                self.look_at(&name);
            }
        }
    }

    fn reload(&mut self) {
        let loaded = Layers::load(self.project)
            .map(|layers| layers.with_agent(self.settings.agent.as_deref()));
        match loaded.and_then(|layers| Ok((layers.resolve(None)?.timing, layers))) {
            Err(error) => self.board.say(Event::Warning {
                message: format!("keeping the last good configuration: {error}"),
            }),
            Ok((timing, layers)) => {
                self.timing = timing;
                *self
                    .layers
                    .write()
                    .unwrap_or_else(std::sync::PoisonError::into_inner) = Arc::new(layers);
                self.board.say(Event::Note {
                    message: "the configuration was reloaded".to_owned(),
                });
                Vec::from_iter(self.tasks.keys().cloned())
                    .iter()
                    .for_each(|name| self.look_at(name));
                self.wake(|_, _| true);
            }
        }
    }

    /// Reads one task's manifest, and queues it or stops its run if that has changed. Our own writes change nothing.
    fn look_at(&mut self, name: &str) {
        let dir = self.project.path("tasks").join(name);
        if let Some(files) = &mut self.files {
            files.follow(&dir);
        }
        let old = self.tasks.remove(name);
        let mut new = dir
            .is_dir()
            .then(|| read_task(self.project, &current(self.layers), &dir, self.settings.all));
        if let Some((new, old)) = new.as_mut().zip(old.as_ref()) {
            (new.awaits_merge, new.awaits_dependency) = (old.awaits_merge, old.awaits_dependency);
        }
        let is_same = |key: fn(&TaskFiles) -> &str| old.as_ref().map(key) == new.as_ref().map(key);
        let is_active = new.as_ref().is_some_and(|task| task.left_alone.is_none());
        if let Some(run) = self
            .running
            .get(name)
            .filter(|_| !is_active || !is_same(|task| &task.generation))
        {
            run.cancel();
        }
        if !is_active {
            self.queue.forget(name);
        } else if !is_same(|task| &task.manifest)
            || (!is_same(|task| &task.branches)
                && !self.running.contains_key(name)
                && self.board.is_stuck(name))
            || old.as_ref().is_some_and(|old| old.left_alone.is_some())
        {
            self.queue.now(name);
        }
        let has_changed = !is_same(|task| &task.manifest);
        self.board.show(name, new.as_ref());
        self.tasks.extend(new.map(|task| (name.to_owned(), task)));
        if has_changed && !self.invalid.is_empty() {
            let invalid = std::mem::take(&mut self.invalid);
            self.wake(|name, _| invalid.contains(name));
        }
        if !is_active && old.is_some() {
            // It may have been completed by hand.
            self.wake(|_, task| task.awaits_dependency);
        }
    }

    fn wake(&mut self, is_meant: impl Fn(&str, &TaskFiles) -> bool) {
        let meant = self
            .tasks
            .iter()
            .filter(|(name, task)| task.left_alone.is_none() && is_meant(name, task));
        meant.for_each(|(name, _)| self.queue.now(name));
    }

    fn start_due<'scope>(
        &mut self,
        scope: &'scope std::thread::Scope<'scope, '_>,
        sender: &Sender<Message>,
    ) where
        'a: 'scope,
    {
        while self.running.len() < self.settings.jobs {
            let rank = |name: &str| {
                self.tasks
                    .get(name)
                    .filter(|_| !self.running.contains_key(name))
                    .map(|task| &task.rank)
            };
            let Some(name) = self.queue.take(rank) else {
                return;
            };
            let (board, task) = (self.board.clone(), name.clone());
            let control = self
                .control
                .child(&name, move |event| board.record(&task, event));
            // Its base may move while it runs, before its status can say that it cares.
            self.tasks
                .entry(name.clone())
                .and_modify(|task| task.awaits_merge = true);
            self.running.insert(name.clone(), control.clone());
            self.board.start(&name);
            let (project, layers, options, sender) = (
                self.project,
                current(self.layers),
                self.options.clone(),
                sender.clone(),
            );
            let execute = self.settings.execute;
            scope.spawn(move || {
                // Whatever becomes of one task, the watcher must hear that it has ended.
                let work = std::panic::AssertUnwindSafe(|| {
                    work(execute, project, &layers, &name, &options, &control)
                });
                let status = std::panic::catch_unwind(work).ok().flatten();
                sender
                    .send(Message::Ended(name, status.map(Box::new)))
                    .is_ok()
            });
        }
    }

    fn ended(&mut self, name: &str, status: Option<Box<Status>>) {
        self.running.remove(name);
        let has_moved = self.board.rest(name, status.as_deref());
        self.look_at(name);
        let Some(status) = status else { return };
        self.invalid
            .extend((status.state == TaskState::Invalid).then(|| name.to_owned()));
        if status.state == TaskState::Converged && has_moved {
            self.wake(|_, task| task.awaits_dependency);
        }
        let active = self
            .tasks
            .values()
            .filter(|task| task.left_alone.is_none())
            .count();
        let Some(task) = self
            .tasks
            .get_mut(name)
            .filter(|task| task.left_alone.is_none())
        else {
            return;
        };

        task.awaits_dependency = status.reason == Some(Reason::Dependency);
        task.awaits_merge = task.awaits_dependency || status.commit.is_some();

        // A dependency may have converged while this task was being looked at.
        if task.awaits_dependency && self.board.converged_during(name) {
            self.queue.now(name);
        }
        if !self.settings.once {
            self.queue.later(name, has_moved, |quiet| {
                queue::pause(&status, self.timing.poll, quiet, active)
            });
        }
    }
}

/// Reconciles one task, and tidies up after its merge. `None` if it was stopped.
fn work(
    execute: Execute,
    project: &Project,
    layers: &Layers,
    name: &str,
    options: &Options,
    control: &Control,
) -> Option<Status> {
    let dir = project.path("tasks").join(name);
    let status = execute(project, layers, &dir, options, control).ok()?;
    if status.reason == Some(Reason::Merged) {
        match Task::load(project, &dir)
            .and_then(|task| reconcile::tidy(project, &task, false, control))
        {
            Ok(tidied) => tidied
                .lines()
                .into_iter()
                .for_each(|line| control.note(line)),
            Err(error) => control.warn(error.to_string()),
        }
    }
    Some(status)
}
