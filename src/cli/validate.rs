//! `trellis validate`: reads the configuration and the tasks as a run would, and prints what is wrong with them.

use std::path::Path;

use indexmap::IndexSet;
use serde::Serialize;

use super::{Global, open_project, output, summary};
use crate::config::Layers;
use crate::error::Result;
use crate::project::Project;
use crate::proof::CriterionRow;
use crate::reconcile::{Desired, Options, prompts};
use crate::{files, text};

#[derive(clap::Args)]
pub struct Args {
    /// A path, a directory name or a unique slug [default: all tasks]
    task: Option<String>,
    /// Fail on warnings too, such as a row that names a missing file
    #[arg(long)]
    strict: bool,
}

#[derive(Default, Serialize)]
struct Finding {
    task: String,
    errors: Vec<String>,
    warnings: Vec<String>,
    /// As they were read.
    criteria: Vec<CriterionRow>,
}

pub fn run(global: &Global, args: Args) -> Result<u8> {
    let project = open_project()?;
    let layers = Layers::load(&project)?;
    layers.resolve(None)?;
    crate::config::Spec::all(&project.root)?;
    let dirs = args.task.map_or(Ok(project.task_dirs()), |name| {
        project.task_dir(&name).map(|dir| vec![dir])
    })?;
    let findings: Vec<Finding> = dirs
        .iter()
        .map(|dir| examine(&project, &layers, dir))
        .collect();
    let (mut errors, mut warnings) = (IndexSet::<&String>::new(), IndexSet::<&String>::new());
    for finding in &findings {
        errors.extend(&finding.errors);
        warnings.extend(&finding.warnings);
    }

    if global.json {
        output::json(&findings);
    } else {
        for finding in findings
            .iter()
            .filter(|finding| !finding.criteria.is_empty())
        {
            output::line(format!(
                "{}:\n{}",
                finding.task,
                summary::as_read(&finding.criteria, &[])
            ));
        }
        for error in &errors {
            output::line(format!("error: {error}"));
        }
        for warning in &warnings {
            output::line(format!("warning: {warning}"));
        }
        let counts = [
            (dirs.len(), "task"),
            (errors.len(), "error"),
            (warnings.len(), "warning"),
        ];
        output::line(
            counts
                .map(|(number, noun)| text::count(number, noun))
                .join(", "),
        );
    }
    let fails = !errors.is_empty() || (args.strict && !warnings.is_empty());
    Ok(if fails { 2 } else { 0 })
}

fn examine(project: &Project, layers: &Layers, dir: &Path) -> Finding {
    let mut finding = Finding {
        task: files::name(dir),
        ..Finding::default()
    };
    let checked = Desired::load(project, layers, dir, &Options::default()).and_then(|desired| {
        finding.criteria = CriterionRow::untried(&desired.criteria);
        prompts::check(project, &desired)
    });
    match checked {
        Ok(warnings) => finding.warnings = warnings,
        Err(error) => finding.errors.push(error.to_string()),
    }
    finding
}
