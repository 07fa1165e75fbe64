//! A mock of GitHub's and GitLab's pull request APIs, written from their documentation.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};
use tiny_http::{Header, Response, Server};

use super::Repo;

pub const TOKEN: &str = "forge-token-0123";

#[derive(Default)]
pub struct Records {
    pub pulls: Vec<Value>,
    /// Statuses and headers to answer with first. A POST is carried out all the same, as if its answer were lost.
    pub faults: VecDeque<(u16, Option<(&'static str, String)>)>,
    /// Answers to other GETs, by path below the repository.
    pub answers: BTreeMap<String, Value>,
    /// Statuses and answers that go before all else, by method and path, as in `PUT /pulls/1/merge`.
    pub replies: BTreeMap<String, (u16, Value)>,
    /// The method, path and body of each request that is no GET.
    pub sent: Vec<(String, Value)>,
    /// Each request's method and path, and the status that it got.
    pub log: Vec<String>,
}

pub struct MockForge {
    server: Arc<Server>,
    records: Arc<Mutex<Records>>,
}

impl Repo {
    /// Gives the repository a bare `origin` with `main` on it.
    pub fn add_origin(&self) {
        self.sh("git init -q --bare -b main ../origin.git && git remote add origin $OUT/origin.git && git push -qu origin main");
    }
}

impl MockForge {
    /// `kind` is `github` or `gitlab`.
    pub fn start(repo: &mut Repo, kind: &'static str, config: &str) -> Self {
        let (server, records) = (
            Arc::new(Server::http("127.0.0.1:0").unwrap()),
            Arc::<Mutex<Records>>::default(),
        );
        repo.configure(&format!(
            "{config}\nforge: {{kind: {kind}, api_url: 'http://{}/api', repository: me/app}}",
            server.server_addr()
        ));
        repo.commit();
        repo.add_origin();
        repo.set_env(&format!("{}_TOKEN", kind.to_uppercase()), TOKEN);
        let forge = Self {
            server: server.clone(),
            records: records.clone(),
        };
        std::thread::spawn(move || {
            server
                .incoming_requests()
                .for_each(|request| serve(kind, request, &mut records.lock().unwrap()))
        });
        forge
    }

    pub fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().unwrap()
    }

    pub fn answer(&self, path: &str, answer: Value) {
        self.records().answers.insert(path.to_owned(), answer);
    }

    pub fn reply(&self, request: &str, status: u16, answer: Value) {
        self.records()
            .replies
            .insert(request.to_owned(), (status, answer));
    }

    /// The bodies of the requests with this method and path.
    pub fn sent(&self, request: &str) -> Vec<Value> {
        let records = self.records();
        let sent = records.sent.iter().filter(|(line, _)| line == request);
        sent.map(|(_, body)| body.clone()).collect()
    }

    /// The description of the only pull request.
    #[track_caller]
    pub fn body(&self) -> String {
        let pulls = &self.records().pulls;
        assert_eq!(pulls.len(), 1);
        pulls[0]["body"]
            .as_str()
            .or(pulls[0]["description"].as_str())
            .unwrap()
            .to_owned()
    }
}

impl Drop for MockForge {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn serve(kind: &str, mut request: tiny_http::Request, records: &mut Records) {
    let header = |name: &'static str| {
        request
            .headers()
            .iter()
            .find(|header| header.field.equiv(name))
            .map(|header| header.value.to_string())
    };
    let (authorized, known_tag) = (
        header("Authorization") == Some(format!("Bearer {TOKEN}"))
            && header("User-Agent").is_some(),
        header("If-None-Match"),
    );
    let body = serde_json::from_reader(request.as_reader()).unwrap_or(Value::Null);
    let (method, url) = (request.method().to_string(), request.url().to_owned());
    let path = url.trim_start_matches(if kind == "github" {
        "/api/repos/me/app"
    } else {
        "/api/projects/me%2Fapp"
    });
    let (mut status, answer, mut extra) = if authorized {
        answer(kind, &method, path, body, records)
    } else {
        (401, json!({"message": "Bad credentials"}), None)
    };
    let tag = format!(
        "\"{:x}\"",
        answer.to_string().bytes().fold(0u64, |hash, byte| hash
            .wrapping_mul(31)
            .wrapping_add(byte.into()))
    );
    if status == 200 && known_tag == Some(tag.clone()) {
        status = 304;
    }
    // Trying the token, as a run starts, uses up no fault.
    let is_probe = ["", "/members/all", "/collaborators/me/permission"].contains(&path);
    if !is_probe && let Some(fault) = records.faults.pop_front().filter(|fault| fault.0 != 0) {
        (status, extra) = fault;
    }
    if !is_probe {
        records.log.push(format!(
            "{method} {} {status}",
            path.split('?').next().unwrap()
        ));
    }
    let text = answer
        .as_str()
        .map_or_else(|| answer.to_string(), str::to_owned);
    let mut response = Response::from_string(if status == 304 { String::new() } else { text })
        .with_status_code(status);
    for (name, value) in extra.into_iter().chain([("ETag", tag)]) {
        response.add_header(Header::from_bytes(name, value).unwrap());
    }
    let _ = request.respond(response);
}

fn answer(
    kind: &str,
    method: &str,
    url: &str,
    mut body: Value,
    records: &mut Records,
) -> (u16, Value, Option<(&'static str, String)>) {
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    let (collection, update) = if kind == "github" {
        ("/pulls", "PATCH")
    } else {
        ("/merge_requests", "PUT")
    };
    let one = path
        .strip_prefix(collection)
        .and_then(|rest| rest.strip_prefix('/')?.parse::<usize>().ok());
    let request = format!("{method} {path}");
    if method != "GET" {
        records.sent.push((request.clone(), body.clone()));
    }
    if let Some((status, answer)) = records.replies.get(&request) {
        return (*status, answer.clone(), None);
    }
    match (method, one) {
        ("GET", _) if path.is_empty() => (
            200,
            json!({"owner": {"login": "me"}, "permissions": {"push": true}}),
            None,
        ),
        ("GET", _) if path == "/collaborators/me/permission" => {
            (200, json!({"permission": "admin"}), None)
        }
        ("POST", _) if path.ends_with("/comments") || path.ends_with("/notes") => {
            let comments = records.answers.entry(path.to_owned()).or_insert(json!([]));
            comments.as_array_mut().unwrap().push(body.clone());
            (201, body, None)
        }
        // One a page and unfiltered, so that paging has to be followed.
        ("GET", _) if path == collection => {
            let page: usize = query
                .split('&')
                .find_map(|pair| pair.strip_prefix("page="))
                .map_or(1, |page| page.parse().unwrap());
            let open: Vec<&Value> = records
                .pulls
                .iter()
                .filter(|pull| pull["state"].as_str().unwrap().starts_with("open"))
                .collect();
            let next = (page < open.len()).then(|| {
                (
                    "Link",
                    format!(
                        "<http://elsewhere.invalid/x?page={}>; rel=\"next\"",
                        page + 1
                    ),
                )
            });
            (200, json!(Vec::from_iter(open.get(page - 1))), next)
        }
        ("POST", _) if path == collection => {
            let (number, branch) = (
                records.pulls.len() + 1,
                body["head"]
                    .as_str()
                    .or(body["source_branch"].as_str())
                    .unwrap()
                    .to_owned(),
            );
            if records
                .pulls
                .iter()
                .any(|pull| pull["head"]["ref"] == branch || pull["source_branch"] == branch)
            {
                return (
                    if kind == "github" { 422 } else { 409 },
                    json!({"message": "A pull request already exists"}),
                    None,
                );
            }
            let url = format!("https://forge.example/{number}");
            let added = match kind {
                "github" => {
                    json!({"number": number, "html_url": url, "state": "open", "head": {"ref": branch}})
                }
                _ => {
                    json!({"iid": number, "web_url": url, "state": "opened", "source_project_id": 1, "target_project_id": 1})
                }
            };
            body.as_object_mut()
                .unwrap()
                .extend(added.as_object().unwrap().clone());
            records.pulls.push(body.clone());
            (201, body, None)
        }
        (_, Some(number)) if method == update || method == "GET" => {
            records.pulls[number - 1]
                .as_object_mut()
                .unwrap()
                .extend(body.as_object().cloned().unwrap_or_default());
            (200, records.pulls[number - 1].clone(), None)
        }
        _ if !records.answers.contains_key(path)
            && [
                "check-runs",
                "status",
                "statuses",
                "reviews",
                "comments",
                "discussions",
                "notes",
            ]
            .iter()
            .any(|list| path.ends_with(list)) =>
        {
            (200, json!([]), None)
        }
        _ => records
            .answers
            .get(path)
            .map_or((404, json!({"message": "Not Found"}), None), |answer| {
                (200, answer.clone(), None)
            }),
    }
}
