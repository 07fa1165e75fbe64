//! `trellis spec`: lists the specs with their use, or runs a task that drafts some.

use super::progress::Progress;
use super::{Global, open_project, output, reconcile};
use crate::config::{self, Layers};
use crate::error::Result;
use crate::intake::open_task;
use crate::project::create::NewTask;
use crate::reconcile::Options;
use crate::report::specs::{SpecUse, uses};
use crate::{manifests, text};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each spec with its paths, its use, and whether it has gone stale
    List,
    /// Run a task that writes short specs from the code, its linters and its history
    Draft {
        /// The agent that writes them
        #[arg(long)]
        agent: Option<String>,
        /// Commit, but neither push nor open a pull request
        #[arg(long)]
        no_push: bool,
    },
}

pub fn run(global: &Global, command: Command) -> Result<u8> {
    let project = open_project()?;
    let Command::Draft { agent, no_push } = command else {
        list(global, &uses(&project)?);
        return Ok(0);
    };
    let layers = Layers::load(&project)?.with_agent(agent.as_deref());
    layers.resolve(None)?;
    let mut new = NewTask::from_requirement(manifests::text("task/draft-specs.md")?)?;
    (new.slug, new.dev_type) = (Some("draft-specs".to_owned()), Some("docs".to_owned()));
    let progress = Progress::start(global)?;
    let task = open_task(&project, new, &progress.control)?;
    config::write_quick(&task.dir)?;
    let options = Options {
        no_push,
        ..Options::default()
    };
    reconcile::drive_with(global, progress, &project, &layers, &task.dir, &options)
}

fn list(global: &Global, specs: &[SpecUse]) {
    if global.json {
        return output::json(&specs);
    } else if specs.is_empty() {
        return output::line(
            "There are no specs under .trellis/spec. To have some written: trellis spec draft",
        );
    }
    let row = |spec: &SpecUse| {
        let paths = if spec.paths.is_empty() {
            "everywhere".to_owned()
        } else {
            text::list(&spec.paths, 3)
        };
        let fired = if spec.forbid.is_empty() {
            "-".to_owned()
        } else {
            spec.fired.to_string()
        };
        let name = spec.path.trim_start_matches(".trellis/spec/");
        let stale = spec.stale.as_deref().unwrap_or_default();
        output::cells(
            200,
            &[&name, &paths, &spec.bytes, &spec.given, &fired, &stale],
        )
    };
    let head = ["SPEC", "PATHS", "BYTES", "GIVEN", "FIRED", "STALE"];
    let head = head.map(str::to_owned).to_vec();
    output::table("", [head].into_iter().chain(specs.iter().map(row)));
}
