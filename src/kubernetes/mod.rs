//! Runs a task as a Kubernetes Job. The cluster schedules, restarts and isolates; the pod runs the same loop.

mod bundle;
mod cluster;
mod job;
mod objects;
pub mod pod;

use std::path::Path;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::config::Layers;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::git::Git;
use crate::process::Control;
use crate::project::{Lifecycle, Project};
use crate::reconcile::dependencies::{self, Start};
use crate::reconcile::{
    Desired, Options, Outcome, Reason, Remote, Status, Store, TaskState, concluded,
};
use bundle::Bundle;
use cluster::{Cluster, Kind};
use objects::Objects;

const TICK: Duration = Duration::from_secs(1);
/// A Job is dear, so the forge is asked for news this rarely.
const FEEDBACK_INTERVAL: SignedDuration = SignedDuration::from_mins(10);

struct Run<'a> {
    project: &'a Project,
    layers: &'a Layers,
    options: &'a Options,
    control: &'a Control,
    git: Git,
    cluster: Cluster<'a>,
    desired: Desired,
    remote: Remote<'a>,
    /// Of the Job, the ConfigMap and the claim.
    name: String,
}

/// As `reconcile::reconcile`, with the work done in a pod. An interruption leaves the Job running, to be adopted.
pub fn reconcile(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
    control: &Control,
) -> Result<Status> {
    let run = || {
        let desired = Desired::load(project, layers, dir, options)?;
        let Some(remote) = Remote::open(project, &desired.task, options)? else {
            return Ok(Status::locked(project, dir));
        };
        let store = Store::new(project, &desired.task.name);
        let control = &control.child(&desired.task.name, move |event| store.record(event));
        let git = Git::open(&project.root)?;
        let name = objects::name(&Bundle::gather(project, &git, layers, &desired)?);
        let cluster = Cluster::connect(&desired.config, control)?;
        Run {
            project,
            layers,
            options,
            control,
            git,
            cluster,
            desired,
            remote,
            name,
        }
        .converge()
    };
    concluded(project, layers, dir, options, control, run())
}

/// The objects that would be made for these tasks, as a `List`. No cluster is asked.
pub fn dry_run(project: &Project, layers: &Layers, dirs: &[std::path::PathBuf]) -> Result<Value> {
    let (git, mut items) = (Git::open(&project.root)?, Vec::new());
    for dir in dirs {
        let desired = Desired::load(project, layers, dir, &Options::default())?;
        let Objects {
            config_map,
            claim,
            job,
            ..
        } = Objects::of(
            &Bundle::gather(project, &git, layers, &desired)?,
            &desired.config.kubernetes,
        )?;
        items.extend([config_map, claim, job]);
    }
    Ok(json!({"apiVersion": "v1", "kind": "List", "items": items}))
}

