//! The remote: which one it is, pushing to it and fetching from it. No lock is held across the network.

use std::time::Duration;

use super::command::Git;
use super::ids::CommitId;
use super::refusal::Refusal;
use crate::config::Backoff;
use crate::error::{Error, Result};
use crate::process::retry::{Try, retry};

/// Ends a dead connection long before the command's timeout would.
const GIVE_UP_WHEN_STALLED: [&str; 4] =
    ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"];
const LISTING_TIMEOUT: Duration = Duration::from_secs(3 * 60);
/// A fetch fails if another task fetches the same branch or adds a worktree at that moment.
const FETCH_RETRIES: u32 = 4;
const FETCH_BACKOFF: Backoff = Backoff {
    initial: Duration::from_millis(100),
    max: Duration::from_secs(2),
};

impl Git {
    /// The remote that tasks use: the configured one, or `origin`, or the only one.
    pub fn remote(&self) -> Result<Option<String>> {
        let listing = self.run(&["remote"])?;
        let names: Vec<&str> = listing.lines().collect();
        match self.configured_remote.as_deref() {
            Some(name) if !names.contains(&name) => {
                let error = Error::input(format!(
                    "`remote` names `{name}`, which this repository does not have"
                ));
                Err(error.suggest(name, names))
            }
            Some(name) => Ok(Some(name.to_owned())),
            None => Ok(names
                .iter()
                .find(|name| **name == "origin" || names.len() == 1)
                .map(|name| (*name).to_owned())),
        }
    }

    /// The remote's address as it is written, and as `insteadOf` makes it.
    pub fn remote_urls(&self, remote: &str) -> Result<Vec<String>> {
        let written = self.query(&["config", "--get", &format!("remote.{remote}.url")])?;
        let rewritten = self.try_run(&["remote", "get-url", "--", remote])?.ok();
        Ok(written.into_iter().chain(rewritten).collect())
    }

    /// Never forced, so it cannot go over what someone else pushed.
    pub fn push(
        &self,
        remote: &str,
        commit: &CommitId,
        branch: &str,
    ) -> Result<Result<(), Refusal>> {
        let push = [
            "push",
            "-q",
            "--no-follow-tags",
            "--",
            remote,
            &format!("{commit}:refs/heads/{branch}"),
        ];
        Ok(self
            .try_run(&[&GIVE_UP_WHEN_STALLED[..], &push].concat())?
            .map(drop))
    }

    /// What the `pre-push` hook says, if it is that which refuses this push.
    pub fn pre_push_refusal(
        &self,
        remote: &str,
        commit: &CommitId,
        branch: &str,
    ) -> Result<Option<Refusal>> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        let try_with =
            |hook| self.try_run(&["push", "-q", "--dry-run", hook, "--", remote, &refspec]);
        if !self.has_hook("pre-push")? || try_with("--no-verify")?.is_err() {
            return Ok(None);
        }
        Ok(try_with("--verify")?.err())
    }

    /// How many of the commits up to `point` the remote's `base` lacks, as far as is known here.
    pub fn unpushed(&self, remote: &str, base: &str, point: &CommitId) -> Result<usize> {
        let Some(theirs) = self.commit_of(&format!("refs/remotes/{remote}/{base}"))? else {
            return Ok(0);
        };
        let count = self.run(&["rev-list", "--count", point, "--not", &theirs])?;
        Ok(count.parse().unwrap_or_default())
    }

    /// Brings the remote-tracking ref of `branch` up to date, and returns its tip. `None` if the remote lacks it.
    pub fn fetch(&self, remote: &str, branch: &str) -> Result<Option<CommitId>> {
        let name = format!("refs/heads/{branch}");
        let tracking = format!("refs/remotes/{remote}/{branch}");
        let list = [
            &GIVE_UP_WHEN_STALLED[..],
            &["ls-remote", "--", remote, &name],
        ]
        .concat();
        let listing = self.with_timeout(LISTING_TIMEOUT).run(&list)?;
        let Some(tip) = listing
            .lines()
            .find_map(|line| line.strip_suffix(&name)?.strip_suffix('\t'))
        else {
            return Ok(None);
        };
        if self.commit_of(&tracking)?.as_deref() == Some(tip) {
            return Ok(Some(tip.into()));
        }
        let refspec = format!("+{name}:{tracking}");
        let quietly = [
            "fetch",
            "-q",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
        ];
        let fetch = [
            &GIVE_UP_WHEN_STALLED[..],
            &quietly,
            &["--", remote, &refspec],
        ]
        .concat();
        retry(&self.control, FETCH_BACKOFF, FETCH_RETRIES, |_| {
            Ok(match self.try_run(&fetch)? {
                Ok(_) => Try::Done(()),
                Err(refusal) => Try::Again {
                    error: refusal.into(),
                    after: Duration::ZERO,
                },
            })
        })?;
        self.commit_of(&tracking)
    }
}
