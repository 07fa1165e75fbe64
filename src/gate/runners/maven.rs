//! Maven. Its tests are in the reports of Surefire and Failsafe, and a module that does not compile is in its output.

use super::command::Command;
use super::found::{Found, add_line};
use crate::gate::cases::CaseStatus;

#[derive(Default)]
pub struct Maven {
    is_used: bool,
    errors: String,
    found: Found,
}

impl Maven {
    pub fn prepare(command: &Command) -> Self {
        Self {
            // Under `--quiet` it may print nothing.
            is_used: ["mvn", "mvnw", "mvnd"]
                .iter()
                .any(|name| command.has_words(&[name])),
            ..Self::default()
        }
    }

    /// Whether it is worth a walk through the files to look for reports.
    pub fn is_used(&self) -> bool {
        self.is_used
    }

    pub fn read(&mut self, line: &str) {
        self.is_used |= line.ends_with(" T E S T S");
        let Some(error) = line.strip_prefix("[ERROR] ") else {
            return;
        };
        let module = error
            .strip_prefix("Failed to execute goal ")
            .and_then(|rest| rest.split_once(" on project "))
            .and_then(|(_, rest)| rest.split_once(": Compilation failure"));
        if let Some((module, _)) = module {
            let errors = std::mem::take(&mut self.errors);
            self.found.push(module, CaseStatus::NotLoaded, &errors);
        } else if error.starts_with("COMPILATION ERROR") {
            self.errors.clear();
        } else {
            add_line(&mut self.errors, error);
        }
    }

    pub fn finish(self) -> Found {
        self.found
    }
}

pub fn is_report(path: &str) -> bool {
    let folders = ["/surefire-reports/TEST-", "/failsafe-reports/TEST-"];
    path.ends_with(".xml") && folders.iter().any(|folder| path.contains(folder))
}
