//! `worktree.yaml` and `config.yaml`, which look like YAML but were written for a line-by-line reader.
//!
//! That reader ran `- ! grep TODO` and `- echo a: b` as typed, where YAML would invert the first and reject the
//! second. So every unquoted value is quoted before parsing, and sections that we don't read are blanked.
//! Lines keep their numbers.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::keys::{BudgetsLayer, Layer};
use super::yaml::{self, Text};
use crate::error::{Error, Place, Result};

/// Lists of shell commands, in which a `#` is the shell's business.
const COMMAND_SECTIONS: [&str; 3] = ["verify", "post_create", "hooks"];

#[derive(Default, Deserialize)]
struct WorktreeFile {
    worktree_dir: Option<Text>,
    copy: Option<Vec<Text>>,
    post_create: Option<Vec<Text>>,
    verify: Option<Vec<Text>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigFile {
    #[serde(deserialize_with = "yaml::or_empty")]
    context_injection: Budgets,
}

/// The keys of `context_injection`. Unknown ones are no error in this file.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Budgets {
    max_file_bytes: Option<Text>,
    max_artifact_bytes: Option<Text>,
    max_total_bytes: Option<Text>,
}

pub fn worktree(name: &str, text: &str) -> Result<Layer> {
    let file: WorktreeFile = parse(
        name,
        text,
        &["worktree_dir", "copy", "post_create", "verify"],
    )?;
    Ok(Layer {
        worktree_dir: file.worktree_dir,
        copy: file.copy,
        post_create: file.post_create,
        verify: file.verify,
        ..Layer::default()
    })
}

pub fn config(name: &str, text: &str) -> Result<Layer> {
    let file: ConfigFile = parse(name, text, &["context_injection"])?;
    let written = file.context_injection;
    Ok(Layer {
        budgets: Some(BudgetsLayer {
            file: written.max_file_bytes,
            document: written.max_artifact_bytes,
            total: written.max_total_bytes,
        }),
        ..Layer::default()
    })
}

/// Parses the top-level keys `sections` of such a file.
pub fn parse<T: DeserializeOwned + Default>(
    name: &str,
    text: &str,
    sections: &[&str],
) -> Result<T> {
    // Unknown keys are ignored here, so a slip in a known one would drop its whole section in silence.
    let lacks_colon = |line: &str| {
        sections
            .iter()
            .any(|key| key.eq_ignore_ascii_case(line.split('：').next().unwrap_or(line).trim_end()))
    };
    if let Some(index) = text.lines().position(lacks_colon) {
        return Err(Error::at(
            &Place::new(name, index as u64 + 1),
            "this key lacks a plain colon",
        )
        .remedy("put `:` after it"));
    }
    yaml::parse(name, &to_yaml(text, sections))
}

fn to_yaml(text: &str, sections: &[&str]) -> String {
    if text.trim_start().starts_with('{') {
        return text.to_owned();
    }
    let mut yaml = String::new();
    // The section being kept, and the indentation of its key.
    let mut section: Option<(&str, usize)> = None;
    // Lines indented deeper than this continue a block, quoted or flow value.
    let mut continued: Option<usize> = None;
    for line in text.lines() {
        let content = line.trim_start();
        let depth = line.len() - content.len();
        let margin = " ".repeat(depth);
        let is_item = content.starts_with("- ") || content.starts_with("-\t");
        if continued
            .is_some_and(|owner| depth > owner || content.is_empty() || content.starts_with(']'))
        {
            yaml.push_str(if content.starts_with(']') { " " } else { "" });
            yaml.push_str(line);
        } else if !content.is_empty() && !content.starts_with('#') {
            let entry = match content.split_once(':') {
                Some((key, value)) if !is_item => Some((key.trim(), value.trim())),
                _ => None,
            };
            let is_inside_section = section.is_some_and(|(_, owner)| depth > owner);
            let opens = if is_inside_section { None } else { entry };
            if let Some((key, _)) = opens {
                let known = sections
                    .iter()
                    .find(|known| known.eq_ignore_ascii_case(key.trim_matches(['"', '\''])));
                // The original found `verify:` at any depth.
                let top = depth == 0
                    || yaml.trim().is_empty()
                        && text.lines().all(|l| l.is_empty() || l.starts_with(' '));
                section = known
                    .filter(|known| top || section.is_some() || **known == "verify")
                    .map(|known| (*known, depth));
            }
            let (start, value) = match (section, entry) {
                (None, _) => (String::new(), Value::Whole(String::new())),
                (Some((name, _)), Some((_, value))) if opens.is_some() => {
                    (format!("{name}: "), of_key(value))
                }
                (Some(_), Some((key, value))) => (format!("{margin}{key}: "), of_key(value)),
                (Some((name, _)), None) if is_item => (
                    format!("{margin}- "),
                    scalar(content[1..].trim(), !COMMAND_SECTIONS.contains(&name)),
                ),
                (Some(_), None) => (margin, Value::Whole(content.to_owned())),
            };
            continued = matches!(value, Value::Open(_)).then_some(depth);
            let (Value::Whole(value) | Value::Open(value)) = value;
            yaml.extend([start, value]);
        }
        yaml.push('\n');
    }
    yaml
}

