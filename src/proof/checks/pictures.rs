//! What does each criterion look like, before and after? Its tests run on the old code and the new, and what they attach
//! is paired. A browser's test is told to take a screenshot. Pictures are for a person, and settle nothing by themselves.

use super::old_code::{self, Scope};
use crate::lab::{Attachment, Experiment, GateResult, OldCode, test_of};
use crate::proof::evidence::{CriterionRow, Picture};
use crate::proof::facts::{Depth, Facts, Step};
use crate::proof::selection::{Selection, among};
use crate::proof::verdict::Section;

/// Of one criterion.
const MOST_PICTURES: usize = 6;

/// Gives the `rows` their pictures. `own_tests` has the tests of all of them.
pub fn check(facts: &Facts, own_tests: &Selection, rows: &mut [CriterionRow]) -> Section {
    let mut section = Section::default();
    let results = &facts.results.gates.0;
    let is_visual = |test: &String| {
        let is_shown_by = |result: &GateResult| {
            let (file, _) = test.split_once("::").unwrap_or_default();
            result.browser_files.contains(file)
                || result
                    .attachments
                    .iter()
                    .any(|one| is_of(one, std::slice::from_ref(test)))
        };
        results.iter().any(is_shown_by)
    };
    let visual = Vec::from_iter(
        rows.iter()
            .flat_map(|row| row.tests.clone())
            .filter(is_visual),
    );
    // What was only printed can be put down to a criterion if no other's tests have run.
    let mut attachments = results.iter().flat_map(|result| &result.attachments);
    let are_all_named = attachments.all(|attachment| attachment.test.is_some());
    for row in rows
        .iter_mut()
        .filter(|row| facts.is_accepted() && row.tests.iter().any(|test| visual.contains(test)))
    {
        let company = among(own_tests, if are_all_named { &visual } else { &row.tests });
        match pictures(facts, &company, &row.tests) {
            Ok(pictures) => row.pictures = pictures,
            Err(order) => {
                section.ask(*order, Depth::Review, true);
                break;
            }
        }
    }
    section
}

/// Whether one of `tests` may have made `attachment`.
fn is_of(attachment: &Attachment, tests: &[String]) -> bool {
    let is_listed = |id: &String| tests.iter().any(|test| test_of(test) == test_of(id));
    attachment.test.as_ref().is_none_or(is_listed)
}

/// Those of `tests`, from runs of `company`. Where a gate cannot run just those, its whole runs serve.
fn pictures(facts: &Facts, company: &Selection, tests: &[String]) -> Step<Vec<Picture>> {
    let mut gates = facts.narrowed(company, false);
    for focus in gates.iter_mut().flat_map(|gate| &mut gate.focus) {
        focus.takes_pictures = true;
    }
    let is_narrow = !gates.is_empty();
    let attached = |results: Vec<&GateResult>| {
        let all = results.into_iter().flat_map(|result| &result.attachments);
        Vec::from_iter(
            all.filter(|one| is_of(one, tests) && (is_narrow || one.test.is_some()))
                .cloned(),
        )
    };
    let run = |experiment| {
        Step::Ok(Vec::from_iter(
            &facts.report(facts.order(experiment, &gates))?.0,
        ))
    };
    let after = attached(if is_narrow {
        run(Experiment::Alone)?
    } else {
        Vec::from_iter(&facts.results.gates.0)
    });
    if after.is_empty() {
        return Ok(Vec::new());
    }
    let on_old_code = Experiment::OldCode {
        code: facts.change.point.tree.clone(),
        whose: OldCode::BranchPoint,
    };
    let mut before = attached(if is_narrow {
        run(on_old_code)?
    } else {
        old_code::results(facts, Scope::All, None)?
    });
    let pair = |new: Attachment| {
        let old = before.iter().position(|old| {
            (&old.test, &old.name) == (&new.test, &new.name) && old.is_text() == new.is_text()
        });
        Picture {
            before: old.map(|place| before.remove(place).file),
            after: new.file,
            name: new.name,
            test: new.test,
        }
    };
    Ok(after.into_iter().take(MOST_PICTURES).map(pair).collect())
}
