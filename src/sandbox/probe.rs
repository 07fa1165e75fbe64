//! Finds out which sandbox can start here, by starting one. `doctor` also tries in it what real tools need, and what
//! must be refused.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::layout::{Access, Layout, Reach};
use super::{bubblewrap, landlock, seatbelt};
use crate::error::{Error, Result};
use crate::process::{Control, Job};
use crate::{manifests, text};

pub const REMEDY: &str = if seatbelt::IS_MAC {
    "start trellis outside any other sandbox"
} else {
    "install bubblewrap, and let it make user namespaces (see docs/sandbox.md)"
};
/// A watcher notices within this time that the machine has been mended.
const TRY_AGAIN_AFTER: Duration = Duration::from_secs(30);

/// A program or a feature of the kernel that can confine a job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bubblewrap,
    Landlock,
    Seatbelt,
}

impl Kind {
    /// The program and its arguments, up to the job's own.
    pub(super) fn wrapper(self, layout: &Layout, reach: Reach) -> Vec<std::ffi::OsString> {
        match self {
            Self::Bubblewrap => bubblewrap::wrapper(layout, reach),
            Self::Landlock => landlock::wrapper(layout, reach),
            Self::Seatbelt => seatbelt::wrapper(layout, reach),
        }
    }
}

/// The sandbox for a sealed job, or why it cannot have one.
pub fn sealing() -> Result<Kind, Error> {
    static STARTS: std::sync::OnceLock<Result<(), String>> = std::sync::OnceLock::new();
    let kind = available().and_then(|kind| {
        let trial = || start(&kind.wrapper(&Layout::default(), Reach::Sealed));
        STARTS.get_or_init(trial).clone().map(|()| kind)
    });
    kind.map_err(|why| Error::environment(format!("no sandbox can seal it in: {why}")).of_sandbox())
}

/// Whether bubblewrap can throw away what is written to a folder. It can from version 0.11, on most file systems.
pub(super) fn can_discard() -> bool {
    static CAN: LazyLock<bool> = LazyLock::new(|| {
        tempfile::tempdir().is_ok_and(|folder| {
            let mut layout = Layout::default();
            layout.set(folder.path(), Access::Discard);
            start(&bubblewrap::wrapper(&layout, Reach::Anything)).is_ok()
        })
    });
    *CAN
}

/// Whether `layer` can keep what is written to `path`. Some file systems cannot, such as a container's own.
pub(super) fn can_keep(path: &Path, layer: &Path) -> bool {
    let mut layout = Layout::default();
    layout.set(path, Access::Discard);
    layout.layers.insert(path.to_owned(), layer.to_owned());
    ["written", "work"]
        .iter()
        .all(|name| std::fs::create_dir_all(layer.join(name)).is_ok())
        && start(&bubblewrap::wrapper(&layout, Reach::Anything)).is_ok()
}

/// The best sandbox that starts here, or why none does.
pub fn available() -> Result<Kind, String> {
    static LATEST: Mutex<Option<(Instant, Result<Kind, String>)>> = Mutex::new(None);
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.take_if(|(at, found)| found.is_err() && at.elapsed() > TRY_AGAIN_AFTER);
    latest
        .get_or_insert_with(|| (Instant::now(), find()))
        .1
        .clone()
}

fn find() -> Result<Kind, String> {
    let starts =
        |kind: Kind| start(&kind.wrapper(&Layout::default(), Reach::Anything)).map(|()| kind);
    if seatbelt::IS_MAC {
        return starts(Kind::Seatbelt);
    }
    let Err(first) = starts(Kind::Bubblewrap) else {
        return Ok(Kind::Bubblewrap);
    };
    starts(Kind::Landlock).map_err(|second| format!("{first}; {second}"))
}

fn start(words: &[std::ffi::OsString]) -> Result<(), String> {
    let program = words[0].display();
    let output = Command::new(&words[0])
        .args(&words[1..])
        .args(["/bin/sh", "-c", ":"])
        .current_dir("/")
        .stdin(Stdio::null())
        .output();
    match output {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(text::one_line(
            &format!(
                "{} ({})",
                String::from_utf8_lossy(&output.stderr),
                output.status
            ),
            300,
        )),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
            Err(format!("`{program}` is not on PATH"))
        }
        Err(error) => Err(format!("`{program}`: {error}")),
    }
}

/// What stops a job that may not run unconfined.
pub fn refusal(why: &str) -> Error {
    Error::environment(format!("no sandbox can start: {why}"))
        .remedy(format!("{REMEDY}; or, to let agents write wherever you can, put `sandbox: off` in .trellis/reconcile.yaml"))
        .of_sandbox()
}

const TIMEOUT: Duration = Duration::from_secs(120);

/// The trial for `model`, not yet confined. `closed` is a folder that it should be unable to write to.
pub fn job(kind: Kind, layout: &Layout, closed: &Path, model: &Job) -> Result<Job> {
    let script = manifests::text("sandbox/trial.sh")?;
    let mut job = Job::new(
        ["/bin/sh", "-c", script, "sh"].map(Into::into).into(),
        &model.dir,
        TIMEOUT,
    );
    job.env.clone_from(&model.env);
    let mut rules = closed.ancestors().filter_map(|above| layout.get(above));
    let is_open = match kind {
        // It cannot take a path out of a writable folder.
        Kind::Landlock => rules.any(|access| access == Access::Write),
        _ => rules.next() == Some(Access::Write),
    };
    job.add([if is_open { Path::new("") } else { closed }]);
    let is_ours = |path: &Path| {
        path.is_dir() && rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
    };
    let open = layout.changes(|_| Access::Read).into_iter();
    job.add(
        open.filter(|(path, access)| *access == Access::Write && is_ours(path))
            .map(|rule| rule.0),
    );
    Ok(job)
}

pub fn judge(job: &Job, control: &Control) -> Result<()> {
    let ran = job.capture(control)?;
    if ran.exit.ok() {
        return Ok(());
    }
    let said = [ran.stdout, ran.stderr].concat();
    let said = text::one_line(&String::from_utf8_lossy(&said), 600);
    Err(Error::environment(format!("the sandbox starts, and does not work ({}): {said}", ran.exit))
        .remedy("add a folder that it lacks to `sandbox.write`; or, to let agents write wherever you can, put `sandbox: off` in .trellis/reconcile.yaml")
        .of_sandbox())
}
