//! One finding of `doctor`.

use serde::Serialize;

use crate::error::{Cause, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    /// The environment has to be mended.
    Failed,
    /// The user's files have to be.
    Invalid,
}

#[derive(Serialize)]
pub struct Check {
    pub subject: String,
    pub status: Health,
    pub message: String,
}

pub fn fine(words: impl Into<String>) -> Result<(Health, String)> {
    Ok((Health::Ok, words.into()))
}

pub fn warning(words: impl Into<String>) -> Result<(Health, String)> {
    Ok((Health::Warning, words.into()))
}

pub fn check(subject: &str, found: Result<(Health, String)>) -> Check {
    let (status, message) = found.unwrap_or_else(|error| match error.cause {
        Cause::Input => (Health::Invalid, error.to_string()),
        _ => (Health::Failed, error.to_string()),
    });
    Check {
        subject: subject.to_owned(),
        status,
        message,
    }
}
