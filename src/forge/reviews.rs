//! Reviews and comments on GitHub and Gitea.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::api::Api;
use super::comments::{Comment, asks_nothing, place, request_in, said_earlier};
use super::types::*;
use super::{access, hub};
use crate::error::Result;
use crate::text;

/// Gives the ids of the comments whose threads are resolved.
type Resolved<'a> = &'a dyn Fn() -> Result<BTreeSet<u64>>;

struct Reader<'a> {
    api: &'a Api<'a>,
    number: u64,
    is_new: IsNew<'a>,
    resolved: Resolved<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Review {
    id: u64,
    user: User,
    state: String,
    body: String,
    commit_id: String,
    dismissed: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct LineComment {
    id: u64,
    user: User,
    body: String,
    path: String,
    line: Option<u64>,
    diff_hunk: String,
    in_reply_to_id: Option<u64>,
    resolver: Option<User>,
}

impl Review {
    fn asks_for_changes(&self) -> bool {
        matches!(&*self.state, "CHANGES_REQUESTED" | "REQUEST_CHANGES")
    }

    fn approves(&self) -> bool {
        self.state == "APPROVED"
    }

    fn is_verdict(&self) -> bool {
        self.asks_for_changes() || self.approves() || self.state == "DISMISSED"
    }
}

pub fn read(
    api: &Api,
    number: u64,
    commit: &str,
    is_new: IsNew,
    resolved: Resolved,
) -> Result<Discussion> {
    let reader = Reader {
        api,
        number,
        is_new,
        resolved,
    };
    let reviews: Vec<Review> = api.list(&format!("/pulls/{number}/reviews"))?;
    let mut discussion = Discussion::default();
    let verdicts = reviews
        .iter()
        .enumerate()
        .filter(|(_, review)| review.is_verdict());
    let latest = BTreeMap::from_iter(verdicts.map(|(index, review)| (review.user.login(), index)));
    for (&login, &index) in &latest {
        let review = &reviews[index];
        if review.dismissed {
            continue;
        }
        if review.asks_for_changes() && access::is_trusted(api, &review.user)? {
            discussion.changes_requested_by.push(login.to_owned());
        }
        // A bot may ask for changes, and only a person can approve.
        if review.approves() && review.commit_id == commit && access::may_write(api, &review.user)?
        {
            discussion.approved_by.push(login.to_owned());
        }
    }
    for (index, review) in reviews.iter().enumerate() {
        // Whoever has approved since wants nothing more of what they said before.
        let verdict = latest.get(review.user.login());
        if !verdict.is_some_and(|&last| last > index && reviews[last].approves()) {
            reader.add_review(review, &mut discussion)?;
        }
    }
    reader.add_requests(&mut discussion)?;
    Ok(discussion)
}

impl Reader<'_> {
    /// A review that requests changes counts whole. Of one that only comments, which is all that the pull request's own
    /// author can give, the comments on lines count.
    fn add_review(&self, review: &Review, discussion: &mut Discussion) -> Result<()> {
        let id = format!("review-{}", review.id);
        let author = review.user.login().to_owned();
        let may_ask = review.asks_for_changes() || review.state.starts_with("COMMENT");
        if !may_ask || review.dismissed || !(self.is_new)(&id) {
            return Ok(());
        }
        if !access::is_trusted(self.api, &review.user)? {
            discussion.ignored.push((author, id));
            return Ok(());
        }
        let mut add = |place, body| {
            let (id, author) = (id.clone(), author.clone());
            discussion.comments.push(ReviewComment {
                id,
                author,
                place,
                body,
            });
        };
        if review.asks_for_changes() && !review.body.is_empty() {
            add(String::new(), review.body.clone());
        }
        let path = format!("/pulls/{}/reviews/{}/comments", self.number, review.id);
        for comment in self.api.list::<LineComment>(&path)? {
            if comment.resolver.is_some()
                || asks_nothing(&comment.body)
                || (self.resolved)()?.contains(&comment.id)
            {
                continue;
            }
            let lines = text::last_lines(&comment.diff_hunk, 400);
            let earlier = self.thread_before(&comment)?;
            let body = format!("{}{earlier}\n\n{lines}", comment.body);
            add(place(&comment.path, comment.line), body);
        }
        Ok(())
    }

    /// What was said before a reply, by those whose words count.
    fn thread_before(&self, reply: &LineComment) -> Result<String> {
        let mut thread = String::new();
        let Some(first) = reply.in_reply_to_id else {
            return Ok(thread);
        };
        for earlier in self
            .api
            .list::<LineComment>(&format!("/pulls/{}/comments?per_page=100", self.number))?
        {
            let is_in_thread = earlier.id == first || earlier.in_reply_to_id == Some(first);
            if is_in_thread && earlier.id < reply.id && access::is_trusted(self.api, &earlier.user)?
            {
                thread += &said_earlier(earlier.user.login(), &earlier.body);
            }
        }
        Ok(thread)
    }

    fn add_requests(&self, discussion: &mut Discussion) -> Result<()> {
        // A token may be one that cannot read issues.
        let comments = self
            .api
            .list_if_visible::<Comment>(&hub::comments_path(self.number))?;
        for comment in comments.unwrap_or_default() {
            let id = format!("comment-{}", comment.id);
            let Some(request) = request_in(&comment.body).filter(|_| (self.is_new)(&id)) else {
                continue;
            };
            let author = comment.user.login().to_owned();
            if access::is_trusted(self.api, &comment.user)? {
                discussion.comments.push(ReviewComment {
                    id,
                    author,
                    place: String::new(),
                    body: request.to_owned(),
                });
            } else {
                discussion.ignored.push((author, id));
            }
        }
        Ok(())
    }
}
