//! Lends worktrees in which gates run on something other than a task's workspace.
//!
//! They are kept and lent again, so that set-up and build caches are paid for once. A borrower gets the files of its
//! commit, build caches, and the dependencies that set-up installed, as long as no manifest differs and nobody has
//! touched them. All else that an earlier borrower left is removed first.
//!
//! Code that was broken on purpose may spoil the caches that stay. So a worktree that has held some is only ever lent
//! for more of the same.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::isolation::BUILD_FOLDER;
use super::result::GateResult;
use super::setup::{self, SetupRecord, worktrees_folder};
use crate::change::artifacts::{changed_since, is_build_cache, is_cache, is_installed};
use crate::config::WorktreeSetup;
use crate::error::{Doing, Result};
use crate::files;
use crate::git::{CommitId, Git, Workspace};
use crate::process::{Control, Footprint, sweep};
use crate::project::Project;

const PREFIX: &str = "_scratch-";
/// In git's record of a worktree, which no gate can write: it has held code that was broken on purpose.
const HAS_HELD_FAULTS: &str = "trellis-faults";
const INSTALLED: &str = "trellis-installed.json";

/// Where scratch worktrees come from, and how they are set up.
pub struct Scratch<'a> {
    pub project: &'a Project,
    pub git: &'a Git,

    pub setup: &'a WorktreeSetup,
    pub control: &'a Control,
    /// Where they are kept, if not beside the tasks' worktrees.
    pub folder: Option<&'a Path>,
}

/// What a borrower says whose code was broken on purpose.
pub struct Faults {
    /// The code without them. Set-up needs the network, and so installs from this.
    pub intact: CommitId,
    /// Whatever set-up has to repeat on the broken code is sealed in.
    pub is_sealed: bool,
}

/// What set-up left in a kept worktree.
#[derive(Serialize, Deserialize)]
struct Installed {
    record: SetupRecord,
    /// From the top. A lock file that is not committed is among them.
    dependency_folders: Vec<PathBuf>,
    /// The commands that have to run for each borrower, by their place, each with why.
    repeats: BTreeMap<usize, String>,
    at: SystemTime,
    peak: Footprint,
}

