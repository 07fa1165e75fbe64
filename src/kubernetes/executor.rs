//! Keeps one Job for the task's current manifest, and follows it until it has a result.

use std::path::Path;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolumeClaim, Pod};
use kube::ResourceExt;

use super::bundle::{self, Bundle};
use super::cluster::Cluster;
use super::objects::{self, Objects};
use super::{job, pod};
use crate::config::{self, Layers};
use crate::error::{Error, Result};
use crate::event::Event;
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::{
    ClusterFact, ClusterTask, Fact, Options, Outcome, Reason, Session, Status, TaskState, Venue,
    execute, failed,
};

const TICK: Duration = Duration::from_secs(1);
/// A Job is dear, so the forge is asked for news this rarely.
const FEEDBACK_INTERVAL: SignedDuration = SignedDuration::from_mins(10);

struct Executor<'a, 'b> {
    session: &'b mut Session<'a>,
    cluster: Cluster,
    /// Of the Job, the ConfigMap and the claim.
    name: String,
    /// What this command has asked for. A Job for something else after that is another watcher's, and is not fought over.
    asked: Option<String>,
    has_seen_it_run: bool,
    has_told_of_delay: bool,
}

/// Reconciles a task with the work done in a pod. An interruption leaves the Job running, to be adopted.
pub fn reconcile(
    project: &Project,
    layers: &Layers,
    dir: &Path,
    options: &Options,
    control: &Control,
) -> Result<Status> {
    let options = &Options {
        venue: Venue::Cluster,
        ..options.clone()
    };
    execute(project, layers, dir, options, control, |session| {
        Executor::new(session)?.converge()
    })
}

fn bundle_of(session: &Session) -> Result<Bundle> {
    let Session { git, desired, .. } = session;
    Bundle::gather(session.project, git, session.layers, desired)
}

impl<'a, 'b> Executor<'a, 'b> {
    fn new(session: &'b mut Session<'a>) -> Result<Self> {
        let name = objects::name(&bundle_of(session)?);
        let cluster = Cluster::connect(&session.desired.config, &session.control)?;
        Ok(Self {
            session,
            cluster,
            name,
            asked: None,
            has_seen_it_run: false,
            has_told_of_delay: false,
        })
    }

    fn converge(mut self) -> Result<Status> {
        loop {
            let ticked = self.tick();
            // The watcher stops the turn of a task that was suspended or deleted, and then its Job has to go too.
            let dir = &self.session.desired.task.dir;
            if ticked.is_err() && (!dir.exists() || config::is_suspended(dir)) {
                self.cluster.delete::<Job>(&self.name, None)?;
                let outcome = Outcome::new(Reason::Suspended, "the task is suspended");
                return self.session.rest(outcome);
            }
            if let Some(status) = ticked? {
                return self.clear_away(status);
            }
            let _cancelled = self.session.control.sleep(TICK);
        }
    }

    /// One look at the task and its Job. Returns the task's status once it is at rest.
    fn tick(&mut self) -> Result<Option<Status>> {
        self.session.reload()?;
        if let Some(status) = self.session.converge()? {
            return Ok(Some(status));
        }
        let objects = self.objects()?;
        let Some(job) = self.cluster.get::<Job>(&self.name)? else {
            self.submit(objects)?;
            return Ok(None);
        };
        if job.metadata.deletion_timestamp.is_some() {
            return Ok(None);
        }
        if job::request_of(&job) != objects.request {
            if self.asked == Some(objects.request) {
                let message = "another watcher runs this task from a different manifest";
                let outcome = Outcome::new(Reason::Locked, message);
                return self.session.rest(outcome).map(Some);
            }
            self.session
                .control
                .note("the manifest changed; replacing the Job");
        } else if self.has_seen_it_run || !self.calls_for_another(&job)? {
            self.has_seen_it_run = true;
            return self.follow(&job);
        }
        self.cluster.delete::<Job>(&self.name, job.uid())?;
        Ok(None)
    }

    /// Removes the objects that a task at rest no longer needs.
    fn clear_away(&mut self, mut status: Status) -> Result<Status> {
        if matches!(status.reason, Some(Reason::Suspended | Reason::Merged)) {
            self.cluster.delete::<Job>(&self.name, None)?;
        }
        if status.reason == Some(Reason::Merged) {
            self.cluster.delete::<ConfigMap>(&self.name, None)?;
            self.cluster
                .delete::<PersistentVolumeClaim>(&self.name, None)?;
            status.message = "merged; its Job, ConfigMap and claim are removed".to_owned();
        }
        Ok(status)
    }

    fn known(&self) -> ClusterTask {
        let placement = &self.session.state().placement;
        placement.cluster().cloned().unwrap_or_default()
    }

    fn result_of(&self, job: &Job) -> Option<Status> {
        let (uid, status) = self.known().result?;
        (Some(uid) == job.uid()).then_some(status)
    }

    fn record(&mut self, fact: ClusterFact) -> Result<()> {
        self.session.record(Fact::Cluster(fact))
    }

