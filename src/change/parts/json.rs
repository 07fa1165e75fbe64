//! The parts of a JSON file: its keys, and those of the objects directly in it.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Map, Value};

type Object = Map<String, Value>;

fn parse(text: &str) -> Option<Object> {
    match text.trim() {
        "" => Some(Object::new()),
        text => serde_json::from_str(text).ok(),
    }
}

pub fn find(text: &str, wanted: &dyn Fn(&str) -> bool) -> Option<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    for (key, mut value) in parse(text)? {
        value.sort_all_objects();
        let inner = value.as_object().into_iter().flatten();
        let parts = inner.map(|(name, value)| (format!("{key}.{name}"), value));
        for (part, value) in parts.chain([(key.clone(), &value)]) {
            if wanted(&part) {
                found.insert(part, value.to_string());
            }
        }
    }
    Some(found)
}

pub fn put_back(old: &str, new: &str, wanted: &dyn Fn(&str) -> bool) -> Option<String> {
    let (before, mut object) = (parse(old)?, parse(new)?);
    take(&before, &mut object, wanted);
    let none = Object::new();
    let keys: Vec<String> = before.keys().chain(object.keys()).cloned().collect();
    for key in keys {
        let inner = |object: &Object| object.get(&key).and_then(Value::as_object).cloned();
        let was = inner(&object).unwrap_or_default();
        let mut now = was.clone();
        let wanted = |name: &str| wanted(&format!("{key}.{name}"));
        take(inner(&before).as_ref().unwrap_or(&none), &mut now, &wanted);
        if now != was {
            object.insert(key, now.into());
        }
    }
    // A formatter may be among the gates, so the indentation is kept.
    let second = new.lines().nth(1).unwrap_or("  ");
    let indent = second.strip_suffix(second.trim_start()).unwrap_or("  ");
    let mut text = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.as_bytes());
    let mut writer = Serializer::with_formatter(&mut text, formatter);
    object.serialize(&mut writer).ok()?;
    Some(String::from_utf8(text).ok()? + "\n")
}

fn take(from: &Object, into: &mut Object, wanted: &dyn Fn(&str) -> bool) {
    into.retain(|key, _| from.contains_key(key) || !wanted(key));
    for (key, value) in from.iter().filter(|(key, _)| wanted(key)) {
        into.insert(key.clone(), value.clone());
    }
}
