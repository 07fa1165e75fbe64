//! A range of ports for each checkout of a repository.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::git::Git;
use crate::{files, text};

/// The ranges end below the ports that Linux and macOS hand out by themselves, and Kubernetes's node ports.
const FIRST: u32 = 12_000;
const RANGES: u32 = 900;
const PORTS_IN_RANGE: u32 = 20;
/// Between one try and the next. It has no factor in common with the number of ranges that worktrees can have.
const STRIDE: u32 = 347;
/// If this many are taken, nearly all are. The worktree then shares one, which only gates that run in parallel notice.
const TRIES: u32 = 64;
/// In git's record of a worktree, so that the range is free again when the worktree is gone.
const FILE: &str = "trellis-port";

pub fn first_of(git: &Git) -> Result<u32> {
    // Repositories start at different ranges, so that two on one machine seldom meet.
    let start = number_of(&git.common_dir);
    let port = |range: u32| FIRST + (start + range) % RANGES * PORTS_IN_RANGE;
    if git.git_dir == git.common_dir {
        return Ok(port(0));
    }
    let file = git.git_dir.join(FILE);
    if let Some(known) = files::read_cache(&file) {
        return Ok(known);
    }
    let _lock = files::lock(&git.lock_file("ports"))?;
    let claim = |port: u32| git.common_dir.join(format!("trellis/ports/{port}"));
    let is_free = |port: &u32| {
        let holder: Option<PathBuf> = files::read_cache(&claim(*port));
        holder.is_none_or(|record| files::read_cache(&record.join(FILE)) != Some(*port))
    };
    let own = number_of(&git.git_dir);
    let candidate = |attempt: u32| port(1 + (own + attempt * STRIDE) % (RANGES - 1));
    let free = (0..TRIES).map(candidate).find(is_free);
    if let Some(free) = free {
        files::write_cache(&claim(free), &git.git_dir)?;
    }
    let chosen = free.unwrap_or(candidate(0));
    files::write_cache(&file, &chosen)?;
    Ok(chosen)
}

fn number_of(path: &Path) -> u32 {
    let digest = text::digest([path.as_os_str().as_bytes()]);
    u32::from_str_radix(&digest[..6], 16).unwrap_or_default()
}