    /// Steering is kept in the cluster, so that all watchers ask for the same thing.
    fn objects(&self) -> Result<Objects> {
        let mut bundle = bundle_of(self.session)?;
        if let Some(map) = self.cluster.get::<ConfigMap>(&self.name)?
            && let Some(text) = map.data.unwrap_or_default().get(bundle::KEY)
            && let Ok(stored) = serde_json::from_str::<Bundle>(text)
        {
            bundle.steering = stored.steering;
        }
        for order in self.known().steering {
            if !bundle.steering.contains(&order) {
                bundle.steering.push(order);
            }
        }
        Objects::of(&bundle, &self.session.desired.config.kubernetes)
    }

    fn submit(&mut self, objects: Objects) -> Result<()> {
        self.cluster
            .create::<PersistentVolumeClaim>(&objects.claim)?;
        if !self.cluster.create::<ConfigMap>(&objects.config_map)? {
            self.cluster
                .replace::<ConfigMap>(&self.name, &objects.config_map)?;
        }
        // The name is the lock: of two watchers, one creates the Job and the other adopts it.
        if self.cluster.create::<Job>(&objects.job)? {
            self.session
                .control
                .note(format!("created the Job {}", self.name));
        }
        self.asked = Some(objects.request);
        self.has_seen_it_run = true;
        self.record(ClusterFact::Running)
    }

    /// Whether a Job whose result we already have should be run again.
    fn calls_for_another(&self, job: &Job) -> Result<bool> {
        let Some(last) = self.result_of(job) else {
            return Ok(false);
        };
        let Session { git, desired, .. } = &*self.session;
        let mut is_overtaken = false;
        if last.pushed
            && let Some(remote) = git.remotes().chosen()?
        {
            let tip = git
                .history()
                .commit_of(&format!("refs/remotes/{remote}/{}", desired.task.branch()))?;
            is_overtaken = tip.is_some() && tip != last.commit;
        }
        let wants_news = job::age(job) > FEEDBACK_INTERVAL || !desired.options.is_unattended();
        Ok(
            matches!(last.state, TaskState::Blocked | TaskState::Invalid)
                || ((last.pr_url.is_some() || !last.evidence.inherited.is_empty()) && wants_news)
                || is_overtaken,
        )
    }

    /// Passes on what the Job's pod has said, and returns the status once there is one.
    fn follow(&mut self, job: &Job) -> Result<Option<Status>> {
        if let Some(known) = self.result_of(job) {
            return self.conclude(job, known);
        }
        self.record(ClusterFact::Running)?;
        let pod = self.cluster.latest_pod(job)?;
        let reported = match &pod {
            Some(pod) => self.relay_log(pod)?,
            None => None,
        };
        if job::has_ended(job) {
            let status = reported.or_else(|| job::last_words(pod.as_ref()?));
            let status = status.unwrap_or_else(|| {
                let error = Error::environment(job::failure(job));
                failed(self.session.project, &self.session.desired.task.dir, &error)
            });
            return self.conclude(job, status);
        }
        let obstacle = match &pod {
            Some(pod) => job::obstacle(pod),
            None if job::is_overdue(job) => self
                .cluster
                .refusal_to_create_pod(job)?
                .map(|why| (why, true)),
            None => None,
        };
        let Some((why, is_final)) = obstacle else {
            return Ok(None);
        };
        if !is_final {
            if !std::mem::replace(&mut self.has_told_of_delay, true) {
                self.session
                    .control
                    .note(format!("waiting for the pod to start: {why}"));
            }
            return Ok(None);
        }
        let error = Error::environment(format!("the Job {} cannot start: {why}", self.name))
            .remedy("mend that; the Job stays, and the same command adopts it");
        self.session
            .rest(Outcome::of_error(&error, Reason::SetupFailed))
            .map(Some)
    }

    /// Passes on the events that are new, and returns the status if the log ends with one.
    fn relay_log(&mut self, pod: &Pod) -> Result<Option<Status>> {
        let since: Option<Timestamp> = self.known().logged_until;
        let mut latest = None;
        let mut reported = None;
        for line in self.cluster.log(pod, since).unwrap_or_default().lines() {
            match serde_json::from_str(line) {
                Ok(pod::Line::Entry(entry)) if Some(entry.time) > since => {
                    latest = Some(entry.time);
                    if !matches!(entry.event, Event::Stopped { .. }) {
                        self.session.control.emit(entry.event);
                    }
                }
                Ok(pod::Line::Status(status)) => reported = Some(*status),
                _ => {}
            }
        }
        if let Some(time) = latest {
            self.record(ClusterFact::Logged(time))?;
        }
        Ok(reported)
    }

    fn conclude(&mut self, job: &Job, reported: Status) -> Result<Option<Status>> {
        // Its paths are the pod's.
        let task = self.session.desired.task.name.clone();
        let status = Status {
            task,
            worktree: None,
            spec_patch: None,
            ..reported
        };
        let uid = job.uid().unwrap_or_default();
        self.record(ClusterFact::Ended(uid, Box::new(status.clone())))?;
        Ok(Some(status))
    }
}
