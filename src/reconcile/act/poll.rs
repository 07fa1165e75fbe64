//! Asks the remote and the forge what has happened to a task.

use super::actor::Actor;
use crate::error::{Cause, Result};
use crate::forge::{self, FailedCheck, Forge, PullRequestState, ReviewComment};
use crate::git::CommitId;
use crate::process::secrets;
use crate::reconcile::action::ForgeQuestion;
use crate::reconcile::fact::{DeliveryFact, News, PullRequestNews, RemoteCommit};
use crate::reconcile::state::Feedback;
use crate::text;

/// Shared by all failing checks and comments in one prompt.
const FEEDBACK_BYTES: usize = 20_000;
const LOG_BYTES: usize = 6000;

impl Actor<'_> {
    pub(super) fn poll(&self, question: Option<&ForgeQuestion>) -> Result<DeliveryFact> {
        let mut news = News::default();
        if let Some(remote) = self.git.remote()? {
            // The forge first: a base fetched after it says "merged" is sure to hold the merge.
            if let Some(question) = question {
                news.pull_request = self.or_warn(self.ask_forge(&remote, question))?;
                news.reviewed = self.or_warn(self.ask_for_review(&remote, question))?;
            }
            news.unknown_commit = self.or_warn(self.fetch_branches(&remote))?;
        }
        Ok(DeliveryFact::Polled(news))
    }

    /// What was proven stays proven without a network, so a failure only warns.
    fn or_warn<T>(&self, answer: Result<Option<T>>) -> Result<Option<T>> {
        match answer {
            Err(error) if error.cause == Cause::Environment => {
                self.control.warn(format!(
                    "the remote could not be asked for news: {}",
                    error.message
                ));
                Ok(None)
            }
            answer => answer,
        }
    }

    fn fetch_branches(&self, remote: &str) -> Result<Option<RemoteCommit>> {
        let task = &self.desired.task;
        let Some(worktree) = self.state.placement.worktree() else {
            self.git.fetch(remote, &task.base_branch(&self.git)?)?;
            if self.state.placement.is_started() {
                self.git.fetch(remote, &task.branch())?;
            }
            return Ok(None);
        };
        self.git.fetch(remote, worktree.final_base())?;
        self.fetch_unknown(remote, &self.state.seen.head)
    }

    /// The tip of the task's branch on the remote, unless `ours` holds it.
    pub(super) fn fetch_unknown(
        &self,
        remote: &str,
        ours: &CommitId,
    ) -> Result<Option<RemoteCommit>> {
        let branch = &self.worktree()?.branch;
        match self.git.fetch(remote, branch)? {
            Some(commit) if !self.git.is_ancestor(&commit, ours)? => Ok(Some(RemoteCommit {
                commit,
                from: format!("{remote}/{branch}"),
            })),
            _ => Ok(None),
        }
    }

    fn forge_to_poll(&self, remote: &str) -> Result<Option<Box<dyn Forge + '_>>> {
        // The next poll is the retry.
        let mut config = self.desired.config.clone();
        config.limits.retries = 0;
        forge::connect(&self.git, remote, &config, self.control)
    }

    fn ask_for_review(&self, remote: &str, question: &ForgeQuestion) -> Result<Option<CommitId>> {
        let Some(commit) = &question.review_of else {
            return Ok(None);
        };
        let Some(forge) = self.forge_to_poll(remote)? else {
            return Ok(None);
        };
        Ok(forge
            .is_approved(question.number, commit)?
            .then(|| commit.clone()))
    }

    fn ask_forge(&self, remote: &str, question: &ForgeQuestion) -> Result<Option<PullRequestNews>> {
        let Some(forge) = self.forge_to_poll(remote)? else {
            return Ok(None);
        };
        match forge.state(question.number)? {
            PullRequestState::Merged { commit } => {
                return Ok(Some(PullRequestNews::Merged(commit)));
            }
            PullRequestState::Closed => return Ok(Some(PullRequestNews::Closed)),
            PullRequestState::Open => {}
        }
        let mut ids = Vec::new();
        let mut checks = Vec::new();
        if let Some(commit) = &question.checks_of {
            checks = forge.failing_checks(commit)?;
            if !checks.is_empty() {
                ids.push(commit.to_string());
            }
        }
        let mut comments = Vec::new();
        if question.wants_comments {
            comments = forge.review_comments(question.number, &|id| {
                !self.state.delivery.answered.contains(id)
            })?;
            ids.extend(comments.iter().map(|comment| comment.id.clone()));
        }
        Ok(Some(PullRequestNews::Open(
            (!ids.is_empty()).then(|| (feedback(&checks, &comments), ids)),
        )))
    }

    pub(super) fn suspend(&self) -> Result<DeliveryFact> {
        if let Some(pull_request) = &self.state.delivery.pull_request {
            self.control.note(format!(
                "{} was closed without a merge; suspending the task",
                pull_request.url
            ));
        }
        crate::config::write_suspend(&self.desired.task.dir, true)?;
        Ok(DeliveryFact::Suspended)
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
        items.push(item(
            format!("Failing check: {}", check.name),
            text::tail(&check.log, share.min(LOG_BYTES)),
        ));
    }
    for comment in comments {
        items.push(item(
            format!("Comment by {}{}", comment.author, comment.place),
            text::head(&comment.body, share),
        ));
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
