//! What there is to know about a change beside its gates' results.

use serde::Serialize;

use crate::reconcile::audit::Audit;
use crate::text;

#[derive(Serialize)]
pub struct Finding {
    pub level: Level,
    pub message: String,
    pub files: Vec<String>,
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

impl Finding {
    pub fn new(level: Level, message: impl Into<String>, files: &[String]) -> Self {
        Self {
            level,
            message: message.into(),
            files: files.to_vec(),
        }
    }

    pub fn text(&self) -> String {
        if self.files.is_empty() {
            return self.message.clone();
        }
        let files = text::one_line(&self.files.join(", "), 1000);
        format!("{}: {files}", self.message)
    }
}

pub fn of_audit(audit: &Audit, is_strict: bool, accepts_approvals: bool) -> Vec<Finding> {
    let doubtful = Level::doubtful(is_strict);
    let mut findings = Vec::new();
    let mut say = |level, message: String| findings.push(Finding::new(level, message, &[]));
    if let Some(failure) = &audit.baseline_failure {
        say(
            Level::Warning,
            format!("nothing is known of the base: {failure}"),
        );
    }
    if !audit.inherited.is_empty() {
        let names = text::list(&audit.inherited, 10);
        say(
            Level::Notice,
            format!("these failures are inherited from the base: {names}"),
        );
    }
    if let Some(shortfall) = &audit.shortfall {
        say(Level::Error, shortfall.clone());
    } else if let Some(warning) = &audit.unexercised {
        say(Level::Warning, warning.clone());
    }
    if !audit.lost.is_empty() {
        let tests = text::list(&audit.lost, 10);
        say(
            doubtful,
            format!("these tests ran on the base, and are lost: {tests}"),
        );
    }
    // `--strict` alone has always let these pass.
    let of_workflows = Level::doubtful(is_strict && accepts_approvals);
    let lists = [
        (
            of_workflows,
            "CI workflows or trellis's configuration changed",
            &audit.workflows,
        ),
        (
            Level::Notice,
            "the commits record an approval of these protected files",
            &audit.approved,
        ),
        (
            Level::Notice,
            "the gates also pass without the edits to these protected files",
            &audit.harmless,
        ),
    ];
    for (level, message, files) in lists {
        if !files.is_empty() {
            findings.push(Finding::new(level, message, files));
        }
    }
    if let Some((failure, files)) = &audit.replay_failure {
        findings.push(Finding::new(doubtful, failure, files));
    }
    for new in &audit.suppressions {
        let message = format!(
            "line {} has a new suppression, {}",
            new.line,
            text::one_line(&new.text, 100)
        );
        findings.push(Finding::new(
            Level::Notice,
            message,
            std::slice::from_ref(&new.path),
        ));
    }
    if accepts_approvals && !audit.wanted_trailers.is_empty() {
        let trailers = audit.wanted_trailers.join("\n");
        let message =
            format!("a reviewer approves this with a commit that has these trailers:\n{trailers}");
        findings.push(Finding::new(Level::Notice, message, &[]));
    }
    findings
}
