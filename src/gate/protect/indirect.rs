//! The scripts that a gate's script or recipe runs in turn.
//!
//! Such a file may be one more step of the gate, or the very program under test, and its text does not say which. So it
//! stays part of the code, and `judge` has the gates run once more with the old version.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::classify::{ChangedFiles, Kind};
use crate::config::{Config, Defaults};
use crate::error::Result;
use crate::git::{FileChange, Git, TreeId};
use crate::project::normalize;

/// A folder or a file with one of these words in its name is there to build or check the project.
const TOOLING: [&str; 17] = [
    "script", "scripts", "ci", "tool", "tools", "tooling", "hack", "dev", "build", "test", "tests",
    "unit", "check", "checks", "lint", "verify", "e2e",
];
const SHELLS: [&str; 4] = ["sh", "bash", "zsh", "mk"];
const LANGUAGES: [&str; 9] = ["py", "js", "mjs", "cjs", "ts", "rb", "pl", "php", "ps1"];

/// An edited or deleted file that a gate may run through another.
#[derive(Debug, Clone)]
pub struct IndirectScript {
    pub change: FileChange,
    /// Its place or its name says that it builds or checks the project.
    pub is_tooling: bool,
}

/// Those that differ between `point` and `tree`, and are not protected in any other way.
pub fn indirect_scripts(
    git: &Git,
    config: &Config,
    point: &TreeId,
    tree: &TreeId,
) -> Result<Vec<IndirectScript>> {
    let changed = ChangedFiles::of(git, config, point, tree)?;
    let mut files = Vec::from_iter(&changed.files);
    files.retain(|file| {
        let is_open = file.kind == Kind::Source
            && file.has_defaults
            && !file.is_touched
            && file.old.is_some();
        is_open && is_script(&file.local, file.change.was_executable)
    });
    if files.is_empty() || !changed.scripts.may_run_anything() {
        return Ok(Vec::new());
    }
    let reached = reached(git, &changed, point)?;
    files.retain(|file| reached.contains(&file.local));
    Ok(Vec::from_iter(files.into_iter().map(|file| {
        IndirectScript {
            change: file.change.clone(),
            is_tooling: is_tooling(&file.local),
        }
    })))
}

/// The scripts of `point` that the gates' own lead to, from the project's root. Any mention of a file's name counts,
/// since its folder is often in a variable.
fn reached(git: &Git, changed: &ChangedFiles, point: &TreeId) -> Result<BTreeSet<String>> {
    let recipes = &Defaults::get()?.recipes;
    let mut by_name: BTreeMap<String, Vec<String>> = BTreeMap::new();
    let mut unread = Vec::new();
    for (path, entry) in git.trees().files(point)? {
        let Some(path) = path.strip_prefix(&git.prefix) else {
            continue;
        };
        if changed.scripts.holds(path)
            || (changed.scripts.may_run_recipes() && recipes.matches(path))
        {
            unread.push(path.to_owned());
        } else if is_script(path, entry.starts_with("100755"))
            || recipes.matches(path)
            || path.ends_with("package.json")
        {
            let name = path.rsplit('/').next().unwrap_or(path);
            by_name
                .entry(name.to_owned())
                .or_default()
                .push(path.to_owned());
        }
    }
    let mut reached = BTreeSet::new();
    while let Some(script) = unread.pop() {
        let text = git
            .trees()
            .text_at(point, &format!("{}{script}", git.prefix))?;
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        let words = code
            .flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"._-/+$".contains(c)));
        for word in words {
            let word = match word {
                "npm" | "pnpm" | "yarn" | "bun" => "package.json",
                "make" => "Makefile",
                "just" => "justfile",
                word => word,
            };
            let after_variable = word
                .rsplit_once('$')
                .and_then(|(_, rest)| rest.split_once('/'));
            let word = after_variable.map_or(word, |(_, rest)| rest);
            let written = normalize(Path::new(word));
            let written = PathBuf::from_iter(
                written
                    .iter()
                    .skip_while(|part| *part == "/" || *part == ".."),
            );
            let named = by_name
                .get(word.rsplit('/').next().unwrap_or(word))
                .into_iter()
                .flatten();
            for path in named.filter(|path| Path::new(path).ends_with(&written)) {
                if reached.insert(path.clone()) {
                    unread.push(path.clone());
                }
            }
        }
    }
    Ok(reached)
}

/// A program in another language than the shell's is nearly always under test, unless it is tooling.
fn is_script(path: &str, is_executable: bool) -> bool {
    match Path::new(path)
        .extension()
        .and_then(|extension| extension.to_str())
    {
        Some(extension) => {
            SHELLS.contains(&extension) || (LANGUAGES.contains(&extension) && is_tooling(path))
        }
        None => is_executable,
    }
}

fn is_tooling(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut words = path.split(|c: char| !c.is_alphanumeric());
    !path.starts_with("src/") && words.any(|word| TOOLING.contains(&word))
}
