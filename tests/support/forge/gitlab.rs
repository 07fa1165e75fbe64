//! GitLab, as its API's documentation has it.

use serde_json::{Value, json};

use super::world::{LOG, Run, World};
use crate::support::server::Request;

fn status(run: &Run) -> &'static str {
    match run.conclusion {
        "" => "running",
        "failure" => "failed",
        "cancelled" => "canceled",
        other => other,
    }
}

fn pipeline(id: usize, run: &Run) -> Value {
    let source = if run.event == "push" {
        "push"
    } else {
        "merge_request_event"
    };
    json!({"id": id, "sha": run.commit, "source": source, "status": status(run), "yaml_errors": null})
}

fn is_draft(request: &Value) -> bool {
    request["title"].as_str().unwrap().starts_with("Draft: ")
}

/// A field that a test has set stays as it is.
fn shown(world: &World, number: usize) -> Value {
    let (stored, head) = (&world.pulls[number - 1], world.head(number));
    // A merge request's own pipeline is the head, whatever becomes of the branch's.
    let runs = world.runs_of(&head).into_iter();
    let pipeline = runs
        .max_by_key(|(id, run)| (run.event != "push", *id))
        .map(|(id, run)| pipeline(id, run));
    let obstacles = [
        (is_draft(stored), "draft_status"),
        (world.lacks_review(number), "not_approved"),
        (world.lacks_check(number), "ci_must_pass"),
    ];
    let obstacle = obstacles
        .iter()
        .find(|it| it.0)
        .map_or("mergeable", |it| it.1);
    let mut request = json!({"sha": head, "draft": is_draft(stored), "head_pipeline": pipeline, "detailed_merge_status": obstacle});
    request
        .as_object_mut()
        .unwrap()
        .extend(stored.as_object().unwrap().clone());
    request
}

pub fn answer(world: &mut World, request: &Request, parts: &[&str]) -> Option<(u16, Value)> {
    let body = &request.body;
    let number = parts
        .iter()
        .find_map(|it| it.parse::<usize>().ok())
        .unwrap_or_default();
    let dev = json!({"id": 1, "username": "dev"});
    let found = match (&*request.method, parts) {
        ("GET", []) => {
            let id = if request.path.contains("fork") { 2 } else { 1 };
            json!({"id": id, "web_url": "https://forge.example/me/app", "merge_trains_enabled": world.has_queue})
        }
        ("GET", ["members", "all", "1"]) => json!({"access_level": 30}),
        ("POST", ["merge_requests"]) => {
            if world
                .pulls
                .iter()
                .any(|it| it["source_branch"] == body["source_branch"])
            {
                return Some((
                    409,
                    json!({"message": ["Another open merge request already exists"]}),
                ));
            }
            let number = world.pulls.len() + 1;
            let mut made = json!({"iid": number, "web_url": format!("https://forge.example/{number}"), "state": "opened", "source_project_id": if request.path.contains("fork") { 2 } else { 1 }, "target_project_id": 1});
            made.as_object_mut()?.extend(body.as_object()?.clone());
            world.pulls.push(made);
            world.start_ci(number, is_draft(body));
            return Some((201, shown(world, number)));
        }
        ("GET" | "PUT", ["merge_requests", _]) => {
            world.pulls[number - 1]
                .as_object_mut()?
                .extend(body.as_object().cloned().unwrap_or_default());
            if body["title"].is_string() {
                world.start_ci(number, is_draft(body));
            }
            shown(world, number)
        }
        ("GET", ["merge_requests", _, "approvals"]) => {
            let approval = |_| json!({"user": dev, "approved_at": "2026-01-02T00:00:00Z"});
            json!({"approved_by": Value::from_iter(world.approved.iter().map(approval))})
        }
        ("GET", ["merge_requests", _, "versions"]) => {
            json!([{"head_commit_sha": world.head(number), "created_at": "2026-01-01T00:00:00Z"}])
        }
        // Those of all the commit's pipelines, unless one is named.
        ("GET", ["repository", "commits", commit, "statuses"]) => {
            let runs = world.runs_of(commit).into_iter();
            let named = runs.filter(|(id, _)| {
                request
                    .parameter("pipeline_id")
                    .is_none_or(|it| it == id.to_string())
            });
            named.map(|(id, run)| json!({"id": id, "name": run.name, "status": status(run), "description": null})).collect()
        }
        ("GET", ["pipelines"]) => {
            let runs = world.runs_of(request.parameter("sha")?).into_iter();
            runs.rev().map(|(id, run)| pipeline(id, run)).collect()
        }
        ("GET", ["jobs", _, "trace"]) => json!(LOG),
        ("GET", [.., "discussions" | "notes" | "reviewers"]) => json!([]),
        ("GET", ["merge_trains", ..]) if world.queued == Some(number) => json!({"status": "fresh"}),
        ("POST" | "PUT", ["merge_trains", ..] | [_, _, "merge"])
            if shown(world, number)["detailed_merge_status"] != "mergeable" =>
        {
            return Some((405, json!({"message": "405 Method Not Allowed"})));
        }
        ("POST", ["merge_trains", ..]) => {
            world.queued = Some(number);
            json!([])
        }
        ("PUT", [_, _, "merge"]) => {
            let message = body["squash_commit_message"].as_str().unwrap_or("Squashed");
            world.merge(number, (body["squash"] == true).then(|| message.to_owned()));
            shown(world, number)
        }
        _ => return None,
    };
    Some((200, found))
}
