//! Research: a read-only answer, saved with the task.

use serde::Serialize;

use super::reader::{Answer, Reader, in_copy};
use crate::agent::Usage;
use crate::config::{Config, Role};
use crate::error::Result;
use crate::process::Control;
use crate::project::create::slug;
use crate::project::{Project, Task};
use crate::{context, files, text};

#[derive(Serialize)]
pub struct Findings {
    pub findings: String,
    /// Where they were saved, if there is a task.
    pub path: Option<String>,
    pub usage: Usage,
}

pub fn research(
    project: &Project,
    config: &Config,
    task: Option<&Task>,
    question: &str,
    control: &Control,
) -> Result<Answer<Findings>> {
    in_copy(project, config, task, control, |reader| {
        let findings = reader.research(question, question)?;
        reader.book_usage()?;
        Ok(findings)
    })
}

impl Reader<'_> {
    pub(super) fn research(&mut self, title: &str, question: &str) -> Result<Answer<Findings>> {
        let prompt = context::request(
            self.project,
            self.task,
            Role::Research,
            self.config,
            question,
        )?;
        for warning in prompt.warnings {
            self.control.warn(warning);
        }
        let review = |reply: &str| {
            Ok(Vec::from_iter(
                reply
                    .trim()
                    .is_empty()
                    .then(|| "the reply holds no findings".to_owned()),
            ))
        };
        let findings = match self.ask(Role::Research, &prompt.text, &review)? {
            Ok(reply) => text::printable(reply.trim()),
            Err(outcome) => return Ok(Err(outcome)),
        };
        let path = match self.task {
            Some(task) => Some(save(self.project, task, title, &findings)?),
            None => None,
        };
        Ok(Ok(Findings {
            findings,
            path,
            usage: self.total_usage(),
        }))
    }
}

/// Writes the findings under a name that earlier ones don't have.
fn save(project: &Project, task: &Task, title: &str, findings: &str) -> Result<String> {
    let _lock = project.lock_bookkeeping()?;
    let suffixes = std::iter::once(String::new()).chain((2..).map(|number| format!("-{number}")));
    let mut paths = suffixes.map(|suffix| {
        task.dir
            .join(format!("research/{}{suffix}.md", slug(title)))
    });
    let path = paths.find(|path| !path.exists()).unwrap_or_default();
    files::write(
        &path,
        format!("# {}\n\n{findings}\n", text::one_line(title, 300)),
    )?;
    Ok(project.show(&path))
}
