//! A task with parts or a race, from its first child to the moment that it takes over. A child is the same loop on a task of
//! its own, so here it only lands, converges or stalls by chance.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use crate::config::Parts;
use crate::outcome::{Outcome, Reason};
use crate::reconcile::action::Action;
use crate::reconcile::children;
use crate::reconcile::decide::{self, decide, tests::situation};
use crate::reconcile::desired::Desired;
use crate::reconcile::fact::{AppliedMerge, DeliveryFact, Fact, FamilyFact, Steering};
use crate::reconcile::observed::{Child, LandedParts, Observed};
use crate::reconcile::state::{BranchPoint, Progress, State};

struct Model {
    seed: u64,
    rng: fastrand::Rng,
    is_race: bool,
    desired: Desired,
    state: State,
    disk: State,
    observed: Observed,
    /// The directories that exist.
    children: BTreeMap<String, Child>,
    /// How many parts have landed on the children's branch.
    landed: usize,
    /// The children's commit that the workspace holds.
    held: String,
}

impl Model {
    fn check(&self, holds: bool, invariant: &str) {
        assert!(
            holds,
            "seed {}: {invariant}\n{:#?}",
            self.seed, self.state.family
        );
    }

    /// Writes `parts.yaml` or the documents anew.
    fn edit(&mut self) {
        let mut text = String::new();
        let mut slugs = Vec::new();
        for slug in ["a", "b", "c", "d"].into_iter().filter(|_| !self.is_race) {
            if slug == "a" || self.rng.u8(..4) > 0 {
                let needs =
                    Vec::from_iter(slugs.iter().copied().filter(|_| self.rng.bool())).join(", ");
                text += &format!(
                    "- {{slug: {slug}, needs: [{needs}], requirement: v{}}}\n",
                    self.rng.u8(..8) / 7
                );
                slugs.push(slug);
            }
        }
        let Desired {
            task,
            config,
            documents,
            parts,
            ..
        } = &mut self.desired;
        *parts = Parts::parse("", &text, &[], &Default::default()).unwrap();
        self.desired.children = children::wanted(task, config, documents, &[], parts).unwrap();
    }

    fn work(&mut self, may_stall: bool) {
        for child in self.children.values_mut().filter(|child| !child.is_over()) {
            if self.rng.bool() {
                continue;
            }
            let state = &mut child.state;
            state
                .seen
                .documents
                .clone_from(&self.desired.documents_digest);
            let reason = if may_stall && self.rng.bool() {
                Reason::IterationsExhausted
            } else {
                Reason::Verified
            };
            state.history.reported.rest = Some(Outcome::new(reason, ""));
            if reason == Reason::Verified {
                state.delivery.progress = Progress::Committed {
                    commit: child.name.as_str().into(),
                    pushed_before: None,
                };
            }
            if reason == Reason::Verified && !self.is_race {
                state.apply(DeliveryFact::Merged.into());
                self.landed += 1;
            }
        }
    }

    fn step(&mut self, may_crash: bool) -> Action {
        let made = self.state.family.made.iter();
        let absent = |(name, slug): &(String, String)| Child {
            name: name.clone(),
            slug: slug.clone(),
            ..Child::default()
        };
        self.observed.children = made
            .map(|made| {
                self.children
                    .get(&made.0)
                    .cloned()
                    .unwrap_or_else(|| absent(made))
            })
            .collect();
        let tip = self.landed.to_string();
        let landed = LandedParts {
            tip: tip.as_str().into(),
            is_fast_forward: self.seed.is_multiple_of(3),
        };
        self.observed.workspace.as_mut().unwrap().landed_parts =
            (self.landed > 0 && self.held != tip).then_some(landed);
        let action = decide(
            &self.desired,
            &self.state,
            &self.observed,
            Timestamp::UNIX_EPOCH,
        );
        if let Some(intent) = decide::intent_of(&action, &self.observed, Timestamp::UNIX_EPOCH)
            .filter(|_| matches!(action, Action::Provide(_) | Action::Drop(_)))
        {
            self.state.apply(intent);
        }
        self.disk.clone_from(&self.state);
        let crashes = may_crash && self.rng.u8(..4) == 0;
        match self.perform(&action, crashes) {
            Some(fact) if !crashes => self.state.apply(fact),
            _ => self.state.clone_from(&self.disk),
        }
        action
    }

    fn is_done(&self, slug: &str) -> bool {
        let wanted = self
            .desired
            .children
            .iter()
            .find(|child| child.slug == slug)
            .unwrap();
        self.children
            .values()
            .any(|child| child.slug == slug && child.has_landed() && child.digest == wanted.digest)
    }

