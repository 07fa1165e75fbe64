//! The `unprotect` that a plan proposes. It is a comment in the task's `reconcile.yaml` until a person confirms it.

use std::path::Path;

use super::edit::write_line;
use crate::error::Result;
use crate::files;

const PREFIX: &str = "# Proposed by the plan; `trellis approve` confirms it. unprotect: ";

pub fn propose_unprotect(task_dir: &Path, patterns: &[String]) -> Result<()> {
    // JSON is YAML too, and keeps any text on one line.
    let list = serde_json::Value::from(patterns);
    files::append(
        &task_dir.join("reconcile.yaml"),
        &format!("{PREFIX}{list}\n"),
    )
}

/// Empty if nothing is proposed.
pub fn proposed_unprotect(task_dir: &Path) -> Result<Vec<String>> {
    let text = files::read_text(&task_dir.join("reconcile.yaml"))?.unwrap_or_default();
    let list = text.lines().find_map(|line| line.strip_prefix(PREFIX));
    Ok(list
        .and_then(|list| serde_json::from_str(list).ok())
        .unwrap_or_default())
}

pub fn confirm_unprotect(task_dir: &Path, proposed: &[String]) -> Result<()> {
    let path = task_dir.join("reconcile.yaml");
    let text = files::read_text(&path)?.unwrap_or_default();
    let layer: super::keys::Layer = super::yaml::parse(&path.to_string_lossy(), &text)?;
    let mut all: Vec<String> = layer
        .unprotect
        .into_iter()
        .flatten()
        .map(|own| own.value)
        .collect();
    all.extend_from_slice(proposed);
    let list = serde_json::Value::from(all.clone()).to_string();
    write_line(task_dir, "unprotect", Some(&list), |layer| {
        layer.unprotect.iter().flatten().count() == all.len()
    })?;
    let text = files::read_text(&path)?.unwrap_or_default();
    let others = text.lines().filter(|line| !line.starts_with(PREFIX));
    let text: String = others.map(|line| format!("{line}\n")).collect();
    files::rewrite(&path, &text)
}
