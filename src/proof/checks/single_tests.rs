//! Sums up the single tests of all gates, and says which of them are inherited, withdrawn or silenced.

use indexmap::IndexSet;

use crate::proof::evidence::Evidence;
use crate::proof::verdict::{Effect, Finding, Tests, Verdict};
use crate::text;

const LISTED_TESTS: usize = 1000;

fn listed<'a>(ids: impl IntoIterator<Item = &'a String>) -> Vec<String> {
    let unique: IndexSet<&String> = ids.into_iter().collect();
    unique.into_iter().take(LISTED_TESTS).cloned().collect()
}

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    let Evidence {
        change, results, ..
    } = *evidence;
    let (gates, proof, lost) = (&results.gates.0, &verdict.proof, results.lost());
    let flaky = gates.iter().filter(|it| it.flaky && it.passed());
    let mut tests = Tests {
        fixed: listed(proof.fixed.iter().chain(&proof.only_loaded)),
        only_loaded: listed(&proof.only_loaded),
        lost: listed(lost.iter().copied().chain(&change.withdrawn_tests)),
        flaky: listed(flaky.flat_map(|result| &result.failed_tests)),
        ..Tests::default()
    };
    for counts in gates.iter().filter_map(|result| result.tests) {
        tests.passed += counts.passed;
        tests.failed += counts.failed;
        tests.skipped += counts.skipped;
    }
    let has_results = gates.iter().any(|result| result.tests.is_some());
    verdict.tests = (has_results || !tests.lost.is_empty()).then_some(tests);

    verdict.inherited = listed(results.base_failures().into_iter().flat_map(|before| {
        let now = results
            .gates
            .of(&before.name)
            .and_then(|it| it.compared.as_ref());
        [&before.name]
            .into_iter()
            .chain(now.map_or(&before.failed_tests, |it| &it.still_failing))
    }));
    let mut say = |effect, words: &str, names: String| {
        if !names.is_empty() {
            verdict
                .findings
                .push(Finding::new(effect, format!("{words}: {names}")));
        }
    };
    say(
        Effect::Notes,
        "these failures are inherited from the base",
        text::list(&verdict.inherited, 10),
    );
    let withdrawn = change
        .withdrawn_tests
        .iter()
        .filter(|id| !lost.contains(id));
    say(
        Effect::Warns,
        "these tests failed in an earlier round, and are lost since",
        text::list(withdrawn, 5),
    );
    for new in &change.suppressions {
        let message = format!(
            "line {} has a new suppression, {}",
            new.line,
            text::one_line(&new.text, 100)
        );
        verdict.find(Finding::new(Effect::Notes, message).about(vec![new.path.clone()]));
    }
}
