//! Spares git the questions that it has answered before. Starting it takes longer than most answers do.
//!
//! What is asked about objects by their ids holds for ever. What is asked about refs and settings holds while the files
//! that keep those are as they were, and for two seconds at most, since settings can also come from elsewhere.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::command::{Git, records, trimmed};
use super::names;
use super::refusal::Refusal;
use crate::error::Result;
use crate::files;

const KEPT_ANSWERS: usize = 64;
/// A listing of one tree can take megabytes.
const KEPT_BYTES: usize = 16 << 20;
/// A larger answer is not worth a file.
const LARGEST_SAVED: usize = 64 << 10;
const RECENT: Duration = Duration::from_secs(2);

/// `None` is git's plain "no".
type Answer = Option<Arc<[u8]>>;

/// What is known about objects, the latest last.
#[derive(Default)]
pub(super) struct Memory {
    answers: IndexMap<Vec<String>, Answer>,
    has_news: bool,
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

impl Git {
    /// Asks about objects by their ids.
    pub(super) fn recall<A: AsRef<str>>(&self, args: &[A]) -> Result<Result<Arc<[u8]>, Refusal>> {
        let args: Vec<&str> = args.iter().map(A::as_ref).collect();
        if let Some(Some(answer)) = self.remembered(&args) {
            return Ok(Ok(answer));
        }
        let words: Vec<_> = args.iter().map(|arg| names::argument(arg)).collect();
        let answer = self.try_bytes(&words, None)?.map(Arc::<[u8]>::from);
        if let Ok(answer) = &answer {
            self.remember(&args, Some(answer.clone()));
        }
        Ok(answer)
    }

    /// The same for a question that git may answer with "no".
    pub(super) fn recall_query(&self, args: &[&str]) -> Result<Option<String>> {
        if let Some(answer) = self.remembered(args) {
            return Ok(answer.map(|answer| trimmed(&answer)));
        }
        let answer = self.query(args)?;
        self.remember(args, answer.as_ref().map(|text| text.as_bytes().into()));
        Ok(answer)
    }

    /// The same for an answer that takes more than one plain command. `key` stands for the question.
    pub(super) fn recall_with(
        &self,
        key: &[&str],
        ask: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Arc<[u8]>> {
        if let Some(Some(answer)) = self.remembered(key) {
            return Ok(answer);
        }
        let answer = Arc::<[u8]>::from(ask()?);
        self.remember(key, Some(answer.clone()));
        Ok(answer)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remembered(&self, args: &[&str]) -> Option<Answer> {
        let answers = &mut self.memory().answers;
        let index = answers.keys().position(|asked| asked == args)?;
        answers.move_index(index, answers.len() - 1);
        answers.last().map(|(_, answer)| answer.clone())
    }

    pub(super) fn remember<A: AsRef<str>>(&self, args: &[A], answer: Answer) {
        let mut memory = self.memory();
        memory.has_news = true;
        let answers = &mut memory.answers;
        answers.insert(
            args.iter().map(|arg| arg.as_ref().to_owned()).collect(),
            answer,
        );
        let bytes = |answers: &IndexMap<_, Answer>| {
            answers
                .values()
                .flatten()
                .map(|answer| answer.len())
                .sum::<usize>()
        };
        while answers.len() > KEPT_ANSWERS || (answers.len() > 2 && bytes(answers) > KEPT_BYTES) {
            answers.shift_remove_index(0);
        }
    }

    /// Takes in what `save_memory` wrote. It is for reports alone: work must find out if an object has been pruned.
    pub fn load_memory(&self, file: &Path) {
        let saved: Vec<(Vec<String>, Option<String>)> = files::read_cache(file).unwrap_or_default();
        let answers = saved
            .into_iter()
            .map(|(args, answer)| (args, answer.map(|text| text.as_bytes().into())));
        self.memory().answers.extend(answers);
    }

    pub fn save_memory(&self, file: &Path) {
        let memory = self.memory();
        if !memory.has_news {
            return;
        }
        let mut saved = Vec::new();
        for (args, answer) in &memory.answers {
            let text = answer.as_deref().map(str::from_utf8).transpose();
            // Files' contents stay in git, since they may hold secrets.
            if let Ok(text) = text
                && text.is_none_or(|text| text.len() <= LARGEST_SAVED)
                && args[0] != "cat-file"
            {
                saved.push((args, text));
            }
        }
        // A project that cannot be written can still be looked at.
        let _ = files::write_cache(file, &saved);
    }

    /// Asks about settings, or about refs if `refs` holds all that the answer depends on.
    pub(super) fn ask_recent(
        &self,
        place: &Path,
        args: &[&str],
        refs: &[String],
    ) -> Result<Arc<[u8]>> {
        static ANSWERS: Recent<Arc<[u8]>> = Recent::new();
        let ask = || self.bytes(args, None).map(Arc::from);
        if self.common_dir.as_os_str().is_empty() {
            return ask();
        }
        ANSWERS.get(place, &args.join(" "), self.stamp_of(refs), ask)
    }

    /// Differs once the repository's settings or one of `refs` may have changed.
    pub(super) fn stamp_of(&self, refs: &[String]) -> String {
        let shared = ["config", "packed-refs", "reftable/tables.list"];
        let mut stamp = files::stamp(shared.map(|name| self.common_dir.join(name))).to_string();
        for name in refs {
            stamp += &format!(
                " {:?}",
                std::fs::read_to_string(self.common_dir.join(name)).ok()
            );
        }
        stamp
    }

    /// Whether any setting has a name that starts with one of `starts`, which are in lower case.
    pub(super) fn has_setting(&self, starts: &[&str]) -> Result<bool> {
        let names = self.ask_recent(
            &self.common_dir,
            &["config", "--list", "--name-only", "-z"],
            &[],
        )?;
        Ok(records(&names).any(|name| {
            starts
                .iter()
                .any(|start| name.starts_with(start.as_bytes()))
        }))
    }
}
