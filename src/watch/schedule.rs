//! Which task a worker gets next, and when. Each task is in the queue at most once, with its own backoff and with what
//! the watcher remembers of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::board::Board;
use super::file_events::{FileEvent, Files};
use super::task_files::{TaskFiles, read_task};
use super::worker::{Job, Shift, Worker};
use super::{Settings, SharedLayers};
use crate::config::{Layers, Timing};
use crate::error::Result;
use crate::event::Event;
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::{
    Awaits, Caller, Options, Queued, Reason, Status, TaskState, TaskStore, Wake, expire,
};

/// Decides which tasks are due, from file events and from each one's own pause.
pub struct Schedule<'a> {
    project: &'a Project,
    settings: &'a Settings,
    layers: &'a SharedLayers,
    board: &'a Board,
    timing: Timing,
    options: Options,
    files: Option<Files>,
    tasks: BTreeMap<String, Record>,
    queue: Queue,
    /// The tasks for which a person has asked for a job on the page, oldest first. They go ahead of the queue, under the
    /// same cap. The job itself is in the task's notes.
    asked: Vec<String>,
    running: BTreeMap<String, Running>,
    /// What each child's owner last wanted of it.
    child_tokens: BTreeMap<String, String>,
    /// How many times a task has newly converged.
    convergences: u64,
    /// Some task has been found `Invalid` since the last edit to any.
    has_invalid: bool,
    /// File events that wait out the debounce interval, and when that ends.
    events: BTreeSet<FileEvent>,
    quiet_at: Option<Instant>,
    resyncs_at: Instant,
}

struct Running {
    control: Control,
    job: Job,
    /// It is landed by the worker of another task.
    is_passenger: bool,
    convergences_at_start: u64,
}

impl<'a> Schedule<'a> {
    pub fn new(
        project: &'a Project,
        settings: &'a Settings,
        layers: &'a SharedLayers,
        board: &'a Board,
        files: Option<Files>,
    ) -> Result<Self> {
        let known = crate::files::list(&project.states_dir());
        let known = known.iter().map(|dir| crate::files::name(dir));
        Ok(Self {
            project,
            settings,
            layers,
            board,
            timing: layers.current().resolve(None)?.timing,
            options: Options {
                no_push: settings.no_push,
                caller: if settings.once {
                    Caller::Script
                } else {
                    Caller::Watcher
                },
                ..Options::default()
            },
            files,
            tasks: BTreeMap::new(),
            queue: Queue::default(),
            asked: known
                .filter(|name| TaskStore::new(project, name).notes().queued.is_some())
                .collect(),
            running: BTreeMap::new(),
            child_tokens: BTreeMap::new(),
            convergences: 0,
            has_invalid: false,
            events: BTreeSet::new(),
            quiet_at: None,
            resyncs_at: Instant::now(),
        })
    }

    pub fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    pub fn worst_exit_code(&self) -> u8 {
        let active = self.tasks.values().filter(|task| task.is_active());
        let codes = active.filter_map(|task| task.rest.map(|(state, _)| state.exit_code()));
        codes.max().unwrap_or(0)
    }

    pub fn time_to_spare(&self) -> Duration {
        let mut next_start = None;
        if self.has_room() {
            next_start = self.queue.next_due(|name| !self.running.contains_key(name));
        }
        let moments = [self.quiet_at, next_start].into_iter().flatten();
        moments
            .fold(self.resyncs_at, Instant::min)
            .saturating_duration_since(Instant::now())
    }

    fn has_room(&self) -> bool {
        let workers = self.running.values().filter(|task| !task.is_passenger);
        workers.count() < self.settings.jobs
    }

    pub fn ask(&mut self, name: String) {
        self.look_at(&name);
        if !self.asked.contains(&name) {
            self.asked.push(name);
        }
    }

