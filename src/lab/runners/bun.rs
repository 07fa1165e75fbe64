//! `bun test`, from its output.

use super::found::{Found, add_line};
use super::{Runner, Setting};
use crate::lab::cases::CaseStatus;
use crate::process::Job;

#[derive(Default)]
pub struct Bun {
    is_used: bool,
    /// The file whose tests are being run.
    file: Option<String>,
    /// What has been printed since the last result. It comes before the failure that it explains.
    message: String,
    found: Found,
}

impl Runner for Bun {
    fn prepare(&mut self, setting: &Setting, job: &mut Job) {
        self.is_used = setting.command.has_words(&["bun"]);
        // For an agent, it names only the tests that fail.
        for name in ["CLAUDECODE", "REPL_ID", "AGENT"]
            .iter()
            .filter(|_| self.is_used)
        {
            job.env.push(((*name).to_owned(), None));
        }
    }

    fn read(&mut self, line: &str) {
        self.is_used |= line.starts_with("bun test v");
        if !self.is_used {
            return;
        }
        // `--filter` puts the package and its script before each line.
        let line = line
            .split_once(" test: ")
            .filter(|halves| !halves.0.contains(' '))
            .map_or(line, |halves| halves.1);
        let line = line.trim_start_matches("::group::");
        let result = line.split_once(") ").and_then(|(word, name)| match word {
            "(pass" => Some((CaseStatus::Passed, name)),
            "(fail" => Some((CaseStatus::Failed, name)),
            "(skip" | "(todo" => Some((CaseStatus::Skipped, name)),
            _ => None,
        });
        if let Some(file) = line.strip_suffix(':').filter(|name| is_test_file(name)) {
            self.file = Some(file.to_owned());
            self.message.clear();
        } else if line.ends_with(" failed:")
            || line.ends_with(" skipped:")
            || line.ends_with(" todo:")
            || line.starts_with("Ran ")
        {
            // The summary lists some tests again.
            self.file = None;
        } else if let Some(file) = &self.file {
            if let Some((status, name)) = result {
                let name = name
                    .rsplit_once(" [")
                    .filter(|halves| halves.1.ends_with("s]"))
                    .map_or(name, |halves| halves.0);
                self.found.push(
                    &format!("{file}::{name}"),
                    status,
                    &std::mem::take(&mut self.message),
                );
            } else if self.message.contains("# Unhandled error between tests")
                && (line.starts_with("error: ") || line.contains("Error: "))
            {
                self.found.push(file, CaseStatus::NotLoaded, line);
                self.message.clear();
            } else {
                add_line(&mut self.message, line);
            }
        }
    }

    fn finish(self: Box<Self>, _: &[&str]) -> Found {
        self.found
    }
}

fn is_test_file(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or("", |halves| halves.0);
    [".test", "_test", ".spec", "_spec"]
        .iter()
        .any(|end| stem.ends_with(end))
}
