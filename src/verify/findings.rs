//! `judge`'s findings as `verify` prints them, each with the level that a CI system understands.

use serde::Serialize;

use crate::proof::{CHANGE, Effect, Verdict};
use crate::text;

#[derive(Serialize)]
pub struct Remark {
    pub level: Level,
    pub message: String,
    pub files: Vec<String>,
    /// The line of the first file that it is about.
    pub line: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Notice,
    Warning,
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Notice => "notice",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }

    /// That of a finding which fails the run only if `is_strict`.
    pub fn doubtful(is_strict: bool) -> Self {
        if is_strict {
            Self::Error
        } else {
            Self::Warning
        }
    }
}

impl Remark {
    pub fn new(level: Level, message: impl Into<String>, files: &[String]) -> Self {
        Self {
            level,
            message: message.into(),
            files: files.to_vec(),
            line: None,
        }
    }

    pub fn text(&self) -> String {
        if self.files.is_empty() {
            return self.message.clone();
        }
        let files = text::one_line(&self.files.join(", "), 1000);
        match self.line {
            Some(line) => format!("{files}:{line}: {}", self.message),
            None => format!("{}: {files}", self.message),
        }
    }
}

/// A failing gate is left out, since it has a row of its own.
pub fn of_verdict(verdict: &Verdict, is_strict: bool) -> impl Iterator<Item = Remark> {
    let findings = verdict
        .findings
        .iter()
        .filter(|it| !matches!(it.failed_in, Some((CHANGE, _))));
    let survivors = verdict
        .strength
        .iter()
        .flat_map(|it| &it.survived)
        .map(|it| {
            let level = it.excuse.as_ref().map_or(Level::Warning, |_| Level::Notice);
            Remark {
                line: Some(it.line),
                ..Remark::new(level, it.sentence(), std::slice::from_ref(&it.file))
            }
        });
    survivors.chain(findings.map(move |finding| {
        let level = match finding.effect {
            Effect::Blocks(_) | Effect::Fails => Level::Error,
            Effect::Holds { .. } => Level::doubtful(is_strict),
            Effect::Warns => Level::Warning,
            Effect::Notes => Level::Notice,
        };
        let text = finding.text();
        let place = finding
            .line
            .and_then(|line| text.split_once(&format!(":{line}: ")));
        Remark {
            line: finding.line,
            ..Remark::new(level, place.map_or(&*text, |it| it.1), &finding.files)
        }
    }))
}
