//! `trellis report`: prints what needs a person, what was merged and what it cost.

use super::{Global, open_project, output};
use crate::config::Layers;
use crate::error::Result;
use crate::project::Project;
use crate::report::layout::{self, Screen};
use crate::report::{Report, start_of};
use crate::text;

/// For a reader that is no terminal.
const USUAL_WIDTH: usize = 120;

#[derive(clap::Args)]
pub struct Args {
    /// How far back merges and cost count, such as 12h or 7d
    #[arg(long, value_name = "TIME", default_value = "24h")]
    since: String,
    /// Markdown is for a chat, a mail or a job's summary
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Short for --format markdown
    #[arg(long, conflicts_with = "format")]
    markdown: bool,
    /// Show every task, even if that takes more than the screen
    #[arg(long)]
    all: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let since = start_of(&args.since)?;
    let project = open_project()?;
    let report = Report::of(&project, &Layers::load(&project)?, since)?;
    let period = text::one_line(&args.since, 40);
    if global.json {
        output::json(&report);
    } else if args.markdown || args.format == Format::Markdown {
        output::line(layout::page(&report, &period));
    } else {
        output::styled(layout::text(&report, &period, screen(args.all)));
    }
    Ok(0)
}

/// Prints the report with which `watch` ends. The terminal may have gone by then, which is no failure.
pub fn print_last_day(project: &Project, layers: &Layers) {
    if let Ok(report) = start_of("24h").and_then(|since| Report::of(project, layers, since)) {
        output::if_anyone_reads(&format!(
            "\n{}\n",
            layout::text(&report, "24h", screen(false))
        ));
    }
}

fn screen(shows_all: bool) -> Screen {
    let size = console::Term::stdout().size_checked();
    Screen {
        width: size.map_or(USUAL_WIDTH, |(_, columns)| columns.into()),
        height: size.filter(|_| !shows_all).map(|(rows, _)| rows.into()),
    }
}
