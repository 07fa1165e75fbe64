//! `trellis status`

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
        if global.json {
            output::json(&status)
        } else {
            detail(&project, &status)
        }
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
    rows.insert(
        0,
        [
            "TASK", "STATE", "PHASE", "ROUNDS", "TOKENS", "COST", "DETAIL",
        ]
        .map(str::to_owned)
        .to_vec(),
    );
    let screen = console::Term::stdout().size_checked();
    if screen.is_some_and(|(_, columns)| columns < WIDE) {
        for row in &mut rows {
            row.drain(2..5);
        }
    }
    output::table("", &rows);
}

fn row(status: &Status) -> Vec<String> {
    let or_dash = |value: Option<String>| value.unwrap_or_else(|| "-".to_owned());
    let is_plain = status.state == TaskState::Converged
        || (status.state == TaskState::Pending && status.generation == 0);
    vec![
        format!(
            "{}{}",
            if status.owner.is_some() { "  " } else { "" },
            one_line(&status.task, 200)
        ),
        summary::label(status).to_string(),
        or_dash(status.phase.as_deref().map(|phase| one_line(phase, 30))),
        status.iterations.to_string(),
        or_dash(
            Some(status.usage.tokens())
                .filter(|tokens| *tokens > 0)
                .map(|tokens| tokens.to_string()),
        ),
        or_dash(status.usage.cost_usd.map(|cost| format!("${cost:.2}"))),
        one_line(
            if is_plain {
                &status.title
            } else {
                &status.message
            },
            200,
        ),
    ]
}

fn detail(project: &Project, status: &Status) {
    summary::facts(status, false);
    let section = |title: &str, rows: Vec<Vec<String>>| {
        if !rows.is_empty() {
            output::line(format!("\n{title}:"));
            let clean = |row: Vec<String>| row.iter().map(|cell| one_line(cell, 200)).collect();
            output::table("  ", &rows.into_iter().map(clean).collect::<Vec<_>>());
        }
    };
    let conditions = status.conditions.iter().map(|c| {
        vec![
            c.kind.clone(),
            c.status.clone(),
            c.reason.clone(),
            c.message.clone(),
        ]
    });
    section("Conditions", conditions.collect());
    section(
        "Gates",
        status
            .evidence
            .gates
            .0
            .iter()
            .map(|gate| {
                vec![
                    gate.name.clone(),
                    format!("{:?}", gate.status),
                    gate.ending.clone(),
                ]
            })
            .collect(),
    );
    let runs = status.runs.iter().map(|run| {
        let ending = run
            .ending
            .clone()
            .unwrap_or_else(|| "no ending recorded".to_owned());
        vec![
            run.number.to_string(),
            run.phase.clone(),
            run.agent.clone().unwrap_or_default(),
            run.usage.to_string(),
            ending,
        ]
    });
    section("Runs", runs.collect());
    let by_phase = status
        .usage_by_phase
        .iter()
        .filter(|(_, usage)| usage.tokens() > 0);
    section(
        "Usage",
        by_phase
            .map(|(phase, usage)| vec![phase.clone(), usage.to_string()])
            .collect(),
    );
    let mut history = TaskStore::new(project, &status.task).events();
    history.retain(|entry| entry.event.is_history());
    let recent = history
        .iter()
        .skip(history.len().saturating_sub(SHOWN_HISTORY));
    section(
        "History",
        recent
            .map(|entry| vec![output::local_time(entry.time), entry.event.to_string()])
            .collect(),
    );
    summary::next_steps(status);
}
