//! Notices git-ignored files that neither the gates nor set-up wrote. Gates can lean on those, and no commit holds them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::artifacts::{changed_since, is_dependency_folder};
use crate::error::Result;
use crate::files;
use crate::git::{Scan, Workspace};

const MOST_WRITTEN: usize = 1000;

/// If this is lost, every ignored file counts as changed.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// When gates or set-up last ended.
    checked: Option<SystemTime>,
    /// The first file that was found to have changed, from the top.
    changed: Option<String>,
    /// Ignored files that the gates write themselves, such as a database. What an agent leaves in them is no edit.
    #[serde(default)]
    of_gates: BTreeSet<PathBuf>,
}

fn record_file(workspace: &Workspace) -> PathBuf {
    workspace.evidence.join("ignored.json")
}

fn record(workspace: &Workspace) -> Record {
    files::read_cache(&record_file(workspace)).unwrap_or_default()
}

/// An ignored file, other than a cache, that an agent or a person has written in the workspace's life.
pub fn changed_file(workspace: &Workspace) -> Option<String> {
    record(workspace).changed
}

/// To be called before gates or set-up run. Returns whether an ignored file has changed since they last did.
pub fn look(workspace: &Workspace, scan: &Scan) -> Result<bool> {
    let mut record = record(workspace);
    let since = record.checked.unwrap_or(SystemTime::UNIX_EPOCH);
    let top = &workspace.git.top;
    let ours = workspace.git.dir().join(".trellis");
    let mut roots = scan
        .ignored()
        .map(|path| top.join(path))
        .filter(|root| !root.starts_with(&ours));
    let is_edit = |path: &PathBuf| !record.of_gates.contains(path);
    let Some(found) = roots.find_map(|root| changed_since(&root, since).find(is_edit)) else {
        return Ok(false);
    };
    if record.changed.is_none() {
        record.changed = Some(
            found
                .strip_prefix(top)
                .unwrap_or(&found)
                .to_string_lossy()
                .into_owned(),
        );
        files::write_cache(&record_file(workspace), &record)?;
    }
    Ok(true)
}

/// Takes note of the ignored files that the gates have written since `started`.
pub fn note_written(workspace: &Workspace, scan: &Scan, started: SystemTime) -> Result<()> {
    let roots = scan
        .ignored()
        .map(|path| workspace.git.top.join(path))
        .filter(|root| !is_dependency_folder(root));
    let written = roots.flat_map(|root| {
        Vec::from_iter(changed_since(&root, started).filter(|path| is_data(path)))
    });
    let mut record = record(workspace);
    let known = record.of_gates.len();
    record
        .of_gates
        .extend(written.take(MOST_WRITTEN.saturating_sub(known)));
    if record.of_gates.len() == known {
        return Ok(());
    }
    files::write_cache(&record_file(workspace), &record)
}

/// Built code is no data: a build that goes by times would keep an agent's edit to that.
fn is_data(path: &Path) -> bool {
    let name = files::name(path).to_lowercase();
    [".db", ".sqlite", ".duckdb", ".log", ".pid", ".rdb"]
        .iter()
        .any(|it| name.contains(it))
}

/// To be called after they have run: what they wrote is accounted for.
pub fn accept(workspace: &Workspace) -> Result<()> {
    let checked = Some(files::touch(&workspace.evidence.join("gates-ended"))?);
    files::write_cache(
        &record_file(workspace),
        &Record {
            checked,
            ..record(workspace)
        },
    )
}
