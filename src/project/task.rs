//! One task directory and its `task.json`, which is read leniently and changed under the bookkeeping lock. What did not
//! change stays as it was typed, down to a number's digits.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::Project;
use crate::error::{Error, Place, Result};
use crate::git::{Git, ref_component};
use crate::{files, text};

/// What the controller writes into `task.json`. A change to these is no change to what is asked for.
pub const MIRRORED_FIELDS: [&str; 8] = [
    "status",
    "current_phase",
    "branch",
    "base_branch",
    "worktree_path",
    "commit",
    "pr_url",
    "completedAt",
];

/// One directory under `.trellis/tasks`, with the fields of its `task.json`.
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

/// What a task is to the task that has made it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kinship {
    Part,
    Attempt,
}

impl Task {
    pub fn load(project: &Project, dir: &Path) -> Result<Self> {
        let path = project.show(dir);
        let source = files::read_text(&dir.join("task.json"))?.ok_or_else(|| {
            Error::input(format!("{path}/task.json is missing"))
                .remedy("make tasks with `trellis task create`")
        })?;
        let fields = serde_json::from_str(&source).map_err(|error| {
            let problem = text::json_problem(&error);
            let line = error.line().max(1);
            let column = error.column().max(1);
            let remedy = "the file must be one JSON object; \
                          words, dates and branch names need double quotes";
            Error::input(format!("{path}/task.json:{line}:{column}: {problem}")).remedy(remedy)
        })?;
        let task = Self {
            name: files::name(dir),
            dir: dir.to_owned(),
            path,
            fields,
            source,
        };
        // Read as absent, these would send the work to another branch or start it again.
        let is_mistyped = |key: &&str| {
            task.field(key)
                .is_some_and(|value| !value.is_string() && !value.is_null())
        };
        match ["status", "branch", "base_branch"]
            .into_iter()
            .find(is_mistyped)
        {
            Some(key) => Err(
                Error::at(&task.place_of(key), format!("`{key}` is not text"))
                    .remedy("put its value in double quotes"),
            ),
            None => Ok(task),
        }
    }

    fn field(&self, key: &str) -> Option<&Value> {
        self.fields
            .get(key)
            .or_else(|| in_any_case(&self.fields, key))
    }

