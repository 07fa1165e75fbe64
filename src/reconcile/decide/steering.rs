//! What `retry` and `approve` mean for a task, given how it stands.

use crate::error::{Error, Result};
use crate::git::TreeId;
use crate::lab::GateStatus;
use crate::outcome::{Reason, TaskState};
use crate::proof::{CriterionRow, CriterionState, Entry, Kind};
use crate::reconcile::action::Awaited;
use crate::reconcile::fact::Steering;
use crate::reconcile::state::{Order, RemoteOrder, State};
use crate::reconcile::status::Status;
use crate::text;

/// The answer to a person's request.
pub enum Answer {
    /// It is to be carried out, and they are told this.
    Accept(Steering, String),
    /// There is nothing to do.
    Needless(String),
    /// The task's status says why not.
    Refuse,
}

/// `order_id` names the request, if it has to travel to a cluster.
pub fn retry(state: &State, status: &Status, hint: Option<String>, order_id: String) -> Answer {
    if status.state == TaskState::Invalid
        || matches!(status.reason, Some(Reason::Rejected | Reason::Discarded))
    {
        return Answer::Refuse;
    }
    if status.state == TaskState::Converged {
        let message =
            "it has converged, so there is nothing to retry; `trellis revise` asks for more";
        return Answer::Needless(message.to_owned());
    }
    let hint = match status.reason {
    Some(Reason::Disputed) => Some(format!("The test that you disputed stands. Leave it as it is, and make the code pass it. {}", hint.unwrap_or_default()).trim_end().to_owned()),
    _ => hint,
};
    allow_more(state, status, hint, order_id)
}

/// Resets the counts, and gives the agents `hint`.
fn allow_more(state: &State, status: &Status, hint: Option<String>, order_id: String) -> Answer {
    if state.placement.cluster().is_some() {
        return forward(Order::Retry { hint }, order_id);
    }
    let message = match status.reason {
        Some(Reason::BudgetExceeded) => {
            "it gets more rounds, but what is spent stays spent: raise the limit too"
        }
        _ => "it gets more rounds",
    };
    let from_the_start = status.reason == Some(Reason::NoChange);
    Answer::Accept(
        Steering::Retry {
            hint,
            from_the_start,
        },
        message.to_owned(),
    )
}

/// Accepts exactly what the task waits with, and only in a workspace whose tree starts with `expected`.
pub fn approve(
    state: &State,
    status: &Status,
    awaited: Option<Awaited>,
    expected: Option<&str>,
    is_held: bool,
    lands_approved: bool,
    order_id: String,
) -> Result<Answer> {
    if is_held && state.is_after_run() {
        return Err(Error::input(
            "nothing waits for approval while an agent is still changing the files",
        )
        .remedy("`trellis status` shows when it has ended"));
    }
    let tree = awaited
        .as_ref()
        .map(Awaited::tree)
        .or(status.tree.as_ref())
        .cloned()
        .unwrap_or_default();
    check_tree(&tree, expected)?;
    // A pod knows what it waits with, and refuses the order for any other tree.
    if state.placement.cluster().is_some()
        && matches!(
            status.reason,
            Some(Reason::Approval | Reason::ProtectedChange)
        )
    {
        return Ok(forward(Order::Approve { tree }, order_id));
    }
    if status.reason == Some(Reason::Disputed) {
        let hint = Some(
            "You are right about the test that you disputed. Change it as little as you can."
                .to_owned(),
        );
        return Ok(match allow_more(state, status, hint, order_id) {
            Answer::Accept(steering, _) => Answer::Accept(
                steering,
                "the agent may change the test; you will be shown its edit".to_owned(),
            ),
            other => other,
        });
    }
    let may_land = lands_approved && status.has_passed();
    let lands = status.commit.clone().filter(|_| may_land);
    let manual = unchecked(status);
    let open = acceptable(status);
    if !manual.is_empty() || !open.is_empty() {
        let numbers = text::list(manual.iter().map(|row| row.id.to_string()), 20);
        let approved = [
            (!manual.is_empty()).then(|| format!("criterion {numbers}")),
            (!open.is_empty()).then(|| "all that is not proven".to_owned()),
            lands.as_ref().map(|_| "the task for landing".to_owned()),
        ];
        let mut message = format!(
            "approved {}",
            Vec::from_iter(approved.into_iter().flatten()).join(", and ")
        );
        message.extend(open.iter().map(|entry| format!("\n  {entry}")));
        let accepted = open.iter().map(|entry| entry.key.clone()).collect();
        let criteria = manual.iter().map(|row| row.key.clone()).collect();
        return Ok(Answer::Accept(
            Steering::Settle {
                tree,
                criteria,
                accepted,
                lands,
            },
            message,
        ));
    }
    if let Some(commit) = lands {
        let message = format!("approved {} for landing", commit.short());
        return Ok(Answer::Accept(Steering::ApproveLanding(commit), message));
    }
    let Some(awaited) = awaited else {
        let message = format!(
            "nothing waits for approval. {}: {}",
            status.headline(),
            status.message
        );
        return Err(
            Error::input(message).remedy("`trellis reconcile` shows what there is to approve")
        );
    };
    let message = format!("approved {awaited}");
    Ok(Answer::Accept(Steering::Approve(awaited), message))
}

