//! Takes a Markdown document apart into its headings, items and lines, whatever they say.
//!
//! Text that was pasted from a word processor or a tracker has lists that Markdown does not know, with marks such as `•`,
//! `–`, `a)` or `1、`. The parser takes those for a paragraph, so paragraphs are handed on line by line, and a line with
//! such a mark is an item too.

use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

crate::text::patterns! {
    MARK = r"(?x) ^\s* (?:
        (?: [-*+]\s | o\t | \([/!?]\) | [①-⑳] | \d\x{fe0f}?\x{20e3} | [٠-٩]+[.)-] | \d+(?:\.\d+)+\.?\s
          | [(（]? (?: \d+ | [a-zA-Z] | [ivx]+ | [一二三四五六七八九十]+ ) (?: [)）、．] | \.\s )
          | \d+\.(?P<word>[^\x00-\x7f]|[A-Z])
        ) \s* (?: \[[\ xX]\] )?
        | \[[\ xX]\]\s
    )";
}

/// One heading, item or line. Its text has no marks, comments, code blocks or struck-out words.
#[derive(Debug, Clone)]
pub struct Piece {
    pub form: Form,
    pub range: Range<usize>,
    pub text: String,
    /// How far it is indented.
    pub column: usize,
    /// The items directly inside an item. Their words are in its own text too.
    pub children: Vec<Piece>,
}

/// What kind of piece it is.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Form {
    /// With its level, from 1.
    Heading(usize),
    /// An item of a list, or a row of a table.
    Item { is_numbered: bool },
    /// A line of a paragraph.
    Line { is_first: bool },
    /// A block of code or of HTML. It has no text.
    Block,
}

impl Piece {
    fn new(form: Form, range: Range<usize>, source: &str) -> Self {
        let line = source[..range.start]
            .rsplit('\n')
            .next()
            .unwrap_or_default();
        let column = line.rsplit("> ").next().unwrap_or(line).len()
            + source[range.clone()]
                .bytes()
                .take_while(|byte| *byte == b' ')
                .count();
        Self {
            form,
            range,
            text: String::new(),
            column,
            children: Vec::new(),
        }
    }

    pub fn is_item(&self) -> bool {
        matches!(self.form, Form::Item { .. })
    }

    pub fn is_line(&self) -> bool {
        matches!(self.form, Form::Line { .. })
    }

    /// Takes in the piece that follows it.
    pub fn extend(&mut self, next: &Self) {
        self.range.end = self.range.end.max(next.range.end);
        if !next.text.is_empty() {
            self.text += &format!("\n{}", next.text);
        }
    }

    /// Makes a line an item, if it begins with the mark of one.
    fn take_mark(&mut self) {
        let length = mark_length(&self.text);
        if length > 0 {
            self.form = Form::Item {
                is_numbered: self.text[..length].contains(char::is_numeric),
            };
            self.text.drain(..length);
        }
    }
}

/// How many bytes at the start of `text` are the mark of an item, with its box.
pub fn mark_length(text: &str) -> usize {
    if let Some(found) = MARK.as_ref().and_then(|mark| mark.captures(text)) {
        return found
            .name("word")
            .map_or(found[0].len(), |word| word.start());
    }
    let is_symbol =
        |c: char| !c.is_ascii() && !c.is_alphanumeric() && !"“‘«„「『（【《¿¡€£¥".contains(c);
    let rest = text.trim_start().trim_start_matches(is_symbol);
    if rest.len() < text.trim_start().len() {
        text.len() - rest.len()
    } else {
        0
    }
}

