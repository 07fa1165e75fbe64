//! The gates on the current checkout and `judge`'s verdict on them, with no agent: for CI and hooks.
//!
//! A stored pass is reused only in a local run. In CI, or against a base, every gate runs again.
//!
//! The change may be a stranger's. So all that it is held to comes from the `base`, or where that has no configuration,
//! from what `guest` guesses. Its `pull_request` gives the requirement and the approvals, and gets the `comment`.
//!
//! It relies on `proof` alone for what the results mean.

pub mod actions;
mod base;
mod comment;
mod findings;
mod guest;
pub mod junit;
mod pull_request;

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::change::{BranchPoint, Change};
use crate::config::{Config, Layers, ProofLevel, Role, Spec};
use crate::error::{Doing, Error, Result};
use crate::git::{Git, Scan, TreeId, Workspace};
use crate::lab::{Experiment, GateResult, GateStatus, Lab, Order, Report, Reuse};
use crate::project::criteria::Criterion;
use crate::project::documents::Documents;
use crate::project::{Project, Task};
use crate::proof::{Circumstances, Depth, Evidence, Kind, Question, Reply, Unattended, UnfitGates};
use crate::trailers::Record;
use crate::{files, inquiry, text};
use base::Base;
pub use findings::{Level, Remark};
use pull_request::{PullRequest, Stated};

/// Where CI systems say which branch a detached checkout is of.
const BRANCH_VARIABLES: [&str; 4] = [
    "GITHUB_HEAD_REF",
    "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME",
    "CI_COMMIT_BRANCH",
    "GITHUB_REF_NAME",
];

/// The flags of `trellis verify`.
pub struct Options {
    pub base: Option<String>,
    pub requirement: Option<PathBuf>,
    pub strict: bool,
    pub accept_approvals: bool,
    pub no_cache: bool,
    pub cache: Option<PathBuf>,
    pub comments: bool,
    pub jobs: usize,
}

/// What `verify` has found. Its fields are a promise to users.
#[derive(Serialize)]
pub struct Verification {
    pub passed: bool,
    pub task: Option<String>,
    pub tree: TreeId,
    pub findings: Vec<Remark>,
    /// The reviewers whose approval has let through what was held.
    pub approved_by: Vec<String>,
    /// A sentence for each guessed gate that was of no use.
    #[serde(skip)]
    left_out: Vec<String>,
    /// Beside the gates' results, it needs a base to compare with.
    #[serde(flatten)]
    pub evidence: Evidence,
}

