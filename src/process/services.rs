//! The servers that one job needs, such as a database: they are started before it, waited for, and ended after it.
//!
//! This binary does that as a wrapper around the job, inside the job's sandbox. So a service is as confined as the job,
//! has the job's own loopback if that has one, and is ended by the job's supervisor even if the controller is killed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use indexmap::IndexMap;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::job::{Exit, Job};
use crate::error::{Error, Result};
use crate::{files, text};

/// The first argument that makes this binary the wrapper.
pub const ARGUMENT: &str = "__services";
/// Has the port of each service, so that a runner's helper can tell them from servers that were there before.
const PORTS_VARIABLE: &str = "TRELLIS_SERVICE_PORTS";
/// Begins each line that the wrapper prints: `[service NAME] TEXT`.
const MARK: &str = "[service ";
/// Begins the text of the line about a service that has kept the job from starting.
const FAILED: &str = "did not start: ";
/// `EX_UNAVAILABLE`.
const UNAVAILABLE: i32 = 69;
const POLL: Duration = Duration::from_millis(15);
/// Less than the supervisor gives the wrapper, so that there is time to remove the data.
const TIME_TO_END: Duration = Duration::from_millis(1500);
const SHOWN_BYTES: usize = 3000;

/// One server, with all its settings resolved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Service {
    pub name: String,
    /// The name of its manifest, if it is built in.
    pub uses: Option<String>,
    pub run: String,
    /// It is ready once this passes. With `None`, once its port answers or `run` has passed.
    pub ready: Option<String>,
    /// For itself, for the services after it, and for the job. A value may name `$PORT`, `$DATA` or an earlier variable.
    pub env: IndexMap<String, String>,
    /// How long it may take to get ready.
    pub timeout: Duration,
    pub preparation: Option<Preparation>,
}

/// How the folder is made of which a service's `$DATA` is a copy.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Preparation {
    /// Prints the version of the service's program. Another version needs another folder.
    pub version: String,
    /// Fills `$DATA`.
    pub run: String,
    /// Where the result is kept, once it has been made.
    pub folder: Option<PathBuf>,
}

/// What becomes of a job if one of its services does not start.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Need {
    /// It does not run, and fails.
    Strict,
    /// It runs without. An agent may have been sent to mend that very service.
    Lenient,
}

/// What the wrapper has printed among a job's output.
#[derive(Debug, Default)]
pub struct Heard {
    /// The service that did not start, and how it ended.
    pub failure: Option<(String, String)>,
    /// The end of each service's log.
    pub logs: String,
}

/// Has `job` start among `services`, which are in the order in which they start.
pub fn wrap(job: &mut Job, services: &[Service], need: Need) -> Result<()> {
    let program = std::env::current_exe().map_err(Error::environment)?;
    let plan = serde_json::json!([services, need]).to_string();
    let wrapper = [program.into(), ARGUMENT.into(), plan.into()];
    job.argv.splice(..0, wrapper);
    Ok(())
}

impl Heard {
    /// Takes in whole lines of a job's output.
    pub fn read(&mut self, lines: &str) {
        for line in lines.lines() {
            let said = line
                .strip_prefix(MARK)
                .and_then(|rest| rest.split_once("] "));
            let Some((name, words)) = said.filter(|_| self.logs.len() < 4 * SHOWN_BYTES) else {
                continue;
            };
            match words.strip_prefix(FAILED) {
                Some(ending) => self.failure = Some((name.to_owned(), ending.to_owned())),
                None => self.logs += &format!("{line}\n"),
            }
        }
    }
}

/// Runs `PLAN PROGRAM ARGS...` and returns the program's exit code.
pub fn main(args: &[OsString]) -> i32 {
    let [plan, program, args @ ..] = args else {
        return 2;
    };
    let mut job = Command::new(program);
    job.args(args);
    let ran = serde_json::from_slice(plan.as_encoded_bytes())
        .map_err(io::Error::other)
        .and_then(|(services, need): (Vec<Service>, Need)| {
            let runtime =
                super::control::runtime().map_err(|error| io::Error::other(error.to_string()))?;
            runtime.block_on(serve(&services, need, job))
        });
    ran.unwrap_or_else(|error| {
        eprintln!(
            "cannot start {} with its services: {error}",
            program.display()
        );
        126
    })
}

/// A service that has been started.
struct Instance<'a> {
    service: &'a Service,
    child: Child,
    group: Option<Pid>,
    log: File,
}

/// The services of one run, and the variables that they have given so far.
struct Instances<'a> {
    folder: &'a Path,
    started: Vec<Instance<'a>>,
    env: HashMap<String, String>,
}

async fn serve(services: &[Service], need: Need, mut job: Command) -> io::Result<i32> {
    let mut told_to_stop = signal(SignalKind::terminate())?;
    let folder = tempfile::Builder::new()
        .prefix("trellis-services")
        .tempdir()?;
    let mut instances = Instances {
        folder: folder.path(),
        started: Vec::new(),
        env: HashMap::new(),
    };
    let refusal = tokio::select! {
        failure = instances.start_all(services) => failure?.filter(|_| need == Need::Strict),
        _ = told_to_stop.recv() => Some(UNAVAILABLE),
    };
    let code = match refusal {
        Some(code) => code,
        None => {
            let mut child = job.envs(&instances.env).spawn()?;
            let status = tokio::select! {
                status = child.wait() => status,
                _ = told_to_stop.recv() => {
                    let _ = pid_of(&child).map(|pid| kill_process(pid, Signal::TERM));
                    instances.signal(Signal::TERM);
                    child.wait().await
                }
            };
            match Exit::from(status?) {
                Exit::Code(code) => code,
                _ => 1,
            }
        }
    };
    if code != 0 && need == Need::Strict {
        instances.started.iter_mut().for_each(Instance::show_log);
    }
    instances.end().await;
    Ok(code)
}

