//! `trellis run`: makes a task from a sentence, an issue or somebody's branch, and reconciles it.

use std::io::Read;
use std::path::PathBuf;

use super::progress::Progress;
use super::{Global, reconcile};
use crate::config::{self, Layers};
use crate::error::{Doing, Error, Result};
use crate::files;
use crate::forge::trackers::IssueId;
use crate::intake::{Intake, open_task};
use crate::planning::{Planned, plan};
use crate::project::Project;
use crate::project::create::NewTask;
use crate::reconcile::Options;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source"))]
pub struct Args {
    /// What is wanted, in a sentence or a few; - reads it from standard input
    #[arg(group = "source", required_unless_present_any = ["file", "issue", "from"])]
    requirement: Option<String>,
    /// Read the requirement from FILE, or from standard input with -
    #[arg(long, group = "source")]
    file: Option<PathBuf>,
    /// Take the requirement from this issue: a number for the forge, or a key such as ENG-12 for Linear or Jira
    #[arg(long, group = "source", value_name = "ID", conflicts_with_all = ["slug", "dev_type", "base_branch"])]
    issue: Option<IssueId>,
    /// Take over the work on this branch, or in the pull request with this number or address
    #[arg(long, value_name = "BRANCH", conflicts_with_all = ["issue", "quick", "tests_first", "race", "split", "in_place"])]
    from: Option<String>,
    /// Only implement, run the gates and repair: one agent call if they pass
    #[arg(long)]
    quick: bool,
    /// Have one agent write failing tests before another writes the code
    #[arg(long)]
    tests_first: bool,
    /// Have each of these agents make an attempt, and deliver the best
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with_all = ["in_place"])]
    race: Vec<String>,
    /// Have an agent propose parts first, which wait for `approve`
    #[arg(long, conflicts_with_all = ["issue", "in_place"])]
    split: bool,
    /// The end of the task's name [default: from the requirement]
    #[arg(long)]
    slug: Option<String>,
    /// fix, refactor, docs, test, backend, frontend or fullstack
    #[arg(long, visible_alias = "type")]
    dev_type: Option<String>,
    /// The branch to start from and merge into [default: the default branch]
    #[arg(long)]
    base_branch: Option<String>,
    /// The agent for every phase that names none of its own
    #[arg(long)]
    agent: Option<String>,
    /// Work in this checkout, and leave the verified change uncommitted
    #[arg(long)]
    in_place: bool,
    /// Commit, but neither push nor open a pull request
    #[arg(long)]
    no_push: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = Project::open_or_begin(".".as_ref())?;
    let layers = Layers::load(&project)?.with_agent(args.agent.as_deref());
    // A mistake in the configuration leaves no task behind.
    layers.resolve(None)?;
    layers.check_race(&args.race)?;
    let is_stated = args.requirement.is_some() || args.file.is_some();
    let stated = is_stated.then(|| requirement(&args)).transpose()?;
    let progress = Progress::start(global)?;
    let control = &progress.control;
    let intake = Intake {
        project: &project,
        layers: &layers,
        control,
    };
    let source = match (&args.issue, &args.from) {
        (Some(id), _) => Err(id),
        (_, Some(from)) => Ok(intake.take_over(from, stated, args.base_branch.clone())?),
        _ => Ok(NewTask::from_requirement(&stated.unwrap_or_default())?),
    };
    let task = match source.map(|new| with_flags(new, &args)) {
        Ok(mut new) if args.split => {
            if new.base_branch.is_empty() {
                new.base_branch = crate::git::Git::open(&project.root)?.branches().default()?;
            }
            match plan(&project, &layers, &new, true, control)? {
                Ok(Planned::Task(task) | Planned::Rejected { task, .. }) => task,
                Err(outcome) => return Ok(super::summary::conclude_without_task(global, &outcome)),
            }
        }
        Ok(new) => open_task(&project, new, control)?,
        Err(id) => intake.task_for(id)?,
    };
    if args.tests_first {
        config::write_tests_first(&task.dir)?;
    }
    if !args.race.is_empty() {
        config::write_race(&task.dir, &args.race)?;
    }
    if args.quick {
        config::write_quick(&task.dir)?;
    }

    let options = Options {
        venue: crate::reconcile::Venue::in_place_if(args.in_place),
        no_push: args.no_push,
        ..Options::default()
    };
    reconcile::drive_with(global, progress, &project, &layers, &task.dir, &options)
}

fn with_flags(mut new: NewTask, args: &Args) -> NewTask {
    new.slug = args.slug.clone().or(new.slug);
    new.dev_type = args.dev_type.as_ref().map(|kind| kind.to_lowercase());
    new.base_branch = args.base_branch.clone().unwrap_or(new.base_branch);
    new
}

fn requirement(args: &Args) -> Result<String> {
    match (&args.requirement, &args.file) {
        (Some(text), _) if text != "-" => Ok(text.clone()),
        (_, Some(file)) if file.as_os_str() != "-" => files::read_text(file)?
            .ok_or_else(|| Error::input(format!("--file: {} does not exist", file.display()))),
        _ => {
            let mut bytes = Vec::new();
            let mut input = std::io::stdin().take(files::MAX_BYTES + 1);
            input
                .read_to_end(&mut bytes)
                .doing("read", "standard input".as_ref())?;
            if bytes.len() as u64 > files::MAX_BYTES {
                let limit = files::MAX_BYTES >> 20;
                return Err(Error::input(format!(
                    "the requirement is over the limit of {limit} MiB"
                )));
            }
            files::decode(&bytes, "standard input")
        }
    }
}
