//! `trellis preview`: serves a task's application until it is interrupted.

use serde_json::json;

use super::progress::Progress;
use super::{Global, TaskArg, output};
use crate::error::Result;
use crate::reconcile::preview;

pub fn run(global: &Global, task: &TaskArg) -> Result<u8> {
    let (project, layers, dir) = task.open()?;
    let progress = Progress::start(global)?;
    let control = progress.control.clone();
    let mut progress = Some(progress);

    let served = preview(&project, &layers, &dir, &control, &mut |address| {
        progress = None;
        if global.json {
            output::styled(json!({"url": address}));
        } else {
            output::line(address);
            output::note("Ctrl-C stops it, and throws its data away.");
        }
    });
    // That is the usual way for it to end.
    if progress.is_none() && control.check().is_err() {
        Ok(0)
    } else {
        served.map(|()| 0)
    }
}
