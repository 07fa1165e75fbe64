//! The roles that are asked something rather than sent to a phase: research and plan.
//!
//! They work in a throw-away copy of the checkout, so a CLI whose read-only mode is not can harm nothing.

mod plan;
mod research;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::agent::provider::{Choice, Faults};
use crate::agent::{self, Access, Conversation, Ending, Request, Usage};
use crate::config::{Config, Role};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::gate::scratch::{Scratch, worktrees_folder};
use crate::git::{Git, Workspace};
use crate::process::{Control, sweep};
use crate::project::{Project, SPEC, Task};
use crate::reconcile::{Outcome, Reason};
use crate::{files, text};
pub use plan::{Planned, plan};
pub use research::research;

const TIMEOUT: Duration = Duration::from_secs(20 * 60);

/// A result, or the state that stood in the way of one.
pub type Answer<T> = std::result::Result<T, Outcome>;

struct Reader<'a> {
    project: &'a Project,
    config: &'a Config,
    task: Option<&'a Task>,
    workspace: &'a Workspace,
    /// The fingerprint of the copy, which must stay.
    tree: String,
    control: &'a Control,
    runs: PathBuf,
    faults: Faults,
    /// By role.
    usage: Vec<(Role, Usage)>,
}

/// Calls `work` with a reader in a copy of the checkout as it is now, uncommitted changes included.
fn in_copy<T>(
    project: &Project,
    config: &Config,
    task: Option<&Task>,
    control: &Control,
    work: impl FnOnce(&mut Reader) -> Result<T>,
) -> Result<T> {
    // The first free slot, so that a later command clears away what a killed one left in it.
    let mut slots = (1..).map(|number| project.runtime().join(format!("planning/{number}")));
    project.create_runtime()?;
    let (runs, _lock) = loop {
        let slot = slots.next().unwrap_or_default();
        if let Some(lock) = files::try_lock(&slot.with_extension("lock"))? {
            break (slot, lock);
        }
    };
    let control = &control.child(&runs.to_string_lossy(), |_| {});
    sweep::end_marked(control.marker(), Duration::ZERO)?;
    files::remove(&runs)?;
    let git = Git::open(&project.root)?;
    let head = git.head().map(|head| head.commit);
    let tree = Workspace::new(git.clone(), head.clone(), &[], &project.runtime()).fingerprint()?;
    let commit = git.private_commit(&tree, head.as_deref().as_slice(), "A copy to read")?;
    let path = worktrees_folder(project, &git, &config.worktree)?
        .join(format!("scratch-planning-{}", files::name(&runs)));
    Scratch {
        project,
        git: &git,
        setup: &config.worktree,
        path,
        control,
    }
    .lend(&commit, |workspace| {
        let dir = workspace.git.dir();
        if project.root.join(SPEC).is_dir() && !dir.join(SPEC).exists() {
            files::copy(&project.root.join(SPEC), &dir.join(SPEC))?;
        }
        task.map(|task| task.copy_into(&dir)).transpose()?;
        let (tree, faults, usage) = (workspace.fingerprint()?, Faults::default(), Vec::new());
        work(&mut Reader {
            project,
            config,
            task,
            workspace,
            tree,
            control,
            runs,
            faults,
            usage,
        })
    })
}

