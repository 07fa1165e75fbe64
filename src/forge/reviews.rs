//! Reviews and comments on GitHub and Gitea.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::api::Api;
use super::types::*;
use super::{access, hub};
use crate::error::Result;
use crate::text;

pub struct Reader<'a> {
    pub api: &'a Api<'a>,
    pub number: u64,
    pub is_new: &'a dyn Fn(&str) -> bool,
    /// Gives the ids of the comments whose threads are resolved.
    pub resolved: &'a dyn Fn() -> BTreeSet<u64>,
}

fn asks_for_changes(review: &Value) -> bool {
    review["state"] == "CHANGES_REQUESTED" || review["state"] == "REQUEST_CHANGES"
}

fn is_verdict(review: &Value) -> bool {
    asks_for_changes(review) || review["state"] == "APPROVED" || review["state"] == "DISMISSED"
}

impl Reader<'_> {
    pub fn read(&self, commit: &str) -> Result<Discussion> {
        let reviews = self.api.list(&format!("/pulls/{}/reviews", self.number))?;
        let mut discussion = Discussion::default();
        let mut latest = BTreeMap::new();
        for (index, review) in reviews
            .iter()
            .enumerate()
            .filter(|(_, review)| is_verdict(review))
        {
            latest.insert(User::of(&review["user"]).login, index);
        }
        for (login, &index) in &latest {
            let review = &reviews[index];
            let user = User::of(&review["user"]);
            if review["dismissed"] == true {
                continue;
            }
            if asks_for_changes(review) && access::is_trusted(self.api, &user)? {
                discussion.changes_requested_by.push(login.clone());
            }
            // A bot may ask for changes, and only a person can approve.
            if review["state"] == "APPROVED"
                && review["commit_id"] == commit
                && access::may_write(self.api, &user)?
            {
                discussion.approved_by.push(login.clone());
            }
        }
        for (index, review) in reviews.iter().enumerate() {
            // Whoever has approved since wants nothing more of what they said before.
            let verdict = latest.get(&User::of(&review["user"]).login);
            if !verdict.is_some_and(|&last| last > index && reviews[last]["state"] == "APPROVED") {
                self.add_review(review, &mut discussion)?;
            }
        }
        self.add_requests(&mut discussion)?;
        Ok(discussion)
    }

    /// A review that requests changes counts whole. Of one that only comments, which is all that the pull request's own
    /// author can give, the comments on lines count.
    fn add_review(&self, review: &Value, discussion: &mut Discussion) -> Result<()> {
        let id = format!("review-{}", review["id"]);
        let user = User::of(&review["user"]);
        let may_ask = asks_for_changes(review) || string(&review["state"]).starts_with("COMMENT");
        if !may_ask || review["dismissed"] == true || !(self.is_new)(&id) {
            return Ok(());
        }
        if !access::is_trusted(self.api, &user)? {
            discussion.ignored.push((user.login, id));
            return Ok(());
        }
        let mut add = |place, body| {
            let (id, author) = (id.clone(), user.login.clone());
            discussion.comments.push(ReviewComment {
                id,
                author,
                place,
                body,
            });
        };
        let body = string(&review["body"]);
        if asks_for_changes(review) && !body.is_empty() {
            add(String::new(), body);
        }
        let comments = self.api.list(&format!(
            "/pulls/{}/reviews/{}/comments",
            self.number, review["id"]
        ))?;
        let resolved = if comments.is_empty() {
            BTreeSet::new()
        } else {
            (self.resolved)()
        };
        for comment in comments {
            let body = string(&comment["body"]);
            let is_resolved = !comment["resolver"].is_null()
                || comment["id"]
                    .as_u64()
                    .is_some_and(|id| resolved.contains(&id));
            if is_resolved || asks_nothing(&body) {
                continue;
            }
            let line = comment["line"]
                .as_u64()
                .map(|line| format!(":{line}"))
                .unwrap_or_default();
            let lines = text::tail(comment["diff_hunk"].as_str().unwrap_or_default(), 400);
            let place = format!(" on {}{line}", string(&comment["path"]));
            add(
                place,
                format!("{body}{}\n\n{lines}", self.thread_before(&comment)?),
            );
        }
        Ok(())
    }

    /// What was said before a reply, by those whose words count.
    fn thread_before(&self, reply: &Value) -> Result<String> {
        let first = &reply["in_reply_to_id"];
        let mut thread = String::new();
        if first.is_null() {
            return Ok(thread);
        }
        for earlier in self
            .api
            .list(&format!("/pulls/{}/comments?per_page=100", self.number))?
        {
            let is_in_thread = earlier["id"] == *first || earlier["in_reply_to_id"] == *first;
            let user = User::of(&earlier["user"]);
            if is_in_thread
                && earlier["id"].as_u64() < reply["id"].as_u64()
                && access::is_trusted(self.api, &user)?
            {
                thread += &format!(
                    "\n\nEarlier in this thread, {} wrote: {}",
                    user.login,
                    string(&earlier["body"])
                );
            }
        }
        Ok(thread)
    }

    fn add_requests(&self, discussion: &mut Discussion) -> Result<()> {
        let path = format!("/issues/{}/comments", self.number);
        // A token from before there were such requests may not read issues.
        if self.api.status_of(&path)? == 403 {
            return Ok(());
        }
        for comment in hub::whole_comments(self.api, Thread::PullRequest(self.number))? {
            let id = format!("comment-{}", comment["id"]);
            let body = string(&comment["body"]);
            let Some(request) = request_in(&body).filter(|_| (self.is_new)(&id)) else {
                continue;
            };
            let user = User::of(&comment["user"]);
            if access::is_trusted(self.api, &user)? {
                discussion.comments.push(ReviewComment {
                    id,
                    author: user.login,
                    place: String::new(),
                    body: request.to_owned(),
                });
            } else {
                discussion.ignored.push((user.login, id));
            }
        }
        Ok(())
    }
}
