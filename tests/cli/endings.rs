//! How a run's end is classified, and what that costs.

use crate::support::*;

/// Fails in the given way the first `times` times, and then does the work.
fn failing(config: &str, times: u32, failure: &str) -> Repo {
    let arms = format!(
        "implement) echo x >>$OUT/tries; [ $(wc -l <$OUT/tries) -le {times} ] && {{ {failure}; }}; echo good >value;;"
    );
    Repo::new(&format!("{GATE}{config}"), &arms)
}

#[test]
fn a_rate_or_usage_limit_is_waited_out_at_no_cost_in_attempts() {
    for words in [
        "429 rate limit",
        "usage limit reached",
        "usage limit reached, try again in 1 second",
    ] {
        let repo = failing(
            "limits: {iterations: 1}",
            2,
            &format!("echo '{words}'; exit 75"),
        );
        repo.reconcile()
            .exits(0)
            .says(words)
            .never_says("attempt 2");
        assert_eq!(repo.calls(), "implement implement implement check finish");
    }
}

#[test]
fn a_stated_reset_time_is_waited_for_up_to_the_limit() {
    let repo = failing(
        "",
        9,
        "echo 'usage limit reached; try again in 3 hours'; exit 75",
    );
    let mut run = repo.spawn("reconcile greet");
    eventually("the wait", || {
        repo.noted("stderr").contains("waiting 2h 59m")
    });
    run.signal("TERM");
    assert_eq!(run.wait(), 130);
    repo.configure(&format!("{GATE}limits: {{wait: 2h}}"));
    repo.reconcile()
        .exits(4)
        .says("Provider is down")
        .says("longer than limits.wait");
}

#[test]
fn retries_are_capped_within_one_command() {
    let repo = failing("limits: {retries: 2, iterations: 1}", 4, "exit 75");
    repo.reconcile().exits(4).says("failed 3 times in a row");
    assert_eq!(
        (repo.calls().as_str(), &repo.status()["state"]),
        ("implement implement implement", &"Blocked".into())
    );
    repo.reconcile().exits(0);
}

#[test]
fn a_fallback_takes_over() {
    let config = "limits: {retries: 1}\nagents: {script: {command: [../agent.sh], fallback: spare}, spare: {extends: script, env: {SPARE: y}}}";
    for (words, tries) in [
        ("overloaded", "x x x"),
        ("usage limit, try again in 3 hours", "x x"),
    ] {
        let repo = failing(
            config,
            9,
            &format!("[ -n \"$SPARE\" ] || {{ echo '{words}'; exit 75; }}"),
        );
        repo.reconcile()
            .exits(0)
            .says("finish: attempt 1/5 with spare");
        assert_eq!(repo.noted("tries"), tries);
    }
}

#[test]
fn a_missing_cli_blocks_at_once() {
    let repo = Repo::new(
        &format!("{GATE}agents: {{script: {{command: [no-such-agent]}}}}"),
        "",
    );
    repo.reconcile()
        .exits(4)
        .says("Agent cannot start")
        .says("`no-such-agent` is not on PATH");
    assert_eq!(repo.status()["phases"][0]["attempts"], 0);
}

#[test]
#[ignore = "takes over a minute"]
fn a_silent_agent_is_left_alone() {
    let repo = Repo::new(GATE, "implement) sleep 61; echo good >value;;");
    repo.reconcile().exits(0).never_says("attempt 2");
}

#[test]
fn an_agent_is_cut_off_from_the_conversation_that_started_us() {
    let mut repo = Repo::new(
        GATE,
        "implement) echo good >value; echo [$CLAUDECODE$TRELLIS_CONTEXT_ID] $TRELLIS_HOOKS >$OUT/seen;;",
    );
    repo.set_env("CLAUDECODE", "1");
    repo.set_env("TRELLIS_CONTEXT_ID", "claude_1");
    repo.reconcile().exits(0);
    assert_eq!(repo.noted("seen"), "[] 0");
}

/// A stand-in for `backend`'s program that notes its arguments and then runs `body`, with `$R` the recordings.
fn replaying(backend: &str, config: &str, body: &str) -> Repo {
    let repo = Repo::new(
        &format!("{GATE}agents: {{script: {{extends: {backend}, command: [../cli]}}}}\n{config}"),
        "",
    );
    let recordings = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/recordings");
    repo.script(
        "../cli",
        &format!(
            "R='{recordings}'; N=$TRELLIS_ITERATION; cat >$OUT/prompt-$TRELLIS_ROLE; echo \"$*\" >>$OUT/args\n{body}"
        ),
    );
    repo
}

