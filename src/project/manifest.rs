//! Context manifests: `.jsonl` files whose rows name what a role should read. This reads them, and adds the project's
//! specs and other files to them.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::task::in_any_case;
use super::{Project, SPEC, Task, normalize};
use crate::error::{Error, Place, Result};
use crate::{files, text};

pub const MAX_ROWS: usize = 2000;
const FILES_PER_DIRECTORY: usize = 20;

#[derive(Debug, Clone)]
pub struct Row {
    pub place: Place,
    pub file: String,
    pub reason: String,
}

/// A task's `.jsonl` file, which lists the files that one role has to read.
#[derive(Debug, Default)]
pub struct Manifest {
    pub rows: Vec<Row>,
    /// Where the placeholder of a new task stands.
    example: Option<Place>,
}

/// A file that a row leads to.
#[derive(Debug, Clone)]
pub struct Source {
    pub path: PathBuf,
    pub reason: String,
}

impl Manifest {
    /// A manifest that is not there has no rows.
    pub fn read(project: &Project, path: &Path) -> Result<Self> {
        Self::parse(
            &project.show(path),
            &files::read_text(path)?.unwrap_or_default(),
        )
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut manifest = Self::default();
        // Appending to a file from PowerShell, or joining two, leaves a byte order mark in the middle.
        let lines = text
            .lines()
            .map(|line| line.trim_start_matches('\u{feff}').trim());
        for (line, number) in lines.zip(1..).filter(|(line, _)| !line.is_empty()) {
            let place = Place::new(name, number);
            let bad = |problem: &str| {
                Error::at(&place, problem).remedy(
                    r#"write one object a line: {"file": "path/from/root", "reason": "why"}"#,
                )
            };
            let row: serde_json::Map<String, Value> =
                serde_json::from_str(line).map_err(|error| {
                    bad(&format!(
                        "this row is not a JSON object: {}",
                        text::json_problem(&error)
                    ))
                })?;
            let field = |key: &str| in_any_case(&row, key)?.as_str();
            match field("file")
                .or_else(|| field("path"))
                .map(str::trim)
                .filter(|file| !file.is_empty())
            {
                None if row.contains_key("_example") => manifest.example = Some(place),
                None => return Err(bad("this row names no `file`")),
                Some(file) if file.contains(char::is_control) => {
                    return Err(bad(
                        "this path holds a control character; in JSON, use / or a doubled backslash",
                    ));
                }
                Some(_) if manifest.rows.len() == MAX_ROWS => {
                    return Err(
                        Error::at(&place, format!("a manifest may have {MAX_ROWS} rows"))
                            .remedy("name directories"),
                    );
                }
                Some(file) => {
                    let reason = field("reason").unwrap_or_default().trim().to_owned();
                    manifest.rows.push(Row {
                        place,
                        file: file.replace('\\', "/"),
                        reason,
                    });
                }
            }
        }
        Ok(manifest)
    }

    /// The files that the rows lead to. Rows that lead nowhere become warnings.
    pub fn sources(&self, project: &Project, warnings: &mut Vec<String>) -> Result<Vec<Source>> {
        if self.rows.is_empty()
            && let Some(place) = &self.example
        {
            warnings.push(format!(
                "{place}: only the `_example` row is here; add a row for each spec that applies"
            ));
        }
        let mut sources = Vec::new();
        for row in &self.rows {
            let Row { place, file, .. } = row;
            let paths = row.paths(project)?;
            if paths.is_empty() {
                let path = normalize(&project.root.join(file));
                let problem = if path.is_dir() {
                    "holds no .md file".to_owned()
                } else if let Some(other) =
                    files::in_other_case(&path).filter(|other| !project.leads_outside(other))
                {
                    format!("differs in letter case from `{}`", project.show(&other))
                } else {
                    "does not exist".to_owned()
                };
                warnings.push(format!(
                    "{place}: `{file}` {problem}; correct or remove the row"
                ));
            } else if paths.len() > FILES_PER_DIRECTORY {
                warnings.push(format!(
                    "{place}: `{file}` holds {} .md files; the first {FILES_PER_DIRECTORY} are used",
                    paths.len()
                ));
            }
            let paths = paths.into_iter().take(FILES_PER_DIRECTORY);
            sources.extend(paths.map(|path| Source {
                path,
                reason: row.reason.clone(),
            }));
        }
        Ok(sources)
    }
}

