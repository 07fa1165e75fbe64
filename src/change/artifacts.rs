//! Tells apart by their names the files that tools leave in a checkout, such as caches and dependencies, and prose.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::config::Ecosystem;
use crate::files;

const PROSE: [&str; 4] = [".md", ".markdown", ".rst", ".txt"];
/// The folders of what agents and people write down about the work.
pub const NOTES: [&str; 3] = [".trellis/spec/", ".trellis/tasks/", ".trellis/workspace/"];

/// Whether any ecosystem has `name` in that `list`.
fn is_listed(list: fn(&Ecosystem) -> &Vec<String>, name: &str) -> bool {
    Ecosystem::each()
        .flat_map(list)
        .any(|listed| listed == name)
}

fn is_virtual_environment(path: &Path) -> bool {
    path.join("pyvenv.cfg").is_file()
}

/// A folder that says of itself that it is a cache, as Cargo's `target` does.
pub fn is_build_cache(path: &Path) -> bool {
    // pytest's holds which tests failed last, and uv marks its environments in the same way.
    path.join("CACHEDIR.TAG").is_file()
        && !path.ends_with(".pytest_cache")
        && !is_virtual_environment(path)
}

pub fn is_cache(path: &Path) -> bool {
    let name = files::name(path);
    let mut rebuilt = Ecosystem::each().flat_map(|ecosystem| &ecosystem.rebuilt);
    rebuilt.any(|end| path.ends_with(end))
        || name.ends_with(".pyc")
        || name.ends_with(".tsbuildinfo")
        || is_build_cache(path)
}

/// What a package manager installs, which depends on the manifests and not on the project's code.
pub fn is_dependency_folder(path: &Path) -> bool {
    let name = files::name(path);
    is_listed(|ecosystem| &ecosystem.dependencies, &name)
        || name.ends_with(".egg-info")
        || is_virtual_environment(path)
}

/// The same, or the lock file that it writes where none is committed.
pub fn is_installed(path: &Path) -> bool {
    let name = files::name(path);
    is_dependency_folder(path) || (name.contains("lock") && is_dependency_manifest(&name))
}

/// Whether the file at `path` is one that every `pip install -e` writes anew. Source archives have them.
pub fn is_install_record(path: &str) -> bool {
    path.contains(".egg-info/")
}

/// Whether the file at `path` says which dependencies to install.
pub fn is_dependency_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_requirements = (name.ends_with(".txt") || name.ends_with(".in"))
        && (path.contains("requirements") || name.starts_with("constraints"));
    is_listed(|ecosystem| &ecosystem.manifests, name) || is_requirements
}

/// uv and pnpm link one copy of a file into many checkouts, and each new link counts as a change to its status.
fn written_at(file: &std::fs::Metadata) -> SystemTime {
    match file.modified() {
        Ok(modified) if std::os::unix::fs::MetadataExt::nlink(file) > 1 => modified,
        _ => files::changed_at(file),
    }
}

/// The files at or below `root` that have been written since `moment`. Caches don't count.
pub fn changed_since(root: &Path, moment: SystemTime) -> impl Iterator<Item = PathBuf> + use<> {
    let walk = walkdir::WalkDir::new(root)
        .follow_root_links(false)
        .into_iter();
    let entries = walk.filter_entry(|entry| !is_cache(entry.path())).flatten();
    entries
        .map(|entry| entry.path().to_owned())
        .filter(move |path| {
            path.symlink_metadata()
                .is_ok_and(|file| !file.is_dir() && written_at(&file) > moment)
        })
}

/// Whether `path` is written for people, going by its name alone.
pub fn looks_like_prose(path: &str) -> bool {
    let lower = path.to_lowercase();
    let is_for_a_tool = lower.ends_with("cmakelists.txt") || is_dependency_manifest(path);
    (PROSE.iter().any(|end| lower.ends_with(end)) && !is_for_a_tool)
        || NOTES.iter().any(|folder| path.contains(folder))
}
