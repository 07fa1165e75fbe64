//! JUnit XML: every `testcase` at any depth, one at a time.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use walkdir::{DirEntry, WalkDir};

use super::found::Found;
use crate::config::Patterns;
use crate::files;
use crate::lab::cases::{Case, CaseStatus};
use crate::process::secrets::Redactor;

/// More than a message keeps, so that a secret is hidden before the message is cut.
const LONGEST_TEXT: usize = 16 << 10;

/// Whether the file is a report.
pub fn read_file(path: &Path, redactor: &Redactor, found: &mut Found) -> bool {
    File::open(path).is_ok_and(|file| read(BufReader::new(file), redactor, found))
}

/// A report that breaks off gives the cases that were complete.
pub fn read(xml: impl BufRead, redactor: &Redactor, found: &mut Found) -> bool {
    let mut reader = Reader::from_reader(xml);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let mut buffer = Vec::new();
    let mut suites = Vec::new();
    let mut case: Option<Case> = None;
    // The text of the failure that is being read.
    let mut text: Option<String> = None;
    let mut is_report = false;
    loop {
        buffer.clear();
        match reader.read_event_into(&mut buffer) {
            Ok(Event::Start(tag)) => match (tag.local_name().as_ref(), &mut case) {
                (b"testsuites", _) => is_report = true,
                (b"testsuite", _) => {
                    is_report = true;
                    suites.push(attribute(&tag, "name"));
                }
                (b"testcase", _) => {
                    is_report = true;
                    case = Some(started(&tag, &suites));
                }
                (b"skipped", Some(case)) if case.status == CaseStatus::Passed => {
                    case.status = CaseStatus::Skipped;
                }
                (b"failure" | b"error", Some(case)) if case.message.is_empty() => {
                    case.message = attribute(&tag, "message");
                    case.status = match case.message.as_str() {
                        "collection failure" => CaseStatus::NotLoaded,
                        _ => CaseStatus::Failed,
                    };
                    text = Some(String::new());
                }
                // Each further subtest that fails. Otherwise one known failure would cover for all of them.
                (b"failure", Some(case)) => {
                    found.push(
                        &format!("{} (a further failure)", redactor.redact(&case.id)),
                        CaseStatus::PartFailed,
                        "",
                    );
                }
                _ => {}
            },
            Ok(Event::End(tag)) => match tag.local_name().as_ref() {
                b"testsuite" => drop(suites.pop()),
                b"testcase" => {
                    if let Some(case) = case.take() {
                        found.push_redacted(&case, redactor);
                    }
                }
                _ => {
                    if let (Some(case), Some(text)) = (&mut case, text.take()) {
                        case.message = message(&case.message, &text);
                    }
                }
            },
            Ok(Event::Eof) | Err(_) => break,
            Ok(event) => {
                if let Some(case) = &case {
                    found.attach(&content(&event), Some(&redactor.redact(&case.id)));
                }
                if let Some(text) = text.as_mut().filter(|text| text.len() < LONGEST_TEXT) {
                    text.push_str(&content(&event));
                }
            }
        }
    }
    if is_report {
        found.report();
    }
    is_report
}

fn started(tag: &BytesStart, suites: &[String]) -> Case {
    let mut parts = match attribute(tag, "classname") {
        // Node gives every test this class.
        class if class.is_empty() || class == "test" => suites.to_vec(),
        class => vec![class],
    };
    parts.push(attribute(tag, "name"));
    parts.retain(|part| !part.is_empty());
    // Some runners, such as GoogleTest and CTest, have no element for a test that did not run. A word that is not known
    // here is no pass. An element for a failure comes later, and overrules this.
    let words = ["status", "result"].map(|name| attribute(tag, name).to_lowercase());
    let is_one_of = |known: &[&str], word: &String| known.contains(&word.as_str());
    let passes = [
        "",
        "run",
        "completed",
        "pass",
        "passed",
        "success",
        "successful",
        "ok",
    ];
    let status = if words
        .iter()
        .any(|word| is_one_of(&["fail", "failed", "failure", "error"], word))
    {
        CaseStatus::Failed
    } else if words.iter().all(|word| is_one_of(&passes, word)) {
        CaseStatus::Passed
    } else {
        CaseStatus::Skipped
    };
    Case {
        id: parts.join("::"),
        status,
        message: String::new(),
    }
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let Ok(Some(attribute)) = tag.try_get_attribute(name) else {
        return String::new();
    };
    let value = attribute.normalized_value(XmlVersion::Implicit1_0);
    let raw = |_| String::from_utf8_lossy(&attribute.value);
    value.unwrap_or_else(raw).into_owned()
}

