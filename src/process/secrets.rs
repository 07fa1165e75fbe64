//! Keeps the values of secret environment variables out of everything that we store or show.

use std::ffi::OsString;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

const SECRET_WORDS: [&str; 9] = [
    "KEY",
    "APIKEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "CREDENTIAL",
    "CREDENTIALS",
    "PAT",
];
/// Shorter values are words like `true`, and hiding those would garble the output.
const SHORTEST_SECRET: usize = 8;

pub struct Redactor {
    secrets: Option<AhoCorasick>,
}

impl Redactor {
    /// Hides the secrets of this process's environment and of `extra`.
    pub fn with(extra: &[(String, Option<OsString>)]) -> Self {
        let extra = extra
            .iter()
            .filter_map(|(name, value)| Some((name.into(), value.clone()?)));
        let mut values = Vec::new();
        for (name, value) in std::env::vars_os().chain(extra) {
            let name = name.to_string_lossy().to_uppercase();
            let value = value.to_string_lossy();
            if is_secret(&name) {
                // Output is redacted a line at a time, so each line of a key stands for itself.
                values.extend(value.lines().map(str::to_owned));
            }
            values.extend(url_password(&value).map(str::to_owned));
        }
        values.retain(|value| value.len() >= SHORTEST_SECRET);
        let build = || {
            AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(&values)
                .ok()
        };
        Self {
            secrets: if values.is_empty() { None } else { build() },
        }
    }

    pub fn redact(&self, text: &str) -> String {
        let Some(secrets) = &self.secrets else {
            return text.to_owned();
        };
        secrets.replace_all(text, &vec!["[redacted]"; secrets.patterns_len()])
    }
}

pub fn is_secret(name: &str) -> bool {
    let names_a_place = ["_FILE", "_PATH", "_DIR"]
        .iter()
        .any(|end| name.ends_with(end));
    let is_git_setting = name.starts_with("GIT_CONFIG_KEY_");
    !names_a_place
        && !is_git_setting
        && (name.ends_with("PASSWORD") || name.split('_').any(|w| SECRET_WORDS.contains(&w)))
}

fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split('/').next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1)
}

/// Hides this process's secrets.
pub fn redact_values(text: &str) -> String {
    static OWN: LazyLock<Redactor> = LazyLock::new(|| Redactor::with(&[]));
    OWN.redact(text)
}

/// Hides the credentials of any URL too.
pub fn redact(text: &str) -> String {
    static USER_INFO: LazyLock<Option<regex_lite::Regex>> =
        LazyLock::new(|| regex_lite::Regex::new(r"(https?://)[^/\s]+@").ok());
    let text = redact_values(text);
    USER_INFO.as_ref().map_or(text.clone(), |pattern| {
        pattern.replace_all(&text, "${1}[redacted]@").into_owned()
    })
}
