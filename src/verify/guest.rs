//! `verify` in a repository that has no configuration of ours. It takes what `init` would propose for the base, so that a
//! change cannot choose its own gates, and keeps all that it stores in git's own folder.
//!
//! Nobody has looked at these gates, and one may need what this machine lacks. So only what the change breaks counts.

use crate::change::BranchPoint;
use crate::config::{Config, Layers};
use crate::error::{Doing, Result};
use crate::git::{CommitId, Git};
use crate::init;
use crate::lab::{Lab, Order, Report};
use crate::project::Project;
use crate::proof::UnfitGates;
use crate::text;

pub struct Guess {
    pub config: Config,
    /// A sentence for each thing that could not be read.
    pub unread: Vec<String>,
}

/// The configuration that `init` would write for `commit`. If that `is_base`, the tests that fail there may go on
/// failing. The user is told of the gates.
pub fn guess(git: &Git, commit: &CommitId, is_base: bool) -> Result<Guess> {
    let folder = tempfile::tempdir().doing("create a directory in", &std::env::temp_dir())?;
    let path = folder
        .path()
        .canonicalize()
        .doing("open", folder.path())?
        .join("base");
    let checkout = git.worktrees().add(&path, commit, true);
    let proposed =
        checkout.and_then(|checkout| init::propose(&Project::at(&checkout.dir()), is_base));
    git.worktrees().remove(&path)?;
    let proposed = proposed?;
    let files = proposed.files()?;
    let layers = Layers::read(|name| {
        Ok(files
            .get(name)
            .map(|text| (format!("the proposed {name}"), text.clone())))
    })?;
    let (config, control) = (layers.resolve_text(None)?, git.control());
    if !config.gates.is_empty() {
        control.note(format!("no gates are configured, so these come from the files of {}; `trellis init` writes them down", commit.short()));
    }
    for gate in &config.gates {
        control.note(format!(
            "  {}: {}",
            gate.name,
            text::one_line(&gate.run, 200)
        ));
    }
    Ok(Guess {
        config,
        unread: proposed.notes,
    })
}

/// Runs the base if that is needed to find the unfit gates, and takes those out of `config` and of the `results`.
pub fn leave_out_unfit(
    lab: &Lab,
    point: &BranchPoint,
    config: &mut Config,
    results: &mut Report,
) -> Result<UnfitGates> {
    if !UnfitGates::are_possible(results) {
        return Ok(UnfitGates::default());
    }
    let mut baseline = lab.run(&Order::baseline(config, point, false))?;
    let Some(unfit) = UnfitGates::find(&config.gates, results, &baseline) else {
        return Ok(UnfitGates::default());
    };
    unfit.take_out_of(&mut config.gates, [results, &mut baseline]);
    lab.keep(&Order::baseline(config, point, false), baseline)?;
    Ok(unfit)
}
