//! The checks that need no run of their own. They read the change, and the results that other checks have asked for.

use std::collections::BTreeSet;

use indexmap::IndexSet;

use super::level::Proof;
use crate::config::BaselinePolicy;
use crate::git::FileChange;
use crate::lab::{GateStatus, MAX_PASSES};
use crate::proof::evidence::{CriterionRow, CriterionState, Tests};
use crate::proof::facts::Facts;
use crate::proof::test_ids::Origins;
use crate::proof::verdict::{Effect, Kind, Section};
use crate::text;

const LISTED_TESTS: usize = 1000;

/// A line that a spec forbids fails the change, as a gate would. So does a lesson whose rule does not fit.
pub fn forbidden_lines(facts: &Facts) -> Section {
    let circumstances = facts.circumstances;
    let mut section = Section::default();
    // A lesson that is committed or merged in has been accepted before, here or in a part, or is a person's.
    let lessons = circumstances.unsound_lessons.iter();
    let lessons = lessons.filter(|lesson| {
        !circumstances.is_merging && !circumstances.committed.contains(&lesson.path)
    });
    for breach in facts.change.forbidden.iter().chain(lessons) {
        let message = format!(
            "{}:{}: {}",
            text::one_line(&breach.path, 200),
            breach.line,
            breach.why
        );
        let finding = section.say(Kind::ForbiddenLine, Effect::Fails, message);
        (finding.line, finding.files) = (Some(breach.line), vec![breach.path.clone()]);
    }
    section
}

/// What is too large to commit unasked, or makes sense only on this machine, needs a person's approval.
pub fn hazards(facts: &Facts) -> Section {
    let Facts {
        config,
        change,
        circumstances,
        results,
    } = *facts;
    let mut section = Section::default();
    let may_be_delivered = !results.gates.has(GateStatus::Failed)
        || config.draft_when_exhausted
        || config.baseline == BaselinePolicy::Tolerate;
    // In place, nothing is committed.
    if circumstances.checkout.is_in_place || !results.gates.is_complete() || !may_be_delivered {
        return section;
    }
    // What the branch already holds has been let through, or is a person's. A merge is looked at as a whole.
    let is_new = |file: &FileChange| {
        circumstances.is_merging || !circumstances.committed.contains(&file.path)
    };
    for hazard in change.hazards.among(is_new, config.limits) {
        if circumstances.approvals.has(&hazard.digest) {
            section.approved.push(hazard.digest);
        } else {
            let effect = Effect::Holds {
                is_mendable: true,
                may_be_pushed: false,
            };
            section.say(Kind::Hazard, effect, format!("it has {}", hazard.words));
            section.digests.push(hazard.digest);
        }
    }
    section
}

fn listed<'a>(ids: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let unique: IndexSet<&String> = ids.into_iter().collect();
    unique.into_iter().take(LISTED_TESTS).cloned().collect()
}

/// Sums up the single tests of all gates. Also returns the failures that are inherited from the base.
pub fn single_tests(facts: &Facts, proof: &Proof) -> (Option<Tests>, Vec<String>, Section) {
    let results = facts.results;
    let (gates, lost, withdrawn) = (
        &results.gates.0,
        results.lost(),
        &facts.circumstances.withdrawn_tests,
    );
    let flaky = gates
        .iter()
        .filter(|result| result.flaky && result.passed());
    let tolerated = gates.iter().filter(|result| facts.is_tolerated(result));
    let removed = tolerated
        .flat_map(|result| &result.compared)
        .flat_map(|compared| &compared.missing);
    let mut tests = Tests {
        fixed: listed(proof.fixed.iter().chain(&proof.only_loaded)),
        only_loaded: listed(&proof.only_loaded),
        lost: listed(lost.iter().copied().chain(withdrawn).chain(removed)),
        flaky: listed(flaky.flat_map(|result| &result.failed_tests)),
        ..Tests::default()
    };
    for counts in gates.iter().filter_map(|result| result.tests) {
        tests.passed += counts.passed;
        tests.failed += counts.failed;
        tests.skipped += counts.skipped;
    }
    let inherited = listed(results.base_failures().into_iter().flat_map(|before| {
        let now = facts
            .on_change(&before.name)
            .and_then(|result| result.compared.as_ref());
        [&before.name]
            .into_iter()
            .chain(now.map_or(&before.failed_tests, |compared| &compared.still_failing))
    }));
    let mut section = Section::default();
    let withdrawn = withdrawn.iter().filter(|id| !lost.contains(id));
    for (effect, words, names) in [
        (
            Effect::Notes,
            "these failures are inherited from the base",
            text::list(&inherited, 10),
        ),
        (
            Effect::Warns,
            "these tests failed in an earlier round, and are lost since",
            text::list(withdrawn, 5),
        ),
    ] {
        if !names.is_empty() {
            section.say(Kind::Tests, effect, format!("{words}: {names}"));
        }
    }
    for new in &facts.change.suppressions {
        let message = format!(
            "line {} has a new suppression, {}",
            new.line,
            text::one_line(&new.text, 100)
        );
        section.say(Kind::Suppression, Effect::Notes, message).files = vec![new.path.clone()];
    }
    let has_tests = gates.iter().any(|result| result.tests.is_some()) || !tests.lost.is_empty();
    (has_tests.then_some(tests), inherited, section)
}

