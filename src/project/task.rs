//! One task directory and its `task.json`, which is read leniently and rewritten with nothing lost.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::Project;
use crate::error::{Error, Place, Result};
use crate::files;

/// What the controller writes into `task.json`. A change to these is no change to what is asked for.
pub const MIRRORED_FIELDS: [&str; 8] =
    ["status", "current_phase", "branch", "base_branch", "worktree_path", "commit", "pr_url", "completedAt"];

#[derive(Debug, Clone)]
pub struct Task {
    /// The directory's name, which is the task's identity; `id` is not unique in real repositories.
    pub name: String,
    pub dir: PathBuf,
    /// The directory as a path from the project's root.
    pub path: String,
    pub fields: Map<String, Value>,
    source: String,
}

/// The `status` of `task.json`. It is never evidence that a gate passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Lifecycle {
    Planning,
    InProgress,
    Review,
    Completed,
    Rejected,
}

impl Task {
    pub fn load(project: &Project, dir: &Path) -> Result<Self> {
        let path = project.show(dir);
        let source = files::read_text(&dir.join("task.json"))?.ok_or_else(|| {
            Error::input(format!("{path}/task.json is missing")).remedy("make tasks with `trellis task create`")
        })?;
        let fields = serde_json::from_str(&source).map_err(|error| {
            let problem = error.to_string();
            let problem = problem.split(" at line ").next().unwrap_or_default();
            Error::input(format!("{path}/task.json:{}:{}: {problem}", error.line().max(1), error.column().max(1)))
                .remedy("the file must be one JSON object; words, dates and branch names need double quotes")
        })?;
        Ok(Self { name: files::name(dir), dir: dir.to_owned(), path, fields, source })
    }

    /// A field's text, unless it is missing, null, blank or of another type.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.fields.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty())
    }

    /// A field that holds a list of texts, or just one.
    pub fn texts(&self, key: &str) -> Vec<&str> {
        match self.fields.get(key) {
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
            _ => self.text(key).into_iter().collect(),
        }
    }

    pub fn title(&self) -> &str {
        self.text("title").or_else(|| self.text("name")).unwrap_or(&self.name)
    }

    /// `status` in its usual spelling.
    pub fn status(&self) -> String {
        self.text("status").unwrap_or("planning").to_lowercase().replace(['-', ' '], "_")
    }

    pub fn lifecycle(&self) -> Lifecycle {
        match self.status().as_str() {
            _ if self.is_archived() => Lifecycle::Completed,
            "in_progress" => Lifecycle::InProgress,
            "review" => Lifecycle::Review,
            "completed" | "done" => Lifecycle::Completed,
            "rejected" => Lifecycle::Rejected,
            _ => Lifecycle::Planning,
        }
    }

    /// The branch that the task has, or will get.
    pub fn branch(&self) -> String {
        self.text("branch").map_or_else(|| format!("trellis/{}", crate::git::ref_component(&self.name)), str::to_owned)
    }

    pub fn is_archived(&self) -> bool {
        self.path.starts_with(".trellis/tasks/archive/")
    }

    /// The actions of `next_action`, in the order of their phase numbers.
    pub fn next_actions(&self) -> Result<Vec<String>> {
        let malformed = || {
            Error::at(&self.place_of("next_action"), "`next_action` is not a list of actions")
                .remedy(r#"write it as [{"phase": 1, "action": "implement"}, ...], or remove it"#)
        };
        let entries = match self.fields.get("next_action") {
            None | Some(Value::Null) => return Ok(Vec::new()),
            Some(value) => value.as_array().ok_or_else(malformed)?,
        };
        let mut entries: Vec<&Value> = entries.iter().collect();
        if entries.iter().all(|entry| entry["phase"].is_i64()) {
            entries.sort_by_key(|entry| entry["phase"].as_i64());
        }
        let action = |entry: &Value| Some(entry.as_str().or(entry["action"].as_str())?.trim().to_owned());
        entries.into_iter().map(|entry| action(entry).ok_or_else(malformed)).collect()
    }

    /// Where `word` first stands in quotes in `task.json`.
    pub fn place_of(&self, word: &str) -> Place {
        let quoted = format!("\"{word}\"");
        let line = self.source.lines().position(|line| line.contains(&quoted));
        Place::new(&format!("{}/task.json", self.path), line.map_or(0, |index| index as u64 + 1))
    }

    /// The subject of the task's commit: `<type>(<scope>): <title>`.
    pub fn subject(&self) -> String {
        let kind = match self.text("dev_type").unwrap_or_default().to_lowercase().as_str() {
            "bugfix" | "fix" => "fix",
            "refactor" => "refactor",
            "docs" => "docs",
            "test" => "test",
            _ => "feat",
        };
        let scope = Some(self.texts("scope").join(",")).filter(|scope| !scope.is_empty());
        let subject = format!("{kind}({}): {}", scope.as_deref().unwrap_or("core"), self.title());
        crate::text::one_line(&subject, 250)
    }

    /// Puts a copy of the task into another checkout of the project, so that an agent's edits to it change nothing.
    pub fn copy_into(&self, root: &Path) -> Result<()> {
        let copy = root.join(&self.path);
        // In place, or through a linked `.trellis`, that is the task itself.
        if copy.canonicalize().ok() == self.dir.canonicalize().ok() {
            return Ok(());
        }
        files::remove(&copy)?;
        files::copy(&self.dir, &copy)
    }

    /// Changes `task.json` as it is on disk now, and writes it only if that made a difference.
    pub fn update(&self, project: &Project, change: impl FnOnce(&mut Map<String, Value>)) -> Result<Self> {
        let _lock = project.lock_bookkeeping()?;
        self.update_locked(project, change)
    }

    /// As `update`, for a caller that holds the bookkeeping lock.
    pub(super) fn update_locked(
        &self,
        project: &Project,
        change: impl FnOnce(&mut Map<String, Value>),
    ) -> Result<Self> {
        let mut task = Self::load(project, &self.dir)?;
        let before = task.fields.clone();
        change(&mut task.fields);
        if task.fields != before {
            let end = if task.source.ends_with('\n') { "\n" } else { "" };
            task.source = format!("{:#}{end}", Value::Object(task.fields.clone()));
            files::write(&task.dir.join("task.json"), &task.source)?;
        }
        Ok(task)
    }
}
