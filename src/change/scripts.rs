//! The scripts that gates run: directly, through package scripts, or through a link.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::files::{ChangedFiles, File, Kind};
use super::shell::Shape;
use crate::config::{Defaults, Gate};
use crate::error::Result;
use crate::git::{FileChange, Git, TreeId};
use crate::project::normalize;

const RECIPE_RUNNERS: [&str; 5] = ["make", "gmake", "just", "task", "rake"];

/// Paths are from the project's root.
#[derive(Default)]
pub struct Scripts {
    known: Vec<String>,
    /// The commands that may run others too.
    unreadable: Vec<String>,
    /// The directory and the name of each package script.
    followed: BTreeSet<(PathBuf, String)>,
    commands: Vec<Vec<String>>,
}

impl Scripts {
    pub fn of<'a>(
        git: &Git,
        gates: impl IntoIterator<Item = &'a Gate>,
        point: &TreeId,
    ) -> Result<Self> {
        let mut scripts = Self::default();
        let mut unread: Vec<(String, PathBuf)> = gates
            .into_iter()
            .map(|gate| (gate.run.clone(), PathBuf::new()))
            .collect();
        let mut packages: BTreeMap<PathBuf, Value> = BTreeMap::new();
        while let Some((command, dir)) = unread.pop() {
            let shape = Shape::in_dir(&command, &dir);
            scripts.known.extend(shape.scripts);
            scripts.commands.extend(shape.commands);
            if shape.is_incomplete {
                scripts.unreadable.push(command);
            }
            for (dir, name) in shape.package_scripts {
                if !scripts.followed.insert((dir.clone(), name.clone())) {
                    continue;
                }
                if !packages.contains_key(&dir) {
                    let text = git.trees().text_at(
                        point,
                        &format!("{}{}", git.prefix, dir.join("package.json").display()),
                    )?;
                    packages.insert(dir.clone(), serde_json::from_str(&text).unwrap_or_default());
                }
                for when in ["pre", "", "post"] {
                    if let Some(command) =
                        packages[&dir]["scripts"][format!("{when}{name}")].as_str()
                    {
                        unread.push((command.to_owned(), dir.clone()));
                    }
                }
            }
        }
        let target = |script: &String| {
            let real = git.dir().join(script).canonicalize().ok()?;
            Some(real.strip_prefix(git.dir()).ok()?.to_str()?.to_owned())
        };
        let targets: Vec<String> = scripts.known.iter().filter_map(target).collect();
        scripts.known.extend(targets);
        Ok(scripts)
    }

    pub fn holds(&self, path: &str) -> bool {
        self.known.iter().any(|script| script == path)
    }

    /// Where a command cannot be read, anything that looks like a script, or that it names, may be one of them.
    pub fn may_hold(&self, path: &str, change: &FileChange) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let looks_like_script =
            change.was_executable || ["sh", "bash", "zsh", "bats", "mk"].contains(&extension);
        let may_run = |command: &String| {
            looks_like_script
                || (!extension.is_empty()
                    && (command.contains(name) || command.contains(&format!("*.{extension}"))))
        };
        self.holds(path) || self.unreadable.iter().any(may_run)
    }

    /// Whether they start a script or a recipe, which may run anything.
    pub fn may_run_anything(&self) -> bool {
        !self.known.is_empty() || !self.unreadable.is_empty() || self.may_run_recipes()
    }

    pub fn may_run_recipes(&self) -> bool {
        let mut programs = self.commands.iter().filter_map(|words| words.first());
        programs.any(|program| RECIPE_RUNNERS.contains(&program.as_str()))
    }

    /// In any package, since a workspace's script runs those of its members.
    pub fn may_run_package_script(&self, name: &str) -> bool {
        let bare = ["pre", "post"].map(|when| name.strip_prefix(when).unwrap_or(name));
        // `run-s lint:*` runs `lint:js`.
        let family = name.split(':').next().unwrap_or(name);
        let is_it = |word: &String| word == name || word == family || bare.contains(&word.as_str());
        self.may_run_anything() || self.commands.iter().flatten().any(is_it)
    }

    /// Whether a command names this very file: by its path, as a Python module, or as Cargo's `--test`.
    pub fn name(&self, path: &str) -> bool {
        let bare = Path::new(path).with_extension("");
        let module = bare.to_string_lossy().replace('/', ".") + ".";
        let is_target = |pair: &[String]| pair[0] == "--test" && bare.ends_with(&pair[1]);
        let is_module =
            |word: &String| path.ends_with(".py") && format!("{word}.").starts_with(&module);
        self.holds(path)
            || self.operands().any(|operand| operand == Path::new(path))
            || self.commands.iter().any(|words| {
                words.windows(2).any(is_target)
                    || (path.contains('/') && words.iter().any(is_module))
            })
    }

    /// The arguments of the commands, read as paths.
    pub fn operands(&self) -> impl Iterator<Item = PathBuf> {
        let words = self.commands.iter().flat_map(|words| words.iter().skip(1));
        words.filter_map(|word| {
            let path = word.split("::").next()?.rsplit('=').next()?;
            Some(normalize(Path::new(path))).filter(|path| path.file_name().is_some())
        })
    }
}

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
