//! Completion markers, which stand in for gates in a project that has none.

use serde::Serialize;

use crate::error::Result;
use crate::project::manifest::Manifest;
use crate::project::{Project, Task};
use crate::text;

#[derive(Debug, Clone, Serialize)]
pub struct Marker {
    /// Letters, digits and underscores only, so that an agent can print it back.
    pub text: String,
    pub reason: String,
}

/// One marker for each distinct reason in the task's `check.jsonl`.
pub fn of(project: &Project, task: &Task) -> Result<Vec<Marker>> {
    let mut markers: Vec<Marker> = Vec::new();
    for row in Manifest::read(project, &task.dir.join("check.jsonl"))?.rows {
        let words = words(&row.reason.to_uppercase());
        let text = format!("{words}_FINISH");
        if !words.is_empty() && markers.iter().all(|marker| marker.text != text) {
            markers.push(Marker { text, reason: text::one_line(&row.reason, 300) });
        }
    }
    if markers.is_empty() {
        markers.push(Marker { text: "ALL_CHECKS_FINISH".to_owned(), reason: "the whole review".to_owned() });
    }
    Ok(markers)
}

/// The markers that do not stand on a line of their own in `message`.
pub fn missing<'a>(markers: &'a [Marker], message: &str) -> Vec<&'a str> {
    let lines: Vec<&str> = message.lines().map(undecorated).collect();
    let is_present = |marker: &Marker| {
        // Agents with the original's habits keep the reason's punctuation.
        let original = format!("{}_FINISH", marker.reason.to_uppercase().replace(' ', "_"));
        lines.iter().any(|line| line.replace("\\_", "_") == marker.text || *line == undecorated(&original))
    };
    markers.iter().filter(|marker| !is_present(marker)).map(|marker| marker.text.as_str()).collect()
}

/// A line without its Markdown: bullets, numbers, ticked boxes, headings, quotes, emphasis and code spans.
pub fn undecorated(line: &str) -> &str {
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || "-+*>#".contains(c));
    let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let line = unnumbered.strip_prefix(". ").or_else(|| unnumbered.strip_prefix(") ")).unwrap_or(line);
    let line = line.strip_prefix("[x]").or_else(|| line.strip_prefix("[X]")).unwrap_or(line);
    line.trim_matches(|c: char| c.is_whitespace() || "*_`".contains(c))
}

fn words(text: &str) -> String {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}
