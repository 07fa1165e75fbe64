//! The sandbox on Linux.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::landlock;
use super::layout::{Access, Layout, Reach};
use crate::process::Job;

/// Each job gets an empty one. It has to be this very path, for the sake of Codex's own sandbox.
pub const PRIVATE_FOLDER: &str = "/tmp";

/// The program and its arguments, up to the job's own.
pub fn wrapper(layout: &Layout, reach: Reach) -> Vec<OsString> {
    let mut layout = layout.clone();
    // The name that stays valid when the binary is replaced has no meaning among the job's own processes.
    let own_program = (reach == Reach::Sealed).then(|| std::env::current_exe().unwrap_or_default());
    if let Some(program) = &own_program {
        layout.set(program, Access::Read);
    }
    let mut words: Vec<OsString> = Vec::new();
    let mut add = |more: &[&str]| words.extend(more.iter().map(OsString::from));
    add(&[
        "bwrap",
        "--unshare-user",
        "--unshare-pid",
        "--die-with-parent",
    ]);
    match reach {
        Reach::Anything => {}
        Reach::Machine => add(&["--unshare-net"]),
        Reach::Sealed => add(&["--unshare-net", "--unshare-ipc"]),
    }
    if rustix::process::geteuid().is_root() {
        // Root could undo the mounts. The one that is kept lets a sandbox inside map its user.
        add(&["--cap-drop", "ALL", "--cap-add", "CAP_SETFCAP"]);
    }
    let root = match layout.get(Path::new("/")) {
        Some(Access::Write) => "--bind",
        _ => "--ro-bind",
    };
    add(&[root, "/", "/", "--dev", "/dev", "--proc", "/proc"]);
    if root == "--ro-bind" {
        add(&["--tmpfs", PRIVATE_FOLDER]);
    }
    let unmounted = |path: &Path| {
        if path.starts_with(PRIVATE_FOLDER) || path.starts_with("/dev") {
            Access::Hidden
        } else {
            Access::Read
        }
    };
    for (path, access) in layout.changes(unmounted) {
        let (option, source) = match access {
            _ if path.parent().is_none() => continue,
            Access::Read => ("--ro-bind", Some(path)),
            Access::Write if path.starts_with("/dev") => ("--dev-bind", Some(path)),
            Access::Write => ("--bind", Some(path)),
            Access::Discard => {
                words.extend(["--overlay-src".into(), path.into()]);
                if let Some(layer) = layout.layers.get(path) {
                    words.extend([
                        "--overlay".into(),
                        layer.join("written").into(),
                        layer.join("work").into(),
                        path.into(),
                    ]);
                    continue;
                }
                ("--tmp-overlay", None)
            }
            Access::Hidden if path.is_dir() => ("--tmpfs", None),
            // It reads as an empty file, which upsets no tool.
            Access::Hidden => ("--dev-bind", Some(Path::new("/dev/null"))),
        };
        words.push(option.into());
        words.extend(source.map(OsString::from));
        words.push(path.into());
    }
    words.push("--".into());
    words.extend(own_program.into_iter().flat_map(landlock::inner_wrapper));
    words
}

/// The entries of the machine's own temporary folder that hold something which `job` names, such as its program.
pub fn named_in_private_folder(job: &Job) -> BTreeSet<PathBuf> {
    let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let names = inherited.chain(job.env.iter().map(|(name, _)| name.clone()));
    let values = names.filter_map(|name| job.variable(&name));
    let mut entries = BTreeSet::new();
    for value in values {
        for word in value.to_string_lossy().split([':', '=']) {
            entries.extend(entry_holding(Path::new(word), |_| true));
        }
    }
    for argument in &job.argv {
        let argument = argument.to_string_lossy();
        entries.extend(entry_holding(Path::new(&*argument), |_| true));
        for word in argument.split(|c: char| c.is_whitespace() || "=:;&|<>()'\"".contains(c)) {
            // A plain file right in that folder is more likely the command's output than its input.
            let is_needed = |entry: &Path| entry.is_dir() || which::which(entry).is_ok();
            entries.extend(entry_holding(Path::new(word), is_needed));
        }
    }
    entries
}

fn entry_holding(path: &Path, is_needed: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    if !path.is_absolute() {
        return Vec::new();
    }
    let mut entries = Vec::new();
    // A link may lead into another entry. A socket is left out, since it leads to a process outside.
    for path in [path.to_owned()].into_iter().chain(path.canonicalize()) {
        if let Ok(rest) = path.strip_prefix(PRIVATE_FOLDER)
            && let Some(name) = rest.components().next()
            && (path.is_dir() || path.is_file())
        {
            entries.push(Path::new(PRIVATE_FOLDER).join(name));
        }
    }
    entries.retain(|entry| is_needed(entry));
    entries
}
