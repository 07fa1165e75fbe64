//! A change is shown in the order of a reviewer's questions, and all that shows it tells one story.

use serde_json::{Value, json};

use crate::api::Api;
use crate::support::cases::{with_script_tests, with_slipped_hunk};
use crate::support::forge::MockForge;
use crate::support::*;

#[track_caller]
fn has_in_order(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| has(text, part));
    assert!(
        parts.iter().map(|part| text.find(part)).is_sorted(),
        "{parts:?}\n{text}"
    );
}

fn post(api: &Api, path: &str, body: Value) -> Value {
    api.call(&format!("POST /api/{path}"), body, 200)
}

#[test]
fn a_hunk_that_nobody_asked_for_comes_first_in_diff_and_in_the_pull_request() {
    let mut repo = with_slipped_hunk();
    let config = repo.read(".trellis/reconcile.yaml");
    let forge = MockForge::start(&mut repo, "github", config.split("agents:").next().unwrap());
    let ran = repo
        .reconcile()
        .exits(0)
        .says("settings -1")
        .never_says("[without ");
    assert_eq!(ran.stderr.matches("proving the change").count(), 1);
    repo.run("logs greet").says("[without ");
    let order = [
        "What nobody asked for",
        "-owner = required",
        "Not proven",
        "It is served",
        "+line 1 of 300",
        "The rest",
    ];
    let diff = repo.run("diff greet").exits(0).stdout;
    has_in_order(&diff, &order);
    assert!(
        diff.lines().take(15).any(|line| line.contains("-owner")),
        "{diff}"
    );
    has_in_order(
        &forge.body(),
        &[
            "What nobody asked for",
            "```diff\n@@ settings:2\n",
            "Not proven",
            "It is served",
            "The rest",
        ],
    );
}

