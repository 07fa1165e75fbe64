//! Notices git-ignored files that neither the gates nor set-up wrote. Gates can lean on those, and no commit holds them.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::artifacts::first_changed_since;
use crate::error::Result;
use crate::files;
use crate::git::{Scan, Workspace};

/// If this is lost, every ignored file counts as changed.
#[derive(Default, Serialize, Deserialize)]
struct Record {
    /// When gates or set-up last ended.
    checked: Option<SystemTime>,
    /// The first file that was found to have changed, from the top.
    changed: Option<String>,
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
    let Some(found) = roots.find_map(|root| first_changed_since(&root, since)) else {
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
