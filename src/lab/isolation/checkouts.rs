//! Which checkout of the repository a path is in.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::change::artifacts::is_dependency_folder;
use crate::error::{Doing, Error, Result};
use crate::files;
use crate::git::Git;
use crate::project::normalize;

pub struct Checkouts {
    /// The top of the workspace.
    pub own: PathBuf,
    /// The folder of all our worktrees, if the workspace is one of them. Each folder in it is a checkout.
    pub ours: Option<PathBuf>,
    /// The tops of the user's checkout and of every worktree elsewhere.
    pub others: Vec<PathBuf>,
}

impl Checkouts {
    /// `home` is the project's directory in the user's checkout, whose repository may lie elsewhere, as a submodule's does.
    pub fn around(git: &Git, home: &Path) -> Result<Self> {
        let ours = git
            .top
            .parent()
            .filter(|folder| is_worktrees_folder(folder) && !home.starts_with(folder));
        let tops = git.worktrees().list()?.into_iter().map(|(top, _)| top);
        let mut others: Vec<PathBuf> = tops.filter(|top| top.parent() != ours).collect();
        let depth = Path::new(&git.prefix).components().count();
        others.extend(home.ancestors().nth(depth).map(Path::to_owned));
        others.sort();
        others.dedup();
        others.retain(|top| *top != git.top);
        Ok(Self {
            own: git.top.clone(),
            ours: ours.map(Path::to_owned),
            others,
        })
    }

    /// Where the workspace has what another checkout has at `path`.
    pub fn relocated(&self, path: &Path) -> Option<PathBuf> {
        if !path.is_absolute() {
            return None;
        }
        let path = real(path);
        let is_ours = |folder: &&Path| {
            folder
                .parent()
                .is_some_and(|parent| Some(parent) == self.ours.as_deref())
        };
        let sibling = path.ancestors().find(is_ours).map(Path::to_owned);
        // One checkout may lie inside another.
        let holders = self
            .others
            .iter()
            .chain([&self.own])
            .chain(&sibling)
            .filter(|top| path.starts_with(top));
        let top = holders.max_by_key(|top| top.as_os_str().len())?;
        if *top == self.own {
            return None;
        }
        Some(
            self.own
                .join(path.strip_prefix(top).ok()?)
                .components()
                .collect(),
        )
    }

    /// Relocates the project's own code, and not for dependencies that are installed in that checkout.
    pub fn relocated_code(&self, path: &Path) -> Option<PathBuf> {
        let own = self.relocated(path)?;
        let depth = own.strip_prefix(&self.own).ok()?.components().count();
        (!real(path).ancestors().take(depth).any(is_dependency_folder)).then_some(own)
    }

    /// A folder of another checkout's code that `command` names in full.
    pub fn folder_named_in(&self, command: &str) -> Option<PathBuf> {
        let words = shlex::split(command).unwrap_or_default();
        let mut paths = words
            .iter()
            .flat_map(|word| word.split(['=', ':', ';', '(', ')']))
            .map(Path::new);
        let is_code = |path: &&Path| self.relocated_code(path).is_some_and(|own| own.is_dir());
        paths.find(is_code).map(Path::to_owned)
    }
}

/// It has the ignore file that we write there.
fn is_worktrees_folder(folder: &Path) -> bool {
    std::fs::read(folder.join(".gitignore")).is_ok_and(|rules| rules == b"*\n")
}

/// `path` with its links followed, as far as it exists.
fn real(path: &Path) -> PathBuf {
    for known in path.ancestors() {
        if let (Ok(real), Ok(rest)) = (known.canonicalize(), path.strip_prefix(known)) {
            return normalize(&real.join(rest));
        }
    }
    path.to_owned()
}

/// Where languages look for code. An entry is moved even if the workspace has yet to build what it names.
const SEARCH_PATHS: [&str; 13] = [
    "PYTHONPATH",
    "MYPYPATH",
    "NODE_PATH",
    "CLASSPATH",
    "PERL5LIB",
    "RUBYLIB",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
    "LIBRARY_PATH",
    "CPATH",
    "PKG_CONFIG_PATH",
    "CMAKE_PREFIX_PATH",
    "GOWORK",
];
/// The variables that say where a process is, and not where code is.
const LEFT_ALONE: [&str; 6] = ["HOME", "PWD", "OLDPWD", "TMPDIR", "SHELL", "_"];

pub fn pointed_at_workspace(checkouts: &Checkouts, name: &str, value: &str) -> String {
    if LEFT_ALONE.contains(&name) || name.starts_with("TRELLIS_") || name.starts_with("GIT_") {
        return value.to_owned();
    }
    // One environment for all worktrees would have the project installed from the last of them.
    if name == "UV_PROJECT_ENVIRONMENT"
        && Path::new(value).is_absolute()
        && checkouts.own.join(".git").is_file()
    {
        return ".venv".to_owned();
    }
    let mut entries = Vec::new();
    for entry in value.split(':') {
        let path = Path::new(entry);
        let Some(own) = checkouts.relocated(path) else {
            entries.push(entry.to_owned());
            continue;
        };
        let is_code = SEARCH_PATHS.contains(&name) && checkouts.relocated_code(path).is_some();
        if name == "PATH" || is_code || own.exists() {
            entries.push(own.display().to_string());
        }
        // Tools that are installed in the user's checkout alone stay within reach.
        if name == "PATH" || !(is_code || own.exists()) {
            entries.push(entry.to_owned());
        }
    }
    entries.join(":")
}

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

/// From the project's directory in a worktree. It is never part of a change, and goes with the worktree.
pub const BUILD_FOLDER: &str = ".trellis/.runtime/build";
/// Each setting of `[build]` that names a folder, and the variables that override it.
const SETTINGS: [(&str, &[&str]); 2] = [
    (
        "target-dir",
        &["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"],
    ),
    ("build-dir", &["CARGO_BUILD_BUILD_DIR"]),
];

/// The variables that give the worktree a folder of its own, for each one that it would share.
pub fn own_build_folders(git: &Git) -> Result<Vec<(String, String)>> {
    let dir = git.dir();
    let mut variables = Vec::new();
    for (key, names) in SETTINGS {
        let from_variable = names
            .iter()
            .find_map(std::env::var_os)
            .map(|folder| dir.join(folder));
        let Some(folder) = from_variable.or_else(|| configured(&dir, key)) else {
            continue;
        };
        if normalize(&folder).starts_with(&git.top) {
            continue;
        }
        let own = dir.join(BUILD_FOLDER);
        if !own.join(".gitignore").exists() {
            files::write(&own.join(".gitignore"), "*\n")?;
        }
        for name in names {
            variables.push((name.to_string(), own.join(key).display().to_string()));
        }
    }
    Ok(variables)
}

/// The folder that the nearest of Cargo's configuration files gives for `key`.
fn configured(dir: &Path, key: &str) -> Option<PathBuf> {
    let setting =
        regex_lite::Regex::new(&format!(r#"(?m)^[^#\n]*\b{key}\s*=\s*["']([^"'\n]+)"#)).ok()?;
    let home = std::env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    for folder in dir
        .ancestors()
        .map(|parent| parent.join(".cargo"))
        .chain(home)
    {
        for name in ["config", "config.toml"] {
            if let Ok(Some(text)) = files::read_text(&folder.join(name))
                && let Some(found) = setting.captures(&text)
            {
                return Some(
                    folder
                        .parent()?
                        .join(found[1].replace("{cargo-cache-home}", "/")),
                );
            }
        }
    }
    None
}
