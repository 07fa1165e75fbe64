//! A range of ports for each checkout of a repository.

use std::os::unix::ffi::OsStrExt;

use crate::error::{Error, Result};
use crate::git::Git;
use crate::{files, text};

/// The ranges end below the ports that Linux and macOS hand out by themselves, and Kubernetes's node ports.
const FIRST: u32 = 12_000;
const RANGES: u32 = 900;
const PORTS_IN_RANGE: u32 = 20;
/// In git's record of a worktree, so that the range is free again when the worktree is gone.
const FILE: &str = "trellis-port";

pub fn first_of(git: &Git) -> Result<u32> {
    // Repositories start at different ranges, so that two on one machine seldom meet.
    let digest = text::digest([git.common_dir.as_os_str().as_bytes()]);
    let start = u32::from_str_radix(&digest[..6], 16).unwrap_or_default();
    let port = |range: u32| FIRST + (start + range) % RANGES * PORTS_IN_RANGE;
    if git.git_dir == git.common_dir {
        return Ok(port(0));
    }
    let file = git.git_dir.join(FILE);
    if let Some(known) = files::read_cache(&file) {
        return Ok(known);
    }
    let _lock = files::lock(&git.lock_file("ports"))?;
    let records = files::list(&git.common_dir.join("worktrees"));
    let taken: Vec<u32> = records
        .iter()
        .filter_map(|record| files::read_cache(&record.join(FILE)))
        .collect();
    let free = (1..RANGES)
        .map(port)
        .find(|port| !taken.contains(port))
        .ok_or_else(|| {
            Error::environment(format!(
                "all {RANGES} ranges of ports are taken by worktrees"
            ))
            .remedy("run `trellis clean` and `git worktree prune`")
        })?;
    files::write_cache(&file, &free)?;
    Ok(free)
}
