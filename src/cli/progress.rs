//! Renders events on standard error: a live line on a terminal, plain lines elsewhere.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use console::style;
use indicatif::{ProgressBar, ProgressStyle};

use super::{Global, output};
use crate::error::Result;
use crate::event::Event;
use crate::process::Control;
use crate::text;

/// Shows the events of its `control` until dropped.
pub struct Progress {
    pub control: Control,
    live: Option<ProgressBar>,
}

impl Progress {
    pub fn start(global: &Global) -> Result<Self> {
        let is_live = console::Term::stderr().is_term()
            && global.verbose == 0
            && !ProgressBar::new_spinner().is_hidden();
        let live = is_live.then(|| {
            let bar = ProgressBar::new(0).with_style(look(""));
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
        let bar = live.clone();
        let warned = Mutex::new(HashSet::new());
        let (is_verbose, is_proving) = (global.verbose > 0, AtomicBool::new(false));
        let control = Control::new(move |event| match (event, &bar) {
            (Event::Proving { .. }, None) if !is_verbose => {
                if !is_proving.swap(true, Ordering::Relaxed) {
                    output::note(
                        "proving the change: its tests run on the old code, on faults and without each hunk",
                    );
                }
            }
            (Event::RunStarted { .. }, None) => {
                is_proving.store(false, Ordering::Relaxed);
                output::note(event);
            }
            (Event::Proving { message, .. }, None) if message.is_empty() => {}
            (
                Event::GateEnded {
                    is_detail: true, ..
                },
                _,
            ) if !is_verbose => {}
            (Event::Warning { message }, _)
                if warned
                    .lock()
                    .is_ok_and(|mut seen| !seen.insert(message.clone())) => {}
            // The closing summary says it.
            (Event::Stopped { .. } | Event::Progress { .. }, _) => {}
            (_, Some(bar)) => show_live(bar, event),
            (Event::Activity { .. } | Event::GateStarted { .. }, None) => {}
            (_, None) => output::note(event),
        });
        Ok(Self {
            control: control.stop_on_signals()?,
            live,
        })
    }

    /// Takes the live line off the terminal while `talk` uses it.
    pub fn pausing<T>(&self, talk: impl FnOnce() -> T) -> T {
        match &self.live {
            Some(bar) => bar.suspend(talk),
            None => talk(),
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(bar) = &self.live {
            bar.finish_and_clear();
        }
    }
}

/// The live line, with `bar` after its prefix.
fn look(bar: &str) -> ProgressStyle {
    let template = format!("{{spinner:.cyan}} {{prefix:.bold}} {bar}{{elapsed:.dim}} {{wide_msg}}");
    ProgressStyle::with_template(&template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}

fn show_live(bar: &ProgressBar, event: &Event) {
    let begin = |prefix: String, message: &str| {
        bar.set_style(look(""));
        bar.set_length(0);
        bar.set_prefix(text::one_line(&prefix, 50));
        bar.set_message(text::one_line(message, 200));
        bar.reset_elapsed();
    };
    let line = text::printable(&event.to_string());
    match event {
        Event::RunStarted {
            phase,
            round,
            runner,
            ..
        } => begin(format!("{phase} {round}"), runner),
        Event::Proving { step, steps, .. } => {
            if bar.length() == Some(0) {
                begin("proof".to_owned(), "");
                bar.set_style(look("{bar:20} "));
                bar.set_length(*steps);
                bar.set_position(0);
            }
            bar.set_position(bar.position().max(*step));
        }
        Event::GateStarted {
            gate,
            is_detail: true,
        } => bar.set_message(text::one_line(gate, 200)),
        Event::GateStarted { gate, .. } => begin(format!("gate {gate}"), ""),
        Event::Waiting { until, message, .. } => begin(
            format!("waiting until {}", output::local_time(*until)),
            message,
        ),
        Event::Activity { message } => bar.set_message(text::one_line(message, 200)),
        Event::RunEnded { ok, .. } | Event::GateEnded { ok, .. } => {
            bar.println(format!("{} {line}", output::mark(*ok).for_stderr()));
            begin(String::new(), "");
        }
        Event::Warning { .. } => {
            bar.println(format!("{} {line}", style("!").yellow().for_stderr()))
        }
        _ => bar.println(format!("{} {line}", style("·").dim().for_stderr())),
    }
}
