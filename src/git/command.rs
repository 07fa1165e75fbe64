//! One checkout, the ways to ask git something in it, and its refusals.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::process::{Captured, Control, Exit, secrets};
use crate::text;

/// Long enough to check out a large repository through LFS.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// One checkout of a repository: the user's, or a linked worktree.
#[derive(Clone)]
pub struct Git {
    pub top: PathBuf,
    /// Where the project lies below `top`: empty, or a path that ends in a slash.
    pub prefix: String,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    /// The remote that the configuration names.
    pub(super) configured_remote: Option<String>,
    pub(super) configured_upstream: Option<String>,
    pub(super) control: Control,
    pub(super) timeout: Duration,
    pub(super) env: Vec<(String, OsString)>,
    /// Settings for `-c`, which only commands that may run hooks or use the network get.
    pub(super) settings: Vec<OsString>,
    /// Its commands run hooks. Only `Sandbox::hooks` asks for that, so no hook gets round the sandbox.
    pub(super) runs_hooks: bool,
    pub(super) memory: Arc<Mutex<Memory>>,
}

impl Git {
    /// Opens the checkout that holds `dir`.
    pub fn open(dir: &Path) -> Result<Self> {
        Self::unchecked(dir).locate()?.map_err(|refusal| {
            let dir = dir.canonicalize().unwrap_or(dir.to_owned());
            Error::input(format!(
                "{} is not in a git checkout: {}",
                dir.display(),
                refusal.complaint()
            ))
            .remedy("run `git init` and make a first commit; git 2.38 or newer is needed")
        })
    }

    /// Runs git in `dir` without first finding out where the repository is, for simple questions.
    pub fn unchecked(dir: &Path) -> Self {
        Self {
            top: dir.to_owned(),
            prefix: String::new(),
            git_dir: PathBuf::new(),
            common_dir: PathBuf::new(),
            configured_remote: None,
            configured_upstream: None,
            control: Control::new(|_| {}),
            timeout: DEFAULT_TIMEOUT,
            env: Vec::new(),
            settings: Vec::new(),
            runs_hooks: false,
            memory: Arc::default(),
        }
    }

    /// Makes `dir` a new repository.
    pub fn init(dir: &Path) -> Result<Self> {
        Self::unchecked(dir).run(&["init", "-q", "-b", "main"])?;
        Self::open(dir)
    }

    pub(super) fn locate(self) -> Result<Result<Self, Refusal>> {
        let question = [
            "rev-parse",
            "--path-format=absolute",
            "--show-toplevel",
            "--show-prefix",
            "--git-dir",
            "--git-common-dir",
        ];
        let answer = match self.try_bytes(&question, None)? {
            Ok(answer) => answer,
            Err(refusal) => return Ok(Err(refusal)),
        };
        match String::from_utf8_lossy(&answer).lines().collect::<Vec<_>>()[..] {
            [top, prefix, git_dir, common_dir] => Ok(Ok(Self {
                top: top.into(),
                prefix: prefix.to_owned(),
                git_dir: git_dir.into(),
                common_dir: common_dir.into(),
                ..self
            })),
            _ => Err(
                Error::environment(format!("git cannot say where {} is", self.top.display()))
                    .remedy("install git 2.38 or newer, and use a path with no line break in it"),
            ),
        }
    }

    /// The project's directory in this checkout, where agents and gates run.
    pub fn dir(&self) -> PathBuf {
        self.top.join(&self.prefix).components().collect()
    }

    /// The lock of `name` for the whole repository. Here it outlasts `git clean`, and all checkouts share it.
    pub fn lock_file(&self, name: &str) -> PathBuf {
        self.common_dir
            .join("trellis/locks")
            .join(crate::text::digest([name]))
    }

    /// This repository from the directory `top`, which has yet to be located.
    pub(super) fn at(&self, top: &Path) -> Self {
        Self {
            top: top.to_owned(),
            ..self.clone()
        }
    }

    pub fn with_env(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut git = self.clone();
        git.env.push((name.to_owned(), value.into()));
        git
    }

    /// Makes its commands belong to `control`, and stop with it.
    pub fn with_control(&self, control: &Control) -> Self {
        Self {
            control: control.clone(),
            ..self.clone()
        }
    }

    /// What `git --version` says, and its first two numbers.
    pub fn version(&self) -> Result<(String, (u32, u32))> {
        static WORDS: OnceLock<String> = OnceLock::new();
        let words = match WORDS.get() {
            Some(words) => words.clone(),
            None => self.run(&["--version"])?,
        };
        WORDS.get_or_init(|| words.clone());
        let mut numbers = words.split([' ', '.']).filter_map(|word| word.parse().ok());
        let number = numbers.next().zip(numbers.next()).unwrap_or((u32::MAX, 0));
        Ok((words, number))
    }

    pub fn control(&self) -> &Control {
        &self.control
    }

