//! The page of `trellis ui` in a real browser. Each action is checked by its effect in git.

use serde_json::json;

use crate::browser::{Browser, ENTER};
use crate::support::*;

/// Returns the server too, which ends when it is dropped.
pub fn open(repo: &Repo, command: &str) -> (Browser, Background) {
    let (server, address) = repo.serve(command);
    let browser = Browser::start(repo);
    browser.open(&address);
    (browser, server)
}

pub fn go(browser: &Browser, place: &str) {
    browser.eval(&format!("location.hash = '#/{place}'"));
}

fn delivered(repo: &Repo, path: &str) -> String {
    repo.try_sh(&format!("git show {BRANCH}:{path}")).stdout
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn a_task_is_created_revised_on_a_line_and_landed_by_keyboard_and_mouse() {
    let arms = "implement) echo good >value; ! grep -q 'Say please' $OUT/prompt-implement || echo please >>value;;";
    let repo = Repo::new(GATE, arms);
    repo.sh(&format!("rm -r {TASK_DIR}"));
    repo.commit();
    let (browser, _server) = open(&repo, "ui");
    browser.shows("No tasks yet");
    browser.photograph("empty");
    browser.keys("n");
    browser.keys("Be good");
    browser.photograph("create");
    browser.confirm();
    browser.shows("Not all proven");
    let branch = repo.git("branch --list 'trellis/*' --format='%(refname)'");
    assert_eq!(repo.git(&format!("show {branch}:value")), "good");

    browser.click("//a[.='Review']");
    browser.shows("@@");
    browser.keys(&format!("jj{ENTER}Say please"));
    browser.photograph("comment");
    browser.press("Revise with 1 comment");
    browser.confirm();
    eventually("the revision", || {
        repo.git(&format!("show {branch}:value")) == "good\nplease"
    });
    has(&repo.prompt("implement"), "Say please\n");
    has(&repo.prompt("implement"), "(on value:1)");

    browser.press("Review to land");
    browser.shows("please");
    browser.press("Land");
    browser.confirm();
    browser.shows("Merged");
    assert_eq!(repo.git("show main:value"), "good\nplease");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn only_the_tree_that_is_shown_is_approved() {
    let repo = Repo::new(
        &format!("{GATE}phases: {{create-pr: {{approval: true}}}}"),
        WORKS,
    );
    repo.reconcile().exits(3);
    let (browser, _server) = open(&repo, "ui");
    browser.shows("1 task needs you");
    browser.keys(&format!("j{ENTER}"));
    browser.shows("@@");

    repo.in_worktree("echo SNEAKED >>value");
    repo.reconcile().exits(3);
    browser.shows("has changed since this was shown");
    browser.press("Approve");
    browser.confirm();
    browser.shows("review it again");
    browser.photograph("refused");
    lacks(&browser.text(), "SNEAKED");
    assert_eq!(
        (repo.commits(), &repo.status()["reason"]),
        (0, &json!("Approval"))
    );

    browser.click("//dialog//button[.='Cancel']");
    browser.press("Show the new version");
    browser.shows("SNEAKED");
    browser.press("Approve");
    browser.confirm();
    eventually("the commit", || {
        delivered(&repo, "value") == "good\nSNEAKED\n"
    });
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn under_watch_a_task_is_retried_suspended_resumed_and_discarded() {
    let arms = "implement) grep -q USE-SQLITE $OUT/prompt-implement || { echo 'BLOCKED: which database?'; exit; }
        echo LIVE-WORDS; while [ ! -e $OUT/go ]; do sleep 0.1; done; echo good >value;;";
    let repo = Repo::new(GATE, arms);
    repo.run("task start greet").exits(0);
    let (browser, _server) = open(&repo, "watch --ui");
    browser.shows("which database?");
    go(&browser, &format!("task/{TASK}/runs"));
    browser.press("Answer");
    has(
        browser
            .eval("document.querySelector('dialog').innerText")
            .as_str()
            .unwrap(),
        "Which database?",
    );
    browser.write("//dialog//textarea", "USE-SQLITE");
    browser.confirm();
    browser.shows("LIVE-WORDS");
    browser.click("//summary[.='Prompt']");
    browser.shows("PRD-TEXT");

    browser.press("Suspend");
    browser.shows("Suspended");
    assert_eq!(
        (repo.commits(), &repo.status()["reason"]),
        (0, &json!("Suspended"))
    );
    repo.write("../go", "");
    browser.press("Resume");
    eventually("the commit", || delivered(&repo, "value") == "good\n");

    browser.shows("Not all proven");
    let worktree = repo.worktree();
    browser.press("Discard");
    browser.confirm();
    browser.shows("Begin again");
    assert!(!repo.exists(&worktree));
    let kept = repo.git("for-each-ref --format='%(refname)' refs/trellis/ | grep discarded");
    assert_eq!(repo.git(&format!("show {kept}:value")), "good");
    assert_eq!(browser.errors(), [""; 0]);
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn whatever_a_task_says_stays_text_and_another_origin_gets_nowhere() {
    let markup = "<img src=x onerror=window.hit=1><script>window.hit=1</script>";
    let repo = Repo::new(
        GATE,
        &format!("implement) echo good >value; echo '{markup}' | tee '<b>.html';;"),
    );
    repo.add_task(TASK, json!({"title": markup}));
    repo.write_task("prd.md", format!("{markup}\n\n[link](javascript:window.hit=1) ![picture](http://127.0.0.1:1/x) **strong**"));
    repo.reconcile().exits(0);
    let (browser, server) = open(&repo, "ui");
    for place in [
        "",
        "task/01-01-greet",
        "task/01-01-greet/diff",
        "task/01-01-greet/runs",
    ] {
        go(&browser, place);
        let times = if place.is_empty() { 1 } else { 2 };
        eventually(place, || browser.text().matches(markup).count() >= times);
        let planted = "document.querySelectorAll('main img, main script, main b, a[href^=javascript]').length";
        assert_eq!(
            browser.eval(&format!("[{planted}, window.hit]")),
            json!([0, null])
        );
    }
    assert_eq!(browser.errors(), [""; 0]);
    let inline =
        "(() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } })()";
    assert_eq!(browser.eval(inline), "TypeError");

    // A page on another port is another origin, even if it has got hold of the token.
    let address = browser
        .eval("location.origin + location.search")
        .as_str()
        .unwrap()
        .to_owned();
    let (origin, query) = address.split_once('?').unwrap();
    let other = Repo::new(GATE, "");
    other.add_task("x", json!({}));
    let _watcher = other.spawn("watch --listen 127.0.0.1:0");
    eventually("the other site", || {
        other.noted("stdout").contains("/metrics")
    });
    browser.open(
        other
            .noted("stdout")
            .split_whitespace()
            .find(|word| word.starts_with("http"))
            .unwrap(),
    );
    let forged = format!(
        "fetch('{origin}/api/tasks/{TASK}/discard?{query}', {{method: 'POST', mode: 'no-cors'}}).then(() => 1, () => 1)"
    );
    browser.eval(&forged);
    assert_eq!(repo.status()["state"], "Converged");
    browser.open(origin);
    browser.shows("Refused");

    browser.open(&format!("{origin}/?{query}#/task/nothing"));
    browser.shows("There is no task nothing");
    browser.photograph("error");
    go(&browser, "");
    browser.shows("1 task needs you");
    drop(server);
    browser.shows("Disconnected");
    browser.photograph("disconnected");
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn a_thousand_tasks_a_long_diff_and_a_large_log_are_drawn_in_parts() {
    let work = "implement) echo good >value; seq -f 'number_%g = 1' 20000 >long.py; seq -f '%0100g' 170000; echo LAST-WORDS;;";
    let repo = Repo::new(&format!("{GATE}quick: true"), work);
    repo.reconcile().exits(0);
    for number in 0..1000 {
        repo.add_task(
            &format!("t{number}"),
            json!({"title": format!("Wish {number}.")}),
        );
    }
    let (browser, _server) = open(&repo, "ui");
    let is_small = || {
        assert!(
            browser
                .eval("document.querySelectorAll('*').length")
                .as_u64()
                .unwrap()
                < 15_000
        )
    };
    browser.shows("950 hidden");
    is_small();
    browser.keys("/wish 987.");
    browser.shows("Wish 987.");
    assert_eq!(browser.eval("document.querySelectorAll('.row').length"), 1);
    browser.keys("x");
    browser.shows("Nothing matches");

    go(&browser, &format!("task/{TASK}/diff"));
    browser.shows("number_1 = 1");
    assert_ne!(
        browser.eval("document.querySelectorAll('.token-constant').length"),
        0
    );
    browser.eval("document.querySelector('.page:last-child').scrollIntoView(false)");
    browser.shows("number_20000 = 1");
    is_small();

    go(&browser, &format!("task/{TASK}/runs"));
    browser.click("//summary[.='Raw output']");
    browser.shows("of 16,");
    assert!(browser.text().len() < 1 << 20);
    browser.press("Start");
    browser.shows("0 to 128 of");
}

#[test]
#[ignore = "needs Chromium; see tests/real/install.sh"]
fn every_screen_of_the_demo_fits_a_desk_and_a_phone_in_light_and_dark() {
    let repo = Repo::bare();
    let (browser, _server) = open(&repo, "demo --ui");
    let screens = [
        ("inbox", "", "Ready 1"),
        ("pictures", "task/red-badge", "After: is-red-when-overdrawn"),
        ("graph", "graph", "Print a total"),
        ("cost", "cost", "By hour"),
        (
            "proof",
            "task/last-row",
            "counts-a-last-row-with-no-newline",
        ),
        ("stalled", "task/convert-currency", "exchange rates"),
        ("diff", "task/show-cents/diff", "12.00\n"),
        ("lesson", "task/count-quantities", "forbids"),
        ("review", "task/allow-refunds", "1 of 1 settled"),
        ("runs", "task/last-row/runs", "2. check"),
        ("live", "task/long-ledgers/runs", "Timing a ledger"),
    ];
    let mut backgrounds = Vec::new();
    for (width, scheme) in [
        (1200, "light"),
        (375, "dark"),
        (375, "light"),
        (1200, "dark"),
    ] {
        browser.resize(width, 860);
        browser.prefer(scheme);
        for (name, place, words) in screens {
            go(&browser, place);
            browser.shows(words);
            assert_eq!(
                browser.eval("document.documentElement.scrollWidth"),
                width,
                "{name}"
            );
            browser.photograph(&format!("{name}-{width}-{scheme}"));
        }
        backgrounds.push(browser.eval("getComputedStyle(document.body).backgroundColor"));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);
    go(&browser, "task/show-cents/diff");
    browser.shows("protected");
    assert_eq!(
        browser.eval("document.querySelectorAll('.awaited .added')[1].textContent"),
        "+12.00\n"
    );
    assert_eq!(browser.errors(), [""; 0]);
}
