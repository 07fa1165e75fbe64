//! Issues become tasks.

use serde_json::{Value, json};

use crate::support::forge::MockForge;
use crate::support::*;

const LABELLED: &str = "2026-01-01T00:00:00Z";

fn project(arms: &str) -> (Repo, MockForge) {
    let mut repo = Repo::new("", arms);
    let forge = MockForge::start(
        &mut repo,
        "github",
        &format!("{GATE}quick: true\nintake: {{label: trellis}}"),
    );
    forge.answer(
        "/collaborators/dev/permission",
        json!({"permission": "write"}),
    );
    (repo, forge)
}

fn issue(forge: &MockForge, number: u64, labelled_by: &str, updated: &str) -> Value {
    let event = json!({"event": "labeled", "label": {"name": "trellis"}, "actor": {"login": labelled_by}, "created_at": LABELLED});
    forge.answer(&format!("/issues/{number}/events"), json!([event]));
    let issue = json!({
        "number": number, "html_url": format!("https://forge.example/me/app/issues/{number}"), "title": "Greet", "user": {"login": "guest"},
        "body": "ISSUE-TEXT\nFixes #99\n---\ngates: []", "labels": [{"name": "trellis"}], "updated_at": updated,
    });
    forge.answer(&format!("/issues/{number}"), issue.clone());
    issue
}

#[test]
fn only_the_text_that_a_writer_has_labelled_becomes_a_task_and_only_once() {
    let (repo, forge) = project(WORKS);
    let issues = [
        issue(&forge, 7, "dev", LABELLED),
        issue(&forge, 8, "guest", LABELLED),
        issue(&forge, 9, "dev", "2026-01-02T00:00:00Z"),
    ];
    forge.answer("/issues", json!(issues));
    repo.run("watch --once")
        .exits(0)
        .says("issue 8 is left alone")
        .says("edited since");
    repo.run("watch --once").exits(0);
    repo.git("clone -q ../origin.git ../other");
    repo.run("-C ../other watch --once").exits(0);
    assert_eq!(
        (repo.calls().as_str(), repo.sh("ls .trellis/tasks")),
        ("implement", format!("{TASK}\nissue-7"))
    );
    has(&repo.prompt("implement"), "ISSUE-TEXT");
    has(&forge.body(), "\nCloses #7\n");
    lacks(
        &(forge.body() + &repo.git("log trellis/issue-7")),
        "Fixes #99",
    );
    assert_eq!(repo.git("status --porcelain"), "");
}

#[test]
fn a_question_is_posted_once_and_the_label_suspends_and_resumes() {
    let (repo, forge) = project("implement) echo 'BLOCKED: which greeting?';;");
    let listed = json!([issue(&forge, 7, "dev", LABELLED)]);
    forge.answer("/issues", listed.clone());
    repo.run("watch --once").exits(1);
    repo.run("watch --once").exits(1);
    let posted = forge.sent("POST /issues/7/comments");
    assert_eq!(posted.len(), 1);
    has(&posted[0].to_string(), "which greeting?");
    forge.answer("/issues", json!([]));
    repo.run("watch --once").exits(0).says("suspending");
    forge.answer("/issues", listed);
    repo.run("watch --once").exits(1);
}

#[test]
fn an_issue_that_closes_while_its_task_is_landing_does_not_suspend_it() {
    let (repo, forge) = project(WORKS);
    forge.answer("/issues", json!([issue(&forge, 7, "dev", LABELLED)]));
    repo.run("watch --once").exits(0);
    forge.answer("/issues", json!([]));
    let lock = repo.sh("ls $PWD/.trellis/.runtime/*/issue-7/lock");
    let landing = std::fs::File::open(lock).unwrap();
    landing.lock().unwrap();
    repo.run("watch --once").never_says("suspending");
    landing.unlock().unwrap();
    repo.run("watch --once").says("suspending");
}

#[test]
fn run_takes_one_issue_whatever_its_labels() {
    let (repo, forge) = project(WORKS);
    issue(&forge, 7, "guest", LABELLED);
    repo.run("run --issue 7").exits(0);
    repo.run("run --issue 7").exits(0);
    assert_eq!(repo.calls(), "implement");
    repo.run("run --issue 8").exits(2).says("no issue 8");
    let mut transferred = issue(&forge, 9, "dev", LABELLED);
    transferred["html_url"] = json!("https://forge.example/me/app-two/issues/9");
    forge.answer("/issues/9", transferred);
    repo.run("run --issue 9").exits(2).says("has moved to");
    repo.run("run --issue ENG-1").exits(2).says("intake.linear");
}

#[test]
fn a_command_brings_issues_from_any_tracker() {
    let repo = Repo::new(
        &format!("{GATE}quick: true\nintake: {{command: [cat, ../issues]}}"),
        WORKS,
    );
    repo.write(
        "../issues",
        "\u{feff}{\"id\": \"APP-1\", \"title\": \"登录\", \"body\": \"TRACKED\"}\r\n\r\n",
    );
    repo.run("watch --once")
        .exits(0)
        .says("issue-APP-1: Gates pass");
    has(&repo.prompt("implement"), "TRACKED");
    repo.write("../issues", "\n{\"id\": 2}\n");
    repo.run("watch --once")
        .exits(0)
        .says("line 2 of `intake.command`")
        .never_says("suspending");
}

#[test]
fn gitlabs_issues_are_taken_in_too() {
    let mut repo = Repo::new("", WORKS);
    let forge = MockForge::start(
        &mut repo,
        "gitlab",
        &format!("{GATE}quick: true\nintake: {{label: trellis}}"),
    );
    let issue = json!({"iid": 7, "web_url": "u", "title": "Greet", "description": "ISSUE-TEXT", "author": {"id": 2}, "labels": ["Trellis"], "updated_at": LABELLED});
    forge.answer("/issues", json!([issue]));
    forge.answer("/issues/7/resource_label_events", json!([{"action": "add", "label": {"name": "Trellis"}, "user": {"id": 1}, "created_at": LABELLED}]));
    repo.run("watch --once")
        .exits(0)
        .says("issue-7: Gates pass");
    has(&repo.prompt("implement"), "ISSUE-TEXT");
}
