//! What the page can ask for. Each request calls what the command of that name calls, and then lets the task go on.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Backend, drafts, previews, views};
use crate::config;
use crate::error::{Error, Result};
use crate::intake::open_task;
use crate::project::create::NewTask;
use crate::reconcile::steer::{self, Steered};
use crate::reconcile::{Queued, Reason, inspect, landing};
use crate::{files, text};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Create {
    requirement: String,
    #[serde(default)]
    quick: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Approve {
    tree: String,
    shown: Option<String>,
    criterion: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Accept {
    keys: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LandAll {
    /// Each task, with the tree that was shown of it.
    tasks: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct KeepDraft {
    task: Option<String>,
    #[serde(flatten)]
    draft: drafts::Draft,
}

#[derive(Deserialize)]
struct Land {
    tree: Option<String>,
    /// The digest of the repair that was shown, if an earlier landing needed one.
    repair: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Pick {
    agent: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Revise {
    message: String,
    comments: Vec<Comment>,
    /// The names of the drafts that this sends.
    drafts: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Comment {
    path: String,
    line: u32,
    /// `old` for a line that the change removes.
    #[serde(default)]
    side: String,
    #[serde(default)]
    code: String,
    /// The code has changed since, so the number may be that of another line.
    #[serde(default)]
    is_outdated: bool,
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Retry {
    hint: String,
    shown: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Discard {
    restart: bool,
}

pub fn keep_draft(backend: &Backend, body: &[u8]) -> Result<Value> {
    let KeepDraft { task, draft } = parse(body)?;
    let dir = task.map(|task| backend.task_dir(&task)).transpose()?;
    drafts::save(backend, dir.as_deref(), draft)
}

/// If one of the tasks is not as it was shown, none is queued.
pub fn land_all(backend: &Backend, body: &[u8]) -> Result<Value> {
    let LandAll { tasks } = parse(body)?;
    let job =
        |(task, tree): (String, String)| landing_of(backend, &backend.task_dir(&task)?, Some(tree));
    let jobs = tasks.into_iter().map(job).collect::<Result<Vec<_>>>()?;
    let message = format!("queued {} to land", text::count(jobs.len(), "task"));
    backend.requests.ask(&backend.project, jobs)?;
    Ok(json!({"message": message}))
}

fn landing_of(backend: &Backend, dir: &Path, tree: Option<String>) -> Result<(String, Queued)> {
    if let Some(seen) = &tree {
        let status = inspect(&backend.project, &backend.layers()?, dir);
        if status.tree.as_deref() != Some(seen) {
            return Err(has_changed(dir));
        }
    }
    let job = Queued::Land {
        tree,
        has_begun: false,
    };
    Ok((files::name(dir), job))
}

fn has_changed(dir: &Path) -> Error {
    let task = files::name(dir);
    let message = format!("the task has changed since that was shown ({task})");
    Error::input(message).remedy("review it again")
}

pub fn create(backend: &Backend, body: &[u8]) -> Result<Value> {
    let Create { requirement, quick } = parse(body)?;
    // A mistake in the configuration leaves no task behind.
    backend.layers()?.resolve(None)?;
    let new = NewTask::from_requirement(&requirement)?;
    let task = open_task(&backend.project, new, &backend.control)?;
    if quick {
        config::write_quick(&task.dir)?;
    }
    task.update(&backend.project, |fields| {
        fields.insert("status".to_owned(), json!("in_progress"));
    })?;
    backend.run(&task.dir)?;
    drafts::forget(backend, None, &["create"])?;
    Ok(json!({"task": task.name, "message": format!("created {}", task.name)}))
}

pub fn perform(backend: &Arc<Backend>, dir: &Path, action: &str, body: &[u8]) -> Result<Value> {
    let project = &backend.project;
    let layers = &backend.layers()?;
    // Whether the task gets a turn afterwards. A landing is a job of its own.
    let mut goes_on = !matches!(action, "withdraw" | "end-preview" | "suspend" | "land");
    let is_as_shown = |shown: Option<String>| match shown {
        Some(shown) if shown != views::digest_of(&inspect(project, layers, dir)) => {
            Err(has_changed(dir))
        }
        _ => Ok(()),
    };
    let steered = match action {
        "approve" => {
            let approve: Approve = parse(body)?;
            is_as_shown(approve.shown)?;
            let tree = Some(&*approve.tree);
            match approve.criterion {
                Some(number) => steer::settle(project, layers, dir, number, tree)?,
                None => steer::approve(project, layers, dir, tree)?,
            }
        }
        "accept" => steer::accept(project, layers, dir, &parse::<Accept>(body)?.keys)?,
        "withdraw" => {
            steer::withdraw(project, dir)?;
            if inspect(project, layers, dir).queued.is_some() {
                let error = Error::input("its landing has begun");
                return Err(error.remedy("suspend the task to stop that"));
            }
            Steered::Done("it is no longer queued; what you have told it stays".to_owned())
        }
        "pick" => steer::pick(project, layers, dir, &parse::<Pick>(body)?.agent)?,
        "revise" => {
            let revise: Revise = parse(body)?;
            steer::revise(project, dir, &revise.request())?;
            let sent = Vec::from_iter(revise.drafts.iter().map(String::as_str));
            drafts::forget(backend, Some(dir), &sent)?;
            Steered::Done(match inspect(project, layers, dir).reason {
                Some(Reason::Suspended) => {
                    "noted; the agent gets it once the task is resumed".to_owned()
                }
                _ => "sent to the agent".to_owned(),
            })
        }
        "retry" => {
            let Retry { hint, shown } = parse(body)?;
            is_as_shown(shown)?;
            let hint = Some(hint).filter(|hint| !hint.trim().is_empty());
            let steered = steer::retry(project, layers, dir, hint)?;
            if matches!(steered, Steered::Done(_)) {
                drafts::forget(backend, Some(dir), &["retry"])?;
            }
            steered
        }
        "resume" => steer::resume(project, layers, dir)?,
        "run" => Steered::Done("started".to_owned()),
        "preview" => {
            let address = previews::start(backend, dir)?;
            return Ok(
                json!({"task": files::name(dir), "message": format!("it runs at {address}"), "url": address}),
            );
        }
        "end-preview" => {
            backend.previews.stop(dir);
            Steered::Done("stopped".to_owned())
        }
        "suspend" => steer::suspend(project, dir)?,
        "discard" => {
            goes_on = parse::<Discard>(body)?.restart;
            discard(backend, dir, goes_on)?
        }
        "land" => {
            let Land { tree, repair } = parse(body)?;
            let job = landing_of(backend, dir, tree)?;
            if repair.is_some() && repair == landing::unread_repair(project, dir)?.map(text::sha256)
            {
                landing::accept_repair(project, dir)?;
            }
            backend.requests.ask(project, vec![job])?;
            Steered::Done("queued to land".to_owned())
        }
        _ => return Err(Error::input(format!("there is no action `{action}`"))),
    };
    match steered {
        Steered::Refused(status) => Err(Error::input(format!(
            "{}: {}",
            status.headline(),
            status.message
        ))),
        Steered::Done(message) => {
            if goes_on {
                // A child is run by the task that owns it.
                let task = crate::project::Task::load(project, dir).ok();
                let owner = task.and_then(|task| {
                    Some(dir.with_file_name(task.owners().first()?)).filter(|_| !backend.watches)
                });
                backend.run(owner.as_deref().unwrap_or(dir))?;
            }
            Ok(json!({"task": files::name(dir), "message": message}))
        }
    }
}

fn discard(backend: &Backend, dir: &Path, restarts: bool) -> Result<Steered> {
    let status = steer::discard(&backend.project, &backend.layers()?, dir, &backend.control)?;
    if status.reason != Some(Reason::Discarded) {
        return Ok(Steered::Refused(Box::new(status)));
    }
    if !restarts {
        return Ok(Steered::Done(status.message));
    }
    steer::restart(&backend.project, dir)?;
    Ok(Steered::Done("beginning again from the base".to_owned()))
}

impl Revise {
    /// In the words that `trellis revise -m` would get.
    fn request(&self) -> String {
        let mut parts = vec![self.message.trim().to_owned()];
        let comments = self.comments.iter();
        for comment in comments.filter(|comment| !comment.text.trim().is_empty()) {
            let place = text::one_line(&format!("{}:{}", comment.path, comment.line), 400);
            let removed = if comment.is_outdated {
                " of an earlier version"
            } else if comment.side == "old" {
                ", a line that was removed"
            } else {
                ""
            };
            let code = text::indent(&text::one_line(&comment.code, 400), "    ");
            parts.push(format!(
                "{}\n(on {place}{removed})\n\n{code}",
                comment.text.trim()
            ));
        }
        parts.join("\n\n")
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = if body.is_empty() { b"{}" } else { body };
    serde_json::from_slice(body)
        .map_err(|error| Error::input(format!("the request is not valid: {error}")))
}
