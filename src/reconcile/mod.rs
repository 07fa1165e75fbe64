//! The loop: observe, decide, act, until a task converges, stalls or must wait.

mod act;
mod decide;
pub mod dependencies;
mod desired;
mod guard;
pub mod notify;
mod observe;
mod outcome;
mod overview;
mod protection;
mod remote;
#[cfg(feature = "kubernetes")]
mod remote_handle;
#[cfg(test)]
mod simulation;
mod state;
mod status;
pub mod steer;
mod store;
mod tidy;
mod transition;

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use crate::config::Layers;
use crate::error::{Cause, Error, Result};
use crate::event::Event;
use crate::files;
use crate::git::Git;
use crate::process::{Control, sweep};
use crate::project::{Project, Task};
use act::Session;
pub use act::prompts;
use decide::{Action, Drift, decide};
pub use desired::{Desired, Options};

pub use observe::workspace_here;
pub use outcome::{Outcome, Reason, TaskState};
pub use overview::overview;
pub use status::Status;
pub use store::{Entry, Store};
pub use tidy::{Tidied, tidy, tidy_deleted};
#[cfg(feature = "kubernetes")]
pub use {
    remote::{Order, Steering},
    remote_handle::Remote,
};

/// How long the processes of a killed controller get to end by themselves. Its git commands are best left to finish.
const PATIENCE: Duration = Duration::from_secs(5);

/// `reconcile`, or another executor's function of that kind.
pub type Execute = fn(&Project, &Layers, &Path, &Options, &Control) -> Result<Status>;

/// Runs the task in `dir` as far as it can go. Only an interruption is an error; all else is a status.
pub fn reconcile(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
    control: &Control,
) -> Result<Status> {
    concluded(
        project,
        layers,
        dir,
        options,
        control,
        run(project, layers, dir, options, control),
    )
}

/// Turns an executor's failure into a status, and tells the watcher and the people who want to know.
pub fn concluded(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
    control: &Control,
    ran: Result<Status>,
) -> Result<Status> {
    let status = match ran {
        Err(error) if error.cause == Cause::Interrupted || control.check().is_err() => {
            Err(Error::interrupted())
        }
        Err(error) => Ok(Status::failed(project, dir, &error)),
        status => status,
    }?;
    if !options.unattended && status.reason != Some(Reason::Locked) {
        Store::new(project, &status.task).wake_watcher(project);
    }
    if options.in_pod {
        return Ok(status);
    }
    let config = layers
        .resolve_files(Task::load(project, dir).ok().as_ref())
        .or_else(|_| layers.resolve(None));
    if let Err(error) = notify::tell(
        project,
        &config.map(|config| config.on_event).unwrap_or_default(),
        &status,
        control,
    ) {
        control.warn(error.to_string());
    }
    Ok(status)
}

/// Finds out whether a delivered task has been merged, and records it if so.
pub fn notice_merge(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    control: &Control,
) -> Result<()> {
    if Store::new(project, &files::name(dir))
        .load()?
        .remote
        .is_some()
    {
        return Ok(());
    }
    run(
        project,
        layers,
        dir,
        &Options {
            unattended: true,
            only_look: true,
            ..Options::default()
        },
        control,
    )
    .map(drop)
}

