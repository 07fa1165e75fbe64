//! `land` merges nothing that the forge's own button would refuse to an ordinary member, or that CI has not seen.

use serde_json::json;

use crate::forges::delivered;
use crate::support::forge::{MockForge, Run, TOKEN};
use crate::support::*;

const KINDS: [&str; 2] = ["github", "gitlab"];
const AT_ONCE: &str = "land: {when: approved, wait_for_checks: 0s}";

/// A delivered task that `watch` may land.
fn approved(kind: &'static str, config: &str) -> (Repo, MockForge, String) {
    let delivered = delivered(kind, &format!("{AT_ONCE}\n{config}"));
    delivered.0.run("approve greet").exits(0);
    delivered
}

fn is_merged(forge: &MockForge) -> bool {
    forge.world(|world| world.pulls[0]["merged"] == true)
}

fn move_base(repo: &Repo) {
    repo.sh("touch theirs; git add theirs; git commit -qm theirs; git push -q");
}

#[test]
fn what_holds_on_a_real_forge_holds_on_the_models() {
    for kind in KINDS {
        let start = |repo: &mut Repo, config: &str| MockForge::start(repo, kind, config);
        scenarios::an_owners_token_skips_no_required_review(&start);
        scenarios::a_red_check_gets_a_round_and_only_a_green_one_lands(&start);
        scenarios::after_a_squash_another_clone_sees_that_the_task_is_merged(&start);
    }
}

#[test]
fn landing_updates_the_branch_and_merges_just_that_head() {
    let (repo, forge, old_head) = delivered("github", AT_ONCE);
    move_base(&repo);
    repo.run("land greet").exits(0);
    let head = forge.world(|world| world.head(1));
    assert_ne!(head, old_head);
    assert_eq!(
        forge.sent("PUT /pulls/1/merge"),
        [json!({"sha": head, "merge_method": "merge"})]
    );
    has(&forge.body(), &format!("\nTask: {TASK}\n"));
}

#[test]
fn green_checks_are_enough_though_a_cancelled_run_keeps_the_state_unstable() {
    let (repo, forge, _) = delivered("github", AT_ONCE);
    forge.world(|world| world.pulls[0]["draft"] = json!(false));
    let pull = json!({"id": "1", "state": "OPEN", "mergeStateStatus": "UNSTABLE", "isMergeQueueEnabled": false, "isInMergeQueue": false, "timelineItems": {"nodes": []}});
    forge.reply(
        "POST /api/graphql",
        200,
        json!({"data": {"repository": {"pullRequest": pull}}}),
    );
    repo.run("land greet").exits(0);
}

#[test]
fn where_merge_commits_are_turned_off_an_allowed_method_is_taken() {
    for (config, squashes, expected) in [
        ("merge", true, "squash"),
        ("merge", false, "rebase"),
        ("squash", false, ""),
    ] {
        let (repo, forge, _) = delivered(
            "github",
            &format!("land: {{method: {config}, wait_for_checks: 0s}}"),
        );
        forge.answer("", json!({"owner": {"login": "me"}, "allow_merge_commit": false, "allow_squash_merge": squashes}));
        let landed = repo.run("land greet");
        match &forge.sent("PUT /pulls/1/merge")[..] {
            [] => drop(landed.exits(3).says("`land.method`")),
            sent => assert_eq!(sent[0]["merge_method"], expected),
        }
        assert_eq!(is_merged(&forge), !expected.is_empty());
    }
}

#[test]
fn a_red_pipeline_of_the_branch_counts_beside_a_green_one_of_the_merge_request() {
    let (repo, forge, head) = delivered("gitlab", AT_ONCE);
    let of_branch = Run {
        event: "push",
        ..Run::new(&head, "failure")
    };
    forge.world(|world| world.runs.extend([of_branch, Run::new(&head, "success")]));
    repo.reconcile();
    has(&repo.prompt("check"), "LOG-TAIL");
}

#[test]
fn a_required_check_that_never_ran_holds_an_owner_back() {
    for kind in KINDS {
        let (repo, forge, _) = delivered(kind, AT_ONCE);
        forge.world(|world| world.needs_check = Some("audit"));
        repo.run("land greet").exits(3).says("will not merge it");
        assert!(!is_merged(&forge));
    }
}

#[test]
fn a_green_job_hides_a_red_one_only_as_its_own_second_run() {
    for (kind, workflow, event, is_red) in [
        ("github", 2, "pull_request", true),
        ("github", 1, "push", true),
        ("github", 1, "pull_request", false),
        ("gitlab", 1, "pull_request", false),
    ] {
        let (repo, forge, head) = delivered(kind, "");
        let green = Run {
            workflow,
            event,
            ..Run::new(&head, "success")
        };
        forge.world(|world| world.runs.extend([Run::new(&head, "failure"), green]));
        repo.reconcile().exits(0);
        assert_eq!(repo.calls() == "check", is_red, "{kind} {workflow} {event}");
    }
}