/// Verifies `workspace`, with the gates of `task` beside the project's.
pub fn verify(
    project: &Project,
    task: Option<Task>,
    workspace: &Workspace,
    options: &Options,
) -> Result<Verification> {
    let git = &workspace.git;
    let own = Layers::load(project)?.resolve_files(task.as_ref())?;
    let base = options
        .base
        .as_deref()
        .map(|name| Base::read(git, name, task.as_ref(), &own))
        .transpose()?;
    let (mut config, guess) = configuration(project, git, own, base.as_ref())?;
    let pull_request = base
        .as_ref()
        .map(|base| PullRequest::find(git, &base.config, options.comments))
        .transpose()?
        .flatten();
    if options.comments {
        let mut policy = config.sandbox.clone();
        policy.guard_token();
        config.confine_as(&policy);
    }
    let stated = Stated::read(options.requirement.as_deref(), pull_request.as_ref())?;
    let scan = workspace.scan()?;
    let is_fresh = options.no_cache
        || base.is_some()
        || pull_request::is_in_ci()
        || scan.has_dirty_submodules();
    let before = scan.tree.clone();
    let folder = tempfile::tempdir().doing("create a directory in", &std::env::temp_dir())?;
    let cache = options
        .cache
        .as_deref()
        .map(|cache| outside(git, cache))
        .transpose()?;
    let reuse = if is_fresh {
        Reuse::Nothing
    } else {
        Reuse::Passes
    };
    let mut lab = Lab::new(project, git, &config, &workspace.evidence, reuse);
    (lab.jobs, lab.scratch_folder, lab.trusted_baselines) =
        (options.jobs, Some(folder.path()), cache.as_deref());
    let _scratch = Tidy(&lab);
    let (mut gates, tree) = run_gates(&lab, project, workspace, scan)?;
    let (mut config, mut unfit) = (config.clone(), UnfitGates::default());
    if let Some(base) = base
        .as_ref()
        .filter(|base| guess.is_some() && !base.config.gates.is_empty())
    {
        unfit = guest::leave_out_unfit(&lab, &base.point, &mut config, &mut gates)?;
    }
    let lab = lab.with(&config);
    let record = Record::read(
        git,
        base.as_ref().map(|base| &base.point.commit),
        git.history().head()?,
    )?;
    // Without a base, the latest commit is only known to be the task's while its branch is checked out.
    let mut missing_gates = record.gates_beyond(config.gates.iter().map(|gate| gate.name.as_str()));
    if missing_gates.is_some()
        && base.is_none()
        && git.branches().current()? == Some(git.branches().default()?)
    {
        missing_gates = None;
    }
    let (depth, point) = match base.filter(|_| gates.is_complete()) {
        Some(base) => (Depth::Delivery, base.point),
        None => (Depth::Gates, point_for_rules(git, &tree)?),
    };
    let change = Change::read(git, &config, point, tree.clone())?;
    let rewritten = git.trees().changed_paths(&before, &tree)?;
    let states = record
        .criteria
        .iter()
        .map(|(criterion, state)| (criterion.key.clone(), state.clone()));
    let mut circumstances = Circumstances {
        unattended: Some(Unattended {
            rewritten,
            is_strict: options.strict,
            recorded: states.collect(),
            missing_gates,
        }),
        ..Circumstances::of_files_alone(&change)
    };
    let mut said = Reply::default();
    if depth == Depth::Delivery {
        circumstances.criteria = criteria(project, task.as_ref(), &record)?;
        circumstances.claims = record.claims.clone();
        if options.requirement.is_some() || circumstances.criteria.is_empty() {
            let messages = git.history().messages(&change.point.commit, "HEAD")?;
            said = Reply::read(
                &format!("{messages}\n\n{}", stated.text),
                &stated.criteria,
                Role::Implement,
            );
            circumstances.criteria = stated.criteria;
            circumstances.claims.add(said.claims.clone());
        }
        circumstances.only_tested = inquiry::only_tested(
            git,
            &config,
            &change,
            &circumstances.criteria,
            &record.claims,
        )?;
        if options.accept_approvals {
            circumstances.approvals =
                record.approvals(git.trees().changes(&change.point.tree, &tree)?);
        }
    }
    let conclude = |circumstances: &Circumstances| {
        let question = Question {
            config: &config,
            depth,
            change: &change,
            circumstances,
        };
        inquiry::conclude(&lab, question, &gates, |_| true)
    };
    let mut verdict = conclude(&circumstances)?;
    // An excuse names a line, and only the runs tell what there is to excuse on it.
    said.excuse(&verdict.evidence.excusable(), Role::Implement);
    if !said.claims.excuses.is_empty() {
        circumstances.claims.add(said.claims);
        verdict = conclude(&circumstances)?;
    }
    let mut approved_by = Vec::new();
    if let Some(pull_request) = pull_request.as_ref().filter(|_| verdict.hold().is_some()) {
        approved_by = pull_request.approvers(&change)?;
    }
    if !approved_by.is_empty() {
        circumstances.approvals.add(verdict.unapproved);
        verdict = conclude(&circumstances)?;
    }
    if options.base.is_none() {
        verdict.evidence.proof_reason = "only `--base` can establish it".to_owned();
    }
    let left_out = unfit.sentences();
    let mut findings = findings::of_verdict(&verdict, options);
    let mut remark = |level, message: &str| findings.push(Remark::new(Kind::Gate, level, message));
    for note in left_out.iter().chain(guess.iter().flatten()) {
        remark(Level::Notice, note);
    }
    for number in &stated.unread {
        let message = format!("the criteria of issue {number} are not read");
        remark(Level::Warning, &message);
    }
    let is_unseen = unfit.may_leave_code_unseen(&verdict.evidence);
    if is_unseen {
        remark(
            Level::Error,
            "no gate that works here loads the changed code",
        );
    }
    let verification = Verification {
        passed: verdict.passes(options.strict) && !is_unseen,
        task: task.map(|task| task.name),
        tree,
        findings,
        approved_by,
        evidence: verdict.evidence,
        left_out,
    };
    if let Some(pull_request) = pull_request.filter(|_| options.comments) {
        pull_request.comment(&change, &verification)?;
    }
    Ok(verification)
}

/// What the checkout is held to. If its gates had to be guessed, also returns what was not read for that.
fn configuration(
    project: &Project,
    git: &Git,
    mut config: Config,
    base: Option<&Base>,
) -> Result<(Config, Option<Vec<String>>)> {
    let mut unread = None;
    match base {
        Some(base) => {
            base.add_to(&mut config);
            unread.clone_from(&base.unread);
        }
        None if project.is_visited()
            && let Some(head) = git.history().head()? =>
        {
            let guess = guest::guess(git, &head, false)?;
            (config, unread) = (guess.config, Some(guess.unread));
        }
        None => {}
    }
    if config.gates.is_empty() {
        let remedy =
            "add them to .trellis/reconcile.yaml, as in `gates: [{name: test, run: make test}]`";
        unread
            .iter()
            .flatten()
            .for_each(|note| git.control().note(note));
        return Err(Error::input("there are no gates, so nothing can be verified").remedy(remedy));
    }
    Ok((config, unread))
}

