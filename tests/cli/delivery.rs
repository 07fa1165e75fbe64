//! Pushing, pull requests and approval.

use serde_json::json;

use crate::support::forge::{MockForge, TOKEN};
use crate::support::*;

const APPENDS: &str = "implement) echo good >>value;;";

fn pushed(repo: &Repo) -> String {
    repo.git(&format!("-C ../origin.git rev-parse {BRANCH}"))
}

#[test]
fn one_draft_is_opened_and_then_updated() {
    for kind in ["github", "gitlab"] {
        let mut repo = Repo::new("", APPENDS);
        let forge = MockForge::start(&mut repo, kind, GATE);
        repo.write_task("prd.md", format!("PRD-TEXT\n/merge\n{TOKEN}"));
        repo.reconcile().exits(0).says("https://forge.example/1");
        let pull = forge.records().world.pulls[0].clone();
        match kind {
            "github" => assert_eq!(
                (&pull["draft"], &pull["base"]["ref"], &pull["title"]),
                (&json!(true), &json!("main"), &json!("feat: greet"))
            ),
            _ => assert_eq!(
                (&pull["title"], &pull["target_branch"]),
                (&json!("Draft: feat: greet"), &json!("main"))
            ),
        }
        let tree = repo.git(&format!("rev-parse {BRANCH}^{{tree}}"));
        [
            "> PRD-TEXT\n> /merge\n> [redacted]",
            "| `test` | passed | ",
            &tree,
            "1 check round",
        ]
        .iter()
        .for_each(|part| has(&forge.body(), part));
        assert_eq!(
            (&repo.task_json()["pr_url"], &repo.task_json()["commit"]),
            (&json!("https://forge.example/1"), &json!(pushed(&repo)))
        );

        let key = if kind == "github" {
            "body"
        } else {
            "description"
        };
        let with_note = format!("A PERSON'S NOTE\n{}", forge.body());
        forge.records().world.pulls[0][key] = json!(with_note);
        repo.write_task("prd.md", "NEW-TEXT");
        repo.reconcile().exits(0);
        ["A PERSON'S NOTE", "NEW-TEXT"]
            .iter()
            .for_each(|part| has(&forge.body(), part));
        lacks(&forge.body(), "PRD-TEXT");
        repo.try_sh(&format!("grep -r {TOKEN} .trellis/.runtime"))
            .exits(1);
    }
}

#[test]
fn rate_limits_and_server_errors_back_off_and_a_lost_answer_makes_no_duplicate() {
    for kind in ["github", "gitlab"] {
        let mut repo = Repo::new("", WORKS);
        let forge = MockForge::start(&mut repo, kind, GATE);
        let later = |seconds: &str| Some(("Retry-After", seconds.to_owned()));
        forge.records().faults.extend([
            (429, later("1")),
            (403, later("0")),
            (503, None),
            (0, None),
            (502, None),
        ]);
        repo.reconcile()
            .exits(0)
            .says("waiting ")
            .says("https://forge.example/1");
        assert_eq!(forge.records().world.pulls.len(), 1);
    }
}

#[test]
fn a_failure_between_push_and_record_is_made_good_and_paging_is_followed() {
    let mut repo = Repo::new("", WORKS);
    let forge = MockForge::start(&mut repo, "github", GATE);
    let open = |number: u32, branch: &str| json!({"number": number, "html_url": format!("u{number}"), "state": "open", "head": {"ref": branch}, "body": null});
    forge
        .records()
        .world
        .pulls
        .extend([open(1, "a"), open(2, "b"), open(3, BRANCH)]);
    repo.set_env("GITHUB_TOKEN", "a-wrong-token");
    repo.reconcile()
        .exits(4)
        .says("Delivery failed")
        .says("401");
    repo.set_env("GITHUB_TOKEN", "");
    repo.sh("mkdir ../bin");
    repo.script("../bin/gh", "exit 1");
    repo.reconcile().exits(4).says("there is no token");
    repo.script(
        "../bin/gh",
        &format!("[ \"$1 $2\" = 'auth token' ] && echo {TOKEN}"),
    );
    repo.reconcile().exits(0);
    assert_eq!(
        (forge.records().world.pulls.len(), &repo.status()["pr_url"]),
        (3, &json!("u3"))
    );
    assert_eq!(
        (repo.calls().as_str(), repo.commits()),
        ("implement check finish", 1)
    );
}

#[test]
fn with_no_push_the_commit_is_the_result_and_with_an_unknown_forge_the_push() {
    let repo = Repo::new(GATE, WORKS);
    repo.add_origin();
    repo.run("reconcile greet --no-push")
        .exits(0)
        .says("trellis land");
    assert_eq!(
        (
            repo.git("ls-remote --heads origin 'trellis/*'").as_str(),
            &repo.status()["state"]
        ),
        ("", &json!("Converged"))
    );
    repo.reconcile().exits(0).says("no pull request");
    assert_eq!(repo.status()["commit"], pushed(&repo));
}

