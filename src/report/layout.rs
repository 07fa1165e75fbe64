//! Lays the report out, as text for one screen or as Markdown.

use console::{Alignment, Style, measure_text_width, pad_str, truncate_str};

use super::{Report, Standing, advice};
use crate::reconcile::{Status, TaskState};
use crate::text;

/// A reason gets at least this much of a line, or else a line of its own.
const LEAST_REASON: usize = 36;
/// How many tasks are named where only names are given.
const NAMED: usize = 40;
/// How many lines a reason may take where there is room.
const REASON_LINES: usize = 4;
/// Where there is no screen, reasons get more than a line only while the report stays this short.
const USUAL_HEIGHT: usize = 40;

/// The room that there is. With no `height`, every task is shown.
#[derive(Clone, Copy)]
pub struct Screen {
    pub width: usize,
    pub height: Option<usize>,
}

/// Lays tasks out in a width, and gives the lines of each entry.
type Layout = fn(&[Status], usize) -> Vec<Vec<String>>;

struct Section {
    title: String,
    /// What to do about all of its tasks.
    hint: &'static str,
    style: Style,
    /// The lines of each entry.
    entries: Vec<Vec<String>>,
    hidden: usize,
}

impl Section {
    fn height(&self) -> usize {
        2 + self.entries.iter().map(Vec::len).sum::<usize>() + usize::from(self.hidden > 0)
    }
}

pub fn text(report: &Report, period: &str, screen: Screen) -> String {
    let width = screen.width.max(40);
    let section = |title: &str, tasks: &[Status], style: Style, entries: Layout| Section {
        title: format!("{title} ({})", tasks.len()),
        hint: next_step(tasks),
        style: style.bold(),
        entries: entries(tasks, width),
        hidden: 0,
    };
    let in_full: Layout = |tasks, width| needs_you(tasks, width, REASON_LINES);
    let mut sections = vec![
        section("Needs you", &report.needs_you, Style::new().red(), in_full),
        section("Ready", &report.ready, Style::new().green(), ready),
        section("Merged", &report.merged, Style::new(), names),
        section("Running", &report.running, Style::new().cyan(), running),
        section("Waiting", &report.waiting, Style::new().yellow(), waiting),
    ];
    sections.retain(|section| !section.entries.is_empty());
    let mut lines = Vec::new();
    if report.needs_you.is_empty() {
        lines.extend(["Nothing needs you.".to_owned(), String::new()]);
    }
    let mut closing = report.record.lines(|name| text::one_line(name, 120));
    closing.push(totals(report, period));
    let totals = wrapped(&closing.join("\n"), textwrap::Options::new(width));
    // The command and the next prompt take two lines.
    let height = screen.height.unwrap_or(USUAL_HEIGHT);
    let room = height.saturating_sub(lines.len() + totals.len() + 2);
    if !report.needs_you.is_empty() && sections.iter().map(Section::height).sum::<usize>() > room {
        sections[0].entries = needs_you(&report.needs_you, width, 1);
    }
    if screen.height.is_some() {
        fit(&mut sections, room);
    }
    for section in sections {
        let title = section.style.apply_to(section.title);
        lines.push(format!("{title}{}", section.hint));
        for line in section.entries.iter().flatten() {
            lines.push(format!("  {}", line.trim_end()));
        }
        if section.hidden > 0 {
            lines.push(format!(
                "  … and {} more; `trellis report --all` has them",
                section.hidden
            ));
        }
        lines.push(String::new());
    }
    lines.extend(totals);
    lines.join("\n")
}

fn next_step(tasks: &[Status]) -> &'static str {
    let can_land = |status: &Status| advice::answer(status).starts_with("trellis land ");
    if tasks.iter().any(can_land) {
        "  # trellis land --all"
    } else if tasks
        .iter()
        .any(|status| status.state == TaskState::Pending)
    {
        "  # if no watcher runs: trellis watch --once"
    } else {
        ""
    }
}

