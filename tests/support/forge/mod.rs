//! Models of GitHub and GitLab, with faults and canned answers laid over them.

mod github;
mod gitlab;
mod world;

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::Repo;
use super::server::{Answer, Request, Server};
pub use world::{Run, World};

pub const TOKEN: &str = "forge-token-0123";

#[derive(Default)]
pub struct Records {
    pub world: World,
    /// Statuses and headers to answer with first. A POST is carried out all the same, as if its answer were lost.
    pub faults: VecDeque<(u16, Option<(&'static str, String)>)>,
    /// Answers to GETs, by path below the repository.
    pub answers: BTreeMap<String, Value>,
    /// Statuses and answers that go before all else, by method and path, as in `PUT /pulls/1/merge`.
    pub replies: BTreeMap<String, (u16, Value)>,
    /// The method, path and body of each request that is no GET.
    pub sent: Vec<(String, Value)>,
    /// Each request's method and path, and the status that it got.
    pub log: Vec<String>,
    /// The requests that the forge's description does not allow.
    undescribed: Vec<String>,
}

pub struct MockForge {
    server: Server,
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
        let records = Arc::<Mutex<Records>>::default();
        records.lock().unwrap().world.origin = repo.out.join("origin.git");
        let served = records.clone();
        let server =
            Server::start(move |request| serve(kind, &request, &mut served.lock().unwrap()));
        repo.configure(&format!(
            "{config}\nforge: {{kind: {kind}, api_url: '{}/api', repository: me/app}}",
            server.url()
        ));
        repo.commit();
        repo.add_origin();
        repo.set_env(&format!("{}_TOKEN", kind.to_uppercase()), TOKEN);
        Self { server, records }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    pub fn world<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        change(&mut self.records().world)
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
        let pulls = &self.records().world.pulls;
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
        if !std::thread::panicking() {
            assert_eq!(self.records().undescribed, [""; 0]);
        }
    }
}

/// Whether a line of `description` has the request's method, its path and all of its fields.
fn is_described(description: &str, request: &Request, parts: &[&str]) -> bool {
    let in_body = request
        .body
        .as_object()
        .into_iter()
        .flat_map(|body| body.keys());
    let fields = Vec::from_iter(request.query.iter().map(|it| &it.0).chain(in_body));
    description.lines().any(|line| {
        let words = Vec::from_iter(line.split(' '));
        let pattern = Vec::from_iter(words[1].split('/').filter(|it| !it.is_empty()));
        words[0] == request.method
            && pattern.len() == parts.len()
            && pattern
                .iter()
                .zip(parts)
                .all(|(own, part)| *own == "{}" || own == part)
            && fields
                .iter()
                .all(|field| words[2..].contains(&field.as_str()))
    })
}

fn serve(kind: &str, request: &Request, records: &mut Records) -> Answer {
    let path = request
        .path
        .trim_start_matches("/api/repos/me/app")
        .trim_start_matches("/api/projects/me%2Fapp")
        .trim_start_matches("/api/projects/fork%2Fapp");
    let is_authorized = request.header("Authorization").ends_with(TOKEN)
        && !request.header("User-Agent").is_empty();
    let (mut status, answer, mut headers) = if is_authorized {
        answer(kind, request, path, records)
    } else {
        (401, json!({"message": "Bad credentials"}), Vec::new())
    };
    let mut hasher = DefaultHasher::new();
    answer.hash(&mut hasher);
    let tag = format!("\"{:x}\"", hasher.finish());
    if status == 200 && request.header("If-None-Match") == tag {
        status = 304;
    }
    // Trying the token, as a run starts, uses up no fault.
    if !["", "/members/all", "/collaborators/me/permission"].contains(&path) {
        if let Some(fault) = records.faults.pop_front().filter(|fault| fault.0 != 0) {
            (status, headers) = (fault.0, Vec::from_iter(fault.1));
        }
        records
            .log
            .push(format!("{} {path} {status}", request.method));
    }
    headers.push(("ETag", tag));
    (
        status,
        if status == 304 { json!("") } else { answer },
        headers,
    )
}

fn answer(kind: &str, request: &Request, path: &str, records: &mut Records) -> Answer {
    let line = format!("{} {path}", request.method);
    let parts = Vec::from_iter(path.split('/').skip(1));
    let (description, model): (_, fn(&mut World, &Request, &[&str]) -> _) = match kind {
        "github" => (include_str!("github.txt"), github::answer),
        _ => (include_str!("gitlab.txt"), gitlab::answer),
    };
    // What is not below the repository is GraphQL, or for a repository's new name.
    if !path.starts_with("/api/") && !is_described(description, request, &parts) {
        records
            .undescribed
            .push(format!("{line} {:?} {}", request.query, request.body));
    }
    if request.method != "GET" {
        records.sent.push((line.clone(), request.body.clone()));
    }
    let (status, answer) = match (&*request.method, &parts[..]) {
        _ if records.replies.contains_key(&line) => records.replies[&line].clone(),
        ("GET", _) if records.answers.contains_key(path) => (200, records.answers[path].clone()),
        ("POST", ["api", "graphql"]) => (200, github::graphql(&mut records.world, &request.body)),
        ("POST", [.., "comments" | "notes"]) => {
            let comments = records.answers.entry(path.to_owned()).or_insert(json!([]));
            let comments = comments.as_array_mut().unwrap();
            let user = json!({"id": 1, "login": "me"});
            comments.push(
                json!({"id": comments.len() + 1, "user": user, "body": request.body["body"]}),
            );
            (201, request.body.clone())
        }
        ("PATCH" | "PUT", [.., "comments" | "notes", id]) => {
            let threads = records.answers.values_mut().filter_map(Value::as_array_mut);
            let comment = threads
                .flatten()
                .find(|comment| comment["id"].as_u64() == id.parse().ok())
                .unwrap();
            comment["body"] = request.body["body"].clone();
            (200, comment.clone())
        }
        // One a page and unfiltered, so that paging has to be followed.
        ("GET", ["pulls" | "merge_requests"]) => {
            let page: usize = request
                .parameter("page")
                .map_or(1, |it| it.parse().unwrap());
            let is_open = |pull: &&Value| pull["state"].as_str().unwrap().starts_with("open");
            let open = Vec::from_iter(records.world.pulls.iter().filter(is_open));
            let link = format!(
                "<http://elsewhere.invalid/x?page={}>; rel=\"next\"",
                page + 1
            );
            let next = (page < open.len()).then_some(("Link", link));
            return (
                200,
                json!(Vec::from_iter(open.get(page - 1))),
                Vec::from_iter(next),
            );
        }
        _ => model(&mut records.world, request, &parts)
            .unwrap_or((404, json!({"message": "Not Found"}))),
    };
    (status, answer, Vec::new())
}
