//! Commits the verified tree on the task's branch.

use std::time::Duration;

use super::actor::Actor;
use crate::config::PhaseName;
use crate::error::{Error, Result};

use crate::git::{CommitId, TreeId};
use crate::process::secrets;
use crate::reconcile::fact::{DeliveryFact, Fact};
use crate::reconcile::message::{self, Topic};
use crate::reconcile::state::{HookRefusal, Merge};
use crate::reconcile::trailers;
use crate::{files, text};

impl Actor<'_> {
    /// Uses `git commit`, so that the user's hooks and signing apply.
    pub(super) fn commit(
        &mut self,
        tree: &TreeId,
        merge: Option<&Merge>,
        timeout: Duration,
    ) -> Result<DeliveryFact> {
        let workspace = self.workspace()?;
        let git = &workspace.git;
        let merge_head = git.git_dir.join("MERGE_HEAD");
        // An agent's unfinished merge must not give the commit another parent.
        if merge_head.exists() {
            git.run(&["merge", "--quit"])?;
        }
        if let Some(merge) = merge {
            files::write(&merge_head, format!("{}\n", merge.commit))?;
        }
        git.run(&["read-tree", "--reset", "-i", tree])?;
        // A commit that only records an approval changes no file.
        let commit = [
            "commit",
            "-q",
            "--allow-empty",
            "--cleanup=whitespace",
            "-F",
            "-",
        ];
        let hooks = self.hooks()?;
        let committer = hooks.git.with_timeout(timeout);
        let committed = committer.try_bytes(&commit, Some(self.message(merge)?.as_bytes()))?;
        hooks.check()?;
        let mut after = workspace.scan()?;
        // A confined hook cannot stage its edits. The commit is taken back, so that the next one holds them.
        if hooks.are_confined()
            && after.tree != *tree
            && let Some(before) = &self.found()?.head
        {
            git.run(&["update-ref", "HEAD", &before.commit])?;
            after = workspace.scan()?;
        }
        let holds_other =
            committed.is_ok() && after.head.as_ref().is_none_or(|head| head.tree != *tree);
        let hook_changed_files = holds_other || after.tree != *tree;
        self.left = Some(after);
        if hook_changed_files {
            self.control
                .note("a commit hook changed the files, so they are verified again");
        } else if let Err(refusal) = committed {
            // Only this hook judges the code. No agent can mend a message, an identity or a key.
            if let Err(refusal) = committer.run_hook("pre-commit", &[])? {
                hooks.check()?;
                return Ok(self.refused("pre-commit", tree, hooks.complaint(&refusal)));
            }
            let remedy = if committer.has_hook("commit-msg")? {
                "if a hook refuses the message, set the template `commit` in .trellis/reconcile.yaml. The work is kept"
            } else {
                "mend what git names, then run the same command; the work is kept"
            };
            return Err(Error::from(refusal).remedy(remedy));
        }
        Ok(DeliveryFact::CommitRan)
    }

    pub(super) fn refused(&self, hook: &str, tree: &TreeId, words: String) -> DeliveryFact {
        self.control
            .note(format!("the {hook} hook refuses the code"));
        DeliveryFact::Refused(HookRefusal {
            hook: hook.to_owned(),
            tree: tree.clone(),
            words,
        })
    }

    pub(super) fn deliver(
        &mut self,
        phase: Option<PhaseName>,
        commit: Option<CommitId>,
    ) -> Result<Fact> {
        if let Some(commit) = &commit {
            self.control.note(format!(
                "the branch is at {}, which holds exactly this tree",
                commit.short()
            ));
            let left_out = self.scan()?.left_out();
            if !left_out.is_empty() && self.found()?.fresh.is_none() {
                let paths = text::one_line(&left_out.join(", "), 200);
                self.control.warn(format!(
                    "the gates saw files that are not in the commit: {paths}. `clean_verify: true` proves it without them"
                ));
            }
        }
        Ok(self.touching_nothing(DeliveryFact::Delivered { phase, commit }.into()))
    }

    fn message(&self, merge: Option<&Merge>) -> Result<String> {
        let task = &self.desired.task;
        let evidence = self.evidence()?;
        let head = self.found()?.head.as_ref();
        let tree = &evidence.workspace.tree;
        // Commits of the base, or of a person who began the branch, do not say what the task is.
        let is_first = self.state.delivery.commit_in_base().is_none();
        let occasion = self.state.delivery.occasion.as_ref();
        let opening = match (merge, head) {
            (Some(merge), _) if !is_first => message::of_merge(merge, occasion),
            (_, Some(head)) if !is_first || head.tree == *tree => {
                Topic::of_follow_up(occasion, &self.git.changes(&head.tree, tree)?)
                    .message(self.desired)?
            }
            _ => Topic::of_task(task).message(self.desired)?,
        };
        let trailers = trailers::write(&task.name, &evidence);
        Ok(secrets::redact(&format!("{opening}\n\n{trailers}")))
    }
}
