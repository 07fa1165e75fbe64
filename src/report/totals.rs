//! What was used in a period: in all, over time and by task.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use serde::Serialize;

use crate::agent::Usage;
use crate::project::Project;
use crate::project::ledger::{AgentRow, GateRow, Ledger};
use crate::reconcile::Status;

/// Every time zone's hours begin on a multiple of this.
const SLOT_SECONDS: i64 = 15 * 60;

#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Totals {
    #[serde(flatten)]
    pub usage: Usage,
    pub agent_calls: u64,
    pub gate_minutes: f64,
}

/// The runs of agents and gates in a period, which can be added up in several ways.
pub struct Spending {
    agents: Vec<AgentRow>,
    gates: Vec<GateRow>,
}

impl Totals {
    fn add_call(&mut self, row: &AgentRow) {
        self.agent_calls += 1;
        self.usage = self.usage
            + Usage {
                input_tokens: row.input_tokens,
                output_tokens: row.output_tokens,
                cost_usd: row.cost_usd,
            };
    }
}

impl Spending {
    /// `statuses` add the runs that the ledger lacks: those under way, in a cluster, or of 0.1.0.
    pub fn of<'a>(
        project: &Project,
        since: Timestamp,
        statuses: impl IntoIterator<Item = &'a Status>,
    ) -> Self {
        let ledger = Ledger(project);
        let mut agents = ledger.agent_runs(since);
        let booked: HashSet<(&str, u32)> = agents
            .iter()
            .filter_map(|row| Some((row.task.as_str(), row.run?)))
            .collect();
        let mut others = Vec::new();
        for status in statuses {
            for run in &status.runs {
                if run.role.is_some()
                    && run.started > since
                    && !booked.contains(&(status.task.as_str(), run.number))
                {
                    others.push(
                        run.usage
                            .as_row(run.started, &status.task, Some(run.number)),
                    );
                }
            }
        }
        agents.append(&mut others);
        Self {
            agents,
            gates: ledger.gate_runs(since),
        }
    }

    pub fn total(&self) -> Totals {
        let mut total = Totals::default();
        for row in &self.agents {
            total.add_call(row);
        }
        for row in &self.gates {
            total.gate_minutes += row.seconds / 60.0;
        }
        total
    }

    /// By the start of each quarter of an hour in which anything ran.
    pub fn over_time(&self) -> BTreeMap<Timestamp, Totals> {
        let slot = |at: Timestamp| {
            Timestamp::from_second(at.as_second() / SLOT_SECONDS * SLOT_SECONDS).unwrap_or(at)
        };
        let mut slots: BTreeMap<Timestamp, Totals> = BTreeMap::new();
        for row in &self.agents {
            slots.entry(slot(row.at)).or_default().add_call(row);
        }
        for row in &self.gates {
            slots.entry(slot(row.at)).or_default().gate_minutes += row.seconds / 60.0;
        }
        slots
    }

    /// The dearest first. Gates are left out, since tasks share many of their runs.
    pub fn by_task(&self) -> Vec<(&str, Totals)> {
        let mut tasks: BTreeMap<&str, Totals> = BTreeMap::new();
        for row in &self.agents {
            tasks.entry(&row.task).or_default().add_call(row);
        }
        let mut tasks = Vec::from_iter(tasks);
        let cost = |totals: &Totals| totals.usage.cost_usd.unwrap_or(0.0);
        tasks.sort_by(|(_, one), (_, other)| {
            cost(other)
                .total_cmp(&cost(one))
                .then(other.agent_calls.cmp(&one.agent_calls))
        });
        tasks
    }
}
