//! The programming languages whose source can be read, each with its grammar and its queries.
//!
//! Tree-sitter parses them all. What is particular to one language is declared in a query under `manifests/`: its
//! faults in `mutations/`, its probes in `probes/`, and where its tests are in `tests/`.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::OnceLock;

use tree_sitter::{Parser, Query, QueryCursor, StreamingIterator, Tree};
use tree_sitter_typescript::{LANGUAGE_TSX, LANGUAGE_TYPESCRIPT};

use crate::error::{Error, Result};
use crate::manifests;

/// One language, or one dialect that has a grammar of its own.
pub struct Language {
    extensions: &'static [&'static str],
    /// The names of its files in each folder of queries. A later one adds to the first, where there is such a file.
    names: &'static [&'static str],
    grammar: fn() -> tree_sitter::Language,
    /// Preparing a query takes longer than running it.
    queries: [OnceLock<Result<Query, String>>; 3],
}

/// What a query is for. Each has a folder under `manifests/`.
#[derive(Debug, Clone, Copy)]
pub enum Purpose {
    Mutations,
    Probes,
    Tests,
}

/// A function or a group, in a file of tests.
pub struct TestItem<'s> {
    /// Of a title that is filled in for each case, only the fixed start.
    pub name: &'s str,
    has_whole_name: bool,
    /// Its bytes, with its attributes.
    pub extent: Range<usize>,
    lines: Range<usize>,
    pub is_group: bool,
    /// Its name is a string.
    pub has_title: bool,
    /// A runner takes it for a test, and not for a helper.
    pub is_test: bool,
}

static LANGUAGES: [Language; 8] = [
    Language::new(&["py"], &["python"], || tree_sitter_python::LANGUAGE.into()),
    Language::new(&["js", "jsx", "cjs", "mjs"], &["javascript"], || {
        tree_sitter_javascript::LANGUAGE.into()
    }),
    Language::new(&["ts", "cts", "mts"], &["javascript", "typescript"], || {
        LANGUAGE_TYPESCRIPT.into()
    }),
    Language::new(&["tsx"], &["javascript", "typescript"], || {
        LANGUAGE_TSX.into()
    }),
    Language::new(&["rs"], &["rust"], || tree_sitter_rust::LANGUAGE.into()),
    Language::new(&["go"], &["go"], || tree_sitter_go::LANGUAGE.into()),
    Language::new(&["java"], &["java"], || tree_sitter_java::LANGUAGE.into()),
    Language::new(&["rb"], &["ruby"], || tree_sitter_ruby::LANGUAGE.into()),
];

/// Whether the statements of a Python block are indented unequally. Python refuses that, and its grammar here does not.
fn is_misaligned(node: tree_sitter::Node, source: &str) -> bool {
    let mut cursor = node.walk();
    let statements = node
        .named_children(&mut cursor)
        .filter(|child| child.kind() != "comment" && ["block", "module"].contains(&node.kind()));
    let before = statements.map(|child| {
        &source[child.start_byte() - child.start_position().column..child.start_byte()]
    });
    let mut indents = BTreeSet::from_iter(before.filter(|before| before.trim().is_empty()));
    indents.extend((node.kind() == "module").then_some(""));
    indents.len() > 1
}

impl Language {
    const fn new(
        extensions: &'static [&str],
        names: &'static [&str],
        grammar: fn() -> tree_sitter::Language,
    ) -> Self {
        Self {
            extensions,
            names,
            grammar,
            queries: [const { OnceLock::new() }; 3],
        }
    }

