//! `trellis init`: sets a project up, lists the files that this writes, and offers to try the gates.

use super::{Global, output};
use crate::error::Result;
use crate::init::{Plan, Verb};
use crate::project::Project;

#[derive(clap::Args)]
#[command(
    after_help = "With no platform named, it serves those that the project has folders for, or else the first known CLI on PATH."
)]
pub struct Args {
    /// Your name, for tasks and the journal [default: git's user.name]
    #[arg(short, long, value_name = "NAME")]
    user: Option<String>,
    /// Claude Code
    #[arg(long)]
    claude: bool,
    /// Codex CLI
    #[arg(long)]
    codex: bool,
    /// OpenCode
    #[arg(long)]
    opencode: bool,
    /// Gemini CLI
    #[arg(long)]
    gemini: bool,
    /// Cursor
    #[arg(long)]
    cursor: bool,
    /// Kilo
    #[arg(long)]
    kilo: bool,
    /// Kiro
    #[arg(long)]
    kiro: bool,
    /// Show what would be written, and write nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on to try the proposed gates, as `doctor --run` does
    #[arg(long = "try", conflicts_with_all = ["dry_run"])]
    tries: bool,
    /// Ask nothing
    #[arg(short)]
    yes: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let flags = [
        ("claude", args.claude),
        ("codex", args.codex),
        ("opencode", args.opencode),
        ("gemini", args.gemini),
        ("cursor", args.cursor),
        ("kilo", args.kilo),
        ("kiro", args.kiro),
    ];
    let named: Vec<&str> = flags
        .into_iter()
        .filter_map(|(name, is_set)| is_set.then_some(name))
        .collect();
    let project = Project::open_or_begin(".".as_ref())?;
    let plan = Plan::make(&project, &named, args.user)?;
    if !args.dry_run {
        plan.apply()?;
    }
    if global.json {
        output::json(&plan);
        return Ok(0);
    }
    let mut rows = Vec::new();
    for file in plan
        .files
        .iter()
        .filter(|file| file.action != Verb::Unchanged)
    {
        let verb = format!("{:?}", file.action).to_lowercase();
        rows.push(output::cells(200, &[&verb, &file.path]));
    }
    let is_current = rows.is_empty();
    output::table("", rows);
    output::line(match (args.dry_run, is_current) {
        (_, true) => "Everything is up to date.",
        (true, _) => "\nThat was a dry run; nothing was written.",
        _ => "\nDone. Commit these files, so that worktrees and teammates have them.",
    });
    for note in &plan.notes {
        output::line(format!("- {note}"));
    }
    let offers = plan.proposes_gates && !args.dry_run && !args.yes && output::can_ask();
    let mut code = 0;
    if args.tries
        || (offers
            && output::ask("\nTry the set-up, the gates and the agent now, in a scratch worktree?"))
    {
        let new_files = Some(plan.files.iter().map(|file| file.path.clone()).collect());
        code = super::doctor::examine_and_print(global, true, new_files)?;
        output::line(match code {
            0 => "\nNext:",
            _ => "\nNext, once what failed is mended:\n  trellis doctor --run",
        });
    } else {
        output::line("\nNext:\n  trellis doctor --run");
    }
    output::line(match plan.serves_agents {
        true => "  trellis run \"What should change, in a sentence\"",
        false => "  trellis verify",
    });
    Ok(code)
}
