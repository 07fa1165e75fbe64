//! What the watcher shows: a row for each task, which the dashboard, the log and the metrics only read.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::TaskFiles;
use crate::agent::Usage;
use crate::event::Event;
use crate::gate::GateStatus;
use crate::reconcile::{Reason, Status, TaskState};
use crate::text;

const KEPT_LINES: usize = 100;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Standing {
    #[default]
    Queued,
    Running,
    Resting,
    LeftAlone(String),
}

#[derive(Default)]
pub struct Row {
    pub title: String,
    pub standing: Standing,
    /// `None` until it has been worked on, which keeps a row small.
    pub progress: Option<Box<Progress>>,
}

#[derive(Default)]
pub struct Progress {
    pub rest: Option<(TaskState, Option<Reason>)>,
    pub headline: String,
    pub phases: Vec<(String, bool)>,
    pub phase: String,
    pub round: String,
    pub gates: BTreeMap<String, bool>,
    pub seconds: f64,
    /// When the run or gate that is under way began.
    pub busy_since: Option<Instant>,
    pub usage: Usage,
    pub lines: VecDeque<String>,
    /// Something has happened since it last came to rest.
    is_fresh: bool,
    convergences_at_start: u64,
}

#[derive(Default)]
pub struct Sheet {
    pub rows: BTreeMap<String, Row>,
    /// The latest word about the watcher itself.
    pub notice: String,
    pub runs: u64,
    pub gate_runs: u64,
    /// Grows with every change, so that the dashboard knows when to draw.
    pub version: u64,
    convergences: u64,
}

type Log = dyn Fn(Option<&str>, &Event) + Send + Sync;

#[derive(Clone)]
pub struct Board {
    sheet: Arc<Mutex<Sheet>>,
    log: Arc<Log>,
}

impl Board {
    /// `log` gets each event, with its task's name.
    pub fn new(log: impl Fn(Option<&str>, &Event) + Send + Sync + 'static) -> Self {
        Self {
            sheet: Arc::default(),
            log: Arc::new(log),
        }
    }

    pub fn sheet(&self) -> MutexGuard<'_, Sheet> {
        self.sheet.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn edit(&self) -> MutexGuard<'_, Sheet> {
        let mut sheet = self.sheet();
        sheet.version += 1;
        sheet
    }

    pub fn say(&self, event: Event) {
        self.edit().notice = text::one_line(&event.to_string(), 300);
        (self.log)(None, &event);
    }

    pub(super) fn start(&self, name: &str) {
        let mut sheet = self.edit();
        let convergences = sheet.convergences;
        let row = sheet.rows.entry(name.to_owned()).or_default();
        (
            row.standing,
            row.progress.get_or_insert_default().convergences_at_start,
        ) = (Standing::Running, convergences);
    }

    pub(super) fn is_stuck(&self, name: &str) -> bool {
        self.sheet()
            .rows
            .get(name)
            .and_then(Row::state)
            .is_some_and(|state| matches!(state, TaskState::Invalid | TaskState::Blocked))
    }

    /// Whether some task has converged since this one last started.
    pub(super) fn converged_during(&self, name: &str) -> bool {
        let sheet = self.sheet();
        sheet
            .rows
            .get(name)
            .and_then(|row| row.progress.as_ref())
            .is_some_and(|progress| progress.convergences_at_start < sheet.convergences)
    }

    /// `None` for a task that is gone.
    pub(super) fn show(&self, name: &str, found: Option<&TaskFiles>) {
        let mut sheet = self.edit();
        let Some(found) = found else {
            return drop(sheet.rows.remove(name));
        };
        let row = sheet.rows.entry(name.to_owned()).or_default();
        row.title.clone_from(&found.title);
        match (&found.left_alone, &row.standing) {
            (Some(why), Standing::LeftAlone(old)) if why == old => {}
            (Some(why), _) => {
                row.standing = Standing::LeftAlone(why.clone());
                (self.log)(
                    Some(name),
                    &Event::Note {
                        message: format!("left alone: {why}"),
                    },
                );
            }
            (None, Standing::LeftAlone(_)) => row.standing = Standing::Queued,
            (None, _) => {}
        }
    }

    pub(super) fn record(&self, name: &str, event: &Event) {
        // `rest` tells of the end, and only when it is news.
        if matches!(event, Event::Stopped { .. }) {
            return;
        }
        let mut sheet = self.edit();
        sheet.runs += u64::from(matches!(event, Event::RunStarted { .. }));
        sheet.gate_runs += u64::from(matches!(event, Event::GateStarted { .. }));
        if let Some(row) = sheet.rows.get_mut(name) {
            row.progress.get_or_insert_default().follow(event);
        }
        (self.log)(Some(name), event);
    }

    /// Notes how a task's turn ended, and returns whether anything is new.
    pub(super) fn rest(&self, name: &str, status: Option<&Status>) -> bool {
        let mut sheet = self.edit();
        let row = sheet.rows.entry(name.to_owned()).or_default();
        row.standing = Standing::Resting;
        let progress = row.progress.get_or_insert_default();
        let (state, message) = status.map_or(("Stopped".to_owned(), "nothing is lost"), |status| {
            (status.headline(), &status.message)
        });
        let is_news = std::mem::take(&mut progress.is_fresh) || progress.headline != state;
        (progress.busy_since, progress.rest) =
            (None, status.map(|status| (status.state, status.reason)));
        progress.headline.clone_from(&state);
        status.inspect(|status| progress.settle(status));
        if is_news {
            let event = Event::Stopped {
                state,
                message: message.to_owned(),
            };
            progress.note(&event.to_string());
            (self.log)(Some(name), &event);
            sheet.convergences +=
                u64::from(status.is_some_and(|status| status.state == TaskState::Converged));
        }
        is_news
    }
}

