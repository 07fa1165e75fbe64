//! Whether a task may land, on a forge or here. Which tasks are tried together on their base, and which of them is to
//! blame if the gates then fail.
//!
//! The base only ever moves to a commit on which the gates have passed, and only from the tip that this was built on.

use std::collections::VecDeque;

use jiff::Timestamp;

use super::{has_delivered_all, team};
use crate::config::BaselinePolicy;
use crate::forge::{Checks, Open};
use crate::lab::{GateStatus, Report};
use crate::outcome::{Outcome, Reason, TaskState};
use crate::proof::{Depth, Effect, Finding, Verdict};
use crate::reconcile::desired::Desired;
use crate::reconcile::state::{Delivery, State};
use crate::reconcile::status::Status;
use crate::text;

/// How often the base may move under one landing.
const MOST_RACES: u32 = 5;
pub const BASE_TOO_FAST: &str = "its base moves faster than it can be verified";
pub const IN_MERGE_QUEUE: &str = "it is in the forge's merge queue";

/// Why a task may not land.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Objection {
    Discarded,
    IsAttempt,
    Suspended,
    NoGates,
    NoCommit,
    NotConverged,
    Revised,
    UnpushedBase,
    Unapproved,
    /// An agent has changed it on the way, and nobody has read that.
    UnseenRepair,
}

impl std::fmt::Display for Objection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Discarded => "it was discarded",
            Self::IsAttempt => "it is an attempt; `trellis pick` makes it the result of its task",
            Self::Suspended => "it is suspended",
            Self::NoGates => "there are no gates to test it with",
            Self::NoCommit => "it has no commit",
            Self::NotConverged => "it has not converged",
            Self::Revised => "it has been revised since it converged",
            Self::UnpushedBase => "it builds on commits that you have not pushed; push your base, or land with --no-push",
            Self::Unapproved => "it waits for approval",
            Self::UnseenRepair => "an agent had to repair it; read that, and land it again",
        })
    }
}

/// Whether the commit that converged with `status` may land, going by the manifest and the state as they are now.
///
/// It is asked before a landing begins, and again under the task's lock just before the base moves.
pub fn may_land(desired: &Desired, state: &State, status: &Status) -> Result<(), Objection> {
    let is_current = state.delivery.commit() == status.commit.as_ref()
        && state.revision.is_none()
        && state.intent.is_none()
        && has_delivered_all(desired, state, status.tree.as_ref());
    // Any run of an agent ends an approval, so one that stands is newer than the repair.
    let needs_nobody = team::needs_nobody(desired, state.delivery.is_approved, status);
    let objections = [
        (state.discard.is_some(), Objection::Discarded),
        (
            desired.config.kinship == Some(crate::project::Kinship::Attempt),
            Objection::IsAttempt,
        ),
        (desired.config.suspend, Objection::Suspended),
        (
            status.reason == Some(Reason::MarkersOnly),
            Objection::NoGates,
        ),
        (!status.has_passed(), Objection::NotConverged),
        (status.commit.is_none(), Objection::NoCommit),
        (!is_current, Objection::Revised),
        (
            status.unpushed_base > 0 && team::uses_remote(desired),
            Objection::UnpushedBase,
        ),
        (
            !needs_nobody && desired.options.is_unattended(),
            Objection::Unapproved,
        ),
        (
            !needs_nobody && state.runs_while_landing() > 0,
            Objection::UnseenRepair,
        ),
    ];
    objections
        .into_iter()
        .find(|(holds, _)| *holds)
        .map_or(Ok(()), |(_, objection)| Err(objection))
}

/// Whether `land --all` takes a task that has `status`: it has converged on a commit, or its landing was cut short.
pub fn is_to_land(state: &State, status: &Status) -> bool {
    let is_open =
        state.delivery.commit().is_some() && !state.delivery.is_merged() && state.discard.is_none();
    let has_converged =
        status.state == TaskState::Converged || state.history.reported.has_converged;
    state.delivery.landing.is_some() || (is_open && has_converged)
}

/// The policy for a landing in a project that has `of_tasks`. A landing has to know whether the base is to blame.
pub fn baseline_policy(of_tasks: BaselinePolicy) -> BaselinePolicy {
    match of_tasks {
        BaselinePolicy::Off => BaselinePolicy::Report,
        other => other,
    }
}

/// How closely a merged batch is looked at. A larger one that fails is split, so nobody has to be blamed for it yet.
#[derive(Debug, Clone, Copy)]
pub struct Scrutiny {
    pub depth: Depth,
    is_single: bool,
}

impl Scrutiny {
    /// For a batch of this many `tasks`. Under `tolerate`, no batch passes without a look at the base.
    pub fn of(tasks: usize, policy: BaselinePolicy) -> Self {
        let is_single = tasks == 1;
        let depth = if is_single || policy == BaselinePolicy::Tolerate {
            Depth::Blame
        } else {
            Depth::Gates
        };
        Self { depth, is_single }
    }

    /// Whether the gates run once more after `report`. Nobody is blamed for one failure, which may have been chance.
    pub fn repeats(self, report: &Report) -> bool {
        self.is_single && report.has(GateStatus::Failed)
    }

    /// The fault in `verdict` that is known to be the machine's, and no task's.
    pub fn machine_fault(self, verdict: &Verdict) -> Option<&Finding> {
        verdict
            .obstacle()
            .filter(|fault| self.depth >= Depth::Blame && matches!(fault.effect, Effect::Blocks(_)))
    }
}

