//! Models of Linear and Jira, over one list of issues. A page holds one issue, so that paging has to be followed.

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

use super::Repo;
use super::server::{Request, Server};

pub const LINEAR_KEY: &str = "lin_api_dummy0123";
const JIRA_LOGIN: &str = "Basic bWVAZXhhbXBsZS5jb206amlyYS10b2tlbi0wMTIz";
const STATES: [&str; 4] = ["Todo", "In Progress", "In Review", "Done"];

#[derive(Default)]
pub struct Ticket {
    pub is_labelled: bool,
    pub blocked_by: Vec<usize>,
    /// Each state that it was moved to.
    pub moves: Vec<String>,
    /// The whole requests.
    pub comments: Vec<Value>,
    pub links: Vec<String>,
}

#[derive(Default)]
pub struct Board {
    /// The first is `ENG-1`.
    pub tickets: Vec<Ticket>,
    /// A comment is stored, and its answer lost.
    pub loses_answers: bool,
    pub is_limited: bool,
    /// Jira's workflow demands a field for each move.
    pub demands_fields: bool,
    pub requests: Vec<Value>,
}

pub struct Tracker {
    pub server: Server,
    board: Arc<Mutex<Board>>,
}

impl Tracker {
    /// `kind` is `linear` or `jira`. Also returns the line of configuration for it.
    pub fn start(repo: &mut Repo, kind: &'static str, tickets: Vec<Ticket>) -> (Self, String) {
        let board = Arc::new(Mutex::new(Board {
            tickets,
            ..Board::default()
        }));
        let served = board.clone();
        let server = Server::start(move |request| {
            let mut board = served.lock().unwrap();
            board.requests.push(request.body.clone());
            let (status, answer) = match (kind, request.header("Authorization")) {
                ("linear", _) if board.is_limited => (
                    400,
                    json!({"errors": [{"extensions": {"code": "RATELIMITED"}}]}),
                ),
                _ if board.is_limited => (429, json!({})),
                ("linear", LINEAR_KEY) => board.linear(&request.body),
                ("jira", JIRA_LOGIN) => board.jira(&request),
                // Jira searches for anybody, and shows them nothing.
                _ if request.path.ends_with("/jql") => (200, json!({"issues": [], "isLast": true})),
                _ => (401, json!({})),
            };
            (status, answer, Vec::new())
        });
        repo.set_env("LINEAR_API_KEY", LINEAR_KEY);
        repo.set_env("JIRA_EMAIL", "me@example.com");
        repo.set_env("JIRA_API_TOKEN", "jira-token-0123");
        let keys = if kind == "linear" {
            "team: ENG, api_url"
        } else {
            "project: ENG, url"
        };
        let config = format!(
            "intake: {{{kind}: {{label: trellis, {keys}: '{}'}}}}",
            server.url()
        );
        (Self { server, board }, config)
    }

    pub fn board(&self) -> MutexGuard<'_, Board> {
        self.board.lock().unwrap()
    }
}

impl Board {
    fn state(&self, index: usize) -> &str {
        self.tickets[index]
            .moves
            .last()
            .map_or(STATES[0], String::as_str)
    }

    fn index(&self, key: &str) -> Option<usize> {
        let number: usize = key.strip_prefix("ENG-")?.parse().ok()?;
        (1..=self.tickets.len())
            .contains(&number)
            .then(|| number - 1)
    }

    /// The page at `cursor`, and the cursor of the next.
    fn page(&self, cursor: &Value) -> (Option<usize>, Option<String>) {
        let at: usize = cursor.as_str().map_or(0, |it| it.parse().unwrap());
        let mut wanted = (at..self.tickets.len())
            .filter(|it| self.tickets[*it].is_labelled && self.state(*it) != "Done");
        (wanted.next(), wanted.next().map(|it| it.to_string()))
    }

    fn comment(&mut self, index: usize, request: Value, answer: Value) -> (u16, Value) {
        self.tickets[index].comments.push(request);
        (if self.loses_answers { 502 } else { 200 }, answer)
    }

    fn link(&mut self, index: usize, url: &Value) {
        let links = &mut self.tickets[index].links;
        links.push(url.as_str().unwrap().to_owned());
        links.dedup();
    }

    fn in_linear(&self, index: usize) -> Value {
        let brief = |index: usize| json!({"identifier": format!("ENG-{}", index + 1), "state": {"type": if self.state(index) == "Done" { "completed" } else { "started" }}});
        let blockers = self.tickets[index]
            .blocked_by
            .iter()
            .map(|it| json!({"type": "blocks", "issue": brief(it - 1)}));
        let mut issue = json!({
            "id": format!("ENG-{}", index + 1), "title": "Greet", "url": "https://tracker.example/i",
            "description": "ISSUE-TEXT\n\n## Acceptance criteria\n\n- [ ] It says `good`\n- [ ] 问候",
            "inverseRelations": {"nodes": Value::from_iter(blockers)},
            "team": {"states": {"nodes": STATES.map(|name| json!({"id": name, "name": name}))}},
        });
        issue
            .as_object_mut()
            .unwrap()
            .extend(brief(index).as_object().unwrap().clone());
        issue
    }

