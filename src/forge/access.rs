//! Whose words count: those of people with write access, and of the bots that the configuration names.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use jiff::SignedDuration;

use super::api::{Api, encode};
use super::types::{Issue, Labelling, User};
use crate::config::ForgeKind;
use crate::error::Result;

/// GitLab's lowest access level that may push.
const DEVELOPER: u64 = 30;
const ANSWER_LASTS: Duration = Duration::from_secs(120);
/// A label and the update that it causes may be stamped in different seconds.
const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(1);

/// A watcher would otherwise ask about each reviewer at every look.
static KNOWN: Mutex<BTreeMap<String, (bool, Instant)>> = Mutex::new(BTreeMap::new());

pub fn is_trusted(api: &Api, user: &User) -> Result<bool> {
    let plain = |login: &str| login.trim_end_matches("[bot]").to_lowercase();
    // `name[bot]` in the configuration must not let in a person who has registered `name`.
    let is_named = |bot: &String| {
        plain(bot) == plain(&user.login)
            && (user.login.ends_with("[bot]") || !bot.ends_with("[bot]"))
    };
    Ok(api.bots.iter().any(is_named) || may_write(api, user)?)
}

pub fn may_write(api: &Api, user: &User) -> Result<bool> {
    let key = format!("{} {} {}", api.address(), user.login, user.id);
    let known = KNOWN.lock().ok().and_then(|known| known.get(&key).copied());
    if let Some((answer, at)) = known
        && at.elapsed() < ANSWER_LASTS
    {
        return Ok(answer);
    }
    let answer = ask(api, user)?.unwrap_or(false);
    if let Ok(mut known) = KNOWN.lock() {
        known.insert(key, (answer, Instant::now()));
    }
    Ok(answer)
}

/// `None` if the token may not ask, or if there is no such user.
pub fn ask(api: &Api, user: &User) -> Result<Option<bool>> {
    if api.kind == ForgeKind::GitLab {
        let member = api.get_if_visible(&format!("/members/all/{}", user.id))?;
        return Ok(member.map(|member| member["access_level"].as_u64() >= Some(DEVELOPER)));
    }
    let path = format!("/collaborators/{}/permission", encode(&user.login));
    if let Some(access) = api.get_if_visible(&path)? {
        return Ok(Some(matches!(
            access["permission"].as_str(),
            Some("write" | "admin" | "owner")
        )));
    }
    // Gitea tells only a repository's admins. Those who can be assigned are just those who can write, unless an
    // organisation owns it: then its teams' readers can be assigned too.
    if api.kind == ForgeKind::Gitea && api.status_of("/teams")? == 405 {
        let mut assignees = api.list("/assignees")?.into_iter();
        return Ok(Some(
            assignees.any(|known| User::of(&known).login == user.login),
        ));
    }
    Ok(None)
}

/// `events` are all the labels that were added to `issue`, oldest first.
pub fn doubt_about_label(
    api: &Api,
    issue: &Issue,
    label: &str,
    events: &[Labelling],
) -> Result<Option<String>> {
    let Some(set) = events
        .iter()
        .rposition(|event| event.label.eq_ignore_ascii_case(label))
    else {
        return Ok(Some("the forge does not say who set its label".to_owned()));
    };
    let by = &events[set].by;
    if !may_write(api, by)? {
        return Ok(Some(format!(
            "{}, who set its label, is not known to have write access",
            by.login
        )));
    }
    // Not every forge says when a text was edited, so any update since a writer last labelled it may have been one.
    for event in &events[set..] {
        let has_seen = issue
            .updated
            .zip(event.at)
            .is_some_and(|(updated, at)| updated.duration_since(at) <= SAME_MOMENT);
        if has_seen && may_write(api, &event.by)? {
            return Ok(None);
        }
    }
    if may_write(api, &issue.author)? {
        return Ok(None);
    }
    Ok(Some(
        "it may have been edited since it was labelled; read it, and set the label again"
            .to_owned(),
    ))
}
