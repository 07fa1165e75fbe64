//! Finds the edits through which a change could have weakened its own gates.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shell::Shape;
use crate::config::{Config, Defaults, PROJECT_FILES};
use crate::error::Result;
use crate::git::{Change, Git, TreeId};

/// A change to a protected file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Touched {
    #[serde(flatten)]
    pub change: Change,
    /// A CI workflow or our own configuration: no replay can vouch for it.
    pub needs_approval: bool,
}

/// The approved content of each path.
pub type Approved = BTreeMap<String, String>;

impl Touched {
    pub fn is_approved(&self, approved: &Approved) -> bool {
        approved.get(&self.change.path) == Some(&self.change.id)
    }
}

/// Whether `path`, from the project's root, configures trellis.
pub fn is_own_configuration(path: &str) -> bool {
    PROJECT_FILES.contains(&path) || path.starts_with(".trellis/prompts/")
}

/// The protected files that differ between `point` and `tree`.
pub fn touched(git: &Git, config: &Config, point: &TreeId, tree: &TreeId) -> Result<Vec<Touched>> {
    let changes = git.changes(point, tree)?;
    if changes.is_empty() {
        return Ok(Vec::new());
    }
    let rules = &config.protection;
    let defaults = Defaults::get()?;
    let scripts = if rules.use_defaults {
        Scripts::of(git, config, point)?
    } else {
        Scripts::default()
    };
    let mut touched = Vec::new();
    for change in changes {
        let inside = change.path.strip_prefix(&git.prefix);
        let path = inside.unwrap_or(&change.path);
        let needs_approval =
            defaults.workflows.matches(&change.path) || inside.is_some_and(is_own_configuration);
        let existed = change.kind != 'A';
        // Specs are prose, whatever their folder is called.
        let is_test = existed && defaults.tests.matches(path) && !path.starts_with(".trellis/");
        let by_default = rules.use_defaults
            && (is_test
                || defaults.runners.matches(path)
                || (existed && scripts.may_hold(path, &change))
                || changes_test_settings(git, defaults, &change, point, tree)?);
        let is_protected = by_default || (existed && rules.protect.matches(path));
        if needs_approval || (is_protected && !rules.unprotect.matches(path)) {
            touched.push(Touched {
                change,
                needs_approval,
            });
        }
    }
    Ok(touched)
}

/// The scripts that the gates run: directly, through package scripts, or through a link.
#[derive(Default)]
struct Scripts {
    known: Vec<String>,
    /// The commands that may run others too.
    unreadable: Vec<String>,
}

impl Scripts {
    fn of(git: &Git, config: &Config, point: &TreeId) -> Result<Self> {
        let mut scripts = Self::default();
        let mut unread: Vec<(String, PathBuf)> = config
            .gates
            .iter()
            .map(|gate| (gate.run.clone(), PathBuf::new()))
            .collect();
        let mut followed = BTreeSet::new();
        let mut packages: BTreeMap<PathBuf, Value> = BTreeMap::new();
        while let Some((command, dir)) = unread.pop() {
            let shape = Shape::in_dir(&command, &dir);
            scripts.known.extend(shape.scripts);
            if shape.is_incomplete {
                scripts.unreadable.push(command);
            }
            for (dir, name) in shape.package_scripts {
                if !followed.insert((dir.clone(), name.clone())) {
                    continue;
                }
                if !packages.contains_key(&dir) {
                    let text = git.text_at(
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

    /// Where a command cannot be read, anything that looks like a script, or that it names, may be one of them.
    fn may_hold(&self, path: &str, change: &Change) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
        let looks_like_script =
            change.was_executable || ["sh", "bash", "zsh", "bats", "mk"].contains(&extension);
        let may_run = |command: &String| {
            looks_like_script
                || (!extension.is_empty()
                    && (command.contains(name) || command.contains(&format!("*.{extension}"))))
        };
        self.known.iter().any(|script| script == path) || self.unreadable.iter().any(may_run)
    }
}

fn changes_test_settings(
    git: &Git,
    defaults: &Defaults,
    change: &Change,
    point: &TreeId,
    tree: &TreeId,
) -> Result<bool> {
    let name = change.path.rsplit('/').next().unwrap_or_default();
    let Some(pattern) = defaults
        .parts
        .get(name)
        .and_then(|pattern| regex_lite::Regex::new(pattern).ok())
    else {
        return Ok(false);
    };
    let old = git.text_at(point, &change.path)?;
    let new = git.text_at(tree, &change.path)?;
    if !name.ends_with(".json") {
        return Ok(matching_parts(&old, &pattern) != matching_parts(&new, &pattern));
    }
    let [old, mut new] = [old, new]
        .map(|text| serde_json::from_str::<serde_json::Map<_, _>>(&text).unwrap_or_default());
    // A new script weakens nothing, unless it runs before or after an old one.
    if let Some(Value::Object(scripts)) = new.get_mut("scripts") {
        let existed = |name: &str| {
            old.get("scripts")
                .is_some_and(|scripts| scripts.get(name).is_some())
        };
        scripts.retain(|name, _| {
            existed(name)
                || ["pre", "post"]
                    .iter()
                    .any(|when| name.strip_prefix(when).is_some_and(existed))
        });
    }
    new.retain(|_, value| *value != serde_json::json!({}));
    let differs = |key: &String| pattern.is_match(key) && old.get(key) != new.get(key);
    Ok(change.kind != 'A' && old.keys().chain(new.keys()).any(differs))
}

/// The lines that match, and the whole of each `[section]` whose heading does.
fn matching_parts<'a>(text: &'a str, pattern: &regex_lite::Regex) -> Vec<&'a str> {
    let mut in_section = false;
    let mut counts = |line: &&str| {
        if line.starts_with('[') {
            in_section = pattern.is_match(line);
        }
        !line.is_empty() && (in_section || pattern.is_match(line))
    };
    text.lines()
        .map(str::trim)
        .filter(|line| counts(line))
        .collect()
}

/// `changes` as a patch.
pub fn diff(git: &Git, point: &TreeId, tree: &TreeId, changes: &[Change]) -> Result<String> {
    let paths: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
    paths
        .chunks(200)
        .map(|paths| git.diff(&["-p", "--text"], point, tree, paths))
        .collect()
}
