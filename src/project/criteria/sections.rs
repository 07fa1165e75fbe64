//! Finds the criteria among a document's pieces: first the sections that promise some, and then the items of each.
//!
//! What an item is follows from the section's structure. Where its parts have names, as in `AC1` or `Scenario:`, each
//! name begins one. Otherwise it is each item of a list, row of a table, scenario or subheading. A section with only
//! prose has one for each paragraph, and is in doubt unless each of those is one sentence.
//!
//! A section is in doubt too if it has a sentence that no criterion took, or a criterion that seems to hold two.
//!
//! Spec tools mark their criteria in the text itself, so those count in any section.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gherkin::{Feature, GherkinEnv};

use super::pieces::{self, Form, Piece};
use super::words::{self, Promise, Step};

/// A scenario has come to its outcome within this many steps.
const MOST_STEPS: usize = 30;

/// The criteria of one document, in its order.
#[derive(Default)]
pub struct Found {
    pub criteria: Vec<Piece>,
    /// Where the first section begins whose criteria could not be told apart.
    pub unclear: Option<usize>,
}

struct Reader<'a> {
    source: &'a str,
    found: Found,
}

/// The criteria of `source`, and the pieces that it has.
pub fn read(source: &str) -> (Found, Vec<Piece>) {
    let pieces = without_removed(paragraphs(pieces::of(source)));
    let mut reader = Reader {
        source,
        found: Found::default(),
    };
    reader.found.criteria = scenarios(source, 0..source.len(), "");
    if reader.found.criteria.is_empty() {
        reader.read_sections(&pieces, Promise::Firm);
        // Spec-kit's stories have that shape too, and its criteria are the functional requirements.
        if reader.found.criteria.is_empty()
            && !pieces.iter().any(|piece| functional_name(piece).is_some())
        {
            reader.read_numbered_requirements(&pieces);
        }
        reader.read_marked(&pieces);
    }
    if reader.found.criteria.is_empty() && reader.found.unclear.is_none() {
        reader.read_sections(&pieces, Promise::Weak);
    }
    if reader.found.criteria.is_empty() {
        let blocks = pieces.iter().filter(|piece| piece.form == Form::Block);
        reader.found.criteria = blocks
            .flat_map(|block| fenced_scenarios(source, block))
            .collect();
    }
    let mut found = reader.found;
    if found.criteria.is_empty() {
        // In a form that we cannot read, such as HTML, a table's cell or another tool's markup.
        let is_mention = |at: &usize| {
            let piece = &pieces[*at];
            let written = &source[piece.range.clone()];
            let is_empty = piece.children.is_empty()
                && pieces[at + 1..].first().is_none_or(|next| {
                    level(piece).is_some() && (level(next).is_some() || words::is_blank(&next.text))
                });
            let is_title =
                level(piece) == Some(1) || (is_empty && words::promise(&piece.text).is_some());
            !is_title
                && words::mentions_criteria(if written.starts_with('<') {
                    written
                } else {
                    &piece.text
                })
        };
        found.unclear = found.unclear.or((0..pieces.len())
            .find(is_mention)
            .map(|at| pieces[at].range.start));
    }
    // Of two that overlap, the one that holds the other stays.
    found
        .criteria
        .sort_by_key(|piece| (piece.range.start, std::cmp::Reverse(piece.range.end)));
    found
        .criteria
        .dedup_by(|next, kept| next.range.start < kept.range.end);
    found.criteria.retain(|piece| !piece.text.is_empty());
    (found, pieces)
}

/// Joins each line to the one before it, unless either has a part of its own to play.
fn paragraphs(lines: Vec<Piece>) -> Vec<Piece> {
    let mut joined: Vec<Piece> = Vec::new();
    for line in lines {
        let is_title = |piece: &Piece| words::label(&piece.text).is_some();
        let begins_step = |last: &Piece| {
            words::step(&line.text).is_some()
                && !last.is_item()
                && !line.text.starts_with(char::is_lowercase)
        };
        match joined.last_mut() {
            Some(last)
                if line.form == (Form::Line { is_first: false })
                    && !is_title(last)
                    && !is_title(&line)
                    && !is_named(&line)
                    && !begins_step(last) =>
            {
                last.extend(&line)
            }
            _ => joined.push(line),
        }
    }
    joined
}

