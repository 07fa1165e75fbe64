//! What the models of GitHub and GitLab share: pull requests on a real repository, rules, CI and a merge queue.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

#[derive(Default)]
pub struct World {
    pub origin: PathBuf,
    /// As the forge's API gives them. The first is number 1.
    pub pulls: Vec<Value>,
    /// The base's rules, which GitHub lets an admin's token skip. Ours is one.
    pub needs_review: bool,
    pub needs_check: Option<&'static str>,
    pub has_queue: bool,
    /// The commit that `dev` has approved.
    pub approved: Option<String>,
    /// The pull request that is in the queue.
    pub queued: Option<usize>,
    pub runs: Vec<Run>,
    /// How CI ends for a pull request that is ready. It skips a draft.
    pub ci: Option<&'static str>,
}

/// One run of a workflow or a pipeline, with one job.
#[derive(Clone)]
pub struct Run {
    pub commit: String,
    pub workflow: u64,
    pub event: &'static str,
    pub name: &'static str,
    /// In GitHub's words. It is empty while it runs.
    pub conclusion: &'static str,
    /// If not, the forge does not list it yet.
    pub has_appeared: bool,
}

impl Run {
    pub fn new(commit: &str, conclusion: &'static str) -> Self {
        Self {
            commit: commit.to_owned(),
            workflow: 1,
            event: "pull_request",
            name: "ci",
            conclusion,
            has_appeared: true,
        }
    }
}

pub const LOG: &str = "LOG-TAIL";

impl World {
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear()
            .envs(std::env::vars().filter(|it| it.0 == "PATH"));
        git.args(["-c", "user.name=Forge", "-c", "user.email=forge@localhost"]);
        let output = git
            .arg("--git-dir")
            .arg(&self.origin)
            .args(args)
            .output()
            .unwrap();
        String::from_utf8_lossy(&output.stdout).trim().to_owned()
    }

    pub fn head(&self, number: usize) -> String {
        let pull = &self.pulls[number - 1];
        let branch = pull["source_branch"]
            .as_str()
            .or(pull["head"]["ref"].as_str());
        self.git(&["rev-parse", "-q", "--verify", branch.unwrap()])
    }

    /// Those that the forge lists, each with its id.
    pub fn runs_of(&self, commit: &str) -> Vec<(usize, &Run)> {
        (1..)
            .zip(&self.runs)
            .filter(|(_, run)| run.commit == commit && run.has_appeared)
            .collect()
    }

    /// Starts CI, as opening a pull request or marking it ready does. For a ready one, that takes a while to show.
    pub fn start_ci(&mut self, number: usize, is_draft: bool) {
        if let Some(conclusion) = self.ci {
            let run = Run::new(
                &self.head(number),
                if is_draft { "skipped" } else { conclusion },
            );
            self.runs.push(Run {
                has_appeared: is_draft,
                ..run
            });
        }
    }

    pub fn show_runs(&mut self) {
        self.runs.iter_mut().for_each(|run| run.has_appeared = true);
    }

    pub fn lacks_review(&self, number: usize) -> bool {
        self.needs_review && self.approved != Some(self.head(number))
    }

    pub fn lacks_check(&self, number: usize) -> bool {
        let runs = self.runs_of(&self.head(number));
        self.needs_check.is_some_and(|name| {
            !runs
                .iter()
                .any(|(_, run)| run.name == name && run.conclusion == "success")
        })
    }

    /// `squashed` is the message of a squashed commit.
    pub fn merge(&mut self, number: usize, squashed: Option<String>) {
        let head = self.head(number);
        let tree = self.git(&["merge-tree", "--write-tree", "main", &head]);
        let mut args = vec!["commit-tree", &tree, "-p", "main", "-m"];
        match &squashed {
            Some(message) => args.push(message),
            None => args.extend(["Merge", "-p", &head]),
        }
        let commit = self.git(&args);
        self.git(&["update-ref", "refs/heads/main", &commit]);
        let pull = &mut self.pulls[number - 1];
        pull["state"] = json!(if pull["iid"].is_null() {
            "closed"
        } else {
            "merged"
        });
        pull["merged"] = json!(true);
        pull["merge_commit_sha"] = json!(commit);
    }

    pub fn end_queue(&mut self, passes: bool) {
        let number = self.queued.take().expect("nothing is queued");
        if passes {
            self.merge(number, None);
        }
    }
}
