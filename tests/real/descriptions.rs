//! What we send agrees with the descriptions that GitHub publishes.

use serde_json::{Value, json};

use crate::support::forge::MockForge;
use crate::support::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn check(repo: &Repo, arguments: &str, sent: Value) -> Ran {
    repo.write("../sent.json", sent.to_string());
    repo.try_sh(&format!(
        "export NODE_PATH=$(dirname \"$(command -v gitea)\")/api-descriptions; node {ROOT}/tests/real/descriptions.cjs {arguments} <../sent.json"
    ))
}

#[test]
#[ignore = "needs GitHub's descriptions; see tests/real/install.sh"]
fn github() {
    let mut repo = Repo::new("", &format!("{WORKS} check) echo more >>value;;"));
    let config = "quick: true\nland: {method: squash, wait_for_checks: 0s}\npull_request: {labels: [a], reviewers: [dev, org/team]}";
    let forge = MockForge::start(&mut repo, "github", &format!("{GATE}{config}"));
    repo.reconcile().exits(0);
    forge.answer(
        "/issues/1/comments",
        json!([{"id": 1, "user": {"login": "dev"}, "body": "/trellis More"}]),
    );
    repo.reconcile().exits(0);
    repo.run("land greet").exits(0);
    let (graphql, rest): (Vec<_>, Vec<_>) = forge
        .records()
        .sent
        .iter()
        .cloned()
        .partition(|it| it.0.ends_with("graphql"));
    assert!(graphql.len() >= 2 && rest.len() >= 6);

    let schema = format!(
        "graphql $NODE_PATH/@octokit/graphql-schema/schema.graphql {ROOT}/manifests/graphql/github.graphql"
    );
    check(&repo, &schema, graphql.into_iter().map(|it| it.1).collect()).exits(0);
    check(
        &repo,
        &schema,
        json!([{"operationName": "Enqueue", "variables": {}}]),
    )
    .exits(1);
    let against = |server| {
        format!(
            "rest $NODE_PATH/@octokit/openapi/generated/{server}.json {ROOT}/tests/support/forge/github.txt"
        )
    };
    check(&repo, &against("api.github.com"), json!(rest)).exits(0);
    check(&repo, &against("ghes-3.17"), json!(rest)).exits(0);
    check(
        &repo,
        &against("ghes-3.17"),
        json!([["PUT /pulls/1/merge", {"merge_method": "fast"}]]),
    )
    .exits(1)
    .says("does not take");
}
