//! Turns a syntax tree into an outline.

use std::ops::Range;

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{AttrStyle, Attribute, ImplItem, UseTree};

use super::attributes::{self, conditions, holds_case, is_test_word, marks_case, needs_test};
use super::outline::{Declaration, Item, Outline, Piece, Purpose, Scope};

/// Where an item stands.
#[derive(Clone, Default)]
struct Place {
    headers: Vec<String>,
    modules: Vec<String>,
    conditions: Vec<String>,
    is_test: bool,
}

/// An item of a module or of an `impl`.
struct Node<'a> {
    tokens: TokenStream,
    attributes: &'a [Attribute],
    word: &'static str,
    name: Option<String>,
    item: Option<&'a syn::Item>,
}

struct Reader<'a> {
    text: &'a str,
    outline: Outline,
    /// The file's own macros that make tests.
    test_macros: Vec<String>,
}

pub fn file(text: &str, file: &syn::File, is_all_tests: bool) -> Outline {
    let place = Place {
        is_test: is_all_tests,
        ..Place::default()
    };
    let place = place.under(&file.attrs);
    let mut reader = Reader {
        text,
        outline: Outline::default(),
        test_macros: Vec::new(),
    };
    let nodes = file.items.iter().map(Node::of).collect();
    reader.scope(&place, &file.attrs, nodes, 0);
    Outline {
        text: text.to_owned(),
        is_all_tests: place.is_test,
        ..reader.outline
    }
}

impl Place {
    fn under(&self, attributes: &[Attribute]) -> Self {
        let mut place = self.clone();
        place.conditions.extend(conditions(attributes));
        place.is_test |= needs_test(attributes);
        place
    }
}

impl<'a> Node<'a> {
    fn of(item: &'a syn::Item) -> Self {
        use syn::Item::*;
        let (attributes, word, name): (&[_], _, _) = match item {
            Const(it) => (&it.attrs, "const", Some(&it.ident)),
            Enum(it) => (&it.attrs, "type", Some(&it.ident)),
            ExternCrate(it) => (&it.attrs, "crate", Some(&it.ident)),
            Fn(it) => (&it.attrs, "fn", Some(&it.sig.ident)),
            ForeignMod(it) => (&it.attrs, "extern", None),
            Impl(it) => (&it.attrs, "impl", None),
            Macro(it) => (&it.attrs, "macro", it.ident.as_ref()),
            Mod(it) => (&it.attrs, "mod", Some(&it.ident)),
            Static(it) => (&it.attrs, "const", Some(&it.ident)),
            Struct(it) => (&it.attrs, "type", Some(&it.ident)),
            Trait(it) => (&it.attrs, "type", Some(&it.ident)),
            Type(it) => (&it.attrs, "type", Some(&it.ident)),
            Union(it) => (&it.attrs, "type", Some(&it.ident)),
            Use(it) => (&it.attrs, "use", None),
            _ => (&[], "", None),
        };
        Self {
            tokens: item.to_token_stream(),
            attributes,
            word,
            name: name.map(|name| name.to_string().trim_start_matches("r#").to_owned()),
            item: Some(item),
        }
    }

    fn of_impl(item: &'a ImplItem) -> Self {
        let (attributes, word, name): (&[_], _, _) = match item {
            ImplItem::Const(it) => (&it.attrs, "const", Some(&it.ident)),
            ImplItem::Fn(it) => (&it.attrs, "fn", Some(&it.sig.ident)),
            _ => (&[], "", None),
        };
        Self {
            tokens: item.to_token_stream(),
            attributes,
            word,
            name: name.map(ToString::to_string),
            item: None,
        }
    }
}

