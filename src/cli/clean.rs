//! `trellis clean`: archives the tasks that are merged, and removes their worktrees and idle scratch ones.

use std::collections::HashMap;
use std::path::PathBuf;

use super::progress::Progress;
use super::{Global, open_project, output};
use crate::config::Layers;
use crate::error::Result;
use crate::git::Git;
use crate::lab::scratch::Scratch;
use crate::project::Task;
use crate::reconcile::{Tidied, expire, forget, notice_merge, tidy, tidy_deleted};
use crate::{files, text};

#[derive(clap::Args)]
pub struct Args {
    /// A path, a directory name or a unique slug [default: all tasks]
    task: Option<String>,
    /// Delete all that is kept of this archived task, its discarded work too
    #[arg(long, requires = "task")]
    forget: bool,
    /// Show what would be done, and do none of it
    #[arg(long)]
    dry_run: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    let layers = Layers::load(&project)?;
    let note = if args.dry_run { " (dry run)" } else { "" };
    if let Some(name) = args.task.as_ref().filter(|_| args.forget) {
        let task = project.task(name)?;
        forget(&project, &task, args.dry_run)?;
        output::note(format!(
            "{}: deleted its records and all its work but the branch{note}",
            task.name
        ));
        return Ok(0);
    }
    let progress = Progress::start(global)?;
    let control = &progress.control;
    let dirs = match &args.task {
        Some(name) => vec![project.task_dir(name)?],
        None => [project.task_dirs(), project.archived_task_dirs()].concat(),
    };
    let dirs: HashMap<String, PathBuf> = dirs
        .into_iter()
        .map(|dir| (files::name(&dir), dir))
        .collect();
    let mut done: Vec<Tidied> = Vec::new();
    for state in files::list(&project.states_dir()) {
        let name = files::name(&state);
        let clean = || match dirs.get(&name) {
            None if args.task.is_some() => Ok(Tidied::default()),
            None => tidy_deleted(&project, &name, args.dry_run),
            Some(dir) => {
                let is_merged =
                    notice_merge(&project, &layers, dir, args.dry_run, control)? == Some(true);
                let task = Task::load(&project, dir)?;
                tidy(&project, &task, is_merged, args.dry_run, control)
            }
        };
        match clean() {
            Ok(tidied) if tidied.lines().is_empty() => {}
            Ok(tidied) => done.push(tidied),
            Err(error) => {
                control.check()?;
                control.warn(error.to_string());
            }
        }
    }
    let mut scratches = Vec::new();
    if args.task.is_none() {
        let config = &layers.resolve(None)?;
        let scratch = Scratch {
            project: &project,
            git: &Git::open(&project.root)?,
            setup: &config.worktree,
            control,
            folder: None,
        };
        scratches = scratch.remove_idle(args.dry_run)?;
        for task in expire(&project, config.keep_archived, args.dry_run)? {
            done.push(Tidied {
                task,
                expired: true,
                ..Tidied::default()
            });
        }
    }
    drop(progress);
    if !scratches.is_empty() {
        output::note(format!(
            "removed {}{note}",
            text::count(scratches.len(), "scratch worktree")
        ));
    }
    if global.json {
        output::json(&done);
    } else if done.is_empty() {
        output::line("Nothing to clean.");
    } else {
        for tidied in &done {
            for line in tidied.lines() {
                output::line(format!("{}: {line}{note}", tidied.task));
            }
        }
    }
    Ok(0)
}
