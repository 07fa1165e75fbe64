//! What a person can do to a task, whether or not another process is running it.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::decide::steering::{self, Answer};
use super::fact::{Fact, RunFact, Steering};
use super::inbox;
use super::inspect::{decision, failed, inspect};
use super::status::Status;
use super::store::TaskStore;
use crate::agent::Usage;
use crate::config::{self, Layers};
use crate::error::{Error, Result};
use crate::outcome::{Reason, TaskState};
use crate::process::{Control, secrets};
use crate::project::{Project, Task};

/// How long `suspend` waits for a run to stop: more than an agent gets to end by itself.
const STOP_TIME: Duration = Duration::from_secs(20);

/// What a steering command did, or the status that stood in its way.
pub enum Steered {
    Done(String),
    Refused(Box<Status>),
}

/// Resets the counts, so that a stalled task can go on.
pub fn retry(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    hint: Option<String>,
) -> Result<Steered> {
    steering::refuse_placeholder(hint.as_deref().unwrap_or_default())?;
    let store = open(project, dir)?;
    store.set_aside_if_damaged()?;
    let state = store.load()?;
    for child in children(project, dir)? {
        if matches!(inspect(project, layers, &child).state, TaskState::Stalled) {
            retry(project, layers, &child, hint.clone())?;
        }
    }
    let status = match decision(project, layers, dir, &state) {
        Ok((status, _)) => status,
        Err(error) => failed(project, dir, &error),
    };
    let answer = steering::retry(&state, &status, hint, order_id());
    deliver(project, &store, answer, status)
}

/// Accepts what the task waits with: exactly these protected files, or exactly this tree for a phase.
pub fn approve(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    expected_tree: Option<&str>,
) -> Result<Steered> {
    let store = open(project, dir)?;
    let state = store.load()?;
    if dir.join(config::PARTS_FILE).exists()
        && inspect(project, layers, dir).state != TaskState::Invalid
        && config::Parts::accept(dir)?
    {
        store.wake_watcher();
        return done("approved the split");
    }
    // Once an agent has run, such a line could be that agent's.
    let proposed = config::proposed_unprotect(dir)?;
    if !proposed.is_empty() && state.history.runs.is_empty() && expected_tree.is_none() {
        config::confirm_unprotect(dir, &proposed)?;
        let paths = crate::text::list(&proposed, 20);
        return Ok(Steered::Done(format!("the task may change {paths}")));
    }
    let (status, awaited) = decision(project, layers, dir, &state)?;
    let answer = steering::approve(
        &state,
        &status,
        awaited,
        expected_tree,
        store.is_locked(),
        lands_approved(project, layers, dir)?,
        order_id(),
    )?;
    deliver(project, &store, answer, status)
}

/// Settles one manual criterion, and accepts nothing else.
pub fn settle(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    number: usize,
    expected_tree: Option<&str>,
) -> Result<Steered> {
    let store = open(project, dir)?;
    let status = inspect(project, layers, dir);
    let answer = steering::settle(&status, number, expected_tree)?;
    deliver(project, &store, answer, status)
}

/// Accepts the entries of what is not proven whose keys begin with `starts`.
pub fn accept(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    starts: &[String],
) -> Result<Steered> {
    let store = open(project, dir)?;
    let status = inspect(project, layers, dir);
    deliver(project, &store, steering::accept(&status, starts)?, status)
}

/// Takes back what was asked for on the page, unless that has begun.
pub fn withdraw(project: &Project, dir: &Path) -> Result<()> {
    TaskStore::at(project, dir).note(|notes| drop(notes.queued.take_if(|job| !job.has_begun())))
}

/// Makes the attempt of `agent` the result of a race.
pub fn pick(project: &Project, layers: &Layers, dir: &Path, agent: &str) -> Result<Steered> {
    let store = open(project, dir)?;
    let status = inspect(project, layers, dir);
    let message = format!("picked the attempt of {agent}");
    let answer = Answer::Accept(steering::pick(&status, agent)?, message);
    deliver(project, &store, answer, status)
}

/// The directories of the task's parts or attempts that are neither merged nor archived.
fn children(project: &Project, dir: &Path) -> Result<Vec<PathBuf>> {
    let state = TaskStore::at(project, dir).load()?;
    let is_open = |child: &PathBuf| {
        child.exists() && !TaskStore::at(project, child).peek().delivery.is_merged()
    };
    let all = state.family.all().map(|name| dir.with_file_name(name));
    Ok(all.filter(is_open).collect())
}

/// What a person can sensibly ask of the task that has `status`.
pub fn offers(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    status: &Status,
) -> Vec<&'static str> {
    let state = TaskStore::new(project, &status.task).peek();
    let lands_approved = lands_approved(project, layers, dir).unwrap_or(false);
    steering::offers(&state, status, lands_approved)
}

fn lands_approved(project: &Project, layers: &Layers, dir: &Path) -> Result<bool> {
    let config = layers.resolve_files(Task::load(project, dir).ok().as_ref())?;
    Ok(config.land.when != config::LandWhen::Manual)
}

