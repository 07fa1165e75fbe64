//! A task's events, and its runs' prompts and output, a bounded piece at a time.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Backend;
use crate::error::{Doing, Error, Result};
use crate::event::{Entry, Event};
use crate::reconcile::TaskStore;
use crate::text;

const PIECE_BYTES: u64 = 128 << 10;
const MOST_EVENTS: usize = 500;

#[derive(Deserialize)]
pub struct After {
    after: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Prompt,
    Output,
}

/// Where a piece starts or ends, in bytes. With neither, it is the last.
#[derive(Deserialize)]
pub struct Range {
    from: Option<u64>,
    to: Option<u64>,
}

pub fn events(backend: &Backend, dir: &Path, query: After) -> Result<Value> {
    let mut entries = TaskStore::at(&backend.project, dir).latest_events();
    entries.retain(|entry| query.after.is_none_or(|after| entry.seq > after));
    entries.drain(..entries.len().saturating_sub(MOST_EVENTS));
    let skipped = entries.first().map_or(0, |first| {
        first.seq.saturating_sub(query.after.unwrap_or(0) + 1)
    });
    let last = entries.last().map(|entry| entry.seq);
    entries.retain(|entry| !matches!(entry.event, Event::GateStarted { .. }));
    let worded = |entry: &Entry| {
        let mut fields = json!(entry);
        fields["text"] = json!(text::one_line(&entry.event.to_string(), 600));
        fields
    };
    Ok(
        json!({"events": entries.iter().map(worded).collect::<Vec<_>>(), "skipped": skipped, "last": last}),
    )
}

pub fn piece(
    backend: &Backend,
    dir: &Path,
    number: u32,
    part: Part,
    range: Range,
) -> Result<Value> {
    let name = match part {
        Part::Prompt => "prompt.md",
        Part::Output => "output.log",
    };
    let path = TaskStore::at(&backend.project, dir)
        .run_dir(number)
        .join(name);
    let file = File::open(&path)
        .map_err(|_| Error::input(format!("run {number} has no {name} on this machine")))?;
    let size = file.metadata().doing("read", &path)?.len();
    let end = match range.from {
        Some(from) => from.saturating_add(PIECE_BYTES).min(size),
        None => range.to.unwrap_or(size).min(size),
    };
    let start = range
        .from
        .unwrap_or(end.saturating_sub(PIECE_BYTES))
        .min(end);
    let mut bytes = vec![0; usize::try_from(end - start).unwrap_or_default()];
    file.read_exact_at(&mut bytes, start).doing("read", &path)?;
    let text = text::printable(&String::from_utf8_lossy(&bytes));
    Ok(json!({"text": text, "start": start, "end": end, "size": size}))
}
