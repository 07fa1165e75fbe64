//! The rules as tables. `tests.txt` has the rows of `decide`, in the words of `proof/tests.txt`.

use std::sync::LazyLock;
use std::time::Duration;

use super::landing::{Objection, may_land};
use super::steering::{approve, offers};
use super::team::{claim_after_command, lands_unasked};
use super::wake::Wake;
use super::*;
use crate::agent::reply::Word;
use crate::config::{LandWhen, Layers, ProofLevel};
use crate::files;
use crate::git::Head;
use crate::project::Project;
use crate::proof::Depth;
use crate::proof::tests::{check_table, config, judged, name_of};
use crate::reconcile::action::HeadMove;
use crate::reconcile::desired::{Caller, Mode, Options, Venue};
use crate::reconcile::observed::{MovedBase, ObservedWorkspace};
use crate::reconcile::state::{
    CheckState, Feedback, Intent, Placement, Progress, Review, Snapshot, Stage, Unread, Worktree,
};
use crate::reconcile::status::Status;

const CONFIGURATION: &str = "
agent: a
agents: {a: {command: [a], fallback: b}, b: {command: [b]}}
gates: [{name: lint, run: lint}, {name: test, run: test}, {name: docs, run: docs, needs: [test]}]
";

static MANIFEST: LazyLock<Desired> = LazyLock::new(manifest);

pub fn manifest() -> Desired {
    let folder = tempfile::tempdir().unwrap();
    let project = Project::at(folder.path());
    files::write(&project.path("tasks/t/task.json"), "{}").unwrap();
    files::write(&project.path("reconcile.yaml"), CONFIGURATION).unwrap();
    let layers = Layers::load(&project).unwrap();
    Desired::load(
        &project,
        &layers,
        &project.path("tasks/t"),
        &Options::default(),
    )
    .unwrap()
}

