//! Configuration: layers of files, merged and checked into what one task is to run with.
//!
//! The defaults come first, then the project's files, then the task's. `keys.rs` declares every key. Agents, gates and
//! phases refer to each other, so they are checked after the merge, and keep their places for an error to name.
//!
//! It relies on `project` for where the files are.

mod agents;
mod declare;
mod ecosystem;
mod edit;
mod gates;
mod guard;
mod housekeeping;
mod keys;
mod kin;
mod legacy;
mod mutation;
mod naming;
mod order;
mod parts;
mod phases;
mod sandbox;
mod services;
mod specs;
mod values;
mod yaml;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;
use std::time::Duration;

use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::files;
use crate::process::services::Service;
use crate::project::{Kinship, Project, Task};
pub use agents::{Agent, Backend};
pub use ecosystem::{Cache, Defaults, Ecosystem, ProtectedParts, Reports, Step, Tool};
pub use edit::{
    confirm_unprotect, is_suspended, propose_unprotect, proposed_unprotect, write_baseline_report,
    write_depends_on, write_quick, write_race, write_suspend, write_tests_first,
};
pub use gates::{Focus, Gate, Patterns, Warm};
pub use housekeeping::Housekeeping;
#[cfg(feature = "kubernetes")]
pub use keys::Kubernetes;
use keys::Layer;
pub use keys::{
    Backoff, Budgets, ForgeSettings, JiraSettings, Limits, LinearSettings, Settings, States,
    Timing, schema,
};
pub use naming::Names;
pub use order::refuse_cycles;
pub use parts::{Anchors, PARTS_FILE, Part, Parts};
pub use phases::{Phase, PhaseName, Role, Work};
pub use sandbox::{SandboxMode, SandboxPolicy};
pub use services::Manifest as ServiceManifest;
pub use specs::{LESSONS, Spec};
pub use values::{
    BaselinePolicy, CleanVerify, Demand, ForgeKind, LandWhen, MergeMethod, ProofLevel,
};
use yaml::At;
pub use yaml::Text;

/// The files that configure a project, from its root, the later winning.
pub const PROJECT_FILES: [&str; 3] = [
    ".trellis/worktree.yaml",
    ".trellis/config.yaml",
    ".trellis/reconcile.yaml",
];

/// What one task runs with: the value of every key, and what has been worked out from several.
#[derive(Debug, Clone)]
pub struct Config {
    settings: Settings,
    pub agent: String,
    pub agents: IndexMap<String, Agent>,
    /// Each gate comes after those that it needs.
    pub gates: Vec<Gate>,
    /// Those of all gates, which is what an agent gets, in the order in which they start.
    pub services: Vec<Service>,
    /// Those that `trellis preview` starts. The last one is shown.
    pub preview: Vec<Service>,
    /// The task's own file says what a failing base means, as it does if the task is to mend that.
    pub has_own_baseline: bool,
    /// In the order in which they run.
    pub phases: Vec<Phase>,
    /// Mends failing gates: the first phase with `until: verified`, or else the built-in check.
    pub repair: Phase,
    pub min_proof: Option<ProofLevel>,
    pub worktree: WorktreeSetup,
    pub kinship: Option<Kinship>,
}

/// Where worktrees go, and how each is fitted out.
#[derive(Debug, Clone)]
pub struct WorktreeSetup {
    pub dir: String,
    pub copy: Vec<String>,
    pub post_create: Vec<String>,
    /// A worktree gets the directories of all tasks that git tracks, however many there are.
    pub has_all_tasks: bool,
    pub sandbox: SandboxPolicy,
    /// The most that a command may use. Only one that builds code which was broken on purpose is bounded.
    pub bounds: crate::process::Footprint,
}

/// How much a configuration demands of a change, in a form that can be stored and compared later.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Strictness(BTreeMap<String, serde_json::Value>);

static GUARDS: LazyLock<Vec<guard::Guard>> = LazyLock::new(Settings::guards);

/// The defaults and the project's files, read once and shared by its tasks.
#[derive(Debug, Clone)]
pub struct Layers {
    merged: Settings,
    agent_flag: Option<Text>,
    /// The first known CLI on `PATH`, if the files name no agent.
    found_agent: std::sync::OnceLock<Backend>,
}

impl std::ops::Deref for Config {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}

