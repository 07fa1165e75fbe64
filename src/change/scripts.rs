//! The scripts that gates run: directly, through package scripts, or through a link.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::shell::Shape;
use crate::config::Gate;
use crate::error::Result;
use crate::git::{FileChange, Git, TreeId};
use crate::project::normalize;

const RECIPE_RUNNERS: [&str; 5] = ["make", "gmake", "just", "task", "rake"];

/// What some gates run, as far as their commands say. Paths are from the project's root.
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
