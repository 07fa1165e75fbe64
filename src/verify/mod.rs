//! The loop's gates on the current checkout, with no agent: for CI and hooks.
//!
//! A stored pass is reused only in a local run. In CI, or against a base, every gate runs again.

pub mod actions;
mod base;
mod findings;
pub mod junit;

use serde::Serialize;

use crate::config::{Layers, ProofLevel};
use crate::error::{Error, Result};
use crate::gate::{Evaluation, GateResult, GateStatus, MAX_PASSES, Report, Reuse, Store, Subject};
use crate::git::{Git, TreeId};
use crate::process::Control;
use crate::project::{Project, Task};
use crate::reconcile::Tests;
use crate::reconcile::audit::Audit;
use crate::reconcile::trailers::Record;
use crate::text;
use base::Base;
pub use findings::{Finding, Level};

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
    pub accept_approvals: bool,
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
    /// These four need a base to compare with.
    pub proof: ProofLevel,
    pub proof_reason: String,
    pub tests: Option<Tests>,
    pub inherited: Vec<String>,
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
    let git = &workspace.git;
    let mut findings = of_gates(git, &report, &before, &tree, options.strict)?;
    let record = Record::read(git, base.as_ref().map(|base| &base.point))?;
    let names = config.gates.iter().map(|gate| gate.name.as_str());
    // Without a base, the latest commit is only known to be the task's while its branch is checked out.
    if let Some((task, gates)) = record.gates_beyond(names)
        && (base.is_some() || git.current_branch()? != Some(git.default_branch()?))
    {
        let message = format!(
            "task {task} had gates that this checkout lacks, so they have not run: {gates}. Commit its reconcile.yaml"
        );
        findings.push(Finding::new(
            Level::Warning,
            text::one_line(&message, 500),
            &[],
        ));
    }
    let mut audit = Audit {
        is_accepted: report.passed(),
        proof_reason: "only `--base` can establish it".to_owned(),
        ..Audit::default()
    };
    if let Some(base) = &base
        && report.is_complete()
    {
        let record = if options.accept_approvals {
            record
        } else {
            Record::default()
        };
        audit = base.audit(&evaluation, git, &config, &record, (&tree, &report))?;
    }
    findings.extend(findings::of_audit(
        &audit,
        options.strict,
        options.accept_approvals,
    ));
    let passed = audit.is_accepted && findings.iter().all(|finding| finding.level != Level::Error);
    Ok(Verification {
        proof: audit.proof,
        proof_reason: audit.proof_reason,
        tests: audit.tests,
        inherited: audit.inherited,
        passed,
        task: task.map(|task| task.name),
        tree,
        gates: report,
        findings,
    })
}

/// What is amiss with gates that turned the tree `before` into `after`.
fn of_gates(
    git: &Git,
    report: &Report,
    before: &TreeId,
    after: &TreeId,
    is_strict: bool,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let changes = git.changes(before, after)?;
    let files: Vec<String> = changes.into_iter().map(|change| change.path).collect();
    if !report.is_complete() {
        let message = format!("the gates still rewrite files after {MAX_PASSES} passes");
        findings.push(Finding::new(Level::Error, message, &files));
    } else if before != after {
        let message = "the gates rewrote files, so their results are for the new content";
        findings.push(Finding::new(Level::doubtful(is_strict), message, &files));
    }
    for result in report.0.iter().filter(|result| result.flaky) {
        findings.push(Finding::new(Level::Warning, result.flakiness(), &[]));
    }
    Ok(findings)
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
        let proof = match self.proof {
            ProofLevel::Unverified => String::new(),
            level => format!("; the change is {level}"),
        };
        format!(
            "{verdict}: {} passed, {failed} failed and {rest} did not run, on tree {}{proof}",
            text::count(passed, "gate"),
            text::short(&self.tree)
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
