//! Finds and ends leftover processes by what they are now. No process id is stored, so none can be stale.

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use sysinfo::{
    Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind,
};

use crate::error::{Error, Result};

/// How long a job has to end by itself after SIGTERM.
pub(super) const GRACE: Duration = Duration::from_secs(2);
const GIVE_UP: Duration = Duration::from_secs(20);

/// Ends every process that carries `marker`, and their descendants, after `patience` to end by themselves.
pub fn end_marked(marker: &str, patience: Duration) -> Result<()> {
    end(marker, Scope::Anywhere, patience)
}

/// Ends the processes with `marker` that work in `dir`. Others with that marker may belong to a later run.
pub fn end_marked_in(marker: &str, dir: &Path) -> Result<()> {
    end(marker, Scope::Inside(dir), Duration::ZERO)
}

/// Ends this process's descendants too.
pub(super) fn end_own(marker: &str) -> Result<()> {
    end(marker, Scope::WithOwnDescendants, Duration::ZERO)
}

/// Which of the processes with a marker are meant, and which others.
#[derive(Clone, Copy)]
enum Scope<'a> {
    Anywhere,
    Inside(&'a Path),
    WithOwnDescendants,
}

/// A process's descendants at one moment.
pub(super) struct Family(Vec<Member>);

struct Member {
    pid: Pid,
    parent: Option<Pid>,
    /// Its start time, which tells it from a later process with the same id.
    birth: u64,
    memory: u64,
}

impl Family {
    pub fn below(ancestor: u32) -> Self {
        let facts = ProcessRefreshKind::nothing().with_memory();
        let Ok(system) = scan(ProcessesToUpdate::All, facts) else {
            return Self(Vec::new());
        };
        let is_member = |process: &&Process| {
            let parents =
                std::iter::successors(process.parent(), |pid| system.process(*pid)?.parent());
            parents.take(1000).any(|pid| pid.as_u32() == ancestor)
        };
        let members = system.processes().values().filter(is_member);
        Self(Vec::from_iter(members.map(|process| Member {
            pid: process.pid(),
            parent: process.parent(),
            birth: process.start_time(),
            memory: process.memory(),
        })))
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// The resident bytes of all its members.
    pub fn memory(&self) -> u64 {
        self.0.iter().map(|member| member.memory).sum()
    }

    /// Asks those to end that are `generations` below `child`, or as far below it as there are any.
    pub fn terminate(&self, child: rustix::process::Pid, generations: usize) {
        let mut chosen = vec![Pid::from_u32(child.as_raw_pid().unsigned_abs())];
        for _ in 0..generations {
            let is_child =
                |member: &&Member| member.parent.is_some_and(|pid| chosen.contains(&pid));
            let children = Vec::from_iter(self.0.iter().filter(is_child).map(|member| member.pid));
            if !children.is_empty() {
                chosen = children;
            }
        }
        for member in self.0.iter().filter(|member| chosen.contains(&member.pid)) {
            signal(member.pid, member.birth, Signal::TERM);
        }
    }

    pub fn kill(&self) {
        for member in &self.0 {
            signal(member.pid, member.birth, Signal::KILL);
        }
    }

    /// Kills each process group that a member leads. That also ends the processes which have been forked since the look.
    pub fn kill_groups(&self) {
        for leader in self.0.iter().filter_map(|member| raw(member.pid)) {
            let _ = rustix::process::kill_process_group(leader, Signal::KILL);
        }
    }
}

fn end(marker: &str, scope: Scope, patience: Duration) -> Result<()> {
    let started = Instant::now();
    let mut asked = HashSet::new();
    // Two empty scans in a row, since one can miss a process that forks and exits while it runs.
    let mut empty_scans = 0;
    while empty_scans < 2 {
        let found = find(marker, scope)?;
        empty_scans = if found.is_empty() { empty_scans + 1 } else { 0 };
        let waited = started.elapsed();
        for &(pid, birth) in &found {
            if waited > GIVE_UP {
                let error =
                    Error::environment(format!("process {pid} of an earlier run does not end"));
                return Err(error.remedy("end it yourself, then run the same command"));
            } else if waited > patience + GRACE / 2 {
                signal(pid, birth, Signal::KILL);
            } else if waited >= patience && asked.insert(pid) {
                signal(pid, birth, Signal::TERM);
            }
        }
        if !found.is_empty() {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
    Ok(())
}

/// The living targets, each with its start time.
fn find(marker: &str, scope: Scope) -> Result<Vec<(Pid, u64)>> {
    let facts = ProcessRefreshKind::nothing()
        .with_environ(UpdateKind::Always)
        .with_cwd(UpdateKind::Always);
    let system = scan(ProcessesToUpdate::All, facts)?;
    let entry = format!("{marker}=1");
    let is_root = |process: &Process| match scope {
        _ if process.pid() == own_pid() => matches!(scope, Scope::WithOwnDescendants),
        Scope::Inside(dir) if !process.cwd().is_some_and(|cwd| cwd.starts_with(dir)) => false,
        _ => process.environ().iter().any(|set| *set == *entry),
    };
    let is_target = |process: &Process| {
        let ancestors =
            std::iter::successors(Some(process), |process| system.process(process.parent()?));
        process.pid() != own_pid()
            && process.status() != ProcessStatus::Zombie
            && ancestors.take(1000).any(is_root)
    };
    Ok(system
        .processes()
        .values()
        .filter(|p| is_target(p))
        .map(|p| (p.pid(), p.start_time()))
        .collect())
}

fn scan(which: ProcessesToUpdate, facts: ProcessRefreshKind) -> Result<System> {
    let mut system = System::new()
        .map_err(|error| Error::environment(format!("cannot list processes: {error}")))?;
    system.refresh_processes_specifics(which, true, facts.without_tasks());
    Ok(system)
}

fn own_pid() -> Pid {
    Pid::from_u32(std::process::id())
}

fn raw(pid: Pid) -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(pid.as_u32().cast_signed())
}

/// Signals `pid` if a second look shows that it is still the process that started at `birth`.
fn signal(pid: Pid, birth: u64, signal: Signal) {
    let Some(raw) = raw(pid) else {
        return;
    };
    // Opened before the look, a pidfd cannot come to mean another process after it.
    #[cfg(target_os = "linux")]
    let handle = rustix::process::pidfd_open(raw, rustix::process::PidfdFlags::empty());
    let is_meant = |process: &Process| process.start_time() == birth;
    if !scan(
        ProcessesToUpdate::Some(&[pid]),
        ProcessRefreshKind::nothing(),
    )
    .is_ok_and(|system| system.process(pid).is_some_and(is_meant))
    {
        return;
    }
    #[cfg(target_os = "linux")]
    if let Ok(handle) = handle {
        let _ = rustix::process::pidfd_send_signal(handle, signal);
        return;
    }
    let _ = rustix::process::kill_process(raw, signal);
}
