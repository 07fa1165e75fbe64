//! Agents that race.

use serde_json::{Value, json};

use crate::support::cases::with_script_tests;
use crate::support::*;

/// The agents `one`, `two` and `three` all play the one script.
fn racing(config: &str, arms: &str) -> Repo {
    let repo = with_script_tests(config, arms);
    let script = format!("{{command: [{}/agent.sh]}}", repo.out.display());
    let agents = format!("agents: {{one: {script}, two: {script}, three: {script}, ");
    repo.write(
        ".trellis/reconcile.yaml",
        repo.read(".trellis/reconcile.yaml")
            .replace("agents: {", &agents),
    );
    repo.commit();
    repo
}

fn chosen(status: &Value) -> &Value {
    status["race"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["chosen"] == true)
        .unwrap()
}

#[test]
fn the_attempt_that_passes_more_of_all_tests_wins_and_a_person_may_pick_another() {
    let arms = r#""implement one") build store 1; echo one >by;;
"implement two") test ! -e by && build store 1; echo two >by; echo good >edge; echo 'grep good edge' >tests/edge;;
"implement three") echo false >tests/broken;;"#;
    let repo = racing("", arms);
    repo.run("reconcile greet --race one,two,three")
        .exits(0)
        .says("[x] two");
    let status = repo.status();
    assert_eq!(
        chosen(&status)["why"],
        "it passes 3 of the 3 tests of all attempts, against 2 for one"
    );
    assert_eq!(
        (&status["race"][2]["state"], &status["criteria"][0]["state"]),
        (&json!("Stalled"), &json!("met"))
    );
    assert_eq!(repo.git("branch --list '*--*'"), "");
    assert_eq!(
        (repo.commits(), repo.git(&format!("show {BRANCH}:by"))),
        (1, "two".to_owned())
    );
    has(
        &repo.git(&format!("log -1 {BRANCH}")),
        &format!("Task: {TASK}\n"),
    );
    repo.run("diff greet --attempt one").exits(0).says("+one");
    repo.run("report")
        .exits(0)
        .says("two converged on 1 of 1 task, won 1 race")
        .says("three converged on 0 of 1");

    repo.take("who");
    repo.run("pick greet three")
        .exits(2)
        .says("has not converged");
    repo.run("pick greet one")
        .exits(0)
        .says("a person picked it");
    assert_eq!(
        (repo.delivered().as_str(), repo.take("who").as_str()),
        ("by store tests/has-store", "")
    );
    repo.run("pick greet two").exits(0);
    repo.run("land greet").exits(0);
    assert_eq!(repo.git("show main:by main:edge"), "two\ngood");
    lacks(&repo.git("log -p main -- by"), "+one");
    repo.run("pick greet one").exits(2);
}

#[test]
fn with_tests_first_all_share_one_set_of_tests() {
    let arms = r#""test "*) echo 'grep good store' >tests/stored; echo 'COVERS 1: stored';;
"implement one") test -f tests/stored && printf 'good\nand more\n' >store;;
"implement two") test -f tests/stored && echo good >store;;"#;
    let repo = racing("tests_first: true\nrace: [one, two]", arms);
    repo.reconcile().exits(0);
    assert_eq!(repo.noted("who").split(' ').count(), 3);
    let status = repo.status();
    assert_eq!(
        (&chosen(&status)["agent"], &status["criteria"][0]["state"]),
        (&json!("two"), &json!("met"))
    );
    assert_eq!(repo.delivered(), "store tests/stored");
}

#[test]
fn a_race_that_nobody_finishes_stalls_and_is_retried_under_watch() {
    let repo = racing(
        "race: [one, two]",
        r#""implement two") grep -q HINT $OUT/last-two && build store 1;; "implement one") ;;"#,
    );
    repo.reconcile().exits(1).says("no attempt has converged");
    repo.run("land greet--one").never_says("Landed");
    repo.run("retry greet -m HINT").exits(0);
    repo.run("watch --once --all").exits(0);
    assert_eq!(
        chosen(&repo.status())["why"],
        "it is the only one that has converged"
    );
}

#[test]
fn a_watcher_that_never_polls_sees_a_race_through() {
    let repo = racing(
        "race: [one, two, three]\nwatch: {poll: 1h}",
        r#""implement "*) build store 1;;"#,
    );
    repo.run("task start greet").exits(0);
    let _watcher = repo.spawn("watch --all --jobs 4");
    eventually("the winner", || repo.status()["state"] == "Converged");
    repo.run("report")
        .never_says("Not under way")
        .never_says("greet--");
}

#[test]
fn one_budget_covers_all_attempts() {
    let repo = racing("race: [one, two]\nlimits: {parallel: 1, cost_usd: 1}", "");
    let result = json!({"type": "result", "subtype": "success", "is_error": false, "result": "Done", "session_id": "s", "total_cost_usd": 1.5});
    repo.script(
        "../bin/claude",
        &format!("cat >/dev/null; echo x >>$OUT/who; echo good >store; echo '{result}'"),
    );
    let agents = "agents: {one: {extends: claude}, two: {extends: claude}}\nagent: one";
    let config = repo.read(".trellis/reconcile.yaml");
    repo.configure(&format!(
        "{}\n{agents}",
        Vec::from_iter(config.lines().filter(|it| !it.starts_with("agent"))).join("\n")
    ));
    let status = repo.run("reconcile greet --json").json();
    assert_eq!(
        (repo.noted("who").as_str(), &status["usage"]["cost_usd"]),
        ("x", &json!(1.5)),
        "{status}"
    );
    has(status["race"][1]["why"].as_str().unwrap(), "Over budget");
}

#[test]
fn a_race_needs_two_agents_that_exist() {
    let repo = racing("", "");
    repo.run("run Tags --race one,one")
        .exits(2)
        .says("different agents");
    repo.run("run Tags --race one,for").exits(2).says("`for`");
    assert_eq!(repo.sh("ls .trellis/tasks"), TASK);
}
