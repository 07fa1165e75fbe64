//! Runs the `on_event` commands when a task converges, stalls or needs a person.

use std::time::Duration;

use super::{Reason, Status, Store, TaskState};
use crate::error::Result;
use crate::process::{Control, Job};
use crate::project::Project;
use crate::{files, text};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Each piece of news is told once, however often the task is looked at.
pub fn tell(project: &Project, commands: &[String], status: &Status, control: &Control) -> Result<()> {
    let is_news = !matches!(status.state, TaskState::Pending | TaskState::Reconciling)
        && !matches!(status.reason, Some(Reason::Dependency | Reason::Locked | Reason::Completed));
    let dir = Store::new(project, &status.task).dir;
    let last_run = status.runs.last().filter(|_| status.state != TaskState::Blocked).map(|run| run.number);
    let news = format!("{} {:?} {last_run:?}", status.headline(), status.commit);
    if commands.is_empty() || !is_news || std::fs::read_to_string(dir.join("notified")).is_ok_and(|told| told == news) {
        return Ok(());
    }
    project.create_runtime()?;
    files::write(&dir.join("notified"), news)?;
    for command in commands {
        let mut job = Job::shell(command, &project.root, TIMEOUT, dir.join("on-event.log"));
        job.set("TRELLIS_TASK", &status.task);
        job.set("TRELLIS_STATE", format!("{:?}", status.state));
        job.set("TRELLIS_REASON", status.reason.map(|reason| format!("{reason:?}")).unwrap_or_default());
        job.set("TRELLIS_MESSAGE", text::one_line(&status.message, 1000));
        job.set("TRELLIS_PR_URL", status.pr_url.as_deref().unwrap_or_default());
        let finished = job.run(control)?;
        if !finished.exit.ok() {
            control.warn(format!(
                "an on_event command failed ({}) {}",
                finished.exit,
                text::one_line(&finished.output(), 200)
            ));
        }
    }
    Ok(())
}