    fn linear(&mut self, body: &Value) -> (u16, Value) {
        let given = &body["variables"];
        let named = |key: &str| self.index(given[key].as_str()?);
        let done = json!({"done": {"success": true}});
        let data = match (
            body["operationName"].as_str().unwrap(),
            named("issue").or(named("id")),
        ) {
            ("Wanted", _) => {
                let (index, next) = self.page(&given["after"]);
                json!({"issues": {"nodes": Value::from_iter(index.map(|it| self.in_linear(it))), "pageInfo": {"hasNextPage": next.is_some(), "endCursor": next}}})
            }
            ("Said", _) => {
                let all = self.tickets.iter().flat_map(|it| &it.comments);
                json!({"comments": {"nodes": Vec::from_iter(all.filter(|it| it["id"] == given["id"]))}})
            }
            (_, None) => {
                return (
                    200,
                    json!({"data": null, "errors": [{"message": "Entity not found: Issue"}]}),
                );
            }
            ("One", Some(index)) => json!({"issue": self.in_linear(index)}),
            ("Comment", Some(index)) => {
                return self.comment(index, given.clone(), json!({"data": done}));
            }
            ("Link", Some(index)) => {
                self.link(index, &given["url"]);
                done
            }
            (_, Some(index)) => {
                self.tickets[index]
                    .moves
                    .push(given["state"].as_str().unwrap().to_owned());
                done
            }
        };
        (200, json!({"data": data}))
    }

    fn in_jira(&self, index: usize) -> Value {
        let brief = |index: usize| {
            let status = json!({"name": self.state(index), "statusCategory": {"key": self.state(index).to_lowercase()}});
            json!({"key": format!("ENG-{}", index + 1), "fields": {"summary": "Greet", "status": status}})
        };
        let node = |kind: &str, content: Value| json!({"type": kind, "attrs": {"level": 2}, "content": content});
        let text = |text: &str| json!({"type": "text", "text": text});
        let code = json!({"type": "text", "text": "good", "marks": [{"type": "code"}]});
        let item = |content| node("listItem", json!([node("paragraph", content)]));
        let mut issue = brief(index);
        issue["fields"]["description"] = node(
            "doc",
            json!([
                node("paragraph", json!([text("ISSUE-TEXT")])),
                node("heading", json!([text("Acceptance criteria")])),
                node(
                    "bulletList",
                    json!([
                        item(json!([text("It says "), code])),
                        item(json!([text("问候")]))
                    ])
                ),
            ]),
        );
        let link = |it: &usize| json!({"type": {"name": "Blocks"}, "inwardIssue": brief(it - 1)});
        issue["fields"]["issuelinks"] = self.tickets[index].blocked_by.iter().map(link).collect();
        issue
    }

    fn jira(&mut self, request: &Request) -> (u16, Value) {
        let parts = Vec::from_iter(request.path.trim_start_matches("/rest/api/3/").split('/'));
        let body = &request.body;
        let answer = match (
            &*request.method,
            &parts[..],
            parts.get(1).and_then(|key| self.index(key)),
        ) {
            ("GET", ["project", "ENG"], _) => json!({"key": "ENG"}),
            ("POST", ["search", "jql"], _) => {
                let (index, next) = self.page(&body["nextPageToken"]);
                json!({"issues": Value::from_iter(index.map(|it| self.in_jira(it))), "isLast": next.is_none(), "nextPageToken": next})
            }
            ("GET", ["issue", _], Some(index)) => self.in_jira(index),
            ("GET", [.., "comment"], Some(index)) => {
                let comments = &self.tickets[index].comments;
                let at: usize = request.parameter("startAt").unwrap().parse().unwrap();
                json!({"total": comments.len(), "comments": Vec::from_iter(comments.get(at))})
            }
            ("POST", [.., "comment"], Some(index)) => {
                return self.comment(index, body.clone(), json!({}));
            }
            ("POST", [.., "remotelink"], Some(index)) => {
                self.link(index, &body["globalId"]);
                json!({})
            }
            ("GET", [.., "transitions"], _) => {
                json!({"transitions": STATES.map(|name| json!({"id": name, "to": {"name": name}}))})
            }
            ("POST", [.., "transitions"], _) if self.demands_fields => {
                return (
                    400,
                    json!({"errors": {"resolution": "Resolution is required."}}),
                );
            }
            ("POST", [.., "transitions"], Some(index)) => {
                self.tickets[index]
                    .moves
                    .push(body["transition"]["id"].as_str().unwrap().to_owned());
                return (204, json!(""));
            }
            _ => return (404, json!({"errorMessages": ["Issue does not exist"]})),
        };
        (200, answer)
    }
}
