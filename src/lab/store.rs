//! Results on disk, each under its gate's definition and the content that it ran on.
//!
//! All of it can be rebuilt by running the gates, so a result that is missing or damaged is simply pending.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::result::{GateResult, GateStatus, Report};
use super::{cases, inputs, trace};
use crate::config::Gate;
use crate::error::Result;
use crate::git::{TreeId, Workspace};
use crate::{files, text};

/// How many results, with their logs, one store keeps.
const KEPT: usize = 800;

thread_local! {
    /// Tells this command's results from earlier ones, for gates with `cache: false`. Each of the watcher's looks at
    /// a task has a thread of its own, and so counts as a command.
    static COMMAND: Cell<u64> = Cell::new(fastrand::u64(..));
}

/// Returns `work` as a function for another thread, whose results then belong to this thread's command.
pub(super) fn for_this_command<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let id = COMMAND.get();
    move || {
        COMMAND.set(id);
        work()
    }
}

/// Which results of earlier commands count. Those of this command always do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    /// For reporting: even those of gates with `cache: false`, and those that the machine may have caused.
    Everything,
    /// Passes, and failures that are not the machine's.
    Cached,
    /// Only passes. A person who asks again may have mended something that no fingerprint shows.
    Passes,
    Nothing,
}

/// The results of `gates` that are kept in `dir`.
#[derive(Clone)]
pub(super) struct ResultStore<'a> {
    pub dir: PathBuf,
    pub gates: &'a [Gate],
    pub reuse: Reuse,
}

/// Where one gate's result for one content is kept.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Key {
    digest: String,
    /// Whether later commands may use it.
    is_lasting: bool,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    command_id: u64,
    result: GateResult,
    /// It counts no more, and is kept to tell whether the gate is flaky.
    #[serde(default)]
    is_stale: bool,
}

impl ResultStore<'_> {
    /// What is known about a workspace that holds `tree`, without running anything.
    pub fn of_workspace(&self, workspace: &Workspace, tree: &TreeId) -> Result<Report> {
        Ok(self.report(&self.workspace_keys(workspace, tree)?))
    }

    /// The results of the scratch evaluation that has this name, if it has been made.
    pub fn complete_scratch(&self, name: &str) -> Option<Report> {
        let report = self.report(&scratch_keys(name, self.gates.len()));
        (!report.0.is_empty() && report.is_complete()).then_some(report)
    }

    /// The last result under `key`, whether or not it still counts.
    pub(super) fn earlier(&self, key: &Key) -> Option<GateResult> {
        let stored: Stored = files::read_cache(&path(&self.dir, key, "json"))?;
        (self.reuse != Reuse::Nothing).then_some(stored.result)
    }

    pub(super) fn earlier_scratch(&self, name: &str) -> Report {
        Report(
            scratch_keys(name, self.gates.len())
                .iter()
                .filter_map(|key| self.earlier(key))
                .collect(),
        )
    }

    /// Keeps a report from another checkout, with its logs, as that of the scratch evaluation `name`.
    pub fn keep(&self, name: &str, report: Report) -> Result<()> {
        for (key, mut result) in scratch_keys(name, report.0.len()).iter().zip(report.0) {
            if result.status == GateStatus::Pending {
                result.status = GateStatus::Failed;
                result.ending = "the gates keep rewriting files".to_owned();
            }
            if Path::new(&result.log).is_file() {
                let log = self.log(key);
                files::copy(Path::new(&result.log), &log)?;
                let has = [result.tests.is_some(), result.is_probed];
                for (beside, has) in [cases::file_beside, trace::file_beside]
                    .into_iter()
                    .zip(has)
                {
                    files::remove(&beside(&log))?;
                    if has {
                        files::copy(&beside(result.log.as_ref()), &beside(&log))?;
                    }
                }
                result.log = log.to_string_lossy().into_owned();
            }
            self.put(key, &result)?;
        }
        self.prune()
    }

    pub(super) fn report(&self, keys: &[Key]) -> Report {
        let result = |(gate, key): (&Gate, &Key)| {
            self.get(gate, key).unwrap_or_else(|| {
                GateResult::unrun(gate, GateStatus::Pending, "not run".to_owned())
            })
        };
        let mut report = Report(self.gates.iter().zip(keys).map(result).collect());
        report.skip_blocked(self.gates);
        report
    }

    pub(super) fn workspace_keys(&self, workspace: &Workspace, tree: &TreeId) -> Result<Vec<Key>> {
        let git = &workspace.git;
        let has_inputs = self.gates.iter().any(|gate| gate.inputs.is_some());
        let files = if has_inputs {
            git.trees().files(tree)?
        } else {
            Vec::new()
        };
        let key = |gate: &Gate| {
            let content =
                inputs::digest(gate, git, tree, &files).unwrap_or_else(|| tree.to_string());
            Key {
                digest: text::digest([gate.conditions(), content]),
                is_lasting: gate.cache,
            }
        };
        Ok(self.gates.iter().map(key).collect())
    }

    fn get(&self, gate: &Gate, key: &Key) -> Option<GateResult> {
        let Stored {
            command_id,
            mut result,
            is_stale,
        } = files::read_cache(&path(&self.dir, key, "json"))?;
        // The store may have been moved, as a CI's cache is.
        let log = self.log(key);
        if Path::new(&result.log).file_name() == log.file_name() {
            result.log = log.to_string_lossy().into_owned();
        }
        let counts = match self.reuse {
            _ if is_stale => false,
            // It may be the sandbox that failed it, and that has been turned off since.
            _ if result.confined && !result.passed() && !gate.sandbox.is_on() => false,
            _ if command_id == COMMAND.get() => true,
            Reuse::Everything => true,
            Reuse::Cached => key.is_lasting && !result.depends_on_machine(),
            Reuse::Passes => key.is_lasting && result.passed(),
            Reuse::Nothing => false,
        };
        counts.then(|| GateResult {
            name: gate.name.clone(),
            cached: true,
            ..result
        })
    }

    pub(super) fn log(&self, key: &Key) -> PathBuf {
        path(&self.dir, key, "log")
    }

    pub(super) fn put(&self, key: &Key, result: &GateResult) -> Result<()> {
        let stored = Stored {
            command_id: COMMAND.get(),
            result: result.clone(),
            is_stale: false,
        };
        files::write_cache(&path(&self.dir, key, "json"), &stored)
    }

    /// Makes the gates that failed in the scratch evaluation `name` run again.
    pub fn forget_failures_of(&self, name: &str) -> Result<()> {
        let keys = scratch_keys(name, self.gates.len());
        failures(
            keys.iter()
                .map(|key| path(&self.dir, key, "json"))
                .collect(),
        )
        .try_for_each(mark_stale)
    }

    /// Removes the oldest results, each with all its files.
    pub(super) fn prune(&self) -> Result<()> {
        let paths = files::list(&self.dir.join("results"));
        // A result, its log, its cases and its comparisons go together, or lost tests could go unnoticed.
        let mut results: Vec<_> = paths
            .chunk_by(|one, other| one.file_prefix() == other.file_prefix())
            .collect();
        if results.len() > KEPT {
            let written = |path: &PathBuf| path.metadata().and_then(|m| m.modified()).ok();
            results.sort_by_cached_key(|paths| std::cmp::Reverse(paths.iter().map(written).max()));
            for path in results[KEPT..].iter().copied().flatten() {
                files::remove(path)?;
            }
        }
        Ok(())
    }
}

