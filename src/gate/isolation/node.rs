//! Packages that Node would find through a link into another checkout: workspaces, `file:` dependencies, `npm link`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::checkouts::Checkouts;
use crate::error::{Doing, Error, Result};
use crate::files;

/// A link that is the workspace's own is pointed at its code. One that others use too is not ours to change.
pub fn secure_linked_packages(checkouts: &Checkouts, dir: &Path) -> Result<()> {
    if checkouts.others.is_empty() || !dir.join("package.json").is_file() {
        return Ok(());
    }
    let search_path = std::env::var_os("NODE_PATH").unwrap_or_default();
    let searched = std::env::split_paths(&search_path).filter(|folder| folder.is_absolute());
    // In the order in which Node looks, so that a nearer package hides a further one.
    let mut seen = BTreeSet::new();
    for folder in dir
        .ancestors()
        .map(|parent| parent.join("node_modules"))
        .chain(searched)
    {
        for package in packages(&folder) {
            let name = package.strip_prefix(&folder).unwrap_or(&package).to_owned();
            if !seen.insert(name.clone()) || !package.is_symlink() {
                continue;
            }
            let Some(own) = checkouts.relocated_code(&package) else {
                continue;
            };
            let holder = package.parent().unwrap_or(&folder);
            if !holder
                .canonicalize()
                .doing("open", holder)?
                .starts_with(&checkouts.own)
            {
                let message = format!(
                    "Node would load the package `{}` through {}, which leads to another checkout's code",
                    name.display(),
                    package.display()
                );
                return Err(Error::environment(message).remedy(
                    "give the worktree a node_modules of its own, as with `npm install` in `post_create`",
                ));
            }
            files::remove(&package)?;
            std::os::unix::fs::symlink(own, &package).doing("link", &package)?;
        }
    }
    Ok(())
}

fn packages(node_modules: &Path) -> Vec<PathBuf> {
    let mut packages = Vec::new();
    for entry in files::list(node_modules) {
        if files::name(&entry).starts_with('@') {
            packages.extend(files::list(&entry));
        } else {
            packages.push(entry);
        }
    }
    packages
}
