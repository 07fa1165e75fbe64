//! Comments on pull requests and issues: what other people's ask for, and how ours are posted.
//!
//! Each comment of ours begins with a hidden key, so that a retry finds it and does not post it again. One that gives a
//! verdict is edited as the verdict changes.

use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use super::access;
use super::api::Api;
use super::service::if_visible;
use super::types::User;
use crate::error::Result;

/// How each comment of ours begins.
pub const OWN_COMMENT: &str = "<!-- trellis:";

/// A general comment, on a pull request or an issue.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Comment {
    pub id: u64,
    #[serde(alias = "author")]
    pub user: User,
    pub body: String,
}

/// What a general comment asks for, if it starts with `/trellis`.
pub fn request_in(comment: &str) -> Option<&str> {
    let rest = comment.trim_start().strip_prefix("/trellis")?;
    let request = rest.trim_start_matches([':', ',']);
    (request.starts_with(char::is_whitespace) && !request.trim().is_empty()).then(|| request.trim())
}

/// Whether a reply only thanks or agrees.
pub fn asks_nothing(reply: &str) -> bool {
    let polite = "thanks thank you thx ty lgtm ok okay great nice good looks to me done perfect cool agreed 1";
    let reply = reply.to_lowercase();
    let mut words = reply
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty());
    words.all(|word| polite.split(' ').any(|known| known == word))
}

/// Where a comment stands, as `ReviewComment::place` has it.
pub fn place(path: &str, line: Option<u64>) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    format!(" on {path}{line}")
}

/// What is added to a reply for each comment before it.
pub fn said_earlier(author: &str, words: &str) -> String {
    format!("\n\nEarlier in this thread, {author} wrote: {words}")
}

/// `path` is that of the thread's comments.
pub fn say_once(api: &Api, path: &str, key: &str, body: &str) -> Result<()> {
    let mark = format!("{OWN_COMMENT}{key} -->");
    let earlier: Vec<Comment> = api.list(&format!("{path}?per_page=100"))?;
    if earlier.iter().any(|old| old.body.starts_with(&mark)) {
        return Ok(());
    }
    Ok(api
        .post_once(path, &json!({"body": format!("{mark}\n{body}")}))?
        .map(drop)?)
}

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
            if old.body == body || if_visible(api.try_send(method, &path, &request)?)?.is_some() {
                return Ok(true);
            }
        }
    }
    Ok(if_visible(api.post_once(path, &request)?)?.is_some())
}
