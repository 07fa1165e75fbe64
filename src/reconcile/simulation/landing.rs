//! Lands model tasks, some of which fail alone or in pairs, on a base that others move too.

use std::collections::BTreeSet;

use crate::reconcile::decide::landing::{Attempt, Queue, Verdict};

/// The changes that a commit holds. Those of other people are numbered from 100.
type Content = BTreeSet<usize>;

fn play(seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let count = rng.usize(1..12);
    let clashes: Vec<[usize; 2]> = (0..rng.usize(0..4))
        .map(|_| {
            [
                rng.usize(..count),
                if rng.bool() {
                    rng.usize(..count)
                } else {
                    rng.usize(100..103)
                },
            ]
        })
        .collect();
    let passes = |content: &Content| {
        !clashes
            .iter()
            .any(|pair| pair.iter().all(|change| content.contains(change)))
    };
    let below: Vec<_> = (0..count)
        .map(|task| (task > 0 && rng.u8(..5) == 0).then(|| rng.usize(..task)))
        .collect();
    let conflicting = (rng.u8(..4) == 0).then(|| rng.usize(..count));
    let is_busy = rng.bool();
    let mut queue = Queue::new(below.clone());
    let mut base = Content::new();
    let mut runs = 0;
    while let Some(batch) = queue.next() {
        runs += 1;
        assert!(runs <= 3 * count + 6, "seed {seed}: it does not end");
        let tip = base.clone();
        let mut merged = tip.clone();
        for task in &batch {
            merged.extend(std::iter::successors(Some(*task), |task| below[*task]));
        }
        // Others only push what passes.
        let mut theirs = base.clone();
        theirs.insert(rng.usize(100..110));
        if is_busy && rng.u8(..3) == 0 && passes(&theirs) {
            base = theirs;
        }
        let attempt = match conflicting.filter(|task| batch.contains(task)) {
            Some(task) => Attempt::Conflict(task),
            None if !passes(&merged) => Attempt::Failed { why: String::new() },
            None if base != tip => Attempt::Overtaken,
            None => {
                base = merged;
                Attempt::Landed
            }
        };
        queue.record(batch, attempt);
        assert!(
            passes(&base),
            "seed {seed}: the base points at a commit that fails"
        );
    }
    for (task, verdict) in queue.verdicts.iter().enumerate() {
        let verdict = verdict
            .as_ref()
            .unwrap_or_else(|| panic!("seed {seed}: a task has no verdict"));
        assert_eq!(
            *verdict == Verdict::Landed,
            base.contains(&task),
            "seed {seed}: task {task} is {verdict:?}"
        );
        let is_involved =
            clashes.iter().flatten().any(|change| *change == task) || conflicting == Some(task);
        assert!(
            is_involved || !matches!(verdict, Verdict::Culprit(_)),
            "seed {seed}: a good task is blamed"
        );
    }
    if clashes.is_empty() && conflicting.is_none() && !is_busy {
        assert_eq!(runs, 1, "seed {seed}: good tasks take more than one run");
    }
}

#[test]
fn every_commit_that_the_base_points_at_passes_the_gates() {
    (0..5000).for_each(play);
}
