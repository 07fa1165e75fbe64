//! What the watcher shows: a row for each task, which the dashboard, the log and the metrics only read.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use super::task_files::TaskFiles;
use crate::agent::Usage;
use crate::event::Event;
use crate::lab::GateStatus;
use crate::reconcile::{Status, TaskState};
use crate::{report, text};

const KEPT_LINES: usize = 100;

/// What the watcher is doing with a task just now.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Activity {
    #[default]
    Queued,
    Running,
    Resting,
    LeftAlone(String),
}

/// One task on the board.
#[derive(Default)]
pub struct Row {
    pub title: String,
    pub activity: Activity,
    /// `None` until it has been worked on, which keeps a row small.
    pub progress: Option<Box<Progress>>,
}

#[derive(Default)]
pub struct Progress {
    pub rest: Option<TaskState>,
    /// What its last rest means to a person.
    pub meaning: Option<report::Standing>,
    pub pr_url: Option<String>,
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
}

/// All that is on the board.
#[derive(Default)]
pub struct Sheet {
    pub rows: BTreeMap<String, Row>,
    /// The latest word about the watcher itself.
    pub notice: String,
    /// The address of the page, if one is served.
    pub page: Option<String>,
    /// How the latest jobs that the page asked for have ended, and how many have in all.
    notices: (VecDeque<Notice>, u64),
    pub runs: u64,
    pub gate_runs: u64,
    /// Grows with every change, so that the dashboard knows when to draw.
    pub version: u64,
}

/// How a job that a person asked for has ended.
#[derive(Clone, serde::Serialize)]
pub struct Notice {
    pub task: String,
    pub ok: bool,
    pub message: String,
}

impl Notice {
    pub(super) fn new(task: &str, ok: bool, message: &str) -> Self {
        let message = text::one_line(&crate::process::secrets::redact(message), 600);
        Self {
            task: task.to_owned(),
            ok,
            message,
        }
    }
}

type Log = dyn Fn(Option<&str>, &Event) + Send + Sync;

/// What a watcher shows: a row for each task. The dashboard, the page and the metrics all read it.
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

    pub(super) fn post(&self, notice: Notice) {
        let (latest, count) = &mut self.edit().notices;
        *count += 1;
        latest.truncate(KEPT_LINES);
        latest.push_front(notice);
    }

    /// The number of the latest notice, and those after `seen`, oldest first.
    pub fn notices_after(&self, seen: u64) -> (u64, Vec<Notice>) {
        let (latest, count) = &self.sheet().notices;
        let new = latest.iter().take(count.saturating_sub(seen) as usize);
        (*count, new.rev().cloned().collect())
    }

    /// Shows the task as running, and returns what takes its events.
    pub(super) fn start(&self, name: &str) -> impl Fn(&Event) + use<> {
        let (board, name) = (self.clone(), name.to_owned());
        self.edit().rows.entry(name.clone()).or_default().activity = Activity::Running;
        move |event| board.record(&name, event)
    }

    /// `None` for a task that is gone.
    pub(super) fn show(&self, name: &str, found: Option<&TaskFiles>) {
        let mut sheet = self.edit();
        let Some(found) = found else {
            sheet.rows.remove(name);
            return;
        };
        let row = sheet.rows.entry(name.to_owned()).or_default();
        row.title.clone_from(&found.title);
        match (&found.left_alone, &row.activity) {
            (Some(why), Activity::LeftAlone(old)) if why == old => {}
            (Some(why), _) => {
                row.activity = Activity::LeftAlone(why.clone());
                let message = format!("left alone: {why}");
                (self.log)(Some(name), &Event::Note { message });
            }
            (None, Activity::LeftAlone(_)) => row.activity = Activity::Queued,
            (None, _) => {}
        }
    }

    fn record(&self, name: &str, event: &Event) {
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

    /// Shows how a task's turn ended. The log is told only if that is news.
    pub(super) fn rest(&self, name: &str, status: Option<&Status>, is_news: bool) {
        let mut sheet = self.edit();
        let row = sheet.rows.entry(name.to_owned()).or_default();
        row.activity = Activity::Resting;
        let progress = row.progress.get_or_insert_default();
        progress.is_fresh = false;
        progress.busy_since = None;
        progress.rest = status.map(|status| status.state);
        if let Some(status) = status {
            progress.take_status(status);
        }
        if is_news {
            let event = Event::Stopped {
                state: status.map_or("Stopped".to_owned(), Status::name),
                reason: status.and_then(|status| status.reason),
                message: status
                    .map_or("nothing is lost", |status| &status.message)
                    .to_owned(),
            };
            progress.note(&event.to_string());
            (self.log)(Some(name), &event);
        }
    }
}

impl Progress {
    fn follow(&mut self, event: &Event) {
        self.is_fresh |= event.shows_work();
        match event {
            Event::RunStarted { phase, count, .. } => {
                self.phase.clone_from(phase);
                self.busy_since = Some(Instant::now());
                self.round = count.map_or("-".to_owned(), |count| count.to_string());
            }
            Event::GateStarted { .. } => {
                self.busy_since = Some(Instant::now());
                return;
            }
            Event::RunEnded { seconds, .. } => {
                self.seconds += seconds;
                self.busy_since = None;
            }
            Event::GateEnded {
                gate,
                ok,
                seconds,
                is_detail,
                ..
            } => {
                self.seconds += seconds;
                self.busy_since = None;
                if *is_detail {
                    return;
                }
                self.gates.insert(gate.clone(), *ok);
            }
            Event::Progress { phases, cost_usd } => {
                self.phases.clone_from(phases);
                self.usage.cost_usd = *cost_usd;
                return;
            }
            _ if event.is_silent() => return,
            _ => {}
        }
        self.note(&event.to_string());
    }

    fn take_status(&mut self, status: &Status) {
        self.phases = status.progress();
        self.phase = status.phase.as_deref().unwrap_or_default().to_owned();
        self.round = status.iterations.to_string();
        self.usage = status.usage;
        let mut meaning = report::Standing::of(status);
        // Cut short, "1 test failed without the change" would read as bad news.
        if meaning.group == report::Group::Ready {
            meaning.reason = format!("{}: {}", status.evidence.proof, meaning.reason);
        }
        self.meaning = Some(meaning);
        self.pr_url = status.pr_url.as_deref().map(|url| text::one_line(url, 200));
        let gates = status.evidence.gates.0.iter();
        let known = gates.filter(|gate| gate.status != GateStatus::Pending);
        self.gates = BTreeMap::from_iter(known.map(|gate| (gate.name.clone(), gate.passed())));
    }

    fn note(&mut self, line: &str) {
        self.lines.push_back(text::one_line(line, 300));
        if self.lines.len() > KEPT_LINES {
            self.lines.pop_front();
        }
    }
}

impl Row {
    /// What it rests with. `None` while it runs, is queued or is left alone.
    pub fn meaning(&self) -> Option<&report::Standing> {
        match self.state()? {
            TaskState::Reconciling => None,
            _ => self.progress.as_ref()?.meaning.as_ref(),
        }
    }

    /// `None` for a task that is left alone.
    pub fn state(&self) -> Option<TaskState> {
        match (&self.activity, &self.progress) {
            (Activity::LeftAlone(_), _) => None,
            // A look that finds nothing to do should not make the row flicker.
            (Activity::Running, Some(progress)) if progress.is_fresh || progress.rest.is_none() => {
                Some(TaskState::Reconciling)
            }
            (_, Some(progress)) => Some(progress.rest.unwrap_or(TaskState::Pending)),
            (_, None) => Some(TaskState::Pending),
        }
    }
}
