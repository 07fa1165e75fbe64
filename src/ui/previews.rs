//! The applications that were started from the page. Each runs until it is stopped there, or until this process ends.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc};

use super::Backend;
use crate::error::{Error, Result};
use crate::process::Control;
use crate::reconcile::preview;

/// By the task's directory: what stops it, and its address once it is ready.
#[derive(Default)]
pub struct Previews(Mutex<HashMap<PathBuf, (Control, Option<String>)>>);

impl Previews {
    fn all(&self) -> MutexGuard<'_, HashMap<PathBuf, (Control, Option<String>)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn address(&self, dir: &Path) -> Option<String> {
        self.all().get(dir)?.1.clone()
    }

    pub fn stop(&self, dir: &Path) {
        if let Some((control, _)) = self.all().remove(dir) {
            control.cancel();
        }
    }
}

/// Starts the task's application in place of an earlier one, and returns its address.
pub fn start(backend: &Arc<Backend>, dir: &Path) -> Result<String> {
    let control = backend.control.part();
    let entry = (control.clone(), None);
    if let Some((earlier, _)) = backend.previews.all().insert(dir.to_owned(), entry) {
        earlier.cancel();
    }
    let (news, first) = mpsc::channel();
    let (backend, dir, layers) = (backend.clone(), dir.to_owned(), backend.layers()?);
    std::thread::spawn(move || {
        let served = preview(&backend.project, &layers, &dir, &control, &mut |address| {
            if let Some((_, known)) = backend.previews.all().get_mut(&dir) {
                *known = Some(address.to_owned());
            }
            let _ = news.send(Ok(address.to_owned()));
        });
        // Whoever has stopped it may have started another.
        if control.check().is_ok() {
            backend.previews.stop(&dir);
        }
        let _ = served.map_err(|error| news.send(Err(error)));
    });
    first
        .recv()
        .map_err(|_| Error::environment("the application has ended"))?
}