impl std::ops::DerefMut for Config {
    fn deref_mut(&mut self) -> &mut Settings {
        &mut self.settings
    }
}

impl WorktreeSetup {
    /// Has the secrets hidden that are in the files to copy, and in those that gates find in the user's own checkout.
    pub fn learn_secrets(&self, project: &Project) {
        for name in self
            .copy
            .iter()
            .map(String::as_str)
            .chain([".env", ".env.local"])
        {
            crate::process::secrets::learn(&project.root.join(name));
        }
    }

    /// A digest of what set-up does.
    pub fn digest(&self) -> String {
        crate::text::digest([self.copy.join("\n"), self.post_create.join("\0")])
    }
}

impl Strictness {
    pub fn of(config: &Config) -> Self {
        let demands = GUARDS
            .iter()
            .map(|guard| (guard.name.to_owned(), (guard.read)(config)));
        Self(demands.collect())
    }

    /// Each way in which `later` lets through what this would not, in words.
    pub fn weakenings(&self, later: &Self) -> Vec<String> {
        let compare = |guard: &guard::Guard| match (self.0.get(guard.name), later.0.get(guard.name))
        {
            (Some(old), Some(new)) if old != new => (guard.weakenings)(old, new),
            _ => Vec::new(),
        };
        GUARDS.iter().flat_map(compare).collect()
    }
}

impl Backoff {
    /// The pause after `failures` failures in a row. A seed adds jitter, so that tasks don't retry in step.
    pub fn delay(&self, failures: u32, jitter_seed: Option<u64>) -> Duration {
        use backon::BackoffBuilder;
        let mut delays = backon::ExponentialBuilder::new()
            .with_min_delay(self.initial)
            .with_max_delay(self.max)
            .without_max_times();
        // A fixed seed keeps the unjittered form free of randomness.
        delays = jitter_seed.map_or(delays.with_jitter_seed(0), |seed| {
            delays.with_jitter().with_jitter_seed(seed)
        });
        let delay = failures
            .checked_sub(1)
            .and_then(|nth| delays.build().nth(nth.min(64) as usize));
        delay.unwrap_or_default().min(self.max)
    }
}

impl Config {
    /// Takes what is protected, what has to be proven and what may be reached from `base`, so that a change cannot lower its own bar.
    pub fn demand_as(&mut self, base: &Self) {
        self.protect = base.protect.clone();
        self.unprotect = base.unprotect.clone();
        self.protect_defaults = base.protect_defaults;
        self.baseline = base.baseline;
        self.min_proof = base.min_proof;
        self.criteria = base.criteria;
        self.mutation = base.mutation;
        self.limits = base.limits;
        self.worktree = base.worktree.clone();
        self.forge = base.forge.clone();
        self.confine_as(&base.sandbox);
    }

