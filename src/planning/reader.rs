//! Asks an agent something in a copy of the checkout, under the loop's rules on attempts and budgets. Research is
//! one such question, and plan begins with it.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use serde::Serialize;

use crate::agent::{self, Access, Conversation, Ending, Request, Usage};
use crate::config::{Config, Phase, Role};
use crate::error::{Error, Result};
use crate::git::{Git, TreeId, Workspace};
use crate::lab::scratch::Scratch;
use crate::lab::setup::worktrees_folder;
use crate::process::{Control, sweep};
use crate::project::create::slug;
use crate::project::ledger::Ledger;
use crate::project::{Project, SPEC, Task};
use crate::reconcile::standalone::{Dispatch, Next, Standalone};
use crate::reconcile::{Outcome, Reason, steer};
use crate::sandbox::Sandbox;
use crate::{context, files, text};

const TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// A result, or the state that stood in the way of one.
pub type Answer<T> = std::result::Result<T, Outcome>;

/// Runs research or plan in a copy of the checkout, so that whatever those write harms nothing.
pub struct Reader<'a> {
    pub project: &'a Project,
    pub config: &'a Config,
    pub task: Option<&'a Task>,
    pub workspace: &'a Workspace,
    pub control: &'a Control,
    /// The fingerprint of the copy, which must stay.
    tree: TreeId,
    runs: PathBuf,
    rounds: Standalone,
}

/// Calls `work` with a reader in a copy of the checkout as it is now, uncommitted changes included.
pub fn in_copy<T>(
    project: &Project,
    config: &Config,
    task: Option<&Task>,
    control: &Control,
    work: impl FnOnce(&mut Reader) -> Result<T>,
) -> Result<T> {
    // The first free slot, so that a later command clears away what a killed one left in it.
    let runtime = project.create_runtime()?;
    let mut number = 1;
    let (runs, _lock) = loop {
        let slot = runtime.join(format!("planning/{number}"));
        if let Some(lock) = files::try_lock(&slot.with_extension("lock"))? {
            break (slot, lock);
        }
        number += 1;
    };
    let control = &control.child(&runs.to_string_lossy(), |_| {});
    sweep::end_marked(control.marker(), Duration::ZERO)?;
    files::remove(&runs)?;
    let git = Git::open(&project.root)?;
    let head = git.history().head()?;
    let tree = Workspace::at_head(git.clone(), &runtime)?.fingerprint()?;
    let commit = git
        .history()
        .private_commit(&tree, head.as_ref().as_slice(), "A copy to read")?;
    let path = worktrees_folder(project, &git, &config.worktree)?
        .join(format!("scratch-planning-{number}"));
    config.worktree.learn_secrets(project);
    let scratch = Scratch {
        project,
        git: &git,
        setup: &config.worktree,
        control,
        folder: None,
    };
    scratch.lend_bare(&path, &commit, |workspace| {
        let dir = workspace.git.dir();
        if project.root.join(SPEC).is_dir() && !dir.join(SPEC).exists() {
            files::copy(&project.root.join(SPEC), &dir.join(SPEC))?;
        }
        if let Some(task) = task {
            task.copy_into(&dir)?;
        }
        let tree = workspace.fingerprint()?;
        let rounds = Standalone::new(project, task)?;
        work(&mut Reader {
            project,
            config,
            task,
            workspace,
            control,
            tree,
            runs,
            rounds,
        })
    })
}

