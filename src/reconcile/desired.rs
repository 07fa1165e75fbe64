//! What the user asks for: the task's manifest, its configuration and the command's flags, read afresh for each turn.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::children::{self, Wanted};
use super::dependencies;
use super::state::Seen;
use super::store::TaskStore;
use crate::agent::provider::Pauses;
use crate::config::{Config, Demand, Gate, Layers, Names, Parts, Phase, PhaseName, Work};
use crate::error::{Error, Result};
use crate::git::{CommitId, TreeId};
use crate::project::criteria::{Criterion, Kind};
use crate::project::documents::Documents;
use crate::project::{Project, Task};

/// How one command runs a task. None of this is stored.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub mode: Mode,
    pub venue: Venue,
    pub caller: Caller,
    pub no_push: bool,
    /// Merge the base in if it has moved, and start the counts afresh.
    pub sync: bool,
    /// Merge the base into a delivered task if it has moved, and reset no count.
    pub updates: bool,
    /// Stop once this phase is complete.
    pub until: Option<String>,
    /// Shared with the other tasks of this process.
    pub pauses: Pauses,
}

/// How much a command may do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Mode {
    #[default]
    Work,
    /// Take in what has happened to the task, and run neither agents nor gates.
    Look,
    /// Look, and store nothing of what is found.
    DryLook,
    /// Only show the decision, as `status` does.
    Report,
}

/// Where a command wants the work done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Venue {
    /// Where the task was started, or else in a new worktree.
    #[default]
    Usual,
    InPlace,
    /// In a cluster; here the task is only admitted and followed.
    Cluster,
    /// This is the pod. The watcher that sent the task here knows its dependencies, and tells people the result.
    Pod,
}

/// Who has started the command.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Caller {
    #[default]
    Person,
    /// Nobody asked for this very run, so a person's half-done edit gets gates and nothing more.
    Script,
    /// A script that will look at the task again, so that it stays this clone's while it waits for reviews.
    Watcher,
}

impl Options {
    pub fn is_unattended(&self) -> bool {
        self.caller != Caller::Person
    }

    pub fn for_report() -> Self {
        Self {
            mode: Mode::Report,
            ..Self::default()
        }
    }
}

impl Venue {
    /// Reads `--in-place`.
    pub fn in_place_if(is_in_place: bool) -> Self {
        if is_in_place {
            Self::InPlace
        } else {
            Self::Usual
        }
    }
}

/// How a task should be. `decide` compares it with what is observed.
#[derive(Debug, Clone)]
pub struct Desired {
    pub task: Task,
    pub config: Config,
    pub options: Options,
    pub documents: Documents,
    pub criteria: Vec<Criterion>,
    pub parts: Parts,
    /// Its parts, or else its attempts.
    pub children: Vec<Wanted>,
    /// The directories of the tasks that must be merged first.
    pub dependencies: Vec<PathBuf>,
    /// A change to it starts a new generation.
    pub documents_digest: String,
    /// A digest of the gates' definitions.
    pub gates: String,
}

impl Desired {
    pub fn load(project: &Project, layers: &Layers, dir: &Path, options: &Options) -> Result<Self> {
        let mut desired = Self::started(project, layers, dir, options)?;
        if options.venue != Venue::Pod {
            desired.dependencies =
                dependencies::resolve(project, layers, &desired.task, &desired.config)?;
        }
        Ok(desired)
    }

    /// Loads a task that has started, whose dependencies no longer matter.
    pub fn started(
        project: &Project,
        layers: &Layers,
        dir: &Path,
        options: &Options,
    ) -> Result<Self> {
        let task = Task::load(project, dir)?;
        let config = layers.resolve(Some(&task))?;
        config.worktree.learn_secrets(project);
        let names = config.phases.iter().map(|phase| &*phase.name);
        if let Some(until) = &options.until
            && !names.clone().any(|name| name == until)
        {
            return Err(
                Error::input(format!("--until: there is no phase `{until}`")).suggest(until, names),
            );
        }
        let documents = Documents::read(project, &task)?;
        let is_read =
            config.criteria != Demand::Off || task.dir.join(crate::config::PARTS_FILE).exists();
        let mut criteria = if is_read {
            documents.criteria(&task)?
        } else {
            Vec::new()
        };
        let parts = Parts::read(&task, &criteria, || {
            TaskStore::new(project, &task.name).anchors()
        })?;
        let children = children::wanted(&task, &config, &documents, &criteria, &parts)?;
        if config.criteria == Demand::Off {
            criteria.clear();
        }
        Ok(Self {
            documents_digest: documents.generation(),
            children,
            parts,
            criteria,
            gates: Gate::digest_of(&config.gates),
            options: options.clone(),
            dependencies: Vec::new(),
            task,
            config,
            documents,
        })
    }

    /// For each criterion's key, a digest of its code and quotations.
    pub fn literals(&self) -> BTreeMap<String, String> {
        self.criteria
            .iter()
            .map(|criterion| (criterion.key.clone(), criterion.literals.clone()))
            .collect()
    }

    /// The world as it is to be remembered, if the workspace has `tree` on `head`.
    pub fn seen(&self, tree: TreeId, head: CommitId) -> Seen {
        Seen {
            documents: self.documents_digest.clone(),
            literals: self.literals(),
            gates: self.gates.clone(),
            tree,
            head,
        }
    }

    /// The names of the phases that `is_meant` picks, in their order.
    pub fn phases_where(&self, is_meant: impl Fn(&Phase) -> bool) -> Vec<PhaseName> {
        let phases = self.config.phases.iter().filter(|phase| is_meant(phase));
        phases.map(|phase| phase.name.clone()).collect()
    }

    /// The names of all phases but those that deliver.
    pub fn phases_before_delivery(&self) -> Vec<PhaseName> {
        self.phases_where(|phase| phase.work != Work::Deliver)
    }

    /// Whether the documents ask for the same as when they were `seen`.
    pub fn is_as(&self, seen: &Seen) -> bool {
        seen.documents == self.documents_digest && seen.respaced(&self.literals()).next().is_none()
    }

    /// The keys of the criteria that `revise` has added.
    pub fn follow_ups(&self) -> Vec<String> {
        let follow_ups = self
            .criteria
            .iter()
            .filter(|criterion| criterion.kind == Kind::FollowUp);
        follow_ups.map(|follow_up| follow_up.key.clone()).collect()
    }

    /// The numbers of the criteria that are in no part.
    pub fn criteria_of_the_whole(&self) -> Vec<usize> {
        let parts = &self.parts.list;
        let is_in_part = |number: usize| parts.iter().any(|part| part.numbers.contains(&number));
        let own = (1..)
            .zip(&self.criteria)
            .filter(|(number, criterion)| criterion.kind != Kind::Whole && !is_in_part(*number));
        own.map(|(number, _)| number).collect()
    }

    /// The branch that a task which has not started is to have, unless that name is taken.
    pub fn wanted_branch(&self) -> Result<String> {
        match (self.task.text("branch"), &self.config.branch) {
            (None, Some(template)) => template.render(&Names::of(&self.task)),
            _ => Ok(self.task.branch()),
        }
    }

    /// What `task` would be if it had no documents, settings or children of its own.
    pub(super) fn plain(layers: &Layers, task: Task) -> Result<Self> {
        Ok(Self {
            task,
            config: layers.resolve(None)?,
            options: Options::for_report(),
            documents: Documents::default(),
            criteria: Vec::new(),
            parts: Parts::default(),
            children: Vec::new(),
            dependencies: Vec::new(),
            documents_digest: String::new(),
            gates: String::new(),
        })
    }
}
