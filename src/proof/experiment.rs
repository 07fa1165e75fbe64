//! An experiment: some gates, on a tree with some files laid over it. It is plain data, which `Runner` carries out.

use super::change::{BranchPoint, Change};
use super::mutants::Mutant;
use crate::config::{Config, Gate};
use crate::error::Result;
use crate::gate::Content;
use crate::git::{CommitId, Git, TreeId};

/// The gates on the change, in the checkout where it is made.
pub const CHANGE: &str = "Change";
/// The project's gates on a commit of the base. All changes share these results.
pub const BASELINE: &str = "Baseline";

/// Makes the tree that the gates run on, from the experiment's own.
pub type Overlay = fn(&Git, &Config, &Experiment) -> Result<TreeId>;

#[derive(Debug, Clone, Default)]
pub struct Experiment {
    /// Tells it from the other experiments on the same change.
    pub name: String,
    /// What is done and why, as the user is told while it runs.
    pub purpose: String,
    /// What stands beside the name of each of its gates, such as `on the old code`.
    pub label: String,
    pub gates: Vec<Gate>,
    pub site: Site,
    pub tree: TreeId,
    /// The commit that `tree` follows.
    pub parent: CommitId,
    pub overlay: Option<Overlay>,
    /// The tree that the overlay takes the old files from.
    pub old_tree: TreeId,
    /// The files that the overlay is about.
    pub paths: Vec<String>,
    pub mutants: Vec<Mutant>,
    /// It is made from the change, and only says what the change's own pass is worth.
    pub is_variant: bool,
    /// Its code is broken on purpose, or it is there to compare such a run with. See `Evidence::among_faults`.
    pub is_among_faults: bool,
    /// Its stored failures may have been chance or the machine, so those gates run again.
    pub is_repeat: bool,
    /// Its gates are meant to fail, so their output would only alarm.
    pub is_meant_to_fail: bool,
    /// It lacks the change's code, so its tests are compared with those of the change and not with the baseline's.
    pub is_before_change: bool,
}

/// Where an experiment runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Site {
    /// A checkout with all that is in it, ignored files included.
    Checkout,
    /// A worktree with only the tree, and what set-up adds to it.
    #[default]
    Scratch,
}

impl Experiment {
    /// The `gates` on a commit as it is.
    pub fn on(name: impl Into<String>, gates: Vec<Gate>, point: &BranchPoint) -> Self {
        Self {
            name: name.into(),
            gates,
            tree: point.tree.clone(),
            parent: point.commit.clone(),
            old_tree: point.tree.clone(),
            ..Self::default()
        }
    }

    /// Every gate on a checkout as it is.
    pub fn of_checkout(config: &Config) -> Self {
        Self {
            name: CHANGE.to_owned(),
            gates: config.gates.clone(),
            site: Site::Checkout,
            ..Self::default()
        }
    }

    pub fn baseline(config: &Config, point: &BranchPoint) -> Self {
        let commit = point.commit.short();
        let purpose = format!("baseline: running the gates on {commit}, without the change");
        Self {
            purpose,
            label: "on the base".to_owned(),
            ..Self::on(BASELINE, config.project_gates(), point)
        }
    }

    /// In place, only the checkout itself has what the gates need, so the baseline runs there before it is changed.
    pub fn baseline_of(config: &Config, change: &Change) -> Self {
        let mut baseline = Self::baseline(config, &change.point);
        if change.is_in_place {
            baseline.site = Site::Checkout;
            baseline.purpose = "baseline: running the gates before anything is changed".to_owned();
        }
        baseline
    }

    /// The content as far as it is needed to find the results. The overlay is left out, since that takes git.
    pub(super) fn content(&self) -> Content {
        // The overlay makes its tree from these alone, so no result is found for a tree that it did not run on.
        let sources = [self.name.as_str(), &self.tree, &self.old_tree];
        let sources = sources
            .into_iter()
            .chain(self.paths.iter().map(String::as_str));
        Content {
            tree: self.tree.clone(),
            parent: self.parent.clone(),
            key: self.is_variant.then(|| crate::text::digest(sources)),
            intact: self.is_among_faults.then(|| self.tree.clone()),
        }
    }
}
