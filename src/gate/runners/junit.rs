//! JUnit XML: every `testcase` at any depth, one at a time.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};

use super::found::Found;
use crate::gate::cases::{Case, CaseStatus};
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
