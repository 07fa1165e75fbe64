//! Configuration: layers of files, merged and checked into what one task is to run with.
//!
//! The built-in layer comes first, then the project's files, then the task's. Values are checked after the merge, so
//! those that can be wrong keep their place, and an error still names the file and line.

mod agents;
mod cluster;
mod delivery;
mod edit;
mod gates;
mod housekeeping;
mod layer;
mod legacy;
mod merge;
mod naming;
mod order;
mod phases;
mod proof;
mod proposal;
mod protection;
mod sandbox;
mod schema;
mod settings;
mod strictness;
mod team;
mod yaml;

use std::path::Path;
use std::sync::LazyLock;

use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::project::{Project, Task};
use crate::{files, manifests};
pub use agents::{Agent, Backend};
pub use cluster::Kubernetes;
pub use delivery::{Delivery, ForgeKind};
pub use edit::{is_suspended, write_baseline_report, write_depends_on, write_quick, write_suspend};
pub use gates::{Gate, Patterns};
pub use housekeeping::Housekeeping;
use layer::Layer;
pub use naming::{Names, Naming};
pub use order::refuse_cycles;
pub use phases::{Phase, PhaseName, Role, Work};
pub use proof::{BaselinePolicy, CleanVerify, ProofLevel, ProofPolicy};
pub use proposal::{confirm_unprotect, propose_unprotect, proposed_unprotect};
pub use protection::{Defaults, Parts, Protection};
pub use sandbox::{SandboxMode, SandboxPolicy};
pub use schema::schema;
pub use settings::{Backoff, Budgets, Limits, Timing, WorktreeSetup};
pub use strictness::Strictness;
pub use team::{Intake, LandWhen, Landing, MergeMethod};
use yaml::At;
pub use yaml::Text;

/// The files that configure a project, from its root, the later winning.
pub const PROJECT_FILES: [&str; 3] = [
    ".trellis/worktree.yaml",
    ".trellis/config.yaml",
    ".trellis/reconcile.yaml",
];

#[derive(Debug, Clone)]
pub struct Config {
    pub agent: String,
    pub agents: IndexMap<String, Agent>,
    /// Each after those that it needs.
    pub gates: Vec<Gate>,
    /// In the order in which they run.
    pub phases: Vec<Phase>,
    /// Mends failing gates: the first phase with `until: verified`, or else the built-in check.
    pub repair: Phase,
    pub limits: Limits,
    pub backoff: Backoff,
    pub worktree: WorktreeSetup,
    pub budgets: Budgets,
    pub protection: Protection,
    pub delivery: Delivery,
    pub proof: ProofPolicy,
    pub naming: Naming,
    pub landing: Landing,
    pub intake: Option<Intake>,
    /// The gates and the set-up have it too, so that it goes wherever they do.
    pub sandbox: SandboxPolicy,
    pub suspend: bool,
    pub depends_on: Vec<Text>,
    /// Start on the branch of the one dependency, once that has converged.
    pub stack: bool,
    pub on_event: Vec<String>,
    pub timing: Timing,
    #[cfg(feature = "kubernetes")]
    pub kubernetes: Kubernetes,
    /// Extra tools for research and plan.
    pub research_tools: Vec<String>,
}

/// The built-in layer and the project's, read once and shared by its tasks.
#[derive(Debug, Clone)]
pub struct Layers {
    merged: Layer,
    /// The first known CLI on `PATH`, if the files name no agent.
    found_agent: std::sync::OnceLock<Backend>,
}

impl Config {
    /// The gates that every task has, which are those of a baseline. A task's own may well fail before its change.
    pub fn project_gates(&self) -> Vec<Gate> {
        let mut gates = self.gates.clone();
        gates.retain(|gate| !gate.is_tasks_own);
        gates
    }
}

impl Layers {
    pub fn load(project: &Project) -> Result<Self> {
        Self::read(|name| {
            Ok(read_yaml(&project.root.join(name))?.map(|text| (name.to_owned(), text)))
        })
    }

    /// `read` gives each of `PROJECT_FILES`: its name for messages, and its text.
    pub fn read(read: impl Fn(&str) -> Result<Option<(String, String)>>) -> Result<Self> {
        static BUILT_IN: LazyLock<Result<Layer>> = LazyLock::new(|| {
            yaml::parse(
                "built-in reconcile.yaml",
                manifests::text("reconcile.yaml")?,
            )
        });
        let mut merged = BUILT_IN.clone()?;
        let [worktree, config, reconcile] = PROJECT_FILES;
        if let Some((name, text)) = read(worktree)? {
            merged.merge(legacy::worktree(&name, &text)?);
        }
        if let Some((name, text)) = read(config)? {
            merged.merge(legacy::config(&name, &text)?);
        }
        if let Some((name, text)) = read(reconcile)? {
            let layer: Layer = yaml::parse(&name, &text)?;
            layer.refuse_task_keys()?;
            merged.merge(layer);
        }
        Ok(Self {
            merged,
            found_agent: Default::default(),
        })
    }

    /// Makes `agent` the default, as `--agent` does.
    pub fn with_agent(mut self, agent: Option<&str>) -> Self {
        self.merged.agent_flag = agent.map(|name| At::new(name.to_owned(), "--agent"));
        self
    }

