//! When a watcher looks again at a task that has come to rest.
//!
//! The reason why it rests says what it waits for: a person, another task, the machine, time or a lock. File events report
//! most of that at once. The pause here is for what they cannot report, such as news on a forge or a mended machine.

use std::time::Duration;

use crate::outcome::Reason;
use crate::reconcile::status::Status;

/// A task that another process holds is looked at again after this.
const LOCKED_PAUSE: Duration = Duration::from_secs(5);
/// The pause between looks at a quiet task doubles up to this many times.
const MOST_DOUBLINGS: u32 = 4;
/// Up to this many tasks, looking for edits by hand costs too little to ration.
const FEW: usize = 8;

/// What has to happen before a task that rests can go on. An edit to its own files, or a person's steering, always may.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Awaits {
    Person,
    /// Another task converges or is completed.
    Dependency,
    /// A mistake is corrected, which may be in another task or in a branch's name.
    Correction,
    /// The machine or a provider is mended, which no event reports.
    Machine,
    Time,
    /// Another process here lets go of it.
    Lock,
}

/// What may let one resting task go on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Wake {
    pub awaits: Awaits,
    /// A move of its base may complete it, let it start, or mend what it has stalled on.
    pub on_base_move: bool,
    /// The remote or the forge may have news of it.
    polls: bool,
}

impl Wake {
    pub fn of(status: &Status) -> Self {
        use Reason::*;
        let awaits = status.reason.map_or(Awaits::Person, |reason| match reason {
            Verified | KnownFailures | MarkersOnly | Merged | Completed | UntilReached
            | IterationsExhausted | NoChange | BudgetExceeded | Rejected | UnstableGate
            | AgentFailed | NeedsHuman | Discarded | BaseBroken | Approval | ProtectedChange
            | Disputed | Suspended => Awaits::Person,
            Dependency => Awaits::Dependency,
            InvalidInput => Awaits::Correction,
            AgentUnavailable | AuthFailed | RetriesExhausted | GateError | SetupFailed
            | DeliveryFailed | SandboxUnavailable => Awaits::Machine,
            Locked if status.held_by.is_none() => Awaits::Lock,
            Locked | DailyBudget => Awaits::Time,
        });
        let has_broken_base = !status.evidence.inherited.is_empty();
        Self {
            awaits,
            on_base_move: awaits == Awaits::Dependency
                || has_broken_base
                || status.commit.is_some()
                || status.held_by.is_some(),
            polls: has_broken_base || status.pushed || status.pr_url.is_some(),
        }
    }

    /// How long to leave the task, after `quiet` looks in a row that found nothing new.
    pub fn pause(self, poll: Duration, quiet: u32, active_tasks: usize) -> Duration {
        match self.awaits {
            Awaits::Lock => LOCKED_PAUSE,
            // Only an edit by hand in its worktree needs looking for. The pause grows with the number of tasks, so that the
            // watcher looks at about one of them in every two intervals.
            Awaits::Person | Awaits::Correction if !self.polls && active_tasks > FEW => {
                poll * 2 * active_tasks.min(1 << 20) as u32
            }
            _ => poll * 2u32.pow(quiet.min(MOST_DOUBLINGS)),
        }
    }
}