#[test]
fn checks_that_skip_a_draft_or_appear_late_are_waited_for() {
    for (kind, is_draft) in [
        ("github", true),
        ("github", false),
        ("gitlab", true),
        ("gitlab", false),
    ] {
        let mut repo = Repo::new("", &format!("{WORKS} check) true;;"));
        let config = format!(
            "{GATE}quick: true\nland: {{when: approved, wait_for_checks: 1h}}\npull_request: {{draft: {is_draft}}}"
        );
        let forge = MockForge::start(&mut repo, kind, &config);
        forge.world(|world| world.ci = Some("failure"));
        repo.reconcile().exits(0);
        repo.run("approve greet").exits(0);
        repo.run("watch --once").exits(0);
        assert_eq!(
            forge.world(|world| (world.runs.len(), world.runs.last().unwrap().conclusion)),
            (1 + usize::from(is_draft), "failure")
        );
        forge.world(|world| world.show_runs());
        repo.run("watch --once").exits(1).says("checks fail");
        assert!(!is_merged(&forge));
    }
}

#[test]
fn what_a_workflows_own_token_has_pushed_is_not_merged_unchecked() {
    let (mut repo, forge, _) = delivered("github", AT_ONCE);
    let base = repo.git("rev-parse main");
    forge.world(|world| world.runs.push(Run::new(&base, "success")));
    repo.set_env("GITHUB_TOKEN", &format!("ghs_{TOKEN}"));
    repo.run("land greet").exits(3).says("no check has started");
    assert!(!is_merged(&forge));
}

#[test]
fn a_check_that_was_cancelled_needs_a_person_and_no_agent() {
    for (kind, name) in [("github", "(ci)"), ("gitlab", "(pipeline)")] {
        let (repo, forge, head) = delivered(kind, "");
        forge.world(|world| world.runs.push(Run::new(&head, "cancelled")));
        repo.reconcile().exits(1).says("Needs an answer").says(name);
        forge.world(|world| world.runs.push(Run::new(&head, "success")));
        repo.reconcile().exits(0);
        assert_eq!(repo.calls(), "");
    }
}

#[test]
fn a_queued_pull_request_is_left_alone_until_the_queue_merges_it() {
    for kind in KINDS {
        let (repo, forge, head) = approved(kind, "update: always");
        forge.world(|world| world.has_queue = true);
        repo.run("watch --once").exits(0);
        move_base(&repo);
        repo.run("watch --once").exits(0);
        assert_eq!(
            forge.world(|world| (world.queued, world.head(1))),
            (Some(1), head)
        );
        assert!(!is_merged(&forge));
        forge.world(|world| world.end_queue(true));
        repo.reconcile().exits(0).says("Merged");
    }
}

#[test]
fn one_that_the_queue_drops_goes_to_the_agent_and_is_not_queued_again_as_it_is() {
    for kind in KINDS {
        let (repo, forge, _) = approved(kind, "");
        repo.write("../idle", "");
        forge.world(|world| world.has_queue = true);
        repo.run("watch --once").exits(0);
        forge.world(|world| world.end_queue(false));
        repo.run("watch --once").exits(1).says("merge queue");
        repo.run("land greet").exits(1);
        assert_eq!(
            (repo.calls().as_str(), forge.world(|world| world.queued)),
            ("check", None)
        );
        has(&repo.prompt("check"), "Failing check: merge queue");
    }
}

#[test]
fn a_draft_that_we_cannot_undo_is_named() {
    let (repo, forge, _) = delivered("gitlab", AT_ONCE);
    forge.world(|world| world.pulls[0]["draft"] = json!(true));
    repo.run("land greet").exits(3).says("still a draft");
}

#[test]
fn a_red_pipeline_with_no_red_job_is_red() {
    let (repo, forge, head) = delivered("gitlab", "");
    forge.world(|world| {
        world.pulls[0]["head_pipeline"] =
            json!({"id": 9, "sha": head, "status": "failed", "yaml_errors": "BAD-YAML"})
    });
    repo.reconcile().exits(0);
    has(&repo.prompt("check"), "BAD-YAML");
}

#[test]
fn on_gitlab_a_request_for_changes_stops_a_landing_and_a_passing_state_only_delays_it() {
    let (repo, forge, _) = approved("gitlab", "");
    let reviewers = |state| {
        forge.answer(
            "/merge_requests/1/reviewers",
            json!([{"user": {"id": 1, "username": "dev"}, "state": state}]),
        )
    };
    reviewers("requested_changes");
    repo.run("land greet")
        .exits(3)
        .says("dev asked for changes");
    reviewers("reviewed");
    forge.world(|world| world.pulls[0]["detailed_merge_status"] = json!("approvals_syncing"));
    repo.reconcile().exits(0);
    repo.run("approve greet").exits(0);
    repo.run("watch --once").exits(0);
    assert_eq!(
        (is_merged(&forge), &repo.status()["not_landed"]),
        (false, &json!(null))
    );
}
