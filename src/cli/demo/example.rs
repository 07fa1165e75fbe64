//! Makes a repository of an example that is built in.

use include_dir::Dir;

use crate::error::{Doing, Result};
use crate::files;
use crate::git::Git;
use crate::project::Project;

/// In a new temporary directory, which stays.
pub fn unpack(example: &Dir, has_real_agent: bool) -> Result<Project> {
    let folder = tempfile::Builder::new()
        .prefix("trellis-demo-")
        .tempdir()
        .doing("create a directory in", &std::env::temp_dir())?;
    let root = folder.keep().join("ledger");
    files::create_dir(&root)?;
    example.extract(&root).doing("write", &root)?;
    // The script that plays an agent is our own, and needs no sandbox.
    if !has_real_agent && crate::sandbox::available().is_err() {
        files::append(&root.join(".trellis/reconcile.yaml"), "sandbox: off\n")?;
    }
    let git = Git::init(&root)?;
    // The demo must not depend on the user's identity, hooks or signing key.
    let settings = [
        ("user.name", "trellis demo"),
        ("user.email", "demo@localhost"),
        ("commit.gpgsign", "false"),
        ("core.hooksPath", ".git/hooks"),
    ];
    for (key, value) in settings {
        git.run(&["config", key, value])?;
    }
    git.run(&["add", "-f", "."])?;
    git.run(&["commit", "-q", "-m", "Add up a ledger"])?;
    Project::open(&root)
}
