//! One comment of ours on a pull request, which is edited as the verdict changes.

use serde_json::json;
use ureq::http::Method;

use super::access;
use super::api::Api;
use super::service::Refusal;
use super::types::{Comment, OWN_COMMENT};
use crate::error::Result;

/// Has the thread at `path` say `body` in our one comment with `key`. `edit` gives the method and path that change a
/// comment. Returns whether the token may do that.
pub fn keep_comment(
    api: &Api,
    path: &str,
    edit: impl Fn(u64) -> (Method, String),
    key: &str,
    body: &str,
) -> Result<bool> {
    let mark = format!("{OWN_COMMENT}{key} -->");
    let body = format!("{mark}\n{body}");
    let mut earlier: Vec<Comment> = api
        .list_if_visible(&format!("{path}?per_page=100"))?
        .unwrap_or_default();
    earlier.retain(|old| old.body.starts_with(&mark));
    earlier.sort_by_key(|old| std::cmp::Reverse(old.id));
    let request = json!({"body": body});
    for old in earlier {
        // Anyone can begin a comment with the mark, and could then edit what we had put into it.
        if old.user.is_bot() || access::may_write(api, &old.user)? {
            let (method, path) = edit(old.id);
            if old.body == body || is_allowed(api.try_send(method, &path, &request)?)? {
                return Ok(true);
            }
        }
    }
    is_allowed(api.post_once(path, &request)?)
}

fn is_allowed<T>(answer: Result<T, Refusal>) -> Result<bool> {
    match answer {
        Err(refusal) if refusal.is_out_of_sight() => Ok(false),
        answer => Ok(answer.map(|_| true)?),
    }
}
