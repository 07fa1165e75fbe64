//! Where each edit to a protected file stands. Pure.

use serde::{Deserialize, Serialize};

use super::desired::Desired;
use super::observe::Sight;
use super::state::State;
use crate::gate::Report;
use crate::gate::protect::Touched;
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approved,
    /// The gates pass without the edit too.
    Harmless,
    /// The gates have not been replayed, or there are none.
    Unchecked,
    NeedsApproval,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProtectedFile {
    pub path: String,
    pub kind: char,
    pub verdict: Verdict,
}

impl Verdict {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Approved => "approved",
            Self::Harmless => "the gates also pass without this edit",
            Self::Unchecked => "not checked by a replay",
            Self::NeedsApproval => "needs approval",
        }
    }
}

/// The edits that a replay can speak for, and that nobody has approved.
pub fn replayable<'a>(state: &'a State, sight: &'a Sight) -> impl Iterator<Item = &'a Touched> {
    sight
        .touched
        .iter()
        .filter(|touched| !touched.needs_approval && !touched.is_approved(&state.approved))
}

/// Names a run of the gates in a scratch worktree by all that decides its result.
pub fn trial_key(desired: &Desired, state: &State, sight: &Sight, is_replay: bool) -> String {
    let restored = replayable(state, sight)
        .filter(|_| is_replay)
        .map(|touched| &touched.change.path);
    text::digest([&desired.gates, &sight.tree].into_iter().chain(restored))
}

/// The replay's result, if it is about this very code.
pub fn replay<'a>(desired: &Desired, state: &'a State, sight: &Sight) -> Option<&'a Report> {
    state
        .replay
        .as_ref()
        .filter(|trial| trial.key == trial_key(desired, state, sight, true))
        .map(|trial| &trial.report)
}

/// The same for `clean_verify`.
pub fn clean_pass<'a>(desired: &Desired, state: &'a State, sight: &Sight) -> Option<&'a Report> {
    let trial = state
        .clean
        .as_ref()
        .filter(|_| desired.config.delivery.clean_verify);
    trial
        .filter(|trial| trial.key == trial_key(desired, state, sight, false))
        .map(|trial| &trial.report)
}

pub fn verdicts(desired: &Desired, state: &State, sight: &Sight) -> Vec<ProtectedFile> {
    let replayed = replay(desired, state, sight).map(Report::passed);
    let file = |touched: &Touched| ProtectedFile {
        path: touched.change.path.clone(),
        kind: touched.change.kind,
        verdict: match replayed {
            _ if touched.is_approved(&state.approved) => Verdict::Approved,
            _ if touched.needs_approval => Verdict::NeedsApproval,
            Some(true) => Verdict::Harmless,
            Some(false) => Verdict::NeedsApproval,
            None => Verdict::Unchecked,
        },
    };
    sight.touched.iter().map(file).collect()
}
