//! Claims a task among the clones of a remote, and answers its reviewers.

use jiff::Timestamp;

use super::context::Context;
use crate::error::{Cause, Result};
use crate::forge;
use crate::git::{Claim, Git, ref_component};
use crate::reconcile::fact::{Claimed, DeliveryFact};
use crate::reconcile::state::Reply;
use crate::text;

/// `None` if there is no remote.
pub fn claim_of(git: &Git, task: &str) -> Result<Option<Claim>> {
    let name = format!("claims/{}", ref_component(task));
    let remote = git.remotes().chosen()?;
    Ok(remote.map(|remote| Claim::new(git, &remote, &name)))
}

pub fn claim(cx: &Context, overrides_idle: bool) -> Result<DeliveryFact> {
    let Some(claim) = claim_of(&cx.git, &cx.desired.task.name)? else {
        return Ok(DeliveryFact::Claimed(Claimed::Needless));
    };
    let lease = cx.desired.config.timing.lease;
    let claimed = match claim.take(lease, overrides_idle) {
        Ok(None) => {
            let until = Timestamp::now().checked_add(lease);
            Claimed::Held(until.unwrap_or(Timestamp::MAX))
        }
        Ok(Some(holder)) => {
            let who = text::one_line(&holder.who, 100);
            let message = format!(
                "{who} holds this task until {:.0}, in another clone\n  help: if that will never finish it, run `{}`",
                holder.until,
                claim.command_to_break()
            );
            return Ok(DeliveryFact::Claimed(Claimed::ByOther { who, message }));
        }
        Err(error) if error.cause == Cause::Environment && cx.control.check().is_ok() => {
            let why = text::one_line(&error.message, 300);
            cx.control.warn(format!(
                "the task could not be claimed, so another clone may work on it too: {why}"
            ));
            Claimed::Needless
        }
        Err(error) => return Err(error),
    };
    if cx.state.delivery.pull_request.is_none() {
        warn_of_token(cx);
    }
    Ok(DeliveryFact::Claimed(claimed))
}

/// Before any agent is paid for.
fn warn_of_token(cx: &Context) {
    let forge = forge::connect_once(&cx.git, &cx.desired.config, cx.control);
    match forge.and_then(|forge| forge.map_or(Ok(Vec::new()), |forge| forge.shortcomings())) {
        Ok(shortcomings) => shortcomings
            .into_iter()
            .for_each(|words| cx.control.warn(words)),
        Err(error) => cx.control.warn(format!(
            "no pull request can be opened as things are: {error}"
        )),
    }
}

pub fn reply(cx: &Context, reply: &Reply) -> Result<DeliveryFact> {
    match post_reply(cx, reply) {
        Err(error) if error.cause == Cause::Environment && cx.control.check().is_ok() => {
            cx.control.warn(format!(
                "the reply to the reviewers could not be posted: {}",
                error.message
            ));
            Ok(DeliveryFact::Replied { is_posted: false })
        }
        posted => posted.map(|()| DeliveryFact::Replied { is_posted: true }),
    }
}

fn post_reply(cx: &Context, reply: &Reply) -> Result<()> {
    let delivery = &cx.state.delivery;
    let forge = forge::connect_once(&cx.git, &cx.desired.config, cx.control)?;
    let (Some(forge), Some(pull_request), Some(commit)) =
        (forge, &delivery.pull_request, delivery.commit())
    else {
        return Ok(());
    };
    let trees = cx.git.trees();
    let changes = trees.changes(&trees.of(&reply.since)?, &trees.of(commit)?)?;
    let files = changes.iter().map(|change| text::code_span(&change.path));
    let outcome = if changes.is_empty() {
        "nothing was changed".to_owned()
    } else {
        format!("{} changes {}", commit.short(), text::list(files, 20))
    };
    let mut body = format!("In answer to {}, {outcome}.", reply.summary);
    if !reply.words.is_empty() {
        body += "\n\nIn the agent's own words:\n\n";
        body += &forge::quote(&reply.words);
    }
    forge.say_once(pull_request.number, &format!("reply {}", reply.key), &body)
}
