//! The description of a task's pull request.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::context::Context;
use crate::error::Result;
use crate::forge::{defused, quote};
use crate::git::{FilePatch, Git};
use crate::lab::GateResult;
use crate::process::secrets;
use crate::project::documents::without_placeholders;
use crate::proof::{Evidence, Topic, Verdict};
use crate::reconcile::describe;
use crate::{files, manifests, text};

/// With the lists below, well under the 65,536 characters that GitHub allows a description.
const REQUIREMENT_BYTES: usize = 14_000;
const ACCOUNT_BYTES: usize = 8000;
const CODE_BYTES: usize = 10_000;
const LISTED: usize = 20;

/// The address of each image that the forge has, by its path here.
pub type Addresses = BTreeMap<String, String>;

/// `addresses` are those of the images that it can show.
pub fn description(cx: &Context, addresses: &Addresses) -> Result<String> {
    let task = &cx.desired.task;
    let found = cx.found()?;
    let verdict = &found.verdict;
    let prd = cx.desired.documents.get("prd.md");
    let requirement =
        without_placeholders(prd.or(task.text("description")).unwrap_or(task.title()));
    let cut = if requirement.len() > REQUIREMENT_BYTES {
        "\n\n(cut; the rest is in prd.md)"
    } else {
        ""
    };
    let evidence = &verdict.evidence;
    let protected = evidence.protected.iter().map(
        |file| json!({"path": text::code_span(&file.path), "verdict": file.verdict.meaning()}),
    );
    let race = cx.state.family.race.iter().map(|entrant| {
        json!({"agent": text::code_span(&entrant.agent), "chosen": entrant.chosen, "why": text::code_span(&entrant.why)})
    });
    let tests = evidence.tests.clone().unwrap_or_default();
    let account = describe::account(cx.state);
    let files = match cx.state.change() {
        Some((point, _)) => Git::open(&cx.project.root)?
            .trees()
            .patch(point, &found.tree, &[])?,
        None => Vec::new(),
    };
    let mut values = json!({
        "unverified": verdict.doubt().map(|doubt| text::code_span(&doubt)),
        "awaits_approval": verdict.hold().is_some(),
        "warnings": spans(&evidence.warnings),
        "has_table": evidence.has_table(),
        "reach": evidence.reach.counts().map(|counts| text::code_span(&counts)),
        "hunks": evidence.hunk_counts(),
        "mutants": evidence.mutant_counts(),
        "survivors": spans(evidence.mutants.survived.iter().filter(|survivor| survivor.settled).map(ToString::to_string)),
        "files": spans(files.iter().map(FilePatch::summary)),
        "chapters": chapters(evidence, &files),
        "lessons": spans(&evidence.lessons),
    "race": Vec::from_iter(race),
        "parts": spans(cx.desired.parts.list.iter().map(|part| part.title())),
        "unproven": spans(&evidence.unproven),
        "proof": evidence.proof,
        "proof_reason": text::code_span(&evidence.proof_reason),
        "fixed": spans(evidence.fixed_tests()),
        "only_loaded": spans(&tests.only_loaded),
        "lost": spans(&tests.lost),
        "known_failures": spans(&verdict.known_failures),
        "suppressions": spans(evidence.silenced()),
        "requirement": quote(&format!("{}{cut}", text::head(&requirement, REQUIREMENT_BYTES))),
        "account": account.map(|account| quote(&text::abridged(&account, ACCOUNT_BYTES))),
        "issue": task.issue_on_forge(),
        "issue_url": task.meta("issue_url").and_then(Value::as_str).map(text::code_span),
        "gates": found.results.gates.0.iter().map(|gate| row(verdict, gate)).collect::<Vec<_>>(),
        "protected": protected.take(5 * LISTED).collect::<Vec<_>>(),
        "explanation": cx.state.approvals.explanation.as_deref().map(quote),
        "task": text::code_span(&task.name),
        "task_name": text::one_line(&task.name, 300),
        "confined": describe::is_confined(cx.state, found),
        "tree": found.tree,
        "rounds": text::count(cx.state.rounds_of(&cx.desired.config.repair.name), "check round"),
        "usage": cx.state.total_usage().to_string(),
    });
    // A forge may make a squashed commit's message of all this, and a code span guards nothing there.
    defuse_all(&mut values);
    // These are our own names and the forge's own addresses, which have to stay links.
    values["pictures"] = pictures(evidence, addresses);
    let description = manifests::render("pull-request.md", &values)?;
    Ok(secrets::redact(&description))
}

