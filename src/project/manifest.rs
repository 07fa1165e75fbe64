//! Context manifests: `.jsonl` files whose rows name what a role should read.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Project, SPEC, Task, normalize};
use crate::error::{Error, Place, Result};
use crate::files;

pub const MAX_ROWS: usize = 2000;
const FILES_PER_DIRECTORY: usize = 20;

#[derive(Debug, Clone)]
pub struct Row {
    pub place: Place,
    pub file: String,
    pub reason: String,
}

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
        Self::parse(&project.show(path), &files::read_text(path)?.unwrap_or_default())
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let mut manifest = Self::default();
        // Appending to a file from PowerShell, or joining two, leaves a byte order mark in the middle.
        let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
        for (line, number) in lines.zip(1..).filter(|(line, _)| !line.is_empty()) {
            let place = Place::new(name, number);
            let bad = |problem: &str| {
                Error::at(&place, problem)
                    .remedy(r#"write one object a line: {"file": "path/from/root", "reason": "why"}"#)
            };
            let Ok(Value::Object(row)) = serde_json::from_str(line) else {
                return Err(bad("this row is not a JSON object"));
            };
            let field = |key: &str| row.iter().find(|(name, _)| name.eq_ignore_ascii_case(key))?.1.as_str();
            match field("file").or_else(|| field("path")).map(str::trim).filter(|file| !file.is_empty()) {
                None if row.contains_key("_example") => manifest.example = Some(place),
                None => return Err(bad("this row names no `file`")),
                Some(file) if file.contains(char::is_control) => {
                    return Err(bad("this path holds a control character; in JSON, use / or a doubled backslash"));
                }
                Some(_) if manifest.rows.len() == MAX_ROWS => {
                    return Err(
                        Error::at(&place, format!("a manifest may have {MAX_ROWS} rows")).remedy("name directories")
                    );
                }
                Some(file) => {
                    let reason = field("reason").unwrap_or_default().trim().to_owned();
                    manifest.rows.push(Row { place, file: file.replace('\\', "/"), reason });
                }
            }
        }
        Ok(manifest)
    }

    /// The files that the rows lead to. Rows that lead nowhere become warnings.
    pub fn sources(&self, project: &Project, warnings: &mut Vec<String>) -> Result<Vec<Source>> {
        if let Some(place) = self.example.as_ref().filter(|_| self.rows.is_empty()) {
            warnings.push(format!("{place}: only the `_example` row is here; add a row for each spec that applies"));
        }
        let mut sources = Vec::new();
        for row in &self.rows {
            let paths = row.paths(project)?;
            if paths.is_empty() {
                let is_dir = project.root.join(&row.file).is_dir();
                let problem = if is_dir { "holds no .md file" } else { "does not exist" };
                warnings.push(format!("{}: `{}` {problem}; correct or remove the row", row.place, row.file));
            } else if paths.len() > FILES_PER_DIRECTORY {
                let (place, count) = (&row.place, paths.len());
                warnings.push(format!(
                    "{place}: `{}` holds {count} .md files; the first {FILES_PER_DIRECTORY} are used",
                    row.file
                ));
            }
            let paths = paths.into_iter().take(FILES_PER_DIRECTORY);
            sources.extend(paths.map(|path| Source { path, reason: row.reason.clone() }));
        }
        Ok(sources)
    }
}

impl Row {
    pub fn paths(&self, project: &Project) -> Result<Vec<PathBuf>> {
        let inside = |path: PathBuf| {
            if project.leads_outside(&path) {
                let error = Error::at(&self.place, format!("`{}` leads out of the repository", self.file));
                return Err(error.remedy("copy the file into the repository, or remove the row"));
            }
            Ok(path)
        };
        let mut path = inside(normalize(&project.root.join(&self.file)))?;
        if !path.exists() {
            let Some(moved) = project.in_archive(&path) else { return Ok(Vec::new()) };
            path = inside(moved)?;
        }
        if !path.is_dir() {
            return Ok(Vec::from_iter(path.is_file().then_some(path)));
        }
        files::list(&path).into_iter().filter(|path| is_markdown(path)).map(inside).collect()
    }
}

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("md")) && path.is_file()
}

impl Project {
    /// Adds a row for `file` to one of the task's manifests, unless it has one.
    pub fn add_context(&self, task: &Task, manifest: &str, file: &str, reason: &str) -> Result<()> {
        let target = normalize(&self.root.join(file.replace('\\', "/")));
        if self.leads_outside(&target) {
            return Err(
                Error::input(format!("`{file}` leads out of the repository")).remedy("copy it into the repository")
            );
        }
        if !target.exists() {
            return Err(Error::input(format!("`{file}` does not exist")).remedy("give a path from the project's root"));
        }
        let _lock = self.lock_bookkeeping()?;
        let (path, file) = (task.dir.join(format!("{manifest}.jsonl")), self.show(&target));
        let old = files::read_text(&path)?.unwrap_or_default();
        if Manifest::parse(&self.show(&path), &old)?.rows.iter().any(|row| row.file.trim_end_matches('/') == file) {
            return Ok(());
        }
        let row = match target.is_dir() {
            true => json!({"file": format!("{file}/"), "type": "directory", "reason": reason}),
            false => json!({"file": file, "reason": reason}),
        };
        files::write(&path, format!("{}\n{row}\n", old.trim_end()).trim_start())
    }

    /// Gives the task the specs of the layers that its `dev_type` touches, as far as the project has those.
    pub fn add_default_context(&self, task: &Task) -> Result<()> {
        let layers: &[&str] = match task.text("dev_type") {
            None => return Ok(()),
            Some("backend" | "test") => &["backend"],
            Some("frontend") => &["frontend"],
            Some("fullstack") => &["backend", "frontend"],
            Some(_) => &[],
        };
        let package = task.text("package").filter(|package| self.path("spec").join(package).is_dir());
        let root = package.map_or(SPEC.to_owned(), |package| format!("{SPEC}/{package}"));
        let specs = layers.iter().map(|layer| (format!("{root}/{layer}"), format!("{layer} specs")));
        let all = specs.chain([(format!("{SPEC}/guides/index.md"), "thinking guides".to_owned())]);
        for (path, reason) in all.filter(|(path, _)| self.root.join(path).exists()) {
            ["implement", "check", "debug"]
                .iter()
                .try_for_each(|manifest| self.add_context(task, manifest, &path, &reason))?;
        }
        Ok(())
    }

    /// Every Markdown file under `.trellis/spec`, by name.
    pub fn spec_files(&self) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.path("spec")).into_iter().flatten();
        let mut specs: Vec<PathBuf> =
            entries.map(|entry| entry.path().to_owned()).filter(|path| is_markdown(path)).collect();
        specs.sort();
        specs
    }
    /// Whether `path`, with links followed, lies outside the repository's files.
    pub fn leads_outside(&self, path: &Path) -> bool {
        let real = path.canonicalize().unwrap_or_else(|_| normalize(path));
        real.strip_prefix(self.repository_top()).ok().is_none_or(|within| within.starts_with(".git"))
    }

    /// Where a path in a task's directory is now that the task has been archived.
    fn in_archive(&self, path: &Path) -> Option<PathBuf> {
        let within = path.strip_prefix(self.path("tasks")).ok()?;
        let months = files::list(&self.path("tasks/archive"));
        months.into_iter().rev().map(|month| month.join(within)).find(|path| path.exists())
    }
}
