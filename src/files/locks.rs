//! Locks on files. The system frees one when its holder dies, so none can be stale.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use super::create_dir;
use crate::error::{Doing, Result};

/// Waits for an exclusive lock, which lasts as long as the file stays open.
pub fn lock(path: &Path) -> Result<File> {
    let file = open_lock(path)?;
    file.lock().doing("lock", path)?;
    Ok(file)
}

/// Takes an exclusive lock unless another process keeps it.
pub fn try_lock(path: &Path) -> Result<Option<File>> {
    // `is_locked`, and a child between fork and exec, hold a lock for an instant without owning it.
    for _ in 0..25 {
        if let Some(file) = try_lock_once(path)? {
            return Ok(Some(file));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(None)
}

pub fn try_lock_once(path: &Path) -> Result<Option<File>> {
    let file = open_lock(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).doing("lock", path),
    }
}

pub fn is_locked(path: &Path) -> bool {
    File::open(path)
        .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn open_lock(path: &Path) -> Result<File> {
    if let Some(parent) = path.parent() {
        create_dir(parent)?;
    }
    File::options()
        .create(true)
        .read(true)
        .append(true)
        .open(path)
        .doing("open", path)
}