impl Progress {
    fn follow(&mut self, event: &Event) {
        self.is_fresh |= !matches!(event, Event::Warning { .. } | Event::Progress { .. });
        match event {
            Event::RunStarted { phase, round, .. } => {
                (self.phase, self.busy_since) = (phase.clone(), Some(Instant::now()));
                self.round = round
                    .rsplit(' ')
                    .next()
                    .filter(|count| count.contains('/'))
                    .unwrap_or("-")
                    .to_owned();
            }
            Event::GateStarted { .. } => return self.busy_since = Some(Instant::now()),
            Event::RunEnded { seconds, .. } => {
                (self.seconds, self.busy_since) = (self.seconds + seconds, None)
            }
            Event::GateEnded {
                gate, ok, seconds, ..
            } => {
                (self.seconds, self.busy_since) = (self.seconds + seconds, None);
                self.gates.insert(gate.clone(), *ok);
            }
            Event::Progress { phases, cost_usd } => {
                return (self.phases, self.usage.cost_usd) = (phases.clone(), *cost_usd);
            }
            _ => {}
        }
        self.note(&event.to_string());
    }

    fn settle(&mut self, status: &Status) {
        self.phases = status
            .phases
            .iter()
            .map(|phase| (phase.name.clone(), phase.done))
            .collect();
        (self.phase, self.round, self.usage) = (
            status.phase.clone().unwrap_or_default(),
            status.iterations.to_string(),
            status.usage,
        );
        let known = status
            .gates
            .0
            .iter()
            .filter(|gate| gate.status != GateStatus::Pending);
        self.gates = known
            .map(|gate| (gate.name.clone(), gate.passed()))
            .collect();
    }

    fn note(&mut self, line: &str) {
        self.lines.push_back(text::one_line(line, 300));
        if self.lines.len() > KEPT_LINES {
            self.lines.pop_front();
        }
    }
}

impl Row {
    /// `None` for a task that is left alone.
    pub fn state(&self) -> Option<TaskState> {
        let progress = self.progress.as_ref();
        match &self.standing {
            Standing::LeftAlone(_) => None,
            // A look that finds nothing to do should not make the row flicker.
            Standing::Running
                if progress
                    .is_some_and(|progress| progress.is_fresh || progress.rest.is_none()) =>
            {
                Some(TaskState::Reconciling)
            }
            _ => Some(
                progress
                    .and_then(|progress| progress.rest)
                    .map_or(TaskState::Pending, |rest| rest.0),
            ),
        }
    }
}
