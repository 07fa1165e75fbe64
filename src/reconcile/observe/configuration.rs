//! The configuration as it is on disk now, which may be newer than what this command runs with.

use std::path::PathBuf;

use crate::config::{Layers, PROJECT_FILES, Strictness};
use crate::error::Result;
use crate::files;
use crate::process::secrets;
use crate::project::{Project, Task};
use crate::reconcile::state::{ConfigurationFiles, Demands};
use crate::reconcile::store::TaskStore;

/// The text of every file that configures the task.
pub fn texts(project: &Project, task: &Task) -> Result<ConfigurationFiles> {
    let mut paths: Vec<PathBuf> = PROJECT_FILES
        .iter()
        .map(|name| project.root.join(name))
        .collect();
    paths.push(task.dir.join("reconcile.yaml"));
    paths.extend(files::list(&project.path("prompts")));
    let mut texts = ConfigurationFiles::new();
    for path in paths.iter().filter(|path| path.is_file()) {
        let text = secrets::redact(&String::from_utf8_lossy(
            &files::read_if_there(path)?.unwrap_or_default(),
        ));
        // `trellis suspend` may write this line at any time.
        let lines = text
            .split_inclusive('\n')
            .filter(|line| !line.starts_with("suspend:"));
        texts.insert(project.show(path), lines.collect());
    }
    Ok(texts)
}

/// `None` while the files are not valid. No command starts with such files, and a watcher keeps its last good ones.
pub fn demands(project: &Project, task: &Task) -> Option<Demands> {
    let layers = Layers::load(project).ok()?;
    Some(Demands {
        project: Strictness::of(&layers.resolve(None).ok()?),
        task: Strictness::of(&layers.resolve(Some(task)).ok()?),
    })
}

/// What the project demanded when the open run of each other task began.
pub fn guarded_by_others(project: &Project, task: &Task) -> Vec<(String, Strictness)> {
    let mut guarded = Vec::new();
    for name in TaskStore::guarding_tasks(project) {
        if name != task.name
            && project.path("tasks").join(&name).is_dir()
            && let Ok(state) = TaskStore::new(project, &name).load()
            && let Some(demands) = state.approvals.strictness
        {
            guarded.push((name, demands.project));
        }
    }
    guarded
}
