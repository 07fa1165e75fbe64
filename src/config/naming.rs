//! The templates for a task's branch and its commits.

use serde::Serialize;

use super::yaml::Text;
use crate::error::Result;
use crate::git::ref_component;
use crate::project::Task;
use crate::{manifests, text};

#[derive(Debug, Clone)]
pub struct Template(Text);

/// What a template can use.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Names {
    pub task: String,
    pub slug: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub scope: String,
    pub title: String,
    /// The title as the subject of a conventional commit.
    pub subject: String,
    pub description: String,
    pub assignee: String,
    /// The task itself gives `scope`.
    #[serde(skip)]
    pub has_scope: bool,
}

impl Template {
    /// A mistake shows now, and not after the agents have run.
    pub(super) fn read(text: &Text) -> Result<Self> {
        let template = Self(text.clone());
        template.render(&Names::default()).map(|_| template)
    }

    pub fn render(&self, names: &Names) -> Result<String> {
        let rendered = manifests::render_text("the template", &self.0.value, names);
        rendered
            .map(|text| text.trim().to_owned())
            .map_err(|error| {
                self.0.error(error.message).remedy(
                "use {{ task }}, {{ slug }}, {{ type }}, {{ scope }}, {{ title }}, {{ subject }}, \
                 {{ description }} and {{ assignee }}",
            )
            })
    }
}

impl Names {
    /// What the templates can say of `task`.
    pub fn of(task: &Task) -> Self {
        let kind = match task
            .text("dev_type")
            .unwrap_or_default()
            .to_lowercase()
            .as_str()
        {
            "bugfix" | "fix" => "fix",
            "refactor" => "refactor",
            "docs" => "docs",
            "test" => "test",
            _ => "feat",
        };
        let mut scope = text::one_line(&task.texts("scope").join(","), 40).replace(['(', ')'], "");
        let has_scope = !scope.is_empty();
        if scope.is_empty() {
            scope.push_str("core");
        }
        let title = text::one_line(task.title(), 250);
        Self {
            has_scope,
            task: ref_component(&task.name),
            slug: ref_component(task.slug()),
            kind: kind.to_owned(),
            scope,
            subject: Self::subject_of(&title, 100),
            title,
            description: task.text("description").unwrap_or_default().to_owned(),
            assignee: task.text("assignee").unwrap_or_default().to_owned(),
        }
    }

    /// `title` in at most `room` characters, with no capital at its start and no full stop at its end.
    pub fn subject_of(title: &str, room: usize) -> String {
        let title = title.trim_end_matches(['.', ' ']);
        let (word, rest) = title.split_at(title.find(' ').unwrap_or(title.len()));
        let mut letters = word.chars();
        let subject = match letters.next() {
            // A name such as API, GitHub or Block#size keeps its spelling.
            Some(first)
                if first.is_uppercase()
                    && (letters
                        .clone()
                        .any(|c| c.is_uppercase() || "#._(<".contains(c))
                        || word.contains("::")) =>
            {
                format!("`{word}`{rest}")
            }
            Some(first) => format!("{}{}{rest}", first.to_lowercase(), letters.as_str()),
            None => "update".to_owned(),
        };
        console::truncate_str(&subject, room, "…").into_owned()
    }
}
