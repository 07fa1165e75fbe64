//! `trellis verify`

use std::num::NonZeroUsize;
use std::path::PathBuf;

use console::style;

use super::progress::Progress;
use super::{Global, open_project, output};
use crate::error::Result;
use crate::gate::GateStatus;
use crate::verify::{Options, Verification, actions, junit, result_text, verify};
use crate::{files, text};

#[derive(clap::Args)]
pub struct Args {
    /// Add this task's gates [default: the task whose branch this is]
    task: Option<String>,
    /// Also run the gates as REF defines them, and replay them with REF's protected files
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// Fail when the replay fails, or when a gate rewrites files
    #[arg(long)]
    strict: bool,
    /// Use no stored result; implied by --base and by the variable CI
    #[arg(long)]
    no_cache: bool,
    /// How many gates may run side by side [default: the number of cores]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let jobs = args
        .jobs
        .or_else(|| std::thread::available_parallelism().ok())
        .map_or(1, NonZeroUsize::get);
    let options = Options {
        task: args.task,
        base: args.base,
        strict: args.strict,
        no_cache: args.no_cache,
        jobs,
    };
    let verification = verify(
        &open_project()?,
        &options,
        &Progress::start(global)?.control,
    )?;
    if let Some(path) = args.junit {
        files::write(
            &std::path::absolute(&path).unwrap_or(path),
            junit::render(&verification)?,
        )?;
    }
    if actions::is_active() {
        // The runner reads both streams, and JSON has to stay alone on its own.
        if global.json {
            output::raw_note(&actions::commands(&verification))
        } else {
            output::raw(actions::commands(&verification))
        }
        if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") {
            files::append(path.as_ref(), &actions::job_summary(&verification))?;
        }
    }
    if global.json {
        output::json(&verification)
    } else {
        print(&verification)
    }
    Ok(u8::from(!verification.passed))
}

fn print(verification: &Verification) {
    for gate in verification.gates.with(GateStatus::Failed) {
        output::line(format!(
            "\n$ {}\n{}\nlog: {}",
            gate.command,
            text::indent(&gate.output, "| "),
            gate.log
        ));
    }
    output::line("");
    let row = |gate: &crate::gate::GateResult| {
        let mark = if gate.passed() {
            style("✓").green()
        } else {
            style("✗").red()
        };
        let time = if gate.log.is_empty() {
            String::new()
        } else {
            text::seconds(gate.seconds)
        };
        vec![
            format!("{mark} {}", text::one_line(&gate.name, 60)),
            text::one_line(&result_text(gate), 80),
            time,
        ]
    };
    output::table(
        "",
        &verification.gates.0.iter().map(row).collect::<Vec<_>>(),
    );
    for finding in &verification.findings {
        output::line(format!("{}: {}", finding.level.name(), finding.text()));
    }
    output::line(verification.headline());
}
