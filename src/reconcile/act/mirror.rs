//! Mirrors the lifecycle into `task.json`, for people and for the original's scripts.

use serde_json::{Map, Value, json};

use super::Session;
use crate::config::Work;
use crate::error::Result;
use crate::project::create::today;

impl Session<'_> {
    pub(super) fn mirror(&mut self) -> Result<()> {
        let fields = self.mirrored();
        let task = &self.desired.task;
        if task.is_archived() || fields.iter().all(|(key, value)| task.fields.get(key) == Some(value)) {
            return Ok(());
        }
        self.desired.task = task.update(self.project, |all| all.extend(fields))?;
        Ok(())
    }

    fn mirrored(&self) -> Map<String, Value> {
        let (state, task, phases) = (&self.state, &self.desired.task, &self.desired.config.phases);
        let Some(site) = &state.site else { return Map::new() };
        let is_delivered = phases.iter().any(|phase| phase.work == Work::Deliver && state.done.contains(&phase.name));
        let is_adopted = state.runs.is_empty() && !state.done.is_empty();
        let status = match () {
            () if state.merged => "completed",
            () if is_delivered || is_adopted => "review",
            () => "in_progress",
        };
        let started =
            phases.iter().rposition(|phase| state.done.contains(&phase.name) || state.attempts(&phase.name) > 0);
        let mut fields =
            vec![("status", json!(status)), ("current_phase", json!(started.map_or(0, |index| index + 1)))];
        if let Some(branch) = &site.branch {
            let worktree = (!state.merged).then(|| site.top.to_string_lossy());
            fields.extend([
                ("branch", json!(branch)),
                ("base_branch", json!(site.base)),
                ("worktree_path", json!(worktree)),
            ]);
        }
        fields.extend(state.delivered.iter().map(|commit| ("commit", json!(commit))));
        fields.extend(state.pull_request.iter().map(|pull_request| ("pr_url", json!(pull_request.url))));
        if state.merged && task.text("completedAt").is_none() {
            fields.push(("completedAt", json!(today().to_string())));
        }
        fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }
}
