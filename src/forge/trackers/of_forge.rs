//! The issues of the forge itself. Anyone may write one there, so a label counts only if a writer has set it.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Tracker;
use super::types::{Issue, IssueId, Milestone};
use crate::config::ForgeKind;
use crate::error::{Error, Result};
use crate::forge::api::{Api, encode};
use crate::forge::types::User;
use crate::forge::{access, comments};

/// A label and the update that it causes may be stamped in different seconds.
const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(1);

pub struct Issues<'a>(pub Api<'a>);

/// The aliases are GitLab's names.
#[derive(Deserialize)]
struct Answer {
    #[serde(alias = "iid")]
    number: u64,
    title: String,
    #[serde(alias = "description")]
    body: Option<String>,
    #[serde(alias = "web_url")]
    html_url: String,
    #[serde(default, alias = "author")]
    user: User,
    updated_at: Option<Timestamp>,
    #[serde(default)]
    labels: Vec<Label>,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Label {
    Name(String),
    Whole { name: String },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event {
    #[serde(alias = "action", alias = "type")]
    event: String,
    /// On Gitea, `1` if the label was added.
    body: String,
    label: Option<Label>,
    #[serde(alias = "user")]
    actor: User,
    created_at: Option<Timestamp>,
}

impl Label {
    fn is(&self, wanted: &str) -> bool {
        let (Self::Name(name) | Self::Whole { name }) = self;
        name.to_lowercase() == wanted.to_lowercase()
    }
}

impl From<Answer> for Issue {
    fn from(answer: Answer) -> Self {
        Self {
            id: IssueId::Number(answer.number),
            title: answer.title,
            body: answer.body,
            url: Some(answer.html_url),
            blocked_by: Vec::new(),
            origin: Some((answer.user, answer.updated_at)),
        }
    }
}

impl Issues<'_> {
    /// Each time that a label was added, oldest first.
    fn labellings(&self, id: &IssueId) -> Result<Vec<Event>> {
        let path = match self.0.kind {
            ForgeKind::GitLab => "resource_label_events?per_page=100",
            ForgeKind::Gitea => "timeline",
            _ => "events?per_page=100",
        };
        let mut events: Vec<Event> = self.0.list(&format!("/issues/{id}/{path}"))?;
        events.retain(|event| {
            matches!(
                (&*event.event, &*event.body),
                ("labeled" | "add", _) | ("label", "1")
            )
        });
        Ok(events)
    }
}

impl Tracker for Issues<'_> {
    fn issue(&self, id: &IssueId) -> Result<Issue> {
        #[derive(Deserialize)]
        struct Repository {
            #[serde(alias = "web_url")]
            html_url: String,
        }
        let answer = self.0.get_if_visible::<Answer>(&format!("/issues/{id}"))?;
        let answer = answer
            .filter(|issue| issue.pull_request.is_none())
            .ok_or_else(|| id.unknown())?;
        // A transferred issue leads into another repository, and its number would close an unrelated one here.
        let here = format!("{}/", self.0.get::<Repository>("")?.html_url.to_lowercase());
        if IssueId::Number(answer.number) != *id
            || !answer.html_url.to_lowercase().starts_with(&here)
        {
            let place = crate::text::one_line(&answer.html_url, 200);
            return Err(Error::input(format!("issue {id} has moved to {place}"))
                .remedy("run it from that repository"));
        }
        Ok(answer.into())
    }

    fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        let filter = match self.0.kind {
            ForgeKind::GitLab => "state=opened&per_page=100",
            ForgeKind::Gitea => "state=open&type=issues&limit=50",
            _ => "state=open&per_page=100",
        };
        let mut issues: Vec<Answer> = self
            .0
            .list(&format!("/issues?{filter}&labels={}", encode(label)))?;
        // Gitea ignores a label that does not exist, and lists every issue.
        issues.retain(|issue| {
            issue.pull_request.is_none() && issue.labels.iter().any(|own| own.is(label))
        });
        Ok(issues.into_iter().rev().map(Issue::from).collect())
    }

    fn doubt_about_label(&self, issue: &Issue, label: &str) -> Result<Option<String>> {
        let events = self.labellings(&issue.id)?;
        let (author, updated) = issue.origin.clone().unwrap_or_default();
        let Some(set) = events
            .iter()
            .rposition(|event| event.label.as_ref().is_some_and(|added| added.is(label)))
        else {
            return Ok(Some("the forge does not say who set its label".to_owned()));
        };
        let by = &events[set].actor;
        if !access::may_write(&self.0, by)? {
            return Ok(Some(format!(
                "{}, who set its label, is not known to have write access",
                by.login()
            )));
        }
        // Not every forge says when a text was edited, so any update since a writer last labelled it may have been one.
        for event in &events[set..] {
            let has_seen = updated
                .zip(event.created_at)
                .is_some_and(|(updated, at)| updated.duration_since(at) <= SAME_MOMENT);
            if has_seen && access::may_write(&self.0, &event.actor)? {
                return Ok(None);
            }
        }
        let doubt =
            "it may have been edited since it was labelled; read it, and set the label again";
        Ok((!access::may_write(&self.0, &author)?).then(|| doubt.to_owned()))
    }

    fn tell(&self, id: &IssueId, milestone: &Milestone) -> Result<Option<String>> {
        let thread = if self.0.kind == ForgeKind::GitLab {
            "notes"
        } else {
            "comments"
        };
        if let Some(body) = milestone.markdown() {
            let path = format!("/issues/{id}/{thread}");
            comments::say_once(&self.0, &path, &milestone.key, &body)?;
        }
        Ok(None)
    }
}