/// Leaves out what OpenSpec lists as removed.
fn without_removed(mut pieces: Vec<Piece>) -> Vec<Piece> {
    let mut removed = None;
    pieces.retain(|piece| {
        if let Some(level) = level(piece) {
            removed = removed
                .filter(|outer| *outer < level)
                .or(piece.text.starts_with("REMOVED ").then_some(level));
        }
        removed.is_none()
    });
    pieces
}

fn level(piece: &Piece) -> Option<usize> {
    match piece.form {
        Form::Heading(level) => Some(level),
        _ => None,
    }
}

/// What stands under the first of `pieces`: all up to the next heading that is not below it.
fn below(pieces: &[Piece]) -> &[Piece] {
    let own = level(&pieces[0]).unwrap_or(usize::MAX);
    let count = pieces[1..]
        .iter()
        .take_while(|piece| level(piece).is_none_or(|level| level > own))
        .count();
    &pieces[1..=count]
}

/// Whether it begins a criterion by its name, and not by being in a list.
fn is_named(piece: &Piece) -> bool {
    !piece.is_item() && (words::name(&piece.text).is_some() || words::is_scenario(&piece.text))
}

/// The name of a functional requirement, such as `FR-001`.
fn functional_name(piece: &Piece) -> Option<&str> {
    words::name(&piece.text).filter(|name| name.starts_with("FR-"))
}

/// `first` and all of `rest`, as one.
fn joined(first: &Piece, rest: &[Piece]) -> Piece {
    let mut whole = first.clone();
    rest.iter().for_each(|piece| whole.extend(piece));
    whole
}

/// What stands under a line that serves as a heading. Nothing marks its end, so the next aside does, or the next paragraph
/// that is no title of a group.
fn below_label(rest: &[Piece]) -> &[Piece] {
    let leads_in = |at: usize| {
        level(&rest[at]).is_none()
            && !rest[at].is_item()
            && rest
                .get(at + 1)
                .is_some_and(|next| next.is_item() || words::step(&next.text).is_some())
    };
    let belongs = |at: usize| {
        let piece = &rest[at];
        match piece.form {
            Form::Heading(_) => is_named(piece) && is_named(&rest[0]),
            Form::Line { .. }
                if words::label(&piece.text).is_some() || words::is_aside(&piece.text) =>
            {
                false
            }
            Form::Line { .. } => {
                at == 0
                    || is_named(piece)
                    || is_named(&rest[at - 1])
                    || words::step(&piece.text).is_some()
                    || (leads_in(at) && !piece.text.ends_with(['.', '。']))
            }
            Form::Item { .. } | Form::Block => true,
        }
    };
    &rest[..(0..rest.len()).take_while(|at| belongs(*at)).count()]
}

