//! The Agent Client Protocol, against an agent that is a shell script.

use serde_json::{Value, json};

use crate::support::*;

/// Answers by the method. `$OUT/heard` gets all that it is sent. `prompt` are the commands for a prompt.
fn project(config: &str, capabilities: &str, prompt: &str) -> Repo {
    let repo = Repo::new("", "");
    repo.configure(&format!(
        "{GATE}quick: true\nagent: it\nagents: {{it: {{acp: [{}/acp.sh]}}}}\n{config}",
        repo.out.display()
    ));
    repo.script(
        "../acp.sh",
        &format!(
            r#"answer() {{ printf '{{"jsonrpc":"2.0","id":%s,%s}}\n' "$id" "$1"; }}
update() {{ printf '{{"method":"session/update","params":{{"update":%s}}}}\n' "$1"; }}
say() {{ update '{{"sessionUpdate":"agent_message_chunk","content":{{"type":"text","text":"'"$1"'"}}}}'; }}
finish() {{ answer '"result":{{"stopReason":"end_turn","usage":{{"inputTokens":7,"outputTokens":3,"totalTokens":15}}}}'; }}
ask() {{
  printf '{{"id":"p","method":"session/request_permission","params":{{"toolCall":%s,"options":[%s]}}}}\n' "$1" \
    '{{"optionId":"ever","kind":"allow_always"}},{{"optionId":"yes","kind":"allow_once"}},{{"optionId":"no","kind":"reject_once"}}'
  read -r reply; echo "$reply" | sed 's/.*"optionId":"\([a-z]*\)".*/\1/' >>$OUT/answers
}}
echo 'not JSON'
while read -r line; do
  printf '%s\n' "$line" >>$OUT/heard
  id=$(printf '%s' "$line" | sed -n 's/^{{"id":\([0-9]*\),.*/\1/p')
  case $line in
    *'"method":"initialize"'*) answer '"result":{{"protocolVersion":'${{VERSION:-1}}',"agentCapabilities":{capabilities}}}';;
    *'"method":"session/new"'*) answer '"result":{{"sessionId":"s1"}}';;
    *'"method":"session/load"'*) say 'BLOCKED: old words'; answer '"result":{{}}';;
    *'"method":"session/resume"'*) answer '"error":{{"code":-32002,"message":"gone"}}';;
    *'"method":"session/prompt"'*) {prompt};;
  esac
done"#
        ),
    );
    repo
}

fn methods(repo: &Repo) -> String {
    let heard = repo.read("../heard");
    let messages = heard
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let methods: Vec<String> = messages
        .filter_map(|it| Some(it["method"].as_str()?.replace("session/", "")))
        .collect();
    methods.join(" ")
}

const THIRD_TIME: &str = r#"echo x >>$OUT/turns; n=$(wc -l <$OUT/turns | xargs); echo $n >value; [ $n != 3 ] || echo good >value
    update '{"sessionUpdate":"usage_update","used":999,"cost":{"amount":'$n',"currency":"USD"}}'; finish"#;

#[test]
fn a_conversation_is_loaded_and_its_replay_does_not_count() {
    let repo = project("", r#"{"loadSession":true}"#, THIRD_TIME);
    repo.reconcile().exits(0).says("resumed");
    assert_eq!(
        methods(&repo),
        "initialize new prompt initialize new prompt initialize load prompt"
    );
    // The cost of the resumed conversation runs on from 2 to 3.
    assert_eq!(
        repo.status()["usage"],
        json!({"input_tokens": 36, "output_tokens": 9, "cost_usd": 4.0})
    );
}

#[test]
fn a_conversation_that_is_gone_or_cannot_be_kept_is_begun_again_at_no_cost() {
    let repo = project(
        "limits: {iterations: 2}",
        r#"{"sessionCapabilities":{"resume":{}}}"#,
        THIRD_TIME,
    );
    repo.reconcile().exits(0);
    has(&methods(&repo), "initialize resume initialize new prompt");
    let repo = project("limits: {iterations: 2}", "{}", THIRD_TIME);
    repo.reconcile().exits(0).never_says("resumed");
}

#[test]
fn permission_goes_by_the_role_and_is_never_given_for_good() {
    let requests = r#"for command in 'git log --grep commit' 'cd a && git -C . push' 'git stash'; do
          ask '{"toolCallId":"c","kind":"execute","rawInput":{"command":"'"$command"'"}}'; done
        for path in value ../../elsewhere; do ask '{"toolCallId":"c","kind":"edit","locations":[{"path":"'$path'"}]}'; done
        ask '{"toolCallId":"c","kind":"read"}'
        echo '{"id":9,"method":"fs/read_text_file"}'; read -r reply; echo "$reply" | grep -o 32601 >>$OUT/answers
        [ $TRELLIS_ROLE = research ] || echo good >value; say Done; finish"#;
    let repo = project("", "{}", requests);
    repo.reconcile().exits(0);
    assert_eq!(repo.take("answers"), "yes no no yes no yes 32601");
    repo.run("research Why").exits(0);
    assert_eq!(repo.take("answers"), "no no no no no yes 32601");
}

#[test]
fn each_way_to_fail_has_its_ending() {
    let silent = r#"answer '"result":{"stopReason":"end_turn"}'"#;
    for (prompt, ending) in [
        (
            r#"answer '"error":{"code":-32000,"message":"Log in"}'"#.to_owned(),
            "Login refused",
        ),
        (
            r#"answer '"error":{"code":-32603,"message":"x","data":{"errorKind":"rate_limit"}}'"#
                .to_owned(),
            "Provider is down",
        ),
        (
            format!("say 'exceeded retry limit, last status: 429 Too Many'; {silent}"),
            "Provider is down",
        ),
        (
            format!("say 'Error: Authentication failed (HTTP 401)'; {silent}"),
            "Login refused",
        ),
        (silent.to_owned(), "nothing said or done"),
        (
            r#"answer '"result":{"stopReason":"refusal"}'"#.to_owned(),
            "ended with `refusal`",
        ),
        ("exit 0".to_owned(), "before the end of its turn"),
    ] {
        let repo = project("limits: {iterations: 1, retries: 0}", "{}", &prompt);
        repo.reconcile().says(ending).never_says("trellis land");
    }
    let mut repo = project("", "{}", "finish");
    repo.set_env("VERSION", "2");
    repo.reconcile().exits(4).says("speaks version 2 of ACP");
}

#[test]
fn a_turn_that_is_stopped_is_cancelled_and_a_long_prompt_arrives_whole() {
    let repo = project(
        "context_injection: {max_artifact_bytes: 0, max_total_bytes: 0}",
        "{}",
        "echo x >$OUT/started",
    );
    repo.write_task("prd.md", format!("{}THE-END", "many words ".repeat(20_000)));
    let mut run = repo.spawn("reconcile greet");
    repo.wait_for("started");
    run.signal("INT");
    assert_eq!(run.wait(), 130);
    assert_eq!(methods(&repo), "initialize new prompt cancel");
    has(&repo.read("../heard"), "THE-END");
}

#[test]
fn an_agent_has_a_command_or_speaks_acp_and_not_both() {
    let repo = Repo::new("", WORKS);
    repo.configure("agents: {it: {command: [a], acp: [b]}}");
    repo.reconcile()
        .exits(2)
        .says("reconcile.yaml:1")
        .says("both `acp` and `command`");
}
