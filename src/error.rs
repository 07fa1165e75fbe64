//! The one error type: what went wrong, where, and what to do about it.
//!
//! An error's `Cause` says whose fault it is: the user's input, the machine, or a signal. Every message about a file
//! names its line, and most have a remedy, which is printed after `help:`.

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use rustix::io::Errno;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Whose fault an error is, which decides the exit code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// The user's files or arguments; running again changes nothing.
    Input,
    /// The machine: git, the disk, the network.
    Environment,
    Interrupted,
}

/// Anything that ends a command early. It says what went wrong and where, and may say what to do about it.
#[derive(Debug, Clone)]
pub struct Error {
    pub cause: Cause,
    pub message: String,
    pub remedy: Option<String>,
    /// The sandbox could not start, which says nothing about what was to run in it.
    pub is_of_sandbox: bool,
}

/// A line in one of the user's files.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Place {
    pub file: Arc<str>,
    pub line: u64,
}

impl Error {
    pub fn input(message: impl Display) -> Self {
        Self {
            cause: Cause::Input,
            message: message.to_string(),
            remedy: None,
            is_of_sandbox: false,
        }
    }

    pub fn at(place: &Place, message: impl Display) -> Self {
        Self::input(format!("{place}: {message}"))
    }

    pub fn environment(message: impl Display) -> Self {
        Self {
            cause: Cause::Environment,
            ..Self::input(message)
        }
    }

    pub fn interrupted() -> Self {
        Self {
            cause: Cause::Interrupted,
            ..Self::input("interrupted")
        }
    }

    pub fn remedy(self, remedy: impl Display) -> Self {
        Self {
            remedy: Some(remedy.to_string()),
            ..self
        }
    }

    pub fn of_sandbox(self) -> Self {
        Self {
            is_of_sandbox: true,
            ..self
        }
    }

    /// Offers the closest of `known` as the remedy, or else lists them.
    pub fn suggest<'a>(self, given: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let likeness =
            |name: &str| strsim::jaro_winkler(&given.to_lowercase(), &name.to_lowercase());
        match known
            .iter()
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        {
            Some(best) if likeness(best) > 0.8 => self.remedy(format!("did you mean `{best}`?")),
            Some(_) => self.remedy(format!(
                "use one of: {}",
                known[..known.len().min(30)].join(", ")
            )),
            None => self,
        }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(remedy) = &self.remedy {
            write!(f, "\n  help: {remedy}")?;
        }
        Ok(())
    }
}

impl Place {
    pub fn new(file: &str, line: u64) -> Self {
        Self {
            file: file.into(),
            line,
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => f.write_str(&self.file),
            line => write!(f, "{}:{line}", self.file),
        }
    }
}

/// Says what was being done to which path when I/O failed.
pub trait Doing<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T, E: Into<std::io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            let failure = Error::environment(format!("cannot {verb} {}: {error}", path.display()));
            match Errno::from_io_error(&error) {
                _ if error.kind() == std::io::ErrorKind::StorageFull => {
                    failure.remedy("free some disk space and run the same command")
                }
                Some(Errno::MFILE | Errno::NFILE) => {
                    failure.remedy("raise the limit on open files (`ulimit -n`), or lower --jobs")
                }
                _ => failure,
            }
        })
    }
}
