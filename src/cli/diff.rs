//! `trellis diff`

use serde_json::json;

use super::{Global, TaskArg, output, summary};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::reconcile::{Store, TaskState, inspect};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// Show the code changed since the branch point
    #[arg(long)]
    code: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let (project, layers, dir) = args.task.open()?;
    let status = inspect(&project, &layers, &dir);
    if status.state == TaskState::Invalid {
        return Ok(summary::conclude(global, &status));
    }
    let state = Store::new(&project, &status.task).load()?;
    if args.code && state.remote.is_some() {
        let missing = || {
            Error::input("this task's code is in the cluster")
                .remedy("once it is pushed, fetch its branch")
        };
        output::document(&status.diff.ok_or_else(missing)?);
    } else if args.code {
        let site = state
            .site
            .ok_or_else(|| Error::input("the task has not been started, so no code has changed"))?;
        let (git, tree) = (
            Git::open(&project.root)?,
            status.tree.unwrap_or(state.seen.tree),
        );
        let patch = git.diff(&["-p", "-M"], &site.point, &tree, &[])?;
        if global.json {
            output::json(
                &json!({"task": status.task, "from": site.point, "tree": tree, "changes": git.changes(&site.point, &tree)?, "patch": patch}),
            );
        } else {
            output::document(&patch);
        }
    } else if global.json {
        output::json(&status);
    } else if status.state == TaskState::Pending {
        output::line(format!("The next pass would {}", status.message));
        let open: Vec<&str> = status
            .phases
            .iter()
            .filter(|phase| !phase.done)
            .map(|phase| phase.name.as_str())
            .collect();
        if !open.is_empty() {
            output::line(format!("Phases to come: {}", open.join(", ")));
        }
    } else if status.state == TaskState::Blocked {
        output::line(format!(
            "The next pass would try again. The last was {}: {}",
            status.headline(),
            status.message
        ));
    } else {
        output::line(format!(
            "The next pass would do nothing. {}: {}",
            status.headline(),
            status.message
        ));
    }
    Ok(0)
}
