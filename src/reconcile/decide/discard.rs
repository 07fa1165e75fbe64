//! A task that a person has given up, or wants begun again.

use super::turn::{Step, stop};
use crate::outcome::Reason;
use crate::reconcile::action::Action;
use crate::reconcile::state::{Discard, State};

/// A discarded task never counts as done, and nothing more is done for it.
pub fn carry_out(state: &State) -> Step {
    match &state.discard {
        None => Ok(()),
        // Another try is for the next command.
        Some(_) if let Some(blocked) = &state.command.blocked => {
            stop(blocked.reason, &blocked.message)
        }
        Some(Discard { is_done: false, .. }) => Err(Action::Discard),
        Some(Discard { restarts: true, .. }) => Err(Action::Restart),
        Some(Discard {
            kept: Some(name), ..
        }) => stop(
            Reason::Discarded,
            format!(
                "the task is given up. Its work is kept: `git branch recovered {name}` brings it back"
            ),
        ),
        Some(_) if state.placement.is_in_place() => stop(
            Reason::Discarded,
            "the task is given up. Its edits are among your own files, and stay there",
        ),
        Some(_) => stop(Reason::Discarded, "the task is given up"),
    }
}
