//! What a Rust file holds, as far as its tests go.

use std::collections::HashSet;
use std::ops::Range;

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