    /// Has set-up and every gate run under `policy`.
    pub fn confine_as(&mut self, policy: &SandboxPolicy) {
        self.sandbox = policy.clone();
        self.worktree.sandbox = policy.clone();
        for gate in &mut self.gates {
            gate.sandbox = policy.clone();
        }
    }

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
        let mut merged = Settings::default();
        let [worktree, config, reconcile] = PROJECT_FILES;
        if let Some((name, text)) = read(worktree)? {
            merged.merge(legacy::worktree(&name, &text)?)?;
        }
        if let Some((name, text)) = read(config)? {
            merged.merge(legacy::config(&name, &text)?)?;
        }
        if let Some((name, text)) = read(reconcile)? {
            let layer: Layer = yaml::parse(&name, &text)?;
            refuse_task_keys(&layer)?;
            merged.merge(layer)?;
        }
        Ok(Self {
            merged,
            agent_flag: None,
            found_agent: Default::default(),
        })
    }

    /// Checks the agents that `--race` names, before they are written anywhere.
    pub fn check_race(&self, agents: &[String]) -> Result<()> {
        let race = Vec::from_iter(agents.iter().map(|name| At::new(name.clone(), "--race")));
        kin::check_race(&race, &agents::resolve(&self.merged.agent_layers)?)
    }

    /// Makes `agent` the default, as `--agent` does.
    pub fn with_agent(mut self, agent: Option<&str>) -> Self {
        self.agent_flag = agent.map(|name| At::new(name.to_owned(), "--agent"));
        self
    }

    #[cfg(feature = "kubernetes")]
    pub fn agent_flag(&self) -> Option<&str> {
        self.agent_flag.as_ref().map(|name| name.value.as_str())
    }

    /// In a pod, only the volume is there to write to, and the clone has one remote.
    #[cfg(feature = "kubernetes")]
    pub fn in_pod(mut self, dir: &Path) -> Self {
        (self.merged.remote, self.merged.upstream) = (None, None);
        self.merged.worktree_dir = dir.to_string_lossy().into_owned();
        self
    }

    /// The configuration of `task`, or of the project as a whole.
    pub fn resolve(&self, task: Option<&Task>) -> Result<Config> {
        self.resolve_with(task_file(task)?, task, true, || {
            *self
                .found_agent
                .get_or_init(|| Backend::first_installed().unwrap_or(Backend::Claude))
        })
    }

    /// The configuration for those who run no phases: without the task's `next_action`, or a search of `PATH` for an agent.
    pub fn resolve_files(&self, task: Option<&Task>) -> Result<Config> {
        self.resolve_with(task_file(task)?, task, false, || Backend::Claude)
    }

    /// `file` is the name and text of a task's `reconcile.yaml`.
    pub fn resolve_text(&self, file: Option<(String, String)>) -> Result<Config> {
        self.resolve_with(file, None, false, || Backend::Claude)
    }

    fn resolve_with(
        &self,
        file: Option<(String, String)>,
        task: Option<&Task>,
        reads_next_action: bool,
        default_agent: impl Fn() -> Backend,
    ) -> Result<Config> {
        let mut settings = self.merged.clone();
        for layer in task.map_or(Ok(Vec::new()), kin::inherited)? {
            settings.merge(layer)?;
        }
        let mut has_own_baseline = false;
        if let Some((name, text)) = file {
            let own: Layer = yaml::parse(&name, &text)?;
            has_own_baseline = own.baseline.is_some();
            if let Some(limits) = &own.limits
                && limits.daily_usd.is_some()
            {
                let message = format!("{name}: `limits.daily_usd` is for all tasks together");
                return Err(Error::input(message).remedy("move it to .trellis/reconcile.yaml"));
            }
            settings.merge(own)?;
        }
        refuse_contradictions(&settings)?;
        check_intake(&settings.intake)?;
        let agents = agents::resolve(&settings.agent_layers)?;
        kin::check_race(&settings.race, &agents)?;
        let racer = task.and_then(|task| kin::fix(&mut settings, task));
        let agent = match racer
            .as_ref()
            .or(self.agent_flag.as_ref())
            .or(settings.named_agent.as_ref())
        {
            Some(name) => agents::known(name, &agents)?,
            None => default_agent().name().to_owned(),
        };
        // What somebody else has written is always reviewed, and it is too late for first tests or a race.
        if task.is_some_and(|task| task.taken_over().is_some()) {
            (settings.quick, settings.tests_first, settings.race) = Default::default();
        }
        if settings.tests_first {
            phases::add_tests_first(&mut settings.phase_layers)?;
        }
        let (mut phases, repair) = phases::resolve(
            &settings.phase_layers,
            task.filter(|_| reads_next_action),
            &agents,
            &agent,
        )?;
        let kinship = task.and_then(Task::kinship);
        if let Some(kinship) = kinship {
            kin::fix_phases(&mut phases, kinship, &agent);
        }
        // The parts are reviewed once, as a whole.
        if settings.quick || kinship == Some(Kinship::Part) {
            let is_challenged =
                settings.land.when == LandWhen::Auto && kinship != Some(Kinship::Part);
            phases::keep_quick_ones(&mut phases, is_challenged);
        }
        settings.sandbox.forge_token = settings.forge.token_env.clone();
        let services = services::Services::resolve(&settings.service_layers)?;
        let used = settings.gate_layers.iter().flat_map(|gate| &gate.services);
        let used = Vec::from_iter(used.cloned());
        let mut gates = gates::resolve(&settings.verify, &settings.gate_layers, &services)?;
        for gate in &mut gates {
            gate.sandbox = settings.sandbox.clone();
            let of_project = self.merged.gate_layers.iter().map(|gate| &gate.run);
            let mut of_project = of_project.chain(&self.merged.verify);
            gate.is_tasks_own = !of_project.any(|run| run.value.trim() == gate.run);
            // A gate whose failure is tolerated must not keep those that need it from ever running.
            if settings.baseline == BaselinePolicy::Tolerate {
                gate.after.append(&mut gate.needs);
            }
        }
        Ok(Config {
            worktree: WorktreeSetup {
                dir: settings.worktree_dir.clone(),
                copy: settings.copy.clone(),
                post_create: settings.post_create.clone(),
                has_all_tasks: settings.check_out_tasks,
                sandbox: settings.sandbox.clone(),
                bounds: crate::process::Footprint::UNBOUNDED,
            },
            services: services.with_needs(&used)?,
            preview: services.with_needs(settings.previewed.as_slice())?,
            has_own_baseline,
            min_proof: settings.least_proof.as_ref().map(|least| least.value),
            settings,
            agent,
            agents,
            gates,
            phases,
            repair,
            kinship,
        })
    }
}

