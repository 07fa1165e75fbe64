//! What a job gets on its standard input.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[derive(Clone, Default)]
pub enum Input {
    #[default]
    Nothing,
    File(PathBuf),
    /// What is put there while the job runs. Its end asks the job to exit.
    Live(Outbox),
}

/// It is emptied as the job starts, and after each piece of its output has been read.
#[derive(Clone, Default)]
pub struct Outbox(Arc<Mutex<Letters>>);

#[derive(Default)]
struct Letters {
    waiting: String,
    last: String,
}

impl Outbox {
    pub fn send(&self, text: &str) {
        self.letters().waiting.push_str(text);
    }

    /// Sets what the job is told just before its input ends.
    pub fn say_last(&self, text: String) {
        self.letters().last = text;
    }

    fn letters(&self) -> MutexGuard<'_, Letters> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Input {
    /// What is due to be written now.
    pub(super) fn take(&self, is_ending: bool) -> String {
        let Self::Live(outbox) = self else {
            return String::new();
        };
        let mut letters = outbox.letters();
        let mut text = std::mem::take(&mut letters.waiting);
        if is_ending {
            text += &letters.last;
        }
        text
    }
}
