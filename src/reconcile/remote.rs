//! The record of a task whose loop runs elsewhere, so that `status`, steering and dependencies work as for any other.

use serde::{Deserialize, Serialize};

use super::outcome::{Reason, TaskState};
use super::status::Status;
use crate::error::{Error, Result};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    /// What the last finished run reported, and that run's id.
    pub result: Option<(String, Status)>,
    /// What to show. It differs from the result when the task rests for a reason that was found here.
    pub shown: Option<Status>,
    pub steering: Vec<Steering>,
    pub logged_until: Option<jiff::Timestamp>,
}

/// A `retry` or `approve` on its way to the task.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Steering {
    pub id: String,
    pub order: Order,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Order {
    Retry { hint: Option<String> },
    Approve { tree: String },
}

impl Record {
    pub(super) fn order(&mut self, order: Order) -> String {
        self.steering.push(Steering {
            id: format!("{:032x}", fastrand::u128(..)),
            order,
        });
        let message = "noted; the next `reconcile` or `watch` with --executor kubernetes takes it to the task";
        self.shown.iter_mut().for_each(|shown| {
            (shown.state, shown.reason, shown.message) =
                (TaskState::Pending, None, message.to_owned())
        });
        message.to_owned()
    }

    /// The approval is for the tree that was reported, and the task refuses it for any other.
    pub(super) fn approve(&mut self, expected: Option<&str>) -> Result<String> {
        let waiting = self.shown.as_ref().filter(|shown| {
            matches!(
                shown.reason,
                Some(Reason::Approval | Reason::ProtectedChange)
            )
        });
        let tree = waiting
            .and_then(|shown| shown.tree.clone())
            .filter(|tree| tree.starts_with(expected.unwrap_or_default()));
        Ok(self.order(Order::Approve {
            tree: tree.ok_or_else(|| Error::input("nothing with that tree waits for approval"))?,
        }))
    }
}
