//! A real agent CLI against the scripted model: an emptied environment, a scratch HOME, a dummy key, loopback.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::support::*;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real");

pub struct Model {
    _server: Background,
    log: std::path::PathBuf,
}

impl Model {
    /// Plays `rules` (see `scripted_model/__main__.py`), and points `cli` at it for all that `repo` runs.
    pub fn start(repo: &mut Repo, cli: &str, rules: Value) -> Self {
        repo.write("../script.json", rules.to_string());
        let log = repo.out.join("requests.jsonl");
        let mut server = repo.command("python3");
        server
            .args([
                "-B",
                &format!("{HERE}/scripted_model"),
                "../script.json",
                "--log",
            ])
            .arg(&log);
        let mut server = Background(
            server
                .stdout(Stdio::piped())
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        let url = BufReader::new(server.0.stdout.take().unwrap())
            .lines()
            .next()
            .expect("the model did not start")
            .unwrap();
        let variables = repo.sh(&format!("set -- {url}; . {HERE}/agent-env/{cli}.sh; env"));
        for (name, value) in variables
            .lines()
            .filter_map(|line| line.split_once('='))
            .filter(|(name, _)| *name != "PWD")
        {
            repo.set_env(name, value);
        }
        repo.sh(&format!("command -v {cli}"));
        Self {
            _server: server,
            log,
        }
    }

    /// The requests of the agent proper, without side calls such as titles.
    pub fn requests(&self) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let requests = log
            .lines()
            .map(|line| serde_json::from_str::<Value>(line).unwrap());
        requests
            .filter(|request| {
                request["tools"]
                    .as_array()
                    .is_some_and(|tools| !tools.is_empty())
            })
            .collect()
    }

    /// The first request whose latest user turn holds `text`, whole.
    #[track_caller]
    pub fn request_with(&self, text: &str) -> String {
        let found = self
            .requests()
            .into_iter()
            .find(|request| request["prompt"].as_str().unwrap().contains(text));
        found.unwrap_or_else(|| panic!("no request has {text:?} in its prompt"))["body"].to_string()
    }
}
