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
pub fn retry(state: &State, status: &Status, mut hint: Option<String>, order_id: String) -> Answer {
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
    if status.reason == Some(Reason::Disputed) {
        let ruling =
            "The test that you disputed stands. Leave it as it is, and make the code pass it.";
        let ruling = format!("{ruling} {}", hint.unwrap_or_default());
        hint = Some(ruling.trim_end().to_owned());
    }
    let message = match status.reason {
        Some(Reason::BudgetExceeded) => {
            "it gets more rounds, but what is spent stays spent: raise the limit too"
        }
        _ => "it gets more rounds",
    };
    let steering = allow_more(state, status, hint, order_id);
    match steering {
        Steering::Forward(_) => Answer::Accept(steering, RemoteOrder::NOTED.to_owned()),
        _ => Answer::Accept(steering, message.to_owned()),
    }
}

/// Resets the counts, and gives the agents `hint`.
fn allow_more(state: &State, status: &Status, hint: Option<String>, id: String) -> Steering {
    if state.placement.cluster().is_some() {
        let order = Order::Retry { hint };
        return Steering::Forward(RemoteOrder { id, order });
    }
    Steering::Retry {
        hint,
        from_the_start: status.reason == Some(Reason::NoChange),
    }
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
    let tree = awaited.as_ref().map(Awaited::tree).or(status.tree.as_ref());
    let tree = tree.cloned().unwrap_or_default();
    check_tree(&tree, expected)?;
    // A pod knows what it waits with, and refuses the order for any other tree.
    if state.placement.cluster().is_some()
        && matches!(
            status.reason,
            Some(Reason::Approval | Reason::ProtectedChange)
        )
    {
        let (id, order) = (order_id, Order::Approve { tree });
        let steering = Steering::Forward(RemoteOrder { id, order });
        return Ok(Answer::Accept(steering, RemoteOrder::NOTED.to_owned()));
    }
    if status.reason == Some(Reason::Disputed) {
        let hint =
            "You are right about the test that you disputed. Change it as little as you can.";
        let steering = allow_more(state, status, Some(hint.to_owned()), order_id);
        let message = "the agent may change the test; you will be shown its edit";
        return Ok(Answer::Accept(steering, message.to_owned()));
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
        let approved = Vec::from_iter(approved.into_iter().flatten()).join(", and ");
        let mut message = format!("approved {approved}");
        message.extend(open.iter().map(|entry| format!("\n  {entry}")));
        let settle = Steering::Settle {
            tree,
            criteria: manual.iter().map(|row| row.key.clone()).collect(),
            accepted: open.iter().map(|entry| entry.key.clone()).collect(),
            lands,
        };
        return Ok(Answer::Accept(settle, message));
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
    if let Some(expected) = expected
        && (expected.len() < 4 || !tree.starts_with(expected))
    {
        let message = format!("the tree is {}, not {expected}", tree.short());
        return Err(Error::input(message).remedy("review it again"));
    }
    Ok(())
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
    let message = format!("approved criterion {number}");
    Ok(Answer::Accept(settle, message))
}

/// A person may accept any entry of what is not proven. A key stands for its words and its code, so one that was read
/// before either changed fits no more.
pub fn accept(status: &Status, starts: &[String]) -> Result<Answer> {
    let (mut keys, mut lines) = (Vec::new(), Vec::new());
    for start in starts {
        let fits = |entry: &&Entry| {
            start.len() >= 4 && entry.key.starts_with(start) && entry.kind != Kind::Gate
        };
        let entry = status.evidence.entries.iter().find(fits);
        let Some(entry) = entry.filter(|_| status.state == TaskState::Converged) else {
            return Err(Error::input(format!(
                "`{}` is the key of nothing that can be accepted; the task may have changed",
                text::one_line(start, 40)
            ))
            .remedy("`trellis status` shows what is not proven, once its gates pass"));
        };
        keys.push(entry.key.clone());
        lines.push(format!("accepted: {}", entry.text));
    }
    Ok(Answer::Accept(Steering::Accept(keys), lines.join("\n")))
}

/// What is not proven, apart from evidence that has yet to be gathered.
fn acceptable(status: &Status) -> Vec<&Entry> {
    let mut entries = status.unproven();
    entries.retain(|entry| entry.kind != Kind::Gate);
    entries
}

/// The manual criteria of a converged task that no person has approved.
fn unchecked(status: &Status) -> Vec<&CriterionRow> {
    let is_due = |row: &&CriterionRow| {
        (row.state == CriterionState::Manual || row.manual.is_some()) && !row.settled
    };
    let is_open = status.state == TaskState::Converged
        && status.tree.is_some()
        && status.reason != Some(Reason::Merged);
    let rows = status.evidence.criteria.iter();
    rows.filter(|row| is_open && is_due(row)).collect()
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
        let message = format!("the attempt of {agent} has not converged: {}", attempt.why);
        return Err(Error::input(message).remedy("pick one that has"));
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
    let may_approve = awaits_approval || (is_landable && lands_approved && !status.approved);
    let is_stuck = status.state == TaskState::Stalled
        || matches!(status.reason, Some(Reason::BaseBroken | Reason::Disputed));
    let retried = retry(state, status, None, String::new());
    let may_run = matches!(status.state, TaskState::Pending | TaskState::Blocked)
        || matches!(
            status.reason,
            Some(Reason::DailyBudget | Reason::BaseBroken)
        );
    let is_valid = status.state != TaskState::Invalid;
    let offers = [
        ("approve", may_approve),
        ("land", is_landable),
        ("retry", is_stuck && matches!(retried, Answer::Accept(..))),
        ("resume", is_suspended),
        ("run", may_run),
        ("revise", is_valid),
        ("suspend", is_valid && !is_suspended),
        ("discard", discard(state).is_ok()),
    ];
    let fitting = offers.into_iter().filter(|(_, fits)| *fits);
    fitting.map(|(name, _)| name).collect()
}
