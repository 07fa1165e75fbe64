//! A task's lock, and the state that only its holder may write.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde::Serialize;

use super::{TaskStore, VERSION};
use crate::error::{Doing, Result};
use crate::files;
use crate::reconcile::fact::Fact;
use crate::reconcile::state::State;

/// The right to work on a task, until dropped or until the process dies.
pub struct Lock {
    file: File,
    path: PathBuf,
    /// The last holder never said that it was done, so its processes may still run.
    pub was_abandoned: bool,
}

/// A task's state, under its lock.
pub struct Held {
    pub store: TaskStore,
    pub lock: Lock,
    state: State,
    /// The state as it is on disk.
    saved: Vec<u8>,
}

#[derive(Serialize)]
struct Versioned<'a> {
    version: u64,
    #[serde(flatten)]
    state: &'a State,
}

impl TaskStore {
    /// `None` if another process holds the task.
    pub fn lock(&self) -> Result<Option<Lock>> {
        self.project.create_runtime()?;
        let path = self.dir.join("lock");
        let Some(file) = files::try_lock(&path)? else {
            return Ok(None);
        };
        let was_abandoned = file.metadata().doing("read", &path)?.len() > 0;
        Ok(Some(Lock {
            file,
            path,
            was_abandoned,
        }))
    }

    /// Takes the lock and loads the state. `None` if another process holds the task.
    pub fn hold(&self) -> Result<Option<Held>> {
        let Some(lock) = self.lock()? else {
            return Ok(None);
        };
        let state = self.load()?;
        let mut held = Held {
            store: self.clone(),
            lock,
            state,
            saved: Vec::new(),
        };
        held.saved = held.bytes()?;
        Ok(Some(held))
    }
}

impl Held {
    pub fn state(&self) -> &State {
        &self.state
    }

    pub fn apply(&mut self, fact: Fact) {
        self.state.apply(fact);
    }

    /// Applies `fact` and saves the state.
    pub fn record(&mut self, fact: impl Into<Fact>) -> Result<()> {
        self.apply(fact.into());
        self.save()
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        let versioned = Versioned {
            version: VERSION,
            state: &self.state,
        };
        serde_json::to_vec_pretty(&versioned).doing("write", &self.store.state_file())
    }

    /// Writes the state, if it differs from what is on disk.
    pub fn save(&mut self) -> Result<()> {
        let bytes = self.bytes()?;
        if bytes != self.saved {
            // `git clean` may have removed the folder since.
            let runtime = self.store.project.create_runtime()?;
            let entry = runtime.join("guarding").join(&self.store.task);
            if self.state.approvals.strictness.is_some() {
                files::write_cache(&entry, &())?;
            }
            files::write(&self.store.state_file(), &bytes)?;
            if self.state.approvals.strictness.is_none() {
                files::remove(&entry)?;
            }
            self.saved = bytes;
        }
        Ok(())
    }

    pub fn is_on_disk(&self) -> bool {
        self.store.state_file().exists()
    }
}

impl Lock {
    pub fn mark_busy(&self) -> Result<()> {
        self.mark_idle()?;
        writeln!(&self.file, "busy").doing("write", &self.path)
    }

    pub fn mark_idle(&self) -> Result<()> {
        self.file.set_len(0).doing("write", &self.path)
    }
}