#[test]
fn white_space_that_breaks_a_file_is_no_formatting() {
    let edits = r#"printf 'def f(n):\n    t = n\n        return t\n' >broken.py; printf 'def f(n):\n  t = n\n  return t\n' >tidy.py
printf '#!/bin/sh\r\ntrue\r\n' >deploy.sh; printf '#!/bin/python\r\nx = 1\r\n' >tool.py"#;
    let repo = with_script_tests(
        "mutation: report",
        &format!("\"implement \"*) build store 1; {edits};;"),
    );
    repo.sh(r"printf 'def f(n):\n    t = n\n    return t\n' | tee broken.py >tidy.py; printf '#!/bin/sh\ntrue\n' >deploy.sh; printf '#!/bin/python\nx = 1\n' >tool.py");
    repo.commit();
    let status = repo.run("reconcile greet --json").exits(0).json();
    let inert = status["hunks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|hunk| hunk["role"] == "inert");
    assert_eq!(
        Value::from_iter(inert.map(|hunk| hunk["file"].clone())),
        json!(["tests/has-store", "tidy.py"])
    );
}

#[test]
fn what_is_not_proven_is_the_same_everywhere_until_each_entry_is_accepted() {
    let repo = with_slipped_hunk();
    repo.reconcile().exits(0).says("Not all proven");
    let api = Api::start(&repo, "ui");
    let entries = repo.status()["entries"].as_array().unwrap().clone();
    let (report, status) = (repo.run("report").stdout, repo.run("status greet").stdout);
    has(&report, "Not all proven: settings:2: no test or gate needs");
    lacks(&report, "Nothing needs you");
    assert_eq!(
        api.get(&format!("tasks/{TASK}"))["unproven"],
        json!(entries)
    );
    let keys = Vec::from_iter(entries.iter().map(|entry| entry["key"].as_str().unwrap()));
    keys.iter().for_each(|key| has(&status, &key[..8]));

    repo.run("approve greet --accept 00000000").exits(2);
    repo.run(&format!("approve greet --accept {}", &keys[0][..8]))
        .exits(0)
        .says("accepted: settings:2");
    lacks(&repo.run("report").stdout, "settings:2");
    post(
        &api,
        &format!("tasks/{TASK}/accept"),
        json!({"keys": keys[1..]}),
    );
    eventually("it to be ready", || {
        repo.run("report").stdout.contains("Ready (1)")
    });
    repo.run("report").says("Nothing needs you");

    // An acceptance is for the code that was read.
    repo.in_worktree("echo 'admin = all' >>settings");
    eventually("its turn", || repo.reconcile().code == 0);
    repo.run(&format!("approve greet --accept {}", keys[0]))
        .exits(2);
    repo.run("land greet")
        .exits(0)
        .says("Not proven:")
        .says("settings:2");
}

#[test]
fn queued_jobs_can_be_withdrawn_outlast_a_restart_and_land_as_one_batch() {
    let gate = "verify: ['echo x >>$OUT/runs']\nquick: true\nmutation: off";
    let repo = Repo::new(
        gate,
        "implement) touch $TRELLIS_TASK; [ $TRELLIS_TASK != slow ] || { touch $OUT/busy; sleep 600; };;",
    );
    let mut trees = json!({});
    for task in ["a", "b", "c", "d"] {
        repo.add_task(task, json!({}));
        trees[task] = repo
            .run(&format!("reconcile {task} --json"))
            .exits(0)
            .json()["tree"]
            .clone();
    }
    repo.add_task("slow", json!({}));
    let mut api = Api::start(&repo, "ui --jobs 1");
    post(&api, "tasks/slow/run", json!({}));
    eventually("the slot to be taken", || repo.out.join("busy").exists());
    api.call("POST /api/land", json!({"tasks": {"a": trees["b"]}}), 400);
    post(&api, "land", json!({"tasks": trees}));
    let page = api.get("tasks/a");
    assert_eq!(
        (&page["row"]["label"], &page["actions"]),
        (&json!("Queued to land"), &json!(["withdraw", "suspend"]))
    );
    post(&api, "tasks/c/withdraw", json!({}));
    post(&api, "tasks/d/suspend", json!({}));
    api.server.signal("INT");
    api.server.wait();

    repo.take("runs");
    let api = Api::start(&repo, "ui --jobs 1");
    eventually("the landings", || {
        api.get("news?notice=0")["notices"]
            .as_array()
            .unwrap()
            .len()
            == 2
    });
    assert_eq!(
        ["a", "b", "c", "d"].map(|file| repo.exists(file)),
        [true, true, false, false]
    );
    assert_eq!(repo.take("runs"), "x");
}

#[test]
fn a_comment_follows_its_own_line_among_equal_ones_and_outlasts_a_restart() {
    let work = "implement) ! grep -q same value && printf 'good\\nsame\\nmiddle\\nsame\\n' >value || printf 'new\\nnewer\\ngood\\nsame\\nmiddle\\nsame\\n' >value;;";
    let repo = Repo::new(&format!("{GATE}quick: true"), work);
    repo.reconcile().exits(0);
    let api = Api::start(&repo, "ui");
    let change = api.get(&format!("tasks/{TASK}/diff"));
    let place = json!({"base": change["base"], "tree": change["tree"], "path": "value", "side": "new", "line": 4, "code": "same"});
    post(
        &api,
        "drafts",
        json!({"task": TASK, "name": "one", "text": "The second", "place": place}),
    );
    post(
        &api,
        "drafts",
        json!({"name": "create", "text": "Half a wish"}),
    );
    drop(api);
    repo.run("revise greet -m More").exits(0);
    let api = Api::start(&repo, "ui");
    assert_eq!(api.get("drafts")["drafts"][0]["text"], "Half a wish");
    let drafts = || api.get(&format!("tasks/{TASK}/drafts"))["drafts"].clone();
    assert_eq!(drafts()[0]["place"]["line"], 6);
    post(
        &api,
        &format!("tasks/{TASK}/revise"),
        json!({"message": "Go", "drafts": ["one"]}),
    );
    assert_eq!(drafts(), json!([]));
}

#[test]
fn an_answer_is_only_for_the_question_that_was_shown() {
    let repo = Repo::new(
        GATE,
        "implement) echo x >>$OUT/asked; echo \"BLOCKED: question $(grep -c x $OUT/asked)?\";;",
    );
    repo.reconcile().exits(1);
    let api = Api::start(&repo, "ui");
    let shown = api.get(&format!("tasks/{TASK}"))["shown"].clone();
    repo.run("retry greet -m Yes").exits(0);
    repo.reconcile().exits(1).says("question 2");
    api.call(
        &format!("POST /api/tasks/{TASK}/retry"),
        json!({"hint": "No", "shown": shown}),
        400,
    );
}

#[test]
fn a_task_whose_part_was_discarded_needs_a_person_and_the_graph_has_the_parts_order() {
    let repo = with_script_tests(
        "",
        r#""implement store") build store 1;; "implement api") echo 'BLOCKED: how?';;"#,
    );
    repo.write_task(
        "parts.yaml",
        "- {slug: store, criteria: [1]}\n- {slug: api, criteria: [2], needs: [store]}\n",
    );
    repo.reconcile();
    repo.run(&format!("discard {TASK}--api")).exits(0);
    repo.run("report")
        .says("Lacks a part")
        .says(&format!("trellis discard {TASK}--api --restart"));
    let rows = Api::start(&repo, "ui").get("tasks")["tasks"]
        .as_array()
        .unwrap()
        .clone();
    let api = rows
        .iter()
        .find(|row| row["task"] == format!("{TASK}--api"))
        .unwrap();
    assert_eq!(api["depends_on"], json!([format!("{TASK}--store")]));
    assert_eq!(
        rows.iter().filter(|row| row["is_counted"] == true).count(),
        1
    );
}
