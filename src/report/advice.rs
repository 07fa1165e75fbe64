//! What to type next.

use crate::reconcile::{CheckState, Entrant, Reason, Status, TaskState};
use crate::text::{self, quoted};

/// The one command that moves the task on.
pub fn answer(status: &Status) -> String {
    let task = quoted(&status.task);
    let is_objected_to = status.review.as_ref().is_some_and(|review| {
        review.checks == CheckState::Failing || !review.changes_requested_by.is_empty()
    });
    let command = match (status.state, status.reason) {
        (_, Some(Reason::Merged | Reason::Completed)) => "status",
        (TaskState::Invalid, _) => "validate",
        (_, Some(Reason::ProtectedChange)) if status.diff.is_none() => "reconcile",
        _ if status.awaits_split() => "approve",
        (_, Some(Reason::Approval | Reason::ProtectedChange)) => {
            return format!("trellis approve {task} --tree {}", tree(status));
        }
        (_, Some(Reason::NeedsHuman | Reason::Disputed)) => "retry -m '…'",
        // With no hint, the same rounds would most likely go the same way.
        (_, Some(Reason::IterationsExhausted)) if status.evidence.inherited.is_empty() => {
            "retry -m '…'"
        }
        (TaskState::Pending, _) | (_, Some(Reason::Dependency))
            if let Some(other) = &status.discarded_dependency =>
        {
            return format!("trellis discard {} --restart", quoted(other));
        }
        (_, Some(Reason::Discarded)) => return format!("trellis discard {task} --restart"),
        (_, Some(Reason::Suspended)) => "resume",
        (_, Some(Reason::BudgetExceeded | Reason::Rejected)) => "reconcile",
        (TaskState::Stalled, _) => "retry",
        (TaskState::Converged, _) if let Some(owner) = &status.owner => {
            return format!("trellis reconcile {}", quoted(owner));
        }
        (TaskState::Converged, _) if status.unpushed_base > 0 => {
            return format!("git push; trellis reconcile {task}");
        }
        (TaskState::Converged, _) if is_objected_to => "revise -m '…'",
        (TaskState::Converged, _) if status.in_place || !status.unproven().is_empty() => "diff",
        (TaskState::Converged, _) => "land",
        (TaskState::Reconciling, _) => "logs -f",
        _ => "reconcile",
    };
    match command.split_once(' ') {
        Some((verb, flags)) => format!("trellis {verb} {task} {flags}"),
        None => format!("trellis {command} {task}"),
    }
}

/// The id by which an approval names what it accepts.
fn tree(status: &Status) -> &str {
    text::short(status.tree.as_deref().unwrap_or_default())
}