/// The pieces of `source`, in order.
pub fn of(source: &str) -> Vec<Piece> {
    let options = Options::ENABLE_TASKLISTS
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TABLES
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut pieces: Vec<Piece> = Vec::new();
    // Where the heading, item or paragraph ends that is being read, and how many items are open in it.
    let (mut end, mut depth, mut hidden) = (0, 0, 0);
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        let is_inside = range.start < end;
        let written = &source[range.clone()];
        let mut words = "";
        let code;
        match &event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))
                if !is_inside && mark_length(written) > 0 =>
            {
                pieces.extend(indented_list(source, range));
                hidden += 1;
            }
            Event::Start(Tag::CodeBlock(_) | Tag::HtmlBlock | Tag::Strikethrough) => {
                if !is_inside && !written.trim_start().starts_with("<!--") {
                    pieces.push(Piece::new(Form::Block, range, source));
                }
                hidden += 1;
            }
            Event::End(TagEnd::CodeBlock | TagEnd::HtmlBlock | TagEnd::Strikethrough) => {
                hidden -= 1
            }
            _ if hidden > 0 => {}
            Event::Start(tag) if !is_inside => {
                let form = match tag {
                    Tag::Heading { level, .. } => Form::Heading(*level as usize),
                    Tag::Paragraph => Form::Line { is_first: true },
                    Tag::Item | Tag::TableRow => Form::Item {
                        is_numbered: written.trim_start().starts_with(char::is_numeric),
                    },
                    _ => continue,
                };
                (end, depth) = (range.end, usize::from(*tag == Tag::Item));
                pieces.push(Piece::new(form, range, source));
            }
            Event::Start(Tag::Item) => {
                depth += 1;
                if let Some(piece) = pieces.last_mut().filter(|_| depth == 2) {
                    piece.children.push(Piece::new(
                        Form::Item { is_numbered: false },
                        range,
                        source,
                    ));
                }
                words = "\n";
            }
            Event::End(TagEnd::Item) => depth -= 1,
            Event::SoftBreak | Event::HardBreak
                if let Some(line) = pieces.last_mut().filter(|piece| piece.is_line()) =>
            {
                line.range.end = range.start;
                pieces.push(Piece::new(
                    Form::Line { is_first: false },
                    range.end..end.max(range.end),
                    source,
                ));
            }
            Event::Start(Tag::Paragraph | Tag::TableCell) | Event::SoftBreak | Event::HardBreak => {
                words = "\n"
            }
            Event::Code(text) => {
                code = format!("`{text}`");
                words = &code;
            }
            Event::Text(text) | Event::InlineHtml(text) if !text.starts_with("<!--") => {
                words = text
            }
            _ => {}
        }
        if let Some(piece) = pieces.last_mut().filter(|_| is_inside) {
            piece.text += words;
            if let Some(child) = piece.children.last_mut().filter(|_| depth > 1) {
                child.text += words;
            }
        }
    }
    // An item whose own words are struck out is dropped, with whatever remark or items follow them.
    let is_dropped = |item: &Piece| {
        let written = &source[item.range.clone()];
        let start = written[mark_length(written)..].trim_start();
        start.starts_with("<del>")
            || (start.starts_with("~~")
                && !item
                    .text
                    .trim_start_matches(' ')
                    .starts_with(char::is_alphanumeric))
    };
    pieces.retain(|piece| !(piece.is_item() && is_dropped(piece)));
    let mut is_in_list = false;
    for piece in &mut pieces {
        // In running text, a line may begin with a number or a dash by chance.
        if let Form::Line { is_first } = piece.form {
            if is_first || is_in_list {
                piece.take_mark();
            }
            is_in_list = piece.is_item()
                || (is_in_list && !is_first)
                || (!piece.text.contains(['.', '。'])
                    || piece.text.trim_end().ends_with([':', '：']));
        }
        // A bar inside code ends a table's cell, and the parser drops the cells that are then too many.
        let written = source[piece.range.clone()].trim();
        if written.starts_with('|') && piece.text.matches('`').count() % 2 == 1 {
            piece.text = written.trim_matches('|').to_owned();
        }
        piece.text = piece.text.trim().to_owned();
        piece
            .children
            .iter_mut()
            .for_each(|child| child.text = child.text.trim().to_owned());
    }
    pieces
}

/// The pieces of that `range` of `source`, read as a document of its own.
pub fn of_range(source: &str, range: Range<usize>) -> Vec<Piece> {
    let moved = |piece: Piece| Piece {
        range: piece.range.start + range.start..piece.range.end + range.start,
        children: Vec::new(),
        ..piece
    };
    of(&source[range.clone()]).into_iter().map(moved).collect()
}

/// The lines of a list that is indented so far that Markdown takes it for code.
fn indented_list(source: &str, block: Range<usize>) -> Vec<Piece> {
    let mut start = block.start;
    let line = |written: &str| {
        let range = start..start + written.len();
        start = range.end;
        let mut piece = Piece {
            text: written.to_owned(),
            ..Piece::new(Form::Line { is_first: false }, range, source)
        };
        piece.take_mark();
        (!written.trim().is_empty()).then_some(piece)
    };
    source[block.clone()]
        .split_inclusive('\n')
        .filter_map(line)
        .collect()
}