/// Makes the failed gates of the store in `dir` run again. One that passes then is flaky.
pub fn forget_failures(dir: &Path) -> Result<()> {
    failures(all_in(dir)).try_for_each(mark_stale)
}

/// The same, after a change that no fingerprint shows, so that a pass says nothing against the gate.
pub fn erase_failures(dir: &Path) -> Result<()> {
    failures(all_in(dir)).try_for_each(|(path, _)| files::remove(&path))
}

/// Makes all gates of the store in `dir` run again.
pub fn forget_all(dir: &Path) -> Result<()> {
    files::remove(&dir.join("results"))
}

fn all_in(dir: &Path) -> Vec<PathBuf> {
    let mut paths = files::list(&dir.join("results"));
    paths.retain(|path| {
        path.extension()
            .is_some_and(|extension| extension == "json")
    });
    paths
}

fn mark_stale((path, stored): (PathBuf, Stored)) -> Result<()> {
    files::write_cache(
        &path,
        &Stored {
            is_stale: true,
            ..stored
        },
    )
}

fn failures(paths: Vec<PathBuf>) -> impl Iterator<Item = (PathBuf, Stored)> {
    paths.into_iter().filter_map(|path| {
        let stored: Stored = files::read_cache(&path)?;
        (!stored.result.passed()).then_some((path, stored))
    })
}

/// A scratch evaluation is dear, so it lasts even for a gate with `cache: false`.
fn scratch_keys(name: &str, gates: usize) -> Vec<Key> {
    (0..gates)
        .map(|index| Key {
            digest: text::digest([name, &index.to_string()]),
            is_lasting: true,
        })
        .collect()
}

fn path(dir: &Path, key: &Key, extension: &str) -> PathBuf {
    dir.join(format!("results/{}.{extension}", key.digest))
}

#[cfg(test)]
mod tests {
    use super::{KEPT, ResultStore, Reuse};
    use crate::files;

    #[test]
    fn pruning_keeps_or_removes_all_files_of_a_result() {
        let folder = tempfile::tempdir().unwrap();
        let results = folder.path().join("results");
        for extension in ["log", "cases", "json"] {
            for index in 0..KEPT + 5 {
                files::write_log(&results.join(format!("{index}.{extension}")), "").unwrap();
            }
        }
        let store = ResultStore {
            dir: folder.path().to_owned(),
            gates: &[],
            reuse: Reuse::Cached,
        };
        store.prune().unwrap();
        let left = files::list(&results);
        assert_eq!(left.len(), 3 * KEPT);
        assert!(left.iter().all(|path| path.with_extension("log").exists()));
    }
}
