//! Holds the check subagent until `judge` has nothing against the change that a check round would be sent to mend.
//!
//! Some hosts have no cap of their own, so each block counts as a check round, under the loop's limits.

use std::io::{BufRead, BufReader, Read};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::subagent::role_of;
use super::{Call, Reply};
use crate::change::{BranchPoint, Change};
use crate::config::{Config, Layers, Role};
use crate::context::{self, Round, Situation, markers};
use crate::error::Result;
use crate::git::Git;
use crate::lab::{Experiment, Lab, Order, Reuse};
use crate::project::criteria::Criterion;
use crate::project::{ContextKey, Task};
use crate::proof::{self, Circumstances, Claims, CriterionRow, Depth, Excusable, Need, Question};
use crate::reconcile::standalone::{Next, Standalone};
use crate::reconcile::{Reason, branch_point_here, workspace_here};
use crate::{files, inquiry, text};

const COUNT_LASTS: SignedDuration = SignedDuration::from_mins(30);

/// What is remembered between two stops of one subagent.
#[derive(Default, Serialize, Deserialize)]
struct Count {
    task: String,
    iteration: u32,
    started_at: Timestamp,
    /// The 30 minutes run from here, or slow gates would reset the count before it reached the cap.
    blocked_at: Timestamp,
    /// What the subagent has claimed in its earlier replies.
    #[serde(default)]
    claims: Claims,
    /// The surviving mutants and unrun lines that it was last shown.
    #[serde(default)]
    excusable: Vec<Excusable>,
}

impl Call {
    pub(super) fn subagent_stop(&self) -> Result<Reply> {
        let prompt = self.subagent_prompt().unwrap_or_default();
        if role_of(self.text("agent_type"), &prompt) != Some(Role::Check) {
            return Ok(Reply::Nothing);
        }
        let Some(task) = self.task_of(&prompt)? else {
            return Ok(Reply::Nothing);
        };
        let key = self.key.as_ref().map_or("session", ContextKey::as_str);
        let runtime = self.project.create_runtime()?;
        let file = runtime.join(format!("ralph/{key}.json"));
        let now = Timestamp::now();
        let earlier = files::read_cache(&file).filter(|count: &Count| {
            count.task == task.path && now.duration_since(count.blocked_at) < COUNT_LASTS
        });
        let is_first = earlier.is_none();
        let mut count = earlier.unwrap_or_else(|| Count {
            task: task.path.clone(),
            started_at: now,
            ..Count::default()
        });
        let config = Layers::load(&self.project)?.resolve_files(Some(&task))?;
        let criteria = self.criteria(&task, &config)?;
        let mut reply =
            proof::Reply::read(self.text("last_assistant_message"), &criteria, Role::Check);
        reply.excuse(&count.excusable, Role::Check);
        count.claims.add(reply.claims);
        let (mut failure, mut situation) =
            self.obstacle(&task, &config, criteria, count.claims.clone())?;
        // An objection is asked about in each round, and any other line once.
        reply.unread.retain(|(word, _)| word.objects() || is_first);
        if failure.is_none() && !reply.unread.is_empty() {
            failure = Some("a line of the reply cannot be read".to_owned());
            situation.round = Some(Round::Reword);
            situation.unread = reply.unread.into_iter().map(|(_, line)| line).collect();
        }
        let Some(failure) = failure else {
            files::remove(&file)?;
            let open = situation.criteria.iter().filter(|row| row.needs_person());
            let open = text::list(open.map(CriterionRow::shortfall), 5);
            return Ok(if open.is_empty() {
                Reply::Nothing
            } else {
                Reply::Notice(format!("trellis: the gates pass, and {open}."))
            });
        };
        let spent = count.iteration;
        let mut rounds = Standalone::new(&self.project, Some(&task))?;
        rounds.spend(&config, &config.repair, spent);
        if let Next::Stop(outcome) = rounds.next(&config, &config.repair) {
            files::remove(&file)?;
            let why = match outcome.reason {
                Reason::BudgetExceeded => format!("{failure}, and {}", outcome.message),
                _ => format!("After {}, {failure}", text::count(spent, "round")),
            };
            let notice = format!("trellis: {} is unverified. {why}.", task.name);
            return Ok(Reply::Notice(notice));
        }
        count.iteration += 1;
        count.blocked_at = Timestamp::now();
        count.excusable = situation.excusable.clone();
        files::write_json(&file, &count)?;
        let prompt = context::resumed(&self.project, &task, Role::Check, &situation)?;
        Ok(Reply::Block(format!(
            "You cannot stop yet (round {} of {}): {failure}.\n\n{prompt}",
            count.iteration, config.limits.iterations
        )))
    }

