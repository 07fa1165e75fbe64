//! `trellis status`: prints a table of all tasks, or one task with its runs and history.

use std::fmt::Display;

use super::{Global, open_project, output, summary};
use crate::config::Layers;
use crate::error::Result;
use crate::project::Project;
use crate::reconcile::{Status, TaskState, TaskStore, inspect, overview};
use crate::text::one_line;

const SHOWN_HISTORY: usize = 30;
/// On a narrower terminal the phase, the rounds and the tokens make way for the detail.
const WIDE: u16 = 120;

#[derive(clap::Args)]
pub struct Args {
    /// A path, a directory name or a unique slug [default: all tasks]
    task: Option<String>,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    let layers = Layers::load(&project)?;
    if let Some(task) = args.task {
        let status = inspect(&project, &layers, &project.task_dir(&task)?);
        global.print(&status, || detail(&project, &status));
    } else if global.json {
        output::json(&overview(&project, &layers, Status::clone));
    } else {
        list(overview(&project, &layers, row));
    }
    Ok(0)
}

fn list(mut rows: Vec<Vec<String>>) {
    if rows.is_empty() {
        return output::line("No tasks yet. Create one with: trellis task create \"A title\"");
    }
    let head = [
        "TASK", "STATE", "PHASE", "ROUNDS", "TOKENS", "COST", "DETAIL",
    ];
    rows.insert(0, head.map(str::to_owned).to_vec());
    let screen = console::Term::stdout().size_checked();
    if screen.is_some_and(|(_, columns)| columns < WIDE) {
        for row in &mut rows {
            row.drain(2..5);
        }
    }
    output::table("", rows);
}

fn row(status: &Status) -> Vec<String> {
    let or_dash = |value: Option<String>| value.unwrap_or_else(|| "-".to_owned());
    let is_plain = status.state == TaskState::Converged
        || (status.state == TaskState::Pending && status.generation == 0);
    let detail = if is_plain {
        &status.title
    } else {
        &status.message
    };
    let indent = if status.owner.is_some() { "  " } else { "" };
    let tokens = status.usage.tokens();
    vec![
        format!("{indent}{}", one_line(&status.task, 200)),
        summary::label(status).to_string(),
        or_dash(status.phase.as_deref().map(|phase| one_line(phase, 30))),
        status.iterations.to_string(),
        or_dash((tokens > 0).then(|| tokens.to_string())),
        or_dash(status.usage.cost_usd.map(|cost| format!("${cost:.2}"))),
        one_line(detail, 200),
    ]
}

fn detail(project: &Project, status: &Status) {
    summary::facts(status, false);
    let row = |values: &[&dyn Display]| output::cells(200, values);
    let conditions = status.conditions.iter();
    let conditions = conditions.map(|c| row(&[&c.kind, &c.status, &c.reason, &c.message]));
    output::section("\nConditions", "  ", conditions);
    let gates = status.evidence.gates.0.iter();
    let gates = gates.map(|gate| row(&[&gate.name, &format!("{:?}", gate.status), &gate.ending]));
    output::section("\nGates", "  ", gates);
    let runs = status.runs.iter().map(|run| {
        let agent = run.agent.as_deref().unwrap_or_default();
        let ending = run.ending.as_deref().unwrap_or("no ending recorded");
        row(&[&run.number, &run.phase, &agent, &run.usage, &ending])
    });
    output::section("\nRuns", "  ", runs);
    let by_phase = status
        .usage_by_phase
        .iter()
        .filter(|(_, usage)| usage.tokens() > 0)
        .map(|(phase, usage)| row(&[phase, usage]));
    output::section("\nUsage", "  ", by_phase);
    let mut history = TaskStore::new(project, &status.task).events();
    history.retain(|entry| entry.event.is_history());
    let recent = history
        .iter()
        .skip(history.len().saturating_sub(SHOWN_HISTORY))
        .map(|entry| row(&[&output::local_time(entry.time), &entry.event]));
    output::section("\nHistory", "  ", recent);
    summary::next_steps(status);
}
