//! Speaking on a pull request, and where forges differ from what one would guess.

use serde_json::{Value, json};

use crate::support::forge::MockForge;
use crate::support::*;

const AGENT: &str =
    "implement) echo good >value;; check) [ -e $OUT/idle ] || echo more >>value; echo MY-ANSWER;;";

pub fn delivered(kind: &'static str, config: &str) -> (Repo, MockForge, String) {
    let mut repo = Repo::new("", AGENT);
    let forge = MockForge::start(&mut repo, kind, &format!("{GATE}quick: true\n{config}"));
    forge.answer(
        "/collaborators/dev/permission",
        json!({"permission": "write"}),
    );
    forge.answer("/members/all/1", json!({"access_level": 30}));
    repo.reconcile().exits(0);
    repo.calls();
    let head = repo.git(&format!("rev-parse {BRANCH}"));
    (repo, forge, head)
}

fn review(id: u32, login: &str, state: &str, body: &str) -> Value {
    json!({"id": id, "user": {"login": login}, "state": state, "body": body})
}

#[test]
fn a_request_in_a_comment_gets_a_round_and_one_reply() {
    let (repo, forge, _) = delivered("github", "");
    let comment = |id, login, body| json!({"id": id, "user": {"login": login}, "body": body});
    forge.answer(
        "/issues/1/comments",
        json!([
            comment(1, "dev", "/trellis RENAME-IT"),
            comment(2, "dev", "CHAT"),
            comment(3, "guest", "/trellis OUTSIDER")
        ]),
    );
    repo.reconcile()
        .exits(0)
        .says("a comment by guest is ignored");
    let prompt = repo.prompt("check");
    has(&prompt, "# Role: answer review feedback");
    has(&prompt, "RENAME-IT");
    ["CHAT", "OUTSIDER"]
        .iter()
        .for_each(|words| lacks(&prompt, words));
    repo.reconcile().exits(0).never_says("ignored");
    let replies = forge.sent("POST /issues/1/comments");
    assert_eq!((replies.len(), repo.calls().as_str()), (1, "check"));
    has(&replies[0].to_string(), "changes `value`");
    has(&replies[0].to_string(), "> MY-ANSWER");
    has(
        &repo.git(&format!("log -1 --format=%s {BRANCH}")),
        "address 1 review comment in value",
    );
}

#[test]
fn a_reply_whose_answer_was_lost_is_not_posted_again() {
    let (repo, forge, _) = delivered("github", "");
    forge.answer(
        "/pulls/1/reviews",
        json!([review(1, "dev", "CHANGES_REQUESTED", "X")]),
    );
    forge.reply("POST /issues/1/comments", 502, json!({}));
    repo.reconcile().exits(0).says("could not be posted");
    forge.answer(
        "/issues/1/comments",
        json!(forge.sent("POST /issues/1/comments")),
    );
    repo.reconcile().exits(0).never_says("could not be posted");
    assert_eq!(forge.sent("POST /issues/1/comments").len(), 1);
}

#[test]
fn a_request_that_the_agent_leaves_alone_stalls_until_the_reviewer_approves() {
    let (repo, forge, head) = delivered("github", "");
    repo.write("../idle", "");
    let asks = review(1, "dev", "CHANGES_REQUESTED", "X");
    forge.answer("/pulls/1/reviews", json!([asks]));
    repo.reconcile()
        .exits(1)
        .says("Needs an answer")
        .says("changes requested by dev");
    has(
        &forge.sent("POST /issues/1/comments")[0].to_string(),
        "nothing was changed",
    );
    let mut approves = review(2, "dev", "APPROVED", "");
    approves["commit_id"] = json!(head);
    forge.answer("/pulls/1/reviews", json!([asks, approves]));
    repo.reconcile().exits(0).says("approved by dev");
    assert_eq!(repo.status()["approved"], true);
}

