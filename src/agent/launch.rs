//! Starts an agent's CLI, follows its stream, and says how the run ended.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Cli, Conversation, Ending, Request, RunResult, Transcript, Usage, cli, ending, homes};
use crate::config::Agent;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::process::services::Need;
use crate::process::{Channel, Exit, Job, secrets};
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
const ACTIONS_AT_ONCE: usize = 100;

/// In a run's folder: what it has used so far, in case that it never gets to say.
const USAGE_FILE: &str = "usage.json";

pub fn usage_so_far(run_dir: &Path) -> Option<Usage> {
    files::read_cache(&run_dir.join(USAGE_FILE))
}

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

/// This run's share of what the CLI has reported. What we have counted ourselves is all this run's.
fn usage_of(cli: &dyn Cli, transcript: &Transcript, before: Usage) -> Usage {
    match &transcript.counted {
        Some((_, latest)) => transcript.usage + *latest,
        None => cli.usage_of_run(transcript.usage, before),
    }
}

/// What is passed on while a run is under way.
#[derive(Default)]
struct Progress {
    actions: usize,
    usage: Usage,
    refused_write: Option<String>,
}

impl Progress {
    fn note(&mut self, request: &Request, lines: &str, usage: Usage, actions: &mut Vec<String>) {
        let room = REPORTED_ACTIONS
            .saturating_sub(self.actions)
            .min(ACTIONS_AT_ONCE);
        if actions.len() > room && self.actions <= REPORTED_ACTIONS {
            let left_out = actions.drain(room..).count();
            actions.push(match self.actions + room {
                REPORTED_ACTIONS => "[the rest is only in the run's raw output]".to_owned(),
                _ => format!("[{left_out} more lines are in the run's raw output]"),
            });
        } else {
            actions.truncate(room);
        }
        for action in actions.drain(..) {
            self.actions += 1;
            request.control.emit(Event::Activity {
                message: text::one_line(&action, 300),
            });
        }
        if usage != self.usage {
            self.usage = usage;
            // The run goes on without it, and says what it has used if it ends by itself.
            let _ = files::write_json(&request.run_dir.join(USAGE_FILE), &usage);
        }
        // Some CLIs echo the prompt, which may quote an earlier refusal.
        if request.sandbox.is_active()
            && self.refused_write.is_none()
            && !lines.contains("`sandbox.write`")
        {
            self.refused_write = request.sandbox.refused_write(lines);
        }
    }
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
        .args(agent.command[1..].iter().filter(|word| *word != "--acp"))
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

pub fn run(request: &Request) -> Result<RunResult> {
    let agent = request.agent;
    let cli = cli(request.agent.backend);
    files::write_log(
        &request.run_dir.join("prompt.md"),
        &secrets::redact(request.prompt),
    )?;
    let program = match program(agent, request.root, request.dir) {
        Ok(program) => program,
        Err(why) => {
            return Ok(RunResult {
                ending: Ending::Unavailable(why),
                usage: Usage::default(),
                conversation: None,
                refused_write: None,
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
    // The user's own variables are there for `prepare` to read, and still have the last word.
    let own: Vec<_> = agent
        .env
        .iter()
        .map(|(name, value)| (name.clone(), Some(value.into())))
        .collect();
    job.env.extend(own.clone());
    cli.prepare(request, &mut job)?;
    job.env.extend(own);
    let mut listener = cli.listener(request, &mut job);
    let sandbox = homes::sandbox_for(request, &job)?;
    sandbox.try_out(&job, request.control)?;
    sandbox.serve(&mut job, request.services, Need::Lenient, request.control)?;
    sandbox.confine(&mut job)?;

    let before = request
        .resume
        .map(|conversation| conversation.reported)
        .unwrap_or_default();
    let mut transcript = Transcript::default();
    let mut progress = Progress::default();
    let finished = job.stream(
        &request.run_dir.join("output.log"),
        request.control,
        &mut |channel, lines| {
            match channel {
                Channel::Stdout => listener(lines, &mut transcript),
                Channel::Stderr => {
                    for line in lines.lines() {
                        cli.read_stderr(line, &mut transcript);
                    }
                }
            }
            progress.note(
                request,
                lines,
                usage_of(cli, &transcript, before),
                &mut transcript.actions,
            );
            if transcript.is_over || transcript.retries.len() > cli.most_retries() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        },
    )?;
    // A run that we stopped while it was retrying was waiting for its provider, which costs no attempt.
    let was_stopped =
        transcript.retries.len() > cli.most_retries() || matches!(finished.exit, Exit::TimedOut(_));
    let now = jiff::Timestamp::now();
    let mut ending = match finished.exit {
        _ if was_stopped && let Some(fault) = transcript.retries.pop() => {
            ending::classify(fault, now)
        }
        Exit::TimedOut(_) | Exit::Outgrew(_) => Ending::Failed(finished.exit.to_string()),
        Exit::Code(code) => {
            cli.exited(code, &finished.stderr, &mut transcript);
            ending::of(&mut transcript, code, &finished.stderr, now)
        }
    };
    match &mut ending {
        // An agent that echoes its prompt has said none of it.
        Ending::Finished(message) => *message = message.replace(request.prompt.trim(), ""),
        Ending::Refused(why) => {
            *why = format!("{} was refused: {why}. {}", agent.name, cli.login_remedy())
        }
        Ending::Unavailable(why) => *why = format!("the agent `{}` cannot work: {why}", agent.name),
        _ => {}
    }
    if let Ending::Refused(why) | Ending::Failed(why) = &mut ending {
        why.extend(homes::hidden_login(request, &job));
    }
    let reported = if transcript.usage == Usage::default() || transcript.counted.is_some() {
        before
    } else {
        transcript.usage
    };
    Ok(RunResult {
        ending,
        usage: usage_of(cli, &transcript, before),
        refused_write: progress.refused_write,
        conversation: transcript.conversation.map(|id| Conversation {
            agent: agent.name.clone(),
            id,
            reported,
        }),
    })
}
