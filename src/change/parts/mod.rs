//! Files that hold test or lint settings among much else, such as dependencies.
//!
//! To protect all of a `package.json` would hold up every new dependency. So only the parts that steer the gates are
//! protected, and a replay puts just those back. There is a file for each format.

pub mod cargo;
mod json;
mod lines;
mod tables;

use std::collections::{BTreeMap, BTreeSet};

use crate::config::ProtectedParts;

/// The content of each protected part, by its name.
type Found = BTreeMap<String, String>;

/// One such file, before and after a change. A side that is not there is empty.
pub struct PartlyProtected {
    pub name: String,
    pub parts: &'static ProtectedParts,
    /// `None` if it is no text.
    pub old: Option<String>,
    pub new: Option<String>,
}

impl PartlyProtected {
    fn is_protected(&self, part: &str) -> bool {
        self.parts.tests.0.is_match(part) || self.parts.lints.0.is_match(part)
    }

    fn extension(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    fn find(&self, text: &str) -> Option<Found> {
        let wanted = &|part: &str| self.is_protected(part);
        match self.extension() {
            "json" => json::find(text, wanted),
            "toml" => tables::find(text, wanted),
            "cfg" => Some(lines::find_sections(text, wanted)),
            _ => Some(lines::find(text, wanted)),
        }
    }

    /// The names of the protected parts that differ. `None` if a side cannot be read.
    pub fn changed(&self) -> Option<BTreeSet<String>> {
        let old = self.find(self.old.as_ref()?)?;
        let new = self.find(self.new.as_ref()?)?;
        // A new script weakens nothing, unless it runs before or after an old one.
        let counts = |part: &str| {
            let Some((list, name)) = script_in(part) else {
                return true;
            };
            let existed = |name: &str| old.contains_key(&format!("{list}.{name}"));
            (["", "pre", "post"].iter()).any(|when| name.strip_prefix(when).is_some_and(existed))
        };
        let names = old.keys().chain(new.keys());
        let changed = names.filter(|part| old.get(*part) != new.get(*part) && counts(part));
        Some(changed.cloned().collect())
    }

    /// The new text with the protected parts of the old. `None` if that cannot be made.
    pub fn with_old_parts(&self) -> Option<String> {
        let (old, new) = (self.old.as_ref()?, self.new.as_ref()?);
        let changed = self.changed()?;
        let wanted = &|part: &str| changed.contains(part);
        let text = match self.extension() {
            "json" => json::put_back(old, new, wanted)?,
            "toml" => tables::put_back(old, new, wanted)?,
            "cfg" => lines::put_back_sections(old, new, wanted),
            _ => lines::put_back(old, new, &|line| self.is_protected(line)),
        };
        let (old, now) = (self.find(old)?, self.find(&text)?);
        let is_back = changed.iter().all(|part| old.get(part) == now.get(part));
        is_back.then_some(text)
    }
}

/// The list and the name of the package script that `part` is.
pub fn script_in(part: &str) -> Option<(&str, &str)> {
    part.split_once('.')
        .filter(|(list, _)| ["scripts", "tasks"].contains(list))
}