impl Reader<'_> {
    /// Has `role` answer `prompt`. What `review` finds wrong with the result goes back, within the cap.
    fn ask(
        &mut self,
        role: Role,
        prompt: &str,
        review: &dyn Fn(&str) -> Result<Vec<String>>,
    ) -> Result<Answer<String>> {
        let (limits, stop) = (self.config.limits, |reason, why: String| {
            Ok(Err(Outcome::new(reason, why)))
        });
        let (mut attempt, mut errors, mut conversation): (u32, Vec<String>, Option<Conversation>) =
            (1, Vec::new(), None);
        let mut failure = String::new();
        while attempt <= limits.iterations {
            if let Some(excess) = self.total_usage().excess(limits) {
                return stop(Reason::BudgetExceeded, excess);
            }
            let agent = match self
                .faults
                .choose(&self.config.agent, self.config, Timestamp::now())
            {
                Choice::Agent(name) => name,
                Choice::GiveUp(why) => return stop(Reason::RetriesExhausted, why),
                Choice::Wait { until, why } => {
                    self.control.wait(until, why)?;
                    continue;
                }
            };
            let resume = conversation.take().filter(|old| old.agent == agent);
            let corrections = if errors.is_empty() {
                String::new()
            } else {
                crate::context::corrections(self.project, &errors)?
            };
            let prompt = if resume.is_some() {
                corrections
            } else {
                format!("{prompt}\n{corrections}")
            };
            let outcome = self.run(role, &agent, attempt, &prompt, resume.as_ref())?;
            if let Some(change) = self.first_change()? {
                return stop(
                    Reason::AgentFailed,
                    format!(
                        "{} changed {change}, which it may not; its work was discarded",
                        role.name()
                    ),
                );
            }
            match outcome.ending {
                Ending::Finished(message) => {
                    errors = review(&message)?;
                    if errors.is_empty() {
                        return Ok(Ok(message));
                    }
                    errors
                        .iter()
                        .for_each(|error| self.control.note(format!("not valid: {error}")));
                    (failure, conversation) = (errors.join("; "), outcome.conversation);
                }
                Ending::Refused(why) => return stop(Reason::AuthFailed, why),
                Ending::Unavailable(why) => return stop(Reason::AgentUnavailable, why),
                Ending::Transient { .. } | Ending::UsageLimit { .. } => continue,
                Ending::ConversationLost(_) if resume.is_some() => continue,
                Ending::Failed(why) | Ending::ConversationLost(why) => failure = why,
            }
            attempt += 1;
        }
        stop(
            Reason::AgentFailed,
            format!(
                "{} gave no usable result in {}: {failure}",
                role.name(),
                text::count(limits.iterations, "attempt")
            ),
        )
    }

    fn run(
        &mut self,
        role: Role,
        agent: &str,
        attempt: u32,
        prompt: &str,
        resume: Option<&Conversation>,
    ) -> Result<agent::Outcome> {
        let (dir, phase) = (self.workspace.git.dir(), role.name().to_owned());
        let round = format!("attempt {attempt}/{}", self.config.limits.iterations);
        self.control.emit(Event::RunStarted {
            phase: phase.clone(),
            round,
            runner: agent.to_owned(),
        });
        let started = Instant::now();
        let request = Request {
            agent: self
                .config
                .agents
                .get(agent)
                .ok_or_else(|| Error::input(format!("there is no agent `{agent}`")))?,
            access: if role == Role::Plan {
                Access::Plan
            } else {
                Access::Read
            },
            root: &self.project.root,
            dir: &dir,
            run_dir: &self.runs.join(format!("{}-{phase}", self.usage.len() + 1)),
            prompt,
            resume,
            tools: &self.config.research_tools,
            timeout: TIMEOUT,
            budget_usd: self.total_usage().dollars_left(self.config.limits),
            env: agent::variables(self.task, &dir, &phase, Some(role), attempt),
        };
        let outcome = agent::run(&request, self.control)?;
        self.usage.push((role, outcome.usage));
        self.faults.record(
            agent,
            &outcome.ending,
            Timestamp::now(),
            self.config.backoff,
            fastrand::u64(..),
        );
        self.control.emit(outcome.ending.event(phase, started));
        Ok(outcome)
    }

    fn first_change(&self) -> Result<Option<String>> {
        let changes = self
            .workspace
            .git
            .changes(&self.tree, &self.workspace.fingerprint()?)?;
        Ok(changes.into_iter().next().map(|change| change.path))
    }

    fn total_usage(&self) -> Usage {
        self.usage
            .iter()
            .fold(Usage::default(), |total, (_, usage)| total + *usage)
    }

    /// Adds what was used to the task's totals.
    fn book_usage(&self) -> Result<()> {
        self.task.map_or(Ok(()), |task| {
            crate::reconcile::steer::add_usage(self.project, task, &self.usage)
        })
    }
}