/// Refuses unless `tree` starts with what the person has looked at.
fn check_tree(tree: &TreeId, expected: Option<&str>) -> Result<()> {
    match expected.filter(|start| start.len() < 4 || !tree.starts_with(start)) {
        Some(expected) => Err(Error::input(format!(
            "the tree is {}, not {expected}",
            tree.short()
        ))
        .remedy("review it again")),
        None => Ok(()),
    }
}

/// A person may settle any criterion of code that passes its gates, whatever its tests show.
pub fn settle(status: &Status, number: usize, expected: Option<&str>) -> Result<Answer> {
    let tree = status.tree.clone().unwrap_or_default();
    check_tree(&tree, expected)?;
    let rows = &status.evidence.criteria;
    let row = rows.iter().find(|row| row.id == number).ok_or_else(|| {
        Error::input(format!("there is no criterion {number}"))
            .remedy("`trellis status` shows their numbers")
    })?;
    if status.tree.is_none()
        || status.reason.is_none()
        || status.evidence.proof_reason.is_empty()
        || status.evidence.gates.has(GateStatus::Failed) && status.state != TaskState::Converged
    {
        return Err(Error::input(format!("criterion {number} cannot be approved until the task rests with code that passes its gates"))
            .remedy("`trellis status` shows how it stands"));
    }
    let settle = Steering::Settle {
        tree,
        criteria: vec![row.key.clone()],
        accepted: Vec::new(),
        lands: None,
    };
    Ok(Answer::Accept(
        settle,
        format!("approved criterion {number}"),
    ))
}

/// A person may accept any entry of what is not proven. A key stands for its words and its code, so one that was read
/// before either changed fits no more.
pub fn accept(status: &Status, starts: &[String]) -> Result<Answer> {
    let mut entries = Vec::new();
    for start in starts {
        let fits = |entry: &&Entry| {
            start.len() >= 4 && entry.key.starts_with(start) && entry.kind != Kind::Gate
        };
        let entry = status
            .evidence
            .entries
            .iter()
            .find(fits)
            .filter(|_| status.state == TaskState::Converged);
        entries.push(entry.ok_or_else(|| {
            Error::input(format!(
                "`{}` is the key of nothing that can be accepted; the task may have changed",
                text::one_line(start, 40)
            ))
            .remedy("`trellis status` shows what is not proven, once its gates pass")
        })?);
    }
    let words = Vec::from_iter(
        entries
            .iter()
            .map(|entry| format!("accepted: {}", entry.text)),
    )
    .join("\n");
    Ok(Answer::Accept(
        Steering::Accept(entries.iter().map(|entry| entry.key.clone()).collect()),
        words,
    ))
}

/// What is not proven, apart from evidence that has yet to be gathered.
fn acceptable(status: &Status) -> Vec<&Entry> {
    status
        .unproven()
        .into_iter()
        .filter(|entry| entry.kind != Kind::Gate)
        .collect()
}

/// The manual criteria of a converged task that no person has approved.
pub fn unchecked(status: &Status) -> Vec<&CriterionRow> {
    let is_due = |row: &&CriterionRow| {
        (row.state == CriterionState::Manual || row.manual.is_some()) && !row.settled
    };
    let is_open = status.state == TaskState::Converged
        && status.tree.is_some()
        && status.reason != Some(Reason::Merged);
    status
        .evidence
        .criteria
        .iter()
        .filter(|row| is_open && is_due(row))
        .collect()
}

