//! `trellis logs`: prints a task's events, or the raw output or prompt of one run.

use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::time::Duration;

use super::{Global, TaskArg, open_project, output};
use crate::error::{Error, Result};
use crate::event::{Entry, Event};
use crate::reconcile::TaskStore;
use crate::{files, text};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    /// Keep printing for as long as the task is being worked on
    #[arg(short, long)]
    follow: bool,
    /// Print the raw output of run N, as numbered by `trellis status TASK`
    #[arg(long, value_name = "N", conflicts_with = "follow")]
    run: Option<u32>,
    /// With --run, print its prompt instead
    #[arg(long, requires = "run")]
    prompt: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    let store = TaskStore::new(&project, &files::name(&args.task.dir(&project)?));
    if let Some(number) = args.run {
        let path = store.run_dir(number).join(if args.prompt {
            "prompt.md"
        } else {
            "output.log"
        });
        let missing = |_| {
            Error::input(format!("{} is not kept", project.show(&path)))
                .remedy("`trellis status TASK` lists the runs")
        };
        output::document(&String::from_utf8_lossy(
            &std::fs::read(&path).map_err(missing)?,
        ));
        return Ok(0);
    }
    let mut offset = 0;
    loop {
        let is_running = store.is_locked();
        offset = print_from(&store, offset, global.json).unwrap_or(0);
        if !args.follow || !is_running {
            break;
        }
        std::thread::sleep(Duration::from_millis(200));
    }
    if offset == 0 {
        output::note("nothing has run for this task yet");
    }
    Ok(0)
}

/// Prints the complete lines after `offset`, and returns where they end.
fn print_from(store: &TaskStore, offset: u64, as_json: bool) -> std::io::Result<u64> {
    let mut log = BufReader::new(std::fs::File::open(store.events_file())?);
    // A shorter file is a new one.
    let mut offset = if log.get_ref().metadata()?.len() < offset {
        0
    } else {
        offset
    };
    log.seek(SeekFrom::Start(offset))?;
    let mut line = Vec::new();
    while log.read_until(b'\n', &mut line)? > 0 && line.ends_with(b"\n") {
        offset += line.len() as u64;
        match serde_json::from_slice::<Entry>(&line) {
            Ok(_) if as_json => output::raw(&line),
            Ok(entry) => print(&entry),
            Err(_) => {}
        }
        line.clear();
    }
    Ok(offset)
}

fn print(entry: &Entry) {
    let time = output::local_time(entry.time);
    match &entry.event {
        Event::GateStarted { .. } => {}
        Event::Activity { message } => output::line(format!("{time}    {message}")),
        event => output::line(format!("{time}  {event}")),
    }
    match &entry.event {
        Event::GateEnded { output, .. } if !output.is_empty() => {
            output::line(text::indent(output, "          | "))
        }
        // A one-line message has just been shown as an action.
        Event::RunEnded { output, .. } if output.contains('\n') => {
            output::line(text::indent(output, "          > "))
        }
        _ => {}
    }
}
