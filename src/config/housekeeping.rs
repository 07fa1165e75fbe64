//! The settings in `config.yaml` for tasks, journals and hooks.

use indexmap::IndexMap;
use serde::Deserialize;

use super::yaml::{Text, or_empty};
use super::{PROJECT_FILES, legacy, read_yaml};
use crate::error::{Error, Result};
use crate::project::{Project, Task};

/// Those settings, as the project's file has them. A task's own files cannot go over them.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Housekeeping {
    max_journal_lines: Option<Text>,
    #[serde(deserialize_with = "or_empty")]
    hooks: IndexMap<String, Option<Vec<String>>>,
    #[serde(deserialize_with = "or_empty")]
    packages: IndexMap<String, serde::de::IgnoredAny>,
    default_package: Option<String>,
    #[serde(deserialize_with = "or_empty")]
    session: Session,
    #[serde(deserialize_with = "or_empty")]
    prompt_injection: IndexMap<String, Option<String>>,
    #[serde(deserialize_with = "or_empty")]
    codex: IndexMap<String, serde_json::Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Session {
    spec_scope: serde_json::Value,
    first_reply_notice: Option<String>,
}

impl Housekeeping {
    pub fn load(project: &Project) -> Result<Self> {
        let sections = [
            "max_journal_lines",
            "hooks",
            "packages",
            "default_package",
            "session",
            "prompt_injection",
            "codex",
        ];
        let name = PROJECT_FILES[1];
        read_yaml(&project.root.join(name))?.map_or_else(
            || Ok(Self::default()),
            |text| legacy::parse(name, &text, &sections),
        )
    }

    pub fn max_journal_lines(&self) -> Result<usize> {
        let parse = |limit: &Text| {
            limit.value.parse().map_err(|_| {
                limit
                    .error("this is not a number of lines")
                    .remedy("use digits")
            })
        };
        self.max_journal_lines.as_ref().map_or(Ok(2000), parse)
    }

    /// `wanted` if the project has it, or else the default.
    pub fn package(&self, wanted: Option<String>) -> Result<Option<String>> {
        match wanted.or(self.default_package.clone()) {
            Some(name) if !self.packages.is_empty() && !self.packages.contains_key(&name) => {
                Err(Error::input(format!("config.yaml has no package `{name}`"))
                    .suggest(&name, self.packages.keys().map(String::as_str)))
            }
            package => Ok(package),
        }
    }

    /// The packages whose specs a session on `task` has no need of.
    pub fn packages_out_of_scope(&self, task: Option<&Task>) -> Vec<&str> {
        let wanted: Vec<&str> = match &self.session.spec_scope {
            serde_json::Value::Array(names) => {
                names.iter().filter_map(|name| name.as_str()).collect()
            }
            scope if scope == "active_task" => task
                .and_then(|task| task.text("package"))
                .or(self.default_package.as_deref())
                .into_iter()
                .collect(),
            _ => Vec::new(),
        };
        self.packages
            .keys()
            .map(String::as_str)
            .filter(|name| !wanted.is_empty() && !wanted.contains(name))
            .collect()
    }

    /// `None` if it is switched off, and empty for our own wording.
    pub fn first_reply_notice(&self) -> Option<&str> {
        let Some(notice) = self.session.first_reply_notice.as_deref() else {
            return Some("");
        };
        match notice.to_lowercase().as_str() {
            "" | "false" | "no" | "off" | "0" => None,
            "true" | "yes" | "on" | "1" => Some(""),
            _ => Some(notice),
        }
    }

    /// A word in a prompt that keeps the breadcrumb out of that turn; empty for none.
    pub fn skip_keyword(&self) -> &str {
        self.prompt_injection
            .get("skip_keyword")
            .and_then(Option::as_deref)
            .unwrap_or("no-trellis")
    }

    /// The commands of `hooks.after_EVENT`.
    pub fn hooks_after(&self, event: &str) -> impl Iterator<Item = &String> {
        self.hooks
            .get(&format!("after_{event}"))
            .into_iter()
            .flatten()
            .flatten()
    }

    pub fn codex_works_inline(&self) -> bool {
        self.codex
            .get("dispatch_mode")
            .and_then(|mode| mode.as_str())
            .is_some_and(|mode| mode.eq_ignore_ascii_case("inline"))
    }
}
