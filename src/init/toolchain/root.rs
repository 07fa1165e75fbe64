//! Reads build files. One that is missing or broken counts as empty, since a proposal is only a start.

use std::path::Path;

use serde_json::Value;

use crate::files;

pub struct Root<'a>(pub &'a Path);

impl Root<'_> {
    pub fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    pub fn read(&self, name: &str) -> String {
        files::read_text(&self.0.join(name))
            .ok()
            .flatten()
            .unwrap_or_default()
    }

    /// The names in a folder, in order.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let paths = files::list(&self.0.join(folder));
        let mut names: Vec<String> = paths.iter().map(|path| files::name(path)).collect();
        names.sort();
        names
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap_or_default()
    }

    pub fn toml(&self, name: &str) -> Value {
        toml::from_str(&self.read(name)).unwrap_or_default()
    }

    pub fn yaml(&self, name: &str) -> Value {
        serde_saphyr::from_str(&self.read(name)).unwrap_or_default()
    }
}

/// The texts in a value: itself, or those of a list at any depth.
pub fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

/// The entries of a map, and none of anything else.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