    /// The language of the file at `path`, going by its extension.
    pub fn of(path: &str) -> Option<&'static Self> {
        let extension = path.rsplit_once('.')?.1;
        LANGUAGES
            .iter()
            .find(|language| language.extensions.contains(&extension))
    }

    /// Whether its tests can only start after a compiler has run.
    pub fn is_compiled(&self) -> bool {
        ["rust", "go", "java"].contains(&self.names[0])
    }

    /// Whether it is JavaScript or TypeScript.
    pub fn is_script(&self) -> bool {
        self.names[0] == "javascript"
    }

    /// Whether the baseline's map has its functions. Rust's doctests and Java's tests do not tell a probe their names.
    pub fn can_be_mapped(&self) -> bool {
        !["rust", "java"].contains(&self.names[0])
    }

    /// The syntax tree of `source`. What the grammar does not understand is an error node in it.
    pub fn parse(&self, source: &str) -> Option<Tree> {
        let mut parser = Parser::new();
        parser.set_language(&(self.grammar)()).ok()?;
        parser.parse(source, None)
    }

    /// Whether `source` parses, and the `edited` version of it does not.
    pub fn is_spoilt(&self, source: &str, edited: &str) -> bool {
        let has_error = |source| {
            self.parse(source)
                .is_none_or(|tree| tree.root_node().has_error())
        };
        has_error(edited) && !has_error(source)
    }

    /// Each token of `source` with its depth in the syntax tree. Comments and layout make no difference to that.
    pub fn meaning(&self, source: &str) -> Vec<(usize, String)> {
        let Some(tree) = self.parse(source) else {
            return vec![(0, source.to_owned())];
        };
        let (mut tokens, mut waiting) = (Vec::new(), vec![(0, tree.root_node())]);
        while let Some((depth, node)) = waiting.pop() {
            let text = &source[node.byte_range()];
            let is_directive = ["//go:", "// +build", "#!", "# frozen_string"]
                .iter()
                .any(|start| text.starts_with(start));
            let is_docstring = self.names[0] == "python"
                && node.kind() == "expression_statement"
                && node.child(0).is_some_and(|only| {
                    only.kind() == "string" && only.byte_range() == node.byte_range()
                });
            if is_docstring || (node.kind().contains("comment") && !is_directive) {
                continue;
            } else if node.child_count() == 0 || node.kind().contains("string") {
                // The system takes a carriage return there for a part of the program's name.
                let has_return = is_directive && source[node.end_byte()..].starts_with('\r');
                tokens.push((
                    depth + usize::from(has_return),
                    if is_directive {
                        text.to_owned()
                    } else {
                        text.replace("\r\n", "\n")
                    },
                ));
            } else {
                if self.names[0] == "python" && is_misaligned(node, source) {
                    tokens.push((depth, text.to_owned()));
                }
                waiting.extend(
                    node.children(&mut node.walk())
                        .map(|child| (depth + 1, child)),
                );
            }
        }
        tokens
    }

    /// Its query for `purpose`.
    pub fn query(&self, purpose: Purpose) -> Result<&Query> {
        let query = self.queries[purpose as usize].get_or_init(|| {
            let folder = format!("{purpose:?}").to_lowercase();
            let texts = self
                .names
                .iter()
                .flat_map(|name| manifests::text(&format!("{folder}/{name}.scm")));
            Query::new(&(self.grammar)(), &String::from_iter(texts))
                .map_err(|error| error.to_string())
        });
        query.as_ref().map_err(Error::environment)
    }

    /// The functions and groups of `source` that may be tests or hold some, outer ones first.
    pub fn tests_in<'s>(&self, source: &'s str) -> Result<Vec<TestItem<'s>>> {
        let (query, Some(tree)) = (self.query(Purpose::Tests)?, self.parse(source)) else {
            return Ok(Vec::new());
        };
        let (mut items, mut cursor) = (Vec::new(), QueryCursor::new());
        let mut matches = cursor.matches(query, tree.root_node(), source.as_bytes());
        while let Some(found) = matches.next() {
            let node = |name| {
                found
                    .nodes_for_capture_index(query.capture_index_for_name(name)?)
                    .next()
            };
            let title = node("name").map_or("", |name| &source[name.byte_range()]);
            let name = title.trim_matches(['"', '\'', '`']);
            let fixed = name.split(['%', '$', '#', '\\']).next().unwrap_or(name);
            let Some(item) = node("test").or(node("group")) else {
                continue;
            };
            let before =
                std::iter::successors(item.prev_sibling(), tree_sitter::Node::prev_sibling);
            let attributes = before.take_while(|node| node.kind() == "attribute_item");
            let start = attributes.last().unwrap_or(item).start_byte();
            let is_marked = source[start..item.start_byte()].contains("test");
            let has_prefix = ["test", "Test", "Example", "Fuzz"]
                .iter()
                .any(|start| name.starts_with(start));
            let decorated = item
                .parent()
                .filter(|parent| parent.kind() == "decorated_definition");
            let head =
                decorated.unwrap_or(item).start_byte()..node("name").unwrap_or(item).start_byte();
            let has_prefix = has_prefix && !source[head].contains("fixture");
            let is_group = node("group").is_some();
            items.push(TestItem {
                name: fixed,
                has_whole_name: fixed == name,
                extent: start..item.end_byte(),
                lines: item.start_position().row..item.end_position().row + 1,
                is_group,
                has_title: title != name,
                is_test: !is_group
                    && (is_marked || title != name || (has_prefix && name != "TestMain")),
            });
        }
        items.sort_by_key(|item| item.extent.start);
        Ok(items)
    }

    /// The lines of `source`, from 0, that hold the test with this `id`. Of several with its name, it is the one whose
    /// classes or groups the id names best.
    pub fn find_test(&self, source: &str, id: &str) -> Result<Option<Range<usize>>> {
        let items = self.tests_in(source)?;
        let named = items
            .iter()
            .filter(|item| !item.is_group && is_named_in(id, item.name, item.has_whole_name));
        let best = named.max_by_key(|test| {
            let around = items
                .iter()
                .filter(|item| item.is_group && item.extent.contains(&test.extent.start));
            let fit: i32 = around
                .map(|group| {
                    if is_named_in(id, group.name, false) {
                        1
                    } else {
                        -1
                    }
                })
                .sum();
            (test.name.len(), fit, std::cmp::Reverse(test.extent.start))
        });
        Ok(best.map(|test| test.lines.clone()))
    }
}

