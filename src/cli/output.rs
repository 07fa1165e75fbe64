//! Printing: results to standard output, all else to standard error.

use std::fmt::Display;
use std::io::{IsTerminal, Write};

use console::{Alignment, StyledObject, measure_text_width, pad_str, style};
use serde::Serialize;

use crate::error::{Cause, Error};
use crate::reconcile::{Outcome, Reason};
use crate::text;
use crate::verify::actions;

/// Prints bytes as they are. A reader that has gone, such as `head`, ends the program quietly.
pub fn raw(bytes: impl AsRef<[u8]>) {
    let mut stdout = std::io::stdout().lock();
    if let Err(error) = stdout
        .write_all(bytes.as_ref())
        .and_then(|()| stdout.flush())
    {
        if error.kind() == std::io::ErrorKind::BrokenPipe {
            std::process::exit(141);
        }
        note(format!("error: cannot write to standard output: {error}"));
        std::process::exit(4);
    }
}

/// Prints a line that may carry our own colours; users' text in it must be `printable` already.
pub fn styled(line: impl Display) {
    raw(defused(format!("{line}\n")));
}

/// Prints what nobody misses if the reader has gone.
pub fn if_anyone_reads(text: &str) {
    let _ = std::io::stdout().write_all(defused(text.to_owned()).as_bytes());
}

fn defused(text: String) -> String {
    if actions::is_active() {
        actions::defuse(&text)
    } else {
        text
    }
}

pub fn line(line: impl Display) {
    styled(text::printable(&line.to_string()));
}

/// Prints a file's worth of text: exactly into a pipe, and made harmless on a terminal.
pub fn document(content: &str) {
    raw(if console::user_attended() {
        text::printable(content)
    } else {
        content.to_owned()
    });
}

pub fn json(value: &impl Serialize) {
    let json = serde_json::to_string_pretty(value).unwrap_or_default();
    // The same value to a parser, and no command to the runner of GitHub Actions.
    raw(if actions::is_active() {
        json.replace("##[", "#\\u0023[")
    } else {
        json
    } + "\n");
}

/// Prints to standard error as it is. The work goes on if nobody reads it.
pub fn raw_note(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

pub fn note(line: impl Display) {
    raw_note(&defused(text::printable(&format!("{line}\n"))));
}

pub fn error(error: &Error, as_json: bool) {
    if error.cause == Cause::Interrupted {
        return note("interrupted; nothing is lost, and the same command carries on");
    }
    let label = style("error:").red().bold().for_stderr();
    raw_note(&format!(
        "{label} {}\n",
        defused(text::printable(&error.to_string()))
    ));
    if as_json {
        json_ending(
            Outcome::of_error(error, Reason::SetupFailed).reason,
            &error.to_string(),
        );
    }
}

/// Prints how a command ended that has no task's status to show.
pub fn json_ending(reason: Reason, message: &str) {
    json(&serde_json::json!({"state": reason.state(), "reason": reason, "message": message}));
}

/// A tick or a cross.
pub fn mark(is_ok: bool) -> StyledObject<&'static str> {
    if is_ok {
        style("✓").green()
    } else {
        style("✗").red()
    }
}

/// `name` after a box, which is ticked if it `is_done`.
pub fn boxed(is_done: bool, name: &str) -> String {
    format!("[{}] {name}", if is_done { 'x' } else { ' ' })
}

/// A row of a table, with each value on one printable line of at most `width` columns.
pub fn cells(width: usize, values: &[&dyn Display]) -> Vec<String> {
    let cell = |value: &&dyn Display| text::one_line(&value.to_string(), width);
    values.iter().map(cell).collect()
}

/// Prints a table under its `title`, unless it has no rows.
pub fn section(title: &str, indent: &str, rows: impl Iterator<Item = Vec<String>>) {
    let mut rows = rows.peekable();
    if rows.peek().is_some() {
        line(format!("{title}:"));
        table(indent, rows);
    }
}

/// Prints rows in columns that line up, wide characters included. On a terminal, long rows are cut to its width.
pub fn table(indent: &str, rows: impl IntoIterator<Item = Vec<String>>) {
    let rows = Vec::from_iter(rows);
    let mut widths = vec![0; rows.first().map_or(0, Vec::len)];
    for row in &rows {
        // The last column is not padded.
        for (width, cell) in widths.iter_mut().zip(row).rev().skip(1) {
            *width = measure_text_width(cell).max(*width);
        }
    }
    let screen = console::Term::stdout()
        .size_checked()
        .map(|(_, columns)| usize::from(columns));
    let mut printed = String::new();
    for row in rows {
        let cells: Vec<_> = row
            .iter()
            .zip(&widths)
            .map(|(cell, width)| pad_str(cell, *width, Alignment::Left, None))
            .collect();
        let line = format!("{indent}{}", cells.join("  "));
        printed += screen
            .map_or(line.as_str().into(), |screen| {
                console::truncate_str(&line, screen, "…")
            })
            .trim_end();
        printed.push('\n');
    }
    raw(defused(printed));
}

/// A time of day on the user's clock, with the date unless it is today.
pub fn local_time(time: jiff::Timestamp) -> String {
    let local = jiff::tz::TimeZone::system().to_datetime(time);
    let format = if local.date() == crate::project::create::today() {
        "%H:%M:%S"
    } else {
        "%Y-%m-%d %H:%M:%S"
    };
    local.strftime(format).to_string()
}

/// Whether a person is there to answer.
pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Whether the person says yes. What they typed before they saw `question` is no answer to it.
pub fn ask(question: &str) -> bool {
    let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
    raw_note(&format!("{question} [y/N] "));
    let answer = std::io::stdin().lines().next().and_then(Result::ok);
    answer.is_some_and(|answer| ["y", "yes"].contains(&&*answer.trim().to_lowercase()))
}
