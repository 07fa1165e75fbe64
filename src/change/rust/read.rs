//! Reads a Rust file's syntax tree into an [`Outline`]: which of its items are for tests, and where each stands.
//!
//! An item is for tests if an attribute or a macro says so, or if a `cfg` leaves it out of every other build. Items are
//! compared by their tokens, so that white space and plain comments make no difference.

use std::ops::Range;
use std::sync::Arc;

use tree_sitter::Node;

use super::outline::{Declaration, Item, Outline, Piece, Purpose, Scope};
use crate::change::syntax::Language;

const LARGEST: usize = 8 << 20;
/// How deep modules, imports and conditions are followed. Nobody writes more, and each level takes stack.
const DEEPEST: usize = 100;
const TEST_WORDS: [&str; 10] = [
    "test",
    "tests",
    "bench",
    "rstest",
    "fixture",
    "proptest",
    "quickcheck",
    "parameterized",
    "test_case",
    "test_matrix",
];

/// Where an item stands.
#[derive(Clone, Default)]
struct Place {
    headers: Vec<String>,
    modules: Vec<String>,
    conditions: Vec<String>,
    is_test: bool,
}

/// An item of a module or of an `impl`, with the attributes and doc comments before it.
struct Entry<'t> {
    before: Vec<Node<'t>>,
    item: Node<'t>,
}

struct Reader<'a> {
    text: &'a str,
    outline: Outline,
    /// The file's own macros that make tests.
    test_macros: Vec<String>,
}

/// `None` if `source` is not Rust that we can read. With `is_all_tests`, it is the body of a test module.
pub fn outline(source: &[u8], is_all_tests: bool) -> Option<Arc<Outline>> {
    let text = str::from_utf8(source)
        .ok()
        .filter(|text| text.len() <= LARGEST)?;
    let tree = Language::of("a.rs")?.parse(text)?;
    let mut reader = Reader {
        text,
        outline: Outline::default(),
        test_macros: Vec::new(),
    };
    let top = Place {
        is_test: is_all_tests,
        ..Place::default()
    };
    let place = reader.scope(&top, &[], tree.root_node())?;
    Some(Arc::new(Outline {
        text: text.to_owned(),
        is_all_tests: place.is_test,
        ..reader.outline
    }))
}

fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).collect()
}

fn is_comment(node: Node) -> bool {
    node.kind().ends_with("_comment")
}

/// Whether an attribute or a macro of this name makes tests.
fn is_test_word(path: &str) -> bool {
    let name = path.rsplit(':').next().unwrap_or(path);
    TEST_WORDS.contains(&name) || name.ends_with("_test") || name.ends_with("_tests")
}

/// Whether a list of `cfg` conditions, without white space, holds only in a build of the tests.
fn needs_test(conditions: &str, needs_all: bool, depth: usize) -> bool {
    let mut level = 0;
    let parts = conditions.split(|c| {
        level += i32::from(c == '(') - i32::from(c == ')');
        c == ',' && level == 0
    });
    let needs = |condition: &str| match condition
        .strip_suffix(')')
        .and_then(|call| call.split_once('('))
    {
        Some((name @ ("all" | "any"), inner)) => {
            depth < DEEPEST && needs_test(inner, name == "any", depth + 1)
        }
        _ => condition == "test" || condition == "doctest",
    };
    let each = Vec::from_iter(parts.filter(|part| !part.is_empty()).map(needs));
    each.contains(&true) && !(needs_all && each.contains(&false))
}

impl Place {
    /// The place inside an item that has `attributes`, each without its brackets and its white space.
    fn under(&self, attributes: &[String]) -> Self {
        let mut place = self.clone();
        for attribute in attributes {
            let condition = attribute
                .strip_prefix("cfg(")
                .and_then(|rest| rest.strip_suffix(')'));
            place.is_test |= condition.is_some_and(|condition| needs_test(condition, false, 0));
            // These can turn a module off, or have it read from elsewhere. A plain `cfg(test)` does neither.
            let steers = (attribute.contains("cfg(") || attribute.contains("path="))
                && !attribute.contains("doc(cfg");
            if condition.is_some_and(|condition| condition != "test")
                || attribute.starts_with("path=")
                || (attribute.starts_with("cfg_attr(") && steers)
            {
                place.conditions.push(attribute.clone());
            }
        }
        place
    }
}

