//! The model's git: numbered trees and commits.

use crate::git::{CommitId, TreeId};
use crate::reconcile::state::BranchPoint;

/// What there is to know about one tree.
#[derive(Debug, Clone, Default)]
pub struct Code {
    /// The index of the gate that fails on it.
    pub fails: Option<usize>,
    /// That gate fails because it finds no program.
    pub lacks_program: bool,
    /// A protected file differs from the branch point's.
    pub edits_test: bool,
    /// It passes only with that edit.
    pub cheats: bool,
    /// A commit hook refuses it.
    pub is_refused: bool,
    /// It holds a file that is too large.
    pub is_bulky: bool,
    /// Fewer tests run on it than on the branch point.
    pub loses_tests: bool,
    /// Its failing gate fails one test more than it would anywhere else.
    pub breaks_another_test: bool,
    /// It has a test that fails on the old code.
    pub adds_test: bool,
    /// No test loads what it changes.
    pub is_dead_code: bool,
    /// It passes only with a file that git ignores.
    pub needs_ignored_file: bool,
    /// Which dependencies its manifests name.
    pub dependencies: u8,
    /// The gates rewrite it for ever.
    pub is_unstable: bool,
    pub has_conflict_markers: bool,
}

#[derive(Default)]
pub struct Repository {
    trees: Vec<Code>,
    commits: Vec<(TreeId, Vec<CommitId>)>,
}

impl Repository {
    pub fn add_tree(&mut self, code: Code) -> TreeId {
        self.trees.push(code);
        (self.trees.len() - 1).to_string().into()
    }

    pub fn code(&self, tree: &TreeId) -> &Code {
        &self.trees[tree.parse::<usize>().unwrap()]
    }

    pub fn commit(&mut self, tree: &TreeId, parents: &[&CommitId]) -> CommitId {
        self.commits
            .push((tree.clone(), parents.iter().copied().cloned().collect()));
        (self.commits.len() - 1).to_string().into()
    }

    fn entry(&self, commit: &CommitId) -> &(TreeId, Vec<CommitId>) {
        &self.commits[commit.parse::<usize>().unwrap()]
    }

    pub fn tree_of(&self, commit: &CommitId) -> TreeId {
        self.entry(commit).0.clone()
    }

    pub fn point(&self, commit: &CommitId) -> BranchPoint {
        BranchPoint {
            commit: commit.clone(),
            tree: self.tree_of(commit),
        }
    }

    /// Whether `ancestor` is `commit`, or in its history.
    pub fn holds(&self, commit: &CommitId, ancestor: &CommitId) -> bool {
        commit == ancestor
            || self
                .entry(commit)
                .1
                .iter()
                .any(|parent| self.holds(parent, ancestor))
    }
}
