//! Runs an agent, or a phase's command.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Instant;

use jiff::Timestamp;

use super::context::Context;
use crate::agent::{self, Ending, Request};
use crate::config::{Role, Work};
use crate::context::{Prompt, markers};
use crate::error::Result;
use crate::git::{CommitId, Scan};
use crate::lab::{self, GateStatus, Isolation};
use crate::process::Job;
use crate::process::services::Need;
use crate::project::backup::Backup;
use crate::project::ledger::{Ledger, MarkKind};
use crate::proof::Reply;
use crate::reconcile::action::{Dispatch, Purpose};
use crate::reconcile::decide::base;
use crate::reconcile::desired::Venue;
use crate::reconcile::fact::{RunEnded, RunFact};
use crate::reconcile::prompts::Briefing;
use crate::text;

const MARKED_TESTS: usize = 5;

pub fn dispatch(cx: &Context, dispatch: &Dispatch) -> Result<RunFact> {
    let workspace = cx.workspace()?;
    let dir = workspace.git.dir();
    let number = cx.state.next_run_number();
    cx.desired.task.copy_into(&dir)?;
    cx.store.prune_runs(number)?;
    let mut stash = None;
    if cx.scan()?.has_stash() {
        stash = cx.git.history().commit_of("refs/stash")?;
    }
    let started = Instant::now();
    if cx.state.history.runs.is_empty() {
        let found = cx.found()?;
        let warnings = found.verdict.evidence.warnings.iter().cloned();
        for warning in warnings.chain(base::warning(cx.state, found)) {
            cx.control.warn(warning);
        }
    }
    // A failing gate has just been shown as it ended.
    if let Some(obstacle) = cx.found()?.verdict.obstacle()
        && !obstacle.is_of_gates()
        && dispatch.failure.as_ref() == Some(&obstacle.message)
    {
        cx.control.note(format!("sent back: {}", obstacle.message));
    }
    let run_dir = cx.store.run_dir(number);
    let is_in_place = cx.state.placement.is_in_place();
    let backup = is_in_place.then(|| Backup::of(&cx.git));
    if let Some(backup) = &backup {
        backup.make(cx.project, &cx.git)?;
    }
    let outcome = match dispatch.role() {
        Some(role) => run_agent(cx, dispatch, role, &dir, &run_dir),
        None => run_command(cx, dispatch, &dir, &run_dir),
    };
    match backup.map(|backup| backup.restore_if_lost(cx.project, &cx.desired.task)) {
        Some(Ok(true)) => cx
            .control
            .warn("that run removed the task's own files; they are put back"),
        Some(Err(error)) => cx.control.warn(error.to_string()),
        _ => {}
    }
    let outcome = outcome?;
    if let Some(refused) = &outcome.refused_write {
        cx.control.warn(refused);
    }
    cx.control
        .emit(outcome.ending.event(dispatch.label().to_owned(), started));

    // The run has happened and its cost has to be recorded, so nothing from here on may fail the action.
    if let Some(stash) = stash {
        warn_if_lost(cx, &stash);
    }
    let after = scan_after_run(cx);
    let has_finished =
        matches!(outcome.ending, Ending::Finished(_)) && outcome.ending.blocked_reason().is_none();
    if dispatch.role() == Some(Role::Implement)
        && dispatch.purpose != Purpose::Reword
        && has_finished
        && let Err(error) = cx.keep_documents()
    {
        cx.control.warn(error.to_string());
    }
    let mut marked = None;
    if has_markers(cx, dispatch, &outcome.ending) {
        marked = after.as_ref().map(|after| after.tree.clone());
    }
    let mut reply = match (&outcome.ending, dispatch.role()) {
        (Ending::Finished(message), Some(role)) => Reply::read(message, &cx.desired.criteria, role),
        _ => Reply::default(),
    };
    if let (Ok(found), Some(role)) = (cx.found(), dispatch.role()) {
        reply.excuse(&found.verdict.evidence.excusable(), role);
    }
    Ok(RunFact::Ended(Box::new(RunEnded {
        dispatch: dispatch.clone(),
        disk_is_full: matches!(&outcome.ending, Ending::Failed(why) if lab::disk_is_full(&dir, why)),
        outcome,
        reply,
        marked,
        at: Timestamp::now(),
        backoff: cx.desired.config.backoff,
        jitter_seed: fastrand::u64(..),
    })))
}

