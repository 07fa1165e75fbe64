//! The remote: which one it is, pushing to it and fetching from it. No lock is held across the network.

use std::time::Duration;

use super::CommitId;
use super::command::{Git, Refusal};
use crate::config::Backoff;
use crate::error::{Error, Result};
use crate::process::retry::{Try, retry};

/// Ends a dead connection long before the command's timeout would.
const GIVE_UP_WHEN_STALLED: [&str; 4] =
    ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"];
/// A fetch that changes only the refs that it is told to.
pub(super) const QUIET_FETCH: [&str; 5] = [
    "fetch",
    "-q",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
];
const LISTING_TIMEOUT: Duration = Duration::from_secs(3 * 60);
/// A person waits for this one, and it can be done without.
const DEFAULT_BRANCH_TIMEOUT: Duration = Duration::from_secs(10);
/// A fetch fails if another task fetches the same branch or adds a worktree at that moment.
const FETCH_RETRIES: u32 = 4;
const FETCH_BACKOFF: Backoff = Backoff {
    initial: Duration::from_millis(100),
    max: Duration::from_secs(2),
};

/// The remotes of a repository.
pub struct Remotes<'a> {
    git: &'a Git,
}

impl Git {
    pub fn remotes(&self) -> Remotes<'_> {
        Remotes { git: self }
    }
}

