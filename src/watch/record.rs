//! What the watcher remembers about one task, to know which news concerns it.

use super::task_files::TaskFiles;
use crate::reconcile::{Reason, Status, TaskState};

pub struct Record {
    pub files: TaskFiles,
    /// Where its last turn left it. `None` before the first, and after one that was stopped.
    rest: Option<(TaskState, Option<Reason>)>,
    /// A move of its base may complete it, let it start, or mend what it has stalled on.
    awaits_merge: bool,
}

impl Record {
    /// The record of a task whose files have just been read.
    pub fn after(old: Option<&Self>, files: TaskFiles) -> Self {
        Self {
            files,
            rest: old.and_then(|old| old.rest),
            awaits_merge: old.is_some_and(|old| old.awaits_merge),
        }
    }

    pub fn start(&mut self) {
        // Its base may move while it runs, before its status can say that it cares.
        self.awaits_merge = true;
    }

    /// Returns whether it rests anywhere else than before.
    pub fn rest(&mut self, status: Option<&Status>) -> bool {
        let before = self.rest;
        self.rest = status.map(|status| (status.state, status.reason));
        if let Some(status) = status {
            self.awaits_merge = self.awaits_dependency()
                || status.commit.is_some()
                || !status.inherited.is_empty()
                || status.held_by.is_some();
        }
        self.rest.is_none() || self.rest != before
    }

    pub fn is_active(&self) -> bool {
        self.files.left_alone.is_none()
    }

    pub fn state(&self) -> Option<TaskState> {
        self.rest.map(|(state, _)| state)
    }

    pub fn is_stuck(&self) -> bool {
        matches!(self.state(), Some(TaskState::Invalid | TaskState::Blocked))
    }

    pub fn awaits_dependency(&self) -> bool {
        matches!(self.rest, Some((_, Some(Reason::Dependency))))
    }

    /// Whether a move of the ref `branch` is news to it.
    pub fn cares_for(&self, branch: &str) -> bool {
        let is_base = match &self.files.base {
            Some(base) => branch.ends_with(&format!("/{base}")),
            None => !branch.contains("/trellis/"),
        };
        self.awaits_merge && is_base
    }
}
