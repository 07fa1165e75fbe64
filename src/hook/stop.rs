//! Holds the check subagent until the gates pass.

use std::io::{BufRead, BufReader, Read};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::subagent::role_of;
use super::{Call, Reply};
use crate::config::{Layers, Role};
use crate::context::{self, Situation};
use crate::error::Result;
use crate::files;
use crate::gate::{GateStatus, Reuse, Runner, Store, markers};
use crate::git::Git;
use crate::process::Control;
use crate::project::{ContextKey, Task};
use crate::reconcile::workspace_here;

/// Some hosts have no cap of their own.
const MOST_BLOCKS: u32 = 5;
const COUNT_LASTS: SignedDuration = SignedDuration::from_mins(30);

#[derive(Serialize, Deserialize)]
struct Count {
    task: String,
    iteration: u32,
    started_at: Timestamp,
    /// The 30 minutes run from here, or slow gates would reset the count before it reached the cap.
    blocked_at: Timestamp,
}

impl Call {
    pub(super) fn subagent_stop(&self) -> Result<Reply> {
        let prompt = self.subagent_prompt().unwrap_or_default();
        if role_of(self.text("agent_type"), &prompt) != Some(Role::Check) {
            return Ok(Reply::Nothing);
        }
        let Some(task) = self.task_of(&prompt)? else {
            return Ok(Reply::Nothing);
        };
        let file = self.project.create_runtime()?.join(format!(
            "ralph/{}.json",
            self.key.as_ref().map_or("session", ContextKey::as_str)
        ));
        let now = Timestamp::now();
        let count = files::read_cache(&file).filter(|count: &Count| {
            count.task == task.path && now.duration_since(count.blocked_at) < COUNT_LASTS
        });
        let Some((failure, situation)) = self.obstacle(&task)? else {
            return files::remove(&file).map(|()| Reply::Nothing);
        };
        let (iteration, started_at) = count.map_or((1, now), |count| {
            (count.iteration.saturating_add(1), count.started_at)
        });
        if iteration > MOST_BLOCKS {
            files::remove(&file)?;
            return Ok(Reply::Notice(format!(
                "trellis: {} is unverified. After {MOST_BLOCKS} rounds, {failure}.",
                task.name
            )));
        }
        files::write_json(
            &file,
            &Count {
                task: task.path,
                iteration,
                started_at,
                blocked_at: Timestamp::now(),
            },
        )?;
        let instructions = Some(format!(
            "You cannot stop yet (round {iteration} of {MOST_BLOCKS}): {failure}."
        ));
        context::follow_up(
            &self.project,
            &Situation {
                instructions,
                ..situation
            },
        )
        .map(Reply::Block)
    }

    /// The event has no prompt, but Claude Code's transcript of the subagent starts with it.
    fn subagent_prompt(&self) -> Option<String> {
        let transcript = std::fs::File::open(self.text("agent_transcript_path")).ok()?;
        let first: Value = serde_json::from_str(
            &BufReader::new(transcript.take(files::MAX_BYTES))
                .lines()
                .next()?
                .ok()?,
        )
        .ok()?;
        let content = &first["message"]["content"];
        content
            .as_str()
            .or(content[0]["text"].as_str())
            .map(str::to_owned)
    }

    /// What keeps the work from passing, in short and for the agent.
    fn obstacle(&self, task: &Task) -> Result<Option<(String, Situation)>> {
        let config = Layers::load(&self.project)?.resolve_files(Some(task))?;
        if config.gates.is_empty() {
            let wanted = markers::of(&self.project, task)?;
            let missing = markers::missing(&wanted, self.text("last_assistant_message")).join(", ");
            return Ok((!missing.is_empty()).then(|| {
                (
                    format!("these markers are missing: {missing}"),
                    Situation {
                        markers: wanted,
                        ..Situation::default()
                    },
                )
            }));
        }
        let workspace = workspace_here(&self.project, Git::open(&self.project.here)?, Some(task))?;
        let store = Store {
            workspace: &workspace,
            gates: &config.gates,
            reuse: Reuse::Passes,
        };
        let runner = Runner {
            store,
            jobs: 1,
            control: &Control::new(|_| {}),
            fails_regardless: &|_| Ok(false),
        };
        let settled = runner.settle(workspace.scan()?)?;
        let failure = if settled.is_unstable() {
            "the gates keep rewriting files".to_owned()
        } else {
            settled.report.failure()
        };
        let failures = settled.report.with(GateStatus::Failed).cloned().collect();
        Ok((!settled.report.passed()).then(|| {
            (
                failure,
                Situation {
                    failures,
                    ..Situation::default()
                },
            )
        }))
    }
}
