//! What is kept about a task by those who do not hold it: intake, landing, notices and a person's conversation.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::TaskStore;
use crate::error::Result;
use crate::files;

/// Releases up to 0.2.0 kept each note in a file of its own. They are read until the notes are first written.
const OLD_FILES: [&str; 4] = ["reserved", "withdrawn", "notified", "told-issue"];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    /// The task is a person's, and `watch` leaves it alone until they hand it over.
    pub is_reserved: bool,
    /// It was suspended since its issue was withdrawn, and not by a person.
    pub is_withdrawn: bool,
    /// The latest news that `on_event` has had.
    pub notified: Option<String>,
    /// The key of the latest comment on its issue.
    pub told_issue: Option<String>,
    /// Until then it has its turn to land through the forge, and `watch` lands no other task.
    pub lands_until: Option<Timestamp>,
    /// What a person has asked for on the page. The next watcher takes it up, if this one ends first.
    pub queued: Option<crate::reconcile::status::Queued>,
}

impl TaskStore {
    pub fn notes(&self) -> Notes {
        files::read_cache(&self.dir.join("notes.json")).unwrap_or_else(|| {
            let [reserved, withdrawn, notified, told_issue] =
                OLD_FILES.map(|name| std::fs::read_to_string(self.dir.join(name)).ok());
            Notes {
                is_reserved: reserved.is_some(),
                is_withdrawn: withdrawn.is_some(),
                notified,
                told_issue,
                ..Notes::default()
            }
        })
    }

    /// Edits the notes. An edit that changes nothing leaves nothing behind.
    pub fn note(&self, edit: impl Fn(&mut Notes)) -> Result<()> {
        self.edit_notes(edit).map(drop)
    }

    /// Does what `note` does, and returns the notes as the edit has left them.
    pub fn edit_notes(&self, edit: impl Fn(&mut Notes)) -> Result<Notes> {
        let edited = || {
            let mut notes = self.notes();
            edit(&mut notes);
            notes
        };
        let notes = edited();
        if notes == self.notes() {
            return Ok(notes);
        }
        self.project.create_runtime()?;
        let _lock = files::lock(&self.dir.join("notes.lock"))?;
        let notes = edited();
        files::write_json(&self.dir.join("notes.json"), &notes)?;
        for name in OLD_FILES {
            files::remove(&self.dir.join(name))?;
        }
        Ok(notes)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_files_of_earlier_releases_become_notes() {
        let folder = tempfile::tempdir().unwrap();
        let store = super::TaskStore::new(&crate::project::Project::at(folder.path()), "t");
        for name in super::OLD_FILES {
            crate::files::write(&store.dir.join(name), name).unwrap();
        }
        store
            .note(|notes| notes.is_reserved = !notes.is_reserved)
            .unwrap();
        let notes = store.notes();
        assert!(!notes.is_reserved && notes.is_withdrawn && !store.dir.join("withdrawn").exists());
        assert_eq!(
            [notes.notified.unwrap(), notes.told_issue.unwrap()],
            ["notified", "told-issue"]
        );
    }
}