    /// A field's text, unless it is missing, null, blank or of another type.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.field(key)?
            .as_str()
            .map(str::trim)
            .filter(|text| !text.is_empty())
    }

    /// A field that holds a list of texts, or just one.
    pub fn texts(&self, key: &str) -> Vec<&str> {
        match self.field(key) {
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
            _ => self.text(key).into_iter().collect(),
        }
    }

    pub fn title(&self) -> &str {
        self.text("title")
            .or_else(|| self.text("name"))
            .unwrap_or(&self.name)
    }

    /// `status` in its usual spelling.
    pub fn status(&self) -> String {
        match self
            .text("status")
            .unwrap_or("planning")
            .to_lowercase()
            .replace(['-', ' '], "_")
        {
            status if status == "inprogress" => "in_progress".to_owned(),
            status => status,
        }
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
        self.text("branch")
            .map_or_else(|| Self::branch_for(&self.name), str::to_owned)
    }

    /// The branch that a task of this name gets if it names none.
    pub fn branch_for(name: &str) -> String {
        format!("trellis/{}", ref_component(name))
    }

    /// The branch that it starts from and is merged into.
    pub fn base_branch(&self, git: &Git) -> Result<String> {
        match self.text("base_branch") {
            Some(name) => Ok(name.to_owned()),
            None => git.branches().default(),
        }
    }

    pub fn is_archived(&self) -> bool {
        self.path.starts_with(".trellis/tasks/archive/")
    }

    /// The actions of `next_action`, in the order of their phase numbers.
    pub fn next_actions(&self) -> Result<Vec<String>> {
        let malformed = || {
            Error::at(
                &self.place_of("next_action"),
                "`next_action` is not a list of actions",
            )
            .remedy(r#"write it as [{"phase": 1, "action": "implement"}, ...], or remove it"#)
        };
        let entries = match self.field("next_action") {
            None | Some(Value::Null) => return Ok(Vec::new()),
            Some(value) => value.as_array().ok_or_else(malformed)?,
        };
        let mut entries: Vec<&Value> = entries.iter().collect();
        if entries.iter().all(|entry| entry["phase"].is_i64()) {
            entries.sort_by_key(|entry| entry["phase"].as_i64());
        }
        let action = |entry: &Value| {
            let name = entry.as_str().or(entry["action"].as_str());
            Ok(name.ok_or_else(malformed)?.trim().to_owned())
        };
        entries.into_iter().map(action).collect()
    }

    /// Where `word` first stands in quotes in `task.json`.
    pub fn place_of(&self, word: &str) -> Place {
        let quoted = format!("\"{word}\"");
        let line = self.source.lines().position(|line| line.contains(&quoted));
        Place::new(
            &format!("{}/task.json", self.path),
            line.map_or(0, |index| index as u64 + 1),
        )
    }

    pub fn meta(&self, key: &str) -> Option<&Value> {
        self.field("meta")?.get(key)
    }

    /// The commit that holds the work which it has taken over.
    pub fn taken_over(&self) -> Option<&str> {
        self.meta("from_commit")?.as_str()
    }

    /// `None` unless another task has made it.
    pub fn kinship(&self) -> Option<Kinship> {
        serde_json::from_value(self.meta("kinship")?.clone()).ok()
    }

    /// The names of the tasks that it is a part or an attempt of, the outermost first.
    pub fn owners(&self) -> Vec<&str> {
        let names = self
            .meta("owners")
            .and_then(Value::as_array)
            .into_iter()
            .flatten();
        names
            .filter_map(Value::as_str)
            .filter(|name| !name.contains('/'))
            .collect()
    }

    /// The name that its commits give. An attempt's may become those of the task itself.
    pub fn name_in_commits(&self) -> &str {
        match self.kinship() {
            Some(Kinship::Attempt) => self.owners().pop().unwrap_or(&self.name),
            _ => &self.name,
        }
    }

    /// The id of the issue that it was made from.
    pub fn issue(&self) -> Option<&Value> {
        self.meta("intake").and(self.meta("issue"))
    }

    /// The number of its issue, if that is on the project's own forge.
    pub fn issue_on_forge(&self) -> Option<u64> {
        self.issue()?.as_u64().filter(|_| {
            self.meta("intake")
                .is_some_and(|source| source != "command")
        })
    }

    /// Its name without the date.
    pub fn slug(&self) -> &str {
        slug_of(&self.name)
    }

    /// Changes `task.json` as it is on disk now, and writes it only if that made a difference.
    pub fn update(
        &self,
        project: &Project,
        change: impl FnOnce(&mut Map<String, Value>),
    ) -> Result<Self> {
        let _lock = project.lock_bookkeeping()?;
        self.update_locked(project, change)
    }

    /// Gives one field of `task.json` a new value.
    pub fn set(&self, project: &Project, key: &str, value: Value) -> Result<Self> {
        self.update(project, |fields| drop(fields.insert(key.to_owned(), value)))
    }

    /// Edits `task.json` for a caller that holds the bookkeeping lock.
    pub(super) fn update_locked(
        &self,
        project: &Project,
        change: impl FnOnce(&mut Map<String, Value>),
    ) -> Result<Self> {
        let mut task = Self::load(project, &self.dir)?;
        let before = task.fields.clone();
        change(&mut task.fields);
        if task.fields != before {
            task.source = rewritten(&task.source, &before, &task.fields);
            files::rewrite(&task.dir.join("task.json"), &task.source)?;
        }
        Ok(task)
    }

    /// Adds a section to `prd.md` that asks for one more change.
    pub fn add_follow_up(&self, request: &str) -> Result<()> {
        let path = self.dir.join("prd.md");
        let old = files::read_text(&path)?.filter(|old| !old.trim().is_empty());
        let description = self.text("description").unwrap_or_default();
        let old = old.unwrap_or_else(|| format!("# {}\n\n{description}", self.title()));
        let number = old.matches("\n## Follow-up ").count() + 1;
        let section = format!("## Follow-up {number}\n\n{request}\n");
        files::rewrite(&path, &format!("{}\n\n{section}", old.trim_end()))
    }

    /// Whether it is to change no behaviour.
    pub fn is_refactoring(&self) -> bool {
        self.text("dev_type")
            .is_some_and(|kind| kind.to_lowercase().starts_with("refactor"))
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
}

/// The first of `fields` that has this `key`, in any letter case.
pub(super) fn in_any_case<'a>(fields: &'a Map<String, Value>, key: &str) -> Option<&'a Value> {
    let mut fields = fields.iter();
    Some(fields.find(|(name, _)| name.eq_ignore_ascii_case(key))?.1)
}

