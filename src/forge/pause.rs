//! A service's request to be left alone for a while, which holds for every task and every command in the repository.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;

use crate::files;

pub fn note(file: &Path, length: Duration) {
    if let Ok(until) = Timestamp::now().checked_add(length)
        && !length.is_zero()
    {
        // If it cannot be kept, the forge will say it again.
        let _ = files::write_cache(file, &until);
    }
}

pub fn left(file: &Path) -> Option<Duration> {
    let until: Timestamp = files::read_cache(file)?;
    until.duration_since(Timestamp::now()).try_into().ok()
}
