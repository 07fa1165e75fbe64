//! What each file of a change is, and whether the change to it is protected.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::artifacts::{NOTES, is_dependency_manifest, looks_like_prose};
use super::embedded::{self, OldChecks};
use super::linters::is_linter;
use super::parts::{PartlyProtected, script_in};
use super::rust::Crates;
use super::scripts::Scripts;
use crate::config::{Config, Defaults, PROJECT_FILES};
use crate::error::Result;
use crate::git::{Difference, Entry, FileChange, Git, TreeId};
use crate::{files, text};

const HOUSEKEEPING: [&str; 8] = [
    ".gitignore",
    ".gitattributes",
    ".gitmodules",
    ".gitkeep",
    ".dockerignore",
    "CODEOWNERS",
    "LICENSE",
    "README",
];

/// What a file is for. That decides whether a replay puts it back, and whether it gets mutants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A test, a fixture or a helper.
    Test,
    /// What steers the gates: settings, recipes, scripts, and the files that `protect` names.
    Settings,
    /// It says which dependencies to install.
    Manifest,
    Source,
    Prose,
    /// CI workflows, the rest of `.trellis/`, and what only git reads.
    Other,
}

/// One changed file, with what it is and how it is protected.
pub struct File {
    pub change: FileChange,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    /// From the project's root, if it lies below that.
    pub local: String,
    pub kind: Kind,
    /// The built-in rules apply to it.
    pub has_defaults: bool,
    pub is_touched: bool,
    /// All of it is protected, and not only some parts.
    pub is_whole: bool,
    pub needs_approval: bool,
    pub steers_linters: bool,
}

/// The files that differ between two trees, each sorted by what it is for.
#[derive(Default)]
pub struct ChangedFiles {
    /// In the order of their paths.
    pub files: Vec<File>,
    pub rust: Crates,
    pub partly_protected: BTreeMap<String, PartlyProtected>,
    /// The files in which a doctest or a lint level was edited.
    pub old_checks: BTreeMap<String, OldChecks>,
    pub scripts: Scripts,
    lint_scripts: Scripts,
}

/// Whether `path`, from the project's root, configures trellis.
fn is_own_configuration(path: &str) -> bool {
    PROJECT_FILES.contains(&path) || path.starts_with(".trellis/prompts/")
}

impl ChangedFiles {
    pub fn of(git: &Git, config: &Config, point: &TreeId, tree: &TreeId) -> Result<Self> {
        let differences = git.trees().differences(point, tree)?;
        if differences.is_empty() {
            return Ok(Self::default());
        }
        let defaults = Defaults::get()?;
        let linters = config.gates.iter().filter(|gate| is_linter(gate));
        let mut changed = Self {
            files: Vec::new(),
            rust: Crates::of(git, point, tree, &differences)?,
            partly_protected: read_mixed(git, defaults, &differences)?,
            old_checks: read_embedded(git, &differences)?,
            scripts: Scripts::of(git, &config.gates, point)?,
            lint_scripts: Scripts::of(git, linters, point)?,
        };
        let judged = |difference| changed.judge(&git.prefix, config, defaults, difference);
        changed.files = differences.into_iter().map(judged).collect();
        changed
            .files
            .sort_by(|a, b| a.change.path.cmp(&b.change.path));
        Ok(changed)
    }

    pub fn file(&self, path: &str) -> Option<&File> {
        let found = (self.files).binary_search_by(|file| file.change.path.as_str().cmp(path));
        self.files.get(found.ok()?)
    }

