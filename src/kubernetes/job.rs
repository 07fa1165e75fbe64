//! What the cluster's Job and pod objects say.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::batch::v1::{Job, JobCondition};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;

use super::objects::{CONTAINER, REQUEST};
use crate::reconcile::Status;

/// How long a Job may be without a pod.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);
/// A cluster that scales takes some minutes to add a node, and the kubelet tries a failed pull again.
const PATIENCE_WITH_NODE: SignedDuration = SignedDuration::from_mins(10);
const FAILED_PULL: [&str; 2] = ["ErrImagePull", "ImagePullBackOff"];
const CANNOT_START: [&str; 3] = [
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
];

fn time_since(moment: Option<&Time>) -> SignedDuration {
    moment.map_or(SignedDuration::ZERO, |moment| {
        // The Kubernetes types are built on another release of jiff.
        SignedDuration::from_secs(Timestamp::now().as_second() - moment.0.as_second())
    })
}

fn explain(reason: &Option<String>, message: &Option<String>) -> String {
    [reason, message]
        .map(|words| words.as_deref().unwrap_or_default())
        .join(": ")
}

pub fn request_of(job: &Job) -> &str {
    job.annotations().get(REQUEST).map_or("", String::as_str)
}

pub fn age(job: &Job) -> SignedDuration {
    time_since(job.metadata.creation_timestamp.as_ref())
}

/// It should have had a pod by now.
pub fn is_overdue(job: &Job) -> bool {
    age(job) > PATIENCE
}

fn end(job: &Job) -> Option<&JobCondition> {
    let mut conditions = job.status.as_ref()?.conditions.iter().flatten();
    conditions.find(|condition| {
        condition.status == "True" && matches!(&*condition.type_, "Complete" | "Failed")
    })
}

pub fn has_ended(job: &Job) -> bool {
    end(job).is_some()
}

pub fn failure(job: &Job) -> String {
    let why = end(job).map(|end| explain(&end.reason, &end.message));
    format!("the Job ended with no result ({})", why.unwrap_or_default())
}

/// The status in the pod's termination message, which outlasts its log.
pub fn last_words(pod: &Pod) -> Option<Status> {
    let mut containers = pod.status.as_ref()?.container_statuses.iter().flatten();
    let container = containers.find(|container| container.name == CONTAINER)?;
    let state = container.state.as_ref()?;
    serde_json::from_str(state.terminated.as_ref()?.message.as_ref()?).ok()
}

/// The cluster's reason why the pod has not started, and whether it is no use to wait any longer.
pub fn obstacle(pod: &Pod) -> Option<(String, bool)> {
    let status = pod.status.as_ref()?;
    let containers = [&status.container_statuses, &status.init_container_statuses];
    for container in containers.into_iter().flatten().flatten() {
        if let Some(state) = &container.state
            && let Some(waiting) = &state.waiting
            && let Some(reason) = waiting.reason.as_deref()
            && (CANNOT_START.contains(&reason) || FAILED_PULL.contains(&reason))
        {
            let is_final = CANNOT_START.contains(&reason)
                || time_since(status.start_time.as_ref()) > PATIENCE_WITH_NODE;
            return Some((explain(&waiting.reason, &waiting.message), is_final));
        }
    }
    let mut conditions = status.conditions.iter().flatten();
    let unplaced =
        conditions.find(|condition| condition.reason.as_deref() == Some("Unschedulable"))?;
    let is_final = time_since(unplaced.last_transition_time.as_ref()) > PATIENCE_WITH_NODE;
    Some((explain(&unplaced.reason, &unplaced.message), is_final))
}
