//! Measures the memory and the processes of a running job, and ends one that outgrows its bounds.
//!
//! The system's own limits do not fit. A JVM, Go and Node reserve far more addresses than they use, the limit on
//! processes counts all of the user's, and control groups need rights that few users have. So the job's processes are
//! counted again and again while it runs.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::sweep::Family;

const FIRST_LOOK: Duration = Duration::from_millis(25);
/// Between two looks lies this many times the length of one, so that a busy machine is not made busier.
const REST_WHEN_BOUNDED: u32 = 5;
const REST_OTHERWISE: u32 = 50;

/// What all the processes of a job use at one moment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Footprint {
    /// The bytes that are resident.
    pub memory: u64,
    pub processes: usize,
}

impl Footprint {
    /// The bounds of a job that is only to be measured.
    pub const UNBOUNDED: Self = Self {
        memory: u64::MAX,
        processes: usize::MAX,
    };

    /// The larger of each figure.
    pub fn max(self, other: Self) -> Self {
        Self {
            memory: self.memory.max(other.memory),
            processes: self.processes.max(other.processes),
        }
    }

    /// Bounds for a job like the one that used this. What is added covers a peak that fell between two looks.
    pub fn with_headroom(self) -> Self {
        Self {
            memory: 3 * self.memory + (512 << 20),
            processes: 2 * self.processes + 64,
        }
    }
}

/// Follows one job.
pub(super) struct Meter {
    bounds: Footprint,
    pub peak: Footprint,
    pub next_look: Instant,
}

impl Meter {
    pub fn new(bounds: Footprint) -> Self {
        Self {
            bounds,
            peak: Footprint::default(),
            next_look: Instant::now() + FIRST_LOOK,
        }
    }

    /// Counts what runs below `supervisor`. If that is too much, it is killed at once, and the bounds are returned.
    pub fn look(&mut self, supervisor: u32) -> Option<Footprint> {
        let started = Instant::now();
        let family = Family::below(supervisor);
        self.peak = self.peak.max(Footprint {
            memory: family.memory(),
            processes: family.size(),
        });
        let rest = match self.bounds {
            Footprint::UNBOUNDED => REST_OTHERWISE,
            _ => REST_WHEN_BOUNDED,
        };
        self.next_look = Instant::now() + FIRST_LOOK.max(started.elapsed() * rest);
        if self.peak.max(self.bounds) == self.bounds {
            return None;
        }
        family.kill_groups();
        Some(self.bounds)
    }
}
