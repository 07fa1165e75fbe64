//! What the rules share.

use jiff::Timestamp;

use crate::config::Limits;
use crate::outcome::{Outcome, Reason};
use crate::proof::{Effect, Finding};
use crate::reconcile::action::{Action, Awaited, Stop};
use crate::reconcile::desired::Desired;
use crate::reconcile::observed::{Child, ObservedWorkspace};
use crate::reconcile::state::{HookRefusal, State};

/// `Err` is the action that has to come first; `Ok` lets the next rule speak.
pub type Step<T = ()> = Result<T, Action>;

pub fn stop<T>(reason: Reason, message: impl Into<String>) -> Step<T> {
    Err(Action::stop(reason, message))
}

/// Stops if `finding` is a fault of the machine. No agent can mend that, so none is sent to.
pub fn block_on(finding: Option<&Finding>) -> Step {
    match finding {
        Some(finding) if let Effect::Blocks(reason) = finding.effect => {
            stop(reason, finding.text())
        }
        _ => Ok(()),
    }
}

pub fn await_approval<T>(awaited: Awaited, message: impl Into<String>) -> Step<T> {
    let reason = match awaited {
        Awaited::Phase { .. } => Reason::Approval,
        Awaited::ProtectedFiles { .. } | Awaited::Configuration { .. } => Reason::ProtectedChange,
    };
    Err(Action::Stop(Stop {
        outcome: Outcome::new(reason, message),
        awaited: Some(awaited),
    }))
}

/// One turn over a workspace that is ready and acknowledged.
pub struct Turn<'a> {
    pub desired: &'a Desired,
    pub state: &'a State,
    pub workspace: &'a ObservedWorkspace,
    pub children: &'a [Child],
    pub now: Timestamp,
}

impl Turn<'_> {
    /// What a git hook has said against these very files.
    pub fn refusal(&self) -> Option<&HookRefusal> {
        let refusal = self.state.attempts.refusal.as_ref();
        refusal.filter(|refusal| refusal.tree == self.workspace.tree)
    }

    pub fn limits(&self) -> Limits {
        self.desired.config.limits
    }

    pub fn has_gates(&self) -> bool {
        !self.desired.config.gates.is_empty()
    }

    /// The files are as the branch point has them.
    pub fn is_unchanged(&self) -> bool {
        self.workspace.change.is_empty()
    }
}
