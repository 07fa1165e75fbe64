//! Keeps a `Cargo.toml` in step with the files of a tree that is part old and part new.

use toml_edit::{DocumentMut, Item, Table};

use super::tables::{name_of, put_back, unplaced};

const TARGETS: [(&str, &str); 4] = [
    ("test", "tests"),
    ("bench", "benches"),
    ("example", "examples"),
    ("bin", "src/bin"),
];

/// `text` without the targets whose files are gone, which Cargo would refuse. `None` if there are none.
///
/// `is_gone` is given the paths at which the file may lie, from the manifest's folder.
pub fn without_targets(text: &str, is_gone: &dyn Fn(&[String]) -> bool) -> Option<String> {
    let mut manifest: DocumentMut = text.parse().ok()?;
    let mut is_changed = false;
    for (kind, folder) in TARGETS {
        let Some(targets) = manifest
            .get_mut(kind)
            .and_then(Item::as_array_of_tables_mut)
        else {
            continue;
        };
        let count = targets.len();
        targets.retain(|target| {
            let name = name_of(target);
            !is_gone(&match target.get("path").and_then(Item::as_str) {
                Some(path) => vec![path.to_owned()],
                None => vec![
                    format!("{folder}/{name}.rs"),
                    format!("{folder}/{name}/main.rs"),
                ],
            })
        });
        is_changed |= targets.len() < count;
    }
    is_changed.then(|| manifest.to_string())
}

/// The new manifest with what the old code needs: its targets, its edition, and the dependencies that were removed.
pub fn for_old_code(old: &str, new: &str) -> Option<String> {
    let old_parts = [
        "lib",
        "bin",
        "package.build",
        "package.edition",
        "package.default-run",
    ];
    let mut manifest: DocumentMut = put_back(old, new, &|part| old_parts.contains(&part))?
        .parse()
        .ok()?;
    let old: DocumentMut = old.parse().ok()?;
    let lists = ["dependencies", "build-dependencies", "features", "target"];
    add_missing(old.as_table(), manifest.as_table_mut(), &lists);
    let shared = manifest.get_mut("workspace").and_then(Item::as_table_mut);
    if let Some((old, new)) = old.get("workspace").and_then(Item::as_table).zip(shared) {
        add_missing(old, new, &lists);
    }
    Some(manifest.to_string())
}

fn add_missing(from: &Table, into: &mut Table, lists: &[&str]) {
    for (list, old) in from.iter().filter(|(list, _)| lists.contains(list)) {
        let new = into.entry(list).or_insert(unplaced(old.clone()));
        if let Some((old, new)) = old.as_table_like().zip(new.as_table_like_mut()) {
            for (name, item) in old.iter() {
                new.entry(name).or_insert(unplaced(item.clone()));
            }
        }
    }
}
