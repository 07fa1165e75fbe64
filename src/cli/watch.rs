//! `trellis watch`: starts the watcher, with its dashboard or a line for each event.

use std::io::IsTerminal;
use std::num::NonZeroUsize;

use serde_json::json;

use super::executor::{self, Executor};
use super::{Global, open_project, output, report, ui};
use crate::config::Layers;
use crate::error::{Error, Result};
use crate::event::{Entry, Event, Sequence};
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::{TaskState, inspect};
use crate::watch::board::Board;
use crate::watch::{
    Mailbox, Settings, SharedLayers, TaskFiles, dashboard, metrics, read_task, watch,
};
use crate::{files, text};

#[derive(clap::Args)]
pub struct Args {
    /// How many tasks may run at once
    #[arg(short, long, value_name = "N", default_value = "2")]
    jobs: NonZeroUsize,
    /// Exit when nothing more can move, with the worst task's exit code
    #[arg(long)]
    once: bool,
    /// Show what would start, and why the rest would not
    #[arg(long)]
    dry_run: bool,
    /// Take tasks that are assigned to other people too
    #[arg(long)]
    all: bool,
    /// The agent for every phase that names none of its own
    #[arg(long)]
    agent: Option<String>,
    /// Commit, but leave the remote alone
    #[arg(long)]
    no_push: bool,
    /// Serve /healthz and /metrics, as in 127.0.0.1:9464
    #[arg(long, value_name = "ADDR")]
    listen: Option<std::net::SocketAddr>,
    /// Also serve the page of `trellis ui`, and print its address first
    #[arg(long, conflicts_with = "dry_run")]
    ui: bool,
    /// The page's port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N", requires = "ui")]
    port: Option<u16>,
    /// Print a line for each event, on a terminal too
    #[arg(long)]
    plain: bool,
    /// Where the tasks run
    #[arg(long, value_enum, default_value = "local", conflicts_with = "no_push")]
    executor: Executor,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    let layers = Layers::load(&project)?.with_agent(args.agent.as_deref());
    layers.resolve(None)?;
    let execute = args.executor.function()?;
    if args.dry_run && args.executor == Executor::Kubernetes {
        let mut active = project.task_dirs();
        active.retain(|dir| {
            read_task(&project, &layers, dir, args.all)
                .left_alone
                .is_none()
        });
        return executor::dry_run(global, &project, &layers, &active);
    }
    if args.dry_run {
        dry_run(global, &project, &layers, args.all);
        return Ok(0);
    }
    let is_live = console::user_attended()
        && std::io::stdin().is_terminal()
        && !(args.plain || args.once || global.json || global.verbose > 0);
    let as_json = global.json;
    let is_whole = as_json || global.verbose > 0;
    let sequence = Sequence::default();
    let board = Board::new(move |task, event| {
        if !is_live && !event.is_silent() && (is_whole || !event.is_detail()) {
            // Locked first, so that the lines come out in the order of their numbers.
            let _order = std::io::stdout().lock();
            print(task, &sequence.entry(event), as_json)
        }
    });
    let settings = Settings {
        execute,
        jobs: args.jobs.get(),
        watches: true,
        once: args.once,
        all: args.all,
        no_push: args.no_push,
        agent: args.agent,
    };
    let layers = SharedLayers::new(layers);
    let control = Control::new(|_| {}).stop_on_signals()?;
    let mailbox = Mailbox::new();
    if args.ui {
        let page = ui::serve(
            global, &project, &settings, &board, &mailbox, args.port, &control,
        )?;
        board.sheet().page = Some(page);
    }
    if let Some(address) = args.listen {
        let bound = metrics::serve(address, board.clone())?;
        board.say(Event::Note {
            message: format!("serving http://{bound}/metrics"),
        });
    }
    std::thread::scope(|scope| {
        let screen =
            is_live.then(|| scope.spawn(|| dashboard::show(&project, &layers, &board, &control)));
        let watched = watch(&project, &settings, &layers, &board, mailbox, &control);
        let was_cut_short = args.once && control.check().is_err();
        control.cancel();
        if let Some(Ok(shown)) = screen.map(|screen| screen.join()) {
            shown?;
        }
        let worst = watched?;
        if !global.json {
            report::print_last_day(&project, &layers.current());
        }
        if was_cut_short {
            return Err(Error::interrupted());
        }
        Ok(if args.once { worst } else { 0 })
    })
}

/// A line of `--json`.
#[derive(serde::Serialize)]
struct Line<'a> {
    task: Option<&'a str>,
    #[serde(flatten)]
    entry: &'a Entry,
}

fn print(task: Option<&str>, entry: &Entry, as_json: bool) {
    let Entry { time, event, .. } = entry;
    match event {
        _ if as_json => output::styled(json!(Line { task, entry })),
        Event::Activity { .. } | Event::GateStarted { .. } => {}
        _ => output::line(format!(
            "{} {}: {}",
            output::local_time(*time),
            task.unwrap_or("watch"),
            text::one_line(&event.to_string(), 1000)
        )),
    }
}

fn dry_run(global: &Global, project: &Project, layers: &Layers, all: bool) {
    let mut tasks: Vec<(TaskFiles, _)> = project
        .task_dirs()
        .into_iter()
        .map(|dir| (read_task(project, layers, &dir, all), dir))
        .collect();
    tasks.sort_by(|(a, _), (b, _)| {
        (a.left_alone.is_some(), &a.rank).cmp(&(b.left_alone.is_some(), &b.rank))
    });
    let mut rows = Vec::new();
    for (found, dir) in tasks {
        let (action, why) = match found.left_alone {
            Some(why) => ("leave", why),
            None => {
                let status = inspect(project, layers, &dir);
                match status.state {
                    TaskState::Pending | TaskState::Blocked => ("start", status.message),
                    _ => (
                        "watch",
                        format!("{}: {}", status.headline(), status.message),
                    ),
                }
            }
        };
        rows.push(output::cells(200, &[&files::name(&dir), &action, &why]));
    }
    let entry = |row: &Vec<String>| json!({"task": row[0], "action": row[1], "why": row[2]});
    let entries = Vec::from_iter(rows.iter().map(entry));
    global.print(&entries, || output::table("", rows));
}
