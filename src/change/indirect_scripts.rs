//! The edited scripts that a gate may run through another script. Each is one more step of the gate, or the program under test.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::files::{ChangedFiles, File, Kind};
use crate::config::Defaults;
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

/// An edited or deleted file that a gate may run through another. It may be one more step of the gate, or the very program
/// under test, and its text does not say which. So it stays part of the code, and `judge` has the gates run once more with
/// the old version.
#[derive(Debug, Clone)]
pub struct IndirectScript {
    pub change: FileChange,
    /// Its place or its name says that it builds or checks the project.
    pub is_tooling: bool,
}

impl ChangedFiles {
    /// The scripts among them that a gate may run through another, and that are not protected in any other way.
    pub fn indirect_scripts(&self, git: &Git, point: &TreeId) -> Result<Vec<IndirectScript>> {
        let mut files = Vec::from_iter(&self.files);
        files.retain(|file| {
            let is_open = matches!(file.kind, Kind::Source | Kind::Prose)
                && file.has_defaults
                && !file.is_touched
                && file.old.is_some();
            is_open
                && (is_script(&file.local, file.change.was_executable)
                    || may_be_sourced(&file.local))
        });
        if files.is_empty() || !self.scripts.may_run_anything() {
            return Ok(Vec::new());
        }
        let reached = reached(git, self, point)?;
        let script = |file: &File| {
            Some(IndirectScript {
                change: file.change.clone(),
                is_tooling: *reached.get(&file.local)?,
            })
        };
        Ok(files.into_iter().filter_map(script).collect())
    }
}

/// The scripts of `point` that the gates' own lead to, from the project's root, each with whether it is tooling. Any
/// mention of a file's name counts, since its folder is often in a variable.
fn reached(git: &Git, changed: &ChangedFiles, point: &TreeId) -> Result<BTreeMap<String, bool>> {
    let recipes = &Defaults::get()?.recipes;
    // Each path with whether any mention of it counts. Otherwise it has to be sourced.
    let mut by_name: BTreeMap<String, Vec<(String, bool)>> = BTreeMap::new();
    let mut unread = Vec::new();
    for (path, entry) in git.trees().files(point)? {
        let Some(path) = path.strip_prefix(&git.prefix) else {
            continue;
        };
        if changed.scripts.holds(path)
            || (changed.scripts.may_run_recipes() && recipes.matches(path))
        {
            unread.push(path.to_owned());
            continue;
        }
        let is_runnable = is_script(path, entry.starts_with("100755"))
            || recipes.matches(path)
            || path.ends_with("package.json");
        if is_runnable || may_be_sourced(path) {
            let name = path.rsplit('/').next().unwrap_or(path);
            by_name
                .entry(name.to_owned())
                .or_default()
                .push((path.to_owned(), is_runnable));
        }
    }
    let mut reached = BTreeMap::new();
    while let Some(script) = unread.pop() {
        let text = git
            .trees()
            .text_at(point, &format!("{}{script}", git.prefix))?;
        let code = text
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'));
        let words = code.flat_map(|line| {
            let is_sourced = line
                .split_whitespace()
                .any(|word| word == "." || word == "source");
            line.split(|c: char| !c.is_alphanumeric() && !"._-/+$".contains(c))
                .map(move |word| (word, is_sourced))
        });
        for (word, is_sourced) in words {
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
            for (path, is_runnable) in named.filter(|(path, _)| Path::new(path).ends_with(&written))
            {
                if (*is_runnable || is_sourced)
                    && reached
                        .insert(path.clone(), !is_runnable || is_tooling(path))
                        .is_none()
                {
                    unread.push(path.clone());
                }
            }
        }
    }
    Ok(reached)
}

/// Outside the tooling, a file in another language than the shell's is nearly always under test. Within it, even a list
/// can say what is checked.
fn is_script(path: &str, is_executable: bool) -> bool {
    let is_in_tooling = Path::new(path)
        .parent()
        .and_then(Path::to_str)
        .is_some_and(is_tooling);
    is_in_tooling
        || match Path::new(path)
            .extension()
            .and_then(|extension| extension.to_str())
        {
            Some(extension) => {
                SHELLS.contains(&extension) || (LANGUAGES.contains(&extension) && is_tooling(path))
            }
            None => is_executable,
        }
}

/// A helper that a shell reads in needs neither an extension nor the right to be run.
fn may_be_sourced(path: &str) -> bool {
    Path::new(path).extension().is_none()
}

fn is_tooling(path: &str) -> bool {
    let path = path.to_lowercase();
    let mut words = path.split(|c: char| !c.is_alphanumeric());
    !path.starts_with("src/") && words.any(|word| TOOLING.contains(&word))
}