    /// The event has no prompt, but Claude Code's transcript of the subagent starts with it.
    fn subagent_prompt(&self) -> Option<String> {
        let transcript = std::fs::File::open(self.text("agent_transcript_path")).ok()?;
        let mut lines = BufReader::new(transcript.take(files::MAX_BYTES)).lines();
        let first: Value = serde_json::from_str(&lines.next()?.ok()?).ok()?;
        let content = &first["message"]["content"];
        Some(content.as_str().or(content[0]["text"].as_str())?.to_owned())
    }

    /// With no gates, the agent has to give its word.
    fn missing_markers(&self, task: &Task) -> Result<(Option<String>, Situation)> {
        let markers = markers::of(&self.project, task)?;
        let missing = markers::missing(&markers, self.text("last_assistant_message")).join(", ");
        let failure =
            (!missing.is_empty()).then(|| format!("these markers are missing: {missing}"));
        let situation = Situation {
            markers,
            ..Situation::default()
        };
        Ok((failure, situation))
    }

    /// What keeps the work from passing, if anything does, and all that the agent is to be told.
    fn obstacle(
        &self,
        task: &Task,
        config: &Config,
        criteria: Vec<Criterion>,
        claims: Claims,
    ) -> Result<(Option<String>, Situation)> {
        let git = match Git::open(&self.project.here) {
            // Outside a repository there are no added lines to hold against the specs.
            Err(_) if config.gates.is_empty() => return self.missing_markers(task),
            git => git?,
        };
        let workspace = workspace_here(&self.project, git, Some(task))?;
        let (git, dir) = (&workspace.git, &workspace.evidence);
        let lab = Lab::new(&self.project, git, config, dir, Reuse::Passes);
        let (gates, scan) =
            lab.run_in(&Order::in_checkout(config), &workspace, workspace.scan()?)?;
        if !gates.is_complete() {
            let failure = "the gates keep rewriting files".to_owned();
            return Ok((Some(failure), Situation::default()));
        }
        let head = scan.head.map(|head| BranchPoint {
            commit: head.commit,
            tree: head.tree,
        });
        let point = branch_point_here(&self.project, git, task).or(head);
        // Before the first commit there is nothing to hold the change against.
        let depth = if point.is_some() {
            Depth::Review
        } else {
            Depth::Gates
        };
        let point = point.unwrap_or_else(|| BranchPoint::of_no_change(&scan.tree));
        let change = Change::read(git, config, point, scan.tree)?;
        // The host is waiting, so an experiment that could only inform is made only to try a claim.
        let wanted: fn(&Need) -> bool = if claims.ties.is_empty() {
            |need| !need.is_optional
        } else {
            |need| {
                !need.is_optional
                    || !matches!(
                        need.order.experiment,
                        Experiment::Probed { .. }
                            | Experiment::Mutant(_)
                            | Experiment::Switched { .. }
                            | Experiment::Warm(_)
                            | Experiment::Reverted { .. }
                    )
            }
        };
        let circumstances = Circumstances {
            criteria,
            claims,
            ..Circumstances::of_files_alone(&change)
        };
        let question = Question {
            config,
            depth,
            change: &change,
            circumstances: &circumstances,
        };
        let verdict = inquiry::conclude(&lab, question, &gates, wanted)?;
        let obstacle = verdict.obstacle();
        if obstacle.is_none() && config.gates.is_empty() {
            return self.missing_markers(task);
        }
        let situation = Situation {
            role: Some(Role::Check),
            forbidden: verdict.forbidden_lines(),
            shortfall: verdict.shortfall(),
            survivors: verdict.evidence.mutants.survived.clone(),
            reach: verdict.evidence.reach.clone(),
            excusable: verdict.evidence.excusable(),
            failures: obstacle
                .map(|finding| finding.gates.clone())
                .unwrap_or_default(),
            criteria: if verdict.is_accepted {
                verdict.evidence.criteria.clone()
            } else {
                Vec::new()
            },
            ..Situation::default()
        };
        Ok((obstacle.map(|finding| finding.message.clone()), situation))
    }
}