/// All worktrees share one stash. The user may have popped it meanwhile, so it is not simply put back.
fn warn_if_lost(cx: &Context, stash: &CommitId) {
    let all = cx.git.run(&["stash", "list", "--format=%H"]);
    if all.is_ok_and(|all| !all.contains(&**stash)) {
        cx.control.warn(format!(
                "your latest stash went during that run; if that was not you, `git stash store {stash}` restores it"
            ));
    }
}

/// `None` if the run has broken the workspace, which the next turn deals with.
fn scan_after_run(cx: &Context) -> Option<Scan> {
    let workspace = cx.workspace().ok()?;
    if cx.state.placement.is_in_place() {
        workspace.scan().ok()
    } else if workspace.git.worktrees().is_still_linked() {
        workspace.scan_and_refresh().ok()
    } else {
        None
    }
}

fn variables(cx: &Context, dispatch: &Dispatch, dir: &Path) -> Result<Vec<(String, String)>> {
    let isolation = Isolation::of(cx.project, cx.workspace()?)?;
    isolation.secure(&cx.desired.config.gates)?;
    let (task, phase) = (Some(&cx.desired.task), &dispatch.phase.name);
    let mut variables = agent::variables(task, dir, phase, dispatch.role(), dispatch.count.number);
    variables.extend(isolation.variables());
    Ok(variables)
}

fn run_agent(
    cx: &Context,
    dispatch: &Dispatch,
    role: Role,
    dir: &Path,
    run_dir: &Path,
) -> Result<agent::RunResult> {
    let config = &cx.desired.config;
    let agent = &config.agents[dispatch.agent.as_ref().unwrap_or(&dispatch.phase.agent)];
    let resume = cx
        .state
        .conversation_for(dispatch.label(), Some(&agent.name));
    let briefing = Briefing {
        project: cx.project,
        desired: cx.desired,
        state: cx.state,
        workspace: Some((cx.workspace()?, cx.found()?)),
    };
    let is_confined = cx.observed.is_confined;
    let prompt = briefing.for_run(dispatch, role, resume.is_some(), is_confined)?;
    note_in_ledger(cx, dispatch, &prompt)?;
    let resumed = if resume.is_some() { ", resumed" } else { "" };
    cx.control
        .emit(dispatch.started(format!("{}{resumed}", agent.name)));
    let request = Request {
        agent,
        access: agent::Access::Work,
        root: &cx.project.root,
        dir,
        run_dir,
        prompt: &prompt.text,
        resume,
        tools: &dispatch.phase.tools,
        timeout: dispatch.phase.timeout,
        budget_usd: (cx.state.total_usage() + cx.observed.usage_of_kin).dollars_left(config.limits),
        env: variables(cx, dispatch, dir)?,
        sandbox: cx.sandbox()?,
        services: &config.services,
        is_in_pod: cx.desired.options.venue == Venue::Pod,
        control: cx.control,
    };
    let outcome = agent::run(&request)?;
    let number = Some(cx.state.next_run_number());
    let row = outcome
        .usage
        .as_row(Timestamp::now(), &cx.desired.task.name, number);
    if let Err(error) = Ledger(cx.project).add_agent_run(&row) {
        cx.control
            .warn(format!("this run is missing from the ledger: {error}"));
    }
    if matches!(outcome.ending, Ending::Finished(_)) {
        let (limits, usage) = (config.limits, outcome.usage);
        let warn = |what, effect| {
            cx.control
                .warn(format!("{} reports no {what}, so {effect}", agent.name));
        };
        if limits.daily_usd.is_some() && usage.cost_usd.is_none() {
            warn("cost", "limits.daily_usd does not count it");
        }
        if limits.cost_usd.is_some() && usage.cost_usd.is_none() {
            warn("cost", "limits.cost_usd cannot stop it");
        }
        if limits.tokens.is_some() && usage.tokens() == 0 {
            warn("tokens", "limits.tokens cannot stop it");
        }
    }
    Ok(outcome)
}

