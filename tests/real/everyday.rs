//! `attach` and `revise` with real agent CLIs, and the default commit message under the real commitlint.

use serde_json::json;

use crate::model::Model;
use crate::support::*;

/// A tmux server of the test's own.
pub struct Terminal<'a>(&'a Repo);

impl<'a> Terminal<'a> {
    pub fn open(repo: &'a Repo, command: &str) -> Self {
        let terminal = Self(repo);
        terminal.tmux(&format!(
            "new-session -d -x 120 -y 50 '{command}; echo ENDED-$?; sleep 600'"
        ));
        terminal
    }

    fn tmux(&self, args: &str) -> String {
        self.0.sh(&format!("tmux -S $OUT/tmux {args}"))
    }

    pub fn screen(&self) -> String {
        self.tmux("capture-pane -p -S -200")
    }

    /// Presses `keys` whenever the screen lacks `text`, since a program drops what is typed before it is ready.
    pub fn press_until(&self, keys: &str, text: &str) {
        eventually(text, || {
            let screen = self.screen();
            println!("{screen}");
            if !screen.contains(text) && !keys.is_empty() {
                self.tmux(&format!("send-keys {keys}"));
            }
            std::thread::sleep(std::time::Duration::from_millis(400));
            screen.contains(text)
        });
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        self.0.try_sh("tmux -S $OUT/tmux kill-server");
    }
}

fn is_revised_and_attached(cli: &str) {
    let mut repo = Repo::new(&format!("agent: {cli}\n{GATE}quick: true"), "");
    let edit = |when: &str, shell: &str, say: &str| json!({"when": when, "steps": [{"shell": shell}, {"say": say}]});
    let rules = json!([
        {"when": "BY-HAND", "steps": [{"say": "ANSWERED-LIVE"}]},
        edit("ONE-MORE-THING", "echo more >>value", "SECOND-WORDS"),
        edit("# Role: implement", "echo good >value", "FIRST-WORDS"),
    ]);
    let model = Model::start(&mut repo, cli, rules);
    repo.reconcile().exits(0);
    repo.run("revise greet -m ONE-MORE-THING")
        .exits(0)
        .says("resumed");
    has(&model.request_with("ONE-MORE-THING"), "FIRST-WORDS");

    // What a person would have answered once, in the CLI's first dialogues.
    let trusted = json!({"hasTrustDialogAccepted": true});
    let settings = json!({
        "hasCompletedOnboarding": true,
        "customApiKeyResponses": {"approved": ["dummy-key"]},
        "projects": {repo.worktree(): trusted, repo.root.to_str().unwrap(): trusted},
    });
    repo.write("../home/.claude.json", settings.to_string());
    let terminal = Terminal::open(&repo, "trellis attach greet");
    terminal.press_until("Enter", "SECOND-WORDS");
    repo.reconcile().exits(3).says("another trellis is working");
    terminal.press_until("BY-HAND", "BY-HAND");
    terminal.press_until("Enter", "ANSWERED-LIVE");
    has(&model.request_with("BY-HAND"), "FIRST-WORDS");
    repo.in_worktree("echo mine >>value");
    terminal.press_until("C-d", "gate test: passed");
    terminal.press_until("", "ENDED-0");
    assert_eq!(repo.commits(), 3);
}

#[test]
#[ignore = "needs Claude Code and tmux"]
fn claude_is_revised_and_attached() {
    is_revised_and_attached("claude");
}

#[test]
#[ignore = "needs Codex and tmux"]
fn codex_is_revised_and_attached() {
    is_revised_and_attached("codex");
}

#[test]
#[ignore = "needs commitlint"]
fn every_default_message_passes_commitlints_conventional_preset() {
    let repo = Repo::new(
        &format!("{GATE}quick: true"),
        "implement) echo good >>value;;",
    );
    let preset = repo.sh(
        "echo $(dirname $(command -v commitlint))/../@commitlint/config-conventional/lib/index.js",
    );
    repo.script(
        ".git/hooks/commit-msg",
        &format!("commitlint --strict --config '{preset}' --edit \"$1\""),
    );
    let long = "POST /users answers 400 when name is empty. ".repeat(9);
    repo.add_task(
        TASK,
        json!({"title": "Reject empty names", "description": long}),
    );
    repo.reconcile().exits(0);
    for request in [
        &long,
        "Use Title Case.",
        "README",
        "登录页面",
        "Émile's fix",
    ] {
        repo.run(&format!("revise greet -m \"{request}\"")).exits(0);
    }
    repo.in_worktree("echo more >>value");
    repo.reconcile().exits(0);
    assert_eq!(repo.commits(), 7);
}