impl Run<'_> {
    fn converge(&mut self) -> Result<Status> {
        if let Some(outcome) = self.needs_no_pod()? {
            return self.remote.rest(&self.desired.task, outcome);
        }
        // What this call has asked for. A Job for something else after that is another watcher's, and is not fought over.
        let mut asked = None;
        let mut was_running = false;
        loop {
            let reloaded = Desired::load(
                self.project,
                self.layers,
                &self.desired.task.dir,
                self.options,
            );
            if !self.desired.task.dir.exists()
                || reloaded
                    .as_ref()
                    .is_ok_and(|desired| desired.config.suspend)
            {
                self.cluster.delete(Kind::Job, &self.name, None)?;
                self.desired = reloaded?;
                return self.remote.rest(
                    &self.desired.task,
                    Outcome::new(Reason::Suspended, "the task is suspended"),
                );
            }
            self.control.check()?;
            self.desired = reloaded?;
            let (job, objects) = (self.cluster.get(Kind::Job, &self.name)?, self.objects()?);
            match job {
                None => {
                    self.submit(&objects)?;
                    (asked, was_running) = (Some(objects.request), true);
                }
                Some(job) if !job["metadata"]["deletionTimestamp"].is_null() => {}
                Some(job) if job::request_of(&job) != objects.request => {
                    if asked.as_ref() == Some(&objects.request) {
                        let message = "another watcher runs this task from a different manifest";
                        return self
                            .remote
                            .rest(&self.desired.task, Outcome::new(Reason::Locked, message));
                    }
                    self.control.note("the manifest changed; replacing the Job");
                    self.cluster.delete(Kind::Job, &self.name, Some(&job))?;
                }
                Some(job)
                    if job::has_ended(&job) && !was_running && self.calls_for_another(&job) =>
                {
                    self.cluster.delete(Kind::Job, &self.name, Some(&job))?;
                }
                Some(job) => {
                    was_running = true;
                    if let Some(status) = self.follow(&job)? {
                        return if status.reason == Some(Reason::Merged) {
                            self.clear_away()
                        } else {
                            Ok(status)
                        };
                    }
                }
            }
            // An interruption is dealt with at the top, once it is known whether the Job has to go too.
            let _ = self.control.sleep(TICK);
        }
    }

    /// What can be settled from here, with git alone.
    fn needs_no_pod(&mut self) -> Result<Option<Outcome>> {
        let (task, started) = (&self.desired.task, self.remote.has_started());
        match task.lifecycle() {
            Lifecycle::Completed if !started || task.is_archived() => {
                return Ok(Some(Outcome::new(
                    Reason::Completed,
                    "the task is marked as completed; nothing was run or verified here",
                )));
            }
            Lifecycle::Rejected if !started => {
                return Ok(Some(Outcome::new(
                    Reason::Rejected,
                    "the requirement was rejected",
                )));
            }
            _ if self.remote.delivered().is_none() && self.desired.dependencies.is_empty() => {
                return Ok(None);
            }
            _ => {}
        }
        let base = task.base_branch(&self.git);
        if let Some(origin) = self
            .git
            .remote(self.desired.config.delivery.remote.as_deref())?
        {
            // The task's branch does not exist before its push, and may not after its merge.
            let _ = self.git.fetch(&origin, &task.branch());
            self.git.fetch(&origin, &base)?;
        }
        if self.remote.delivered().is_some_and(|commit| {
            self.git
                .base_tips(&base)
                .iter()
                .any(|tip| self.git.holds(tip, commit))
        }) {
            return self
                .clear_away()
                .map(|status| Some(Outcome::new(Reason::Merged, status.message)));
        }
        Ok(
            match (!started)
                .then(|| dependencies::start(self.project, &self.git, &self.desired))
                .transpose()?
            {
                Some(Start::Waits(why)) => Some(Outcome::new(Reason::Dependency, why)),
                Some(Start::Stacked { task, .. }) => Some(Outcome::new(
                    Reason::Dependency,
                    format!("{task} is not merged yet"),
                )),
                _ => None,
            },
        )
    }

    fn clear_away(&mut self) -> Result<Status> {
        [Kind::Job, Kind::ConfigMap, Kind::Claim]
            .into_iter()
            .try_for_each(|kind| self.cluster.delete(kind, &self.name, None))?;
        self.remote.rest(
            &self.desired.task,
            Outcome::new(
                Reason::Merged,
                "merged; its Job, ConfigMap and claim are removed",
            ),
        )
    }

    /// Steering is kept in the cluster, so that all watchers ask for the same thing.
    fn objects(&self) -> Result<Objects> {
        let mut bundle = Bundle::gather(self.project, &self.git, self.layers, &self.desired)?;
        let stored = self.cluster.get(Kind::ConfigMap, &self.name)?;
        let stored = stored.and_then(|map| {
            serde_json::from_str::<Bundle>(map["data"][bundle::KEY].as_str()?).ok()
        });
        bundle.steering = stored.map(|stored| stored.steering).unwrap_or_default();
        let new: Vec<_> = self
            .remote
            .steering()
            .iter()
            .filter(|order| !bundle.steering.contains(order))
            .cloned()
            .collect();
        bundle.steering.extend(new);
        Objects::of(&bundle, &self.desired.config.kubernetes)
    }

    fn submit(&mut self, objects: &Objects) -> Result<()> {
        self.cluster.create(Kind::Claim, &objects.claim)?;
        if !self.cluster.create(Kind::ConfigMap, &objects.config_map)? {
            self.cluster
                .replace(Kind::ConfigMap, &self.name, &objects.config_map)?;
        }
        // The name is the lock: of two watchers, one creates the Job and the other adopts it.
        if self.cluster.create(Kind::Job, &objects.job)? {
            self.control.note(format!("created the Job {}", self.name));
        }
        self.remote.start(&self.desired.task)
    }

    /// Whether a Job whose result we already have should be run again.
    fn calls_for_another(&self, job: &Value) -> bool {
        let Some(last) = self.remote.result_of(job::uid(job)) else {
            return false;
        };
        let tip = self.git.commit_of(&format!(
            "refs/remotes/{}/{}",
            self.desired
                .config
                .delivery
                .remote
                .as_deref()
                .unwrap_or("origin"),
            self.desired.task.branch()
        ));
        let is_old = job::created(job)
            .is_some_and(|created| Timestamp::now().duration_since(created) > FEEDBACK_INTERVAL);
        matches!(last.state, TaskState::Blocked | TaskState::Invalid)
            || (last.pr_url.is_some() && (is_old || !self.options.unattended))
            || (last.pushed && tip.is_some() && tip != last.commit)
    }

    /// Passes on what the Job's pod has said, and returns the status once there is one.
    fn follow(&mut self, job: &Value) -> Result<Option<Status>> {
        if let Some(known) = self.remote.result_of(job::uid(job)).cloned() {
            return self
                .remote
                .conclude(&self.desired.task, job::uid(job), known)
                .map(Some);
        }
        self.remote.start(&self.desired.task)?;
        let pods = self.cluster.list(
            Kind::Pod,
            &format!(
                "labelSelector=batch.kubernetes.io/controller-uid%3D{}",
                job::uid(job)
            ),
        )?;
        let pod = pods
            .iter()
            .max_by_key(|pod| pod["metadata"]["creationTimestamp"].as_str());
        let mut reported = None;
        let log = pod
            .filter(|pod| pod["status"]["phase"] != "Pending")
            .and_then(|pod| self.cluster.log(pod, self.remote.logged_until()));
        for line in log.iter().flat_map(|log| log.lines()) {
            match serde_json::from_str(line) {
                Ok(pod::Line::Entry(entry))
                    if self.remote.is_new(entry.time)
                        && !matches!(entry.event, Event::Stopped { .. }) =>
                {
                    self.control.emit(entry.event)
                }
                Ok(pod::Line::Status(status)) => reported = Some(*status),
                _ => {}
            }
        }
        self.remote.save()?;
        if job::has_ended(job) {
            let failed = || {
                Status::stored(
                    self.project,
                    &self.desired.task.dir,
                    Outcome::new(Reason::SetupFailed, job::failure(job)),
                )
            };
            let status = reported
                .or_else(|| pod.and_then(job::last_words))
                .unwrap_or_else(failed);
            return self
                .remote
                .conclude(&self.desired.task, job::uid(job), status)
                .map(Some);
        }
        let refusals = || {
            self.cluster.list(
                Kind::Event,
                &format!(
                    "fieldSelector=involvedObject.uid%3D{},reason%3DFailedCreate",
                    job::uid(job)
                ),
            )
        };
        let obstacle = match pod {
            Some(pod) => job::obstacle(pod),
            None if job::is_overdue(job) => refusals()?
                .last()
                .and_then(|event| event["message"].as_str().map(str::to_owned)),
            None => None,
        };
        let blocked = |why| {
            Error::environment(format!("the Job {} cannot start: {why}", self.name))
                .remedy("mend that; the Job stays, and the same command adopts it")
        };
        obstacle
            .map(|why| {
                self.remote.rest(
                    &self.desired.task,
                    Outcome::of_error(&blocked(why), Reason::SetupFailed),
                )
            })
            .transpose()
    }
}
