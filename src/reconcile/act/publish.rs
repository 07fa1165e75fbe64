//! Pushes the delivered commit, and opens or updates its pull request.

use std::time::Duration;

use super::context::Context;
use super::pictures;
use super::{commit, description, poll};
use crate::error::{Error, Result};
use crate::forge::{self, Draft};

use crate::git::CommitId;
use crate::process::secrets;
use crate::reconcile::fact::DeliveryFact;
use crate::reconcile::message::Topic;

const REMEDY: &str = "mend that and run the same command, or pass --no-push";

pub fn push(
    cx: &Context,
    remote: &str,
    commit: &CommitId,
    timeout: Duration,
) -> Result<DeliveryFact> {
    let branch = &cx.worktree()?.branch;
    let hooks = cx.hooks()?;
    let mut git = hooks.git.with_timeout(timeout);
    // A remote that is a relative path was named from the user's checkout.
    for path in cx
        .git
        .remotes()
        .urls(remote)?
        .iter()
        .filter(|url| url.starts_with('.'))
    {
        let key = format!("url.{}.insteadOf", cx.git.top.join(path).display());
        git = git.with_setting(&key, path);
    }
    // A push that merely goes forward could still bring back what a person has taken off the branch.
    let tip = cx
        .git
        .remotes()
        .fetch(remote, branch)
        .map_err(|error| error.remedy(REMEDY))?;
    if let Some(theirs) = poll::as_news(cx, remote, tip.clone(), commit)? {
        return Ok(DeliveryFact::PushRejected(theirs));
    }
    let Err(refusal) = git.remotes().push(remote, commit, branch, tip.as_ref())? else {
        cx.control.note(format!("pushed {branch} to {remote}"));
        return Ok(DeliveryFact::Pushed(commit.clone()));
    };
    hooks.check()?;
    if let Some(refusal) = git.remotes().pre_push_refusal(remote, commit, branch)? {
        return Ok(commit::refused(
            cx,
            "pre-push",
            &cx.found()?.tree,
            hooks.complaint(&refusal),
        ));
    }
    match cx
        .git
        .remotes()
        .fetch(remote, branch)
        .and_then(|tip| poll::as_news(cx, remote, tip, commit))
    {
        Ok(Some(theirs)) => Ok(DeliveryFact::PushRejected(theirs)),
        // The push's own words say more than those of a fetch that failed for the same cause.
        _ => Err(Error::from(refusal).remedy(REMEDY)),
    }
}

pub fn publish(cx: &Context, remote: &str, is_verified: bool) -> Result<DeliveryFact> {
    let Some(forge) = cx.forge(remote)? else {
        return Ok(DeliveryFact::Published {
            pull_request: None,
            is_verified,
        });
    };
    let worktree = cx.worktree()?;
    let title = secrets::redact(&Topic::of_task(&cx.desired.task, cx.state).header(cx.desired)?);
    let settings = &cx.desired.config.pull_request;
    let propose = |addresses| {
        let draft = Draft {
            is_draft: settings.draft || !is_verified,
            branch: &worktree.branch,
            base: &worktree.base,
            title: &title,
            body: &description::description(cx, &addresses)?,
        };
        forge::propose(&*forge, draft)
    };
    let has_images = !pictures::images(cx)?.is_empty();
    let existing = has_images
        .then(|| forge.find(&worktree.branch))
        .transpose()?
        .flatten();
    let uploaded =
        existing.map(|(existing, old)| pictures::upload(cx, &*forge, existing.number, &old));
    let (pull_request, is_new) = propose(uploaded.transpose()?.unwrap_or_default())?;
    // A file can only be added to a pull request that is there.
    if is_new && has_images {
        propose(pictures::upload(cx, &*forge, pull_request.number, "")?)?;
    }
    if is_new
        && let Err(error) =
            forge.decorate(pull_request.number, &settings.labels, &settings.reviewers)
    {
        cx.control.warn(format!(
            "its labels or reviewers could not be set: {}",
            error.message
        ));
    }
    cx.control
        .note(format!("pull request {}", pull_request.url));
    Ok(DeliveryFact::Published {
        pull_request: Some(pull_request),
        is_verified,
    })
}
