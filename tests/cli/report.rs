//! `trellis report`, and the day's budget.

use serde_json::{Value, json};

use crate::support::*;
use crate::watch::{QUICK, await_line, started};

/// Its agent is a script that speaks as Claude Code does, and reports two dollars for each run.
fn project(config: &str) -> Repo {
    let repo = Repo::new(
        &format!(
            "gates: [{{name: t, run: '! test -e broken'}}]\nquick: true\nagent: claude\n{config}"
        ),
        "",
    );
    repo.script(
        "../bin/claude",
        r#"echo $TRELLIS_TASK >>$OUT/calls; echo x >$TRELLIS_TASK; words=Done
        case $TRELLIS_TASK in *asks*) words='BLOCKED: which <b>database</b>?';; esac
        echo '{"type":"result","num_turns":1,"result":"'$words'","total_cost_usd":2,"usage":{"input_tokens":10}}'"#,
    );
    repo
}

fn names(report: &Value, group: &str) -> Vec<String> {
    let tasks = report[group].as_array().unwrap().iter();
    tasks
        .map(|status| status["task"].as_str().unwrap().to_owned())
        .collect()
}

/// Makes all that was spent so far a day older.
fn age_the_ledger(repo: &Repo) {
    let old = jiff::Timestamp::now() - jiff::SignedDuration::from_hours(24);
    repo.sh(&format!(r#"sed -i.old 's/"at":"[^"]*"/"at":"{old}"/' .trellis/.runtime/ledger/agents/*; rm .trellis/.runtime/ledger/agents/*.old"#));
}

#[test]
fn it_sorts_a_night_and_an_archived_task_keeps_its_figures() {
    let repo = project("");
    for (name, settings) in [
        ("asks", ""),
        ("good", ""),
        ("landed", ""),
        ("later", "depends_on: [asks]"),
    ] {
        started(&repo, name, settings);
    }
    repo.run("watch --once")
        .exits(3)
        .says("Needs you (3)")
        .says("$6.00, 3 agent calls");
    repo.run("approve good").exits(0);
    repo.run("land landed").exits(0);
    repo.run("clean").exits(0).says("archive");

    let report = repo.run("report --json").exits(0).json();
    let groups = ["needs_you", "ready", "merged", "running", "waiting"]
        .map(|group| names(&report, group).join(" "));
    assert_eq!(groups, ["asks", "good", "landed", "", "later"]);
    assert_eq!(report["merged"][0]["usage"]["cost_usd"], 2.0);
    assert_eq!(
        (
            &report["usage"]["cost_usd"],
            &report["usage"]["agent_calls"]
        ),
        (&json!(6.0), &json!(3))
    );
    assert!(report["usage"]["gate_minutes"].as_f64().unwrap() > 0.0);
    repo.run("report")
        .exits(0)
        .says("trellis retry asks -m '…'  # Needs an answer: the agent says: which");
    repo.run("report --markdown")
        .exits(0)
        .says("## Merged (1)")
        .says("`the agent says: which <b>database</b>?`");

    let lately = repo.run("report --since 1ns --json").exits(0).json();
    assert_eq!(
        (
            names(&lately, "merged").len(),
            names(&lately, "needs_you").len()
        ),
        (0, 1)
    );
    assert_eq!(lately["usage"]["agent_calls"], 0);
    repo.run("report --since yesterday")
        .exits(2)
        .says("12h or 7d");
    repo.run("report --since 99999y").exits(0);
}

#[test]
fn it_names_every_started_task_that_will_not_move_by_itself() {
    let repo = project("");
    started(&repo, "asks", "");
    started(&repo, "good", "");
    started(&repo, "after-asks", "depends_on: [asks]");
    started(&repo, "after-good", "depends_on: [good]");
    repo.run("watch --once").says("trellis diff good");
    repo.run("approve good").exits(0);
    repo.run("report").says("Ready (1)  # trellis land --all");
    repo.calls();
    for command in ["retry", "revise"] {
        repo.run(&format!("{command} asks -m …"))
            .exits(2)
            .says("your own words");
    }
    assert_eq!(repo.calls(), "");
    repo.run("land good").exits(0);
    repo.run("discard asks");
    repo.run("report")
        .says("trellis discard asks --restart  # Cannot start: asks was discarded")
        .says("Waiting (1)  # if no watcher runs: trellis watch --once")
        .says("after-good: ready to go on");
}

#[test]
fn a_long_question_is_shown_whole_where_there_is_room() {
    let question = format!("{}or neither?", "this database, ".repeat(12));
    let repo = Repo::new(GATE, &format!("implement) echo 'BLOCKED: {question}';;"));
    repo.reconcile().exits(1);
    let report = repo.run("report").exits(0).says("neither?").stdout;
    let reasons = report.lines().filter(|line| line.contains("database"));
    assert_eq!(
        reasons.filter(|line| line.trim().starts_with("# ")).count(),
        2,
        "{report}"
    );
}

#[test]
fn thirty_tasks_take_a_line_each_at_most() {
    let repo = project("");
    for number in 0..30 {
        let settings = if number % 2 == 0 {
            "suspend: true"
        } else {
            "limits: {iterations: many}"
        };
        started(
            &repo,
            &format!("12-01-a-name-of-the-usual-length-{number}"),
            settings,
        );
    }
    let report = repo.run("report").exits(0).stdout;
    assert_eq!(report.lines().count(), 33, "{report}");
    assert!(report.lines().all(|line| line.chars().count() <= 120));
}

#[test]
fn the_days_budget_holds_all_tasks_across_restarts_and_they_go_on_by_themselves() {
    let repo = project(&format!("{QUICK}limits: {{daily_usd: 4}}"));
    for name in ["a", "b", "c"] {
        started(&repo, name, "");
    }
    repo.run("watch --once --jobs 1")
        .exits(3)
        .says("c: Daily budget spent");
    assert_eq!(repo.calls(), "a b");
    // What was spent stays spent when its task is gone.
    repo.sh("rm -r .trellis/tasks/a .trellis/.runtime/reconcile/a");
    repo.run("reconcile c").exits(3).says("$4.00 in 24 hours");
    repo.run("research Why").exits(3);
    assert_eq!(
        repo.run("status c --json").json()["phases"][0]["attempts"],
        0
    );

    let _watcher = repo.spawn("watch");
    await_line(&repo, "c: Daily budget");
    assert_eq!(repo.calls(), "");
    age_the_ledger(&repo);
    await_line(&repo, "c: Gates pass");

    started(&repo, "d", "limits: {daily_usd: null}");
    repo.run("validate d")
        .exits(2)
        .says("for all tasks together");
}
