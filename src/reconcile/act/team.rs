//! Claims a task among the clones of a remote, and answers its reviewers.

use jiff::Timestamp;

use super::actor::Actor;
use crate::error::{Cause, Result};
use crate::forge::{self, Thread};
use crate::git::{Claim, Git, ref_component};
use crate::reconcile::fact::{Claimed, DeliveryFact};
use crate::reconcile::state::Reply;
use crate::text;

/// `None` if there is no remote.
pub fn claim_of(git: &Git, task: &str) -> Result<Option<Claim>> {
    let name = format!("claims/{}", ref_component(task));
    Ok(git.remote()?.map(|remote| Claim::new(git, &remote, &name)))
}

impl Actor<'_> {
    pub(super) fn claim(&self, overrides_idle: bool) -> Result<DeliveryFact> {
        let Some(claim) = claim_of(&self.git, &self.desired.task.name)? else {
            return Ok(DeliveryFact::Claimed(Claimed::Needless));
        };
        let lease = self.desired.config.timing.lease;
        let claimed = match claim.take(lease, overrides_idle) {
            Ok(None) => Claimed::Held(
                Timestamp::now()
                    .checked_add(lease)
                    .unwrap_or(Timestamp::MAX),
            ),
            Ok(Some(holder)) => {
                let who = text::one_line(&holder.who, 100);
                let message = format!(
                    "{who} holds this task until {:.0}, in another clone\n  help: if that will never finish it, run `{}`",
                    holder.until,
                    claim.command_to_break()
                );
                return Ok(DeliveryFact::Claimed(Claimed::ByOther { who, message }));
            }
            Err(error) if error.cause == Cause::Environment && self.control.check().is_ok() => {
                let why = text::one_line(&error.message, 300);
                self.control.warn(format!(
                    "the task could not be claimed, so another clone may work on it too: {why}"
                ));
                Claimed::Needless
            }
            Err(error) => return Err(error),
        };
        if self.state.delivery.pull_request.is_none() {
            self.warn_of_token();
        }
        Ok(DeliveryFact::Claimed(claimed))
    }

    /// Before any agent is paid for.
    fn warn_of_token(&self) {
        let forge = forge::connect_once(&self.git, &self.desired.config, self.control);
        match forge.and_then(|forge| forge.map_or(Ok(Vec::new()), |forge| forge.shortcomings())) {
            Ok(shortcomings) => shortcomings
                .into_iter()
                .for_each(|words| self.control.warn(words)),
            Err(error) => self.control.warn(format!(
                "no pull request can be opened as things are: {error}"
            )),
        }
    }

    pub(super) fn reply(&self, reply: &Reply) -> Result<DeliveryFact> {
        match self.post_reply(reply) {
            Err(error) if error.cause == Cause::Environment && self.control.check().is_ok() => {
                self.control.warn(format!(
                    "the reply to the reviewers could not be posted: {}",
                    error.message
                ));
                Ok(DeliveryFact::Replied { is_posted: false })
            }
            posted => posted.map(|()| DeliveryFact::Replied { is_posted: true }),
        }
    }

    fn post_reply(&self, reply: &Reply) -> Result<()> {
        let delivery = &self.state.delivery;
        let forge = forge::connect_once(&self.git, &self.desired.config, self.control)?;
        let (Some(forge), Some(pull_request), Some(commit)) =
            (forge, &delivery.pull_request, delivery.commit())
        else {
            return Ok(());
        };
        let changes = self
            .git
            .changes(&self.git.tree_of(&reply.since)?, &self.git.tree_of(commit)?)?;
        let files = changes.iter().map(|change| text::code_span(&change.path));
        let outcome = if changes.is_empty() {
            "nothing was changed".to_owned()
        } else {
            format!("{} changes {}", commit.short(), text::list(files, 20))
        };
        let mut body = format!("In answer to {}, {outcome}.", reply.summary);
        if !reply.words.is_empty() {
            body += &format!(
                "\n\nIn the agent's own words:\n\n{}",
                forge::quote(&reply.words)
            );
        }
        forge::say_once(
            &*forge,
            Thread::PullRequest(pull_request.number),
            &format!("reply {}", reply.key),
            &body,
        )
    }
}
