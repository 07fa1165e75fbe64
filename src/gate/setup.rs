//! Fits out a worktree so that gates can run in it. What that creates is no part of any change.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::artifacts::is_dependency_manifest;
use crate::config::WorktreeSetup;
use crate::error::{Doing, Error, Result};
use crate::git::{Git, Scan, TreeId, Workspace};
use crate::process::{Control, Job};
use crate::project::Project;
use crate::{files, text};

const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// What a set-up ran with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SetupRecord {
    /// A digest of the commands.
    pub commands: String,
    pub tree: TreeId,
}

impl SetupRecord {
    /// Whether a set-up with `setup` on `tree` would install the same.
    pub fn holds_for(&self, git: &Git, setup: &WorktreeSetup, tree: &TreeId) -> Result<bool> {
        if self.commands != setup.digest() || !git.has_tree(&self.tree)? {
            return Ok(false);
        }
        Ok(!git
            .changes(&self.tree, tree)?
            .iter()
            .any(|change| is_dependency_manifest(&change.path)))
    }
}

/// Brings in the `copy` files.
pub fn copy_local_files(
    project: &Project,
    setup: &WorktreeSetup,
    workspace: &Workspace,
    control: &Control,
) -> Result<()> {
    let dir = workspace.git.dir();
    for name in &setup.copy {
        let source = project.root.join(name);
        if !source.exists() {
            if name != ".trellis/.developer" {
                control.warn(format!("`copy` names {name}, which does not exist"));
            }
        } else if !dir.join(name).is_file() {
            files::copy(&source, &dir.join(name))?;
        }
    }
    Ok(())
}

/// Runs `post_create` on the workspace that `scan` shows, and returns how it left that.
pub fn run_commands(
    setup: &WorktreeSetup,
    workspace: &Workspace,
    mut scan: Scan,
    control: &Control,
) -> Result<Scan> {
    for (command, number) in setup.post_create.iter().zip(1..) {
        control.note(format!("post_create: {}", text::one_line(command, 100)));
        let log = workspace.evidence.join(format!("post-create-{number}.log"));
        let mut job = Job::shell(command, &workspace.git.dir(), TIMEOUT);
        job.stamp = Some(workspace.gate_stamp());
        let (finished, after) = workspace.with_by_products(&scan, || job.run(&log, control))?;
        if !finished.exit.ok() {
            let output = text::indent(text::tail(&finished.output(), 2000), "    ");
            let error = Error::environment(format!(
                "post_create `{command}` failed ({})\n{output}",
                finished.exit
            ));
            return Err(error.remedy("mend the command or the machine, then run the same command"));
        }
        scan = after;
    }
    Ok(scan)
}

/// The `copy` paths that `tree` does not hold. They may hold secrets and are never committed.
pub fn local_paths(git: &Git, setup: &WorktreeSetup, tree: &TreeId) -> Result<Vec<String>> {
    let mut local = Vec::new();
    for name in &setup.copy {
        if git.object_at(tree, name)?.is_none() {
            local.push(name.clone());
        }
    }
    Ok(local)
}

/// The folder for this checkout's worktrees. Its name keeps repositories that share `worktree_dir` apart.
pub fn worktrees_folder(project: &Project, git: &Git, setup: &WorktreeSetup) -> Result<PathBuf> {
    let configured = match (setup.dir.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        // From the top, so that the default lies outside the repository for a project in a subfolder too.
        _ => git.top.join(&setup.dir),
    };
    let owner = &text::digest([project.root.as_os_str().as_encoded_bytes()])[..6];
    let folder = configured.join(format!("{}-{owner}", files::name(&git.top)));
    if !folder.join(".gitignore").exists() {
        files::write(&folder.join(".gitignore"), "*\n")?;
    }
    folder.canonicalize().doing("open", &folder)
}
