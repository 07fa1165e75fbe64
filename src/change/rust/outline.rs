//! What a Rust file holds, as far as its tests go.

use std::collections::HashSet;
use std::ops::Range;

/// One Rust file, as its items: which are tests, which are code, and where each stands.
#[derive(Debug, Default)]
pub struct Outline {
    pub text: String,
    /// The file itself, and each inline module and `impl` that is not wholly for tests.
    pub scopes: Vec<Scope>,
    /// What stands directly in those, in order.
    pub items: Vec<Item>,
    /// The test code, piece by piece.
    pub pieces: Vec<Piece>,
    pub declarations: Vec<Declaration>,
    /// The tokens of all that is not for tests.
    pub code: String,
    /// It says `#![cfg(test)]`, or was read as a test module.
    pub is_all_tests: bool,
}

#[derive(Debug)]
pub struct Scope {
    /// Such as `mod a` and `impl B`, from the outside in.
    pub headers: Vec<String>,
    pub conditions: Vec<String>,
    /// Where its items begin and end.
    pub body: Range<usize>,
}

#[derive(Debug)]
pub struct Item {
    pub headers: Vec<String>,
    /// Finds it again in another version of the file.
    pub key: String,
    pub name: Option<String>,
    /// With the comments and blank lines before it.
    pub extent: Range<usize>,
    pub is_test: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    Case,
    Helper,
    Import,
    Module,
}

/// A test, a helper, one imported name, or a `mod` whose body is another file.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Piece {
    pub headers: Vec<String>,
    /// The attributes around it that can turn it off, other than `cfg(test)`.
    pub conditions: Vec<String>,
    pub tokens: String,
    pub name: Option<String>,
    pub purpose: Purpose,
}

/// `mod name;`
#[derive(Debug)]
pub struct Declaration {
    /// The inline modules around it.
    pub inside: Vec<String>,
    pub name: String,
    /// That of its `#[path]`.
    pub path: Option<String>,
    pub conditions: Vec<String>,
    pub is_test: bool,
    pub extent: Range<usize>,
}

impl Outline {
    /// The test code that `new` has deleted, altered or turned off.
    pub fn missing_from(&self, new: &Self) -> Vec<&Piece> {
        let kept: HashSet<&Piece> = new.pieces.iter().collect();
        (self.pieces.iter().filter(|piece| !kept.contains(piece))).collect()
    }

    /// Whether `new` has test code that takes over a name which the old tests use, such as its own `assert_eq!`.
    pub fn is_shadowed_in(&self, new: &Self) -> bool {
        let added = new.missing_from(self);
        let mut added = added.iter().filter(|piece| piece.purpose != Purpose::Case);
        added.any(|piece| {
            let in_reach = |old: &&Piece| old.headers.starts_with(&piece.headers);
            let mut used = (self.pieces.iter().filter(in_reach))
                .filter(|old| old.purpose != Purpose::Import)
                .flat_map(|old| free_names(&old.tokens));
            (piece.name.as_ref()).is_some_and(|name| used.any(|word| word == name))
        })
    }
}

impl Piece {
    /// The same code, wherever it stands.
    pub fn content(&self) -> (&[String], &str) {
        (&self.conditions, &self.tokens)
    }

    pub fn is_import(&self) -> bool {
        self.purpose == Purpose::Import
    }

    pub fn is_module(&self) -> bool {
        self.purpose == Purpose::Module
    }
}

/// The words of `tokens`, without methods and the later steps of paths, which no new item can take over.
fn free_names(tokens: &str) -> impl Iterator<Item = &str> {
    let before = std::iter::once("").chain(tokens.split(' '));
    let words = tokens.split(' ').zip(before);
    words
        .flat_map(|(word, before)| {
            let words = word.split(|c: char| !c.is_alphanumeric() && c != '_');
            words.skip(usize::from([".", "::"].contains(&before)))
        })
        .filter(|word| !word.is_empty())
}

/// `host` with the chosen items of `donor` in place of its own.
///
/// `None` if `host` would have them under another `cfg`, where they might never be built.
pub fn splice(
    host: &Outline,
    donor: &Outline,
    is_chosen: &dyn Fn(&Item) -> bool,
) -> Option<String> {
    let own = host.items.iter().filter(|item| is_chosen(item));
    let mut edits: Vec<_> = own
        .map(|item| (item.extent.clone(), String::new()))
        .collect();
    for scope in &donor.scopes {
        let [given, present] = [donor, host].map(|outline| {
            Vec::from_iter(
                outline
                    .items
                    .iter()
                    .filter(|item| item.headers == scope.headers),
            )
        });
        // Several `impl` blocks can have one header.
        let given: Vec<_> = (given.into_iter())
            .filter(|item| scope.body.contains(&item.extent.start))
            .collect();
        let mut homes = host
            .scopes
            .iter()
            .filter(|home| home.headers == scope.headers);
        let has_home = homes.clone().next().is_some();
        let home = homes.find(|home| home.conditions == scope.conditions);
        let same = |item: &Item| present.iter().find(|other| other.key == item.key);
        for (index, item) in given.iter().enumerate().filter(|(_, item)| is_chosen(item)) {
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

/// The text of `outline` without the `mod` lines that are chosen. `None` if none is.
pub fn without(outline: &Outline, is_chosen: impl Fn(&Declaration) -> bool) -> Option<String> {
    let chosen = outline.declarations.iter().filter(|line| is_chosen(line));
    let edits = Vec::from_iter(chosen.map(|line| (line.extent.clone(), String::new())));
    (!edits.is_empty()).then(|| edited(&outline.text, edits))?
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
