//! After delivery: checks, reviews, a moving base, and the pull request's fate.

use serde_json::{Value, json};

use crate::support::forge::{MockForge, Run};
use crate::support::*;

const MENDS: &str = "implement) echo good >value;; check) grep -q 'pull request' $OUT/prompt-check && [ ! -e $OUT/idle ] && echo more >>value; true;;";

fn delivered(kind: &'static str, config: &str) -> (Repo, MockForge) {
    let mut repo = Repo::new("", MENDS);
    let forge = MockForge::start(&mut repo, kind, &format!("{GATE}{config}"));
    repo.reconcile().exits(0);
    repo.calls();
    (repo, forge)
}

fn answer(forge: &MockForge, path: &str, answer: Value) {
    forge.records().answers.insert(path.to_owned(), answer);
}

fn set_check(forge: &MockForge, commit: &str, is_red: bool) {
    forge.world(|world| {
        world
            .runs
            .push(Run::new(commit, if is_red { "failure" } else { "" }))
    });
}

fn head(repo: &Repo) -> String {
    repo.git(&format!("-C ../origin.git rev-parse {BRANCH}"))
}

#[test]
fn red_pending_red_on_one_commit_is_one_round_and_older_commits_are_ignored() {
    for kind in ["github", "gitlab"] {
        let (repo, forge) = delivered(kind, "");
        let first = head(&repo);
        repo.write("../idle", "");
        for is_red in [true, false, true] {
            set_check(&forge, &first, is_red);
            repo.reconcile().exits(is_red.into()).never_says("warning");
        }
        assert_eq!(repo.calls(), "check finish");
        has(&repo.prompt("check"), "LOG-TAIL");
        repo.in_worktree("echo mine >new");
        repo.reconcile().exits(0);
        repo.reconcile().exits(0);
        assert!(head(&repo) != first && repo.calls().is_empty());
    }
}

#[test]
fn a_red_pull_request_is_never_reported_as_ready() {
    let (repo, forge) = delivered("github", "limits: {feedback: 0}");
    repo.run("approve greet").exits(0);
    has(&repo.run("report").stdout, "Ready (1)");
    set_check(&forge, &head(&repo), true);
    repo.reconcile();
    repo.run("report")
        .exits(0)
        .says("Needs you (1)")
        .never_says("Ready");
}

#[test]
fn repair_rounds_have_their_own_cap() {
    let (repo, forge) = delivered("github", "limits: {feedback: 2, iterations: 1}");
    for code in [0, 0, 1, 1] {
        set_check(&forge, &head(&repo), true);
        repo.reconcile().exits(code);
    }
    assert_eq!(
        (repo.calls().as_str(), repo.commits()),
        ("check finish check finish", 3)
    );
}

#[test]
fn only_comments_from_people_with_write_access_reach_an_agent() {
    for kind in ["github", "gitlab"] {
        let (repo, forge) = delivered(kind, "");
        let review = |id: u32, login: &str, state: &str, body: &str| json!({"id": id, "user": {"login": login}, "state": state, "body": body});
        answer(
            &forge,
            "/pulls/1/reviews",
            json!([
                review(1, "dev", "CHANGES_REQUESTED", "RENAME-IT"),
                review(2, "guest", "CHANGES_REQUESTED", "OUTSIDER"),
                review(3, "lead", "APPROVED", "PRAISE")
            ]),
        );
        answer(
            &forge,
            "/pulls/1/reviews/1/comments",
            json!([{"id": 9, "path": "value", "body": "INLINE"}]),
        );
        answer(
            &forge,
            "/collaborators/dev/permission",
            json!({"permission": "write"}),
        );
        answer(
            &forge,
            "/collaborators/guest/permission",
            json!({"permission": "read"}),
        );
        let note = |id: u32, user: u32, open: bool, body: &str| json!({"notes": [{"id": id, "author": {"id": user, "username": "u"}, "resolvable": true, "resolved": !open, "body": body}]});
        answer(
            &forge,
            "/merge_requests/1/discussions",
            json!([
                note(1, 1, true, "RENAME-IT INLINE"),
                note(2, 2, true, "OUTSIDER"),
                note(3, 1, false, "PRAISE")
            ]),
        );
        answer(&forge, "/members/all/1", json!({"access_level": 30}));
        repo.reconcile().exits(0);
        repo.reconcile().exits(0);
        assert_eq!(
            (
                repo.calls().as_str(),
                repo.commits(),
                &repo.status()["commit"]
            ),
            ("check finish", 2, &json!(head(&repo)))
        );
        ["RENAME-IT", "INLINE"]
            .iter()
            .for_each(|part| has(&repo.prompt("check"), part));
        ["OUTSIDER", "PRAISE"]
            .iter()
            .for_each(|part| lacks(&repo.prompt("check"), part));
    }
}

#[test]
fn closed_suspends_and_merged_completes() {
    let (repo, forge) = delivered("gitlab", "");
    forge.records().world.pulls[0]["state"] = json!("closed");
    repo.reconcile()
        .exits(3)
        .says("Suspended")
        .says("was closed");
    forge.records().world.pulls[0]["state"] = json!("opened");
    repo.reconcile().exits(0).says("forge.example/1");
    forge.records().world.pulls[0]["state"] = json!("merged");
    repo.run("watch --once")
        .exits(0)
        .says("moved to the archive");
}

#[test]
fn polling_is_conditional_and_a_forge_that_is_down_changes_nothing() {
    let (repo, forge) = delivered("github", crate::watch::QUICK);
    forge.records().faults.push_back((503, None));
    repo.reconcile().exits(0).says("could not be asked");
    let _watcher = repo.spawn("watch");
    eventually("a conditional request", || {
        forge.records().log.contains(&"GET /pulls/1 304".to_owned())
    });
}

#[test]
fn a_base_that_moves_is_merged_in_only_when_it_conflicts() {
    let repo = Repo::new(
        GATE,
        &format!("{WORKS} check) grep -q '<<<<' value && echo good for both >value; true;;"),
    );
    repo.reconcile().exits(0);
    repo.sh("echo x >other; git add other; git commit -qm harmless");
    repo.reconcile().exits(0);
    assert_eq!(repo.commits(), 1);
    repo.sh("echo theirs >value; git commit -qm conflicting value");
    repo.reconcile()
        .exits(0)
        .says("resolve: round 1/3")
        .says("gate test: passed");
    assert_eq!(
        (repo.git(&format!("rev-parse {BRANCH}^2")), repo.delivered()),
        (repo.git("rev-parse main"), "value".to_owned())
    );
}