impl Scratch<'_> {
    /// Calls `work` on a checkout of `commit` that is set up. The inner error is the set-up command that failed.
    pub fn lend<T>(
        &self,
        commit: &CommitId,
        faults: Option<&Faults>,
        work: impl FnOnce(&Workspace) -> Result<T>,
    ) -> Result<Result<T, Box<GateResult>>> {
        let (path, mut lock) = self.free_slot(faults.is_some())?;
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
        let failure = match faults {
            Some(faults) => self.fit_out_for_faults(&workspace, commit, faults)?,
            None => self.fit_out(&workspace, self.installed(&workspace)?)?,
        };
        let outcome = match failure {
            Some(failure) => Err(failure),
            None => Ok(work(&workspace)?),
        };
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

    /// A worktree that nobody has borrowed, or the place for a new one.
    fn free_slot(&self, is_for_faults: bool) -> Result<(PathBuf, File)> {
        let folder = self.home()?;
        let mut second_choice = None;
        let mut number = 0;
        loop {
            number += 1;
            let path = folder.join(format!("{PREFIX}{number}"));
            let Some(lock) = self.try_lock(&path)? else {
                continue;
            };
            match self.git.worktrees().open(&path)? {
                None => return Ok(second_choice.unwrap_or((path, lock))),
                Some(git) if git.git_dir.join(HAS_HELD_FAULTS).exists() == is_for_faults => {
                    return Ok((path, lock));
                }
                Some(_) if is_for_faults => second_choice = Some((path, lock)),
                Some(_) => {}
            }
        }
    }

    fn check_out(&self, path: &Path, commit: &CommitId, was_abandoned: bool) -> Result<Git> {
        if let Some(git) = self.git.worktrees().open(path)? {
            if was_abandoned {
                git.worktrees().clear_stale_locks()?;
            }
            // It holds nothing of value, so one that is broken is simply made anew.
            if !git.worktrees().is_sparse()? && git.worktrees().switch_to(commit).is_ok() {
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

    /// What set-up has installed in `workspace`, if that is still right for its files.
    fn installed(&self, workspace: &Workspace) -> Result<Option<Installed>> {
        let git = &workspace.git;
        let Some(known) = files::read_cache::<Installed>(&git.git_dir.join(INSTALLED)) else {
            return Ok(None);
        };
        let tree = workspace.point.clone().unwrap_or_default();
        let is_touched = |folder: &PathBuf| {
            let folder = git.top.join(folder);
            !folder.exists() || changed_since(&folder, known.at).next().is_some()
        };
        let holds = known.record.holds_for(git, self.setup, &tree)?
            && !known.dependency_folders.iter().any(is_touched);
        Ok(holds.then_some(known))
    }

    /// Fits out a checkout of `commit`, so that no command runs the broken code with more rights than its gates have.
    fn fit_out_for_faults(
        &self,
        workspace: &Workspace,
        commit: &CommitId,
        faults: &Faults,
    ) -> Result<Option<Box<GateResult>>> {
        let git = &workspace.git;
        files::write_log(&git.git_dir.join(HAS_HELD_FAULTS), "")?;
        let mut installed = self.installed(workspace)?;
        if installed.is_none() && !self.setup.post_create.is_empty() {
            git.worktrees().switch_to(&faults.intact)?;
            let intact = self.workspace(git.clone(), &faults.intact)?;
            if let Some(failure) = self.fit_out(&intact, None)? {
                return Ok(Some(failure));
            }
            git.worktrees().switch_to(commit)?;
            installed = self.installed(workspace)?;
        }
        let mut setup = self.setup.clone();
        setup.sandbox.is_sealed = faults.is_sealed;
        let peak = installed.as_ref().map(|known| known.peak);
        setup.bounds = peak.unwrap_or_default().with_headroom();
        Scratch {
            setup: &setup,
            ..*self
        }
        .fit_out(workspace, installed)
    }

    /// Clears away what earlier borrowers left, and runs those commands of set-up whose work is not `installed`.
    fn fit_out(
        &self,
        workspace: &Workspace,
        installed: Option<Installed>,
    ) -> Result<Option<Box<GateResult>>> {
        let git = &workspace.git;
        let tree = workspace.point.clone().unwrap_or_default();
        let record_file = git.git_dir.join(INSTALLED);
        for entry in git.index().untracked_entries()? {
            let is_kept = installed
                .as_ref()
                .is_some_and(|known| known.dependency_folders.contains(&entry));
            if !is_kept && !is_build_cache(&git.top.join(&entry)) {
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
        let mut peak = installed
            .as_ref()
            .map(|known| known.peak)
            .unwrap_or_default();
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
            peak = peak.max(ran.peak);
            match (ran.failure, &installed) {
                (None, _) => {}
                (Some(failure), None) => return Ok(Some(failure)),
                // The faults are the likely cause, and what is installed still serves the next borrower.
                (Some(failure), Some(known)) if self.setup.bounds != Footprint::UNBOUNDED => {
                    files::write_cache(&record_file, known)?;
                    return Ok(Some(failure));
                }
                // What was kept may be in its way.
                (Some(_), Some(_)) => return self.fit_out(workspace, None),
            }
            let mut made = git.index().untracked_entries()?;
            dependency_folders.extend(
                made.extract_if(.., |entry| is_installed(&git.top.join(entry)))
                    .filter(|entry| !before.contains(entry)),
            );
            made.retain(|entry| {
                !is_cache(&git.top.join(entry))
                    && !git.top.join(entry).starts_with(git.dir().join(".trellis"))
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
                .map(|entry| entry.display().to_string());
            built = built.or(file.or(ran.rewrote_code.then(|| "tracked files".to_owned())));
            let folder = made
                .iter()
                .find(|entry| !before.contains(entry))
                .map(|entry| entry.display().to_string());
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
            peak,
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
