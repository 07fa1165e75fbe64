//! Sorts the files of a change into tests and code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::classify::{ChangedFiles, File, Kind};
use crate::config::Config;
use crate::error::Result;
use crate::git::{Git, TreeId};

#[derive(Debug, Clone, Default)]
pub struct Roles {
    /// Added tests, fixtures and helpers, which could steer the runner. Not those that a gate's command names, that
    /// are touched, or that no rule protects.
    pub new_tests: Vec<String>,
    /// A test was added or changed, an inline one too.
    pub has_test_changes: bool,
    /// The files in which that was.
    pub tests: Vec<String>,
    /// The added or changed files of the code itself.
    pub sources: Vec<String>,
    /// There are `sources`, or one was deleted.
    pub has_source_changes: bool,
    /// A file that says which dependencies to install has changed.
    pub has_new_dependencies: bool,
    /// A file has changed that is neither a test nor a setting. Whatever it is called, the code may read it.
    pub has_changes_under_test: bool,
}

pub fn roles(git: &Git, config: &Config, point: &TreeId, tree: &TreeId) -> Result<Roles> {
    let changed = ChangedFiles::of(git, config, point, tree)?;
    let mut roles = Roles::default();
    for file in &changed.files {
        let path = &file.change.path;
        let rust = changed.rust.files.get(path);
        let is_test = file.kind == Kind::Test || rust.is_some_and(|it| it.has_new_tests());
        if is_test && file.new.is_some() {
            roles.has_test_changes = true;
            roles.tests.push(path.clone());
        }
        roles.has_new_dependencies |= file.kind == Kind::Manifest;
        if file.kind == Kind::Source && !rust.is_some_and(|sides| sides.has_same_code()) {
            roles.has_source_changes = true;
            roles
                .sources
                .extend(file.new.as_ref().map(|_| path.clone()));
        }
        roles.has_changes_under_test |=
            roles.has_source_changes || matches!(file.kind, Kind::Prose | Kind::Other);
    }
    let new_tests = new_tests(git, &changed, point)?.into_iter();
    roles.new_tests = new_tests.map(|file| file.change.path.clone()).collect();
    Ok(roles)
}

pub fn new_tests<'a>(
    git: &Git,
    changed: &'a ChangedFiles,
    point: &TreeId,
) -> Result<Vec<&'a File>> {
    let mut files: Vec<&File> = changed.files.iter().collect();
    files.retain(|file| {
        let is_new = file.kind == Kind::Test && file.old.is_none() && !file.is_touched;
        is_new && file.has_defaults && !changed.scripts.name(&file.local)
    });
    // A gate that names a new folder cannot run without it.
    for folder in changed.scripts.operands().collect::<BTreeSet<PathBuf>>() {
        let is_inside = |file: &&File| Path::new(&file.local).starts_with(&folder);
        if files.iter().any(is_inside)
            && git
                .trees()
                .object_at(point, &folder.to_string_lossy())?
                .is_none()
        {
            files.retain(|file| !is_inside(file));
        }
    }
    Ok(files)
}
