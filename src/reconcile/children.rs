//! The children that a task's manifest asks for, as the files that each of them is to have.

use std::collections::BTreeMap;

use crate::config::{Config, Part, Parts};
use crate::error::Result;
use crate::project::criteria::Criterion;
use crate::project::documents::{DOCUMENTS, Documents};
use crate::project::{Kinship, Task};
use crate::{files, text};

const MANIFESTS: [&str; 6] = ["implement", "check", "debug", "test", "finish", "spec"];

/// A part or an attempt as it should be, whether or not it has been made.
#[derive(Debug, Clone)]
pub struct Wanted {
    pub kinship: Kinship,
    /// The part's slug, or the attempt's agent.
    pub slug: String,
    pub title: String,
    pub needs: Vec<String>,
    /// By their names in its directory.
    pub files: BTreeMap<String, String>,
    /// It changes with what is asked of the child, and with nothing else.
    pub digest: String,
}

/// A task with parts does not race. Each of its parts does.
pub fn wanted(
    task: &Task,
    config: &Config,
    documents: &Documents,
    criteria: &[Criterion],
    parts: &Parts,
) -> Result<Vec<Wanted>> {
    if parts.list.is_empty() && config.race.is_empty() {
        return Ok(Vec::new());
    }
    let mut files = BTreeMap::new();
    for name in MANIFESTS.map(|role| format!("{role}.jsonl")) {
        files.extend(files::read_text(&task.dir.join(&name))?.map(|text| (name, text)));
    }
    if parts.list.is_empty() {
        for name in DOCUMENTS {
            files.extend(
                documents
                    .get(name)
                    .map(|text| (name.to_owned(), text.to_owned())),
            );
        }
        let attempt = |agent: &crate::config::Text| Wanted {
            kinship: Kinship::Attempt,
            slug: agent.value.clone(),
            title: task.title().to_owned(),
            needs: Vec::new(),
            files: files.clone(),
            digest: documents.generation(),
        };
        return Ok(config.race.iter().map(attempt).collect());
    }
    let part = |part: &Part| {
        let numbers = part.numbers.iter();
        let own = Vec::from_iter(numbers.filter_map(|number| criteria.get(number - 1)));
        let mut prd = format!("# {}\n\n{}\n", part.title(), part.requirement.trim());
        if !own.is_empty() {
            prd += "\n## Acceptance criteria\n\n";
            for criterion in &own {
                prd += &format!("- {}\n", as_markdown(&criterion.text));
            }
        }
        let mut files = files.clone();
        files.insert("prd.md".to_owned(), prd);
        let keys = own.iter().map(|criterion| &*criterion.key);
        Wanted {
            kinship: Kinship::Part,
            slug: part.slug.value.clone(),
            title: part.title(),
            needs: part.needs.iter().map(|need| need.value.clone()).collect(),
            digest: text::digest(part.requirement.split_whitespace().chain(keys)),
            files,
        }
    };
    Ok(parts.list.iter().map(part).collect())
}

/// A criterion's text as Markdown that reads back as the same. Its code is between backticks already.
fn as_markdown(text: &str) -> String {
    let mut markdown = String::new();
    let has_code = text.matches('`').count().is_multiple_of(2);
    let mut is_code = false;
    for c in text.chars() {
        is_code ^= has_code && c == '`';
        if !is_code && ("\\*_<[&#~".contains(c) || (c == '`' && !has_code)) {
            markdown.push('\\');
        }
        markdown.push(c);
    }
    markdown
}
