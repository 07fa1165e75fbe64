//! Imports point down the table of `docs/architecture.md`.

use std::collections::HashMap;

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
