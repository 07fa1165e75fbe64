//! A task's `parts.yaml`: the parts that it is made in, and which criteria each of them meets.
//!
//! A part names a criterion by some of its words, or by its number. A number only says which criterion is meant when it
//! is first used. From then on it has an *anchor*, and goes on meaning that criterion wherever that is moved.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::order::ordered;
use super::yaml::{self, Text, or_empty};
use crate::error::Result;
use crate::project::Task;
use crate::project::create::slug;
use crate::project::criteria::{Criterion, Kind};
use crate::{files, text};

pub const PARTS_FILE: &str = "parts.yaml";
const MOST_PARTS: usize = 50;
/// The first line of a file that an agent has written.
const PROPOSED: &str = "# Proposed by the plan; `trellis approve` accepts it.\n";

/// For each part's slug, what each entry of its `criteria` means. The criteria that are in no part are under "".
pub type Anchors = BTreeMap<String, Vec<Anchor>>;

/// An entry of a part's `criteria`, and the criterion that it means.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Anchor {
    written: String,
    key: String,
    text: String,
}

/// All of the file.
#[derive(Debug, Clone, Default)]
pub struct Parts {
    pub anchors: Anchors,
    /// Each comes after those that it needs.
    pub list: Vec<Part>,
    /// No person has accepted it yet.
    pub is_proposed: bool,
}

/// One entry of the file.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub slug: Text,
    pub title: Option<String>,
    /// Each is a number, or some words of a criterion.
    #[serde(default, deserialize_with = "or_empty")]
    criteria: Vec<Text>,
    /// The numbers that those criteria have now.
    #[serde(skip)]
    pub numbers: Vec<usize>,
    #[serde(default, deserialize_with = "or_empty")]
    pub needs: Vec<Text>,
    #[serde(default)]
    pub requirement: String,
}

impl Part {
    pub fn title(&self) -> String {
        text::one_line(self.title.as_ref().unwrap_or(&self.slug.value), 200)
    }
}

impl Parts {
    /// The parts of `task`, which has these `criteria`. `anchors` gives those of an earlier reading.
    pub fn read(
        task: &Task,
        criteria: &[Criterion],
        anchors: impl FnOnce() -> Anchors,
    ) -> Result<Self> {
        let Some(text) = super::read_yaml(&task.dir.join(PARTS_FILE))? else {
            return Ok(Self::default());
        };
        let file = format!("{}/{PARTS_FILE}", task.path);
        let parts = Self::parse(&file, &text, criteria, &anchors())?;
        match parts.list.first() {
            Some(first) if task.owners().len() > 1 => Err(first
                .slug
                .error("parts may be two levels deep")
                .remedy("list these one level up")),
            _ => Ok(parts),
        }
    }

    /// `file` is the name of `text` in messages.
    pub fn parse(
        file: &str,
        text: &str,
        criteria: &[Criterion],
        earlier: &Anchors,
    ) -> Result<Self> {
        let mut list: Vec<Part> = yaml::parse(file, text)?;
        for part in &mut list {
            let names = std::iter::once(&mut part.slug).chain(&mut part.needs);
            names.for_each(|name| name.value = name.value.to_lowercase());
        }
        if let Some(excess) = list.get(MOST_PARTS) {
            return Err(excess
                .slug
                .error(format!("there may be {MOST_PARTS} parts"))
                .remedy("join some, or make several tasks"));
        }
        for (index, part) in list.iter().enumerate() {
            let name = &part.slug;
            let (written, proper) = (&name.value, slug(&name.value));
            if proper != *written {
                let error = name.error(format!("`{written}` is no slug"));
                return Err(error.remedy(format!("write `{proper}`")));
            }
            if let Some(other) = list[..index].iter().find(|earlier| earlier.slug == *name) {
                let place = &other.slug.place;
                let error = name.error(format!("the part `{written}` is already at {place}"));
                return Err(error.remedy("give this one another slug"));
            }
            if part.criteria.is_empty() && part.requirement.trim().is_empty() {
                let error = name.error(format!("the part `{written}` asks for nothing"));
                return Err(error.remedy("give it `criteria` or a `requirement`"));
            }
        }
        let anchors = resolve(&mut list, criteria, earlier)?;
        let in_order = ordered("part", &list, |part| (&part.slug.value, &part.needs))?;
        Ok(Self {
            anchors,
            list: in_order.into_iter().cloned().collect(),
            is_proposed: !list.is_empty() && text.starts_with(PROPOSED.trim_end()),
        })
    }

