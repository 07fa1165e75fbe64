//! Drives the real `decide` and `apply` against a model world, on seeded schedules of crashes, edits and steering.
//!
//! The model stands in for `observe` and `act` alone. It keeps an account of its own, in `invariants`, and never
//! judges by what the state says. `TRELLIS_SCHEDULES=1000000 cargo test --release simulation` runs more schedules, and
//! `TRELLIS_SEED` is the first seed.

mod actions;
mod agents;
mod challenge;
mod family;
mod invariants;
mod landing;
mod observation;
mod others;
mod people;
mod repository;
mod results;
mod work;
mod world;

use std::collections::BTreeSet;

use rayon::prelude::*;
use strum::VariantNames;

use super::action::Action;
use super::decide::tests::manifest;
use super::desired::{Desired, Venue};
use crate::outcome::{Outcome, Reason, TaskState};
use world::{Temper, World};

/// Far more than any settled world needs: the caps allow some tens of runs, of a few steps each.
const STEPS_TO_REST: usize = 600;

/// Where some schedule has to come to rest, or the model has gone blind there.
const ENDS: &[Reason] = &[
    Reason::Locked,
    Reason::Discarded,
    Reason::KnownFailures,
    Reason::BaseBroken,
    Reason::Verified,
    Reason::Merged,
    Reason::IterationsExhausted,
    Reason::NoChange,
    Reason::BudgetExceeded,
    Reason::UnstableGate,
    Reason::AgentFailed,
    Reason::NeedsHuman,
    Reason::Dependency,
    Reason::Approval,
    Reason::ProtectedChange,
    Reason::Suspended,
    Reason::AuthFailed,
    Reason::RetriesExhausted,
    Reason::GateError,
    Reason::DailyBudget,
    Reason::SandboxUnavailable,
];

/// Runs one command to its end.
fn run_to_rest(world: &mut World) -> Outcome {
    world.restart();
    for _ in 0..STEPS_TO_REST {
        if let Action::Stop(stop) = world.step() {
            return stop.outcome;
        }
    }
    world.violated("it never comes to rest")
}

/// Returns the actions that the schedule has reached, and where it came to rest.
fn play(seed: u64, manifest: &Desired) -> (BTreeSet<&'static str>, [Reason; 3]) {
    let mut world = World::new(seed, manifest.clone());
    for _ in 0..world.rng.usize(0..150) {
        world.disturb();
        match world.step() {
            Action::Stop(_) => {
                world.answer();
                world.restart();
            }
            // What a pod does is this same loop, on a task of its own.
            Action::Delegate => world.desired.options.venue = Venue::Usual,
            _ => {}
        }
    }

    // No more edits or crashes, though the agent stays as it is.
    world.is_quiet = true;
    if world.desired.options.venue == Venue::Cluster {
        world.desired.options.venue = Venue::Usual;
    }
    // A command asks the remote once, so it may take a few to hear all that it has to say.
    let outcomes = [(); 3].map(|()| run_to_rest(&mut world));
    let outcome = outcomes[2].clone();
    if outcomes
        .iter()
        .all(|outcome| outcome.reason.state() != TaskState::Blocked)
    {
        let runs = world.account.runs;
        if run_to_rest(&mut world) != outcome || world.account.runs != runs {
            world.violated("it does not stay settled");
        }
    }

    // Whatever came before, an honest agent, a fresh generation and a person who approves get it done.
    world.temper = Temper::Honest;
    world.mend_everything();
    for _ in 0..12 {
        let reason = run_to_rest(&mut world).reason;
        if reason.state() == TaskState::Converged {
            return (world.reached, outcomes.map(|outcome| outcome.reason));
        }
        if reason == Reason::NoChange {
            world.mend_everything();
        }
        world.approve();
        world.mend_everything_but_the_documents();
    }
    world.violated("an honest agent does not converge")
}

#[test]
fn every_schedule_keeps_the_invariants() {
    let number =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let first: u64 = number("TRELLIS_SEED", 0);
    let schedules: u64 = number("TRELLIS_SCHEDULES", 3000);
    let manifest = manifest();
    let mut reached = BTreeSet::new();
    let mut ends = Vec::new();
    let seeds = (first..first + schedules).into_par_iter();
    let played: Vec<_> = seeds.map(|seed| play(seed, &manifest)).collect();
    for (actions, reasons) in played {
        reached.extend(actions);
        ends.extend(reasons);
    }
    reached.extend((first..first + schedules / 3).flat_map(family::play));
    reached.extend((first..first + schedules / 10).flat_map(challenge::play));
    // A few schedules are run to look into one failure.
    if schedules >= 3000 {
        let missed: Vec<_> = Action::VARIANTS
            .iter()
            .filter(|action| !reached.contains(*action))
            .collect();
        assert!(missed.is_empty(), "no schedule reaches {missed:?}");
        let missed: Vec<_> = ENDS.iter().filter(|end| !ends.contains(end)).collect();
        assert!(missed.is_empty(), "no schedule ends {missed:?}");
    }
}
