//! Reads `state.json` as release 0.1.0 wrote it. The names here are that format's own.
//!
//! The file stays as it is until the state next changes, so merely looking at a task never shuts 0.1.0 out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::agent::provider::Faults;
use crate::agent::{Conversation, Usage};
use crate::config::PhaseName;
use crate::forge::PullRequest;
use crate::git::{CommitId, TreeId};
use crate::outcome::Outcome;
use crate::proof::Approvals;
use crate::reconcile::state::{
    Attempts, BranchPoint, ClusterTask, Command, ConfigurationFiles, Counts, Delivery, Feedback,
    Generation, History, InPlace, Intent, Merge, Oversight, Placement, Progress, Reported, Seen,
    Snapshot, Stack, Stage, State, Worktree,
};
use crate::reconcile::status::{Condition, Run};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Old {
    #[serde(rename = "site")]
    place: Option<OldPlacement>,
    seen: Seen,
    #[serde(rename = "flight")]
    intent: Option<Intent>,
    generation: u32,
    done: BTreeSet<PhaseName>,
    counts: Counts,
    halt: Option<Outcome>,
    restless_generations: u32,
    marked: Option<TreeId>,
    hint: Option<String>,
    command: OldCommand,
    conversations: BTreeMap<String, Conversation>,
    usage: BTreeMap<String, Usage>,
    runs: Vec<Run>,
    snapshot: Option<Snapshot>,
    delivered: Option<CommitId>,
    remote: Option<Box<ClusterTask>>,
    journaled: u32,
    pushed: Option<CommitId>,
    published: Option<(CommitId, bool)>,
    pull_request: Option<PullRequest>,
    merge: Option<Merge>,
    #[serde(rename = "landed")]
    merge_commit: Option<CommitId>,
    feedback: Option<Feedback>,
    answered: BTreeSet<String>,
    is_hand_edited: bool,
    released_tree: Option<TreeId>,
    explanation: Option<String>,
    approved: BTreeMap<String, String>,
    approved_trees: BTreeMap<PhaseName, TreeId>,
    guarded: Option<ConfigurationFiles>,
    merged: bool,
    phase: Option<PhaseName>,
    conditions: Vec<Condition>,
}

#[derive(Deserialize)]
struct OldPlacement {
    top: PathBuf,
    branch: Option<String>,
    base: String,
    point: CommitId,
    point_tree: TreeId,
    local: Vec<String>,
    spec_seed: Option<TreeId>,
    stage: Stage,
    stacked_on: Option<Stack>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OldCommand {
    blocked: Option<Outcome>,
    faults: Faults,
    no_push: bool,
}

pub fn migrate(value: Value) -> serde_json::Result<State> {
    let old: Old = serde_json::from_value(value)?;
    let progress = progress(&old);
    let has_converged = old
        .conditions
        .iter()
        .any(|condition| condition.kind == "Ready" && condition.status == "True");
    Ok(State {
        placement: placement(old.place, old.remote),
        seen: old.seen,
        intent: old.intent,
        generation: Generation {
            number: old.generation,
            done: old.done,
            approved_trees: old.approved_trees,
            marked: old.marked,
            hint: old.hint,
            ..Generation::default()
        },
        attempts: Attempts {
            counts: old.counts,
            halt: old.halt,
            conversations: old.conversations,
            ..Attempts::default()
        },
        resets: old.restless_generations,
        delivery: Delivery {
            progress,
            pull_request: old.pull_request,
            incoming: old.merge,
            feedback: old.feedback,
            answered: old.answered,
            ..Delivery::default()
        },
        approvals: Oversight {
            given: Approvals {
                files: old.approved,
                ..Approvals::default()
            },
            explanation: old.explanation,
            guarded: old.guarded,
            is_hand_edited: old.is_hand_edited,
            handed_back: old.released_tree,
            ..Oversight::default()
        },
        command: Command {
            blocked: old.command.blocked,
            faults: old.command.faults,
            kept_local: old.command.no_push,
            ..Command::default()
        },
        history: History {
            usage: old.usage,
            runs: old.runs,
            snapshot: old.snapshot,
            journaled: old.journaled,
            reported: Reported {
                has_delivered_all: has_converged,
                phase: old.phase,
                conditions: old.conditions,
                has_converged,
                ..Reported::default()
            },
            ..History::default()
        },
        ..State::default()
    })
}

fn placement(place: Option<OldPlacement>, cluster: Option<Box<ClusterTask>>) -> Placement {
    let Some(place) = place else {
        return cluster.map_or(Placement::Unstarted, Placement::Cluster);
    };
    let point = BranchPoint {
        commit: place.point,
        tree: place.point_tree,
    };
    let Some(branch) = place.branch else {
        return Placement::InPlace(InPlace {
            top: place.top,
            point,
        });
    };
    Placement::Worktree(Box::new(Worktree {
        top: place.top,
        branch,
        base: place.base,
        point,
        local: place.local,
        spec_seed: place.spec_seed,
        stage: place.stage,
        stacked_on: place.stacked_on,
        ..Worktree::default()
    }))
}

fn progress(old: &Old) -> Progress {
    // Of a task in a cluster, only a pushed commit was recorded.
    let was_pushed =
        old.delivered.is_some() && (old.pushed == old.delivered || old.remote.is_some());
    if old.merged {
        return Progress::Merged {
            commit: old.delivered.clone(),
            merge_commit: old.merge_commit.clone(),
            was_pushed,
        };
    }
    let Some(commit) = old.delivered.clone() else {
        return Progress::Uncommitted;
    };
    match &old.published {
        Some((published, is_verified)) if *published == commit => Progress::Published {
            commit,
            is_verified: *is_verified,
        },
        _ if was_pushed => Progress::Pushed { commit },
        _ => Progress::Committed {
            commit,
            pushed_before: old.pushed.clone(),
        },
    }
}
