//! Says what a heading or a line announces, going by the words in `manifests/criteria.yaml`.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::{manifests, text};

#[derive(Default, Deserialize)]
struct Words {
    titles: Vec<String>,
    short_titles: Vec<String>,
    weak_titles: Vec<String>,
    qualifiers: Vec<String>,
    asides: Vec<String>,
    lead_ins: Vec<String>,
    blanks: Vec<String>,
    scenarios: Vec<String>,
    given: Vec<String>,
    when: Vec<String>,
    then: Vec<String>,
    and: Vec<String>,
}

static WORDS: LazyLock<Words> = LazyLock::new(|| {
    let text = manifests::text("criteria.yaml").unwrap_or_default();
    serde_saphyr::from_str(text).unwrap_or_default()
});

crate::text::patterns! {
    /// As in `AC1.`, `AC-2.1:` or `Criterion 3`.
    NAME = r"^\[?((?:[A-Z]{2,4}(?:-[A-Z]+)?|Criterion)[-. #]{0,2}\d+(?:[.-]\d+)*[a-z]?)\]?(?:$|\s*[:：.(（)–—-]|\s+[^a-z])";
    /// A second item inside what was read as one: after a tab, a number in the line, or a mark with no space.
    SECOND_ITEM = r"\t|\s2[.)]\s+[A-Z]|\n(?:[-*]|\d+\.)[A-Z]|<br";
    /// The form of EARS, in which Kiro writes.
    EARS = r"^(?:WHEN|IF|WHILE|WHERE|THE|GIVEN|FOR) ";
}

/// This much of a text says what it announces. A paragraph may be very long, and is asked about at each of its lines.
const READ_BYTES: usize = 400;
/// A heading with more characters than this only speaks of criteria.
const LONGEST_TITLE: usize = 80;

/// How firmly a heading or a label promises criteria.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Promise {
    Firm,
    Weak,
}

/// The kinds of step in a scenario.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    Given,
    When,
    Then,
    And,
}

/// `text` in lower case, from its first letter on. A title may have a number or a symbol before it, or Jira's `h2.`.
fn plain(text: &str) -> String {
    let text = text::head(text, READ_BYTES);
    let text = text
        .strip_prefix('h')
        .filter(|rest| rest.starts_with(char::is_numeric))
        .unwrap_or(text);
    let text = &text[super::pieces::mark_length(text)..];
    text.trim_start_matches(|c: char| !c.is_alphabetic())
        .to_lowercase()
        .replace('’', "'")
}

/// What follows the first of `words` with which `text` begins.
fn after<'a>(text: &'a str, words: &[String]) -> Option<&'a str> {
    words.iter().find_map(|word| {
        let rest = text.strip_prefix(word.as_str())?;
        // Chinese and Japanese have no spaces between words.
        let is_unspaced = word.ends_with(|c: char| ('\u{3040}'..='\u{9fff}').contains(&c));
        (is_unspaced
            || !rest
                .strip_prefix('-')
                .unwrap_or(rest)
                .starts_with(char::is_alphanumeric))
        .then_some(rest)
    })
}

/// What a heading with this `text` promises.
pub fn promise(text: &str) -> Option<Promise> {
    let text = plain(text);
    let stands_alone = |rest: &str| {
        !rest
            .trim_start()
            .starts_with(|c: char| c.is_alphanumeric() || c == '&')
    };
    let is_qualified =
        |rest: &str| stands_alone(rest) || after(rest.trim_start(), &WORDS.qualifiers).is_some();
    let anywhere = |titles: &[String]| {
        let found = titles
            .iter()
            .find_map(|title| text.split_once(title.as_str()));
        found
            .filter(|_| text.chars().count() <= LONGEST_TITLE)
            .map(|(_, rest)| is_qualified(rest))
    };
    let is_short_title = after(&text, &WORDS.short_titles)
        .is_some_and(|rest| stands_alone(rest) && name(&text.to_uppercase()).is_none());
    match anywhere(&WORDS.titles) {
        Some(true) => Some(Promise::Firm),
        _ if is_short_title => Some(Promise::Firm),
        Some(false) => Some(Promise::Weak),
        None => after(&text, &WORDS.weak_titles)
            .filter(|rest| is_qualified(rest))
            .map(|_| Promise::Weak),
    }
}