fn run(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
    control: &Control,
) -> Result<Status> {
    let desired = Desired::load(project, layers, dir, options)?;
    let store = Store::new(project, &desired.task.name);
    let Some(lock) = store.lock(project)? else {
        return Ok(Status::locked(project, dir));
    };
    let state = store.load()?;
    if state.remote.is_some() {
        return Err(Error::input("this task's work is in a cluster")
            .remedy("run it with --executor kubernetes"));
    }
    let mut _checkout_lock = None;
    if desired.is_in_place(&state)? {
        _checkout_lock = files::try_lock(&project.runtime().join("in-place.lock"))?;
        if _checkout_lock.is_none() {
            let outcome = Outcome::new(
                Reason::Locked,
                "another task is being worked on in this checkout",
            );
            return Ok(Status::stored(project, dir, outcome));
        }
    }
    if !options.unattended {
        store.release()?;
    }
    let history = store.clone();
    let control = control.child(&store.dir.to_string_lossy(), move |event| {
        history.record(event)
    });
    let git = Git::open(&project.root)?.with_env(control.marker(), "1");
    let mut session = Session::new(project, git, control, store, desired, state);
    if lock.was_abandoned {
        sweep::end_marked(session.control.marker(), PATIENCE)?;
        session.clear_stale_git_locks()?;
    }
    lock.mark_busy()?;
    let status = converge(&mut session, layers, options);
    let saved = if status.is_err() || options.only_look {
        session.save()
    } else {
        Ok(())
    };
    // If this fails, the next run acknowledges the flight instead.
    let _ = land(&mut session, layers, options);
    // After a failure git may have died halfway, so the next run should look.
    if status.is_ok() {
        lock.mark_idle()?;
    }
    status.and_then(|status| saved.map(|()| status))
}

fn converge(session: &mut Session, layers: &Layers, options: &Options) -> Result<Status> {
    session.state.start_command();
    (
        session.state.command.no_push,
        session.state.command.unattended,
    ) = (options.no_push, options.unattended);
    session.state.is_hand_edited &= options.unattended;
    let mut acted = false;
    loop {
        session.control.check()?;
        let observed = session.observe()?;
        options.pauses.exchange(
            &mut session.state.command.faults,
            &session.desired.config,
            Timestamp::now(),
        );
        let action = decide(
            &session.desired,
            &session.state,
            &observed,
            Timestamp::now(),
        );
        tracing::debug!(task = session.desired.task.name, "decided: {action:?}");
        let status = Status::of(
            session.project,
            &session.desired,
            &session.state,
            &observed,
            &action,
        );
        if options.only_look && !matches!(action, Action::Poll | Action::Complete) {
            return Ok(status);
        }
        let phases = status
            .phases
            .iter()
            .map(|phase| (phase.name.clone(), phase.done))
            .collect();
        session.control.emit(Event::Progress {
            phases,
            cost_usd: status.usage.cost_usd,
        });
        session.state.conditions.clone_from(&status.conditions);
        session.state.phase.clone_from(&status.phase);
        if let Action::Stop(outcome) = action {
            session.journal(&outcome);
            session.save()?;
            if acted {
                session.control.emit(Event::Stopped {
                    state: outcome.headline(),
                    message: outcome.message,
                });
            }
            return Ok(status);
        }
        acted |= !matches!(action, Action::Poll);
        session.act(action, &observed)?;
        session.desired =
            Desired::load(session.project, layers, &session.desired.task.dir, options)?;
    }
}

/// Takes note of what a run that was cut short has left, so that any later edit is known to be a person's.
fn land(session: &mut Session, layers: &Layers, options: &Options) -> Result<()> {
    if session.state.flight.is_none() || options.only_look {
        return Ok(());
    }
    session.desired = Desired::load(session.project, layers, &session.desired.task.dir, options)?;
    let observed = session.observe()?;
    if observed.sight.is_some() && observed.configuration_edit.is_empty() {
        session.act(Action::Acknowledge(Drift::OwnRun), &observed)?;
    }
    session.save()
}

/// What one pass would find and do, with nothing done.
pub fn inspect(project: &Project, layers: &Layers, dir: &Path) -> Status {
    let look = || {
        let store = Store::new(project, &files::name(dir));
        let state = store.load_to_report()?;
        let desired = Desired::load(project, layers, dir, &Options::of_started(&state))?;
        if let Some(shown) = state
            .remote
            .as_ref()
            .and_then(|remote| remote.shown.clone())
        {
            return Ok(shown);
        }
        if state.remote.is_some() || store.is_locked() {
            return Ok(Status::running(project, &desired, &state));
        }
        let observed = observe::passively(project, &desired, &state)?;
        let action = decide(&desired, &state, &observed, Timestamp::now());
        Ok(Status::of(project, &desired, &state, &observed, &action))
    };
    look().unwrap_or_else(|error: Error| Status::failed(project, dir, &error))
}
