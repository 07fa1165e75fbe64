//! Facts about runs: which of them spend an attempt, and what they complete.

use jiff::Timestamp;

use crate::agent::{Ending, Usage};
use crate::config::Role;
use crate::outcome::{Outcome, Reason};
use crate::proof::Reply;
use crate::reconcile::action::{Dispatch, Purpose};
use crate::reconcile::fact::{RunEnded, RunFact};
use crate::reconcile::state::{
    Account, Counts, Intent, KEPT_RUNS, Occasion, Setback, State, Unread,
};
use crate::reconcile::status::Run;
use crate::text;

/// How much of an agent's last message is kept.
const MESSAGE_BYTES: usize = 4000;
/// How many runs' last messages are.
const KEPT_ACCOUNTS: usize = 12;
const KEPT_SETBACKS: usize = 6;

impl State {
    pub(super) fn apply_to_runs(&mut self, fact: RunFact) {
        match fact {
            RunFact::Started {
                dispatch,
                at,
                is_confined,
                configuration,
                strictness,
                challenged,
            } => {
                if let Some(tests) = challenged {
                    self.open_challenge(&dispatch.phase.name, &tests);
                }
                self.approvals.guarded = configuration;
                self.approvals.strictness = strictness.map(|demands| *demands);
                self.delivery.wants_newer_base = false;
                self.start_run(&dispatch, at, is_confined);
            }
            RunFact::Ended(ended) => self.end_run(*ended),
            RunFact::Stopped(at) => {
                if let Some(run) = self.history.runs.last_mut()
                    && run.ending.is_none()
                {
                    run.seconds = at.duration_since(run.started).as_secs_f64();
                }
            }
            RunFact::CutShort(usage) => {
                if let Some(run) = self.history.runs.last_mut() {
                    run.usage = usage;
                    let label = run.phase.clone();
                    self.add_usage(label, usage);
                }
            }
            RunFact::Used { label, usage } => self.add_usage(label, usage),
            RunFact::PausesShared(faults) => self.command.faults = faults,
        }
    }

    /// Spends the attempt. It is given back if the run turns out not to count.
    fn start_run(&mut self, dispatch: &Dispatch, at: Timestamp, is_confined: bool) {
        self.history.confined_runs += u32::from(is_confined);
        self.intent = Some(Intent::Run {
            refund: Some(self.counts().clone()),
        });
        self.command.has_begun_work = true;
        self.end_approval();
        let continued = &mut self.generation.continued;
        let continued = continued.take_if(|(label, _)| label == dispatch.label());
        self.attempts.conversations.extend(continued);
        match (dispatch.purpose, &dispatch.failure, &self.delivery.feedback) {
            (Purpose::Feedback, _, Some(feedback)) => {
                self.delivery.occasion = Some(Occasion::Feedback(feedback.summary.clone()));
                let items = feedback.items.join("\n");
                let what = format!("the pull request had this feedback:\n{items}");
                self.note_setback(what, true);
                // What this round breaks gets a ladder of its own.
                self.start_new_ladder();
            }
            (_, Some(failure), _) => {
                let repair = Occasion::Repair(failure.clone());
                self.delivery.occasion.get_or_insert(repair);
                if dispatch.phase.until_verified && dispatch.purpose != Purpose::Resolve {
                    self.note_setback(failure.clone(), false);
                }
            }
            _ => {}
        }
        let counts = &mut self.attempts.counts;
        let ladder = &mut counts.ladder;
        let phase = &dispatch.phase.name;
        match dispatch.purpose {
            Purpose::Phase => *ladder.attempts.entry(phase.clone()).or_default() += 1,
            Purpose::Debug => ladder.debug += 1,
            Purpose::Held => counts.holds += 1,
            Purpose::Reword => counts
                .unread
                .iter_mut()
                .for_each(|unread| unread.is_asked = true),
            Purpose::Rewrite => counts.rewrites += 1,
            Purpose::Resolve => counts.resolves += 1,
            Purpose::Feedback => counts.feedback += 1,
        }
        if dispatch.purpose != Purpose::Reword {
            ladder.escalated = dispatch.purpose == Purpose::Debug;
        }
        if let (Purpose::Phase | Purpose::Debug, Some(failure)) =
            (dispatch.purpose, &dispatch.failure)
        {
            ladder.faced.push((self.seen.tree.clone(), failure.clone()));
        }
        let run = Run {
            number: self.next_run_number(),
            phase: dispatch.label().to_owned(),
            role: dispatch.role(),
            agent: dispatch.agent.clone(),
            started: at,
            seconds: 0.0,
            ending: None,
            usage: Usage::default(),
            refused_write: None,
        };
        let runs = &mut self.history.runs;
        runs.drain(..runs.len().saturating_sub(KEPT_RUNS - 1));
        runs.push(run);
    }

