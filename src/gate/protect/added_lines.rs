//! Finds the lines that a change adds, among those that matter to a caller.

use std::collections::HashMap;
use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use crate::error::Result;
use crate::git::{Difference, Entry, Git};

const LARGEST_FILE: usize = 1 << 20;

/// The path, number and text of each added line that `is_marked`, which is given its path and text.
///
/// A line that was only moved or indented, to another file too, is not added.
pub fn added_lines(
    git: &Git,
    files: &[Difference],
    is_marked: impl Fn(&str, &str) -> bool,
) -> Result<Vec<(String, usize, String)>> {
    let mut added = Vec::new();
    let mut removed: HashMap<String, usize> = HashMap::new();
    for files in files.chunks(50) {
        let sides = files.iter().flat_map(|file| [&file.old, &file.new]);
        let texts = small_texts(git, &sides.collect::<Vec<_>>())?;
        for (file, pair) in files.iter().zip(texts.chunks_exact(2)) {
            let diff = TextDiff::configure()
                .timeout(Duration::from_millis(200))
                .diff_lines(&pair[0], &pair[1]);
            for line in diff
                .iter_all_changes()
                .filter(|line| line.tag() != ChangeTag::Equal)
            {
                if !is_marked(
                    &file.change.path,
                    line.value().trim_end_matches(['\r', '\n']),
                ) {
                    continue;
                }
                let text = line.value().trim().to_owned();
                match line.new_index() {
                    Some(index) => added.push((file.change.path.clone(), index + 1, text)),
                    None => *removed.entry(text).or_default() += 1,
                }
            }
        }
    }
    added.retain(|(_, _, text)| {
        let left = removed.get_mut(text).filter(|left| **left > 0);
        left.map(|left| *left -= 1).is_none()
    });
    Ok(added)
}

/// Empty for what is absent, large or binary.
fn small_texts(git: &Git, entries: &[&Option<Entry>]) -> Result<Vec<String>> {
    let (places, ids): (Vec<usize>, Vec<String>) = (entries.iter().enumerate())
        .filter_map(|(place, entry)| {
            let entry = entry.as_ref().filter(|entry| entry.is_file())?;
            Some((place, entry.id.clone()))
        })
        .unzip();
    let sizes = git.trees().sizes(&ids)?;
    let (places, ids): (Vec<usize>, Vec<String>) = (places.into_iter().zip(ids).zip(sizes))
        .filter_map(|(file, size)| (size <= LARGEST_FILE).then_some(file))
        .unzip();
    let mut texts = vec![String::new(); entries.len()];
    for (place, blob) in places.into_iter().zip(git.trees().blobs(&ids)?) {
        if let Some(blob) = blob.filter(|blob| !blob.contains(&0)) {
            texts[place] = String::from_utf8_lossy(&blob).into_owned();
        }
    }
    Ok(texts)
}
