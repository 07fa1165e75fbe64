//! Tries, inside a job's own sandbox, what real tools need and what must be refused.

use std::path::Path;
use std::time::Duration;

use super::layout::{Access, Layout};
use super::probe::Kind;
use crate::error::{Error, Result};
use crate::process::{Control, Job};
use crate::{manifests, text};

const TIMEOUT: Duration = Duration::from_secs(120);

/// The trial for `model`, not yet confined. `closed` is a folder that it should be unable to write to.
pub fn job(kind: Kind, layout: &Layout, closed: &Path, model: &Job) -> Result<Job> {
    let script = manifests::text("sandbox/trial.sh")?;
    let mut job = Job::new(
        ["/bin/sh", "-c", script, "sh"].map(Into::into).into(),
        &model.dir,
        TIMEOUT,
    );
    job.env.clone_from(&model.env);
    let mut rules = closed.ancestors().filter_map(|above| layout.get(above));
    let is_open = match kind {
        // It cannot take a path out of a writable folder.
        Kind::Landlock => rules.any(|access| access == Access::Write),
        _ => rules.next() == Some(Access::Write),
    };
    job.add([if is_open { Path::new("") } else { closed }]);
    let is_ours = |path: &Path| {
        path.is_dir() && rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_ok()
    };
    let open = layout.changes(|_| Access::Read).into_iter();
    job.add(
        open.filter(|(path, access)| *access == Access::Write && is_ours(path))
            .map(|it| it.0),
    );
    Ok(job)
}

pub fn judge(job: &Job, control: &Control) -> Result<()> {
    let ran = job.capture(control)?;
    if ran.exit.ok() {
        return Ok(());
    }
    let said = [ran.stdout, ran.stderr].concat();
    let said = text::one_line(&String::from_utf8_lossy(&said), 600);
    Err(Error::environment(format!("the sandbox starts, and does not work ({}): {said}", ran.exit))
        .remedy("add a folder that it lacks to `sandbox.write`; or, to let agents write wherever you can, put `sandbox: off` in .trellis/reconcile.yaml")
        .of_sandbox())
}