/// Hides entries until the sections fit. What needs a person goes last.
fn fit(sections: &mut [Section], room: usize) {
    for index in (0..sections.len()).rev() {
        let mut height: usize = sections.iter().map(Section::height).sum();
        let section = &mut sections[index];
        while height > room && section.entries.len() > 1 + usize::from(section.hidden == 0) {
            height -= section.height();
            section.entries.pop();
            section.hidden += 1;
            height += section.height();
        }
    }
}

/// The command has the task's name in it, and is never cut.
fn needs_you(tasks: &[Status], width: usize, reason_lines: usize) -> Vec<Vec<String>> {
    let commands: Vec<String> = tasks
        .iter()
        .map(|status| text::one_line(&advice::answer(status), 400))
        .collect();
    let widths = commands.iter().map(|command| measure_text_width(command));
    let column = widths
        .filter(|own| own + LEAST_REASON + 6 <= width)
        .max()
        .unwrap_or(0);
    let entry = |(status, command): (&Status, &String)| {
        let standing = Standing::of(status);
        let reason = format!("# {}: {}", standing.label, standing.reason);
        let fits_beside = measure_text_width(command) <= column;
        let is_whole_beside = fits_beside && measure_text_width(&reason) <= width - column - 4;
        if reason_lines > 1 && !is_whole_beside {
            [
                vec![command.clone()],
                comment(&reason, width - 2, reason_lines),
            ]
            .concat()
        } else if fits_beside {
            let reason = truncate_str(&reason, width - column - 4, "…");
            vec![format!(
                "{}  {reason}",
                pad_str(command, column, Alignment::Left, None)
            )]
        } else {
            vec![
                command.clone(),
                format!("    {}", truncate_str(&reason, width - 6, "…")),
            ]
        }
    };
    tasks.iter().zip(&commands).map(entry).collect()
}

/// At most `most` lines, each of which a shell would ignore.
fn comment(words: &str, width: usize, most: usize) -> Vec<String> {
    let options = textwrap::Options::new(width - 1)
        .initial_indent("    ")
        .subsequent_indent("    # ");
    let mut lines = wrapped(words, options);
    if lines.len() > most {
        lines.truncate(most);
        lines[most - 1].push('…');
    }
    lines
}

fn wrapped(words: &str, options: textwrap::Options) -> Vec<String> {
    let lines = textwrap::wrap(words, options);
    lines.into_iter().map(String::from).collect()
}

/// A task's name, and then what `describe` says of it.
fn columns(tasks: &[Status], width: usize, describe: fn(&Status) -> String) -> Vec<Vec<String>> {
    let names: Vec<String> = tasks
        .iter()
        .map(|status| text::one_line(&status.task, 200))
        .collect();
    let column = names
        .iter()
        .map(|name| measure_text_width(name))
        .max()
        .unwrap_or(0)
        .min(width / 2);
    let line = |(status, name): (&Status, &String)| {
        let line = format!(
            "{}  {}",
            pad_str(name, column, Alignment::Left, Some("…")),
            describe(status)
        );
        // An address that is cut cannot be opened.
        let limit = if status.pr_url.is_some() {
            400
        } else {
            width - 2
        };
        vec![truncate_str(&line, limit, "…").into_owned()]
    };
    tasks.iter().zip(&names).map(line).collect()
}

fn ready(tasks: &[Status], width: usize) -> Vec<Vec<String>> {
    columns(tasks, width, |status| {
        let place = status.pr_url.as_ref().or(status.branch.as_ref());
        let place = text::one_line(place.map_or("in your checkout", String::as_str), 300);
        let proof = status.evidence.proof.to_string();
        format!("{proof:<12}  {place}{}", caveat(status))
    })
}

