//! A change as `judge` sees it: plain data, which is read from two trees.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::claims::Claims;
use super::mutants::{self, Mutant};
use crate::config::{Config, Defaults, Demand};
use crate::error::Result;
use crate::gate::hazards::Hazard;
use crate::gate::protect::rules::{self, Breach};
use crate::gate::protect::{self, IndirectScript, Roles, Suppression, Touched};
use crate::git::{CommitId, FileChange, Git, TreeId};
use crate::project::criteria::Criterion;

/// The commit that a change is measured from. It moves only when the base is merged in.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BranchPoint {
    pub commit: CommitId,
    pub tree: TreeId,
}

#[derive(Debug, Clone, Default)]
pub struct Change {
    pub point: BranchPoint,
    pub tree: TreeId,
    /// The commit that `tree` would be committed on.
    pub head: CommitId,
    /// It is made in the user's own checkout, so its baseline ran there and says nothing about scratch worktrees.
    pub is_in_place: bool,
    /// The protected files that differ from the branch point.
    pub touched: Vec<Touched>,
    /// The lines that a spec does not allow.
    pub forbidden: Vec<Breach>,
    /// The lessons that it adds.
    pub lessons: Vec<String>,
    /// What would be committed, although it is too large or makes sense only here.
    pub hazards: Vec<Hazard>,
    /// Its checkout is a sparse one, so the gates have not seen all of its files there.
    pub is_sparse: bool,
    /// How else that checkout may differ from a fresh one, as a clause.
    pub unseen_change: Option<String>,
    /// Set-up failed when it was repeated, so the workspace may hold what a new one would lack.
    pub has_failed_setup: bool,
    /// The tests that failed on an earlier version of the change, and no longer run.
    pub withdrawn_tests: Vec<String>,
    /// What it has to do, and what agents say shows that.
    pub criteria: Vec<Criterion>,
    pub claims: Claims,
    pub first_tests: FirstTests,
    /// Which of the changed files are tests and which are source. It is read once the gates pass, like all below.
    pub roles: Roles,
    /// The edited scripts that a gate may run through another.
    pub scripts: Vec<IndirectScript>,
    pub suppressions: Vec<Suppression>,
    pub mutants: Vec<Mutant>,
    /// The added test files, which could steer the runner.
    pub new_tests: Vec<FileChange>,
    /// The added files that a runner would take for tests by their names, with their texts.
    pub new_suites: BTreeMap<String, String>,
    /// If tests are lost: each edited or deleted file with its old text, by its path from the project's directory.
    pub old_texts: BTreeMap<String, (FileChange, String)>,
}

/// How far the tests are that one agent writes before another writes the code.
#[derive(Debug, Clone, Default)]
pub enum FirstTests {
    #[default]
    Unused,
    /// They are being written. The lists have the files that this has changed so far.
    Due {
        tests: Vec<String>,
        code: Vec<String>,
        is_first: bool,
    },
    /// They are the `files` of `tree`. Since then, those of them and of the runners' settings that are `altered` have changed.
    Accepted {
        tree: TreeId,
        files: BTreeSet<String>,
        altered: Vec<FileChange>,
    },
}

impl FirstTests {
    pub fn is_due(&self) -> bool {
        matches!(self, Self::Due { .. })
    }

    /// For tests that are being written on top of `start`.
    pub fn due(git: &Git, config: &Config, change: &Change, start: &TreeId) -> Result<Self> {
        // What a merge of the base has brought since then is not the agent's.
        let own: BTreeSet<String> = git
            .trees()
            .changes(&change.point.tree, &change.tree)?
            .into_iter()
            .map(|it| it.path)
            .collect();
        let mut roles = protect::roles(git, config, start, &change.tree)?;
        if roles.has_source_changes && roles.sources.is_empty() {
            let changes = git.trees().changes(start, &change.tree)?.into_iter();
            roles
                .sources
                .extend(changes.filter(|it| it.kind == 'D').map(|it| it.path));
        }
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
        let touched = protect::touched(git, config, tree, &change.tree)?.into_iter();
        // A setting, such as a `collect_ignore`, can silence them as well as an edit can.
        let steers_them = |file: &Touched| {
            files.contains(&file.change.path) || !(file.is_test || file.needs_approval)
        };
        let altered = touched.filter(steers_them).map(|file| file.change);
        Ok(Self::Accepted {
            tree: tree.clone(),
            files: files.clone(),
            altered: altered.collect(),
        })
    }
}

impl Change {
    /// The change from `point` to `tree`, with nothing known yet of its files.
    pub fn between(point: BranchPoint, tree: TreeId) -> Self {
        Self {
            head: point.commit.clone(),
            point,
            tree,
            ..Self::default()
        }
    }

    /// The change from `point` to `tree`, with the protected files that it edits.
    pub fn read(git: &Git, config: &Config, point: BranchPoint, tree: TreeId) -> Result<Self> {
        let touched = protect::touched(git, config, &point.tree, &tree)?;
        Ok(Self {
            touched,
            forbidden: rules::breaches(git, &point.tree, &tree)?,
            lessons: rules::new_lessons(git, &point.tree, &tree)?,
            ..Self::between(point, tree)
        })
    }

    pub fn is_empty(&self) -> bool {
        self.point.tree == self.tree
    }

    /// Reads what only matters once the gates pass.
    pub(super) fn read_files(
        &mut self,
        git: &Git,
        config: &Config,
        loses_tests: bool,
    ) -> Result<()> {
        let (point, tree) = (&self.point.tree, &self.tree);
        self.roles = protect::roles(git, config, point, tree)?;
        self.scripts = protect::indirect_scripts(git, config, point, tree)?;
        if config.mutation.mode != Demand::Off {
            self.mutants = mutants::of_change(git, config, [point, tree], &self.roles.sources)?;
        }
        let suppressions = || protect::new_suppressions(git, point, tree);
        self.suppressions = git
            .trees()
            .once_for("suppressions", [point, tree], suppressions)?;
        let new_tests: BTreeSet<&String> = self.roles.new_tests.iter().collect();
        self.new_tests.clear();
        for file in git.trees().changes(point, tree)? {
            let path = file
                .path
                .strip_prefix(&git.prefix)
                .unwrap_or(&file.path)
                .to_owned();
            if file.kind == 'A' && Defaults::get()?.suites.matches(&path) {
                self.new_suites
                    .insert(path, git.trees().text_at(tree, &file.path)?);
            } else if loses_tests && file.kind != 'A' {
                let text = git.trees().text_at(point, &file.path)?;
                self.old_texts.insert(path, (file.clone(), text));
            }
            if new_tests.contains(&file.path) {
                self.new_tests.push(file);
            }
        }
        Ok(())
    }
}

impl BranchPoint {
    pub fn at(git: &Git, commit: CommitId) -> Result<Self> {
        let tree = git.trees().of(&commit)?;
        Ok(Self { commit, tree })
    }
}
