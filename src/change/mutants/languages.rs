//! Finds the faults that one file can take, by running its language's query from `manifests/mutations/`.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use tree_sitter::{Node, Query, QueryCursor, StreamingIterator};

use super::Mutant;
use crate::change::changed::{ChangedFile, ChangedTokens};
use crate::change::syntax::{self, Language, Purpose};
use crate::error::Result;
use crate::process::secrets;
use crate::text;

const SHOWN_WIDTH: usize = 200;
/// Deeper code is not looked into for whether it only logs.
const DEEPEST: usize = 6;

/// What a query finds in one file.
#[derive(Default)]
struct Found<'t> {
    /// Each node to mutate with the node that gives its line, and the number of its pattern.
    places: Vec<(Node<'t>, Node<'t>, usize)>,
    skipped: Vec<Range<usize>>,
    spared: HashSet<Node<'t>>,
    functions: Vec<Range<usize>>,
}

/// The tokens of `file` that have changed and can matter to a test, which comments, types and logging cannot.
pub fn changed_tokens(language: &Language, file: &ChangedFile) -> Result<ChangedTokens> {
    let query = language.query(Purpose::Mutations)?;
    let (Some(old), Some(new)) = (language.parse(file.old), language.parse(file.new)) else {
        return Ok(ChangedTokens::default());
    };
    let [old, new] = [(&old, file.old), (&new, file.new)].map(|(tree, source)| {
        Found::in_tree(query, tree.root_node(), source).tokens(tree.root_node())
    });
    Ok(file.changed_tokens(&old, &new))
}

/// The most telling mutant of each of `lines` that has any in its changed part.
pub fn in_file(
    language: &Language,
    file: &ChangedFile,
    lines: &BTreeSet<usize>,
) -> Result<Vec<Mutant>> {
    let (query, source) = (language.query(Purpose::Mutations)?, file.new);
    let Some(tree) = language.parse(source) else {
        return Ok(Vec::new());
    };
    let mut found = Found::in_tree(query, tree.root_node(), source);
    let changed = changed_tokens(language, file)?;
    found
        .places
        .sort_by_key(|(node, _, rank)| (*rank, node.start_byte()));
    let mut mutants = BTreeMap::new();
    for &(node, anchor, rank) in &found.places {
        let line = anchor.start_position().row + 1;
        // An operator is changed if anything in its expression is.
        let expression = node.parent().filter(|_| !node.is_named()).unwrap_or(node);
        if !lines.contains(&line)
            || !changed.touch(expression)
            || mutants.contains_key(&line)
            || node.has_error()
            || found.spared.contains(&node)
            || found.is_skipped(node, DEEPEST)
        {
            continue;
        }
        let range = node.byte_range();
        let setting = |key| syntax::setting(query, rank, key);
        let own = &source[range.clone()];
        let swapped = setting("swap").and_then(|pairs| {
            pairs
                .split(", ")
                .find_map(|pair| pair.strip_prefix(own)?.strip_prefix(' '))
        });
        let Some(to) = swapped.or(setting("to")) else {
            continue;
        };
        let start = anchor.start_byte() - anchor.start_position().column;
        let end_of_line = |at: usize| {
            source[at..]
                .find('\n')
                .map_or(source.len(), |more| at + more)
        };
        let shown = |text: &str| text::one_line(&secrets::redact(text), SHOWN_WIDTH);
        let before = source.get(start..range.start).unwrap_or_default();
        let around = found
            .functions
            .iter()
            .filter(|function| function.contains(&range.start));
        let mutant = Mutant {
            probe: None,
            has_switch: false,
            file: file.path.to_owned(),
            line,
            from: shown(
                source
                    .get(start..end_of_line(anchor.start_byte()))
                    .unwrap_or_default(),
            ),
            to: shown(&format!(
                "{before}{}{}",
                to.replace("$0", own),
                &source[range.end..end_of_line(range.end)]
            )),
            replacement: setting("as").unwrap_or(to).replace("$0", own),
            function: around.map(|function| function.start).max().unwrap_or(0),
            range,
            rank,
        };
        if mutant.to != mutant.from {
            mutants.insert(line, mutant);
        }
    }
    Ok(mutants.into_values().collect())
}

impl<'t> Found<'t> {
    fn in_tree(query: &Query, root: Node<'t>, source: &str) -> Self {
        let (mut found, mut guards) = (Self::default(), Vec::new());
        let mut cursor = QueryCursor::new();
        let mut matches = cursor.matches(query, root, source.as_bytes());
        while let Some(each) = matches.next() {
            let node = |name| {
                each.nodes_for_capture_index(query.capture_index_for_name(name)?)
                    .next()
            };
            let function = node("function");
            found.places.extend(
                node("mutate")
                    .map(|target| (target, function.unwrap_or(target), each.pattern_index)),
            );
            found
                .functions
                .extend(function.map(|function| function.byte_range()));
            found
                .skipped
                .extend(node("skip").map(|skipped| skipped.byte_range()));
            found.spared.extend(node("spared"));
            guards.extend(node("guard").zip(node("guarded")));
        }
        guards.retain(|(_, body)| found.is_skipped(*body, DEEPEST));
        found
            .skipped
            .extend(guards.iter().map(|(guard, _)| guard.byte_range()));
        found
    }

    /// The tokens below `root` that can matter to a test, in order. A string is one token.
    fn tokens(&self, root: Node<'t>) -> Vec<Node<'t>> {
        let skipped: HashSet<&Range<usize>> = self.skipped.iter().collect();
        let (mut tokens, mut waiting) = (Vec::new(), vec![root]);
        while let Some(node) = waiting.pop() {
            let leads_to_type =
                |mark: &Node| [":", "->"].contains(&mark.kind()) && node.kind().contains("type");
            if node.kind().contains("string") {
                tokens.push(node);
            } else if node.is_extra() || skipped.contains(&node.byte_range()) {
                tokens.pop_if(|last| leads_to_type(last));
            } else if node.child_count() == 0 {
                tokens.push(node);
            } else {
                let first = waiting.len();
                waiting.extend(node.children(&mut node.walk()));
                waiting[first..].reverse();
            }
        }
        tokens
    }

    fn is_skipped(&self, node: Node, depth: usize) -> bool {
        if self
            .skipped
            .iter()
            .any(|range| range.start <= node.start_byte() && node.end_byte() <= range.end)
        {
            return true;
        }
        // A `throw` or a `return` does something by itself, whatever its value is.
        let only_holds = [
            "block",
            "body",
            "expression_statement",
            "statement_list",
            "then",
        ]
        .iter()
        .any(|kind| node.kind().contains(kind));
        only_holds
            && depth > 0
            && node
                .named_children(&mut node.walk())
                .all(|inner| self.is_skipped(inner, depth - 1))
    }
}
