//! Where git's answers are kept.
//!
//! What is asked about objects by their ids holds for ever. What is asked about refs and settings holds while the files
//! that keep those are as they were, and for two seconds at most, since settings can also come from elsewhere.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use crate::error::Result;

const KEPT_ANSWERS: usize = 64;
/// A listing of one tree can take megabytes.
const KEPT_BYTES: usize = 16 << 20;
const RECENT: Duration = Duration::from_secs(2);

/// `None` is git's plain "no".
pub(super) type Answer = Option<Arc<[u8]>>;

/// What is known about objects, the latest last.
#[derive(Default)]
pub(super) struct Memory {
    pub answers: IndexMap<Vec<String>, Answer>,
    pub has_news: bool,
}

impl Memory {
    pub fn get(&mut self, args: &[&str]) -> Option<Answer> {
        let index = self.answers.keys().position(|asked| asked == args)?;
        self.answers.move_index(index, self.answers.len() - 1);
        self.answers.last().map(|(_, answer)| answer.clone())
    }

    pub fn insert(&mut self, args: Vec<String>, answer: Answer) {
        self.has_news = true;
        self.answers.insert(args, answer);
        while self.is_too_full() {
            self.answers.shift_remove_index(0);
        }
    }

    fn is_too_full(&self) -> bool {
        let bytes: usize = self.answers.values().flatten().map(|text| text.len()).sum();
        self.answers.len() > KEPT_ANSWERS || (self.answers.len() > 2 && bytes > KEPT_BYTES)
    }
}

/// Values that all threads share for a short time, each under the stamp of what it was read from.
pub(super) struct Recent<T>(LazyLock<Mutex<Stamped<T>>>);

type Stamped<T> = HashMap<(PathBuf, String), (Instant, String, T)>;

impl<T: Clone> Recent<T> {
    pub const fn new() -> Self {
        Self(LazyLock::new(Mutex::default))
    }

    pub fn get(
        &self,
        place: &Path,
        name: &str,
        stamp: String,
        read: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let lock = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (place.to_owned(), name.to_owned());
        if let Some((at, old, value)) = lock().get(&key)
            && at.elapsed() < RECENT
            && *old == stamp
        {
            return Ok(value.clone());
        }
        let value = read()?;
        let mut known = lock();
        known.retain(|_, (at, ..)| at.elapsed() < RECENT);
        known.insert(key, (Instant::now(), stamp, value.clone()));
        Ok(value)
    }
}