impl Reader<'_> {
    /// Reads each section whose heading or label makes this `promise`.
    fn read_sections(&mut self, pieces: &[Piece], promise: Promise) {
        let mut at = 0;
        while let Some(title) = pieces.get(at) {
            let first_line = title.text.lines().next().unwrap_or_default();
            let label = words::label(first_line).filter(|(made, _)| *made == promise);
            let rest = &pieces[at + 1..];
            let (section, length) = match (title.form, label) {
                // The document's own title may speak of criteria, as in "Show the acceptance criteria".
                (Form::Heading(level), _)
                    if words::promise(&title.text) == Some(promise)
                        && (at > 0 || level > 1 || title.text.split_whitespace().count() < 3) =>
                {
                    let section = below(&pieces[at..]);
                    (section.to_vec(), section.len())
                }
                (Form::Item { .. }, Some(_)) if !title.children.is_empty() => {
                    (title.children.clone(), 0)
                }
                (Form::Line { .. }, Some((_, ""))) => {
                    (below_label(rest).to_vec(), below_label(rest).len())
                }
                (Form::Line { .. }, Some((_, words))) => {
                    let is_one_of_many =
                        rest.first().is_some_and(Piece::is_item) && !words.ends_with([':', '：']);
                    let own = Piece {
                        form: if is_one_of_many {
                            Form::Item { is_numbered: false }
                        } else {
                            title.form
                        },
                        text: words.to_owned(),
                        ..title.clone()
                    };
                    let more = rest.iter().take_while(|piece| {
                        piece.is_item() || piece.form == Form::Line { is_first: false }
                    });
                    let section = Vec::from_iter([own].into_iter().chain(more.cloned()));
                    let length = section.len() - 1;
                    (section, length)
                }
                _ => (Vec::new(), 0),
            };
            let count = self.found.criteria.len();
            let mut is_clear = self.read_items(&section);
            if self.found.criteria.len() == count {
                // Some people keep their list in a fence, so that it stays as they have laid it out.
                let inside = section
                    .iter()
                    .filter_map(|block| inside_fence(self.source, block));
                let inside = paragraphs(
                    inside
                        .flat_map(|range| pieces::of_range(self.source, range))
                        .collect(),
                );
                if inside
                    .iter()
                    .any(|piece| piece.is_item() || is_named(piece))
                {
                    is_clear = self.read_items(&inside);
                }
            }
            let has_content = section
                .iter()
                .any(|piece| piece.form == Form::Block || !words::is_blank(&piece.text));
            let is_merged = |criterion: &Piece| {
                !is_named(criterion)
                    && criterion.children.is_empty()
                    && words::has_second_item(&criterion.text)
            };
            let is_left_open = |block: &Piece| {
                block.form == Form::Block
                    && self.source[block.range.clone()].matches("```").count() == 1
            };
            is_clear &= !self.found.criteria[count..].iter().any(is_merged)
                && !section.iter().any(is_left_open);
            if !is_clear || (has_content && self.found.criteria.len() == count) {
                self.found.unclear.get_or_insert(title.range.start);
            }
            at += 1 + length;
        }
    }

    /// Takes the criteria of one section. Returns false if some are prose that may hold several.
    fn read_items(&mut self, mut section: &[Piece]) -> bool {
        let mut is_clear = true;
        let is_flat = section.iter().all(|piece| level(piece).is_none());
        let has_more_than_prose = section
            .iter()
            .any(|piece| piece.is_item() || is_named(piece));
        while let Some(first) = section.first() {
            let is_boundary = |piece: &Piece| is_named(piece) || level(piece).is_some();
            let mut body = &section[usize::from(is_boundary(first))..];
            body = &body[..body.iter().take_while(|piece| !is_boundary(piece)).count()];
            if is_named(first) && level(first).is_some() {
                body = below(section);
            }
            section = &section[usize::from(is_boundary(first)) + body.len()..];
            if level(first).is_some() && !is_named(first) && words::is_aside(&first.text) {
                continue;
            }
            let (items, has_left_out) = self.listed(body);
            let has_own_words = body.first().is_some_and(|prose| {
                !prose.is_item()
                    && prose.text.ends_with(['.', '。'])
                    && words::step(&prose.text).is_none()
            });
            let has_subsections = section.first().is_some_and(|next| {
                level(next) > level(first) || (is_named(next) && level(next).is_none())
            });
            let is_one_scenario = matches!(&items[..], [only] if words::step(&only.text) == Some(Step::Given) || !only.is_item());
            if is_named(first)
                || (level(first).is_some()
                    && !has_subsections
                    && (items.is_empty() || is_one_scenario || has_own_words))
            {
                self.found.criteria.push(joined(first, body));
            } else if items.is_empty() && is_flat && !has_more_than_prose {
                let prose = body.iter().filter(|piece| {
                    !words::is_blank(&piece.text) && !piece.text.ends_with([':', '：'])
                });
                is_clear &= prose
                    .clone()
                    .all(|paragraph| is_one_sentence(&paragraph.text));
                self.found.criteria.extend(prose.cloned());
            } else {
                is_clear &= !has_left_out;
                self.found.criteria.extend(items);
            }
        }
        is_clear
    }

    /// The items and scenarios among `pieces`, and whether a sentence after the first of them is left out.
    fn listed(&self, pieces: &[Piece]) -> (Vec<Piece>, bool) {
        let mut items: Vec<Piece> = Vec::new();
        let mut stems = Vec::new();
        let (mut is_open, mut is_aside, mut has_left_out, mut stem) = (false, false, false, "");
        for (at, piece) in pieces.iter().enumerate() {
            let step = words::step(&piece.text);
            let later = pieces[at..]
                .iter()
                .take_while(|next| words::step(&next.text).is_some());
            let leads_to_outcome = later
                .take(MOST_STEPS)
                .any(|next| words::has_outcome(&next.text));
            let is_data = |last: &Piece| {
                self.source[piece.range.clone()].starts_with('|')
                    && last
                        .text
                        .lines()
                        .next()
                        .is_some_and(|line| line.ends_with(':'))
            };
            // "When the name is empty, it is refused" is a sentence, and no scenario.
            let is_scenario = step.is_some() && leads_to_outcome;
            match items.last_mut().filter(|_| is_open) {
                _ if is_aside && piece.is_item() => continue,
                Some(last) if goes_on(last, piece, step, leads_to_outcome) || is_data(last) => {
                    last.extend(piece)
                }
                _ if piece.is_item() || is_scenario => {
                    stems.resize(items.len(), "");
                    stems.push(stem);
                    items.push(piece.clone());
                }
                _ => {
                    is_aside = words::is_aside(&piece.text);
                    has_left_out |=
                        !items.is_empty() && !is_aside && piece.text.ends_with(['.', '。']);
                    stem = if words::is_stem(&piece.text) {
                        &piece.text
                    } else {
                        ""
                    };
                    items.extend(self.in_fence(piece));
                    is_open = false;
                    continue;
                }
            }
            is_open = true;
        }
        for (item, stem) in items
            .iter_mut()
            .zip(stems)
            .filter(|(item, stem)| !stem.is_empty() && !item.text.is_empty())
        {
            item.text.insert_str(0, &format!("{stem} "));
        }
        items.retain(|item| !words::is_blank(&item.text) || item.text.contains(char::is_numeric));
        (items, has_left_out)
    }

    /// The scenarios of a fenced block. One that begins with a step has no titles, and so is no Gherkin.
    fn in_fence(&self, block: &Piece) -> Vec<Piece> {
        match inside_fence(self.source, block) {
            Some(inside) if words::step(self.source[inside.clone()].trim_start()).is_some() => {
                let (steps, _) = self.listed(&paragraphs(pieces::of_range(self.source, inside)));
                steps
                    .into_iter()
                    .map(|scenario| Piece {
                        form: Form::Block,
                        ..scenario
                    })
                    .collect()
            }
            _ => fenced_scenarios(self.source, block),
        }
    }

    /// Kiro's form, in whatever language: numbered requirements, each with a story and then a heading over a numbered list.
    fn read_numbered_requirements(&mut self, pieces: &[Piece]) {
        let mut lists: Vec<(&String, &[Piece])> = Vec::new();
        for (at, requirement) in pieces
            .iter()
            .enumerate()
            .filter(|(_, piece)| level(piece).is_some() && piece.text.contains(char::is_numeric))
        {
            let body = below(&pieces[at..]);
            let count = body
                .iter()
                .rev()
                .take_while(|piece| piece.form == Form::Item { is_numbered: true })
                .count();
            if let ([_story, .., title], list @ [_, ..]) = body.split_at(body.len() - count)
                && level(title).is_none_or(|level| Some(level - 1) == self::level(requirement))
            {
                lists.push((&title.text, list));
            }
        }
        let mut counts = BTreeMap::<&String, usize>::new();
        lists
            .iter()
            .for_each(|(title, _)| *counts.entry(title).or_default() += 1);
        for (title, list) in &lists {
            if counts[title] > 1 || list.iter().any(|item| words::is_ears(&item.text)) {
                self.found.criteria.extend(self.listed(list).0);
            }
        }
    }

    /// What spec-kit, Kiro and OpenSpec mark as a criterion wherever it stands.
    fn read_marked(&mut self, pieces: &[Piece]) {
        // Beside a section of criteria, a list of FR-1, FR-2 and so on only sums those up. Spec-kit's own have three digits.
        let (mut names, has_no_section) = (BTreeSet::new(), self.found.criteria.is_empty());
        for (at, piece) in pieces.iter().enumerate() {
            // A later mention of the same name only refers to it.
            let is_functional = functional_name(piece).is_some_and(|name| {
                (has_no_section || name.len() >= "FR-001".len()) && names.insert(name)
            });
            if level(piece).is_some()
                && (is_functional
                    || words::is_scenario(&piece.text) && piece.text.contains([':', '：']))
            {
                self.found
                    .criteria
                    .push(joined(piece, below(&pieces[at..])));
            } else if is_functional
                || (piece.is_item() && words::is_ears(&piece.text) && piece.text.contains("SHALL"))
            {
                self.found.criteria.push(piece.clone());
            }
        }
    }
}

