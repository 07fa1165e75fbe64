//! Commits, refs and differences between trees.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Git, records};
use crate::error::{Error, Result};
use crate::text;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Head {
    pub commit: String,
    pub tree: String,
    /// `None` when detached.
    pub branch: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// `A`, `M`, `D` or `T`, as git has it.
    pub kind: char,
    /// From the top of the checkout.
    pub path: String,
    /// The new mode and object id.
    pub id: String,
    #[serde(skip)]
    pub was_executable: bool,
}

impl Git {
    pub fn commit_of(&self, revision: &str) -> Option<String> {
        self.query(&[
            "rev-parse",
            "-q",
            "--verify",
            "--end-of-options",
            &format!("{revision}^{{commit}}"),
        ])
    }

    /// `commit` is an object id.
    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.recall_text(&tree_question(commit))
    }

    /// Spares `tree_of` a question about a tree that git has just written.
    pub(super) fn note_tree(&self, tree: &str) {
        self.remember(&tree_question(tree), tree.as_bytes().into());
    }

    pub fn branch_tip(&self, branch: &str) -> Option<String> {
        self.commit_of(&format!("refs/heads/{branch}"))
    }

    /// `None` before the first commit, or when the branch was deleted under the checkout.
    pub fn head(&self) -> Option<Head> {
        let answer = self.query(&[
            "rev-parse",
            "HEAD",
            "HEAD^{tree}",
            "--symbolic-full-name",
            "HEAD",
        ])?;
        let mut lines = answer.lines();
        let (commit, tree) = (lines.next()?.to_owned(), lines.next()?.to_owned());
        let branch = lines
            .next()
            .and_then(|name| name.strip_prefix("refs/heads/"))
            .map(str::to_owned);
        Some(Head {
            commit,
            tree,
            branch,
        })
    }

    pub fn current_branch(&self) -> Option<String> {
        Some(
            self.query(&["symbolic-ref", "-q", "HEAD"])?
                .strip_prefix("refs/heads/")?
                .to_owned(),
        )
    }

    /// The branch that work is merged into: origin's default, else a usual name, else the current one.
    pub fn default_branch(&self) -> String {
        let origin = self.query(&["symbolic-ref", "-q", "refs/remotes/origin/HEAD"]);
        let origin =
            origin.and_then(|name| Some(name.strip_prefix("refs/remotes/origin/")?.to_owned()));
        let usual = || {
            let configured = self.query(&["config", "init.defaultBranch"]);
            let mut names = configured
                .into_iter()
                .chain(["main", "master", "trunk", "develop"].map(str::to_owned));
            names.find(|name| !self.base_tips(name).is_empty())
        };
        origin
            .or_else(usual)
            .or_else(|| self.current_branch())
            .unwrap_or_else(|| "main".to_owned())
    }

    /// Where `branch` is, locally and then upstream, as far as those exist and differ.
    pub fn base_tips(&self, branch: &str) -> Vec<String> {
        let upstream = self.commit_of(&format!("{branch}@{{upstream}}"));
        let upstream =
            upstream.or_else(|| self.commit_of(&format!("refs/remotes/origin/{branch}")));
        let mut tips: Vec<String> = self
            .branch_tip(branch)
            .into_iter()
            .chain(upstream)
            .collect();
        tips.dedup();
        tips
    }

    /// The local branch, or its upstream when that is strictly ahead.
    pub fn base_tip(&self, branch: &str) -> Option<String> {
        match &self.base_tips(branch)[..] {
            [local, upstream] if self.is_ancestor(local, upstream) => Some(upstream.clone()),
            tips => tips.first().cloned(),
        }
    }

    pub fn is_ancestor(&self, ancestor: &str, descendant: &str) -> bool {
        self.query(&["merge-base", "--is-ancestor", ancestor, descendant])
            .is_some()
    }

    /// Whether `base` holds `commit`: as an ancestor, or squashed so that merging it would change nothing.
    pub fn holds(&self, base: &str, commit: &str) -> bool {
        if self.is_ancestor(commit, base) {
            return true;
        }
        let adds_nothing =
            |at: &str, merged: &str| self.tree_of(at).is_ok_and(|tree| tree == merged);
        let Ok((merged, conflicts)) = self.merge_tree(base, commit) else {
            return false;
        };
        if conflicts.is_empty() && adds_nothing(base, &merged) {
            return true;
        }
        // The squashed lines may have been edited or deleted since, so the commits that touched such a file are asked too.
        let differing = || Some(self.changes(base, &merged).ok()?.into_iter().next()?.path);
        let Some(path) = conflicts.into_iter().next().or_else(differing) else {
            return false;
        };
        let earlier = self.query(&[
            "--literal-pathspecs",
            "rev-list",
            "--first-parent",
            "-n20",
            base,
            &format!("^{commit}"),
            "--",
            &path,
        ]);
        let holds = |at: &str| {
            self.merge_tree(at, commit)
                .is_ok_and(|(merged, conflicts)| conflicts.is_empty() && adds_nothing(at, &merged))
        };
        earlier.unwrap_or_default().lines().skip(1).any(holds)
    }

    pub fn check_branch_name(&self, branch: &str) -> Result<()> {
        let valid = !branch.starts_with('-') && branch != "HEAD" && branch != "@";
        if valid
            && self
                .query(&["check-ref-format", &format!("refs/heads/{branch}")])
                .is_some()
        {
            return Ok(());
        }
        Err(Error::input(format!(
            "`{branch}` is not a valid branch name"
        )))
    }

    /// A commit for our own use: it needs no identity, runs no hook and is never signed.
    pub fn private_commit(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let mut args = vec![
            "-c",
            "user.name=trellis",
            "-c",
            "user.email=trellis@localhost",
        ];
        args.extend(["commit-tree", "--no-gpg-sign", "-m", message, tree]);
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        self.run(&args)
    }

    pub fn set_ref(&self, name: &str, commit: &str) -> Result<()> {
        self.run(&["update-ref", name, commit]).map(drop)
    }

    /// `from` and `to` are object ids.
    pub fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        let output = self.recall(&["diff-tree", "-r", "-z", "--no-renames", "--raw", from, to])?;
        let records: Vec<_> = records(&output).map(String::from_utf8_lossy).collect();
        let change = |pair: &[std::borrow::Cow<str>]| match pair[0].split(' ').collect::<Vec<_>>()[..]
        {
            [old_mode, mode, _, id, kind] => Some(Change {
                kind: kind.chars().next()?,
                path: pair[1].to_string(),
                id: format!("{mode} {id}"),
                was_executable: old_mode == ":100755",
            }),
            _ => None,
        };
        Ok(records.chunks_exact(2).filter_map(change).collect())
    }

    /// The content of `path`, from the top, in the commit or tree with this id.
    pub fn bytes_at(&self, id: &str, path: &str) -> Option<Arc<[u8]>> {
        self.recall(&["cat-file", "blob", &format!("{id}:{path}")])
            .ok()
    }

    pub fn text_at(&self, revision: &str, path: &str) -> Option<String> {
        crate::files::decode(&self.bytes_at(revision, path)?, path).ok()
    }

    /// The difference between two trees, as `options` format it, in `paths` or everywhere.
    pub fn diff(&self, options: &[&str], from: &str, to: &str, paths: &[&str]) -> Result<String> {
        let start = [
            "--literal-pathspecs",
            "-c",
            "core.quotePath=false",
            "diff-tree",
            "-r",
        ];
        let output = self.bytes(&[&start, options, &[from, to, "--"], paths].concat(), None)?;
        Ok(String::from_utf8_lossy(&output).into_owned())
    }

    /// Every file of `tree`: its path, and its mode and object id.
    pub fn files(&self, tree: &str) -> Result<Vec<(String, String)>> {
        let output = self.recall(&["ls-tree", "-r", "-z", "--full-tree", tree])?;
        let file = |record| {
            String::from_utf8_lossy(record)
                .split_once('\t')
                .map(|(id, path)| (path.into(), id.into()))
        };
        Ok(records(&output).filter_map(file).collect())
    }

    /// The id of the file or directory at `path`, from the project's directory, in `revision`.
    pub fn object_at(&self, revision: &str, path: &str) -> Option<String> {
        self.query(&[
            "rev-parse",
            "-q",
            "--verify",
            &format!("{revision}:{}{path}", self.prefix),
        ])
    }
}

fn tree_question(id: &str) -> [String; 4] {
    [
        "rev-parse",
        "--verify",
        "--end-of-options",
        &format!("{id}^{{tree}}"),
    ]
    .map(str::to_owned)
}

/// `name` as one component of a ref. Names that had to be changed stay distinct.
pub fn ref_component(name: &str) -> String {
    let safe: String = name
        .chars()
        .map(|c| {
            if c.is_alphanumeric() || c == '_' {
                c
            } else {
                '-'
            }
        })
        .collect();
    let safe = text::head(safe.trim_start_matches('-'), 120);
    if safe == name {
        name.to_owned()
    } else {
        format!("{safe}_{}", &text::digest([name])[..6])
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_name_gives_a_ref_that_git_takes_and_no_other_name_gives() {
        let git = super::Git::unchecked(&std::env::temp_dir());
        crate::property::check(
            crate::property::soup(&["..", ".lock", "@{", "-", "/", "~", "a"]),
            |name| {
                let [one, other] =
                    ['.', '-'].map(|end| super::ref_component(&format!("{name}{end}")));
                git.check_branch_name(&format!("trellis/{one}")).unwrap();
                assert_ne!(one, other);
            },
        );
    }
}