    /// The first job that was asked for and has not been withdrawn, with its tasks. All that wait to land go together, so
    /// that the gates run once.
    fn take_asked(&mut self) -> Option<(Job, Vec<String>)> {
        let store = |name: &str| TaskStore::new(self.project, name);
        let is_free = |name: &String| !self.running.contains_key(name);
        self.asked
            .retain(|name| !is_free(name) || store(name).notes().queued.is_some());
        let is_landing =
            |name: &String| matches!(store(name).notes().queued, Some(Queued::Land { .. }));
        let first = self.asked.iter().position(is_free)?;
        if is_landing(&self.asked[first]) {
            let all = self
                .asked
                .extract_if(.., |name| is_free(name) && is_landing(name));
            return Some((Job::Land, all.collect()));
        }
        let name = self.asked.remove(first);
        // If the note stays, the next watcher looks at the task once more than it had to.
        let _ = store(&name).note(|notes| drop(notes.queued.take_if(|job| *job == Queued::Run)));
        match self.tasks.get(&name) {
            Some(task) if task.is_active() => Some((Job::Watch, vec![name])),
            _ => Some((Job::Reconcile, vec![name])),
        }
    }

    pub fn hear(&mut self, event: FileEvent) {
        self.events.insert(event);
        self.quiet_at
            .get_or_insert(Instant::now() + self.timing.debounce);
    }

