//! Which files each role gets.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::config::Role;
use crate::error::Result;
use crate::project::documents::DOCUMENTS;
use crate::project::manifest::{Manifest, Source};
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

impl Item {
    fn at(project: &Project, path: PathBuf) -> Self {
        Self {
            name: project.show(&path),
            path,
            ..Self::default()
        }
    }
}

/// The role's files, each once, in the order of the prompt.
pub fn of(
    project: &Project,
    task: &Task,
    role: Role,
    warnings: &mut Vec<String>,
) -> Result<Vec<Item>> {
    let is_part = task.kinship() == Some(Kinship::Part);
    let mut listed = |name: &str| -> Result<Vec<Item>> {
        let manifest = Manifest::read(project, &task.dir.join(format!("{name}.jsonl")))?;
        let sources = manifest.sources(project, warnings)?.into_iter();
        let item = |source: Source| Item {
            is_only_named: is_part && !project.show(&source.path).starts_with(SPEC),
            reason: source.reason,
            ..Item::at(project, source.path)
        };
        Ok(sources.map(item).collect())
    };
    let readable = |path: &PathBuf| path.is_file() && !project.leads_outside(path);
    let mut items = listed(role.name())?;
    if items.is_empty() {
        items = match role {
            Role::Finish => {
                let places = FINISH_WORK.map(|name| project.root.join(name));
                let checklist = places.into_iter().find(readable);
                Vec::from_iter(checklist.map(|path| Item::at(project, path)))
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
    let mut documents = Vec::from_iter(documents.iter().map(|name| task.dir.join(name)));
    match role {
        Role::Plan => documents.extend(files::list(&task.dir.join("research"))),
        Role::Research | Role::Finish => {}
        // A part is built with the whole goal in view.
        Role::Test | Role::Implement | Role::Check | Role::Debug => {
            let owners = task.owners().into_iter();
            for owner in owners.filter(|owner| *owner != task.name_in_commits()) {
                let dir = task.dir.with_file_name(owner);
                documents.extend(DOCUMENTS.map(|name| dir.join(name)));
                documents.extend(files::list(&dir.join("research")));
            }
        }
    }
    documents.retain(readable);
    let mut seen: HashSet<PathBuf> = documents.iter().cloned().collect();
    items.retain(|item| seen.insert(item.path.clone()));
    items.extend(documents.into_iter().map(|path| Item {
        omits_criteria: path.ends_with("prd.md") && !path.starts_with(&task.dir),
        is_document: true,
        ..Item::at(project, path)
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
