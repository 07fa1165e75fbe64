//! `trellis context`

use super::{Global, TaskArg, output};
use crate::config::Role;
use crate::error::Result;
use crate::reconcile::{Desired, Options, prompts};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    #[arg(long, value_enum, default_value = "implement", ignore_case = true)]
    role: Role,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let (project, layers, dir) = args.task.open()?;
    let prompt = prompts::preview(&project, &Desired::load(&project, &layers, &dir, &Options::default())?, args.role)?;
    if global.json {
        output::json(&serde_json::json!({"role": args.role, "prompt": prompt.text, "warnings": prompt.warnings}));
    } else {
        prompt.warnings.iter().for_each(|warning| output::note(format!("warning: {warning}")));
        output::document(&prompt.text);
    }
    Ok(0)
}
