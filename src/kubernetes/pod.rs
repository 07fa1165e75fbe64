//! What runs in the pod: clone, lay the bundle over the clone, and reconcile as anywhere else.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::bundle::{self, Bundle};
use super::login;
use crate::config::{Layers, PROJECT_FILES};
use crate::error::{Cause, Doing, Error, Result};
use crate::event::Entry;
use crate::git::Git;
use crate::lab::Report;
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::{Options, Order, Status, Venue, failed, reconcile, steer};
use crate::{files, text};

/// Kubernetes keeps this much of a termination message.
const LAST_WORDS_BYTES: usize = 4096;

/// A line of the pod's log.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Line {
    Entry(Entry),
    Status(Box<Status>),
}

/// `work` is the task's volume, which an evicted pod's successor finds as it was left.
pub fn run(manifest: &Path, work: &Path, control: &Control) -> Result<Status> {
    let prepared = read(manifest).and_then(|bundle| {
        let project = check_out(&bundle, work)?;
        let layers = Layers::load(&project)?
            .with_agent(bundle.agent.as_deref())
            .in_pod(&work.join("worktrees"));
        let dir = project.path("tasks").join(&bundle.task);
        apply_steering(&bundle, &project, &layers, &dir, work, control)?;
        Ok((project, layers, dir))
    });
    let options = Options {
        venue: Venue::Pod,
        ..Options::default()
    };
    match prepared {
        Ok((project, layers, dir)) => reconcile(&project, &layers, &dir, &options, control),
        Err(error) if error.cause == Cause::Interrupted => Err(error),
        Err(error) => Ok(failed(&Project::at(work), work, &error)),
    }
}

fn read(manifest: &Path) -> Result<Bundle> {
    let text = files::read_text(&manifest.join(bundle::KEY))?.unwrap_or_default();
    let bundle = serde_json::from_str::<Bundle>(&text)
        .ok()
        .filter(|bundle| bundle.version == bundle::VERSION);
    bundle.ok_or_else(|| {
        Error::environment("the image's trellis cannot read what this watcher sends")
            .remedy("build the image with the watcher's release")
    })
}

/// The clone is ours alone, and holds no work: that is in the task's worktree.
fn check_out(bundle: &Bundle, work: &Path) -> Result<Project> {
    let clone = work.join("repository");
    let unfinished = work.join("cloning");
    let remote = bundle.remote.as_deref().unwrap_or("origin");
    if let Some(home) = std::env::home_dir() {
        files::create_dir(&home)?;
    }
    login::set_up(&Git::unchecked(work), &bundle.url)?;
    if !clone.exists() {
        files::remove(&unfinished)?;
        let name = format!("--origin={remote}");
        Git::unchecked(work).run(&["clone", "-q", &name, "--", &bundle.url, "cloning"])?;
        std::fs::rename(&unfinished, &clone).doing("move", &unfinished)?;
    }
    let git = Git::open(&clone)?;
    // The last pod has ended, so any lock is stale.
    for entry in walkdir::WalkDir::new(&git.common_dir).into_iter().flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|kind| kind == "lock") {
            files::remove(path)?;
        }
    }
    git.run(&["config", "user.name", &bundle.author.0])?;
    git.run(&["config", "user.email", &bundle.author.1])?;
    // The volume may be from a pod that knew the remote by another name.
    let remote = git.remotes().chosen()?.unwrap_or(remote.to_owned());
    git.run(&["fetch", "-q", "--", &remote])?;
    let head = format!("refs/remotes/{remote}/HEAD");
    git.run(&["reset", "-q", "--hard", &head])?;
    // A worktree gets only the submodules that this clone has.
    git.run(&[
        "submodule",
        "update",
        "-q",
        "--init",
        "--recursive",
        "--force",
    ])?;
    let root: PathBuf = git.top.join(&bundle.prefix).components().collect();
    let project = Project::at(&root);
    for name in PROJECT_FILES {
        files::remove(&project.root.join(name))?;
    }
    files::remove(&project.path("prompts"))?;
    files::remove(&project.path("tasks").join(&bundle.task))?;
    for (path, text) in &bundle.files {
        files::write(&project.root.join(path), text)?;
    }
    Ok(project)
}

/// Each order is carried out once, however many pods see it.
fn apply_steering(
    bundle: &Bundle,
    project: &Project,
    layers: &Layers,
    dir: &Path,
    work: &Path,
    control: &Control,
) -> Result<()> {
    for steering in &bundle.steering {
        let mark = work.join("steered").join(text::digest([&steering.id]));
        if mark.exists() {
            continue;
        }
        let steered = match &steering.order {
            Order::Retry { hint } => steer::retry(project, layers, dir, hint.clone()),
            Order::Approve { tree } => steer::approve(project, layers, dir, Some(tree)),
        };
        if let Err(error) = steered {
            control.warn(error.message);
        }
        files::write(&mark, "")?;
    }
    Ok(())
}

/// `status` within the size of a termination message.
pub fn last_words(status: &Status) -> String {
    let message = text::head(&status.message, 1000).to_owned();
    let mut short = Status {
        message,
        runs: Vec::new(),
        diff: None,
        explanation: None,
        ..status.clone()
    };
    (short.evidence.gates, short.evidence.baseline) = (Report::default(), None);
    if serde_json::json!(short).to_string().len() > LAST_WORDS_BYTES {
        short.evidence.protected.clear();
        short.phases.clear();
        short.usage_by_phase.clear();
        short.title.clear();
    }
    serde_json::json!(short).to_string()
}
