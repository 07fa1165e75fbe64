//! What a watcher runs with.

use std::sync::{Arc, PoisonError, RwLock};

use crate::config::Layers;
use crate::reconcile::Execute;

#[derive(Clone)]
pub struct Settings {
    pub execute: Execute,
    /// How many tasks may run at once, whoever has asked for them.
    pub jobs: usize,
    /// It takes up active tasks unasked. Otherwise it runs only what the page asks for.
    pub watches: bool,
    pub once: bool,
    pub all: bool,
    pub no_push: bool,
    pub agent: Option<String>,
}

/// The last configuration that was good.
pub struct SharedLayers(RwLock<Arc<Layers>>);

impl SharedLayers {
    pub fn new(layers: Layers) -> Self {
        Self(RwLock::new(Arc::new(layers)))
    }

    pub fn current(&self) -> Arc<Layers> {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    pub(super) fn replace(&self, layers: Layers) {
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(layers);
    }
}
