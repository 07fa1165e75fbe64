//! Hooks, with payloads shaped as the hosts send them.

use serde_json::{Value, json};

use crate::support::*;

fn project(config: &str) -> Repo {
    let repo = Repo::new(config, "");
    repo.run("init -u ana --claude").exits(0);
    repo.write_task("implement.jsonl", r#"{"file": ".trellis/spec/style.md"}"#);
    repo
}

fn raw(repo: &Repo, variables: &str, args: &str, payload: &str) -> String {
    repo.write("../payload", payload);
    repo.sh(&format!("{variables} trellis hook {args} <../payload"))
}

fn hook(repo: &Repo, args: &str, payload: Value) -> Value {
    serde_json::from_str(&raw(repo, "", args, &payload.to_string())).unwrap_or_default()
}

fn context(repo: &Repo, event: &str, payload: Value) -> String {
    hook(repo, event, payload)["hookSpecificOutput"]["additionalContext"]
        .as_str()
        .unwrap_or_default()
        .to_owned()
}

fn start(repo: &Repo, session: &str, task: &str) {
    repo.sh(&format!(
        "CLAUDE_CODE_SESSION_ID={session} trellis task start {task}"
    ));
}

fn subagent(repo: &Repo, session: &str, agent: &str, prompt: &str) -> String {
    let answer = hook(
        repo,
        "pre-tool",
        json!({"session_id": session, "tool_name": "Agent", "tool_input": {"subagent_type": agent, "prompt": prompt}}),
    );
    answer["hookSpecificOutput"]["updatedInput"]["prompt"]
        .as_str()
        .or(answer["systemMessage"].as_str())
        .unwrap_or_default()
        .to_owned()
}

#[test]
fn a_conversation_is_greeted_once_and_again_after_compaction() {
    let repo = project(GATE);
    repo.write(".trellis/spec/backend/index.md", "");
    start(&repo, "s", "greet");
    let greet = |source: &str| {
        context(
            &repo,
            "session-start",
            json!({"session_id": "s", "source": source}),
        )
    };
    let opening = greet("startup");
    let tags: Vec<&str> = opening
        .lines()
        .filter(|line| line.starts_with('<') && !line.starts_with("</"))
        .collect();
    assert_eq!(
        tags.join(""),
        "<session-context><first-reply-notice><current-state><trellis-workflow><guidelines><task-status><ready>"
    );
    for part in [
        "Developer: ana",
        "Git: main",
        " change\n",
        TASK_DIR,
        "- .trellis/spec/backend/index.md",
        "Status: in_progress",
        "## Phase Index",
        "Next: implement",
    ] {
        has(&opening, part);
    }
    ["[workflow-state", "## Phase 1"]
        .iter()
        .for_each(|part| lacks(&opening, part));
    assert_eq!(
        (greet("startup"), greet("resume")),
        (String::new(), String::new())
    );
    has(&greet("compact"), "<current-state>");
    lacks(&greet("compact"), "first-reply-notice");
    has(
        &repo.run("context --session").exits(0).stdout,
        "<task-status>",
    );
    repo.write(
        ".trellis/config.yaml",
        "session:\n  first_reply_notice: Off\n",
    );
    lacks(&greet("clear"), "first-reply-notice");
    raw(
        &repo,
        "CLAUDE_ENV_FILE=../env",
        "session-start",
        r#"{"session_id": "a b;c", "source": "resume"}"#,
    );
    assert_eq!(repo.noted("env"), "export TRELLIS_CONTEXT_ID=claude_a_b_c");
}

#[test]
fn the_opening_fits_the_cap_however_large_the_project() {
    let repo = project(GATE);
    let long = "long ".repeat(400);
    for number in 0..150 {
        repo.add_task(
            &format!("02-02-{number}{}", "x".repeat(200)),
            json!({"title": long, "status": long}),
        );
        repo.write(
            &format!(".trellis/spec/{number}{}/index.md", "y".repeat(100)),
            "",
        );
    }
    repo.write(".trellis/workflow.md", "prose\n".repeat(9000));
    repo.write(
        ".trellis/config.yaml",
        format!("session:\n  first_reply_notice: {long}"),
    );
    repo.sh(&format!(
        "for n in 1 2 3 4 5; do git commit -q --allow-empty -m '{long}'; done; git switch -qc {}",
        "b".repeat(200)
    ));
    start(&repo, "s", &format!("7{}", "x".repeat(200)));
    let opening = context(&repo, "session-start", json!({"session_id": "s"}));
    assert!(opening.chars().count() < 10_000, "{}", opening.len());
    [
        "Active tasks: 151",
        "[cut; see .trellis/workflow.md]",
        "</ready>",
    ]
    .iter()
    .for_each(|part| has(&opening, part));
}

#[test]
fn the_breadcrumb_comes_from_workflow_md_alone() {
    let repo = project(GATE);
    let blocks = "[workflow-state:no_task]\r\nNONE\r\n[/workflow-state:no_task]\r\n[workflow-state:in_progress]\r\nOLD\r\n[/workflow-state:in_progress]\r\n\
                  [workflow-state:in_progress]\r\nWORK\r\n[Codex, Kiro]\r\nNOT-CLAUDE\r\n[/Codex, Kiro]\r\n[/workflow-state:in_progress]";
    repo.write(".trellis/workflow.md", format!("\u{feff}{blocks}"));
    let crumb = |prompt: &str| {
        context(
            &repo,
            "user-prompt",
            json!({"session_id": "s", "prompt": prompt}),
        )
    };
    assert_eq!(
        crumb("hi"),
        "<workflow-state>\nStatus: no_task\nNONE\n</workflow-state>"
    );
    start(&repo, "s", "greet");
    assert_eq!(
        crumb("no-trellises"),
        "<workflow-state>\nTask: 01-01-greet (in_progress)\nWORK\n</workflow-state>"
    );
    assert_eq!(crumb("just this, No-Trellis."), "");
    has(
        &raw(&repo, "", "user-prompt --host kiro", "{}"),
        "WORK\nNOT-CLAUDE",
    );
    repo.run("task set greet status review").exits(0);
    has(
        &crumb("hi"),
        "No [workflow-state:review] block was found. See .trellis/workflow.md",
    );
    repo.write_task("task.json", "{");
    has(&crumb("hi"), "Status: task_error");
}

#[test]
fn a_subagent_gets_its_roles_prompt_once_and_advances_the_phase() {
    let repo = project(GATE);
    assert_eq!(subagent(&repo, "s", "implement", "x"), "");
    has(&subagent(&repo, "s", "trellis-research", "WHERE"), "WHERE");
    start(&repo, "s", "greet");
    let prompt = subagent(&repo, "s", "trellis-implement", "CALLERS-WORDS");
    [
        "# Role: implement",
        "SPEC-STYLE",
        "PRD-TEXT",
        "CALLERS-WORDS",
    ]
    .iter()
    .for_each(|part| has(&prompt, part));
    assert_eq!(
        (
            subagent(&repo, "s", "implement", &prompt),
            subagent(&repo, "s", "Explore", "x")
        ),
        (String::new(), String::new())
    );
    repo.write("new-file", "");
    for (agent, request, part, phase) in [
        ("check", "x", "A new-file", 2),
        ("check", "again", "# Role: check", 2),
        ("check", "[finish] x", "# Role: finish", 3),
        ("debug", "x", "# Role: debug", 3),
    ] {
        has(&subagent(&repo, "s", agent, request), part);
        assert_eq!(repo.task_json()["current_phase"], phase);
    }
}

#[test]
fn two_windows_never_cross_and_among_several_nothing_is_guessed() {
    let repo = project(GATE);
    repo.add_task("01-02-other", json!({"title": "OTHER"}));
    repo.write(".trellis/.current-task", ".trellis\\tasks\\01-02-other");
    has(&subagent(&repo, "c", "implement", "x"), "OTHER");
    start(&repo, "a", "greet");
    has(&subagent(&repo, "c", "implement", "x"), "\"Greet\"");
    start(&repo, "b", "other");
    has(
        &subagent(
            &repo,
            "a",
            "implement",
            "Active task: .trellis/tasks/01-02-other",
        ),
        "\"Greet\"",
    );
    has(&subagent(&repo, "b", "implement", "x"), "OTHER");
    has(
        &subagent(&repo, "c", "implement", "x"),
        "it could be any of",
    );
    has(
        &subagent(
            &repo,
            "c",
            "implement",
            "Active task: `.trellis/tasks/01-02-other`",
        ),
        "OTHER",
    );
}

#[test]
fn a_shell_command_gets_the_conversations_id() {
    let repo = project(GATE);
    let call = |host: &str, tool: &str, command: &str| {
        hook(
            &repo,
            &format!("pre-tool --host {host}"),
            json!({"session_id": "s", "tool_name": tool, "tool_input": {"command": command, "x": 1}}),
        )["hookSpecificOutput"]
            .clone()
    };
    assert_eq!(
        call("gemini", "run_shell_command", "trellis task current")["tool_input"],
        json!({"command": "export TRELLIS_CONTEXT_ID=gemini_s; trellis task current", "x": 1})
    );
    assert_eq!(
        call("claude", "PowerShell", "trellis x")["updatedInput"]["command"],
        "$env:TRELLIS_CONTEXT_ID = 'claude_s'; trellis x"
    );
    assert!(
        call(
            "gemini",
            "run_shell_command",
            "TRELLIS_CONTEXT_ID=k trellis x"
        )
        .is_null()
    );
}

fn stop(repo: &Repo, session: &str, prompt: &str, message: &str) -> Value {
    repo.write(
        "../transcript",
        json!({"message": {"content": prompt}}).to_string(),
    );
    let transcript = repo.out.join("transcript");
    hook(
        repo,
        "subagent-stop",
        json!({"session_id": session, "agent_type": "trellis-check", "agent_transcript_path": transcript, "last_assistant_message": message}),
    )
}

#[test]
fn check_is_held_five_times_then_let_go_as_unverified() {
    let repo = project(GATE);
    repo.add_task("01-02-other", json!({}));
    start(&repo, "s", "greet");
    assert!(stop(&repo, "s", "[finish]", "").is_null());
    let round = |session: &str| {
        stop(&repo, session, "x", "All pass")["reason"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    for number in 1..=5 {
        has(
            &round("s"),
            &format!("(round {number} of 5): gate `test` fails"),
        );
    }
    has(&round("another"), "round 1 of");
    has(
        stop(&repo, "s", "x", "")["systemMessage"].as_str().unwrap(),
        "is unverified",
    );
    has(&round("s"), "round 1 of");
    repo.sh(r#"f=.trellis/.runtime/ralph/claude_s.json; sed 's/_at": "..../_at": "2001/' $f >$f.new; mv $f.new $f"#);
    has(&round("s"), "round 1 of");
    start(&repo, "s", "other");
    has(&round("s"), "round 1 of");

    repo.write("value", "good");
    assert!(stop(&repo, "s", "x", "").is_null());
    repo.run("verify").exits(0).says("passed (stored)");
}

#[test]
fn with_no_gates_check_is_held_for_its_markers() {
    let repo = project("");
    start(&repo, "s", "greet");
    has(
        stop(&repo, "s", "x", "no ALL_CHECKS_FINISH yet")["reason"]
            .as_str()
            .unwrap(),
        "markers are missing",
    );
    assert!(stop(&repo, "s", "x", "Done.\nALL_CHECKS_FINISH").is_null());
}

#[test]
fn hooks_are_silent_where_they_should_be() {
    let repo = project(GATE);
    for event in ["session-start", "user-prompt"] {
        for variable in [
            "TRELLIS_HOOKS=0",
            "TRELLIS_DISABLE_HOOKS=1",
            "CLAUDE_NON_INTERACTIVE=1",
        ] {
            assert_eq!(raw(&repo, variable, event, "{}"), "");
        }
        assert_eq!(raw(&repo, "", event, r#"{"agent_id": "a1"}"#), "");
        assert_eq!(
            raw(&repo, "", event, &json!({"cwd": repo.out}).to_string()),
            ""
        );
        assert_ne!(raw(&repo, "CODEX_NON_INTERACTIVE=1", event, "{}"), "");
    }
    repo.agent("implement) echo good >value; echo {} | trellis hook user-prompt >$OUT/injected;;");
    repo.reconcile().exits(0);
    assert_eq!(repo.read("../injected"), "");
}

#[test]
fn a_fault_is_shown_and_never_breaks_the_host() {
    let repo = project(GATE);
    start(&repo, "s", "greet");
    for payload in ["not json", "[1]", "\u{0}"] {
        has(&raw(&repo, "", "pre-tool", payload), "not a JSON object");
    }
    assert_eq!(raw(&repo, "", "pre-tool", r#"{"tool_input": 7}"#), "");
    repo.try_sh("trellis hook from-the-future --host x")
        .exits(0)
        .says("from-the-future");
    repo.configure("gatez: []");
    has(&subagent(&repo, "s", "check", "x"), "reconcile.yaml:1");
    raw(&repo, "TRELLIS_HOOK_DEBUG=1", "user-prompt", "{}");
    has(
        &repo.read(".trellis/.runtime/hooks.log"),
        "<workflow-state>",
    );
}

#[test]
fn a_second_window_is_not_told_that_the_firsts_task_is_its_own() {
    let repo = project(GATE);
    start(&repo, "first", "greet");
    has(
        &context(&repo, "user-prompt", json!({"session_id": "second"})),
        "Status: no_task",
    );
    repo.try_sh("CLAUDE_CODE_SESSION_ID=second trellis task current")
        .exits(1);
    assert_eq!(repo.sh("trellis task current"), TASK_DIR);
}

#[test]
fn check_is_held_for_as_many_rounds_as_the_loop_allows() {
    let repo = project(&format!("{GATE}limits: {{iterations: 1}}"));
    start(&repo, "s", "greet");
    has(
        stop(&repo, "s", "x", "")["reason"].as_str().unwrap(),
        "round 1 of 1",
    );
    has(
        stop(&repo, "s", "x", "")["systemMessage"].as_str().unwrap(),
        "After 1 round",
    );
}

#[test]
fn check_is_held_to_what_the_loop_would_hold_it_to() {
    use crate::suite::*;
    for (config, edit, block) in [
        ("baseline: tolerate", REFACTORS, None),
        ("baseline: tolerate", BREAKS, Some("does not fail: doubles")),
        (
            "baseline: tolerate\nmin_proof: demonstrated",
            REFACTORS,
            Some("`min_proof` asks"),
        ),
        ("baseline: tolerate\nmin_proof: demonstrated", MENDS, None),
    ] {
        let repo = changed_by(config, "");
        repo.write("tests/red.t", "known: false\n");
        repo.commit();
        start(&repo, "s", "greet");
        repo.sh(edit);
        let reply = stop(&repo, "s", "x", "All pass");
        match block {
            Some(why) => has(reply["reason"].as_str().unwrap(), why),
            None => assert!(reply.is_null(), "{reply}"),
        }
    }
}

#[test]
fn the_stop_hook_tries_the_claims_of_the_check_subagent() {
    use crate::suite::*;
    let repo = with_criteria("criteria: require", "");
    start(&repo, "s", "greet");
    has(&subagent(&repo, "s", "trellis-check", "x"), "2. It halves.");
    repo.sh(&format!("{MENDS}; {HALVES}"));
    let reason = |message| stop(&repo, "s", "x", message)["reason"].to_string();
    has(
        &reason("COVERS 1: triples\nCOVERS 2: doubles"),
        "criterion 2 (It halves.) is kept",
    );
    assert_eq!(reason("COVERS 2: halves"), "null");
    repo.configure(SUITE);
    has(
        &stop(&repo, "s", "x", "COVERS 1: triples").to_string(),
        "criterion 2 (It halves.) is open",
    );
    has(&reason("UNMET 1: only for 2"), "only for 2");
}
