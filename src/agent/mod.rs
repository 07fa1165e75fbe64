//! One headless agent run, behind one interface for every CLI.
//!
//! Each CLI's file reads its stream into a `Transcript`, and `ending` sorts that by the same rules for all. A run that
//! fails is an `Ending`, not an error. A run that finishes proves nothing about the work; only the gates do.
//!
//! It relies on `process` and `sandbox` to run the CLI.

mod acp;
mod claude;
mod codex;
mod command;
mod cursor;
mod ending;
mod gemini;
mod homes;
mod kiro;
mod launch;
mod opencode;
pub mod provider;
pub mod reply;
mod reset;
mod transcript;
mod usage;

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::config::{Agent, Backend, Role};
use crate::error::Result;
use crate::process::services::Service;
use crate::process::{Control, Job};
use crate::project::Task;
use crate::sandbox::Sandbox;
pub use ending::Ending;
pub use launch::{interactive, program, run, usage_so_far};
use transcript::{Failure, Transcript, http_status, string, sum, tokens_in};
pub use usage::Usage;

/// The least that lets a role work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    /// Edit files and run commands, but not commit or push.
    Work,
    /// Read, and write below `.trellis/tasks`.
    Plan,
    Read,
}

/// All that one run of an agent needs: who runs, where, on which prompt and within which limits.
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
    pub env: Vec<(String, String)>,
    pub sandbox: Sandbox<'a>,
    /// It gets instances of its own of these.
    pub services: &'a [Service],
    pub is_in_pod: bool,
    pub control: &'a Control,
}

/// A conversation that this task started and may resume.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub agent: String,
    pub id: String,
    /// What the CLI last reported, since some count from the start of the conversation.
    pub reported: Usage,
}

/// How a run ended, what it used, and the conversation that a later run may resume.
pub struct RunResult {
    pub ending: Ending,
    pub usage: Usage,
    pub conversation: Option<Conversation>,
    /// The first write that the sandbox refused, with the remedy.
    pub refused_write: Option<String>,
}

/// Takes in whole lines of a run's standard output.
type Listener<'a> = Box<dyn FnMut(&str, &mut Transcript) + 'a>;

trait Cli {
    /// Adds the arguments and variables of a headless run.
    fn prepare(&self, request: &Request, job: &mut Job) -> Result<()>;

    /// Takes in one line of the stream. Lines of unknown kinds are no error.
    fn read(&self, _event: &Value, _transcript: &mut Transcript) {}

    /// The arguments that open the conversation `id` for a person. `None` if it has no such interface.
    fn attach(&self, id: &str) -> Option<Vec<String>> {
        Some(vec!["--resume".to_owned(), id.to_owned()])
    }

    /// What to do about a refused login.
    fn login_remedy(&self) -> &'static str;

    /// One that also answers gives the job a live input.
    fn listener<'a>(&'a self, _request: &'a Request, _job: &mut Job) -> Listener<'a> {
        Box::new(|lines, transcript| self.read_lines(lines, transcript))
    }

    fn read_lines(&self, lines: &str, transcript: &mut Transcript) {
        let events = lines
            .lines()
            .filter(|line| line.starts_with('{'))
            .filter_map(|line| serde_json::from_str(line).ok());
        for event in events {
            self.read(&event, transcript);
        }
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
        Backend::Copilot => &acp::Acp::Copilot,
        Backend::Qwen => &acp::Acp::Qwen,
        Backend::Acp => &acp::Acp::Any,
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
) -> Vec<(String, String)> {
    let name = task.map(|task| task.name.clone());
    let task_dir = task.map(|task| dir.join(&task.path).to_string_lossy().into_owned());
    let role = role.map(Role::name).unwrap_or_default();
    let variables = [
        ("TRELLIS_TASK", name.unwrap_or_default()),
        ("TRELLIS_TASK_DIR", task_dir.unwrap_or_default()),
        ("TRELLIS_PHASE", phase.to_owned()),
        ("TRELLIS_ROLE", role.to_owned()),
        ("TRELLIS_ITERATION", round.to_string()),
    ];
    variables
        .map(|(name, value)| (name.to_owned(), value))
        .into()
}

impl Request<'_> {
    /// The conversation to resume under `flag`, if there is one.
    fn resume_with<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        let conversation = self.resume.into_iter();
        conversation.flat_map(move |conversation| [flag, &conversation.id])
    }

    /// The user's `model` under `flag`, then their `args`.
    fn model_and_args(&self, flag: &str) -> Vec<String> {
        let model = self
            .agent
            .model
            .iter()
            .flat_map(|model| [flag.to_owned(), model.clone()]);
        model.chain(self.agent.args.iter().cloned()).collect()
    }

    /// Whether the user's `args` already give one of `flags`.
    fn sets(&self, flags: &[&str]) -> bool {
        self.agent
            .args
            .iter()
            .any(|arg| flags.contains(&arg.split('=').next().unwrap_or(arg)))
    }
}
