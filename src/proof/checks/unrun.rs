//! A test that did not run shows nothing. These name the new test files that no gate ran, and the tests that always skip.

use std::collections::BTreeSet;

use crate::proof::evidence::Evidence;
use crate::proof::test_ids::Origins;
use crate::proof::verdict::{Effect, Finding, Verdict};
use crate::text;

pub fn check(evidence: &Evidence, verdict: &mut Verdict) {
    let Evidence {
        change, results, ..
    } = *evidence;
    let compared: Vec<_> = results.gates.0.iter().flat_map(|it| &it.compared).collect();
    if !verdict.is_accepted || compared.is_empty() {
        return;
    }
    let origins = Origins::among(
        change
            .new_suites
            .iter()
            .map(|(path, text)| (&**path, &**text)),
    );
    let ran: BTreeSet<&str> = compared
        .iter()
        .flat_map(|it| &it.added)
        .flat_map(|id| origins.of(id))
        .collect();
    let unrun: Vec<&String> = change
        .new_suites
        .keys()
        .filter(|path| !ran.contains(path.as_str()))
        .collect();
    if !unrun.is_empty() {
        let message = format!("no gate ran a test of the new {}", text::list(unrun, 5));
        verdict.find(
            Finding::new(Effect::Warns, message)
                .remedy("put it where the gates look for tests, and see that it is not skipped"),
        );
    }
    let skipped = results.gates.0.iter().flat_map(|result| {
        let before = evidence.on_baseline(&result.name);
        result
            .skipped_tests
            .iter()
            .filter(move |id| before.is_some_and(|it| it.skipped_tests.contains(id)))
    });
    let skipped = text::list(skipped, 5);
    if !skipped.is_empty() {
        let message = format!(
            "these tests are skipped with and without the change, so they check nothing: {skipped}"
        );
        verdict.find(Finding::new(Effect::Warns, message).remedy(
            "if they need a git-ignored file, name it in `copy`; `trellis doctor --run` says whether they run in your checkout",
        ));
    }
}