/// A test that did not run shows nothing. This names the new test files that no gate ran, and the tests that always skip.
pub fn tests_that_did_not_run(facts: &Facts) -> Section {
    let (suites, gates) = (&facts.change.new_suites, &facts.results.gates.0);
    let mut section = Section::default();
    let comparisons: Vec<_> = gates.iter().flat_map(|result| &result.compared).collect();
    if !facts.is_accepted() || comparisons.is_empty() {
        return section;
    }
    let origins = Origins::among(suites.iter().map(|(path, text)| (&**path, &**text)));
    let added = comparisons.iter().flat_map(|compared| &compared.added);
    let ran: BTreeSet<&str> = added.flat_map(|id| origins.of(id)).collect();
    let unrun = text::list(suites.keys().filter(|path| !ran.contains(path.as_str())), 5);
    if !unrun.is_empty() {
        section
            .say(
                Kind::Tests,
                Effect::Warns,
                format!("no gate ran a test of the new {unrun}"),
            )
            .remedy = Some(
            "put it where the gates look for tests, and see that it is not skipped".to_owned(),
        );
    }
    let skipped = gates.iter().flat_map(|result| {
        let before = facts.on_baseline(&result.name);
        result
            .skipped_tests
            .iter()
            .filter(move |id| before.is_some_and(|before| before.skipped_tests.contains(id)))
    });
    let skipped = text::list(skipped, 5);
    // That is for whoever sets a project up, and no news of one change.
    if !skipped.is_empty() && facts.circumstances.unattended.is_none() {
        let message = format!(
            "these tests are skipped with and without the change, so they check nothing: {skipped}"
        );
        let remedy = "if they need a git-ignored file, name it in `copy`; `trellis doctor --run` says whether they run in your checkout";
        section.say(Kind::Tests, Effect::Warns, message).remedy = Some(remedy.to_owned());
    }
    section
}

/// Names the tests of finish that were not fit to be kept.
pub fn dropped_tests(facts: &Facts) -> Section {
    let mut section = Section::default();
    for why in &facts.circumstances.claims.challenge.dropped {
        section.say(
            Kind::Challenge,
            Effect::Warns,
            format!("some of the challenge was dropped: {why}"),
        );
    }
    section
}

/// Where the commit itself is judged, the gates may not change it, and its trailers may not claim more than `rows` show.
pub fn unattended(facts: &Facts, rows: &[CriterionRow]) -> Section {
    let mut section = Section::default();
    let Some(run) = &facts.circumstances.unattended else {
        return section;
    };
    if !facts.results.gates.is_complete() {
        let message = format!("the gates still rewrite files after {MAX_PASSES} passes");
        section
            .say(Kind::FreshCheckout, Effect::Fails, message)
            .files = run.rewritten.clone();
    } else if !run.rewritten.is_empty() {
        let effect = if run.is_strict {
            Effect::Fails
        } else {
            Effect::Warns
        };
        let message = "the gates rewrote files, so their results are for the new content";
        section.say(Kind::FreshCheckout, effect, message).files = run.rewritten.clone();
    }
    if let Some((task, gates)) = &run.missing_gates {
        let message = format!(
            "task {task} had gates that this checkout lacks, so they have not run: {gates}. Commit its reconcile.yaml"
        );
        section.say(Kind::Trailers, Effect::Warns, text::one_line(&message, 500));
    }
    for row in rows
        .iter()
        .filter(|row| facts.is_accepted() && row.state != CriterionState::Met && !row.is_undecided)
    {
        if let Some(claimed @ ("met" | "kept")) = run.recorded.get(&row.key).map(String::as_str)
            && row.state.to_string() != claimed
        {
            section.say(
                Kind::Trailers,
                Effect::Fails,
                format!("the commit says {claimed}, but {}", row.shortfall()),
            );
        }
    }
    section
}
