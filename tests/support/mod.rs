//! A real repository in a temporary directory, and the real binary run on it with an emptied environment.

// Each test crate uses its own part of this.
#![allow(dead_code)]

mod background;
pub mod cases;
pub mod forge;
mod ran;
pub mod scenarios;
pub mod server;
pub mod tracker;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

pub use background::*;
pub use ran::*;

pub const TASK: &str = "01-01-greet";
pub const TASK_DIR: &str = ".trellis/tasks/01-01-greet";
pub const BRANCH: &str = "trellis/01-01-greet";
/// Passes once `value` holds `good`, and counts its runs.
pub const GATE: &str = "gates: [{name: test, run: 'echo test >>$OUT/gates; grep good value'}]\n";
/// An agent that gets it right at once.
pub const WORKS: &str = "implement) echo good >value;;";

pub struct Repo {
    _temp: TempDir,
    /// For what agents and gates write down; `$OUT` to them.
    pub out: PathBuf,
    pub root: PathBuf,
    pub env: Vec<(String, String)>,
}

impl Repo {
    /// A repository with one commit and no `.trellis`.
    pub fn bare() -> Self {
        let temp = tempfile::Builder::new()
            .prefix("trellis-test")
            .tempdir()
            .unwrap();
        let out = temp.path().canonicalize().unwrap();
        let repo = Self {
            root: out.join("repo"),
            out,
            _temp: temp,
            env: Vec::new(),
        };
        repo.write(
            "../home/.gitconfig",
            "[user]\nname = Test\nemail = test@localhost\n[maintenance]\nauto = false\n",
        );
        repo.write("value", "bad\n");
        repo.git("init -q -b main");
        repo.commit();
        repo
    }

    /// A committed project with one task. `arms` are the arms of a shell `case` on the agent's role.
    pub fn new(config: &str, arms: &str) -> Self {
        let repo = Self::uncommitted(config, arms);
        repo.commit();
        repo
    }

    pub fn uncommitted(config: &str, arms: &str) -> Self {
        let repo = Self::bare();
        repo.configure(config);
        repo.agent(arms);
        repo.write(".trellis/spec/style.md", "SPEC-STYLE\n");
        repo.add_task(TASK, json!({}));
        repo
    }

    pub fn add_task(&self, name: &str, extra: Value) {
        let mut fields = json!({"title": "Greet", "status": "planning"});
        fields
            .as_object_mut()
            .unwrap()
            .extend(extra.as_object().unwrap().clone());
        self.write(
            &format!(".trellis/tasks/{name}/task.json"),
            format!("{fields:#}"),
        );
        self.write(
            &format!(".trellis/tasks/{name}/prd.md"),
            "# Greet\n\n- [ ] PRD-TEXT\n",
        );
    }

    /// Writes `reconcile.yaml`: `config` first, so that its line numbers are its own. The sandbox is off unless that
    /// says otherwise, since agents and gates write down what they do in `$OUT`.
    pub fn configure(&self, config: &str) {
        let agent = format!(
            "agents: {{script: {{command: [{}/agent.sh]}}}}",
            self.out.display()
        );
        let defaults = [
            "agent: script",
            &agent,
            "backoff: {initial: 0s}",
            "sandbox: off",
        ];
        let unset = |line: &&str| {
            !config
                .lines()
                .any(|own| own.split(':').next() == line.split(':').next())
        };
        let defaults: Vec<&str> = defaults.into_iter().filter(unset).collect();
        self.write(
            ".trellis/reconcile.yaml",
            format!("{config}\n{}\n", defaults.join("\n")),
        );
    }

    /// Takes the `sandbox` key out of `reconcile.yaml`.
    pub fn use_default_sandbox(&self) {
        let path = ".trellis/reconcile.yaml";
        self.write(path, self.read(path).replace("sandbox: off\n", ""));
    }

    /// As on a machine that forbids user namespaces.
    pub fn break_bubblewrap(&self) {
        let refusal = "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1";
        self.script("../bin/bwrap", refusal);
    }

    pub fn agent(&self, arms: &str) {
        let log = r#"cat >"$OUT/prompt-$TRELLIS_ROLE"; echo "$TRELLIS_ROLE" >>"$OUT/calls"; N=$TRELLIS_ITERATION"#;
        self.script(
            "../agent.sh",
            &format!("{log}\ncase $TRELLIS_ROLE in\n{arms}\nesac"),
        );
    }

