//! `trellis task add-context` and `list-context`

use indexmap::IndexMap;
use serde_json::json;

use super::report;
use crate::cli::{Global, TaskArg, open_project, output};
use crate::error::{Error, Result};
use crate::project::Task;
use crate::project::manifest::Manifest;
use crate::text::one_line;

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
