//! What attributes and macros say about tests.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::Attribute;

const TEST_WORDS: [&str; 8] = [
    "test",
    "tests",
    "bench",
    "rstest",
    "fixture",
    "proptest",
    "quickcheck",
    "parameterized",
];

/// Whether an attribute or a macro of this name makes tests.
pub fn is_test_word(name: &str) -> bool {
    TEST_WORDS.contains(&name)
        || ["test_case", "test_matrix"].contains(&name)
        || name.ends_with("_test")
        || name.ends_with("_tests")
}

/// `#[test]`, `#[tokio::test]` and their like.
pub fn marks_case(attributes: &[Attribute]) -> bool {
    let mut names = attributes.iter().filter_map(|it| it.path().segments.last());
    names.any(|name| is_test_word(&name.ident.to_string()))
}

/// Whether a `cfg` leaves the item out of every build but that of the tests.
pub fn needs_test(attributes: &[Attribute]) -> bool {
    let conditions = attributes.iter().filter(|it| it.path().is_ident("cfg"));
    let mut lists = conditions.filter_map(|it| it.meta.require_list().ok());
    lists.any(|list| each_needs_test(list.tokens.clone()).contains(&true))
}

fn each_needs_test(conditions: TokenStream) -> Vec<bool> {
    let tokens: Vec<TokenTree> = conditions.into_iter().collect();
    let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(it) if it.as_char() == ',');
    let needs = |condition: &[TokenTree]| match condition {
        [TokenTree::Ident(name)] => name == "test" || name == "doctest",
        [TokenTree::Ident(name), TokenTree::Group(inner)] => {
            let inner = each_needs_test(inner.stream());
            inner.contains(&true) && (name == "all" || (name == "any" && !inner.contains(&false)))
        }
        _ => false,
    };
    (tokens
        .split(is_comma)
        .filter(|it| !it.is_empty())
        .map(needs))
    .collect()
}

/// The attributes that can turn a module off, or have it read from elsewhere. A plain `cfg(test)` does neither.
pub fn conditions(attributes: &[Attribute]) -> Vec<String> {
    let counts = |attribute: &Attribute| {
        let text = attribute.meta.to_token_stream().to_string();
        let steers = text.contains("cfg (") || text.contains("path =");
        let counts = match attribute.path().get_ident()?.to_string().as_str() {
            "cfg" => text != "cfg (test)",
            "cfg_attr" => steers && !text.contains("doc (cfg"),
            name => name == "path",
        };
        counts.then_some(text)
    };
    attributes.iter().filter_map(counts).collect()
}

/// The value of `#[path = "..."]`.
pub fn path(attributes: &[Attribute]) -> Option<String> {
    let attribute = attributes.iter().find(|it| it.path().is_ident("path"))?;
    let value = &attribute.meta.require_name_value().ok()?.value;
    let text: syn::LitStr = syn::parse2(value.to_token_stream()).ok()?;
    Some(text.value())
}

/// Whether the body of a macro has a `#[test]` in it.
pub fn holds_case(tokens: TokenStream) -> bool {
    let mut follows_hash = false;
    tokens.into_iter().any(|token| {
        let is_attribute = std::mem::replace(
            &mut follows_hash,
            matches!(&token, TokenTree::Punct(it) if it.as_char() == '#'),
        );
        let TokenTree::Group(group) = token else {
            return false;
        };
        if is_attribute && group.delimiter() == Delimiter::Bracket {
            let mut words = group.stream().into_iter();
            return words.any(|word| matches!(word, TokenTree::Ident(name) if name == "test"));
        }
        holds_case(group.stream())
    })
}
