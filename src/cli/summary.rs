//! The closing summary: what happened, and what to type next.

use super::{Global, output};
use crate::agent::Usage;
use crate::config::ProofLevel;
use crate::error::Error;
use crate::git::FilePatch;
use crate::lab::GateStatus;
use crate::project::Project;
use crate::proof::{CriterionRow, Evidence};
use crate::reconcile::{Outcome, Reason, Status, TaskState, changed_files};
use crate::report::{Group, Standing, advice};
use crate::text;

const SHOWN_OUTPUT_LINES: usize = 12;
const SHOWN_ACCOUNT_LINES: usize = 10;
const SHOWN_FILES: usize = 12;
const SHOWN_DIFF_BYTES: usize = 40_000;

/// Prints how a task ended, and returns the exit code for that.
pub fn conclude(global: &Global, status: &Status) -> u8 {
    if status.state == TaskState::Invalid {
        output::error(&Error::input(&status.message), false);
    }
    if global.json {
        output::json(status);
    } else if status.state != TaskState::Invalid {
        facts(status, true);
        next_steps(status);
    }
    status.state.exit_code()
}

/// Prints the end of research or a plan that came to nothing.
pub fn conclude_without_task(global: &Global, outcome: &Outcome) -> u8 {
    if global.json {
        output::json_ending(outcome.reason, &outcome.message);
    } else {
        output::line(format!("{}: {}", outcome.reason.words(), outcome.message));
    }
    outcome.reason.state().exit_code()
}

/// The criteria as they were read, a line each. Those with the `added` numbers are the plan's.
pub fn as_read(rows: &[CriterionRow], added: &[usize]) -> String {
    let line = |row: &CriterionRow| {
        let origin = if added.contains(&row.id) {
            "  [added by the plan]"
        } else {
            ""
        };
        format!("{:>3}. {}{origin}", row.id, row.reading())
    };
    Vec::from_iter(rows.iter().map(line)).join("\n")
}

/// Prints the table of criteria, with each one's tests under its text.
pub fn criteria(evidence: &Evidence, indent: &str) {
    if !evidence.has_table() {
        return;
    }
    let rows = &evidence.criteria;
    let settled = rows.iter().filter(|row| row.settled).count();
    let confirmed = match rows.iter().filter(|row| row.confirmed).count() {
        0 => String::new(),
        count => format!(", {count} confirmed"),
    };
    output::line(format!(
        "\n{indent}Criteria: {settled} of {} settled{confirmed}",
        rows.len()
    ));
    rows.iter().for_each(|row| criterion(row, indent));
}

/// Prints one row of that table.
pub fn criterion(row: &CriterionRow, indent: &str) {
    let state = console::style(format!("{:<6}", row.state));
    let state = if row.settled {
        state.green()
    } else {
        state.yellow()
    };
    output::styled(format!(
        "{indent}{:>3}  {state}  {}",
        row.id,
        text::one_line(&row.text, 200)
    ));
    for detail in [row.support()].into_iter().chain(row.details()) {
        output::line(format!(
            "{indent}             {}",
            text::one_line(&detail, 400)
        ));
    }
}

/// Prints the parts, each after those that it needs, or the attempts.
fn family(status: &Status) {
    let cost = |cost: Option<f64>| cost.map_or(String::new(), |dollars| format!("${dollars:.2}"));
    let parts = status.parts.iter().map(|part| {
        let name = output::boxed(part.landed, &part.slug);
        let (needs, criteria) = (
            listed("<-", &part.needs),
            listed("criteria", &part.criteria),
        );
        let message = if status.is_split_proposed {
            ""
        } else {
            &part.message
        };
        let cost = cost(part.cost_usd);
        output::cells(
            300,
            &[&name, &needs, &part.title, &criteria, &cost, &message],
        )
    });
    output::section("\n  Parts", "    ", parts);
    let attempts = status.race.iter().map(|entrant| {
        let name = output::boxed(entrant.chosen, &entrant.agent);
        output::cells(300, &[&name, &cost(entrant.cost_usd), &entrant.why])
    });
    output::section("\n  Attempts", "    ", attempts);
}