    /// Takes in the file events that have settled, and makes the slow resync when it is due.
    pub fn catch_up(&mut self) {
        let now = Instant::now();
        let mut events = BTreeSet::new();
        if self.quiet_at.take_if(|at| *at <= now).is_some() {
            events = std::mem::take(&mut self.events);
        }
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
                FileEvent::Branch(branch) => self.wake(|_, task| task.cares_for(&branch)),
            }
        }
    }

    fn resync(&mut self) {
        if !self.settings.watches {
            return;
        }
        if let Some(files) = &mut self.files
            && files.configuration_changed()
        {
            self.reload();
        }
        let config = self.layers.current().resolve(None);
        if let Err(error) =
            config.and_then(|config| expire(self.project, config.keep_archived, false))
        {
            let message = format!("old tasks could not be cleared away: {error}");
            self.board.say(Event::Warning { message });
        }
        let mut names: BTreeSet<String> = self.tasks.keys().cloned().collect();
        let dirs = self.project.task_dirs();
        names.extend(dirs.iter().map(|dir| crate::files::name(dir)));
        for name in names {
            let known = self.tasks.get(&name);
            if known.is_none_or(|known| known.files.is_stale(self.project, &name)) {
                self.look_at(&name);
            }
        }
    }

    fn reload(&mut self) {
        let loaded = Layers::load(self.project)
            .map(|layers| layers.with_agent(self.settings.agent.as_deref()));
        match loaded.and_then(|layers| Ok((layers.resolve(None)?.timing, layers))) {
            Err(error) => {
                let message = format!("keeping the last good configuration: {error}");
                self.board.say(Event::Warning { message });
            }
            Ok((timing, layers)) => {
                self.timing = timing;
                self.layers.replace(layers);
                let message = "the configuration was reloaded".to_owned();
                self.board.say(Event::Note { message });
                for name in Vec::from_iter(self.tasks.keys().cloned()) {
                    self.look_at(&name);
                }
                self.wake(|_, _| true);
            }
        }
    }

    /// Reads one task's manifest, and queues it or stops its run if that has changed. Our own writes change nothing.
    fn look_at(&mut self, name: &str) {
        if !self.settings.watches {
            return;
        }
        let dir = self.project.path("tasks").join(name);
        if let Some(files) = &mut self.files {
            files.follow(&dir);
        }
        let old = self.tasks.remove(name);
        let mut new = None;
        if dir.is_dir() {
            let layers = self.layers.current();
            let files = read_task(self.project, &layers, &dir, self.settings.all);
            new = Some(Record::after(old.as_ref(), files));
        }
        let differs = |key: fn(&Record) -> &str| old.as_ref().map(key) != new.as_ref().map(key);
        let is_active = new.as_ref().is_some_and(Record::is_active);
        let has_changed = differs(|task| &task.files.manifest);
        let running = self.running.get(name);
        if let Some(running) = running
            && running.job == Job::Watch
            && (!is_active || differs(|task| &task.files.generation))
        {
            running.control.cancel();
        }
        let was_left_alone = old.as_ref().is_some_and(|old| !old.is_active());
        let is_stuck = |old: &Record| old.awaits(Awaits::Correction) || old.awaits(Awaits::Machine);
        let may_be_mended = running.is_none()
            && old.as_ref().is_some_and(is_stuck)
            && differs(|task| &task.files.branches);
        if !is_active {
            self.queue.forget(name);
        } else if has_changed || may_be_mended || was_left_alone {
            self.queue.now(name);
        }
        self.board.show(name, new.as_ref().map(|task| &task.files));
        self.tasks.extend(new.map(|task| (name.to_owned(), task)));
        // An edit to one task can mend another, as when they depended on each other.
        if has_changed && self.has_invalid {
            self.has_invalid = false;
            self.wake(|_, task| task.awaits(Awaits::Correction));
        }
        // It may have been completed by hand.
        if !is_active && old.is_some() {
            self.wake(|_, task| task.awaits(Awaits::Dependency));
        }
    }

    fn wake(&mut self, is_meant: impl Fn(&str, &Record) -> bool) {
        for (name, task) in &self.tasks {
            if task.is_active() && is_meant(name, task) {
                self.queue.now(name);
            }
        }
    }

    /// The next task that is due, if there is room for it.
    pub fn start_next(&mut self, control: &Control) -> Option<Worker<'a>> {
        if !self.has_room() {
            return None;
        }
        let (job, names) = self.take_asked().or_else(|| {
            let rank = |name: &str| {
                Some(&self.tasks.get(name)?.files.rank).filter(|_| !self.running.contains_key(name))
            };
            Some((Job::Watch, vec![self.queue.take(rank)?]))
        })?;
        let first = names.first()?;
        let control = control.child(first, self.board.start(first));
        for name in &names {
            if let Some(task) = self.tasks.get_mut(name) {
                task.is_running = true;
            }
            let running = Running {
                control: control.clone(),
                job,
                is_passenger: name != first,
                convergences_at_start: self.convergences,
            };
            self.running.insert(name.clone(), running);
        }
        Some(Worker {
            project: self.project,
            settings: self.settings,
            job,
            layers: self.layers.current(),
            options: self.options.clone(),
            tasks: names,
            control,
        })
    }

    pub fn end(&mut self, shift: Shift) {
        let (name, status) = (shift.task, shift.status);
        if let Some(notice) = shift.notice {
            self.board.post(notice);
        }
        let running = self.running.remove(&name);
        let task = self.tasks.get_mut(&name);
        let rests_elsewhere = task.is_none_or(|task| task.rest(status.as_ref()));
        let has_moved = shift.has_worked || rests_elsewhere;
        self.board.rest(&name, status.as_ref(), has_moved);
        self.look_at(&name);
        let Some(status) = status else { return };
        self.has_invalid |= status.state == TaskState::Invalid;
        for (child, token) in &status.open_children {
            self.look_at(child);
            let earlier = self.child_tokens.insert(child.clone(), token.clone());
            if earlier.as_ref() != Some(token) {
                self.wake(|other, _| other == child);
            }
        }
        // Even after a mere look, since its owner may have found it busy meanwhile.
        self.wake(|other, _| Some(other) == status.owner.as_deref());
        if status.state == TaskState::Converged && has_moved {
            self.convergences += 1;
            self.wake(|_, task| task.awaits(Awaits::Dependency));
        }
        let Some(task) = self.tasks.get(&name).filter(|task| task.is_active()) else {
            return;
        };
        // A dependency may have converged while this task was being looked at.
        if task.awaits(Awaits::Dependency)
            && running.is_some_and(|running| running.convergences_at_start < self.convergences)
        {
            self.queue.now(&name);
        }
        if !self.settings.once {
            let active = self.tasks.values().filter(|task| task.is_active()).count();
            self.queue.later(&name, has_moved, |quiet| {
                Wake::of(&status).pause(self.timing.poll, quiet, active)
            });
        }
    }
}

