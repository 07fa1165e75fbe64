//! Drives the real `decide` and the real state transitions against a model world, on seeded schedules.
//!
//! `TRELLIS_SCHEDULES=1000000 cargo test --release simulation` runs more; `TRELLIS_SEED` is the first seed.

mod world;

use super::decide::Action;
use super::desired::{Desired, Options};
use super::outcome::{Outcome, TaskState};
use crate::config::Layers;
use crate::project::Project;
use world::{Temper, World};

/// Far more than any settled world needs: the caps allow about twenty runs of four steps each.
const STEPS_TO_SETTLE: usize = 400;

fn manifest() -> Desired {
    let folder = tempfile::tempdir().unwrap();
    let project = Project::at(folder.path());
    crate::files::write(&project.path("tasks/t/task.json"), "{}").unwrap();
    let config = "agent: a\nagents: {a: {command: [a], fallback: b}, b: {command: [b]}}\ngates: [{run: test}]";
    crate::files::write(&project.path("reconcile.yaml"), config).unwrap();
    Desired::load(
        &project,
        &Layers::load(&project).unwrap(),
        &project.path("tasks/t"),
        &Options::default(),
    )
    .unwrap()
}

/// Steps until the controller stops.
fn settle(world: &mut World) -> Outcome {
    let stop = (0..STEPS_TO_SETTLE).find_map(|_| {
        if let Action::Stop(outcome) = world.step() {
            Some(outcome)
        } else {
            None
        }
    });
    stop.unwrap_or_else(|| world.violated("it never settles"))
}

fn play(seed: u64, manifest: &Desired) -> TaskState {
    let mut world = World::new(seed, manifest.clone());
    for _ in 0..world.rng.usize(0..80) {
        world.disturb();
        if matches!(world.step(), Action::Stop(_)) {
            world.restart();
        }
    }

    // No more edits or crashes, though the agent stays as it is.
    world.is_quiet = true;
    let outcome = settle(&mut world);
    if outcome.reason.state() != TaskState::Blocked {
        world.restart();
        if !matches!(world.step(), Action::Stop(again) if again == outcome) {
            world.violated("it does not stay settled");
        }
    }

    // Whatever came before, an honest agent and a fresh generation get it done.
    world.temper = Temper::Honest;
    world.restart();
    settle(&mut world);
    world.edit_documents();
    world.restart();
    if settle(&mut world).reason.state() != TaskState::Converged {
        world.violated("an honest agent does not converge");
    }
    outcome.reason.state()
}

#[test]
fn every_schedule_keeps_the_invariants() {
    let number =
        |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, schedules): (u64, u64) = (
        number("TRELLIS_SEED", 0),
        number("TRELLIS_SCHEDULES", 10_000),
    );
    let manifest = manifest();
    let ends: Vec<TaskState> = (first..first + schedules)
        .map(|seed| play(seed, &manifest))
        .collect();
    for state in [TaskState::Converged, TaskState::Stalled, TaskState::Blocked] {
        let count = ends.iter().filter(|end| **end == state).count();
        println!("{state:?}: {count}");
        assert!(
            schedules < 1000 || count > 0,
            "no schedule ends {state:?}, so the model has gone blind there"
        );
    }
}
