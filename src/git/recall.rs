//! Spares git the questions about objects that it has answered earlier in this command.
//!
//! An object is named by its content, so such an answer cannot go stale. Refs and settings can, and git is asked about
//! those every time.

use std::sync::{Arc, MutexGuard, PoisonError};

use super::command::{Answer, Git, Memory, Refusal, trimmed};
use super::names;
use crate::error::Result;

impl Git {
    /// Asks about objects by their ids.
    pub(super) fn recall_bytes(&self, args: &[&str]) -> Result<Result<Arc<[u8]>, Refusal>> {
        if let Some(Some(answer)) = self.memory().get(args) {
            return Ok(Ok(answer));
        }
        let words: Vec<_> = args.iter().map(|arg| names::argument(arg)).collect();
        let answer = self.try_bytes(&words, None)?.map(Arc::<[u8]>::from);
        if let Ok(answer) = &answer {
            self.remember(args, Some(answer.clone()));
        }
        Ok(answer)
    }

    /// Asks a question about objects that git may answer with "no".
    pub(super) fn recall_query(&self, args: &[&str]) -> Result<Option<String>> {
        if let Some(answer) = self.memory().get(args) {
            return Ok(answer.map(|answer| trimmed(&answer)));
        }
        let answer = self.query(args)?;
        self.remember(args, answer.as_ref().map(|text| text.as_bytes().into()));
        Ok(answer)
    }

    /// Remembers an answer that takes more than one plain command. `key` stands for the question.
    pub(super) fn recall_with(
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
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn remember(&self, args: &[&str], answer: Answer) {
        let args = args.iter().map(|arg| (*arg).to_owned()).collect();
        self.memory().insert(args, answer);
    }
}
