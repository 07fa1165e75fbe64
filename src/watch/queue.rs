//! The work queue: each task at most once, with its own backoff.

use std::collections::HashMap;
use std::time::{Duration, Instant};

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
        let ready = self
            .due
            .iter()
            .filter(|(_, due)| **due <= now)
            .filter_map(|(name, _)| Some((rank(name)?, name)));
        let name = ready.min()?.1.clone();
        self.due.remove(&name);
        Some(name)
    }

    pub fn next_due(&self, can_start: impl Fn(&str) -> bool) -> Option<Instant> {
        self.due
            .iter()
            .filter(|(name, _)| can_start(name))
            .map(|(_, due)| *due)
            .min()
    }
}
