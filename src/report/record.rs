//! What this repository's whole history says: how each agent has done, and what keeps going wrong.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::project::ledger::{Ledger, Mark, MarkKind};
use crate::text;

/// A failure in fewer tasks may be chance.
const RECURRING: usize = 3;
const SHOWN_FAILURES: usize = 3;

#[derive(Serialize)]
pub struct AgentRecord {
    pub agent: String,
    /// The tasks, parts and attempts that it has implemented, and that have converged or stalled.
    pub tasks: usize,
    pub converged: usize,
    pub races_won: usize,
    /// The mean over those that have converged and report a cost.
    pub cost_usd: Option<f64>,
}

#[derive(Serialize)]
pub struct RecurringFailure {
    pub failure: String,
    pub tasks: usize,
}

/// How each agent has done in this repository, and which failures keep coming back.
#[derive(Default, Serialize)]
pub struct Record {
    pub agents: Vec<AgentRecord>,
    pub recurring: Vec<RecurringFailure>,
}

impl Record {
    pub fn of(marks: &[Mark]) -> Self {
        // Of each task, only the latest end and the latest win count.
        let (mut ends, mut wins) = (BTreeMap::new(), BTreeMap::new());
        for mark in marks {
            match mark.kind {
                MarkKind::Converged | MarkKind::Stalled => ends.insert(&mark.task, mark),
                MarkKind::Won => wins.insert(&mark.task, mark),
                _ => continue,
            };
        }
        let mut by_agent = BTreeMap::<&String, Vec<&Mark>>::new();
        ends.values()
            .for_each(|mark| by_agent.entry(&mark.subject).or_default().push(mark));
        let record = |(agent, marks): (&String, Vec<&Mark>)| {
            let converged = marks.iter().filter(|mark| mark.kind == MarkKind::Converged);
            let costs = Vec::from_iter(converged.clone().filter_map(|mark| mark.cost_usd));
            AgentRecord {
                agent: agent.clone(),
                tasks: marks.len(),
                converged: converged.count(),
                races_won: wins.values().filter(|win| win.subject == *agent).count(),
                cost_usd: (!costs.is_empty())
                    .then(|| costs.iter().sum::<f64>() / costs.len() as f64),
            }
        };
        let failures = Ledger::tasks_by_subject(marks, MarkKind::Failed).into_iter();
        let failures = failures.map(|(failure, tasks)| RecurringFailure {
            failure: failure.to_owned(),
            tasks: tasks.len(),
        });
        let mut recurring = Vec::from_iter(failures.filter(|failure| failure.tasks >= RECURRING));
        recurring.sort_by_key(|failure| std::cmp::Reverse(failure.tasks));
        Self {
            agents: by_agent.into_iter().map(record).collect(),
            recurring,
        }
    }

    /// `quote` makes a name harmless where the lines are shown.
    pub fn lines(&self, quote: fn(&str) -> String) -> Vec<String> {
        let agent = |record: &AgentRecord| {
            let won = (record.races_won > 0)
                .then(|| format!(", won {}", text::count(record.races_won, "race")));
            let cost = record
                .cost_usd
                .map(|cost| format!(", ${cost:.2} for each that did"));
            format!(
                "{} converged on {} of {}{}{}.",
                quote(&record.agent),
                record.converged,
                text::count(record.tasks, "task"),
                cost.unwrap_or_default(),
                won.unwrap_or_default()
            )
        };
        let failure = |recurring: &RecurringFailure| {
            format!(
                "Keeps coming back, in {} tasks: {}.",
                recurring.tasks,
                quote(&recurring.failure)
            )
        };
        self.agents
            .iter()
            .map(agent)
            .chain(self.recurring.iter().take(SHOWN_FAILURES).map(failure))
            .collect()
    }
}
