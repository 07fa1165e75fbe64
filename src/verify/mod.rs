//! The gates on the current checkout and `judge`'s verdict on them, with no agent: for CI and hooks.
//!
//! A stored pass is reused only in a local run. In CI, or against a base, every gate runs again.
//!
//! It relies on `proof` alone for what the results mean.

pub mod actions;
mod base;
mod findings;
pub mod junit;

use serde::Serialize;

use crate::config::{Layers, ProofLevel, Spec};
use crate::error::{Doing, Error, Result};
use crate::gate::protect::rules::{Breach, breaches};
use crate::gate::{GateResult, GateStatus, MAX_PASSES, Report, Reuse, hazards};
use crate::git::{Git, TreeId, Workspace};
use crate::project::criteria::Criterion;
use crate::project::documents::Documents;
use crate::project::{Project, Task};
use crate::proof::trailers::{self, Record};
use crate::proof::{
    Approvals, Change, Depth, Experiment, Policy, Results, Runner, Site, Standing, Strength, Tests,
    judge,
};
use crate::text;
use base::Base;
pub use findings::{Level, Remark};

/// Where CI systems say which branch a detached checkout is of.
const BRANCH_VARIABLES: [&str; 4] = [
    "GITHUB_HEAD_REF",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
    "CI_COMMIT_BRANCH",
    "GITHUB_REF_NAME",
];

pub struct Options {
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
    pub findings: Vec<Remark>,
    /// The rest need a base to compare with.
    pub proof: ProofLevel,
    pub proof_reason: String,
    pub criteria: Vec<Standing>,
    pub mutants: Strength,
    pub tests: Option<Tests>,
    pub inherited: Vec<String>,
}

/// Verifies `workspace`, with the gates of `task` beside the project's.
pub fn verify(
    project: &Project,
    task: Option<Task>,
    workspace: &Workspace,
    options: &Options,
) -> Result<Verification> {
    let git = &workspace.git;
    let mut config = Layers::load(project)?.resolve_files(task.as_ref())?;
    let base = options
        .base
        .as_deref()
        .map(|name| Base::read(git, name, task.as_ref()))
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
    let scan = workspace.scan()?;
    let is_fresh = options.no_cache || base.is_some() || in_ci || scan.has_dirty_submodules();
    let reuse = if is_fresh {
        Reuse::Nothing
    } else {
        Reuse::Passes
    };
    let before = scan.tree.clone();
    let folder = tempfile::tempdir().doing("create a directory in", &std::env::temp_dir())?;
    let mut runner = Runner::new(project, git, &config, &workspace.evidence, reuse);
    runner.jobs = options.jobs;
    runner.scratch_folder = Some(folder.path());
    let in_checkout = Experiment::of_checkout(&config);
    let (report, tree) = match &scan.head {
        Some(head) if git.worktrees().is_sparse()? => {
            let report = runner.run(&Experiment {
                purpose: "running the gates on a full checkout, since this one is sparse"
                    .to_owned(),
                site: Site::Scratch,
                tree: before.clone(),
                parent: head.commit.clone(),
                ..in_checkout
            });
            runner.scratch().remove_idle(false)?;
            (report?, before.clone())
        }
        _ => {
            let (report, after) = runner.run_in(&in_checkout, workspace, scan)?;
            (report, after.tree)
        }
    };
    let mut findings = of_gates(git, &report, &before, &tree, options.strict)?;
    let record = Record::read(
        git,
        base.as_ref().map(|base| &base.point.commit),
        git.history().head()?,
    )?;
    let names = config.gates.iter().map(|gate| gate.name.as_str());
    // Without a base, the latest commit is only known to be the task's while its branch is checked out.
    if let Some((task, gates)) = record.gates_beyond(names)
        && (base.is_some() || git.branches().current()? != Some(git.branches().default()?))
    {
        let message = format!(
            "task {task} had gates that this checkout lacks, so they have not run: {gates}. Commit its reconcile.yaml"
        );
        findings.push(Remark::new(
            Level::Warning,
            text::one_line(&message, 500),
            &[],
        ));
    }
    let mut verdict = match base.filter(|_| report.is_complete()) {
        Some(base) => {
            let mut change = Change::read(git, &config, base.point, tree.clone())?;
            change.hazards = hazards::find(git, config.limits, &change.point.tree, &tree)?;
            change.criteria = criteria(project, task.as_ref(), &record)?;
            change.claims = record.claims.clone();
            let mut approvals = Approvals::default();
            if options.accept_approvals {
                approvals = record.approvals(git.trees().changes(&change.point.tree, &tree)?);
            }
            let verdict = runner.settle(Depth::Acceptance, change, &report, &approvals, |_| true);
            runner.scratch().remove_idle(false)?;
            verdict?
        }
        None => {
            let policy = Policy {
                config: &config,
                depth: Depth::Gates,
            };
            let results = Results {
                gates: report.clone(),
                ..Results::default()
            };
            let change = Change {
                forbidden: forbidden_since_fork(git, &tree)?,
                ..Change::default()
            };
            judge(policy, &change, &results, &Approvals::default())
        }
    };
    if options.base.is_none() {
        verdict.proof.why = "only `--base` can establish it".to_owned();
    }
    findings.extend(findings::of_verdict(&verdict, options.strict));
    if verdict.is_accepted {
        findings.extend(
            record
                .overclaimed(&verdict.criteria)
                .map(|it| Remark::new(Level::Error, it, &[])),
        );
    }
    if verdict.hold().is_some() {
        let trailers = trailers::approving(&verdict.unapproved).join("\n");
        let message = format!(
            "if this is intended, a person accepts it with a commit that has these trailers, which `verify --accept-approvals` then takes:\n{trailers}"
        );
        findings.push(Remark::new(Level::Notice, message, &[]));
    }
    let passed =
        verdict.is_accepted && findings.iter().all(|finding| finding.level != Level::Error);
    Ok(Verification {
        proof: verdict.proof.level,
        proof_reason: verdict.proof.why,
        criteria: verdict.criteria,
        mutants: verdict.strength.unwrap_or_default(),
        tests: verdict.tests,
        inherited: verdict.inherited,
        passed,
        task: task.map(|task| task.name),
        tree,
        gates: report,
        findings,
    })
}

