//! One headless agent run, behind one interface for every CLI.

mod claude;
mod codex;
mod command;
mod cursor;
mod ending;
mod failure;
mod gemini;
mod kiro;
mod opencode;
pub mod provider;
mod reset;
mod transcript;
mod usage;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{Agent, Backend, Role};
use crate::error::Result;
use crate::event::Event;
use crate::process::{Channel, Control, Exit, Job, secrets};
use crate::project::Task;
use crate::{files, text};
pub use ending::Ending;
use failure::Failure;
use transcript::{Transcript, http_status, string, sum};
pub use usage::Usage;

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

/// The least that lets a role work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Edit files and run commands, but not commit or push.
    Work,
    /// Read, and write below `.trellis/tasks`.
    Plan,
    Read,
}

pub struct Request<'a> {
    pub agent: &'a Agent,
    pub access: Access,
    /// The user's checkout, where a relative `command` is looked for first.
    pub root: &'a Path,
    pub dir: &'a Path,
    /// Receives `prompt.md` and `output.log`.
    pub run_dir: &'a Path,
    pub prompt: &'a str,
    pub resume: Option<&'a Conversation>,
    pub tools: &'a [String],
    pub timeout: Duration,
    /// What is left of `limits.cost_usd`.
    pub budget_usd: Option<f64>,
    pub env: Vec<(&'static str, String)>,
}

/// A conversation that this task started and may resume.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub agent: String,
    pub id: String,
    /// What the CLI last reported, since some count from the start of the conversation.
    pub reported: Usage,
}

pub struct Outcome {
    pub ending: Ending,
    pub usage: Usage,
    pub conversation: Option<Conversation>,
}

trait Cli {
    /// Adds the arguments and variables of a headless run.
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()>;

    /// Takes in one line of the stream. Lines of unknown kinds are no error.
    fn read(&self, event: &Value, transcript: &mut Transcript);

    /// What to do about a refused login.
    fn login_remedy(&self) -> &'static str;

    fn read_lines(&self, lines: &str, transcript: &mut Transcript) {
        let events = lines
            .lines()
            .filter(|line| line.starts_with('{'))
            .filter_map(|line| serde_json::from_str(line).ok());
        events.for_each(|event| self.read(&event, transcript));
    }

    /// Takes in one line of standard error, where some CLIs report their retries.
    fn read_stderr(&self, _line: &str, _transcript: &mut Transcript) {}

    /// How many retries to let it make, if it has no setting that bounds them.
    fn most_retries(&self) -> usize {
        usize::MAX
    }

    /// Takes in what only the exit code tells.
    fn exited(&self, _code: i32, _stderr: &str, _transcript: &mut Transcript) {}

    /// This run's share of `reported`, in a conversation that had reported `before`.
    fn usage_of_run(&self, reported: Usage, _before: Usage) -> Usage {
        reported
    }
}

fn cli(backend: Backend) -> &'static dyn Cli {
    match backend {
        Backend::Claude => &claude::Claude,
        Backend::Codex => &codex::Codex,
        Backend::OpenCode => &opencode::OPENCODE,
        Backend::Kilo => &opencode::KILO,
        Backend::Gemini => &gemini::Gemini,
        Backend::Cursor => &cursor::Cursor,
        Backend::Kiro => &kiro::Kiro,
        Backend::Command => &command::Command,
    }
}

/// What a run is told through its environment. `dir` is the project's directory in the workspace.
pub fn variables(
    task: Option<&Task>,
    dir: &Path,
    phase: &str,
    role: Option<Role>,
    round: u32,
) -> Vec<(&'static str, String)> {
    vec![
        (
            "TRELLIS_TASK",
            task.map(|task| task.name.clone()).unwrap_or_default(),
        ),
        (
            "TRELLIS_TASK_DIR",
            task.map(|task| dir.join(&task.path).to_string_lossy().into_owned())
                .unwrap_or_default(),
        ),
        ("TRELLIS_PHASE", phase.to_owned()),
        (
            "TRELLIS_ROLE",
            role.map(Role::name).unwrap_or_default().to_owned(),
        ),
        ("TRELLIS_ITERATION", round.to_string()),
    ]
}

/// The agent's program, or why it cannot be started.
pub fn program(agent: &Agent, root: &Path, dir: &Path) -> Result<PathBuf, String> {
    let name = &agent.command[0];
    let path = agent
        .env
        .get("PATH")
        .map(Into::into)
        .or_else(|| std::env::var_os("PATH"));
    [root, dir].into_iter().find_map(|cwd| which::which_in(name, path.as_ref(), cwd).ok()).ok_or_else(|| {
        let problem = if name.contains('/') { "is missing or not executable" } else { "is not on PATH" };
        format!(
            "the agent `{}` cannot start: `{name}` {problem}. Install it, or choose another with --agent",
            agent.name
        )
    })
}

pub fn run(request: &Request, control: &Control) -> Result<Outcome> {
    let (agent, cli) = (request.agent, cli(request.agent.backend));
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
    request
        .env
        .iter()
        .for_each(|(name, value)| job.set(name, value));
    cli.prepare(request, &mut job)?;
    agent
        .env
        .iter()
        .for_each(|(name, value)| job.set(name, value));

    let (mut transcript, mut actions) = (Transcript::default(), 0);
    let finished = job.stream(
        &request.run_dir.join("output.log"),
        control,
        &mut |channel, lines| {
            match channel {
                Channel::Stdout => cli.read_lines(lines, &mut transcript),
                Channel::Stderr => lines
                    .lines()
                    .for_each(|line| cli.read_stderr(line, &mut transcript)),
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

impl Request<'_> {
    /// The user's `model` under `flag`, then their `args`.
    fn model_and_args(&self, flag: &str) -> Vec<String> {
        let model = self
            .agent
            .model
            .iter()
            .flat_map(|model| [flag.to_owned(), model.clone()]);
        model.chain(self.agent.args.iter().cloned()).collect()
    }

    /// Whether the user's `args` already settle one of `flags`.
    fn sets(&self, flags: &[&str]) -> bool {
        self.agent
            .args
            .iter()
            .any(|arg| flags.contains(&arg.split('=').next().unwrap_or(arg)))
    }
}
