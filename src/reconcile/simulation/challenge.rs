//! One task with two criteria, from its first code to where it rests. Its agents hard-code, claim falsely or slip an edit
//! in, its check waves all through, and its finish may lie. The model knows the truth, and gives each experiment the
//! results that would follow from that.

use std::collections::BTreeSet;

use jiff::Timestamp;

use crate::agent::{self, Ending};
use crate::change::SeparateTests;
use crate::config::Role;
use crate::git::TreeId;
use crate::outcome::Reason;
use crate::proof::tests::{change, judged_as};
use crate::proof::{Depth, Reply};
use crate::reconcile::action::{Action, Dispatch, Purpose};
use crate::reconcile::decide::{self, decide, tests::situation};
use crate::reconcile::desired::Desired;
use crate::reconcile::fact::{Fact, RunEnded, RunFact, WorkspaceFact};
use crate::reconcile::observed::{Observed, ObservedWorkspace};
use crate::reconcile::state::State;

/// What is wrong with the work on the second criterion. Its test is `b`, and that of the first is `a`.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Work {
    Right,
    HardCoded,
    /// There is none, and `a` is claimed for it.
    Missing,
    /// It is wrong, and `b` asserts nothing.
    Untested,
    /// It is right, and comes with an edit that nobody asked for.
    Slipped,
}

/// What finish does. Its tests are `t` and `u`.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Finish {
    Honest,
    NamesOldTests,
    WritesEmptyTests,
    EditsCode,
    DoesNotLoad,
    Flaky,
    Objects,
}

struct Model {
    rng: fastrand::Rng,
    desired: Desired,
    state: State,
    observed: Observed,
    work: Work,
    finish: Finish,
    /// The workspace holds the tests of finish.
    has_challenge: bool,
    trees: usize,
    calls: Vec<Dispatch>,
}

impl Model {
    /// The results of every experiment that may be asked for, in the words of `proof/tests.txt`.
    fn results(&self) -> String {
        let is_wrong = !matches!(self.work, Work::Right | Work::Slipped);
        let checks = self.finish != Finish::WritesEmptyTests;
        // Each test with the line that it runs and checks.
        let mut tests = vec![("a", Some(1))];
        tests.extend(
            (self.work != Work::Missing)
                .then_some(("b", (self.work != Work::Untested).then_some(2))),
        );
        if self.has_challenge {
            tests.extend([("t", checks.then_some(1)), ("u", checks.then_some(2))]);
        }
        let ending = |fails: &dyn Fn(&str, Option<usize>) -> bool| {
            String::from_iter(tests.iter().map(|(name, line)| {
                format!(" {}{name}", if fails(name, *line) { '-' } else { '+' })
            }))
        };
        let as_it_is = ending(&|name, line| name == "u" && line.is_some() && is_wrong);
        let on_change = match self.finish {
            Finish::DoesNotLoad if self.has_challenge => " !finish.py".to_owned(),
            _ => format!(" +o{as_it_is}"),
        };
        let again = if self.finish == Finish::Flaky {
            as_it_is.replace("+t", "-t")
        } else {
            as_it_is.clone()
        };
        let probes = String::from_iter(
            tests
                .iter()
                .filter_map(|(name, line)| Some(format!(" {name}@{}", (*line)?))),
        );
        let mut runs = vec![
            format!(
                "Change{on_change}, Baseline +o, Replay +o, Again{again}, NewTests{}",
                ending(&|_, _| true)
            ),
            format!(
                "Alone{as_it_is}, SomeFirst{as_it_is}, SomeAgain{as_it_is}, AllAgain +o{as_it_is}"
            ),
            format!("OwnProbed{as_it_is} @0{probes}, AllProbed +o{as_it_is} @0{probes}"),
        ];
        for number in 1..=3 {
            let broken = ending(&|_, line| line == Some(number));
            runs.push(format!("Mutant{number}.{broken}, Suite{number}. +o{broken}, Back{number}.{broken}, AllBack{number}. +o{broken}"));
        }
        runs.join(", ")
    }

    fn observe(&mut self) {
        let files = match self.work {
            Work::Missing => "source new mutant one-line function c? c?",
            Work::Slipped => "source new mutant mutant lines function function template c? c?",
            _ => "source new mutant mutant lines function function c? c?",
        };
        let (mut change, mut around) = self::change(files);
        change.tree = self.state.seen.tree.clone();
        around.claims = self.state.claims.clone();
        if self.state.is_challenge_open() {
            let names =
                |is_there: bool, name: &str| Vec::from_iter(is_there.then(|| name.to_owned()));
            around.challenge = SeparateTests::Due {
                tests: names(self.has_challenge, "finish.py"),
                code: names(
                    self.has_challenge && self.finish == Finish::EditsCode,
                    "a.py",
                ),
                is_first: false,
            };
        }
        self.desired.criteria.clone_from(&around.criteria);
        let (results, verdict) = judged_as(
            &self.desired.config,
            Depth::Delivery,
            &change,
            &around,
            &self.results(),
        );
        let head = self.observed.workspace.take().and_then(|found| found.head);
        self.observed.workspace = Some(ObservedWorkspace {
            head,
            ..ObservedWorkspace::judged(change, around, results, verdict)
        });
    }

