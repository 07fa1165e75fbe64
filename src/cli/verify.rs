//! `trellis verify`: runs the gates on this checkout, and reports to the terminal, as JUnit XML and to GitHub Actions.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::progress::Progress;
use super::{Global, output, summary};
use crate::error::Result;
use crate::git::Git;
use crate::lab::GateStatus;
use crate::project::Project;
use crate::reconcile::workspace_here;
use crate::verify::{Options, Verification, actions, junit, result_text, task_of_branch, verify};
use crate::{files, text};

#[derive(clap::Args)]
pub struct Args {
    /// Add this task's gates [default: the task whose branch this is]
    task: Option<String>,
    /// Hold the change against REF: its gates, its tests and its `min_proof`
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// With --base, the criteria and COVERS lines [default: in CI, the pull request and its issues]
    #[arg(long, value_name = "FILE", requires = "base")]
    requirement: Option<PathBuf>,
    /// With --base, keep one comment on the pull request up to date
    #[arg(long, requires = "base")]
    comment: bool,
    /// With --base, keep passing baselines in DIR, and believe them
    #[arg(
        long,
        value_name = "DIR",
        requires = "base",
        conflicts_with = "no_cache"
    )]
    cache: Option<PathBuf>,
    /// Fail when a gate rewrites files; implied by --base
    #[arg(long)]
    strict: bool,
    /// With --base, only warn of what the loop would hold for approval
    #[arg(long, conflicts_with = "strict")]
    no_strict: bool,
    /// Accept the protected changes whose approval the commits record
    #[arg(long, requires = "base")]
    accept_approvals: bool,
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
        strict: args.strict || (args.base.is_some() && !args.no_strict),
        base: args.base,
        requirement: args.requirement,
        accept_approvals: args.accept_approvals,
        no_cache: args.no_cache,
        cache: args.cache,
        comments: args.comment,
        jobs,
    };
    let project = Project::open_or_visit(".".as_ref())?;
    let verification = {
        let progress = Progress::start(global)?;
        let git = Git::open(&project.here)?.with_control(&progress.control);
        let task = match &args.task {
            Some(name) => Some(project.task(name)?),
            None => task_of_branch(&project, &git)?,
        };
        let workspace = workspace_here(&project, git, task.as_ref())?;
        verify(&project, task, &workspace, &options)?
    };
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
    let has_base = options.base.is_some();
    global.print(&verification, || print(&verification, has_base));
    Ok(u8::from(!verification.passed))
}

fn print(verification: &Verification, has_base: bool) {
    for gate in verification.evidence.gates.with(GateStatus::Failed) {
        output::line(format!(
            "\n$ {}\n{}\nlog: {}",
            gate.command,
            text::indent(&gate.output, "| "),
            gate.log
        ));
    }
    output::line("");
    let row = |gate: &crate::lab::GateResult| {
        let mark = output::mark(gate.passed());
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
    let evidence = &verification.evidence;
    output::table("", evidence.gates.0.iter().map(row));
    let mut rows = if has_base {
        evidence.proof_rows()
    } else {
        Vec::new()
    };
    rows.extend(evidence.count_rows());
    for (label, value) in rows {
        output::line(format!("{label}: {value}"));
    }
    summary::criteria(evidence, "");
    if !verification.approved_by.is_empty() {
        output::line(format!(
            "approved by: {}",
            text::list(&verification.approved_by, 5)
        ));
    }
    for finding in &verification.findings {
        output::line(format!("{}: {}", finding.level.name(), finding.text()));
    }
    output::line(verification.headline());
}