    fn judge(&self, prefix: &str, config: &Config, defaults: &Defaults, file: Difference) -> File {
        let Difference { change, old, new } = file;
        let inside = change.path.strip_prefix(prefix);
        let path = inside.unwrap_or(&change.path);
        let existed = old.is_some();
        let needs_approval =
            defaults.workflows.matches(&change.path) || inside.is_some_and(is_own_configuration);
        // Specs are prose, whatever their folder is called.
        let is_ours = path.starts_with(".trellis/");
        let is_test =
            !is_ours && defaults.is_test(path) && (existed || !self.is_code(defaults, &change));
        let is_recipe = !is_ours && defaults.recipes.matches(path);
        let is_lint_setting = !is_ours && defaults.linters.matches(path);
        let is_setting = is_lint_setting || defaults.runners.matches(path);
        let is_named = config.protect.matches(path);
        let rust = self.rust.files.get(&change.path);
        let (has_changed_parts, has_changed_lints) = self.changed_parts(&change.path);

        let kind = if is_test || rust.is_some_and(|sides| sides.is_test_module) {
            Kind::Test
        } else if is_setting || is_recipe || is_named || self.scripts.holds(path) {
            Kind::Settings
        } else if is_dependency_manifest(path) && !is_ours {
            Kind::Manifest
        } else if looks_like_prose(path) && !needs_approval {
            Kind::Prose
        } else if is_ours
            || needs_approval
            || HOUSEKEEPING.contains(&&*files::name(Path::new(path)))
        {
            Kind::Other
        } else {
            Kind::Source
        };
        let whole_by_default = is_setting
            || (existed && (is_test || is_recipe || self.scripts.may_hold(path, &change)));
        let is_whole = needs_approval
            || (config.protect_defaults && whole_by_default)
            || (existed && is_named);
        let in_part = has_changed_parts || rust.is_some_and(|sides| sides.is_weakened());
        let is_exempt = config.unprotect.matches(path);
        File {
            local: path.to_owned(),
            kind,
            has_defaults: config.protect_defaults && !is_exempt,
            is_touched: needs_approval
                || (!is_exempt && (is_whole || (config.protect_defaults && in_part))),
            is_whole,
            needs_approval,
            steers_linters: is_lint_setting
                || has_changed_lints
                // It may be a linter's own file that we don't know.
                || (is_named && kind != Kind::Test)
                || self.lint_scripts.holds(path)
                || (kind != Kind::Test && self.lint_scripts.may_hold(path, &change))
                || (is_recipe && self.lint_scripts.may_run_anything()),
            change,
            old,
            new,
        }
    }

    /// Whether a new Rust file is a module of the code, whatever it is called.
    fn is_code(&self, defaults: &Defaults, change: &FileChange) -> bool {
        let mut chain = self.rust.new.chain(&change.path);
        let root = chain.try_fold(None, |_, (file, it)| (!it.is_test).then_some(Some(file)));
        root.flatten().is_some_and(|root| !defaults.is_test(root))
    }

    /// Whether protected parts of the file differ, and whether any of those steer a linter.
    fn changed_parts(&self, path: &str) -> (bool, bool) {
        let Some(partly_protected) = self.partly_protected.get(path) else {
            let checks = self.old_checks.get(path);
            return (
                checks.is_some(),
                checks.is_some_and(|checks| checks.has_lints),
            );
        };
        let Some(changed) = partly_protected.changed() else {
            return (true, true);
        };
        let steers = |part: &String| match script_in(part) {
            Some((_, name)) => self.lint_scripts.may_run_package_script(name),
            // Such a part may define the command of a lint gate.
            None if ["tox", "testenv", "poe", "scripts"]
                .iter()
                .any(|tool| part.contains(tool)) =>
            {
                true
            }
            None => partly_protected.parts.lints.0.is_match(part),
        };
        (!changed.is_empty(), changed.iter().any(steers))
    }
}

