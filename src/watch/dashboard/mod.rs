//! The terminal dashboard: its keys and what they do. `view` draws it.

mod view;

use std::io::IsTerminal;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};

use super::SharedLayers;
use super::board::{Activity, Board, Row, Sheet};
use crate::config::Layers;
use crate::error::{Error, Result};
use crate::process::Control;
use crate::project::Project;
use crate::reconcile::steer::{self, Steered};
use crate::reconcile::{Reason, code_change, inspect};
use crate::text;
use view::Review;

struct Dashboard<'a> {
    project: &'a Project,
    layers: &'a SharedLayers,
    board: &'a Board,
    /// By name, so that it stays on its task when rows come and go.
    selected: String,
    /// Until a key is pressed, the first row is the selected one.
    has_chosen: bool,
    review: Option<Review>,
}

/// Shows the board until `control` is cancelled, which `q` and Ctrl-C do.
pub fn show(
    project: &Project,
    layers: &SharedLayers,
    board: &Board,
    control: &Control,
) -> Result<()> {
    let mut dashboard = Dashboard {
        project,
        layers,
        board,
        selected: String::new(),
        has_chosen: false,
        review: None,
    };
    let shown = ratatui::try_init().and_then(|terminal| {
        // Dropping it would print a failure to show the cursor, and printing to a closed terminal panics.
        let mut terminal = std::mem::ManuallyDrop::new(terminal);
        let mut drawn: Option<(u64, Instant)> = None;
        // On a thread of its own, because reading from a terminal that was closed never returns.
        let (sender, events) = mpsc::channel();
        std::thread::spawn(move || while sender.send(event::read()).is_ok() {});
        while control.check().is_ok() && std::io::stdin().is_terminal() {
            let sheet = board.sheet();
            // Rows move as tasks do, and a key must reach the one that is shown as chosen.
            if !sheet.rows.contains_key(&dashboard.selected) || !dashboard.has_chosen {
                dashboard.selected = names_in_order(&sheet).first().cloned().unwrap_or_default();
            }
            let is_running = |row: &Row| row.activity == Activity::Running;
            let is_ticking = |at: Instant| {
                at.elapsed() > Duration::from_secs(1) && sheet.rows.values().any(is_running)
            };
            if drawn.is_none_or(|(version, at)| version != sheet.version || is_ticking(at)) {
                drawn = Some((sheet.version, Instant::now()));
                let review = dashboard.review.as_ref();
                terminal.draw(|frame| view::draw(frame, &sheet, &dashboard.selected, review))?;
            }
            drop(sheet);
            match events.recv_timeout(Duration::from_millis(250)) {
                Ok(event) => {
                    drawn = None;
                    if let Event::Key(key) = event?
                        && key.kind != KeyEventKind::Release
                    {
                        dashboard.press(key, control);
                    }
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Ok(())
    });
    let _ = ratatui::try_restore();
    let _ = console::Term::stdout().show_cursor();
    control.cancel();
    shown.map_err(|error| Error::environment(format!("the terminal failed: {error}")))
}

fn names_in_order(sheet: &Sheet) -> Vec<String> {
    let rows = view::ordered(sheet).into_iter();
    rows.map(|(name, _)| name.clone()).collect()
}

impl Dashboard<'_> {
    fn press(&mut self, key: KeyEvent, control: &Control) {
        self.has_chosen = true;
        let step = match key.code {
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => {
                return control.cancel();
            }
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::PageUp => -15,
            KeyCode::PageDown | KeyCode::Char(' ') => 15,
            _ => 0,
        };
        if step != 0
            && let Some(review) = &mut self.review
        {
            let last = review.lines.len().saturating_sub(1);
            review.scroll = review.scroll.saturating_add_signed(step).min(last);
            return;
        }
        let names = names_in_order(&self.board.sheet());
        let index = names.iter().position(|name| *name == self.selected);
        let next = names.get(index.unwrap_or(0).saturating_add_signed(step));
        self.selected = next.or(names.last()).cloned().unwrap_or_default();
        let project = self.project;
        let layers = self.layers.current();
        let dir = self.project.path("tasks").join(&self.selected);
        let steered = match (self.review.take(), key.code) {
            (Some(review), KeyCode::Char('y')) => {
                let dir = project.path("tasks").join(review.task);
                steer::approve(project, &layers, &dir, Some(&review.tree))
            }
            (Some(_), _) => return,
            (None, KeyCode::Char('q')) => return control.cancel(),
            _ if self.selected.is_empty() => return,
            (None, KeyCode::Char('a')) => self.open_review(&layers, &dir),
            (None, KeyCode::Char('r')) => steer::retry(project, &layers, &dir, None),
            (None, KeyCode::Char('s')) => steer::suspend(project, &dir),
            (None, KeyCode::Char('u')) => steer::resume(project, &layers, &dir),
            _ => return,
        };
        let message = match steered {
            Ok(Steered::Done(message)) => message,
            Ok(Steered::Refused(status)) => status.message,
            Err(error) => error.message,
        };
        self.board.say(crate::event::Event::Note {
            message: format!("{}: {message}", self.selected),
        });
    }

    fn open_review(&mut self, layers: &Layers, dir: &std::path::Path) -> Result<Steered> {
        let status = inspect(self.project, layers, dir);
        let entries = status.unproven().into_iter();
        let unproven =
            String::from_iter(entries.map(|entry| format!("Not proven: {}\n", entry.text)));
        let waits = !unproven.is_empty()
            || matches!(
                status.reason,
                Some(Reason::Approval | Reason::ProtectedChange)
            );
        let tree = match &status.tree {
            Some(tree) if waits => tree.to_string(),
            _ => return Err(Error::input("nothing waits for approval")),
        };
        let diff = match &status.diff {
            Some(diff) => diff.clone(),
            None => code_change(self.project, &status)?
                .map(|change| change.patch)
                .unwrap_or_default(),
        };
        // The account ends with the explanation, if there is one.
        let explanation = match status.account.or(status.explanation) {
            Some(words) => format!(
                "In the agents' own words:\n{}\n",
                text::indent(&words, "> ")
            ),
            None => String::new(),
        };
        let all = format!("{}\n{explanation}\n{unproven}{diff}", status.message);
        let lines = text::printable(&all)
            .lines()
            .map(|line| line.replace('\t', "    "))
            .collect();
        self.review = Some(Review {
            task: status.task,
            tree,
            lines,
            scroll: 0,
        });
        Ok(Steered::Done("reviewed".to_owned()))
    }
}
