//! Remotes, and merging what others have pushed.

use super::{Git, records};
use crate::error::{Error, Result};

/// Git has no timeout of its own, and a dead connection would hold an unattended task for ever.
const GIVE_UP_WHEN_STALLED: [&str; 4] =
    ["-c", "http.lowSpeedLimit=1", "-c", "http.lowSpeedTime=120"];

impl Git {
    /// The remote to push to: `wanted`, or `origin`, or the only one.
    pub fn remote(&self, wanted: Option<&str>) -> Result<Option<String>> {
        let listing = self.run(&["remote"])?;
        let names: Vec<&str> = listing.lines().collect();
        match wanted {
            Some(name) if !names.contains(&name) => Err(Error::input(format!(
                "`remote` names `{name}`, which this repository does not have"
            ))
            .suggest(name, names)),
            Some(name) => Ok(Some(name.to_owned())),
            None => Ok(names
                .iter()
                .find(|name| **name == "origin" || names.len() == 1)
                .map(|name| (*name).to_owned())),
        }
    }

    /// The remote's address as it is written, and as `insteadOf` makes it.
    pub fn remote_urls(&self, remote: &str) -> Vec<String> {
        let written = self.query(&["config", "--get", &format!("remote.{remote}.url")]);
        written
            .into_iter()
            .chain(self.query(&["remote", "get-url", "--", remote]))
            .collect()
    }

    /// Never forced, so it cannot go over what someone else pushed.
    pub fn push(&self, remote: &str, commit: &str, branch: &str) -> Result<()> {
        let refspec = format!("{commit}:refs/heads/{branch}");
        self.run(
            &[
                &GIVE_UP_WHEN_STALLED[..],
                &["push", "-q", "--no-follow-tags", "--", remote, &refspec],
            ]
            .concat(),
        )
        .map(drop)
    }

    /// Brings the remote-tracking ref of `branch` up to date, and returns its tip.
    pub fn fetch(&self, remote: &str, branch: &str) -> Result<String> {
        let tracking = format!("refs/remotes/{remote}/{branch}");
        let refspec = format!("+refs/heads/{branch}:{tracking}");
        let quietly = [
            "fetch",
            "-q",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-auto-maintenance",
        ];
        let _lock = self.lock_repository()?;
        self.run(
            &[
                &GIVE_UP_WHEN_STALLED[..],
                &quietly,
                &["--", remote, &refspec],
            ]
            .concat(),
        )?;
        self.run(&["rev-parse", "--verify", &tracking])
    }

    /// The tree of merging two commits, with conflict markers in it, and the paths that conflict.
    pub fn merge_tree(&self, ours: &str, theirs: &str) -> Result<(String, Vec<String>)> {
        let output = self.output(
            [
                "merge-tree",
                "--write-tree",
                "--name-only",
                "--no-messages",
                "-z",
                ours,
                theirs,
            ],
            None,
        )?;
        let mut names =
            records(&output.stdout).map(|record| String::from_utf8_lossy(record).into_owned());
        match names
            .next()
            .filter(|_| matches!(output.status.code(), Some(0 | 1)))
        {
            Some(tree) => Ok((tree, names.collect())),
            None => Err(Error::environment(format!(
                "git cannot merge {theirs}: {}",
                super::complaint(&output)
            ))),
        }
    }
}
