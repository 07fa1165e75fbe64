//! Tells people of a task's events: by `on_event`, and by the lifecycle hooks of `config.yaml`.

use std::path::Path;
use std::time::Duration;

use super::status::Status;
use super::store::TaskStore;
use crate::config::Housekeeping;
use crate::error::Result;
use crate::outcome::{Reason, TaskState};
use crate::process::{Control, Job};
use crate::project::{Project, Task};
use crate::text;

const TIMEOUT: Duration = Duration::from_secs(60);
const HOOK_TIMEOUT: Duration = Duration::from_secs(300);

/// Each piece of news is told once, however often the task is looked at.
pub fn tell(
    project: &Project,
    commands: &[String],
    status: &Status,
    control: &Control,
) -> Result<()> {
    let is_news = !matches!(status.state, TaskState::Pending | TaskState::Reconciling)
        && !matches!(
            status.reason,
            Some(Reason::Dependency | Reason::Locked | Reason::Completed)
        );
    // Its owner has the news when the whole is done.
    let is_news = is_news
        && (status.owner.is_none()
            || !(status.state == TaskState::Converged || status.reason == Some(Reason::Discarded)));
    let store = TaskStore::new(project, &status.task);
    // A blocked task is tried again and again, which is no news.
    let last_run = status.runs.last().map(|run| run.number);
    let last_run = last_run.filter(|_| status.state != TaskState::Blocked);
    let commit = status.commit.as_deref();
    let news = format!("{} {commit:?} {last_run:?}", status.name());
    if commands.is_empty() || !is_news || store.notes().notified.as_ref() == Some(&news) {
        return Ok(());
    }
    store.note(|notes| notes.notified = Some(news.clone()))?;
    let reason = status.reason.map(|reason| format!("{reason:?}"));
    let (reason, url) = (reason.unwrap_or_default(), status.pr_url.as_deref());
    let log = store.dir.join("on-event.log");
    for command in commands {
        let mut job = Job::shell(command, &project.root, TIMEOUT);
        job.set("TRELLIS_TASK", &status.task);
        job.set("TRELLIS_STATE", format!("{:?}", status.state));
        job.set("TRELLIS_REASON", &reason);
        job.set("TRELLIS_MESSAGE", text::one_line(&status.message, 1000));
        job.set("TRELLIS_PR_URL", url.unwrap_or_default());
        run_or_warn(&job, &log, "an on_event command", control)?;
    }
    Ok(())
}

/// Runs the commands of `hooks.after_EVENT`.
pub fn after(event: &str, project: &Project, task: &Task, control: &Control) -> Result<()> {
    for command in Housekeeping::load(project)?.hooks_after(event) {
        let log = project.create_runtime()?.join(format!("after-{event}.log"));
        let mut job = Job::shell(command, &project.root, HOOK_TIMEOUT);
        job.set("TASK_JSON_PATH", task.dir.join("task.json"));
        let what = format!("the after_{event} hook `{command}`");
        run_or_warn(&job, &log, &what, control)?;
    }
    Ok(())
}

fn run_or_warn(job: &Job, log: &Path, what: &str, control: &Control) -> Result<()> {
    let finished = job.run(log, control)?;
    if !finished.exit.ok() {
        control.warn(format!(
            "{what} failed ({}) {}",
            finished.exit,
            text::one_line(&finished.output(), 200)
        ));
    }
    Ok(())
}
