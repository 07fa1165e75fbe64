//! Tells from a test's id which file it comes from. Not every runner's ids name the file.

use std::collections::{BTreeMap, BTreeSet};

/// Some files with their texts, by their paths from the project's directory.
pub struct Origins<'a> {
    by_name: BTreeMap<&'a str, Vec<&'a str>>,
    by_word: BTreeMap<&'a str, BTreeSet<&'a str>>,
}

impl<'a> Origins<'a> {
    pub fn among(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let (mut by_name, mut by_word) = (
            BTreeMap::<_, Vec<_>>::new(),
            BTreeMap::<_, BTreeSet<_>>::new(),
        );
        for (path, text) in files {
            by_name.entry(last_part(path)).or_default().push(path);
            for word in text.split(|c: char| !c.is_alphanumeric() && c != '_') {
                by_word.entry(word).or_default().insert(path);
            }
        }
        Self { by_name, by_word }
    }

    /// The files that the test may come from: the one that its id names, or else those that hold its name as a word.
    pub fn of(&self, id: &str) -> Vec<&'a str> {
        let Some(file) = file_of(id) else {
            return Vec::from_iter(self.by_word.get(name_of(id)).into_iter().flatten().copied());
        };
        // A runner may start in a folder below the project's, and name its files from there.
        let paths = self
            .by_name
            .get(last_part(file))
            .into_iter()
            .flatten()
            .copied();
        paths
            .filter(|path| std::path::Path::new(path).ends_with(file))
            .collect()
    }
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The file that an id begins with, as in `tests/a.py::test_b`. Rust's ids begin with the root of a whole crate.
fn file_of(id: &str) -> Option<&str> {
    let start = ["::", " > ", " - "]
        .iter()
        .filter_map(|mark| id.find(mark))
        .min();
    let (file, rest) = id.split_at(start.or(id.contains('/').then_some(id.len()))?);
    let extension = file.rsplit_once('.')?.1;
    let is_extension = extension.len() <= 4 && extension.bytes().all(|c| c.is_ascii_lowercase());
    (is_extension && !(extension == "rs" && rest.starts_with("::"))).then_some(file)
}

/// The name of the test's function, without its parameters or subtests.
fn name_of(id: &str) -> &str {
    let name = id.split(['[', '(']).next().unwrap_or(id).trim_end();
    let name = name.rsplit("::").next().unwrap_or(name);
    let name = name.split('/').next().unwrap_or(name);
    name.rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .find(|word| !word.is_empty())
        .unwrap_or(name)
}
