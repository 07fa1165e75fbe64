//! Reads build files. One that is missing or broken counts as empty, since a proposal is only a start.

use std::path::Path;

use serde_json::Value;

use crate::files;
use crate::lab::Package;

/// The folder of a project or of one of its packages. The names of files are from there.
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
        paths.iter().map(|path| files::name(path)).collect()
    }

    /// The package with this `name` in `folder`. `manifest` is the path of its build file.
    pub fn package(&self, name: &str, folder: &str, manifest: &str) -> Package {
        Package {
            name: name.to_owned(),
            ..Package::read(folder, self.read(manifest))
        }
    }

    /// The folders that `globs` name and that hold a `manifest`. The root is the empty one.
    pub fn matching(&self, globs: &[&str], manifest: &str) -> Vec<String> {
        let (mut wanted, mut unwanted) = (Vec::new(), Vec::new());
        for written in globs {
            let list = if written.starts_with('!') {
                &mut unwanted
            } else {
                &mut wanted
            };
            let glob = written
                .trim_start_matches(['!', '.', '/'])
                .trim_end_matches('/');
            list.extend(
                globset::GlobBuilder::new(glob)
                    .literal_separator(true)
                    .build()
                    .map(|glob| glob.compile_matcher()),
            );
        }
        let pattern = format!(":(glob)**/{manifest}");
        let listed = crate::git::Git::unchecked(self.0).run(&[
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
            "--",
            &pattern,
        ]);
        let listed = listed.unwrap_or_default();
        let folders = listed
            .split_terminator('\0')
            .map(|path| path.rsplit_once('/').map_or("", |parts| parts.0));
        let fits = |list: &[globset::GlobMatcher], folder: &str| {
            list.iter().any(|matcher| matcher.is_match(folder))
        };
        let mut folders = Vec::from_iter(
            folders
                .filter(|folder| fits(&wanted, folder) && !fits(&unwanted, folder))
                .map(str::to_owned),
        );
        folders.sort();
        folders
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

/// The items of a list, and none of anything else.
pub fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The entries of a map, and none of anything else.
pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// The lines of a key's value, which goes on for as long as they are indented.
pub fn ini_list<'a>(text: &'a str, section: &str, key: &str) -> Vec<&'a str> {
    let mut values = Vec::new();
    let mut in_section = false;
    let mut in_key = false;
    for line in text.lines() {
        let line = line.split('#').next().unwrap_or_default();
        if line.starts_with('[') {
            in_section = line.trim() == section;
            in_key = false;
        } else if line.is_empty() || line.starts_with([' ', '\t']) {
            if in_key {
                values.push(line.trim());
            }
        } else if let Some((name, value)) = line.split_once('=') {
            in_key = in_section && name.trim() == key;
            if in_key {
                values.push(value.trim());
            }
        }
    }
    values.retain(|value| !value.is_empty());
    values
}
