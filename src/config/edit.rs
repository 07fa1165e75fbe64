//! The lines of a task's `reconcile.yaml` that commands edit for the user. The `unprotect` that a plan proposes is a
//! comment there until a person confirms it.

use std::path::Path;

use super::keys::Layer;
use super::yaml;
use crate::error::{Error, Result};
use crate::files;

const FILE: &str = "reconcile.yaml";

pub fn is_suspended(task_dir: &Path) -> bool {
    read(task_dir).is_ok_and(|text| holds(&text, suspends))
}

/// Empty if the task has no such file.
fn read(task_dir: &Path) -> Result<String> {
    Ok(files::read_text(&task_dir.join(FILE))?.unwrap_or_default())
}

/// `text` without the lines that begin with `start`.
fn without(text: &str, start: &str) -> String {
    let others = text.lines().filter(|line| !line.starts_with(start));
    others.map(|line| format!("{line}\n")).collect()
}

pub fn write_suspend(task_dir: &Path, value: bool) -> Result<()> {
    write_line(task_dir, "suspend", value.then_some("true"), |layer| {
        suspends(layer) == value
    })
}

/// Lets the task go on from a base whose gates fail.
pub fn write_baseline_report(task_dir: &Path) -> Result<()> {
    write_line(task_dir, "baseline", Some("report"), |layer| {
        layer
            .baseline
            .as_ref()
            .is_some_and(|policy| policy.value == "report")
    })
}

pub fn write_quick(task_dir: &Path) -> Result<()> {
    write_line(task_dir, "quick", Some("true"), |layer| {
        layer.quick == Some(true)
    })
}

pub fn write_tests_first(task_dir: &Path) -> Result<()> {
    write_line(task_dir, "tests_first", Some("true"), |layer| {
        layer.tests_first == Some(true)
    })
}

pub fn write_race(task_dir: &Path, agents: &[String]) -> Result<()> {
    write_names(task_dir, "race", agents, |layer| &layer.race)
}

pub fn write_depends_on(task_dir: &Path, names: &[String]) -> Result<()> {
    write_names(task_dir, "depends_on", names, |layer| &layer.depends_on)
}

/// Sets `key` to a list of names. `field` finds that list in the file once it is parsed again.
fn write_names(
    task_dir: &Path,
    key: &str,
    names: &[String],
    field: fn(&Layer) -> &Option<Vec<yaml::Text>>,
) -> Result<()> {
    let list = serde_json::Value::from(names).to_string();
    write_line(task_dir, key, Some(&list), |layer| {
        let written = field(layer).iter().flatten();
        written.map(|name| &name.value).eq(names)
    })
}

fn suspends(layer: &Layer) -> bool {
    layer.suspend.as_ref().is_some_and(|suspend| suspend.value)
}

/// Sets or removes the line of `key`, and keeps the rest as the user wrote it.
pub(super) fn write_line(
    task_dir: &Path,
    key: &str,
    value: Option<&str>,
    is_right: impl Fn(&Layer) -> bool,
) -> Result<()> {
    let (path, old) = (task_dir.join(FILE), read(task_dir)?);
    if holds(&old, &is_right) {
        return Ok(());
    }
    let mut new = without(&old, &format!("{key}:"));
    if let Some(value) = value {
        new += &format!("{key}: {value}\n");
    }
    if !holds(&new, &is_right) {
        let error = Error::input(format!("{} cannot be edited safely", path.display()));
        let value = value.unwrap_or("false");
        return Err(error.remedy(format!("check it, and set `{key}: {value}` yourself")));
    }
    if new.is_empty() {
        files::remove(&path)
    } else {
        files::rewrite(&path, &new)
    }
}

/// Whether `text` is valid, and `condition` holds of it.
fn holds(text: &str, condition: impl Fn(&Layer) -> bool) -> bool {
    yaml::parse::<Layer>("", text).is_ok_and(|layer| condition(&layer))
}

const PREFIX: &str = "# Proposed by the plan; `trellis approve` confirms it. unprotect: ";

pub fn propose_unprotect(task_dir: &Path, patterns: &[String]) -> Result<()> {
    // JSON is YAML too, and keeps any text on one line.
    let list = serde_json::Value::from(patterns);
    files::append(&task_dir.join(FILE), &format!("{PREFIX}{list}\n"))
}

/// Empty if nothing is proposed.
pub fn proposed_unprotect(task_dir: &Path) -> Result<Vec<String>> {
    let text = read(task_dir)?;
    let list = text.lines().find_map(|line| line.strip_prefix(PREFIX));
    Ok(list
        .and_then(|list| serde_json::from_str(list).ok())
        .unwrap_or_default())
}

pub fn confirm_unprotect(task_dir: &Path, proposed: &[String]) -> Result<()> {
    let path = task_dir.join(FILE);
    let layer: Layer = yaml::parse(&path.to_string_lossy(), &read(task_dir)?)?;
    let own = layer.unprotect.iter().flatten().map(|own| &own.value);
    let all = Vec::from_iter(own.chain(proposed).cloned());
    let list = serde_json::Value::from(all.clone()).to_string();
    write_line(task_dir, "unprotect", Some(&list), |layer| {
        layer.unprotect.iter().flatten().count() == all.len()
    })?;
    files::rewrite(&path, &without(&read(task_dir)?, PREFIX))
}
