//! Cargo tells builds apart by file times and not by checkout, so one that shares its folder can run another's binary.

use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::files;
use crate::git::Git;
use crate::project::normalize;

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