/// With no base named, the rules of the specs hold for what the checkout adds to the default branch.
fn forbidden_since_fork(git: &Git, tree: &TreeId) -> Result<Vec<Breach>> {
    if Spec::all(&git.dir())?
        .iter()
        .all(|spec| spec.forbid.is_empty())
    {
        return Ok(Vec::new());
    }
    let Some(head) = git.history().head()? else {
        return Ok(Vec::new());
    };
    let base = git
        .branches()
        .default()
        .and_then(|name| git.branches().base_tip(&name))
        .ok()
        .flatten();
    let fork = base
        .map(|base| git.history().merge_base(&base, &head))
        .transpose()?
        .flatten();
    breaches(git, &git.trees().of(&fork.unwrap_or(head))?, tree)
}

/// Those of the task, if this checkout has it, and then any others that the commit names.
fn criteria(project: &Project, task: Option<&Task>, record: &Record) -> Result<Vec<Criterion>> {
    let mut criteria = task.map_or(Ok(Vec::new()), |task| {
        Documents::read(project, task)?.criteria(task)
    })?;
    for (recorded, _) in &record.criteria {
        match criteria.iter_mut().find(|it| it.key == recorded.key) {
            Some(own) => own.kind = recorded.kind,
            None => criteria.push(recorded.clone()),
        }
    }
    Ok(criteria)
}

/// What is amiss with gates that turned the tree `before` into `after`.
fn of_gates(
    git: &Git,
    report: &Report,
    before: &TreeId,
    after: &TreeId,
    is_strict: bool,
) -> Result<Vec<Remark>> {
    let mut findings = Vec::new();
    let changes = git.trees().changes(before, after)?;
    let files: Vec<String> = changes.into_iter().map(|change| change.path).collect();
    if !report.is_complete() {
        let message = format!("the gates still rewrite files after {MAX_PASSES} passes");
        findings.push(Remark::new(Level::Error, message, &files));
    } else if before != after {
        let message = "the gates rewrote files, so their results are for the new content";
        findings.push(Remark::new(Level::doubtful(is_strict), message, &files));
    }
    Ok(findings)
}

/// The task whose branch is checked out.
pub fn task_of_branch(project: &Project, git: &Git) -> Result<Option<Task>> {
    let from_ci = || {
        BRANCH_VARIABLES
            .iter()
            .filter_map(|name| std::env::var(name).ok())
            .find(|name| !name.is_empty())
    };
    let Some(branch) = git.branches().current()?.or_else(from_ci) else {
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
        GateStatus::Passed if gate.cached => match gate.age(jiff::Timestamp::now()) {
            Some(age) => format!("passed (stored {age})"),
            None => "passed (stored)".to_owned(),
        },
        GateStatus::Passed => "passed".to_owned(),
        GateStatus::Failed | GateStatus::Error => format!("failed, {}", gate.ending),
        GateStatus::Skipped => format!("skipped, {}", gate.ending),
        GateStatus::Pending => "no result".to_owned(),
    }
}
