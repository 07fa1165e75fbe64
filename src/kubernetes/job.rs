//! What the cluster's Job and pod objects say.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::objects::{CONTAINER, REQUEST};
use crate::reconcile::Status;

/// Binding a volume or adding a node takes a moment, during which a pod is unschedulable for no fault.
const PATIENCE: SignedDuration = SignedDuration::from_secs(30);
const CANNOT_START: [&str; 5] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "CreateContainerConfigError",
];

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn is_long_ago(moment: &Value) -> bool {
    time(moment).is_some_and(|moment| Timestamp::now().duration_since(moment) > PATIENCE)
}

fn explain(condition: &Value) -> String {
    ["reason", "message"]
        .map(|key| condition[key].as_str().unwrap_or_default())
        .join(": ")
}

pub fn uid(job: &Value) -> &str {
    job["metadata"]["uid"].as_str().unwrap_or_default()
}

pub fn request_of(job: &Value) -> &str {
    job["metadata"]["annotations"][REQUEST]
        .as_str()
        .unwrap_or_default()
}

pub fn created(job: &Value) -> Option<Timestamp> {
    time(&job["metadata"]["creationTimestamp"])
}

/// It should have had a pod by now.
pub fn is_overdue(job: &Value) -> bool {
    is_long_ago(&job["metadata"]["creationTimestamp"])
}

fn end(job: &Value) -> Option<&Value> {
    items(&job["status"]["conditions"]).find(|condition| {
        condition["status"] == "True"
            && (condition["type"] == "Complete" || condition["type"] == "Failed")
    })
}

pub fn has_ended(job: &Value) -> bool {
    end(job).is_some()
}

pub fn failure(job: &Value) -> String {
    format!(
        "the Job ended with no result ({})",
        end(job).map(explain).unwrap_or_default()
    )
}

/// The status in the pod's termination message, which outlasts its log.
pub fn last_words(pod: &Value) -> Option<Status> {
    let container = items(&pod["status"]["containerStatuses"])
        .find(|container| container["name"] == CONTAINER)?;
    serde_json::from_str(container["state"]["terminated"]["message"].as_str()?).ok()
}

/// The cluster's reason why the pod cannot start.
pub fn obstacle(pod: &Value) -> Option<String> {
    let containers = items(&pod["status"]["containerStatuses"])
        .chain(items(&pod["status"]["initContainerStatuses"]));
    let mut waiting = containers.map(|container| &container["state"]["waiting"]);
    let is_unplaced = |condition: &&Value| {
        condition["reason"] == "Unschedulable" && is_long_ago(&condition["lastTransitionTime"])
    };
    let stuck = waiting.find(|waiting| {
        CANNOT_START
            .iter()
            .any(|reason| waiting["reason"] == *reason)
    });
    stuck
        .or_else(|| items(&pod["status"]["conditions"]).find(is_unplaced))
        .map(explain)
}
