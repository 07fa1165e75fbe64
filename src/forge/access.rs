//! Whose words count: those of people with write access, and of the bots that the configuration names.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::api::{Api, encode};
use super::types::User;
use crate::config::ForgeKind;
use crate::error::Result;

pub const CANNOT_ASK: &str =
    "the token may not ask who has write access, so reviews and labels will be ignored";
/// GitLab's lowest access level that may push.
const DEVELOPER: u64 = 30;
const ANSWER_LASTS: Duration = Duration::from_secs(120);
/// A watcher would otherwise ask about each reviewer at every look.
static KNOWN: Mutex<BTreeMap<String, (bool, Instant)>> = Mutex::new(BTreeMap::new());

pub fn is_trusted(api: &Api, user: &User) -> Result<bool> {
    let plain = |login: &str| login.trim_end_matches("[bot]").to_lowercase();
    // `name[bot]` in the configuration must not let in a person who has registered `name`.
    let is_named = |bot: &String| {
        plain(bot) == plain(user.login())
            && (user.login().ends_with("[bot]") || !bot.ends_with("[bot]"))
    };
    Ok(api.bots.iter().any(is_named) || may_write(api, user)?)
}

pub fn may_write(api: &Api, user: &User) -> Result<bool> {
    let key = format!("{} {} {}", api.address(""), user.login(), user.id);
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

pub fn ask(api: &Api, user: &User) -> Result<Option<bool>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Access {
        access_level: u64,
        permission: String,
    }
    let path = match api.kind {
        ForgeKind::GitLab => format!("/members/all/{}", user.id),
        _ => format!("/collaborators/{}/permission", encode(user.login())),
    };
    if let Some(access) = api.get_if_visible::<Access>(&path)? {
        return Ok(Some(
            access.access_level >= DEVELOPER
                || matches!(&*access.permission, "write" | "admin" | "owner"),
        ));
    }
    // Gitea tells only a repository's admins. Those who can be assigned are just those who can write, unless an
    // organisation owns it: then its teams' readers can be assigned too.
    if api.kind == ForgeKind::Gitea && api.status_of("/teams")? == 405 {
        let assignees: Vec<User> = api.list("/assignees")?;
        return Ok(Some(
            assignees.iter().any(|known| known.login() == user.login()),
        ));
    }
    Ok(None)
}
