//! Reads a change: the difference between the tree that a branch began on and the tree that it has now.
//!
//! [`Change::read`] is the only way to get one, so the loop, `verify`, `land` and the stop hook all see the same. It says
//! which files are tests and which are code, which edits could have weakened a gate, which lines a spec forbids, and
//! which probes and faults could be put in, and which hunks could be taken back. Nothing is run here, and nothing is judged: `lab` and `proof` do that.
//!
//! `overlays` builds the trees in between, such as the old code under the new tests.
//!
//! Throughout, `point` is the branch point's tree, and `tree` is the change's. Paths are from the top of the repository,
//! unless they are called `local`, which is from the project's directory.

mod added_lines;
pub mod artifacts;
mod changed;
mod embedded;
mod files;
mod hazards;
pub mod hunks;
pub mod impact;
mod indirect_scripts;
mod linters;
pub mod mutants;
pub mod overlays;
mod parts;
pub mod probes;
pub mod rules;
mod rust;
mod scripts;
pub mod shell;
pub mod syntax;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::config::{Config, Defaults, Demand};
use crate::error::Result;
use crate::git::{CommitId, FileChange, Git, TreeId};
use crate::text;
pub use added_lines::Suppression;
use added_lines::Texts;
use changed::Sources;
use files::ChangedFiles;
pub use files::{Roles, Touched, diff, summary};
pub use hazards::Hazards;
use hunks::Hunk;
use impact::Impact;
pub use indirect_scripts::IndirectScript;
pub use linters::{is_linter, without_linters};
use mutants::Mutant;
use probes::ProbedFile;
use rules::Breach;

/// No test is looked for in a larger file.
const LARGEST_TEST_FILE: usize = 4 << 20;
/// This many mutants are made for each that will be tried, since those on lines that never run are passed over.
const SPARE_MUTANTS: usize = 4;

/// The commit that a change is measured from. It moves only when the base is merged in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BranchPoint {
    pub commit: CommitId,
    pub tree: TreeId,
}

/// All that two trees say about the change between them. It is plain data, so `judge` can be tested on made-up ones.
#[derive(Debug, Clone)]
#[cfg_attr(test, derive(Default))]
pub struct Change {
    pub point: BranchPoint,
    pub tree: TreeId,

    /// Which of the changed files are tests, and which are code.
    pub roles: Roles,
    /// The protected files that it edits.
    pub touched: Vec<Touched>,
    /// The edited scripts that a gate may run through another.
    pub scripts: Vec<IndirectScript>,
    /// The lines that a spec does not allow.
    pub forbidden: Vec<Breach>,
    /// The lessons that it adds to the specs.
    pub lessons: Vec<String>,
    /// What is too large to commit unasked, or makes sense only on this machine.
    pub hazards: Hazards,
    /// The comments with which it silences a linter.
    pub suppressions: Vec<Suppression>,
    /// Its changed lines of code, with the probes that tell whether they run.
    pub probes: Vec<ProbedFile>,
    /// The faults that can be put into those, the most telling first.
    pub mutants: Vec<Mutant>,
    /// The pieces that it is made of.
    pub hunks: Vec<Hunk>,
    /// Which tests it can matter to, as far as its syntax tells.
    pub impact: Impact,
    /// The text of each added file that a runner would take for tests by its name, by its local path.
    pub new_suites: BTreeMap<String, String>,
    /// Each edited or deleted file with its old text, by its local path. They tell where a lost test came from.
    pub old_texts: BTreeMap<String, (FileChange, String)>,
}

/// How far the tests are that an agent of their own writes: the first tests, before the code, or the challenge, after it.
#[derive(Debug, Clone, Default)]
pub enum SeparateTests {
    /// The task does not work that way.
    #[default]
    Unused,
    /// They are being written. The lists have the files that this has changed so far.
    Due {
        tests: Vec<String>,
        code: Vec<String>,
        /// No earlier version of the requirement has had its tests and code.
        is_first: bool,
    },
    /// They are the `files` of `tree`. Since then, those of them and of the runners' settings that are `altered` have changed.
    Accepted {
        tree: TreeId,
        files: BTreeSet<String>,
        altered: Vec<FileChange>,
    },
}

impl BranchPoint {
    /// The point from which `tree` is no change, for a checkout that has nothing to be held against.
    pub fn of_no_change(tree: &TreeId) -> Self {
        Self {
            commit: CommitId::default(),
            tree: tree.clone(),
        }
    }

    /// The point that `commit` is.
    pub fn at(git: &Git, commit: CommitId) -> Result<Self> {
        let tree = git.trees().of(&commit)?;
        Ok(Self { commit, tree })
    }
}

