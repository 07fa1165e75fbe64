//! A child's output in bounded memory and disk: a capped log, and the head and tail of each stream.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::secrets::Redactor;
use crate::error::{Doing, Result};
use crate::{files, text};

const LOG_HEAD: usize = 16 << 20;
const LOG_TAIL: usize = 256 << 10;
const EXCERPT_HEAD: usize = 1500;
const EXCERPT_TAIL: usize = 4500;
/// A longer line is handed on in pieces.
const LONGEST_LINE: usize = 2 << 20;

/// The end of a text that may be endless.
#[derive(Default)]
struct Tail {
    text: String,
    seen: usize,
}

impl Tail {
    fn push(&mut self, more: &str, keep: usize) {
        self.seen += more.len();
        self.text.push_str(text::tail(more, keep));
        if self.text.len() > 2 * keep {
            self.text = text::tail(&self.text, keep).to_owned();
        }
    }

    /// If anything is left out, that is whole lines.
    fn render(&self, keep: usize) -> String {
        let mut kept = text::tail(&self.text, keep);
        if kept.len() < self.seen {
            kept = text::last_lines(&self.text, keep.saturating_sub(4));
        }
        match self.seen - kept.len() {
            0 => kept.to_owned(),
            dropped => format!("\n[... {dropped} bytes left out ...]\n{kept}"),
        }
    }
}

/// Splits `more` into what still fits a head of `limit` bytes and what belongs to the tail.
fn split<'a>(more: &'a str, head_len: usize, limit: usize, tail: &Tail) -> (&'a str, &'a str) {
    let room = if tail.seen > 0 {
        0
    } else {
        limit.saturating_sub(head_len)
    };
    let fits = text::head(more, room);
    // The head ends with a whole line, unless it would then be empty.
    let whole = fits
        .rfind('\n')
        .map(|end| end + 1)
        .or((head_len > 0).then_some(0));
    more.split_at(
        whole
            .filter(|_| fits.len() < more.len())
            .unwrap_or(fits.len()),
    )
}

/// The file that gets both of a job's streams. Past a size, only their end is added.
pub struct Log {
    path: PathBuf,
    file: File,
    redactor: Redactor,
    written: usize,
    tail: Tail,
    /// The first failed write. It is reported at the end, since the child has to be waited for anyway.
    health: io::Result<()>,
}

impl Log {
    pub fn create(path: &Path, redactor: Redactor) -> Result<Self> {
        if let Some(parent) = path.parent() {
            files::create_dir(parent)?;
        }
        let file = File::create(path).doing("write", path)?;
        Ok(Self {
            path: path.to_owned(),
            file,
            redactor,
            written: 0,
            tail: Tail::default(),
            health: Ok(()),
        })
    }

    fn push(&mut self, more: &str) {
        let (head, rest) = split(more, self.written, LOG_HEAD, &self.tail);
        self.written += head.len();
        if self.health.is_ok() {
            self.health = self.file.write_all(head.as_bytes());
        }
        self.tail.push(rest, LOG_TAIL);
    }

    pub fn finish(mut self) -> Result<()> {
        let end = self.tail.render(LOG_TAIL);
        self.health
            .and_then(|()| self.file.write_all(end.as_bytes()))
            .doing("write", &self.path)
    }
}

/// The head and tail of a text that may be endless.
#[derive(Default)]
pub struct Excerpt {
    head: String,
    tail: Tail,
}

impl Excerpt {
    pub fn push(&mut self, more: &str) {
        let (head, rest) = split(more, self.head.len(), EXCERPT_HEAD, &self.tail);
        self.head.push_str(head);
        self.tail.push(rest, EXCERPT_TAIL);
    }

    pub fn render(&self) -> String {
        format!("{}{}", self.head, self.tail.render(EXCERPT_TAIL))
    }
}

/// One of a job's two streams, which is handed on in whole lines with its secrets hidden.
#[derive(Default)]
pub struct Stream {
    /// Bytes after the last complete line; a secret or a character may be split across reads.
    pending: Vec<u8>,
    excerpt: Excerpt,
}

impl Stream {
    /// Takes in what one read gave, which is nothing at the end, and returns the lines that it completed.
    pub fn take(&mut self, read: &[u8], log: &mut Log) -> String {
        let old = self.pending.len();
        self.pending.extend(read);
        let end = match self.pending[old..].iter().rposition(|byte| *byte == b'\n') {
            Some(newline) => old + newline + 1,
            None if read.is_empty() || self.pending.len() > LONGEST_LINE => self.pending.len(),
            None => 0,
        };
        let lines = log
            .redactor
            .redact(&String::from_utf8_lossy(&self.pending[..end]));
        self.pending.drain(..end);
        log.push(&lines);
        self.excerpt.push(&lines);
        lines
    }

    pub fn excerpt(&self) -> String {
        self.excerpt.render()
    }
}

#[cfg(test)]
mod tests {
    use super::{Log, Redactor, Stream};

    #[test]
    fn output_is_whole_and_redacted_however_it_is_split_into_reads() {
        let folder = tempfile::tempdir().unwrap();
        crate::property::check(
            (
                crate::property::soup(&["hunter2hunter2", "word"]),
                1..9usize,
            ),
            |(text, size)| {
                let redactor =
                    Redactor::with(&[("A_TOKEN".to_owned(), Some("hunter2hunter2".into()))]);
                let mut log = Log::create(&folder.path().join("log"), redactor).unwrap();
                let mut stream = Stream::default();
                for read in text.as_bytes().chunks(size).chain([&[][..]]) {
                    stream.take(read, &mut log);
                }
                assert_eq!(
                    stream.excerpt(),
                    text.replace("hunter2hunter2", "[redacted]")
                );
            },
        );
    }
}
