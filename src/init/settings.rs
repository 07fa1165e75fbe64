//! Merges our hook entries into a host's JSON settings, and takes the original's Python hooks out.

use serde_json::{Value, json};

use crate::error::{Error, Place, Result};

const OLD_HOOKS: [&str; 5] = [
    "session-start.py",
    "inject-subagent-context.py",
    "inject-workflow-state.py",
    "ralph-loop.py",
    "inject-shell-session-context.py",
];

/// Gemini CLI blocks the prompt on any other exit code, such as that of a shell which finds no `trellis`.
const FORGIVING: &str = " || exit 1";

pub fn runs_old_hook(command: &str) -> bool {
    OLD_HOOKS
        .iter()
        .any(|script| command.contains(&format!("hooks/{script}")))
}

/// `old` with `ours` in it. If that changes nothing, it is `old` to the letter.
pub fn merge(path: &str, old: &str, ours: &Value) -> Result<String> {
    let refuse = |line: usize, problem: &dyn std::fmt::Display| {
        Error::at(&Place::new(path, line as u64), problem)
            .remedy("make it plain JSON, with no comments, and run this again; nothing was written")
    };
    let before: Value = if old.trim().is_empty() {
        json!({})
    } else {
        serde_json::from_str(old).map_err(|error| refuse(error.line(), &error))?
    };
    let mut settings = before.clone();
    if let Some(hooks) = settings.get_mut("hooks") {
        remove_old_hooks(hooks);
        make_forgiving(hooks, &commands(ours));
    }
    add(&mut settings, ours).ok_or_else(|| {
        refuse(
            0,
            &"its `hooks` do not have the shape that the host documents",
        )
    })?;
    Ok(if settings == before {
        old.to_owned()
    } else {
        format!("{settings:#}\n")
    })
}

/// Every command that stands anywhere in `value`.
fn commands(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(commands).collect(),
        Value::Object(fields) => value["command"]
            .as_str()
            .into_iter()
            .chain(fields.values().flat_map(commands))
            .collect(),
        _ => Vec::new(),
    }
}

/// Whether `value` is an old hook, or a group or list of nothing else. A hook need not have a command: it may be a prompt.
fn is_all_old(value: &Value) -> bool {
    match value {
        Value::Array(items) => !items.is_empty() && items.iter().all(is_all_old),
        _ => {
            value["command"].as_str().is_some_and(runs_old_hook)
                || value.get("hooks").is_some_and(is_all_old)
        }
    }
}

fn remove_old_hooks(value: &mut Value) {
    match value {
        Value::Array(items) => items.retain(|item| !is_all_old(item)),
        Value::Object(fields) => fields.retain(|_, item| !(item.is_array() && is_all_old(item))),
        _ => {}
    }
    children(value).into_iter().for_each(remove_old_hooks);
}

/// Brings entries up to date that are ours to the letter but for that ending.
fn make_forgiving(value: &mut Value, ours: &[&str]) {
    if let Value::String(command) = value
        && ours.contains(&format!("{command}{FORGIVING}").as_str())
    {
        command.push_str(FORGIVING);
    }
    for child in children(value) {
        make_forgiving(child, ours);
    }
}

/// The values directly inside a list or a map.
fn children(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => fields.values_mut().collect(),
        _ => Vec::new(),
    }
}

/// Adds what is missing. An entry of ours that the user has edited, say to give a full path, counts as there.
fn add(target: &mut Value, ours: &Value) -> Option<()> {
    match (target, ours) {
        (Value::Object(target), Value::Object(ours)) => {
            for (key, value) in ours {
                add(target.entry(key).or_insert(Value::Null), value)?;
            }
        }
        (Value::Array(target), Value::Array(ours)) => {
            let theirs = Vec::from_iter(target.iter().flat_map(commands));
            let is_there = |ours: &&str| {
                let start = ours.trim_end_matches(FORGIVING);
                theirs.iter().any(|theirs| theirs.contains(start))
            };
            let mut missing = ours.clone();
            missing.retain(|entry| !commands(entry).iter().all(is_there));
            target.extend(missing);
        }
        (target @ Value::Null, ours) => *target = ours.clone(),
        (_, Value::Object(_) | Value::Array(_)) => return None,
        _ => {}
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::{commands, merge};
    use crate::property::{check, json};

    #[test]
    fn a_merge_keeps_the_users_entries_and_a_second_changes_nothing() {
        let ours = json!({"hooks": {"Stop": [{"command": "trellis hook"}]}});
        check(
            (
                json(&["hooks", "command", "mine.sh"]),
                json(&["hooks", "model"]),
            ),
            |(entry, other)| {
                let old = json!({"other": other, "hooks": {"Stop": [entry, {"command": "python3 hooks/ralph-loop.py"}]}});
                let new = merge("s.json", &old.to_string(), &ours).unwrap();
                let expected = json!({"other": other, "hooks": {"Stop": [entry, {"command": "trellis hook"}]}});
                assert_eq!(serde_json::from_str::<Value>(&new).unwrap(), expected);
                assert_eq!(merge("s.json", &new, &ours).unwrap(), new);
                let merged = merge("s.json", &other.to_string(), &ours)
                    .map(|text| serde_json::from_str::<Value>(&text).unwrap());
                assert!(merged.map_or_else(
                    |error| error.message.starts_with("s.json"),
                    |new| commands(&new).contains(&"trellis hook")
                ));
            },
        );
    }
}
