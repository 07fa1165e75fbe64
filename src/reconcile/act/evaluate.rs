//! Runs the task's gates, on its workspace or in a scratch worktree.

use super::context::Context;
use super::start;
use crate::error::Result;
use crate::lab::{self, GateStatus, Order, Report, unseen};
use crate::proof::Ruling;
use crate::reconcile::fact::WorkspaceFact;
use crate::{files, text};

/// How many of the files that the gates keep rewriting are named.
const NAMED_FILES: usize = 5;
/// How much is kept of what the first tests print as they fail.
const KEPT_OUTPUT: usize = 8000;

pub fn evaluate(cx: &Context, order: &Order) -> Result<WorkspaceFact> {
    let (workspace, before) = (cx.workspace()?, cx.scan()?);
    let lab = cx.lab()?;
    let is_baseline = order.experiment.is_baseline();
    let failed_before = cx.found()?.results.base_failures();
    let baseline_ran = |report: &Report| WorkspaceFact::BaselineRan {
        is_mended: order.is_repeat
            && failed_before
                .iter()
                .any(|old| report.of(&old.name).is_some_and(|result| result.passed())),
    };
    if !order.experiment.is_in_checkout() {
        let report = lab.run(order)?;
        return Ok(if is_baseline {
            baseline_ran(&report)
        } else {
            WorkspaceFact::EVALUATED
        });
    }
    if !cx.state.placement.is_in_place() {
        workspace.stage_new_files(before)?;
    }
    if !is_baseline && unseen::look(workspace, before)? {
        lab::erase_failures(&workspace.evidence)?;
    }
    let started = files::touch(&workspace.evidence.join("gates-began"))?;
    let (report, after) = lab.run_in(order, workspace, before.clone())?;
    unseen::note_gates(workspace, &after, started)?;
    if is_baseline && after.tree == before.tree {
        return Ok(baseline_ran(&report));
    } else if is_baseline {
        return Ok(WorkspaceFact::BaselineRewrote(start::keep_as_start(
            cx, after.tree,
        )?));
    }
    let mut restless = None;
    if !report.is_complete() {
        let files = workspace.git.trees().changes(&before.tree, &after.tree)?;
        restless = Some(
            files
                .into_iter()
                .take(NAMED_FILES)
                .map(|file| file.path)
                .collect(),
        );
    }
    let failed_tests = report
        .0
        .into_iter()
        .flat_map(|result| result.failed_tests)
        .collect();
    Ok(WorkspaceFact::Evaluated {
        restless,
        failed_tests,
    })
}

/// Takes the tests in `files` for the task's first tests, and keeps how they fail for whoever writes the code.
pub fn accept_tests(cx: &Context, files: &[String]) -> Result<WorkspaceFact> {
    cx.control
        .note("the new tests fail on the old code, and are protected from now on");
    let failed = cx
        .found()?
        .results
        .of_first_tests()
        .into_iter()
        .flat_map(|report| report.with(GateStatus::Failed));
    let output =
        Vec::from_iter(failed.map(|result| format!("$ {}\n{}", result.command, result.output)))
            .join("\n");
    Ok(WorkspaceFact::TestsAccepted {
        files: files.to_vec(),
        failures: text::abridged(&output, KEPT_OUTPUT),
    })
}

pub fn close_challenge(cx: &Context, files: &[String], ruling: &Ruling) -> WorkspaceFact {
    if !ruling.failing.is_empty() {
        cx.control.note(format!(
            "the challenge has broken the change: {}",
            text::list(&ruling.failing, 5)
        ));
    }
    WorkspaceFact::ChallengeClosed {
        files: files.to_vec(),
        ruling: Box::new(ruling.clone()),
    }
}

/// The task's snapshots keep what is taken out. In place, the user's index stays as it is.
pub fn drop_tests(cx: &Context, paths: &[String], faults: &[String]) -> Result<WorkspaceFact> {
    let (git, tree) = (&cx.workspace()?.git, &cx.found()?.tree);
    let before = cx
        .state
        .generation
        .challenge
        .as_ref()
        .map_or(tree, |challenge| &challenge.before);
    let lessons = format!("{}{}", git.prefix, crate::project::SPEC);
    let is_dropped = |path: &String| {
        if paths.is_empty() {
            !path.starts_with(&lessons)
        } else {
            paths.contains(path)
        }
    };
    for file in git
        .trees()
        .changes(before, tree)?
        .iter()
        .filter(|file| is_dropped(&file.path))
    {
        if file.kind == 'A' {
            files::remove(&git.top.join(&file.path))?;
        } else {
            git.run(&[
                "restore",
                &format!("--source={before}"),
                "--worktree",
                "--",
                &format!(":(top,literal){}", file.path),
            ])?;
        }
    }
    cx.control.note(format!(
        "tests of the challenge are dropped: {}",
        faults.join("; ")
    ));
    Ok(WorkspaceFact::TestsDropped(faults.to_vec()))
}

pub fn forget_failures(cx: &Context) -> Result<WorkspaceFact> {
    lab::forget_failures(&cx.workspace()?.evidence)?;
    Ok(WorkspaceFact::FailuresForgotten)
}
