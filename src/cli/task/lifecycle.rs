//! `trellis task start`, `finish`, `current` and `archive`

use serde_json::json;

use super::report;
use crate::cli::progress::Progress;
use crate::cli::{Global, open_project, output};
use crate::error::{Error, Result};
use crate::project::{ContextKey, Current, Lifecycle, Project, Task};
use crate::reconcile::{TaskStore, notify};

pub(super) fn after(event: &str, global: &Global, project: &Project, task: &Task) -> Result<()> {
    notify::after(event, project, task, &Progress::start(global)?.control)
}

pub fn start(global: &Global, names: &[String]) -> Result<u8> {
    let project = open_project()?;
    // One mistyped name starts none of them.
    let mut tasks = Vec::new();
    for name in names {
        let task = project.task(name)?;
        if task.is_archived() {
            return Err(Error::input(format!("{} is archived", task.path))
                .remedy("create a new task for more work"));
        }
        tasks.push(task);
    }
    let key = ContextKey::find(None);
    for task in &mut tasks {
        // Before the status changes, or `watch` could take the task in between.
        if key.is_some() {
            TaskStore::new(&project, &task.name).note(|notes| notes.is_reserved = true)?;
        }
        project.point_at(key.as_ref(), task)?;
        if task.lifecycle() == Lifecycle::Planning {
            *task = task.update(&project, |fields| {
                fields.insert("status".to_owned(), json!("in_progress"));
            })?;
        }
        after("start", global, &project, task)?;
    }
    if global.json && tasks.len() > 1 {
        output::json(&tasks.iter().map(super::facts).collect::<Vec<_>>());
        return Ok(0);
    }
    for task in &tasks {
        report(global, task);
    }
    Ok(0)
}

pub fn finish(global: &Global) -> Result<u8> {
    let project = open_project()?;
    match project
        .leave_task(ContextKey::find(None).as_ref())?
        .map(|pointer| project.task(&pointer))
    {
        Some(Ok(task)) => {
            after("finish", global, &project, &task)?;
            return Ok(report(global, &task));
        }
        Some(Err(_)) => output::note("left a task that can no longer be read"),
        None => output::note("there was no current task"),
    }
    if global.json {
        output::json(&json!({"task": null}));
    }
    Ok(0)
}

pub fn current(global: &Global, with_source: bool) -> Result<u8> {
    let found = match open_project()?.current(ContextKey::find(None).as_ref()) {
        Current::Task { pointer, source } => Some((pointer, source)),
        Current::None | Current::Several(_) => None,
    };
    match &found {
        _ if global.json => {
            let (path, source) = found.clone().unzip();
            output::json(&json!({"path": path, "source": source}));
        }
        Some((pointer, source)) if with_source => {
            output::line(format!("{pointer}\nsource: {source}"))
        }
        Some((pointer, _)) => output::line(pointer),
        None => output::note("there is no current task; `trellis task start TASK` sets one"),
    }
    Ok(u8::from(found.is_none()))
}

pub fn archive(global: &Global, name: &str) -> Result<u8> {
    let project = open_project()?;
    let task = project.task(name)?;
    let Some(_lock) = TaskStore::new(&project, &task.name).lock()? else {
        output::note(format!(
            "another trellis is working on {}; stop that first",
            task.name
        ));
        return Ok(3);
    };
    let archived = project.archive(&task)?;
    if !task.is_archived() {
        after("archive", global, &project, &archived)?;
    }
    Ok(report(global, &archived))
}
