//! Reads the acceptance criteria out of a requirement, as people and spec tools write them.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::text;

const MOST_CRITERIA: usize = 200;
const LONGEST_TEXT: usize = 1000;

macro_rules! patterns {
    ($($(#[$doc:meta])* $name:ident = $pattern:literal;)+) => {
        $($(#[$doc])* static $name: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new($pattern).ok());)+
    };
}

patterns! {
    /// The marks of a list that Markdown does not know.
    OTHER_BULLET = r"(?m)^([ \t]*)(?:\d+[、．）]|\d+(?:\.\d+)+\. |[（(]\d+[）)]|[•·●□☐☑]|\[[ xX]\] |(\**(?:FR|AC)-?\d+\**[:：])|\d+\.([^\x00-\x7f]))";
    MARKER = r"^\s*(?:[-*+]|\d+[.)])\s*(?:\[[ xX]\])?";
    TITLE = r"(?i)^(?:acceptance(?: criteri(?:a|on)| tests?| conditions)?|criteria|[验驗]收(?:标准|標準|条件|條件|准则)?)(?:\s*[:：(（/-].*)?$";
    /// These say less than criteria do, so they count only where there are none.
    WEAK_TITLE = r"(?i)^(?:acceptance scenarios?|success criteria|definition of done|done when|完成标准)(?:\s*[:：(（].*)?$";
    SPEC_KIT = r"^(FR-\d+\w?)\s*[:：(]";
    KIRO = r"^(?:WHEN|IF|WHILE|WHERE|THE) .*\bSHALL\b";
    SCENARIO = r"(?i)^(?:scenario|场景)(?: ?\d+)?[:：]";
    FOLLOW_UP = r"^Follow-up \d+$";
}

/// One thing that has to be true when the task is done.
#[derive(Debug, Clone, PartialEq)]
pub struct Criterion {
    /// It stays the same when the criterion is moved or ticked, and changes with any other edit.
    pub key: String,
    pub text: String,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Listed,
    /// The requirement lists none, so all of it is one.
    Whole,
    /// What `revise` has asked for.
    FollowUp,
}

/// A requirement, taken apart.
pub struct Requirement {
    source: String,
    listed: Vec<Piece>,
    follow_ups: Vec<Piece>,
    /// Its first words, which stand for all of it.
    opening: String,
}

/// A heading, a paragraph or an item of a list, without its code blocks and comments.
#[derive(Clone)]
struct Piece {
    form: Form,
    range: Range<usize>,
    text: String,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Heading(usize),
    Paragraph,
    Item,
}

impl Criterion {
    /// Whether it asks only that something stays as it is.
    pub fn is_unchanged(&self) -> bool {
        let text = self.text.trim_end_matches(['.', '。']).to_lowercase();
        ["(unchanged)", "（不变）"]
            .iter()
            .any(|end| text.ends_with(end))
    }
}

impl Requirement {
    pub fn read(markdown: &str) -> Self {
        // Pasted text has spaces that Markdown does not take for such.
        let mut source = console::strip_ansi_codes(markdown).replace(['\u{a0}', '\u{3000}'], " ");
        if let Some(bullet) = &*OTHER_BULLET {
            source = bullet.replace_all(&source, "${1}- ${2}${3}").into_owned();
        }
        let pieces = pieces(&source);
        let is_follow_up =
            |it: &Piece| it.form == Form::Heading(2) && matches(&FOLLOW_UP, &it.text);
        let (own, later) =
            pieces.split_at(pieces.iter().position(is_follow_up).unwrap_or(pieces.len()));
        let mut follow_ups: Vec<Piece> = later
            .chunk_by(|_, next| !is_follow_up(next))
            .map(|it| joined(it, 1))
            .collect();
        // What a follow-up asks may be all in a code block.
        let ends: Vec<usize> = follow_ups
            .iter()
            .skip(1)
            .map(|it| it.range.start)
            .chain([source.len()])
            .collect();
        follow_ups
            .iter_mut()
            .zip(ends)
            .for_each(|(it, end)| it.range.end = end);
        let mut listed = criteria_in(own, &TITLE);
        if listed.is_empty() {
            listed = criteria_in(own, &WEAK_TITLE);
        }
        let first = own
            .iter()
            .find(|it| it.form == Form::Paragraph)
            .or(own.first());
        Self {
            opening: first.map(|it| it.text.clone()).unwrap_or_default(),
            source,
            listed,
            follow_ups,
        }
    }

    /// In the order in which they are numbered. `file` is for the error.
    pub fn criteria(&self, file: &str) -> Result<Vec<Criterion>> {
        if let Some(excess) = self
            .listed
            .iter()
            .chain(&self.follow_ups)
            .nth(MOST_CRITERIA)
        {
            let line = self.source[..excess.range.start].matches('\n').count() + 1;
            let error = Error::input(format!(
                "{file}:{line}: there may be {MOST_CRITERIA} criteria"
            ));
            return Err(error.remedy("split the requirement into several tasks"));
        }
        let end = self
            .follow_ups
            .first()
            .map_or(self.source.len(), |it| it.range.start);
        let whole = self
            .listed
            .is_empty()
            .then(|| self.criterion(0..end, &self.opening, Kind::Whole));
        let of = |kind| move |it: &Piece| self.criterion(it.range.clone(), &it.text, kind);
        let listed = self.listed.iter().map(of(Kind::Listed));
        Ok(whole
            .into_iter()
            .chain(listed)
            .chain(self.follow_ups.iter().map(of(Kind::FollowUp)))
            .collect())
    }

    pub fn lists_criteria(&self) -> bool {
        !self.listed.is_empty()
    }

    /// Its text in a form in which the order of the criteria does not count.
    pub(super) fn in_any_order(&self) -> String {
        let mut rest = self.source.clone();
        for piece in self.listed.iter().rev() {
            rest.replace_range(piece.range.clone(), "");
        }
        let keys: BTreeSet<String> = self
            .listed
            .iter()
            .map(|it| self.key(it.range.clone()))
            .collect();
        rest + &String::from_iter(keys)
    }

    fn criterion(&self, range: Range<usize>, text: &str, kind: Kind) -> Criterion {
        // The end stays, since `(unchanged)` stands there.
        let text = text::one_line(&text::abridged(text, LONGEST_TEXT), 2 * LONGEST_TEXT);
        Criterion {
            key: self.key(range),
            text,
            kind,
        }
    }

    fn key(&self, range: Range<usize>) -> String {
        let written = &self.source[range];
        let marker = MARKER.as_ref().and_then(|it| it.find(written));
        text::digest([essence(&written[marker.map_or(0, |it| it.end())..])])[..12].to_owned()
    }
}

fn matches(pattern: &Option<Regex>, text: &str) -> bool {
    pattern.as_ref().is_some_and(|it| it.is_match(text))
}

/// The items under each heading or label that is a `title`, and whatever has the form of a spec tool.
fn criteria_in(pieces: &[Piece], title: &Option<Regex>) -> Vec<Piece> {
    // A title may have a number or a symbol before it, or Jira's `h2.`.
    let is_title = |text: &str| {
        let text = text
            .strip_prefix('h')
            .filter(|it| it.starts_with(char::is_numeric))
            .unwrap_or(text);
        let text = text.split_once('、').map_or(text, |it| it.1);
        matches(
            title,
            text.trim_start_matches(|c: char| !c.is_alphabetic()).trim(),
        )
    };
    let (mut found, mut ids) = (Vec::new(), BTreeSet::new());
    let (mut section, mut removed) = (None, None);
    for part in pieces.chunk_by(|_, next| !matches!(next.form, Form::Heading(_))) {
        if let Form::Heading(level) = part[0].form {
            let heading = &part[0].text;
            section = section
                .filter(|outer| *outer < level)
                .or(is_title(heading).then_some(level));
            removed = removed
                .filter(|outer| *outer < level)
                .or(heading.starts_with("REMOVED ").then_some(level));
            if removed.is_none() && matches(&SCENARIO, heading) {
                found.push(joined(part, 0));
                continue;
            }
        }
        let mut is_labelled = false;
        for piece in part.iter().filter(|_| removed.is_none()) {
            let id = SPEC_KIT.as_ref().and_then(|it| it.captures(&piece.text));
            let is_item = piece.form == Form::Item;
            if !is_item {
                is_labelled = piece.text.lines().last().is_some_and(is_title);
            }
            let is_listed =
                is_item && (section.is_some() || is_labelled || matches(&KIRO, &piece.text));
            if id.map_or(is_listed, |id| ids.insert(id[1].to_owned())) && !piece.text.is_empty() {
                found.push(piece.clone());
            }
        }
    }
    found
}

/// `pieces` as one, with the text of all but the first `skipped`.
fn joined(pieces: &[Piece], skipped: usize) -> Piece {
    let texts: Vec<&str> = pieces.iter().skip(skipped).map(|it| &*it.text).collect();
    let range = pieces[0].range.start..pieces[pieces.len() - 1].range.end;
    Piece {
        form: Form::Item,
        range,
        text: texts.join(" "),
    }
}

fn pieces(source: &str) -> Vec<Piece> {
    let options = Options::ENABLE_TASKLISTS
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TABLES
        | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let mut pieces: Vec<Piece> = Vec::new();
    let mut hidden = 0;
    for (event, range) in Parser::new_ext(source, options).into_offset_iter() {
        let open = pieces.last_mut().filter(|it| range.start < it.range.end);
        match (event, open) {
            (Event::Start(Tag::CodeBlock(_) | Tag::Strikethrough), _) => hidden += 1,
            (Event::End(TagEnd::CodeBlock | TagEnd::Strikethrough), _) => hidden -= 1,
            _ if hidden > 0 => {}
            (Event::Start(tag), None) => {
                let form = match tag {
                    Tag::Heading { level, .. } => Form::Heading(level as usize),
                    Tag::Paragraph => Form::Paragraph,
                    Tag::Item | Tag::TableRow => Form::Item,
                    _ => continue,
                };
                pieces.push(Piece {
                    form,
                    range,
                    text: String::new(),
                });
            }
            (
                Event::Start(Tag::Item | Tag::Paragraph | Tag::TableCell)
                | Event::SoftBreak
                | Event::HardBreak,
                Some(piece),
            ) => piece.text.push('\n'),
            (Event::Code(code), Some(piece)) => piece.text += &format!("`{code}`"),
            (Event::Text(text) | Event::InlineHtml(text), Some(piece))
                if !text.starts_with("<!--") =>
            {
                piece.text += &text
            }
            _ => {}
        }
    }
    for piece in &mut pieces {
        piece.text = piece.text.trim().to_owned();
    }
    pieces
}

/// `text` without its white space and ticks.
pub(super) fn essence(text: &str) -> String {
    let mut essence = String::new();
    for line in text.lines() {
        let line: String = line.split_whitespace().collect();
        let item = line.trim_start_matches(|c: char| c.is_ascii_digit() || "-*+>.)".contains(c));
        let (bullet, item) = line.split_at(line.len() - item.len());
        essence.push_str(bullet);
        match item
            .strip_prefix("[x]")
            .or_else(|| item.strip_prefix("[X]"))
        {
            Some(rest) => essence.extend(["[]", rest]),
            None => essence.push_str(item),
        }
    }
    essence
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::property::{check, soup};

    fn read(markdown: &str) -> Vec<Criterion> {
        Requirement::read(markdown).criteria("prd.md").unwrap()
    }

    #[test]
    fn criteria_are_read_as_people_and_tools_write_them() {
        for (markdown, expected) in [
            ("# T\n\nDo it.\n\n- not one", "Whole Do it."),
            ("# T\n\n## Acceptance criteria\n\n<!-- - a -->", "Whole T"),
            (
                "### ACCEPTANCE CRITERIA:\n* a\n+ [x] b\n\n1. c\n2) `d`\n## Notes\n- no",
                "a|b|c|`d`",
            ),
            (
                "## 3. ✅ Acceptance Criteria (must)\n- a\n  wraps\n  - and nests\n### Errors\n- b\n# End\n- no",
                "a wraps and nests|b",
            ),
            (
                "Acceptance criteria\n---\n- a <!-- why -->\n  ```\n  code\n  ```\n- ~~dropped~~\n- [ ]\n\n```\n- no\n```",
                "a",
            ),
            (
                "Intro\n**Acceptance criteria:**\n- a\n\nOut of scope:\n- no",
                "a",
            ),
            ("h2. Acceptance Criteria\n* a", "a"),
            ("> ## Acceptance\n> - a", "a"),
            (
                "## Acceptance criteria\n| When | Then |\n|-|-|\n| a | b |",
                "a b",
            ),
            (
                "```\n## Acceptance criteria\n- no\n```\n<!--\n## Acceptance criteria\n- no\n-->\nAll",
                "Whole All",
            ),
            (
                "## Review & Acceptance Checklist\n- no",
                "Whole Review & Acceptance Checklist",
            ),
            (
                "## 三、验收标准\n1、空名字返回 400\n（2）保留旧接口\n3.不变",
                "空名字返回 400|保留旧接口|不变",
            ),
            (
                "**Acceptance Scenarios**:\n1. no\n## Requirements\n- **FR-001**: MUST a\n\n**FR-002**: b\n## Notes\n- FR-001: again",
                "FR-001: MUST a|FR-002: b",
            ),
            ("## Success criteria\n- a", "a"),
            (
                "#### Acceptance Criteria\n\n1.1. a\n\n1.2. b\n1.10. c",
                "a|b|c",
            ),
            (
                "##\u{a0}Acceptance\u{a0}criteria\n-\u{a0}a\n\x1b[1m-\u{3000}b\x1b[0m",
                "a|b",
            ),
            (
                "### R1\n#### Acceptance Criteria\n1. a\n### R2\n- no\n\n1. WHEN b THEN it SHALL c",
                "a|WHEN b THEN it SHALL c",
            ),
            (
                "## ADDED Requirements\n#### Scenario: a\n- **WHEN** b\n- **THEN** c\n## REMOVED Requirements\n#### Scenario: no",
                "Scenario: a WHEN b THEN c",
            ),
            (
                "All\n\n## Follow-up 1\n\na\n- b\n\n## Follow-up 2\n\nc",
                "Whole All|FollowUp a b|FollowUp c",
            ),
        ] {
            let word = |it: &Criterion| format!("{:?} {}", it.kind, it.text).replace("Listed ", "");
            assert_eq!(
                Vec::from_iter(read(markdown).iter().map(word)).join("|"),
                expected,
                "{markdown}"
            );
        }
    }

    #[test]
    fn only_an_edit_changes_a_key() {
        let [first, moved, edited] = ["1. [ ] a b\n2. c", "- c\n- [x] a\n  b", "1. [ ] a b\n2. c!"]
            .map(|list| format!("## Acceptance criteria\n{list}\n"));
        assert_eq!(read(&first)[0].key, read(&moved)[1].key);
        assert_eq!(read(&first)[0].key, read(&edited)[0].key);
        assert_ne!(read(&first)[1].key, read(&edited)[1].key);
        let [first, moved, edited] =
            [first, moved, edited].map(|it| essence(&Requirement::read(&it).in_any_order()));
        assert!(first == moved && first != edited);
    }

    #[test]
    fn any_text_has_a_criterion() {
        const WORDS: &[&str] = &[
            "## Acceptance criteria\n",
            "\n- ",
            "\n",
            "```",
            "1、",
            "> ",
            "\n## Follow-up 1\n",
            "\n#### Scenario: ",
            "| a |\n|-|\n",
            "~~",
        ];
        check(soup(WORDS), |text| {
            Requirement::read(&text).in_any_order();
            assert!(!read(&text).is_empty());
        });
    }
}
