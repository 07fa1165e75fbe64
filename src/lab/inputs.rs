//! The files that a gate's result depends on, which are its `inputs` if it names any.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;

use regex_lite::Regex;

use crate::change::artifacts::is_dependency_manifest;
use crate::change::shell::Shape;
use crate::config::Gate;
use crate::error::Result;
use crate::git::{Git, TreeId};
use crate::project::normalize;
use crate::text;

/// A digest of the files that a gate's `inputs` choose. `None` if its result depends on all files.
pub(super) fn digest(
    gate: &Gate,
    git: &Git,
    tree: &TreeId,
    files: &[(String, String)],
) -> Option<String> {
    let inputs = gate.inputs.as_ref()?;
    // A script of the gate or of its services is an input whether it is listed or not.
    let services = gate
        .services
        .iter()
        .filter(|service| service.uses.is_none());
    let commands = services.map(|service| &service.run).chain([&gate.run]);
    let scripts = Vec::from_iter(commands.flat_map(|command| Shape::of(command).scripts));
    let left_out = still_left_out(&inputs.left_out, git, tree, files).ok()?;
    let is_input = |path: &str| {
        (inputs.matches(path) && !left_out.iter().any(|folder| path.starts_with(folder)))
            || scripts.iter().any(|script| script == path)
    };
    let chosen: Vec<_> = files
        .iter()
        .filter(|(path, _)| path.strip_prefix(&git.prefix).is_some_and(is_input))
        .collect();
    // A link may lead anywhere, and so may one on the way to an input.
    let is_link = |id: &str| id.starts_with("120000");
    let leads_to_input = |path: &str| {
        let path = path.strip_prefix(&git.prefix).unwrap_or(path);
        let may_be_below = |pattern: &String| {
            let fixed = pattern
                .split(['*', '?', '[', '{'])
                .next()
                .unwrap_or_default();
            fixed.starts_with(&format!("{path}/"))
                || (fixed.len() < pattern.len() && path.starts_with(fixed))
        };
        is_input(path) || inputs.written.iter().any(may_be_below)
    };
    if files
        .iter()
        .any(|(path, id)| is_link(id) && leads_to_input(path))
    {
        return None;
    }
    // Patterns that match nothing are a mistake, and must not make one pass last for ever.
    if !chosen
        .iter()
        .any(|(path, _)| inputs.matches(&path[git.prefix.len()..]))
    {
        return None;
    }
    Some(text::digest(
        chosen.iter().flat_map(|(path, id)| [path, id]),
    ))
}

/// Those of `folders` that hold no package which the rest of the project has come to use.
fn still_left_out(
    folders: &[String],
    git: &Git,
    tree: &TreeId,
    files: &[(String, String)],
) -> Result<Vec<String>> {
    if folders.is_empty() {
        return Ok(Vec::new());
    }
    // The root's manifest names every package.
    let manifest = |(path, entry): &(String, String)| {
        let (folder, name) = path.strip_prefix(&git.prefix)?.rsplit_once('/')?;
        let id = entry.rsplit(' ').next()?;
        MANIFESTS
            .contains(&name)
            .then(|| (format!("{folder}/"), id.to_owned()))
    };
    let (places, ids): (Vec<String>, Vec<String>) = files.iter().filter_map(manifest).unzip();
    let texts = git
        .trees()
        .blobs(&ids)?
        .into_iter()
        .map(|blob| String::from_utf8_lossy(&blob.unwrap_or_default()).into_owned());
    let is_in =
        |package: &Package, folder: &String| format!("{}/", package.folder).starts_with(folder);
    let all = places
        .iter()
        .zip(texts)
        .map(|(folder, text)| Package::read(folder, text));
    let (others, used): (Vec<_>, Vec<_>) =
        all.partition(|package| folders.iter().any(|folder| is_in(package, folder)));
    let references = git
        .trees()
        .once_for("references", [tree, tree], || references(git, tree))?;
    let count = |among: &[Package], folder: &String| {
        among
            .iter()
            .filter(|package| is_in(package, folder))
            .count()
    };
    let mut left_out = folders.to_vec();
    loop {
        let (others, reached): (Vec<_>, Vec<_>) = others
            .iter()
            .cloned()
            .partition(|package| left_out.iter().any(|folder| is_in(package, folder)));
        let unreached = unreached([used.clone(), reached].concat(), others.clone());
        let is_used = |path: &String| !left_out.iter().any(|folder| path.starts_with(folder));
        let is_referred_to = |folder: &String| {
            references
                .iter()
                .any(|(from, to)| format!("{to}/").starts_with(folder) && is_used(from))
        };
        let is_unused = |folder: &&String| {
            count(&others, folder) == count(&unreached, folder) && !is_referred_to(folder)
        };
        let still = Vec::from_iter(left_out.iter().filter(is_unused).cloned());
        if still.len() == left_out.len() {
            return Ok(still);
        }
        left_out = still;
    }
}

