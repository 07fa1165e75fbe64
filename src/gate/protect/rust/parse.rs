//! Parses Rust safely, and each text only once.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::outline::Outline;
use super::read;
use crate::text;

/// The parser recurses, so it gets a large stack and no text that could fill it. Only what is used is ever mapped.
const STACK: usize = 256 << 20;
const DEEPEST: usize = 6000;
/// What a bracket costs, against 1 for another token.
const BRACKET: usize = 8;
const LARGEST: usize = 8 << 20;
/// The bytes of source whose outlines are kept.
const KEPT: usize = 16 << 20;

#[derive(Default)]
struct Known {
    outlines: HashMap<(String, bool), Option<Arc<Outline>>>,
    size: usize,
}

/// `None` if `source` is not Rust that we can read. With `is_all_tests`, it is the body of a test module.
pub fn outline(source: &[u8], is_all_tests: bool) -> Option<Arc<Outline>> {
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let key = (text::sha256(source), is_all_tests);
    if let Some(known) = KNOWN.lock().ok()?.outlines.get(&key) {
        return known.clone();
    }
    let text = str::from_utf8(source)
        .ok()
        .filter(|it| it.len() <= LARGEST)?;
    // The lexer also keeps every text until its thread ends.
    let outline = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK);
        let thread = thread.spawn_scoped(scope, || parse(text, is_all_tests));
        thread.ok()?.join().ok()
    })?;
    let mut known = KNOWN.lock().ok()?;
    if known.size > KEPT {
        *known = Known::default();
    }
    known.size += source.len();
    known.outlines.insert(key, outline.clone());
    outline
}

fn parse(text: &str, is_all_tests: bool) -> Option<Arc<Outline>> {
    // A comment takes the place of a `#!` line, so that no offset moves.
    let tokens: TokenStream = match text.strip_prefix("#!/") {
        Some(rest) => format!("// {rest}").parse().ok()?,
        None => text.parse().ok()?,
    };
    if is_too_deep(tokens.clone(), 0) {
        return None;
    }
    let file = syn::parse2(tokens).ok()?;
    Some(Arc::new(read::file(text, &file, is_all_tests)))
}

/// Any token may nest what follows it, as `!` and `&` do, until a statement, an item or an element ends.
fn is_too_deep(tokens: TokenStream, outer: usize) -> bool {
    let (mut depth, mut may_be_in_list, mut last) = (outer, false, ' ');
    for token in tokens {
        let (mark, ends_run) = match &token {
            TokenTree::Punct(punct) => {
                let mark = punct.as_char();
                let ends = matches!((last, mark), (_, ';') | ('=', '>') | ('}', '#'));
                (mark, ends || (mark == ',' && !may_be_in_list))
            }
            TokenTree::Ident(word) => {
                let goes_on = word == "else" || word == "as" || word == "in";
                (' ', last == '}' && !goes_on)
            }
            TokenTree::Group(group) if is_too_deep_inside(group.stream(), depth) => return true,
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => ('}', false),
            // An attribute nests nothing, and each line of documentation is one.
            TokenTree::Group(_) if last == '#' => {
                last = ' ';
                continue;
            }
            _ => (' ', false),
        };
        if (last, mark) == ('#', '!') {
            continue;
        }
        // The commas of generics and of a closure's parameters end nothing.
        may_be_in_list = !ends_run && (may_be_in_list || matches!(mark, '<' | '|'));
        depth = if ends_run {
            outer
        } else {
            depth + usize::from(mark != '#')
        };
        last = mark;
        if depth > DEEPEST {
            return true;
        }
    }
    false
}

fn is_too_deep_inside(tokens: TokenStream, depth: usize) -> bool {
    depth > DEEPEST || is_too_deep(tokens, depth + BRACKET)
}