/// Whether `piece`, which begins with `step`, is more of the item `last`.
fn goes_on(last: &Piece, piece: &Piece, step: Option<Step>, leads_to_outcome: bool) -> bool {
    let is_nested = piece.is_item() && piece.column > last.column + 1;
    let is_next_step = match (words::step(&last.text), step) {
        (Some(Step::Given | Step::When), Some(Step::Then | Step::And)) => true,
        (Some(Step::Given), Some(Step::When)) => {
            leads_to_outcome && (!words::has_outcome(&last.text) || !last.is_item())
        }
        _ => false,
    };
    is_nested || is_next_step
}

fn is_one_sentence(text: &str) -> bool {
    let words = Vec::from_iter(text.split_inclusive(char::is_whitespace));
    let breaks = |pair: &[&str]| {
        pair[1].starts_with(char::is_uppercase)
            && (pair[0].ends_with('\n') || pair[0].trim_end().ends_with(['.', '!', '?']))
    };
    !words.windows(2).any(breaks)
        && !text
            .trim_end_matches(['。', '；', ';'])
            .contains(['。', '；', ';'])
}

/// What is between the fences of `block`, if it has those.
fn inside_fence(source: &str, block: &Piece) -> Option<Range<usize>> {
    let written = source[block.range.clone()].trim_end();
    let (_, inside) = written
        .split_once('\n')
        .filter(|_| block.form == Form::Block && written.starts_with(['`', '~']))?;
    let start = block.range.start + written.len() - inside.len();
    Some(start..start + inside.trim_end_matches(['`', '~']).len())
}

