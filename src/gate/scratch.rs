//! Lends worktrees in which gates run on something other than a task's workspace.
//!
//! They are kept and lent again, so that set-up and build caches are paid for once. A borrower gets the files of its
//! commit, build caches, and the dependencies that set-up installed, as long as no manifest differs and nobody has
//! touched them. All else that an earlier borrower left is removed first.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::artifacts::{changed_since, is_build_cache, is_cache, is_dependency_folder};
use super::isolation::BUILD_FOLDER;
use super::result::GateResult;
use super::setup::{self, SetupRecord, worktrees_folder};
use crate::config::WorktreeSetup;
use crate::error::{Doing, Result};
use crate::files;
use crate::git::{CommitId, Git, Workspace};
use crate::process::{Control, sweep};
use crate::project::Project;

const PREFIX: &str = "_scratch-";

/// Where scratch worktrees come from, and how they are set up.
pub struct Scratch<'a> {
    pub project: &'a Project,
    pub git: &'a Git,

    pub setup: &'a WorktreeSetup,
    pub control: &'a Control,
    /// Where they are kept, if not beside the tasks' worktrees.
    pub folder: Option<&'a Path>,
}

/// What set-up left in a kept worktree.
#[derive(Serialize, Deserialize)]
struct Installed {
    record: SetupRecord,
    /// From the top.
    dependency_folders: Vec<PathBuf>,
    /// The commands that have to run for each borrower, by their place, each with why.
    repeats: BTreeMap<usize, String>,
    at: SystemTime,
}

