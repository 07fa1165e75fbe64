//! Our comments on a forge. Each begins with a hidden key, so that a retry finds it and does not post it again.

use serde_json::json;

use super::api::Api;
use super::types::{Comment, OWN_COMMENT};
use crate::error::Result;

/// `path` is that of the thread's comments.
pub fn say_once(api: &Api, path: &str, key: &str, body: &str) -> Result<()> {
    let mark = format!("{OWN_COMMENT}{key} -->");
    let earlier: Vec<Comment> = api.list(&format!("{path}?per_page=100"))?;
    if earlier.iter().any(|old| old.body.starts_with(&mark)) {
        return Ok(());
    }
    api.post_once(path, &json!({"body": format!("{mark}\n{body}")}))
}
