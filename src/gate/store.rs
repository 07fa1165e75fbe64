//! Results on disk, each under its gate's definition and the fingerprint of its inputs.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{GateResult, GateStatus, Report};
use crate::config::Gate;
use crate::error::Result;
use crate::git::Workspace;
use crate::{files, text};

/// Results and their logs kept for each workspace.
const KEPT: usize = 400;

thread_local! {
    /// Tells this command's results from earlier ones, for gates with `cache: false`. Each of the watcher's looks at
    /// a task has a thread of its own, and so counts as a command.
    static COMMAND: u64 = fastrand::u64(..);
}

/// Which results of earlier commands count. Those of this command always do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reuse {
    /// For reporting: even those of gates with `cache: false`.
    Everything,
    Cached,
    /// A person who asks again may have mended something that no fingerprint shows.
    Passes,
    Nothing,
}

pub struct Store<'a> {
    pub workspace: &'a Workspace,
    pub gates: &'a [Gate],
    pub reuse: Reuse,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    command_id: u64,
    result: GateResult,
}

impl Store<'_> {
    /// What is known about `tree` without running anything.
    pub fn report(&self, tree: &str) -> Result<Report> {
        Ok(self.report_for(&self.keys(tree)?))
    }

    pub(super) fn report_for(&self, keys: &[String]) -> Report {
        let result = |(gate, key): (&Gate, &String)| {
            self.get(gate, key).unwrap_or_else(|| {
                GateResult::unrun(gate, GateStatus::Pending, "not run".to_owned())
            })
        };
        let mut report = Report(self.gates.iter().zip(keys).map(result).collect());
        report.skip_blocked(self.gates);
        report
    }

    pub(super) fn keys(&self, tree: &str) -> Result<Vec<String>> {
        let git = &self.workspace.git;
        let files = if self.gates.iter().any(|gate| gate.inputs.is_some()) {
            git.files(tree)?
        } else {
            Vec::new()
        };
        let key = |gate: &Gate| {
            let Some(inputs) = &gate.inputs else {
                return text::digest([&gate.definition(), tree]);
            };
            // A gate's own script is an input whether it is listed or not.
            let scripts = super::shell::Shape::of(&gate.run).scripts;
            let is_input =
                |path: &str| inputs.matches(path) || scripts.iter().any(|script| script == path);
            let chosen: Vec<_> = files
                .iter()
                .filter(|(path, _)| path.strip_prefix(&git.prefix).is_some_and(is_input))
                .collect();
            // Patterns that match nothing are a mistake, and must not make one pass last for ever.
            let content = if chosen
                .iter()
                .any(|(path, _)| inputs.matches(&path[git.prefix.len()..]))
            {
                text::digest(chosen.iter().flat_map(|(path, id)| [path, id]))
            } else {
                tree.to_owned()
            };
            text::digest([gate.definition(), content])
        };
        Ok(self.gates.iter().map(key).collect())
    }

    fn get(&self, gate: &Gate, key: &str) -> Option<GateResult> {
        let stored: Stored = files::read_cache(&self.path(key, "json"))?;
        let counts = match self.reuse {
            _ if stored.command_id == COMMAND.with(|id| *id) => true,
            Reuse::Everything => true,
            Reuse::Cached => gate.cache,
            Reuse::Passes => gate.cache && stored.result.passed(),
            Reuse::Nothing => false,
        };
        counts.then(|| GateResult {
            name: gate.name.clone(),
            cached: true,
            ..stored.result
        })
    }

    pub(super) fn put(&self, key: &str, result: &GateResult) -> Result<()> {
        files::write_cache(
            &self.path(key, "json"),
            &Stored {
                command_id: COMMAND.with(|id| *id),
                result: result.clone(),
            },
        )
    }

    pub(super) fn path(&self, key: &str, extension: &str) -> PathBuf {
        self.workspace
            .evidence
            .join(format!("results/{key}.{extension}"))
    }

    /// Makes failed gates run again, after something happened that no fingerprint shows.
    pub fn forget_failures(evidence: &std::path::Path) -> Result<()> {
        let results = files::list(&evidence.join("results"))
            .into_iter()
            .filter(|p| p.extension().is_some_and(|e| e == "json"));
        let mut failed = results.filter(|path| {
            files::read_cache(path).is_none_or(|stored: Stored| !stored.result.passed())
        });
        failed.try_for_each(|path| files::remove(&path))
    }

    pub(super) fn prune(&self) -> Result<()> {
        let mut paths = files::list(&self.workspace.evidence.join("results"));
        if paths.len() > 2 * KEPT {
            paths.sort_by_cached_key(|path| {
                std::cmp::Reverse(path.metadata().and_then(|m| m.modified()).ok())
            });
            paths[2 * KEPT..]
                .iter()
                .try_for_each(|path| files::remove(path))?;
        }
        Ok(())
    }
}
