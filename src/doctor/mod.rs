//! Checks whether this machine and project are ready for a task.
//!
//! It relies on each capability's own probe, and on `proof` for a baseline.

mod agents;
mod check;
mod gates;
mod wsl;

use std::path::Path;

use crate::config::{Config, LandWhen, Layers, SandboxMode};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::lab::setup::worktrees_folder;
use crate::process::Control;
use crate::project::Project;
use crate::{sandbox, text};
pub use check::{Check, Health};
use check::{check, fine, warning};

/// `git merge-tree --write-tree` came with this one.
const OLDEST_GIT: (u32, u32) = (2, 38);

#[derive(Default)]
pub struct Options {
    /// Run set-up and the gates, and start each agent.
    pub tries: bool,
    /// The files that `init` has just written, if it is that which asks.
    pub new_files: Option<Vec<String>>,
}

pub fn examine(start: &Path, options: &Options, control: &Control) -> Vec<Check> {
    let git =
        match Git::open(&Project::find(start).map_or(start.to_owned(), |project| project.root)) {
            Ok(git) => git,
            Err(error) => return vec![check("git", Err(error))],
        };
    let mut checks = vec![
        check("git", git_version(&git)),
        check("identity", identity(&git)),
        check("base", base(&git)),
    ];
    checks.extend(wsl::examine(&git));
    let opened = Project::open(start)
        .and_then(|project| Ok((Layers::load(&project)?.resolve(None)?, project)));
    let (config, project) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            checks.push(check("configuration", Err(error)));
            return checks;
        }
    };
    let phases = Vec::from_iter(config.phases.iter().map(|phase| &*phase.name)).join(", ");
    let folder = worktrees_folder(&project, &git, &config.worktree);
    let folder = folder.and_then(|folder| fine(folder.to_string_lossy()));
    checks.extend([
        check("configuration", fine(format!("phases: {phases}"))),
        check("worktrees", folder),
        check("sandbox", sandbox_health(&project, &git, &config, control)),
    ]);
    checks.extend(agents::examine(&project, &git, &config, options, control));
    let forge = forge_health(&git, &config, control).transpose();
    checks.extend(forge.map(|found| check("forge", found)));
    let landing = landing_health(&git, &config).transpose();
    checks.extend(landing.map(|found| check("land", found)));
    if config.gates.is_empty() {
        let advice = "none, so results will be unverified; add `gates` to .trellis/reconcile.yaml";
        checks.push(check("gates", warning(advice)));
        return checks;
    }
    if options.tries {
        let new_files = options.new_files.as_deref().unwrap_or_default();
        let tried = gates::run(&project, &git, &config, new_files, control);
        checks.extend(tried.unwrap_or_else(|error| vec![check("gates", Err(error))]));
    } else {
        checks.extend(gates::look(&git, &config));
    }
    checks.extend(gates::suggestions(&config));
    checks
}

fn sandbox_health(
    project: &Project,
    git: &Git,
    config: &Config,
    control: &Control,
) -> Result<(Health, String)> {
    if config.sandbox.mode == SandboxMode::Off {
        return warning("off, so agents and gates can write wherever you can");
    }
    let confined = "agents and gates are confined";
    let kind = sandbox::available().map_err(|why| sandbox::unavailable(&why))?;
    let job = crate::process::Job::new(Vec::new(), &project.root, Default::default());
    sandbox::Sandbox::around(&config.sandbox, project, git, control)?.try_out(&job, control)?;
    match kind {
        sandbox::Kind::Landlock => fine(format!(
            "{confined} by Landlock. For a tighter sandbox, {}",
            sandbox::REMEDY
        )),
        _ => fine(confined),
    }
}

/// `None` unless `watch` is to land tasks and cannot.
fn landing_health(git: &Git, config: &Config) -> Result<Option<(Health, String)>> {
    let base = git.branches().default()?;
    let has_remote = config.push && git.with_remotes(config).remotes().chosen()?.is_some();
    let is_stuck = config.land.when != LandWhen::Manual
        && !has_remote
        && git.worktrees().checkout_of(&base)?.is_some();
    let why = format!(
        "`watch` lands nothing, since there is no remote and {base} is checked out; switch to another branch, or run `trellis land`"
    );
    Ok(is_stuck.then_some((Health::Warning, why)))
}

/// `None` if no forge is in use.
fn forge_health(git: &Git, config: &Config, control: &Control) -> Result<Option<(Health, String)>> {
    let git = git.with_remotes(config);
    if !config.push {
        return Ok(None);
    }
    let Some(forge) = crate::forge::connect_once(&git, config, control)? else {
        return Ok(None);
    };
    Ok(Some(match &forge.shortcomings()?[..] {
        [] => (Health::Ok, "the token works".to_owned()),
        shortcomings => (Health::Warning, shortcomings.join("; ")),
    }))
}

fn git_version(git: &Git) -> Result<(Health, String)> {
    let (version, number) = git.version()?;
    if number < OLDEST_GIT {
        return Err(Error::environment(version).remedy(format!(
            "install git {}.{} or newer",
            OLDEST_GIT.0, OLDEST_GIT.1
        )));
    }
    fine(version)
}

fn identity(git: &Git) -> Result<(Health, String)> {
    let author = git.try_run(&["var", "GIT_AUTHOR_IDENT"])?.map_err(|_| {
        Error::environment("git does not know who commits")
            .remedy("set user.name and user.email with `git config`")
    })?;
    fine(author.split_inclusive('>').next().unwrap_or_default())
}

fn base(git: &Git) -> Result<(Health, String)> {
    let branch = git.branches().default()?;
    let tip = git.branches().base_tip(&branch)?.ok_or_else(|| {
        Error::environment(format!("{branch} has no commits")).remedy("make a first commit")
    })?;
    fine(format!("{branch} at {}", text::short(&tip)))
}
