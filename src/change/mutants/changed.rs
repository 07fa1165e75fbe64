//! What a change has changed in one file: first its lines, and then the tokens in those.
//!
//! An edited line is mostly old code. A fault in that part says nothing of the change, and its author should not be
//! asked to test it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use similar::{Algorithm, DiffTag, TextDiff};
use tree_sitter::Node;

/// Lines that have more tokens than this are not compared, and count as all new.
const MOST_COMPARED: usize = 2000;

/// One file on both sides of the change.
pub struct ChangedFile<'a> {
    pub path: &'a str,
    pub old: &'a str,
    pub new: &'a str,
    /// Each run of lines that differs, on the old side and on the new. Lines count from 0.
    hunks: Vec<[Range<usize>; 2]>,
}

/// The bytes of the new side where the tokens differ, in order. Where some were only taken out, the range is empty.
pub struct ChangedTokens(Vec<Range<usize>>);

impl<'a> ChangedFile<'a> {
    pub fn new([path, old, new]: [&'a str; 3]) -> Self {
        // A parser takes a lone carriage return for no end of a line.
        let [before, after] = [old, new].map(|text| Vec::from_iter(text.split('\n')));
        let diff = TextDiff::configure()
            .timeout(Duration::from_secs(5))
            .diff_slices(&before, &after);
        let differing = diff
            .ops()
            .iter()
            .filter(|step| step.tag() != DiffTag::Equal);
        let hunks = differing
            .map(|step| [step.old_range(), step.new_range()])
            .collect();
        Self {
            path,
            old,
            new,
            hunks,
        }
    }

    /// The lines that are gone, without their indentation.
    pub fn removed_lines(&self) -> impl Iterator<Item = &'a str> {
        let lines = Vec::from_iter(self.old.split('\n'));
        self.hunks
            .iter()
            .flat_map(|[old, _]| old.clone())
            .map(move |at| lines[at].trim())
    }

    /// The numbers, from 1, of the lines that are added and that `is_new` accepts without their indentation.
    pub fn added_lines(&self, is_new: impl Fn(&str) -> bool) -> BTreeSet<usize> {
        let lines = Vec::from_iter(self.new.split('\n'));
        let added = self.hunks.iter().flat_map(|[_, new]| new.clone());
        added
            .filter(|at| is_new(lines[*at].trim()))
            .map(|at| at + 1)
            .collect()
    }

    /// Compares the tokens of the old side and of the new, each in order, hunk by hunk.
    pub fn changed_tokens(&self, old: &[Node], new: &[Node]) -> ChangedTokens {
        let mut changed = Vec::new();
        for [old_lines, new_lines] in &self.hunks {
            let (old, new) = (on_lines(old, old_lines), on_lines(new, new_lines));
            if old.len() + new.len() > MOST_COMPARED {
                changed.extend(new.iter().map(Node::byte_range));
                continue;
            }
            let [before, after] = [(old, self.old), (new, self.new)].map(|(tokens, source)| {
                Vec::from_iter(tokens.iter().map(|token| source.get(token.byte_range())))
            });
            for step in similar::capture_diff_slices(Algorithm::Myers, &before, &after) {
                match step.as_tag_tuple() {
                    (DiffTag::Equal, ..) => {}
                    (DiffTag::Delete, _, place) => changed.extend(
                        new.get(place.start)
                            .map(|next| next.start_byte()..next.start_byte()),
                    ),
                    (.., place) => changed.extend(new[place].iter().map(Node::byte_range)),
                }
            }
        }
        ChangedTokens(changed)
    }
}

impl ChangedTokens {
    /// Whether any of them lies in `node`.
    pub fn touch(&self, node: Node) -> bool {
        let first = self
            .0
            .partition_point(|token| token.end <= node.start_byte());
        self.0
            .get(first)
            .is_some_and(|token| token.start < node.end_byte())
    }
}

/// Those of `tokens` that have a part on `lines`.
fn on_lines<'n, 't>(tokens: &'n [Node<'t>], lines: &Range<usize>) -> &'n [Node<'t>] {
    let rest = &tokens[tokens.partition_point(|token| token.end_position().row < lines.start)..];
    &rest[..rest
        .partition_point(|token| !lines.is_empty() && token.start_position().row < lines.end)]
}
