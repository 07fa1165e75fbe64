//! The cases of one runner, in bounded memory.

use std::path::Path;
use std::time::SystemTime;

use crate::lab::attachments::{Attachment, MOST_ATTACHMENTS};
use crate::lab::cases::{Case, CaseStatus};
use crate::process::secrets::Redactor;
use crate::text;

/// A run with more has no per-test results, since a part of them would read as lost tests.
const MOST_CASES: usize = 1_000_000;
const LONGEST_ID: usize = 1000;
const LONGEST_MESSAGE: usize = 2000;
/// Later failures have no message.
const ALL_MESSAGES: usize = 2 << 20;

#[derive(Default)]
pub struct Found {
    pub cases: Vec<Case>,
    /// When the runner first reported. `None` if it did not.
    pub started: Option<SystemTime>,
    /// It ran tests that it did not name, so having no cases does not mean that it ran nothing.
    pub has_unnamed: bool,
    pub attachments: Vec<Attachment>,
    message_bytes: usize,
}

/// Adds a line to a message, as far as there is room.
pub fn add_line(message: &mut String, line: &str) {
    let room = LONGEST_MESSAGE.saturating_sub(message.len());
    if room > 0 {
        message.push_str(text::head(line, room));
        message.push('\n');
    }
}

impl Found {
    /// Notes that the runner reported, even if it ran nothing.
    pub fn report(&mut self) {
        self.started.get_or_insert_with(SystemTime::now);
    }

    pub fn push(&mut self, id: &str, status: CaseStatus, message: &str) {
        self.report();
        if self.cases.len() > MOST_CASES {
            return;
        }
        let id = match text::head(id, LONGEST_ID) {
            start if start.len() < id.len() => format!("{start}..."),
            whole => whole.to_owned(),
        };
        self.cases.push(Case {
            id,
            status,
            message: String::new(),
        });
        if !message.is_empty() {
            self.explain(self.cases.len() - 1, message);
        }
    }

    /// For a case that comes from a file. What comes from the output has no secrets left in it.
    pub fn push_redacted(&mut self, case: &Case, redactor: &Redactor) {
        let [id, message] = [&case.id, &case.message]
            .map(|text| redactor.redact(&text::printable(&redactor.redact(text))));
        self.push(&id, case.status, &message);
    }

    /// Takes note of the files that `output` names.
    pub fn attach(&mut self, output: &str, test: Option<&str>) {
        let room = MOST_ATTACHMENTS.saturating_sub(self.attachments.len());
        self.attachments
            .extend(Attachment::named_in(output, test).take(room));
    }

    /// Adds a line to the message of a case, if that failed.
    pub fn explain(&mut self, index: usize, line: &str) {
        if let Some(case) = self.cases.get_mut(index)
            && matches!(case.status, CaseStatus::Failed | CaseStatus::NotLoaded)
            && self.message_bytes < ALL_MESSAGES
        {
            let before = case.message.len();
            add_line(&mut case.message, line);
            self.message_bytes += case.message.len() - before;
        }
    }

    /// Puts several together in the order in which they started.
    pub fn merge(mut parts: Vec<Self>) -> Self {
        parts.sort_by_key(|part| part.started);
        let mut all = Self::default();
        for mut part in parts {
            all.started = all.started.or(part.started);
            all.has_unnamed |= part.has_unnamed;
            if all.cases.is_empty() {
                std::mem::swap(&mut all.cases, &mut part.cases);
            }
            all.cases.extend(part.cases);
        }
        all
    }

    /// The cases with paths from `dir`, or `None` if nothing is known of single tests.
    pub fn into_cases(self, dir: &Path) -> Option<Vec<Case>> {
        if self.started.is_none() || (self.has_unnamed && self.cases.is_empty()) {
            return None;
        }
        let mut cases = self.cases;
        let real = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        let roots = [&real, dir].map(|root| root.display().to_string());
        let roots = roots.iter().filter(|root| root.len() > 1);
        let roots: Vec<_> = roots.map(|root| (root, format!("{root}/"))).collect();
        let tidy = |text: &mut String| {
            for (root, with_slash) in &roots {
                if text.contains(*root) {
                    *text = text.replace(&format!("file://{with_slash}"), "");
                    *text = text.replace(with_slash, "").replace(*root, ".");
                }
            }
            *text = text::printable(text.trim_start_matches('\n').trim_end());
        };
        for case in &mut cases {
            tidy(&mut case.id);
            tidy(&mut case.message);
        }
        (cases.len() <= MOST_CASES).then_some(cases)
    }
}
