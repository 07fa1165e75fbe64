//! `trellis task set`, `add-context` and `list-context`

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::report;
use crate::cli::{Global, TaskArg, open_project, output};
use crate::config::Housekeeping;
use crate::error::{Error, Result};
use crate::git::Git;
use crate::project::Task;
use crate::project::manifest::Manifest;
use crate::text::one_line;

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

const MANIFESTS: [&str; 6] = ["implement", "check", "debug", "finish", "research", "spec"];

#[derive(clap::Args)]
pub struct AddArgs {
    task: String,
    /// implement, check, debug, finish or research
    manifest: String,
    /// A file or directory, from the project's root
    path: String,
    /// Why the role should read it
    reason: Option<String>,
}

pub fn add(global: &Global, args: AddArgs) -> Result<u8> {
    let project = open_project()?;
    let task = project.task(&args.task)?;
    let manifest = args.manifest.trim_end_matches(".jsonl").to_lowercase();
    if !MANIFESTS.contains(&manifest.as_str()) {
        return Err(Error::input(format!("there is no manifest `{manifest}`"))
            .suggest(&manifest, MANIFESTS));
    }
    project.add_context(
        &task,
        &manifest,
        &args.path,
        args.reason.as_deref().unwrap_or_default(),
    )?;
    Ok(report(global, &task))
}

pub fn list(global: &Global, task: &TaskArg) -> Result<u8> {
    let project = open_project()?;
    let task = Task::load(&project, &task.dir(&project)?)?;
    let mut all = IndexMap::new();
    let mut table = Vec::new();
    for name in MANIFESTS {
        for row in Manifest::read(&project, &task.dir.join(format!("{name}.jsonl")))?.rows {
            let exists = row.paths(&project).is_ok_and(|paths| !paths.is_empty());
            table.push(vec![
                name.to_owned(),
                one_line(&row.file, 200) + if exists { "" } else { " (missing)" },
                one_line(&row.reason, 200),
            ]);
            all.entry(name)
                .or_insert_with(Vec::new)
                .push(json!({"file": row.file, "reason": row.reason, "exists": exists}));
        }
    }
    if global.json {
        output::json(&all)
    } else {
        output::table("", &table)
    }
    Ok(0)
}
