//! Where a verified commit goes.

use super::layer::Layer;
use super::team::PullRequests;
use super::yaml::Text;
use crate::error::Result;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ForgeKind {
    GitHub,
    GitLab,
    /// Forgejo too.
    Gitea,
    /// Push, and open nothing.
    None,
}

#[derive(Debug, Clone)]
pub struct Delivery {
    pub push: bool,
    /// `None` is `origin`, or else the only remote.
    pub remote: Option<String>,
    /// What is `None` here is worked out from the remote's address.
    pub kind: Option<ForgeKind>,
    pub api_url: Option<String>,
    pub repository: Option<String>,
    pub token_env: Option<String>,
    /// Deliver a draft marked unverified when the ladder is spent.
    pub draft_when_exhausted: bool,
    /// Deliver a draft while its edits to protected files wait for approval.
    pub draft_when_protected: bool,
    /// Merge the base in whenever it has moved, and not only when it conflicts.
    pub always_updates: bool,
    pub pull_request: PullRequests,
}

impl Delivery {
    pub(super) fn of(layer: &Layer) -> Result<Self> {
        use ForgeKind::*;
        let kinds = [
            ("github", GitHub),
            ("gitlab", GitLab),
            ("gitea", Gitea),
            ("forgejo", Gitea),
            ("none", None),
        ];
        let address = |url: &Text| match url::Url::parse(url.value.trim()) {
            Ok(parsed)
                if ["http", "https"].contains(&parsed.scheme()) && parsed.username().is_empty() =>
            {
                url.path()
            }
            _ => Err(url
                .error("this is not the address of an API")
                .remedy("write it as https://HOST/api/v1, with no login")),
        };
        let on_exhausted =
            |choice: &Text| choice.choose("choice", &[("stall", false), ("draft", true)]);
        let on_protected =
            |choice: &Text| choice.choose("choice", &[("wait", false), ("draft", true)]);
        let update =
            |choice: &Text| choice.choose("choice", &[("on_conflict", false), ("always", true)]);
        Ok(Self {
            always_updates: layer.update.as_ref().map_or(Ok(false), update)?,
            pull_request: layer.pull_request.clone().unwrap_or_default(),
            draft_when_protected: layer
                .on_protected
                .as_ref()
                .map_or(Ok(false), on_protected)?,
            push: layer.push.unwrap_or(true),
            remote: layer.remote.clone(),
            kind: layer
                .forge
                .kind
                .as_ref()
                .map(|kind| kind.choose("forge", &kinds))
                .transpose()?,
            api_url: layer.forge.api_url.as_ref().map(address).transpose()?,
            repository: layer.forge.repository.clone(),
            token_env: layer.forge.token_env.clone(),
            draft_when_exhausted: layer
                .on_exhausted
                .as_ref()
                .map_or(Ok(false), on_exhausted)?,
        })
    }
}