impl Reader<'_> {
    /// Has `role` answer `prompt`. What `review` finds wrong with the result goes back, within the cap.
    pub fn ask(
        &mut self,
        role: Role,
        prompt: &str,
        review: &dyn Fn(&str) -> Vec<String>,
    ) -> Result<Answer<String>> {
        let phase = Phase::of_role(role, &self.config.agent);
        let mut errors = Vec::new();
        let mut failure = String::new();
        loop {
            if let Some(outcome) = Standalone::daily_stop(self.project, self.config) {
                return Ok(Err(outcome));
            }
            let dispatch = match self.rounds.next(self.config, &phase) {
                Next::Run(dispatch) => dispatch,
                Next::Wait { until, why } => {
                    self.control.wait(until, why)?;
                    continue;
                }
                Next::Stop(mut outcome) => {
                    if outcome.reason == Reason::AgentFailed {
                        let attempts = text::count(self.config.limits.iterations, "attempt");
                        outcome.message = format!(
                            "{} gave no usable result in {attempts}: {failure}",
                            role.name()
                        );
                    }
                    return Ok(Err(outcome));
                }
            };
            let resume = self.rounds.conversation(&dispatch);
            let mut text = String::new();
            if resume.is_none() {
                text = format!("{prompt}\n");
            }
            if !errors.is_empty() {
                text += &context::corrections(self.project, &errors)?;
            }
            let ending = self.run(role, &dispatch, &text, resume.as_ref())?;
            let now = self.workspace.fingerprint()?;
            let changes = self.workspace.git.trees().changes(&self.tree, &now)?;
            if let Some(change) = changes.first() {
                let message = format!(
                    "{} changed {}, which it may not; its work was discarded",
                    role.name(),
                    change.path
                );
                return Ok(Err(Outcome::new(Reason::AgentFailed, message)));
            }
            match ending {
                Ending::Finished(message) => {
                    errors = review(&message);
                    if errors.is_empty() {
                        return Ok(Ok(message));
                    }
                    for error in &errors {
                        self.control.note(format!("not valid: {error}"));
                    }
                    failure = errors.join("; ");
                }
                Ending::Failed(why) | Ending::ConversationLost(why) => failure = why,
                _ => {}
            }
        }
    }

    fn run(
        &mut self,
        role: Role,
        dispatch: &Dispatch,
        prompt: &str,
        resume: Option<&Conversation>,
    ) -> Result<Ending> {
        let config = self.config;
        let dir = self.workspace.git.dir();
        let name = dispatch.agent.as_ref().unwrap_or(&config.agent);
        let agent = config
            .agents
            .get(name)
            .ok_or_else(|| Error::input(format!("there is no agent `{name}`")))?;
        let git = &self.workspace.git;
        let run = format!("{}-{}", self.rounds.next_run_number(), role.name());
        let attempt = dispatch.count.number;
        let request = Request {
            agent,
            access: if role == Role::Plan {
                Access::Plan
            } else {
                Access::Read
            },
            sandbox: Sandbox::around(&config.sandbox, self.project, git, self.control)?,
            services: &[],
            is_in_pod: false,
            control: self.control,
            root: &self.project.root,
            dir: &dir,
            run_dir: &self.runs.join(run),
            prompt,
            resume,
            tools: &config.research_tools,
            timeout: TIMEOUT,
            budget_usd: self.rounds.total_usage().dollars_left(config.limits),
            env: agent::variables(self.task, &dir, role.name(), Some(role), attempt),
        };
        self.control.emit(dispatch.started(name.clone()));
        self.rounds.start(dispatch);
        let started = Instant::now();
        let outcome = agent::run(&request)?;
        if let Some(refused) = &outcome.refused_write {
            self.control.warn(refused);
        }
        let task = self.task.map_or("", |task| &task.name);
        let row = outcome.usage.as_row(jiff::Timestamp::now(), task, None);
        Ledger(self.project).add_agent_run(&row)?;
        let ending = outcome.ending.clone();
        self.control
            .emit(ending.event(role.name().to_owned(), started));
        self.rounds.end(config, dispatch, outcome);
        Ok(ending)
    }

    /// Adds what was used to the task's totals.
    pub fn book_usage(&self) -> Result<()> {
        match self.task {
            Some(task) => steer::add_usage(self.project, task, self.rounds.own_usage()),
            None => Ok(()),
        }
    }
}

/// What research has found.
#[derive(Serialize)]
pub struct Findings {
    pub findings: String,
    /// Where they were saved, if there is a task.
    pub path: Option<String>,
    pub usage: Usage,
}

/// Answers `question` without changing anything, and saves the answer with the task.
pub fn research(
    project: &Project,
    config: &Config,
    task: Option<&Task>,
    question: &str,
    control: &Control,
) -> Result<Answer<Findings>> {
    in_copy(project, config, task, control, |reader| {
        let findings = reader.research(question, question)?;
        reader.book_usage()?;
        Ok(findings)
    })
}

impl Reader<'_> {
    pub(super) fn research(&mut self, title: &str, question: &str) -> Result<Answer<Findings>> {
        let (project, task) = (self.project, self.task);
        let prompt = context::request(project, task, Role::Research, self.config, question)?;
        for warning in prompt.warnings {
            self.control.warn(warning);
        }
        let review = |reply: &str| match reply.trim() {
            "" => vec!["the reply holds no findings".to_owned()],
            _ => Vec::new(),
        };
        let findings = match self.ask(Role::Research, &prompt.text, &review)? {
            Ok(reply) => text::printable(reply.trim()),
            Err(outcome) => return Ok(Err(outcome)),
        };
        let path = task.map(|task| save(project, task, title, &findings));
        let used = self.rounds.own_usage();
        Ok(Ok(Findings {
            path: path.transpose()?,
            findings,
            usage: used.fold(Usage::default(), |total, (_, usage)| total + usage),
        }))
    }
}

/// Writes the findings under a name that earlier ones don't have.
fn save(project: &Project, task: &Task, title: &str, findings: &str) -> Result<String> {
    let _lock = project.lock_bookkeeping()?;
    let suffixes = std::iter::once(String::new()).chain((2..).map(|number| format!("-{number}")));
    let mut paths = suffixes.map(|suffix| {
        task.dir
            .join(format!("research/{}{suffix}.md", slug(title)))
    });
    let path = paths.find(|path| !path.exists()).unwrap_or_default();
    let heading = text::one_line(title, 300);
    files::write(&path, format!("# {heading}\n\n{findings}\n"))?;
    Ok(project.show(&path))
}
