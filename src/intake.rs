//! Makes tasks of issues, and of work that others have begun. An issue has one task, of the same name in every clone.
//!
//! An issue's text becomes a title and a requirement, and nothing else: it can set no configuration. The task keeps the
//! text as it was when a person with write access vouched for it.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::json;

use crate::config::{self, Config, Layers};
use crate::error::{Cause, Error, Result};
use crate::forge::trackers::{self, Issue, IssueId, TrackerKind};
use crate::forge::{self, Offer};
use crate::git::{CommitId, Git, ref_component};
use crate::process::{Control, Job};
use crate::project::create::NewTask;
use crate::project::{Project, Task};
use crate::reconcile::{TaskStore, notice_merge};
use crate::{files, text};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_BODY: usize = 60_000;

/// Makes tasks of issues, on a forge or in a tracker.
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

fn task_name(id: &IssueId) -> String {
    format!("issue-{}", ref_component(&id.to_string()))
}

/// Who has asked for a task, as its `meta.intake` says, and where its issue is.
#[derive(Clone, Copy)]
struct Source(&'static str, TrackerKind);

impl Intake<'_> {
    fn git(&self, config: &Config) -> Result<Git> {
        let git = Git::open(&self.project.root)?.with_control(self.control);
        Ok(git.with_remotes(config))
    }

    /// The task of one issue that a person has named. It is made if there is none.
    pub fn task_for(&self, id: &IssueId) -> Result<Task> {
        let config = self.layers.resolve(None)?;
        let git = self.git(&config)?;
        if let Some(dir) = self.project.task_named(&task_name(id)) {
            return Task::load(self.project, &dir);
        }
        let kind = match (id, TrackerKind::configured(&config).0) {
            (IssueId::Number(_), _) => TrackerKind::Forge,
            (_, TrackerKind::Forge) => {
                let error = Error::input(format!(
                    "{id} is the key of a tracker's issue, and none is configured"
                ));
                return Err(
                    error.remedy("set `intake.linear` or `intake.jira` in .trellis/reconcile.yaml")
                );
            }
            (_, kind) => kind,
        };
        let issue = trackers::connect(kind, &git, &config, self.control)?.issue(id)?;
        // One that has moved to another team answers under its new key.
        if let Some(dir) = self.project.task_named(&task_name(&issue.id)) {
            return Task::load(self.project, &dir);
        }
        if let Some(blocker) = self.blocker_without_task(&issue) {
            self.control.warn(format!(
                "{id} is blocked by {blocker}, which has no task and is not waited for"
            ));
        }
        self.create(&git, issue, Source("person", kind))
    }

    /// A task that carries on from the branch or the pull request `from`. With no `requirement`, that is what the pull
    /// request or the commits say.
    pub fn take_over(
        &self,
        from: &str,
        requirement: Option<String>,
        base: Option<String>,
    ) -> Result<NewTask> {
        let config = self.layers.resolve(None)?;
        let git = self.git(&config)?;
        let (tip, offer) = self.find_work(&git, &config, from)?;
        let base = match base.or(offer.as_ref().map(|offer| offer.base.clone())) {
            Some(base) => base,
            None => git.branches().default()?,
        };
        git.branches().check_name(&base)?;
        let base_tip = git.branches().base_tip(&base)?;
        let point = base_tip.map_or(Ok(None), |base| git.history().merge_base(&base, &tip))?;
        let point = point.filter(|point| *point != tip).ok_or_else(|| {
            Error::input(format!(
                "--from: {from} has no work of its own that forks from {base}"
            ))
            .remedy("name its base with --base-branch")
        })?;
        let theirs = match &offer {
            Some(offer) => format!("{}\n\n{}", offer.title, files::with_lf(&offer.body)),
            None => git.history().messages(&point, &tip)?,
        };
        let theirs = || forge::defused(&text::printable(text::head(&theirs, LONGEST_BODY)));
        let mut new = NewTask::from_requirement(&requirement.unwrap_or_else(theirs))?;
        new.meta.insert(
            "from".to_owned(),
            json!(offer.map_or(from.to_owned(), |offer| offer.url)),
        );
        new.meta.insert("from_commit".to_owned(), json!(tip));
        Ok(NewTask {
            base_branch: base,
            ..new
        })
    }

    /// The tip of what `from` names, and its pull request if it is one. A branch that is only on the remote is fetched.
    fn find_work(
        &self,
        git: &Git,
        config: &Config,
        from: &str,
    ) -> Result<(CommitId, Option<Offer>)> {
        let missing = || {
            Error::input(format!(
                "--from: `{from}` is no branch, commit or pull request"
            ))
            .remedy("name a branch, or give a pull request's number or address")
        };
        let is_address = from.contains("://");
        let last = if is_address {
            from.trim_end_matches('/').rsplit('/').next()
        } else {
            Some(from.trim_start_matches(['#', '!']))
        };
        let number = last.and_then(|last| last.parse::<u64>().ok());
        let Some(number) = number
            .filter(|_| is_address || git.branches().tip(from).is_ok_and(|tip| tip.is_none()))
        else {
            let mut tip = git.history().commit_of(from)?;
            if tip.is_none()
                && git.branches().is_name(from)?
                && let Some(remote) = git.remotes().chosen()?
            {
                tip = git.remotes().fetch(&remote, from)?;
            }
            return Ok((tip.ok_or_else(missing)?, None));
        };
        let offer = forge::connect_once(git, config, self.control)?
            .ok_or_else(missing)?
            .offer(number)?;
        if is_address && !offer.url.eq_ignore_ascii_case(from.trim_end_matches('/')) {
            return Err(
                Error::input(format!("--from: {from} is not of this repository"))
                    .remedy("run it in a clone of that one"),
            );
        }
        git.branches().check_name(&offer.base)?;
        git.remotes().fetch_base(&offer.base)?;
        let tip = git.remotes().fetch_ref(&offer.head_ref)?;
        Ok((tip.ok_or_else(missing)?, Some(offer)))
    }

    /// Makes the tasks that are missing, and suspends those whose issues are withdrawn.
    pub fn take_in(&self) -> Result<()> {
        let config = self.layers.resolve(None)?;
        let (kind, label) = TrackerKind::configured(&config);
        if label.is_none() && config.intake.command.is_empty() {
            return Ok(());
        }
        let git = self.git(&config)?;
        let tracker = match label {
            Some(label) => Some((trackers::connect(kind, &git, &config, self.control)?, label)),
            None => None,
        };
        let (issues, source) = match &tracker {
            Some((tracker, label)) => (tracker.issues(label)?, Source("label", kind)),
            None => (self.ask(&config.intake.command)?, Source("command", kind)),
        };
        let listed = issues.iter().map(|issue| task_name(&issue.id)).collect();
        let mut wanted = Vec::new();
        for issue in issues
            .into_iter()
            .filter(|issue| self.is_wanted(&task_name(&issue.id)))
        {
            let doubt = tracker
                .as_ref()
                .map(|(tracker, label)| tracker.doubt_about_label(&issue, label));
            match doubt.transpose()?.flatten() {
                Some(doubt) => self.leave_alone(&issue, &doubt),
                None => wanted.push(issue),
            }
        }
        // A blocker comes first, so that there is a task to depend on.
        while let Some(next) = wanted
            .iter()
            .position(|issue| self.blocker_without_task(issue).is_none())
        {
            let issue = wanted.remove(next);
            match self.admit(&git, issue.clone(), source) {
                Err(error) if error.cause == Cause::Input => {
                    self.leave_alone(&issue, &error.message)
                }
                admitted => admitted?,
            }
        }
        for issue in &wanted {
            let blockers = text::list(issue.blocked_by.iter().map(IssueId::to_string), 5);
            self.leave_alone(issue, &format!("it is blocked by {blockers}"));
        }
        self.suspend_unlisted(&listed)
    }

    fn leave_alone(&self, issue: &Issue, why: &str) {
        self.control
            .warn(format!("issue {} is left alone: {why}", issue.id));
    }

    fn blocker_without_task<'i>(&self, issue: &'i Issue) -> Option<&'i IssueId> {
        issue
            .blocked_by
            .iter()
            .find(|id| self.project.task_named(&task_name(id)).is_none())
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

    fn admit(&self, git: &Git, issue: Issue, source: Source) -> Result<()> {
        let name = task_name(&issue.id);
        match self.project.task_named(&name) {
            Some(dir) => config::write_suspend(&dir, false)?,
            None if self.is_withdrawn(&name) => {}
            None => self
                .control
                .note(format!("created {}", self.create(git, issue, source)?.path)),
        }
        TaskStore::new(self.project, &name).note(|notes| notes.is_withdrawn = false)
    }

    fn create(&self, git: &Git, issue: Issue, source: Source) -> Result<Task> {
        git.remotes().learn_default_branch()?;
        let name = task_name(&issue.id);
        // Each clone makes its own, and a `git pull` would refuse to overwrite one that is merely untracked.
        git.index()
            .exclude(&format!("/{}.trellis/tasks/**/issue-*/", git.prefix))?;
        let body = text::printable(text::head(
            issue.body.as_deref().unwrap_or_default(),
            LONGEST_BODY,
        ));
        let Source(asker, kind) = source;
        let mut meta = json!({"issue": issue.id, "issue_url": issue.url, "intake": asker});
        if kind != TrackerKind::Forge {
            meta["tracker"] = json!(kind);
        }
        let task = self.project.create_task(&NewTask {
            name: Some(name),
            title: forge::defused(&text::one_line(&issue.title, 200)),
            description: forge::defused(body.trim()),
            assignee: Some(String::new()),
            base_branch: git.branches().default()?,
            meta: meta.as_object().cloned().unwrap_or_default(),
            ..NewTask::default()
        })?;
        self.project.add_default_context(&task)?;
        let mut blockers = Vec::from_iter(issue.blocked_by.iter().map(task_name));
        blockers.retain(|name| *name != task.name && self.project.task_named(name).is_some());
        config::write_depends_on(&task.dir, &blockers)?;
        task.set(self.project, "status", json!("in_progress"))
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

    fn ask(&self, command: &[String]) -> Result<Vec<Issue>> {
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
        let mut issues = Vec::new();
        let output = files::decode(&answer.stdout, "`intake.command`")?;
        for (line, number) in output.lines().zip(1..) {
            let problem = match serde_json::from_str::<Issue>(line) {
                _ if line.trim().is_empty() => continue,
                Ok(issue) if issue.title.trim().is_empty() => "`title` is empty".to_owned(),
                Ok(issue) => {
                    issues.push(issue);
                    continue;
                }
                Err(error) => text::json_problem(&error),
            };
            let problem = format!("line {number} of `intake.command`'s output: {problem}");
            return Err(Error::input(problem).remedy(
                r#"print one object a line, such as {"id": "A-1", "title": "…", "body": "…"}"#,
            ));
        }
        Ok(issues)
    }
}
