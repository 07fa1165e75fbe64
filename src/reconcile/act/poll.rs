//! Asks the remote and the forge what has happened to a task.

use super::context::Context;
use crate::error::{Cause, Result};
use crate::forge::{self, Checks, FailedCheck, Forge, PullRequestState, ReviewComment};
use crate::git::CommitId;
use crate::process::secrets;
use crate::reconcile::action::ForgeQuestion;
use crate::reconcile::fact::{DeliveryFact, News, PullRequestNews, RemoteCommit};
use crate::reconcile::state::{CheckState, Feedback, Review};
use crate::text;

/// Shared by all failing checks and comments in one prompt.
const FEEDBACK_BYTES: usize = 20_000;
const LOG_BYTES: usize = 6000;

pub fn poll(cx: &Context, question: Option<&ForgeQuestion>) -> Result<DeliveryFact> {
    let mut news = News::default();
    if let Some(remote) = cx.git.remotes().chosen()? {
        // The forge first: a base fetched after it says "merged" is sure to hold the merge.
        if let Some(question) = question {
            news.pull_request = or_warn(cx, ask_forge(cx, question))?;
        }
        news.remote_branch = or_warn(cx, fetch_branches(cx, &remote))?;
    }
    Ok(DeliveryFact::Polled(news))
}

/// What was proven stays proven without a network, so a failure only warns.
fn or_warn<T>(cx: &Context, answer: Result<Option<T>>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.cause == Cause::Environment => {
            cx.control.warn(format!(
                "the remote could not be asked for news: {}",
                error.message
            ));
            Ok(None)
        }
        answer => answer,
    }
}

fn fetch_branches(cx: &Context, remote: &str) -> Result<Option<RemoteCommit>> {
    let (task, remotes) = (&cx.desired.task, cx.git.remotes());
    let Some(worktree) = cx.state.placement.worktree() else {
        if task.text("base_branch").is_none() {
            remotes.learn_default_branch()?;
        }
        remotes.fetch_base(&task.base_branch(&cx.git)?)?;
        remotes.fetch(remote, &cx.desired.wanted_branch()?)?;
        return Ok(None);
    };
    remotes.fetch_base(worktree.final_base())?;
    let tip = remotes.fetch(remote, &worktree.branch)?;
    as_news(cx, remote, tip, &cx.state.seen.head)
}

/// `tip` of the task's branch on the remote, if it has what `ours` lacks, or lacks what was pushed from here.
pub fn as_news(
    cx: &Context,
    remote: &str,
    tip: Option<CommitId>,
    ours: &CommitId,
) -> Result<Option<RemoteCommit>> {
    let Some(commit) = tip else {
        return Ok(None);
    };
    let mut replaces = None;
    if let Some(pushed) = cx.state.delivery.last_pushed()
        && !cx.git.history().is_ancestor(pushed, &commit)?
        && commit != *ours
    {
        replaces = Some(pushed.clone());
    }
    if replaces.is_none() && cx.git.history().is_ancestor(&commit, ours)? {
        return Ok(None);
    }
    let from = format!("{remote}/{}", cx.worktree()?.branch);
    Ok(Some(RemoteCommit {
        commit,
        from,
        replaces,
    }))
}

fn ask_forge(cx: &Context, question: &ForgeQuestion) -> Result<Option<PullRequestNews>> {
    let Some(forge) = forge::connect_once(&cx.git, &cx.desired.config, cx.control)? else {
        return Ok(None);
    };
    Ok(Some(match forge.state(question.number)? {
        PullRequestState::Merged { commit } => PullRequestNews::Merged(commit),
        PullRequestState::Closed => PullRequestNews::Closed,
        PullRequestState::Open(open) => read_open(cx, &*forge, question, open.must_update)?,
    }))
}

