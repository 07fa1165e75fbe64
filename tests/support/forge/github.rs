//! GitHub, as its API's description has it.

use serde_json::{Value, json};

use super::world::{LOG, Run, World};
use crate::support::server::Request;

pub fn answer(world: &mut World, request: &Request, parts: &[&str]) -> Option<(u16, Value)> {
    let body = &request.body;
    let number = parts
        .get(1)
        .and_then(|it| it.parse::<usize>().ok())
        .unwrap_or_default();
    let conclusion = |run: &Run| Some(run.conclusion).filter(|it| !it.is_empty());
    let found = match (&*request.method, parts) {
        ("GET", []) => {
            json!({"html_url": "https://forge.example/me/app", "owner": {"login": "me"}, "permissions": {"push": true}})
        }
        ("GET", ["collaborators", "me" | "dev", "permission"]) => json!({"permission": "admin"}),
        ("POST", ["pulls"]) => {
            if world
                .pulls
                .iter()
                .any(|pull| pull["head"]["ref"] == body["head"])
            {
                return Some((422, json!({"message": "A pull request already exists"})));
            }
            let number = world.pulls.len() + 1;
            let branch = body["head"].as_str()?.rsplit(':').next();
            world.pulls.push(json!({
                "number": number, "node_id": number.to_string(), "html_url": format!("https://forge.example/{number}"),
                "state": "open", "title": body["title"], "body": body["body"], "draft": body["draft"], "user": {"login": "me"},
                "head": {"ref": branch}, "base": {"ref": body["base"], "sha": world.git(&["rev-parse", "main"])},
            }));
            world.start_ci(number, body["draft"] == true);
            return Some((201, world.pulls[number - 1].clone()));
        }
        ("GET" | "PATCH", ["pulls", _]) => {
            let pull = &mut world.pulls[number - 1];
            for (key, value) in body.as_object().into_iter().flatten() {
                pull[key] = if key == "base" {
                    json!({"ref": value})
                } else {
                    value.clone()
                };
            }
            pull.clone()
        }
        ("POST", ["issues", _, "labels"]) => json!([]),
        ("POST", ["pulls", _, "requested_reviewers"]) => {
            let is_wrong = |name: &Value| name == "me" || name.to_string().contains('/');
            return Some((
                if body["reviewers"].as_array()?.iter().any(is_wrong) {
                    422
                } else {
                    201
                },
                json!({}),
            ));
        }
        ("GET", ["pulls", _, "reviews"]) => {
            let review = |commit| json!({"id": 1, "user": {"login": "dev"}, "state": "APPROVED", "commit_id": commit});
            world.approved.iter().map(review).collect()
        }
        ("GET", ["commits", commit, "check-runs"]) => {
            let job = |(id, run): (usize, &Run)| json!({"id": id, "name": run.name, "conclusion": conclusion(run), "app": {"slug": "github-actions"}, "check_suite": {"id": id}, "output": {"title": null}});
            json!({"check_runs": Value::from_iter(world.runs_of(commit).into_iter().map(job))})
        }
        ("GET", ["actions", "runs"]) => {
            let run = |(id, run): (usize, &Run)| json!({"id": id, "name": "CI", "workflow_id": run.workflow, "event": run.event, "check_suite_id": id, "conclusion": conclusion(run)});
            json!({"workflow_runs": Value::from_iter(world.runs_of(request.parameter("head_sha").unwrap_or_default()).into_iter().map(run))})
        }
        ("GET", ["actions", "jobs", _, "logs"]) => json!("early\n".repeat(9000) + LOG),
        ("GET", [.., "status"]) => json!({"statuses": []}),
        ("GET", [.., "comments"]) => json!([]),
        // No rule and no queue holds an admin back.
        ("PUT", ["pulls", _, "merge"]) => {
            if world.pulls[number - 1]["draft"] == true {
                return Some((405, json!({"message": "Pull Request is still a draft"})));
            } else if body["sha"] != world.head(number) {
                return Some((409, json!({"message": "Head branch was modified"})));
            }
            let message = format!(
                "Squashed\n\n{}",
                body["commit_message"].as_str().unwrap_or_default()
            );
            world.merge(
                number,
                (body["merge_method"] == "squash").then_some(message),
            );
            json!({"merged": true})
        }
        _ => return None,
    };
    Some((200, found))
}

pub fn graphql(world: &mut World, body: &Value) -> Value {
    let variables = &body["variables"];
    let by_id = variables["id"].as_str().map(|id| id.parse().unwrap());
    let number = by_id.or(variables["number"].as_u64()).unwrap() as usize;
    let is_blocked = world.lacks_review(number) || world.lacks_check(number);
    let operation = body["operationName"].as_str().unwrap();
    if !body["query"]
        .as_str()
        .unwrap()
        .contains(&format!(" {operation}("))
    {
        return json!({"errors": [{"message": format!("No operation named \"{operation}\"")}]});
    }
    let pull = match operation {
        "MarkReady" => {
            world.pulls[number - 1]["draft"] = json!(false);
            world.start_ci(number, false);
            return json!({"data": {}});
        }
        "Enqueue" if is_blocked => {
            return json!({"data": null, "errors": [{"message": "Required status check is expected"}]});
        }
        "Enqueue" => {
            world.queued = Some(number);
            return json!({"data": {}});
        }
        "Threads" => json!({"reviewThreads": {"nodes": []}}),
        _ => json!({
            "id": number.to_string(),
            "state": if world.pulls[number - 1]["merged"] == true { "MERGED" } else { "OPEN" },
            "mergeStateStatus": if is_blocked { "BLOCKED" } else { "CLEAN" },
            "reviewDecision": world.lacks_review(number).then_some("REVIEW_REQUIRED"),
            "isMergeQueueEnabled": world.has_queue,
            "isInMergeQueue": world.queued == Some(number),
            "timelineItems": {"nodes": [{"reason": "failed_checks"}]},
        }),
    };
    json!({"data": {"repository": {"pullRequest": pull}}})
}
