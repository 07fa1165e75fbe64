//! `trellis context`: prints the prompt that a role would get, or what a conversation is told as it starts.

use serde_json::json;

use super::{Global, TaskArg, open_project, output};
use crate::config::{Housekeeping, Role};
use crate::context::session::Setting;
use crate::error::Result;
use crate::project::ContextKey;
use crate::reconcile::{Desired, Options, prompts};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    task: TaskArg,
    #[arg(long, value_enum, default_value = "implement", ignore_case = true)]
    role: Role,
    /// Print what an interactive agent is told as its conversation starts
    #[arg(long, conflicts_with_all = ["role", "task"])]
    session: bool,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    if args.session {
        let project = open_project()?;
        let housekeeping = Housekeeping::load(&project)?;
        let current = project.current(ContextKey::find(None).as_ref());
        let opening = Setting {
            project: &project,
            housekeeping: &housekeeping,
            platform: "",
            current,
        }
        .opening(true)?;
        global.print(&json!({"context": opening}), || output::document(&opening));
        return Ok(0);
    }
    let (project, layers, dir) = args.task.open()?;
    let desired = Desired::load(&project, &layers, &dir, &Options::default())?;
    let prompt = prompts::preview(&project, &desired, args.role)?;
    if global.json {
        output::json(&json!({
            "role": args.role,
            "prompt": prompt.text,
            "warnings": prompt.warnings,
            "specs": Vec::from_iter(prompt.specs.iter().map(|(path, why)| json!({"path": path, "why": why}))),
        }));
    } else {
        for warning in &prompt.warnings {
            output::note(format!("warning: {warning}"));
        }
        output::document(&prompt.text);
        for (path, why) in &prompt.specs {
            output::note(format!("spec {path}: {why}"));
        }
    }
    Ok(0)
}
