//! What a change that is no task of ours says of itself: in a file, in its pull request and the issues that this closes,
//! or in its commits.
//!
//! Its author wrote that text. So it gives criteria, claims and excuses, which are all tried or shown, and nothing else.

use std::path::Path;

use super::pull_request::PullRequest;
use crate::error::{Error, Result};
use crate::files;
use crate::process::secrets;
use crate::project::criteria::{Criterion, Requirement};

/// The text of `--requirement`, or else the description of the pull request.
#[derive(Default)]
pub struct Stated {
    pub text: String,
    /// Those of the description come first, and then those of its issues.
    pub criteria: Vec<Criterion>,
    /// The numbers of the issues that could not be read.
    pub unread: Vec<u64>,
}

impl Stated {
    pub fn read(file: Option<&Path>, pull_request: Option<&PullRequest>) -> Result<Self> {
        let Some(file) = file else {
            return pull_request.map_or(Ok(Self::default()), Self::of_pull_request);
        };
        let name = file.display().to_string();
        let missing = || {
            Error::input(format!("--requirement: there is no file {name}"))
                .remedy("name a Markdown file that lists the criteria")
        };
        let text = secrets::redact(&files::read_text(file)?.ok_or_else(missing)?);
        let criteria = Requirement::read(&text).criteria(&name)?;
        Ok(Self {
            text,
            criteria,
            unread: Vec::new(),
        })
    }

    fn of_pull_request(pull_request: &PullRequest) -> Result<Self> {
        let text = secrets::redact(&pull_request.description());
        let mut criteria: Vec<Criterion> = Vec::new();
        let issues = pull_request.issues()?;
        let unread = issues
            .iter()
            .filter(|(_, body)| body.is_none())
            .map(|(number, _)| *number)
            .collect();
        for source in [text.clone()]
            .into_iter()
            .chain(issues.into_iter().filter_map(|(_, body)| body))
        {
            let requirement = Requirement::read(&secrets::redact(&source));
            // Most descriptions only tell a story, and one that cannot be read is no fault of the code.
            let listed = requirement
                .lists_criteria()
                .then(|| requirement.criteria("the description"));
            for criterion in listed.and_then(Result::ok).unwrap_or_default() {
                if criteria.iter().all(|known| known.key != criterion.key) {
                    criteria.push(criterion);
                }
            }
        }
        Ok(Self {
            text,
            criteria,
            unread,
        })
    }
}
