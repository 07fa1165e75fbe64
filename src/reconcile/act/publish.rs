//! Pushes the delivered commit, and opens or updates its pull request, with the criteria's pictures.

use std::time::Duration;

use super::context::Context;
use super::description::Addresses;
use super::{commit, description, poll};
use crate::error::{Error, Result};
use crate::forge::{self, Draft, Forge, Upload};
use crate::git::CommitId;
use crate::lab::attachments;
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
    let remotes = cx.git.remotes();
    let urls = remotes.urls(remote)?;
    for path in urls.iter().filter(|url| url.starts_with('.')) {
        let key = format!("url.{}.insteadOf", cx.git.top.join(path).display());
        git = git.with_setting(&key, path);
    }
    // A push that merely goes forward could still bring back what a person has taken off the branch.
    let fetch = || remotes.fetch(remote, branch);
    let tip = fetch().map_err(|error| error.remedy(REMEDY))?;
    if let Some(theirs) = poll::as_news(cx, remote, tip.clone(), commit)? {
        return Ok(DeliveryFact::PushRejected(theirs));
    }
    let Err(refusal) = git.remotes().push(remote, commit, branch, tip.as_ref())? else {
        cx.control.note(format!("pushed {branch} to {remote}"));
        return Ok(DeliveryFact::Pushed(commit.clone()));
    };
    hooks.check()?;
    if let Some(refusal) = git.remotes().pre_push_refusal(remote, commit, branch)? {
        let words = hooks.complaint(&refusal);
        return Ok(commit::refused(cx, "pre-push", &cx.found()?.tree, words));
    }
    match fetch().and_then(|tip| poll::as_news(cx, remote, tip, commit)) {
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
    let has_images = !images(cx)?.is_empty();
    let mut addresses = Addresses::new();
    if has_images && let Some((existing, description)) = forge.find(&worktree.branch)? {
        addresses = upload(cx, &*forge, existing.number, &description)?;
    }
    let (pull_request, is_new) = propose(addresses)?;
    // A file can only be added to a pull request that is there.
    if is_new && has_images {
        propose(upload(cx, &*forge, pull_request.number, "")?)?;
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

/// For one pull request.
const MOST_UPLOADS: usize = 24;

/// The files of the images, in the order of their criteria.
fn images(cx: &Context) -> Result<Vec<String>> {
    let rows = &cx.found()?.verdict.evidence.criteria;
    let pictures = rows.iter().flat_map(|row| &row.pictures);
    let files = pictures.flat_map(|picture| picture.before.iter().chain([&picture.after]));
    Ok(files
        .filter(|file| !file.ends_with(".txt"))
        .take(MOST_UPLOADS)
        .cloned()
        .collect())
}

/// Uploads those of the images that the pull request's `description` does not show yet. A failure costs only the picture.
fn upload(cx: &Context, forge: &dyn Forge, number: u64, description: &str) -> Result<Addresses> {
    let mut addresses = Addresses::new();
    for file in images(cx)? {
        let name = &crate::files::name(file.as_ref());
        let shown = description
            .split_once(&format!("![{name}]("))
            .and_then(|(_, rest)| rest.split_once(')'));
        let address = match (shown, attachments::read(cx.project, &file)) {
            _ if addresses.contains_key(&file) => continue,
            (Some((address, _)), _) => Ok(Some(address.to_owned())),
            (None, Some((media_type, bytes))) => {
                let upload = Upload {
                    name,
                    media_type,
                    bytes: &bytes,
                };
                forge.upload(number, &upload)
            }
            (None, None) => continue,
        };
        match address {
            Ok(Some(address)) => drop(addresses.insert(file, address)),
            Ok(None) => break,
            Err(error) => cx.control.warn(format!(
                "a picture could not be uploaded: {}",
                error.message
            )),
        }
    }
    Ok(addresses)
}