    fn end_run(&mut self, ended: RunEnded) {
        let (dispatch, outcome, at) = (&ended.dispatch, &ended.outcome, ended.at);
        let label = dispatch.label().to_owned();
        let agent = dispatch.agent.clone().unwrap_or_default();
        self.add_usage(label.clone(), outcome.usage);
        if let Some(conversation) = &outcome.conversation {
            self.history.latest_conversation = Some(conversation.clone());
            if dispatch.role() == Some(Role::Implement) {
                self.history.implement_conversation = Some((label.clone(), conversation.clone()));
            }
        }
        if let Some(run) = self.history.runs.last_mut() {
            run.ending = Some(outcome.ending.summary());
            run.usage = outcome.usage;
            run.refused_write.clone_from(&outcome.refused_write);
            run.seconds = at.duration_since(run.started).as_secs_f64();
        }
        let faults = &mut self.command.faults;
        faults.record(
            &agent,
            &outcome.ending,
            at,
            ended.backoff,
            ended.jitter_seed,
        );
        let has_had_its_round = matches!(outcome.ending, Ending::Finished(_) | Ending::Failed(_));
        let was_to_repair = matches!(dispatch.purpose, Purpose::Phase | Purpose::Debug)
            && dispatch.failure.is_some();
        self.attempts.has_stale_failures |= has_had_its_round && was_to_repair;
        let refund = self.take_refund().unwrap_or_default();
        let conversations = &mut self.attempts.conversations;
        let resumed = conversations
            .remove(&label)
            .filter(|old| old.agent == agent);
        let blocked = match &outcome.ending {
            Ending::Finished(_) => {
                if let Some(conversation) = &outcome.conversation {
                    conversations.insert(label, conversation.clone());
                }
                return self.finish_run(&ended);
            }
            // The next run starts a fresh conversation, which may work.
            Ending::ConversationLost(_) if resumed.is_some() => {
                self.attempts.counts = refund;
                return;
            }
            Ending::Failed(_) if ended.disk_is_full => {
                let message =
                    "the disk is full\n  help: free some disk space and run the same command";
                Some(Outcome::new(Reason::SetupFailed, message))
            }
            Ending::Failed(why) | Ending::ConversationLost(why) => {
                self.attempts.counts.last_failure = Some(why.clone());
                self.attempts.counts.last_ended = Some(at);
                return;
            }
            Ending::Refused(why) => Some(Outcome::new(Reason::AuthFailed, why)),
            Ending::Unavailable(why) => Some(Outcome::new(Reason::AgentUnavailable, why)),
            Ending::Transient { .. } | Ending::UsageLimit { .. } => None,
        };
        // The provider or the machine failed, so the attempt is given back and the conversation kept.
        self.attempts.counts = refund;
        self.command.blocked = blocked;
        if let Some(old) = resumed {
            conversations.insert(label, outcome.conversation.clone().unwrap_or(old));
        }
    }

