//! Linear. Its operations are in `manifests/graphql/linear.graphql`.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Tracker;
use super::types::{Issue, IssueId, Milestone, no_such_state};
use crate::config::LinearSettings;
use crate::error::{Error, Result};
use crate::forge::service::{MAX_PAGES, Nodes, Service};

pub struct Linear<'a> {
    pub service: Service<'a>,
    pub settings: LinearSettings,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Wish {
    id: String,
    identifier: String,
    title: String,
    description: Option<String>,
    url: String,
    state: State,
    inverse_relations: Nodes<Relation>,
    team: Option<Team>,
}

#[derive(Deserialize)]
struct State {
    r#type: String,
}

#[derive(Deserialize)]
struct Relation {
    r#type: String,
    issue: Related,
}

#[derive(Deserialize)]
struct Related {
    identifier: String,
    state: State,
}

#[derive(Deserialize)]
struct Team {
    states: Nodes<NamedState>,
}

#[derive(Deserialize)]
struct NamedState {
    id: String,
    name: String,
}

/// A personal key goes as it is, and an OAuth token as a bearer's.
pub fn authorization(token: &str) -> String {
    if token.starts_with("lin_api_") {
        token.to_owned()
    } else {
        format!("Bearer {token}")
    }
}

impl State {
    fn is_open(&self) -> bool {
        !matches!(&*self.r#type, "completed" | "canceled" | "duplicate")
    }
}

impl From<Wish> for Issue {
    fn from(wish: Wish) -> Self {
        let blockers = wish
            .inverse_relations
            .nodes
            .into_iter()
            .filter(|relation| relation.r#type == "blocks" && relation.issue.state.is_open());
        Self {
            id: IssueId::Key(wish.identifier),
            title: wish.title,
            body: wish.description,
            url: Some(wish.url),
            blocked_by: blockers
                .map(|relation| IssueId::Key(relation.issue.identifier))
                .collect(),
            origin: None,
        }
    }
}

impl Linear<'_> {
    fn try_ask<T: DeserializeOwned>(
        &self,
        operation: &str,
        variables: &Value,
    ) -> Result<Result<T, String>> {
        let document = crate::manifests::text("graphql/linear.graphql")?;
        self.service
            .graphql(&self.settings.api_url, document, operation, variables)
    }

    fn ask<T: DeserializeOwned>(&self, operation: &str, variables: &Value) -> Result<T> {
        self.try_ask(operation, variables)?
            .map_err(|words| Error::environment(format!("Linear: {words}")))
    }

    fn change(&self, operation: &str, variables: &Value) -> Result<()> {
        #[derive(Deserialize)]
        struct Data {
            done: Done,
        }
        #[derive(Deserialize)]
        struct Done {
            success: bool,
        }
        match self.ask::<Data>(operation, variables)?.done.success {
            true => Ok(()),
            false => Err(Error::environment(format!(
                "Linear did not carry out `{operation}`"
            ))),
        }
    }

    fn wish(&self, id: &IssueId) -> Result<Wish> {
        #[derive(Deserialize)]
        struct Data {
            issue: Wish,
        }
        match self.try_ask::<Data>("One", &json!({"id": id}))? {
            Ok(data) => Ok(data.issue),
            Err(words) if words.contains("not found") => Err(id.unknown()),
            Err(words) => Err(Error::environment(format!("Linear: {words}"))),
        }
    }

    fn has_comment(&self, id: &str) -> Result<bool> {
        #[derive(Deserialize)]
        struct Data {
            comments: Nodes<IgnoredAny>,
        }
        Ok(!self
            .ask::<Data>("Said", &json!({"id": id}))?
            .comments
            .nodes
            .is_empty())
    }
}

impl Tracker for Linear<'_> {
    fn issue(&self, id: &IssueId) -> Result<Issue> {
        self.wish(id).map(Issue::from)
    }

    fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        #[derive(Deserialize)]
        struct Data {
            issues: Page,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Page {
            nodes: Vec<Wish>,
            page_info: PageInfo,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct PageInfo {
            has_next_page: bool,
            end_cursor: Option<String>,
        }
        let (mut wishes, mut after) = (Vec::new(), None);
        for _ in 0..MAX_PAGES {
            let variables = json!({"team": self.settings.team, "label": label, "after": after});
            let page = self.ask::<Data>("Wanted", &variables)?.issues;
            wishes.extend(page.nodes);
            if !page.page_info.has_next_page {
                return Ok(wishes.into_iter().rev().map(Issue::from).collect());
            }
            after = page.page_info.end_cursor;
        }
        Err(Error::environment(format!(
            "Linear has more than {MAX_PAGES} pages of issues with that label"
        )))
    }

    fn tell(&self, id: &IssueId, milestone: &Milestone) -> Result<Option<String>> {
        let wish = self.wish(id)?;
        // The caller may choose a comment's id, so every clone and every retry gives this one the same.
        let digest = Sha256::digest(format!("{} {}", wish.id, milestone.key));
        let comment = uuid::Builder::from_random_bytes(std::array::from_fn(|at| digest[at]))
            .into_uuid()
            .to_string();
        if self.has_comment(&comment)? {
            return Ok(None);
        }
        if let Some(url) = &milestone.pull_request {
            self.change(
                "Link",
                &json!({"issue": wish.id, "url": url, "title": "Pull request"}),
            )?;
        }
        let mut left = None;
        if let Some(name) = milestone
            .state(&self.settings.states)
            .filter(|_| wish.state.is_open())
        {
            let mut states = wish.team.iter().flat_map(|team| &team.states.nodes);
            match states.find(|state| state.name.to_lowercase() == name.to_lowercase()) {
                Some(state) => {
                    self.change("Move", &json!({"issue": wish.id, "state": state.id}))?
                }
                None => left = Some(no_such_state(name)),
            }
        }
        if let Some(body) = milestone.markdown() {
            self.change(
                "Comment",
                &json!({"id": comment, "issue": wish.id, "body": body}),
            )?;
        }
        Ok(left)
    }
}
