//! The pull request that is verified: what it says, who has approved it, and where its comment goes.
//!
//! CI's own variables say which one it is. Where its forge is comes from those and from the base, and never from the
//! change, which could otherwise have the token sent elsewhere. A forge that does not answer changes no verdict for the
//! better, so that only warns.

use std::path::Path;

use base64::Engine;
use serde_json::Value;

use super::{Verification, comment};
use crate::change::Change;
use crate::config::{Config, ForgeKind};
use crate::error::{Cause, Error, Result};
use crate::files;
use crate::forge::trackers::{self, IssueId, TrackerKind};
use crate::forge::{self, Forge, Offer};
use crate::git::Git;
use crate::process::secrets;
use crate::project::criteria::{Criterion, Requirement};

/// So many of the issues that it closes are read.
const MOST_ISSUES: usize = 5;
const RETRIES: u32 = 2;

/// The pull request that is verified, as CI describes it and, with a token, as its forge does.
pub struct PullRequest<'a> {
    git: &'a Git,
    config: Config,
    number: u64,
    /// As CI was told when it started. A job that is run again is told the same, so the forge's own word goes first.
    description: String,
    /// `None` without a token that works.
    online: Option<(Box<dyn Forge + 'a>, Offer)>,
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub fn is_in_ci() -> bool {
    variable("CI").is_some_and(|value| !["0", "false"].contains(&value.as_str()))
}

/// What CI says: the number, the description, and the kind, the address and the repository of the forge.
fn told() -> (Option<u64>, Option<String>, ForgeKind, [Option<String>; 2]) {
    if let Some(description) = variable("CI_MERGE_REQUEST_DESCRIPTION")
        .or(variable("CI_MERGE_REQUEST_IID").map(|_| String::new()))
    {
        let number = variable("CI_MERGE_REQUEST_IID").and_then(|number| number.parse().ok());
        return (
            number,
            Some(description),
            ForgeKind::GitLab,
            ["CI_API_V4_URL", "CI_MERGE_REQUEST_PROJECT_PATH"].map(variable),
        );
    }
    let event: Value = variable("GITHUB_EVENT_PATH")
        .and_then(|path| files::read_cache(path.as_ref()))
        .unwrap_or_default();
    // A merge queue's branch ends in `pr-NUMBER-COMMIT`.
    let queued = || {
        event["merge_group"]["head_ref"]
            .as_str()?
            .rsplit_once("/pr-")?
            .1
            .split('-')
            .next()?
            .parse()
            .ok()
    };
    let is_gitea = ["GITEA_ACTIONS", "FORGEJO_ACTIONS"]
        .iter()
        .any(|name| variable(name).is_some());
    (
        event["pull_request"]["number"].as_u64().or_else(queued),
        event["pull_request"]["body"].as_str().map(str::to_owned),
        if is_gitea {
            ForgeKind::Gitea
        } else {
            ForgeKind::GitHub
        },
        ["GITHUB_API_URL", "GITHUB_REPOSITORY"].map(variable),
    )
}

impl<'a> PullRequest<'a> {
    /// The one that CI is run for. Elsewhere, if it `wants_comment`, that of the current branch. `config` is the base's.
    pub fn find(git: &'a Git, config: &Config, wants_comment: bool) -> Result<Option<Self>> {
        let (number, description, kind, [api_url, repository]) = told();
        let mut config = config.clone();
        config.limits.retries = config.limits.retries.min(RETRIES);
        if api_url.is_some() && config.forge.api_url.is_none() {
            let forge = &mut config.forge;
            (forge.kind, forge.api_url, forge.repository) =
                (forge.kind.or(Some(kind)), api_url, repository);
        }
        if wants_comment {
            refuse_stored_token(git)?;
        }
        let mut found = Self {
            git,
            config,
            number: number.unwrap_or_default(),
            description: description.clone().unwrap_or_default(),
            online: None,
        };
        if number.is_none() && (!wants_comment || is_in_ci()) {
            return Ok(description.map(|_| found));
        }
        match found.connect(number) {
            // A fork's pipeline has no token, and neither has a job that was given none.
            Err(error) if number.is_some() && error.cause != Cause::Interrupted => {
                git.control().note(format!(
                    "the forge is not asked about the pull request: {}",
                    error.message
                ));
            }
            connected => connected?,
        }
        Ok(Some(found))
    }

    fn connect(&mut self, number: Option<u64>) -> Result<()> {
        let git = self.git.with_remotes(&self.config);
        let remote = git.remotes().chosen()?.unwrap_or_default();
        let forge = forge::connect(&git, &remote, &self.config, self.git.control())?;
        let forge = forge.ok_or_else(|| {
            Error::input("the remote is on no known forge")
                .remedy("set `forge` in the base's .trellis/reconcile.yaml")
        })?;
        self.number = match number {
            Some(number) => number,
            None => {
                let open = git
                    .branches()
                    .current()?
                    .map(|branch| forge.find(&branch))
                    .transpose()?
                    .flatten();
                let missing = || {
                    Error::input("--comment: this branch has no open pull request")
                        .remedy("push it, and open one")
                };
                open.ok_or_else(missing)?.0.number
            }
        };
        let offer = forge.offer(self.number)?;
        self.description.clone_from(&offer.body);
        self.online = Some((forge, offer));
        Ok(())
    }

    fn or_warn<T: Default>(&self, what: &str, answer: Result<T>) -> Result<T> {
        match answer {
            Err(error) if error.cause != Cause::Interrupted => {
                self.git
                    .control()
                    .warn(format!("{what}: {}", error.message));
                Ok(T::default())
            }
            answer => answer,
        }
    }

    /// The text of the issue with this `number`, if that can be read.
    fn issue(&self, number: u64) -> Result<Option<String>> {
        let read = || {
            let git = self.git;
            let tracker = trackers::connect(TrackerKind::Forge, git, &self.config, git.control())?;
            let body = tracker.issue(&IssueId::Number(number))?.body;
            Ok(Some(files::with_lf(&body.unwrap_or_default())))
        };
        self.or_warn(
            &format!("the criteria of issue {number} are not read"),
            read(),
        )
    }

    /// Whether the pull request's head, merged into the base, is just what `change` holds.
    fn is_what(&self, offer: &Offer, change: &Change) -> Result<bool> {
        let (git, base) = (self.git, &change.point.commit);
        Ok(git.trees().has_commit(&offer.head)?
            && git.history().merge_tree(base, &offer.head)?.0 == change.tree)
    }

    /// Those with write access, other than its author, who have approved the commit that `change` comes from.
    pub fn approvers(&self, change: &Change) -> Result<Vec<String>> {
        let Some((forge, offer)) = &self.online else {
            return Ok(Vec::new());
        };
        if !self.is_what(offer, change)? {
            return Ok(Vec::new());
        }
        let discussion = self.or_warn(
            "the reviews are not read",
            forge.discussion(self.number, &offer.head, &|_| false),
        )?;
        Ok(discussion
            .approved_by
            .into_iter()
            .filter(|login| !login.eq_ignore_ascii_case(&offer.author))
            .collect())
    }

    /// Has its one comment say how `change` stands, unless it has another head by now.
    pub fn comment(&self, change: &Change, verification: &Verification) -> Result<()> {
        let Some((forge, _)) = &self.online else {
            return Ok(());
        };
        let post = || {
            let offer = forge.offer(self.number)?;
            let is_its_head = self.is_what(&offer, change)?
                || self.git.history().head()?.as_ref() == Some(&offer.head);
            let body =
                secrets::redact(&forge::defused(&comment::render(verification, &offer.head)));
            self.git.control().note(if !is_its_head {
                let head = offer.head.short();
                format!("no comment is left, since the pull request is now at {head}")
            } else if forge.keep_comment(self.number, "verify", &body)? {
                format!("commented on {}", offer.url)
            } else {
                "no comment is left, since the token may only read, as that of a fork may"
                    .to_owned()
            });
            Ok(())
        };
        self.or_warn("no comment is left", post())
    }
}

/// `actions/checkout` leaves its token in git's settings, where any gate could read it.
fn refuse_stored_token(git: &Git) -> Result<()> {
    let headers = git
        .query(&["config", "--get-regexp", r"^http\..*extraheader$"])?
        .unwrap_or_default();
    let decoded = headers
        .split_whitespace()
        .filter_map(|word| base64::prelude::BASE64_STANDARD.decode(word).ok());
    let mut texts = decoded
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .chain([headers.clone()]);
    if texts.any(|text| secrets::redact_values(&text) != text) {
        let remedy = "give actions/checkout `persist-credentials: false`, or use the action, which takes it out meanwhile";
        return Err(Error::input(
            "--comment: git's settings hold a token, which the change's code could read",
        )
        .remedy(remedy));
    }
    Ok(())
}

/// What a change that is no task of ours says of itself: in the file that `--requirement` names, or else in its pull
/// request and the issues that this closes.
///
/// Its author wrote that text. So it gives criteria, claims and excuses, which are all tried or shown, and nothing else.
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
        let text = secrets::redact(&files::with_lf(&pull_request.description));
        let (mut sources, mut unread) = (vec![text.clone()], Vec::new());
        let issues = forge::closed_issues(&pull_request.description);
        for number in issues.into_iter().take(MOST_ISSUES) {
            match pull_request.issue(number)? {
                Some(body) => sources.push(body),
                None => unread.push(number),
            }
        }
        let mut criteria: Vec<Criterion> = Vec::new();
        for source in sources {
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
