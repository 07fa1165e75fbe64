//! Which task each conversation is on, so that two windows never cross.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Project, Task};
use crate::error::Result;
use crate::{files, text};

/// The variables by which hosts tell a shell command its conversation.
const SESSION_VARIABLES: [(&str, &str); 6] = [
    ("claude", "CLAUDE_CODE_SESSION_ID"),
    // Unlike the thread's id, this one is the same in subagents and hooks.
    ("codex", "CODEX_SESSION_ID"),
    ("codex", "CODEX_THREAD_ID"),
    ("gemini", "GEMINI_SESSION_ID"),
    ("kiro", "KIRO_SESSION_ID"),
    ("cursor", "CURSOR_CONVERSATION_ID"),
];

const FALLBACK: &str = "session-fallback";

/// A conversation's name, which is safe in a path and in a shell.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ContextKey(String);

/// The task that a conversation or a terminal is on.
#[derive(Debug, PartialEq, Eq)]
pub enum Current {
    None,
    /// `pointer` is a path from the root; `source` says how it was found.
    Task {
        pointer: String,
        source: &'static str,
    },
    /// Other conversations are on these, and nothing says which is meant.
    Several(Vec<String>),
}

impl ContextKey {
    /// `TRELLIS_CONTEXT_ID`, else `of_host`, else what a host's variable gives.
    pub fn find(of_host: Option<Self>) -> Option<Self> {
        let variable = |name: &str| {
            std::env::var(name)
                .ok()
                .filter(|value| !value.trim().is_empty())
        };
        let from_host_variable = || {
            SESSION_VARIABLES
                .iter()
                .find_map(|(host, name)| Some(Self::of(host, &variable(name)?)))
        };
        variable("TRELLIS_CONTEXT_ID")
            .map(|id| Self(sanitize(&id)))
            .or(of_host)
            .or_else(from_host_variable)
    }

    pub fn of(host: &str, id: &str) -> Self {
        Self(sanitize(&format!("{host}_{}", sanitize(id))))
    }

    pub fn of_transcript(host: &str, path: &str) -> Self {
        Self(format!("{host}_transcript_{}", &text::sha256(path)[..24]))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn sanitize(id: &str) -> String {
    let parts: Vec<&str> = id
        .split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c))
        .filter(|part| !part.is_empty())
        .collect();
    match text::head(parts.join("_").trim_matches(['.', '_', '-']), 160) {
        "" => text::sha256(id)[..24].to_owned(),
        clean => clean.to_owned(),
    }
}

impl Project {
    fn session_file(&self, key: &ContextKey) -> PathBuf {
        self.runtime().join(format!("sessions/{}.json", key.0))
    }

    fn sessions(&self) -> impl Iterator<Item = (PathBuf, String)> {
        let paths = files::list(&self.runtime().join("sessions"));
        paths.into_iter().filter_map(pointer_in)
    }

    /// The conversation's own task, else the checkout's. With no conversation, that of the only one that has a task.
    pub fn current(&self, key: Option<&ContextKey>) -> Current {
        match self.current_for_subagent(key, None) {
            Current::Task {
                pointer,
                source: FALLBACK,
            } if key.is_some() => self
                .of_checkout()
                .unwrap_or(Current::Several(vec![pointer])),
            current => current,
        }
    }

    /// The conversation's own task, else `named`, else the only one that conversations are on, else the checkout's.
    /// Some hosts give a subagent a conversation id of its own.
    pub fn current_for_subagent(&self, key: Option<&ContextKey>, named: Option<&str>) -> Current {
        let found = |pointer, source| Current::Task { pointer, source };
        if let Some((_, pointer)) = key.and_then(|key| pointer_in(self.session_file(key))) {
            return found(pointer, "session");
        }
        if let Some(pointer) = named {
            return found(pointer.to_owned(), "prompt");
        }
        let others: BTreeSet<String> = self
            .sessions()
            .map(|(_, pointer)| pointer)
            .filter(|pointer| self.root.join(pointer).is_dir())
            .collect();
        match Vec::from_iter(others) {
            others if others.len() > 1 => Current::Several(others),
            mut only => only
                .pop()
                .map(|pointer| found(pointer, FALLBACK))
                .or_else(|| self.of_checkout())
                .unwrap_or(Current::None),
        }
    }

    fn of_checkout(&self) -> Option<Current> {
        let (_, pointer) = self.pointer_of_checkout()?;
        let source = "current-task";
        Some(Current::Task { pointer, source })
    }

    /// The file that names the checkout's task, and what it says.
    fn pointer_of_checkout(&self) -> Option<(PathBuf, String)> {
        let path = self.path(".current-task");
        let pointer = files::read_text(&path).ok()??.trim().replace('\\', "/");
        (!pointer.is_empty()).then_some((path, pointer))
    }

    /// Puts the conversation on `task`; with no conversation, the checkout.
    pub fn point_at(&self, key: Option<&ContextKey>, task: &Task) -> Result<()> {
        let Some(key) = key else {
            return files::write(&self.path(".current-task"), &task.path);
        };
        self.create_runtime()?;
        let platform = key
            .0
            .split_once('_')
            .map_or("session", |(platform, _)| platform);
        let now = jiff::Timestamp::now();
        let session = json!({
            "platform": platform,
            "last_seen_at": format!("{now:.0}"),
            "current_task": task.path,
            "current_run": null,
        });
        files::write_json(&self.session_file(key), &session)
    }

    /// Takes the conversation, or else the checkout, off its task, and returns which that was.
    pub fn leave_task(&self, key: Option<&ContextKey>) -> Result<Option<String>> {
        let own = key.and_then(|key| pointer_in(self.session_file(key)));
        let Some((path, pointer)) = own.or_else(|| self.pointer_of_checkout()) else {
            return Ok(None);
        };
        files::remove(&path)?;
        Ok(Some(pointer))
    }

    /// Takes everyone off `task`.
    pub(super) fn forget_pointers(&self, task: &Task) -> Result<()> {
        let pointers = self.sessions().chain(self.pointer_of_checkout());
        let stale = pointers.filter(|(_, pointer)| files::name(pointer.as_ref()) == task.name);
        for (path, _) in stale {
            files::remove(&path)?;
        }
        Ok(())
    }
}

/// A session's file and the task that it names, if it names one.
fn pointer_in(path: PathBuf) -> Option<(PathBuf, String)> {
    let session: Value = serde_json::from_str(&files::read_text(&path).ok()??).ok()?;
    Some((path, session["current_task"].as_str()?.replace('\\', "/")))
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_id_gives_a_key_that_is_plain_in_a_path_and_in_a_shell() {
        crate::property::check(
            crate::property::soup(&["..", "/", "$(", "'", "-", "a"]),
            |id| {
                let key = super::sanitize(&id);
                assert!(key.starts_with(|c: char| c.is_ascii_alphanumeric()) && !key.contains('/'));
                assert_eq!(crate::text::quoted(&key), key);
            },
        );
    }
}
