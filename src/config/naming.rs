//! The templates for a task's branch and its commits.

use serde::Serialize;

use super::layer::Layer;
use super::yaml::Text;
use crate::error::Result;
use crate::manifests;

#[derive(Debug, Clone, Default)]
pub struct Naming {
    pub branch: Option<Template>,
    pub commit: Option<Template>,
}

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
}

impl Naming {
    pub(super) fn of(layer: &Layer) -> Result<Self> {
        // A mistake shows now, and not after the agents have run.
        let checked = |text: &Text| {
            let template = Template(text.clone());
            template.render(&Names::default()).map(|_| template)
        };
        Ok(Self {
            branch: layer.branch.as_ref().map(checked).transpose()?,
            commit: layer.commit.as_ref().map(checked).transpose()?,
        })
    }
}

impl Template {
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
