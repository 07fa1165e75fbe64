//! Finding task directories by what people type.

use std::cell::LazyCell;
use std::path::{Path, PathBuf};

use super::task::slug_of;
use super::{ContextKey, Current, Project, Task};
use crate::error::{Error, Result};
use crate::files;

impl Project {
    /// The directories of all tasks outside the archive, by name.
    pub fn task_dirs(&self) -> Vec<PathBuf> {
        let mut dirs = folders(&self.path("tasks"));
        dirs.retain(|dir| !dir.ends_with("archive"));
        dirs
    }

    pub fn archived_task_dirs(&self) -> Vec<PathBuf> {
        folders(&self.path("tasks/archive"))
            .iter()
            .flat_map(|month| folders(month))
            .collect()
    }

    /// Where a path in a task's directory is now that the task has been archived.
    pub(super) fn in_archive(&self, path: &Path) -> Option<PathBuf> {
        let within = path.strip_prefix(self.path("tasks")).ok()?;
        let months = files::list(&self.path("tasks/archive"));
        months
            .into_iter()
            .rev()
            .map(|month| month.join(within))
            .find(|path| path.exists())
    }

    /// The directory of exactly this name, in the archive or not.
    pub fn task_named(&self, name: &str) -> Option<PathBuf> {
        let dir = self.path("tasks").join(name);
        if dir.is_dir() {
            Some(dir)
        } else {
            self.in_archive(&dir)
        }
    }

    pub fn task(&self, argument: &str) -> Result<Task> {
        Task::load(self, &self.task_dir(argument)?)
    }

    /// Resolves a path, a directory name, or a unique slug or part of one.
    pub fn task_dir(&self, argument: &str) -> Result<PathBuf> {
        self.find_task(argument, true)
    }

    /// The fewest first words of its slug by which a person can name the task.
    pub fn short_name(&self, name: &str) -> String {
        let slug = slug_of(name);
        let ends = slug
            .match_indices('-')
            .map(|(end, _)| end)
            .filter(|end| *end >= 4)
            .chain([slug.len()]);
        let is_its = |short: &&str| self.task_dir(short).is_ok_and(|dir| dir.ends_with(name));
        ends.map(|end| &slug[..end])
            .find(is_its)
            .unwrap_or(name)
            .to_owned()
    }

    /// The task that a file names. The beginning of a name is not enough, since that could come to mean a later task.
    pub fn written_task_dir(&self, name: &str) -> Result<PathBuf> {
        self.find_task(name, false)
    }

    fn find_task(&self, argument: &str, may_be_beginning: bool) -> Result<PathBuf> {
        let argument = argument.replace('\\', "/");
        let argument = argument
            .trim_end_matches("/task.json")
            .trim_end_matches('/');
        let tasks = self.path("tasks");
        let is_task = |dir: &PathBuf| {
            let within = dir.strip_prefix(&tasks).unwrap_or(Path::new(""));
            let depth = if within.starts_with("archive") { 3 } else { 1 };
            dir.is_dir() && within.iter().count() == depth
        };
        let places =
            [tasks.join(argument), self.root.join(argument)].map(|dir| super::normalize(&dir));
        if let Some(dir) = places
            .into_iter()
            .chain(Path::new(argument).canonicalize())
            .find(is_task)
        {
            return Ok(as_spelt_on_disk(dir));
        }
        // A path still finds its task after that has moved into the archive.
        let name = argument
            .rsplit_once(".trellis/tasks/")
            .map_or(argument, |(_, name)| name);
        let active = self.task_dirs();
        let is_path = name != argument;
        let archived = LazyCell::new(|| self.archived_task_dirs());
        let mut found = None;
        // An active task comes before an archived one, unless that one fits better.
        for rules in [WHOLE, if is_path { &[] } else { LAST_WORDS }] {
            if found.is_none() {
                found = by_slug(&active, name, rules)?;
            }
            if found.is_none() {
                found = by_slug(&archived, name, rules)?;
            }
        }
        if found.is_none() && may_be_beginning && !is_path && !name.is_empty() {
            found = by_slug(&active, name, BEGINNINGS)?;
        }
        found.ok_or_else(|| {
            let names: Vec<String> = active.iter().map(|dir| files::name(dir)).collect();
            Error::input(format!("there is no task `{argument}` in .trellis/tasks"))
                .remedy("create one with `trellis task create \"A title\"`")
                .suggest(name, names.iter().map(|name| slug_of(name)))
        })
    }

    /// The task that a command with no TASK means: that of this worktree, the current one, or the only one.
    pub fn default_task_dir(&self) -> Result<PathBuf> {
        let active = self.task_dirs();
        if self.here != self.root
            && let Some(worktree) = super::checkout_around(&self.here)
            && let Some(dir) = active
                .iter()
                .find(|dir| dir.file_name() == worktree.file_name())
        {
            return Ok(dir.clone());
        }
        match (self.current(ContextKey::find(None).as_ref()), &active[..]) {
            (Current::Task { pointer, .. }, _) => self.task_dir(&pointer),
            (_, [only]) => Ok(only.clone()),
            (_, []) => Err(Error::input("there are no tasks")
                .remedy("create one with `trellis task create \"A title\"`")),
            _ => Err(Error::input("there is no current task")
                .remedy("name one; `trellis status` lists them")),
        }
    }
}

fn folders(parent: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(parent).into_iter().flatten().flatten();
    let visible = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let is_folder = |entry: &std::fs::DirEntry| {
        entry.file_type().is_ok_and(|kind| kind.is_dir()) || entry.path().is_dir()
    };
    let mut folders: Vec<PathBuf> = visible
        .filter(is_folder)
        .map(|entry| entry.path())
        .collect();
    folders.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    folders
}

/// Whether a directory's name fits what was typed.
type Rule = fn(&str, &str) -> bool;

const WHOLE: &[Rule] = &[
    |name, wanted| name == wanted,
    |name, wanted| slug_of(name) == wanted,
];
const LAST_WORDS: &[Rule] = &[|name, wanted| {
    name.strip_suffix(wanted)
        .is_some_and(|rest| rest.ends_with('-'))
}];
const BEGINNINGS: &[Rule] =
    &[|name, wanted| slug_of(name).starts_with(wanted) || name.starts_with(wanted)];

/// The one directory that `wanted` names by the first of `rules` that fits any.
fn by_slug(dirs: &[PathBuf], wanted: &str, rules: &[Rule]) -> Result<Option<PathBuf>> {
    let wanted = wanted.to_lowercase();
    for rule in rules {
        let fits = |dir: &&PathBuf| rule(&files::name(dir).to_lowercase(), &wanted);
        match &Vec::from_iter(dirs.iter().filter(fits))[..] {
            [] => {}
            [dir] => return Ok(Some(dir.to_path_buf())),
            several => {
                let names: Vec<String> = several.iter().map(|dir| files::name(dir)).collect();
                let error =
                    Error::input(format!("`{wanted}` could be any of: {}", names.join(", ")));
                return Err(error.remedy("give the whole directory name, or its path"));
            }
        }
    }
    Ok(None)
}

/// A Mac opens a folder under any spelling of its name, and a task's branch, trailer and claim are made from that name.
fn as_spelt_on_disk(dir: PathBuf) -> PathBuf {
    let real = dir
        .canonicalize()
        .map(|real| files::name(&real))
        .unwrap_or_default();
    if crate::text::folded(&real) == crate::text::folded(&files::name(&dir)) {
        dir.with_file_name(real)
    } else {
        dir
    }
}
