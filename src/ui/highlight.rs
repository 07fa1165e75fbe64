//! Splits lines of code into the pieces that the page colours.

use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, ScopeStack, SyntaxReference, SyntaxSet};

const KINDS: [&str; 7] = [
    "comment", "string", "keyword", "storage", "constant", "entity", "support",
];
/// The grammars are regular expressions, which can be slow. What is past either limit stays plain.
const LONGEST_LINE: usize = 500;
const PATIENCE: Duration = Duration::from_secs(2);

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

/// Colours the lines of one file, which it has to be given in their order.
pub struct Highlighter {
    syntax: &'static SyntaxReference,
    parser: ParseState,
    scopes: ScopeStack,
    started: Instant,
}

impl Highlighter {
    pub fn for_file(path: &str) -> Self {
        let path = Path::new(path);
        let ending = path
            .extension()
            .or(path.file_name())
            .unwrap_or_default()
            .to_string_lossy();
        // Languages that have no grammar here get that of their nearest relative.
        let ending = match &*ending {
            "ts" | "tsx" | "jsx" | "mjs" | "cjs" | "mts" => "js",
            "kt" | "kts" => "scala",
            "toml" | "ini" | "cfg" => "properties",
            other => other,
        };
        let syntax = SYNTAXES
            .find_syntax_by_extension(ending)
            .unwrap_or(SYNTAXES.find_syntax_plain_text());
        Self {
            syntax,
            parser: ParseState::new(syntax),
            scopes: ScopeStack::new(),
            started: Instant::now(),
        }
    }

    /// The next line does not follow the last.
    pub fn restart(&mut self) {
        self.parser = ParseState::new(self.syntax);
        self.scopes = ScopeStack::new();
    }

    pub fn line(&mut self, code: &str) -> Vec<(&'static str, String)> {
        let is_in_reach = code.len() <= LONGEST_LINE && self.started.elapsed() < PATIENCE;
        let pieces = is_in_reach.then(|| self.split(code)).flatten();
        pieces.unwrap_or_else(|| vec![("", code.to_owned())])
    }

    fn split(&mut self, code: &str) -> Option<Vec<(&'static str, String)>> {
        let line = format!("{code}\n");
        let steps = self.parser.parse_line(&line, &SYNTAXES).ok()?;
        let mut pieces: Vec<(&str, String)> = Vec::new();
        for (piece, step) in ScopeRegionIterator::new(&steps, &line) {
            self.scopes.apply(step).ok()?;
            let piece = piece.trim_end_matches('\n');
            let kind = self.kind();
            match pieces.last_mut() {
                _ if piece.is_empty() => {}
                Some((last, text)) if *last == kind => text.push_str(piece),
                _ => pieces.push((kind, piece.to_owned())),
            }
        }
        Some(pieces)
    }

    fn kind(&self) -> &'static str {
        let names = self
            .scopes
            .as_slice()
            .iter()
            .rev()
            .map(|scope| scope.build_string());
        let mut kinds =
            names.filter_map(|name| KINDS.into_iter().find(|kind| name.starts_with(kind)));
        kinds.next().unwrap_or_default()
    }
}
