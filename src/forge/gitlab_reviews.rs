//! Approvals, requests for changes and threads on GitLab.

use jiff::Timestamp;
use serde::Deserialize;

use super::access;
use super::api::Api;
use super::comments::{OWN_COMMENT, asks_nothing, place, request_in, said_earlier};
use super::types::*;
use crate::error::Result;

#[derive(Deserialize)]
struct Thread {
    notes: Vec<Note>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Note {
    id: u64,
    author: User,
    body: String,
    system: bool,
    created_at: Option<Timestamp>,
    resolvable: bool,
    resolved: bool,
    position: Position,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Position {
    new_path: Option<String>,
    new_line: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Approvals {
    approved_by: Vec<Approval>,
}

#[derive(Deserialize)]
struct Approval {
    user: User,
    approved_at: Option<Timestamp>,
}

#[derive(Deserialize)]
struct Version {
    head_commit_sha: String,
    created_at: Timestamp,
}

#[derive(Deserialize)]
struct Reviewer {
    user: User,
    state: String,
}

pub fn read(api: &Api, number: u64, commit: &str, is_new: IsNew) -> Result<Discussion> {
    let request = format!("/merge_requests/{number}");
    let threads: Vec<Thread> = api.list(&format!("{request}/discussions?per_page=100"))?;
    let mut discussion = Discussion {
        approved_by: approvers(api, &request, commit, &threads)?,
        ..Discussion::default()
    };
    for thread in &threads {
        add_thread(api, &thread.notes, is_new, &mut discussion)?;
    }
    // Only the paid tiers hold a merge back for this.
    for Reviewer { user, state } in api
        .list_if_visible(&format!("{request}/reviewers"))?
        .unwrap_or_default()
    {
        if state == "requested_changes" && access::is_trusted(api, &user)? {
            discussion
                .changes_requested_by
                .push(user.login().to_owned());
        }
    }
    let objectors = &mut discussion.changes_requested_by;
    objectors.sort();
    objectors.dedup();
    // Whoever has approved since has no request left.
    objectors.retain(|login| !discussion.approved_by.contains(login));
    Ok(discussion)
}

/// An approval names no commit and may outlast a push, so it has to be newer than the version with `commit`.
fn approvers(api: &Api, request: &str, commit: &str, threads: &[Thread]) -> Result<Vec<String>> {
    let approvals: Approvals = api
        .get_if_visible(&format!("{request}/approvals"))?
        .unwrap_or_default();
    let mut approvers = Vec::new();
    for Approval { user, approved_at } in approvals.approved_by {
        let versions: Vec<Version> = api.list(&format!("{request}/versions"))?;
        let latest = versions.iter().max_by_key(|version| version.created_at);
        let pushed = latest.filter(|version| version.head_commit_sha == commit);
        // An older server has the time only in the note that it makes.
        let notes = threads.iter().flat_map(|thread| &thread.notes);
        let own = notes.filter(|note| {
            note.system && note.author.id == user.id && note.body == "approved this merge request"
        });
        let at = approved_at.or(own.filter_map(|note| note.created_at).max());
        if pushed.is_some_and(|version| at > Some(version.created_at))
            && access::may_write(api, &user)?
        {
            approvers.push(user.login().to_owned());
        }
    }
    Ok(approvers)
}

fn add_thread(api: &Api, notes: &[Note], is_new: IsNew, discussion: &mut Discussion) -> Result<()> {
    let mut earlier = String::new();
    for note in notes {
        let id = format!("note-{}", note.id);
        let author = note.author.login().to_owned();
        let is_open = note.resolvable && !note.resolved;
        let asks = is_open && !asks_nothing(&note.body) && !note.body.starts_with(OWN_COMMENT);
        let Some(request) = request_in(&note.body).or(asks.then_some(&note.body)) else {
            continue;
        };
        if !access::is_trusted(api, &note.author)? {
            discussion
                .ignored
                .extend(is_new(&id).then_some((author, id)));
            continue;
        }
        discussion
            .changes_requested_by
            .extend(is_open.then(|| author.clone()));
        let Position { new_path, new_line } = &note.position;
        let place = new_path.as_ref().map(|path| place(path, *new_line));
        if is_new(&id) {
            discussion.comments.push(ReviewComment {
                id,
                author: author.clone(),
                place: place.unwrap_or_default(),
                body: format!("{request}{earlier}"),
            });
        }
        earlier += &said_earlier(&author, request);
    }
    Ok(())
}
