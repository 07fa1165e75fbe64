//! Edits a user's JSON object. What did not change stays as it was typed, down to a number's digits.

use std::collections::HashMap;

use serde_json::value::RawValue;
use serde_json::{Map, Value};

/// `source`, which holds `before`, with `after` in it.
pub fn rewritten(source: &str, before: &Map<String, Value>, after: &Map<String, Value>) -> String {
    let typed: HashMap<String, &RawValue> = serde_json::from_str(source).unwrap_or_default();
    let first_key = source
        .lines()
        .find(|line| line.trim_start().starts_with('"'));
    let margin = first_key
        .and_then(|line| line.split('"').next())
        .unwrap_or("  ");
    let entry = |(key, value): (&String, &Value)| {
        let value = match typed.get(key) {
            Some(raw) if before.get(key) == Some(value) => raw.get().to_owned(),
            _ => format!("{value:#}").replace('\n', &format!("\n{margin}")),
        };
        format!("{margin}{}: {value}", Value::from(key.as_str()))
    };
    let end = if source.ends_with('\n') { "\n" } else { "" };
    format!(
        "{{\n{}\n}}{end}",
        after.iter().map(entry).collect::<Vec<_>>().join(",\n")
    )
}
