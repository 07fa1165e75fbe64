//! Pull requests that we did not make: `verify` in their CI, and `run --from`. And ours, from a fork.

use serde_json::{Value, json};

use crate::suite::*;
use crate::support::forge::{MockForge, TOKEN};
use crate::support::*;

const KINDS: [&str; 2] = ["github", "gitlab"];
/// An intended change of behaviour, with its test.
const UPDATES_A_TEST: &str =
    "echo 'double() { echo 5; }' >>lib.sh; sed -i.old s/4/5/ tests/old.t; rm tests/*.old";

/// The library in the CI of pull request 1, in which `author` offers what `script` does.
fn offered(kind: &'static str, script: &str, author: &str, body: &str) -> (Repo, MockForge) {
    let mut repo = library("", "");
    let forge = MockForge::start(&mut repo, kind, SUITE);
    repo.git("switch -qc theirs");
    forge.world(|world| {
        world.pulls.push(json!({
            "number": 1, "iid": 1, "html_url": "https://forge.example/1", "web_url": "https://forge.example/1", "title": "Triple",
            "state": "open", "body": body, "description": body, "user": {"login": author}, "author": {"username": author},
            "head": {"ref": "theirs"}, "base": {"ref": "main"}, "source_branch": "theirs", "target_branch": "main",
        }))
    });
    push(&repo, &forge, script);
    repo.write(
        "../event.json",
        json!({"pull_request": {"number": 1}}).to_string(),
    );
    match kind {
        "github" => repo.set_env(
            "GITHUB_EVENT_PATH",
            &repo.out.join("event.json").to_string_lossy(),
        ),
        _ => repo.set_env("CI_MERGE_REQUEST_IID", "1"),
    }
    (repo, forge)
}

fn push(repo: &Repo, forge: &MockForge, script: &str) {
    repo.sh(&format!("{script}; git add -A; git commit -qm Theirs; git push -q origin theirs HEAD:refs/pull/1/head HEAD:refs/merge-requests/1/head"));
    forge.world(|world| world.pulls[0]["head"]["sha"] = json!(world.head(1)));
}

