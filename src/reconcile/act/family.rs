//! Makes a task's children, tells them to give up, and compares attempts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Value, json};

use super::context::Context;
use crate::config::Focus;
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
    let lock = cx.git.lock_file(&format!("land {branch}"));
    let _lock = cx
        .control
        .wait_for_lock(&lock, "waiting for a part to land")?;
    let history = cx.git.history();
    match cx.git.branches().tip(&branch)? {
        Some(tip) if !history.is_ancestor(&tip, head)? => {}
        _ => history.set_ref(&format!("refs/heads/{branch}"), head)?,
    }
    if !cx.desired.parts.list.is_empty() {
        cx.store.keep_anchors(&cx.desired.parts.anchors)?;
    }
    for (name, wanted) in children {
        write(cx, name, wanted, &branch)?;
    }
    let has_parts = children
        .iter()
        .any(|(_, wanted)| wanted.kinship == Kinship::Part);
    let kind = if has_parts { "parts" } else { "attempts" };
    let slugs = text::list(children.iter().map(|(_, wanted)| &wanted.slug), 10);
    cx.control.note(format!("{kind} to do: {slugs}"));
    // If the whole gets a round later on, it is told how the documents have changed since the first part began.
    if cx.state.family.goal.is_none() && !cx.desired.parts.list.is_empty() {
        cx.keep_documents()?;
    }
    Ok(FamilyFact::Provided(cx.desired.documents.goal()))
}

/// A new child is built aside and moved into place, so that nobody sees half a task.
fn write(cx: &Context, name: &str, wanted: &Wanted, base: &str) -> Result<()> {
    let (project, owner) = (cx.project, &cx.desired.task);
    let dir = project.path("tasks").join(name);
    let write_files = |folder: &Path| {
        let mut all = wanted.files.iter();
        all.try_for_each(|(file, text)| files::write(&folder.join(file), text))
    };
    if dir.exists() {
        write_files(&dir)?;
        // The digest comes last, so that a crash has the files written again.
        return Task::load(project, &dir)?
            .update(project, |fields| {
                fields["meta"]["digest"] = json!(wanted.digest)
            })
            .map(drop);
    }
    let draft = cx.store.dir.join("new-child");
    files::remove(&draft)?;
    write_files(&draft)?;
    let mut fields = json!({
        "id": name, "name": name, "title": wanted.title, "status": "in_progress", "parent": owner.name,
        "branch": Task::branch_for(name), "base_branch": base,
        "meta": {"kinship": wanted.kinship, "slug": wanted.slug, "digest": wanted.digest, "owners": ([owner.owners(), vec![&owner.name]].concat())},
    });
    let mut inherited = vec![
        "assignee",
        "priority",
        "dev_type",
        "scope",
        "package",
        "createdAt",
    ];
    if wanted.kinship == Kinship::Attempt {
        inherited.extend(["description", "next_action"]);
    }
    for key in inherited {
        fields[key] = owner.fields.get(key).cloned().unwrap_or(Value::Null);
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
    let children = cx.observed.children.iter();
    let attempts = Vec::from_iter(children.filter(|child| names.contains(&child.name)));
    // Where no single test is known, all of an attempt's count as one.
    let tests_of =
        |attempt: &Child| BTreeSet::from_iter(attempt.state.history.reported.fixed_tests.clone());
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
            let mut wanted = fixed.clone();
            if !fixed.is_empty() {
                wanted.extend(tries.values().flatten().cloned());
            }
            let report = run_on(cx, &code.state.seen.tree, &tests.state.seen.tree, wanted)?;
            let results = report.0.iter();
            let cases =
                Vec::from_iter(results.flat_map(|result| result.cases().unwrap_or_default()));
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
            let failing = tries.iter().filter(|(_, tests)| tests.iter().any(fails));
            keys.extend(failing.map(|(key, _)| key.clone()));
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
    let focus = Some(Focus {
        tests: wanted.into_iter().collect(),
        ..Focus::default()
    });
    let mut gates = cx.desired.config.gates.clone();
    gates.retain(|gate| !change::is_linter(gate));
    let names = Vec::from_iter(gates.iter().map(|gate| gate.name.clone()));
    for gate in &mut gates {
        gate.focus.clone_from(&focus);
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