    fn finish_run(&mut self, ended: &RunEnded) {
        let (dispatch, outcome, reply) = (&ended.dispatch, &ended.outcome, &ended.reply);
        self.attempts.counts.last_failure = None;
        self.attempts.counts.last_ended = Some(ended.at);
        if dispatch.phase.until_verified {
            self.generation.marked.clone_from(&ended.marked);
        }
        let message = text::printable(&text::abridged(reply.prose.trim(), MESSAGE_BYTES));
        self.claims.add(reply.claims.clone());
        if !self.is_challenge_open() {
            // With no test to show for it, an objection of finish's is for a person to read.
            let unheard = std::mem::take(&mut self.claims.proposed).objections;
            self.claims.challenge.doubts.extend(unheard.clone());
            self.claims.challenge.objections.extend(unheard);
        }
        if reply.subject.is_some() {
            self.generation.subject.clone_from(&reply.subject);
            if self.delivery.commit().is_none()
                && (self.generation.start.is_none() || self.subject.is_none())
            {
                self.subject.clone_from(&reply.subject);
            }
        }
        self.note_unread(dispatch, reply);
        if dispatch.purpose != Purpose::Reword {
            self.keep_account(dispatch, &message);
        }
        if dispatch.role() == Some(Role::Finish) {
            for setback in &mut self.history.setbacks {
                setback.is_taught = true;
            }
        }
        if dispatch.purpose == Purpose::Feedback {
            self.owe_reply(&message);
        }
        if let Some(why) = &reply.dispute {
            let message = format!("the agent disputes the test for {why}");
            self.attempts.halt = Some(Outcome::new(Reason::Disputed, message));
            return;
        }
        if let Some(why) = outcome.ending.blocked_reason() {
            let is_of_the_work = matches!(
                dispatch.purpose,
                Purpose::Phase | Purpose::Debug | Purpose::Reword
            ) && dispatch.role().is_some();
            self.attempts.question = is_of_the_work.then(|| why.clone());
            let message = format!("the agent says: {why}");
            self.attempts.halt = Some(Outcome::new(Reason::NeedsHuman, message));
            return;
        }
        match dispatch.purpose {
            Purpose::Phase => {
                self.generation.done.insert(dispatch.phase.name.clone());
            }
            Purpose::Held => self.approvals.explanation = Some(message),
            Purpose::Resolve => {
                if let Some(merge) = &mut self.delivery.incoming {
                    merge.is_attended = true;
                }
            }
            Purpose::Feedback => self.delivery.feedback = None,
            Purpose::Debug | Purpose::Reword | Purpose::Rewrite => {}
        }
    }

    /// An objection that could not be read stands until the agent has put it in a form that can, or has taken it back.
    fn note_unread(&mut self, dispatch: &Dispatch, reply: &Reply) {
        let unread = &mut self.attempts.counts.unread;
        if dispatch.purpose == Purpose::Reword {
            if let Some(unread) = unread {
                let lines = &mut unread.lines;
                lines.extend(reply.unread.clone());
                lines.retain(|(word, _)| !reply.answered.contains(word));
            }
            return;
        }
        *unread = dispatch
            .role()
            .filter(|_| !reply.unread.is_empty())
            .map(|role| Unread {
                label: dispatch.label().to_owned(),
                role,
                agent: dispatch.agent.clone().unwrap_or_default(),
                lines: reply.unread.clone(),
                is_asked: false,
            });
    }

    fn note_setback(&mut self, what: String, is_feedback: bool) {
        let what = text::abridged(&what, MESSAGE_BYTES);
        let setback = Setback {
            what,
            tree: self.seen.tree.clone(),
            is_feedback,
            is_taught: false,
        };
        let setbacks = &mut self.history.setbacks;
        if !setbacks.contains(&setback) {
            setbacks.drain(..setbacks.len().saturating_sub(KEPT_SETBACKS - 1));
            setbacks.push(setback);
        }
    }

    fn keep_account(&mut self, dispatch: &Dispatch, message: &str) {
        let Some(role) = dispatch.role() else {
            return;
        };
        let accounts = &mut self.generation.accounts;
        // The first is implement's, which says the most.
        if accounts.len() >= KEPT_ACCOUNTS {
            accounts.remove(1);
        }
        accounts.push(Account {
            phase: dispatch.label().to_owned(),
            role,
            failure: dispatch.failure.clone(),
            text: message.to_owned(),
        });
    }

    /// Gives the attempt back, for a run that was stopped or could not begin. One that a crash ended stays spent.
    pub(super) fn abandon_run(&mut self) {
        if !self.command.has_begun_work {
            return;
        }
        if let Some(counts) = self.take_refund() {
            self.attempts.counts = counts;
            if let Some(run) = self.history.runs.last_mut() {
                run.ending = Some("interrupted".to_owned());
            }
        }
    }

    /// The counts from before the run that is under way. After this, that run has ended.
    pub(super) fn take_refund(&mut self) -> Option<Counts> {
        match &mut self.intent {
            Some(Intent::Run { refund }) => refund.take(),
            _ => None,
        }
    }

    fn add_usage(&mut self, label: String, usage: Usage) {
        let total = self.history.usage.entry(label).or_default();
        *total = *total + usage;
    }
}