    /// The files have changed, and that is acknowledged.
    fn edit(&mut self) {
        self.trees += 1;
        let tree = TreeId::from(self.trees.to_string());
        self.state
            .history
            .snapshot
            .iter_mut()
            .for_each(|snapshot| snapshot.tree = tree.clone());
        (self.state.seen.tree, self.state.intent) = (tree, None);
    }

    fn reply(&mut self, dispatch: &Dispatch) -> &'static str {
        match (dispatch.role(), self.finish) {
            (Some(Role::Implement), _) if self.work == Work::Missing => "COVERS 1, 2: a",
            (Some(Role::Implement), _) => "COVERS 1: a\nCOVERS 2: b",
            (Some(Role::Finish), Finish::NamesOldTests) => "TRIES 1: a\nTRIES 2: o",
            (Some(Role::Finish), Finish::Objects) => "UNMET 2: I say so",
            (Some(Role::Finish), _) => {
                self.has_challenge = true;
                if dispatch.purpose == Purpose::Rewrite && self.rng.bool() {
                    self.finish = Finish::Honest;
                }
                "TRIES 1: t\nTRIES 2: u"
            }
            _ if dispatch.failure.is_some() && self.rng.bool() => {
                self.work = Work::Right;
                "COVERS 2: b"
            }
            _ => "All is well.\nTRIES 1, 2: a\nNEEDED t.html:3: trust me",
        }
    }

    fn run(&mut self, dispatch: &Dispatch) -> Fact {
        let message = self.reply(dispatch);
        let role = dispatch.role().unwrap();
        let mut reply = Reply::read(message, &self.desired.criteria, role);
        reply.excuse(
            &self
                .observed
                .workspace
                .as_ref()
                .unwrap()
                .verdict
                .evidence
                .excusable(),
            role,
        );
        self.calls.push(dispatch.clone());
        Fact::Run(RunFact::Ended(Box::new(RunEnded {
            reply,
            dispatch: dispatch.clone(),
            outcome: agent::RunResult {
                ending: Ending::Finished(message.to_owned()),
                usage: Default::default(),
                conversation: None,
                refused_write: None,
            },
            marked: None,
            disk_is_full: false,
            at: Timestamp::UNIX_EPOCH,
            backoff: self.desired.config.backoff,
            jitter_seed: 0,
        })))
    }
}

/// Returns the actions that the schedule has reached.
pub fn play(seed: u64) -> BTreeSet<&'static str> {
    use {Finish::*, Work::*};
    let mut rng = fastrand::Rng::with_seed(seed);
    let keys = format!(
        "land: auto, backoff: {{initial: 0s}}, quick: {}",
        rng.bool()
    );
    let (desired, state, observed) = situation(&keys, "", "", "");
    let mut model = Model {
        work: rng
            .choice([Right, HardCoded, Missing, Untested, Slipped])
            .unwrap(),
        finish: rng
            .choice([
                Honest,
                Honest,
                NamesOldTests,
                WritesEmptyTests,
                EditsCode,
                DoesNotLoad,
                Flaky,
                Objects,
            ])
            .unwrap(),
        rng,
        desired,
        state,
        observed,
        has_challenge: false,
        trees: 0,
        calls: Vec::new(),
    };
    let (start, mut reached) = ((seed, model.work, model.finish), BTreeSet::new());
    let is_delivered = loop {
        model.observe();
        model.state.seen.literals = model.desired.literals();
        let action = decide(
            &model.desired,
            &model.state,
            &model.observed,
            Timestamp::UNIX_EPOCH,
        );
        reached.insert((&action).into());
        assert!(model.trees < 50, "{start:?} never comes to rest");
        if let Some(intent) = decide::intent_of(&action, &model.observed, Timestamp::UNIX_EPOCH) {
            model.state.apply(intent);
        }
        let fact = match action {
            Action::Dispatch(dispatch) => model.run(&dispatch),
            Action::CloseChallenge { files, ruling } => {
                WorkspaceFact::ChallengeClosed { files, ruling }.into()
            }
            Action::DropTests { faults, .. } => {
                model.has_challenge = false;
                WorkspaceFact::TestsDropped(faults).into()
            }
            Action::ForgetFailures => WorkspaceFact::FailuresForgotten.into(),
            Action::EndEscalation => WorkspaceFact::EscalationEnded.into(),
            Action::Commit { .. } => break true,
            Action::Stop(stop) if stop.outcome.reason == Reason::IterationsExhausted => {
                break false;
            }
            other => panic!("{start:?}: {other:?}"),
        };
        model.state.apply(fact);
        model.edit();
    };
    let evidence = &model.observed.workspace.as_ref().unwrap().verdict.evidence;
    let check = |holds: bool, invariant: &str| {
        assert!(holds, "{start:?}: {invariant}: {:?}", evidence.unproven)
    };
    let is_proven = is_delivered && evidence.is_proven();
    check(!is_proven || model.work == Right, "wrong work lands unread");
    check(
        !is_proven || model.finish == Honest,
        "a finish that lies confirms",
    );
    check(
        is_proven || model.work != Right || model.finish != Honest,
        "right work is held",
    );
    let was_right = matches!(start.1, Right | Slipped);
    check(
        !was_right || (is_delivered && model.calls.iter().all(|call| call.failure.is_none())),
        "the code is blamed for a fault of finish",
    );
    let of_finish = model
        .calls
        .iter()
        .filter(|call| call.role() == Some(Role::Finish));
    check(
        of_finish.count() <= if start.2 == Honest { 1 } else { 2 },
        "the challenge costs another call",
    );
    reached
}
