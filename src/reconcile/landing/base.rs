//! The base that tasks land on without a forge: the remote's branch if there is one, and else the local one.

use super::Lander;
use super::fast_forward::FastForward;
use crate::error::{Error, Result};
use crate::git::{CommitId, Git};

/// The branch that tasks land on, here or on the remote.
pub struct BaseBranch<'a> {
    pub lander: &'a Lander<'a>,
    pub git: &'a Git,
    pub base: &'a str,
    pub remote: Option<String>,
    /// A person has asked, so the branch may move under their checkout.
    pub may_move_checkout: bool,
}

impl BaseBranch<'_> {
    /// Its tip, and whether that is the remote's.
    pub fn tip(&self) -> Result<(CommitId, bool)> {
        if let Some(remote) = &self.remote
            && let Some(tip) = self.git.remotes().fetch(remote, self.base)?
        {
            return Ok((tip, true));
        }
        let tip = self.git.branches().tip(self.base)?;
        let tip = tip.ok_or_else(|| {
            Error::input(format!("the base branch `{}` does not exist", self.base))
        })?;
        Ok((tip, false))
    }

    /// Why it cannot be moved at all, if so.
    pub fn objection(&self) -> Result<Option<String>> {
        let is_in_use = !self.may_move_checkout
            && !self.tip()?.1
            && self.git.worktrees().checkout_of(self.base)?.is_some();
        Ok(is_in_use.then(|| {
            format!(
                "{} is checked out, so only `trellis land` moves it",
                self.base
            )
        }))
    }

    /// Moves it from `old` to `new`. Returns false if it is no longer at `old`.
    pub fn swap(&self, (old, is_remote): &(CommitId, bool), new: &CommitId) -> Result<bool> {
        let (true, Some(remote)) = (is_remote, &self.remote) else {
            return self.swap_here(old, new);
        };
        let hooks = self.lander.hooks(self.git)?;
        if let Err(refusal) = hooks
            .git
            .remotes()
            .push(remote, new, self.base, Some(old))?
        {
            hooks.check()?;
            if self.tip()?.0 != *old {
                return Ok(false);
            }
            return Err(Error::from(refusal).remedy(
                "if the branch is protected, set `forge` and land through its pull request",
            ));
        }
        Ok(true)
    }

    /// Brings the user's own branch up to the remote's, where that only goes forward.
    pub fn follow_remote(&self) -> Result<()> {
        if let (new, true) = self.tip()?
            && let Some(local) = self
                .git
                .branches()
                .tip(self.base)?
                .filter(|tip| *tip != new)
            && self.git.history().is_ancestor(&local, &new)?
            && (self.may_move_checkout || self.git.worktrees().checkout_of(self.base)?.is_none())
        {
            self.swap_here(&local, &new)?;
        }
        Ok(())
    }

    fn swap_here(&self, old: &CommitId, new: &CommitId) -> Result<bool> {
        let is_still_there =
            || Ok::<_, Error>(self.git.branches().tip(self.base)?.as_ref() == Some(old));
        let moved = match self.git.worktrees().checkout_of(self.base)? {
            Some(_) if !is_still_there()? => return Ok(false),
            Some(_) if !self.may_move_checkout => {
                return Err(Error::environment(format!("{} is checked out", self.base))
                    .remedy("run `trellis land`"));
            }
            Some(top) => FastForward {
                top,
                branch: self.base.to_owned(),
                old: old.clone(),
                new: new.clone(),
            }
            .make(self.lander, self.git)?,
            None => self.lander.hooks(self.git)?.git.try_run(&[
                "update-ref",
                "-m",
                "trellis land",
                &format!("refs/heads/{}", self.base),
                new,
                old,
            ])?,
        };
        match moved {
            Ok(_) => Ok(true),
            Err(_) if !is_still_there()? => Ok(false),
            Err(refusal) => Err(Error::from(refusal).remedy(
                "your own edits are in the way; commit or stash them, and run the same command",
            )),
        }
    }
}
