//! `trellis research`

use super::progress::Progress;
use super::{Global, output, summary};
use crate::config::Layers;
use crate::error::{Error, Result};
use crate::planning::research;
use crate::project::{Project, Task};

#[derive(clap::Args)]
pub struct Args {
    question: String,
    /// The task to save the findings with [default: the current task, if there is one]
    #[arg(long)]
    task: Option<String>,
    #[arg(long)]
    agent: Option<String>,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    if args.question.trim().is_empty() {
        return Err(Error::input("the question is empty"));
    }
    let project = Project::open_or_begin(".".as_ref())?;
    let dir = args
        .task
        .map(|name| project.task_dir(&name))
        .transpose()?
        .or_else(|| project.default_task_dir().ok());
    let task = dir.map(|dir| Task::load(&project, &dir)).transpose()?;
    let config = Layers::load(&project)?
        .with_agent(args.agent.as_deref())
        .resolve(task.as_ref())?;
    let answer = research(
        &project,
        &config,
        task.as_ref(),
        &args.question,
        &Progress::start(global)?.control,
    )?;
    match answer {
        Err(outcome) => return Ok(summary::conclude_without_task(global, &outcome)),
        Ok(found) if global.json => output::json(&found),
        Ok(found) => {
            output::line(&found.findings);
            let saved = found
                .path
                .map_or("Not saved, since there is no task".to_owned(), |path| {
                    format!("Saved as {path}")
                });
            output::note(format!("\n{saved} ({})", found.usage));
        }
    }
    Ok(0)
}
