//! `verify` in a repository that has no configuration of ours. It takes what `init` would propose for the base, so that a
//! change cannot choose its own gates, and keeps all that it stores in git's own folder.

use crate::config::Layers;
use crate::error::{Doing, Result};
use crate::git::{CommitId, Git};
use crate::init;
use crate::project::Project;
use crate::text;

/// The configuration that `init` would write for `commit`. The user is told what that is.
pub fn layers(git: &Git, commit: &CommitId) -> Result<Layers> {
    let folder = tempfile::tempdir().doing("create a directory in", &std::env::temp_dir())?;
    let path = folder
        .path()
        .canonicalize()
        .doing("open", folder.path())?
        .join("base");
    let checkout = git.worktrees().add(&path, commit, true);
    let proposed = checkout.and_then(|checkout| init::propose(&Project::at(&checkout.dir())));
    git.worktrees().remove(&path)?;
    let proposed = proposed?;
    let files = proposed.files()?;
    let layers = Layers::read(|name| {
        Ok(files
            .get(name)
            .map(|text| (format!("the proposed {name}"), text.clone())))
    })?;
    let (config, control) = (layers.resolve_text(None)?, git.control());
    control.note(format!("no gates are configured, so these come from the files of {}; `trellis init` writes them down", commit.short()));
    for gate in &config.gates {
        control.note(format!(
            "  {}: {}",
            gate.name,
            text::one_line(&gate.run, 200)
        ));
    }
    proposed.notes.iter().for_each(|note| control.note(note));
    Ok(layers)
}
