//! What a change that is no task of ours says of itself: in a file, in its pull request's description, or in its commits.
//!
//! Its author wrote that text. So it gives criteria, claims and excuses, which are all tried or shown, and nothing else.

use std::path::Path;

use crate::error::{Error, Result};
use crate::files;
use crate::process::secrets;
use crate::project::criteria::{Criterion, Requirement};

/// The text of `--requirement`, or else the description of the pull request that CI is run for.
#[derive(Default)]
pub struct Stated {
    pub text: String,
    pub criteria: Vec<Criterion>,
}

impl Stated {
    pub fn read(file: Option<&Path>) -> Result<Self> {
        let Some(file) = file else {
            let text = secrets::redact(&description().unwrap_or_default());
            let requirement = Requirement::read(&text);
            // Most descriptions only tell a story, and one that cannot be read is no fault of the code.
            let listed = requirement
                .lists_criteria()
                .then(|| requirement.criteria("the description"));
            let criteria = listed.and_then(Result::ok).unwrap_or_default();
            return Ok(Self { text, criteria });
        };
        let name = file.display().to_string();
        let missing = || {
            Error::input(format!("--requirement: there is no file {name}"))
                .remedy("name a Markdown file that lists the criteria")
        };
        let text = secrets::redact(&files::read_text(file)?.ok_or_else(missing)?);
        let criteria = Requirement::read(&text).criteria(&name)?;
        Ok(Self { text, criteria })
    }
}

/// GitLab has it in a variable, and the Actions of GitHub and Gitea in their event's file.
fn description() -> Option<String> {
    std::env::var("CI_MERGE_REQUEST_DESCRIPTION")
        .ok()
        .or_else(|| {
            let event: serde_json::Value =
                files::read_cache(std::env::var_os("GITHUB_EVENT_PATH")?.as_ref())?;
            event["pull_request"]["body"].as_str().map(files::with_lf)
        })
}
