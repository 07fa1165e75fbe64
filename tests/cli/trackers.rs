//! Issues from Linear and Jira, and what they are told.

use crate::support::forge::MockForge;
use crate::support::tracker::{Ticket, Tracker};
use crate::support::*;

const KINDS: [&str; 2] = ["linear", "jira"];

fn labelled(blocked_by: &[usize]) -> Ticket {
    Ticket {
        is_labelled: true,
        blocked_by: blocked_by.to_vec(),
        ..Ticket::default()
    }
}

fn project(kind: &'static str, arms: &str, tickets: Vec<Ticket>) -> (Repo, Tracker, MockForge) {
    let mut repo = Repo::new("", arms);
    let (tracker, intake) = Tracker::start(&mut repo, kind, tickets);
    let forge = MockForge::start(
        &mut repo,
        "github",
        &format!("{GATE}quick: true\nland: {{wait_for_checks: 0s}}\n{intake}"),
    );
    (repo, tracker, forge)
}

#[test]
fn jira_gets_its_comment_though_its_workflow_refuses_the_move() {
    let (repo, tracker, _forge) = project("jira", WORKS, vec![Ticket::default()]);
    tracker.board().demands_fields = true;
    repo.run("run --issue ENG-1")
        .exits(0)
        .says("cannot be moved to `In Review`");
    assert_eq!(tracker.board().tickets[0].comments.len(), 2);
}

#[test]
fn an_issue_hears_of_each_milestone_once_though_answers_are_lost() {
    for kind in KINDS {
        let arms =
            "implement) [ -e $OUT/told ] && echo good >value || echo 'BLOCKED: which greeting?';;";
        let (repo, tracker, forge) = project(kind, arms, vec![Ticket::default()]);
        tracker.board().loses_answers = true;
        repo.run("run --issue eng-1")
            .exits(1)
            .says("could not be told");
        repo.run("run --issue ENG-1")
            .exits(1)
            .never_says("could not be told");
        repo.write("../told", "");
        repo.run("retry issue-ENG-1 -m Hello").exits(0);
        repo.run("reconcile issue-ENG-1").exits(0);
        repo.run("reconcile issue-ENG-1").exits(0);
        repo.run("land issue-ENG-1").exits(0);
        has(&repo.prompt("implement"), "ISSUE-TEXT");
        lacks(&forge.body(), "Closes");
        let board = tracker.board();
        let Ticket {
            moves,
            comments,
            links,
            ..
        } = &board.tickets[0];
        assert_eq!(*moves, ["In Progress", "In Review", "Done"]);
        assert_eq!(
            (comments.len(), &links[..]),
            (3, &["https://forge.example/1".to_owned()][..])
        );
        let expected = [
            &["has started"][..],
            &["which greeting?"],
            &["is delivered", "Criterion", "It says", "问候"],
        ];
        for (comment, parts) in comments.iter().zip(expected) {
            parts
                .iter()
                .for_each(|part| has(&comment.to_string(), part));
        }
    }
}

#[test]
fn a_blocker_becomes_a_dependency_and_one_with_no_task_holds_the_issue_back() {
    for kind in KINDS {
        let tickets = vec![
            labelled(&[2]),
            labelled(&[]),
            labelled(&[4]),
            Ticket::default(),
            labelled(&[6]),
            labelled(&[5]),
        ];
        let (repo, tracker, _forge) = project(kind, WORKS, tickets);
        repo.run("watch --once")
            .says("issue-ENG-2: Gates pass")
            .says("issue-ENG-2 is not merged yet")
            .says("issue ENG-3 is left alone: it is blocked by ENG-4")
            .says("issue ENG-5 is left alone");
        assert_eq!(repo.calls(), "implement");
        tracker.board().tickets[3].moves.push("Done".to_owned());
        tracker.board().tickets[0].is_labelled = false;
        repo.run("watch --once")
            .says("issue-ENG-3: Gates pass")
            .says("issue-ENG-1 is closed or has lost its label")
            .never_says("issue-ENG-2 is closed");
    }
}

#[test]
fn a_wrong_login_or_a_rate_limit_withdraws_nothing() {
    for kind in KINDS {
        let (mut repo, tracker, _forge) = project(kind, WORKS, vec![labelled(&[])]);
        repo.run("watch --once").exits(0);
        repo.run("run --issue ENG-9")
            .exits(2)
            .says("there is no issue ENG-9");
        repo.set_env("LINEAR_API_KEY", "lin_api_wrong0123");
        repo.set_env("JIRA_API_TOKEN", "wrong-token-0123");
        repo.run("watch --once")
            .says("401")
            .never_says("suspending")
            .never_says("wrong");
        tracker.board().is_limited = true;
        repo.run("watch --once").never_says("suspending");
        let requests = tracker.board().requests.len();
        repo.run("watch --once")
            .says("the tracker has asked for a pause");
        assert_eq!(tracker.board().requests.len(), requests);
    }
}

#[test]
fn a_section_that_is_incomplete_or_doubled_is_named() {
    for (intake, words) in [
        (
            "{linear: {label: a}}",
            "reconcile.yaml:1: `intake.linear` names no team",
        ),
        ("{jira: {project: ENG}}", "lacks its address"),
        ("{label: a, linear: {team: ENG}}", "both a label and Linear"),
    ] {
        Repo::new(&format!("intake: {intake}"), "")
            .reconcile()
            .exits(2)
            .says(words);
    }
    Repo::new("intake: {linear: {team: ENG}}", "")
        .run("run --issue ENG-1")
        .exits(4)
        .says("set LINEAR_API_KEY");
}
