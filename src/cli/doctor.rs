//! `trellis doctor`: prints a line for each check of this machine and project.

use console::style;

use super::progress::Progress;
use super::{Global, output};
use crate::doctor::{Health, Options, examine};
use crate::error::Result;
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// Also run set-up and the gates on the base, and have each agent answer one line
    #[arg(long)]
    run: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    examine_and_print(global, args.run, None)
}

/// `tries` and `new_files` are the doctor's `Options`.
pub fn examine_and_print(
    global: &Global,
    tries: bool,
    new_files: Option<Vec<String>>,
) -> Result<u8> {
    let progress = Progress::start(global)?;
    let options = Options { tries, new_files };
    let checks = examine(".".as_ref(), &options, &progress.control);
    progress.control.check()?;
    drop(progress);
    if global.json {
        output::json(&checks);
    } else {
        for check in &checks {
            let mark = match check.status {
                Health::Ok => style("ok  ").green(),
                Health::Warning => style("warn").yellow(),
                Health::Failed | Health::Invalid => style("FAIL").red(),
            };
            let message = check.message.replace('\n', "\n    ");
            let words = text::printable(&format!("{}: {message}", check.subject));
            output::styled(format!("{mark}  {words}"));
        }
    }
    Ok(match checks.iter().map(|check| check.status).max() {
        Some(Health::Invalid) => 2,
        Some(Health::Failed) => 4,
        _ => 0,
    })
}
