//! The sandbox on Linux where bubblewrap cannot start. It needs only the kernel, and this binary is its wrapper.
//!
//! Landlock allows whole folders and can take nothing out of one. So a path that is read-only inside a writable one is
//! writable here, and a path is hidden by allowing all that lies beside it.

use std::ffi::OsString;
#[cfg(target_os = "linux")]
use std::path::Path;
use std::path::PathBuf;

use super::layout::{Access, Layout, Reach};
use super::seal::Rest;

/// The first argument that makes this binary the wrapper.
pub const ARGUMENT: &str = "__confine";

/// Before a `Rest`, among the wrapper's arguments.
const SEAL: &str = "Seal";
/// All that a sealed job can write of `/dev`, where shared memory and disks are too.
const HARMLESS_DEVICES: [&str; 4] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/urandom"];

/// The program and its arguments, up to the job's own.
pub fn wrapper(layout: &Layout, reach: Reach) -> Vec<OsString> {
    // This name stays valid when the binary is replaced while it runs.
    let mut words = vec![
        format!("/proc/{}/exe", std::process::id()).into(),
        ARGUMENT.into(),
    ];
    for (path, access) in layout.changes(|_| Access::Read) {
        words.extend([format!("{access:?}").into(), path.into()]);
    }
    let mut devices = &["/dev"][..];
    if reach == Reach::Sealed {
        devices = &HARMLESS_DEVICES;
        words.extend([SEAL.into(), format!("{:?}", Rest::Everything).into()]);
    }
    words.extend(
        devices
            .iter()
            .flat_map(|device| ["Write".into(), device.into()]),
    );
    words.push("--".into());
    words
}

/// What finishes the seal inside bubblewrap. `program` is this binary.
pub fn inner_wrapper(program: PathBuf) -> [OsString; 5] {
    let rest = format!("{:?}", Rest::Sockets);
    [
        program.into(),
        ARGUMENT.into(),
        SEAL.into(),
        rest.into(),
        "--".into(),
    ]
}

/// Confines this process as `ACCESS PATH… --` say, and becomes the program that follows. It returns only if that fails.
#[cfg(target_os = "linux")]
pub fn main(args: &[OsString]) -> i32 {
    use std::os::unix::process::CommandExt;
    let end = args.iter().position(|word| word == "--").unwrap_or(0);
    let [_, program, rest @ ..] = &args[end..] else {
        return 2;
    };
    let with = |access: &str| {
        let rules = args[..end].chunks_exact(2).filter(|rule| rule[0] == access);
        rules
            .map(|rule| PathBuf::from(&rule[1]))
            .collect::<Vec<_>>()
    };
    let mut readable = with("Read");
    readable.extend(all_but(Path::new("/"), &with("Hidden")));
    let restrict_files = || Ok(restrict(&readable, &with("Write"))?);
    let confined = match with(SEAL).first() {
        None => restrict_files(),
        Some(rest) if *rest == format!("{:?}", Rest::Sockets) => super::seal::close(Rest::Sockets),
        Some(_) => restrict_files().and_then(|()| super::seal::close(Rest::Everything)),
    };
    if let Err(error) = confined {
        eprintln!("{} {error}", crate::process::Enclosure::COMPLAINT);
        return 71;
    }
    let error = std::process::Command::new(program).args(rest).exec();
    crate::process::supervisor::report_failed_start(program, &error)
}

#[cfg(target_os = "linux")]
fn restrict(readable: &[PathBuf], writable: &[PathBuf]) -> Result<(), landlock::RulesetError> {
    use landlock::{
        ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
        path_beneath_rules,
    };
    // Before version 2, no file can be moved from one folder to another. Version 3 adds truncation.
    let all = AccessFs::from_write(ABI::V3) | AccessFs::ReadFile;
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_write(ABI::V2))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(all)?
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::ReadFile))?
        .add_rules(path_beneath_rules(writable, all))?
        .restrict_self()
        .map(drop)
}

/// The fewest paths that cover all at or below `path`, apart from `hidden`. A link is covered where it leads.
#[cfg(target_os = "linux")]
fn all_but(path: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if !hidden.iter().any(|secret| secret.starts_with(path)) {
        return vec![path.to_owned()];
    }
    let mut entries = crate::files::list(path);
    entries.retain(|entry| !entry.is_symlink() && !hidden.contains(entry));
    entries
        .iter()
        .flat_map(|entry| all_but(entry, hidden))
        .collect()
}
