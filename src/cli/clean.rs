//! `trellis clean`

use super::progress::Progress;
use super::{Global, open_project, output};
use crate::config::Layers;
use crate::error::Result;
use crate::files;
use crate::project::Task;
use crate::reconcile::{Store, notice_merge, tidy};

#[derive(clap::Args)]
pub struct Args {
    /// A path, a directory name or a unique slug [default: all tasks]
    task: Option<String>,
    /// Show what would be done for the tasks that are already known to be merged
    #[arg(long)]
    dry_run: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    let (layers, progress) = (Layers::load(&project)?, Progress::start(global)?);
    let all = || Ok([project.task_dirs(), project.archived_task_dirs()].concat());
    let dirs = args.task.map_or_else(all, |name| project.task_dir(&name).map(|dir| vec![dir]))?;
    let mut done = Vec::new();
    for dir in dirs.iter().filter(|dir| Store::new(&project, &files::name(dir)).state_file().exists()) {
        let clean = || {
            if !args.dry_run {
                notice_merge(&project, &layers, dir, &progress.control)?;
            }
            tidy(&project, &Task::load(&project, dir)?, args.dry_run, &progress.control)
        };
        match clean() {
            Ok(tidied) => done.extend(Some(tidied).filter(|tidied| !tidied.lines().is_empty())),
            Err(error) => progress.control.check().map(|()| progress.control.warn(error.to_string()))?,
        }
    }
    drop(progress);
    let note = if args.dry_run { " (dry run)" } else { "" };
    match &done[..] {
        _ if global.json => output::json(&done),
        [] => output::line("Nothing to clean."),
        _ => done.iter().for_each(|tidied| {
            tidied.lines().iter().for_each(|line| output::line(format!("{}: {line}{note}", tidied.task)))
        }),
    }
    Ok(0)
}