impl Reader<'_> {
    /// `offset`, or the start of the next line if only a comment is left of this one.
    fn past_line(&self, offset: usize) -> usize {
        let rest = self.text.get(offset..).unwrap_or_default();
        let left = rest.trim_start_matches([' ', '\t', '\r']);
        let is_doc = left.starts_with("///") || left.starts_with("//!");
        if left.starts_with('\n') || (left.starts_with("//") && !is_doc) {
            offset + rest.find('\n').map_or(rest.len(), |end| end + 1)
        } else {
            offset
        }
    }

    /// `open` is just after the scope's brace.
    fn scope(&mut self, place: &Place, attributes: &[Attribute], nodes: Vec<Node>, open: usize) {
        let mut inner = attributes.iter();
        let inner = inner.rfind(|it| matches!(it.style, AttrStyle::Inner(_)));
        let start = match (inner, nodes.first()) {
            (Some(inner), _) => self.past_line(inner.span().byte_range().end),
            // A comment at the top belongs to the file.
            (None, Some(first)) if open == 0 => first.tokens.span().byte_range().start,
            (None, None) if open == 0 => self.text.len(),
            (None, _) => self.past_line(open),
        };
        if !place.is_test {
            let texts = attributes.iter().map(|it| it.to_token_stream().to_string());
            self.outline
                .code
                .extend(place.headers.iter().cloned().chain(texts));
        }
        let mut end = start;
        for node in nodes {
            let extent = end..self.past_line(node.tokens.span().byte_range().end).max(end);
            end = extent.end;
            self.node(place, node, extent);
        }
        if !place.is_test || place.headers.is_empty() {
            self.outline.scopes.push(Scope {
                headers: place.headers.clone(),
                conditions: place.conditions.clone(),
                body: start..end,
            });
        }
    }

    fn makes_tests(&mut self, node: &Node) -> bool {
        let Some(syn::Item::Macro(item)) = node.item else {
            return marks_case(node.attributes);
        };
        let name = item.mac.path.segments.last().map(|it| it.ident.to_string());
        let is_known = name.is_some_and(|it| is_test_word(&it) || self.test_macros.contains(&it));
        // An exported macro is the crate's own work, whatever it expands to.
        let is_exported = (item.attrs.iter()).any(|it| it.path().is_ident("macro_export"));
        let makes_tests = is_known || (!is_exported && holds_case(item.mac.tokens.clone()));
        if makes_tests {
            self.test_macros.extend(node.name.clone());
        }
        makes_tests
    }

    fn node(&mut self, outer: &Place, node: Node, extent: Range<usize>) {
        let is_case = self.makes_tests(&node);
        let mut place = outer.under(node.attributes);
        place.is_test |= is_case;
        let tokens = node.tokens.to_string();
        let key = match (&node.name, node.item) {
            (Some(name), _) => format!("{} {name}", node.word),
            (None, Some(syn::Item::Impl(item))) => {
                let start = item.impl_token.span.byte_range().start;
                let header = self
                    .text
                    .get(start..item.brace_token.span.open().byte_range().start);
                Vec::from_iter(header.unwrap_or_default().split_whitespace()).join(" ")
            }
            (None, _) => tokens.clone(),
        };
        if !outer.is_test || outer.headers.is_empty() {
            self.outline.items.push(Item {
                headers: outer.headers.clone(),
                key: key.clone(),
                name: node.name.clone(),
                extent: extent.clone(),
                is_test: place.is_test,
            });
        }
        let mut purpose = if is_case && !(node.word == "macro" && node.name.is_some()) {
            Purpose::Case
        } else {
            Purpose::Helper
        };
        match node.item {
            Some(syn::Item::Mod(module)) => {
                let name = node.name.clone().unwrap_or_default();
                if let Some((brace, items)) = &module.content {
                    place.headers.push(key);
                    place.modules.push(name);
                    let (nodes, open) = (items.iter().map(Node::of).collect(), brace.span.open());
                    return self.scope(&place, node.attributes, nodes, open.byte_range().end);
                }
                purpose = Purpose::Module;
                self.outline.declarations.push(Declaration {
                    inside: place.modules.clone(),
                    name,
                    path: attributes::path(node.attributes),
                    conditions: place.conditions.clone(),
                    is_test: place.is_test,
                    extent,
                });
            }
            Some(syn::Item::Impl(item)) if !(place.is_test && item.items.is_empty()) => {
                place.headers.push(key);
                let nodes = item.items.iter().map(Node::of_impl).collect();
                let open = item.brace_token.span.open().byte_range().end;
                return self.scope(&place, node.attributes, nodes, open);
            }
            Some(syn::Item::Use(item)) if place.is_test => {
                return self.imports(&place, "", &item.tree);
            }
            _ => {}
        }
        if place.is_test {
            self.piece(&place, tokens, node.name, purpose);
        } else {
            self.outline.code += &tokens;
        }
    }

    /// Each name counts by itself, since a new test often adds one to a list.
    fn imports(&mut self, place: &Place, start: &str, tree: &UseTree) {
        let name = match tree {
            UseTree::Path(it) => {
                return self.imports(place, &format!("{start}{}::", it.ident), &it.tree);
            }
            UseTree::Group(it) => {
                return (it.items.iter()).for_each(|tree| self.imports(place, start, tree));
            }
            UseTree::Name(it) => Some(it.ident.to_string()),
            UseTree::Rename(it) => Some(it.rename.to_string()),
            UseTree::Glob(_) => None,
        };
        let tokens = format!("{start}{}", tree.to_token_stream());
        self.piece(place, tokens, name, Purpose::Import);
    }

    fn piece(&mut self, place: &Place, tokens: String, name: Option<String>, purpose: Purpose) {
        self.outline.pieces.push(Piece {
            headers: place.headers.clone(),
            conditions: place.conditions.clone(),
            tokens,
            name: name.filter(|name| name != "_"),
            purpose,
        });
    }
}
