//! What an interactive agent is told as its conversation starts, and on each turn.

use serde_json::json;

use crate::config::Housekeeping;
use crate::error::Result;
use crate::git::Git;
use crate::project::documents::Documents;
use crate::project::manifest::Manifest;
use crate::project::workflow::Workflow;
use crate::project::{Current, Lifecycle, Project, Task};
use crate::{files, manifests, text};

/// Under Claude Code's cap of 10,000 characters. The other parts each have a bound, and the workflow gets what is left.
const OPENING_BYTES: usize = 9800;
const BREADCRUMB_BYTES: usize = 8000;
const LISTED_TASKS: usize = 10;
const TASK_BYTES: usize = 1500;
const SPEC_BYTES: usize = 1500;
const GIT_BYTES: usize = 500;
const LINE: usize = 150;

/// Where a conversation takes place: in which project, in which host, and on which task.
pub struct Setting<'a> {
    pub project: &'a Project,
    pub housekeeping: &'a Housekeeping,
    /// The host's name; empty for any.
    pub platform: &'a str,
    pub current: Current,
}

/// The name of the workflow state, and the task or what is wrong with it.
struct WorkflowState {
    state: String,
    task: Option<Task>,
    problem: Option<String>,
}

impl Setting<'_> {
    fn workflow_state(&self) -> WorkflowState {
        let without = |state: &str, problem| WorkflowState {
            state: state.to_owned(),
            task: None,
            problem,
        };
        match &self.current {
            Current::None => without("no_task", None),
            Current::Several(_) => {
                let problem = "Other conversations have tasks; this one has none until `trellis task start TASK`.";
                without("no_task", Some(problem.to_owned()))
            }
            Current::Task { pointer, .. } => {
                let Ok(dir) = self.project.task_dir(pointer) else {
                    let problem = format!("{pointer} no longer exists; run `trellis task finish`.");
                    return without("stale_session", Some(problem));
                };
                match Task::load(self.project, &dir) {
                    Ok(task) => WorkflowState {
                        state: task.status(),
                        task: Some(task),
                        problem: None,
                    },
                    Err(error) => without("task_error", Some(error.message)),
                }
            }
        }
    }

    /// The per-turn reminder. Its words come from `workflow.md` alone.
    pub fn breadcrumb(&self) -> Result<String> {
        let now = self.workflow_state();
        let workflow = Workflow::read(self.project, self.platform)?;
        let is_inline = self.platform == "codex" && self.housekeeping.codex_works_inline();
        let block = is_inline
            .then(|| workflow.block(&format!("{}-inline", now.state)))
            .flatten()
            .or_else(|| workflow.block(&now.state));
        let state = line(&now.state);
        let mut lines = vec![match &now.task {
            Some(task) => format!(
                "Task: {} ({state})",
                line(task.text("id").unwrap_or(&task.name))
            ),
            None => format!("Status: {state}"),
        }];
        lines.extend(now.problem.map(|problem| text::one_line(&problem, 300)));
        lines.push(block.unwrap_or_else(|| {
            format!(
                "No [workflow-state:{state}] block was found. See .trellis/workflow.md for the current step."
            )
        }));
        let body = clip(&lines.join("\n"), BREADCRUMB_BYTES, ".trellis/workflow.md");
        Ok(format!("<workflow-state>\n{body}\n</workflow-state>"))
    }

    /// The opening context. `is_new` is false after a compaction, when the first reply has long been given.
    pub fn opening(&self, is_new: bool) -> Result<String> {
        let project = self.project;
        std::thread::scope(|scope| {
            let git = Git::unchecked(&project.here);
            let status = scope.spawn({
                let git = git.clone();
                move || git.short_status()
            });
            let commits = scope.spawn(move || {
                let format = "--format=%h %s";
                git.run(&["log", "-5", "--no-show-signature", "--no-decorate", format])
            });
            let now = self.workflow_state();
            let notice = self.housekeeping.first_reply_notice().filter(|_| is_new);
            let workflow = Workflow::read(project, self.platform)?.summary();
            let specs = self.spec_indexes(now.task.as_ref()).join("\n");
            let describe = |task: &Task| {
                json!({
                    "path": line(&task.path),
                    "title": line(task.title()),
                    "next": next_step(project, task),
                })
            };
            let mut values = json!({
                "notice": notice.map(|words| json!({"words": text::head(words, 300)})),
                "developer": project.developer().as_deref().map(line),
                "tasks": self.active_tasks(),
                "journal": project.active_journal().map(|path| line(&project.show(&path))),
                "workflow": workflow,
                "specs": clip(&specs, SPEC_BYTES, ".trellis/spec"),
                "state": line(&now.state),
                "task": now.task.as_ref().map(describe),
                "problem": now.problem.map(|problem| text::head(&problem, 300).to_owned()),
            });
            let [commits, status] = [commits, status]
                .map(|asked| asked.join().ok().and_then(Result::ok).unwrap_or_default());
            let commits = commits.lines().map(line).collect::<Vec<_>>().join("\n");
            values["commits"] = json!(clip(&commits, GIT_BYTES, "`git log`"));
            let mut lines = status.lines();
            let heading = lines.next().map(|first| first.trim_start_matches("## "));
            let branch = heading.and_then(|heading| heading.split("...").next());
            values["branch"] = json!(branch.map(line));
            values["changes"] = json!(lines.count());
            let whole = manifests::render("prompts/session.md", &values)?;
            if whole.len() <= OPENING_BYTES {
                return Ok(whole);
            }
            let room = OPENING_BYTES.saturating_sub(whole.len() - workflow.len());
            values["workflow"] = json!(clip(&workflow, room, ".trellis/workflow.md"));
            manifests::render("prompts/session.md", &values)
        })
    }

    /// The latest few, so that the cost does not grow with the project.
    fn active_tasks(&self) -> serde_json::Value {
        let dirs = self.project.task_dirs();
        let describe = |dir| match Task::load(self.project, dir) {
            Ok(task) => line(&format!(
                "- {} ({}): {}",
                task.name,
                task.status(),
                task.title()
            )),
            Err(_) => line(&format!("- {} (unreadable)", files::name(dir))),
        };
        let latest: Vec<String> = dirs
            .iter()
            .rev()
            .take(LISTED_TASKS)
            .map(|dir| describe(dir))
            .collect();
        let latest = clip(&latest.join("\n"), TASK_BYTES, "`trellis task list`");
        json!({"count": dirs.len(), "latest": latest})
    }

    fn spec_indexes(&self, task: Option<&Task>) -> Vec<String> {
        let elsewhere = self.housekeeping.packages_out_of_scope(task);
        let folders = files::list(&self.project.path("spec"))
            .into_iter()
            .filter(|folder| !elsewhere.contains(&files::name(folder).as_str()));
        let with_layers =
            folders.flat_map(|folder| [folder.clone()].into_iter().chain(files::list(&folder)));
        let indexes = with_layers
            .map(|folder| folder.join("index.md"))
            .filter(|index| index.is_file());
        indexes
            .map(|index| format!("- {}", self.project.show(&index)))
            .collect()
    }
}

/// Which of the template's next steps applies.
fn next_step(project: &Project, task: &Task) -> &'static str {
    let has_context = || {
        Manifest::read(project, &task.dir.join("implement.jsonl"))
            .is_ok_and(|manifest| !manifest.rows.is_empty())
    };
    match task.lifecycle() {
        Lifecycle::Completed => "archive",
        Lifecycle::Review => "review",
        Lifecycle::Rejected => "clarify",
        _ if !Documents::read(project, task)
            .is_ok_and(|documents| documents.has_requirements()) =>
        {
            "requirements"
        }
        Lifecycle::Planning if !has_context() => "context",
        Lifecycle::Planning => "start",
        Lifecycle::InProgress => "work",
    }
}

fn line(text: &str) -> String {
    text::head(&text::one_line(text, LINE), LINE).to_owned()
}

/// At most `bytes` of `text`, and where the rest is.
fn clip(text: &str, bytes: usize, rest: &str) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}\n[cut; see {rest}]", text::first_lines(text, bytes))
}
