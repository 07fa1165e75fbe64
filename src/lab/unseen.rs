//! Notices what a task's worktree has and a fresh checkout of its commit would not, or the other way round.
//!
//! Gates can lean on such things: an ignored file that an agent wrote, an empty folder, what an earlier round has
//! built, or line ends that git will change. What set-up makes is no such thing, since every checkout gets it. The first
//! that is found is kept for the worktree's life, and has the gates run in a fresh checkout before anything is delivered.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::change::artifacts::{changed_since, is_cache, is_dependency_folder};
use crate::config::Defaults;
use crate::error::Result;
use crate::files;
use crate::git::{Scan, TreeId, Workspace};

const MOST_WRITTEN: usize = 1000;

/// If this is lost, every ignored file counts as changed. Paths are absolute.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Record {
    /// When gates or set-up last ended.
    checked: Option<SystemTime>,
    /// When set-up last ended.
    set_up: Option<SystemTime>,
    /// The files and whole folders that git did not track at `checked`.
    untracked: Option<BTreeSet<PathBuf>>,
    /// The first difference that was found, as a clause.
    changed: Option<String>,
    /// Ignored files that the gates write themselves, such as a log. What an agent leaves in them is no edit.
    of_gates: BTreeSet<PathBuf>,
}

impl Record {
    fn of(workspace: &Workspace) -> Self {
        files::read_cache(&workspace.evidence.join("ignored.json")).unwrap_or_default()
    }

    fn save(&self, workspace: &Workspace) -> Result<()> {
        files::write_cache(&workspace.evidence.join("ignored.json"), self)
    }

    /// Takes the workspace as it is now for accounted for.
    fn accept(mut self, workspace: &Workspace, untracked: BTreeSet<PathBuf>) -> Result<()> {
        self.checked = Some(files::touch(&workspace.evidence.join("gates-ended"))?);
        self.untracked = Some(untracked);
        self.save(workspace)
    }
}

/// How the workspace, which began on `point` and is now as `scan` shows it, differs from a fresh checkout, if it does.
pub fn difference(workspace: &Workspace, scan: &Scan, point: &TreeId) -> Result<Option<String>> {
    let changes = workspace.git.trees().changes(point, &scan.tree)?;
    // These say which files a checkout has, and with which line ends. They have no say over the files that are there already.
    let is_rule = |path: &String| {
        matches!(
            path.rsplit('/').next(),
            Some(".gitignore" | ".gitattributes")
        )
    };
    let rule = changes.iter().map(|file| file.path.clone()).find(is_rule);
    if let Some(path) = rule.or(scan.unrecorded_repositories().next()) {
        return Ok(Some(format!("{path} has changed")));
    }
    let deleted = changes.iter().filter(|file| file.kind == 'D');
    let mut emptied =
        BTreeSet::from_iter(deleted.flat_map(|file| Path::new(&file.path).ancestors().skip(1)));
    emptied
        .retain(|folder| folder.file_name().is_some() && workspace.git.top.join(folder).is_dir());
    if !emptied.is_empty() {
        for (path, _) in workspace.git.trees().files(&scan.tree)? {
            Path::new(&path)
                .ancestors()
                .for_each(|folder| _ = emptied.remove(folder));
        }
    }
    let emptied = emptied.first().map(|folder| {
        format!(
            "git cannot hold the empty folder {}",
            shown(workspace, folder)
        )
    });
    Ok(emptied.or(Record::of(workspace).changed))
}

/// The first snapshot of a test that git ignores, and that would otherwise be delivered.
pub fn ignored_snapshot(workspace: &Workspace, scan: &Scan) -> Result<Option<String>> {
    let snapshots = &Defaults::get()?.snapshots;
    // Git names an ignored folder, and not its files. Only a folder that is for snapshots is looked into.
    let is_snapshot = |path: &Path| snapshots.matches(&shown(workspace, path));
    let roots = ignored(workspace, scan)
        .filter(|root| is_snapshot(root) || is_snapshot(&root.join("a.snap")));
    let mut files = roots.flat_map(|root| changed_since(&root, SystemTime::UNIX_EPOCH));
    Ok(files.next().map(|path| shown(workspace, &path)))
}

/// Removes Python's bytecode of each file that has been written since. Python itself goes by the second and the size.
pub(super) fn remove_stale_bytecode(workspace: &Workspace, scan: &Scan) -> Result<()> {
    let written = |path: &Path| Some(files::changed_at(&path.metadata().ok()?));
    for folder in scan.untracked_folders_named("__pycache__") {
        for compiled in files::list(&workspace.git.top.join(folder)) {
            let name = files::name(&compiled);
            let source =
                folder.with_file_name(format!("{}.py", name.split('.').next().unwrap_or_default()));
            if written(&workspace.git.top.join(source)) >= written(&compiled) {
                files::remove(&compiled)?;
            }
        }
    }
    Ok(())
}