    pub fn script(&self, path: &str, body: &str) {
        // Written by a child: a file open for writing while another test forks cannot be executed.
        self.write(&format!("{path}.text"), format!("#!/bin/sh\n{body}\n"));
        self.sh(&format!("cat '{path}.text' >'{path}'; rm '{path}.text'"));
        fs::set_permissions(self.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn write_task(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write(&format!("{TASK_DIR}/{name}"), content);
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn json(&self, path: &str) -> Value {
        serde_json::from_str(&self.read(path)).unwrap()
    }

    pub fn task_json(&self) -> Value {
        self.json(&format!("{TASK_DIR}/task.json"))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// The lines of a file in `$OUT`, joined by spaces.
    pub fn noted(&self, name: &str) -> String {
        fs::read_to_string(self.out.join(name))
            .unwrap_or_default()
            .lines()
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// The roles that ran since this was last asked.
    pub fn calls(&self) -> String {
        self.take("calls")
    }

    pub fn take(&self, name: &str) -> String {
        let noted = self.noted(name);
        let _ = fs::remove_file(self.out.join(name));
        noted
    }

    pub fn prompt(&self, role: &str) -> String {
        self.read(&format!("../prompt-{role}"))
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let binaries = Path::new(env!("CARGO_BIN_EXE_trellis"))
            .parent()
            .unwrap()
            .display();
        command
            .env_clear()
            .current_dir(&self.root)
            .stdin(Stdio::null());
        command.env(
            "PATH",
            format!(
                "{}/bin:{binaries}:{}",
                self.out.display(),
                std::env::var("PATH").unwrap()
            ),
        );
        command
            .env("HOME", self.out.join("home"))
            .env("OUT", &self.out)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
            .env("TMPDIR", &self.out)
            .envs(self.env.iter().cloned());
        command
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.to_owned(), value.to_owned()));
    }

    /// With another home, rustup's proxies would find no toolchain.
    pub fn add_rust_to_path(&mut self) {
        let sysroot = Command::new("rustc").args(["--print", "sysroot"]).output();
        let sysroot = Ran::from(sysroot.unwrap()).stdout;
        let path = self.sh("echo $PATH");
        self.set_env("PATH", &format!("{}/bin:{path}", sysroot.trim()));
    }

    pub fn try_sh(&self, script: &str) -> Ran {
        self.command("sh")
            .args(["-c", script])
            .output()
            .unwrap()
            .into()
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.try_sh(script).exits(0).stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        self.sh(&format!("git {args}"))
    }

    pub fn commit(&self) {
        self.git("add -A && git commit -q --allow-empty -m change");
    }

    pub fn trellis(&self, args: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_trellis"));
        command.args(shlex::split(args).unwrap());
        command
    }

    pub fn run(&self, args: &str) -> Ran {
        self.trellis(args).output().unwrap().into()
    }

    pub fn spawn(&self, args: &str) -> Background {
        let log = |name: &str| {
            fs::File::options()
                .create(true)
                .append(true)
                .open(self.out.join(name))
                .unwrap()
        };
        Background(
            self.trellis(args)
                .stdout(log("stdout"))
                .stderr(log("stderr"))
                .spawn()
                .unwrap(),
        )
    }

    /// Starts a command that serves the page. Returns it, and the address that it has printed first.
    pub fn serve(&self, args: &str) -> (Background, String) {
        self.write("../stdout", "");
        let server = self.spawn(args);
        eventually("the address", || self.read("../stdout").contains('\n'));
        (
            server,
            self.read("../stdout").lines().next().unwrap().to_owned(),
        )
    }

    pub fn reconcile(&self) -> Ran {
        self.run("reconcile greet")
    }

    pub fn status(&self) -> Value {
        self.run("status greet --json").exits(0).json()
    }

    pub fn worktree(&self) -> String {
        self.status()["worktree"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn in_worktree(&self, script: &str) -> String {
        self.sh(&format!("cd '{}' && {script}", self.worktree()))
    }

    pub fn commits(&self) -> usize {
        self.git(&format!("rev-list --count main..{BRANCH}"))
            .parse()
            .unwrap()
    }

    /// The files that the task's branch changes.
    pub fn delivered(&self) -> String {
        self.git(&format!("diff --name-only main...{BRANCH}"))
            .replace('\n', " ")
    }

    #[track_caller]
    pub fn wait_for(&self, name: &str) {
        eventually(name, || !self.noted(name).is_empty());
    }
}

/// How this machine reaches its registries.
pub fn network_variables() -> impl Iterator<Item = (String, String)> {
    let parts = [
        "CERT",
        "CA_BUNDLE",
        "CAINFO",
        "_PROXY",
        "INDEX",
        "_REGISTRY",
    ];
    std::env::vars().filter(move |(name, _)| {
        let name = name.to_uppercase();
        parts.iter().any(|part| name.contains(part)) && !name.contains("TOKEN")
    })
}
