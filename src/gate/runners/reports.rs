//! Finds the report files that a run wrote, and none of an earlier one.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::{DirEntry, WalkDir};

use crate::config::Patterns;
use crate::files;

/// Long enough for a file system that counts in seconds.
const TICK_WAITS: usize = 1100;

/// The time by the clock that files get, which is coarse. `is_exact` waits for its next tick, so that no file that
/// exists already is as new.
pub fn now(folder: &Path, is_exact: bool) -> Option<SystemTime> {
    let read = || {
        let file = tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile());
        file.ok()?.metadata().ok()?.modified().ok()
    };
    let first = read()?;
    for _ in 0..if is_exact { TICK_WAITS } else { 0 } {
        match read()? {
            later if later > first => return Some(later),
            _ => std::thread::sleep(Duration::from_millis(1)),
        }
    }
    Some(first)
}

/// The files of a gate's `report`. Only the folders that the globs name are searched.
pub fn matching(dir: &Path, globs: &Patterns, since: SystemTime) -> Vec<(PathBuf, SystemTime)> {
    let mut found = Vec::new();
    for glob in &globs.written {
        let parts = glob.split('/').filter(|part| !part.is_empty());
        let fixed = parts.take_while(|part| !part.contains(['*', '?', '[', '{', '\\']));
        let start = fixed.fold(dir.to_owned(), |path, part| path.join(part));
        found.extend(written_below(dir, &start, since, |path| {
            globs.matches(path)
        }));
    }
    found.sort_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
    found.dedup();
    found
}

/// The files at or below `start` whose paths from `dir` are wanted, each with when it was written, the oldest first.
fn written_below(
    dir: &Path,
    start: &Path,
    since: SystemTime,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<(PathBuf, SystemTime)> {
    let written = |entry: DirEntry| {
        is_wanted(entry.path().strip_prefix(dir).ok()?.to_str()?).then_some(())?;
        let metadata = entry.path().metadata().ok()?;
        // A date in the future makes no file new, and neither does a move.
        let at = metadata.modified().ok()?.min(files::changed_at(&metadata));
        (metadata.is_file() && at >= since).then(|| (entry.into_path(), at))
    };
    let entries = WalkDir::new(start).into_iter();
    let entries = entries.filter_entry(|entry| entry.depth() == 0 || !is_foreign(entry));
    let mut found: Vec<_> = entries.flatten().filter_map(written).collect();
    found.sort_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
    found
}

/// Other tasks' worktrees may lie inside this one, and write reports at the same time.
fn is_foreign(entry: &DirEntry) -> bool {
    let is_worktree = || {
        let link = entry.path().join(".git");
        let link = link.is_file().then(|| files::read_start(&link, 4096).ok());
        String::from_utf8_lossy(&link.flatten().unwrap_or_default())
            .rsplit('/')
            .nth(1)
            .is_some_and(|folder| folder == "worktrees")
    };
    let name = entry.file_name().to_str().unwrap_or_default();
    entry.file_type().is_dir()
        && (matches!(name, ".git" | ".trellis" | "node_modules") || is_worktree())
}
