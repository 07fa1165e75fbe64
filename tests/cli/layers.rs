//! Imports point down the table of `docs/architecture.md`, and form no circle inside a module.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;

use regex_lite::Regex;

#[test]
fn no_module_imports_from_a_layer_above_it() {
    let page = include_str!("../../docs/architecture.md");
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Layer"))
        .take_while(|line| line.starts_with('|'));
    let quoted = Regex::new("`([a-z]+)/?`").unwrap();
    let depths: HashMap<String, usize> = rows
        .enumerate()
        .flat_map(|(depth, row)| {
            quoted
                .captures_iter(row)
                .map(move |name| (name[1].to_owned(), depth))
        })
        .collect();
    let depth = |module: &str| {
        *depths
            .get(module)
            .unwrap_or_else(|| panic!("`{module}` is in no layer"))
    };
    let imports = Regex::new(r"crate::(\w+|\{[^}]*\})").unwrap();
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut seen = 0;
    for file in walkdir::WalkDir::new(&source)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let path = file.path().strip_prefix(&source).unwrap().to_str().unwrap();
        let module = path.split(['/', '.']).next().unwrap();
        for import in imports.captures_iter(&std::fs::read_to_string(file.path()).unwrap()) {
            for name in import[1]
                .trim_matches(['{', '}'])
                .split(',')
                .filter_map(|item| item.trim().split("::").next())
            {
                assert!(depth(name) >= depth(module), "{path} imports `{name}`");
                seen += 1;
            }
        }
    }
    assert!(seen > 100, "only {seen} imports were found");
}

fn files_below(path: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = walkdir::WalkDir::new(path).into_iter().flatten();
    entries
        .map(|entry| entry.path().to_owned())
        .filter(|path| path.is_file())
}

/// The first segment of each path that `code` takes from `prefix`.
fn names_after(prefix: &str, code: &str) -> Vec<String> {
    let imports = Regex::new(&format!(r"{prefix}::(\w+|\{{[^}}]*\}})")).unwrap();
    let mut names = Vec::new();
    for import in imports.captures_iter(code) {
        for item in import[1].trim_matches(['{', '}']).split(',') {
            names.extend(item.trim().split("::").next().map(str::to_owned));
        }
    }
    names
}

/// A `mod.rs` may hold what its parts share. What it only passes on counts as an import from the part that has it.
#[test]
fn the_parts_of_a_module_import_each_other_in_no_circle() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut imports = 0;
    for root in files_below(&source).filter(|path| path.ends_with("mod.rs")) {
        let folder = root.parent().unwrap();
        let module = folder
            .strip_prefix(&source)
            .unwrap()
            .to_str()
            .unwrap()
            .replace('/', "::");
        let root_code = std::fs::read_to_string(&root).unwrap();
        let entries = std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let parts: Vec<(String, PathBuf)> = entries
            .filter(|path| *path != root)
            .map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path))
            .collect();
        let mut homes = HashMap::new();
        for (part, _) in &parts {
            homes.extend(
                names_after(&format!("use {part}"), &root_code)
                    .into_iter()
                    .map(|item| (item, part)),
            );
        }
        homes.extend(parts.iter().map(|(part, _)| (part.clone(), part)));
        let mut graph = DiGraphMap::<&String, ()>::new();
        for (part, path) in &parts {
            for file in files_below(path) {
                let code = std::fs::read_to_string(&file).unwrap();
                let code = code.split("#[cfg(test)]\nmod tests").next().unwrap();
                let mut names = names_after(&format!("crate::{module}"), code);
                if file == *path || file == path.join("mod.rs") {
                    names.extend(names_after("super", code));
                }
                for home in names.iter().filter_map(|name| homes.get(name)) {
                    graph.add_edge(part, home, ());
                }
            }
        }
        imports += graph.edge_count();
        let mut circles = kosaraju_scc(&graph);
        circles.retain(|circle| circle.len() > 1);
        assert!(
            circles.is_empty(),
            "in {module}, these import each other: {circles:?}"
        );
    }
    assert!(imports > 100, "only {imports} imports were found");
}
