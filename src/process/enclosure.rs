//! The sandbox that a job is started in, as far as running it goes: its failures must not pass for the job's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempDir};

use super::exit::Exit;
use crate::error::{Doing, Error, Result};
use crate::{files, text};

#[derive(Default)]
pub struct Enclosure {
    /// The sandbox's program and arguments, which go before the job's own.
    pub wrapper: Vec<OsString>,
    pub is_bubblewrap: bool,
    temporary: Option<TempDir>,
}

/// Follows one start of a sandbox.
pub(super) struct Start {
    /// Bubblewrap writes an exit code here, but only if the job has started.
    status: Option<NamedTempFile>,
    complaint: Vec<u8>,
}

impl Enclosure {
    /// How our own wrapper begins what it says when it cannot confine.
    pub const COMPLAINT: &str = "Landlock:";

    /// A folder that goes when the job does.
    pub fn make_temporary_folder(&mut self) -> Result<PathBuf> {
        let folder = TempDir::new().doing("create a folder in", &std::env::temp_dir())?;
        Ok(self.temporary.insert(folder).path().to_owned())
    }
}

impl Start {
    pub fn new(enclosure: &Enclosure) -> Result<Self> {
        let status = enclosure.is_bubblewrap.then(NamedTempFile::new);
        Ok(Self {
            status: status
                .transpose()
                .doing("create a file in", &std::env::temp_dir())?,
            complaint: Vec::new(),
        })
    }

    pub fn status_file(&self) -> Option<&Path> {
        self.status.as_ref().map(NamedTempFile::path)
    }

    /// Takes in standard error, whose start is the sandbox's own if that fails.
    pub fn hear(&mut self, bytes: &[u8]) {
        let room = 1000_usize.saturating_sub(self.complaint.len());
        self.complaint.extend(bytes.iter().take(room));
    }

    pub fn check(&self, exit: Exit) -> Result<()> {
        let complaint = String::from_utf8_lossy(&self.complaint);
        let wrappers = ["sandbox-exec:", Enclosure::COMPLAINT];
        let has_failed = match (exit, self.status_file()) {
            (Exit::Code(65 | 71), _) if wrappers.iter().any(|name| complaint.starts_with(name)) => {
                true
            }
            (Exit::Code(1..128), Some(status)) => {
                !files::read_text(status)?.is_some_and(|text| text.contains("\"exit-code\""))
            }
            _ => false,
        };
        if !has_failed {
            return Ok(());
        }
        let complaint = text::one_line(&complaint, 300);
        Err(
            Error::environment(format!("the sandbox did not start ({exit}): {complaint}"))
                .remedy("mend that and run the same command; it has cost no attempt")
                .of_sandbox(),
        )
    }
}
