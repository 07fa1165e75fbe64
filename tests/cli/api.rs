//! The JSON API beneath the page, and what it refuses.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::*;

pub struct Api {
    host: String,
    token: String,
    pub server: Background,
}

impl Api {
    pub fn start(repo: &Repo, command: &str) -> Self {
        let (server, address) = repo.serve(command);
        let (host, token) = address
            .trim_start_matches("http://")
            .split_once("/?token=")
            .unwrap();
        assert!(host.starts_with("127.0.0.1:") && token.len() >= 32);
        Self {
            host: host.to_owned(),
            token: token.to_owned(),
            server,
        }
    }

    fn connect(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let _may_be_refused_early = write!(
            stream,
            "{line} HTTP/1.0\r\n{headers}Content-Length: {}\r\n\r\n{body}",
            body.len()
        );
        stream
    }

    /// The whole response.
    fn raw(&self, line: &str, headers: &str, body: &str) -> String {
        let mut response = String::new();
        let _may_be_reset = self
            .connect(line, headers, body)
            .read_to_string(&mut response);
        response
    }

    fn headers(&self) -> String {
        format!(
            "Host: {}\r\nAuthorization: Bearer {}\r\n",
            self.host, self.token
        )
    }

    #[track_caller]
    pub fn call(&self, line: &str, body: Value, status: u16) -> Value {
        let response = self.raw(line, &self.headers(), &body.to_string());
        has(response.lines().next().unwrap(), &format!(" {status} "));
        serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call(&format!("GET /api/{path}"), json!({}), 200)
    }
}

#[test]
fn a_repair_from_a_landing_stays_marked_until_it_has_been_shown() {
    let gate = "verify: ['[ ! -e uses ] || [ -e $(cat uses) ]']\nquick: true";
    let repo = Repo::new(
        gate,
        "implement) echo value >uses;; check) echo renamed >uses;;",
    );
    repo.reconcile().exits(0);
    repo.git("mv value renamed && git commit -qm rename");
    let api = Api::start(&repo, "ui");
    let land = |body: Value| {
        let heard = api.get("news")["notice"].clone();
        api.call(&format!("POST /api/tasks/{TASK}/land"), body, 200);
        eventually("the landing", || api.get("news")["notice"] != heard);
    };
    for _ in 0..2 {
        land(json!({"repair": "another"}));
        assert_eq!(
            api.get(&format!("tasks/{TASK}"))["row"]["label"],
            "Not landed"
        );
        assert!(!repo.exists("uses"));
    }
    let repair = &api.get(&format!("tasks/{TASK}"))["repair"];
    has(repair["diff"].as_str().unwrap(), "+renamed");
    land(json!({"repair": repair["digest"]}));
    assert_eq!(repo.read("uses"), "renamed\n");
}

#[test]
fn a_request_needs_the_token_our_host_and_no_other_origin() {
    let repo = Repo::new(GATE, WORKS);
    let api = Api::start(&repo, "ui");
    let Api { host, token, .. } = &api;
    let bearer = format!("Authorization: Bearer {token}\r\n");
    for (headers, status) in [
        (format!("Host: {host}\r\n"), "401"),
        (
            format!("Host: {host}\r\nAuthorization: Bearer {}\r\n", &token[1..]),
            "401",
        ),
        (format!("Host: evil.example\r\n{bearer}"), "403"),
        (bearer.clone(), "403"),
        (
            format!("Host: {host}\r\nOrigin: http://evil.example\r\n{bearer}"),
            "403",
        ),
        (format!("Host: {host}\r\nOrigin: null\r\n{bearer}"), "403"),
    ] {
        for line in [
            "GET /",
            "GET /api/tasks",
            "GET /api/events",
            "POST /api/tasks/01-01-greet/run",
        ] {
            let response = api.raw(line, &headers, "");
            has(response.lines().next().unwrap(), status);
            lacks(&response, "greet");
        }
    }
    let page = api.raw(
        &format!("GET /?token={token}"),
        &format!("Host: {host}\r\n"),
        "",
    );
    has(&page, "default-src 'none'");
    lacks(&page, "unsafe-");
    assert_eq!(repo.calls(), "");
    assert_eq!(repo.try_sh(&format!("grep -r {token} .")).code, 1);
}