fn read_open(
    cx: &Context,
    forge: &dyn Forge,
    question: &ForgeQuestion,
    must_update: bool,
) -> Result<PullRequestNews> {
    let ForgeQuestion { number, commit, .. } = question;
    // Reviews are read whatever becomes of this.
    let checks = or_warn(cx, read_checks(cx, forge, question).map(Some))?;
    let is_new = |id: &str| question.wants_comments && !cx.state.delivery.answered.contains(id);
    let discussion = forge.discussion(*number, commit, &is_new)?;
    // Such a comment may still count later, once its author is trusted.
    let warned = |id: &str| format!("{id} ignored");
    let answered = &cx.state.delivery.answered;
    let ignored = discussion.ignored.iter();
    for (author, _) in ignored.filter(|(_, id)| !answered.contains(&warned(id))) {
        cx.control.warn(format!(
                "a comment by {} is ignored, since they are not known to have write access; `pull_request.bots` can name a bot",
                text::one_line(author, 60)
            ));
    }
    let state = checks.as_ref().map_or(CheckState::Unknown, state_of);
    let checks = checks.unwrap_or_default();
    let mut failing = checks.failing;
    let names = match state {
        CheckState::Stopped => checks.stopped,
        _ => failing.iter().map(|check| check.name.clone()).collect(),
    };
    let review = Review {
        commit: commit.clone(),
        checks: state,
        failing: names.iter().map(|name| text::one_line(name, 100)).collect(),
        approved_by: discussion.approved_by,
        changes_requested_by: discussion.changes_requested_by,
        must_update,
    };
    if !question.wants_failures {
        failing.clear();
    }
    let mut ids = Vec::from_iter(discussion.comments.iter().map(|comment| comment.id.clone()));
    if !failing.is_empty() {
        ids.push(commit.to_string());
    }
    let feedback = (!ids.is_empty()).then(|| feedback(&failing, &discussion.comments));
    ids.extend(discussion.ignored.iter().map(|(_, id)| warned(id)));
    Ok(PullRequestNews::Open {
        review,
        feedback,
        ids,
    })
}

/// A queue runs its checks on a commit of its own, so the head stays green when they fail.
fn read_checks(cx: &Context, forge: &dyn Forge, question: &ForgeQuestion) -> Result<Checks> {
    let mut checks = forge.checks(question.number, &question.commit, question.wants_failures)?;
    if cx.state.delivery.was_queued()
        && let Some(log) = forge.drop_from_queue(question.number, question.wants_failures)?
    {
        checks.failing.push(FailedCheck {
            name: "merge queue".to_owned(),
            log,
        });
    }
    Ok(checks)
}

fn state_of(checks: &Checks) -> CheckState {
    match checks {
        Checks { failing, .. } if !failing.is_empty() => CheckState::Failing,
        Checks { pending: 1.., .. } => CheckState::Pending,
        Checks { stopped, .. } if !stopped.is_empty() => CheckState::Stopped,
        _ if checks.is_empty() => CheckState::None,
        _ => CheckState::Passing,
    }
}

fn feedback(checks: &[FailedCheck], comments: &[ReviewComment]) -> Feedback {
    let share = FEEDBACK_BYTES / (checks.len() + comments.len()).max(1);
    let item = |heading: String, body: &str| {
        let body = text::indent(&text::printable(body), "    ");
        secrets::redact(&format!("{}\n\n{body}", text::one_line(&heading, 200)))
    };
    let mut items = Vec::new();
    for check in checks {
        let log = text::last_lines(&check.log, share.min(LOG_BYTES));
        items.push(item(format!("Failing check: {}", check.name), log));
    }
    for comment in comments {
        let heading = format!("Comment by {}{}", comment.author, comment.place);
        items.push(item(heading, text::head(&comment.body, share)));
    }
    let kinds = [
        (checks.len(), "failing check"),
        (comments.len(), "review comment"),
    ];
    let counts: Vec<String> = kinds
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| text::count(count, noun))
        .collect();
    Feedback {
        summary: counts.join(" and "),
        items,
    }
}