/// A task whose workspace is ready and acknowledged, as the `words` of a row then alter it.
pub fn situation(
    keys: &str,
    words: &str,
    files: &str,
    results: &str,
) -> (Desired, State, Observed) {
    let mut desired = Desired {
        config: config(keys),
        ..MANIFEST.clone()
    };
    let (change, circumstances, results, verdict) =
        judged(&desired.config, Depth::Delivery, files, results);
    let tree = change.tree.clone();
    let placement = Placement::Worktree(Box::new(Worktree {
        stage: Stage::Ready,
        branch: "b".to_owned(),
        ..Worktree::default()
    }));
    let mut state = State {
        placement,
        ..State::default()
    };
    (state.seen.documents, state.seen.gates) =
        (desired.documents_digest.clone(), desired.gates.clone());
    (state.seen.tree, state.seen.head) = (tree.clone(), "c".into());
    state.history.snapshot = Some(Snapshot {
        commit: "s".into(),
        tree: tree.clone(),
    });
    (state.command.has_claimed, state.command.has_polled) = (true, true);
    state.command.has_tried_base = true;
    let mut head = Head {
        commit: "c".into(),
        tree: "old".into(),
        branch: Some("b".to_owned()),
    };
    let mut found = ObservedWorkspace::judged(change, circumstances, results, verdict);
    let mut observed = Observed::default();
    let review = Review {
        commit: "c".into(),
        ..Review::default()
    };
    for word in words.split_whitespace() {
        let (counts, delivery) = (&mut state.attempts.counts, &mut state.delivery);
        match word {
            "test" | "implement" | "check" | "finish" | "create-pr" => {
                state.generation.done.extend([word.into()])
            }
            _ if let Some((phase, spent)) = word.split_once('=') => {
                match (phase, spent.parse().unwrap()) {
                    ("debug", spent) => counts.ladder.debug = spent,
                    ("holds", spent) => counts.holds = spent,
                    ("commits", spent) => counts.commits = spent,
                    ("feedback", spent) => {
                        counts.feedback = spent;
                        delivery.feedback = Some(Feedback {
                            summary: String::new(),
                            items: Vec::new(),
                        });
                    }
                    ("resets", spent) => state.resets = spent,
                    (phase, spent) => drop(counts.ladder.attempts.insert(phase.into(), spent)),
                }
            }
            "committed" => head.tree = tree.clone(),
            "delivered" => {
                delivery.progress = Progress::Committed {
                    commit: "c".into(),
                    pushed_before: None,
                }
            }
            "pushed" => delivery.progress = Progress::Pushed { commit: "c".into() },
            "remote" => found.remote = Some("origin".to_owned()),
            "reviewed" => {
                delivery.review = Some(Review {
                    approved_by: vec!["a".to_owned()],
                    ..review.clone()
                })
            }
            "red" => {
                delivery.review = Some(Review {
                    checks: CheckState::Failing,
                    ..review.clone()
                })
            }
            "objected" => {
                delivery.review = Some(Review {
                    changes_requested_by: vec!["a".to_owned()],
                    ..review.clone()
                })
            }
            "answered" => {
                (delivery.answered, delivery.answered_at) =
                    (["c".to_owned()].into(), Some("c".into()))
            }
            "moved" | "conflicts" => {
                found.moved_base = Some(MovedBase {
                    tip: "t".into(),
                    conflicts: word == "conflicts",
                    is_rewritten: false,
                })
            }
            "merged" => observed.is_merged = true,
            "unsandboxed" => observed.sandbox_fault = Some(String::new()),
            "discarded" => state.discard = Some(Default::default()),
            "pod" => desired.options.venue = Venue::Pod,
            "finish-approved" => drop(
                state
                    .generation
                    .approved_trees
                    .insert("finish".into(), "old".into()),
            ),
            "own-commit" => state.intent = Some(Intent::Commit { tree: tree.clone() }),
            "run" => state.intent = Some(Intent::Run { refund: None }),
            "new-head" => head.commit = "d".into(),
            "off-branch" => head.branch = None,
            "replying" => delivery.reply = Some(Default::default()),
            "unread" | "unread-objection" => {
                let word = if word == "unread" {
                    Word::Covers
                } else {
                    Word::Unmet
                };
                let (label, agent) = ("check".to_owned(), desired.config.agent.clone());
                counts.unread = Some(Unread {
                    label,
                    role: Role::Check,
                    agent,
                    lines: vec![(word, String::new())],
                    is_asked: false,
                })
            }
            "asked" => counts.unread.as_mut().unwrap().is_asked = true,
            "escalated" => counts.ladder.escalated = true,
            "stale" => state.attempts.has_stale_failures = true,
            "edited" => state.seen.tree = "other".into(),
            "rewritten" => desired.documents_digest.push('+'),
            "begun" => state.command.has_begun_work = true,
            "hand-edited" => state.approvals.is_hand_edited = true,
            "intent" => state.intent = Some(Intent::Tool),
            "unclaimed" => state.command.has_claimed = false,
            "stored" => state.command.has_tried_base = false,
            "unpolled" => state.command.has_polled = false,
            "claimed" => state.claimed_until = Some(Timestamp::UNIX_EPOCH),
            "all" => state.history.reported.has_delivered_all = true,
            "report" => desired.options.mode = Mode::Report,
            "in-place" => desired.options.venue = Venue::InPlace,
            "cluster" => desired.options.venue = Venue::Cluster,
            "no-push" => desired.options.no_push = true,
            "until-check" => desired.options.until = Some("check".to_owned()),
            "watcher" => desired.options.caller = Caller::Watcher,
            "approved" => delivery.is_approved = true,
            other => panic!("no such word: {other}"),
        }
    }
    observed.workspace = Some(ObservedWorkspace {
        head: Some(head),
        ..found
    });
    (desired, state, observed)
}

const DONE: &str = "implement check finish create-pr committed delivered";

fn resting(reason: Reason) -> Status {
    let status = Status {
        commit: Some("c".into()),
        tree: Some("new".into()),
        ..Status::default()
    };
    status.resting(Outcome::new(reason, ""))
}

/// A task that has converged, and may land.
pub fn delivered() -> (Desired, State, Status) {
    let (desired, state, _) = situation("", DONE, "", "");
    (desired, state, resting(Reason::Verified))
}

#[test]
fn each_situation_gets_its_action() {
    check_table(include_str!("tests.txt"), |row| {
        let (desired, state, observed) =
            situation(row[0], &row[1].replace("DONE", DONE), row[2], row[3]);
        match decide(&desired, &state, &observed, Timestamp::UNIX_EPOCH) {
            Action::Dispatch(dispatch) => dispatch.to_string(),
            Action::Evaluate(order) => format!("run {}", name_of(&order)),
            Action::Stop(stop) => format!("{:?}", stop.outcome.reason),
            Action::Acknowledge {
                head: head @ (HeadMove::Adopt(_) | HeadMove::Restore(_)),
                ..
            } => format!("{head:?}").split('(').next().unwrap().to_owned(),
            other => <&str>::from(other).to_owned(),
        }
    });
}