/// Takes note of the specs that an agent is given, and of what it is sent to mend.
fn note_in_ledger(cx: &Context, dispatch: &Dispatch, prompt: &Prompt) -> Result<()> {
    let mark = |kind, subject: &str| {
        Ledger(cx.project).mark(cx.desired.task.name_in_commits(), kind, subject, None)
    };
    for (spec, _) in &prompt.specs {
        mark(MarkKind::Given, spec);
    }
    if dispatch.failure.is_none() || !dispatch.phase.until_verified {
        return Ok(());
    }
    let found = cx.found()?;
    // A lesson that the task has only just written is on trial itself.
    let specs = found.change.forbidden.iter().map(|breach| &breach.spec);
    for spec in BTreeSet::from_iter(specs.filter(|spec| !found.change.lessons.contains(spec))) {
        mark(MarkKind::Fired, spec);
        mark(MarkKind::Failed, &format!("the rule of {spec}"));
    }
    let failed = found.results.gates.with(GateStatus::Failed);
    for gate in failed.filter(|gate| !found.verdict.evidence.inherited.contains(&gate.name)) {
        // A test that the task has written itself cannot come back in another.
        match &gate.compared {
            Some(tests) => tests
                .regressed
                .iter()
                .take(MARKED_TESTS)
                .for_each(|id| mark(MarkKind::Failed, &format!("the test {id}"))),
            None => mark(MarkKind::Failed, &format!("the gate {}", gate.name)),
        }
    }
    Ok(())
}

fn run_command(
    cx: &Context,
    dispatch: &Dispatch,
    dir: &Path,
    run_dir: &Path,
) -> Result<agent::RunResult> {
    let command = match &dispatch.phase.work {
        Work::Run(command) => command,
        Work::Agent(_) | Work::Deliver => "",
    };
    cx.control
        .emit(dispatch.started(format!("`{}`", text::one_line(command, 80))));
    let mut job = Job::shell(command, dir, dispatch.phase.timeout);
    for (name, value) in variables(cx, dispatch, dir)? {
        job.set(&name, value);
    }
    let (sandbox, services) = (cx.sandbox()?, &cx.desired.config.services);
    sandbox.serve(&mut job, services, Need::Lenient, cx.control)?;
    sandbox.confine(&mut job)?;
    let finished = job.run(&run_dir.join("output.log"), cx.control)?;
    let refused_write = sandbox.refused_write(&finished.output());
    let ending = if finished.exit.ok() {
        Ending::Finished(finished.output())
    } else {
        let why = format!("{} {}", finished.exit, text::tail(&finished.output(), 250));
        Ending::Failed(text::one_line(&why, 300))
    };
    Ok(agent::RunResult {
        ending,
        usage: agent::Usage::default(),
        conversation: None,
        refused_write,
    })
}

/// Whether markers stand in for gates, and the agent gave them all.
fn has_markers(cx: &Context, dispatch: &Dispatch, ending: &Ending) -> bool {
    let Ending::Finished(message) = ending else {
        return false;
    };
    if !dispatch.phase.until_verified
        || !cx.desired.config.gates.is_empty()
        || ending.blocked_reason().is_some()
    {
        return false;
    }
    // A manifest that has been broken since is reported when the next prompt is built.
    let Ok(wanted) = markers::of(cx.project, &cx.desired.task) else {
        return false;
    };
    let missing = markers::missing(&wanted, message);
    if !missing.is_empty() {
        cx.control
            .note(format!("markers missing: {}", missing.join(", ")));
    }
    missing.is_empty()
}