impl Change {
    /// Reads the change from `point` to `tree`. `git` is the checkout that holds it, if any does.
    pub fn read(git: &Git, config: &Config, point: BranchPoint, tree: TreeId) -> Result<Self> {
        let changed = ChangedFiles::of(git, config, &point.tree, &tree)?;
        let trees = [&point.tree, &tree];
        let roles = changed.roles(git, &point.tree)?;
        let max = config.mutation.max * SPARE_MUTANTS;
        let read_sources = || {
            let sources = Sources::read(git, trees, &roles.sources)?;
            Ok((
                probes::of_change(&sources)?,
                mutants::choose(&sources, max)?,
            ))
        };
        let (probes, mutants) = if config.mutation.mode == Demand::Off || roles.sources.is_empty() {
            Default::default()
        } else {
            let what = format!("probes and {max} mutants {}", text::digest(&roles.sources));
            git.trees().once_for(&what, trees, read_sources)?
        };
        let (hunks, impact) = if config.mutation.mode == Demand::Off {
            Default::default()
        } else {
            let kinds = Vec::from_iter(changed.files.iter().map(|file| file.kind));
            git.trees().once_for(
                &format!("hunks {}", text::sha256(format!("{kinds:?}"))),
                trees,
                || Ok((changed.hunks(git)?, changed.impact(git, trees)?)),
            )?
        };
        let (mut new_suites, mut old_texts) = (BTreeMap::new(), BTreeMap::new());
        let mut files = Vec::new();
        for file in &changed.files {
            if file.old.is_some() || Defaults::get()?.suites.matches(&file.local) {
                files.push(file);
            }
        }
        let sides = files.iter().map(|file| {
            if file.old.is_some() {
                &file.old
            } else {
                &file.new
            }
        });
        let mut texts = Texts::of(git, &Vec::from_iter(sides), LARGEST_TEST_FILE)?;
        for file in files {
            let (path, text) = (file.local.clone(), texts.next()?);
            match file.old {
                Some(_) => drop(old_texts.insert(path, (file.change.clone(), text))),
                None => drop(new_suites.insert(path, text)),
            }
        }
        let suppressions = || added_lines::new_suppressions(git, &point.tree, &tree);
        Ok(Self {
            touched: changed.touched(git, trees),
            scripts: changed.indirect_scripts(git, &point.tree)?,
            forbidden: rules::breaches(git, &point.tree, &tree)?,
            lessons: rules::new_lessons(git, &point.tree, &tree)?,
            hazards: Hazards::find(git, config.limits, &point.tree, &tree)?,
            suppressions: git.trees().once_for("suppressions", trees, suppressions)?,
            roles,
            probes,
            mutants,
            hunks,
            impact,
            new_suites,
            old_texts,
            point,
            tree,
        })
    }

    /// The changed files that `other` holds as the change has them.
    pub fn paths_as_in(&self, git: &Git, other: &TreeId) -> Result<BTreeSet<String>> {
        let paths = |from| -> Result<BTreeSet<String>> {
            Ok(git
                .trees()
                .changes(from, &self.tree)?
                .into_iter()
                .map(|file| file.path)
                .collect())
        };
        Ok(&paths(&self.point.tree)? - &paths(other)?)
    }

    /// Whether tests are all that is added or changed from `from` to `to`, apart from prose.
    pub fn adds_only_tests(git: &Git, config: &Config, from: &TreeId, to: &TreeId) -> Result<bool> {
        let roles = ChangedFiles::of(git, config, from, to)?.roles(git, from)?;
        Ok(roles.has_test_changes && !roles.has_source_changes && !roles.has_new_dependencies)
    }

    /// Whether the files are as the branch point has them.
    pub fn is_empty(&self) -> bool {
        self.tree == self.point.tree
    }

    /// Whether any of its changed lines takes a probe.
    pub fn has_probed_lines(&self) -> bool {
        self.probes.iter().any(|file| !file.lines.is_empty())
    }
}

impl SeparateTests {
    /// For tests that are being written on top of `start`.
    pub fn due(git: &Git, config: &Config, change: &Change, start: &TreeId) -> Result<Self> {
        let mut roles = ChangedFiles::of(git, config, start, &change.tree)?.roles(git, start)?;
        if roles.has_source_changes && roles.sources.is_empty() {
            let changes = git.trees().changes(start, &change.tree)?.into_iter();
            roles.sources.extend(
                changes
                    .filter(|file| file.kind == 'D')
                    .map(|file| file.path),
            );
        }
        // What a merge of the base has brought since then is not the agent's.
        let own = git.trees().changes(&change.point.tree, &change.tree)?;
        let own = BTreeSet::from_iter(own.iter().map(|file| &file.path));
        roles.sources.retain(|path| own.contains(path));
        Ok(Self::Due {
            tests: roles.tests,
            code: roles.sources,
            is_first: *start == change.point.tree,
        })
    }

    /// For tests that were accepted as the `files` of `tree`.
    pub fn accepted(
        git: &Git,
        config: &Config,
        change: &Change,
        tree: &TreeId,
        files: &BTreeSet<String>,
    ) -> Result<Self> {
        let mut touched =
            ChangedFiles::of(git, config, tree, &change.tree)?.touched(git, [tree, &change.tree]);
        // A setting, such as a `collect_ignore`, can silence them as well as an edit can.
        touched.retain(|file| {
            files.contains(&file.change.path) || !(file.is_test || file.needs_approval)
        });
        Ok(Self::Accepted {
            tree: tree.clone(),
            files: files.clone(),
            altered: touched.into_iter().map(|file| file.change).collect(),
        })
    }
}