#[test]
fn a_task_lands_only_as_it_converged_and_is_still_wanted() {
    let table = "
                       |                  | Ok(())
        suspend: true  |                  | Err(Suspended)
                       | rewritten        | Err(Revised)
                       | edited           | Err(Revised)
                       | intent           | Err(Revised)
                       | watcher approved | Err(Unapproved)
        land: approved | watcher          | Err(Unapproved)
        land: approved | watcher approved | Ok(())";
    check_table(table, |row| {
        let (desired, state, _) = situation(row[0], &format!("{DONE} {}", row[1]), "", "");
        format!(
            "{:?}",
            may_land(&desired, &state, &resting(Reason::Verified))
        )
    });
    let (desired, state, _) = delivered();
    assert!(may_land(&desired, &state, &resting(Reason::MarkersOnly)).is_err());
    assert!(may_land(&desired, &state, &resting(Reason::Approval)).is_err());
    let uncommitted = Status {
        commit: None,
        ..resting(Reason::Verified)
    };
    assert_eq!(
        may_land(&desired, &state, &uncommitted),
        Err(Objection::NoCommit)
    );
    for (proof, unproven, lands) in [
        (ProofLevel::Unverified, None, false),
        (ProofLevel::Demonstrated, Some("no test runs a.py:1"), false),
        (ProofLevel::Demonstrated, None, true),
    ] {
        let mut status = resting(Reason::Verified);
        status.evidence.proof = proof;
        status.evidence.unproven.extend(unproven.map(str::to_owned));
        assert_eq!(lands_unasked(LandWhen::Auto, false, &status), lands);
    }
}

#[test]
fn a_landing_blames_only_a_single_task_and_only_for_a_failure_that_comes_twice() {
    let table = "
        1 |                    | Change fail  | Report Blame again
        1 | baseline: off      | Change pass  | Report Blame
        2 |                    | Change fail  | Report Gates
        2 | baseline: tolerate | Change fail  | Tolerate Blame
        1 |                    | Change error | Report Blame machine
        2 |                    | Change error | Report Gates";
    check_table(table, |row| {
        let config = config(row[1]);
        let policy = landing::baseline_policy(config.baseline);
        let scrutiny = landing::Scrutiny::of(row[0].parse().unwrap(), policy);
        let (.., results, verdict) = judged(&config, scrutiny.depth, "source", row[2]);
        let again = if scrutiny.repeats(&results.gates) {
            " again"
        } else {
            ""
        };
        let machine = scrutiny.machine_fault(&verdict).map_or("", |_| " machine");
        format!("{policy:?} {:?}{again}{machine}", scrutiny.depth)
    });
}

#[test]
fn a_claim_lasts_while_only_this_clone_has_the_work() {
    let table = "
        pushed all                 | Leave
        claimed pushed all         | Release
        claimed pushed all watcher | HoldIdle(2400s)
        claimed pushed             | Hold(86400s)
        claimed delivered all      | Hold(86400s)
        claimed delivered all discarded | Release";
    check_table(table, |row| {
        let (desired, state, _) = situation("", row[0], "", "");
        format!(
            "{:?}",
            claim_after_command(&desired, &state, Timestamp::UNIX_EPOCH)
        )
    });
}

#[test]
fn each_stop_says_what_ends_it_and_what_a_person_can_do() {
    let table = "
        Verified     | Person 600s land revise suspend discard
        Approval     | Person 600s approve revise suspend discard
        NeedsHuman   | Person 600s retry revise suspend discard
        BaseBroken   | Person 600s retry run revise suspend discard
        Suspended    | Person 600s resume revise discard
        Discarded    | Person 600s restart
        InvalidInput | Correction 600s discard
        Dependency   | Dependency 120s revise suspend discard
        GateError    | Machine 120s run revise suspend discard
        DailyBudget  | Time 120s run revise suspend discard
        Locked       | Lock 5s revise suspend discard";
    check_table(table, |row| {
        let status = resting(serde_json::from_value(row[0].into()).unwrap());
        let wake = Wake::of(&status);
        let pause = wake.pause(Duration::from_secs(30), 2, 10);
        format!(
            "{:?} {pause:?} {}",
            wake.awaits,
            offers(&delivered().1, &status, false).join(" ")
        )
    });
}

#[test]
fn an_approval_is_for_the_tree_that_it_names() {
    let status = Status {
        tree: Some("abcdef".into()),
        ..resting(Reason::Verified)
    };
    for (tree, is_accepted) in [
        ("abcd", true),
        ("abcde", true),
        ("abc", false),
        ("abce", false),
    ] {
        let answer = approve(
            &delivered().1,
            &status,
            None,
            Some(tree),
            false,
            true,
            String::new(),
        );
        assert_eq!(answer.is_ok(), is_accepted, "{tree}");
    }
}
