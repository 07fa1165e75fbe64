//! The handle that long work carries: how to stop it, whose processes it starts, where its events go.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::error::{Doing, Error, Result};
use crate::event::Event;
use crate::{files, text};

/// What every piece of work is handed: the way to report events, and to learn that it has to stop.
#[derive(Clone)]
pub struct Control {
    cancel: CancellationToken,
    /// The name of a variable that every child inherits. A name of its own lets nested controllers add theirs.
    marker: String,
    events: Arc<dyn Fn(&Event) + Send + Sync>,
}

impl Control {
    pub fn new(events: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        let marker = marker_of(&fastrand::u128(..).to_string());
        Self {
            cancel: CancellationToken::new(),
            marker,
            events: Arc::new(events),
        }
    }

    /// A handle that stops with this one, marks its processes as `owner`'s and also reports to `events`.
    pub fn child(&self, owner: &str, events: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        let outer = self.events.clone();
        let events = Arc::new(move |event: &Event| {
            events(event);
            outer(event);
        });
        Self {
            cancel: self.cancel.child_token(),
            marker: marker_of(owner),
            events,
        }
    }

    /// A handle that stops with this one, and can also be stopped alone.
    pub fn part(&self) -> Self {
        Self {
            cancel: self.cancel.child_token(),
            ..self.clone()
        }
    }

    /// A handle that reports each event as `edit` gives it back, if it does.
    fn editing(&self, edit: impl Fn(Event) -> Option<Event> + Send + Sync + 'static) -> Self {
        let outer = self.events.clone();
        let events = Arc::new(move |event: &Event| {
            if let Some(event) = edit(event.clone()) {
                outer(&event);
            }
        });
        Self {
            events,
            ..self.clone()
        }
    }

    /// A handle that reports each gate with `label` beside its name. If they are meant to fail, that does not alarm.
    pub fn for_experiment(&self, label: &str, is_meant_to_fail: bool) -> Self {
        let label = label.to_owned();
        self.editing(move |mut event| {
            if let Event::GateStarted { gate, .. } | Event::GateEnded { gate, .. } = &mut event
                && !label.is_empty()
            {
                *gate += &format!(" [{label}]");
            }
            if is_meant_to_fail && let Event::GateEnded { ok, output, .. } = &mut event {
                (*ok, *output) = (true, String::new());
            }
            Some(event)
        })
    }

    /// A handle whose gates' endings are details. That a failure is tried again goes without saying there.
    pub fn for_details(&self) -> Self {
        self.editing(|mut event| {
            match &mut event {
                Event::GateStarted { is_detail, .. } | Event::GateEnded { is_detail, .. } => {
                    *is_detail = true
                }
                Event::Note { .. } => return None,
                _ => {}
            }
            Some(event)
        })
    }

    /// A handle for one of several tasks that share a terminal. What it reports begins with `label`.
    pub fn labelled(&self, label: &str) -> Self {
        let label = label.to_owned();
        self.editing(move |mut event| {
            match &mut event {
                Event::Proving { message, .. } if message.is_empty() => {}
                Event::Note { message: text }
                | Event::Warning { message: text }
                | Event::Activity { message: text }
                | Event::Waiting { message: text, .. }
                | Event::Proving { message: text, .. }
                | Event::RunStarted { phase: text, .. }
                | Event::RunEnded { phase: text, .. } => *text = format!("[{label}] {text}"),
                Event::GateStarted { gate, .. } | Event::GateEnded { gate, .. } => {
                    *gate += &format!(" of {label}")
                }
                Event::Stopped { .. } | Event::Progress { .. } => return None,
            }
            Some(event)
        })
    }

    /// A handle for the short work that has to be done after a stop.
    pub fn unstoppable(&self) -> Self {
        Self {
            cancel: CancellationToken::new(),
            ..self.clone()
        }
    }

    /// Waits for the lock at `path`, and says once what it waits for.
    pub fn wait_for_lock(&self, path: &Path, why: &str) -> Result<File> {
        if let Some(lock) = files::try_lock(path)? {
            return Ok(lock);
        }
        self.emit(Event::Activity {
            message: why.to_owned(),
        });
        loop {
            self.check()?;
            if let Some(lock) = files::try_lock(path)? {
                return Ok(lock);
            }
        }
    }

    /// Makes Ctrl-C, SIGTERM and a hang-up cancel the work. A second signal exits at once, which is safe.
    pub fn stop_on_signals(self) -> Result<Self> {
        let runtime = runtime()?;
        let listen = |kind| {
            runtime
                .block_on(async { signal(kind) })
                .map_err(Error::environment)
        };
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut terminate = listen(SignalKind::terminate())?;
        // Under `nohup` there is no terminal on standard output, and a hang-up must stay ignored.
        let mut hangup = if console::user_attended() {
            Some(listen(SignalKind::hangup())?)
        } else {
            None
        };
        let cancel = self.cancel.clone();
        std::thread::spawn(move || {
            runtime.block_on(async {
                loop {
                    tokio::select! {
                        _ = interrupt.recv() => {}
                        _ = terminate.recv() => {}
                        Some(()) = async { hangup.as_mut()?.recv().await } => {}
                    }
                    if cancel.is_cancelled() {
                        std::process::exit(130);
                    }
                    cancel.cancel();
                }
            })
        });
        Ok(self)
    }

    /// Whether this process was started, however indirectly, by work of `owner`.
    pub fn is_below(owner: &str) -> bool {
        std::env::var_os(marker_of(owner)).is_some()
    }

    pub fn marker(&self) -> &str {
        &self.marker
    }

    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    pub fn check(&self) -> Result<()> {
        if self.cancel.is_cancelled() {
            Err(Error::interrupted())
        } else {
            Ok(())
        }
    }

    pub(super) async fn cancelled(&self) {
        self.cancel.cancelled().await;
    }

    /// Announces a pause, and makes it.
    pub fn wait(&self, until: Timestamp, why: String) -> Result<()> {
        let left = || {
            Duration::try_from(Timestamp::now().duration_until(until))
                .ok()
                .filter(|left| !left.is_zero())
        };
        self.emit(Event::Waiting {
            until,
            seconds: left().unwrap_or_default().as_secs_f64(),
            message: why,
        });
        // In slices, because the clock that sleeps stands still while a laptop does.
        while let Some(left) = left() {
            self.sleep(left.min(Duration::from_secs(30)))?;
        }
        Ok(())
    }

    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let _elapsed =
            runtime()?.block_on(async { tokio::time::timeout(duration, self.cancelled()).await });
        self.check()
    }

    pub fn emit(&self, event: Event) {
        (self.events)(&event);
    }

    pub fn note(&self, message: impl Into<String>) {
        self.emit(Event::Note {
            message: message.into(),
        });
    }

    pub fn warn(&self, message: impl Into<String>) {
        self.emit(Event::Warning {
            message: message.into(),
        });
    }
}

fn marker_of(owner: &str) -> String {
    format!("TRELLIS_RUN_{}", &text::digest([owner])[..16])
}

pub(super) fn runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .doing("wait for", Path::new("a process"))
}
