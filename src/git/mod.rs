//! The user's own `git`, so that their hooks, credentials, LFS and signing apply.

mod by_products;
mod fingerprint;
mod history;
mod index;
mod listing;
mod remote;
mod workspace;
mod worktree;

use std::collections::VecDeque;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::process::{GIT_LOCATION_VARIABLES, secrets};
use crate::text;
pub use fingerprint::Scan;
pub use history::{Change, Head, ref_component};
pub use workspace::Workspace;

/// A pass asks about two or three trees, and a listing of one can take megabytes.
const KEPT_ANSWERS: usize = 12;

/// Commands and what they printed, the latest last.
type Answers = VecDeque<(Vec<String>, Arc<[u8]>)>;

/// One checkout of a repository: the user's, or a linked worktree.
#[derive(Debug, Clone, Default)]
pub struct Git {
    pub top: PathBuf,
    /// Where the project lies below `top`: empty, or a path that ends in a slash.
    pub prefix: String,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    env: Vec<(String, OsString)>,
    answers: Arc<Mutex<Answers>>,
}

impl Git {
    /// Opens the checkout that holds `dir`.
    pub fn open(dir: &Path) -> Result<Self> {
        Self::unchecked(dir).locate()
    }

    /// Runs git in `dir` without first finding out where the repository is, for simple questions.
    pub fn unchecked(dir: &Path) -> Self {
        Self {
            top: dir.to_owned(),
            ..Self::default()
        }
    }

    /// Makes `dir` a new repository.
    pub fn init(dir: &Path) -> Result<Self> {
        let git = Self::unchecked(dir);
        git.run(&["init", "-q", "-b", "main"])?;
        git.locate()
    }

    /// Opens another checkout of this repository, with the project at the same place in it.
    pub fn open_linked(&self, top: &Path) -> Result<Self> {
        let linked = Self {
            top: top.to_owned(),
            ..self.clone()
        }
        .locate()?;
        if linked.common_dir != self.common_dir || !linked.prefix.is_empty() {
            return Err(Error::environment(format!(
                "{} is no worktree of this repository",
                top.display()
            )));
        }
        Ok(Self {
            prefix: self.prefix.clone(),
            ..linked
        })
    }

    /// Whether this worktree still points at its records. If not, git would work on a repository above it.
    pub fn is_still_linked(&self) -> bool {
        let link = std::fs::read_to_string(self.top.join(".git")).unwrap_or_default();
        let target = link
            .trim_end()
            .strip_prefix("gitdir: ")
            .and_then(|path| self.top.join(path).canonicalize().ok());
        target.is_some_and(|target| target == self.git_dir && target.join("HEAD").exists())
    }

    fn locate(self) -> Result<Self> {
        let places = [
            "--show-toplevel",
            "--show-prefix",
            "--git-dir",
            "--git-common-dir",
        ];
        let output = self.output(
            ["rev-parse", "--path-format=absolute"]
                .into_iter()
                .chain(places),
            None,
        )?;
        match String::from_utf8_lossy(&output.stdout)
            .lines()
            .collect::<Vec<_>>()[..]
        {
            [top, prefix, git_dir, common_dir] if output.status.success() => Ok(Self {
                top: top.into(),
                prefix: prefix.to_owned(),
                git_dir: git_dir.into(),
                common_dir: common_dir.into(),
                ..self
            }),
            _ => Err(Error::input(format!(
                "{} is not in a git checkout: {}",
                self.top.canonicalize().unwrap_or(self.top).display(),
                complaint(&output)
            ))
            .remedy("run `git init` and make a first commit; git 2.38 or newer is needed")),
        }
    }

    /// The project's directory in this checkout, where agents and gates run.
    pub fn dir(&self) -> PathBuf {
        self.top.join(&self.prefix).components().collect()
    }

    pub fn with_env(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut git = self.clone();
        git.env.push((name.to_owned(), value.into()));
        git
    }

    pub fn output(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: Option<&[u8]>,
    ) -> Result<Output> {
        let mut command = Command::new("git");
        for name in GIT_LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command
            .current_dir(&self.top)
            .args(args)
            .env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_OPTIONAL_LOCKS", "0");
        command
            .envs(self.env.iter().cloned())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command.stdin(if input.is_some() {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        tracing::debug!(
            "git {}",
            secrets::redact(&format!("{:?}", command.get_args().collect::<Vec<_>>()))
        );
        let finished = command.spawn().and_then(|mut child| {
            std::thread::scope(|scope| {
                if let Some((mut stdin, input)) = child.stdin.take().zip(input) {
                    scope.spawn(move || stdin.write_all(input));
                }
                child.wait_with_output()
            })
        });
        finished.map_err(|error| {
            Error::environment(format!("cannot run git in {}: {error}", self.top.display()))
                .remedy("install git 2.38 or newer, and check that the directory exists")
        })
    }

    pub fn bytes<A: AsRef<OsStr>>(&self, args: &[A], input: Option<&[u8]>) -> Result<Vec<u8>> {
        let output = self.output(args, input)?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let mut words = args.iter().map(|arg| arg.as_ref().to_string_lossy());
        let verb = words
            .find(|word| !word.starts_with('-') && !word.contains('='))
            .unwrap_or_default();
        Err(Error::environment(format!(
            "git {verb} failed: {}",
            complaint(&output)
        )))
    }

    pub fn run<A: AsRef<OsStr>>(&self, args: &[A]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(args, None)?)
            .trim_end()
            .to_owned())
    }

    /// Asks about objects by their ids. Those never change, so each pass need not ask again.
    fn recall<A: AsRef<str>>(&self, args: &[A]) -> Result<Arc<[u8]>> {
        let args: Vec<&str> = args.iter().map(A::as_ref).collect();
        let known = self.answers.lock().ok().and_then(|mut answers| {
            let index = answers.iter().position(|(asked, _)| *asked == args)?;
            answers.remove(index)
        });
        let answer = known.map_or_else(
            || self.bytes(&args, None).map(Arc::from),
            |(_, answer)| Ok(answer),
        )?;
        self.remember(&args, answer.clone());
        Ok(answer)
    }

    fn recall_text<A: AsRef<str>>(&self, args: &[A]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.recall(args)?)
            .trim_end()
            .to_owned())
    }

    fn remember<A: AsRef<str>>(&self, args: &[A], answer: Arc<[u8]>) {
        if let Ok(mut answers) = self.answers.lock() {
            answers.push_back((
                args.iter().map(|arg| arg.as_ref().to_owned()).collect(),
                answer,
            ));
            if answers.len() > KEPT_ANSWERS {
                answers.pop_front();
            }
        }
    }

    /// Asks a question to which failure means "no".
    pub fn query<A: AsRef<OsStr>>(&self, args: &[A]) -> Option<String> {
        self.run(args).ok()
    }
}

fn complaint(output: &Output) -> String {
    let said = [&output.stdout, &output.stderr]
        .map(|stream| String::from_utf8_lossy(stream))
        .join("\n");
    text::tail(secrets::redact(&text::printable(&said)).trim(), 3000).to_owned()
}

/// The records of git's `-z` output.
fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output
        .split(|byte| *byte == 0)
        .filter(|record| !record.is_empty())
}