fn comments(forge: &MockForge) -> Vec<String> {
    let records = forge.records();
    let threads = records
        .answers
        .iter()
        .filter(|(path, _)| path.ends_with("comments") || path.ends_with("notes"));
    let all = threads.flat_map(|(_, thread)| thread.as_array().unwrap());
    all.map(|comment| comment["body"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn one_comment_follows_the_pull_request_and_a_clean_change_gets_two_lines() {
    for kind in KINDS {
        let (repo, forge) = offered(
            kind,
            &format!("{MENDS}; echo 'fixes #7 @all' >setting"),
            "guest",
            "",
        );
        repo.run("verify --base main --comment")
            .exits(0)
            .says("commented on");
        has(
            &comments(&forge)[0],
            "**Needs a look**\n\n- `setting:1: no test or gate needs this change",
        );
        push(&repo, &forge, BREAKS);
        repo.run("verify --base main --comment").exits(1);
        has(&comments(&forge)[0], "gate test fails: doubles");
        push(&repo, &forge, "git checkout HEAD^ lib.sh; rm setting");
        repo.run("verify --base main --comment").exits(0);
        let head = &repo.git("rev-parse HEAD")[..10];
        let expected = format!(
            "<!-- trellis:verify -->\n**Verified** at {head}: 1 gate passed; without the change, these fail: `triples`.\nNothing needs a look."
        );
        assert_eq!(comments(&forge), [expected]);
    }
}

#[test]
fn a_token_that_cannot_comment_or_is_not_there_changes_no_verdict() {
    let (mut repo, forge) = offered("github", MENDS, "guest", "");
    forge.reply(
        "POST /issues/1/comments",
        403,
        json!({"message": "Resource not accessible by integration"}),
    );
    repo.run("verify --base main --comment")
        .exits(0)
        .says("may only read");
    repo.script("../bin/gh", "exit 1");
    repo.set_env("GITHUB_TOKEN", "");
    repo.run("verify --base main --comment")
        .exits(0)
        .says("there is no token");
}

#[test]
fn a_run_on_an_earlier_commit_leaves_the_comment_alone() {
    let (repo, forge) = offered("github", MENDS, "guest", "");
    push(&repo, &forge, BREAKS);
    repo.git("checkout -q HEAD^");
    repo.run("verify --base main --comment")
        .exits(0)
        .says("is now at");
    assert_eq!(comments(&forge), [""; 0]);
}

#[test]
fn the_change_can_neither_see_the_token_nor_have_it_sent_elsewhere() {
    let (repo, forge) = offered("github", MENDS, "guest", "");
    repo.configure("gates: [{name: spy, run: 'echo \"[$GITHUB_TOKEN]\" >$OUT/seen'}]\nsandbox: {mode: off, pass: [GITHUB_TOKEN]}\nforge: {kind: github, api_url: 'http://127.0.0.1:9', repository: a/b}");
    push(&repo, &forge, "true");
    repo.run("verify --base main --comment")
        .says("commented on");
    assert_eq!(repo.noted("seen"), "[]");
    repo.git(&format!(
        "config http.extraheader \"Authorization: basic $(printf me:{TOKEN} | base64)\""
    ));
    repo.run("verify --base main --comment")
        .exits(2)
        .says("persist-credentials: false");
}

#[test]
fn what_is_held_passes_once_another_with_write_access_has_approved_that_commit() {
    for kind in KINDS {
        for (author, code) in [("guest", 0), ("dev", 1)] {
            let (repo, forge) = offered(kind, UPDATES_A_TEST, author, "Approved: all");
            repo.run("verify --base main")
                .exits(1)
                .says("approves this commit in a review");
            forge.world(|world| world.approved = Some(world.head(1)));
            let verified = repo.run("verify --base main --json").exits(code).json();
            assert_eq!(verified["approved_by"] == json!(["dev"]), code == 0);
            repo.sh("echo 'loads: false' >tests/more.sh");
            repo.run("verify --base main").exits(1);
        }
    }
}

#[test]
fn the_issue_that_a_pull_request_closes_gives_criteria() {
    let (repo, forge) = offered(
        "github",
        MENDS,
        "guest",
        "Closes #2, fixes #3\r\n\r\nCOVERS 1: triples",
    );
    forge.answer("/issues/2", json!({"number": 2, "title": "Sums", "body": CRITERIA, "html_url": "https://forge.example/me/app/issues/2"}));
    let verified = repo
        .run("verify --base main --json")
        .exits(0)
        .says("issue 3 are not read")
        .json();
    let states = verified["criteria"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["state"].clone());
    assert_eq!(Value::from_iter(states), json!(["met", "open"]));
}

#[test]
fn a_baseline_in_the_cache_is_not_run_again_wherever_that_is_put() {
    let repo = library(SUITE, "");
    repo.sh(&format!("git switch -qc theirs; {MENDS}; echo 'doubles: true' >tests/old.t; git add -A; git commit -qm Theirs"));
    repo.run("verify --base main --cache ../first")
        .exits(0)
        .says("on the base]");
    repo.sh("mv ../first ../second");
    let verified = repo
        .run("verify --base main --cache ../second --json")
        .exits(0)
        .never_says("on the base]")
        .json();
    assert_eq!(verified["tests"]["lost"], json!(["loads"]));
    repo.run("verify --base main --cache inside")
        .exits(2)
        .says("is in the checkout");
}

#[test]
fn work_that_is_taken_over_is_repaired_on_top_of_its_authors_commits() {
    for (script, commits) in [(MENDS.to_owned(), "1"), (format!("{MENDS}; {BREAKS}"), "2")] {
        let repo = library(
            &format!("{SUITE}quick: true\ntests_first: true"),
            "check) sed -i.old '/echo 5/d' lib.sh; rm lib.sh.old;;",
        );
        repo.sh(&format!("git switch -qc theirs; {script}; git add -A; git commit -qm 'Triple it'; git switch -q main"));
        let theirs = repo.git("rev-parse theirs");
        let status = repo.run("run --from theirs --json").exits(0).json();
        assert_eq!(repo.calls(), "check finish");
        assert_eq!(
            (&status["title"], &status["proof"]),
            (&json!("Triple it"), &json!("demonstrated"))
        );
        let branch = status["branch"].as_str().unwrap();
        assert_eq!(
            repo.git(&format!("rev-list --count main..{branch}")),
            commits
        );
        repo.run("land triple").exits(0);
        repo.git("merge-base --is-ancestor theirs main");
        assert_eq!(repo.git("rev-parse theirs"), theirs);
    }
}

#[test]
fn work_that_is_taken_over_is_held_for_what_must_not_be_committed() {
    let repo = library(SUITE, "");
    repo.sh(&format!("git switch -qc theirs; {MENDS}; ln -s /etc/hostname link; git add -A; git commit -qm 'Triple it'; git switch -q main"));
    repo.run("run --from theirs")
        .exits(3)
        .says("Needs approval")
        .says("link");
    repo.run("approve triple").exits(0);
    repo.run("reconcile triple").exits(0);
}

#[test]
fn a_pull_request_is_taken_over_with_its_description() {
    for kind in KINDS {
        let (repo, _forge) = offered(kind, MENDS, "guest", CRITERIA);
        repo.git("switch -q main && git branch -qD theirs");
        repo.run("run --from https://forge.example/other/1")
            .exits(2)
            .says("not of this repository");
        repo.run("run --from main")
            .exits(2)
            .says("no work of its own");
        repo.run("run --from=--nothing")
            .exits(2)
            .says("is no branch");
        let status = repo.run("run --from '#1' --no-push --json").exits(0).json();
        assert_eq!(status["criteria"][1]["text"], "It halves.");
    }
}

#[test]
fn a_task_in_a_fork_starts_from_the_upstream_and_is_proposed_to_it() {
    for (kind, request, field, expected) in [
        (
            "github",
            "POST /pulls",
            "head",
            json!(format!("fork:{BRANCH}")),
        ),
        (
            "gitlab",
            "POST /merge_requests",
            "target_project_id",
            json!(1),
        ),
    ] {
        let mut repo = Repo::new("", WORKS);
        let forge = MockForge::start(&mut repo, kind, &format!("{GATE}upstream: upstream"));
        repo.sh("git clone -q --bare . ../fork.git; git remote rename origin upstream; git remote add origin https://forge.example/fork/app
            git config url.$OUT/fork.git.insteadOf https://forge.example/fork/app
            git clone -q ../origin.git ../other; cd ../other; touch newer; git add newer; git commit -qm newer; git push -q");
        repo.reconcile().exits(0).says("pull request");
        repo.sh("rm -r .trellis/.runtime/reconcile");
        repo.reconcile().exits(0);
        assert_eq!(
            Vec::from_iter(forge.sent(request).iter().map(|sent| sent[field].clone())),
            [expected]
        );
        repo.git(&format!("-C ../fork.git cat-file -e {BRANCH}:newer"));
        assert_eq!(
            repo.git("-C ../origin.git for-each-ref --format='%(refname)'"),
            "refs/heads/main"
        );
    }
}
