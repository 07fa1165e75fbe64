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
        && let Some(holder) = git
            .worktrees()
            .checkout_of(branch)?
            .filter(|holder| *holder != top)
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
        let aside = PathBuf::from(format!(
            "{}.kept-{}",
            top.display(),
            jiff::Timestamp::now().as_second()
        ));
        std::fs::rename(&top, &aside).doing("move", &top)?;
        cx.control.warn(format!(
            "{} was no working worktree; its files are now in {}",
            top.display(),
            aside.display()
        ));
    }
    Ok((top, Stage::Planned))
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
    let Worktree {
        top,
        branch,
        base,
        point,
        ..
    } = cx.worktree()?;
    let known = &cx.state.seen.head;
    let head = match cx.git.branches().tip(branch)? {
        Some(tip) if !restores_branch => tip,
        _ => known.clone(),
    };
    files::remove(&Workspace::evidence_dir(&cx.project.runtime(), top))?;
    let git = cx
        .git
        .worktrees()
        .add(top, &head, cx.desired.config.worktree.has_all_tasks)?;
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
        "worktree {} on {branch}, from {base} at {}",
        top.display(),
        point.commit.short()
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
    let git = cx
        .git
        .worktrees()
        .open(&worktree.top)?
        .ok_or_else(no_workspace)?;
    let workspace = Workspace::new(
        git,
        Some(worktree.point.tree.clone()),
        &local,
        &cx.project.runtime(),
    );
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
        setup::run_checkout_hook(
            cx.project,
            &cx.desired.config.worktree,
            &workspace,
            cx.control,
        )?;
    }
    let mut record = SetupRecord {
        commands: settings.digest(),
        tree: worktree.point.tree.clone(),
    };
    let mut failure = None;
    if !settings.post_create.is_empty() {
        let ran = setup::run_commands(
            cx.project,
            settings,
            &workspace,
            workspace.scan()?,
            is_repeat,
            cx.control,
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
    // Through a link, the worktree has the user's very specs.
    let is_shared = workspace.git.dir().join(".trellis").is_symlink();
    if is_shared || !worktree.local.iter().any(|path| path == SPEC) {
        return Ok(None);
    }
    let source = cx.project.root.join(SPEC);
    let copy = workspace.git.dir().join(SPEC);
    let mut seed = None;
    if source.is_dir() && !copy.exists() {
        files::copy(&source, &copy)?;
        seed = Some(workspace.git.index().tree_of_folder(SPEC)?);
        // In a worktree made anew, the edits that were saved from the last one come back, if they still fit.
        let patch = cx.store.spec_patch_file();
        if patch.exists() {
            let _applied = workspace
                .git
                .try_run(&["apply".as_ref(), patch.as_os_str()])?;
        }
    }
    match seed {
        Some(seed) => Ok(Some(seed)),
        None if cx.project.root.join(".trellis").is_symlink() => {
            workspace.git.index().tree_of_folder(SPEC).map(Some)
        }
        None => cx.git.index().tree_of_folder(SPEC).map(Some),
    }
}

fn warn_of_uncommitted_scripts(cx: &Context, worktree: &Worktree) -> Result<()> {
    for script in cx
        .desired
        .config
        .gates
        .iter()
        .flat_map(|gate| Shape::of(&gate.run).scripts)
    {
        let is_copied = worktree
            .local
            .iter()
            .any(|path| Path::new(&script).starts_with(path));
        let file = cx.project.root.join(&script);
        if is_copied || file.is_symlink() || !file.is_file() {
            continue;
        }
        let here = cx
            .git
            .run(&["hash-object", "--", &format!("{}{script}", cx.git.prefix)])?;
        if Some(here) != cx.git.trees().object_at(&worktree.point.tree, &script)? {
            let problem = format!(
                "a gate runs {script}, which is not committed on {} as it is here",
                worktree.base
            );
            cx.control.warn(format!(
                "{problem}; the worktree has only what is committed"
            ));
        }
    }
    Ok(())
}