fn someone_pushes(repo: &Repo, edit: &str) -> String {
    repo.sh(&format!("git clone -q -b {BRANCH} ../origin.git ../other && cd ../other && {edit} && git add . && git commit -qm theirs && git push -q"));
    pushed(repo)
}

#[test]
fn commits_that_someone_else_pushed_are_taken_in_and_verified() {
    let repo = Repo::new(
        "gates: [{run: 'grep good value && ! grep -s broken theirs'}]",
        &format!("{APPENDS} check) [ -e theirs ] && echo mended >theirs; true;;"),
    );
    repo.add_origin();
    repo.reconcile().exits(0);
    let theirs = someone_pushes(&repo, "echo broken >theirs");
    repo.write_task("prd.md", "More");
    repo.reconcile().exits(0).says("taking them in");
    repo.reconcile().exits(0).never_says("taking them in");
    repo.git(&format!(
        "merge-base --is-ancestor {theirs} {}",
        pushed(&repo)
    ));
    assert_eq!(
        repo.git(&format!("show {}:theirs", pushed(&repo))),
        "mended"
    );
}

#[test]
fn a_conflict_with_them_goes_to_an_agent_for_three_rounds_at_most() {
    let repo = Repo::new(GATE, APPENDS);
    repo.add_origin();
    repo.reconcile().exits(0);
    let theirs = someone_pushes(&repo, "echo theirs >>value");
    repo.in_worktree("echo ours >>value");
    repo.reconcile()
        .exits(1)
        .says("resolve: round 3/3")
        .says("Needs an answer");
    assert_eq!(pushed(&repo), theirs);
    has(&repo.prompt("check"), "conflicts in value");
    repo.agent("check) echo good for both >value;;");
    repo.run("retry greet").exits(0);
    repo.reconcile().exits(0);
    repo.git(&format!(
        "merge-base --is-ancestor {theirs} {}",
        pushed(&repo)
    ));
    assert_eq!(
        repo.git(&format!("show {}:value", pushed(&repo))),
        "good for both"
    );
}

#[test]
fn what_a_commit_hook_breaks_is_never_pushed() {
    let repo = Repo::new(GATE, WORKS);
    repo.add_origin();
    repo.script(".git/hooks/pre-commit", "echo broken >value; git add value");
    repo.reconcile().exits(1);
    assert_eq!(
        (
            repo.git("ls-remote --heads origin 'trellis/*'").as_str(),
            repo.commits()
        ),
        ("", 0)
    );
}

#[test]
fn on_exhausted_draft_delivers_as_unverified_and_still_exits_1() {
    let mut repo = Repo::new("", "implement) echo worse >value;;");
    let forge = MockForge::start(&mut repo, "github", &format!("{GATE}on_exhausted: Draft"));
    repo.reconcile()
        .exits(1)
        .says("Out of rounds")
        .says("https://forge.example/1");
    repo.reconcile().exits(1);
    ["**Unverified:**", "**Failed**"]
        .iter()
        .for_each(|part| has(&forge.body(), part));
    has(&repo.git(&format!("log main..{BRANCH}")), "unverified");
    assert_eq!(
        (repo.commits(), &repo.task_json()["status"]),
        (1, &json!("in_progress"))
    );
    repo.in_worktree("echo good >value");
    repo.reconcile().exits(0);
    lacks(&forge.body(), "Unverified");
}

#[test]
fn an_approval_is_bound_to_the_tree_that_was_shown() {
    let repo = Repo::new(
        &format!("{GATE}phases: {{create-pr: {{approval: true}}}}"),
        WORKS,
    );
    repo.run("approve greet")
        .exits(2)
        .says("nothing waits for approval");
    repo.reconcile()
        .exits(3)
        .says("Needs approval")
        .says("trellis approve");
    repo.in_worktree("echo sneaked >new");
    repo.run("approve greet").exits(2).says("changed");
    repo.reconcile().exits(3);
    repo.run("approve greet --tree 0000000").exits(2);
    repo.run("approve greet").exits(0);
    repo.in_worktree("echo again >new");
    repo.reconcile().exits(3);
    assert_eq!(repo.commits(), 0);
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
}

#[test]
fn an_agent_phase_waits_for_approval_before_it_starts() {
    let repo = Repo::new(
        &format!("{GATE}phases: {{implement: {{approval: true}}}}"),
        WORKS,
    );
    repo.reconcile().exits(3);
    assert_eq!(repo.calls(), "");
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
    repo.write_task("prd.md", "More");
    repo.reconcile().exits(3);
}

#[test]
fn an_amended_commit_is_not_taken_for_someone_elses() {
    let repo = Repo::new(GATE, WORKS);
    repo.add_origin();
    repo.reconcile().exits(0);
    repo.in_worktree("echo good too >value; git commit -q --amend -m mine value");
    repo.reconcile().exits(4).says("--force-with-lease");
}
