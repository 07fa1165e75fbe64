//! Turns a task's state into what the context builder needs.

use super::View;
use crate::config::{Phase, Role, Work};
use crate::context::{self, Prompt, Situation};
use crate::error::Result;
use crate::gate::{GateStatus, markers};
use crate::project::Project;
use crate::project::documents::{DOCUMENTS, Documents};
use crate::reconcile::decide::{Dispatch, Purpose};
use crate::reconcile::desired::Desired;
use crate::reconcile::observe::{self, Sight};
use crate::reconcile::protection;
use crate::reconcile::state::State;
use crate::reconcile::store::Store;
use crate::{files, text};

pub(super) fn situation(
    project: &Project,
    desired: &Desired,
    state: &State,
    phase: &Phase,
    role: Role,
    view: Option<View>,
) -> Result<Situation> {
    let (task, config) = (&desired.task, &desired.config);
    let description = task
        .text("description")
        .filter(|_| desired.documents.get("prd.md").is_none());
    let instructions: Vec<&str> = description
        .into_iter()
        .chain(phase.prompt.as_deref())
        .collect();
    let mut situation = Situation {
        instructions: Some(instructions.join("\n\n")),
        hint: state.hint.clone(),
        last_run: state.counts.last_failure.clone(),
        gates: config.gates.iter().map(|gate| gate.run.clone()).collect(),
        ..Situation::default()
    };
    if role == Role::Implement {
        let implemented: Option<Documents> =
            files::read_cache(&Store::new(project, &task.name).implemented_file());
        situation.document_changes = implemented
            .map(|old| desired.documents.redacted().changes_since(&old))
            .unwrap_or_default();
    }
    if let Some(((workspace, sight), site)) = view.zip(state.site.as_ref()) {
        situation.changed = workspace.git.changes(&site.point, &sight.tree)?;
        situation.since = Some(text::short(&site.point).to_owned());
        if phase.until_verified {
            let clean =
                protection::clean_pass(desired, state, sight).filter(|_| sight.gates.passed());
            situation.failures = clean
                .unwrap_or(&sight.gates)
                .with(GateStatus::Failed)
                .cloned()
                .collect();
            situation.on_fresh_checkout = clean.is_some_and(|report| !report.passed());
        }
    }
    if role == Role::Debug {
        situation.history = state
            .counts
            .faced
            .iter()
            .map(|(_, failure)| failure.clone())
            .collect();
    }
    if phase.until_verified && config.gates.is_empty() {
        situation.markers = markers::of(project, task)?;
    }
    Ok(situation)
}

/// Adds what a round is for, where that is not just its phase.
pub(super) fn add_purpose(
    situation: &mut Situation,
    dispatch: &Dispatch,
    desired: &Desired,
    state: &State,
    sight: &Sight,
) {
    match dispatch.purpose {
        Purpose::Challenge => {
            situation.protected = protection::replayable(state, sight)
                .map(|touched| touched.change.path.clone())
                .collect();
            let replay = protection::replay(desired, state, sight).into_iter();
            situation.failures = replay
                .flat_map(|report| report.with(GateStatus::Failed).cloned())
                .collect();
        }
        Purpose::Resolve => situation.conflict.clone_from(&dispatch.failure),
        Purpose::Feedback => {
            situation.feedback = state
                .feedback
                .iter()
                .flat_map(|feedback| feedback.items.clone())
                .collect()
        }
        Purpose::Phase | Purpose::Debug => {}
    }
}

/// The prompt that `role` would start a conversation with now.
pub fn preview(project: &Project, desired: &Desired, role: Role) -> Result<Prompt> {
    if matches!(role, Role::Research | Role::Plan) {
        let request = desired
            .task
            .text("description")
            .unwrap_or(desired.task.title());
        return context::request(
            project,
            Some(&desired.task),
            role,
            desired.config.budgets,
            request,
        );
    }
    let state = Store::new(project, &desired.task.name).load()?;
    let observed = observe::passively(project, desired, &state)?;
    let config = &desired.config;
    let phase = config
        .phases
        .iter()
        .find(|phase| phase.work == Work::Agent(role))
        .cloned()
        .unwrap_or_else(|| match role {
            Role::Check | Role::Debug => config.repair.clone(),
            _ => Phase::of_role(role, &config.agent),
        });
    let view = observed.workspace.as_ref().zip(observed.sight.as_ref());
    let situation = situation(project, desired, &state, &phase, role, view)?;
    context::build(project, &desired.task, role, config.budgets, &situation)
}

/// Builds the prompt of every role that the task may need, and returns what is amiss short of an error.
pub fn check(project: &Project, desired: &Desired) -> Result<Vec<String>> {
    let (task, config) = (&desired.task, &desired.config);
    let mut warnings = Vec::new();
    if config.gates.is_empty() {
        warnings.push(
            "there are no gates, so the result will be unverified: only the agent's word will say that it works. \
             Add your checks to .trellis/reconcile.yaml, as in `gates: [{name: test, run: make test}]`"
                .to_owned(),
        );
    }
    if !desired.documents.has_requirements() && task.text("description").is_none() {
        warnings.push(format!(
            "{}/prd.md is missing or still empty, so the agents have only the title to go by",
            task.path
        ));
    }
    for path in DOCUMENTS
        .map(|name| task.dir.join(name))
        .iter()
        .filter(|path| !path.exists())
    {
        let misnamed = |other: std::path::PathBuf| {
            format!(
                "{} is not read; rename it to {}",
                project.show(&other),
                files::name(path)
            )
        };
        warnings.extend(files::in_other_case(path).map(misnamed));
    }
    let in_graph = config.phases.iter().filter_map(|phase| {
        if let Work::Agent(role) = phase.work {
            Some(role)
        } else {
            None
        }
    });
    for role in in_graph.chain([Role::Check, Role::Debug]) {
        for warning in
            context::build(project, task, role, config.budgets, &Situation::default())?.warnings
        {
            if !warnings.contains(&warning) {
                warnings.push(warning);
            }
        }
    }
    Ok(warnings)
}
