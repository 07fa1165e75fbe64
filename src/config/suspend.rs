//! The `suspend` line of a task's `reconcile.yaml`, which commands edit for the user.

use std::path::Path;

use super::layer::Layer;
use super::yaml;
use crate::error::{Error, Result};
use crate::files;

pub fn is_suspended(task_dir: &Path) -> bool {
    let text = files::read_text(&task_dir.join("reconcile.yaml"));
    text.is_ok_and(|text| text.is_some_and(|text| says(&text, true)))
}

/// Changes that one line, and keeps the rest as the user wrote it.
pub fn write_suspend(task_dir: &Path, value: bool) -> Result<()> {
    let path = task_dir.join("reconcile.yaml");
    let old = files::read_text(&path)?.unwrap_or_default();
    if says(&old, value) {
        return Ok(());
    }
    let lines = old
        .lines()
        .filter(|line| !line.starts_with("suspend:"))
        .chain(value.then_some("suspend: true"));
    let new: String = lines.map(|line| format!("{line}\n")).collect();
    if !says(&new, value) {
        return Err(
            Error::input(format!("{} cannot be edited safely", path.display()))
                .remedy(format!("check it, and set `suspend: {value}` yourself")),
        );
    }
    if new.is_empty() {
        files::remove(&path)
    } else {
        files::rewrite(&path, &new)
    }
}

/// Whether `text` is valid and says `suspend: VALUE`.
fn says(text: &str, value: bool) -> bool {
    yaml::parse::<Layer>("", text)
        .is_ok_and(|layer| layer.suspend.is_some_and(|suspend| suspend.value) == value)
}