fn read_embedded(git: &Git, differences: &[Difference]) -> Result<BTreeMap<String, OldChecks>> {
    let edited = differences.iter().filter_map(|file| {
        let (path, old, new) = (&file.change.path, file.old.as_ref()?, file.new.as_ref()?);
        let is_read =
            embedded::may_hold_checks(path) && !NOTES.iter().any(|folder| path.contains(folder));
        (is_read && old.is_file() && new.is_file())
            .then(|| (path, [old.id.clone(), new.id.clone()]))
    });
    let (paths, ids): (Vec<&String>, Vec<[String; 2]>) = edited.unzip();
    let blobs = git.trees().blobs(ids.as_flattened())?;
    let put_back = |(path, sides): (&String, &[Option<Vec<u8>>])| {
        let [old, new] = [0, 1].map(|side| str::from_utf8(sides[side].as_ref()?).ok());
        Some((path.clone(), embedded::put_back(path, old?, new?)?))
    };
    Ok(paths
        .into_iter()
        .zip(blobs.chunks_exact(2))
        .filter_map(put_back)
        .collect())
}

fn read_mixed(
    git: &Git,
    defaults: &'static Defaults,
    differences: &[Difference],
) -> Result<BTreeMap<String, PartlyProtected>> {
    let found = differences.iter().filter_map(|file| {
        let (name, parts) = defaults
            .parts
            .get_key_value(file.change.path.rsplit('/').next()?)?;
        Some((file, name, parts))
    });
    let found: Vec<_> = found.collect();
    let entries = found.iter().flat_map(|(file, ..)| [&file.old, &file.new]);
    let ids: Vec<String> = entries.flatten().map(|entry| entry.id.clone()).collect();
    let mut blobs = git.trees().blobs(&ids)?.into_iter();
    let mut partly_protected = BTreeMap::new();
    for (file, name, parts) in found {
        let [old, new] = [&file.old, &file.new].map(|entry| match entry {
            None => Some(String::new()),
            Some(entry) => {
                let bytes = blobs.next().flatten().filter(|_| entry.is_file())?;
                files::decode(&bytes, name).ok()
            }
        });
        let name = name.clone();
        partly_protected.insert(
            file.change.path.clone(),
            PartlyProtected {
                name,
                parts,
                old,
                new,
            },
        );
    }
    Ok(partly_protected)
}

/// A change to a protected file.
#[derive(Debug, Clone)]
pub struct Touched {
    pub change: FileChange,
    /// A CI workflow, our own configuration or a spec's rule: no replay can vouch for it.
    pub needs_approval: bool,
    /// It configures trellis.
    pub is_own_configuration: bool,
    /// Lint settings, or a script that a lint gate may run.
    pub steers_linters: bool,
    /// Only tests have changed in it, and no settings.
    pub is_test: bool,
}

impl ChangedFiles {
    /// The protected files among them, which differ between these two trees.
    pub fn touched(&self, git: &Git, [point, tree]: [&TreeId; 2]) -> Vec<Touched> {
        let touched = |file: &File| {
            let loosens_spec = file.old.is_some()
                && super::rules::loosens_spec(git, point, tree, &file.change.path);
            (file.is_touched || loosens_spec).then(|| Touched {
                change: file.change.clone(),
                needs_approval: file.needs_approval || loosens_spec,
                is_own_configuration: file.needs_approval && is_own_configuration(&file.local),
                steers_linters: file.steers_linters,
                is_test: file.kind == Kind::Test
                    || (!file.is_whole
                        && !file.steers_linters
                        && embedded::may_hold_checks(&file.local)),
            })
        };
        self.files.iter().filter_map(touched).collect()
    }
}

/// `changes` as a patch.
pub fn diff(git: &Git, point: &TreeId, tree: &TreeId, changes: &[FileChange]) -> Result<String> {
    let paths: Vec<&str> = changes.iter().map(|change| change.path.as_str()).collect();
    paths
        .chunks(200)
        .map(|paths| git.trees().diff(&["-p", "--text"], point, tree, paths))
        .collect()
}

