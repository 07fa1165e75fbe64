//! What the watcher remembers about one task, to know which news concerns it.

use super::task_files::TaskFiles;
use crate::reconcile::{Awaits, Reason, Status, TaskState, Wake};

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

    pub fn start(&mut self) {
        self.is_running = true;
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

    pub fn state(&self) -> Option<TaskState> {
        self.rest.map(|(state, _)| state)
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
