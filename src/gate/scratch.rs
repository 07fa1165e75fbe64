//! Fits out a new worktree so that gates can run in it, and lends throw-away ones.

use std::path::PathBuf;
use std::time::Duration;

use super::{Report, Reuse, Runner, Store};
use crate::config::{Gate, WorktreeSetup};
use crate::error::{Doing, Error, Result};
use crate::git::{Git, Workspace};
use crate::process::{Control, Job};
use crate::project::Project;
use crate::{files, text};

const SETUP_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Brings in the `copy` files and runs `post_create`. What those create is no part of any change.
pub fn set_up(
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
    for (command, number) in setup.post_create.iter().zip(1..) {
        control.note(format!("post_create: {}", text::one_line(command, 100)));
        let mut job = Job::shell(
            command,
            &dir,
            SETUP_TIMEOUT,
            workspace.evidence.join(format!("post-create-{number}.log")),
        );
        job.stamp = Some(workspace.gate_stamp());
        let (finished, _) = workspace.with_by_products(&workspace.scan()?, || job.run(control))?;
        if !finished.exit.ok() {
            let output = text::indent(text::tail(&finished.output(), 2000), "    ");
            let error = Error::environment(format!(
                "post_create `{command}` failed ({})\n{output}",
                finished.exit
            ));
            return Err(error.remedy("mend the command or the machine, then run the same command"));
        }
    }
    Ok(())
}

/// The `copy` paths that git does not track at `commit`. They may hold secrets and are never committed.
pub fn local_paths(git: &Git, setup: &WorktreeSetup, commit: &str) -> Vec<String> {
    setup
        .copy
        .iter()
        .filter(|name| git.object_at(commit, name).is_none())
        .cloned()
        .collect()
}

/// Where throw-away worktrees are made, and how.
pub struct Scratch<'a> {
    pub project: &'a Project,
    pub git: &'a Git,
    pub setup: &'a WorktreeSetup,
    /// Always the same for one owner, so that the next use clears away what a crash left.
    pub path: PathBuf,
    pub control: &'a Control,
}

impl Scratch<'_> {
    /// Calls `work` on a fresh checkout of `commit`, with nothing set up in it.
    pub fn lend<T>(&self, commit: &str, work: impl FnOnce(&Workspace) -> Result<T>) -> Result<T> {
        let evidence = Workspace::evidence_dir(&self.project.create_runtime()?, &self.path);
        files::remove(&evidence)?;
        let outcome = self.git.add_worktree(&self.path, commit).and_then(|git| {
            let local = local_paths(&git, self.setup, commit);
            work(&Workspace::new(
                git,
                Some(commit.to_owned()),
                &local,
                &self.project.runtime(),
            ))
        });
        self.git.remove_worktree(&self.path)?;
        outcome
    }

    /// Runs `gates` on a fresh checkout of `commit`.
    pub fn run_gates(&self, commit: &str, gates: &[Gate], jobs: usize) -> Result<Report> {
        self.lend(commit, |workspace| {
            set_up(self.project, self.setup, workspace, self.control)?;
            let store = Store {
                workspace,
                gates,
                reuse: Reuse::Cached,
            };
            let runner = Runner {
                store,
                jobs,
                control: self.control,
                fails_regardless: &|_| Ok(false),
            };
            Ok(runner.settle(workspace.scan()?)?.report)
        })
    }

    /// Whether `gate` cannot start on `commit` either.
    pub fn cannot_start(&self, commit: &str, gate: &Gate) -> Result<bool> {
        self.control.note(format!(
            "gate {} could not start; trying it without the change",
            text::one_line(&gate.name, 60)
        ));
        let alone = Gate {
            needs: Vec::new(),
            after: Vec::new(),
            ..gate.clone()
        };
        let report = self.run_gates(commit, &[alone], 1)?;
        Ok(report
            .0
            .iter()
            .any(|result| matches!(result.exit_code, Some(126 | 127))))
    }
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