fn pid_of(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

impl<'a> Instances<'a> {
    /// Starts each once the one before it is ready. If one fails, it returns the exit code that says so.
    async fn start_all(&mut self, services: &'a [Service]) -> io::Result<Option<i32>> {
        for service in services {
            if let Some(exit) = self.start(service).await? {
                eprintln!("{MARK}{}] {FAILED}{exit}", service.name);
                return Ok(Some(match exit {
                    // The shell's codes for a program that it cannot find or start.
                    Exit::Code(code @ (126 | 127)) => code,
                    _ => UNAVAILABLE,
                }));
            }
        }
        Ok(None)
    }

    /// Returns when `service` is ready, or else how it has ended.
    async fn start(&mut self, service: &'a Service) -> io::Result<Option<Exit>> {
        let deadline = Instant::now() + service.timeout;
        let data = self.folder.join(self.started.len().to_string());
        // PostgreSQL refuses a folder that others can enter.
        std::fs::DirBuilder::new().mode(0o700).create(&data)?;
        if let Some(prepared) = service
            .preparation
            .iter()
            .find_map(|made| made.folder.as_ref())
        {
            files::copy(prepared, &data).map_err(|error| io::Error::other(error.message))?;
        }
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?
            .local_addr()?
            .port();
        let own = HashMap::from([
            ("PORT".to_owned(), port.to_string()),
            ("DATA".to_owned(), data.display().to_string()),
        ]);
        *self.env.entry(PORTS_VARIABLE.to_owned()).or_default() += &format!("{port} ");
        for (name, value) in &service.env {
            let value = expanded(value, |name| {
                own.get(name)
                    .or(self.env.get(name))
                    .cloned()
                    .or(std::env::var(name).ok())
            });
            self.env.insert(name.clone(), value);
        }
        let log = tempfile::tempfile_in(self.folder)?;
        let shell = |script: &str| {
            let mut command = Command::new("sh");
            command.args(["-c", script]).envs(&self.env).envs(&own);
            command
                .stdin(Stdio::null())
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            command
        };
        let mut ready = service.ready.as_deref().map(shell);
        let mut run = shell(&service.run);
        run.stdout(log.try_clone()?).stderr(log.try_clone()?);
        let child = run.process_group(0).spawn()?;
        let instance = self.started.push_mut(Instance {
            service,
            group: pid_of(&child),
            child,
            log,
        });
        let waited = timeout_at(deadline, instance.wait_until_ready(ready.as_mut(), port));
        waited
            .await
            .unwrap_or(Ok(Some(Exit::TimedOut(service.timeout))))
    }

    fn signal(&self, signal: Signal) {
        for group in self.started.iter().filter_map(|instance| instance.group) {
            let _ = kill_process_group(group, signal);
        }
    }

    async fn end(&mut self) {
        self.signal(Signal::TERM);
        let ended = async {
            for instance in &mut self.started {
                let _ = instance.child.wait().await;
            }
        };
        let _ = timeout(TIME_TO_END, ended).await;
        self.signal(Signal::KILL);
    }
}

impl Instance<'_> {
    /// Returns how it has ended, if it fails first.
    async fn wait_until_ready(
        &mut self,
        mut ready: Option<&mut Command>,
        port: u16,
    ) -> io::Result<Option<Exit>> {
        loop {
            let ended = self.child.try_wait()?.map(Exit::from);
            let is_ready = match &mut ready {
                _ if ended.is_some_and(|exit| !exit.ok()) => return Ok(ended),
                Some(command) => command.kill_on_drop(true).status().await?.success(),
                None => ended.is_some() || TcpStream::connect(("localhost", port)).is_ok(),
            };
            if is_ready {
                // It may have failed while that was asked.
                return Ok(self
                    .child
                    .try_wait()?
                    .map(Exit::from)
                    .filter(|exit| !exit.ok()));
            }
            sleep(POLL).await;
        }
    }

    /// Prints the end of its log. That of a built-in service which is well says nothing about the change.
    fn show_log(&mut self) {
        let is_running = matches!(self.child.try_wait(), Ok(None));
        if self.service.uses.is_some() && is_running {
            return;
        }
        let mut bytes = Vec::new();
        let length = self.log.metadata().map_or(0, |file| file.len());
        let start = SeekFrom::Start(length.saturating_sub(2 * SHOWN_BYTES as u64));
        let _ = self
            .log
            .seek(start)
            .and_then(|_| self.log.read_to_end(&mut bytes));
        for line in text::last_lines(&String::from_utf8_lossy(&bytes), SHOWN_BYTES).lines() {
            eprintln!("{MARK}{}] {line}", self.service.name);
        }
    }
}

/// `value` with each `$NAME` and `${NAME}` put in that is known. It is no command, so all else stays as it is.
fn expanded(value: &str, known: impl Fn(&str) -> Option<String>) -> String {
    let Ok(names) = regex_lite::Regex::new(r"\$(\w+|\{\w+\})") else {
        return value.to_owned();
    };
    let put_in = |found: &regex_lite::Captures| {
        let value = known(found[1].trim_matches(['{', '}']));
        value.unwrap_or_else(|| found[0].to_owned())
    };
    names.replace_all(value, put_in).into_owned()
}
