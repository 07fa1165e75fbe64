//! Jira Cloud, through version 3 of its REST API.

use base64::Engine;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Tracker;
use super::jira_text::{self, Node};
use super::types::{Issue, IssueId, Milestone, no_such_state};
use crate::config::JiraSettings;
use crate::error::{Error, Result};
use crate::forge::api::encode;
use crate::forge::http::Body;
use crate::forge::service::{Answer, MAX_PAGES, Service, if_visible};

const FIELDS: [&str; 4] = ["summary", "description", "status", "issuelinks"];

pub struct Jira<'a> {
    pub service: Service<'a>,
    pub settings: JiraSettings,
}

#[derive(Deserialize)]
struct Ticket {
    key: String,
    fields: Fields,
}

#[derive(Deserialize)]
struct Fields {
    #[serde(default)]
    summary: String,
    description: Option<Node>,
    status: Status,
    #[serde(default)]
    issuelinks: Vec<Link>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    name: String,
    status_category: Category,
}

#[derive(Deserialize)]
struct Category {
    key: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Link {
    r#type: Named,
    inward_issue: Option<Ticket>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

pub fn authorization(email: &str, token: &str) -> String {
    format!(
        "Basic {}",
        base64::prelude::BASE64_STANDARD.encode(format!("{email}:{token}"))
    )
}

/// `text` as a string of JQL.
fn literal(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl Ticket {
    fn is_open(&self) -> bool {
        self.fields.status.status_category.key != "done"
    }
}

impl Jira<'_> {
    fn address(&self, path: &str) -> String {
        let JiraSettings { url, api_url, .. } = &self.settings;
        format!("{}/rest/api/3{path}", api_url.as_ref().unwrap_or(url))
    }

    fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.service.get(&self.address(path))??.read()
    }

    fn try_post(&self, path: &str, body: &Value) -> Answer {
        self.service
            .post_once(&self.address(path), &Body::json(body))
    }

    fn post<T: DeserializeOwned>(&self, path: &str, body: &Value) -> Result<T> {
        self.try_post(path, body)??.read()
    }

    fn ticket(&self, id: &IssueId) -> Result<Ticket> {
        let key = encode(&id.to_string());
        let url = self.address(&format!("/issue/{key}?fields={}", FIELDS.join(",")));
        let reply = if_visible(self.service.get(&url)?)?;
        reply.ok_or_else(|| id.unknown())?.read()
    }

    fn as_issue(&self, Ticket { key, fields }: Ticket) -> Issue {
        let blocks = fields
            .issuelinks
            .into_iter()
            .filter(|link| link.r#type.name == "Blocks");
        let blockers = blocks
            .filter_map(|link| link.inward_issue)
            .filter(Ticket::is_open);
        Issue {
            title: fields.summary,
            body: fields.description.map(|document| document.markdown()),
            url: Some(format!("{}/browse/{key}", self.settings.url)),
            blocked_by: blockers.map(|blocker| IssueId::Key(blocker.key)).collect(),
            id: IssueId::Key(key),
            origin: None,
        }
    }

    fn has_comment(&self, issue: &str, mark: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Page {
            total: usize,
            comments: Vec<Comment>,
        }
        #[derive(Deserialize)]
        struct Comment {
            body: Node,
        }
        let mut seen = 0;
        for _ in 0..MAX_PAGES {
            let page: Page = self.get(&format!("{issue}/comment?startAt={seen}&maxResults=100"))?;
            if page
                .comments
                .iter()
                .any(|comment| comment.body.markdown().contains(mark))
            {
                return Ok(true);
            }
            seen += page.comments.len();
            if seen >= page.total || page.comments.is_empty() {
                break;
            }
        }
        Ok(false)
    }

    /// Whether its workflow has let it go there from where it is.
    fn move_to(&self, issue: &str, name: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Offered {
            transitions: Vec<Transition>,
        }
        #[derive(Deserialize)]
        struct Transition {
            id: String,
            to: Named,
        }
        let path = format!("{issue}/transitions");
        let offered = self.get::<Offered>(&path)?.transitions;
        let Some(way) = offered
            .iter()
            .find(|way| way.to.name.to_lowercase() == name.to_lowercase())
        else {
            return Ok(false);
        };
        match self.try_post(&path, &json!({"transition": {"id": way.id}}))? {
            // A workflow may demand fields that only a person can fill in.
            Err(refusal) if refusal.status == 400 => Ok(false),
            answer => Ok(answer.map(|_| true)?),
        }
    }
}

impl Tracker for Jira<'_> {
    fn issue(&self, id: &IssueId) -> Result<Issue> {
        Ok(self.as_issue(self.ticket(id)?))
    }

    fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            issues: Vec<Ticket>,
            next_page_token: Option<String>,
        }
        let (project, label) = (literal(&self.settings.project), literal(label));
        let jql = format!(
            "project = {project} AND labels = {label} AND statusCategory != Done ORDER BY created ASC"
        );
        let mut search = json!({"jql": jql, "fields": FIELDS, "maxResults": 50});
        let mut issues = Vec::new();
        // A search with a wrong login finds nothing rather than fails, which would look as if all issues were withdrawn.
        self.get::<Value>(&format!("/project/{}", encode(&self.settings.project)))?;
        for _ in 0..MAX_PAGES {
            let page: Page = self.post("/search/jql", &search)?;
            issues.extend(page.issues.into_iter().map(|ticket| self.as_issue(ticket)));
            match page.next_page_token {
                Some(token) => search["nextPageToken"] = json!(token),
                None => return Ok(issues),
            }
        }
        Err(Error::environment(format!(
            "Jira has more than {MAX_PAGES} pages of issues with that label"
        )))
    }

    fn tell(&self, id: &IssueId, milestone: &Milestone) -> Result<Option<String>> {
        let ticket = self.ticket(id)?;
        let issue = &format!("/issue/{}", encode(&ticket.key));
        // Jira has no hidden text, so a comment ends with its key.
        let mark = format!("trellis: {}", milestone.key);
        if self.has_comment(issue, &mark)? {
            return Ok(None);
        }
        if let Some(url) = &milestone.pull_request {
            // A second link with the same global id replaces the first.
            let link = json!({"globalId": url, "object": {"url": url, "title": "Pull request"}});
            self.post::<Value>(&format!("{issue}/remotelink"), &link)?;
        }
        let mut left = None;
        if let Some(name) = milestone.state(&self.settings.states)
            && ticket.is_open()
            && ticket.fields.status.name.to_lowercase() != name.to_lowercase()
            && !self.move_to(issue, name)?
        {
            left = Some(no_such_state(name));
        }
        if let Some(body) = jira_text::comment(milestone, &mark) {
            self.post::<Value>(&format!("{issue}/comment"), &json!({"body": body}))?;
        }
        Ok(left)
    }
}
