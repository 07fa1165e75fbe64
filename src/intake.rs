//! Makes tasks of issues. An issue has one task, of the same name in every clone.
//!
//! An issue's text becomes a title and a requirement, and nothing else: it can set no configuration. The task keeps the
//! text as it was when a person with write access vouched for it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::config::{self, Config, Layers};
use crate::error::{Error, Result};
use crate::forge::{self, Issue};
use crate::git::{Git, ref_component};
use crate::process::{Control, Job};
use crate::project::create::NewTask;
use crate::project::{Project, Task};
use crate::reconcile::{TaskStore, notice_merge};
use crate::{files, text};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_BODY: usize = 60_000;

/// One line of `intake.command`.
#[derive(Deserialize)]
struct Ticket {
    id: Value,
    title: String,
    #[serde(default)]
    body: Option<String>,
    #[serde(default)]
    url: Option<String>,
}

pub struct Intake<'a> {
    pub project: &'a Project,
    pub layers: &'a Layers,
    pub control: &'a Control,
}

/// Makes the task that a person has asked for in their own words. With no base named, it gets the default branch.
pub fn open_task(project: &Project, mut new: NewTask, control: &Control) -> Result<Task> {
    let git = Git::open(&project.root)?;
    if new.base_branch.is_empty() {
        git.remotes().learn_default_branch()?;
        new.base_branch = git.branches().default()?;
    }
    git.branches().check_name(&new.base_branch)?;
    let task = project.create_task(&new)?;
    project.add_default_context(&task)?;
    control.note(format!("created {}", task.path));
    crate::reconcile::notify::after("create", project, &task, control)?;
    Ok(task)
}

impl Ticket {
    fn task_name(&self) -> String {
        let id = self
            .id
            .as_str()
            .map_or_else(|| self.id.to_string(), str::to_owned);
        format!("issue-{}", ref_component(&id))
    }
}

impl From<Issue> for Ticket {
    fn from(issue: Issue) -> Self {
        Self {
            id: issue.number.into(),
            title: issue.title,
            body: Some(issue.body),
            url: Some(issue.url),
        }
    }
}

