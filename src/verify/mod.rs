//! The loop's gates on the current checkout, with no agent: for CI and hooks.
//!
//! A stored pass is reused only in a local run. In CI, or against a base, every gate runs again.

pub mod actions;
mod base;
pub mod junit;

use serde::Serialize;

use crate::config::Layers;
use crate::error::{Error, Result};
use crate::gate::scratch::Scratch;
use crate::gate::{Evaluation, GateResult, GateStatus, MAX_PASSES, Report, Reuse, Store, Subject};
use crate::git::{Git, TreeId};
use crate::process::Control;
use crate::project::{Project, Task};
use crate::text;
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
    pub tree: TreeId,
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
    let task = match &options.task {
        Some(name) => Some(project.task(name)?),
        None => task_of_branch(project, &git)?,
    };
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
        let remedy =
            "add them to .trellis/reconcile.yaml, as in `gates: [{name: test, run: make test}]`";
        return Err(Error::input("there are no gates, so nothing can be verified").remedy(remedy));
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
        dir: &workspace.evidence,
        gates: &config.gates,
        reuse,
    };
    let evaluation = Evaluation {
        project,
        store,
        jobs: options.jobs,
        control,
    };
    let evaluated = evaluation.evaluate(Subject::Workspace(&workspace, scan))?;
    let report = evaluated.report;
    let tree = evaluated.scan.map_or(before.clone(), |scan| scan.tree);
    let is_unstable = !report.is_complete();

    let doubtful = if options.strict {
        Level::Error
    } else {
        Level::Warning
    };
    let mut findings = Vec::new();
    if tree != before || is_unstable {
        let files = workspace
            .git
            .changes(&before, &tree)?
            .into_iter()
            .map(|change| change.path)
            .collect();
        if is_unstable {
            findings.push(Finding {
                level: Level::Error,
                message: format!("the gates still rewrite files after {MAX_PASSES} passes"),
                files,
            });
        } else {
            findings.push(Finding {
                level: doubtful,
                message: "the gates rewrote files, so their results are for the new content"
                    .to_owned(),
                files,
            });
        }
    }
    for result in report.0.iter().filter(|result| result.flaky) {
        let message = format!(
            "gate `{}` is flaky: it has both failed and passed on this code",
            result.name
        );
        findings.push(Finding {
            level: Level::Warning,
            message,
            files: Vec::new(),
        });
    }
    if let Some(base) = &base
        && report.passed()
    {
        let scratch = Scratch {
            project,
            git: &workspace.git,
            config: &config,
            setup: &base.config.worktree,
            control,
            is_kept: false,
        };
        findings.extend(base.replay(&evaluation, &scratch, &config, &tree, doubtful)?);
    }
    let passed = report.passed() && findings.iter().all(|finding| finding.level != Level::Error);
    Ok(Verification {
        passed,
        task: task.map(|task| task.name),
        tree,
        gates: report,
        findings,
    })
}

fn task_of_branch(project: &Project, git: &Git) -> Result<Option<Task>> {
    let from_ci = || {
        BRANCH_VARIABLES
            .iter()
            .filter_map(|name| std::env::var(name).ok())
            .find(|name| !name.is_empty())
    };
    let Some(branch) = git.current_branch()?.or_else(from_ci) else {
        return Ok(None);
    };
    let dirs = project.task_dirs();
    let mut tasks = dirs.iter().filter_map(|dir| Task::load(project, dir).ok());
    Ok(tasks.find(|task| task.branch() == branch))
}

impl Verification {
    pub fn headline(&self) -> String {
        let count = |status| self.gates.with(status).count();
        let verdict = if self.passed {
            "Verified"
        } else {
            "Not verified"
        };
        let passed = count(GateStatus::Passed);
        let failed = count(GateStatus::Failed);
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
        if self.files.is_empty() {
            return self.message.clone();
        }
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
