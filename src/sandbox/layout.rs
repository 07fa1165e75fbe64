//! What a job may do below each path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    /// It can be written, and what is written goes when the job does. Only bubblewrap can do that.
    Discard,
    /// It looks empty, or cannot be opened.
    Hidden,
}

/// What a job can reach, apart from files.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Anything,
    /// No network.
    Machine,
    /// Nothing but its own processes.
    Sealed,
}

/// A folder comes before all that is in it, so rules that are applied in this order let the deepest win.
#[derive(Debug, Clone, Default)]
pub struct Layout {
    rules: BTreeMap<PathBuf, Access>,
    /// For some paths whose writes are discarded: the folder that keeps those for the next job, outside the path itself.
    pub layers: BTreeMap<PathBuf, PathBuf>,
}

impl Layout {
    /// Both sandboxes go by resolved paths. One that does not exist gets no rule.
    pub fn set(&mut self, path: &Path, access: Access) {
        if let Ok(path) = path.canonicalize() {
            self.rules.insert(path, access);
        }
    }

    pub fn extend(&mut self, later: &Self) {
        self.rules.extend(later.rules.clone());
    }

    pub fn get(&self, path: &Path) -> Option<Access> {
        self.rules.get(path).copied()
    }

    /// The rules that change something, given what holds for a path when no rule is above it.
    pub fn changes(&self, otherwise: impl Fn(&Path) -> Access) -> Vec<(&Path, Access)> {
        let mut changes = Vec::new();
        for (path, access) in &self.rules {
            let inherited = path.ancestors().skip(1).find_map(|above| self.get(above));
            if *access != inherited.unwrap_or_else(|| otherwise(path)) {
                changes.push((path.as_path(), *access));
            }
        }
        changes
    }
}
