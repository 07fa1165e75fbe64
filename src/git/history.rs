//! Commits, and how they are related.

use super::command::{Git, records};
use super::{CommitId, TreeId};
use crate::error::Result;

/// How many commits of the base are searched for a squashed one.
const SEARCHED_COMMITS: &str = "-n20";

/// What a checkout has checked out.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Head {
    pub commit: CommitId,
    pub tree: TreeId,
    /// `None` when detached.
    pub branch: Option<String>,
}

/// The commits and refs of a repository.
pub struct History<'a> {
    git: &'a Git,
}

impl Git {
    pub fn history(&self) -> History<'_> {
        History { git: self }
    }
}

impl History<'_> {
    pub fn commit_of(&self, revision: &str) -> Result<Option<CommitId>> {
        let question = [
            "rev-parse",
            "-q",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ];
        Ok(self.git.query(&question)?.map(CommitId::from))
    }

    /// The messages of the commits after `since` up to `tip`, oldest first.
    pub fn messages(&self, since: &CommitId, tip: &str) -> Result<String> {
        let log = [
            "log",
            "--no-show-signature",
            "--no-merges",
            "--reverse",
            "--format=%B",
            &format!("{since}..{tip}"),
            "--",
        ];
        Ok(self.git.query(&log)?.unwrap_or_default())
    }

    /// `None` before the first commit, or when the branch was deleted under the checkout.
    pub fn head(&self) -> Result<Option<CommitId>> {
        self.commit_of("HEAD")
    }

    pub fn is_ancestor(&self, ancestor: &CommitId, descendant: &CommitId) -> Result<bool> {
        Ok(self
            .git
            .recall_query(&["merge-base", "--is-ancestor", ancestor, descendant])?
            .is_some())
    }

    /// Whether first parents alone lead from `descendant` back to `ancestor`.
    pub fn is_on_first_parent_line(
        &self,
        ancestor: &CommitId,
        descendant: &CommitId,
    ) -> Result<bool> {
        let range = format!("{ancestor}..{descendant}");
        let line = self
            .git
            .run(&["rev-list", "--first-parent", "--parents", &range])?;
        let oldest_parent = line.lines().last().and_then(|ids| ids.split(' ').nth(1));
        Ok(ancestor == descendant || oldest_parent == Some(ancestor))
    }

    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        Ok(self
            .git
            .recall_query(&["merge-base", one, other])?
            .map(CommitId::from))
    }

    /// Whether the ref `name` has once held `commit`, going by its log.
    pub fn has_once_held(&self, name: &str, commit: &CommitId) -> Result<bool> {
        let fork = self
            .git
            .try_run(&["merge-base", "--fork-point", name, commit])?;
        Ok(fork.is_ok_and(|fork| fork == **commit))
    }

    /// Whether `commit`, and those between it and `since`, are all still there.
    pub fn has_history(&self, commit: &CommitId, since: &CommitId) -> Result<bool> {
        Ok(self
            .git
            .try_run(&["rev-list", "--quiet", commit, "--not", since])?
            .is_ok())
    }

    /// Whether `base` holds `commit`: as an ancestor, or squashed so that merging it would change nothing.
    pub fn holds(&self, base: &CommitId, commit: &CommitId) -> Result<bool> {
        if self.is_ancestor(commit, base)? {
            return Ok(true);
        }
        if self.merge_base(base, commit)?.is_none() {
            return Ok(false);
        }
        let Some(path) = self.first_path_added_by(base, commit)? else {
            return Ok(true);
        };
        // The squashed lines may have been edited or deleted since, so the commits that touched such a file are asked too.
        let not_own = format!("^{commit}");
        let earlier = self.git.recall_query(&[
            "--literal-pathspecs",
            "rev-list",
            "--first-parent",
            SEARCHED_COMMITS,
            base,
            &not_own,
            "--",
            &path,
        ])?;
        for earlier in earlier.unwrap_or_default().lines().skip(1) {
            if self.first_path_added_by(&earlier.into(), commit)?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A path that merging `commit` into `base` would change.
    fn first_path_added_by(&self, base: &CommitId, commit: &CommitId) -> Result<Option<String>> {
        let (merged, conflicts) = self.merge_tree(base, commit)?;
        if let Some(path) = conflicts.into_iter().next() {
            return Ok(Some(path));
        }
        let trees = self.git.trees();
        let paths = trees.changed_paths(&trees.of(base)?, &merged)?;
        Ok(paths.into_iter().next())
    }

    /// The tree of merging two commits, with conflict markers in it, and the paths that conflict.
    pub fn merge_tree(&self, ours: &CommitId, theirs: &CommitId) -> Result<(TreeId, Vec<String>)> {
        let merge = [
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--no-messages",
            "-z",
            ours,
            theirs,
        ];
        let ask = || match self.git.try_bytes(&merge, None)? {
            Err(conflict) if conflict.is_plain_no() && !conflict.stdout.is_empty() => {
                Ok(conflict.stdout)
            }
            answer => Ok(answer?),
        };
        let output = self.git.recall_with(&merge, ask)?;
        let mut names = records(&output).map(|record| String::from_utf8_lossy(record).into_owned());
        Ok((names.next().unwrap_or_default().into(), names.collect()))
    }

    /// A commit for our own use: it needs no identity, runs no hook and is never signed.
    pub fn private_commit(
        &self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &str,
    ) -> Result<CommitId> {
        let mut args = vec![
            "-c",
            "user.name=trellis",
            "-c",
            "user.email=trellis@localhost",
        ];
        args.extend(["commit-tree", "--no-gpg-sign", "-m", message, tree]);
        for parent in parents {
            args.extend(["-p", parent]);
        }
        self.git.run(&args).map(CommitId::from)
    }

    pub fn set_ref(&self, name: &str, commit: &CommitId) -> Result<()> {
        self.git.run(&["update-ref", name, commit]).map(drop)
    }

    pub fn delete_refs_below(&self, folder: &str) -> Result<()> {
        let orders = self.git.bytes(
            &[
                "for-each-ref",
                "--format=delete %(refname)",
                &format!("{folder}/"),
            ],
            None,
        )?;
        self.git
            .bytes(&["update-ref", "--stdin"], Some(&orders))
            .map(drop)
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        self.git.run(&["update-ref", "-d", name]).map(drop)
    }
}