impl Scratch<'_> {
    /// Calls `work` on a checkout of `commit` that is set up. The inner error is the set-up command that failed.
    pub fn lend<T>(
        &self,
        commit: &CommitId,
        work: impl FnOnce(&Workspace) -> Result<T>,
    ) -> Result<Result<T, Box<GateResult>>> {
        let fit_out_and_work = |workspace: &Workspace| match self.fit_out(workspace)? {
            Some(failure) => Ok(Err(failure)),
            None => work(workspace).map(Ok),
        };
        let (path, mut lock) = self.free_slot()?;
        // The lock holds its borrower's marker until that is done, so that the processes of a killed one can be ended.
        let abandoned = std::io::read_to_string(&lock).doing("read", &path)?;
        if !abandoned.is_empty() {
            sweep::end_marked_in(&abandoned, &path)?;
        }
        lock.set_len(0)
            .and_then(|()| lock.write_all(self.control.marker().as_bytes()))
            .doing("lock", &path)?;
        let git = self.check_out(&path, commit, !abandoned.is_empty())?;
        let workspace = self.workspace(git, commit)?;
        let outcome = fit_out_and_work(&workspace)?;
        lock.set_len(0).doing("lock", &path)?;
        Ok(outcome)
    }

    /// Calls `work` on a new checkout of `commit` at `path`, with nothing set up in it, and removes that again.
    pub fn lend_bare<T>(
        &self,
        path: &Path,
        commit: &CommitId,
        work: impl FnOnce(&Workspace) -> Result<T>,
    ) -> Result<T> {
        let evidence = Workspace::evidence_dir(&self.project.create_runtime()?, path);
        files::remove(&evidence)?;
        let outcome = self
            .git
            .worktrees()
            .add(path, commit, self.setup.has_all_tasks)
            .and_then(|git| work(&self.workspace(git, commit)?));
        self.git.worktrees().remove(path)?;
        files::remove(&evidence)?;
        outcome
    }

    /// Removes the kept worktrees that nobody has borrowed, and returns where they were.
    pub fn remove_idle(&self, dry_run: bool) -> Result<Vec<PathBuf>> {
        let mut idle = Vec::new();
        for (path, _) in self.git.worktrees().list()? {
            if files::name(&path).starts_with(PREFIX)
                && path.parent() == Some(&self.home()?)
                && let Some(_lock) = self.try_lock(&path)?
            {
                if !dry_run {
                    self.git.worktrees().remove(&path)?;
                    files::remove(&Workspace::evidence_dir(&self.project.runtime(), &path))?;
                }
                idle.push(path);
            }
        }
        Ok(idle)
    }

    fn home(&self) -> Result<PathBuf> {
        match self.folder {
            Some(folder) => folder.canonicalize().doing("open", folder),
            None => worktrees_folder(self.project, self.git, self.setup),
        }
    }

    fn try_lock(&self, path: &Path) -> Result<Option<File>> {
        files::try_lock_once(&self.git.lock_file(&path.to_string_lossy()))
    }

    fn free_slot(&self) -> Result<(PathBuf, File)> {
        let folder = self.home()?;
        let mut number = 1;
        loop {
            let path = folder.join(format!("{PREFIX}{number}"));
            if let Some(lock) = self.try_lock(&path)? {
                return Ok((path, lock));
            }
            number += 1;
        }
    }

    fn check_out(&self, path: &Path, commit: &CommitId, was_abandoned: bool) -> Result<Git> {
        if let Some(git) = self.git.worktrees().open(path)? {
            if was_abandoned {
                git.worktrees().clear_stale_locks()?;
            }
            // It holds nothing of value, so one that is broken is simply made anew.
            if git.worktrees().switch_to(commit).is_ok() {
                return Ok(git);
            }
        }
        self.control.check()?;
        files::remove(&Workspace::evidence_dir(&self.project.runtime(), path))?;
        self.git
            .worktrees()
            .add(path, commit, self.setup.has_all_tasks)
    }

    fn workspace(&self, git: Git, commit: &CommitId) -> Result<Workspace> {
        let tree = git.trees().of(commit)?;
        let local = setup::local_paths(self.git, self.setup, &tree)?;
        Ok(Workspace::new(
            git,
            Some(tree),
            &local,
            &self.project.create_runtime()?,
        ))
    }

    /// Clears away what earlier borrowers left, and runs set-up unless what it installed is still right.
    fn fit_out(&self, workspace: &Workspace) -> Result<Option<Box<GateResult>>> {
        let git = &workspace.git;
        let tree = workspace.point.clone().unwrap_or_default();
        let record_file = git.git_dir.join("trellis-installed.json");
        let mut installed: Option<Installed> = files::read_cache(&record_file);
        if let Some(known) = &installed {
            let is_touched = |folder: &PathBuf| {
                let folder = git.top.join(folder);
                !folder.exists() || changed_since(&folder, known.at).next().is_some()
            };
            if !known.record.holds_for(git, self.setup, &tree)?
                || known.dependency_folders.iter().any(is_touched)
            {
                installed = None;
            }
        }
        for entry in git.index().untracked_entries()? {
            let is_installed = installed
                .as_ref()
                .is_some_and(|known| known.dependency_folders.contains(&entry));
            if !is_installed && !is_build_cache(&git.top.join(&entry)) {
                remove_except(&git.top.join(&entry), &git.dir().join(BUILD_FOLDER))?;
            }
        }
        files::create_dir(&git.dir())?;
        setup::copy_local_files(self.project, &workspace.local, workspace, self.control)?;
        setup::run_checkout_hook(self.project, self.setup, workspace, self.control)?;
        if self.setup.post_create.is_empty()
            || installed
                .as_ref()
                .is_some_and(|known| known.repeats.is_empty())
        {
            return Ok(None);
        }
        files::remove(&record_file)?;
        let mut dependency_folders = installed
            .as_ref()
            .map_or(Vec::new(), |known| known.dependency_folders.clone());
        let mut repeats = installed
            .as_ref()
            .map(|known| known.repeats.clone())
            .unwrap_or_default();
        let mut built = None;
        for (place, command) in self.setup.post_create.iter().enumerate() {
            match installed.as_ref().map(|known| known.repeats.get(&place)) {
                Some(None) => continue,
                Some(Some(why)) => self
                    .control
                    .note(format!("set-up is repeated, since {why}")),
                None => {}
            }
            let before = git.index().untracked_entries()?;
            let started = files::touch(&workspace.evidence.join("set-up-began"))?;
            let one = WorktreeSetup {
                post_create: vec![command.clone()],
                ..self.setup.clone()
            };
            let ran = setup::run_commands(
                self.project,
                &one,
                workspace,
                workspace.scan()?,
                false,
                self.control,
            )?;
            match ran.failure {
                // What was kept may be in its way. With the record gone, nothing is kept the second time.
                Some(_) if installed.is_some() => return self.fit_out(workspace),
                Some(failure) => return Ok(Some(failure)),
                None => {}
            }
            let mut made = git.index().untracked_entries()?;
            dependency_folders.extend(
                made.extract_if(.., |it| is_dependency_folder(&git.top.join(it)))
                    .filter(|it| !before.contains(it)),
            );
            made.retain(|it| {
                !is_cache(&git.top.join(it))
                    && !git.top.join(it).starts_with(git.dir().join(".trellis"))
            });
            let has_new_files = |entry: &&PathBuf| {
                let since = if before.contains(entry) {
                    started
                } else {
                    SystemTime::UNIX_EPOCH
                };
                changed_since(&git.top.join(entry), since).next().is_some()
            };
            // A file may be built from the code, and a later command may use it. An empty folder is neither.
            let file = made
                .iter()
                .find(has_new_files)
                .map(|it| it.display().to_string());
            built = built.or(file.or(ran.rewrote_code.then(|| "tracked files".to_owned())));
            let folder = made
                .iter()
                .find(|it| !before.contains(it))
                .map(|it| it.display().to_string());
            let why = built
                .clone()
                .or(folder)
                .map(|what| format!("it has to make {what} anew"));
            repeats.extend(why.map(|why| (place, why)));
        }
        let installed = Installed {
            repeats,
            record: SetupRecord {
                commands: self.setup.digest(),
                tree,
            },
            dependency_folders,
            at: SystemTime::now(),
        };
        files::write_cache(&record_file, &installed)?;
        Ok(None)
    }
}

/// Removes all that is at or below `path`, apart from `kept`.
fn remove_except(path: &Path, kept: &Path) -> Result<()> {
    if !kept.starts_with(path) || path.is_symlink() {
        return files::remove(path);
    }
    if path != kept {
        for entry in files::list(path) {
            remove_except(&entry, kept)?;
        }
    }
    Ok(())
}
