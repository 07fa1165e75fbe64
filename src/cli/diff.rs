//! `trellis diff`: shows a task's change in the order of its criteria or as a patch, or says what would be done next.

use console::style;
use serde_json::json;

use super::{Global, TaskArg, output, summary};
use crate::error::{Error, Result};
use crate::project::Project;
use crate::proof::{Chapter, Topic};
use crate::reconcile::{Status, TaskState, changed_files, code_change, inspect};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// Show the change as a plain patch, in the order of its files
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
        let attempt = Status {
            task: status.attempt(agent)?.task.clone(),
            ..Status::default()
        };
        print_code(global, &project, attempt)?;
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
        review(&project, &status)?;
    }
    Ok(0)
}

/// Prints the change in the order of a reviewer's questions.
fn review(project: &Project, status: &Status) -> Result<()> {
    output::styled(format!(
        "{}: {}",
        summary::label(status).bold(),
        text::one_line(&status.message, 400)
    ));
    let (evidence, files) = (&status.evidence, changed_files(project, status)?);
    let marks = evidence.marks();
    let chapters = evidence.chapters(&files);
    let (unasked, others) =
        chapters.split_at(chapters.partition_point(|chapter| chapter.topic == Topic::Unasked));
    let print = |chapter: &Chapter| {
        output::styled(format!("\n{}", style(&chapter.title).bold()));
        if let Some(row) = evidence
            .criteria
            .iter()
            .find(|row| evidence.has_table() && chapter.topic == Topic::Criterion(row.id))
        {
            summary::criterion(row, "");
            row.pictures.iter().for_each(|picture| {
                output::line(format!("             {}: {}", picture.name, picture.after))
            });
        }
        for piece in &chapter.pieces {
            if chapter.is_folded {
                output::line(format!("  {}", piece.place(&files)));
                continue;
            }
            output::styled(format!(
                "\n  {}",
                style(text::printable(&piece.place(&files))).cyan()
            ));
            for line in piece.text(&files, &marks).lines() {
                let line = match line.chars().next() {
                    Some('+') => style(line).green(),
                    Some('-') => style(line).red(),
                    Some('^') => style(line).yellow(),
                    _ => style(line),
                };
                output::styled(format!("  {line}"));
            }
        }
    };
    unasked.iter().for_each(print);
    summary::unproven(status).inspect(|list| output::line(format!("\n{list}")));
    others.iter().for_each(print);
    if let Some(list) = summary::files(&files, usize::MAX) {
        output::line(format!(
            "\nFiles (`--code` shows all of each):\n{}",
            text::indent(&list, "  ")
        ));
    }
    Ok(())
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