    pub fn propose(task_dir: &Path, text: &str) -> Result<()> {
        files::write(&task_dir.join(PARTS_FILE), format!("{PROPOSED}{text}"))
    }

    /// Returns whether there was a proposal to accept.
    pub fn accept(task_dir: &Path) -> Result<bool> {
        let path = task_dir.join(PARTS_FILE);
        let text = files::read_text(&path)?.unwrap_or_default();
        let rest = text.strip_prefix(PROPOSED.trim_end());
        rest.map_or(Ok(false), |rest| {
            files::rewrite(&path, rest.trim_start_matches(['\r', '\n'])).map(|()| true)
        })
    }
}

/// Gives each of `parts` the numbers of its criteria, and returns the anchors for the next reading.
fn resolve(parts: &mut [Part], criteria: &[Criterion], earlier: &Anchors) -> Result<Anchors> {
    let (mut anchors, mut owners) = (Anchors::new(), BTreeMap::new());
    for part in parts {
        let slug = &part.slug.value;
        // Whoever edits a part's list goes by the criteria as they stand.
        let written = || part.criteria.iter().map(|entry| &entry.value);
        let known = earlier
            .get(slug)
            .filter(|known| known.iter().map(|anchor| &anchor.written).eq(written()));
        for (at, entry) in part.criteria.iter().enumerate() {
            let index = match known {
                Some(known) => follow(entry, &known[at], criteria, earlier)?,
                None => find(entry, criteria)?,
            };
            if let Some(other) = owners
                .insert(index, slug.clone())
                .filter(|other| other != slug)
            {
                let error = entry.error(format!(
                    "criterion {} is in the part `{other}` too",
                    index + 1
                ));
                return Err(error.remedy(match earlier.contains_key(&other) {
    true => "the numbers in `prd.md` may have moved since that part began; `trellis validate` lists them. Keep it in one part",
    false => "keep it in one, or in none if it needs both",
}));
            }
            let Criterion { key, text, .. } = criteria[index].clone();
            anchors.entry(slug.clone()).or_default().push(Anchor {
                written: entry.value.clone(),
                key,
                text,
            });
            part.numbers.push(index + 1);
        }
    }
    let rest = criteria
        .iter()
        .enumerate()
        .filter(|(index, _)| !owners.contains_key(index));
    let rest = rest.map(|(_, criterion)| Anchor {
        written: String::new(),
        key: criterion.key.clone(),
        text: String::new(),
    });
    anchors.insert(String::new(), rest.collect());
    Ok(anchors)
}

/// The place of the criterion that `entry` names.
fn find(entry: &Text, criteria: &[Criterion]) -> Result<usize> {
    let (number, words) = (entry.value.parse::<usize>(), entry.value.to_lowercase());
    let listed = criteria
        .iter()
        .enumerate()
        .filter(|(_, criterion)| criterion.kind != Kind::Whole);
    let is_meant = |(index, criterion): &(usize, &Criterion)| match number {
        Ok(number) => number == index + 1,
        Err(_) => criterion.text.to_lowercase().contains(&words),
    };
    match Vec::from_iter(listed.clone().filter(is_meant))[..] {
        [(index, _)] => Ok(index),
        [] if number.is_ok() => Err(entry
            .error(format!("criterion {words} does not exist"))
            .remedy(format!("prd.md lists {}, numbered from 1", listed.count()))),
        [] => Err(entry
            .error(format!("no criterion has the words `{}`", entry.value))
            .remedy("`trellis validate` lists the criteria")),
        _ => Err(entry
            .error(format!("several criteria have the words `{}`", entry.value))
            .remedy("give more of its words")),
    }
}

