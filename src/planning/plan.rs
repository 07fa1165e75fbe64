//! Plan: from a requirement to a valid task directory, or to a rejection that says what is missing.

use std::path::{Component, Path};

use serde_json::{Value, json};

use super::reader::{Answer, Reader, in_copy};
use crate::config::{self, Layers, PARTS_FILE, Parts, Role};
use crate::error::Result;
use crate::process::Control;
use crate::project::create::NewTask;
use crate::project::criteria::{Criterion, Kind, Requirement};
use crate::project::documents::says_something;
use crate::project::manifest::Manifest;
use crate::project::{Project, Task};
use crate::reconcile::TaskStore;
use crate::{context, files, manifests, text};

const MANIFESTS: [&str; 3] = ["implement.jsonl", "check.jsonl", "debug.jsonl"];
const REJECTION: &str = "REJECTED.md";
/// All of `task.json` that the agent may decide. It must not set gates, branches or its own status.
const PROPOSED_FIELDS: [&str; 3] = ["title", "scope", "dev_type"];

const MOST_UNPROTECTED: usize = 20;

/// What a plan has come to.
pub enum Planned {
    Task(Task),
    Rejected { task: Task, why: String },
}

/// Plans `new`, whose description is the requirement. Unless that gives a task or a rejection, nothing is left.
pub fn plan(
    project: &Project,
    layers: &Layers,
    new: &NewTask,
    must_split: bool,
    control: &Control,
) -> Result<Answer<Planned>> {
    let config = layers.resolve(None)?;
    let task = project.create_task(new)?;
    let store = TaskStore::new(project, &task.name);
    let planned = in_copy(project, &config, Some(&task), control, |reader| {
        let lock = store.lock()?;
        let planned = reader.plan(&task, new, must_split)?;
        drop(lock);
        reader.book_usage()?;
        Ok(planned)
    });
    if !matches!(planned, Ok(Ok(_))) {
        files::remove(&task.dir)?;
        files::remove(&store.dir)?;
    }
    planned
}

impl Reader<'_> {
    fn plan(&mut self, task: &Task, new: &NewTask, must_split: bool) -> Result<Answer<Planned>> {
        let values = json!({"requirement": new.description});
        let question = manifests::render("prompts/explore.md", &values)?;
        if let Err(outcome) = self.research("Relevant specs and code", &question)? {
            return Ok(Err(outcome));
        }
        let project = self.project;
        let draft = self.workspace.git.dir().join(&task.path);
        task.copy_into(&self.workspace.git.dir())?;
        // With the placeholders gone, whatever is there afterwards is the agent's.
        for name in MANIFESTS.iter().chain(&["prd.md"]) {
            files::remove(&draft.join(name))?;
        }
        let mut request = new.description.clone();
        if must_split {
            request += "\n\nThe person who asks wants this in parts.";
        }
        let prompt = context::request(project, Some(task), Role::Plan, self.config, &request)?;
        let problems = |_: &str| {
            let mut errors = review(project, task, &draft);
            if read(&draft, REJECTION).is_none() {
                errors.extend(review_criteria(task, &draft, &new.description));
                errors.extend(review_parts(task, &draft, must_split));
            }
            errors
        };
        if let Err(outcome) = self.ask(Role::Plan, &prompt.text, &problems)? {
            return Ok(Err(outcome));
        }
        if let Some(why) = read(&draft, REJECTION) {
            files::write(&task.dir.join(REJECTION), &why)?;
            let task = task.update(project, |fields| fields["status"] = json!("rejected"))?;
            return Ok(Ok(Planned::Rejected { task, why }));
        }
        for name in MANIFESTS.iter().chain(&["prd.md", "design.md"]) {
            if let Some(text) = read(&draft, name) {
                files::write(&task.dir.join(name), text)?;
            }
        }
        let asked = listed(&new.description);
        let planned = read(&draft, "prd.md").unwrap_or_default();
        // With no list to hold the plan to, the request itself stays beside it.
        if asked.is_empty()
            && !text::one_line(&planned, usize::MAX)
                .contains(&text::one_line(&new.description, usize::MAX))
        {
            // No heading or list inside a longer fence is taken for the plan's own.
            let fence = "`".repeat(new.description.matches('`').count().clamp(2, 20) + 1);
            let note = "These are the words of the person who asked. Where the rest says less, they count.";
            let (plan, words) = (planned.trim_end(), &new.description);
            let prd =
                format!("{plan}\n\n## The request\n\n{note}\n\n{fence}text\n{words}\n{fence}\n");
            files::write(&task.dir.join("prd.md"), prd)?;
        }
        let mut added = listed(&planned);
        added.retain(|own| !asked.iter().any(|theirs| theirs.text == own.text));
        let added = Vec::from_iter(added.into_iter().map(|own| own.key));
        if let Some(parts) = read(&draft, PARTS_FILE) {
            Parts::propose(&task.dir, &parts)?;
        }
        let proposed: Value = read(&draft, "task.json")
            .and_then(|text| serde_json::from_str(&text).ok())
            .unwrap_or_default();
        let unprotect = proposed_unprotect(&proposed).unwrap_or_default();
        if !unprotect.is_empty() {
            config::propose_unprotect(&task.dir, &unprotect)?;
        }
        let task = task.update(project, |fields| {
            fields["meta"]["added_criteria"] = json!(added);
            for key in PROPOSED_FIELDS {
                if proposed[key].is_string() && (key != "dev_type" || new.dev_type.is_none()) {
                    fields.insert(key.to_owned(), proposed[key].clone());
                }
            }
        })?;
        Ok(Ok(Planned::Task(task)))
    }
}

