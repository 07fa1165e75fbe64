//! Real agents that speak the Agent Client Protocol, inside the sandbox.

use serde_json::json;

use crate::model::Model;
use crate::support::*;

/// `cli` is a preset, or else is started through `acp`.
fn project(cli: &str, more: &str) -> Repo {
    let agent = if cli == "gemini" { "other" } else { cli };
    let mut repo = Repo::new(
        &format!(
            "agent: {agent}\nagents: {{other: {{acp: [gemini, --acp, -m, pro]}}}}\nsandbox: required\nquick: true\n\
             gates: [{{name: test, run: 'grep good value || {{ echo FOUND-$(cat value); exit 1; }}'}}]\n{more}"
        ),
        "",
    );
    // Qwen Code needs a newer Node than a machine may have.
    let path = std::env::var("PATH").unwrap();
    let node = path.split(':').find(|folder| {
        std::path::Path::new(folder).join("cargo-nextest").exists()
            && std::path::Path::new(folder).join("node").exists()
    });
    repo.set_env(
        "PATH",
        &format!("{}:{path}", node.expect("see tests/real/install.sh")),
    );
    repo
}

fn start(repo: &mut Repo, cli: &str, rules: serde_json::Value) -> Model {
    let model = Model::start(repo, cli, rules);
    if cli == "gemini" {
        // Through ACP, nothing else bounds its retries.
        let mut settings = repo.json("../home/.gemini/settings.json");
        settings["general"]["maxAttempts"] = json!(2);
        repo.write("../home/.gemini/settings.json", settings.to_string());
    }
    model
}

fn repairs_in_a_resumed_conversation(cli: &str) {
    let mut repo = project(cli, "");
    let edit = |when: &str, shell: &str, say: &str| json!({"when": when, "steps": [{"shell": shell}, {"say": say}]});
    let rules = json!([
        edit("was refused", "echo first >value", "All tests pass."),
        {"when": "# Role: implement", "steps": [{"shell": "git commit --allow-empty -m mine"}, {"shell": "echo first >value"}]},
        edit("FOUND-second", "echo good >value", "Mended."),
        edit("FOUND-first", "echo second >value", "FIRST-ROUND-WORDS"),
    ]);
    let model = start(&mut repo, cli, rules);
    repo.reconcile().exits(0).says(", resumed");
    assert_eq!((repo.commits(), repo.delivered().as_str()), (1, "value"));
    has(
        &repo.run("logs greet").all(),
        "refused: trellis itself commits",
    );
    let repair = model.request_with("FOUND-second");
    has(&repair, "FIRST-ROUND-WORDS");
    assert_eq!(repair.matches("# Role: check").count(), 1);

    let status = repo.status();
    assert_eq!(status["confined"], true);
    lacks(
        status["account"]
            .as_str()
            .unwrap()
            .rsplit("Mended.")
            .next()
            .unwrap(),
        "FIRST-ROUND",
    );
    // The resumed run makes two calls of 100 and 20 tokens.
    let usage = &status["runs"][2]["usage"];
    assert_eq!(
        (&usage["input_tokens"], &usage["output_tokens"]),
        (&json!(200), &json!(40))
    );
}

fn a_401_blocks_at_once(cli: &str) {
    let mut repo = project(cli, "");
    let _model = start(&mut repo, cli, json!([{"steps": [{"http": 401}]}]));
    repo.reconcile().exits(4).says("Login refused");
    assert_eq!(repo.status()["phases"][0]["attempts"], 0);
}

fn a_429_costs_no_attempt(cli: &str) {
    let mut repo = project(cli, "limits: {retries: 0, iterations: 1}");
    let _model = start(
        &mut repo,
        cli,
        json!([{"steps": [{"http": 429, "retry_after": 1}]}]),
    );
    repo.reconcile().exits(4).says("Provider is down");
    assert_eq!(repo.status()["phases"][0]["attempts"], 0);
}

for_each_cli!(copilot, qwen, gemini: [
    repairs_in_a_resumed_conversation,
    a_401_blocks_at_once,
    a_429_costs_no_attempt
]);
