//! The loop's gates on the current checkout, with no agent: for CI and hooks.

pub mod actions;
pub mod junit;

use serde::Serialize;

use crate::config::{Config, Gate, Layers};
use crate::error::{Error, Result};
use crate::gate::scratch::Scratch;
use crate::gate::{GateResult, GateStatus, MAX_PASSES, Report, Reuse, Runner, Store, protect};
use crate::git::{Git, Workspace};
use crate::process::Control;
use crate::project::{Project, Task};
use crate::{files, text};

/// Where CI systems say which branch a detached checkout is of.
const BRANCH_VARIABLES: [&str; 4] =
    ["GITHUB_HEAD_REF", "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME", "CI_COMMIT_BRANCH", "GITHUB_REF_NAME"];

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
    let task =
        options.task.as_ref().map_or_else(|| Ok(task_of_branch(project, &git)), |name| project.task(name).map(Some))?;
    let mut config = Layers::load(project)?.resolve_files(task.as_ref())?;
    let base = options.base.as_deref().map(|name| Base::read(&git, name, task.as_ref())).transpose()?;
    if let Some(base) = &base {
        base.add_to(&mut config);
    }
    if config.gates.is_empty() {
        return Err(Error::input("there are no gates, so nothing can be verified")
            .remedy("add them to .trellis/reconcile.yaml, as in `gates: [{name: test, run: make test}]`"));
    }
    let in_ci = std::env::var("CI").is_ok_and(|value| !["", "0", "false"].contains(&value.as_str()));
    let workspace = crate::reconcile::workspace_here(project, git, task.as_ref())?;
    let scan = workspace.scan()?;
    let is_fresh = options.no_cache || base.is_some() || in_ci || scan.has_dirty_submodules();
    let reuse = if is_fresh { Reuse::Nothing } else { Reuse::Passes };
    let before = scan.tree.clone();
    let store = Store { workspace: &workspace, gates: &config.gates, reuse };
    let settled = Runner { store, jobs: options.jobs, control, fails_regardless: &|_| Ok(false) }.settle(scan)?;
    let tree = settled.scan.tree.clone();

    let doubtful = if options.strict { Level::Error } else { Level::Warning };
    let mut findings = Vec::new();
    if tree != before || settled.is_unstable() {
        let files = workspace.git.changes(&before, &tree)?.into_iter().map(|change| change.path).collect();
        findings.push(match settled.is_unstable() {
            true => Finding {
                level: Level::Error,
                message: format!("the gates still rewrite files after {MAX_PASSES} passes"),
                files,
            },
            false => Finding {
                level: doubtful,
                message: "the gates rewrote files, so their results are for the new content".to_owned(),
                files,
            },
        });
    }
    if let Some(base) = base.as_ref().filter(|_| settled.report.passed()) {
        let folder = tempfile::tempdir().map_err(Error::environment)?;
        let path = folder.path().canonicalize().map_err(Error::environment)?.join("scratch-verify");
        let scratch = Scratch { project, git: &workspace.git, setup: &base.config.worktree, path, control };
        findings.extend(base.replay(&scratch, &config, &tree, options.jobs, doubtful)?);
        files::remove(&Workspace::evidence_dir(&project.runtime(), &scratch.path))?;
    }
    let passed = settled.report.passed() && findings.iter().all(|finding| finding.level != Level::Error);
    Ok(Verification { passed, task: task.map(|task| task.name), tree, gates: settled.report, findings })
}

fn task_of_branch(project: &Project, git: &Git) -> Option<Task> {
    let from_ci = || BRANCH_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).find(|name| !name.is_empty());
    let branch = git.current_branch().or_else(from_ci)?;
    project.task_dirs().iter().filter_map(|dir| Task::load(project, dir).ok()).find(|task| task.branch() == branch)
}

/// The revision that the change is held against, and the configuration that it has.
struct Base {
    /// Where the change forked from it.
    point: String,
    config: Config,
}

impl Base {
    fn read(git: &Git, name: &str, task: Option<&Task>) -> Result<Self> {
        let commit = git.commit_of(name).ok_or_else(|| {
            Error::input(format!("--base: `{name}` is no commit here"))
                .remedy("fetch it first; a shallow checkout has only its own branch")
        })?;
        let read = |path: &str| {
            let (shown, bytes) = (format!("{name}:{path}"), git.bytes_at(&commit, &format!("{}{path}", git.prefix)));
            bytes.map(|bytes| Ok((shown.clone(), files::decode(&bytes, &shown)?))).transpose()
        };
        let of_task = task.map(|task| read(&format!("{}/reconcile.yaml", task.path))).transpose()?.flatten();
        let config = Layers::read(read)?.resolve_with(of_task, None)?;
        // A shallow checkout may hold no common ancestor.
        Ok(Self { point: git.query(&["merge-base", &commit, "HEAD"]).unwrap_or(commit), config })
    }

    /// Adds the gates that the change has removed or altered, and takes what is protected from the base alone.
    fn add_to(&self, config: &mut Config) {
        let kept = |gate: &Gate| {
            config.gates.iter().find(|own| own.definition() == gate.definition()).map(|own| own.name.clone())
        };
        let rename = |name: &String| {
            let gate = self.config.gates.iter().find(|gate| gate.name == *name);
            gate.and_then(kept).unwrap_or_else(|| format!("{name} (base)"))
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
        config.protection = self.config.protection.clone();
    }

    fn replay(
        &self,
        scratch: &Scratch,
        config: &Config,
        tree: &str,
        jobs: usize,
        doubtful: Level,
    ) -> Result<Vec<Finding>> {
        let (workflows, tests): (Vec<_>, Vec<_>) = protect::touched(scratch.git, config, &self.point, tree)?
            .into_iter()
            .partition(|touched| touched.needs_approval);
        let finding = |level, message: &str, touched: &[protect::Touched]| Finding {
            level,
            message: message.to_owned(),
            files: touched.iter().map(|touched| touched.change.path.clone()).collect(),
        };
        let mut findings = Vec::new();
        if !workflows.is_empty() {
            findings.push(finding(Level::Warning, "CI workflows or trellis's configuration changed", &workflows));
        }
        if !tests.is_empty() {
            scratch.control.note("protected files changed; replaying the gates with them as the base has them");
            let report = scratch.run_gates(
                &protect::replay_commit(scratch.git, &self.point, tree, tests.iter())?,
                &config.gates,
                jobs,
            )?;
            findings.push(match report.passed() {
                true => {
                    finding(Level::Notice, "the gates also pass without the edits to these protected files", &tests)
                }
                false => finding(
                    doubtful,
                    &format!("without the edits to these protected files, {}", report.failure()),
                    &tests,
                ),
            });
        }
        Ok(findings)
    }
}

impl Verification {
    pub fn headline(&self) -> String {
        let count = |status| self.gates.with(status).count();
        let verdict = if self.passed { "Verified" } else { "Not verified" };
        let (passed, failed) = (count(GateStatus::Passed), count(GateStatus::Failed));
        let rest = self.gates.0.len() - passed - failed;
        format!(
            "{verdict}: {} passed, {failed} failed and {rest} did not run, on tree {}",
            text::count(passed, "gate"),
            text::short(&self.tree)
        )
    }
}

impl Finding {
    pub fn text(&self) -> String {
        format!("{}: {}", self.message, text::one_line(&self.files.join(", "), 1000))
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
