//! `judge`'s findings as `verify` prints them, each with the level that a CI system understands.

use serde::Serialize;

use crate::proof::{Effect, Finding, Gap, HunkRole, HunkRow, Kind, Survivor, Verdict};
use crate::{text, trailers};

/// Comes before the trailers that would accept what is held.
pub(super) const TRAILERS: &str = ". Or a commit accepts it with these trailers:\n";

/// One line under the table of gates, and one annotation in CI.
#[derive(Serialize)]
pub struct Remark {
    pub kind: Kind,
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
}

impl Remark {
    pub(super) fn of_note(note: impl Into<String>) -> Self {
        Self {
            kind: Kind::Gate,
            level: Level::Notice,
            message: note.into(),
            files: Vec::new(),
            line: None,
        }
    }

    fn of_survivor(survivor: &Survivor) -> Self {
        Self {
            kind: Kind::Mutant,
            level: if survivor.excuse.is_some() {
                Level::Notice
            } else {
                Level::Warning
            },
            message: survivor.sentence(),
            files: vec![survivor.file.clone()],
            line: Some(survivor.line),
        }
    }

    fn of_hunk(hunk: &HunkRow) -> Self {
        Self {
            kind: Kind::Hunk,
            level: Level::Warning,
            message: hunk.sentence(),
            files: vec![hunk.file.clone()],
            line: Some(hunk.line),
        }
    }

    fn of_gap(gap: Gap) -> Self {
        Self {
            kind: Kind::Unrun,
            level: if gap.first.excuse.is_some() {
                Level::Notice
            } else {
                Level::Warning
            },
            message: gap.sentence(),
            files: vec![gap.first.file.clone()],
            line: Some(gap.first.line),
        }
    }

    fn of_finding(finding: &Finding, is_strict: bool) -> Self {
        let level = match finding.effect {
            Effect::Blocks(_) | Effect::Fails => Level::Error,
            Effect::Holds { .. } if is_strict => Level::Error,
            Effect::Holds { .. } | Effect::Warns => Level::Warning,
            Effect::Notes => Level::Notice,
        };
        let text = finding.text();
        let after_place = finding
            .line
            .and_then(|line| text.split_once(&format!(":{line}: ")));
        Self {
            kind: finding.kind,
            level,
            message: after_place.map_or(&*text, |(_, rest)| rest).to_owned(),
            files: finding.files.clone(),
            line: finding.line,
        }
    }

    /// Its message, with the place that it is about.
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
pub fn of_verdict(verdict: &Verdict, options: &super::Options) -> Vec<Remark> {
    // A CI system shows only its first annotations.
    let unexplained = verdict
        .evidence
        .hunks
        .iter()
        .filter(|hunk| hunk.role == HunkRole::Unexplained);
    let mut remarks = Vec::from_iter(unexplained.map(Remark::of_hunk));
    remarks.extend(
        verdict
            .evidence
            .mutants
            .survived
            .iter()
            .map(Remark::of_survivor),
    );
    remarks.extend(verdict.evidence.reach.gaps().map(Remark::of_gap));
    let of_doubt = |doubt: &String| Remark {
        kind: Kind::Criterion,
        level: Level::Warning,
        message: doubt.clone(),
        files: Vec::new(),
        line: None,
    };
    remarks.extend(verdict.evidence.doubts.iter().map(of_doubt));
    // A gate's own row says that it fails. It does not say why that counts, where the base fails too.
    let is_base_red = !verdict.evidence.inherited.is_empty();
    let findings = verdict
        .findings
        .iter()
        .filter(|finding| finding.kind != Kind::Gate || is_base_red);
    remarks.extend(findings.map(|finding| Remark::of_finding(finding, options.strict)));
    if verdict.hold().is_some() {
        let mut message = "if this is intended, someone with write access other than the author approves this commit in a review, and the job is run again".to_owned();
        if options.accept_approvals {
            message = message + TRAILERS + &trailers::approving(&verdict.unapproved).join("\n");
        }
        remarks.push(Remark {
            kind: Kind::Trailers,
            level: Level::Notice,
            message,
            files: Vec::new(),
            line: None,
        });
    }
    remarks
}
