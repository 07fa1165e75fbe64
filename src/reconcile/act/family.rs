//! Makes a task's children, tells them to give up, and compares attempts.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::context::Context;
use crate::config::{Focus, Gate};
use crate::error::{Doing, Result};
use crate::git::TreeId;
use crate::lab::{CaseStatus, Experiment, OldCode, Order, Report, test_of};
use crate::project::ledger::{Ledger, MarkKind};
use crate::project::{Kinship, Task};
use crate::reconcile::action::Gathering;
use crate::reconcile::children::Wanted;
use crate::reconcile::fact::{FamilyFact, Steering};
use crate::reconcile::observed::Child;
use crate::reconcile::store::TaskStore;
use crate::{change, files, text};

pub fn provide(cx: &Context, children: &[(String, Wanted)]) -> Result<FamilyFact> {
    let branch = cx.state.family.branch(&cx.desired.task.name);
    let head = &cx.state.seen.head;
    // New children start from all that the task has, if their branch has nothing that it lacks.
    let _lock = cx.control.wait_for_lock(
        &cx.git.lock_file(&format!("land {branch}")),
        "waiting for a part to land",
    )?;
    match cx.git.branches().tip(&branch)? {
        Some(tip) if !cx.git.history().is_ancestor(&tip, head)? => {}
        _ => cx
            .git
            .history()
            .set_ref(&format!("refs/heads/{branch}"), head)?,
    }
    if !cx.desired.parts.list.is_empty() {
        cx.store.keep_anchors(&cx.desired.parts.anchors)?;
    }
    for (name, wanted) in children {
        write(cx, name, wanted, &branch)?;
    }
    let kind = if children
        .iter()
        .any(|child| child.1.kinship == Kinship::Part)
    {
        "parts"
    } else {
        "attempts"
    };
    cx.control.note(format!(
        "{kind} to do: {}",
        text::list(children.iter().map(|child| &child.1.slug), 10)
    ));
    // If the whole gets a round later on, it is told how the documents have changed since the first part began.
    if cx.state.family.goal.is_none() && !cx.desired.parts.list.is_empty() {
        files::write_json(
            &cx.store.implemented_file(),
            &cx.desired.documents.redacted(),
        )?;
    }
    Ok(FamilyFact::Provided(cx.desired.documents.goal()))
}

/// A new child is built aside and moved into place, so that nobody sees half a task.
fn write(cx: &Context, name: &str, wanted: &Wanted, base: &str) -> Result<()> {
    let (project, owner) = (cx.project, &cx.desired.task);
    let dir = project.path("tasks").join(name);
    let draft = if dir.exists() {
        dir.clone()
    } else {
        cx.store.dir.join("new-child")
    };
    if draft != dir {
        files::remove(&draft)?;
    }
    for (file, text) in &wanted.files {
        files::write(&draft.join(file), text)?;
    }
    if draft == dir {
        // The digest comes last, so that a crash has the files written again.
        return Task::load(project, &dir)?
            .update(project, |fields| {
                fields["meta"]["digest"] = json!(wanted.digest)
            })
            .map(drop);
    }
    let mut fields = json!({
        "id": name, "name": name, "title": wanted.title, "status": "in_progress", "parent": owner.name,
        "branch": Task::branch_for(name), "base_branch": base,
        "meta": {"kinship": wanted.kinship, "slug": wanted.slug, "digest": wanted.digest, "owners": ([owner.owners(), vec![&owner.name]].concat())},
    });
    let own: &[&str] = if wanted.kinship == Kinship::Attempt {
        &["description", "next_action"]
    } else {
        &[]
    };
    for key in [
        "assignee",
        "priority",
        "dev_type",
        "scope",
        "package",
        "createdAt",
    ]
    .iter()
    .chain(own)
    {
        fields[key] = owner.fields.get(*key).cloned().unwrap_or(Value::Null);
    }
    files::write_json(&draft.join("task.json"), &fields)?;
    // It is made from its owner's files, and its base is a branch of this clone alone.
    files::write(&draft.join(".gitignore"), "*\n")?;
    std::fs::rename(&draft, &dir).doing("create", &dir)
}

