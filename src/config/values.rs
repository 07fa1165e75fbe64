//! The values that configuration keys can have, and the checks that each gets as it is read.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::yaml::{At, Text};
use crate::error::Result;

/// What a branch point whose gates fail means for a task.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum BaselinePolicy {
    /// The gates are not run there.
    Off,
    /// The task goes on, and is told.
    Report,
    /// The task waits until the base is mended.
    Require,
    /// The tests that fail there may go on failing.
    Tolerate,
}

/// When the gates also run on a fresh checkout before delivery, from the least strict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CleanVerify {
    Never,
    /// If ignore rules or ignored files have changed.
    Auto,
    Always,
}

/// How much a pass proves, from the least.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProofLevel {
    /// There are no gates, or the level could not be established.
    #[default]
    Unverified,
    /// The gates pass whatever the changed source files hold.
    Unexercised,
    /// They pass with and without the change, but do load the changed code.
    Exercised,
    /// Something fails without the change and passes with it.
    Demonstrated,
}

/// What follows from an open criterion, an unrun line or a surviving mutant, from the least.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Demand {
    /// It is not looked for.
    Off,
    /// It is shown, and the first check round is told.
    Report,
    /// It counts as a failing gate.
    Require,
}

/// Which tasks `watch` lands, from the fewest.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum LandWhen {
    Manual,
    /// The tasks that a person has approved.
    Approved,
    /// The approved tasks, and those with nothing left unproven.
    Auto,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MergeMethod {
    Merge,
    Squash,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ForgeKind {
    GitHub,
    GitLab,
    /// Forgejo too.
    Gitea,
    /// Push, and open nothing.
    None,
}

impl BaselinePolicy {
    /// From the least strict: `tolerate` is the only policy under which a failing gate can be delivered.
    const NAMES: [(&str, Self); 4] = [
        ("tolerate", Self::Tolerate),
        ("off", Self::Off),
        ("report", Self::Report),
        ("require", Self::Require),
    ];

    pub(super) fn read(text: &Text) -> Result<Self> {
        text.choose("baseline policy", &Self::NAMES)
    }

    pub(super) fn weakenings(&self, later: &Self) -> Vec<String> {
        let rank = |policy: &Self| Self::NAMES.iter().position(|known| known.1 == *policy);
        let words = format!("`baseline` is lowered from {self:?} to {later:?}").to_lowercase();
        Vec::from_iter((rank(later) < rank(self)).then_some(words))
    }
}

impl Demand {
    pub(super) fn read(text: &Text) -> Result<Self> {
        use Demand::*;
        let choices = [("report", Report), ("require", Require), ("off", Off)];
        text.choose("choice", &choices)
    }
}

impl CleanVerify {
    pub(super) fn read(text: &Text) -> Result<Self> {
        use CleanVerify::*;
        text.choose(
            "choice",
            &[("auto", Auto), ("true", Always), ("false", Never)],
        )
    }
}

impl ProofLevel {
    /// Reads `min_proof`.
    pub(super) fn read(text: &Text) -> Result<Option<At<Self>>> {
        let choices = [
            ("demonstrated", Some(Self::Demonstrated)),
            ("exercised", Some(Self::Exercised)),
            ("none", None),
        ];
        let level = text.choose("level of proof", &choices)?;
        Ok(level.map(|level| text.with(level)))
    }
}

impl std::fmt::Display for ProofLevel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl ForgeKind {
    pub(super) fn read(text: &Text) -> Result<Self> {
        let kinds = [
            ("github", Self::GitHub),
            ("gitlab", Self::GitLab),
            ("gitea", Self::Gitea),
            ("forgejo", Self::Gitea),
            ("none", Self::None),
        ];
        text.choose("forge", &kinds)
    }
}

/// Reads a choice between two words.
pub fn either(no: &str, yes: &str) -> impl Fn(&Text) -> Result<bool> {
    move |text| text.choose("choice", &[(no, false), (yes, true)])
}

pub fn positive<T: Copy + Default + PartialOrd>(key: &str) -> impl Fn(&At<T>) -> Result<T> {
    move |number| {
        if number.value > T::default() {
            return Ok(number.value);
        }
        let error = number.error(format!("`{key}` must be more than 0"));
        Err(error.remedy("raise it, or remove the key"))
    }
}

/// Reads a positive number, or the `null` that lifts an earlier file's cap.
pub fn cap<T: Copy + Default + PartialOrd>(
    key: &str,
) -> impl Fn(&Option<At<T>>) -> Result<Option<T>> {
    move |number| number.as_ref().map(positive(key)).transpose()
}

pub fn timeout_or(written: &Option<Text>, default: Duration) -> Result<Duration> {
    written.as_ref().map_or(Ok(default), Text::timeout)
}

pub fn bytes(limit: &Text) -> Result<usize> {
    match limit.value.trim().parse() {
        Ok(0) => Ok(usize::MAX),
        Ok(bytes) => Ok(bytes),
        Err(_) => Err(limit
            .error(format!("`{}` is not a number of bytes", limit.value))
            .remedy("use digits; 0 is no limit")),
    }
}

pub fn path_inside(entry: &Text) -> Result<String> {
    let path = entry.path()?;
    if ["", "."].contains(&&*path)
        || path.starts_with('/')
        || path.split('/').any(|part| part == "..")
    {
        let error = entry.error(format!("`{}` is not inside the project", entry.value));
        return Err(error.remedy("give a path from its root"));
    }
    Ok(path)
}

pub fn api_address(url: &Text) -> Result<String> {
    match url::Url::parse(url.value.trim()) {
        Ok(it) if ["http", "https"].contains(&it.scheme()) && it.username().is_empty() => {
            url.path()
        }
        _ => Err(url
            .error("this is not the address of an API")
            .remedy("write it as https://HOST/api/v1, with no login")),
    }
}

pub fn label(label: &Text) -> Result<Text> {
    match label.value.trim() {
        "" => Err(label.error("the label is empty").remedy("name one")),
        name => Ok(label.with(name.to_owned())),
    }
}

pub fn namespace(name: &Text) -> Result<String> {
    let fits = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if name.value.is_empty() || !name.value.chars().all(fits) {
        let error = name.error("this is no namespace's name");
        return Err(error.remedy("use lower-case letters, digits and hyphens"));
    }
    Ok(name.value.clone())
}

/// The entries of an `env`.
pub(super) fn variables<All: Default + Extend<(String, String)>>(
    written: &indexmap::IndexMap<Text, String>,
) -> Result<All> {
    let mut variables = All::default();
    for (name, value) in written {
        if name.value.is_empty() || name.value.contains(['=', '\0']) || value.contains('\0') {
            return Err(name
                .error("this cannot be a variable")
                .remedy("write it as `env: {CI: 'true'}`"));
        }
        variables.extend([(name.value.clone(), value.clone())]);
    }
    Ok(variables)
}
