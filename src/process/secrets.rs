//! Keeps secrets out of everything that we store or show: those in variables, and those in the user's local files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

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

/// A value this long is nobody's placeholder, so code that holds it has leaked it.
const SHORTEST_KEY: usize = 20;
/// What sample files have for a password.
const PLACEHOLDERS: [&str; 6] = [
    "postgres",
    "password",
    "changeme",
    "development",
    "localhost",
    "undefined",
];
/// Larger files are data, and so are the files of a folder past this many.
const LARGEST_FILE: u64 = 256 << 10;
const MOST_FILES: usize = 200;

crate::text::patterns! {
    /// A name, and its value in one of three ways of quoting.
    SETTING = r#"([\w.-]+)["']?[ \t]*[=:][ \t]*(?:"([^"]*)"|'([^']*)'|([^\s"'{\[/][^\s"']*))"#;
    USER_INFO = r"(https?://)[^/\s]+@";
}

/// The secrets that files have been found to hold, and what hides them along with this process's own.
type Learned = (BTreeSet<String>, Option<Arc<Redactor>>);

static LEARNED: RwLock<Learned> = RwLock::new((BTreeSet::new(), None));

fn learned() -> RwLockReadGuard<'static, Learned> {
    LEARNED.read().unwrap_or_else(PoisonError::into_inner)
}

/// Takes the known secrets out of text.
pub struct Redactor {
    secrets: Option<AhoCorasick>,
}

impl Redactor {
    /// Hides the secrets of this process's environment, of `extra`, and of the files that have been read.
    pub fn with(extra: &[(String, Option<OsString>)]) -> Self {
        let extra = extra
            .iter()
            .filter_map(|(name, value)| Some((name.into(), value.clone()?)));
        let mut values = Vec::from_iter(learned().0.clone());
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
    let (count, known) = {
        let learned = learned();
        (learned.0.len(), learned.1.clone())
    };
    let own = known.unwrap_or_else(|| {
        let own = Arc::new(Redactor::with(&[]));
        let mut learned = LEARNED.write().unwrap_or_else(PoisonError::into_inner);
        learned.1 = (learned.0.len() == count).then(|| own.clone());
        own
    });
    own.redact(text)
}

/// From now on, hides the secrets in the file at `path`, or in the files below it.
pub fn learn(path: &Path) {
    let entries = walkdir::WalkDir::new(path)
        .into_iter()
        .take(MOST_FILES)
        .flatten();
    for entry in entries.filter(|entry| {
        entry
            .metadata()
            .is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE)
    }) {
        let text = crate::files::read_text(entry.path())
            .ok()
            .flatten()
            .unwrap_or_default();
        let found = in_file(&crate::files::name(entry.path()), &text);
        let mut learned = LEARNED.write().unwrap_or_else(PoisonError::into_inner);
        for value in found {
            if learned.0.insert(value) {
                learned.1 = None;
            }
        }
    }
}

/// The long secrets from files, which no commit may gain.
pub fn keys() -> Vec<String> {
    let is_long = |secret: &&String| secret.len() >= SHORTEST_KEY;
    learned().0.iter().filter(is_long).cloned().collect()
}

/// The values of settings with secret names, the passwords in URLs, private keys, and in an `.env` whatever looks random.
fn in_file(file: &str, text: &str) -> Vec<String> {
    let has_secret_name = |name: &str| {
        let mut words = String::new();
        for (c, next) in name.chars().zip(name.chars().skip(1).chain([' '])) {
            words.push(if c.is_alphanumeric() {
                c.to_ascii_uppercase()
            } else {
                '_'
            });
            words.extend((c.is_lowercase() && next.is_uppercase()).then_some('_'));
        }
        is_secret(&words) || words.ends_with("_PASS") || words.ends_with("_PWD")
    };
    let looks_random = |value: &str| {
        value.len() >= SHORTEST_KEY
            && value.contains(|c: char| c.is_ascii_digit())
            && !value.contains([' ', ':'])
            && !value.starts_with(['/', '.', '~'])
    };
    let mut values: Vec<&str> = text
        .split([' ', '\n', '"', '\''])
        .filter_map(url_password)
        .collect();
    for found in SETTING
        .iter()
        .flat_map(|pattern| pattern.captures_iter(text))
    {
        let value = found
            .iter()
            .skip(2)
            .flatten()
            .next()
            .map_or("", |group| group.as_str());
        if has_secret_name(&found[1]) || (file.contains("env") && looks_random(value)) {
            values.extend(value.lines().flat_map(|line| line.split("\\n")));
        }
    }
    if text.contains("PRIVATE KEY-----")
        || (has_secret_name(file) && text.trim().lines().count() == 1)
    {
        values.extend(
            text.lines()
                .map(str::trim)
                .filter(|line| !line.contains(' ')),
        );
    }
    values.retain(|value| {
        value.len() >= SHORTEST_SECRET
            && !PLACEHOLDERS.contains(value)
            && !value.starts_with(['$', '-'])
    });
    values.into_iter().map(str::to_owned).collect()
}

/// Hides the credentials of any URL too.
pub fn redact(text: &str) -> String {
    let text = redact_values(text);
    USER_INFO.as_ref().map_or(text.clone(), |pattern| {
        pattern.replace_all(&text, "${1}[redacted]@").into_owned()
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_secrets_of_a_file_are_found_and_its_other_values_are_not() {
        for (file, text, secret) in [
            (
                ".env",
                "export API_KEY=s3cr3t-value # note\nNAME=plain-value",
                "s3cr3t-value",
            ),
            (
                ".env",
                "DB_PASS='two words here'\nDB_PASSWORD=postgres",
                "two words here",
            ),
            (
                ".env",
                "URL=postgres://app:s3cr3t-value@db/app",
                "s3cr3t-value",
            ),
            (
                ".env.local",
                "STRIPE=sk_1234567890abcdefghij\nOUT=/a/long/path/with/1/digit",
                "sk_1234567890abcdefghij",
            ),
            (
                "settings.json",
                r#"{"clientSecret": "s3cr3t-value", "id": "1234567890abcdefghij0"}"#,
                "s3cr3t-value",
            ),
            (
                "database.yml",
                "main:\n  password: s3cr3t-value\n  key_file: a/long/path",
                "s3cr3t-value",
            ),
            (".npmrc", "//host/:_authToken=s3cr3t-value", "s3cr3t-value"),
            ("master.key", "s3cr3t-value\n", "s3cr3t-value"),
            (
                "id",
                "-----BEGIN PRIVATE KEY-----\nMIIEvQIBADAN\n-----END PRIVATE KEY-----",
                "MIIEvQIBADAN",
            ),
        ] {
            assert_eq!(super::in_file(file, text), [secret], "{file}");
        }
    }
}
