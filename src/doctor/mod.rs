//! Checks whether this machine and project are ready for a task, without spending an agent's time.
//!
//! It relies on each capability's own probe, and on `proof` for a baseline.

mod check;
mod gates;

use std::path::Path;
use std::time::Duration;

use crate::config::{Agent, Backend, Config, LandWhen, Layers, SandboxMode};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::lab::setup::worktrees_folder;
use crate::process::{Control, Job};
use crate::project::Project;
use crate::{agent, sandbox, text};
use check::check;
pub use check::{Check, Health};

/// `git merge-tree --write-tree` came with this one.
const OLDEST_GIT: (u32, u32) = (2, 38);

pub fn examine(start: &Path, runs_gates: bool, control: &Control) -> Vec<Check> {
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
    let opened = Project::open(start)
        .and_then(|project| Ok((Layers::load(&project)?.resolve(None)?, project)));
    let (config, project) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            return checks
                .into_iter()
                .chain([check("configuration", Err(error))])
                .collect();
        }
    };
    let phases: Vec<&str> = config.phases.iter().map(|phase| &*phase.name).collect();
    checks.push(check(
        "configuration",
        Ok((Health::Ok, format!("phases: {}", phases.join(", ")))),
    ));
    let folder = worktrees_folder(&project, &git, &config.worktree);
    checks.push(check(
        "worktrees",
        folder.map(|folder| (Health::Ok, folder.display().to_string())),
    ));
    checks.push(check(
        "sandbox",
        sandbox_health(&project, &git, &config, control),
    ));
    checks.extend(agents_in_use(&config).map(|agent| {
        check(
            &format!("agent {}", agent.name),
            agent_health(&project, &config, agent, control),
        )
    }));
    checks.extend(
        forge_health(&git, &config, control)
            .transpose()
            .map(|found| check("forge", found)),
    );
    checks.extend(
        landing_health(&git, &config)
            .transpose()
            .map(|health| check("land", health)),
    );
    if config.gates.is_empty() {
        let advice = "none, so results will be unverified; add `gates` to .trellis/reconcile.yaml";
        checks.push(check("gates", Ok((Health::Warning, advice.to_owned()))));
        return checks;
    }
    if runs_gates {
        checks.extend(
            gates::run(&project, &git, &config, control)
                .unwrap_or_else(|error| vec![check("gates", Err(error))]),
        );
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
    let mode = config.sandbox.mode;
    if mode == SandboxMode::Off {
        return Ok((
            Health::Warning,
            "off, so agents and gates can write wherever you can".to_owned(),
        ));
    }
    let confined = "agents and gates are confined";
    let kind = sandbox::available().map_err(|why| sandbox::unavailable(&why))?;
    let job = crate::process::Job::new(Vec::new(), &project.root, Default::default());
    sandbox::Sandbox::around(&config.sandbox, project, git, control)?.try_out(&job, control)?;
    Ok(match kind {
        sandbox::Kind::Landlock => (
            Health::Ok,
            format!(
                "{confined} by Landlock. For a tighter sandbox, {}",
                sandbox::REMEDY
            ),
        ),
        _ => (Health::Ok, confined.to_owned()),
    })
}

/// `None` unless `watch` is to land tasks and cannot.
fn landing_health(git: &Git, config: &Config) -> Result<Option<(Health, String)>> {
    let base = git.branches().default()?;
    let has_remote = config.push
        && git
            .with_remote(config.remote.as_deref())
            .remotes()
            .chosen()?
            .is_some();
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
    let git = git.with_remote(config.remote.as_deref());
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
    Ok((Health::Ok, version))
}

fn identity(git: &Git) -> Result<(Health, String)> {
    let author = git.try_run(&["var", "GIT_AUTHOR_IDENT"])?.map_err(|_| {
        Error::environment("git does not know who commits")
            .remedy("set user.name and user.email with `git config`")
    })?;
    Ok((
        Health::Ok,
        author
            .split_inclusive('>')
            .next()
            .unwrap_or_default()
            .to_owned(),
    ))
}

fn base(git: &Git) -> Result<(Health, String)> {
    let branch = git.branches().default()?;
    let tip = git.branches().base_tip(&branch)?.ok_or_else(|| {
        Error::environment(format!("{branch} has no commits")).remedy("make a first commit")
    })?;
    Ok((Health::Ok, format!("{branch} at {}", text::short(&tip))))
}

fn agents_in_use(config: &Config) -> impl Iterator<Item = &Agent> {
    let named = config
        .phases
        .iter()
        .map(|phase| &phase.agent)
        .chain([&config.agent]);
    let with_fallbacks = |name| {
        std::iter::successors(Some(name), |name: &&String| {
            config.agents[*name].fallback.as_ref()
        })
        .take(config.agents.len())
    };
    named
        .flat_map(with_fallbacks)
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .map(|name| &config.agents[name])
}

fn agent_health(
    project: &Project,
    config: &Config,
    agent: &Agent,
    control: &Control,
) -> Result<(Health, String)> {
    let program =
        agent::program(agent, &project.root, &project.root).map_err(Error::environment)?;
    let mut found = program.display().to_string();
    // Someone's own command may do anything when run, so only the known CLIs are asked for their version.
    if !matches!(agent.backend, Backend::Command | Backend::Acp) {
        let mut job = Job::new(vec![program.into()], &project.root, Duration::from_secs(60));
        let finished = job
            .add(&agent.command[1..])
            .add(["--version"])
            .run(&project.create_runtime()?.join("doctor.log"), control)?;
        if !finished.exit.ok() {
            return Err(Error::environment(format!(
                "{found} --version: {}",
                text::one_line(&finished.output(), 200)
            ))
            .remedy("install it again"));
        }
        found = format!(
            "{}; its login is checked by the first run",
            text::one_line(&finished.stdout, 60)
        );
    }
    if config.limits.cost_usd.is_some()
        && !matches!(
            agent.backend,
            Backend::Claude | Backend::OpenCode | Backend::Kilo | Backend::Acp
        )
    {
        return Ok((
            Health::Warning,
            format!("{found}; it reports no cost, so limits.cost_usd cannot stop it"),
        ));
    }
    Ok((Health::Ok, found))
}
