//! What the user asks for: the task's manifest, its configuration and the command's flags, read afresh for each pass.

use std::path::{Path, PathBuf};

use super::dependencies;
use crate::agent::provider::Pauses;
use crate::config::{Config, Gate, Layers, Names};
use crate::error::{Error, Result};
use crate::project::documents::Documents;
use crate::project::{Project, Task};

/// How one command runs a task. None of this is stored.
#[derive(Debug, Clone, Default)]
pub struct Options {
    pub in_place: bool,
    /// The work is done in a cluster; here the task is only admitted and followed.
    pub in_cluster: bool,
    pub no_push: bool,
    /// Merge the base in if it has moved.
    pub sync: bool,
    /// The same once the task is delivered, and without resetting any count.
    pub updates: bool,
    /// This process will look at the task again, so it stays this clone's while it waits for reviews.
    pub keeps_watching: bool,
    /// Stop once this phase is complete.
    pub until: Option<String>,
    /// Nobody asked for this very run, so a person's half-done edit gets gates and nothing more.
    pub unattended: bool,
    /// Nothing will be done: the decision is only shown, as by `status`.
    pub is_report: bool,
    /// Do no more than find out whether the task has been merged.
    pub only_look: bool,
    /// Store nothing of what that look finds.
    pub is_dry: bool,
    /// This is the pod. The watcher that sent the task here tells people the result.
    pub in_pod: bool,
    pub skips_dependencies: bool,
    /// Shared with the other tasks of this process.
    pub pauses: Pauses,
}

#[derive(Debug, Clone)]
pub struct Desired {
    pub task: Task,
    pub config: Config,
    pub options: Options,
    pub documents: Documents,
    /// The directories of the tasks that must be merged first.
    pub dependencies: Vec<PathBuf>,
    /// A change to it starts a new generation.
    pub documents_digest: String,
    /// A digest of the gates' definitions.
    pub gates: String,
}

impl Desired {
    pub fn load(project: &Project, layers: &Layers, dir: &Path, options: &Options) -> Result<Self> {
        let task = Task::load(project, dir)?;
        let config = layers.resolve(Some(&task))?;
        let names = config.phases.iter().map(|phase| &*phase.name);
        if let Some(until) = &options.until
            && !names.clone().any(|name| name == until)
        {
            return Err(
                Error::input(format!("--until: there is no phase `{until}`")).suggest(until, names),
            );
        }
        let documents = Documents::read(project, &task)?;
        let dependencies = if options.skips_dependencies {
            Vec::new()
        } else {
            dependencies::resolve(project, layers, &task, &config)?
        };
        Ok(Self {
            documents_digest: documents.generation(),
            gates: Gate::digest_of(&config.gates),
            options: options.clone(),
            dependencies,
            task,
            config,
            documents,
        })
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
            options: Options {
                is_report: true,
                ..Options::default()
            },
            documents: Documents::default(),
            dependencies: Vec::new(),
            documents_digest: String::new(),
            gates: String::new(),
        })
    }
}