impl Remotes<'_> {
    /// The remote that tasks use: the configured one, or `origin`, or the only one.
    pub fn chosen(&self) -> Result<Option<String>> {
        if let Some(name) = &self.git.configured_remote {
            return self.known("remote", name).map(Some);
        }
        let listing = self.names()?;
        let names: Vec<&str> = listing.lines().collect();
        let usual = names
            .iter()
            .find(|name| **name == "origin" || names.len() == 1);
        Ok(usual.map(|name| (*name).to_owned()))
    }

    /// The remote of which the chosen one is a fork, if that is configured.
    pub fn upstream(&self) -> Result<Option<String>> {
        let name = self.git.configured_upstream.as_ref();
        name.map(|name| self.known("upstream", name)).transpose()
    }

    /// The remote whose branches are the bases of tasks.
    pub fn of_bases(&self) -> Result<Option<String>> {
        self.upstream()?
            .map_or_else(|| self.chosen(), |name| Ok(Some(name)))
    }

    fn known(&self, key: &str, name: &str) -> Result<String> {
        let names = self.names()?;
        if names.lines().any(|known| known == name) {
            return Ok(name.to_owned());
        }
        let error = Error::input(format!(
            "`{key}` names `{name}`, which this repository does not have"
        ));
        Err(error.suggest(name, names.lines()))
    }

    /// One a line.
    fn names(&self) -> Result<String> {
        self.git.run(&["remote"])
    }

    /// The remote's address as it is written, and as `insteadOf` makes it.
    pub fn urls(&self, remote: &str) -> Result<Vec<String>> {
        let written = self
            .git
            .query(&["config", "--get", &format!("remote.{remote}.url")])?;
        let rewritten = self.git.try_run(&["remote", "get-url", "--", remote])?.ok();
        Ok(written.into_iter().chain(rewritten).collect())
    }

    /// Moves the remote's `branch` from `expected` on to `commit`. It is refused if the branch is anywhere else, or if
    /// `commit` lacks anything of it, so it cannot undo what someone else did.
    pub fn push(
        &self,
        remote: &str,
        commit: &CommitId,
        branch: &str,
        expected: Option<&CommitId>,
    ) -> Result<Result<(), Refusal>> {
        let name = format!("refs/heads/{branch}");
        let lease = format!(
            "--force-with-lease={name}:{}",
            expected.map_or("", |tip| tip)
        );
        let refspec = format!("{commit}:{name}");
        let mut push = GIVE_UP_WHEN_STALLED.to_vec();
        push.extend(["push", "-q", "--no-follow-tags"]);
        if expected.map_or(Ok(true), |tip| self.git.history().is_ancestor(tip, commit))? {
            push.push(&lease);
        }
        push.extend(["--", remote, &refspec]);
        Ok(self.git.try_run(&push)?.map(drop))
    }

    /// What the `pre-push` hook says, if it is that which refuses this push.
    pub fn pre_push_refusal(
        &self,
        remote: &str,
        commit: &CommitId,
        branch: &str,
    ) -> Result<Option<Refusal>> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        let try_with = |hook| {
            self.git
                .try_run(&["push", "-q", "--dry-run", hook, "--", remote, &refspec])
        };
        if !self.git.hooks().has("pre-push")? || try_with("--no-verify")?.is_err() {
            return Ok(None);
        }
        Ok(try_with("--verify")?.err())
    }

    /// How many of the commits up to `point` the remote's `base` lacks, as far as is known here. Those that `pushed`
    /// holds have gone out already.
    pub fn unpushed(
        &self,
        base: &str,
        point: &CommitId,
        pushed: Option<&CommitId>,
    ) -> Result<usize> {
        let Some(remote) = self.of_bases()? else {
            return Ok(0);
        };
        let theirs = self
            .git
            .history()
            .commit_of(&format!("refs/remotes/{remote}/{base}"))?;
        if theirs.as_ref() == Some(point) {
            return Ok(0);
        }
        let theirs = theirs.map_or(format!("--remotes={remote}"), |commit| commit.to_string());
        let mut count = vec![
            "rev-list",
            "--count",
            "--ignore-missing",
            point,
            "--not",
            &theirs,
        ];
        count.extend(pushed.map(|commit| &**commit));
        self.git.run(&count)?.parse().map_err(Error::environment)
    }

    /// Where the ref `name` is on the remote.
    pub(super) fn remote_ref(&self, remote: &str, name: &str) -> Result<Option<CommitId>> {
        let list = [
            &GIVE_UP_WHEN_STALLED[..],
            &["ls-remote", "--", remote, name],
        ]
        .concat();
        let listing = self
            .git
            .with_timeout(self.git.timeout.min(LISTING_TIMEOUT))
            .run(&list)?;
        let tip = listing
            .lines()
            .find_map(|line| line.strip_suffix(name)?.strip_suffix('\t'));
        Ok(tip.map(CommitId::from))
    }

    pub(super) fn fetch_quietly(&self, remote: &str, refspec: &str) -> Result<Result<(), Refusal>> {
        let what = ["--", remote, refspec];
        let fetch = [&GIVE_UP_WHEN_STALLED[..], &QUIET_FETCH, &what].concat();
        Ok(self.git.try_run(&fetch)?.map(drop))
    }

    /// Brings the remote-tracking ref of `branch` up to date, and returns its tip. `None` if the remote lacks it.
    pub fn fetch(&self, remote: &str, branch: &str) -> Result<Option<CommitId>> {
        let name = format!("refs/heads/{branch}");
        let tracking = format!("refs/remotes/{remote}/{branch}");
        let Some(tip) = self.remote_ref(remote, &name)? else {
            return Ok(None);
        };
        if self.git.history().commit_of(&tracking)?.as_ref() == Some(&tip) {
            return Ok(Some(tip));
        }
        let fetch = |_| match self.fetch_quietly(remote, &format!("+{name}:{tracking}"))? {
            Ok(()) => Ok(Try::Done(())),
            Err(refusal) => Ok(Try::Again {
                error: refusal.into(),
                after: Duration::ZERO,
            }),
        };
        retry(&self.git.control, FETCH_BACKOFF, FETCH_RETRIES, fetch)?;
        self.git.history().commit_of(&tracking)
    }

    /// Fetches a base branch, as `fetch` does, from the remote that has the bases.
    pub fn fetch_base(&self, branch: &str) -> Result<Option<CommitId>> {
        self.of_bases()?
            .map_or(Ok(None), |remote| self.fetch(&remote, branch))
    }

    /// Fetches the ref `name` from there, and keeps it below our private refs.
    pub fn fetch_ref(&self, name: &str) -> Result<Option<CommitId>> {
        let Some(remote) = self.of_bases()? else {
            return Ok(None);
        };
        let own = name.replacen("refs/", "refs/trellis/fetched/", 1);
        self.fetch_quietly(&remote, &format!("+{name}:{own}"))??;
        self.git.history().commit_of(&own)
    }

    /// Asks the remote for its default branch, if this clone has never been told. Without a network it stays unknown.
    pub fn learn_default_branch(&self) -> Result<()> {
        let Some(remote) = self.of_bases()? else {
            return Ok(());
        };
        let head = format!("refs/remotes/{remote}/HEAD");
        if self.git.history().commit_of(&head)?.is_some() {
            return Ok(());
        }
        let hasty = self.git.with_timeout(DEFAULT_BRANCH_TIMEOUT);
        let listing = hasty
            .run(&["ls-remote", "--symref", "--", &remote, "HEAD"])
            .unwrap_or_default();
        let name = listing.lines().find_map(|line| {
            line.strip_prefix("ref: refs/heads/")?
                .strip_suffix("\tHEAD")
        });
        if let Some(name) = name
            && self.fetch(&remote, name)?.is_some()
        {
            // Another task may be writing the same at this moment.
            let _written = self.git.try_run(&[
                "symbolic-ref",
                &head,
                &format!("refs/remotes/{remote}/{name}"),
            ])?;
        }
        Ok(())
    }
}