/// To be called before gates or set-up run. Returns whether something unseen has changed since they last did.
pub fn look(workspace: &Workspace, scan: &Scan) -> Result<bool> {
    let mut record = Record::of(workspace);
    let since = record.checked.unwrap_or(SystemTime::UNIX_EPOCH);
    let is_edit = |path: &PathBuf| !record.of_gates.contains(path);
    let edited =
        ignored(workspace, scan).find_map(|root| changed_since(&root, since).find(is_edit));
    let mut found =
        edited.map(|path| format!("the git-ignored {} has changed", shown(workspace, &path)));
    if let (None, Some(before)) = (&found, &record.untracked) {
        let now = untracked(workspace)?;
        let has_no_change =
            |path: &&PathBuf| path.is_dir() && changed_since(path, since).next().is_none();
        let made = now.difference(before).find(has_no_change);
        let gone = before
            .difference(&now)
            .find(|path| path.symlink_metadata().is_err());
        let made = made.map(|path| {
            format!(
                "git cannot hold the empty folder {}",
                shown(workspace, path)
            )
        });
        found = made
            .or(gone.map(|path| format!("the untracked {} was removed", shown(workspace, path))));
    }
    let has_changed = found.is_some();
    if record.changed.is_none() && has_changed {
        record.changed = found;
        record.save(workspace)?;
    }
    Ok(has_changed)
}

/// To be called after set-up has run.
pub fn note_set_up(workspace: &Workspace) -> Result<()> {
    let record = Record {
        set_up: Some(files::touch(&workspace.evidence.join("set-up-ended"))?),
        ..Record::of(workspace)
    };
    record.accept(workspace, untracked(workspace)?)
}

/// To be called after gates have run, which began at `started` and left the workspace as `scan` shows it.
pub fn note_gates(workspace: &Workspace, scan: &Scan, started: SystemTime) -> Result<()> {
    let mut record = Record::of(workspace);
    let roots = ignored(workspace, scan).filter(|root| !is_dependency_folder(root));
    let written = roots.flat_map(|root| changed_since(&root, started));
    let room = MOST_WRITTEN.saturating_sub(record.of_gates.len());
    // Built code is not among them: a build that goes by times would keep an agent's edit to that.
    let data = written.filter(|path| is_database(path) || is_log(path));
    record.of_gates.extend(data.take(room));
    let untracked = untracked(workspace)?;
    if record.changed.is_none() {
        let left = record
            .set_up
            .and_then(|set_up| left_over(&untracked, set_up, started));
        record.changed = match left {
            Some(path) => Some(format!(
                "{} is left from an earlier run",
                shown(workspace, &path)
            )),
            None => scan
                .first_to_differ_in_a_checkout(workspace)?
                .map(|path| format!("git checks {path} out with other line ends, content or mode")),
        };
    }
    record.accept(workspace, untracked)
}

/// A file that was made after set-up, and that the run which began at `started` has not made anew.
fn left_over(
    untracked: &BTreeSet<PathBuf>,
    set_up: SystemTime,
    started: SystemTime,
) -> Option<PathBuf> {
    let is_old = |path: &PathBuf| {
        let Ok(file) = path.symlink_metadata() else {
            return false;
        };
        // A database that is written again still has its old tables.
        let born = file.created().ok().filter(|_| is_database(path));
        !is_log(path) && born.unwrap_or(files::changed_at(&file)) < started
    };
    let roots = untracked.iter().filter(|root| !is_dependency_folder(root));
    roots
        .flat_map(|root| changed_since(root, set_up))
        .find(is_old)
}

fn ignored(workspace: &Workspace, scan: &Scan) -> impl Iterator<Item = PathBuf> {
    let ours = workspace.git.dir().join(".trellis");
    // A cache that has its own `.gitignore`, as pytest's has, is listed file by file.
    let is_in_cache = |path: &&Path| {
        path.ancestors()
            .skip(1)
            .any(|folder| folder.file_name().is_some() && is_cache(&workspace.git.top.join(folder)))
    };
    let roots = scan
        .ignored()
        .filter(move |path| !is_in_cache(path))
        .map(|path| workspace.git.top.join(path));
    roots.filter(move |root| !root.starts_with(&ours))
}

fn untracked(workspace: &Workspace) -> Result<BTreeSet<PathBuf>> {
    let git = &workspace.git;
    let entries = git.index().untracked_entries()?.into_iter();
    let entries = entries.map(|entry| git.top.join(entry));
    let ours = git.dir().join(".trellis");
    Ok(entries
        .filter(|path| !is_cache(path) && !path.starts_with(&ours))
        .collect())
}

fn shown(workspace: &Workspace, path: &Path) -> String {
    let path = path.strip_prefix(&workspace.git.top).unwrap_or(path);
    crate::text::one_line(&path.to_string_lossy(), 200)
}

fn is_database(path: &Path) -> bool {
    let name = files::name(path).to_lowercase();
    [".db", ".sqlite", ".duckdb", ".rdb"]
        .iter()
        .any(|kind| name.contains(kind))
}

fn is_log(path: &Path) -> bool {
    let name = files::name(path).to_lowercase();
    [".log", ".pid"].iter().any(|kind| name.contains(kind))
}
