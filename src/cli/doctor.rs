//! `trellis doctor`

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
    examine_and_print(
        global,
        &Options {
            tries: args.run,
            new_files: None,
        },
    )
}

pub fn examine_and_print(global: &Global, options: &Options) -> Result<u8> {
    let progress = Progress::start(global)?;
    let checks = examine(".".as_ref(), options, &progress.control);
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
            output::styled(format!(
                "{mark}  {}",
                text::printable(&format!(
                    "{}: {}",
                    check.subject,
                    check.message.replace('\n', "\n    ")
                ))
            ));
        }
    }
    Ok(match checks.iter().map(|check| check.status).max() {
        Some(Health::Invalid) => 2,
        Some(Health::Failed) => 4,
        _ => 0,
    })
}
