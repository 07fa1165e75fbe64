//! The parts of files that are read by lines: the sections of an INI file, and single lines of a build script.

use std::collections::BTreeMap;
use std::time::Duration;

use similar::{DiffTag, TextDiff};

/// Each line, with the name of its section.
fn by_section(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut section = "";
    text.lines().map(move |line| {
        if let Some(heading) = line.trim_start().strip_prefix('[') {
            section = heading.split(']').next().unwrap_or_default().trim();
        }
        (section, line)
    })
}

pub fn find_sections(text: &str, wanted: &dyn Fn(&str) -> bool) -> BTreeMap<String, String> {
    let mut found: BTreeMap<String, String> = BTreeMap::new();
    for (section, line) in by_section(text) {
        if wanted(section) && !line.trim().is_empty() {
            *found.entry(section.to_owned()).or_default() += &format!("{}\n", line.trim_end());
        }
    }
    found
}

pub fn put_back_sections(old: &str, new: &str, wanted: &dyn Fn(&str) -> bool) -> String {
    let kept = by_section(new).filter(|(section, _)| !wanted(section));
    let restored = by_section(old).filter(|(section, _)| wanted(section));
    (kept.chain(restored).flat_map(|(_, line)| [line, "\n"])).collect()
}

/// Each wanted line, with a mark for each time that it is there.
pub fn find(text: &str, wanted: &dyn Fn(&str) -> bool) -> BTreeMap<String, String> {
    let mut found: BTreeMap<String, String> = BTreeMap::new();
    for line in text.lines().map(str::trim).filter(|line| wanted(line)) {
        found.entry(line.to_owned()).or_default().push('+');
    }
    found
}

/// Undoes each run of changed lines that has a wanted one in it, so that the tags or braces around that go too.
pub fn put_back(old: &str, new: &str, wanted: &dyn Fn(&str) -> bool) -> String {
    let [before, after] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(5))
        .diff_slices(&before, &after);
    let mut text = String::new();
    for run in diff.ops() {
        let (was, is) = (&before[run.old_range()], &after[run.new_range()]);
        let is_undone =
            run.tag() != DiffTag::Equal && was.iter().chain(is).any(|line| wanted(line.trim()));
        text += &if is_undone { was } else { is }.concat();
    }
    text
}
