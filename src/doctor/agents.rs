//! Whether each agent that is in use can work: by a look at its program, or by starting it in the sandbox.

use std::time::Duration;

use super::Options;
use super::check::{Check, Health, check, fine, warning};
use crate::agent::{self, Access, Ending, Request};
use crate::config::{Agent, Backend, Config};
use crate::error::{Error, Result};
use crate::git::Git;
use crate::lab::scratch::Scratch;
use crate::lab::setup::worktrees_folder;
use crate::process::{Control, Job};
use crate::project::Project;
use crate::sandbox::Sandbox;
use crate::text;

const OLDEST_CLAUDE: [u32; 3] = [2, 1, 358];
const TRIAL_TIME: Duration = Duration::from_secs(120);

pub fn examine(
    project: &Project,
    git: &Git,
    config: &Config,
    options: &Options,
    control: &Control,
) -> Vec<Check> {
    // `verify` needs none, so a project can be set up before any is installed.
    if options.new_files.is_some()
        && config.named_agent.is_none()
        && Backend::first_installed().is_none()
    {
        let words = "none is installed. `trellis verify` needs none, and `trellis run` does";
        return vec![check("agent", warning(words))];
    }
    let examine = |agent: &Agent| {
        let (health, words) = agent_health(project, config, agent, control)?;
        let more = match agent.backend {
            // Someone's own command may do anything when run.
            Backend::Command => "",
            _ if options.tries => {
                start(project, git, config, agent, control).map(|()| "; it starts and answers")?
            }
            _ => "; `doctor --run` tries its start and its login",
        };
        Ok((health, words + more))
    };
    agents_in_use(config)
        .map(|agent| check(&format!("agent {}", agent.name), examine(agent)))
        .collect()
}

/// Has `agent` answer one line, confined as in a task. Only a whole run shows all that it has to write.
fn start(
    project: &Project,
    git: &Git,
    config: &Config,
    agent: &Agent,
    control: &Control,
) -> Result<()> {
    let head = git
        .history()
        .head()?
        .ok_or_else(|| Error::environment("there is no commit to start it on"))?;
    let scratch = Scratch {
        project,
        git,
        setup: &config.worktree,
        control,
        folder: None,
    };
    let path = worktrees_folder(project, git, &config.worktree)?
        .join(format!("scratch-doctor-{}", std::process::id()));
    let run_dir = project
        .create_runtime()?
        .join("doctor")
        .join(crate::git::ref_component(&agent.name));
    let result = scratch.lend_bare(&path, &head, |workspace| {
        agent::run(&Request {
            agent,
            access: Access::Read,
            root: &project.root,
            dir: &workspace.git.dir(),
            run_dir: &run_dir,
            prompt: "This only tests that you can start. Use no tool, and answer with one word.",
            resume: None,
            tools: &[],
            timeout: TRIAL_TIME,
            budget_usd: None,
            env: Vec::new(),
            sandbox: Sandbox::around(&config.sandbox, project, &workspace.git, control)?,
            services: &[],
            is_in_pod: false,
            control,
        })
    })?;
    let why = match result.ending {
        Ending::Finished(_) => return Ok(()),
        Ending::Failed(why)
        | Ending::Refused(why)
        | Ending::Unavailable(why)
        | Ending::ConversationLost(why)
        | Ending::Transient { why, .. }
        | Ending::UsageLimit { why, .. } => why,
    };
    let remedy = result
        .refused_write
        .unwrap_or_else(|| format!("see {}", run_dir.join("output.log").display()));
    Err(Error::environment(format!("it does not get to answer: {why}")).remedy(remedy))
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
        found = text::one_line(&finished.stdout, 60);
        let version = found
            .split([' ', '.'])
            .map_while(|part| part.parse::<u32>().ok());
        if agent.backend == Backend::Claude
            && version.lt(OLDEST_CLAUDE)
            && found.contains("Claude Code")
        {
            let why =
                "some versions before 2.1.358 cannot refresh their login in the sandbox; update it";
            return warning(format!("{found}; {why}"));
        }
    }
    if config.limits.cost_usd.is_some()
        && !matches!(
            agent.backend,
            Backend::Claude | Backend::OpenCode | Backend::Kilo | Backend::Acp
        )
    {
        return warning(format!(
            "{found}; it reports no cost, so limits.cost_usd cannot stop it"
        ));
    }
    fine(found)
}
