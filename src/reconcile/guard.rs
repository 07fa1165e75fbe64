//! In place, an agent can reach our configuration, so that is compared around each of its runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::config::PROJECT_FILES;
use crate::process::secrets;
use crate::project::{Project, Task};
use crate::{files, text};

/// The text of every file that configures the task, by path.
pub fn configuration(project: &Project, task: &Task) -> BTreeMap<String, String> {
    let paths = PROJECT_FILES
        .map(|name| project.root.join(name))
        .into_iter()
        .chain([task.dir.join("reconcile.yaml")]);
    let read = |path: PathBuf| {
        let text = secrets::redact(&String::from_utf8_lossy(&std::fs::read(&path).ok()?));
        // `trellis suspend` may write this line at any time.
        Some((
            project.show(&path),
            text.split_inclusive('\n')
                .filter(|line| !line.starts_with("suspend:"))
                .collect(),
        ))
    };
    paths
        .chain(files::list(&project.path("prompts")))
        .filter_map(read)
        .collect()
}

pub fn difference(old: &BTreeMap<String, String>, new: &BTreeMap<String, String>) -> String {
    let diff = |name: &String| {
        let [old, new] = [old, new].map(|files| files.get(name).map_or("", String::as_str));
        if old.trim_end() == new.trim_end() {
            String::new()
        } else {
            text::unified_diff(name, old, new)
        }
    };
    old.keys()
        .chain(new.keys().filter(|name| !old.contains_key(*name)))
        .map(diff)
        .collect()
}