/// `words` and then the `items`, or nothing if there are none.
pub fn listed(words: &str, items: &[impl ToString]) -> String {
    if items.is_empty() {
        return String::new();
    }
    let items = Vec::from_iter(items.iter().map(ToString::to_string));
    format!("{words} {}", items.join(", "))
}

/// The start of `account`, and each later line that sounds like a caveat.
fn gist(account: &str) -> String {
    let signs = [
        "breaking", "caveat", "warning", "note", "todo", "untested", "not ", "n't ", "however",
        "risk",
    ];
    let is_caveat = |line: &&str| signs.iter().any(|sign| line.to_lowercase().contains(sign));
    let lines: Vec<&str> = account
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let (start, rest) = lines.split_at(lines.len().min(SHOWN_ACCOUNT_LINES));
    let mut caveats: Vec<&str> = rest.iter().copied().filter(is_caveat).collect();
    caveats.sort_by_key(|line| !line.to_lowercase().contains("breaking"));
    caveats.truncate(SHOWN_ACCOUNT_LINES);
    let is_cut = caveats.len() < rest.len();
    let shown = start.iter().chain(&caveats);
    let mut shown: Vec<String> = shown.map(|line| text::one_line(line, 400)).collect();
    if is_cut {
        shown.push("[`trellis status` has all of it]".to_owned());
    }
    shown.join("\n")
}

/// How the task stands, in the words that the report and the page have for it.
pub fn label(status: &Status) -> console::StyledObject<&'static str> {
    let Standing { group, label, .. } = Standing::of(status);
    let label = console::style(label);
    match status.state {
        TaskState::Converged if group == Group::NeedsYou => label.yellow(),
        TaskState::Converged => label.green(),
        TaskState::Stalled | TaskState::Invalid | TaskState::Blocked => label.red(),
        TaskState::Waiting => label.yellow(),
        TaskState::Reconciling => label.cyan(),
        TaskState::Pending => label,
    }
}

/// Each thing that is not proven, after the key that accepts it.
pub fn unproven(status: &Status) -> Option<String> {
    let entries = Vec::from_iter(status.unproven().iter().map(ToString::to_string));
    (!entries.is_empty())
        .then(|| format!("Not proven:\n{}", text::indent(&entries.join("\n"), "  ")))
}

