//! The states and reasons that users' scripts rely on.
//!
//! A task that has nothing more to do for now comes to *rest*, with a `Reason`. Each reason belongs to one `TaskState`,
//! and each state has an exit code.

use serde::{Deserialize, Serialize};

use crate::error::{Cause, Error};

/// How a task stands. Each state has an exit code.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TaskState {
    #[default]
    Pending,
    Reconciling,
    Converged,
    Stalled,
    Invalid,
    Waiting,
    Blocked,
}

/// Why a task has come to rest. Each reason belongs to one state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Verified,
    /// With `baseline: tolerate`: only tests that fail on the branch point too still fail.
    KnownFailures,
    /// There are no gates, and only the agent says that the work is done.
    MarkersOnly,
    Merged,
    /// `task.json` or the archive says so, and nothing was run here.
    Completed,
    UntilReached,
    IterationsExhausted,
    NoChange,
    BudgetExceeded,
    Rejected,
    UnstableGate,
    AgentFailed,
    NeedsHuman,
    /// A person has given the task up.
    Discarded,
    InvalidInput,
    Dependency,
    /// With `baseline: require`, the gates fail without any change.
    BaseBroken,
    /// All tasks together have spent `limits.daily_usd`.
    DailyBudget,
    Approval,
    ProtectedChange,
    /// The agent says that a test contradicts the requirement.
    Disputed,
    Suspended,
    Locked,
    AgentUnavailable,
    AuthFailed,
    RetriesExhausted,
    GateError,
    SetupFailed,
    DeliveryFailed,
    /// A sandbox is required and none can start, or one has failed to.
    SandboxUnavailable,
}

/// Where a task has come to rest, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outcome {
    pub reason: Reason,
    pub message: String,
}

impl TaskState {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Converged | Self::Pending | Self::Reconciling => 0,
            Self::Stalled => 1,
            Self::Invalid => 2,
            Self::Waiting => 3,
            Self::Blocked => 4,
        }
    }
}

impl Reason {
    /// What a person is told. Its name is for scripts.
    pub fn words(self) -> &'static str {
        match self {
            Self::Verified => "Gates pass",
            Self::KnownFailures => "Nothing new fails",
            Self::MarkersOnly => "Done, by the agent's word",
            Self::Merged => "Merged",
            Self::Completed => "Completed",
            Self::UntilReached => "Stopped as asked",
            Self::IterationsExhausted => "Out of rounds",
            Self::NoChange => "Nothing changed",
            Self::BudgetExceeded => "Over budget",
            Self::Rejected => "Rejected",
            Self::UnstableGate => "Files keep changing",
            Self::AgentFailed => "The agent failed",
            Self::NeedsHuman => "Needs an answer",
            Self::Discarded => "Discarded",
            Self::InvalidInput => "Invalid",
            Self::Dependency => "Waits for another task",
            Self::BaseBroken => "Base is red",
            Self::DailyBudget => "Daily budget spent",
            Self::Approval => "Needs approval",
            Self::ProtectedChange => "Needs approval",
            Self::Disputed => "Disputes a test",
            Self::Suspended => "Suspended",
            Self::Locked => "In use elsewhere",
            Self::AgentUnavailable => "Agent cannot start",
            Self::AuthFailed => "Login refused",
            Self::RetriesExhausted => "Provider is down",
            Self::GateError => "A gate cannot run",
            Self::SetupFailed => "Set-up failed",
            Self::DeliveryFailed => "Delivery failed",
            Self::SandboxUnavailable => "No sandbox",
        }
    }

    pub fn state(self) -> TaskState {
        use Reason::*;
        match self {
            Verified | KnownFailures | MarkersOnly | Merged | Completed => TaskState::Converged,
            UntilReached => TaskState::Pending,
            IterationsExhausted | NoChange | BudgetExceeded | Rejected | UnstableGate
            | AgentFailed | NeedsHuman | Discarded => TaskState::Stalled,
            InvalidInput => TaskState::Invalid,
            Dependency | BaseBroken | DailyBudget | Approval | ProtectedChange | Disputed
            | Suspended | Locked => TaskState::Waiting,
            AgentUnavailable | AuthFailed | RetriesExhausted | GateError | SetupFailed
            | DeliveryFailed | SandboxUnavailable => TaskState::Blocked,
        }
    }
}

impl Outcome {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: message.into(),
        }
    }

    /// An error of the user's input, or else of the environment with the given reason.
    pub fn of_error(error: &Error, otherwise: Reason) -> Self {
        Self::new(
            if error.cause == Cause::Input {
                Reason::InvalidInput
            } else if error.is_of_sandbox {
                Reason::SandboxUnavailable
            } else {
                otherwise
            },
            error.to_string(),
        )
    }
}

/// `Stalled (NoChange)`, or the state alone where the reason adds nothing. Scripts are given this.
pub fn name(state: TaskState, reason: Option<Reason>) -> String {
    match reason {
        None | Some(Reason::Verified | Reason::InvalidInput) => format!("{state:?}"),
        Some(reason) => format!("{state:?} ({reason:?})"),
    }
}
