//! Which tasks are tried together on their base, and which of them is to blame if the gates then fail.
//!
//! The base only ever moves to a commit on which the gates have passed, and only from the tip that this was built on.

use std::collections::VecDeque;

/// How often the base may move under one landing.
const MOST_RACES: u32 = 5;

/// Tasks are known by their place in the order of landing.
pub struct Queue {
    batches: VecDeque<Vec<usize>>,
    /// The task that each is stacked on, if that is landed here too.
    below: Vec<Option<usize>>,
    pub verdicts: Vec<Option<Verdict>>,
    /// Those that failed on a base that fails without them too.
    set_aside: Vec<usize>,
    races: u32,
}

/// What became of one batch, merged onto the tip of the base.
pub enum Attempt {
    /// The gates passed, and the base has been moved there.
    Landed,
    /// They passed, and somebody else had moved the base meanwhile.
    Overtaken,
    /// This task does not merge with the base and those before it.
    Conflict(usize),
    Failed {
        why: String,
    },
    /// A single task failed, and only in ways in which the base fails without it.
    BaseFails {
        why: String,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Landed,
    /// It goes back to its agent, with the base merged in.
    Culprit(String),
    BaseBroken(String),
    /// It is not to blame.
    Waits(String),
}

impl Queue {
    pub fn new(below: Vec<Option<usize>>) -> Self {
        Self {
            batches: VecDeque::from([(0..below.len()).collect()]),
            verdicts: vec![None; below.len()],
            below,
            set_aside: Vec::new(),
            races: 0,
        }
    }

    /// The tasks to try next. `None` when each has its verdict.
    pub fn next(&mut self) -> Option<Vec<usize>> {
        while let Some(wanted) = self.batches.pop_front() {
            let mut batch = Vec::new();
            for task in wanted {
                match self.below[task] {
                    // Its branch holds the work of the one below, which must not get in that way.
                    Some(below)
                        if !batch.contains(&below)
                            && self.verdicts[below] != Some(Verdict::Landed) =>
                    {
                        self.verdicts[task] = Some(Verdict::Waits(
                            "the task that it is stacked on has not landed".to_owned(),
                        ));
                    }
                    _ => batch.push(task),
                }
            }
            if !batch.is_empty() {
                return Some(batch);
            }
        }
        None
    }

    pub fn record(&mut self, mut batch: Vec<usize>, attempt: Attempt) {
        match attempt {
            Attempt::Landed => {
                self.decide(&batch, &Verdict::Landed);
                // The base is green now, whatever it was before.
                self.batches.push_back(std::mem::take(&mut self.set_aside));
            }
            Attempt::Overtaken if self.races < MOST_RACES => {
                self.races += 1;
                self.batches.push_front(batch);
            }
            Attempt::Overtaken => {
                self.decide(
                    &batch,
                    &Verdict::Waits("its base moves faster than it can be verified".to_owned()),
                );
            }
            Attempt::Conflict(task) => {
                self.decide(
                    &[task],
                    &Verdict::Culprit("it conflicts with its base".to_owned()),
                );
                batch.retain(|other| *other != task);
                self.batches.push_front(batch);
            }
            Attempt::Failed { .. } | Attempt::BaseFails { .. } if batch.len() > 1 => {
                let second = batch.split_off(batch.len() / 2);
                self.batches.push_front(second);
                self.batches.push_front(batch);
            }
            Attempt::Failed { why } => self.decide(
                &batch,
                &Verdict::Culprit(format!("merged with its base, {why}")),
            ),
            Attempt::BaseFails { why } => {
                self.decide(&batch, &Verdict::BaseBroken(why));
                self.set_aside.extend(batch);
            }
        }
    }

    fn decide(&mut self, tasks: &[usize], verdict: &Verdict) {
        for task in tasks {
            self.verdicts[*task] = Some(verdict.clone());
        }
    }
}
