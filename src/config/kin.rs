//! What a part or an attempt runs with: the settings of the tasks that own it, and those that its kind fixes.

use indexmap::IndexMap;

use super::agents::{self, Agent};
use super::keys::{Layer, Settings};
use super::phases::{Phase, Role, Work};
use super::values::MergeMethod;
use super::yaml::{self, At, Text};
use crate::error::Result;
use crate::project::{Kinship, Task};

const MOST_ATTEMPTS: usize = 8;

/// The files of the tasks that own `task`, the outermost first.
pub fn inherited(task: &Task) -> Result<Vec<Layer>> {
    let owners = task.owners();
    let mut layers = Vec::new();
    for owner in &owners {
        let text = super::read_yaml(&task.dir.with_file_name(owner).join("reconcile.yaml"))?;
        let mut layer: Layer = yaml::parse(
            &format!(".trellis/tasks/{owner}/reconcile.yaml"),
            &text.unwrap_or_default(),
        )?;
        (layer.depends_on, layer.stack) = (None, None);
        // A task's own gates are for all of it, and a part alone may well fail them.
        if task.kinship() != Some(Kinship::Attempt) || owners.last() != Some(owner) {
            (layer.gate_layers, layer.verify) = (None, None);
        }
        layers.push(layer);
    }
    Ok(layers)
}

/// Nothing of a child's leaves the machine. An attempt returns its agent.
pub fn fix(settings: &mut Settings, task: &Task) -> Option<Text> {
    let kinship = task.kinship()?;
    (settings.push, settings.stack) = (false, false);
    (settings.draft_when_exhausted, settings.draft_when_protected) = (false, false);
    settings.land.method = MergeMethod::Squash;
    let agent = task
        .meta("slug")?
        .as_str()
        .filter(|_| kinship == Kinship::Attempt)?;
    settings.race.clear();
    Some(At::new(agent.to_owned(), "race"))
}

/// A person approves the delivery of the whole. The attempts share the tests of their owner, and each has its own agent.
pub fn fix_phases(phases: &mut Vec<Phase>, kinship: Kinship, agent: &str) {
    let is_attempt = kinship == Kinship::Attempt;
    phases.retain(|phase| !is_attempt || phase.work != Work::Agent(Role::Test));
    for phase in phases {
        // Whoever wants to approve a review approves that of the whole.
        let is_reviewing = matches!(phase.work, Work::Agent(Role::Check | Role::Finish));
        phase.approval &= phase.work != Work::Deliver && !is_reviewing && !is_attempt;
        if is_attempt && phase.work == Work::Agent(Role::Implement) {
            agent.clone_into(&mut phase.agent);
        }
    }
}

pub fn check_race(race: &[Text], agents: &IndexMap<String, Agent>) -> Result<()> {
    for (index, name) in race.iter().enumerate() {
        agents::known(name, agents)?;
        if race.len() == 1 || index == MOST_ATTEMPTS || race[..index].contains(name) {
            let error = name.error(format!(
                "a race takes 2 to {MOST_ATTEMPTS} different agents"
            ));
            return Err(error
                .remedy("to race one CLI against itself, give it a second name under `agents`"));
        }
    }
    Ok(())
}
