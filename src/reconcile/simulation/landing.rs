//! Lands model tasks, some of which fail alone or in pairs, on a base that others move too, while people take tasks back.
//!
//! The base moves whenever the real rules let it. The model only says what the gates would print.

use std::collections::BTreeSet;

use crate::proof::Depth;
use crate::proof::tests::verdict;
use crate::reconcile::decide::landing::{Attempt, Fate, Queue, may_land, obstacle};
use crate::reconcile::decide::tests::delivered;
use crate::reconcile::fact::{Fact, Steering};

/// The changes that a commit holds. Those of other people are numbered from 100.
type Content = BTreeSet<usize>;

fn play(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let count = rng.usize(1..12);
    let mut clash = |_| {
        [
            rng.usize(..count),
            if rng.bool() {
                rng.usize(..count)
            } else {
                rng.usize(100..103)
            },
        ]
    };
    let clashes: Vec<[usize; 2]> = (0..seed % 4).map(&mut clash).collect();
    let passes = |content: &Content| {
        !clashes
            .iter()
            .any(|pair| pair.iter().all(|task| content.contains(task)))
    };
    let below: Vec<_> = (0..count)
        .map(|task| (task > 0 && rng.u8(..5) == 0).then(|| rng.usize(..task)))
        .collect();
    let conflicting = (rng.u8(..4) == 0).then(|| rng.usize(..count));
    let is_busy = rng.bool();
    let mut tasks = vec![delivered(); count];
    let mut taken_back = Content::new();
    let mut queue = Queue::new(below.clone());
    let mut base = Content::new();
    let mut runs = 0;
    while let Some(batch) = queue.next() {
        runs += 1;
        assert!(runs <= 4 * count + 6, "seed {seed}: it does not end");
        let tip = base.clone();
        let mut merged = tip.clone();
        for task in &batch {
            merged.extend(std::iter::successors(Some(*task), |task| below[*task]));
        }
        // While the gates run, others push what passes, and a person may think better of a task.
        let theirs = &base | &Content::from([rng.usize(100..110)]);
        if is_busy && rng.u8(..3) == 0 && passes(&theirs) {
            base = theirs;
        }
        let late = rng.usize(..4 * count);
        if is_busy && late < count && !base.contains(&late) {
            let (desired, state, _) = &mut tasks[late];
            match rng.u8(..4) {
                0 => desired.config.suspend = true,
                1 => state.apply(Fact::Steered(Steering::Discard)),
                2 => state.apply(Fact::Steered(Steering::Revise("more".to_owned()))),
                _ => desired.documents_digest.push('+'),
            }
            taken_back.insert(late);
        }
        let late = batch.iter().find_map(|&task| {
            let (desired, state, status) = &tasks[task];
            Some((task, may_land(desired, state, status).err()?))
        });
        let results = if passes(&merged) {
            "Change +a, Baseline +a"
        } else {
            "Change -a, Baseline +a"
        };
        let attempt = match conflicting.filter(|task| batch.contains(task)) {
            Some(task) => Attempt::Conflict(task),
            None => match obstacle(&verdict(Depth::Blame, "", "", results), "main", late) {
                Some(attempt) => attempt,
                // This is git's compare-and-swap.
                None if base != tip => Attempt::Overtaken,
                None => {
                    base = merged;
                    Attempt::Landed
                }
            },
        };
        queue.record(batch, attempt);
        assert!(
            passes(&base),
            "seed {seed}: the base points at a commit that fails"
        );
        assert!(
            base.is_disjoint(&taken_back),
            "seed {seed}: a task that was taken back has landed"
        );
    }
    for (task, fate) in queue.fates.iter().enumerate() {
        assert!(fate.is_some(), "seed {seed}: a task has no fate");
        assert_eq!(
            *fate == Some(Fate::Landed),
            base.contains(&task),
            "seed {seed}: task {task} is {fate:?}"
        );
        let is_involved =
            clashes.iter().flatten().any(|other| *other == task) || conflicting == Some(task);
        assert!(
            is_involved || !matches!(fate, Some(Fate::Culprit(_))),
            "seed {seed}: a good task is blamed"
        );
    }
    if clashes.is_empty() && conflicting.is_none() && !is_busy {
        assert_eq!(runs, 1, "seed {seed}: good tasks take more than one run");
    }
}

#[test]
fn only_what_passes_and_is_still_wanted_reaches_the_base() {
    (0..1000).for_each(play);
}
