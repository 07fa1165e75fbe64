//! `judge`'s findings as `verify` prints them, each with the level that a CI system understands.

use serde::Serialize;

use crate::proof::{Effect, Finding, Gap, HunkRole, Kind, Verdict};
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
    /// One that is about no file.
    pub(super) fn new(kind: Kind, level: Level, message: impl Into<String>) -> Self {
        Self {
            kind,
            level,
            message: message.into(),
            files: Vec::new(),
            line: None,
        }
    }

    fn at(self, file: &str, line: usize) -> Self {
        Self {
            files: vec![file.to_owned()],
            line: Some(line),
            ..self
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
    let evidence = &verdict.evidence;
    let level = |is_excused| match is_excused {
        true => Level::Notice,
        false => Level::Warning,
    };
    let mut remarks = Vec::new();
    // A CI system shows only its first annotations.
    for hunk in &evidence.hunks {
        if hunk.role == HunkRole::Unexplained {
            let remark = Remark::new(Kind::Hunk, Level::Warning, hunk.sentence());
            remarks.push(remark.at(&hunk.file, hunk.line));
        }
    }
    for survivor in &evidence.mutants.survived {
        let level = level(survivor.excuse.is_some());
        let remark = Remark::new(Kind::Mutant, level, survivor.sentence());
        remarks.push(remark.at(&survivor.file, survivor.line));
    }
    remarks.extend(evidence.reach.gaps().map(|gap: Gap| {
        let level = level(gap.first.excuse.is_some());
        Remark::new(Kind::Unrun, level, gap.sentence()).at(&gap.first.file, gap.first.line)
    }));
    for doubt in &evidence.doubts {
        remarks.push(Remark::new(Kind::Criterion, Level::Warning, doubt));
    }
    // A gate's own row says that it fails. It does not say why that counts, where the base fails too.
    let is_base_red = !evidence.inherited.is_empty();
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
        remarks.push(Remark::new(Kind::Trailers, Level::Notice, message));
    }
    remarks
}