/// `None` unless it is absent, or a short list of paths in the project.
fn proposed_unprotect(fields: &Value) -> Option<Vec<String>> {
    let paths: Option<Vec<String>> = serde_json::from_value(fields["unprotect"].clone()).ok()?;
    let paths = paths.unwrap_or_default();
    let is_plain = |path: &String| {
        let mut parts = Path::new(path).components();
        !path.is_empty()
            && path.len() <= 200
            && !path.contains(['!', '[', '{', '\\'])
            && !path.contains(char::is_control)
            && parts.all(|part| matches!(part, Component::Normal(_)))
    };
    (paths.len() <= MOST_UNPROTECTED && paths.iter().all(is_plain)).then_some(paths)
}

/// A file of the draft. A link is not followed, since it could lead anywhere.
fn read(draft: &Path, name: &str) -> Option<String> {
    let path = draft.join(name);
    if path.is_symlink() {
        return None;
    }
    files::read_text(&path).ok().flatten()
}

/// All that is wrong with the draft.
fn review(project: &Project, task: &Task, draft: &Path) -> Vec<String> {
    let mut errors = Vec::new();
    let (document, needed) = if read(draft, REJECTION).is_some() {
        (REJECTION, &[][..])
    } else {
        ("prd.md", &MANIFESTS[..])
    };
    if !read(draft, document).is_some_and(|text| says_something(&text)) {
        errors.push(format!(
            "{}/{document} is missing, or holds only headings",
            task.path
        ));
    }
    for name in needed {
        let path = format!("{}/{name}", task.path);
        match read(draft, name)
            .map(|text| Manifest::parse(&path, &text)?.sources(project, &mut errors))
        {
            None => errors.push(format!(
                "{path} is missing; it may be empty if nothing applies"
            )),
            Some(Err(error)) => errors.push(error.to_string()),
            Some(Ok(_)) => {}
        }
    }
    match read(draft, "task.json").map(|text| serde_json::from_str::<Value>(&text)) {
        Some(Err(error)) => {
            errors.push(format!("{}/task.json is not valid JSON: {error}", task.path));
        }
        Some(Ok(fields)) if proposed_unprotect(&fields).is_none() => errors.push(format!(
            "`unprotect` in {}/task.json must be a list of at most {MOST_UNPROTECTED} paths from the project's root",
            task.path
        )),
        _ => {}
    }
    errors
}

/// The criteria that `requirement` lists.
fn listed(requirement: &str) -> Vec<Criterion> {
    let mut criteria = Requirement::read(requirement)
        .criteria("prd.md")
        .unwrap_or_default();
    criteria.retain(|criterion| criterion.kind == Kind::Listed);
    criteria
}

/// The draft has to have each criterion of the `request`, word for word, and its own have to be readable.
fn review_criteria(task: &Task, draft: &Path, request: &str) -> Vec<String> {
    let Some(prd) = read(draft, "prd.md") else {
        return Vec::new();
    };
    let file = format!("{}/prd.md", task.path);
    let planned = match Requirement::read(&prd).criteria(&file) {
        Ok(planned) => planned,
        Err(error) => return vec![error.to_string()],
    };
    let mut errors = Vec::from_iter(planned.iter().filter_map(|own| own.doubt.clone()));
    for asked in listed(request) {
        let is_same = |own: &Criterion| own.kind == Kind::Listed && own.text == asked.text;
        if !planned.iter().any(is_same) {
            errors.push(format!(
                "{file} has to list this criterion of the person who asked, word for word: {}",
                asked.text
            ));
        }
    }
    errors
}

/// What is wrong with the parts that the draft proposes.
fn review_parts(task: &Task, draft: &Path, must_split: bool) -> Vec<String> {
    let file = format!("{}/{PARTS_FILE}", task.path);
    let criteria = listed(&read(draft, "prd.md").unwrap_or_default());
    let text = read(draft, PARTS_FILE).unwrap_or_default();
    match Parts::parse(&file, &text, &criteria, &Default::default()) {
        Ok(parts) if must_split && parts.list.len() < 2 => {
            vec![format!("{file} has to list two parts or more")]
        }
        Ok(_) => Vec::new(),
        Err(error) => vec![error.to_string()],
    }
}