/// `cache` as a folder that neither the change nor its gates can have written to.
fn outside(git: &Git, cache: &Path) -> Result<PathBuf> {
    files::create_dir(cache)?;
    let cache = cache.canonicalize().doing("open", cache)?;
    if cache.starts_with(&git.top) && !cache.starts_with(&git.common_dir) {
        return Err(Error::input(
            "--cache: the folder is in the checkout, where the change could fill it",
        )
        .remedy("name one outside"));
    }
    Ok(cache)
}

/// Removes the scratch worktrees of a lab, however the command ends.
struct Tidy<'a>(&'a Lab<'a>);

impl Drop for Tidy<'_> {
    fn drop(&mut self) {
        if self
            .0
            .scratch_folder
            .is_some_and(|folder| !files::list(folder).is_empty())
        {
            // Git prunes what is left of one by itself.
            let _ = self.0.scratch().remove_idle(false);
        }
    }
}

/// The results of the gates on all files of `workspace`, and the tree as they have left it.
fn run_gates(
    lab: &Lab,
    project: &Project,
    workspace: &Workspace,
    scan: Scan,
) -> Result<(Report, TreeId)> {
    let (git, in_checkout) = (&workspace.git, Order::in_checkout(lab.config));
    let (tree, head) = (scan.tree.clone(), scan.head.clone());
    let why = if head.is_some() && git.worktrees().is_sparse()? {
        "this one is sparse"
    } else if head.is_some() && project.is_visited() {
        "nothing is to be written in this one"
    } else {
        let is_ours = |entry: &PathBuf| entry.iter().any(|part| part == ".trellis");
        let lacks_set_up = head.is_some()
            && !lab.config.worktree.post_create.is_empty()
            && git.index().untracked_entries()?.iter().all(is_ours);
        let (report, after) = lab.run_in(&in_checkout, workspace, scan)?;
        if report.passed() || !lacks_set_up || after.tree != tree {
            return Ok((report, after.tree));
        }
        "this one has not been set up"
    };
    let report = lab.run(&Order {
        experiment: Experiment::Fresh {
            why: Some(why.to_owned()),
        },
        tree: tree.clone(),
        parent: head.unwrap_or_default().commit,
        ..in_checkout
    })?;
    Ok((report, tree))
}

/// With no base named, the rules of the specs hold for what `tree` adds to the default branch. Where there are no rules,
/// there is no change to read.
fn point_for_rules(git: &Git, tree: &TreeId) -> Result<BranchPoint> {
    let has_rules = Spec::all(&git.dir())?
        .iter()
        .any(|spec| !spec.forbid.is_empty());
    let head = has_rules.then(|| git.history().head()).transpose()?;
    let Some(head) = head.flatten() else {
        return Ok(BranchPoint::of_no_change(tree));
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
    BranchPoint::at(git, fork.unwrap_or(head))
}

/// Those of the task, if this checkout has it, and then any others that the commit names.
fn criteria(project: &Project, task: Option<&Task>, record: &Record) -> Result<Vec<Criterion>> {
    let mut criteria = task.map_or(Ok(Vec::new()), |task| {
        Documents::read(project, task)?.criteria(task)
    })?;
    for (recorded, _) in &record.criteria {
        match criteria
            .iter_mut()
            .find(|criterion| criterion.key == recorded.key)
        {
            Some(own) => own.kind = recorded.kind,
            None => criteria.push(recorded.clone()),
        }
    }
    Ok(criteria)
}

/// The task whose branch is checked out.
pub fn task_of_branch(project: &Project, git: &Git) -> Result<Option<Task>> {
    let from_ci = || {
        BRANCH_VARIABLES
            .into_iter()
            .find_map(pull_request::variable)
    };
    let Some(branch) = git.branches().current()?.or_else(from_ci) else {
        return Ok(None);
    };
    let dirs = project.task_dirs();
    let mut tasks = dirs.iter().filter_map(|dir| Task::load(project, dir).ok());
    Ok(tasks.find(|task| task.branch() == branch))
}

impl Verification {
    fn verdict(&self) -> &'static str {
        if self.passed {
            "Verified"
        } else {
            "Not verified"
        }
    }

    /// The last line of its output.
    pub fn headline(&self) -> String {
        let count = |status| self.evidence.gates.with(status).count();
        let verdict = self.verdict();
        let passed = count(GateStatus::Passed);
        let failed = count(GateStatus::Failed);
        let rest = self.evidence.gates.0.len() - passed - failed;
        let rest = rest + self.left_out.len();
        let inherited = if self.passed && failed > 0 {
            " as on the base"
        } else {
            ""
        };
        let proof = match self.evidence.proof {
            ProofLevel::Unverified => String::new(),
            level => format!("; the change is {level}"),
        };
        format!(
            "{verdict}: {} passed, {failed} failed{inherited} and {rest} did not run, on tree {}{proof}",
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
