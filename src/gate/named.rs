//! Finds the tests that a name means. A name is a test's id, or an end of it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::cases::{Case, CaseStatus};
use crate::text;

/// How the tests that were asked about ended in one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Named {
    /// By the name that was asked for: each id with its status.
    pub tests: BTreeMap<String, Vec<(String, CaseStatus)>>,
    /// The files, packages or crates that could not be loaded.
    pub not_loaded: Vec<String>,
}

impl Named {
    pub fn among(cases: &[Case], names: &BTreeSet<String>) -> Self {
        let mut named = Self::default();
        let wanted: Vec<(&String, String)> = names.iter().map(|name| (name, plain(name))).collect();
        for Case { id, status, .. } in cases {
            if *status == CaseStatus::NotLoaded {
                named.not_loaded.push(id.clone());
                continue;
            }
            let (whole, test) = (plain(id), plain(test_of(id)));
            for (name, end) in &wanted {
                let is_its_digest = name.starts_with('#') && digest_name(test_of(id)) == **name;
                if ends_in(&whole, end) || ends_in(&test, end) || is_its_digest {
                    named
                        .tests
                        .entry((*name).clone())
                        .or_default()
                        .push((id.clone(), *status));
                }
            }
        }
        named
    }
}

/// An id without its parameters. All that share it are one test.
pub fn test_of(id: &str) -> &str {
    let start = id.rfind("::").unwrap_or(0);
    let bracket = id.find('[').filter(|_| id.ends_with(']'));
    // A bracket before the last `::` may be part of a path, as in `[id].test.js`, or of a parameter with `::` in it.
    let bracket = bracket.filter(|at| id[..*at].contains("::")).or(id[start..]
        .find('[')
        .map(|at| start + at)
        .filter(|_| id.ends_with(']')));
    &id[..bracket.filter(|at| *at > 0).unwrap_or(id.len())]
}

/// A name for `test` that can be written anywhere, whatever its id holds.
pub fn digest_name(test: &str) -> String {
    format!("#{}", &text::digest([test])[..12])
}

/// Runners print the parts of an id with other marks between them than we do.
fn plain(id: &str) -> String {
    let words: Vec<&str> = id.trim_start_matches("./").split_whitespace().collect();
    words.join(" ").replace(" > ", "::").replace(" › ", "::")
}

fn ends_in(id: &str, end: &str) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    id.strip_suffix(end)
        .is_some_and(|start| !start.ends_with(is_word))
}