#[test]
fn bad_requests_get_their_reason_and_change_nothing() {
    let repo = Repo::new(GATE, WORKS);
    repo.reconcile().exits(0);
    let api = Api::start(&repo, "ui");
    for (line, body, status, words) in [
        ("GET /api/tasks/..%2F..%2F.git", json!({}), 404, "no task"),
        ("GET /api/tasks/greet", json!({}), 404, "no task"),
        (
            "GET /assets/..%2Freconcile.yaml",
            json!({}),
            404,
            "no such file",
        ),
        (
            "GET /api/tasks/01-01-greet/diff?tree=--output=x",
            json!({}),
            400,
            "whole id",
        ),
        (
            "GET /api/tasks/01-01-greet/runs/9/output",
            json!({}),
            400,
            "run 9",
        ),
        (
            "GET /api/report?since=soon",
            json!({}),
            400,
            "no length of time",
        ),
        ("POST /api/tasks", json!({"requirement": " "}), 400, "empty"),
        (
            "POST /api/tasks/01-01-greet/approve",
            json!({}),
            400,
            "missing field `tree`",
        ),
        (
            "POST /api/tasks/01-01-greet/approve",
            json!({"tree": "abcdef"}),
            400,
            "review it again",
        ),
        (
            "POST /api/tasks/01-01-greet/revise",
            json!({}),
            400,
            "empty",
        ),
        (
            "POST /api/tasks/01-01-greet/explode",
            json!({}),
            400,
            "no action",
        ),
    ] {
        has(
            api.call(line, body, status)["error"].as_str().unwrap(),
            words,
        );
    }
    api.raw(
        "POST /api/tasks",
        &api.headers(),
        &json!({"requirement": "x".repeat(2 << 20)}).to_string(),
    );
    assert_eq!(api.get("tasks")["tasks"].as_array().unwrap().len(), 1);
    assert_eq!(repo.status()["reason"], "Verified");
    let port = api.host.split(':').nth(1).unwrap();
    repo.run(&format!("ui --port {port}"))
        .exits(4)
        .says("choose another");
}

#[test]
fn the_stream_tells_of_a_run_and_the_diff_has_numbered_lines() {
    let work = r"implement) echo good >value; printf '\0' >data; printf 'a = 1 # \342\200\256\n' >新.py; ln -sf value old;;";
    let repo = Repo::new(GATE, work);
    repo.write("old", "file\n");
    repo.commit();
    let mut api = Api::start(&repo, "ui");
    let mut stream = BufReader::new(api.connect("GET /api/events", &api.headers(), ""))
        .lines()
        .map(Result::unwrap);
    stream.find(|line| line.contains("connected")).unwrap();
    api.call("POST /api/tasks/01-01-greet/run", json!({}), 200);
    stream.find(|line| line.contains(r#""ok":true"#)).unwrap();
    repo.add_task("later", json!({}));
    stream
        .find(|line| line.contains(r#""tasks":["#) && line.contains("later"))
        .unwrap();

    assert_eq!(
        api.get("tasks/01-01-greet")["actions"],
        json!(["approve", "land", "revise", "suspend", "discard"])
    );
    let change = api.get("tasks/01-01-greet/diff");
    let files = change["files"].as_array().unwrap().iter();
    let counts: Vec<Value> = files
        .map(|file| json!([file["path"], file["added"], file["removed"]]))
        .collect();
    assert_eq!(
        json!(counts),
        json!([
            ["data", 0, 0],
            ["old", 1, 1],
            ["value", 1, 1],
            ["新.py", 1, 0]
        ])
    );
    let tree = change["tree"].as_str().unwrap();
    let lines = api.get(&format!(
        "tasks/01-01-greet/diff/lines?tree={tree}&path=%E6%96%B0.py"
    ));
    assert_eq!(lines["lines"][1]["new"], 1);
    has(&lines.to_string(), r##"["comment","# \\u{202e}"]"##);
    assert_eq!(api.get("report")["needs_you"][0]["task"], TASK);
    api.server.signal("INT");
    assert_eq!(api.server.wait(), 0);
}

#[test]
fn the_pages_jobs_share_one_cap_with_the_watchers() {
    let works = "implement) mkdir $OUT/busy || echo x >$OUT/overlap; sleep 0.3; rmdir $OUT/busy; echo good >value;;";
    for command in ["ui --jobs 1", "watch --ui --jobs 1"] {
        let repo = Repo::new(&format!("{GATE}quick: true"), works);
        repo.add_task("a", json!({"status": "in_progress"}));
        repo.add_task("b", json!({}));
        let api = Api::start(&repo, command);
        for task in ["a", "b", TASK] {
            api.call(&format!("POST /api/tasks/{task}/run"), json!({}), 200);
        }
        eventually("all three", || {
            repo.run("status --json")
                .stdout
                .matches("Converged")
                .count()
                == 3
        });
        assert_eq!(repo.noted("overlap"), "");
    }
}