/// Which of a change's files are tests, and which are code.
#[derive(Debug, Clone, Default)]
pub struct Roles {
    /// Added tests, fixtures and helpers, which could steer the runner. Not those that a gate's command names, that
    /// are touched, or that no rule protects.
    pub new_tests: Vec<FileChange>,
    /// A test was added or changed, an inline one too.
    pub has_test_changes: bool,
    /// The files in which that was.
    pub tests: Vec<String>,
    /// The added or changed files of the code itself.
    pub sources: Vec<String>,
    /// There are `sources`, or one was deleted.
    pub has_source_changes: bool,
    /// A file that says which dependencies to install has changed.
    pub has_new_dependencies: bool,
    /// A file has changed that is neither a test nor a setting. Whatever it is called, the code may read it.
    pub has_changes_under_test: bool,
}

impl ChangedFiles {
    /// Sorts them into tests and code.
    pub fn roles(&self, git: &Git, point: &TreeId) -> Result<Roles> {
        let mut roles = Roles::default();
        for file in &self.files {
            let path = &file.change.path;
            let rust = self.rust.files.get(path);
            let is_test =
                file.kind == Kind::Test || rust.is_some_and(|sides| sides.has_new_tests());
            if is_test && file.new.is_some() {
                roles.has_test_changes = true;
                roles.tests.push(path.clone());
            }
            roles.has_new_dependencies |= file.kind == Kind::Manifest;
            if file.kind == Kind::Source && !rust.is_some_and(|sides| sides.has_same_code()) {
                roles.has_source_changes = true;
                roles
                    .sources
                    .extend(file.new.as_ref().map(|_| path.clone()));
            }
            roles.has_changes_under_test |=
                roles.has_source_changes || matches!(file.kind, Kind::Prose | Kind::Other);
        }
        let new_tests = new_tests(git, self, point)?.into_iter();
        roles.new_tests = new_tests.map(|file| file.change.clone()).collect();
        Ok(roles)
    }
}

pub fn new_tests<'a>(
    git: &Git,
    changed: &'a ChangedFiles,
    point: &TreeId,
) -> Result<Vec<&'a File>> {
    let mut files: Vec<&File> = changed.files.iter().collect();
    files.retain(|file| {
        let is_new = file.kind == Kind::Test && file.old.is_none() && !file.is_touched;
        is_new && file.has_defaults && !changed.scripts.name(&file.local)
    });
    // A gate that names a new folder cannot run without it.
    for folder in changed.scripts.operands().collect::<BTreeSet<PathBuf>>() {
        let is_inside = |file: &&File| Path::new(&file.local).starts_with(&folder);
        if files.iter().any(is_inside)
            && git
                .trees()
                .object_at(point, &folder.to_string_lossy())?
                .is_none()
        {
            files.retain(|file| !is_inside(file));
        }
    }
    Ok(files)
}

const DEFAULTS: &str =
    "the tests that are there, with their fixtures, and the settings and scripts of the gates";
const ALWAYS: &str =
    "change to a CI workflow or to trellis's own configuration needs a person's approval.";
const MOST_PATTERNS: usize = 20;

fn listed(patterns: &[String]) -> String {
    let shown = patterns.iter().take(MOST_PATTERNS);
    let mut shown: Vec<String> = shown.map(|pattern| text::code_span(pattern)).collect();
    if patterns.len() > MOST_PATTERNS {
        shown.push(format!("and {} more", patterns.len() - MOST_PATTERNS));
    }
    shown.join(", ")
}

/// Two or three sentences for a prompt.
pub fn summary(config: &Config) -> String {
    let own = listed(&config.protect.written);
    let protected = match (config.protect_defaults, own.is_empty()) {
        (true, true) => DEFAULTS.to_owned(),
        (true, false) => format!("{DEFAULTS}; also {own}"),
        (false, false) => own,
        (false, true) => return format!("No test is protected here. Any {ALWAYS}"),
    };
    let exempt = match &config.unprotect.written[..] {
        [] => String::new(),
        patterns => format!(" This task may change {} freely.", listed(patterns)),
    };
    format!(
        "Add tests freely, to old test files too. If the gates pass only because you have changed one of these, a person has to approve that: {protected}.{exempt} Any {ALWAYS}"
    )
}
