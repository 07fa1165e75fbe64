//! A developer's journal and its index, in the formats that the original's scripts read.

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::json;

use super::Project;
use super::create::today;
use crate::error::{Error, Result};
use crate::process::secrets;
use crate::{files, manifests, text};

const HISTORY_HEADER: &str =
    "| # | Date | Title | Commits | Branch |\n|---|------|-------|---------|--------|";

/// What the journal records of one session of work.
#[derive(Debug, Default, Serialize)]
pub struct Entry {
    pub title: String,
    pub summary: String,
    /// Free text for "Main Changes".
    pub content: String,
    pub changes: Vec<String>,
    /// Each one's id and subject.
    pub commits: Vec<(String, String)>,
    pub tests: Vec<String>,
    pub next_steps: Vec<String>,
    pub package: Option<String>,
    pub branch: Option<String>,
}

impl Project {
    /// The developer, for what cannot be done without one.
    pub fn named_developer(&self) -> Result<String> {
        self.developer().ok_or_else(|| {
            Error::input("there is no developer").remedy("run `trellis init -u NAME`")
        })
    }

    pub fn set_developer(&self, name: &str) -> Result<()> {
        files::write(
            &self.path(".developer"),
            format!(
                "name={name}\ninitialized_at={:.0}\n",
                jiff::Timestamp::now()
            ),
        )
    }

    pub fn workspace_dir(&self, developer: &str) -> Result<PathBuf> {
        if developer.is_empty()
            || developer.starts_with('.')
            || developer.contains(|c: char| c.is_control() || "/\\".contains(c))
        {
            return Err(
                Error::input(format!("`{developer}` cannot be a folder's name"))
                    .remedy("choose a developer name with no slash"),
            );
        }
        Ok(self.path("workspace").join(developer))
    }

    /// Appends `entry`, and returns its number and its file.
    pub fn add_to_journal(&self, entry: &Entry, max_lines: usize) -> Result<(u64, PathBuf)> {
        let developer = self.named_developer()?;
        let dir = self.workspace_dir(&developer)?;
        let _lock = self.lock_bookkeeping()?;
        // Entries that are added on two branches are then both kept by a merge.
        let attributes = self.path("workspace/.gitattributes");
        if !attributes.exists() {
            files::write(
                &attributes,
                "journal-*.md merge=union\nindex.md merge=union\n",
            )?;
        }
        let index = match files::read_text(&dir.join("index.md"))? {
            Some(index) => index,
            None => manifests::render("journal/index.md", &json!({"developer": developer}))?,
        };
        let mut part = journal_parts(&dir).first().copied().unwrap_or(1);
        let mut journal = files::read_text(&journal_file(&dir, part))?.unwrap_or_default();
        // The journal is written first, so after a crash it can be ahead of the index.
        let counted = highest_after(&index, "- **Total Sessions**:");
        let written = highest_after(&journal, "## Session ");
        let number = counted.max(written).saturating_add(1);

        let title = text::one_line(&entry.title, 300);
        let date = today().to_string();
        let values = json!({"entry": entry, "number": number, "title": title, "date": date});
        let added = text::printable(&secrets::redact(&manifests::render(
            "journal/entry.md",
            &values,
        )?));
        // Only the entry's own heading may count as a session.
        let added = added.replace("\n## Session ", "\n### Session ").replacen(
            "### Session ",
            "## Session ",
            1,
        );
        if journal.contains("## Session ")
            && journal.lines().count() + added.lines().count() > max_lines
        {
            part = part.saturating_add(1);
            journal = String::new();
        }
        if journal.is_empty() {
            journal = format!("# Journal - {developer} (Part {part})\n");
        }
        let file = journal_file(&dir, part);
        files::rewrite(&file, &format!("{}\n{added}", journal.trim_end()))?;

        let commits = Vec::from_iter(entry.commits.iter().map(|(id, _)| text::code_span(id)));
        let branch = entry.branch.as_deref().map(text::code_span);
        let cells = [
            number.to_string(),
            date.clone(),
            secrets::redact(&title)
                .replace('|', "\\|")
                .replace("<!--", "&lt;!--"),
            commits.join(", "),
            branch.unwrap_or_default(),
        ];
        let status = format!(
            "- **Active File**: `journal-{part}.md`\n- **Total Sessions**: {number}\n- **Last Active**: {date}"
        );
        let index = edit_region(&index, "current-status", |_| status);
        let index = edit_region(&index, "active-documents", |_| documents_table(&dir));
        let index = edit_region(&index, "session-history", |old| with_row(old, &cells));
        files::rewrite(&dir.join("index.md"), &index)?;
        Ok((number, file))
    }