/// A line for each of the first files.
pub fn files(files: &[FilePatch], shown: usize) -> Option<String> {
    let mut lines = Vec::from_iter(files.iter().take(shown).map(FilePatch::summary));
    lines.extend((files.len() > shown).then(|| format!("and {} more", files.len() - shown)));
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// The table at the top of the summary, as a label and a value for each row.
fn rows(status: &Status, has_passed: bool) -> Vec<(&'static str, String)> {
    let mut rows = Vec::new();
    let mut add = |label, value: Option<String>| rows.extend(value.map(|value| (label, value)));
    let continued = |lines: String| lines.replace('\n', "\n            ");
    if status.state != TaskState::Converged {
        add("phase", status.phase.as_deref().map(str::to_owned));
    }
    add("branch", status.branch.clone());
    let commit = status.commit.as_deref();
    add("commit", commit.map(text::short).map(str::to_owned));
    let worktree = status.worktree.as_deref();
    let own = worktree.filter(|path| !status.in_place && path.exists());
    add("worktree", own.map(|path| path.display().to_string()));
    let pushed = status
        .pushed
        .then(|| "pushed; no pull request was opened".to_owned());
    add("review", status.pr_url.clone().or(pushed));
    add("checks", status.review.as_ref().map(ToString::to_string));
    // The demo's project is not the one that the command was started in.
    let project = worktree
        .and_then(Project::find)
        .map_or_else(super::open_project, Ok);
    let changed = project.and_then(|project| changed_files(&project, status));
    let changed = files(&changed.unwrap_or_default(), SHOWN_FILES);
    add("files", changed.map(continued));
    let evidence = &status.evidence;
    let proof = if has_passed && !evidence.proof_reason.is_empty() {
        evidence.proof_rows()
    } else {
        Vec::new()
    };
    for (label, value) in proof.into_iter().chain(evidence.review_rows()) {
        add(label, Some(continued(value)));
    }
    let confinement = if status.confined {
        "confined"
    } else {
        "not confined"
    };
    let has_run = !status.runs.is_empty() || status.commit.is_some();
    add("sandbox", has_run.then(|| confinement.to_owned()));
    let runs = status.runs.last().map_or(0, |last| last.number) + status.runs_below;
    let rounds = text::count(status.iterations, "check round");
    let mut work = format!("{}, {rounds}", text::count(runs, "run"));
    if status.usage != Usage::default() {
        work += &format!(", {}", status.usage);
    }
    add("work", (runs > 0).then_some(work));
    if let Some(patch) = status.spec_patch.as_ref().map(|patch| patch.display()) {
        let words = format!("git does not track .trellis/spec, so the edits are in {patch}");
        add("specs", Some(words));
    }
    rows
}

/// `is_brief` shortens the agents' account.
pub fn facts(status: &Status, is_brief: bool) {
    let task = text::printable(&status.task);
    output::styled(format!("{}: {task}", label(status).bold()));
    output::line(text::indent(&status.message, "  "));
    let evidence = &status.evidence;
    let has_passed =
        status.state == TaskState::Converged || evidence.proof != ProofLevel::Unverified;
    for (label, value) in rows(status, has_passed) {
        output::line(format!("  {label:<9} {value}"));
    }
    family(status);
    let paragraph = |title: &str, body: &str, indent: &str| {
        output::line(format!("\n{title}{}", text::indent(body, indent)));
    };
    if has_passed {
        criteria(evidence, "  ");
    } else if status.runs.is_empty() && evidence.has_table() {
        let list = as_read(&evidence.criteria, &status.added_criteria);
        paragraph("  Criteria:\n", &list, "  ");
    }
    if let Some(list) = unproven(status) {
        paragraph("", &list, "  ");
    }
    if let Some(account) = &status.account {
        let shown = if is_brief { &gist(account) } else { account };
        paragraph("  In the agents' own words:\n", shown, "  > ");
    }
    if let Some(diff) = &status.diff {
        paragraph("", text::head(diff, SHOWN_DIFF_BYTES), "  ");
        if diff.len() > SHOWN_DIFF_BYTES {
            output::line("[cut; `trellis diff --code` has all of it]");
        }
    }
    if let Some(explanation) = &status.explanation {
        paragraph("  The agent's explanation:\n", explanation, "  > ");
    }
    let shown = match &status.evidence.baseline {
        Some(baseline) if status.reason == Some(Reason::BaseBroken) => baseline,
        _ => &status.evidence.gates,
    };
    // The message has named the tests that may go on failing.
    if status.reason == Some(Reason::KnownFailures) {
        return;
    }
    for failed in shown.with(GateStatus::Failed) {
        output::line(format!(
            "\n  gate {} ({}), log {}",
            failed.name, failed.ending, failed.log
        ));
        let lines: Vec<&str> = failed.output.lines().collect();
        let skipped = if failed.leads_with_tests() {
            0
        } else {
            lines.len().saturating_sub(SHOWN_OUTPUT_LINES)
        };
        for line in lines.iter().skip(skipped).take(SHOWN_OUTPUT_LINES) {
            output::line(format!("  | {}", text::head(line, 300)));
        }
    }
}

pub fn next_steps(status: &Status) {
    let task = super::open_project().map_or(status.task.clone(), |project| {
        project.short_name(&status.task)
    });
    let steps = advice::next_steps(&Status {
        task,
        ..status.clone()
    });
    if !steps.is_empty() {
        output::line("\nNext:");
        let width = steps
            .iter()
            .map(|(command, _)| console::measure_text_width(command))
            .filter(|width| *width < 70)
            .max();
        for (command, why) in steps {
            output::line(format!(
                "  {}  # {why}",
                console::pad_str(&command, width.unwrap_or(0), console::Alignment::Left, None)
            ));
        }
    }
}