enum Value {
    Whole(String),
    /// It may go on over the next lines.
    Open(String),
}

fn of_key(value: &str) -> Value {
    match without_comment(value) {
        "" | "null" | "~" => Value::Whole(String::new()),
        _ if value.starts_with(['[', '{']) => Value::Open(value.to_owned()),
        _ => scalar(value, true),
    }
}

fn scalar(value: &str, strip_comment: bool) -> Value {
    let bare = without_comment(value);
    let is_block = bare.starts_with(['|', '>'])
        && bare[1..]
            .chars()
            .all(|c| "+-".contains(c) || c.is_ascii_digit());
    match after_quotes(value) {
        _ if is_block => Value::Open(value.to_owned()),
        None if value.starts_with(['"', '\'']) => Value::Open(value.to_owned()),
        Some(rest) if without_comment(rest).is_empty() => Value::Whole(value.to_owned()),
        _ => Value::Whole(
            serde_json::Value::from(if strip_comment { bare } else { value }).to_string(),
        ),
    }
}

/// What follows the quoted scalar that `value` starts with.
fn after_quotes(value: &str) -> Option<&str> {
    let quote = value.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let mut rest = &value[1..];
    loop {
        let (before, after) = rest.split_once(quote)?;
        let backslashes = before.len() - before.trim_end_matches('\\').len();
        rest = match quote {
            '"' if backslashes % 2 == 1 => after,
            '\'' if after.starts_with('\'') => &after[1..],
            _ => return Some(after),
        };
    }
}

fn without_comment(value: &str) -> &str {
    let value = if value.starts_with('#') { "" } else { value };
    value.split(" #").next().unwrap_or(value).trim()
}

#[cfg(test)]
mod tests {
    use crate::property::{check, soup};

    fn verify(text: &str) -> Vec<String> {
        super::worktree("w.yaml", text)
            .unwrap()
            .verify
            .into_iter()
            .flatten()
            .map(|item| item.value)
            .collect()
    }

    #[test]
    fn any_item_runs_as_typed_and_any_quoted_one_as_yaml_has_it() {
        check(
            (
                "[a-z!*&\\[{%@`$]([ -~登]{0,20}[!-~])?",
                "[ -~登\n\t]{1,20}",
                " {0,4}",
            ),
            |(bare, quoted, margin)| {
                let item = serde_json::json!(quoted);
                let text = format!(
                    "other: a: [\nverify:\n{margin}- {bare}\n\n# c\n{margin}- {item}\nlast: '\n"
                );
                assert_eq!(verify(&text), [bare, quoted]);
            },
        );
    }

    #[test]
    fn any_text_keeps_its_line_numbers_and_is_read_or_refused_by_name() {
        check(
            soup(&[
                "verify:", "copy", "\n- ", ": ", "'", "\"", "\\", "[", "]", "|", ">-", " #", "a",
            ]),
            |text| {
                assert_eq!(
                    super::to_yaml(&text, &["verify"]).lines().count(),
                    text.lines().count()
                );
                assert!(
                    super::worktree("w.yaml", &text)
                        .err()
                        .is_none_or(|error| error.message.starts_with("w.yaml"))
                );
            },
        );
    }
}
