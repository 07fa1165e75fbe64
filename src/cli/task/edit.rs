//! `trellis task set`

use serde_json::{Value, json};

use super::report;
use crate::cli::{Global, open_project};
use crate::config::Housekeeping;
use crate::error::{Error, Result};
use crate::git::Git;

const FIELDS: [&str; 11] = [
    "title",
    "description",
    "status",
    "priority",
    "assignee",
    "dev_type",
    "scope",
    "package",
    "branch",
    "base_branch",
    "notes",
];
const NULLABLE: [&str; 5] = ["dev_type", "scope", "package", "branch", "base_branch"];

pub fn set(global: &Global, name: &str, key: &str, value: &str) -> Result<u8> {
    let project = open_project()?;
    let task = project.task(name)?;
    if let Some(key) = key.strip_prefix("meta.") {
        let task = task.update(&project, |fields| {
            let mut meta = fields
                .get("meta")
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            meta.insert(key.to_owned(), json!(value));
            fields.insert("meta".to_owned(), meta.into());
        })?;
        return Ok(report(global, &task));
    }
    let key = key.to_lowercase().replace('-', "_");
    let value = match key.as_str() {
        key if !FIELDS.contains(&key) => {
            return Err(Error::input(format!("`{key}` cannot be set"))
                .suggest(key, FIELDS.into_iter().chain(["meta.KEY"])));
        }
        key if value.is_empty() && NULLABLE.contains(&key) => Value::Null,
        "branch" | "base_branch" => {
            Git::unchecked(&project.root).branches().check_name(value)?;
            json!(value)
        }
        "package" => json!(Housekeeping::load(&project)?.package(Some(value.to_owned()))?),
        "priority" => json!(value.to_uppercase()),
        "status" | "dev_type" => json!(value.to_lowercase()),
        _ => json!(value),
    };
    let task = task.update(&project, |fields| drop(fields.insert(key.clone(), value)))?;
    if key == "dev_type" {
        project.add_default_context(&task)?;
    }
    Ok(report(global, &task))
}
