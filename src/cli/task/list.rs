//! `trellis task list`

use std::collections::HashMap;

use serde::Serialize;

use crate::cli::{Global, open_project, output};
use crate::error::{Error, Result};
use crate::project::{ContextKey, Current, Task};
use crate::{files, text};

#[derive(clap::Args, Default)]
pub struct Args {
    /// Only those assigned to you
    #[arg(short, long)]
    pub mine: bool,
    /// Only those with this status
    #[arg(short, long)]
    pub status: Option<String>,
    /// List the archive instead, or one month of it
    #[arg(long, value_name = "YYYY-MM")]
    pub archived: Option<Option<String>>,
}

#[derive(Serialize)]
struct Row {
    task: String,
    path: String,
    title: String,
    status: String,
    priority: String,
    assignee: String,
    parent: String,
    current: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    let me = args
        .mine
        .then(|| {
            project.developer().ok_or_else(|| {
                Error::input("there is no developer").remedy("run `trellis init -u NAME`")
            })
        })
        .transpose()?;
    let mut dirs = if args.archived.is_some() {
        project.archived_task_dirs()
    } else {
        project.task_dirs()
    };
    dirs.retain(|dir| {
        args.archived
            .clone()
            .flatten()
            .is_none_or(|month| dir.parent().is_some_and(|parent| parent.ends_with(month)))
    });
    let current = project.current(ContextKey::find(None).as_ref());
    let row = |dir: &std::path::PathBuf| {
        let task = Task::load(&project, dir);
        let path = project.show(dir);
        let field = |key| {
            task.as_ref()
                .ok()
                .and_then(|task| task.text(key))
                .unwrap_or_default()
                .to_owned()
        };
        Row {
            task: files::name(dir),
            title: task.as_ref().map_or_else(
                |error| error.message.clone(),
                |task| task.title().to_owned(),
            ),
            status: task.as_ref().map_or("invalid".to_owned(), Task::status),
            priority: field("priority"),
            assignee: field("assignee"),
            parent: field("parent"),
            current: matches!(&current, Current::Task { pointer, .. } if *pointer == path),
            path,
        }
    };
    let is_wanted = |row: &Row| {
        me.as_ref()
            .is_none_or(|me| row.assignee.eq_ignore_ascii_case(me))
            && args
                .status
                .as_ref()
                .is_none_or(|status| row.status.eq_ignore_ascii_case(status))
    };
    let rows: Vec<Row> = dirs.iter().map(row).filter(is_wanted).collect();
    if global.json {
        output::json(&rows)
    } else {
        print_tree(&rows)
    }
    Ok(0)
}

/// Children stand indented below their parent.
fn print_tree(rows: &[Row]) {
    let parents: HashMap<&str, &str> = rows
        .iter()
        .map(|row| (row.task.as_str(), row.parent.as_str()))
        .collect();
    let lineage = |row: &Row| {
        let ancestors = std::iter::successors(Some(row.task.as_str()), |name| {
            parents
                .get(name)
                .copied()
                .filter(|parent| parents.contains_key(parent))
        });
        ancestors
            .take(10)
            .map(str::to_owned)
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .collect::<Vec<_>>()
    };
    let mut ordered: Vec<(Vec<String>, &Row)> =
        rows.iter().map(|row| (lineage(row), row)).collect();
    ordered.sort_by(|a, b| a.0.cmp(&b.0));
    let cells = |(lineage, row): &(Vec<String>, &Row)| {
        let name = format!(
            "{}{}{}",
            if row.current { "* " } else { "  " },
            "  ".repeat(lineage.len() - 1),
            text::one_line(&row.task, 200)
        );
        [name]
            .into_iter()
            .chain(
                [&row.status, &row.priority, &row.assignee, &row.title]
                    .map(|cell| text::one_line(cell, 200)),
            )
            .collect()
    };
    output::table("", &ordered.iter().map(cells).collect::<Vec<_>>());
}