pub fn drop_children(cx: &Context, names: &[String]) -> Result<FamilyFact> {
    for name in names {
        let store = TaskStore::new(cx.project, name);
        store.post(&Steering::Discard)?;
        store.wake_watcher();
    }
    Ok(FamilyFact::Dropped)
}

pub fn gather(cx: &Context, gathering: &Gathering) -> FamilyFact {
    if let Some(winner) = gathering.race.iter().find(|entrant| entrant.chosen) {
        cx.control
            .note(format!("{} wins: {}", winner.agent, winner.why));
        Ledger(cx.project).mark(&cx.desired.task.name, MarkKind::Won, &winner.agent, None);
    }
    FamilyFact::Gathered(Box::new(gathering.clone()))
}

pub fn compare(cx: &Context, names: &[String]) -> Result<FamilyFact> {
    let attempts = Vec::from_iter(
        cx.observed
            .children
            .iter()
            .filter(|child| names.contains(&child.name)),
    );
    // Where no single test is known, all of an attempt's count as one.
    let tests_of = |attempt: &Child| -> BTreeSet<String> {
        attempt
            .state
            .history
            .reported
            .fixed_tests
            .iter()
            .cloned()
            .collect()
    };
    let total = attempts
        .iter()
        .map(|attempt| tests_of(attempt).len().max(1))
        .sum();
    let (mut scores, mut broken) = (BTreeMap::new(), BTreeMap::new());
    for code in &attempts {
        let (mut passed, mut keys) = (tests_of(code).len().max(1), BTreeSet::new());
        for tests in attempts.iter().filter(|attempt| attempt.name != code.name) {
            cx.control.note(format!(
                "running the tests of {} on the code of {}",
                tests.slug, code.slug
            ));
            let (fixed, tries) = (tests_of(tests), &tests.state.claims.challenge.tries);
            let wanted = fixed
                .iter()
                .chain(tries.values().flatten().filter(|_| !fixed.is_empty()))
                .cloned();
            let report = run_on(
                cx,
                &code.state.seen.tree,
                &tests.state.seen.tree,
                wanted.collect(),
            )?;
            let cases = Vec::from_iter(
                report
                    .0
                    .iter()
                    .flat_map(|result| result.cases().unwrap_or_default()),
            );
            let with = |status| {
                cases
                    .iter()
                    .filter(move |case| case.status == status)
                    .map(|case| &case.id)
            };
            passed += match fixed.is_empty() {
                true => report.passed().into(),
                false => {
                    BTreeSet::from_iter(with(CaseStatus::Passed).filter(|id| fixed.contains(*id)))
                        .len()
                }
            };
            let fails = |test: &String| with(CaseStatus::Failed).any(|id| test_of(id) == test);
            keys.extend(
                tries
                    .iter()
                    .filter(|(_, tests)| tests.iter().any(fails))
                    .map(|(key, _)| key.clone()),
            );
        }
        if let Some(commit) = code.state.delivery.commit() {
            scores.insert(commit.clone(), (passed, total));
            broken.insert(commit.clone(), keys);
        }
    }
    Ok(FamilyFact::Compared { scores, broken })
}

/// Runs the `wanted` tests of the tree `tests` on `code`, or else all of them.
fn run_on(cx: &Context, code: &TreeId, tests: &TreeId, wanted: BTreeSet<String>) -> Result<Report> {
    let config = &cx.desired.config;
    let focus = Some(Focus {
        tests: wanted.into_iter().collect(),
        ..Focus::default()
    });
    let mut gates = Vec::from_iter(
        config
            .gates
            .iter()
            .filter(|gate| !change::is_linter(gate))
            .map(|gate| Gate {
                focus: focus.clone(),
                ..gate.clone()
            }),
    );
    let names = Vec::from_iter(gates.iter().map(|gate| gate.name.clone()));
    for gate in &mut gates {
        gate.after.append(&mut gate.needs);
        gate.after.retain(|name| names.contains(name));
    }
    cx.lab()?.run(&Order {
        experiment: Experiment::OldCode {
            code: code.clone(),
            whose: OldCode::Rival,
        },
        gates,
        tree: tests.clone(),
        parent: cx.state.seen.head.clone(),
        is_repeat: false,
        next: Vec::new(),
    })
}
