//! What a change holds that makes sense only on this machine, or is too large to commit unasked.

use std::path::Path;

use super::artifacts::is_dependency_folder;
use crate::config::Limits;
use crate::error::Result;
use crate::git::{FileChange, Git, TreeId};
use crate::process::secrets;
use crate::project::normalize;
use crate::{files, text};

/// One kind of file that a person has to accept before it is committed.
#[derive(Debug, Clone, PartialEq)]
pub struct Hazard {
    /// What is wrong, with the first of the paths.
    pub words: String,
    /// Of those files and their content.
    pub digest: String,
}

/// The files of a change that may be a [`Hazard`]. Which of them count is for `judge` to say.
#[derive(Debug, Clone, Default)]
pub struct Hazards {
    /// There may be too many of these.
    pub added: Vec<FileChange>,
    /// What is wrong with each group of files.
    pub groups: Vec<(String, Vec<FileChange>)>,
}

impl Hazards {
    /// The hazards among the files that are `counted`.
    pub fn among(&self, counted: impl Fn(&FileChange) -> bool, limits: Limits) -> Vec<Hazard> {
        let hazard = |what: &str, files: &[FileChange], allowed: usize| {
            let files = Vec::from_iter(files.iter().filter(|file| counted(file)));
            let what = what.replace("COUNT", &files.len().to_string());
            (files.len() > allowed).then(|| Hazard {
                words: format!(
                    "{what}: {}",
                    text::list(files.iter().map(|file| &file.path), 5)
                ),
                digest: text::digest(files.iter().flat_map(|file| [&file.path, &file.id])),
            })
        };
        let too_many = hazard(
            "COUNT new files, which is over `limits.max_new_files`",
            &self.added,
            limits.max_new_files,
        );
        // The first group is of added files, which have then been named already.
        let groups = self.groups.iter().skip(too_many.iter().len());
        too_many
            .into_iter()
            .chain(groups.filter_map(|(what, files)| hazard(what, files, 0)))
            .collect()
    }

    /// Looks through the change from `point` to `tree`. `git` is the checkout that holds it.
    pub(super) fn find(git: &Git, limits: Limits, point: &TreeId, tree: &TreeId) -> Result<Self> {
        let mut changes = git.trees().changes(point, tree)?;
        changes.retain(|change| change.kind != 'D');
        if changes.is_empty() {
            return Ok(Self::default());
        }
        let added = Vec::from_iter(changes.iter().filter(|change| change.kind == 'A').cloned());
        let mut groups = Vec::new();
        let mut note = |what: &str, found: Vec<&FileChange>| {
            groups.push((what.to_owned(), found.into_iter().cloned().collect()))
        };
        let local = added
            .iter()
            .filter(|change| is_made_locally(git, &change.path));
        note(
            "compiled files, installed dependencies or local settings",
            local.collect(),
        );
        let mut large = Vec::new();
        let mut submodules = Vec::new();
        for change in &changes {
            if is_too_large(git, change, limits.max_file_mb)? {
                large.push(change);
            }
            if change.id.starts_with("160000") && !is_published(git, change)? {
                submodules.push(change);
            }
        }
        let is_small = large.is_empty() && changes.len() <= limits.max_new_files;
        note(
            &format!(
                "files of over {} MB (`limits.max_file_mb`)",
                limits.max_file_mb
            ),
            large,
        );
        note(
            "a submodule at a commit that is on no remote, so that nobody else can get it",
            submodules,
        );
        let links = changes.iter().filter(|change| leads_outside(git, change));
        note("links that lead out of the repository", links.collect());
        let keys = secrets::keys();
        if is_small && !keys.is_empty() {
            let mut leaking = Vec::new();
            for change in changes.iter().filter(|change| change.id.starts_with("100")) {
                let new = git.trees().text_at(tree, &change.path)?;
                for key in keys.iter().filter(|key| new.contains(*key)) {
                    if !git.trees().text_at(point, &change.path)?.contains(key) {
                        leaking.push(change);
                    }
                }
            }
            leaking.dedup();
            note("files with a secret from your local files", leaking);
        }
        // Only a worktree's path is rare enough that a file which holds it must mean this machine.
        if is_small && git.git_dir != git.common_dir {
            let naming = git
                .trees()
                .paths_gaining(&git.top.to_string_lossy(), point, tree)?;
            let naming = changes
                .iter()
                .filter(|change| naming.contains(&change.path));
            note("files that name this worktree's own path", naming.collect());
        }
        Ok(Self { added, groups })
    }
}

fn is_made_locally(git: &Git, path: &str) -> bool {
    let name = files::name(Path::new(path));
    // Projects do commit these, as Go's and Yarn's do.
    let is_installed = |folder: &Path| {
        !folder.as_os_str().is_empty()
            && !["vendor", ".yarn"]
                .iter()
                .any(|name| folder.ends_with(name))
            && is_dependency_folder(&git.top.join(folder))
    };
    name == ".env"
        || name.ends_with(".pyc")
        || Path::new(path).ancestors().skip(1).any(is_installed)
}

/// It goes by what is committed, which for a file in LFS is only a pointer.
fn is_too_large(git: &Git, change: &FileChange, megabytes: u64) -> Result<bool> {
    let limit = megabytes.saturating_mul(1 << 20);
    let file = git.top.join(&change.path).symlink_metadata();
    if !file.is_ok_and(|file| file.is_file() && file.len() > limit) {
        return Ok(false);
    }
    let size = git.run(&["cat-file", "-s", object_of(change)])?;
    Ok(size.parse().is_ok_and(|size: u64| size > limit))
}

fn object_of(change: &FileChange) -> &str {
    change.id.rsplit(' ').next().unwrap_or_default()
}

fn is_published(git: &Git, change: &FileChange) -> Result<bool> {
    let folder = git.top.join(&change.path);
    if !folder.join(".git").exists() {
        return Ok(true);
    }
    let own = Git::unchecked(&folder).try_run(&[
        "rev-list",
        "-n1",
        object_of(change),
        "--not",
        "--remotes",
    ])?;
    Ok(own.is_ok_and(|own| own.is_empty()))
}

fn leads_outside(git: &Git, change: &FileChange) -> bool {
    let link = git.top.join(&change.path);
    change.id.starts_with("120000")
        && link.read_link().is_ok_and(|target| {
            target.is_absolute() || !normalize(&link.with_file_name(target)).starts_with(&git.top)
        })
}
