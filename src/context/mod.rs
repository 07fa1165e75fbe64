//! The one builder of prompts: a role's rules, the files that it needs, and where the work stands.
//!
//! The loop and the hooks both build their prompts here, so an agent gets the same context either way. Files get the
//! room that the rules and the situation leave, and none is cut or left out without a notice.
//!
//! It relies on `project` for the documents, and on `manifests` for the wording.

mod budget;
pub mod markers;
pub mod session;
mod situation;
mod sources;
mod specs;

use serde_json::json;

use crate::config::{Budgets, Config, Role};
use crate::error::Result;
use crate::project::{Project, Task};
use crate::{change, files, manifests, text};
pub use situation::{Situation, Tried};

#[derive(Default)]
pub struct Prompt {
    pub text: String,
    /// Rows that led nowhere, and files that were cut or left out.
    pub warnings: Vec<String>,
    /// The specs that it holds, each with why.
    pub specs: Vec<(String, String)>,
}

/// The whole prompt that starts a conversation.
pub fn build(
    project: &Project,
    task: &Task,
    role: Role,
    budgets: Budgets,
    situation: &Situation,
) -> Result<Prompt> {
    assemble(
        project,
        Some(task),
        (role, situation.rules(role)),
        situation,
        budgets,
        follow_up(project, situation)?,
    )
}

/// The prompt of research or plan, which are asked something rather than sent to a phase.
pub fn request(
    project: &Project,
    task: Option<&Task>,
    role: Role,
    config: &Config,
    request: &str,
) -> Result<Prompt> {
    let values = json!({
        "role": role,
        "request": request,
        "specs": sources::spec_tree(project),
        "gates": config.gates.iter().map(|gate| &gate.run).collect::<Vec<_>>(),
        "protection": change::summary(config),
    });
    assemble(
        project,
        task,
        (role, role.name()),
        &Situation::default(),
        config.budgets,
        render(project, "request", &values)?,
    )
}

/// Sends back what is wrong with a plan.
pub fn corrections(project: &Project, errors: &[String]) -> Result<String> {
    render(project, "corrections", &json!({"errors": errors}))
}

/// `role` chooses the files, and `rules` names the template that the prompt opens with.
fn assemble(
    project: &Project,
    task: Option<&Task>,
    (role, rules): (Role, &str),
    situation: &Situation,
    budgets: Budgets,
    closing: String,
) -> Result<Prompt> {
    let (title, name, dir) = task
        .map(|task| (task.title(), task.name.as_str(), task.path.as_str()))
        .unwrap_or_default();
    let mut warnings = Vec::new();
    let mut items = task.map_or(Ok(Vec::new()), |task| {
        sources::of(project, task, role, &mut warnings)
    })?;
    let mut others = String::new();
    if let Some(task) = task {
        let chosen = specs::choose(project, task, role, situation, &items, budgets.total / 2)?;
        let first_document = items
            .iter()
            .position(|it| it.is_document)
            .unwrap_or(items.len());
        items.splice(first_document..first_document, chosen.items);
        others = chosen.others;
    }
    let is_spec = |item: &&sources::Item| item.name.starts_with(crate::project::SPEC);
    let values = json!({
    "has_specs": items.iter().any(|it| !it.is_document),
    "title": text::one_line(title, 300),
        "task": name,
        "task_dir": dir,
        "has_checklist": items.iter().any(|item| sources::is_checklist(project, &item.path)),
    });
    let rules = render(project, rules, &values)?;
    let room = budgets
        .total
        .saturating_sub(rules.len() + others.len() + closing.len() + 2);
    let blocks = budget::fit(
        &items,
        Budgets {
            total: room,
            ..budgets
        },
        &mut warnings,
    )?;
    Ok(Prompt {
        specs: items
            .iter()
            .filter(is_spec)
            .filter(|it| blocks.contains(&format!("=== {} ===", it.name)))
            .map(|it| {
                (
                    it.name.clone(),
                    if it.reason.is_empty() {
                        "the task's manifest lists it".to_owned()
                    } else {
                        text::one_line(&it.reason, 200)
                    },
                )
            })
            .collect(),
        text: format!("{rules}\n{blocks}{others}{closing}"),
        warnings,
    })
}

/// The prompt for a conversation that already has the rules and the files.
pub fn follow_up(project: &Project, situation: &Situation) -> Result<String> {
    render(project, "situation", &situation.values())
}

/// Renders the project's `.trellis/prompts/NAME.md`, or else ours.
fn render(project: &Project, name: &str, values: &serde_json::Value) -> Result<String> {
    let path = project.path(&format!("prompts/{name}.md"));
    match files::read_text(&path)? {
        Some(template) => manifests::render_text(&project.show(&path), &template, values),
        None => manifests::render(&format!("prompts/{name}.md"), values),
    }
}
