//! What real hosts send to the model once `trellis init` has set them up.

use serde_json::{Value, json};

use crate::model::Model;
use crate::support::*;

/// Starts the task from the conversation's own shell. Another conversation is on another task, so no fallback helps.
const START: &str = "trellis task start greet";

fn converse(host: &str, rules: Value) -> (Repo, Model) {
    let mut repo = Repo::new(GATE, "");
    repo.run(&format!("init -u ana --{host}")).exits(0);
    ["implement", "check"].iter().for_each(|role| {
        repo.write_task(
            &format!("{role}.jsonl"),
            r#"{"file": ".trellis/spec/style.md"}"#,
        )
    });
    for other in ["a", "b"] {
        repo.add_task(other, json!({}));
        repo.sh(&format!(
            "TRELLIS_CONTEXT_ID={other} trellis task start {other}"
        ));
    }
    let model = Model::start(&mut repo, host, rules);
    let trust = format!(
        r#"-c 'projects={{"{}"={{trust_level="trusted"}}}}' --dangerously-bypass-hook-trust"#,
        repo.root.display()
    );
    let command = match host {
        "claude" => "claude -p --permission-mode acceptEdits --allowedTools Bash".to_owned(),
        "codex" => {
            format!(
                "codex exec -s workspace-write -c approval_policy=never -c allow_login_shell=false {trust} -"
            )
        }
        "opencode" | "kilo" => format!("{host} run --auto --title t"),
        _ => "GEMINI_CLI_TRUST_WORKSPACE=true gemini -m pro --approval-mode yolo".to_owned(),
    };
    repo.sh(&format!("echo USERS-WORDS | timeout 170 env {command}"));
    let first = model.requests()[0]["body"].to_string();
    [
        "Developer: ana",
        "Status: no_task",
        "No task is current. Answer questions directly",
    ]
    .iter()
    .for_each(|part| has(&first, part));
    assert_eq!(first.matches("Developer: ana").count(), 1);
    assert_eq!(
        repo.sh(&format!(
            "grep -l greet .trellis/.runtime/sessions/{host}_*"
        ))
        .lines()
        .count(),
        1
    );
    (repo, model)
}

#[track_caller]
fn assert_briefed(model: &Model, role: &str) {
    let bodies: Vec<String> = model
        .requests()
        .iter()
        .map(|request| request["body"].to_string())
        .collect();
    let child = bodies
        .iter()
        .find(|body| body.contains(&format!("You are the {role} subagent")))
        .expect("no subagent ran");
    [&format!("# Role: {role}"), "SPEC-STYLE", "PRD-TEXT"]
        .iter()
        .for_each(|part| has(child, part));
}

#[test]
#[ignore = "needs the real CLI; see tests/real/install.sh"]
fn claude_gets_context_and_its_check_subagent_is_held_until_the_gate_passes() {
    let send = json!({"tool": "Agent", "input": {"description": "Check", "prompt": "CHILD-JOB", "subagent_type": "trellis-check"}});
    let rules = json!([
        {"when": "round 2 of 5", "steps": [{"shell": "echo good >value"}, {"say": "Mended."}]},
        {"when": "round 1 of 5", "steps": [{"say": "It passes, really."}]},
        {"when": "CHILD-JOB", "steps": [{"say": "All tests pass."}]},
        {"when": "USERS-WORDS", "steps": [{"shell": START}, send]},
    ]);
    let (repo, model) = converse("claude", rules);
    assert_briefed(&model, "check");
    assert_eq!(
        (repo.read("value").as_str(), repo.noted("gates").as_str()),
        ("good\n", "test test test")
    );
    assert_eq!(repo.task_json()["current_phase"], 2);
}

#[test]
#[ignore = "needs the real CLI; see tests/real/install.sh"]
fn codex_and_its_subagent_get_context() {
    let spawn = json!({"tool": "multi_agent_v1.spawn_agent", "input": {"agent_type": "trellis-implement", "message": "CHILD-JOB"}});
    let (_repo, model) = converse(
        "codex",
        json!([{"when": "USERS-WORDS", "steps": [{"shell": START}, spawn, {"shell": "sleep 8"}]}]),
    );
    assert_briefed(&model, "implement");
}

for_each_cli!(opencode, kilo: [it_and_its_subagent_get_context]);

fn it_and_its_subagent_get_context(host: &str) {
    let send = json!({"tool": "task", "input": {"description": "Build", "prompt": "CHILD-JOB", "subagent_type": "trellis-implement"}});
    let (_repo, model) = converse(
        host,
        json!([{"when": "USERS-WORDS", "steps": [{"shell": START}, send]}]),
    );
    assert_briefed(&model, "implement");
}

#[test]
#[ignore = "needs the real CLI; see tests/real/install.sh"]
fn gemini_gets_context() {
    converse(
        "gemini",
        json!([{"when": "USERS-WORDS", "steps": [{"shell": START}]}]),
    );
}