/// The commands that we suggest have an ellipsis where the person's words belong. It is worth no agent's run.
pub fn refuse_placeholder(words: &str) -> Result<()> {
    if matches!(words.trim(), "…" | "...") {
        return Err(Error::input("the message is only an ellipsis")
            .remedy("put your own words in its place"));
    }
    Ok(())
}

/// Only a task that is still open takes a follow-up.
pub fn revise(state: &State, request: &str) -> Result<Steering> {
    refuse_placeholder(request)?;
    if request.is_empty() {
        return Err(
            Error::input("the request is empty").remedy("say with -m what should be different")
        );
    }
    if state.delivery.is_merged() {
        return Err(Error::input("the task is merged, and never reopens")
            .remedy("`trellis run` makes a new one"));
    }
    if state.discard.is_some() {
        return Err(Error::input("the task was discarded")
            .remedy("`trellis discard --restart` begins it again"));
    }
    Ok(Steering::Revise(request.to_owned()))
}

/// Any attempt that has converged can be picked, until the task is merged.
pub fn pick(status: &Status, agent: &str) -> Result<Steering> {
    let agents = status.race.iter().map(|entrant| &*entrant.agent);
    let attempt = status
        .attempt(agent)
        .map_err(|error| error.suggest(agent, agents))?;
    if matches!(status.reason, Some(Reason::Merged | Reason::Discarded)) {
        return Err(Error::input("the task is over, so its result stays")
            .remedy("`trellis diff --attempt` still shows the others"));
    }
    if attempt.commit.is_none() {
        return Err(Error::input(format!(
            "the attempt of {agent} has not converged: {}",
            attempt.why
        ))
        .remedy("pick one that has"));
    }
    Ok(Steering::Pick(agent.to_owned()))
}

pub fn discard(state: &State) -> Result<Steering> {
    if state.delivery.is_merged() {
        return Err(Error::input("the task is merged, so it cannot be given up")
            .remedy("revert its commit"));
    }
    if state.placement.cluster().is_some() {
        return Err(Error::input("the task's work is in a cluster")
            .remedy("`trellis suspend` stops it there"));
    }
    Ok(Steering::Discard)
}

/// The requests that make sense for a task as it stands, by their commands' names, the likeliest first.
pub fn offers(state: &State, status: &Status, lands_approved: bool) -> Vec<&'static str> {
    match status.reason {
        Some(Reason::Merged | Reason::Completed) => return Vec::new(),
        // Only its owner could have an attempt made again.
        Some(Reason::Discarded) if status.is_attempt => return Vec::new(),
        Some(Reason::Discarded) => return vec!["restart"],
        _ => {}
    }
    match &status.queued {
        Some(job) if job.has_begun() => return vec!["suspend"],
        Some(_) if status.is_queued() => return vec!["withdraw", "suspend"],
        _ => {}
    }
    let is_landable = status.commit.is_some() && status.owner.is_none() && status.has_passed();
    let awaits_approval = matches!(status.reason, Some(Reason::Approval | Reason::Disputed))
        || !unchecked(status).is_empty()
        || (!acceptable(status).is_empty() && status.owner.is_none())
        || (status.reason == Some(Reason::ProtectedChange) && status.diff.is_some());
    let is_suspended = status.reason == Some(Reason::Suspended);
    let may_retry = matches!(
        retry(state, status, None, String::new()),
        Answer::Accept(..)
    );
    let offers = [
        (
            "approve",
            awaits_approval || (is_landable && lands_approved && !status.approved),
        ),
        ("land", is_landable),
        (
            "retry",
            may_retry
                && (status.state == TaskState::Stalled
                    || matches!(status.reason, Some(Reason::BaseBroken | Reason::Disputed))),
        ),
        ("resume", is_suspended),
        (
            "run",
            matches!(status.state, TaskState::Pending | TaskState::Blocked)
                || matches!(
                    status.reason,
                    Some(Reason::DailyBudget | Reason::BaseBroken)
                ),
        ),
        ("revise", status.state != TaskState::Invalid),
        (
            "suspend",
            !is_suspended && status.state != TaskState::Invalid,
        ),
        ("discard", discard(state).is_ok()),
    ];
    offers
        .into_iter()
        .filter(|(_, fits)| *fits)
        .map(|(name, _)| name)
        .collect()
}

fn forward(order: Order, id: String) -> Answer {
    Answer::Accept(
        Steering::Forward(RemoteOrder { id, order }),
        RemoteOrder::NOTED.to_owned(),
    )
}