    /// The developer's current journal file.
    pub fn active_journal(&self) -> Option<PathBuf> {
        let dir = self.workspace_dir(&self.developer()?).ok()?;
        Some(journal_file(&dir, *journal_parts(&dir).first()?))
    }
}

fn journal_file(dir: &Path, part: u64) -> PathBuf {
    dir.join(format!("journal-{part}.md"))
}

/// Newest first.
fn journal_parts(dir: &Path) -> Vec<u64> {
    let part = |path: &PathBuf| {
        files::name(path)
            .strip_prefix("journal-")?
            .strip_suffix(".md")?
            .parse()
            .ok()
    };
    let mut parts: Vec<u64> = files::list(dir).iter().filter_map(part).collect();
    parts.sort_unstable_by(|a, b| b.cmp(a));
    parts
}

/// The highest number that follows `start` on a line of `text`, or else 0.
fn highest_after(text: &str, start: &str) -> u64 {
    let rests = text.lines().filter_map(|line| line.strip_prefix(start));
    let digits = rests.filter_map(|rest| rest.trim().split(|c: char| !c.is_ascii_digit()).next());
    let numbers = digits.filter_map(|digits| digits.parse().ok());
    numbers.max().unwrap_or(0)
}

fn edit_region(index: &str, name: &str, edit: impl FnOnce(&str) -> String) -> String {
    text::edit_region(
        index,
        &format!("<!-- @@@auto:{name} -->"),
        &format!("<!-- @@@/auto:{name} -->"),
        edit,
    )
}

fn documents_table(dir: &Path) -> String {
    let mut table = "| File | Lines | Status |\n|------|-------|--------|".to_owned();
    for (index, part) in journal_parts(dir).into_iter().enumerate() {
        let bytes = std::fs::read(journal_file(dir, part)).unwrap_or_default();
        let lines = bytes.iter().filter(|byte| **byte == b'\n').count();
        let status = if index == 0 { "Active" } else { "Archived" };
        table += &format!("\n| `journal-{part}.md` | ~{lines} | {status} |");
    }
    table
}

/// `table` with a new top row, of as many columns as it has.
fn with_row(table: &str, cells: &[String]) -> String {
    let mut lines: Vec<&str> = table.lines().collect();
    if lines.len() < 2 {
        lines = HISTORY_HEADER.lines().collect();
    }
    let columns = cells.len() - usize::from(!lines[0].contains("Branch"));
    let filled = cells[..columns]
        .iter()
        .map(|cell| if cell.is_empty() { "-" } else { cell });
    let row = format!("| {} |", Vec::from_iter(filled).join(" | "));
    lines.insert(2, &row);
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::{Entry, Project};
    use crate::property::{check, soup};

    #[test]
    fn sessions_are_numbered_in_a_row_whatever_the_index_and_the_entries_hold() {
        let words = &[
            "<!-- @@@auto:current-status -->",
            "<!-- @@@/auto:current-status -->",
            "<!-- @@@auto:session-history -->",
            "<!-- @@@/auto:session-history -->",
            "\n- **Total Sessions**: 7\n",
            "\n## Session 99: x",
            "| Branch |",
            "|",
        ];
        check((soup(words), soup(words)), |(index, words)| {
            let folder = tempfile::tempdir().unwrap();
            let project = Project::at(folder.path());
            crate::files::write_log(&project.path(".developer"), "name=ana").unwrap();
            crate::files::write_log(
                &project.path("workspace/ana/index.md"),
                &index.replace('\0', ""),
            )
            .unwrap();
            let entry = Entry {
                title: words.clone(),
                summary: words,
                ..Entry::default()
            };
            let [first, second] = [(); 2].map(|()| project.add_to_journal(&entry, 2000).unwrap().0);
            assert_eq!(second, first + 1);
        });
    }
}