#[test]
fn thanks_resolved_threads_and_withdrawn_requests_cost_no_round() {
    let (repo, forge, _) = delivered("github", "");
    let commented = |id| review(id, "dev", "COMMENTED", "");
    let mut reviews = vec![
        review(1, "dev", "CHANGES_REQUESTED", "OLD"),
        review(2, "dev", "APPROVED", ""),
        commented(3),
        commented(4),
    ];
    forge.answer("/pulls/1/reviews", json!(reviews));
    forge.answer(
        "/pulls/1/reviews/3/comments",
        json!([{"id": 30, "in_reply_to_id": 10, "body": "Thanks! 👍"}]),
    );
    forge.answer(
        "/pulls/1/reviews/4/comments",
        json!([{"id": 40, "body": "Settled"}]),
    );
    let threads =
        json!({"nodes": [{"isResolved": true, "comments": {"nodes": [{"fullDatabaseId": "40"}]}}]});
    forge.reply(
        "POST /api/graphql",
        200,
        json!({"data": {"repository": {"pullRequest": {"reviewThreads": threads}}}}),
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "");

    reviews.push(commented(5));
    forge.answer("/pulls/1/reviews", json!(reviews));
    forge.answer(
        "/pulls/1/reviews/5/comments",
        json!([{"id": 50, "in_reply_to_id": 10, "body": "Still wrong"}]),
    );
    forge.answer(
        "/pulls/1/comments",
        json!([{"id": 10, "user": {"login": "dev"}, "body": "FIRST-POINT"}]),
    );
    repo.reconcile().exits(0);
    has(&repo.prompt("check"), "FIRST-POINT");
}

#[test]
fn a_named_bot_is_heard_and_labels_and_reviewers_are_set() {
    let settings = "pull_request: {draft: false, labels: [ai], reviewers: [dev, me, org/core], bots: ['lint[bot]']}";
    let (repo, forge, _) = delivered("github", settings);
    assert_eq!(forge.records().world.pulls[0]["draft"], false);
    assert_eq!(
        forge.sent("POST /issues/1/labels"),
        [json!({"labels": ["ai"]})]
    );
    assert_eq!(
        forge.sent("POST /pulls/1/requested_reviewers"),
        [json!({"reviewers": ["dev"], "team_reviewers": ["core"]})]
    );
    let reviews = [
        review(1, "lint[bot]", "CHANGES_REQUESTED", "FROM-BOT"),
        review(2, "lint", "CHANGES_REQUESTED", "IMPOSTOR"),
    ];
    forge.answer("/pulls/1/reviews", json!(reviews));
    repo.reconcile().exits(0);
    has(&repo.prompt("check"), "FROM-BOT");
    lacks(&repo.prompt("check"), "IMPOSTOR");
}

#[test]
fn a_token_that_may_not_read_checks_gets_the_workflows_error_and_the_reviews() {
    let (repo, forge, head) = delivered("github", "");
    forge.reply(
        &format!("GET /commits/{head}/check-runs"),
        403,
        json!({"message": "Resource not accessible"}),
    );
    let run = |id, name: &str, conclusion| json!({"id": id, "name": name, "workflow_id": name.len(), "check_suite_id": id, "conclusion": conclusion});
    let runs = [
        run(9, "old", "success"),
        run(1, "old", "failure"),
        run(2, "ci", "failure"),
    ];
    forge.answer("/actions/runs", json!({"workflow_runs": runs}));
    forge.answer(
        "/actions/runs/2/jobs",
        json!({"jobs": [run(7, "job", "failure")]}),
    );
    let line = |text| format!("2026-01-01T00:00:00.0000000Z {text}\n");
    forge.answer(
        "/actions/jobs/7/logs",
        json!(line("THE-CAUSE") + &line("##[error]exit 1") + &line("cleaning").repeat(900)),
    );
    forge.answer(
        "/pulls/1/reviews",
        json!([review(1, "dev", "CHANGES_REQUESTED", "ALSO-THIS")]),
    );
    repo.reconcile().exits(0);
    let prompt = repo.prompt("check");
    has(&prompt, "    THE-CAUSE");
    has(&prompt, "ALSO-THIS");
    ["cleaning", "check: old"]
        .iter()
        .for_each(|words| lacks(&prompt, words));
}

#[test]
fn a_renamed_repository_is_followed() {
    let mut repo = Repo::new("", WORKS);
    let forge = MockForge::start(&mut repo, "github", GATE);
    forge.reply("POST /pulls", 307, json!({}));
    forge.reply("GET ", 200, json!({"full_name": "us/new"}));
    forge.reply(
        "POST /api/repos/us/new/pulls",
        201,
        json!({"number": 5, "html_url": "https://forge.example/5"}),
    );
    repo.reconcile().exits(0).says("forge.example/5");
}