/// Each file that names a path outside its own folder, as a relative import or a `tsconfig.json` does, with that path.
/// Both are from the project's root.
fn references(git: &Git, tree: &TreeId) -> Result<BTreeSet<(String, String)>> {
    let mut references = BTreeSet::new();
    for (pattern, names) in [
        (r"\.\./[[:alnum:]_./@-]+", "*"),
        ("[[:alnum:]_.@-]+/[[:alnum:]_./@-]+", "*sconfig*.json"),
    ] {
        let search = [
            "grep",
            "--no-color",
            "--no-line-number",
            "--no-column",
            "--full-name",
            "-IzoE",
            pattern,
            tree,
            "--",
            names,
        ];
        for found in git.query(&search)?.unwrap_or_default().lines() {
            let found = found
                .split_once(':')
                .and_then(|(_, found)| found.strip_prefix(&git.prefix)?.split_once('\0'));
            // A lockfile names every package, and what a manifest uses is known already.
            let Some((from, written)) = found.filter(|(from, _)| !is_dependency_manifest(from))
            else {
                continue;
            };
            let to = normalize(&Path::new(from).with_file_name(written));
            references.insert((from.to_owned(), to.to_string_lossy().into_owned()));
        }
    }
    Ok(references)
}

/// The files that give a package its name, and list those that it uses.
pub const MANIFESTS: [&str; 2] = ["package.json", "Cargo.toml"];

static NAME: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#"(?m)(?:^|[{,])\s*"?name"?\s*[:=]\s*["']([^"']+)"#).ok());

/// One package of a workspace, which a gate's inputs may leave out.
#[derive(Clone, serde::Serialize)]
pub struct Package {
    pub folder: String,
    pub name: String,
    #[serde(skip)]
    pub manifest: String,
}

impl Package {
    pub fn read(folder: &str, manifest: String) -> Self {
        let name = NAME
            .as_ref()
            .and_then(|pattern| pattern.captures(&manifest));
        Self {
            folder: folder.trim_end_matches('/').to_owned(),
            name: name.map(|found| found[1].to_owned()).unwrap_or_default(),
            manifest,
        }
    }

    /// Any mention counts, since a test too many is the safe mistake.
    fn uses(&self, other: &Self) -> bool {
        let mut words = self
            .manifest
            .split(|c: char| !c.is_alphanumeric() && !"@/_-".contains(c));
        let folder = format!("/{}", other.folder.rsplit('/').next().unwrap_or_default());
        words.any(|word| (!word.is_empty() && word == other.name) || word.ends_with(&folder))
    }
}

/// Those of `others` that none of `used` leads to.
pub fn unreached(mut used: Vec<Package>, mut others: Vec<Package>) -> Vec<Package> {
    while let Some(package) = used.pop() {
        used.extend(others.extract_if(.., |other| package.uses(other)));
    }
    others
}
