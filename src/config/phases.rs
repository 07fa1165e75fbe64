//! The phase graph: what has to happen to a task, and in which order.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::agents::{self, Agent};
use super::declare::{nullable, overlay};
use super::order::ordered;
use super::values::timeout_or;
use super::yaml::Text;
use crate::error::{Error, Result};
use crate::project::Task;

const MAX_PHASES: usize = 100;
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15 * 60);
/// A `next_action` list that says just this leaves the graph to the configuration.
const USUAL_ACTIONS: [&str; 4] = ["implement", "check", "finish", "create-pr"];

/// What an agent is there to do. It chooses the rules and the files of its prompt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Test,
    Implement,
    Check,
    Finish,
    Debug,
    Research,
    Plan,
}

/// What a phase does.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Work {
    Agent(Role),
    Run(String),
    Deliver,
}

crate::text::text_type! {
    /// The name of a phase, which is unique in its task's graph.
    PhaseName
}

/// One node of a task's graph.
#[derive(Debug, Clone)]
pub struct Phase {
    pub name: PhaseName,
    pub work: Work,
    pub needs: Vec<String>,
    pub timeout: Duration,
    pub until_verified: bool,
    pub agent: String,
    pub tools: Vec<String>,
    /// Instructions on top of the role's.
    pub prompt: Option<String>,
    /// It waits for `trellis approve` before it starts.
    pub approval: bool,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::Implement => "implement",
            Self::Check => "check",
            Self::Finish => "finish",
            Self::Debug => "debug",
            Self::Research => "research",
            Self::Plan => "plan",
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PhaseLayer {
    /// test, implement, check, finish or debug.
    pub role: Option<Text>,
    /// A command, in place of a role. It gets the `TRELLIS_*` variables, and what it writes is part of the change.
    pub run: Option<Text>,
    /// deliver, in place of a role.
    pub action: Option<Text>,
    /// Phases that come first. Phases run one at a time.
    pub needs: Option<Vec<Text>>,
    /// Default 15m.
    pub timeout: Option<Text>,
    /// verified: repeat until the gates pass.
    #[serde(deserialize_with = "nullable")]
    pub until: Option<Option<Text>>,
    /// This phase's own agent.
    pub agent: Option<Text>,
    /// Extra tools, by the CLI's own names.
    pub tools: Option<Vec<String>>,
    /// Instructions on top of the role's.
    pub prompt: Option<String>,
    /// Wait for trellis approve before starting; with the role test, once the tests are written.
    pub approval: Option<bool>,
}

type PhaseLayers = IndexMap<Text, Option<PhaseLayer>>;

/// The graph that a project has unless it says otherwise.
pub fn built_in() -> PhaseLayers {
    let text = |value: &str| Text::new(value.to_owned(), "built-in");
    let mut previous = None;
    let phases = USUAL_ACTIONS.map(|name| {
        let delivers = name == "create-pr";
        let phase = PhaseLayer {
            role: (!delivers).then(|| text(name)),
            action: delivers.then(|| text("deliver")),
            needs: previous.replace(name).map(|need| vec![text(need)]),
            timeout: (name == "implement").then(|| text("30m")),
            until: (name == "check").then(|| Some(text("verified"))),
            ..PhaseLayer::default()
        };
        (text(name), Some(phase))
    });
    phases.into()
}

/// Phases merge by name, and their definitions by key.
pub fn merge(phases: &mut PhaseLayers, later: PhaseLayers) -> Result<()> {
    for (name, later) in later {
        let Some(later) = later else {
            remove(phases, &name);
            continue;
        };
        let phase = phases.entry(name).or_default().get_or_insert_default();
        if later.has_work() {
            (phase.role, phase.run, phase.action) = (None, None, None);
        }
        if later.run.is_some() || later.action.is_some() {
            phase.until = None;
        }
        overlay!(phase, later; PhaseLayer { role, run, action, needs, timeout, until, agent, tools, prompt, approval });
    }
    Ok(())
}

/// Puts the phase `test` before those that implement, unless a phase has that role already.
pub fn add_tests_first(phases: &mut PhaseLayers) -> Result<()> {
    let has_role = |phase: &PhaseLayer, role: Role| {
        phase
            .role
            .as_ref()
            .is_some_and(|written| written.value == role.name())
    };
    if phases
        .values()
        .flatten()
        .any(|phase| has_role(phase, Role::Test))
    {
        return Ok(());
    }
    let name = Text::new("test".to_owned(), "tests_first");
    if let Some((own, Some(phase))) = phases.get_key_value(&name)
        && phase.has_work()
    {
        return Err(own
            .error("`tests_first` needs the name `test` for its own phase")
            .remedy("give this phase another name"));
    }
    for phase in phases
        .values_mut()
        .flatten()
        .filter(|phase| has_role(phase, Role::Implement))
    {
        phase.needs.get_or_insert_default().push(name.clone());
    }
    let own = phases.entry(name.clone()).or_default();
    own.get_or_insert_default().role = Some(name);
    Ok(())
}

/// What needed the phase then needs what that needed.
fn remove(phases: &mut PhaseLayers, name: &Text) {
    // The entry stays, so that removing a phase that never existed can be told from removing one that did.
    let entry = phases
        .entry(name.clone())
        .or_insert(Some(PhaseLayer::default()));
    let Some(removed) = entry.take_if(|phase| phase.has_work()) else {
        return;
    };
    for needs in phases
        .values_mut()
        .flatten()
        .flat_map(|layer| &mut layer.needs)
    {
        if let Some(index) = needs.iter().position(|need| need == name) {
            needs.splice(index..=index, removed.needs.clone().unwrap_or_default());
        }
    }
}

impl PhaseLayer {
    fn has_work(&self) -> bool {
        self.role.is_some() || self.run.is_some() || self.action.is_some()
    }
}

pub fn awaiting_approval(phases: &[Phase]) -> BTreeSet<String> {
    let waiting = phases.iter().filter(|phase| phase.approval);
    waiting.map(|phase| phase.name.to_string()).collect()
}

/// The phases in running order, and the one that repairs.
pub fn resolve(
    written: &PhaseLayers,
    task: Option<&Task>,
    agents: &IndexMap<String, Agent>,
    default_agent: &str,
) -> Result<(Vec<Phase>, Phase)> {
    let mut phases = Vec::new();
    for (name, layer) in written {
        let Some(layer) = layer else { continue };
        if phases.len() == MAX_PHASES {
            return Err(name
                .error(format!("there may be {MAX_PHASES} phases"))
                .remedy("join some of them"));
        }
        let agent = match &layer.agent {
            Some(name) => agents::known(name, agents)?,
            None => default_agent.to_owned(),
        };
        let others = written
            .keys()
            .filter(|other| *other != name)
            .map(|other| other.value.as_str());
        let work = work(name, layer)?.ok_or_else(|| {
            let error = name.error(format!(
                "the phase `{}` needs one of `role`, `run` and `action`",
                name.value
            ));
            error.suggest(&name.value, others)
        })?;
        let needs = layer.needs.as_deref().unwrap_or_default();
        phases.push((phase(name, layer, work, agent)?, needs));
    }
    // Delivery goes as late as the graph allows, so that one commit holds the work of every branch of it.
    phases.sort_by_key(|(phase, _)| phase.work == Work::Deliver);
    let in_order = ordered("phase", &phases, |(phase, needs)| (&phase.name, needs))?;
    let configured = Vec::from_iter(in_order.into_iter().map(|(phase, _)| phase.clone()));
    let mut phases = match task {
        Some(task) => from_next_action(task, &configured)?,
        None => configured.clone(),
    };
    let with_role = |phases: &[Phase], role| {
        phases
            .iter()
            .position(|phase| phase.work == Work::Agent(role))
    };
    // A `next_action` does not know of `tests_first`.
    if let (Some(test), None) = (
        with_role(&configured, Role::Test),
        with_role(&phases, Role::Test),
    ) {
        phases.insert(0, configured[test].clone());
    }
    // What there is to approve are the tests, so it is the phase after them that waits.
    if let Some(test) = with_role(&phases, Role::Test).filter(|test| test + 1 < phases.len()) {
        phases[test + 1].approval |= std::mem::take(&mut phases[test].approval);
    }
    let repair = phases
        .iter()
        .chain(&configured)
        .find(|phase| phase.until_verified)
        .cloned();
    let repair = repair.unwrap_or_else(|| Phase::of_role(Role::Check, default_agent));
    Ok((phases, repair))
}

/// Leaves out the agents that only review. Commands, delivery and whatever waits for approval stay, and so does
/// finish if the task `is_challenged`.
pub fn keep_quick_ones(phases: &mut Vec<Phase>, is_challenged: bool) {
    phases.retain(|phase| {
        let only_reviews = matches!(phase.work, Work::Agent(role) if !matches!(role, Role::Test | Role::Implement));
        phase.approval || !only_reviews || (is_challenged && phase.work == Work::Agent(Role::Finish))
    });
    link(phases);
}

/// Has each phase need the one before it, and no other.
fn link(phases: &mut [Phase]) {
    let mut previous = None;
    for phase in phases {
        phase.needs = Vec::from_iter(previous.replace(phase.name.to_string()));
    }
}

impl Phase {
    /// The plain phase for a role that the graph does not have.
    pub fn of_role(role: Role, agent: &str) -> Self {
        Self {
            name: role.name().into(),
            work: Work::Agent(role),
            needs: Vec::new(),
            timeout: DEFAULT_TIMEOUT,
            until_verified: role == Role::Check,
            agent: agent.to_owned(),
            tools: Vec::new(),
            prompt: None,
            approval: false,
        }
    }
}

fn work(name: &Text, layer: &PhaseLayer) -> Result<Option<Work>> {
    let roles = [
        Role::Test,
        Role::Implement,
        Role::Check,
        Role::Finish,
        Role::Debug,
    ]
    .map(|role| (role.name(), role));
    Ok(Some(match (&layer.role, &layer.run, &layer.action) {
        (None, None, None) => return Ok(None),
        (Some(role), None, None) => Work::Agent(role.choose("role", &roles)?),
        (None, Some(command), None) => Work::Run(command.command()?),
        (None, None, Some(action)) => {
            action.choose("action", &[("deliver", ())])?;
            Work::Deliver
        }
        (role, run, _) => {
            let error = role
                .as_ref()
                .or(run.as_ref())
                .unwrap_or(name)
                .error("this phase is given two things to do");
            return Err(error.remedy("keep one of `role`, `run` and `action`"));
        }
    }))
}

fn phase(name: &Text, layer: &PhaseLayer, work: Work, agent: String) -> Result<Phase> {
    let until = layer.until.as_ref().and_then(Option::as_ref);
    if let Some(until) = until {
        until.choose("condition", &[("verified", ())])?;
        if !matches!(work, Work::Agent(_)) {
            return Err(until
                .error("only an agent can work until the gates pass")
                .remedy("give the phase a `role`"));
        }
    }
    Ok(Phase {
        name: name.value.as_str().into(),
        work,
        needs: layer
            .needs
            .iter()
            .flatten()
            .map(|need| need.value.clone())
            .collect(),
        timeout: timeout_or(&layer.timeout, DEFAULT_TIMEOUT)?,
        until_verified: until.is_some(),
        agent,
        tools: layer.tools.clone().unwrap_or_default(),
        prompt: layer.prompt.clone(),
        approval: layer.approval.unwrap_or(false),
    })
}

pub(super) fn are_usual(actions: &[String]) -> bool {
    actions.is_empty()
        || actions
            .iter()
            .map(|action| action.to_lowercase())
            .eq(USUAL_ACTIONS)
}

/// The chain of phases that the task's `next_action` spells out. If that is the usual one, it is the `known` phases.
fn from_next_action(task: &Task, known: &[Phase]) -> Result<Vec<Phase>> {
    let actions = task.next_actions()?;
    if are_usual(&actions) {
        return Ok(known.to_vec());
    }
    if actions.len() > MAX_PHASES {
        let problem = format!("there may be {MAX_PHASES} phases");
        return Err(Error::at(&task.place_of("next_action"), problem));
    }
    let mut chain: Vec<Phase> = Vec::new();
    for (index, action) in actions.iter().enumerate() {
        let is_meant = |name: &str| name.eq_ignore_ascii_case(action);
        let Some(mut phase) = known.iter().find(|phase| is_meant(&phase.name)).cloned() else {
            let names = Vec::from_iter(known.iter().map(|phase| &*phase.name)).join(", ");
            let problem = format!("`next_action` names `{action}`, which is no known phase");
            return Err(Error::at(&task.place_of(action), problem).remedy(format!(
                "define it under `phases` in reconcile.yaml, or use one of: {names}"
            )));
        };
        let earlier = actions[..index]
            .iter()
            .filter(|other| is_meant(other))
            .count();
        if earlier > 0 {
            phase.name = format!("{}-{}", phase.name, earlier + 1).into();
        }
        chain.push(phase);
    }
    link(&mut chain);
    Ok(chain)
}