/// A directory name without its `MM-DD-`.
pub(super) fn slug_of(name: &str) -> &str {
    match *name.as_bytes() {
        [a, b, b'-', c, d, b'-', _, ..] if [a, b, c, d].iter().all(u8::is_ascii_digit) => {
            &name[6..]
        }
        _ => name,
    }
}

/// `source`, which holds `before`, with `after` in it.
fn rewritten(source: &str, before: &Map<String, Value>, after: &Map<String, Value>) -> String {
    let typed: HashMap<String, &RawValue> = serde_json::from_str(source).unwrap_or_default();
    let first_key = source
        .lines()
        .find(|line| line.trim_start().starts_with('"'));
    let margin = first_key
        .and_then(|line| line.split('"').next())
        .unwrap_or("  ");
    let entry = |(key, value): (&String, &Value)| {
        let value = match typed.get(key) {
            Some(raw) if before.get(key) == Some(value) => raw.get().to_owned(),
            _ => format!("{value:#}").replace('\n', &format!("\n{margin}")),
        };
        format!("{margin}{}: {value}", Value::from(key.as_str()))
    };
    let end = if source.ends_with('\n') { "\n" } else { "" };
    format!(
        "{{\n{}\n}}{end}",
        after.iter().map(entry).collect::<Vec<_>>().join(",\n")
    )
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_map;
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::{Project, Task};
    use crate::property::{check, json};

    #[test]
    fn an_update_changes_its_own_line_and_nothing_else() {
        let values = prop_oneof![
            json(&["phase", "action", "check"]).prop_map(|value| value.to_string()),
            "-?[1-9][0-9]{0,30}(\\.[0-9]{1,20})?(e-?[0-9])?",
            "\"\\\\u767[0-9a-f]\"",
        ];
        let folder = tempfile::tempdir().unwrap();
        let project = Project::at(folder.path());
        let file = folder.path().join("task.json");
        check(
            (
                btree_map("title|scope|next_action|x\\PC{0,5}", values, 0..6),
                "  |    |\t",
                "\r?\n",
            ),
            |(fields, margin, end)| {
                let saved = |status: &str| {
                    let lines = fields
                        .iter()
                        .map(|(key, value)| format!(",{end}{margin}{}: {value}", json!(key)));
                    format!(
                        "{{{end}{margin}\"status\": \"{status}\"{}{end}}}{end}",
                        lines.collect::<String>()
                    )
                };
                std::fs::write(&file, saved("planning")).unwrap();
                let task = Task::load(&project, folder.path()).unwrap();

                assert!(
                    task.next_actions()
                        .err()
                        .is_none_or(|error| error.message.contains("task.json:"))
                );
                task.update(&project, |all| all["status"] = Value::from("review"))
                    .unwrap();
                assert_eq!(std::fs::read_to_string(&file).unwrap(), saved("review"));
            },
        );
    }
}