impl Intake<'_> {
    fn git(&self, config: &Config) -> Result<Git> {
        let git = Git::open(&self.project.root)?.with_control(self.control);
        Ok(git.with_remote(config.remote.as_deref()))
    }

    fn forge(&self, git: &Git, config: &Config) -> Result<Box<dyn forge::Forge + '_>> {
        forge::connect_once(git, config, self.control)?.ok_or_else(|| {
            Error::input("there is no forge to read issues from")
                .remedy("add a remote, or set `forge` in .trellis/reconcile.yaml")
        })
    }

    /// The task of one issue that a person has named. It is made if there is none.
    pub fn task_for(&self, number: u64) -> Result<Task> {
        let config = self.layers.resolve(None)?;
        let git = self.git(&config)?;
        match self.project.task_named(&format!("issue-{number}")) {
            Some(dir) => Task::load(self.project, &dir),
            None => self.create(
                &git,
                self.forge(&git, &config)?.issue(number)?.into(),
                "person",
            ),
        }
    }

    /// Makes the tasks that are missing, and suspends those whose issues are withdrawn.
    pub fn take_in(&self) -> Result<()> {
        let config = self.layers.resolve(None)?;
        let intake = &config.intake;
        if intake.label.is_none() && intake.command.is_empty() {
            return Ok(());
        }
        let git = self.git(&config)?;
        let mut listed = BTreeSet::new();
        match intake.label.as_ref().map(|label| &label.value) {
            None => {
                for ticket in self.ask(&intake.command)? {
                    listed.insert(ticket.task_name());
                    if self.is_wanted(&ticket.task_name()) {
                        self.admit(&git, ticket, "command")?;
                    }
                }
            }
            Some(label) => {
                let forge = self.forge(&git, &config)?;
                for issue in forge.issues(label)?.into_iter().rev() {
                    let name = format!("issue-{}", issue.number);
                    if self.is_wanted(&name) {
                        match forge.doubt_about_label(&issue, label)? {
                            Some(doubt) => self
                                .control
                                .warn(format!("issue {} is left alone: {doubt}", issue.number)),
                            None => self.admit(&git, issue.into(), "label")?,
                        }
                    }
                    listed.insert(name);
                }
            }
        }
        self.suspend_unlisted(&listed)
    }

    fn is_withdrawn(&self, name: &str) -> bool {
        TaskStore::new(self.project, name).notes().is_withdrawn
    }

    /// It has no task, or one that waits for the issue to come back.
    fn is_wanted(&self, name: &str) -> bool {
        let is_known = self.project.task_named(name).is_some()
            || TaskStore::new(self.project, name).dir.exists();
        !is_known || self.is_withdrawn(name)
    }

    fn admit(&self, git: &Git, ticket: Ticket, source: &str) -> Result<()> {
        let name = ticket.task_name();
        match self.project.task_named(&name) {
            Some(dir) => config::write_suspend(&dir, false)?,
            None if self.is_withdrawn(&name) => {}
            None => self.control.note(format!(
                "created {}",
                self.create(git, ticket, source)?.path
            )),
        }
        TaskStore::new(self.project, &name).note(|notes| notes.is_withdrawn = false)
    }

    fn create(&self, git: &Git, ticket: Ticket, source: &str) -> Result<Task> {
        git.remotes().learn_default_branch()?;
        let name = ticket.task_name();
        // Each clone makes its own, and a `git pull` would refuse to overwrite one that is merely untracked.
        git.index()
            .exclude(&format!("/{}.trellis/tasks/**/issue-*/", git.prefix))?;
        let body = text::printable(text::head(
            ticket.body.as_deref().unwrap_or_default(),
            LONGEST_BODY,
        ));
        let meta = json!({"issue": ticket.id, "issue_url": ticket.url, "intake": source});
        let task = self.project.create_task(&NewTask {
            name: Some(name),
            title: forge::closing_nothing(&text::one_line(&ticket.title, 200)),
            description: forge::closing_nothing(body.trim()),
            assignee: Some(String::new()),
            base_branch: git.branches().default()?,
            meta: meta.as_object().cloned().unwrap_or_default(),
            ..NewTask::default()
        })?;
        self.project.add_default_context(&task)?;
        task.update(self.project, |fields| {
            fields.insert("status".to_owned(), json!("in_progress"));
        })
    }

    fn suspend_unlisted(&self, listed: &BTreeSet<String>) -> Result<()> {
        for dir in self.project.task_dirs() {
            let name = files::name(&dir);
            if !name.starts_with("issue-")
                || listed.contains(&name)
                || config::is_suspended(&dir)
                || self.is_withdrawn(&name)
            {
                continue;
            }
            let task = Task::load(self.project, &dir);
            let is_ours =
                task.is_ok_and(|task| task.meta("intake").is_some_and(|source| source != "person"));
            // An issue also leaves the list when its pull request is merged. If that is unknown, the next intake decides.
            if is_ours
                && notice_merge(self.project, self.layers, &dir, true, self.control)? == Some(false)
            {
                self.control.note(format!(
                    "{name} is closed or has lost its label; suspending the task"
                ));
                TaskStore::new(self.project, &name).note(|notes| notes.is_withdrawn = true)?;
                config::write_suspend(&dir, true)?;
            }
        }
        Ok(())
    }

    fn ask(&self, command: &[String]) -> Result<Vec<Ticket>> {
        let job = Job::new(
            command.iter().map(Into::into).collect(),
            &self.project.root,
            COMMAND_TIMEOUT,
        );
        let answer = job.capture(self.control)?;
        if !answer.exit.ok() {
            let said = text::one_line(&String::from_utf8_lossy(&answer.stderr), 300);
            return Err(Error::environment(format!(
                "`intake.command` failed ({}): {said}",
                answer.exit
            )));
        }
        let mut tickets = Vec::new();
        for (line, number) in files::decode(&answer.stdout, "`intake.command`")?
            .lines()
            .zip(1..)
        {
            if line.trim().is_empty() {
                continue;
            }
            let ticket =
                serde_json::from_str::<Ticket>(line).map_err(|error| text::json_problem(&error));
            let problem = match ticket {
                Ok(ticket) if !(ticket.id.is_string() || ticket.id.is_u64()) => {
                    "`id` is neither text nor a number".to_owned()
                }
                Ok(ticket) if ticket.title.trim().is_empty() => "`title` is empty".to_owned(),
                Ok(ticket) => {
                    tickets.push(ticket);
                    continue;
                }
                Err(problem) => problem,
            };
            return Err(Error::input(format!(
                "line {number} of `intake.command`'s output: {problem}"
            ))
            .remedy(
                r#"print one object a line, such as {"id": "A-1", "title": "…", "body": "…"}"#,
            ));
        }
        Ok(tickets)
    }
}
