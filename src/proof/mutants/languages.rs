//! Finds the mutants of one file, by its language's query in `manifests/mutations`. The README there explains the queries.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::OnceLock;

use tree_sitter::{Node, Parser, Query, QueryCursor, StreamingIterator};

use super::Mutant;
use crate::error::{Error, Result};
use crate::process::secrets;
use crate::{manifests, text};

const SHOWN_WIDTH: usize = 200;
/// Deeper code is not looked into for whether it only logs.
const DEEPEST: usize = 6;

pub struct Language {
    extensions: &'static [&'static str],
    queries: &'static [&'static str],
    grammar: fn() -> tree_sitter::Language,
    pub is_compiled: bool,
    query: OnceLock<Result<Query, String>>,
}

static LANGUAGES: [Language; 8] = [
    Language::new(
        &["py"],
        &["python"],
        || tree_sitter_python::LANGUAGE.into(),
        false,
    ),
    Language::new(
        &["js", "jsx", "cjs", "mjs"],
        &["javascript"],
        || tree_sitter_javascript::LANGUAGE.into(),
        false,
    ),
    Language::new(
        &["ts", "cts", "mts"],
        &["javascript", "typescript"],
        || tree_sitter_typescript::LANGUAGE_TYPESCRIPT.into(),
        false,
    ),
    Language::new(
        &["tsx"],
        &["javascript", "typescript"],
        || tree_sitter_typescript::LANGUAGE_TSX.into(),
        false,
    ),
    Language::new(
        &["rs"],
        &["rust"],
        || tree_sitter_rust::LANGUAGE.into(),
        true,
    ),
    Language::new(&["go"], &["go"], || tree_sitter_go::LANGUAGE.into(), true),
    Language::new(
        &["java"],
        &["java"],
        || tree_sitter_java::LANGUAGE.into(),
        true,
    ),
    Language::new(
        &["rb"],
        &["ruby"],
        || tree_sitter_ruby::LANGUAGE.into(),
        false,
    ),
];

/// What a query finds in one file.
#[derive(Default)]
struct Found<'t> {
    /// Each node to mutate with the node that gives its line, and the number of its pattern.
    places: Vec<(Node<'t>, Node<'t>, usize)>,
    skipped: Vec<Range<usize>>,
    functions: Vec<Range<usize>>,
}

impl Language {
    const fn new(
        extensions: &'static [&str],
        queries: &'static [&str],
        grammar: fn() -> tree_sitter::Language,
        is_compiled: bool,
    ) -> Self {
        Self {
            extensions,
            queries,
            grammar,
            is_compiled,
            query: OnceLock::new(),
        }
    }

    pub fn of(path: &str) -> Option<&'static Self> {
        let extension = path.rsplit_once('.')?.1;
        LANGUAGES
            .iter()
            .find(|it| it.extensions.contains(&extension))
    }

    /// The most telling mutant of each of `lines` that has any.
    pub fn mutants(
        &self,
        path: &str,
        source: &str,
        lines: &BTreeSet<usize>,
    ) -> Result<Vec<Mutant>> {
        let query = self.query()?;
        let mut parser = Parser::new();
        parser
            .set_language(&(self.grammar)())
            .map_err(Error::environment)?;
        let Some(tree) = parser.parse(source, None) else {
            return Ok(Vec::new());
        };
        let mut found = Found::in_tree(query, tree.root_node(), source);
        found
            .places
            .sort_by_key(|(node, _, rank)| (*rank, node.start_byte()));
        let mut mutants = BTreeMap::new();
        for &(node, anchor, rank) in &found.places {
            let line = anchor.start_position().row + 1;
            if !lines.contains(&line)
                || mutants.contains_key(&line)
                || node.has_error()
                || found.is_skipped(node, DEEPEST)
            {
                continue;
            }
            let range = node.byte_range();
            let setting = |key| {
                query
                    .property_settings(rank)
                    .iter()
                    .find(|it| &*it.key == key)
                    .and_then(|it| it.value.as_deref())
            };
            let own = &source[range.clone()];
            let swapped = setting("swap").and_then(|pairs| {
                pairs
                    .split(", ")
                    .find_map(|it| it.strip_prefix(own)?.strip_prefix(' '))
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
                .filter(|it| it.contains(&range.start));
            let has_it_as_condition = |above: &Node| {
                let condition = above.child_by_field_name("condition");
                condition.is_some_and(|it| it.byte_range().contains(&range.start))
            };
            let governed = std::iter::successors(node.parent(), Node::parent)
                .take(DEEPEST)
                .find(has_it_as_condition);
            let mutant = Mutant {
                governs_until: governed.map_or(0, |it| it.end_byte()),
                file: path.to_owned(),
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
                function: around.map(|it| it.start).max().unwrap_or(0),
                range,
                rank,
            };
            if mutant.to != mutant.from {
                mutants.insert(line, mutant);
            }
        }
        Ok(mutants.into_values().collect())
    }

    fn query(&self) -> Result<&Query> {
        let query = self.query.get_or_init(|| {
            let texts = self
                .queries
                .iter()
                .map(|name| manifests::text(&format!("mutations/{name}.scm")));
            let source = texts
                .collect::<Result<String>>()
                .map_err(|error| error.to_string())?;
            Query::new(&(self.grammar)(), &source).map_err(|error| error.to_string())
        });
        query.as_ref().map_err(Error::environment)
    }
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
            found
                .places
                .extend(node("mutate").map(|it| (it, function.unwrap_or(it), each.pattern_index)));
            found.functions.extend(function.map(|it| it.byte_range()));
            found.skipped.extend(node("skip").map(|it| it.byte_range()));
            guards.extend(node("guard").zip(node("guarded")));
        }
        guards.retain(|(_, body)| found.is_skipped(*body, DEEPEST));
        found
            .skipped
            .extend(guards.iter().map(|(guard, _)| guard.byte_range()));
        found
    }

    fn is_skipped(&self, node: Node, depth: usize) -> bool {
        if self
            .skipped
            .iter()
            .any(|it| it.start <= node.start_byte() && node.end_byte() <= it.end)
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
        .any(|it| node.kind().contains(it));
        only_holds
            && depth > 0
            && node
                .named_children(&mut node.walk())
                .all(|inner| self.is_skipped(inner, depth - 1))
    }
}
