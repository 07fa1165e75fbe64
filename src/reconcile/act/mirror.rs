//! Mirrors the lifecycle into `task.json` and the journal, for people and for the original's scripts.

use serde_json::{Map, Value, json};

use super::Session;
use crate::config::{Housekeeping, Work};
use crate::error::Result;
use crate::project::create::today;
use crate::project::journal::Entry;
use crate::reconcile::{Outcome, Reason};
use crate::text;

impl Session<'_> {
    pub(super) fn mirror(&mut self) -> Result<()> {
        let fields = self.mirrored();
        let task = &self.desired.task;
        if task.is_archived()
            || fields
                .iter()
                .all(|(key, value)| task.fields.get(key) == Some(value))
        {
            return Ok(());
        }
        self.desired.task = task.update(self.project, |all| all.extend(fields))?;
        Ok(())
    }

    /// Adds a converged generation to the developer's journal. That is no part of the work, so a failure only warns.
    pub fn journal(&mut self, outcome: &Outcome) {
        let is_news = matches!(outcome.reason, Reason::Verified | Reason::MarkersOnly)
            && !self.state.runs.is_empty();
        if !is_news
            || self.state.journaled == self.state.generation
            || self.project.developer().is_none()
        {
            return;
        }
        self.state.journaled = self.state.generation;
        let task = &self.desired.task;
        let entry = Entry {
            title: task.title().to_owned(),
            summary: format!("{} converged: {}.", task.name, outcome.message),
            commits: self
                .state
                .delivered
                .iter()
                .map(|commit| (text::short(commit).to_owned(), task.subject()))
                .collect(),
            tests: self
                .desired
                .config
                .gates
                .iter()
                .map(|gate| format!("{} passed", text::code_span(&gate.run)))
                .collect(),
            package: task.text("package").map(str::to_owned),
            branch: self
                .state
                .site
                .as_ref()
                .and_then(|site| site.branch.clone()),
            ..Entry::default()
        };
        let max_lines =
            Housekeeping::load(self.project).and_then(|settings| settings.max_journal_lines());
        if let Err(error) =
            max_lines.and_then(|max_lines| self.project.add_to_journal(&entry, max_lines))
        {
            self.control
                .warn(format!("the journal was not written: {error}"));
        }
    }

    fn mirrored(&self) -> Map<String, Value> {
        let (state, task, phases) = (&self.state, &self.desired.task, &self.desired.config.phases);
        let Some(site) = &state.site else {
            return Map::new();
        };
        let is_delivered = phases
            .iter()
            .any(|phase| phase.work == Work::Deliver && state.done.contains(&phase.name));
        let is_adopted = state.runs.is_empty() && !state.done.is_empty();
        let status = match () {
            () if state.merged => "completed",
            () if is_delivered || is_adopted => "review",
            () => "in_progress",
        };
        let started = phases
            .iter()
            .rposition(|phase| state.done.contains(&phase.name) || state.attempts(&phase.name) > 0);
        let mut fields = vec![
            ("status", json!(status)),
            ("current_phase", json!(started.map_or(0, |index| index + 1))),
        ];
        if let Some(branch) = &site.branch {
            let worktree = (!state.merged).then(|| site.top.to_string_lossy());
            fields.extend([
                ("branch", json!(branch)),
                ("base_branch", json!(site.final_base())),
                ("worktree_path", json!(worktree)),
            ]);
        }
        fields.extend(
            state
                .delivered
                .iter()
                .map(|commit| ("commit", json!(commit))),
        );
        fields.extend(
            state
                .pull_request
                .iter()
                .map(|pull_request| ("pr_url", json!(pull_request.url))),
        );
        if state.merged && task.text("completedAt").is_none() {
            fields.push(("completedAt", json!(today().to_string())));
        }
        fields
            .into_iter()
            .map(|(key, value)| (key.to_owned(), value))
            .collect()
    }
}
