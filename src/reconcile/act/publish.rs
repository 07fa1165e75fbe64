//! Pushes the delivered commit, and opens or updates its pull request.

use std::time::Duration;

use super::actor::Actor;
use crate::error::{Error, Result};
use crate::forge::{self, Draft};

use crate::git::CommitId;
use crate::process::secrets;
use crate::reconcile::fact::DeliveryFact;
use crate::reconcile::message::Topic;
use crate::reconcile::state::Worktree;
use crate::text;

const REMEDY: &str = "mend that and run the same command, or pass --no-push";

impl Actor<'_> {
    pub(super) fn push(
        &self,
        remote: &str,
        commit: &CommitId,
        timeout: Duration,
    ) -> Result<DeliveryFact> {
        let Worktree {
            branch,
            base,
            point,
            ..
        } = self.worktree()?;
        let hooks = self.hooks()?;
        let mut git = hooks.git.with_timeout(timeout);
        // A remote that is a relative path was named from the user's checkout.
        for path in self
            .git
            .remote_urls(remote)?
            .iter()
            .filter(|url| url.starts_with('.'))
        {
            let key = format!("url.{}.insteadOf", self.git.top.join(path).display());
            git = git.with_setting(&key, path);
        }
        let unpushed = git.unpushed(remote, base, &point.commit)?;
        if unpushed > 0 && self.state.delivery.last_pushed().is_none() {
            self.control.warn(format!(
                "the task started from {} of {base} that {remote} lacks; those are unpushed, and go out with it",
                text::count(unpushed, "commit")
            ));
        }
        // A push that merely goes forward could still bring back what a person has taken off the branch.
        let tip = self
            .git
            .fetch(remote, branch)
            .map_err(|error| error.remedy(REMEDY))?;
        if let Some(theirs) = self.as_news(remote, tip.clone(), commit)? {
            return Ok(DeliveryFact::PushRejected(theirs));
        }
        let Err(refusal) = git.push(remote, commit, branch, tip.as_ref())? else {
            self.control.note(format!("pushed {branch} to {remote}"));
            return Ok(DeliveryFact::Pushed(commit.clone()));
        };
        hooks.check()?;
        if let Some(refusal) = git.pre_push_refusal(remote, commit, branch)? {
            return Ok(self.refused("pre-push", &self.found()?.tree, hooks.complaint(&refusal)));
        }
        match self
            .git
            .fetch(remote, branch)
            .and_then(|tip| self.as_news(remote, tip, commit))
        {
            Ok(Some(theirs)) => Ok(DeliveryFact::PushRejected(theirs)),
            // The push's own words say more than those of a fetch that failed for the same cause.
            _ => Err(Error::from(refusal).remedy(REMEDY)),
        }
    }

    pub(super) fn publish(&self, remote: &str, is_verified: bool) -> Result<DeliveryFact> {
        let Some(forge) = self.forge(remote)? else {
            return Ok(DeliveryFact::Published {
                pull_request: None,
                is_verified,
            });
        };
        let worktree = self.worktree()?;
        let title = secrets::redact(&Topic::of_task(&self.desired.task).header(self.desired)?);
        let settings = &self.desired.config.pull_request;
        let draft = Draft {
            is_draft: settings.draft || !is_verified,
            branch: &worktree.branch,
            base: &worktree.base,
            title: &title,
            body: &self.description()?,
        };
        let (pull_request, is_new) = forge::propose(&*forge, draft)?;
        if is_new
            && let Err(error) =
                forge.decorate(pull_request.number, &settings.labels, &settings.reviewers)
        {
            self.control.warn(format!(
                "its labels or reviewers could not be set: {}",
                error.message
            ));
        }
        self.control
            .note(format!("pull request {}", pull_request.url));
        Ok(DeliveryFact::Published {
            pull_request: Some(pull_request),
            is_verified,
        })
    }
}
