//! An executor's hold on the record of a task that runs elsewhere.

use jiff::Timestamp;
use serde_json::json;

use super::desired::Options;
use super::outcome::{Outcome, Reason};
use super::remote::{Record, Steering};
use super::state::State;
use super::status::Status;
use super::store::{Lock, Store};
use crate::error::{Error, Result};
use crate::project::{Lifecycle, Project, Task};

pub struct Remote<'a> {
    project: &'a Project,
    store: Store,
    state: State,
    saved: State,
    _lock: Lock,
}

impl<'a> Remote<'a> {
    /// `None` if another process holds the task.
    pub fn open(project: &'a Project, task: &Task, options: &Options) -> Result<Option<Self>> {
        let store = Store::new(project, &task.name);
        let Some(_lock) = store.lock(project)? else {
            return Ok(None);
        };
        let state = store.load()?;
        if let Some(site) = &state.site {
            return Err(
                Error::input(format!("this task's work is in {}", site.top.display()))
                    .remedy("run it without --executor"),
            );
        }
        if !options.unattended {
            store.release()?;
        }
        Ok(Some(Self {
            project,
            store,
            saved: state.clone(),
            state,
            _lock,
        }))
    }

    fn record(&mut self) -> &mut Record {
        self.state.remote.get_or_insert_default()
    }

    pub fn save(&mut self) -> Result<()> {
        if self.state != self.saved {
            self.store.save(&self.state)?;
            self.saved = self.state.clone();
        }
        Ok(())
    }

    pub fn has_started(&self) -> bool {
        self.state.remote.is_some()
    }

    pub fn delivered(&self) -> Option<&str> {
        self.state.delivered.as_deref()
    }

    pub fn steering(&self) -> &[Steering] {
        self.state
            .remote
            .as_ref()
            .map_or(&[], |record| &record.steering)
    }

    pub fn result_of(&self, run: &str) -> Option<&Status> {
        self.state
            .remote
            .as_ref()?
            .result
            .as_ref()
            .filter(|(id, _)| id == run)
            .map(|(_, status)| status)
    }

    pub fn logged_until(&self) -> Option<Timestamp> {
        self.state.remote.as_ref()?.logged_until
    }

    /// Whether an event of that time has not been passed on yet. From now on it has.
    pub fn is_new(&mut self, time: Timestamp) -> bool {
        let is_new = self.logged_until().is_none_or(|until| time > until);
        self.record().logged_until = self.logged_until().max(Some(time));
        is_new
    }

    /// A run is under way, so an earlier result is no longer the task's status.
    pub fn start(&mut self, task: &Task) -> Result<()> {
        self.record().shown = None;
        if task.lifecycle() == Lifecycle::Planning {
            task.update(self.project, |fields| {
                drop(fields.insert("status".to_owned(), json!("in_progress")))
            })?;
        }
        self.save()
    }

    /// Takes over what the run `run` reported.
    pub fn conclude(&mut self, task: &Task, run: &str, reported: Status) -> Result<Status> {
        // Its paths are the pod's.
        let status = Status {
            task: task.name.clone(),
            worktree: None,
            spec_patch: None,
            ..reported
        };
        self.state.delivered = status
            .commit
            .clone()
            .filter(|_| status.pushed)
            .or(self.state.delivered.take());
        self.record().result = Some((run.to_owned(), status.clone()));
        let stage = if status.reason == Some(Reason::Verified)
            || status.reason == Some(Reason::MarkersOnly)
        {
            "review"
        } else {
            "in_progress"
        };
        let done = status
            .phases
            .iter()
            .rposition(|phase| phase.done || phase.attempts > 0)
            .map(|index| index + 1);
        let mirrored = [
            ("status", json!(stage)),
            ("current_phase", json!(done)),
            ("branch", json!(status.branch)),
            ("base_branch", json!(status.base)),
            ("commit", json!(self.state.delivered)),
            ("pr_url", json!(status.pr_url)),
        ];
        task.update(self.project, |fields| {
            fields.extend(
                mirrored
                    .into_iter()
                    .filter(|(_, value)| !value.is_null())
                    .map(|(key, value)| (key.to_owned(), value)),
            )
        })?;
        self.show(status)
    }

    /// The task rests for a reason that was found here.
    pub fn rest(&mut self, task: &Task, outcome: Outcome) -> Result<Status> {
        let last = self
            .state
            .remote
            .as_ref()
            .and_then(|record| record.result.clone());
        let mut status = last.map_or_else(
            || Status::stored(self.project, &task.dir, outcome.clone()),
            |(_, status)| status,
        );
        status.rest(outcome);
        if status.reason == Some(Reason::Merged) {
            self.state.merged = true;
            task.update(self.project, |fields| {
                drop(fields.insert("status".to_owned(), json!("completed")))
            })?;
        }
        if self.has_started() {
            self.show(status)
        } else {
            Ok(status)
        }
    }

    fn show(&mut self, status: Status) -> Result<Status> {
        self.record().shown = Some(status.clone());
        self.save().map(|()| status)
    }
}
