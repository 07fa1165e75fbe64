//! The rules for sharing a remote with other clones and with reviewers.

use std::time::Duration;

use jiff::Timestamp;

use super::turn::{Step, Turn, stop};
use crate::config::LandWhen;
use crate::outcome::{Reason, TaskState};
use crate::project::Kinship;
use crate::reconcile::action::Action;
use crate::reconcile::desired::{Caller, Desired, Mode, Venue};
use crate::reconcile::state::{CheckState, State};
use crate::reconcile::status::Status;
use crate::text;

/// How long work that only this clone has keeps others from doing it again.
const UNPUSHED_LEASE: Duration = Duration::from_secs(24 * 3600);

/// What becomes of this clone's claim as a command ends.
#[derive(Debug, PartialEq)]
pub enum AfterCommand {
    Leave,
    Release,
    Hold(Duration),
    /// A person in another clone may take it over at once.
    HoldIdle(Duration),
}

pub fn uses_remote(desired: &Desired) -> bool {
    let options = &desired.options;
    desired.config.push && !options.no_push && options.mode != Mode::Report
}

/// No clone starts a task, sends an agent to it or speaks for it while another holds it.
pub fn claim_for(desired: &Desired, state: &State, action: &Action) -> Step {
    let options = &desired.options;
    let is_shared = uses_remote(desired)
        && options.venue != Venue::Pod
        && options.venue != Venue::InPlace
        && !state.placement.is_in_place();
    let is_work = matches!(
        action,
        Action::Start { .. }
            | Action::Dispatch(_)
            | Action::Provide(_)
            | Action::Commit { .. }
            | Action::Push { .. }
            | Action::Reply(_)
    );
    if is_shared && is_work && !state.command.has_claimed {
        return Err(Action::Claim {
            overrides_idle: !options.is_unattended(),
        });
    }
    Ok(())
}

pub fn claim_after_command(desired: &Desired, state: &State, now: Timestamp) -> AfterCommand {
    let Some(until) = state.claimed_until else {
        return AfterCommand::Leave;
    };
    let is_over =
        state.delivery.is_merged() || state.discard.is_some() || !state.placement.is_started();
    let is_all_pushed = state.delivery.is_pushed() && state.history.reported.has_delivered_all;
    // Set-up has failed, say, or the base is red. Another clone may do better, and would repeat nothing.
    let has_no_work = state.change().is_some_and(|(point, tree)| point == tree)
        && state.generation.accounts.is_empty()
        && state.delivery.commit().is_none()
        && !state.is_after_run()
        && state.family.made.is_empty();
    if is_over || has_no_work || (is_all_pushed && desired.options.caller != Caller::Watcher) {
        return AfterCommand::Release;
    }
    let lease = if is_all_pushed {
        desired.config.timing.lease * 4
    } else {
        UNPUSHED_LEASE
    };
    let left = Duration::try_from(until.duration_since(now)).unwrap_or_default();
    match is_all_pushed {
        _ if !state.command.has_claimed && left > lease / 2 => AfterCommand::Leave,
        true => AfterCommand::HoldIdle(lease),
        false => AfterCommand::Hold(lease),
    }
}

/// Whether a task that rests with `status` lands with nobody asked. A part reaches no more than its owner.
pub fn needs_nobody(desired: &Desired, is_approved: bool, status: &Status) -> bool {
    match desired.config.kinship {
        Some(Kinship::Part) => lands_unasked(LandWhen::Approved, true, status),
        Some(Kinship::Attempt) => false,
        None => lands_unasked(desired.config.land.when, is_approved, status),
    }
}

/// Whether `watch` is to land a task that rests with `status`.
pub fn lands_unasked(when: LandWhen, is_approved: bool, status: &Status) -> bool {
    status.state == TaskState::Converged
        && status.has_passed()
        && match when {
            LandWhen::Manual => false,
            LandWhen::Approved => is_approved,
            LandWhen::Auto => is_approved || status.evidence.is_proven(),
        }
}

impl Turn<'_> {
    /// Reviewers hear what has come of their feedback once that is on the remote.
    pub(super) fn reply(&self) -> Step {
        match &self.state.delivery.reply {
            Some(reply)
                if self.state.delivery.is_pushed()
                    && !self.state.command.has_replied
                    && uses_remote(self.desired) =>
            {
                Err(Action::Reply(reply.clone()))
            }
            _ => Ok(()),
        }
    }

    /// An objection on the forge that an agent's round has left as it was needs a person.
    pub(super) fn stall_on_objections(&self) -> Step {
        let delivery = &self.state.delivery;
        let Some(review) = delivery.current_review() else {
            return Ok(());
        };
        let checks = text::list(&review.failing, 5);
        let until = "and the agent has changed nothing; it goes on when that changes on the forge";
        let message = match review.checks {
            CheckState::Stopped => format!(
                "the pull request's checks have no result ({checks}): they were cancelled, ran out of time or wait to be started; it goes on when they have run"
            ),
            CheckState::Failing if delivery.answered.contains(&*review.commit) => {
                format!("the pull request's checks fail ({checks}), {until}")
            }
            _ if !review.changes_requested_by.is_empty()
                && delivery.answered_at.as_ref() == Some(&review.commit) =>
            {
                let names = text::list(&review.changes_requested_by, 5);
                format!("{names} asked for changes, {until}")
            }
            _ => return Ok(()),
        };
        stop(Reason::NeedsHuman, message)
    }
}
