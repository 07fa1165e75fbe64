//! File events, reduced to what they may have changed.
//!
//! Directories are watched rather than files, which survives an editor's atomic save. Each costs one inotify watch.

use std::path::{Path, PathBuf};

use notify::{EventKind, RecursiveMode, Watcher};

use crate::config::PROJECT_FILES;
use crate::error::{Error, Result};
use crate::files;
use crate::git::Git;
use crate::project::Project;
use crate::reconcile::TaskStore;

/// A change on disk, by what it may concern.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FileEvent {
    /// The configuration, or something that events cannot be trusted about.
    Everything,
    Task(String),
    /// A one-shot command has changed this task's state.
    Steered(String),
    /// This ref has moved.
    Branch(String),
}

/// Watches the project's files and refs for as long as it lives.
pub struct Files {
    watcher: notify::RecommendedWatcher,
    project: Project,
    configuration: Vec<Option<Vec<u8>>>,
    followed: std::collections::HashSet<String>,
    /// The rest of the system's watches are left to editors. Tasks past this are noticed by the resync.
    most_followed: usize,
}

impl Files {
    pub fn watch(project: &Project, send: impl Fn(FileEvent) + Send + 'static) -> Result<Self> {
        let refs = Git::open(&project.root)?.common_dir.join("refs");
        let tasks = project.path("tasks");
        let wake = TaskStore::wake_dir(project);
        let settings = project.path("");
        let ref_root = refs.clone();
        let classify = move |path: &PathBuf| {
            let first = |root: &Path| {
                let name = path.strip_prefix(root).ok()?.iter().next()?;
                name.to_str().map(str::to_owned)
            };
            let kind = path.extension().unwrap_or_default();
            match (first(&tasks), first(&wake), path.strip_prefix(&ref_root)) {
                _ if kind == "tmp" || kind == "lock" => None,
                (Some(name), ..) => {
                    (name != "archive" && !name.starts_with('.')).then_some(FileEvent::Task(name))
                }
                (_, Some(name), _) => Some(FileEvent::Steered(name)),
                (.., Ok(name)) => Some(FileEvent::Branch(name.to_string_lossy().into_owned())),
                _ => (first(&settings).as_deref() != Some(".runtime"))
                    .then_some(FileEvent::Everything),
            }
        };
        let on_event = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if matches!(event.kind, EventKind::Access(_)) => {}
            Ok(event) if !event.need_rescan() => {
                for change in event.paths.iter().filter_map(&classify) {
                    send(change);
                }
            }
            _ => send(FileEvent::Everything),
        };
        let mut watcher = notify::recommended_watcher(on_event)
            .map_err(|error| Error::environment(format!("cannot watch files: {error}")))?;
        project.create_runtime()?;
        files::create_dir(&TaskStore::wake_dir(project))?;
        // With no remote, or with reftables, these may not exist; polling then finds the merge.
        for kind in ["heads", "remotes"] {
            let _ = watcher.watch(&refs.join(kind), RecursiveMode::Recursive);
        }
        let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")
            .ok()
            .and_then(|limit| limit.trim().parse::<usize>().ok());

        let mut files = Self {
            watcher,
            project: project.clone(),
            configuration: Vec::new(),
            followed: Default::default(),
            most_followed: limit.map_or(usize::MAX, |limit| limit / 2),
        };
        files.configuration_changed();
        Ok(files)
    }

    /// Also renews the top watches, since a branch switch may have replaced those directories.
    pub fn configuration_changed(&mut self) -> bool {
        for dir in [
            self.project.root.join(".trellis"),
            self.project.path("tasks"),
            TaskStore::wake_dir(&self.project),
        ] {
            let _ = self.watcher.watch(&dir, RecursiveMode::NonRecursive);
        }
        let names = PROJECT_FILES.into_iter().chain([".trellis/.developer"]);
        let now: Vec<_> = names
            .map(|name| std::fs::read(self.project.root.join(name)).ok())
            .collect();
        std::mem::replace(&mut self.configuration, now) != self.configuration
    }

    /// Watches a task's directory, anew if it was replaced.
    pub fn follow(&mut self, dir: &Path) {
        let name = files::name(dir);
        self.followed.remove(&name);
        if self.followed.len() < self.most_followed
            && self.watcher.watch(dir, RecursiveMode::NonRecursive).is_ok()
        {
            self.followed.insert(name);
        }
    }
}
