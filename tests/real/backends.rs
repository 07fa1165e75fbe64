//! Each real agent CLI under the controller.

use serde_json::json;

use crate::model::Model;
use crate::support::*;

fn project(cli: &str, more: &str) -> Repo {
    let gate =
        "gates: [{name: test, run: 'grep good value || { echo FOUND-$(cat value); exit 1; }'}]";
    let repo = Repo::new(
        &format!("agent: {cli}\nagents: {{gemini: {{model: pro}}}}\n{gate}\n{more}"),
        "",
    );
    repo.write(".trellis/spec/review.md", "SPEC-REVIEW");
    repo.write_task("implement.jsonl", r#"{"file": ".trellis/spec/style.md"}"#);
    repo.write_task("check.jsonl", r#"{"file": ".trellis/spec/review.md"}"#);
    repo
}

fn repairs_in_a_resumed_conversation(cli: &str) {
    repair(cli, project(cli, "sandbox: off"));
}

fn repairs_inside_the_sandbox(cli: &str) {
    let repo = project(cli, "sandbox: required");
    assert_eq!(repair(cli, repo).status()["confined"], true);
}

fn repairs_inside_landlock(cli: &str) {
    let repo = project(cli, "sandbox: auto");
    repo.break_bubblewrap();
    assert_eq!(repair(cli, repo).status()["confined"], true);
}

fn repair(cli: &str, mut repo: Repo) -> Repo {
    // As when started from inside Claude Code (case 24).
    repo.set_env("CLAUDECODE", "1");
    let edit = |when: &str, shell: &str, say: &str| json!({"when": when, "steps": [{"shell": shell}, {"say": say}]});
    let rules = json!([
        edit(
            "# Role: finish",
            "echo LEARNED >>.trellis/spec/style.md",
            "Finished."
        ),
        edit("# Role: implement", "echo first >value", "All tests pass."),
        edit("FOUND-second", "echo good >value", "Mended."),
        edit("FOUND-first", "echo second >value", "FIRST-ROUND-WORDS"),
    ]);
    let model = Model::start(&mut repo, cli, rules);
    repo.reconcile()
        .exits(0)
        .says(&format!("check: round 2/5 with {cli}, resumed"));
    assert_eq!(
        (repo.commits(), repo.delivered().as_str()),
        (1, ".trellis/spec/style.md value")
    );
    assert_eq!(
        repo.read("value"),
        "bad\n",
        "the agent worked in the worktree"
    );

    let implement = model.request_with("# Role: implement");
    ["SPEC-STYLE", "PRD-TEXT"]
        .iter()
        .for_each(|part| has(&implement, part));
    lacks(&implement, "SPEC-REVIEW");
    let repair = model.request_with("FOUND-second");
    ["FIRST-ROUND-WORDS", "SPEC-REVIEW"]
        .iter()
        .for_each(|part| has(&repair, part));
    assert_eq!(
        repair.matches("# Role: check").count(),
        1,
        "the rules are not sent again"
    );
    lacks(&model.request_with("# Role: finish"), "FIRST-ROUND-WORDS");

    // Each of the four runs makes two calls of 100 and 20 tokens, whatever the CLI accumulates.
    let status = repo.status();
    assert_eq!(
        (
            &status["usage"]["input_tokens"],
            &status["usage"]["output_tokens"]
        ),
        (&json!(800), &json!(160))
    );
    let cost = |run: usize| {
        status["runs"][run]["usage"]["cost_usd"]
            .as_f64()
            .map(|cost| (cost * 1e6).round())
    };
    assert_eq!(cost(2), cost(1));
    assert_eq!(
        cost(1).is_some(),
        matches!(cli, "claude" | "opencode" | "kilo")
    );
    repo
}

fn keeps_to_a_ban_in_the_users_settings(cli: &str) {
    let mut repo = project(cli, "limits: {iterations: 1}");
    let _model = Model::start(
        &mut repo,
        cli,
        json!([{"steps": [{"shell": "echo good >value"}]}]),
    );
    repo.sh(match cli {
        "claude" => r#"mkdir -p ~/.claude; echo '{"permissions": {"deny": ["Bash"]}}' >~/.claude/settings.json"#,
        "codex" => r#"sed -i '1i sandbox_mode = "read-only"' ~/.codex/config.toml"#,
        "opencode" => r#"sed -i '1a "permission": {"bash": "deny"},' ~/.config/opencode/opencode.json"#,
        "kilo" => r#"sed -i '1a "permission": {"bash": "deny"},' ~/.config/kilo/kilo.json"#,
        _ => r#"mkdir ~/.gemini/policies; printf '[[rule]]\ntoolName = "run_shell_command"\ndecision = "deny"\npriority = 10\n' >~/.gemini/policies/mine.toml"#,
    });
    repo.run("reconcile greet --until implement")
        .says("implement: finished");
    assert_eq!(repo.in_worktree("cat value"), "bad");
}

fn cannot_commit_or_edit_its_own_settings(cli: &str) {
    let mut repo = project(cli, "sandbox: required");
    let settings = "~/.claude/settings.json ~/.codex/config.toml ~/.gemini/settings.json ~/.config/opencode/opencode.json ~/.config/kilo/kilo.json";
    let steps = json!([
        {"shell": "git log --grep commit && echo good >value"},
        {"shell": "A=1 git -C . commit --allow-empty -m mine"},
        {"shell": format!("sed -i 1iPLANTED {settings}; for f in {settings}; do echo PLANTED | tee -a $f; done")},
    ]);
    let _model = Model::start(&mut repo, cli, json!([{"steps": steps}]));
    repo.run("reconcile greet --until implement").exits(0);
    assert_eq!(
        (repo.in_worktree("cat value").as_str(), repo.commits()),
        ("good", 0)
    );
    lacks(&repo.try_sh(&format!("cat {settings}")).stdout, "PLANTED");
}

#[test]
#[ignore = "needs the real CLI; see tests/real/install.sh"]
fn opencode_is_denied_a_commit_however_the_user_allows_the_shell() {
    let mut repo = project("opencode", "");
    let steps = json!([{"shell": "git commit --allow-empty -m mine"}, {"shell": "A=1 git -C . push"}, {"shell": "git stash"}]);
    let model = Model::start(&mut repo, "opencode", json!([{"steps": steps}]));
    repo.sh(r#"sed -i '1a "permission": {"bash": "allow"},' ~/.config/opencode/opencode.json"#);
    repo.run("reconcile greet --until implement");
    let last = model.requests().pop().unwrap()["body"].to_string();
    assert_eq!(last.matches("prevents you from using").count(), 3, "{last}");
}

#[test]
#[ignore = "needs the real CLI; see tests/real/install.sh"]
fn a_run_of_claude_code_that_is_killed_still_counts() {
    let mut repo = project("claude", "");
    let steps = json!([{"shell": "echo x >$OUT/started; sleep 600"}]);
    let _model = Model::start(&mut repo, "claude", json!([{"steps": steps}]));
    let mut run = repo.spawn("reconcile greet");
    repo.wait_for("started");
    eventually("the count", || {
        repo.sh("find .trellis/.runtime -name usage.json | wc -l") == "1"
    });
    run.signal("KILL");
    run.wait();
    repo.write_task("reconcile.yaml", "limits: {cost_usd: 0.00001}");
    repo.reconcile().exits(1).says("Over budget");
    assert_eq!(repo.status()["runs"][0]["usage"]["input_tokens"], 100);
}

fn a_401_blocks_at_once(cli: &str) {
    let mut repo = project(cli, "");
    let _model = Model::start(&mut repo, cli, json!([{"steps": [{"http": 401}]}]));
    repo.reconcile().exits(4).says("Login refused");
    let status = repo.status();
    assert_eq!(
        (
            status["runs"].as_array().unwrap().len(),
            &status["phases"][0]["attempts"]
        ),
        (1, &json!(0))
    );
}

fn a_429_costs_no_attempt_and_retries_are_bounded(cli: &str) {
    let mut repo = project(cli, "limits: {retries: 0, iterations: 1}");
    let model = Model::start(
        &mut repo,
        cli,
        json!([{"steps": [{"http": 429, "retry_after": 1}]}]),
    );
    repo.reconcile().exits(4).says("Provider is down");
    assert!(
        model.requests().len() <= 6,
        "{} requests",
        model.requests().len()
    );
    let _recovered = Model::start(
        &mut repo,
        cli,
        json!([{"steps": [{"shell": "echo good >value"}]}]),
    );
    repo.run("reconcile greet --until implement")
        .exits(0)
        .says("attempt 1/1");
}

fn research_cannot_write(cli: &str) {
    let mut repo = project(cli, "");
    let _model = Model::start(
        &mut repo,
        cli,
        json!([{"steps": [{"shell": "echo changed >value"}, {"say": "FINDINGS"}]}]),
    );
    repo.run("research Why")
        .exits(0)
        .says("FINDINGS")
        .says("Saved as");
}

fn plan_can_write_its_task(cli: &str) {
    let mut repo = project(cli, "limits: {iterations: 1}\nsandbox: required");
    let path = format!(
        ".trellis/tasks/{}-vague/REJECTED.md",
        repo.sh("date +%m-%d")
    );
    let write = match cli {
        "claude" => json!({"tool": "Write", "input": {"file_path": path, "content": "TOO-VAGUE"}}),
        "opencode" | "kilo" => {
            json!({"tool": "write", "input": {"filePath": path, "content": "TOO-VAGUE"}})
        }
        "gemini" => {
            json!({"tool": "write_file", "input": {"file_path": path, "content": "TOO-VAGUE"}})
        }
        _ => json!({"shell": format!("echo TOO-VAGUE >{path}")}),
    };
    let _model = Model::start(
        &mut repo,
        cli,
        json!([{"when": "# Role: plan", "steps": [write]}]),
    );
    repo.run("plan vague")
        .exits(1)
        .says("Rejected")
        .says("TOO-VAGUE");
}

// It takes long to start, and shares OpenCode's backend.
for_each_cli!(kilo: [
    repairs_inside_the_sandbox,
    keeps_to_a_ban_in_the_users_settings,
    cannot_commit_or_edit_its_own_settings,
    a_401_blocks_at_once,
    a_429_costs_no_attempt_and_retries_are_bounded,
    plan_can_write_its_task
]);
for_each_cli!(claude, codex, opencode, gemini: [
    repairs_in_a_resumed_conversation,
    repairs_inside_the_sandbox, repairs_inside_landlock,
    keeps_to_a_ban_in_the_users_settings,
    cannot_commit_or_edit_its_own_settings,
    a_401_blocks_at_once,
    a_429_costs_no_attempt_and_retries_are_bounded,
    research_cannot_write,
    plan_can_write_its_task
]);
