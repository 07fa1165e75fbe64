//! `trellis plan` and `research`, in which an agent reads the project and changes no code.

use super::progress::Progress;
use super::{Global, output, reconcile, summary};
use crate::config::{self, Layers};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::planning::{self, Planned};
use crate::project::create::NewTask;
use crate::project::{Project, Task};
use crate::reconcile::{Options, inspect};
use crate::text;

#[derive(clap::Args)]
pub struct PlanArgs {
    /// What is wanted, in a sentence or a few
    requirement: String,
    /// Go on to reconcile the task
    #[arg(long)]
    reconcile: bool,
    /// The end of the task's name [default: from the requirement]
    #[arg(long, visible_alias = "name")]
    slug: Option<String>,
    #[arg(long, visible_alias = "type")]
    dev_type: Option<String>,
    #[arg(long)]
    agent: Option<String>,
}

pub fn plan(global: &Global, args: PlanArgs) -> Result<u8> {
    let mut new = NewTask::from_requirement(&args.requirement)?;
    let project = Project::open_or_begin(".".as_ref())?;
    let layers = Layers::load(&project)?.with_agent(args.agent.as_deref());
    new.slug = args.slug.or(new.slug);
    new.dev_type = args.dev_type;
    new.base_branch = Git::open(&project.root)?.branches().default()?;
    let progress = Progress::start(global)?;
    let planned = planning::plan(&project, &layers, &new, false, &progress.control)?;
    let task = match planned {
        Ok(Planned::Task(task)) => task,
        Ok(Planned::Rejected { task, why }) => {
            drop(progress);
            output::note(format!("\n{}\n", text::indent(&why, "  ")));
            let status = inspect(&project, &layers, &task.dir);
            return Ok(summary::conclude(global, &status));
        }
        Err(outcome) => {
            drop(progress);
            return Ok(summary::conclude_without_task(global, &outcome));
        }
    };
    let (path, name) = (&task.path, text::quoted(&task.name));
    let proposed = config::proposed_unprotect(&task.dir)?;
    if !proposed.is_empty() {
        progress.control.warn(format!(
            "the plan proposes to unprotect {}; to confirm that, run: trellis approve {name}",
            text::list(&proposed, 20)
        ));
    }
    if args.reconcile {
        progress.control.note(format!("planned {path}"));
        let options = Options::default();
        return reconcile::drive_with(global, progress, &project, &layers, &task.dir, &options);
    }
    drop(progress);
    let status = inspect(&project, &layers, &task.dir);
    if global.json || task.dir.join(config::PARTS_FILE).exists() {
        return Ok(summary::conclude(global, &status));
    }
    output::line(path);
    let criteria = summary::as_read(&status.evidence.criteria, &status.added_criteria);
    output::note(format!("Criteria:\n{criteria}"));
    output::note(format!(
        "Next: read {path}/prd.md, then run: trellis reconcile {name}"
    ));
    Ok(0)
}

#[derive(clap::Args)]
pub struct ResearchArgs {
    question: String,
    /// The task to save the findings with [default: the current task, if there is one]
    #[arg(long)]
    task: Option<String>,
    #[arg(long)]
    agent: Option<String>,
}

pub fn research(global: &Global, args: ResearchArgs) -> Result<u8> {
    if args.question.trim().is_empty() {
        return Err(Error::input("the question is empty"));
    }
    let project = Project::open_or_begin(".".as_ref())?;
    let dir = match &args.task {
        Some(name) => Some(project.task_dir(name)?),
        None => project.default_task_dir().ok(),
    };
    let task = dir.map(|dir| Task::load(&project, &dir)).transpose()?;
    let config = Layers::load(&project)?
        .with_agent(args.agent.as_deref())
        .resolve(task.as_ref())?;
    let answer = planning::research(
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
