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

pub fn runs_old_hook(command: &str) -> bool {
    OLD_HOOKS.iter().any(|script| command.contains(&format!("hooks/{script}")))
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
    settings.get_mut("hooks").into_iter().for_each(remove_old_hooks);
    add(&mut settings, ours).ok_or_else(|| refuse(0, &"its `hooks` do not have the shape that the host documents"))?;
    Ok(if settings == before { old.to_owned() } else { format!("{settings:#}\n") })
}

/// Every command that stands anywhere in `value`.
fn commands(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(commands).collect(),
        Value::Object(fields) => {
            value["command"].as_str().into_iter().chain(fields.values().flat_map(commands)).collect()
        }
        _ => Vec::new(),
    }
}

fn remove_old_hooks(value: &mut Value) {
    let is_all_old = |item: &Value| !commands(item).is_empty() && commands(item).into_iter().all(runs_old_hook);
    match value {
        Value::Array(items) => {
            items.retain(|item| !is_all_old(item));
            items.iter_mut().for_each(remove_old_hooks);
        }
        Value::Object(fields) => {
            fields.retain(|_, item| !(item.is_array() && is_all_old(item)));
            fields.values_mut().for_each(remove_old_hooks);
        }
        _ => {}
    }
}

/// Adds what is missing. An entry of ours that the user has edited, say to give a full path, counts as there.
fn add(target: &mut Value, ours: &Value) -> Option<()> {
    match (target, ours) {
        (Value::Object(target), Value::Object(ours)) => {
            ours.iter().try_for_each(|(key, value)| add(target.entry(key).or_insert(Value::Null), value))
        }
        (Value::Array(target), Value::Array(ours)) => {
            let is_there = |entry: &&Value| {
                commands(entry).iter().all(|ours| target.iter().flat_map(commands).any(|theirs| theirs.contains(ours)))
            };
            let missing: Vec<Value> = ours.iter().filter(|entry| !is_there(entry)).cloned().collect();
            target.extend(missing);
            Some(())
        }
        (target @ Value::Null, ours) => {
            *target = ours.clone();
            Some(())
        }
        (_, Value::Object(_) | Value::Array(_)) => None,
        _ => Some(()),
    }
}