#[test]
fn recorded_streams_are_classified() {
    for (backend, recording, exit, code, expected) in [
        ("claude", "claude-code/not-logged-in", 1, 4, "Login refused"),
        ("claude", "claude-code/rate-limit", 1, 4, "Provider is down"),
        (
            "claude",
            "claude-code/max-turns",
            1,
            1,
            "maximum number of turns",
        ),
        ("codex", "codex/auth-failure", 1, 4, "codex login"),
        ("codex", "codex/rate-limit", 1, 4, "Provider is down"),
        ("codex", "codex/server-error", 1, 4, "Provider is down"),
        ("opencode", "opencode/auth-failure", 1, 4, "Login refused"),
        ("opencode", "opencode/rate-limit", 1, 4, "Provider is down"),
        (
            "opencode",
            "opencode/permission-rejected-exit-0",
            0,
            1,
            "stopped before the end",
        ),
        ("kilo", "opencode/success", 0, 0, "240 tokens"),
        ("gemini", "gemini-cli/auth-failure", 145, 4, "Login refused"),
        (
            "gemini",
            "gemini-cli/rate-limit",
            173,
            4,
            "Provider is down",
        ),
        ("gemini", "gemini-cli/empty-reply", 0, 4, "Provider is down"),
        (
            "gemini",
            "gemini-cli/success",
            0,
            0,
            "240 tokens, no cost reported",
        ),
    ] {
        let body = format!(
            "echo 'not JSON'; echo '{{\"type\":\"new\"}}'; echo '{{'; cat $R/{recording}.jsonl; exit {exit}"
        );
        let repo = replaying(backend, "limits: {iterations: 1, retries: 0}", &body);
        repo.run("reconcile greet --until implement")
            .exits(code)
            .says(expected);
    }
}

/// These streams are written from documentation, so this shows only that we do what we meant to.
#[test]
fn cursor_and_kiro_follow_their_documentation() {
    let cursor = r#"{"type":"system","subtype":"init","session_id":"s1"}\n{"type":"result","is_error":false,"result":"ok"}"#;
    let kiro = r#"{"type":"metadata","data":{"sessionId":"s1"}}\n{"type":"runFinished","data":{"finalText":"ok"}}"#;
    for (backend, stream, resume) in [
        ("cursor", cursor, "--resume s1"),
        ("kiro", kiro, "--resume-id s1"),
    ] {
        let repo = replaying(
            backend,
            "",
            &format!("[ $N = 2 ] && echo good >value; printf '{stream}\\n'"),
        );
        repo.reconcile().exits(0);
        has(&repo.noted("args"), resume);
        ["--force", "--trust-all-tools"]
            .iter()
            .for_each(|flag| lacks(&repo.noted("args"), flag));
    }
}

#[test]
fn only_the_stored_conversation_is_resumed_and_one_too_long_starts_afresh() {
    let body = r#"case "$*" in *--resume*) echo '{"type":"result","is_error":true,"terminal_reason":"prompt_too_long"}'; exit 1;; esac
        [ $N = 2 ] && echo good >value
        echo "{\"type\":\"system\",\"subtype\":\"init\",\"session_id\":\"id-$TRELLIS_ROLE\"}"; tail -1 $R/claude-code/success.jsonl"#;
    let repo = replaying("claude", "", body);
    repo.reconcile().exits(0);
    let args = repo.noted("args");
    assert_eq!(
        (
            args.matches("--resume").count(),
            &repo.status()["iterations"]
        ),
        (1, &2.into())
    );
    has(&args, "--resume id-check");
    lacks(&args, "--continue");
    has(&repo.prompt("check"), "# Role: check");
}

#[test]
fn a_timeout_while_the_cli_retries_is_a_provider_fault() {
    let config = "limits: {retries: 0}\nphases: {implement: {timeout: 3s}}";
    let repo = replaying(
        "codex",
        config,
        "head -3 $R/codex/rate-limit.jsonl; sleep 600",
    );
    repo.reconcile()
        .exits(4)
        .says("Provider is down")
        .says("429");
}

#[test]
fn budgets_stop_the_task_and_usage_is_summed() {
    for limit in ["cost_usd: 0.003", "tokens: 400"] {
        let repo = replaying(
            "claude",
            &format!("limits: {{{limit}}}"),
            "echo good >value; cat $R/claude-code/success.jsonl",
        );
        repo.reconcile().exits(1).says("Over budget");
        repo.run("retry greet").says("raise the limit");
        repo.reconcile().exits(1);
        let status = repo.status();
        assert_eq!(
            (
                &status["usage"]["cost_usd"],
                &status["usage_by_phase"]["check"]["input_tokens"]
            ),
            (&0.0032.into(), &200.into())
        );
    }
    let repo = Repo::new(&format!("{GATE}limits: {{cost_usd: 1}}"), WORKS);
    repo.reconcile().exits(0).says("script reports no cost");
}

#[test]
fn doctor_names_what_is_missing() {
    let repo = Repo::new(GATE, WORKS);
    repo.run("doctor")
        .exits(0)
        .says("ok    agent script")
        .says("ok    gate test");
    repo.configure(
        "gates: [{run: no-such-pnpm test}, {run: ./new.sh}]\nagents: {script: {command: [gone]}}",
    );
    repo.run("doctor")
        .exits(4)
        .says("`no-such-pnpm` is not on PATH")
        .says("new.sh is not committed")
        .says("`gone` is not on PATH");
    repo.configure("gatez: []");
    repo.run("doctor --json")
        .exits(2)
        .says("did you mean `gates`");
}