/// Each command, with what it is for.
pub fn next_steps(status: &Status) -> Vec<(String, String)> {
    let task = quoted(&status.task);
    let step = |command: &str, why: &str| (command.to_owned(), why.to_owned());
    let trellis = |command: &str, why: &str| {
        step(
            &format!("trellis {}", command.replacen("TASK", &task, 1)),
            why,
        )
    };
    let review = trellis("diff TASK", "review the change");
    let again = |why: &str| trellis("reconcile TASK", why);
    let land = trellis(
        "land TASK",
        "test it with its base as that is now, and merge it",
    );
    let mut steps = match (status.state, status.reason) {
        (_, Some(Reason::Merged | Reason::Completed)) | (TaskState::Invalid, _) => Vec::new(),
        _ if status.awaits_split() => vec![
            trellis(
                "approve TASK",
                "accept the parts, after any edit to parts.yaml",
            ),
            again("after that"),
        ],
        (TaskState::Converged, _) if let Some(owner) = &status.owner => {
            let command = format!("trellis reconcile {}", quoted(owner));
            return vec![step(&command, "have its task take it in")];
        }
        (TaskState::Pending, _) | (_, Some(Reason::Dependency))
            if status.discarded_dependency.is_some() =>
        {
            vec![
                step(&answer(status), "have it made again"),
                again("after that"),
            ]
        }
        (_, Some(Reason::Dependency)) if !status.open_children.is_empty() => {
            let children = status.open_children.iter().take(3);
            let commands = children.map(|(child, _)| format!("trellis status {}", quoted(child)));
            let looks = commands.map(|command| step(&command, "see what it needs"));
            looks.chain([again("carry on")]).collect()
        }
        (TaskState::Converged, _) if status.unpushed_base > 0 => vec![
            review,
            step("git push", "publish your own commits, which it builds on"),
            again("after that, to push the task"),
        ],
        (TaskState::Converged, _) if status.pushed => vec![review, land],
        // It waits for what another task has to have approved.
        (_, Some(Reason::ProtectedChange)) if status.diff.is_none() => vec![again("after that")],
        (_, Some(Reason::Approval | Reason::ProtectedChange)) => vec![
            trellis("diff TASK --code", "review the whole change"),
            trellis(
                &format!("approve TASK --tree {}", tree(status)),
                "accept it",
            ),
            again("after that, or after editing the files yourself"),
        ],
        (TaskState::Converged, _) => {
            let keep = match (&status.branch, &status.commit) {
                (Some(_), Some(_)) if status.reason != Some(Reason::MarkersOnly) => land,
                (Some(branch), Some(_)) => step(
                    &format!("git merge {}", quoted(branch)),
                    "take it; it was not pushed",
                ),
                (Some(_), None) => step("git commit", "in the worktree: no phase delivers it"),
                _ => step("git status", "it is in your working tree, not committed"),
            };
            vec![review, keep]
        }
        (_, Some(Reason::Disputed)) => vec![
            trellis("approve TASK", "if the test is wrong, and may be changed"),
            trellis("retry TASK -m 'why'", "if the test stands"),
            again("after either"),
        ],
        (_, Some(Reason::Discarded)) => vec![
            trellis("discard TASK --restart", "begin again from the base"),
            trellis("task archive TASK", "put it away"),
        ],
        (_, Some(Reason::Rejected)) => {
            vec![again("once prd.md is written and `status` is `planning`")]
        }
        (_, Some(Reason::BudgetExceeded)) => {
            vec![again("once the limit is raised in reconcile.yaml")]
        }
        (_, Some(Reason::DailyBudget)) => vec![again("after that; `watch` goes on by itself")],
        (_, Some(Reason::BaseBroken)) => vec![
            again("once the base or the machine is mended; `watch` sees that by itself"),
            trellis("reconcile TASK --fix-base", "if this task is to mend it"),
        ],
        (TaskState::Stalled, _) if !status.evidence.inherited.is_empty() => vec![
            again("once the base is mended; `watch` sees that by itself"),
            trellis("logs TASK", "see what was tried"),
            trellis("retry TASK -m 'a hint'", "allow more rounds"),
        ],
        (TaskState::Stalled, _) => vec![
            trellis("logs TASK", "see what was tried"),
            trellis("retry TASK -m 'a hint'", "allow more rounds"),
            again("after that, or after editing prd.md or the code"),
        ],
        (_, Some(Reason::Suspended)) => vec![trellis("resume TASK", "let it go on")],
        (_, Some(Reason::Locked)) if status.held_by.is_some() => vec![again(
            "once that clone has finished, or its lease has run out",
        )],
        (TaskState::Reconciling, _) | (_, Some(Reason::Locked)) => {
            vec![trellis("logs TASK -f", "follow the run")]
        }
        (TaskState::Blocked, _) => vec![again("once that is mended; no attempt was spent")],
        (TaskState::Pending | TaskState::Waiting, _) => vec![again("carry on")],
    };
    if status.state == TaskState::Converged && !steps.is_empty() {
        let mut choices = vec![trellis("revise TASK -m '…'", "ask for a change")];
        let is_rival = |entrant: &&Entrant| !entrant.chosen && entrant.commit.is_some();
        if let Some(rival) = status.race.iter().find(is_rival) {
            let why = "take another attempt; `diff --attempt` shows it";
            choices.push(trellis(&format!("pick TASK {}", quoted(&rival.agent)), why));
        }
        if !status.unproven().is_empty() {
            let why = "accept all that is not proven, or some with --accept KEY";
            choices.push(trellis("approve TASK", why));
        }
        steps.splice(1..1, choices);
    }
    if let Some(patch) = &status.spec_patch {
        let command = format!("git apply {}", quoted(&patch.to_string_lossy()));
        steps.push(step(&command, "keep the spec edits"));
    }
    steps
}