/// Adds `request` to the task's documents. Implement goes on with it in its own conversation.
pub fn revise(project: &Project, dir: &Path, request: &str) -> Result<()> {
    let store = open(project, dir)?;
    let task = Task::load(project, dir)?;
    if task.is_archived() {
        return Err(Error::input(format!("{} is archived", task.path))
            .remedy("`trellis run` makes a new task"));
    }
    let request = request.trim();
    let steering = steering::revise(&store.load()?, &secrets::redact(request))?;
    withdraw(project, dir)?;
    // First, so that whoever sees the new documents knows what they are.
    post(project, &store, &steering)?;
    task.add_follow_up(request)
}

/// Stops what runs for the task and gives it up. Returns how it stands then.
pub fn discard(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    control: &Control,
) -> Result<Status> {
    let store = open(project, dir)?;
    post(project, &store, &steering::discard(&store.load()?)?)?;
    withdraw(project, dir)?;
    let started = Instant::now();
    loop {
        // Whoever holds the task carries it out. If nobody does, this does.
        let status = super::run::look(project, layers, dir, false, control)?;
        if status.reason != Some(Reason::Locked) || started.elapsed() > 3 * STOP_TIME {
            store.wake_watcher();
            for child in children(project, dir)? {
                discard(project, layers, &child, control)?;
            }
            return Ok(status);
        }
        control.sleep(Duration::from_millis(100))?;
    }
}

/// Has a discarded task begin again, from the base as it is then.
pub fn restart(project: &Project, dir: &Path) -> Result<()> {
    let store = open(project, dir)?;
    config::write_suspend(dir, false)?;
    post(project, &store, &Steering::Restart).map(drop)
}

/// Returns once whatever was running for the task has stopped.
pub fn suspend(project: &Project, dir: &Path) -> Result<Steered> {
    let store = TaskStore::new(project, &Task::load(project, dir)?.name);
    config::write_suspend(dir, true)?;
    withdraw(project, dir)?;
    let started = Instant::now();
    let children = children(project, dir).unwrap_or_default();
    let is_held = |child: &PathBuf| TaskStore::at(project, child).is_locked();
    while store.is_locked() || children.iter().any(is_held) {
        if started.elapsed() > STOP_TIME || Control::is_below(&store.owner()) {
            return done("suspended; what is running for it stops as soon as it can");
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    // A landing that was past its last look at the task could not be stopped.
    if store.peek().delivery.is_merged() {
        return done("it is merged, so there is nothing left to suspend");
    }
    done("suspended")
}

/// Lifts a suspension, and hands over a task that a conversation or an edit by hand had made a person's.
pub fn resume(project: &Project, layers: &Layers, dir: &Path) -> Result<Steered> {
    let store = open(project, dir)?;
    let state = store.load()?;
    if state.placement.top().is_some() {
        let tree = decision(project, layers, dir, &state)
            .ok()
            .and_then(|(status, _)| status.tree);
        post(project, &store, &Steering::Resume(tree))?;
    }
    store.note(|notes| notes.is_reserved = false)?;
    config::write_suspend(dir, false)?;
    store.wake_watcher();
    done("resumed")
}

/// Adds what research and plan used to the task's totals, unless a run holds the task.
pub fn add_usage(
    project: &Project,
    task: &Task,
    used: impl IntoIterator<Item = (String, Usage)>,
) -> Result<()> {
    let Some(mut held) = TaskStore::new(project, &task.name).hold()? else {
        return Ok(());
    };
    for (label, usage) in used {
        held.apply(Fact::Run(RunFact::Used { label, usage }));
    }
    held.save()
}

/// The task's store, unless the request comes from the task's own agent or gate.
fn open(project: &Project, dir: &Path) -> Result<TaskStore> {
    let store = TaskStore::at(project, dir);
    let kin = store.peek().family;
    let is_below = |child: &String| Control::is_below(&TaskStore::new(project, child).owner());
    if Control::is_below(&store.owner()) || kin.all().any(is_below) {
        return Err(
            Error::input("a task's own run cannot steer it").remedy("leave that to a person")
        );
    }
    Ok(store)
}

fn done(message: &str) -> Result<Steered> {
    Ok(Steered::Done(message.to_owned()))
}

fn order_id() -> String {
    format!("{:032x}", fastrand::u128(..))
}

fn deliver(
    project: &Project,
    store: &TaskStore,
    answer: Answer,
    status: Status,
) -> Result<Steered> {
    match answer {
        Answer::Refuse => Ok(Steered::Refused(Box::new(status))),
        Answer::Needless(message) => Ok(Steered::Done(message)),
        Answer::Accept(steering, message) => {
            let is_applied = post(project, store, &steering)?;
            store.wake_watcher();
            let later = if is_applied {
                ""
            } else {
                "; the trellis that is running it takes that up at its next step"
            };
            Ok(Steered::Done(format!("{message}{later}")))
        }
    }
}

/// Returns whether it has been applied. If not, it waits in the inbox for the process that holds the task.
fn post(project: &Project, store: &TaskStore, steering: &Steering) -> Result<bool> {
    store.post(steering)?;
    let Some(mut held) = store.hold()? else {
        return Ok(store.inbox().is_empty());
    };
    inbox::carry_out(project, &mut held, &Control::new(store.event_writer()))?;
    Ok(true)
}
