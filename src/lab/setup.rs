//! Fits out a worktree so that gates can run in it. What that creates is no part of any change.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::isolation::Isolation;
use super::result::{GateResult, GateStatus};
use crate::change::artifacts::{is_dependency_manifest, is_install_record};
use crate::config::WorktreeSetup;
use crate::error::{Doing, Error, Result};
use crate::git::{Git, Scan, TreeId, Workspace};
use crate::process::{Control, Footprint, Job, secrets};
use crate::project::{Project, SPEC};
use crate::sandbox::Sandbox;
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
        if self.commands != setup.digest() {
            return Ok(false);
        }
        if self.tree == *tree || setup.post_create.is_empty() {
            return Ok(true);
        }
        if !git.trees().has(&self.tree)? {
            return Ok(false);
        }
        Ok(!git
            .trees()
            .changes(&self.tree, tree)?
            .iter()
            .any(|change| is_dependency_manifest(&change.path)))
    }
}

/// Brings in the `local` paths from the user's checkout.
pub fn copy_local_files(
    project: &Project,
    local: &[String],
    workspace: &Workspace,
    control: &Control,
) -> Result<()> {
    let dir = workspace.git.dir();
    for name in local.iter().filter(|name| *name != SPEC) {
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

/// Runs the user's `post-checkout` hook, which may make files that the gates need.
pub fn run_checkout_hook(
    project: &Project,
    setup: &WorktreeSetup,
    workspace: &Workspace,
    control: &Control,
) -> Result<()> {
    let git = &workspace.git;
    if !git.hooks().has("post-checkout")? {
        return Ok(());
    }
    let before = workspace.scan()?;
    let head = before.head.clone().unwrap_or_default().commit;
    let hooks = Sandbox::around(&setup.sandbox, project, git, control)?.hooks(std::iter::empty())?;
    let (refused, scan) =
        workspace.with_by_products(|| hooks.git.hooks().run_post_checkout(&head))?;
    hooks.check()?;
    if let Err(refusal) = refused {
        control.warn(format!(
            "the post-checkout hook failed: {}",
            hooks.complaint(&refusal)
        ));
    }
    let mut ran = Ran {
        scan,
        rewrote_code: false,
        peak: Footprint::default(),
        failure: None,
    };
    leave_out_rewrites(workspace, &before.tree, &mut ran)
}

/// How `post_create` has left a workspace.
pub struct Ran {
    pub scan: Scan,
    /// It has written to tracked files that may be made from the code.
    pub rewrote_code: bool,
    pub peak: Footprint,
    /// The first command that failed.
    pub failure: Option<Box<GateResult>>,
}

/// Runs `post_create` on the workspace that `scan` shows.
///
/// In a repeat, a command may fail only because its work is done, as `mkdir` does, so the later ones run all the same.
pub fn run_commands(
    project: &Project,
    setup: &WorktreeSetup,
    workspace: &Workspace,
    scan: Scan,
    is_repeat: bool,
    control: &Control,
) -> Result<Ran> {
    let before = scan.tree.clone();
    let mut ran = Ran {
        scan,
        rewrote_code: false,
        peak: Footprint::default(),
        failure: None,
    };
    let hooks = workspace.git.hooks().save()?;
    let stand_in = stand_in_for_git(&workspace.git)?;
    for (command, number) in setup.post_create.iter().zip(1..) {
        control.note(format!("post_create: {}", text::one_line(command, 100)));
        let log = workspace.evidence.join(format!("post-create-{number}.log"));
        let mut job = Job::shell(command, &workspace.git.dir(), TIMEOUT);
        Isolation::of(project, workspace)?.apply(&mut job);
        job.stamp = Some(workspace.gate_stamp());
        job.bounds = Some(setup.bounds);
        let mut sandbox = Sandbox::around(&setup.sandbox, project, &workspace.git, control)?;
        let path = job.variable("PATH").unwrap_or_default();
        job.set(
            "PATH",
            [stand_in.join("bin").into(), path].join(":".as_ref()),
        );
        sandbox.open(&stand_in.join("git"));
        sandbox.confine(&mut job)?;
        let ended = workspace.with_by_products(|| job.run(&log, control));
        for name in hooks.restore(&workspace.git)? {
            control.note(format!(
                "post_create pointed git's {name} at this worktree; it is put back as it was"
            ));
        }
        let (finished, after) = ended?;
        ran.scan = after;
        ran.peak = ran.peak.max(finished.peak);
        if finished.exit.ok() {
            continue;
        }
        let mut output = text::last_lines(&finished.output(), 2000).to_owned();
        if let Some(refused) = sandbox.refused_write(&finished.output()) {
            output += &format!("\n{refused}");
        }
        ran.failure.get_or_insert(Box::new(GateResult {
            name: "post_create".to_owned(),
            command: secrets::redact(command),
            status: GateStatus::Error,
            ending: finished.exit.to_string(),
            output,
            log: log.to_string_lossy().into_owned(),
            setup_failed: true,
            ..GateResult::default()
        }));
        if !is_repeat {
            break;
        }
    }
    if ran.scan.tree != before {
        leave_out_rewrites(workspace, &before, &mut ran)?;
    }
    Ok(ran)
}

/// Makes a folder with `bin/git`, which keeps set-up's `git config` and hook installers away from the user's repository.
fn stand_in_for_git(git: &Git) -> Result<PathBuf> {
    let folder = git.git_dir.join("trellis-setup");
    files::remove(&folder)?;
    for part in ["git/objects", "git/refs", "git/hooks"] {
        files::create_dir(&folder.join(part))?;
    }
    files::write_log(&folder.join("git/HEAD"), "ref: refs/heads/main\n")?;
    files::copy(&git.common_dir.join("config"), &folder.join("git/config"))?;
    let program = which::which("git").map_err(Error::environment)?;
    files::write_log(&folder.join("program.txt"), &program.to_string_lossy())?;
    let script = folder.join("bin/git");
    files::write_log(&script, crate::manifests::text("sandbox/git.sh")?)?;
    std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).doing("write", &script)?;
    Ok(folder)
}

/// What set-up does to the branch point is no part of the change. What it makes of the change, such as a lockfile, is.
fn leave_out_rewrites(workspace: &Workspace, before: &TreeId, ran: &mut Ran) -> Result<()> {
    let git = &workspace.git;
    let Some(point) = &workspace.point else {
        return Ok(());
    };
    let own = git.trees().changes(point, before)?;
    let mut paths = Vec::new();
    for change in git.trees().changes(before, &ran.scan.tree)? {
        let is_installed = is_install_record(&change.path);
        ran.rewrote_code |= !is_installed && !is_dependency_manifest(&change.path);
        let is_own = own.iter().any(|edit| edit.path == change.path);
        if own.is_empty() || (is_installed && !is_own) {
            paths.push(change.path);
        }
    }
    ran.scan = workspace.leave_out(&paths)?;
    Ok(())
}

/// What a person is told of a set-up that has failed.
pub fn error(failure: &GateResult) -> Error {
    Error::environment(format!(
        "{}\n{}",
        failure.failure(),
        text::indent(&failure.output, "    ")
    ))
    .remedy("mend the command or the machine, then run the same command")
}

/// What a worktree of `tree` gets from the user's checkout `git`: whatever `copy` names and `tree` does not hold, and
/// git-ignored hooks. These may hold secrets and are never committed.
pub fn local_paths(git: &Git, setup: &WorktreeSetup, tree: &TreeId) -> Result<Vec<String>> {
    let mut local = Vec::new();
    let mut wanted = setup.copy.clone();
    let hooks = git.hooks().folder()?;
    if let Ok(hooks) = hooks.strip_prefix(git.dir())
        && !hooks.starts_with(".git")
        && git.dir().join(hooks).is_dir()
        && git
            .query(&[
                "check-ignore",
                "-q",
                "--",
                &format!("{}{}/pre-commit", git.prefix, hooks.display()),
            ])?
            .is_some()
    {
        wanted.push(hooks.to_string_lossy().into_owned());
    }
    while let Some(name) = wanted.pop() {
        let source = git.dir().join(&name);
        if git.trees().object_at(tree, &name)?.is_none() {
            local.push(name);
        } else if source.is_dir() && !source.is_symlink() && !source.join(".git").exists() {
            let entries = files::list(&source).into_iter();
            wanted.extend(entries.map(|entry| format!("{name}/{}", files::name(&entry))));
        }
    }
    local.sort();
    local.dedup();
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
        files::write(&folder.join(".gitignore"), "*\n").map_err(|error| match error.remedy {
            Some(_)
                if !error.message.contains("denied") && !error.message.contains("Read-only") =>
            {
                error
            }
            _ => error.remedy(
                "set `worktree_dir` in .trellis/worktree.yaml to a folder that can be written",
            ),
        })?;
    }
    folder.canonicalize().doing("open", &folder)
}