fn caveat(status: &Status) -> String {
    match Standing::of(status).label {
        "Ready" if let Some(lost) = status.evidence.lost_count() => format!("  ({lost})"),
        "Ready" if status.evidence.warnings.is_empty() => String::new(),
        "Ready" => format!(
            "  ({})",
            text::count(status.evidence.warnings.len(), "warning")
        ),
        label => format!("  ({})", label.to_lowercase()),
    }
}

fn running(tasks: &[Status], width: usize) -> Vec<Vec<String>> {
    columns(tasks, width, |status| Standing::of(status).reason)
}

/// Many tasks often wait for one thing.
fn waiting(tasks: &[Status], width: usize) -> Vec<Vec<String>> {
    let alike = tasks.chunk_by(|one, other| one.message == other.message);
    let entry = |tasks: &[Status]| {
        let who = text::list(tasks.iter().map(|status| &status.task), 3);
        let line = text::one_line(&format!("{who}: {}", Standing::of(&tasks[0]).reason), 600);
        let options = textwrap::Options::new(width - 2).subsequent_indent("    ");
        wrapped(&line, options).into_iter().take(2).collect()
    };
    alike.map(entry).collect()
}

fn names(tasks: &[Status], width: usize) -> Vec<Vec<String>> {
    if tasks.is_empty() {
        return Vec::new();
    }
    let names = text::list(tasks.iter().map(|status| &status.task), NAMED);
    let options =
        textwrap::Options::new(width - 2).word_splitter(textwrap::WordSplitter::NoHyphenation);
    vec![wrapped(&text::one_line(&names, 10_000), options)]
}

fn totals(report: &Report, period: &str) -> String {
    let totals = report.usage;
    let mut cost = totals
        .usage
        .cost_usd
        .map_or("no cost reported".to_owned(), |cost| format!("${cost:.2}"));
    if let Some(cap) = report.daily_usd {
        cost += &format!(" (the cap is ${cap:.2} a day)");
    }
    let mut words = format!(
        "Last {period}: {cost}, {}, {:.1} gate minutes.",
        text::count(totals.agent_calls, "agent call"),
        totals.gate_minutes
    );
    if report.idle > 0 {
        words += &format!(" Not under way: {}.", text::count(report.idle, "task"));
    }
    words
}

/// Whatever comes from a task is in a code span, where it can be neither markup nor a mention.
pub fn page(report: &Report, period: &str) -> String {
    let mut page = String::from("# trellis report\n");
    let mut section = |title: &str, tasks: &[Status], describe: &dyn Fn(&Status) -> String| {
        if !tasks.is_empty() {
            page += &format!("\n## {title} ({})\n\n", tasks.len());
        }
        for status in tasks {
            page += &format!("- {}", text::code_span(&status.task));
            if let Some(Ok(url)) = status.pr_url.as_deref().map(url::Url::parse)
                && url.scheme().starts_with("http")
            {
                page += &format!(" <{url}>");
            }
            page += &format!(": {}\n", describe(status));
        }
    };
    let reason = |status: &Status| text::code_span(&Standing::of(status).reason);
    section("Needs you", &report.needs_you, &|status| {
        let answer = text::code_span(&advice::answer(status));
        format!(
            "**{}**, {}. Run {answer}",
            Standing::of(status).label,
            reason(status)
        )
    });
    let proven = |status: &Status| {
        let cost = status.usage.cost_usd.map(|cost| format!(", ${cost:.2}"));
        format!(
            "{}, {}{}",
            text::code_span(&status.title),
            status.evidence.proof,
            cost.unwrap_or_default()
        )
    };
    section("Ready", &report.ready, &|status| {
        proven(status) + &caveat(status)
    });
    section("Merged", &report.merged, &proven);
    section("Running", &report.running, &reason);
    section("Waiting", &report.waiting, &reason);
    if report.needs_you.is_empty() {
        page += "\nNothing needs you.\n";
    }
    for line in report.record.lines(text::code_span) {
        page += &format!("\n{line}\n");
    }
    page + &format!("\n{}", totals(report, period))
}
