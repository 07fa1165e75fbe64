//! What the user asks for: the task's manifest and its configuration, read afresh for each pass.

use std::path::{Path, PathBuf};

use super::state::State;
use crate::agent::provider::Pauses;
use crate::config::{Config, Gate, Layers};
use crate::error::{Error, Result};
use crate::project::documents::Documents;
use crate::project::{Project, Task};
use crate::text;

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub in_place: bool,
    pub no_push: bool,
    /// Nobody asked for this very run, so a person's half-done edit gets gates and nothing more.
    pub unattended: bool,
    /// Do no more than find out whether the task has been merged.
    pub only_look: bool,
    pub pauses: Pauses,
    /// The watcher that sent the task here tells people the result.
    pub in_pod: bool,
    pub skips_dependencies: bool,
    /// Stop once this phase is complete.
    pub until: Option<String>,
}

impl Options {
    /// For looking at a task. Once it has started its dependencies no longer matter, and in a pod they are not there.
    pub fn of_started(state: &State) -> Self {
        Self {
            skips_dependencies: state.site.is_some(),
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone)]
pub struct Desired {
    pub task: Task,
    pub config: Config,
    pub options: Options,
    pub documents: Documents,
    /// The directories of the tasks that must be merged first.
    pub dependencies: Vec<PathBuf>,
    /// A digest of `documents`.
    pub generation: String,
    /// A digest of the gates' definitions.
    pub gates: String,
}

impl Desired {
    pub fn load(project: &Project, layers: &Layers, dir: &Path, options: &Options) -> Result<Self> {
        let task = Task::load(project, dir)?;
        let config = layers.resolve(Some(&task))?;
        let names = config.phases.iter().map(|phase| phase.name.as_str());
        if let Some(until) = options
            .until
            .as_ref()
            .filter(|until| !names.clone().any(|name| name == *until))
        {
            return Err(
                Error::input(format!("--until: there is no phase `{until}`")).suggest(until, names),
            );
        }
        let documents = Documents::read(project, &task)?;
        let (generation, gates) = (
            documents.generation(),
            text::digest(config.gates.iter().map(Gate::definition)),
        );
        let dependencies = if options.skips_dependencies {
            Vec::new()
        } else {
            super::dependencies::resolve(project, layers, &task, &config)?
        };
        Ok(Self {
            dependencies,
            task,
            config,
            options: options.clone(),
            documents,
            generation,
            gates,
        })
    }

    /// What `task` would be if it had no documents, settings or children of its own.
    pub(super) fn plain(layers: &Layers, task: Task) -> Result<Self> {
        let (options, documents, dependencies, generation, gates) = Default::default();
        Ok(Self {
            task,
            config: layers.resolve(None)?,
            options,
            documents,
            dependencies,
            generation,
            gates,
        })
    }

    /// A task carries on where it was started, since that is where its work is.
    pub fn is_in_place(&self, state: &State) -> Result<bool> {
        match &state.site {
            Some(site) if self.options.in_place && !site.is_in_place() => {
                let error = Error::input(format!(
                    "this task's work is in the worktree {}",
                    site.top.display()
                ));
                Err(error.remedy("run it without --in-place"))
            }
            site => Ok(site
                .as_ref()
                .map_or(self.options.in_place, |site| site.is_in_place())),
        }
    }
}
