//! A task's documents, and the generation that they add up to.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::criteria::{Criterion, Requirement, essence, literals};
use super::{Project, Task};
use crate::error::{Error, Result};
use crate::{files, manifests, text};

pub const DOCUMENTS: [&str; 4] = ["prd.md", "info.md", "design.md", "implement.md"];

/// The text of each file that says what to build.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Documents(BTreeMap<String, String>);

impl Documents {
    pub fn read(project: &Project, task: &Task) -> Result<Self> {
        let mut documents = BTreeMap::new();
        for name in DOCUMENTS.into_iter().chain(["implement.jsonl"]) {
            let path = task.dir.join(name);
            if path.is_symlink() && project.leads_outside(&path) {
                let error = Error::input(format!(
                    "{}/{name} is a link that leads out of the repository",
                    task.path
                ));
                return Err(error.remedy("put a copy of the file there"));
            }
            documents.extend(files::read_text(&path)?.map(|text| (name.to_owned(), text)));
        }
        Ok(Self(documents))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .map(String::as_str)
            .filter(|text| !text.trim().is_empty())
    }

    /// Whether `prd.md` holds more than the headings and comments of a new task.
    pub fn has_requirements(&self) -> bool {
        self.get("prd.md").is_some_and(says_something)
    }

    /// A digest in which ticked boxes, white space and the order of the criteria don't count.
    pub fn generation(&self) -> String {
        self.digest_with_prd(|prd| match Requirement::read(prd) {
            requirement if requirement.lists_criteria() => requirement.in_any_order(),
            _ => prd.to_owned(),
        })
    }

    /// A digest of all that the documents ask for beside the criteria.
    pub fn goal(&self) -> String {
        self.digest_with_prd(|prd| Requirement::read(prd).without_criteria())
    }

    /// The digest that they would have with that `edit` to `prd.md`.
    fn digest_with_prd(&self, edit: impl FnOnce(&str) -> String) -> String {
        let mut documents = self.clone();
        if let Some(prd) = documents.0.get_mut("prd.md") {
            *prd = edit(prd);
        }
        documents.digest()
    }

    /// A digest in which ticked boxes and white space don't count.
    pub fn digest(&self) -> String {
        let essences = self
            .0
            .iter()
            .map(|(name, text)| (name, essence(text)))
            .filter(|(_, text)| !text.is_empty());
        text::digest(essences.flat_map(|(name, text)| [name.clone(), text]))
    }

    /// The criteria of `prd.md`, or else of the task's own description.
    pub fn criteria(&self, task: &Task) -> Result<Vec<Criterion>> {
        let requirement = self
            .get("prd.md")
            .or(task.text("description"))
            .unwrap_or(task.title());
        let mut criteria =
            Requirement::read(requirement).criteria(&format!("{}/prd.md", task.path))?;
        for criterion in &mut criteria {
            criterion.text = crate::process::secrets::redact(&criterion.text);
            criterion.is_unchanged |=
                task.is_refactoring() && criterion.kind != super::criteria::Kind::FollowUp;
        }
        Ok(criteria)
    }

    /// The documents with secrets taken out, so that they may be stored.
    pub fn redacted(&self) -> Self {
        Self(
            self.0
                .iter()
                .map(|(name, text)| (name.clone(), crate::process::secrets::redact(text)))
                .collect(),
        )
    }

    /// What the latest follow-up asks, if that is all that has changed since `old`.
    pub fn request_since(&self, old: &Self) -> Option<String> {
        let prd = self.get("prd.md")?;
        let end = prd.rfind("\n## Follow-up ")?;
        let before = self.digest_with_prd(|prd| prd[..end].to_owned());
        let request = Requirement::read(prd).latest_follow_up().map(str::to_owned);
        request.filter(|_| before == old.digest())
    }

    /// What changed since `old`, as a unified diff.
    pub fn changes_since(&self, old: &Self) -> String {
        let mut changes = String::new();
        for name in BTreeSet::from_iter(self.0.keys().chain(old.0.keys())) {
            let [old, new] = [old, self].map(|all| all.get(name).unwrap_or_default());
            if essence(old) != essence(new) || !literals(old).eq(literals(new)) {
                changes += &text::unified_diff(name, old, new);
            }
        }
        changes
    }
}

pub fn says_something(document: &str) -> bool {
    document
        .lines()
        .map(str::trim)
        .any(|line| !line.is_empty() && !line.starts_with('#') && !line.starts_with("<!--"))
}

/// `document` without the comments that a new task's `prd.md` has as hints for its author.
pub fn without_placeholders(document: &str) -> String {
    let template = manifests::text("task/prd.md").unwrap_or_default();
    let mut text = document.to_owned();
    for hint in template.lines().filter(|line| line.starts_with("<!--")) {
        text = text.replace(&format!("{hint}\n"), "").replace(hint, "");
    }
    match text.trim_end().strip_suffix("\n## Acceptance criteria") {
        Some(rest) => rest.to_owned(),
        None => text,
    }
}

#[cfg(test)]
mod tests {
    use super::essence;
    use crate::property::check;

    #[test]
    fn ticks_and_white_space_make_no_generation_and_any_other_character_does() {
        check(
            (
                "[-*]|[0-9]{1,2}[.)]",
                "[a-z登 ]{0,9}",
                "[ \t\u{a0}]{1,3}",
                "[!-~登]",
            ),
            |(bullet, words, gap, more)| {
                let open = essence(&format!("# T\n{bullet} [ ] w{words}"));
                assert_eq!(
                    essence(&format!(
                        "#{gap}T\n\n{gap}{bullet}{gap}[X] w{}\n",
                        words.replace(' ', &gap)
                    )),
                    open
                );
                assert_ne!(essence(&format!("# T\n{bullet} [ ] w{words}{more}")), open);
            },
        );
    }
}
