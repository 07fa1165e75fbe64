//! The one builder of prompts. Each has four parts, in this order: what to do in this round, the rules of the role, the
//! files that it needs, and what the reply has to hold. A conversation that is resumed gets only the first and the last.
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
pub use situation::{Round, Situation, Tried};

/// The text for an agent, and what there is to know of how it was put together.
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
    let opening = opening(project, task, role, situation)?;
    let closing = closing(project, situation)?;
    if situation.round(role) == Round::Reword {
        return Ok(Prompt {
            text: opening,
            ..Prompt::default()
        });
    }
    assemble(
        project,
        Some(task),
        (role, situation.rules(role)),
        situation,
        budgets,
        [opening + "\n", closing],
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
        [String::new(), render(project, "request", &values)?],
    )
}

/// Sends back what is wrong with a plan.
pub fn corrections(project: &Project, errors: &[String]) -> Result<String> {
    render(project, "corrections", &json!({"errors": errors}))
}

/// `role` chooses the files, and `rules` names the template that stands between `opening` and them.
fn assemble(
    project: &Project,
    task: Option<&Task>,
    (role, rules): (Role, &str),
    situation: &Situation,
    mut budgets: Budgets,
    [opening, closing]: [String; 2],
) -> Result<Prompt> {
    let (title, name, dir) = task
        .map(|task| (task.title(), task.name.as_str(), task.path.as_str()))
        .unwrap_or_default();
    let mut warnings = Vec::new();
    let mut items = task.map_or(Ok(Vec::new()), |task| {
        sources::of(project, task, role, &mut warnings)
    })?;
    // A file of code may have been changed since the task began, and the agent works on that version.
    if let Some(Ok(dir)) = situation.workspace.as_ref().map(|dir| dir.canonicalize()) {
        for item in &mut items {
            if !item.name.starts_with(".trellis/")
                && !sources::is_checklist(project, &item.path)
                && let Ok(own) = dir.join(&item.name).canonicalize()
                && own.starts_with(&dir)
                && own.is_file()
            {
                item.path = own;
            }
        }
    }
    let mut others = String::new();
    if let Some(task) = task {
        let chosen = specs::choose(project, task, role, situation, &items, budgets.total / 2)?;
        let first_document = items
            .iter()
            .position(|item| item.is_document)
            .unwrap_or(items.len());
        items.splice(first_document..first_document, chosen.items);
        others = chosen.others;
    }
    let is_spec = |item: &sources::Item| item.name.starts_with(crate::project::SPEC);
    let values = json!({
        "has_specs": items.iter().any(is_spec),
        "title": text::one_line(title, 300),
        "task": name,
        "task_dir": dir,
        "has_checklist": items.iter().any(|item| sources::is_checklist(project, &item.path)),
    });
    let rules = opening + &render(project, rules, &values)?;
    let taken = rules.len() + others.len() + closing.len() + 2;
    budgets.total = budgets.total.saturating_sub(taken);
    let blocks = budget::fit(&items, budgets, &mut warnings)?;
    items.retain(|item| is_spec(item) && blocks.contains(&format!("=== {} ===", item.name)));
    let with_reason = |item: sources::Item| match &*item.reason {
        "" => (item.name, "the task's manifest lists it".to_owned()),
        reason => (item.name, text::one_line(reason, 200)),
    };
    Ok(Prompt {
        specs: items.into_iter().map(with_reason).collect(),
        text: format!("{rules}\n{blocks}{others}{closing}"),
        warnings,
    })
}

/// The prompt for a conversation that already has the rules and the files.
pub fn resumed(
    project: &Project,
    task: &Task,
    role: Role,
    situation: &Situation,
) -> Result<String> {
    let opening = opening(project, task, role, situation)?;
    match situation.round(role) {
        Round::Reword => Ok(opening),
        _ => Ok(format!("{opening}\n{}", closing(project, situation)?)),
    }
}

fn opening(project: &Project, task: &Task, role: Role, situation: &Situation) -> Result<String> {
    let (round, mut values) = (json!(situation.round(role)), situation.values());
    values["task_dir"] = json!(task.path);
    let text = render(
        project,
        &format!("rounds/{}", round.as_str().unwrap_or_default()),
        &values,
    )?;
    Ok(format!("# What to do now\n\n{text}"))
}

fn closing(project: &Project, situation: &Situation) -> Result<String> {
    render(project, "closing", &situation.values())
}

/// Renders the project's `.trellis/prompts/NAME.md`, or else ours.
fn render(project: &Project, name: &str, values: &serde_json::Value) -> Result<String> {
    let path = project.path(&format!("prompts/{name}.md"));
    match files::read_text(&path)? {
        Some(template) => manifests::render_text(&project.show(&path), &template, values),
        None => manifests::render(&format!("prompts/{name}.md"), values),
    }
}
