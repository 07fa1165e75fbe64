//! `trellis diff`

use serde_json::json;

use super::{Global, TaskArg, output, summary};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::reconcile::{Status, TaskState, code_change, inspect};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// Show the code changed since the branch point
    #[arg(long)]
    code: bool,
    /// Show the code of this agent's attempt in a race
    #[arg(long, value_name = "AGENT")]
    attempt: Option<String>,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let (project, layers, dir) = args.task.open()?;
    let status = inspect(&project, &layers, &dir);
    if status.state == TaskState::Invalid {
        return Ok(summary::conclude(global, &status));
    }
    if let Some(agent) = &args.attempt {
        let attempt = status.attempt(agent)?;
        print_code(
            global,
            &project,
            Status {
                task: attempt.task.clone(),
                ..Status::default()
            },
        )?;
    } else if args.code {
        print_code(global, &project, status)?;
    } else if global.json {
        output::json(&status);
    } else if status.state == TaskState::Pending {
        output::line(format!("Next, trellis would {}", status.message));
        let open: Vec<&str> = status
            .phases
            .iter()
            .filter(|phase| !phase.done)
            .map(|phase| &*phase.name)
            .collect();
        if !open.is_empty() {
            output::line(format!("Phases to come: {}", open.join(", ")));
        }
    } else if status.state == TaskState::Blocked {
        output::line(format!(
            "Next, trellis would try again. It was {}: {}",
            status.headline(),
            status.message
        ));
    } else {
        output::line(format!(
            "There is nothing to do. {}: {}",
            status.headline(),
            status.message
        ));
    }
    Ok(0)
}

fn print_code(global: &Global, project: &Project, status: Status) -> Result<()> {
    match code_change(project, &status)? {
        Some(change) if global.json => output::json(&json!({
            "task": status.task,
            "from": change.from,
            "tree": change.tree,
            "changes": change.changes,
            "patch": change.patch,
        })),
        Some(change) => output::document(&change.patch),
        None => output::document(&status.diff.ok_or_else(|| {
            Error::input("this task's code is in the cluster")
                .remedy("once it is pushed, fetch its branch")
        })?),
    }
    Ok(())
}