impl Reader<'_> {
    /// The tokens of `nodes`, with a space between them.
    fn tokens<'t>(&self, nodes: impl IntoIterator<Item = Node<'t>>) -> String {
        let mut tokens = Vec::new();
        let mut unread = Vec::from_iter(nodes);
        unread.reverse();
        while let Some(node) = unread.pop() {
            if is_comment(node) && node.child_by_field_name("doc").is_none() {
            } else if node.child_count() == 0
                || is_comment(node)
                || node.kind().ends_with("_literal")
            {
                tokens.push(self.text[node.byte_range()].trim_end());
            } else {
                let start = unread.len();
                unread.extend(node.children(&mut node.walk()));
                unread[start..].reverse();
            }
        }
        tokens.join(" ")
    }

    /// What is inside each attribute among `nodes`, without white space.
    fn attributes(&self, nodes: &[Node]) -> Vec<String> {
        let inner = nodes
            .iter()
            .filter(|node| !is_comment(**node))
            .flat_map(|node| children(*node));
        inner
            .map(|attribute| self.tokens([attribute]).replace(' ', ""))
            .collect()
    }

    fn field(&self, node: Node, name: &str) -> Option<String> {
        Some(
            self.text[node.child_by_field_name(name)?.byte_range()]
                .trim_start_matches("r#")
                .to_owned(),
        )
    }

    /// `offset`, or the start of the next line if only a comment is left of this one.
    fn past_line(&self, offset: usize) -> usize {
        let rest = &self.text[offset..];
        let left = rest.trim_start_matches([' ', '\t', '\r']);
        let is_doc = left.starts_with("///") || left.starts_with("//!");
        if !self.text[..offset].ends_with('\n')
            && (left.starts_with('\n') || (left.starts_with("//") && !is_doc))
        {
            offset + rest.find('\n').map_or(rest.len(), |end| end + 1)
        } else {
            offset
        }
    }

    /// Reads the file, or the `body` of a module or an `impl` that has the `outer` attributes. Returns the place inside.
    ///
    /// The grammar may trail the language inside a function, where the tokens are all that counts. Between the items,
    /// an error means that it is not known where one ends.
    fn scope(&mut self, around: &Place, outer: &[Node], body: Node) -> Option<Place> {
        let (mut entries, mut inner, mut before) = (Vec::<Entry>::new(), Vec::new(), Vec::new());
        let is_cut_short = body.parent().is_some()
            && body
                .child(body.child_count().checked_sub(1)? as _)?
                .is_missing();
        if body.is_error() || is_cut_short || around.headers.len() > DEEPEST {
            return None;
        }
        for node in children(body) {
            match node.kind() {
                "ERROR" => return None,
                "inner_attribute_item" | "shebang" => inner.push(node),
                _ if is_comment(node) && node.child_by_field_name("inner").is_some() => {
                    inner.push(node)
                }
                _ if is_comment(node) && node.child_by_field_name("doc").is_none() => {}
                _ if is_comment(node) || node.kind() == "attribute_item" => before.push(node),
                // The semicolon after a macro's call belongs to it.
                "empty_statement" if let Some(last) = entries.last_mut() => {
                    last.before.push(std::mem::replace(&mut last.item, node));
                }
                _ => entries.push(Entry {
                    before: std::mem::take(&mut before),
                    item: node,
                }),
            }
        }
        if !self.attributes(&before).is_empty() {
            return None;
        }
        let place = around.under(&self.attributes(&inner));
        let start = match (inner.last(), entries.first()) {
            (Some(last), _) => self.past_line(last.end_byte()),
            _ if body.parent().is_some() => self.past_line(body.start_byte() + 1),
            // A comment at the top belongs to the file.
            (None, Some(first)) => first.before.first().unwrap_or(&first.item).start_byte(),
            (None, None) => self.text.len(),
        };
        if !place.is_test {
            self.outline.code +=
                &(place.headers.concat() + &self.tokens(outer.iter().chain(&inner).copied()));
        }
        let mut end = start;
        for entry in entries {
            let extent = end..self.past_line(entry.item.end_byte()).max(end);
            end = extent.end;
            self.entry(&place, entry, extent)?;
        }
        if !place.is_test || place.headers.is_empty() {
            let (headers, conditions) = (place.headers.clone(), place.conditions.clone());
            self.outline.scopes.push(Scope {
                headers,
                conditions,
                body: start..end,
            });
        }
        Some(place)
    }

    fn entry(
        &mut self,
        outer: &Place,
        Entry { mut before, item }: Entry,
        extent: Range<usize>,
    ) -> Option<()> {
        let tokens = self.tokens(before.iter().copied().chain([item]));
        let mut item = item;
        while item.kind() == "empty_statement"
            && let Some(call) = before.pop()
        {
            item = call;
        }
        if item.kind() == "expression_statement" {
            item = item
                .named_child(0)
                .filter(|call| call.kind() == "macro_invocation")?;
        }
        let (kind, name, body) = (
            item.kind(),
            self.field(item, "name"),
            item.child_by_field_name("body"),
        );
        let mut attributes = self.attributes(&before);
        if let Some(body) = body.filter(|_| kind == "mod_item") {
            let inner = children(body)
                .into_iter()
                .filter(|node| node.kind() == "inner_attribute_item");
            attributes.extend(
                self.attributes(&Vec::from_iter(inner))
                    .into_iter()
                    .filter(|text| text == "cfg(test)"),
            );
        }
        let is_case = self.makes_tests(item, &attributes, &tokens);
        let mut place = outer.under(&attributes);
        place.is_test |= is_case;
        let key = match (&name, body) {
            (Some(name), _) => format!("{} {name}", word_for(kind)),
            (None, Some(body)) => {
                Vec::from_iter(self.text[item.start_byte()..body.start_byte()].split_whitespace())
                    .join(" ")
            }
            (None, None) => tokens.clone(),
        };
        if !outer.is_test || outer.headers.is_empty() {
            let (headers, is_test) = (outer.headers.clone(), place.is_test);
            self.outline.items.push(Item {
                headers,
                key: key.clone(),
                name: name.clone(),
                extent: extent.clone(),
                is_test,
            });
        }
        let mut purpose = if is_case && kind != "macro_definition" {
            Purpose::Case
        } else {
            Purpose::Helper
        };
        match (kind, body) {
            ("impl_item", Some(body)) if place.is_test && body.named_child_count() == 0 => {}
            ("mod_item" | "impl_item", Some(body)) => {
                place.headers.push(key);
                place.modules.extend(name);
                return self.scope(&place, &before, body).map(drop);
            }
            ("mod_item", None) => {
                purpose = Purpose::Module;
                let path = attributes
                    .iter()
                    .find_map(|text| text.strip_prefix("path="));
                self.outline.declarations.push(Declaration {
                    inside: place.modules.clone(),
                    name: name.clone()?,
                    path: path.map(|path| path.trim_matches('"').to_owned()),
                    conditions: place.conditions.clone(),
                    is_test: place.is_test,
                    extent,
                });
            }
            ("use_declaration", _) if place.is_test => {
                return self.imports(&place, "", item.child_by_field_name("argument")?);
            }
            _ => {}
        }
        if place.is_test {
            self.piece(&place, tokens, name, purpose);
        } else {
            self.outline.code += &tokens;
        }
        Some(())
    }

    /// Whether `item` is a test, or a macro that makes some.
    fn makes_tests(&mut self, item: Node, attributes: &[String], tokens: &str) -> bool {
        if !item.kind().starts_with("macro_") {
            return attributes
                .iter()
                .any(|text| is_test_word(text.split(['(', '=']).next().unwrap_or(text)));
        }
        let is_known = self
            .field(item, "macro")
            .is_some_and(|name| is_test_word(&name) || self.test_macros.contains(&name));
        let mut inner_attributes = tokens
            .split("# [ ")
            .skip(1)
            .filter_map(|rest| rest.split(['(', ']']).next());
        let holds_case = inner_attributes.any(|path| path.split(' ').any(|word| word == "test"));
        // An exported macro is the crate's own work, whatever it expands to.
        let makes_tests = is_known
            || (holds_case
                && !attributes
                    .iter()
                    .any(|text| text.starts_with("macro_export")));
        self.test_macros
            .extend(self.field(item, "name").filter(|_| makes_tests));
        makes_tests
    }

    /// Each name counts by itself, since a new test often adds one to a list.
    fn imports(&mut self, place: &Place, start: &str, tree: Node) -> Option<()> {
        if start.len() > DEEPEST * 10 {
            return None;
        }
        let list = if tree.kind() == "use_list" {
            Some(tree)
        } else {
            tree.child_by_field_name("list")
        };
        if let Some(list) = list {
            let start = format!(
                "{start}{} :: ",
                self.tokens(tree.child_by_field_name("path"))
            );
            let mut trees = children(list).into_iter().filter(|node| !is_comment(*node));
            return trees.try_for_each(|tree| self.imports(place, &start, tree));
        }
        let tokens = format!("{start}{}", self.tokens([tree]));
        let name = tokens
            .rsplit(' ')
            .next()
            .filter(|name| *name != "*")
            .map(str::to_owned);
        self.piece(place, tokens, name, Purpose::Import);
        Some(())
    }

    fn piece(&mut self, place: &Place, tokens: String, name: Option<String>, purpose: Purpose) {
        let (headers, conditions) = (place.headers.clone(), place.conditions.clone());
        self.outline.pieces.push(Piece {
            headers,
            conditions,
            tokens,
            name: name.filter(|name| name != "_"),
            purpose,
        });
    }
}

/// What an item of this kind is called in its key. Items that share a namespace share a word.
fn word_for(kind: &str) -> &str {
    match kind {
        "struct_item" | "enum_item" | "union_item" | "trait_item" | "type_item" => "type",
        "static_item" => "const",
        _ => kind.split('_').next().unwrap_or(kind),
    }
}