/// The change in the order of a reviewer's questions. Once `CODE_BYTES` are spent, a piece is only named.
fn chapters(evidence: &Evidence, files: &[FilePatch]) -> Vec<Value> {
    let (marks, mut room) = (evidence.marks(), CODE_BYTES);
    let cells = Vec::from_iter(evidence.cells().filter(|_| evidence.has_table()));
    let mut chapters = Vec::new();
    for chapter in evidence.chapters(files) {
        let (mut code, mut places) = (Vec::new(), Vec::new());
        // With very many criteria, their words take all the room.
        let is_shown = cells.len() <= LISTED || !matches!(chapter.topic, Topic::Criterion(_));
        for piece in chapter.pieces.iter().filter(|_| is_shown) {
            let lines = format!("@@ {}\n{}", piece.place(files), piece.text(files, &marks));
            // The forge shows the rest itself.
            match room
                .checked_sub(lines.len())
                .filter(|_| chapter.topic != Topic::Rest && lines.len() < CODE_BYTES / 4)
            {
                Some(left) => {
                    room = left;
                    code.push(lines);
                }
                None => places.push(piece.place(files)),
            }
        }
        let row = evidence
            .criteria
            .iter()
            .zip(&cells)
            .find(|(row, _)| chapter.topic == Topic::Criterion(row.id));
        let criterion = row.map(|(row, [_, wording, state, tests, more])| {
            json!({"id": row.id, "is_settled": row.settled, "state": state, "wording": text::code_span(wording), "facts": spans([tests, more].into_iter().filter(|fact| !fact.is_empty()))})
        });
        chapters.push(json!({
            "topic": chapter.topic,
            "title": chapter.title,
            "criterion": criterion,
            "code": (!code.is_empty()).then(|| text::fenced("diff", &code.join("\n"))),
            "places": (!places.is_empty()).then(|| text::code_span(&text::list(&places, 3))),
        }));
    }
    chapters
}

fn pictures(evidence: &Evidence, addresses: &Addresses) -> Value {
    let cell = |file: &String| match addresses.get(file) {
        Some(address) => format!("![{}]({address})", files::name(file.as_ref())),
        None => text::code_span(file),
    };
    let rows = evidence
        .criteria
        .iter()
        .flat_map(|row| row.pictures.iter().map(move |picture| (row.id, picture)));
    let rows = rows.take(LISTED).map(|(id, picture)| {
        let is_shown = picture.before.iter().chain([&picture.after]).all(|file| addresses.contains_key(file));
        json!({"criterion": id, "before": picture.before.as_ref().map(cell), "after": cell(&picture.after), "is_shown": is_shown})
    });
    rows.collect()
}

fn defuse_all(value: &mut Value) {
    match value {
        Value::String(text) => *text = defused(text),
        Value::Array(items) => items.iter_mut().for_each(defuse_all),
        Value::Object(fields) => fields.values_mut().for_each(defuse_all),
        _ => {}
    }
}

fn row(verdict: &Verdict, gate: &GateResult) -> Value {
    let mut result = if gate.passed() {
        "passed".to_owned()
    } else if verdict.is_accepted {
        "only known failures".to_owned()
    } else {
        format!("**{:?}** ({})", gate.status, text::code_span(&gate.ending))
    };
    if let Some(tests) = gate.tests {
        result += &format!(
            " ({} of {})",
            tests.passed,
            text::count(tests.passed + tests.failed, "test")
        );
    }
    json!({"name": text::code_span(&gate.name), "result": result, "time": text::seconds(gate.seconds)})
}

/// The first of `items` as code, and how many more there are.
fn spans(items: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    let mut items = items.into_iter();
    let first = items.by_ref().take(LISTED);
    let mut spans: Vec<String> = first.map(|item| text::code_span(item.as_ref())).collect();
    match items.count() {
        0 => {}
        more => spans.push(format!("and {more} more")),
    }
    spans
}
