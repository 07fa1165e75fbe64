//! Finds the lines of an agent's reply that are meant for us, such as `COVERS 1: test_a` or `BLOCKED: which database?`.
//!
//! Models dress these up: in bold, behind a tick, in a table, with a dash for the colon. So the Markdown parser takes the
//! decoration off a line first, and only then is it matched. A line that has one of our words and still cannot be read is
//! never taken for prose, since it may be an objection. That goes for a quotation too, which may be someone else's words.

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

/// A range of criteria may not be longer.
const LONGEST_RANGE: usize = 200;

crate::text::patterns! {
    /// The word, the numbers, perhaps a title in brackets, a separator and the rest.
    OF_CRITERIA = r"(?xi) ^(COVERS|TRIES|DOUBT|MANUAL|UNMET|DISPUTED?) [\s|:：]* [(\[]? (?:criteri(?:on|a)|AC)? [\s\#-]*
        (\d+ (?: (?:\s*(?:,|&|and|,\s*and)\s*\#?|[-–]) \d+ )*) [)\]]? \s* (?:[(（\[].*?[)）\]]\s*)?
        (->|=>|--|[:：—–→=|.-]|\s|$) \s* (.*)";
    /// The cells of a table's row that come before one of our words.
    CELLS_BEFORE = r"^.*\|\s*((?:COVERS|TRIES|DOUBT|MANUAL|UNMET|DISPUTE) #?\d)";
    /// The same with the number first, as a table has it.
    NUMBER_FIRST = r"(?x) ^(?:(?i:criterion|AC)[\s-]*)? \#? (\d+) [\s|:：.)—–-]+ (?:[^|]*\|\s*)?? (COVERS|TRIES|DOUBT|MANUAL|UNMET|DISPUTE) \s* [|:：—–-] \s* ([^\d\s].*)";
    OF_LINE = r"^(SAME|NEEDED)[\s|:：]*`?(.+?):(\d+)(?:-\d+)?`?\s*(?:->|--|[:：—–→|-])?\s*(.*)";
    OF_WORK = r"^(BLOCKED|(?i:SUBJECT))\s*(?:[:：—–|]|-\s)\s*(.*)";
    DENIAL = r"(?i)^(COVERS|TRIES|DOUBT|MANUAL|UNMET|DISPUTE|BLOCKED|SAME|NEEDED)(?: criteria)?[\s|:：—–-]+(?:none|no|nothing|n/a|无)(?:$|[.。])|^no (UNMET|DISPUTE|BLOCKED)\b";
    /// Where one more statement begins inside a line.
    ANOTHER = r"(?:[,;(—–]|\s-)\s*((?:COVERS|TRIES|DOUBT|MANUAL|UNMET|DISPUTE) #?\d|BLOCKED\s*[:：])";
    /// An objection in other letters or inside code, which is more than a mention by its place or by what follows it.
    HINT = r"(?i)^(?:criterion\s*\d+\W*)?(unmet|not met)\b|^(blocked)\s*[:：]|`(?-i:(UNMET|DISPUTE) #?\d|(BLOCKED)[:：] )";
    /// The harmless words are everyday ones too, so inside a sentence they count only with what would follow them.
    MENTION = r"(?:^|[^\w`])(UNMET|DISPUTE|BLOCKED)(?:$|[^\w`])|^(COVERS|TRIES|DOUBT|MANUAL|SAME|NEEDED|SUBJECT)\b|[^\w`](COVERS|TRIES|DOUBT|MANUAL|SAME|NEEDED|SUBJECT)(?:\s*[:：|]|\s+#?\d|\s+\S+:\d)|\|\s*(COVERS|MANUAL)$";
}

/// The word with which such a line begins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Word {
    Covers,
    Tries,
    Doubt,
    Needed,
    Manual,
    Unmet,
    Dispute,
    Same,
    Subject,
    Blocked,
}

/// One line of a reply.
#[derive(Debug, Clone, PartialEq)]
pub enum Line {
    Prose,
    /// A word about criteria, such as `COVERS` or `TRIES`, with the numbers as they are written and the rest.
    OfCriteria(Word, Vec<String>, String),
    /// `SAME` or `NEEDED`, with a file, a line in it, and a reason.
    OfPlace(Word, String, usize, String),
    Subject(String),
    Blocked(String),
    /// It says that there is nothing of that kind, as in `UNMET: none`.
    Denial(Word),
    Unreadable(Word),
}

impl Word {
    fn of(written: &str) -> Self {
        let written = written.to_uppercase().replace("NOT MET", "UNMET");
        let is_written = |word: &Self| written.starts_with(&word.to_string());
        let others = [
            Self::Covers,
            Self::Tries,
            Self::Doubt,
            Self::Needed,
            Self::Manual,
            Self::Unmet,
            Self::Dispute,
            Self::Same,
            Self::Subject,
        ];
        others.into_iter().find(is_written).unwrap_or(Self::Blocked)
    }

    /// Whether it speaks against the work, so that to miss it would be to pass too much.
    pub fn objects(self) -> bool {
        matches!(self, Self::Unmet | Self::Dispute | Self::Blocked)
    }
}

impl std::fmt::Display for Word {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// Each line of `message` as it is written, once for each thing that it says. A question on the lines below a bare `BLOCKED:` is its own.
pub fn lines(message: &str) -> Vec<(&str, Line)> {
    let (mut lines, mut is_in_program) = (Vec::new(), false);
    for line in message.lines() {
        // A fence may hold the reply's own lines, unless it names a programming language.
        if let Some(language) = line.trim().strip_prefix("```") {
            is_in_program =
                !["", "text", "txt", "plaintext", "md", "markdown"].contains(&language.trim());
        }
        let statements = if is_in_program {
            vec![Line::Prose]
        } else {
            read(line)
        };
        lines.extend(statements.into_iter().map(|statement| (line, statement)));
    }
    for at in 0..lines.len() {
        let (line, rest) = lines[at..].split_at_mut(1);
        if let Line::Blocked(why) = &mut line[0].1
            && (why.is_empty() || why.ends_with([':', '：']))
        {
            let more = rest.iter().take_while(|(_, line)| *line == Line::Prose);
            *why = more
                .fold(why.clone(), |why, (line, _)| format!("{why} {line}"))
                .trim()
                .to_owned();
        }
    }
    lines
}

/// The reason in the last `BLOCKED:` line of `message`.
pub fn question(message: &str) -> Option<String> {
    lines(message)
        .into_iter()
        .rev()
        .find_map(|(_, line)| match line {
            Line::Blocked(why) => Some(crate::text::one_line(&why, 1000)),
            _ => None,
        })
}

fn read(written: &str) -> Vec<Line> {
    let plain = undecorated(written);
    let others = ANOTHER
        .iter()
        .flat_map(|another| another.captures_iter(&plain));
    let cuts = Vec::from_iter(
        others.filter_map(|found| Some((found.get(0)?.start(), found.get(1)?.start()))),
    );
    let starts = [0].into_iter().chain(cuts.iter().map(|(_, start)| *start));
    let ends = cuts.iter().map(|(end, _)| *end).chain([plain.len()]);
    let mut lines = Vec::from_iter(
        starts
            .zip(ends)
            .map(|(start, end)| read_statement(plain[start..end].trim_end())),
    );
    // It may be someone else's, or explain a name in the code.
    let is_doubtful = written.trim_start().starts_with('>')
        || written.contains("`BLOCKED`")
        || (lines.len() > 1 && lines[0] == Line::Prose && !plain.starts_with("Criterion"));
    for line in lines.iter_mut().filter(|_| is_doubtful) {
        match line {
            Line::OfCriteria(word, ..) => *line = Line::Unreadable(*word),
            Line::Blocked(_) => *line = Line::Unreadable(Word::Blocked),
            Line::OfPlace(..) | Line::Subject(_) => *line = Line::Prose,
            _ => {}
        }
    }
    if lines.len() > 1 {
        lines.retain(|line| *line != Line::Prose);
    }
    lines
}

/// The word that `parts` has caught, in whichever of its groups.
fn word_in(parts: &regex_lite::Captures) -> Word {
    Word::of(
        parts
            .iter()
            .skip(1)
            .flatten()
            .next()
            .map_or("", |word| word.as_str()),
    )
}

fn read_statement(plain: &str) -> Line {
    let start = CELLS_BEFORE
        .as_ref()
        .and_then(|cells| Some(cells.captures(plain)?.get(1)?.start()));
    let line =
        plain[start.unwrap_or(0)..].trim_start_matches(|c: char| !c.is_alphanumeric() && c != '`');
    let parts = |pattern: &Option<Regex>| pattern.as_ref()?.captures(line);
    if let Some(parts) = parts(&DENIAL) {
        return Line::Denial(word_in(&parts));
    }
    // In another letter case it may be a sentence, such as "Covers 3 cases".
    let is_meant = |parts: &regex_lite::Captures| {
        parts[1] == parts[1].to_uppercase() || [":", "："].contains(&&parts[3])
    };
    if let Some(parts) = parts(&OF_CRITERIA).filter(is_meant) {
        let (word, rest) = (
            Word::of(&parts[1]),
            parts[4].trim_start_matches([':', '|', ' ']),
        );
        return match word {
            Word::Covers | Word::Tries if rest.is_empty() => Line::Unreadable(word),
            _ => Line::OfCriteria(word, numbers(&parts[2]), rest.to_owned()),
        };
    }
    if let Some(parts) = parts(&NUMBER_FIRST) {
        return Line::OfCriteria(Word::of(&parts[2]), numbers(&parts[1]), parts[3].to_owned());
    }
    if let Some(parts) = parts(&OF_LINE) {
        return Line::OfPlace(
            Word::of(&parts[1]),
            parts[2].to_owned(),
            parts[3].parse().unwrap_or(0),
            parts[4].to_owned(),
        );
    }
    match (parts(&OF_WORK), parts(&MENTION).or(parts(&HINT))) {
        (Some(parts), _) if &parts[1] == "BLOCKED" => Line::Blocked(parts[2].to_owned()),
        (Some(parts), _) => Line::Subject(undecorated(&parts[2])),
        _ if line == "BLOCKED" => Line::Blocked(String::new()),
        (_, Some(parts)) => Line::Unreadable(word_in(&parts)),
        _ => Line::Prose,
    }
}

/// Each number of a list such as `1, 3-5`.
fn numbers(list: &str) -> Vec<String> {
    let mut numbers = Vec::new();
    for part in list
        .split(|c: char| !c.is_ascii_digit() && !"-–".contains(c))
        .filter(|part| !part.is_empty())
    {
        match part
            .split_once(['-', '–'])
            .map(|(first, last)| (first.parse::<usize>(), last.parse::<usize>()))
        {
            Some((Ok(first), Ok(last))) => numbers.extend(
                (first..=last)
                    .take(LONGEST_RANGE)
                    .map(|number| number.to_string()),
            ),
            _ => numbers.push(part.to_owned()),
        }
    }
    numbers
}

/// `line` without the marks of a list, a heading, a table or emphasis. Code keeps its backticks, unless it opens the line.
///
/// Marks that touch other characters stay, since they are then part of a name, as in `tests/__init__.py`.
pub fn undecorated(line: &str) -> String {
    let line = line.trim().trim_matches('|').trim();
    let is_edge = |c: Option<char>| c.is_none_or(|c| c.is_whitespace() || "*:：|,()".contains(c));
    let (mut plain, mut kept_until) = (String::new(), 0);
    for (event, range) in Parser::new_ext(line, Options::ENABLE_TASKLISTS).into_offset_iter() {
        let after = &line[range.end..];
        let stands_apart = is_edge(line[..range.start].chars().next_back())
            && (is_edge(after.chars().next()) || after == ".")
            && !after.starts_with("::");
        let is_opening = !plain.contains(char::is_alphanumeric);
        match event {
            _ if range.end <= kept_until => {}
            Event::Start(Tag::Emphasis | Tag::Strong | Tag::Link { .. })
                if !stands_apart && !is_opening =>
            {
                plain += &line[range.clone()];
                kept_until = range.end;
            }
            Event::TaskListMarker(false) => plain += "[ ] ",
            Event::Code(code) if !is_opening => plain += &format!("`{code}`"),
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) | Event::Html(text) => {
                plain += &text
            }

            _ => {}
        }
    }
    // A line that only looks like a link's definition gives no event.
    if plain.is_empty() { line } else { plain.trim() }.to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_read_however_a_model_dresses_it() {
        let covers = "OfCriteria(Covers, [1], a)";
        let unmet = "OfCriteria(Unmet, [2], no)";
        let mut wrong = String::new();
        for (lines, expected) in [
            (
                "COVERS 1: a;**COVERS** 1: a;**COVERS 1:** a;**COVERS 1: a**;__COVERS 1__: a;`COVERS 1: a`;`COVERS` 1: a;*COVERS 1*: *a*",
                covers,
            ),
            (
                "- [x] COVERS 1: a;✅ COVERS 1: a;3. COVERS 1: a;### COVERS 1: a;    COVERS 1: a;• COVERS #1：a;Covers 1: a",
                covers,
            ),
            (
                "| COVERS 1 | a |;| COVERS | 1 | a |;| 1 | COVERS | a |;| 1 | It adds | COVERS | a |;| `COVERS 1: a` |;| 1 | COVERS 1: a |",
                covers,
            ),
            (
                "COVERS 1 — a;COVERS 1 - a;COVERS 1 -> a;COVERS 1 → a;COVERS criterion 1: a;COVERS AC1: a;COVERS: 1: a;COVERS 1 a;COVERS 1: [a](x.py)",
                covers,
            ),
            (
                "**UNMET** 2: no;❌ UNMET 2: no;UNMET 2 — no;UNMET 2 (it: adds): no;| UNMET | 2 | no |;Criterion 2: UNMET - no;unmet 2: no",
                unmet,
            ),
            (
                "COVERS 1, 2 and 4-5: a",
                "OfCriteria(Covers, [1, 2, 4, 5], a)",
            ),
            (
                "COVERS 1: __tests__/a.js::b_",
                "OfCriteria(Covers, [1], __tests__/a.js::b_)",
            ),
            (
                "COVERS 1: t/__init__.py::a[b](c)",
                "OfCriteria(Covers, [1], t/__init__.py::a[b](c))",
            ),
            (
                "COVERS 1: `a*b*` <T>",
                "OfCriteria(Covers, [1], `a*b*` <T>)",
            ),
            (
                "SAME `a b.py:41`: equal: both;**SAME** a b.py:41 — equal: both",
                "OfPlace(Same, a b.py, 41, equal: both)",
            ),
            (
                "NEEDED a.py:4: why;**NEEDED** `a.py:4-6` — why",
                "OfPlace(Needed, a.py, 4, why)",
            ),
            (
                "TRIES 2: a;- **TRIES 2:** a;| 2 | TRIES | a |",
                "OfCriteria(Tries, [2], a)",
            ),
            ("DOUBT 2: a;❓ DOUBT 2 — a", "OfCriteria(Doubt, [2], a)"),
            (
                "It tries 2 inputs;No doubt 2 is met;This is needed: a.py:4",
                "Prose",
            ),
            (
                "SUBJECT: fix: it;**Subject:** `fix: it`",
                "Subject(fix: it)",
            ),
            (
                "BLOCKED: which?;⛔ **BLOCKED** — which?;BLOCKED:\nwhich?;## BLOCKED\n\nwhich?",
                "Blocked(which?)",
            ),
            (
                "UNMET: none;**UNMET:** None. All is done.;No UNMET or DISPUTE lines",
                "Denial(Unmet)",
            ),
            (
                "UNMET: the second;Criterion two is UNMET;UNMET N: no;| Criterion | UNMET |;> UNMET 1: no;Result: `UNMET 2: no`;### Unmet;NOT MET 2: no;Criterion 2: unmet, no",
                "Unreadable(Unmet)",
            ),
            (
                "COVERS 1:;This COVERS 1: a;COVERS N: a;COVERS all;| Criterion | COVERS |",
                "Unreadable(Covers)",
            ),
            (
                "I am BLOCKED by this;Blocked: which?;> **BLOCKED:** which?;- `BLOCKED`: may not log in;Done. `BLOCKED: which?`",
                "Unreadable(Blocked)",
            ),
            (
                "Covers 3 cases;It has the SAME result;Adds the state `BLOCKED`;IS_BLOCKED is set;It leaves nothing unmet",
                "Prose",
            ),
        ] {
            for line in lines.split(';') {
                let found = format!("{:?}", super::lines(line)[0].1).replace('"', "");
                if found != expected {
                    wrong += &format!("{line}\n    is read as: {found}\n");
                }
            }
        }
        assert!(wrong.is_empty(), "\n{wrong}");
    }

    #[test]
    fn a_line_may_say_several_things_and_a_program_says_none() {
        let said = |message| {
            format!(
                "{:?}",
                Vec::from_iter(lines(message).into_iter().map(|(_, line)| line))
            )
            .replace('"', "")
        };
        assert_eq!(
            said("COVERS 1: a, COVERS 2: b — UNMET 3: no"),
            "[OfCriteria(Covers, [1], a), OfCriteria(Covers, [2], b), OfCriteria(Unmet, [3], no)]"
        );
        assert_eq!(
            said("COVERS 1: a (BLOCKED: which?"),
            "[OfCriteria(Covers, [1], a), Blocked(which?)]"
        );
        assert_eq!(
            said("```python\nBLOCKED: str = 'b'\n```\nBLOCKED: how?"),
            "[Prose, Prose, Prose, Blocked(how?)]"
        );
    }

    #[test]
    fn no_line_that_objects_is_ever_prose() {
        let words = &[
            "**", "`", "|", "- ", "❌", "2", ":", "[", "](", ")", "_", "#", "<b>",
        ];
        crate::property::check(
            (crate::property::soup(words), crate::property::soup(words)),
            |(before, after)| {
                let line = format!(
                    "{} UNMET 2: no {}",
                    before.replace(['\n', '\r', '>', '`'], ""),
                    after.replace(['\n', '\r'], "")
                );
                assert_ne!(read(&line), [Line::Prose], "{line}");
            },
        );
    }
}
