//! Makes a task's worktree, and makes it again when it has been lost.

use std::path::{Path, PathBuf};

use super::context::{Context, no_workspace};
use crate::change::shell::Shape;
use crate::error::{Doing, Error, Result};
use crate::files;
use crate::git::{TreeId, Workspace};
use crate::lab::setup::{self, SetupRecord, worktrees_folder};
use crate::lab::{self, unseen};
use crate::project::SPEC;
use crate::reconcile::fact::WorkspaceFact;
use crate::reconcile::state::{Stage, Worktree};

/// Where the worktree is or will be. One that this task had before is taken over with its files.
pub fn find_room(cx: &Context, branch: &str, earlier: Option<&Path>) -> Result<(PathBuf, Stage)> {
    let git = &cx.git;
    let top =
        worktrees_folder(cx.project, git, &cx.desired.config.worktree)?.join(&cx.desired.task.name);
    if git.worktrees().open(&top)?.is_some() {
        return Ok((top, Stage::CheckedOut));
    }
    // Looking through all checkouts is slow in a large fleet, and none can have a branch that does not exist.
    let may_be_held = earlier.is_some() || git.branches().tip(branch)?.is_some();
    if may_be_held
        && let Some(holder) = git.worktrees().checkout_of(branch)?
        && holder != top
    {
        let was_ours = Some(&*holder) == earlier && holder != git.top;
        if was_ours && !holder.exists() {
            git.worktrees().remove(&holder)?;
        } else if was_ours && git.worktrees().open(&holder)?.is_some() {
            return Ok((holder, Stage::CheckedOut));
        } else {
            return Err(Error::environment(format!(
                "the branch `{branch}` is checked out in {}",
                holder.display()
            ))
            .remedy(
                "switch that checkout to another branch, or run the task there with --in-place",
            ));
        }
    }
    if files::has_entries(&top)? {
        let aside = move_aside(&top)?;
        let top = top.display();
        cx.control.warn(format!(
            "{top} was no working worktree; its files are now in {aside}"
        ));
    }
    Ok((top, Stage::Planned))
}

/// Moves a folder whose files must not be lost out of the way. Returns where it is now.
pub fn move_aside(top: &Path) -> Result<String> {
    let now = jiff::Timestamp::now().as_second();
    let aside = format!("{}.kept-{now}", top.display());
    std::fs::rename(top, &aside).doing("move", top)?;
    Ok(aside)
}

pub fn find_worktree(cx: &Context) -> Result<WorkspaceFact> {
    let worktree = cx.worktree()?;
    if cx.git.worktrees().repair(&worktree.top)?.is_some() {
        return Ok(WorkspaceFact::WorktreeFound {
            top: worktree.top.clone(),
            stage: worktree.stage,
        });
    }
    cx.control
        .note("the worktree is gone; making it again from the last saved tree");
    let (top, stage) = find_room(cx, &worktree.branch, Some(&worktree.top))?;
    Ok(WorkspaceFact::WorktreeFound { top, stage })
}

pub fn check_out(cx: &Context, restores_branch: bool) -> Result<WorkspaceFact> {
    let worktree = cx.worktree()?;
    let Worktree { top, branch, .. } = worktree;
    let known = &cx.state.seen.head;
    let head = match cx.git.branches().tip(branch)? {
        Some(tip) if !restores_branch => tip,
        _ => known.clone(),
    };
    files::remove(&Workspace::evidence_dir(&cx.project.runtime(), top))?;
    let has_all_tasks = cx.desired.config.worktree.has_all_tasks;
    let git = cx.git.worktrees().add(top, &head, has_all_tasks)?;
    git.worktrees()
        .attach(branch, &head)
        .map_err(|error| match error.remedy {
            Some(_) => error,
            None => error
                .remedy("if another branch is in the way, set `branch` in task.json to a new name"),
        })?;
    if let Some(snapshot) = &cx.state.history.snapshot
        && head == *known
    {
        if git.trees().has(&snapshot.tree)? {
            git.worktrees().check_out_tree(&snapshot.tree)?;
            git.run(&["read-tree", "--reset", &head])?;
        } else {
            cx.control.warn("the last saved tree is no longer in the repository; the worktree has only the branch");
        }
    }
    cx.control.note(format!(
        "worktree {} on {branch}, from {} at {}",
        top.display(),
        worktree.base,
        worktree.point.commit.short()
    ));
    Ok(WorkspaceFact::CheckedOut { head })
}

