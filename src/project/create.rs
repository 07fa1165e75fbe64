//! Makes a new task directory.

use serde_json::{Map, Value, json};

use super::criteria::Requirement;
use super::{Project, Task};
use crate::error::{Doing, Error, Result};
use crate::{files, manifests, text};

/// What a task is made from.
#[derive(Debug, Default)]
pub struct NewTask {
    /// The whole name of its directory, if that is not to be made of the date and the slug.
    pub name: Option<String>,
    pub title: String,
    pub slug: Option<String>,
    pub description: String,
    pub assignee: Option<String>,
    pub priority: Option<String>,
    pub dev_type: Option<String>,
    pub package: Option<String>,
    pub base_branch: String,
    pub meta: Map<String, Value>,
}

impl NewTask {
    /// The first line gives the title and the name.
    pub fn from_requirement(requirement: &str) -> Result<Self> {
        let requirement = requirement.trim();
        // Front matter is no title.
        let body = requirement
            .strip_prefix("---\n")
            .and_then(|rest| rest.split_once("\n---\n"));
        let mut lines = body
            .map_or(requirement, |halves| halves.1)
            .lines()
            .map(|line| line.trim_start_matches(['#', ' ']));
        let first = lines.find(|line| !line.trim().is_empty()).ok_or_else(|| {
            Error::input("the requirement is empty").remedy("say in a sentence what should change")
        })?;
        let words: Vec<&str> = first.split_whitespace().take(6).collect();
        Ok(Self {
            title: text::one_line(first, 72),
            slug: Some(words.join(" ")),
            description: requirement.to_owned(),
            ..Self::default()
        })
    }
}

pub fn today() -> jiff::civil::Date {
    jiff::ZonedDateTime::now().date()
}

impl Project {
    /// Creates the task under a name that no other has or had, so that it inherits no state.
    pub fn create_task(&self, new: &NewTask) -> Result<Task> {
        if new.title.trim().is_empty() {
            return Err(Error::input("a task needs a title"));
        }
        let requirement = Requirement::read(&new.description);
        requirement.criteria("the requirement")?;
        let _lock = self.lock_bookkeeping()?;
        let today = today();
        let wanted = slug(new.slug.as_deref().unwrap_or(&new.title));
        let name_of = |slug: &str| format!("{}-{slug}", today.strftime("%m-%d"));
        let months = files::list(&self.path("tasks/archive"));
        let is_free = |slug: &String| {
            !months
                .iter()
                .chain([&self.path("tasks"), &self.states_dir()])
                .any(|in_| in_.join(name_of(slug)).exists())
        };
        let mut candidates =
            std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}-{number}")));
        let slug = candidates.find(is_free).unwrap_or_default();

        // Built aside and moved into place, so that nobody sees half a task.
        let draft = self.runtime().join("new-task");
        files::remove(&draft)?;
        let developer = self.developer();
        let fields = json!({
            "id": slug, "name": slug, "title": new.title.trim(), "description": new.description,
            "status": "planning", "dev_type": new.dev_type, "scope": null, "package": new.package,
            "priority": new.priority.as_deref().unwrap_or("P2"),
            "creator": developer.as_deref().unwrap_or_default(),
            "assignee": new.assignee.as_deref().or(developer.as_deref()).unwrap_or_default(),
            "createdAt": today.to_string(), "completedAt": null,
            "branch": null, "base_branch": new.base_branch, "worktree_path": null, "current_phase": 0,
            "next_action": [
                {"phase": 1, "action": "implement"}, {"phase": 2, "action": "check"},
                {"phase": 3, "action": "finish"}, {"phase": 4, "action": "create-pr"},
            ],
            "commit": null, "pr_url": null, "subtasks": [], "children": [], "parent": null,
            "relatedFiles": [], "notes": "", "meta": new.meta,
        });
        files::write_json(&draft.join("task.json"), &fields)?;
        let prd = match requirement.lists_criteria() {
            _ if ["# ", "---\n"]
                .iter()
                .any(|opening| new.description.starts_with(opening)) =>
            {
                format!("{}\n", new.description)
            }
            true => format!("# {}\n\n{}\n", new.title.trim(), new.description),
            false => manifests::render("task/prd.md", &fields)?,
        };
        files::write(&draft.join("prd.md"), prd)?;
        for role in ["implement", "check", "debug"] {
            files::write(&draft.join(format!("{role}.jsonl")), "")?;
        }
        let dir = self
            .path("tasks")
            .join(new.name.clone().unwrap_or_else(|| name_of(&slug)));
        files::create_dir(&self.path("tasks"))?;
        std::fs::rename(&draft, &dir).doing("create", &dir)?;
        Task::load(self, &dir)
    }
}

/// Lower-case words joined by hyphens. Letters of any script stay, so that every title gives a usable name.
pub fn slug(title: &str) -> String {
    let title = text::folded(title);
    let words: Vec<&str> = title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    match text::head(&words.join("-"), 60).trim_end_matches('-') {
        "" => "task".to_owned(),
        slug => slug.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_title_gives_one_usable_folder_name() {
        crate::property::check(
            crate::property::soup(&["..", "/", "-", "Fix", "登录登录登录"]),
            |title| {
                let slug = super::slug(&title);
                let is_word =
                    |word: &str| !word.is_empty() && word.chars().all(char::is_alphanumeric);
                assert!((1..=60).contains(&slug.len()));
                assert!(slug.split('-').all(is_word));
            },
        );
    }
}