/// The scenarios in a fenced block. It need not name its feature.
fn fenced_scenarios(source: &str, block: &Piece) -> Vec<Piece> {
    let Some(inside) = inside_fence(source, block) else {
        return Vec::new();
    };
    let mut readings = ["", "Feature:\n"]
        .into_iter()
        .map(|opening| scenarios(source, inside.clone(), opening));
    readings.find(|found| !found.is_empty()).unwrap_or_default()
}

/// The scenarios of `range`, if `opening` and that are a feature in Gherkin.
fn scenarios(source: &str, range: Range<usize>, opening: &str) -> Vec<Piece> {
    let text = format!("{opening}{}", &source[range.clone()]);
    // It may follow a title, where the parser would not look for it.
    let language = text.lines().find_map(|line| {
        line.replace(' ', "")
            .strip_prefix("#language:")
            .map(str::to_owned)
    });
    let feature = GherkinEnv::new(language.as_deref().unwrap_or("en").trim())
        .ok()
        .and_then(|language| Feature::parse(&text, language).ok());
    let Some(feature) = feature else {
        return Vec::new();
    };
    let place = |at: usize| {
        source.floor_char_boundary((range.start + at.saturating_sub(opening.len())).min(range.end))
    };
    let all = feature
        .scenarios
        .iter()
        .chain(feature.rules.iter().flat_map(|rule| &rule.scenarios));
    let piece = |scenario: &gherkin::Scenario| {
        let title =
            (!scenario.name.is_empty()).then(|| format!("{}: {}", scenario.keyword, scenario.name));
        let steps = scenario
            .steps
            .iter()
            .map(|step| format!("{} {}", step.keyword.trim(), step.value));
        Piece {
            form: Form::Block,
            range: place(scenario.span.start)..place(scenario.span.end),
            text: Vec::from_iter(title.into_iter().chain(steps)).join("\n"),
            column: 0,
            children: Vec::new(),
        }
    };
    all.filter(|scenario| !scenario.steps.is_empty() || !scenario.name.is_empty())
        .map(piece)
        .collect()
}
