//! `trellis plan`

use super::progress::Progress;
use super::{Global, output, reconcile, summary};
use crate::config::{self, Layers};
use crate::error::Result;
use crate::git::Git;
use crate::planning::{Planned, plan};
use crate::project::Project;
use crate::project::create::NewTask;
use crate::reconcile::{Options, inspect};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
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

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let mut new = NewTask::from_requirement(&args.requirement)?;
    let project = Project::open_or_begin(".".as_ref())?;
    let layers = Layers::load(&project)?.with_agent(args.agent.as_deref());
    new.slug = args.slug.or(new.slug);
    new.dev_type = args.dev_type;
    new.base_branch = Git::open(&project.root)?.branches().default()?;
    let progress = Progress::start(global)?;
    let planned = plan(&project, &layers, &new, false, &progress.control)?;
    if let Ok(Planned::Task(task)) = &planned {
        let proposed = config::proposed_unprotect(&task.dir)?;
        if !proposed.is_empty() {
            progress.control.warn(format!(
                "the plan proposes to unprotect {}; to confirm that, run: trellis approve {}",
                text::list(&proposed, 20),
                text::quoted(&task.name)
            ));
        }
    }
    if args.reconcile
        && let Ok(Planned::Task(task)) = &planned
    {
        progress.control.note(format!("planned {}", task.path));
        return reconcile::drive(
            global,
            progress,
            &project,
            &layers,
            &task.dir,
            &Options::default(),
        );
    }
    drop(progress);
    match planned {
        Err(outcome) => Ok(summary::conclude_without_task(global, &outcome)),
        Ok(Planned::Rejected { task, why }) => {
            output::note(format!("\n{}\n", text::indent(&why, "  ")));
            Ok(summary::conclude(
                global,
                &inspect(&project, &layers, &task.dir),
            ))
        }
        Ok(Planned::Task(task)) if global.json || task.dir.join(config::PARTS_FILE).exists() => Ok(
            summary::conclude(global, &inspect(&project, &layers, &task.dir)),
        ),
        Ok(Planned::Task(task)) => {
            output::line(&task.path);
            let status = inspect(&project, &layers, &task.dir);
            output::note(format!(
                "Criteria:\n{}",
                summary::as_read(&status.evidence.criteria, &status.added_criteria)
            ));
            output::note(format!(
                "Next: read {}/prd.md, then run: trellis reconcile {}",
                task.path,
                text::quoted(&task.name)
            ));
            Ok(0)
        }
    }
}
