//! `trellis task`

use super::{Global, output};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::project::Project;
use crate::project::create::NewTask;
use crate::text;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create a task and print its path
    Create(CreateArgs),
}

#[derive(clap::Args)]
pub struct CreateArgs {
    title: String,
    /// The end of the directory's name [default: from the title]
    #[arg(short, long)]
    slug: Option<String>,
    /// The requirement; it becomes the start of prd.md
    #[arg(short, long, default_value = "", hide_default_value = true)]
    description: String,
    #[arg(short, long)]
    assignee: Option<String>,
    #[arg(short, long, value_parser = ["P0", "P1", "P2", "P3"], ignore_case = true)]
    priority: Option<String>,
    /// backend, frontend, fullstack, test, docs, fix or refactor
    #[arg(long, visible_alias = "type")]
    dev_type: Option<String>,
    #[arg(long)]
    package: Option<String>,
    /// The branch to start from and merge into [default: the default branch]
    #[arg(long)]
    base_branch: Option<String>,
    /// An entry for the task's `meta`
    #[arg(long, value_name = "KEY=VALUE")]
    meta: Vec<String>,
}

pub fn run(global: &Global, command: Command) -> Result<u8> {
    match command {
        Command::Create(args) => create(global, args),
    }
}

fn create(global: &Global, args: CreateArgs) -> Result<u8> {
    let project = Project::open_or_begin(".".as_ref())?;
    let git = Git::open(&project.root)?;
    let entry = |pair: &String| {
        let (key, value) =
            pair.split_once('=').ok_or_else(|| Error::input(format!("--meta {pair}: write KEY=VALUE")))?;
        Ok((key.to_owned(), value.into()))
    };
    let base_branch = args.base_branch.unwrap_or_else(|| git.default_branch());
    git.check_branch_name(&base_branch)?;
    let task = project.create_task(&NewTask {
        meta: args.meta.iter().map(entry).collect::<Result<_>>()?,
        title: args.title,
        slug: args.slug,
        description: args.description,
        assignee: args.assignee,
        priority: args.priority.map(|priority| priority.to_uppercase()),
        dev_type: args.dev_type.map(|kind| kind.to_lowercase()),
        package: args.package,
        base_branch,
    })?;
    if global.json {
        output::json(&serde_json::json!({"task": task.name, "path": task.path}));
    } else {
        output::line(&task.path);
        let name = text::quoted(&task.name);
        output::note(format!(
            "Next: write the requirements in {}/prd.md, then run: trellis reconcile {name}",
            task.path
        ));
    }
    Ok(0)
}
