//! The report as Markdown.

use super::layout::{caveat, totals};
use super::{Report, Standing, advice};
use crate::reconcile::Status;
use crate::text;

/// Whatever comes from a task is in a code span, where it can be neither markup nor a mention.
pub fn page(report: &Report, period: &str) -> String {
    let mut page = String::from("# trellis report\n");
    let mut section = |title: &str, tasks: &[Status], describe: &dyn Fn(&Status) -> String| {
        if !tasks.is_empty() {
            page += &format!("\n## {title} ({})\n\n", tasks.len());
        }
        for status in tasks {
            let link = status
                .pr_url
                .as_deref()
                .and_then(|url| url::Url::parse(url).ok());
            let link = link
                .filter(|url| url.scheme().starts_with("http"))
                .map(|url| format!(" <{url}>"));
            let name = text::code_span(&status.task);
            page += &format!(
                "- {name}{}: {}\n",
                link.unwrap_or_default(),
                describe(status)
            );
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
    page.extend(
        report
            .record
            .lines(text::code_span)
            .iter()
            .map(|line| format!("\n{line}\n")),
    );
    page + &format!("\n{}", totals(report, period))
}
