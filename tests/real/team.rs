//! From twenty issues to a green main, on a real Gitea, with two clones and an ordinary token.

use serde_json::{Value, json};

use crate::gitea::{Gitea, PASSWORD};
use crate::support::*;

/// Issue 1 renames the file that issue 2 comes to rely on. Each is demonstrated by a test of its own.
const AGENT: &str = r#"implement) n=${TRELLIS_TASK#issue-}; echo $n >>$OUT/implemented
        mkdir -p tests; echo x >done-$n; echo "test -e done-$n" >tests/$n.sh
        case $n in 1) mv old-name new-name;; 2) echo old-name >uses;; 3) echo secret >private;; esac;;
    check) [ ! -e uses ] || [ ! -e new-name ] || echo new-name >uses;;"#;
const CHECK: &str =
    "for t in tests/*.sh; do sh $t || exit 1; done; [ ! -e uses ] || [ -e $(cat uses) ]";

#[test]
#[ignore = "needs Gitea; see tests/real/install.sh"]
fn twenty_issues_reach_a_main_that_is_always_green() {
    let mut repo = Repo::new("", AGENT);
    repo.write("old-name", "");
    repo.write("tests/0.sh", "true");
    // Each renewal of a lease is a push, and those of a much shorter one would keep a small Gitea from all else.
    let settings = format!(
        "gates: [{{name: test, run: '{CHECK}'}}]\nquick: true\nland: {{when: approved, wait_for_checks: 0s}}\nintake: {{label: trellis}}\nwatch: {{poll: 2s, lease: 60s}}"
    );
    let gitea = Gitea::start(&mut repo, &settings);
    let call = |user, method, path: &str, body| {
        gitea.call(user, method, &format!("/repos/me/app{path}"), body)
    };
    call(
        "me",
        "PUT",
        "/collaborators/colleague",
        json!({"permission": "write"}),
    );
    call(
        "me",
        "POST",
        "/branch_protections",
        json!({"rule_name": "main", "enable_push": false, "required_approvals": 1}),
    );
    let label = call(
        "me",
        "POST",
        "/labels",
        json!({"name": "trellis", "color": "#00aa00"}),
    )["id"]
        .clone();
    for number in 1..=20 {
        call(
            "stranger",
            "POST",
            "/issues",
            json!({"title": format!("Wish {number}"), "body": "Please."}),
        );
        call(
            "me",
            "POST",
            &format!("/issues/{number}/labels"),
            json!({"labels": [label]}),
        );
    }
    let ordinary = format!(
        "{}/me/app.git",
        gitea.url.replace("//", &format!("//colleague:{PASSWORD}@"))
    );
    repo.git(&format!(
        "clone -q {ordinary} ../one && git clone -q {ordinary} ../two"
    ));
    repo.set_env("GITEA_TOKEN", &gitea.ordinary_token);
    repo.run("-C ../one doctor")
        .exits(0)
        .says("the token works");

    let mut one = repo.spawn("-C ../one watch");
    let _two = repo.spawn("-C ../two watch");
    let pulls = || {
        call("me", "GET", "/pulls?state=all&limit=50", Value::Null)
            .as_array()
            .unwrap()
            .clone()
    };
    let report = || println!("{}", repo.read("../stdout"));
    patiently(&report, || pulls().len() == 20);

    repo.git("fetch -q && git switch -q trellis/issue-3 && git rm -q private && git commit -q --amend --no-edit && git push -qf");
    let approved = std::cell::RefCell::new(std::collections::HashSet::new());
    let approve_and_count_merged = || {
        let pulls = pulls();
        for pull in pulls.iter().filter(|pull| pull["state"] == "open") {
            let head = &pull["head"]["sha"];
            if approved.borrow_mut().insert(head.to_string()) {
                let path = format!("/repos/me/app/pulls/{}/reviews", pull["number"]);
                let _may_be_merged_by_now = gitea.try_call(
                    "me",
                    "POST",
                    &path,
                    json!({"event": "APPROVED", "commit_id": head}),
                );
            }
        }
        pulls.iter().filter(|pull| pull["merged"] == true).count()
    };
    patiently(&report, || approve_and_count_merged() >= 10);
    one.signal("KILL");
    one.wait();
    patiently(&report, || approve_and_count_merged() == 20);

    assert_eq!(pulls().len(), 20);
    assert_eq!(
        repo.sh("sort -n $OUT/implemented | xargs"),
        repo.sh("seq 20 | xargs")
    );
    eventually("the issues to close", || {
        call("me", "GET", "/issues?state=open&type=issues", Value::Null) == json!([])
    });
    repo.git("fetch -q");
    for commit in repo
        .git("rev-list --first-parent origin/main --not main")
        .lines()
    {
        repo.sh(&format!("git checkout -q {commit} && {{ {CHECK}; }}"));
    }
    assert_eq!(repo.git("show origin/main:uses"), "new-name");
    assert_eq!(repo.git("log origin/main --format=%h -- private"), "");
}

/// As `eventually`, for what takes minutes on a slow machine.
fn patiently(report: &dyn Fn(), holds: impl Fn() -> bool) {
    let started = std::time::Instant::now();
    while !holds() {
        if started.elapsed().as_secs() > 900 {
            report();
            panic!("gave up waiting");
        }
        std::thread::sleep(std::time::Duration::from_secs(2));
    }
}