/// The place of the criterion that `entry` has meant. If that was edited, it is the most similar of those that are new.
fn follow(entry: &Text, anchor: &Anchor, criteria: &[Criterion], all: &Anchors) -> Result<usize> {
    if let Some(index) = criteria
        .iter()
        .position(|criterion| criterion.key == anchor.key)
    {
        return Ok(index);
    }
    let is_known = |key: &String| all.values().flatten().any(|other| other.key == *key);
    let is_free =
        |index: &usize| criteria[*index].kind == Kind::Listed && !is_known(&criteria[*index].key);
    let likeness = |index: &usize| strsim::sorensen_dice(&criteria[*index].text, &anchor.text);
    let likest = (0..criteria.len())
        .filter(is_free)
        .max_by(|one, other| likeness(one).total_cmp(&likeness(other)));
    let found = likest
        .filter(|index| likeness(index) >= 0.5)
        .or(find(entry, criteria).ok().filter(is_free));
    found.ok_or_else(|| {
        let error = entry.error(format!(
            "prd.md no longer has the criterion `{}`",
            text::one_line(&anchor.text, 80)
        ));
        error.remedy("take it out of this part, or name the one that takes its place")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::project::criteria::Requirement;

    fn criteria(items: &str) -> Vec<Criterion> {
        let items = String::from_iter(items.split(", ").map(|item| format!("- {item}\n")));
        Requirement::read(&format!("## Acceptance\n{items}"))
            .criteria("")
            .unwrap()
    }

    #[test]
    fn a_part_keeps_its_criteria_wherever_they_are_moved() {
        let text = "- {slug: a, criteria: [1]}\n- {slug: b, criteria: [it halves]}";
        let first = Parts::parse(
            "f",
            text,
            &criteria("It doubles, It halves, It doubles twice"),
            &Anchors::new(),
        )
        .unwrap();
        for (items, text, expected) in [
            ("It halves, It doubles", text, "[[2], [1]]"),
            ("Another, It halves, It doubles all", text, "[[3], [2]]"),
            ("Quite other words, It halves", text, "[[1], [2]]"),
            (
                "It halves, It doubles",
                "- {slug: a, criteria: [2]}\n- {slug: b, criteria: [1]}",
                "[[2], [1]]",
            ),
            (
                "It halves, It doubles twice",
                text,
                "f:1: prd.md no longer has the criterion `It doubles`",
            ),
        ] {
            let numbers = |parts: Parts| {
                format!(
                    "{:?}",
                    Vec::from_iter(parts.list.into_iter().map(|part| part.numbers))
                )
            };
            let parts = Parts::parse("f", text, &criteria(items), &first.anchors);
            assert_eq!(parts.map_or_else(|error| error.message, numbers), expected);
        }
    }

    #[test]
    fn letter_case_makes_no_difference() {
        let text = "- {slug: api, needs: [STORE], requirement: x}\n- {slug: Store, requirement: x}";
        let parts = Parts::parse("", text, &[], &Anchors::new()).unwrap();
        assert_eq!(parts.list[0].slug.value, "store");
    }

    #[test]
    fn a_mistake_names_its_line() {
        let many = String::from_iter(
            (0..51).map(|number| format!("- {{slug: p{number}, requirement: x}}\n")),
        );
        for (text, expected) in [
            (
                "- {slug: b, criteria: [2], needs: [a]}\n- {slug: a, criteria: [1]}",
                "a b",
            ),
            ("# none\n", ""),
            (
                "- {slug: a, criteria: [it is]}",
                "f:1: several criteria have the words `it is`",
            ),
            (
                "- {slug: a, criteria: [c]}",
                "f:1: no criterion has the words `c`",
            ),
            (
                "- {slug: a, criteria: [1]}\n- {slug: b, criteria: [1]}",
                "f:2: criterion 1 is in the part `a` too",
            ),
            (
                "- {slug: a, criteria: [3]}",
                "f:1: criterion 3 does not exist",
            ),
            (
                "- {slug: a, criteria: [0]}",
                "f:1: criterion 0 does not exist",
            ),
            (
                "- {slug: a, criteria: [1]}\n- {slug: a, criteria: [2]}",
                "f:2: the part `a` is already at f:1",
            ),
            (
                "- {slug: a, criteria: [1], needs: [c]}",
                "f:1: there is no part `c`",
            ),
            (
                "- {slug: a, criteria: [1], needs: [a]}",
                "f:1: parts form a cycle: a -> a",
            ),
            ("- {slug: ../a, criteria: [1]}", "f:1: `../a` is no slug"),
            ("- {slug: a}", "f:1: the part `a` asks for nothing"),
            (&many, "f:51: there may be 50 parts"),
        ] {
            let slugs = |parts: super::Parts| {
                Vec::from_iter(parts.list.into_iter().map(|part| part.slug.value)).join(" ")
            };
            assert_eq!(
                Parts::parse("f", text, &criteria("It is a, It is b"), &Anchors::new())
                    .map_or_else(|error| error.message, slugs),
                expected
            );
        }
    }
}