/// What the pattern with this number in `query` gives to `key` with `#set!`.
pub fn setting<'q>(query: &'q Query, pattern: usize, key: &str) -> Option<&'q str> {
    let mut settings = query.property_settings(pattern).iter();
    settings
        .find(|property| &*property.key == key)?
        .value
        .as_deref()
}

/// Whether `id` has `name` as whole words. With `is_last`, only parameters or a subtest may follow it.
pub fn is_named_in(id: &str, name: &str, is_last: bool) -> bool {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    !name.is_empty()
        && id.match_indices(name).any(|(at, _)| {
            let rest = &id[at + name.len()..];
            let ends = match is_last {
                true => {
                    rest.is_empty()
                        || rest.starts_with(['[', '(', '/'])
                        || rest.starts_with("::case_")
                }
                false => !(rest.starts_with(is_word) && name.ends_with(is_word)),
            };
            ends && !id[..at].ends_with(is_word)
        })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_test_is_found_by_its_id_among_others_of_that_name() {
        let python = "# test_a\nclass A:\n  def test_a(self): 1\nclass B:\n  @mark(\n1)\n  def test_a(self):\n    2\ndef test_a(): 3\n";
        let script = "describe('a', () => {\n  it('adds', f);\n});\ndescribe('b', () => {\n  it('adds', f);\n  it.each([1])('adds %i more', f);\n});";
        let ruby =
            "describe Sums do\n  it 'carries' do\n  end\n  it 'never carries' do\n  end\nend";
        for (path, source, id, lines) in [
            ("t.py", python, "t.py::B::test_a[1]", Some(4..8)),
            ("t.py", python, "t.py::test_a", Some(8..9)),
            ("t.py", python, "t.py::test_ab", None),
            ("t.ts", script, "t.ts::b > adds", Some(4..5)),
            ("t.js", script, "t.js::b > adds 1 more", Some(5..6)),
            (
                "t.rs",
                "fn a() {}\nmod tests {\n#[test]\nfn a() {}\n}",
                "src/t.rs::tests::a",
                Some(3..4),
            ),
            (
                "t.go",
                "package a\nfunc TestA() {}\nfunc TestAB() {}",
                "a::TestA/ten",
                Some(1..2),
            ),
            (
                "T.java",
                "class T {\n@Test\nvoid a() {}\n}",
                "p.T::a",
                Some(1..3),
            ),
            ("t.rb", ruby, "t.rb::Sums never carries", Some(3..5)),
        ] {
            assert_eq!(
                super::Language::of(path)
                    .unwrap()
                    .find_test(source, id)
                    .unwrap(),
                lines,
                "{id}"
            );
        }
    }
}
