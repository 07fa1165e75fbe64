//! Starts an agent's CLI, follows its stream, and says how the run ended.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Conversation, Ending, Outcome, Request, Transcript, Usage, cli, ending};
use crate::config::Agent;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::process::{Channel, Control, Exit, Job, secrets};
use crate::{files, text};

/// An agent that we start belongs to no conversation that we were started from.
const PARENT_VARIABLES: [&str; 8] = [
    "CLAUDECODE",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_ENV_FILE",
    "CODEX_THREAD_ID",
    "CODEX_SESSION_ID",
    "GEMINI_SESSION_ID",
    "TRELLIS_CONTEXT_ID",
];
/// Past this, a run's actions are in its raw log alone.
const REPORTED_ACTIONS: usize = 2000;

/// The agent's program, or why it cannot be started.
pub fn program(agent: &Agent, root: &Path, dir: &Path) -> Result<PathBuf, String> {
    let name = &agent.command[0];
    let path = agent
        .env
        .get("PATH")
        .map(Into::into)
        .or_else(|| std::env::var_os("PATH"));
    for cwd in [root, dir] {
        if let Ok(program) = which::which_in(name, path.as_ref(), cwd) {
            return Ok(program);
        }
    }
    let problem = if name.contains('/') {
        "is missing or not executable"
    } else {
        "is not on PATH"
    };
    Err(format!(
        "the agent `{}` cannot start: `{name}` {problem}. Install it, or choose another with --agent",
        agent.name
    ))
}

/// The command that opens `conversation` for a person. The agent's `args` are for headless runs, and are left out.
pub fn interactive(
    agent: &Agent,
    conversation: &Conversation,
    root: &Path,
    dir: &Path,
) -> Result<Option<Command>> {
    let Some(resume) = cli(agent.backend).attach(&conversation.id) else {
        return Ok(None);
    };
    let mut command = Command::new(program(agent, root, dir).map_err(Error::environment)?);
    command
        .args(&agent.command[1..])
        .args(resume)
        .envs(&agent.env);
    if let Some(model) = &agent.model {
        command.args(["--model", model]);
    }
    for name in PARENT_VARIABLES {
        command.env_remove(name);
    }
    Ok(Some(command))
}

pub fn run(request: &Request, control: &Control) -> Result<Outcome> {
    let agent = request.agent;
    let cli = cli(request.agent.backend);
    files::write_log(
        &request.run_dir.join("prompt.md"),
        &secrets::redact(request.prompt),
    )?;
    let program = match program(agent, request.root, request.dir) {
        Ok(program) => program,
        Err(why) => {
            return Ok(Outcome {
                ending: Ending::Unavailable(why),
                usage: Usage::default(),
                conversation: None,
            });
        }
    };

    let argv = [program.into()]
        .into_iter()
        .chain(agent.command[1..].iter().map(Into::into))
        .collect();
    let mut job = Job::new(argv, request.dir, request.timeout);
    let _prompt_file = job.feed(request.prompt.as_bytes())?;
    job.env
        .extend(PARENT_VARIABLES.map(|name| (name.to_owned(), None)));
    // The prompt already holds what the project's hooks would inject.
    job.set("TRELLIS_HOOKS", "0");
    for (name, value) in &request.env {
        job.set(name, value);
    }
    cli.prepare(request, &mut job)?;
    for (name, value) in &agent.env {
        job.set(name, value);
    }

    let mut transcript = Transcript::default();
    let mut actions = 0;
    let finished = job.stream(
        &request.run_dir.join("output.log"),
        control,
        &mut |channel, lines| {
            match channel {
                Channel::Stdout => cli.read_lines(lines, &mut transcript),
                Channel::Stderr => {
                    for line in lines.lines() {
                        cli.read_stderr(line, &mut transcript);
                    }
                }
            }
            for action in transcript
                .actions
                .drain(..)
                .take(REPORTED_ACTIONS - actions)
            {
                actions += 1;
                control.emit(Event::Activity {
                    message: text::one_line(&action, 300),
                });
            }
            if transcript.retries.len() > cli.most_retries() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        },
    )?;
    // A run that we stopped while it was retrying was waiting for its provider, which costs no attempt.
    let was_stopped =
        transcript.retries.len() > cli.most_retries() || matches!(finished.exit, Exit::TimedOut(_));
    let mut ending = match finished.exit {
        _ if was_stopped && let Some(fault) = transcript.retries.pop() => {
            ending::classify(fault, jiff::Timestamp::now())
        }
        Exit::TimedOut(_) => Ending::Failed(finished.exit.to_string()),
        Exit::Code(code) => {
            cli.exited(code, &finished.stderr, &mut transcript);
            ending::of(
                &mut transcript,
                code,
                &finished.stderr,
                jiff::Timestamp::now(),
            )
        }
    };
    match &mut ending {
        // An agent that echoes its prompt has said none of it.
        Ending::Finished(message) => *message = message.replace(request.prompt.trim(), ""),
        Ending::Refused(why) => {
            *why = format!("{} was refused: {why}. {}", agent.name, cli.login_remedy())
        }
        _ => {}
    }
    let before = request
        .resume
        .map(|conversation| conversation.reported)
        .unwrap_or_default();
    let reported = if transcript.usage == Usage::default() {
        before
    } else {
        transcript.usage
    };
    Ok(Outcome {
        ending,
        usage: cli.usage_of_run(transcript.usage, before),
        conversation: transcript.conversation.map(|id| Conversation {
            agent: agent.name.clone(),
            id,
            reported,
        }),
    })
}
