//! The project's specs, and adding them to a task's manifests.

use std::path::PathBuf;

use serde_json::json;

use super::manifest::{Manifest, is_markdown};
use super::{Project, SPEC, Task, normalize};
use crate::error::{Error, Result};
use crate::files;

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
