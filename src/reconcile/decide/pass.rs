//! What the rules share.

use jiff::Timestamp;

use super::evidence::Evidence;
use crate::config::Limits;
use crate::outcome::{Outcome, Reason};
use crate::reconcile::action::{Action, Awaited, Stop};
use crate::reconcile::desired::Desired;
use crate::reconcile::observed::ObservedWorkspace;
use crate::reconcile::state::{BranchPoint, HookRefusal, State};

/// `Err` is the action that has to come first; `Ok` lets the next rule speak.
pub type Step<T = ()> = Result<T, Action>;

pub fn stop<T>(reason: Reason, message: impl Into<String>) -> Step<T> {
    Err(Action::stop(reason, message))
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

/// One pass over a workspace that is ready and acknowledged.
pub struct Pass<'a> {
    pub desired: &'a Desired,
    pub state: &'a State,
    pub workspace: &'a ObservedWorkspace,
    pub point: &'a BranchPoint,
    pub now: Timestamp,
}

impl Pass<'_> {
    pub fn evidence(&self) -> Evidence<'_> {
        Evidence {
            config: &self.desired.config,
            workspace: self.workspace,
            approvals: &self.state.approvals,
            point: self.point,
            is_in_place: self.state.placement.is_in_place(),
        }
    }

    /// What a git hook has said against these very files.
    pub fn refusal(&self) -> Option<&HookRefusal> {
        let refusal = self.state.attempts.refusal.as_ref();
        refusal.filter(|refusal| refusal.tree == self.workspace.tree)
    }

    /// Every phase is complete.
    pub fn has_delivered(&self) -> bool {
        let mut phases = self.desired.config.phases.iter();
        phases.all(|phase| self.state.is_done(&phase.name))
    }
    pub fn limits(&self) -> Limits {
        self.desired.config.limits
    }

    pub fn has_gates(&self) -> bool {
        !self.desired.config.gates.is_empty()
    }

    /// The files are as the branch point has them.
    pub fn is_unchanged(&self) -> bool {
        self.point.tree == self.workspace.tree
    }
}
