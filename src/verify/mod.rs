//! The gates on the current checkout and `judge`'s verdict on them, with no agent: for CI and hooks.
//!
//! A stored pass is reused only in a local run. In CI, or against a base, every gate runs again.
//!
//! It relies on `proof` alone for what the results mean.

pub mod actions;
mod findings;
pub mod junit;

use serde::Serialize;

use crate::change::{BranchPoint, Change};
use crate::config::{Config, Gate, Layers, ProofLevel, Spec};
use crate::error::{Doing, Error, Result};
use crate::git::{Git, Scan, TreeId, Workspace};
use crate::lab::{Experiment, GateResult, GateStatus, Lab, Order, Report, Reuse};
use crate::project::criteria::Criterion;
use crate::project::documents::Documents;
use crate::project::{Project, Task};
use crate::proof::{Circumstances, Depth, Evidence, Question, Unattended};
use crate::trailers::Record;
use crate::{files, inquiry, text};
pub use findings::{Level, Remark};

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
    pub strict: bool,
    pub accept_approvals: bool,
    pub no_cache: bool,
    pub jobs: usize,
}

/// What `verify` has found. Its fields are a promise to users.
#[derive(Serialize)]
pub struct Verification {
    pub passed: bool,
    pub task: Option<String>,
    pub tree: TreeId,
    pub findings: Vec<Remark>,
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
    let mut lab = Lab::new(project, git, &config, &workspace.evidence, reuse);
    lab.jobs = options.jobs;
    lab.scratch_folder = Some(folder.path());
    let (gates, tree) = run_gates(&lab, workspace, scan)?;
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
    let rewritten = git.trees().changes(&before, &tree)?.into_iter();
    let states = record
        .criteria
        .iter()
        .map(|(criterion, state)| (criterion.key.clone(), state.clone()));
    let mut circumstances = Circumstances {
        unattended: Some(Unattended {
            rewritten: rewritten.map(|file| file.path).collect(),
            is_strict: options.strict,
            recorded: states.collect(),
            missing_gates,
        }),
        ..Circumstances::of_files_alone(&change)
    };
    if depth == Depth::Delivery {
        circumstances.criteria = criteria(project, task.as_ref(), &record)?;
        circumstances.claims = record.claims.clone();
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
    let question = Question {
        config: &config,
        depth,
        change: &change,
        circumstances: &circumstances,
    };
    let verdict = inquiry::conclude(&lab, question, &gates, |_| true);
    if depth == Depth::Delivery {
        lab.scratch().remove_idle(false)?;
    }
    let mut verdict = verdict?;
    if options.base.is_none() {
        verdict.evidence.proof_reason = "only `--base` can establish it".to_owned();
    }
    Ok(Verification {
        passed: verdict.passes(options.strict),
        task: task.map(|task| task.name),
        tree,
        findings: findings::of_verdict(&verdict, options.strict),
        evidence: verdict.evidence,
    })
}

/// The results of the gates on all files of `workspace`, and the tree as they have left it.
fn run_gates(lab: &Lab, workspace: &Workspace, scan: Scan) -> Result<(Report, TreeId)> {
    let in_checkout = Order::in_checkout(lab.config);
    match &scan.head {
        Some(head) if workspace.git.worktrees().is_sparse()? => {
            let report = lab.run(&Order {
                experiment: Experiment::Fresh {
                    why: Some("this one is sparse".to_owned()),
                },
                tree: scan.tree.clone(),
                parent: head.commit.clone(),
                ..in_checkout
            });
            lab.scratch().remove_idle(false)?;
            Ok((report?, scan.tree))
        }
        _ => lab
            .run_in(&in_checkout, workspace, scan)
            .map(|(report, after)| (report, after.tree)),
    }
}

/// With no base named, the rules of the specs hold for what `tree` adds to the default branch. Where there are no rules,
/// there is no change to read.
fn point_for_rules(git: &Git, tree: &TreeId) -> Result<BranchPoint> {
    let has_rules = Spec::all(&git.dir())?
        .iter()
        .any(|spec| !spec.forbid.is_empty());
    let head = if has_rules {
        git.history().head()?
    } else {
        None
    };
    let Some(head) = head else {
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
    /// The last line of its output.
    pub fn headline(&self) -> String {
        let count = |status| self.evidence.gates.with(status).count();
        let verdict = if self.passed {
            "Verified"
        } else {
            "Not verified"
        };
        let passed = count(GateStatus::Passed);
        let failed = count(GateStatus::Failed);
        let rest = self.evidence.gates.0.len() - passed - failed;
        let proof = match self.evidence.proof {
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

/// The revision that the change is held against, and the configuration that it has.
pub struct Base {
    /// Where the change forked from it.
    pub point: BranchPoint,
    pub config: Config,
}

impl Base {
    pub fn read(git: &Git, name: &str, task: Option<&Task>) -> Result<Self> {
        let commit = git.history().commit_of(name)?.ok_or_else(|| {
            Error::input(format!("--base: `{name}` is no commit here"))
                .remedy("fetch it first; a shallow checkout has only its own branch")
        })?;
        let tree = git.trees().of(&commit)?;
        let read = |path: &str| {
            let Some(bytes) = git
                .trees()
                .bytes_at(&tree, &format!("{}{path}", git.prefix))?
            else {
                return Ok(None);
            };
            let shown = format!("{name}:{path}");
            let text = files::decode(&bytes, &shown)?;
            Ok(Some((shown, text)))
        };
        let of_task = task
            .map(|task| read(&format!("{}/reconcile.yaml", task.path)))
            .transpose()?
            .flatten();
        let config = Layers::read(read)?.resolve_text(of_task)?;
        let fork = match git.history().head()? {
            Some(head) => git.history().merge_base(&commit, &head)?,
            None => None,
        };
        // A shallow checkout may hold no common ancestor.
        Ok(Self {
            point: BranchPoint::at(git, fork.unwrap_or(commit))?,
            config,
        })
    }

    /// Adds the gates that the change has removed or altered, and takes what is protected or demanded from the base alone.
    pub fn add_to(&self, config: &mut Config) {
        let kept = |gate: &Gate| {
            config
                .gates
                .iter()
                .find(|own| own.definition() == gate.definition())
                .map(|own| own.name.clone())
        };
        let rename = |name: &String| {
            let gate = self.config.gates.iter().find(|gate| gate.name == *name);
            gate.and_then(kept)
                .unwrap_or_else(|| format!("{name} (base)"))
        };
        let lost = self.config.gates.iter().filter(|gate| kept(gate).is_none());
        let mut lost: Vec<Gate> = lost
            .map(|gate| Gate {
                name: rename(&gate.name),
                needs: gate.needs.iter().map(rename).collect(),
                ..gate.clone()
            })
            .collect();
        // One after another, since two versions of one gate would write the same files.
        let mut earlier: Vec<String> = config.gates.iter().map(|gate| gate.name.clone()).collect();
        for gate in &mut lost {
            while earlier.contains(&gate.name) {
                gate.name.push('+');
            }
            gate.after.clone_from(&earlier);
            earlier.push(gate.name.clone());
        }
        config.gates.extend(lost);
        config.demand_as(&self.config);
    }
}
