//! Commits the verified tree on the task's branch.

use std::time::Duration;

use super::context::Context;
use crate::config::PhaseName;
use crate::error::{Error, Result};
use crate::git::{CommitId, TreeId};
use crate::process::secrets;

use crate::reconcile::fact::{DeliveryFact, Fact};
use crate::reconcile::message::{self, Topic};
use crate::reconcile::state::{HookRefusal, Merge};
use crate::{files, text, trailers};

/// Uses `git commit`, so that the user's hooks and signing apply.
pub fn commit(
    cx: &Context,
    tree: &TreeId,
    merge: Option<&Merge>,
    amends: bool,
    timeout: Duration,
) -> Result<DeliveryFact> {
    let workspace = cx.workspace()?;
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
    let mut commit = vec![
        "commit",
        "-q",
        "--allow-empty",
        "--cleanup=whitespace",
        "-F",
        "-",
    ];
    commit.extend(amends.then_some("--amend"));
    let hooks = cx.hooks()?;
    let committer = hooks.git.with_timeout(timeout);
    let committed = committer.try_bytes(&commit, Some(message(cx, merge, amends)?.as_bytes()))?;
    hooks.check()?;
    let mut after = workspace.scan()?;
    // A confined hook cannot stage its edits. The commit is taken back, so that the next one holds them.
    if hooks.are_confined()
        && after.tree != *tree
        && let Some(before) = &cx.found()?.head
    {
        git.run(&["update-ref", "HEAD", &before.commit])?;
        after = workspace.scan()?;
    }
    if amends
        && committed.is_ok()
        && let Some(head) = after.head.as_ref().filter(|head| head.tree == *tree)
    {
        // A part that is added later starts from there.
        let parts = cx.state.family.branch(&cx.desired.task.name);
        let name = format!("refs/heads/{parts}");
        cx.git.history().set_ref(&name, &head.commit)?;
    }
    let holds_other =
        committed.is_ok() && after.head.as_ref().is_none_or(|head| head.tree != *tree);
    let hook_changed_files = holds_other || after.tree != *tree;
    if hook_changed_files {
        cx.control
            .note("a commit hook changed the files, so they are verified again");
    } else if let Err(refusal) = committed {
        // Only this hook judges the code. No agent can mend a message, an identity or a key.
        if let Err(refusal) = committer.hooks().run("pre-commit", &[])? {
            hooks.check()?;
            return Ok(refused(cx, "pre-commit", tree, hooks.complaint(&refusal)));
        }
        let remedy = if committer.hooks().has("commit-msg")? {
            "if a hook refuses the message, set the template `commit` in .trellis/reconcile.yaml. The work is kept"
        } else {
            "mend what git names, then run the same command; the work is kept"
        };
        return Err(Error::from(refusal).remedy(remedy));
    }
    Ok(DeliveryFact::CommitRan)
}

pub fn refused(cx: &Context, hook: &str, tree: &TreeId, words: String) -> DeliveryFact {
    cx.control.note(format!("the {hook} hook refuses the code"));
    DeliveryFact::Refused(HookRefusal {
        hook: hook.to_owned(),
        tree: tree.clone(),
        words,
    })
}

pub fn deliver(cx: &Context, phase: Option<PhaseName>, commit: Option<CommitId>) -> Result<Fact> {
    if let Some(commit) = &commit {
        cx.control.note(format!(
            "the branch is at {}, which holds exactly this tree",
            commit.short()
        ));
        let left_out = cx.scan()?.left_out();
        let repositories = text::list(cx.scan()?.unrecorded_repositories(), 5);
        if !repositories.is_empty() {
            cx.control.warn(format!("the work inside {repositories} belongs to another repository, and is not in the commit"));
        } else if !left_out.is_empty() && cx.found()?.results.fresh().is_none() {
            let paths = text::one_line(&left_out.join(", "), 200);
            cx.control.warn(format!(
                    "the gates saw files that are not in the commit: {paths}. `clean_verify: true` proves it without them"
                ));
        }
    }
    Ok(DeliveryFact::Delivered { phase, commit }.into())
}

fn message(cx: &Context, merge: Option<&Merge>, amends: bool) -> Result<String> {
    let task = &cx.desired.task;
    let found = cx.found()?;
    let (head, tree) = (found.head.as_ref(), &found.tree);
    // Commits of the base, or of a person who began the branch, do not say what the task is.
    let is_first = cx.state.delivery.commit_in_base().is_none();
    let occasion = cx.state.delivery.occasion.as_ref();
    let opening = match (merge, head) {
        (_, Some(head)) if amends => {
            let theirs = cx.git.run(&[
                "log",
                "-1",
                "--no-show-signature",
                "--format=%B",
                &head.commit,
                "--",
            ])?;
            theirs
                .rsplit_once("\n\nTask: ")
                .map_or(&*theirs, |(opening, _)| opening)
                .to_owned()
        }
        (Some(merge), _) if !is_first && !merge.is_of_children => {
            message::of_merge(merge, occasion)
        }
        _ if merge.is_some_and(|merge| merge.is_of_children)
            || (!cx.state.family.made.is_empty() && occasion.is_none()) =>
        {
            Topic::of_task(task, cx.state).message(cx.desired)?
        }
        (_, Some(head)) if !is_first || head.tree == *tree => {
            Topic::of_follow_up(cx.state, &cx.git.trees().changes(&head.tree, tree)?)
                .message(cx.desired)?
        }
        _ => Topic::of_task(task, cx.state).message(cx.desired)?,
    };
    let trailers = trailers::write(
        task.name_in_commits(),
        &found.change,
        &found.circumstances,
        &found.verdict,
    );
    Ok(secrets::redact(&format!("{opening}\n\n{trailers}")))
}