    fn perform(&mut self, action: &Action, crashes: bool) -> Option<Fact> {
        Some(Fact::Family(match action {
            Action::Provide(due) => {
                for (name, wanted) in &due[..if crashes {
                    self.rng.usize(..=due.len())
                } else {
                    due.len()
                }] {
                    let mut others = self
                        .children
                        .values()
                        .filter(|child| child.slug == wanted.slug && child.name != *name);
                    self.check(others.all(Child::is_over), "a child is made twice");
                    self.check(
                        self.children
                            .get(name)
                            .is_none_or(|child| !child.has_landed()),
                        "a part that has landed is reopened",
                    );
                    let is_new = !self
                        .disk
                        .family
                        .made
                        .iter()
                        .rev()
                        .skip(due.len())
                        .any(|made| made.0 == *name)
                        && !self.children.contains_key(name);
                    self.check(
                        !is_new
                            || self.seed % 2 == 1
                            || wanted.needs.iter().all(|need| self.is_done(need)),
                        "a part starts before what it needs",
                    );
                    let child = self.children.entry(name.clone()).or_default();
                    (child.name, child.slug, child.digest) =
                        (name.clone(), wanted.slug.clone(), wanted.digest.clone());
                }
                FamilyFact::Provided(self.desired.documents.goal())
            }
            Action::Drop(names) => {
                self.children
                    .values_mut()
                    .filter(|child| names.contains(&child.name))
                    .for_each(|child| child.state.apply(Fact::Steered(Steering::Discard)));
                FamilyFact::Dropped
            }
            Action::Compare(names) => FamilyFact::Compared {
                scores: names
                    .iter()
                    .map(|name| (name.as_str().into(), (self.rng.usize(..3), 3)))
                    .collect(),
                broken: BTreeMap::new(),
            },
            Action::Gather(gathering) => {
                let mut winners = gathering.race.iter().filter(|entrant| entrant.chosen);
                self.check(
                    winners.all(|winner| {
                        self.children[&winner.task]
                            .state
                            .delivery
                            .commit()
                            .is_some()
                    }),
                    "an attempt wins that has not converged",
                );
                FamilyFact::Gathered(gathering.clone())
            }
            Action::ApplyMerge(merge) => {
                self.held = merge.commit.to_string();
                let applied = AppliedMerge {
                    conflicts: Vec::new(),
                    is_fast_forward: true,
                    point: BranchPoint::default(),
                    their_changes: Vec::new(),
                };
                return Some(DeliveryFact::MergeApplied(applied).into());
            }
            Action::Stop(stop)
                if matches!(
                    stop.outcome.reason,
                    Reason::Dependency | Reason::IterationsExhausted
                ) =>
            {
                return None;
            }
            _ => {
                let is_whole = match self.state.family.winner() {
                    Some(winner) => {
                        self.held == winner.task
                            && self
                                .state
                                .family
                                .picked
                                .as_ref()
                                .is_none_or(|agent| *agent == winner.agent)
                    }
                    None => {
                        !self.is_race
                            && self.held == self.landed.to_string()
                            && self
                                .desired
                                .children
                                .iter()
                                .all(|child| self.is_done(&child.slug))
                    }
                };
                self.check(is_whole, "the task goes on without its children's work");
                self.check(
                    self.children.values().all(Child::is_over),
                    "a child is left at work",
                );
                return None;
            }
        }))
    }
}

/// Returns the actions that the schedule has reached. In those with an even seed, nobody edits the parts.
pub fn play(seed: u64) -> BTreeSet<&'static str> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let is_race = rng.bool();
    let (desired, state, observed) = situation(
        if is_race {
            "race: [claude, codex, gemini]"
        } else {
            ""
        },
        "",
        "",
        "Baseline +a",
    );
    let mut model = Model {
        seed,
        rng,
        is_race,
        desired,
        disk: state.clone(),
        state,
        observed,
        children: BTreeMap::new(),
        landed: 0,
        held: String::new(),
    };
    model.edit();
    let mut reached = BTreeSet::new();
    for _ in 0..model.rng.usize(..60) {
        match model.rng.u8(..8) {
            0 if seed % 2 == 1 => model.edit(),
            1 if let Some(rival) = model
                .state
                .family
                .race
                .iter()
                .find(|entrant| !entrant.chosen && entrant.commit.is_some()) =>
            {
                model
                    .state
                    .apply(Fact::Steered(Steering::Pick(rival.agent.clone())));
            }
            2..5 => model.work(true),
            _ => {}
        }
        reached.insert((&model.step(true)).into());
    }
    let takes_over = (0..200).any(|_| {
        model.work(false);
        matches!(model.step(false), Action::Evaluate(_) | Action::Dispatch(_))
    });
    model.check(
        takes_over,
        "with honest children, the task never takes over",
    );
    reached
}
