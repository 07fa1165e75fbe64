//! Reviewing a task on the page, in a real browser.

use serde_json::json;

use crate::browser::ENTER;
use crate::page::{go, open};
use crate::support::cases::{with_script_tests, with_slipped_hunk};
use crate::support::*;

const TAB: &str = "\u{e004}";
const ESCAPE: &str = "\u{e00c}";

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn a_slipped_hunk_is_on_the_first_screen_and_the_files_are_one_key_away() {
    let repo = with_slipped_hunk();
    repo.reconcile().exits(0);
    let (browser, _server) = open(&repo, "ui");
    go(&browser, &format!("task/{TASK}"));
    // The entry quotes the line before the diff has come.
    browser.shows("@@");
    for (width, height) in [(1200, 800), (375, 667)] {
        browser.resize(width, height);
        browser.shows("owner = required");
        browser.photograph(&format!("slipped-{width}"));
        assert_eq!(browser.eval("document.querySelector('.line.removed').getBoundingClientRect().bottom <= innerHeight"), true);
        assert_eq!(browser.eval("document.documentElement.scrollWidth"), width);
    }
    browser.keys("f");
    browser.shows("tests/serves+1new");
    browser.photograph("files");
    browser.keys("f");
    browser.shows("What nobody asked for");
    browser.click("//button[starts-with(@aria-label, 'Accept: settings:2')]");
    eventually("the acceptance", || {
        repo.status()["entries"][0]["accepted"] == true
    });
    browser.press("Land");
    browser.shows("This is not proven");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn what_is_typed_and_the_readers_place_are_kept() {
    let repo = Repo::new(GATE, WORKS);
    repo.reconcile().exits(0);
    (0..40).for_each(|number| repo.add_task(&format!("t{number}"), json!({})));
    let (browser, server) = open(&repo, "ui");
    browser.shows("Not under way");
    browser.keys(&"j".repeat(30));
    let place = "[scrollY > 0, document.activeElement.href]";
    let before = browser.eval(place);
    assert_eq!(before[0], true);
    browser.keys(ENTER);
    browser.shows("← Inbox");
    browser.eval("history.back()");
    eventually("the place", || browser.eval(place) == before);
    go(&browser, "cost");
    browser.press("7 days");
    browser.eval("location.reload()");
    browser.shows("By day");

    go(&browser, &format!("task/{TASK}"));
    browser.shows("@@");
    browser.keys(&format!("j{ENTER}ON-A-LINE{ESCAPE}nHALF-A-WISH{ESCAPE}"));
    eventually("the draft", || {
        repo.try_sh("grep HALF-A-WISH .trellis/.runtime/drafts.json")
            .code
            == 0
    });
    drop(server);
    let (_server, address) = repo.serve("ui");
    browser.open(&format!("{address}#/task/{TASK}/runs"));
    browser.shows("Revise with 1 comment");
    browser.keys("n");
    eventually("the wish", || {
        browser.eval("document.querySelector('dialog textarea').value") == "HALF-A-WISH"
    });
}

#[test]
#[ignore = "needs Chromium and Gitea; see tests/real/install.sh"]
fn land_all_merges_each_pull_request() {
    let mut repo = Repo::new("", "implement) echo good >value; touch $TRELLIS_TASK;;");
    let gitea = crate::gitea::Gitea::start(&mut repo, "");
    repo.configure(&format!(
        "{GATE}quick: true\nforge: {{kind: gitea}}\nland: {{wait_for_checks: 0s}}"
    ));
    repo.add_task("other", json!({}));
    repo.commit();
    repo.git("push -q origin main");
    repo.sh("for task in greet other; do trellis reconcile $task && trellis approve $task; done");
    let (browser, _server) = open(&repo, "ui");
    browser.press("Land all");
    browser.confirm();
    browser.shows("Merged 2");
    assert_eq!(
        [0, 1].map(|index| gitea.pulls()[index]["merged"].clone()),
        [true, true]
    );
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn on_a_phone_and_by_keyboard_a_criterion_opens_its_test_and_a_manual_one_is_settled() {
    let repo = with_script_tests(
        "",
        r#""implement "*) build store 1; echo 'MANUAL 2: by eye'; echo 'MANUAL 3: by ear'; printf '1. a\n```\nb\n```\n2. MY-WORD\n';;"#,
    );
    repo.reconcile().exits(0);
    let (browser, _server) = open(&repo, "ui");
    browser.resize(375, 800);
    go(&browser, &format!("task/{TASK}"));
    browser.shows("@@");
    let text = browser.text();
    let places = [
        "Not proven",
        "Criteria: 1 of 3",
        "@@",
        "The agents' word",
        "MY-WORD",
    ]
    .map(|words| text.find(words).unwrap());
    assert!(places.is_sorted(), "{text}");
    let tab_to = |label: &str| {
        eventually(label, || {
            browser.keys(TAB);
            browser.eval("document.activeElement.textContent") == label
        });
        browser.keys(ENTER);
    };
    tab_to("has-store");
    browser.shows("tests/has-store:1\ngrep good store");
    browser.photograph("review-phone");
    repo.run("approve greet --criterion 1").exits(0);
    browser.shows("approved");
    tab_to("I have checked this");
    browser.shows("2 of 3 settled");
    repo.run("approve greet --criterion 4").exits(2);
    repo.run("approve greet --criterion 3").exits(0);
    browser.shows("3 of 3 settled");
    assert_eq!(browser.eval("document.documentElement.scrollWidth"), 375);
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn land_and_comments_are_bound_to_what_is_on_the_screen() {
    let repo = Repo::new(
        &format!("{GATE}quick: true"),
        "implement) [ -e once ] && printf 'first\\ngood\\n' >value || printf 'good\\ngone\\n' >value; touch once;;",
    );
    repo.reconcile().exits(0);
    let (browser, _server) = open(&repo, "ui");
    go(&browser, &format!("task/{TASK}"));
    browser.shows("gone");
    browser.keys(&format!("jj{ENTER}STAYS"));
    browser.click("//button[@aria-label='Comment on line 2']");
    browser.keys("GOES");
    repo.run("revise greet -m More").exits(0);
    browser.shows("has changed since this was shown");
    browser.press("Land");
    browser.confirm();
    browser.shows("review it again");
    assert_eq!(repo.git("show main:value"), "bad");
    browser.click("//dialog//button[.='Cancel']");

    browser.press("Show the new version");
    browser.shows("Outdated comments");
    let comments = "[...document.querySelectorAll('.comment textarea')].map((it) => it.ariaLabel.slice(-1) + it.value).join()";
    eventually("both comments", || browser.eval(comments) == "2GOES,2STAYS");
    browser.press("Discard");
    browser.shows("Discard “Greet”?");
    go(&browser, "");
    eventually("the dialog to close", || {
        browser.eval("document.querySelector('dialog')").is_null()
    });
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn all_of_a_change_can_be_read() {
    let work = "implement) echo good >value; mv long moved; echo more >>moved; printf 'a\\r\\n' >ends; ln -s value link; printf '%05000d TAIL\\n' 1 >wide;;";
    let repo = Repo::new(&format!("{GATE}quick: true"), work);
    repo.sh("seq 400 >long; echo a >ends");
    repo.commit();
    repo.reconcile().exits(0);
    let (browser, _server) = open(&repo, "ui");
    browser.resize(1200, 4000);
    go(&browser, &format!("task/{TASK}"));
    for words in ["long → moved+1renamed", "a␍", "A symbolic link", "1 TAIL"] {
        browser.shows(words);
    }
    lacks(&browser.text(), "200\n");
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn while_an_agent_prints_the_elements_stay_and_a_flood_is_marked() {
    let repo = Repo::new(
        GATE,
        "implement) seq 3000; until [ -e $OUT/go ]; do date +tick%N; sleep 0.05; done;;",
    );
    repo.run("task start greet").exits(0);
    let (browser, _server) = open(&repo, "watch --ui");
    browser.shows("tick");
    browser.eval("(window.row = document.querySelector('.row'), window.words = row.textContent)");
    eventually("more output", || {
        browser.eval("document.querySelector('.row').textContent !== words") == true
    });
    assert_eq!(browser.eval("row.isConnected"), true);
    go(&browser, &format!("task/{TASK}"));
    browser.shows("An agent is at work");
    go(&browser, &format!("task/{TASK}/runs"));
    browser.shows("raw output");
    browser.press("Suspend");
    browser.shows("interrupted");
    assert!(repo.status()["runs"][0]["seconds"].as_f64().unwrap() > 0.0);
    browser.press("Revise");
    browser.write("//dialog//textarea", "Later");
    browser.confirm();
    browser.shows("once the task is resumed");
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn the_inbox_keeps_its_place_works_in_many_tabs_and_lands_all() {
    let repo = Repo::new(
        &format!("{GATE}quick: true"),
        "implement) echo good >value; touch $TRELLIS_TASK;;",
    );
    repo.add_task("other", json!({"title": "Other"}));
    repo.reconcile().exits(0);
    repo.run("reconcile other").exits(0);
    repo.sh("trellis approve greet && trellis approve other");
    let (browser, _server) = open(&repo, "ui");
    browser.shows("Other");
    browser.keys("/oth");
    browser.eval("location.reload()");
    eventually("the search", || {
        browser.eval(
            "[document.querySelector('input')?.value, document.querySelectorAll('.row').length]",
        ) == json!(["oth", 1])
    });
    browser.eval("[...Array(7)].map(() => window.open(location.href)).length");
    go(&browser, "");
    browser.press("Land all");
    browser.confirm();
    eventually("both landings", || {
        repo.try_sh(&format!("git show main:other main:{TASK}"))
            .code
            == 0
    });
    repo.configure("gatse: []");
    browser.shows("unknown key `gatse`");
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn a_split_is_approved_and_an_attempt_is_picked() {
    let repo = with_script_tests(
        "race: [one, two]",
        r#""implement one") build store 1;; "implement two") build store 1; echo two >by;;"#,
    );
    let script = format!("{{command: [{}/agent.sh]}}", repo.out.display());
    repo.write(
        ".trellis/reconcile.yaml",
        repo.read(".trellis/reconcile.yaml").replace(
            "agents: {",
            &format!("agents: {{one: {script}, two: {script}, "),
        ),
    );
    repo.commit();
    repo.reconcile().exits(0);
    repo.add_task("big", json!({"title": "Big"}));
    repo.write(".trellis/tasks/big/parts.yaml", "# Proposed by the plan; `trellis approve` accepts it.\n- {slug: store, requirement: Keep it.}\n");
    let (browser, _server) = open(&repo, "ui");
    go(&browser, &format!("task/{TASK}"));
    browser.shows("It changes 2 lines, against 3 for two");
    browser.photograph("race");
    browser.press("Pick two");
    browser.confirm();
    eventually("the other attempt", || {
        repo.try_sh(&format!("git show {BRANCH}:by")).code == 0
    });

    go(&browser, "task/big");
    browser.shows("The proposed parts");
    browser.press("Approve");
    browser.confirm();
    eventually("the whole", || {
        repo.run("status big --json").json()["state"] == "Converged"
    });
    browser.shows("landed");
    browser.photograph("parts");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn tests_are_approved_and_a_dispute_is_ruled_either_way() {
    for (ruling, told) in [
        ("The test is wrong", "You are right"),
        ("The test stands", "IT-STANDS"),
    ] {
        let repo = with_script_tests(
            "tests_first: true\nphases: {test: {approval: true}}",
            r#""test "*) echo 'grep good store' >tests/has-store; echo 'COVERS 1: has-store';;
            "implement "*) if grep -q 'The person who runs this task' $OUT/last-$me; then echo good >store; else echo 'DISPUTE 1: MY-DOUBT'; fi;;"#,
        );
        repo.reconcile().exits(3);
        let (browser, _server) = open(&repo, "ui");
        go(&browser, &format!("task/{TASK}"));
        browser.shows("grep good store");
        browser.press("Approve");
        browser.confirm();
        browser.shows("MY-DOUBT");
        lacks(&browser.text(), "without the change");
        browser.photograph("dispute");
        browser.press(ruling);
        if ruling == "The test stands" {
            browser.write("//dialog//textarea", told);
        }
        browser.confirm();
        eventually("the code", || {
            repo.try_sh(&format!("git show {BRANCH}:store")).code == 0
        });
        has(&repo.read(&format!("../last-{TASK}")), told);
        assert_eq!(browser.errors(), [""; 0]);
    }
}

#[test]
#[ignore = "needs Chromium and Gitea; see tests/real/install.sh"]
fn a_pull_request_is_reviewed_and_landed_from_the_page() {
    let mut repo = with_script_tests("", r#""implement "*) build store 1; echo MY-WORD;;"#);
    let gates = repo.read(".trellis/reconcile.yaml");
    let gitea = crate::gitea::Gitea::start(&mut repo, "");
    repo.write(
        ".trellis/reconcile.yaml",
        format!("{gates}\nforge: {{kind: gitea}}\nland: {{wait_for_checks: 0s}}"),
    );
    repo.commit();
    repo.git("push -q origin main");
    repo.reconcile().exits(0);
    let body = gitea.pulls()[0]["body"].as_str().unwrap().to_owned();
    let places = ["## Not proven", "## Criteria", "## Proof", "MY-WORD"]
        .map(|words| body.find(words).expect(&body));
    assert!(places.is_sorted(), "{body}");

    let (browser, _server) = open(&repo, "ui");
    go(&browser, &format!("task/{TASK}"));
    browser.shows("#1");
    let link = browser.eval("document.querySelector('a[href*=pulls]').href");
    assert_eq!(link, format!("{}/me/app/pulls/1", gitea.url));
    browser.press("Land");
    browser.confirm();
    browser.shows("Merged");
    assert_eq!(gitea.pulls()[0]["merged"], true);
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium and pytest; see tests/real/install.sh"]
fn the_diff_marks_unrun_lines_and_survivors() {
    let repo = crate::runners::project(&[
        ("lib.py", "def cap(n):\n    return n\n"),
        ("test_old.py", "def test_old(): pass\n"),
    ]);
    repo.configure("gates: [{name: test, run: pytest}]\nquick: true");
    repo.write(
        "../new/lib.py",
        "def cap(n):\n    if n > 9:\n        return 9\n    if n < 0:\n        n = -n\n        return cap(n)\n    return n\n",
    );
    repo.write(
        "../new/test_cap.py",
        "from lib import cap\ndef test_cap(): assert [cap(20), cap(1)] == [9, 1]\n",
    );
    repo.agent("implement) cp -r $OUT/new/. .;;");
    repo.commit();
    repo.reconcile().exits(0);
    let (browser, _server) = open(&repo, "ui");
    browser.resize(1200, 1200);
    go(&browser, &format!("task/{TASK}"));
    browser.shows("return cap(n)");
    browser.photograph("unrun");
    let marked =
        "[...document.querySelectorAll('.loose button')].map((it) => it.textContent).join()";
    assert_eq!(browser.eval(marked), "2,4,5,6");
    browser.shows("or the 1 line after it");
    assert_eq!(browser.errors(), [""; 0]);
}
