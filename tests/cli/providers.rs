//! What the native CLIs say of their providers, played by a script under each CLI's name.

use serde_json::{Value, json};

use crate::support::*;

/// `cli` prints `events` and exits with `code`. Its fallback is the usual script.
fn project(cli: &str, events: &[Value], code: i32) -> Repo {
    let repo = Repo::new("", WORKS);
    let agents = format!(
        "{cli}: {{fallback: script}}, script: {{command: [{}/agent.sh]}}",
        repo.out.display()
    );
    repo.configure(&format!("{GATE}quick: true\nagent: {cli}\nagents: {{{agents}}}\nlimits: {{iterations: 1, retries: 0}}"));
    let lines: Vec<String> = events.iter().map(Value::to_string).collect();
    repo.write("../events", lines.join("\n") + "\n");
    repo.script(
        &format!("../bin/{cli}"),
        &format!("echo \"$*\" >>$OUT/arguments; echo >>value; cat $OUT/events; exit {code}"),
    );
    repo
}

#[test]
fn codex_running_out_or_being_busy_costs_no_attempt() {
    for (words, ending) in [
        (
            "Selected model is at capacity. Please try a different model.",
            "provider fault",
        ),
        (
            "Error while reading the server response: reset",
            "provider fault",
        ),
        (
            "Your workspace is out of credits.",
            "implement: usage limit",
        ),
        (
            "To use Codex with your ChatGPT plan, upgrade to Plus",
            "implement: usage limit",
        ),
        (
            "You hit your spend cap set in your workspace.",
            "implement: usage limit",
        ),
        ("Your access token could not be refreshed.", "Login refused"),
    ] {
        let repo = project(
            "codex",
            &[json!({"type": "turn.failed", "error": {"message": words}})],
            1,
        );
        repo.reconcile().says(ending);
    }
}

#[test]
fn codex_whose_own_sandbox_cannot_start_has_not_finished() {
    let command = json!({"type": "command_execution", "command": "ls", "exit_code": 1, "aggregated_output": "bwrap: No permissions to create a new namespace"});
    let events = [
        json!({"type": "item.completed", "item": command}),
        json!({"type": "turn.completed", "usage": {"input_tokens": 1}}),
    ];
    let repo = project("codex", &events, 0);
    repo.reconcile()
        .exits(4)
        .says("its own sandbox cannot start");
    assert_eq!(repo.status()["phases"][0]["attempts"], 0);
}

#[test]
fn claude_code_on_overage_is_not_at_its_limit() {
    let events = [
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "isUsingOverage": true, "resetsAt": 4_000_000_000_u64}}),
        json!({"type": "result", "is_error": true, "result": "Overloaded", "api_error_status": 529}),
    ];
    project("claude", &events, 1)
        .reconcile()
        .says("provider fault")
        .never_says("usage limit");
}

#[test]
fn a_run_of_claude_code_with_no_result_counts_each_message_once() {
    let message = |id| json!({"type": "assistant", "message": {"id": id, "model": "claude-sonnet", "usage": {"input_tokens": 500_000}}});
    let repo = project("claude", &[message("a"), message("a"), message("b")], 137);
    repo.reconcile().exits(1);
    assert_eq!(
        repo.status()["usage"],
        json!({"input_tokens": 1_000_000, "output_tokens": 0, "cost_usd": 3.0})
    );
}

#[test]
fn kilo_resumes_its_own_session() {
    let repo = project(
        "kilo",
        &[json!({"type": "step_finish", "sessionID": "ses1", "part": {"reason": "stop"}})],
        0,
    );
    repo.configure(&format!(
        "{GATE}agent: kilo\nlimits: {{iterations: 2, debug: 0}}"
    ));

    repo.reconcile().exits(1);
    has(&repo.noted("arguments"), "--session ses1");
}

#[test]
fn gemini_hooks_let_a_prompt_through_where_trellis_is_missing() {
    let repo = Repo::bare();
    let old = json!({"hooks": {"BeforeAgent": [{"hooks": [{"command": "trellis hook user-prompt --host gemini"}]}]}});
    repo.write(".gemini/settings.json", old.to_string());
    repo.run("init -y --gemini").exits(0);
    let entries = repo.json(".gemini/settings.json")["hooks"]["BeforeAgent"].clone();
    assert_eq!(entries.as_array().unwrap().len(), 1);
    let command = entries[0]["hooks"][0]["command"].as_str().unwrap();
    repo.try_sh(&format!("PATH=/nowhere; {command}")).exits(1);
}
