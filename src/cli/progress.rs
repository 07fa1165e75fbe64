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
            let look = ProgressStyle::with_template(
                "{spinner:.cyan} {prefix:.bold} {elapsed:.dim} {wide_msg}",
            );
            let bar = ProgressBar::new_spinner()
                .with_style(look.unwrap_or_else(|_| ProgressStyle::default_spinner()));
            bar.enable_steady_tick(Duration::from_millis(100));
            bar
        });
        let bar = live.clone();
        let warned = Mutex::new(HashSet::new());
        let (is_verbose, is_among_faults) = (global.verbose > 0, AtomicBool::new(false));
        let control = Control::new(move |event| match (event, &bar) {
            (Event::GateEnded { is_detail, .. }, _)
                if !is_verbose
                    && is_among_faults.swap(*is_detail, Ordering::Relaxed)
                    && *is_detail => {}
            (
                Event::GateEnded {
                    is_detail: true, ..
                },
                _,
            ) if !is_verbose => {
                let words = "putting faults into the change, and taking its hunks back, to see what the tests notice";
                match &bar {
                    Some(bar) => show_live(
                        bar,
                        &Event::Note {
                            message: words.to_owned(),
                        },
                    ),
                    None => output::note(words),
                }
            }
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

fn show_live(bar: &ProgressBar, event: &Event) {
    let begin = |prefix: String, message: &str| {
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
        Event::GateStarted { gate } => begin(format!("gate {gate}"), ""),
        Event::Waiting { until, message, .. } => begin(
            format!("waiting until {}", output::local_time(*until)),
            message,
        ),
        Event::Activity { message } => bar.set_message(text::one_line(message, 200)),
        Event::RunEnded { ok, .. } | Event::GateEnded { ok, .. } => {
            let mark = if *ok {
                style("✓").green()
            } else {
                style("✗").red()
            };
            bar.println(format!("{} {line}", mark.for_stderr()));
            begin(String::new(), "");
        }
        Event::Warning { .. } => {
            bar.println(format!("{} {line}", style("!").yellow().for_stderr()))
        }
        _ => bar.println(format!("{} {line}", style("·").dim().for_stderr())),
    }
}
