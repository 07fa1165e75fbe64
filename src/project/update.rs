//! Changes a `task.json` under the bookkeeping lock. What did not change stays as it was typed, down to a number's
//! digits.

use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::{Project, Task};
use crate::error::Result;
use crate::files;

impl Task {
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
}

/// `source`, which holds `before`, with `after` in it.
pub fn rewritten(source: &str, before: &Map<String, Value>, after: &Map<String, Value>) -> String {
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