fn refuse_task_keys(layer: &Layer) -> Result<()> {
    let first = |list: &Option<Vec<Text>>| Some(list.as_ref()?.first()?.place.clone());
    let suspend = layer.suspend.as_ref().filter(|suspend| suspend.value);
    for (key, place) in [
        ("suspend", suspend.map(|suspend| suspend.place.clone())),
        ("unprotect", first(&layer.unprotect)),
        ("depends_on", first(&layer.depends_on)),
    ] {
        if let Some(place) = place {
            return Err(Error::at(&place, format!("`{key}` applies to one task"))
                .remedy("move it to that task's reconcile.yaml"));
        }
    }
    Ok(())
}

fn refuse_contradictions(settings: &Settings) -> Result<()> {
    let cannot = "cannot be met with `baseline: off`";
    let requires = |key| Error::input(format!("reconcile.yaml: `{key}: require` {cannot}"));
    let error = match &settings.least_proof {
        _ if settings.baseline != BaselinePolicy::Off => return Ok(()),
        Some(least) => least.error(format!("`min_proof` {cannot}")),
        None if settings.criteria == Demand::Require => requires("criteria"),
        None if settings.mutation.mode == Demand::Require => requires("mutation"),
        None => return Ok(()),
    };
    Err(error.remedy("remove one of the two"))
}

fn check_intake(intake: &keys::Intake) -> Result<()> {
    let (linear, jira) = (intake.linear.as_ref(), intake.jira.as_ref());
    let sources = [
        ("a label", intake.label.is_some()),
        ("a command", !intake.command.is_empty()),
        ("Linear", linear.is_some()),
        ("Jira", jira.is_some()),
    ];
    let (problem, remedy) = match Vec::from_iter(sources.iter().filter(|source| source.1))[..] {
        [one, other, ..] => (
            format!("`intake` has both {} and {}", one.0, other.0),
            "keep one",
        ),
        _ if linear.is_some_and(|linear| linear.team.is_empty()) => (
            "`intake.linear` names no team".to_owned(),
            "add its key, as in `team: ENG`",
        ),
        _ if jira.is_some_and(|jira| jira.url.is_empty() || jira.project.is_empty()) => (
            "`intake.jira` lacks its address or its project".to_owned(),
            "write `{url: 'https://example.atlassian.net', project: ENG}`",
        ),
        _ => return Ok(()),
    };
    let labels = [
        intake.label.as_ref(),
        linear.and_then(|linear| linear.label.as_ref()),
        jira.and_then(|jira| jira.label.as_ref()),
    ];
    let error = match labels.into_iter().flatten().next() {
        Some(label) => label.error(problem),
        None => Error::input(format!("reconcile.yaml: {problem}")),
    };
    Err(error.remedy(remedy))
}

/// Whether `task` runs with just the project's configuration.
pub fn is_default_for(task: &Task) -> bool {
    matches!(task_file(Some(task)), Ok(None))
        && task.kinship().is_none()
        && task.taken_over().is_none()
        && !task.dir.join(PARTS_FILE).exists()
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
    let misnamed = path.with_extension("yml");
    if text.is_none() && misnamed.exists() {
        let error = Error::input(format!("{} is not read", misnamed.display()));
        return Err(error.remedy(format!("rename it to {}", files::name(path))));
    }
    Ok(text)
}
