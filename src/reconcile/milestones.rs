//! Tells the issue that a task was made from of its milestones, each once. A failure only warns, and the next look tries again.

use serde::Deserialize;

use super::status::Status;
use super::store::TaskStore;
use crate::config::{Config, Layers};
use crate::error::Result;
use crate::forge::trackers::{self, IssueId, Milestone, Stage, TrackerKind};
use crate::git::Git;
use crate::outcome::{Reason, TaskState};
use crate::process::{Control, secrets};
use crate::project::{Project, Task};

use crate::text;

pub fn started(project: &Project, config: &Config, task: &Task, control: &Control) {
    let milestone = Milestone {
        key: "started".to_owned(),
        stage: Some(Stage::Started),
        headline: Some(format!(
            "The task {} has started.",
            text::code_span(&task.name)
        )),
        ..Milestone::default()
    };
    tell(project, config, task, &milestone, control);
}

pub fn reached(project: &Project, layers: &Layers, status: &Status, control: &Control) {
    if let Some(milestone) = of(status)
        && let Some(task) = TaskStore::new(project, &status.task).task()
        && task.issue().is_some()
        && let Ok(config) = layers.resolve_files(Some(&task))
    {
        tell(project, &config, &task, &milestone, control);
    }
}

fn of(status: &Status) -> Option<Milestone> {
    let task = text::code_span(&status.task);

    Some(match (status.state, status.reason) {
        (_, Some(Reason::Merged)) => Milestone {
            key: "merged".to_owned(),
            stage: Some(Stage::Merged),
            ..Milestone::default()
        },
        (TaskState::Stalled, _) | (_, Some(Reason::ProtectedChange | Reason::Approval)) => {
            let last_run = status.runs.last().map(|run| run.number);
            let stop = text::digest([format!("{} {last_run:?}", status.name())]);
            Milestone {
                key: format!("stop {}", text::short(&stop)),
                headline: Some(format!(
                    "The task {task} is **{}** and needs a person.",
                    status.headline()
                )),
                quotation: secrets::redact(&status.message),
                ..Milestone::default()
            }
        }
        (TaskState::Converged, _) if status.commit.is_some() => Milestone {
            key: "delivered".to_owned(),
            stage: Some(Stage::Delivered),
            pull_request: status.pr_url.clone(),
            headline: Some(format!(
                "The task {task} is delivered, on the branch {}. Proof: {}.",
                text::code_span(status.branch.as_deref().unwrap_or_default()),
                status.evidence.proof
            )),
            criteria: status
                .evidence
                .cells()
                .map(|[id, text, state, tests, _]| [id, text, state, tests])
                .collect(),
            ..Milestone::default()
        },
        _ => return None,
    })
}

fn tell(project: &Project, config: &Config, task: &Task, milestone: &Milestone, control: &Control) {
    let problem = try_to_tell(project, config, task, milestone, control)
        .unwrap_or_else(|error| Some(error.message));
    if let Some(problem) = problem {
        control.warn(format!("the issue could not be told: {problem}"));
    }
}

fn try_to_tell(
    project: &Project,
    config: &Config,
    task: &Task,
    milestone: &Milestone,
    control: &Control,
) -> Result<Option<String>> {
    let store = TaskStore::new(project, &task.name);
    let Some((kind, id)) = issue_of(task) else {
        return Ok(None);
    };
    // The forge shows its own issue the pull request, and closes it.
    let is_news = kind != TrackerKind::Forge || milestone.stage.is_none();
    if !is_news || store.notes().told_issue.as_ref() == Some(&milestone.key) {
        return Ok(None);
    }
    let git = Git::open(&project.root)?.with_remotes(config);
    let left = trackers::connect(kind, &git, config, control)?.tell(&id, milestone)?;
    store.note(|notes| notes.told_issue = Some(milestone.key.clone()))?;
    Ok(left)
}

fn issue_of(task: &Task) -> Option<(TrackerKind, IssueId)> {
    match task.meta("tracker") {
        Some(kind) => TrackerKind::deserialize(kind)
            .ok()
            .zip(IssueId::deserialize(task.issue()?).ok()),
        None => Some((TrackerKind::Forge, IssueId::Number(task.issue_on_forge()?))),
    }
}