    #[cfg(feature = "kubernetes")]
    pub fn agent_flag(&self) -> Option<&str> {
        self.merged
            .agent_flag
            .as_ref()
            .map(|name| name.value.as_str())
    }

    /// In a pod, only the volume is there to write to, and the clone has one remote.
    #[cfg(feature = "kubernetes")]
    pub fn in_pod(mut self, dir: &Path) -> Self {
        self.merged.remote = None;
        self.merged.worktree_dir = Some(At::new(dir.to_string_lossy().into_owned(), "the pod"));
        self
    }

    /// The configuration of `task`, or of the project as a whole.
    pub fn resolve(&self, task: Option<&Task>) -> Result<Config> {
        self.resolve_with(task_file(task)?, task, || {
            *self.found_agent.get_or_init(Backend::first_installed)
        })
    }

    /// The same for those who run no phases: without the task's `next_action`, or a search of `PATH` for an agent.
    pub fn resolve_files(&self, task: Option<&Task>) -> Result<Config> {
        self.resolve_text(task_file(task)?)
    }

    /// `file` is the name and text of a task's `reconcile.yaml`.
    pub fn resolve_text(&self, file: Option<(String, String)>) -> Result<Config> {
        self.resolve_with(file, None, || Backend::Claude)
    }

    fn resolve_with(
        &self,
        file: Option<(String, String)>,
        task: Option<&Task>,
        default_agent: impl Fn() -> Backend,
    ) -> Result<Config> {
        let mut layer = self.merged.clone();
        if let Some((name, text)) = file {
            let own: Layer = yaml::parse(&name, &text)?;
            if own.limits.daily_usd.is_some() {
                return Err(Error::input(format!(
                    "{name}: `limits.daily_usd` is for all tasks together"
                ))
                .remedy("move it to .trellis/reconcile.yaml"));
            }
            layer.merge(own);
        }
        let agents = agents::resolve(&layer.agents)?;
        let agent = match layer.agent_flag.as_ref().or(layer.agent.as_ref()) {
            Some(name) => agents::known(name, &agents)?,
            None => default_agent().name().to_owned(),
        };
        layer.kubernetes.check()?;
        let (mut phases, repair) = phases::resolve(&layer.phases, task, &agents, &agent)?;
        if layer.quick == Some(true) {
            phases::keep_quick_ones(&mut phases);
        }
        let mut gates = gates::resolve(&layer.verify, &layer.gates)?;
        let sandbox = SandboxPolicy::of(&layer.sandbox, layer.forge.token_env.as_deref())?;
        for gate in &mut gates {
            gate.sandbox = sandbox.clone();
            let of_project = self
                .merged
                .verify
                .iter()
                .chain(self.merged.gates.iter().map(|gate| &gate.run));
            gate.is_tasks_own = !of_project
                .into_iter()
                .any(|run| run.command().is_ok_and(|run| run == gate.run));
        }
        let proof = ProofPolicy::of(&layer)?;
        // A gate whose failure is tolerated must not keep those that need it from ever running.
        if proof.baseline == BaselinePolicy::Tolerate {
            for gate in &mut gates {
                gate.after.append(&mut gate.needs);
            }
        }
        Ok(Config {
            gates,
            proof,
            naming: Naming::of(&layer)?,
            landing: layer.land.map(Landing::from).unwrap_or_default(),
            intake: layer.intake.clone().unwrap_or_default().resolve()?,
            limits: layer.limits()?,
            backoff: layer.backoff()?,
            worktree: layer.worktree(&sandbox)?,
            sandbox,
            budgets: layer.budgets()?,
            timing: layer.timing()?,
            #[cfg(feature = "kubernetes")]
            kubernetes: layer.kubernetes.clone(),
            on_event: layer
                .on_event
                .iter()
                .map(At::command)
                .collect::<Result<_>>()?,
            stack: layer.stack.unwrap_or(false),
            depends_on: layer.depends_on.clone(),
            protection: Protection::of(&layer)?,
            delivery: Delivery::of(&layer)?,
            research_tools: layer.research_tools.unwrap_or_default(),
            suspend: layer.suspend.is_some_and(|suspend| suspend.value),
            agent,
            agents,
            phases,
            repair,
        })
    }
}

/// Whether `task` runs with just the project's configuration.
pub fn is_default_for(task: &Task) -> bool {
    matches!(task_file(Some(task)), Ok(None))
        && task
            .next_actions()
            .is_ok_and(|actions| phases::are_usual(&actions))
}

fn task_file(task: Option<&Task>) -> Result<Option<(String, String)>> {
    let Some(task) = task else { return Ok(None) };
    Ok(read_yaml(&task.dir.join("reconcile.yaml"))?
        .map(|text| (format!("{}/reconcile.yaml", task.path), text)))
}

/// Reads a `.yaml` file, and refuses to overlook one that was saved as `.yml`.
fn read_yaml(path: &Path) -> Result<Option<String>> {
    let text = files::read_text(path)?;
    if text.is_none() && path.with_extension("yml").exists() {
        let error = Error::input(format!(
            "{} is not read",
            path.with_extension("yml").display()
        ));
        return Err(error.remedy(format!("rename it to {}", files::name(path))));
    }
    Ok(text)
}