impl Row {
    pub fn paths(&self, project: &Project) -> Result<Vec<PathBuf>> {
        let inside = |path: PathBuf| {
            if project.leads_outside(&path) {
                let error = Error::at(
                    &self.place,
                    format!("`{}` leads out of the repository", self.file),
                );
                return Err(error.remedy("copy the file into the repository, or remove the row"));
            }
            Ok(path)
        };
        let mut path = inside(normalize(&project.root.join(&self.file)))?;
        if !path.exists() {
            let Some(moved) = project.in_archive(&path) else {
                return Ok(Vec::new());
            };
            path = inside(moved)?;
        }
        if !path.is_dir() {
            return Ok(Vec::from_iter(path.is_file().then_some(path)));
        }
        files::list(&path)
            .into_iter()
            .filter(|path| is_markdown(path))
            .map(inside)
            .collect()
    }
}

fn is_markdown(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("md"))
        && path.is_file()
}

impl Project {
    /// Adds a row for `file` to one of the task's manifests, unless it has one.
    pub fn add_context(&self, task: &Task, manifest: &str, file: &str, reason: &str) -> Result<()> {
        let target = normalize(&self.root.join(file.replace('\\', "/")));
        if self.leads_outside(&target) {
            return Err(
                Error::input(format!("`{file}` leads out of the repository"))
                    .remedy("copy it into the repository"),
            );
        }
        if !target.exists() {
            return Err(Error::input(format!("`{file}` does not exist"))
                .remedy("give a path from the project's root"));
        }
        let _lock = self.lock_bookkeeping()?;
        let path = task.dir.join(format!("{manifest}.jsonl"));
        let file = self.show(&target);
        let old = files::read_text(&path)?.unwrap_or_default();
        if Manifest::parse(&self.show(&path), &old)?
            .rows
            .iter()
            .any(|row| row.file.trim_end_matches('/') == file)
        {
            return Ok(());
        }
        let row = if target.is_dir() {
            json!({"file": format!("{file}/"), "type": "directory", "reason": reason})
        } else {
            json!({"file": file, "reason": reason})
        };
        files::rewrite(&path, format!("{}\n{row}\n", old.trim_end()).trim_start())
    }

    /// Gives the task the specs of the layers that its `dev_type` touches, as far as the project has those.
    pub fn add_default_context(&self, task: &Task) -> Result<()> {
        let layers: &[&str] = match task.text("dev_type").map(str::to_lowercase).as_deref() {
            None => return Ok(()),
            Some("backend" | "test") => &["backend"],
            Some("frontend") => &["frontend"],
            Some("fullstack") => &["backend", "frontend"],
            Some(_) => &[],
        };
        let package = task
            .text("package")
            .filter(|package| self.path("spec").join(package).is_dir());
        let root = package.map_or(SPEC.to_owned(), |package| format!("{SPEC}/{package}"));
        let specs = layers
            .iter()
            .map(|layer| (format!("{root}/{layer}"), format!("{layer} specs")));
        let all = specs.chain([(
            format!("{SPEC}/guides/index.md"),
            "thinking guides".to_owned(),
        )]);
        for (path, reason) in all.filter(|(path, _)| self.root.join(path).exists()) {
            for manifest in ["implement", "check", "debug"] {
                self.add_context(task, manifest, &path, &reason)?;
            }
        }
        Ok(())
    }

    /// Every Markdown file under `.trellis/spec`, by name.
    pub fn spec_files(&self) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.path("spec"))
            .into_iter()
            .flatten();
        let mut specs: Vec<PathBuf> = entries
            .map(|entry| entry.path().to_owned())
            .filter(|path| is_markdown(path))
            .collect();
        specs.sort();
        specs
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    use super::Manifest;
    use crate::property::{check, json};

    #[test]
    fn rows_come_back_with_their_lines_however_they_were_saved() {
        check(
            vec(
                ("[a-z登][a-z登 /.]{0,9}[a-z]", "\\PC*", "\n{0,2}\u{feff}? ?"),
                0..6,
            ),
            |rows| {
                let mut text = String::new();
                let mut expected = Vec::new();
                for (file, reason, before) in &rows {
                    text += &format!(
                        "{before}{}\n",
                        serde_json::json!({"File": file.replace('/', "\\"), "reason": reason})
                    );
                    expected.push((text.lines().count() as u64, file.as_str(), reason.trim()));
                }
                let read = Manifest::parse("m", &text).unwrap().rows;
                assert_eq!(
                    Vec::from_iter(read.iter().map(|row| (
                        row.place.line,
                        &*row.file,
                        &*row.reason
                    ))),
                    expected
                );
            },
        );
    }

    #[test]
    fn no_row_is_dropped_in_silence() {
        check(
            json(&["file", "path", "reason", "_example", ""]),
            |row| match Manifest::parse("m", &format!("\n{row}")) {
                Ok(manifest) => assert!(manifest.rows.len() == 1 || row.get("_example").is_some()),
                Err(error) => assert!(error.message.starts_with("m:2: ")),
            },
        );
    }
}
