//! A task's change, as a list of files and then a page of lines at a time. Each line is split into the pieces that the
//! page colours.

use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, ScopeStack, SyntaxReference, SyntaxSet};

use super::Backend;
use crate::error::{Error, Result};
use crate::files;
use crate::git::{Git, TreeId};
use crate::process::secrets;
use crate::reconcile::{TaskStore, inspect};

const PAGE_LINES: usize = 250;

#[derive(Deserialize)]
pub struct OfTree {
    tree: Option<String>,
}

#[derive(Deserialize)]
pub struct Page {
    tree: String,
    path: String,
    /// Where a renamed file was.
    old_path: Option<String>,
    #[serde(default)]
    from: usize,
}

#[derive(Default, Serialize)]
struct File<'a> {
    path: &'a str,
    old_path: Option<&'a str>,
    /// `A`, `M`, `D`, `R` or `T`, as git has it.
    kind: char,
    added: usize,
    removed: usize,
    lines: usize,
    /// The verdict on it, if it is protected.
    protected: Option<&'static str>,
    /// What has changed that no line shows.
    note: Option<String>,
}

/// The two trees, or `None` if the task has no code here.
pub(super) fn ends(
    backend: &Backend,
    dir: &Path,
    tree: Option<&str>,
) -> Result<Option<(TreeId, TreeId)>> {
    let state = TaskStore::new(&backend.project, &files::name(dir)).load()?;
    let Some((point, seen)) = state.change() else {
        return Ok(None);
    };
    match tree {
        Some(tree) if tree.len() < 40 || !tree.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
            Err(Error::input("`tree` must be a whole id"))
        }
        tree => Ok(Some((
            point.clone(),
            tree.map_or(seen.clone(), TreeId::from),
        ))),
    }
}

/// Protected files come first.
pub fn files(backend: &Backend, dir: &Path, query: OfTree) -> Result<Value> {
    let status = inspect(&backend.project, &backend.layers()?, dir);
    let Some((from, tree)) = ends(
        backend,
        dir,
        query.tree.as_deref().or(status.tree.as_deref()),
    )?
    else {
        return Ok(json!({"tree": null, "files": [], "page_lines": PAGE_LINES}));
    };
    let git = Git::open(&backend.project.root)?;
    let changes = git
        .trees()
        .diff(&["--name-status", "-z", "-M"], &from, &tree, &[])?;
    let patch = git.trees().diff(&["-p", "-M"], &from, &tree, &[])?;
    // Git gives them in the same order, with two for a file that has changed its kind.
    let mut patches = patch.split("\ndiff --git ");
    let mut fields = changes.split_terminator('\0');
    let mut listed = Vec::new();
    while let Some(kind) = fields.next().and_then(|field| field.chars().next()) {
        let old_path = (kind == 'R').then(|| fields.next()).flatten();
        let path = fields.next().unwrap_or_default();
        let protected = status
            .evidence
            .protected
            .iter()
            .find(|file| file.path == path || Some(&*file.path) == old_path);
        let mut file = File {
            path,
            old_path,
            kind,
            protected: protected.map(|file| file.verdict.meaning()),
            ..File::default()
        };
        patches
            .by_ref()
            .take(if kind == 'T' { 2 } else { 1 })
            .for_each(|patch| file.count(patch));
        listed.push(file);
    }
    listed.sort_by_key(|file| file.protected.is_none());
    Ok(json!({"tree": tree, "files": listed, "page_lines": PAGE_LINES}))
}

impl File<'_> {
    fn count(&mut self, patch: &str) {
        let head = patch.lines().take_while(|line| !line.starts_with("@@"));
        for line in head {
            if line.starts_with("Binary files") {
                self.note = Some("A binary file.".to_owned());
            } else if line.ends_with(" 120000") && !line.starts_with(['a', '-', '+', 'r']) {
                self.note = Some("A symbolic link. Its one line is where it leads.".to_owned());
            } else if line == "new file mode 100755" {
                self.note = Some("It is executable.".to_owned());
            } else if let Some(mode) = line.strip_prefix("new mode ") {
                self.note = Some(format!("Its mode is now {mode}."));
            }
        }
        for line in body(patch) {
            self.lines += 1;
            self.added += usize::from(line.starts_with('+'));
            self.removed += usize::from(line.starts_with('-'));
        }
    }
}

/// The hunks of one file's patch.
fn body(patch: &str) -> impl Iterator<Item = &str> {
    patch
        .split_terminator('\n')
        .skip_while(|line| !line.starts_with("@@"))
}

pub fn lines(backend: &Backend, dir: &Path, page: Page) -> Result<Value> {
    let (from, tree) = ends(backend, dir, Some(&page.tree))?
        .ok_or_else(|| Error::input("the task has changed no code"))?;
    let patch = Git::open(&backend.project.root)?.trees().diff(
        &["-p", "-M"],
        &from,
        &tree,
        &Vec::from_iter(page.old_path.as_deref().into_iter().chain([&*page.path])),
    )?;
    // Line endings are spelt out only where they differ.
    let is_all_crlf = body(&patch).all(|line| {
        line.ends_with('\r') || !line.starts_with([' ', '+', '-']) || line.starts_with("+++")
    });
    let mut highlighter = Highlighter::for_file(&page.path);
    let mut old = 0;
    let mut new = 0;
    let mut lines = Vec::new();
    let all = patch.split("\ndiff --git ").flat_map(body);
    for (index, line) in all.take(page.from.saturating_add(PAGE_LINES)).enumerate() {
        let (sign, code) = line.split_at_checked(1).unwrap_or((" ", line));
        let (kind, numbers) = match sign {
            "+" => ("added", (None, Some(new))),
            "-" => ("removed", (Some(old), None)),
            " " => ("context", (Some(old), Some(new))),
            _ => ("hunk", (None, None)),
        };
        old += u64::from(numbers.0.is_some());
        new += u64::from(numbers.1.is_some());
        if sign == "@" {
            old = start_after(line, " -");
            new = start_after(line, " +");
        }
        if index < page.from {
            continue;
        }
        let spans = if kind == "hunk" {
            highlighter.restart();
            vec![("", shown(line))]
        } else {
            highlighter.line(&shown(if is_all_crlf {
                code.trim_end_matches('\r')
            } else {
                code
            }))
        };
        lines.push(json!({"kind": kind, "old": numbers.0, "new": numbers.1, "spans": spans}));
    }
    Ok(json!({"lines": lines}))
}

/// A number in a hunk's heading, such as `@@ -3,7 +3,8 @@`.
fn start_after(heading: &str, sign: &str) -> u64 {
    let rest = heading.split_once(sign).map_or("", |(_, rest)| rest);
    rest.split([',', ' '])
        .next()
        .and_then(|number| number.parse().ok())
        .unwrap_or(0)
}

/// Characters that would hide or reorder code are spelt out, so that what is read is what is approved.
pub(super) fn shown(code: &str) -> String {
    let code = secrets::redact_values(code);
    let mut shown = String::new();
    for letter in code.chars() {
        let is_hidden =
            matches!(letter, '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if letter == '\r' {
            shown.push('␍');
        } else if is_hidden || (letter.is_control() && letter != '\t') {
            shown.extend(letter.escape_unicode());
        } else {
            shown.push(letter);
        }
    }
    shown
}

const KINDS: [&str; 7] = [
    "comment", "string", "keyword", "storage", "constant", "entity", "support",
];
/// The grammars are regular expressions, which can be slow. What is past either limit stays plain.
const LONGEST_LINE: usize = 500;
const PATIENCE: Duration = Duration::from_secs(2);

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);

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
