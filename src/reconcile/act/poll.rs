//! Asks the remote and the forge what has happened to a delivered task. It is done once in each command.

use super::Session;
use crate::error::{Cause, Result};
use crate::forge::{self, Forge, PullRequestState};
use crate::reconcile::state::Feedback;
use crate::reconcile::steer;
use crate::text;

const FEEDBACK_BYTES: usize = 20_000;

impl Session<'_> {
    /// What was proven stays proven without a network, so a failure only warns.
    pub(super) fn poll(&mut self) -> Result<()> {
        self.state.command.has_polled = true;
        match self.look_outside() {
            Err(error) if error.cause == Cause::Environment => self.control.warn(format!(
                "the remote could not be asked for news: {}",
                error.message
            )),
            other => other?,
        }
        Ok(())
    }

    fn look_outside(&mut self) -> Result<()> {
        let Some(remote) = self
            .git
            .remote(self.desired.config.delivery.remote.as_deref())?
        else {
            return Ok(());
        };
        let Some(site) = self.state.site.clone() else {
            let base = self.desired.task.base_branch(&self.git);
            return self.git.fetch(&remote, &base).map(drop);
        };
        // The forge first: a base fetched after it says "merged" is sure to hold the merge.
        let asked = self.ask_forge(&remote);
        self.git.fetch(&remote, site.final_base())?;
        let branch = site.branch.unwrap_or_default();
        let theirs = self
            .git
            .fetch(&remote, &branch)
            .ok()
            .filter(|theirs| Some(theirs) != self.state.pushed.as_ref());
        if let Some(theirs) = theirs.filter(|theirs| {
            !self.state.merged
                && self.state.merge.is_none()
                && !self.git.is_ancestor(theirs, &self.state.seen.head)
        }) {
            self.take_in(theirs, format!("{remote}/{branch}"))?;
        }
        asked
    }

    fn ask_forge(&mut self, remote: &str) -> Result<()> {
        let Some(pull_request) = self.state.pull_request.clone() else {
            return Ok(());
        };
        // The next poll is the retry.
        let (mut config, control) = (self.desired.config.clone(), self.control.clone());
        config.limits.retries = 0;
        let Some(forge) = forge::connect(&self.git, remote, &config, &control)? else {
            return Ok(());
        };
        match forge.state(pull_request.number)? {
            PullRequestState::Merged { commit } => {
                (self.state.merged, self.state.landed) = (true, commit)
            }
            PullRequestState::Closed => {
                control.note(format!(
                    "{} was closed without a merge; suspending the task",
                    pull_request.url
                ));
                steer::write_suspend(&self.desired.task.dir, true)?;
                (self.state.pull_request, self.state.published) = (None, None);
            }
            PullRequestState::Open if self.state.feedback.is_none() => {
                self.state.feedback = self.gather(&*forge, pull_request.number)?
            }
            PullRequestState::Open => {}
        }
        Ok(())
    }

    /// What has not had its round yet. Checks count for the current head alone, and once.
    fn gather(&mut self, forge: &dyn Forge, number: u64) -> Result<Option<Feedback>> {
        let (state, is_new) = (&self.state, |id: &str| !self.state.answered.contains(id));
        let head = state
            .pushed
            .as_ref()
            .filter(|head| state.delivered.as_ref() == Some(head) && is_new(head));
        let checks = head.map_or(Ok(Vec::new()), |head| forge.failing_checks(head))?;
        let comments = forge.review_comments(number, &is_new)?;
        let kinds = [
            (checks.len(), "failing check"),
            (comments.len(), "review comment"),
        ]
        .into_iter()
        .filter(|(count, _)| *count > 0);
        let summary = kinds
            .map(|(count, noun)| text::count(count, noun))
            .collect::<Vec<_>>()
            .join(" and ");
        let share = FEEDBACK_BYTES / (checks.len() + comments.len()).max(1);
        let of_checks = checks.iter().map(|check| {
            (
                format!("Failing check: {}", check.name),
                text::tail(&check.log, share.min(6000)),
            )
        });
        let of_comments = comments.iter().map(|review_comment| {
            (
                format!(
                    "Comment by {}{}",
                    review_comment.author, review_comment.place
                ),
                text::head(&review_comment.body, share),
            )
        });
        let item = |(heading, body): (String, &str)| {
            format!(
                "{}\n\n{}",
                text::one_line(&heading, 200),
                text::indent(&text::printable(body), "    ")
            )
        };
        let items: Vec<String> = of_checks
            .chain(of_comments)
            .map(item)
            .map(|item| crate::process::secrets::redact(&item))
            .collect();
        let answered: Vec<String> = head
            .filter(|_| !checks.is_empty())
            .cloned()
            .into_iter()
            .chain(comments.into_iter().map(|review_comment| review_comment.id))
            .collect();
        self.state.answered.extend(answered);
        Ok((!items.is_empty()).then_some(Feedback { summary, items }))
    }
}
