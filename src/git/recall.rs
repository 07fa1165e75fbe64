//! Spares git the questions that it has answered before. Starting it takes longer than most answers do.

use std::path::Path;
use std::sync::{Arc, MutexGuard, PoisonError};

use super::command::{Git, records, trimmed};
use super::memory::{Answer, Memory, Recent};
use super::names;
use super::refusal::Refusal;
use crate::error::Result;
use crate::files;

/// A larger answer is not worth a file.
const LARGEST_SAVED: usize = 64 << 10;

/// Git's earlier answers about one repository.
pub struct Recall<'a> {
    git: &'a Git,
}

impl Git {
    pub fn recall(&self) -> Recall<'_> {
        Recall { git: self }
    }
}

impl Recall<'_> {
    /// Asks about objects by their ids.
    pub(super) fn bytes<A: AsRef<str>>(&self, args: &[A]) -> Result<Result<Arc<[u8]>, Refusal>> {
        let args: Vec<&str> = args.iter().map(A::as_ref).collect();
        if let Some(Some(answer)) = self.memory().get(&args) {
            return Ok(Ok(answer));
        }
        let words: Vec<_> = args.iter().map(|arg| names::argument(arg)).collect();
        let answer = self.git.try_bytes(&words, None)?.map(Arc::<[u8]>::from);
        if let Ok(answer) = &answer {
            self.remember(&args, Some(answer.clone()));
        }
        Ok(answer)
    }

    /// Asks a question about objects that git may answer with "no".
    pub(super) fn query(&self, args: &[&str]) -> Result<Option<String>> {
        if let Some(answer) = self.memory().get(args) {
            return Ok(answer.map(|answer| trimmed(&answer)));
        }
        let answer = self.git.query(args)?;
        self.remember(args, answer.as_ref().map(|text| text.as_bytes().into()));
        Ok(answer)
    }

    /// Remembers an answer that takes more than one plain command. `key` stands for the question.
    pub(super) fn with(
        &self,
        key: &[&str],
        ask: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Arc<[u8]>> {
        if let Some(Some(answer)) = self.memory().get(key) {
            return Ok(answer);
        }
        let answer = Arc::<[u8]>::from(ask()?);
        self.remember(key, Some(answer.clone()));
        Ok(answer)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        self.git
            .memory
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn remember<A: AsRef<str>>(&self, args: &[A], answer: Answer) {
        let args = args.iter().map(|arg| arg.as_ref().to_owned()).collect();
        self.memory().insert(args, answer);
    }

    /// Takes in what `save` wrote. It is for reports alone: work must find out if an object has been pruned.
    pub fn load(&self, file: &Path) {
        let saved: Vec<(Vec<String>, Option<String>)> = files::read_cache(file).unwrap_or_default();
        let answers = saved
            .into_iter()
            .map(|(args, answer)| (args, answer.map(|text| text.as_bytes().into())));
        self.memory().answers.extend(answers);
    }

    pub fn save(&self, file: &Path) {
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
        let ask = || self.git.bytes(args, None).map(Arc::from);
        if self.git.common_dir.as_os_str().is_empty() {
            return ask();
        }
        ANSWERS.get(place, &args.join(" "), self.stamp_of(refs), ask)
    }

    /// Differs once the repository's settings or one of `refs` may have changed.
    pub(super) fn stamp_of(&self, refs: &[String]) -> String {
        let shared = ["config", "packed-refs", "reftable/tables.list"];
        let mut stamp = files::stamp(shared.map(|name| self.git.common_dir.join(name))).to_string();
        for name in refs {
            stamp += &format!(
                " {:?}",
                std::fs::read_to_string(self.git.common_dir.join(name)).ok()
            );
        }
        stamp
    }

    /// Whether any setting has a name that starts with one of `starts`, which are in lower case.
    pub(super) fn has_setting(&self, starts: &[&str]) -> Result<bool> {
        let names = self.ask_recent(
            &self.git.common_dir,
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