/// Why the base may not move to a merged batch with this `verdict`. `late` is the first of its tasks that may no longer land.
pub fn obstacle(
    verdict: &Verdict,
    base: &str,
    late: Option<(usize, Objection)>,
) -> Option<Attempt> {
    if let Some((task, why)) = late {
        return Some(Attempt::Withdrawn(task, why.to_string()));
    }
    let why = verdict.doubt()?;
    Some(if verdict.is_base_to_blame {
        Attempt::BaseFails {
            why: format!("{base} fails without it too: {why}"),
        }
    } else {
        Attempt::Failed { why }
    })
}

/// Tasks are known by their place in the order of landing.
pub struct Queue {
    batches: VecDeque<Vec<usize>>,
    /// The task that each is stacked on, if that is landed here too.
    below: Vec<Option<usize>>,
    pub fates: Vec<Option<Fate>>,
    /// The tasks that failed on a base that fails without them too.
    set_aside: Vec<usize>,
    races: u32,
}

/// What became of one batch, merged onto the tip of the base.
pub enum Attempt {
    /// The gates passed, and the base has been moved there.
    Landed,
    /// They passed, and somebody else had moved the base meanwhile.
    Overtaken,
    /// This task does not merge with the base and those before it.
    Conflict(usize),
    /// The base holds this task already, since another clone or a killed command has landed it.
    AlreadyThere(usize),
    /// The machine or the remote would not have it.
    Refused(Outcome),
    /// A person has taken this task back meanwhile.
    Withdrawn(usize, String),
    Failed {
        why: String,
    },
    /// A single task failed, and only in ways in which the base fails without it.
    BaseFails {
        why: String,
    },
}

/// What has become of one task in a landing.
#[derive(Debug, Clone, PartialEq)]
pub enum Fate {
    Landed,
    /// It goes back to its agent, with the base merged in.
    Culprit(String),
    /// The base is red or cannot be moved, which a person has to mend.
    BaseInTheWay(String),
    Refused(Outcome),
    /// It is not to blame.
    Waits(String),
}

impl Queue {
    pub fn new(below: Vec<Option<usize>>) -> Self {
        Self {
            batches: VecDeque::from([(0..below.len()).collect()]),
            fates: vec![None; below.len()],
            below,
            set_aside: Vec::new(),
            races: 0,
        }
    }

    /// The tasks to try next. `None` when each has its fate.
    pub fn next(&mut self) -> Option<Vec<usize>> {
        while let Some(wanted) = self.batches.pop_front() {
            let mut batch = Vec::new();
            for task in wanted {
                match self.below[task] {
                    // Its branch holds the work of the one below, which must not get in that way.
                    Some(below)
                        if !batch.contains(&below) && self.fates[below] != Some(Fate::Landed) =>
                    {
                        self.fates[task] = Some(Fate::Waits(
                            "the task that it is stacked on has not landed".to_owned(),
                        ));
                    }
                    _ => batch.push(task),
                }
            }
            if !batch.is_empty() {
                return Some(batch);
            }
        }
        None
    }

    pub fn record(&mut self, mut batch: Vec<usize>, attempt: Attempt) {
        match attempt {
            Attempt::Landed => {
                self.decide(&batch, &Fate::Landed);
                // The base is green now, whatever it was before.
                self.batches.push_back(std::mem::take(&mut self.set_aside));
            }
            Attempt::Overtaken if self.races < MOST_RACES => {
                self.races += 1;
                self.batches.push_front(batch);
            }
            Attempt::Overtaken => self.decide(&batch, &Fate::Waits(BASE_TOO_FAST.to_owned())),
            Attempt::Conflict(task) => {
                let why = "it conflicts with its base".to_owned();
                self.take_out(batch, task, Fate::Culprit(why));
            }
            Attempt::AlreadyThere(task) => self.take_out(batch, task, Fate::Landed),
            Attempt::Refused(outcome) => self.decide(&batch, &Fate::Refused(outcome)),
            Attempt::Withdrawn(task, why) => self.take_out(batch, task, Fate::Waits(why)),
            Attempt::Failed { .. } | Attempt::BaseFails { .. } if batch.len() > 1 => {
                let second = batch.split_off(batch.len() / 2);
                self.batches.push_front(second);
                self.batches.push_front(batch);
            }
            Attempt::Failed { why } => self.decide(
                &batch,
                &Fate::Culprit(format!("merged with its base, {why}")),
            ),
            Attempt::BaseFails { why } => {
                self.decide(&batch, &Fate::BaseInTheWay(why));
                self.set_aside.extend(batch);
            }
        }
    }

    /// The rest of `batch` is tried again without `task`.
    fn take_out(&mut self, mut batch: Vec<usize>, task: usize, fate: Fate) {
        self.fates[task] = Some(fate);
        batch.retain(|other| *other != task);
        self.batches.push_front(batch);
    }

    fn decide(&mut self, tasks: &[usize], fate: &Fate) {
        for task in tasks {
            self.fates[*task] = Some(fate.clone());
        }
    }
}

/// The next step of a landing through a forge.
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
    let awaited = delivery
        .awaits_checks
        .as_ref()
        .filter(|(commit, _)| Some(commit) == delivery.commit());
    let objectors = delivery
        .review
        .as_ref()
        .map_or(&[][..], |review| &review.changes_requested_by);
    if delivery.is_in_queue() {
        Next::Waits(IN_MERGE_QUEUE.to_owned())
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
        Next::Waits("waiting for its checks".to_owned())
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
                    .find(|wait| has(wait.0))
                    .map(|wait| (wait.1.into(), wait.2)),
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
