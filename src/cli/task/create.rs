//! `trellis task create`

use super::{lifecycle, report};
use crate::cli::{Global, output};
use crate::config::{self, Housekeeping};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::project::create::NewTask;
use crate::project::{ContextKey, Project};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    title: String,
    /// The end of the directory's name [default: from the title]
    #[arg(short, long)]
    slug: Option<String>,
    /// The requirement; it becomes the start of prd.md
    #[arg(
        short,
        long,
        default_value = "",
        hide_default_value = true,
        allow_hyphen_values = true
    )]
    description: String,
    #[arg(short, long)]
    assignee: Option<String>,
    #[arg(short, long, value_parser = ["P0", "P1", "P2", "P3"], ignore_case = true)]
    priority: Option<String>,
    /// backend, frontend, fullstack, test, docs, fix or refactor; it picks the first specs for the manifests
    #[arg(long, visible_alias = "type")]
    dev_type: Option<String>,
    #[arg(long)]
    package: Option<String>,
    #[arg(long, value_name = "TASK")]
    parent: Option<String>,
    /// A task that has to be merged before this one starts
    #[arg(long, value_name = "TASK")]
    depends_on: Vec<String>,
    /// The branch to start from and merge into [default: the default branch]
    #[arg(long)]
    base_branch: Option<String>,
    /// An entry for the task's `meta`
    #[arg(long, value_name = "KEY=VALUE")]
    meta: Vec<String>,
    /// In a conversation, don't make it the current task
    #[arg(long)]
    no_start: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = Project::open_or_begin(".".as_ref())?;
    let git = Git::unchecked(&project.root);
    let entry = |pair: &String| {
        let (key, value) = pair
            .split_once('=')
            .ok_or_else(|| Error::input(format!("--meta {pair}: write KEY=VALUE")))?;
        Ok((key.to_owned(), value.into()))
    };
    let parent = args.parent.map(|name| project.task(&name)).transpose()?;
    let dependencies = args
        .depends_on
        .iter()
        .map(|name| Ok(project.task(name)?.name))
        .collect::<Result<Vec<_>>>()?;
    let has_requirement = !args.description.trim().is_empty();
    if args.base_branch.is_none() {
        git.remotes().learn_default_branch()?;
    }
    let base_branch = args
        .base_branch
        .map_or_else(|| git.branches().default(), Ok)?;
    git.branches().check_name(&base_branch)?;
    let task = project.create_task(&NewTask {
        meta: args.meta.iter().map(entry).collect::<Result<_>>()?,
        name: None,
        title: args.title,
        slug: args.slug,
        description: args.description,
        assignee: args.assignee,
        priority: args.priority.map(|priority| priority.to_uppercase()),
        dev_type: args.dev_type.map(|kind| kind.to_lowercase()),
        package: Housekeeping::load(&project)?.package(args.package)?,
        base_branch,
    })?;
    project.add_default_context(&task)?;
    if !dependencies.is_empty() {
        config::write_depends_on(&task.dir, &dependencies)?;
    }
    if let Some(parent) = parent {
        project.link(&parent, &task)?;
    }
    if !args.no_start
        && let Some(key) = ContextKey::find(None)
    {
        project.point_at(Some(&key), &task)?;
    }
    lifecycle::after("create", global, &project, &task)?;
    report(global, &task);
    let name = text::quoted(&task.name);
    let first = if has_requirement {
        String::new()
    } else {
        format!("write the requirements in {}/prd.md. Then ", task.path)
    };
    output::note(format!(
        "Next: {first}`trellis reconcile {name}` runs it, or `trellis task start {name}` leaves it to `watch`"
    ));
    Ok(0)
}
