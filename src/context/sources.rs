//! Which files each role gets.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::config::Role;
use crate::error::Result;
use crate::project::documents::DOCUMENTS;
use crate::project::manifest::Manifest;
use crate::project::{Kinship, Project, SPEC, Task};
use crate::{files, manifests};

/// Where projects keep their pre-commit checklist.
const FINISH_WORK: [&str; 8] = [
    ".claude/commands/trellis/finish-work.md",
    ".opencode/commands/trellis/finish-work.md",
    ".cursor/commands/trellis-finish-work.md",
    ".kilocode/workflows/finish-work.md",
    ".agents/skills/finish-work/SKILL.md",
    ".agents/skills/trellis-finish-work/SKILL.md",
    ".kiro/skills/finish-work/SKILL.md",
    ".kiro/skills/trellis-finish-work/SKILL.md",
];

const LISTED_SPECS: usize = 300;

/// One file of a prompt.
#[derive(Default)]
pub struct Item {
    /// It is the requirement of the whole that this task is a part of. Its criteria would only be a second numbering.
    pub omits_criteria: bool,
    /// It may be for another part, so the agent is only told of it.
    pub is_only_named: bool,
    pub path: PathBuf,
    /// What the prompt calls it.
    pub name: String,
    pub reason: String,
    /// The task's own documents have a larger budget, and the first claim on the total.
    pub is_document: bool,
}

/// The role's files, each once, in the order of the prompt.
pub fn of(
    project: &Project,
    task: &Task,
    role: Role,
    warnings: &mut Vec<String>,
) -> Result<Vec<Item>> {
    let mut listed = |name: &str| -> Result<Vec<Item>> {
        let sources = Manifest::read(project, &task.dir.join(format!("{name}.jsonl")))?
            .sources(project, warnings)?;
        Ok(sources
            .into_iter()
            .map(|source| Item {
                name: project.show(&source.path),
                is_only_named: task.kinship() == Some(Kinship::Part)
                    && !project.show(&source.path).starts_with(SPEC),
                path: source.path,
                reason: source.reason,
                ..Item::default()
            })
            .collect())
    };
    let readable = |path: &PathBuf| path.is_file() && !project.leads_outside(path);
    let mut items = listed(role.name())?;
    if items.is_empty() {
        items = match role {
            Role::Finish => {
                let checklist = FINISH_WORK
                    .iter()
                    .map(|name| project.root.join(name))
                    .find(readable);
                Vec::from_iter(checklist.map(|path| Item {
                    name: project.show(&path),
                    path,
                    ..Item::default()
                }))
            }
            Role::Research | Role::Plan => Vec::new(),
            Role::Test => [listed("implement")?, listed("spec")?]
                .into_iter()
                .find(|items| !items.is_empty())
                .unwrap_or_default(),
            Role::Implement | Role::Check | Role::Debug => listed("spec")?,
        };
    }
    // Finish's rules already say what the checklist that `init` wrote does.
    if role == Role::Finish {
        items.retain(|item| !is_checklist(project, &item.path) || !is_our_checklist(&item.path));
    }
    let documents: &[&str] = match role {
        Role::Implement | Role::Check => &DOCUMENTS,
        Role::Test | Role::Finish => &["prd.md"],
        Role::Debug => &["prd.md", "codex-review-output.txt"],
        Role::Research | Role::Plan => &[],
    };
    let findings = if role == Role::Plan {
        files::list(&task.dir.join("research"))
    } else {
        Vec::new()
    };
    // A part is built with the whole goal in view.
    let goals = task
        .owners()
        .into_iter()
        .filter(|_| !matches!(role, Role::Research | Role::Plan | Role::Finish));
    let goals = goals
        .filter(|owner| *owner != task.name_in_commits())
        .map(|owner| task.dir.with_file_name(owner))
        .flat_map(|dir| {
            [
                Vec::from(DOCUMENTS.map(|name| dir.join(name))),
                files::list(&dir.join("research")),
            ]
            .concat()
        });
    let documents: Vec<PathBuf> = documents
        .iter()
        .map(|name| task.dir.join(name))
        .chain(findings)
        .chain(goals)
        .filter(readable)
        .collect();
    let mut seen: HashSet<PathBuf> = documents.iter().cloned().collect();
    items.retain(|item| seen.insert(item.path.clone()));
    items.extend(documents.into_iter().map(|path| Item {
        name: project.show(&path),
        omits_criteria: path.ends_with("prd.md") && !path.starts_with(&task.dir),
        path,
        is_document: true,
        ..Item::default()
    }));
    Ok(items)
}

pub fn is_checklist(project: &Project, path: &Path) -> bool {
    FINISH_WORK
        .iter()
        .any(|name| project.root.join(name) == path)
}

/// Whether the checklist at `path` has only the items that `init` wrote.
fn is_our_checklist(path: &Path) -> bool {
    let ours = manifests::text("init/commands/finish-work.md").unwrap_or_default();
    let theirs = files::read_text(path).ok().flatten().unwrap_or_default();
    let items = |text: &str| {
        text.split_once("\n- ")
            .map(|(_, items)| items.trim().to_owned())
    };
    items(&theirs) == items(ours)
}

/// The path of each spec, with no content.
pub fn spec_tree(project: &Project) -> Vec<String> {
    let mut specs: Vec<String> = project
        .spec_files()
        .iter()
        .map(|path| project.show(path))
        .collect();
    if specs.len() > LISTED_SPECS {
        let more = specs.split_off(LISTED_SPECS).len();
        specs.push(format!("and {more} more"));
    }
    specs
}
