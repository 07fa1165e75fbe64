//! Branches: their names, and where they are, here and on the remote.

use super::CommitId;
use super::command::Git;
use crate::error::{Error, Result};
use crate::text;

/// The branches of a repository.
pub struct Branches<'a> {
    git: &'a Git,
}

impl Git {
    pub fn branches(&self) -> Branches<'_> {
        Branches { git: self }
    }
}

impl Branches<'_> {
    pub fn tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.git
            .history()
            .commit_of(&format!("refs/heads/{branch}"))
    }

    /// A branch, here or on a remote, whose name or folder a Mac takes for that of `branch`, though it is spelt otherwise.
    pub fn look_alike(&self, branch: &str) -> Result<Option<String>> {
        let listing = self.git.run(&[
            "for-each-ref",
            "--format=%(refname:lstrip=1)",
            "refs/heads",
            "refs/remotes",
        ])?;
        let mut names = listing.lines().filter_map(|name| {
            name.strip_prefix("heads/")
                .or_else(|| name.splitn(3, '/').nth(2))
        });
        let clashes = |other: &&str| {
            let difference = other
                .split('/')
                .zip(branch.split('/'))
                .find(|(theirs, ours)| theirs != ours);
            difference.is_some_and(|(theirs, ours)| text::folded(theirs) == text::folded(ours))
        };
        Ok(names.find(clashes).map(str::to_owned))
    }

    /// `None` when detached.
    pub fn current(&self) -> Result<Option<String>> {
        let name = self.git.query(&["symbolic-ref", "-q", "HEAD"])?;
        Ok(name.and_then(|name| Some(name.strip_prefix("refs/heads/")?.to_owned())))
    }

    /// The branch that work is merged into: the remote's default, else a usual name, else the current one.
    pub fn default(&self) -> Result<String> {
        if let Some(remote) = self.git.remotes().of_bases()? {
            let prefix = format!("refs/remotes/{remote}/");
            let target = self.git.run(&[
                "for-each-ref",
                "--format=%(symref)",
                &format!("{prefix}HEAD"),
            ])?;
            if let Some(name) = target.strip_prefix(&prefix) {
                return Ok(name.to_owned());
            }
        }
        let configured = self.git.query(&["config", "init.defaultBranch"])?;
        for name in configured
            .into_iter()
            .chain(["main", "master", "trunk", "develop"].map(str::to_owned))
        {
            if !self.tips(&name)?.is_empty() {
                return Ok(name);
            }
        }
        Ok(self.current()?.unwrap_or_else(|| "main".to_owned()))
    }

    /// Where `branch` is: locally, at its upstream, and on the remote, as far as those exist and differ.
    pub fn tips(&self, branch: &str) -> Result<Vec<CommitId>> {
        let local = format!("refs/heads/{branch}");
        let format = "--format=%(refname) %(objectname) %(upstream)";
        let question = [
            "for-each-ref",
            format,
            &local,
            &format!("refs/remotes/**/{branch}"),
        ];
        let listing = self.git.run(&question)?;
        let rows: Vec<Vec<&str>> = listing
            .lines()
            .map(|line| line.split(' ').collect())
            .collect();
        let column =
            |name: &str, index: usize| rows.iter().find(|row| row[0] == name)?.get(index).copied();
        let mut tips = Vec::from_iter(column(&local, 1).map(CommitId::from));
        if let Some(upstream) = column(&local, 2).filter(|upstream| !upstream.is_empty()) {
            match column(upstream, 1) {
                Some(tip) => tips.push(tip.into()),
                None => tips.extend(self.git.history().commit_of(upstream)?),
            }
        }
        if rows.iter().any(|row| row[0].starts_with("refs/remotes/")) {
            let remotes = self.git.remotes();
            for remote in [remotes.chosen()?, remotes.upstream()?]
                .into_iter()
                .flatten()
            {
                tips.extend(
                    column(&format!("refs/remotes/{remote}/{branch}"), 1).map(CommitId::from),
                );
            }
        }
        tips.dedup();
        Ok(tips)
    }

    /// Where new work on `branch` starts: the local branch, or its remote counterpart when that is strictly ahead.
    pub fn base_tip(&self, branch: &str) -> Result<Option<CommitId>> {
        self.newest(self.tips(branch)?)
    }

    /// The first of `tips`, or a later one that descends from it.
    pub fn newest(&self, tips: Vec<CommitId>) -> Result<Option<CommitId>> {
        let mut tips = tips.into_iter();
        let Some(mut newest) = tips.next() else {
            return Ok(None);
        };
        for tip in tips {
            if self.git.history().is_ancestor(&newest, &tip)? {
                newest = tip;
            }
        }
        Ok(Some(newest))
    }

    /// The `tips` that hold `commit`.
    pub fn holding(&self, tips: &[CommitId], commit: &CommitId) -> Result<Vec<CommitId>> {
        let mut holding = Vec::new();
        if tips.is_empty() || !self.git.trees().has_commit(commit)? {
            return Ok(holding);
        }
        for tip in tips {
            if self.git.history().holds(tip, commit)? {
                holding.push(tip.clone());
            }
        }
        Ok(holding)
    }

    pub fn is_name(&self, branch: &str) -> Result<bool> {
        if branch.starts_with('-') || branch == "HEAD" || branch == "@" || branch.contains('\0') {
            return Ok(false);
        }
        Ok(self
            .git
            .query(&["check-ref-format", &format!("refs/heads/{branch}")])?
            .is_some())
    }

    pub fn check_name(&self, branch: &str) -> Result<()> {
        if self.is_name(branch)? {
            return Ok(());
        }
        Err(Error::input(format!(
            "`{branch}` is not a valid branch name"
        )))
    }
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
                git.run(&["check-ref-format", &format!("refs/heads/trellis/{one}")])
                    .unwrap();
                assert_ne!(one, other);
            },
        );
    }
}