#[test]
fn a_pause_that_the_forge_asks_for_holds_for_later_polls() {
    let (repo, forge, _) = delivered("github", "");
    forge
        .records()
        .faults
        .push_back((429, Some(("Retry-After", "600".to_owned()))));
    repo.reconcile().exits(0);
    let requests = forge.records().log.len();
    repo.reconcile().exits(0).says("has asked for a pause");
    assert_eq!(forge.records().log.len(), requests);
}

#[test]
fn a_full_last_page_is_never_asked_for_conditionally() {
    let (repo, forge, _) = delivered("github", crate::watch::QUICK);
    let reviews: Vec<Value> = (1..=30)
        .map(|id| review(id, "dev", "APPROVED", ""))
        .collect();
    forge.answer("/pulls/1/reviews", json!(reviews));
    let _watcher = repo.spawn("watch");
    let count = |line: &str| {
        forge
            .records()
            .log
            .iter()
            .filter(|own| *own == line)
            .count()
    };
    eventually("a second look", || count("GET /pulls/1/reviews 200") >= 2);
    assert_eq!(count("GET /pulls/1/reviews 304"), 0);
}

#[test]
fn gitlabs_merged_results_pipeline_and_a_comments_line_reach_the_agent() {
    let (repo, forge, head) = delivered("gitlab", "");
    forge.records().world.pulls[0]["head_pipeline"] =
        json!({"id": 3, "sha": "other", "status": "failed"});
    forge.answer(
        "/repository/commits/other",
        json!({"parent_ids": ["base", head]}),
    );
    forge.answer(
        "/repository/commits/other/statuses",
        json!([{"id": 7, "name": "merged", "status": "failed"}]),
    );
    let note = json!({"id": 1, "author": {"id": 1}, "resolvable": true, "body": "Wrong", "position": {"new_path": "value", "new_line": 12}});
    forge.answer("/merge_requests/1/discussions", json!([{"notes": [note]}]));
    repo.reconcile().exits(0);
    has(&repo.prompt("check"), "Failing check: merged");
    has(&repo.prompt("check"), "on value:12");
}

#[test]
fn a_wrong_token_is_named_by_doctor_and_before_the_first_agent() {
    let mut repo = Repo::new("", WORKS);
    let _forge = MockForge::start(&mut repo, "github", GATE);
    repo.run("doctor").exits(0).says("the token works");
    repo.set_env("GITHUB_TOKEN", "some-other-token");
    repo.run("doctor").exits(4).says("401");
    let said = repo.reconcile().exits(4).stderr;
    assert!(said.find("no pull request can be opened").unwrap() < said.find("implement:").unwrap());
}

#[test]
fn an_apps_token_is_not_said_to_lack_write_access() {
    let mut repo = Repo::new("", WORKS);
    let forge = MockForge::start(&mut repo, "github", GATE);
    forge.answer(
        "",
        json!({"owner": {"login": "me"}, "permissions": {"push": false}}),
    );
    repo.run("doctor").says("may not write");
    repo.set_env("GITHUB_TOKEN", &format!("ghs_{}", forge::TOKEN));
    repo.run("doctor").says("the token works");
}

#[test]
fn on_an_older_gitlab_an_approval_has_the_time_of_its_note() {
    let (repo, forge, _) = delivered("gitlab", "");
    forge.answer(
        "/merge_requests/1/approvals",
        json!({"approved_by": [{"user": {"id": 1, "username": "dev"}}]}),
    );
    for (year, counts) in [(2025, false), (2027, true)] {
        let note = json!({"system": true, "author": {"id": 1}, "body": "approved this merge request", "created_at": format!("{year}-01-01T00:00:00Z")});
        forge.answer("/merge_requests/1/discussions", json!([{"notes": [note]}]));
        assert_eq!(repo.reconcile().all().contains("approved by dev"), counts);
    }
}

#[test]
fn a_forge_that_demands_it_gets_the_base_merged_in() {
    let (repo, forge, _) = delivered("gitlab", "");
    repo.sh("touch theirs; git add theirs; git commit -qm theirs; git push -q");
    forge.records().world.pulls[0]["detailed_merge_status"] = json!("need_rebase");
    repo.reconcile().exits(0);
    repo.git(&format!("merge-base --is-ancestor main {BRANCH}"));
}
