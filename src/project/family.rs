//! Parents and children, and moving a task into the archive.

use serde_json::{Map, Value, json};

use super::create::today;
use super::{Project, Task};
use crate::error::{Doing, Error, Result};
use crate::files;

/// The original's scripts fail on a `children` that is no list.
fn edit_children(fields: &mut Map<String, Value>, edit: impl FnOnce(&mut Vec<Value>)) {
    let listed = fields.get("children").and_then(Value::as_array);
    let mut children = listed.cloned().unwrap_or_default();
    edit(&mut children);
    fields.insert("children".to_owned(), children.into());
}

impl Project {
    pub fn link(&self, parent: &Task, child: &Task) -> Result<()> {
        let _lock = self.lock_bookkeeping()?;
        let ancestors = std::iter::successors(Some(parent.clone()), |task| {
            self.task(task.text("parent")?).ok()
        });
        if ancestors
            .take(1000)
            .any(|ancestor| ancestor.name == child.name)
        {
            return Err(Error::input(format!(
                "{} would be its own ancestor",
                child.name
            )));
        }
        if let Some(other) = Task::load(self, &child.dir)?
            .text("parent")
            .filter(|other| *other != parent.name)
        {
            return Err(
                Error::input(format!("{} already has the parent {other}", child.name))
                    .remedy("unlink it first"),
            );
        }
        child.update_locked(self, |fields| {
            drop(fields.insert("parent".to_owned(), json!(parent.name)))
        })?;
        let add = |children: &mut Vec<Value>| {
            children.extend(Some(json!(child.name)).filter(|name| !children.contains(name)))
        };
        parent
            .update_locked(self, |fields| edit_children(fields, add))
            .map(drop)
    }

    pub fn unlink(&self, parent: &Task, child: &Task) -> Result<()> {
        let _lock = self.lock_bookkeeping()?;
        parent.update_locked(self, |fields| {
            edit_children(fields, |children| {
                children.retain(|name| *name != child.name)
            })
        })?;
        self.orphan(child, &parent.name)
    }

    fn orphan(&self, child: &Task, parent: &str) -> Result<()> {
        let clear = |fields: &mut Map<String, Value>| {
            if let Some(name) = fields.get_mut("parent").filter(|name| **name == parent) {
                *name = Value::Null;
            }
        };
        child.update_locked(self, clear).map(drop)
    }

    /// Completes the task and moves it into the archive. The move comes last, so a failed run can simply be repeated.
    pub fn archive(&self, task: &Task) -> Result<Task> {
        let _lock = self.lock_bookkeeping()?;
        if task.is_archived() {
            return Ok(task.clone());
        }
        let month = self.path(&format!("tasks/archive/{}", today().strftime("%Y-%m")));
        let target = month.join(&task.name);
        if target.exists() {
            return Err(
                Error::input(format!("{} exists already", self.show(&target)))
                    .remedy("rename one of the two"),
            );
        }
        task.update_locked(self, |fields| {
            fields.insert("status".to_owned(), json!("completed"));
            if !fields.get("completedAt").is_some_and(Value::is_string) {
                fields.insert("completedAt".to_owned(), json!(today().to_string()));
            }
        })?;
        // Most real children are missing from their parent's list, so they are found by their own `parent`.
        for dir in self.task_dirs() {
            if let Ok(child) = Task::load(self, &dir)
                && child.text("parent") == Some(&task.name)
            {
                self.orphan(&child, &task.name)?;
            }
        }
        self.forget_pointers(task)?;
        files::create_dir(&month)?;
        std::fs::rename(&task.dir, &target).doing("move", &task.dir)?;
        Task::load(self, &target)
    }
}
