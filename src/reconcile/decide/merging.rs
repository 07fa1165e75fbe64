//! When a pull request may be handed to the forge to merge.

use jiff::Timestamp;

use crate::forge::{Checks, Open};
use crate::reconcile::state::Delivery;
use crate::text;

#[derive(Debug, PartialEq)]
pub enum Next {
    /// Start the time in which checks may appear, and leave draft if it is one.
    AwaitChecks,
    /// The loop has something to do first.
    GoesBack,
    /// It may go on by itself.
    Waits(String),
    Stops(String),
    Merge,
}

pub fn next(delivery: &Delivery, open: Open, checks: &Checks, now: Timestamp) -> Next {
    let waits = || Next::Waits("waiting for its checks".to_owned());
    let awaited = delivery
        .awaits_checks
        .as_ref()
        .filter(|(commit, _)| Some(commit) == delivery.commit());
    let objectors = delivery
        .review
        .as_ref()
        .map_or(&[][..], |review| &review.changes_requested_by);
    if delivery.is_in_queue() {
        Next::Waits("it is in the forge's merge queue".to_owned())
    } else if !checks.failing.is_empty() {
        Next::GoesBack
    } else if delivery.was_queued() {
        Next::Stops(
            "the merge queue has dropped it; queue it on the forge, or revise it".to_owned(),
        )
    } else if !objectors.is_empty() {
        Next::Stops(format!("{} asked for changes", objectors.join(", ")))
    } else if open.is_draft || (awaited.is_none() && (checks.is_empty() || checks.skipped > 0)) {
        // Many workflows skip a draft or do not start for one, and any check takes some seconds to appear.
        Next::AwaitChecks
    } else if awaited.is_some_and(|(_, until)| now < *until)
        || checks.pending > 0
        || (checks.is_empty() && delivery.has_had_checks)
    {
        waits()
    } else if !checks.stopped.is_empty() {
        Next::Stops(format!(
            "its checks have no result: {}",
            text::list(&checks.stopped, 5)
        ))
    } else {
        Next::Merge
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::forge::FailedCheck;
    use crate::reconcile::state::{CheckState, Progress, Review};

    #[test]
    fn only_a_ready_pull_request_whose_checks_have_had_their_time_is_merged() {
        let now = Timestamp::UNIX_EPOCH;
        for (words, expected) in [
            ("passed", "Merge"),
            ("passed draft", "AwaitChecks"),
            ("passed draft waited", "AwaitChecks"),
            ("", "AwaitChecks"),
            ("waited-for-another", "AwaitChecks"),
            ("passed skipped", "AwaitChecks"),
            ("skipped waited", "Merge"),
            ("waited", "Merge"),
            ("passed waiting", "Waits"),
            ("passed pending", "Waits"),
            ("waited had-checks", "Waits"),
            ("stopped pending", "Waits"),
            ("stopped passed", "Stops"),
            ("failing draft", "GoesBack"),
            ("passed objected draft", "Stops"),
            ("passed queued", "Waits"),
            ("passed queued dropped", "Stops"),
        ] {
            let has = |word: &str| words.split(' ').any(|own| own == word);
            let waits = [
                ("waited", "c", now),
                ("waiting", "c", Timestamp::MAX),
                ("waited-for-another", "b", now),
            ];
            let delivery = Delivery {
                progress: Progress::Pushed { commit: "c".into() },
                has_had_checks: has("had-checks"),
                queued: has("queued").then(|| "c".into()),
                awaits_checks: waits
                    .iter()
                    .find(|it| has(it.0))
                    .map(|it| (it.1.into(), it.2)),
                review: Some(Review {
                    commit: "c".into(),
                    checks: if has("dropped") {
                        CheckState::Failing
                    } else {
                        CheckState::None
                    },
                    changes_requested_by: Vec::from_iter(has("objected").then(String::new)),
                    ..Review::default()
                }),
                ..Delivery::default()
            };
            let checks = Checks {
                failing: Vec::from_iter(has("failing").then(|| FailedCheck {
                    name: String::new(),
                    log: String::new(),
                })),
                stopped: Vec::from_iter(has("stopped").then(String::new)),
                pending: has("pending").into(),
                passed: has("passed").into(),
                skipped: has("skipped").into(),
            };
            let open = Open {
                is_draft: has("draft"),
                must_update: false,
            };
            let found = format!("{:?}", next(&delivery, open, &checks, now));
            assert!(found.starts_with(expected), "{words}: {found}");
        }
    }
}