/// The tasks that wait for a worker, each with when it is due.
#[derive(Default)]
pub struct Queue {
    due: HashMap<String, Instant>,
    /// Looks in a row that found nothing new.
    quiet: HashMap<String, u32>,
}

impl Queue {
    pub fn now(&mut self, name: &str) {
        self.due.insert(name.to_owned(), Instant::now());
    }

    /// Queues a task after the pause for its run of quiet looks, unless it is queued already.
    pub fn later(&mut self, name: &str, has_moved: bool, pause: impl Fn(u32) -> Duration) {
        let quiet = self.quiet.entry(name.to_owned()).or_default();
        *quiet = if has_moved {
            0
        } else {
            quiet.saturating_add(1)
        };
        // Jittered, so that tasks that started together don't poll together.
        let due = Instant::now() + pause(*quiet).mul_f64(0.9 + 0.2 * fastrand::f64());
        self.due.entry(name.to_owned()).or_insert(due);
    }

    pub fn forget(&mut self, name: &str) {
        self.due.remove(name);
        self.quiet.remove(name);
    }

    /// Takes the due task of the least rank. One with no rank cannot start now.
    pub fn take<R: Ord>(&mut self, rank: impl Fn(&str) -> Option<R>) -> Option<String> {
        let now = Instant::now();
        let due = self.due.iter().filter(|(_, due)| **due <= now);
        let ranked = due.filter_map(|(name, _)| Some((rank(name)?, name)));
        let name = ranked.min()?.1.clone();
        self.due.remove(&name);
        Some(name)
    }

    pub fn next_due(&self, can_start: impl Fn(&str) -> bool) -> Option<Instant> {
        let free = self.due.iter().filter(|(name, _)| can_start(name));
        free.map(|(_, due)| *due).min()
    }
}

/// What the watcher remembers about one task, to know which news concerns it.
pub struct Record {
    pub files: TaskFiles,
    /// Where its last turn left it. `None` before the first, and after one that was stopped.
    rest: Option<(TaskState, Option<Reason>)>,
    /// What ends its rest.
    wake: Option<Wake>,
    /// Its base may move while it runs, before its status can say that it cares.
    is_running: bool,
}

impl Record {
    /// The record of a task whose files have just been read.
    pub fn after(old: Option<&Self>, files: TaskFiles) -> Self {
        Self {
            files,
            rest: old.and_then(|old| old.rest),
            wake: old.and_then(|old| old.wake),
            is_running: old.is_some_and(|old| old.is_running),
        }
    }

    /// Returns whether it rests anywhere else than before.
    pub fn rest(&mut self, status: Option<&Status>) -> bool {
        let before = self.rest;
        self.rest = status.map(|status| (status.state, status.reason));
        self.wake = status.map(Wake::of);
        self.is_running = status.is_none();
        self.rest.is_none() || self.rest != before
    }

    pub fn is_active(&self) -> bool {
        self.files.left_alone.is_none()
    }

    pub fn awaits(&self, what: Awaits) -> bool {
        self.wake.is_some_and(|wake| wake.awaits == what)
    }

    /// Whether a move of the ref `branch` is news to it.
    pub fn cares_for(&self, branch: &str) -> bool {
        let is_base = match &self.files.base {
            Some(base) => branch.ends_with(&format!("/{base}")),
            None => !branch.contains("/trellis/"),
        };
        is_base && (self.is_running || self.wake.is_some_and(|wake| wake.on_base_move))
    }
}