fn content(event: &Event) -> String {
    match event {
        Event::Text(_) | Event::CData(_) => String::from_utf8_lossy(event).into_owned(),
        Event::GeneralRef(name) => {
            let written = format!("&{};", String::from_utf8_lossy(name));
            quick_xml::escape::unescape(&written).map_or(written.clone(), Into::into)
        }
        _ => String::new(),
    }
}

/// The summary and the text, without the frames of test frameworks.
fn message(summary: &str, text: &str) -> String {
    let frameworks = [
        "org.junit.",
        "java.",
        "jdk.",
        "org.apache.maven.",
        "org.gradle.",
    ];
    let is_noise = |line: &str| {
        let frame = line.trim_start().strip_prefix("at ");
        frame.is_some_and(|frame| frameworks.iter().any(|name| frame.starts_with(name)))
    };
    let summary = Some(summary).filter(|summary| !text.contains(summary));
    let lines = text.trim().lines().filter(|line| !is_noise(line));
    let lines: Vec<&str> = summary.into_iter().chain(lines).collect();
    lines.join("\n")
}

/// Long enough for a file system that counts in seconds.
const TICK_WAITS: usize = 1100;

/// The time by the clock that files get, which is coarse. `is_exact` waits for its next tick, so that no file that
/// exists already is as new.
pub fn now(folder: &Path, is_exact: bool) -> Option<SystemTime> {
    let read = || {
        let file = tempfile::tempfile_in(folder).or_else(|_| tempfile::tempfile());
        file.ok()?.metadata().ok()?.modified().ok()
    };
    let first = read()?;
    for _ in 0..if is_exact { TICK_WAITS } else { 0 } {
        match read()? {
            later if later > first => return Some(later),
            _ => std::thread::sleep(Duration::from_millis(1)),
        }
    }
    Some(first)
}

/// The files of a gate's `report`. Only the folders that the globs name are searched.
pub fn matching(dir: &Path, globs: &Patterns, since: SystemTime) -> Vec<(PathBuf, SystemTime)> {
    let mut found = Vec::new();
    for glob in &globs.written {
        let parts = glob.split('/').filter(|part| !part.is_empty());
        let fixed = parts.take_while(|part| !part.contains(['*', '?', '[', '{', '\\']));
        let start = fixed.fold(dir.to_owned(), |path, part| path.join(part));
        found.extend(written_below(dir, &start, since, |path| {
            globs.matches(path)
        }));
    }
    found.sort_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
    found.dedup();
    found
}

/// The files at or below `start` whose paths from `dir` are wanted, each with when it was written, the oldest first.
fn written_below(
    dir: &Path,
    start: &Path,
    since: SystemTime,
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<(PathBuf, SystemTime)> {
    let written = |entry: DirEntry| {
        is_wanted(entry.path().strip_prefix(dir).ok()?.to_str()?).then_some(())?;
        let metadata = entry.path().metadata().ok()?;
        // A date in the future makes no file new, and neither does a move.
        let at = metadata.modified().ok()?.min(files::changed_at(&metadata));
        (metadata.is_file() && at >= since).then(|| (entry.into_path(), at))
    };
    let entries = WalkDir::new(start).into_iter();
    let entries = entries.filter_entry(|entry| entry.depth() == 0 || !is_foreign(entry));
    let mut found: Vec<_> = entries.flatten().filter_map(written).collect();
    found.sort_by(|a, b| (a.1, &a.0).cmp(&(b.1, &b.0)));
    found
}

/// Other tasks' worktrees may lie inside this one, and write reports at the same time.
fn is_foreign(entry: &DirEntry) -> bool {
    let is_worktree = || {
        let link = entry.path().join(".git");
        let link = link.is_file().then(|| files::read_start(&link, 4096).ok());
        String::from_utf8_lossy(&link.flatten().unwrap_or_default())
            .rsplit('/')
            .nth(1)
            .is_some_and(|folder| folder == "worktrees")
    };
    let name = entry.file_name().to_str().unwrap_or_default();
    entry.file_type().is_dir()
        && (matches!(name, ".git" | ".trellis" | "node_modules") || is_worktree())
}
