//! A task's `parts.yaml`: the parts that it is made in, and which criteria each of them meets.

use std::path::Path;

use serde::Deserialize;

use super::order::order;
use super::yaml::{self, At, Text, or_empty};
use crate::error::Result;
use crate::project::Task;
use crate::project::create::slug;
use crate::{files, text};

pub const PARTS_FILE: &str = "parts.yaml";
const MOST_PARTS: usize = 50;
/// The first line of a file that an agent has written.
const PROPOSED: &str = "# Proposed by the plan; `trellis approve` accepts it.\n";

#[derive(Debug, Clone, Default)]
pub struct Parts {
    /// Each comes after those that it needs.
    pub list: Vec<Part>,
    /// No person has accepted it yet.
    pub is_proposed: bool,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Part {
    pub slug: Text,
    pub title: Option<String>,
    /// The numbers of the task's criteria.
    #[serde(default, deserialize_with = "or_empty")]
    pub criteria: Vec<At<usize>>,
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
    /// The parts of `task`, which lists `criteria` criteria.
    pub fn read(task: &Task, criteria: usize) -> Result<Self> {
        let file = format!("{}/{PARTS_FILE}", task.path);
        let parts = Self::parse(
            &file,
            &super::read_yaml(&task.dir.join(PARTS_FILE))?.unwrap_or_default(),
            criteria,
        )?;
        match parts.list.first() {
            Some(first) if task.owners().len() > 1 => Err(first
                .slug
                .error("parts may be two levels deep")
                .remedy("list these one level up")),
            _ => Ok(parts),
        }
    }

    pub fn parse(file: &str, text: &str, criteria: usize) -> Result<Self> {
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
            if slug(&name.value) != name.value {
                return Err(name
                    .error(format!("`{}` is no slug", name.value))
                    .remedy(format!("write `{}`", slug(&name.value))));
            }
            if let Some(other) = list[..index].iter().find(|it| it.slug.value == name.value) {
                return Err(name
                    .error(format!(
                        "the part `{}` is already at {}",
                        name.value, other.slug.place
                    ))
                    .remedy("give this one another slug"));
            }
            if part.criteria.is_empty() && part.requirement.trim().is_empty() {
                return Err(name
                    .error(format!("the part `{}` asks for nothing", name.value))
                    .remedy("give it `criteria` or a `requirement`"));
            }
            for number in &part.criteria {
                let has_it =
                    |other: &&Part| other.criteria.iter().any(|it| it.value == number.value);
                let error = |problem| number.error(format!("criterion {} {problem}", number.value));
                if !(1..=criteria).contains(&number.value) {
                    return Err(error("does not exist".to_owned())
                        .remedy(format!("prd.md lists {criteria}, numbered from 1")));
                } else if let Some(other) = list[..index].iter().find(has_it) {
                    return Err(error(format!("is in the part `{}` too", other.slug.value))
                        .remedy("keep it in one, or in none if it needs both"));
                }
            }
        }
        let items = Vec::from_iter(
            list.iter()
                .map(|part| (part.slug.value.as_str(), part.needs.as_slice())),
        );
        Ok(Self {
            list: order("part", &items)?
                .into_iter()
                .map(|index| list[index].clone())
                .collect(),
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

#[cfg(test)]
mod tests {
    #[test]
    fn letter_case_makes_no_difference() {
        let text = "- {slug: api, needs: [STORE], requirement: x}\n- {slug: Store, requirement: x}";
        let parts = super::Parts::parse("", text, 0).unwrap();
        assert_eq!(parts.list[0].slug.value, "store");
    }

    #[test]
    fn a_mistake_names_its_line() {
        let many =
            String::from_iter((0..51).map(|it| format!("- {{slug: p{it}, requirement: x}}\n")));
        for (text, expected) in [
            (
                "- {slug: b, criteria: [2], needs: [a]}\n- {slug: a, criteria: [1]}",
                "a b",
            ),
            ("# none\n", ""),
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
                Vec::from_iter(parts.list.into_iter().map(|it| it.slug.value)).join(" ")
            };
            assert_eq!(
                super::Parts::parse("f", text, 2).map_or_else(|error| error.message, slugs),
                expected
            );
        }
    }
}
