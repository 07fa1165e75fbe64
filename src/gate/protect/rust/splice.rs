//! Moves items from one version of a Rust file into another, and leaves the rest of its text as it is.

use std::ops::Range;

use super::outline::{Item, Outline};

/// `host` with the chosen items of `donor` in place of its own.
///
/// `None` if `host` would have them under another `cfg`, where they might never be built.
pub fn splice(
    host: &Outline,
    donor: &Outline,
    is_chosen: &dyn Fn(&Item) -> bool,
) -> Option<String> {
    let own = host.items.iter().filter(|item| is_chosen(item));
    let mut edits: Vec<_> = own.map(|it| (it.extent.clone(), String::new())).collect();
    for scope in &donor.scopes {
        let [given, present] = [donor, host].map(|outline| {
            Vec::from_iter(
                outline
                    .items
                    .iter()
                    .filter(|it| it.headers == scope.headers),
            )
        });
        // Several `impl` blocks can have one header.
        let given: Vec<_> = (given.into_iter())
            .filter(|item| scope.body.contains(&item.extent.start))
            .collect();
        let mut homes = host.scopes.iter().filter(|it| it.headers == scope.headers);
        let has_home = homes.clone().next().is_some();
        let home = homes.find(|home| home.conditions == scope.conditions);
        let same = |item: &Item| present.iter().find(|it| it.key == item.key);
        for (index, item) in given.iter().enumerate().filter(|(_, it)| is_chosen(it)) {
            let mut text = donor.text.get(item.extent.clone())?.to_owned();
            if !text.ends_with('\n') {
                text.push('\n');
            }
            if !has_home {
                for header in scope.headers.iter().rev() {
                    text = format!("\n{header} {{\n{text}}}\n");
                }
                edits.push((host.text.len()..host.text.len(), text));
                continue;
            }
            let body = &home?.body;
            // Order matters to macros and to a formatter, so an item goes where it was.
            let at = if let Some(own) = same(item).filter(|own| is_chosen(own)) {
                own.extent.start
            } else if given[index..].iter().all(|later| is_chosen(later)) {
                body.end
            } else {
                let earlier = given[..index].iter().rev().find_map(|item| same(item));
                earlier.map_or(body.start, |earlier| earlier.extent.end)
            };
            edits.push((at..at, text));
        }
    }
    edited(&host.text, edits)
}

/// The text of `outline` without what lies in `extents`.
pub fn without(
    outline: &Outline,
    extents: impl IntoIterator<Item = Range<usize>>,
) -> Option<String> {
    let edits = extents.into_iter().map(|extent| (extent, String::new()));
    edited(&outline.text, edits.collect())
}

fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> Option<String> {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut done) = (String::new(), 0);
    for (range, new) in edits {
        result += text.get(done..range.start.max(done))?;
        // The text before may end in a comment.
        let last_line = result.rsplit('\n').next().unwrap_or_default();
        if !new.is_empty() && !last_line.trim().is_empty() {
            result.push('\n');
        }
        result += &new;
        done = done.max(range.end);
    }
    result += text.get(done..)?;
    Some(match result.trim_start_matches('\n') {
        "" => "\n".to_owned(),
        result => result.to_owned(),
    })
}
