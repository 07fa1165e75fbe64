//! How steering reaches a task that another process is running.
//!
//! `retry`, `approve` and `resume` are left in the task's inbox, which its holder reads before each turn. `suspend` is a
//! line of the task's manifest, and stops the action that is under way.

use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::action::Action;
use super::fact::{Fact, Steering};
use super::store::{Held, TaskStore};
use crate::error::Result;
use crate::git::Workspace;
use crate::process::Control;
use crate::project::{Project, Task};
use crate::{config, files, lab};

const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// Applies all the steering that waits. A crash halfway applies it again, which changes nothing.
pub fn carry_out(project: &Project, held: &mut Held, control: &Control) -> Result<()> {
    for path in held.store.inbox() {
        if let Some(steering) = files::read_cache::<Steering>(&path) {
            if let (Steering::Retry { .. }, Some(top)) = (&steering, held.state().placement.top()) {
                lab::forget_failures(&Workspace::evidence_dir(&project.runtime(), top))?;
                if held.state().history.reported.has_inherited_failures {
                    lab::forget_base_failures(project)?;
                }
            }
            if let Some(note) = steering.note() {
                control.note(note);
            }
            held.record(Fact::Steered(steering))?;
        } else {
            control.warn("a request to retry, approve or resume could not be read; make it again");
        }
        files::remove(&path)?;
    }
    Ok(())
}

/// Does `work`, and cancels `control` if the task is suspended or discarded meanwhile. Any steering at all ends a pause.
pub fn listening<T>(
    store: &TaskStore,
    task: &Task,
    action: &Action,
    control: &Control,
    work: impl FnOnce() -> T,
) -> T {
    if !super::decide::may_be_cut_short(action) {
        return work();
    }
    let is_pause = matches!(action, Action::Wait { .. });
    let (done, ended) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while ended.recv_timeout(LOOK_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let inbox = store.inbox();
                let ends_work =
                    |path: &PathBuf| matches!(files::read_cache(path), Some(Steering::Discard));
                let is_suspended = |name| config::is_suspended(&task.dir.with_file_name(name));
                let mut names = task.owners().into_iter().chain([&*task.name]);
                if names.any(is_suspended)
                    || (is_pause && !inbox.is_empty())
                    || inbox.iter().any(ends_work)
                {
                    return control.cancel();
                }
            }
        });
        let _done = done;
        work()
    })
}
