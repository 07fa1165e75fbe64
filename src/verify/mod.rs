//! The loop's gates on the current checkout, with no agent: for CI and hooks.

pub mod actions;
mod base;
pub mod junit;

use serde::Serialize;

use crate::config::Layers;
use crate::error::{Error, Result};
use crate::gate::scratch::Scratch;
use crate::gate::{GateResult, GateStatus, MAX_PASSES, Report, Reuse, Runner, Store};
use crate::git::{Git, Workspace};
use crate::process::Control;
use crate::project::{Project, Task};
use crate::{files, text};
use base::Base;

/// Where CI systems say which branch a detached checkout is of.
const BRANCH_VARIABLES: [&str; 4] = [
    "GITHUB_HEAD_REF",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
    "CI_COMMIT_BRANCH",
    "GITHUB_REF_NAME",
];

pub struct Options {
    pub task: Option<String>,
    pub base: Option<String>,
    pub strict: bool,
    pub no_cache: bool,
    pub jobs: usize,
}

#[derive(Serialize)]
pub struct Verification {
    pub passed: bool,
    pub task: Option<String>,
    pub tree: String,
    pub gates: Report,
    pub findings: Vec<Finding>,
}

/// Something to know beside the gates' results.
#[derive(Serialize)]
pub struct Finding {
    pub level: Level,
    pub message: String,
    pub files: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Notice,
    Warning,
    Error,
}

pub fn verify(project: &Project, options: &Options, control: &Control) -> Result<Verification> {
    let git = Git::open(&project.here)?;
    let task = options.task.as_ref().map_or_else(
        || Ok(task_of_branch(project, &git)),
        |name| project.task(name).map(Some),
    )?;
    let mut config = Layers::load(project)?.resolve_files(task.as_ref())?;
    let base = options
        .base
        .as_deref()
        .map(|name| Base::read(&git, name, task.as_ref()))
        .transpose()?;
    if let Some(base) = &base {
        base.add_to(&mut config);
    }
    if config.gates.is_empty() {
        return Err(Error::input("there are no gates, so nothing can be verified")
            .remedy("add them to .trellis/reconcile.yaml, as in `gates: [{name: test, run: make test}]`"));
    }
    let in_ci =
        std::env::var("CI").is_ok_and(|value| !["", "0", "false"].contains(&value.as_str()));
    let workspace = crate::reconcile::workspace_here(project, git, task.as_ref())?;
    let scan = workspace.scan()?;
    let is_fresh = options.no_cache || base.is_some() || in_ci || scan.has_dirty_submodules();
    let reuse = if is_fresh {
        Reuse::Nothing
    } else {
        Reuse::Passes
    };
    let before = scan.tree.clone();
    let store = Store {
        workspace: &workspace,
        gates: &config.gates,
        reuse,
    };
    let settled = Runner {
        store,
        jobs: options.jobs,
        control,
        fails_regardless: &|_| Ok(false),
    }
    .settle(scan)?;
    let tree = settled.scan.tree.clone();

    let doubtful = if options.strict {
        Level::Error
    } else {
        Level::Warning
    };
    let mut findings = Vec::new();
    if tree != before || settled.is_unstable() {
        let files = workspace
            .git
            .changes(&before, &tree)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        findings.push(match settled.is_unstable() {
            true => Finding {
                level: Level::Error,
                message: format!("the gates still rewrite files after {MAX_PASSES} passes"),
                files,
            },
            false => Finding {
                level: doubtful,
                message: "the gates rewrote files, so their results are for the new content"
                    .to_owned(),
                files,
            },
        });
    }
    if let Some(base) = base.as_ref().filter(|_| settled.report.passed()) {
        let folder = tempfile::tempdir().map_err(Error::environment)?;
        let path = folder
            .path()
            .canonicalize()
            .map_err(Error::environment)?
            .join("scratch-verify");
        let scratch = Scratch {
            project,
            git: &workspace.git,
            setup: &base.config.worktree,
            path,
            control,
        };
        findings.extend(base.replay(&scratch, &config, &tree, options.jobs, doubtful)?);
        files::remove(&Workspace::evidence_dir(&project.runtime(), &scratch.path))?;
    }
    let passed =
        settled.report.passed() && findings.iter().all(|finding| finding.level != Level::Error);
    Ok(Verification {
        passed,
        task: task.map(|task| task.name),
        tree,
        gates: settled.report,
        findings,
    })
}

fn task_of_branch(project: &Project, git: &Git) -> Option<Task> {
    let from_ci = || {
        BRANCH_VARIABLES
            .iter()
            .filter_map(|name| std::env::var(name).ok())
            .find(|name| !name.is_empty())
    };
    let branch = git.current_branch().or_else(from_ci)?;
    project
        .task_dirs()
        .iter()
        .filter_map(|dir| Task::load(project, dir).ok())
        .find(|task| task.branch() == branch)
}

impl Verification {
    pub fn headline(&self) -> String {
        let count = |status| self.gates.with(status).count();
        let verdict = if self.passed {
            "Verified"
        } else {
            "Not verified"
        };
        let (passed, failed) = (count(GateStatus::Passed), count(GateStatus::Failed));
        let rest = self.gates.0.len() - passed - failed;
        format!(
            "{verdict}: {} passed, {failed} failed and {rest} did not run, on tree {}",
            text::count(passed, "gate"),
            text::short(&self.tree)
        )
    }
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Notice => "notice",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

impl Finding {
    pub fn text(&self) -> String {
        format!(
            "{}: {}",
            self.message,
            text::one_line(&self.files.join(", "), 1000)
        )
    }
}

/// A gate's result in a word or a few.
pub fn result_text(gate: &GateResult) -> String {
    match gate.status {
        GateStatus::Passed if gate.cached => "passed (stored)".to_owned(),
        GateStatus::Passed => "passed".to_owned(),
        GateStatus::Failed | GateStatus::Error => format!("failed, {}", gate.ending),
        GateStatus::Skipped => format!("skipped, {}", gate.ending),
        GateStatus::Pending => "no result".to_owned(),
    }
}