    pub fn with_setting(&self, key: &str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.settings
            .push([key.as_ref(), value.as_ref()].join("=".as_ref()));
        git
    }

    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self {
            timeout,
            ..self.clone()
        }
    }

    /// With the remotes that `settings` name.
    pub fn with_remotes(&self, settings: &crate::config::Settings) -> Self {
        Self {
            configured_remote: settings.remote.clone(),
            configured_upstream: settings.upstream.clone(),
            ..self.clone()
        }
    }

    /// Runs a command that git may refuse. The outer error means that git could not run to its end.
    pub fn try_bytes<A: AsRef<OsStr>>(
        &self,
        args: &[A],
        input: Option<&[u8]>,
    ) -> Result<Result<Vec<u8>, Refusal>> {
        let mut words = args.iter().map(|arg| arg.as_ref().to_string_lossy());
        let verb = words
            .find(|word| word == "--version" || !(word.starts_with('-') || word.contains('=')));
        let verb = verb.unwrap_or_default().into_owned();
        let Captured {
            exit,
            stdout,
            stderr,
        } = self.spawn(&verb, args, input)?;
        let Exit::Code(code) = exit else {
            return Err(Error::environment(format!("git {verb} {exit}"))
                .remedy("see whether a hook, a filter or the network holds it up"));
        };
        if code == 0 {
            return Ok(Ok(stdout));
        }
        let refusal = Refusal {
            verb,
            code,
            stdout,
            stderr,
        };
        // The supervisor could not start git, or a signal ended it.
        if matches!(code, 126 | 127 | 129..) {
            let (verb, complaint) = (&refusal.verb, refusal.complaint());
            return Err(Error::environment(format!(
                "git {verb} could not run ({exit}): {complaint}"
            )));
        }
        Ok(Err(refusal))
    }

    /// Runs a command that has to succeed.
    pub fn bytes<A: AsRef<OsStr>>(&self, args: &[A], input: Option<&[u8]>) -> Result<Vec<u8>> {
        Ok(self.try_bytes(args, input)??)
    }

    pub fn run<A: AsRef<OsStr>>(&self, args: &[A]) -> Result<String> {
        Ok(self.try_run(args)??)
    }

    pub fn try_run<A: AsRef<OsStr>>(&self, args: &[A]) -> Result<Result<String, Refusal>> {
        Ok(self.try_bytes(args, None)?.map(|output| trimmed(&output)))
    }

    /// Asks a question to which git says "no" with exit code 1.
    pub fn query<A: AsRef<OsStr>>(&self, args: &[A]) -> Result<Option<String>> {
        match self.try_run(args)? {
            Err(refusal) if refusal.is_plain_no() => Ok(None),
            answer => Ok(Some(answer?)),
        }
    }
}

pub(super) fn trimmed(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end().to_owned()
}

/// The records of git's `-z` output.
pub(super) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|byte| *byte == 0)
        .filter(|record| !record.is_empty())
}

const KEPT_ANSWERS: usize = 64;
/// A listing of one tree can take megabytes.
const KEPT_BYTES: usize = 16 << 20;

/// `None` is git's plain "no".
pub(super) type Answer = Option<Arc<[u8]>>;

/// The answers by their questions, the latest last.
#[derive(Default)]
pub(super) struct Memory(IndexMap<Vec<String>, Answer>);

impl Memory {
    pub fn get(&mut self, args: &[&str]) -> Option<Answer> {
        let index = self.0.keys().position(|asked| asked == args)?;
        self.0.move_index(index, self.0.len() - 1);
        self.0.last().map(|(_, answer)| answer.clone())
    }

    pub fn insert(&mut self, args: Vec<String>, answer: Answer) {
        self.0.insert(args, answer);
        while self.is_too_full() {
            self.0.shift_remove_index(0);
        }
    }

    fn is_too_full(&self) -> bool {
        let bytes: usize = self.0.values().flatten().map(|text| text.len()).sum();
        self.0.len() > KEPT_ANSWERS || (self.0.len() > 2 && bytes > KEPT_BYTES)
    }
}

/// Git ran, and said no.
#[derive(Debug)]
pub struct Refusal {
    pub(super) verb: String,
    pub(super) code: i32,
    pub(super) stdout: Vec<u8>,
    pub(super) stderr: Vec<u8>,
}

impl Refusal {
    /// Exit code 1 is how git answers a question with "no". Other codes mean that it could not answer.
    pub(super) fn is_plain_no(&self) -> bool {
        self.code == 1
    }

    pub fn complaint(&self) -> String {
        let said = [&self.stdout, &self.stderr]
            .map(|stream| String::from_utf8_lossy(stream))
            .join("\n");
        text::last_lines(secrets::redact(&text::printable(&said)).trim(), 3000).to_owned()
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::environment(format!(
            "git {} failed: {}",
            refusal.verb,
            refusal.complaint()
        ))
    }
}