pub fn set_up(cx: &Context, is_repeat: bool) -> Result<WorkspaceFact> {
    let worktree = cx.worktree()?;
    let settings = &cx.desired.config.worktree;
    // `copy` may have gained paths since the task began, and those are never committed either.
    let mut local = worktree.local.clone();
    for path in setup::local_paths(&cx.git, settings, &worktree.point.tree)? {
        if !local.contains(&path) {
            local.push(path);
        }
    }
    let git = cx.git.worktrees().open(&worktree.top)?;
    let git = git.ok_or_else(no_workspace)?;
    let point = Some(worktree.point.tree.clone());
    let workspace = Workspace::new(git, point, &local, &cx.project.runtime());
    cx.project.claim(&workspace.git.dir())?;
    let mut spec_seed = worktree.spec_seed.clone();
    if is_repeat {
        cx.control
            .note("set-up runs again: its commands or a dependency manifest changed");
        unseen::look(&workspace, cx.scan()?)?;
        lab::forget_all(&workspace.evidence)?;
    } else {
        spec_seed = copy_specs(cx, worktree, &workspace)?;
    }
    setup::copy_local_files(cx.project, &local, &workspace, cx.control)?;
    if !is_repeat {
        setup::run_checkout_hook(cx.project, settings, &workspace, cx.control)?;
    }
    let mut record = SetupRecord {
        commands: settings.digest(),
        tree: worktree.point.tree.clone(),
    };
    let mut failure = None;
    if !settings.post_create.is_empty() {
        let scan = workspace.scan()?;
        let ran = setup::run_commands(
            cx.project, settings, &workspace, scan, is_repeat, cx.control,
        )?;
        record.tree = ran.scan.tree;
        failure = ran.failure;
    }
    match &failure {
        Some(failure) if is_repeat => cx.control.warn(failure.failure()),
        Some(failure) => return Err(setup::error(failure)),
        None => {}
    }
    unseen::note_set_up(&workspace)?;
    warn_of_uncommitted_scripts(cx, worktree)?;
    Ok(WorkspaceFact::SetUp {
        spec_seed,
        record,
        local,
        failure,
    })
}

/// Brings in the specs if the base does not track them, and returns their tree.
fn copy_specs(cx: &Context, worktree: &Worktree, workspace: &Workspace) -> Result<Option<TreeId>> {
    let git = &workspace.git;
    // Through a link, the worktree has the user's very specs.
    let is_shared = git.dir().join(".trellis").is_symlink();
    if is_shared || !worktree.local.iter().any(|path| path == SPEC) {
        return Ok(None);
    }
    let source = cx.project.root.join(SPEC);
    let copy = git.dir().join(SPEC);
    if source.is_dir() && !copy.exists() {
        files::copy(&source, &copy)?;
        let seed = git.index().tree_of_folder(SPEC)?;
        // In a worktree made anew, the edits that were saved from the last one come back, if they still fit.
        let patch = cx.store.spec_patch_file();
        if patch.exists() {
            let _applied = git.try_run(&["apply".as_ref(), patch.as_os_str()])?;
        }
        return Ok(Some(seed));
    }
    let is_linked = cx.project.root.join(".trellis").is_symlink();
    let checkout = if is_linked { git } else { &cx.git };
    checkout.index().tree_of_folder(SPEC).map(Some)
}

fn warn_of_uncommitted_scripts(cx: &Context, worktree: &Worktree) -> Result<()> {
    let gates = &cx.desired.config.gates;
    for script in gates.iter().flat_map(|gate| Shape::of(&gate.run).scripts) {
        let mut copied = worktree.local.iter();
        let is_copied = copied.any(|path| Path::new(&script).starts_with(path));
        let file = cx.project.root.join(&script);
        if is_copied || file.is_symlink() || !file.is_file() {
            continue;
        }
        let here = cx
            .git
            .run(&["hash-object", "--", &format!("{}{script}", cx.git.prefix)])?;
        if Some(here) != cx.git.trees().object_at(&worktree.point.tree, &script)? {
            cx.control.warn(format!(
    "a gate runs {script}, which is not committed on {} as it is here; the worktree has only what is committed",
    worktree.base
));
        }
    }
    Ok(())
}
