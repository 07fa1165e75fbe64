//! A task's event log: one JSON line for each event, numbered across commands.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use jiff::Timestamp;

use super::TaskStore;
use crate::event::{Entry, Event};
use crate::files;

/// Past this the log is set aside, in place of the one set aside before.
const MOST_BYTES: u64 = 4 << 20;
/// More than any one line takes.
const TAIL_BYTES: u64 = 256 << 10;

struct EventLog {
    path: PathBuf,
    /// The number of the last entry, once it has been looked up.
    last: Mutex<Option<u64>>,
}

impl TaskStore {
    /// What takes the task's events, for the holder of its lock.
    pub fn event_writer(&self) -> impl Fn(&Event) + use<> {
        let log = EventLog {
            path: self.events_file(),
            last: Mutex::new(None),
        };
        move |event| log.record(event)
    }

    pub fn events(&self) -> Vec<Entry> {
        parse(&fs::read(self.events_file()).unwrap_or_default())
    }

    /// The events at the end of the log, however long that is.
    pub fn latest_events(&self) -> Vec<Entry> {
        parse(&tail(&self.events_file()).unwrap_or_default())
    }
}

impl EventLog {
    /// A log that cannot be written is no reason to stop the work.
    fn record(&self, event: &Event) {
        if event.is_silent() {
            return;
        }
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        let seq = last
            .unwrap_or_else(|| last_number(&self.path).unwrap_or(0))
            .saturating_add(1);
        *last = Some(seq);
        if self.path.metadata().is_ok_and(|log| log.len() > MOST_BYTES) {
            let _ = fs::rename(&self.path, self.path.with_extension("old.jsonl"));
        }
        if let Ok(line) = serde_json::to_string(&Entry {
            seq,
            time: Timestamp::now(),
            event: event.clone(),
        }) {
            let _ = files::append(&self.path, &format!("{line}\n"));
        }
    }
}

fn tail(path: &Path) -> Option<Vec<u8>> {
    let mut file = File::open(path).ok()?;
    let start = file.metadata().ok()?.len().saturating_sub(TAIL_BYTES);
    file.seek(SeekFrom::Start(start)).ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    Some(tail)
}

fn last_number(path: &Path) -> Option<u64> {
    let last: Entry = tail(path)?
        .rsplit(|byte| *byte == b'\n')
        .find_map(|line| serde_json::from_slice(line).ok())?;
    Some(last.seq)
}

fn parse(log: &[u8]) -> Vec<Entry> {
    log.split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}