/// What a line promises that serves as a heading, and the words after its colon.
pub fn label(line: &str) -> Option<(Promise, &str)> {
    let colon = text::head(line, READ_BYTES).find([':', '：']);
    let (head, rest) = match colon {
        Some(at) => (&line[..at], line[at..].trim_start_matches([':', '：'])),
        None => (text::head(line, READ_BYTES), ""),
    };
    // A sentence may speak of the criteria too.
    let is_sentence =
        colon.is_none() && (head.ends_with(['.', '。']) || head.split_whitespace().count() > 5);
    let is_lead_in = rest.trim().is_empty() || head.split_whitespace().count() <= 3;
    promise(head)
        .filter(|_| !is_sentence && is_lead_in)
        .map(|promise| (promise, rest.trim()))
}

/// Whether `text` speaks of criteria anywhere.
pub fn mentions_criteria(text: &str) -> bool {
    let text = text.to_lowercase();
    WORDS.titles.iter().any(|title| text.contains(title))
}

/// Whether a heading or a line with this `text` begins something other than criteria.
pub fn is_aside(text: &str) -> bool {
    let head = plain(text.split([':', '：', '\n']).next().unwrap_or(text));
    let mut starts = [0]
        .into_iter()
        .chain(head.match_indices(' ').map(|(at, _)| at + 1));
    head.split_whitespace().count() <= 4
        && starts.any(|at| after(&head[at..], &WORDS.asides).is_some())
}

/// Whether `text` is the first half of each item that follows it, as "A guest may not:" is.
pub fn is_stem(text: &str) -> bool {
    let lower = text.to_lowercase();
    text.ends_with([':', '：']) && !WORDS.lead_ins.iter().any(|word| lower.contains(word))
}

/// Whether `text` seems to hold more than one item.
pub fn has_second_item(text: &str) -> bool {
    SECOND_ITEM.as_ref().is_some_and(|sign| sign.is_match(text))
}

/// The name with which `text` begins, such as `AC1` or `FR-001`.
pub fn name(text: &str) -> Option<&str> {
    Some(
        NAME.as_ref()?
            .captures(text::head(text, 60))?
            .get(1)?
            .as_str(),
    )
}

/// Whether `text` is the title of a scenario.
pub fn is_scenario(text: &str) -> bool {
    after(&plain(text), &WORDS.scenarios).is_some_and(|rest| {
        let numberless = rest.trim_start_matches(|c: char| c.is_ascii_digit() || " .#".contains(c));
        numberless.starts_with([':', '：']) || rest.trim_start().starts_with(char::is_numeric)
    })
}

/// The kind of step with which `text` begins.
pub fn step(text: &str) -> Option<Step> {
    let (text, words) = (text::head(text, 40).to_lowercase(), &*WORDS);
    let kinds = [
        (&words.given, Step::Given),
        (&words.when, Step::When),
        (&words.then, Step::Then),
        (&words.and, Step::And),
    ];
    kinds
        .into_iter()
        .find(|(words, _)| after(&text, words).is_some())
        .map(|(_, step)| step)
}

/// Whether `text` has come to its outcome.
pub fn has_outcome(text: &str) -> bool {
    let text = text::head(text, 10 * READ_BYTES);
    text.contains("SHALL")
        || text
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| step(word) == Some(Step::Then))
}

/// Whether `text` begins as a requirement in EARS does.
pub fn is_ears(text: &str) -> bool {
    EARS.as_ref().is_some_and(|form| form.is_match(text))
}

/// Whether `text` only says that there is nothing to say.
pub fn is_blank(text: &str) -> bool {
    let text = plain(text);
    text.is_empty()
        || WORDS
            .blanks
            .iter()
            .any(|blank| blank == text.trim_end_matches(['.', '。']))
}
