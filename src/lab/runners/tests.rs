//! The parsers on output that real runners seldom give on demand.

use std::path::Path;

use super::found::Found;
use super::{Feedback, Runners, junit};
use crate::lab::cases::{Case, CaseStatus};
use crate::process::Channel;
use crate::process::secrets::Redactor;
use crate::property;

fn printed(output: &str) -> Option<Vec<Case>> {
    let mut console = Runners::all();
    output.lines().for_each(|line| console.read(line));
    Found::merge(console.finish(&[])).into_cases(Path::new("/project"))
}

fn reported(xml: &str) -> Option<Vec<Case>> {
    let mut found = Found::default();
    junit::read(xml.as_bytes(), &Redactor::with(&[]), &mut found);
    found.into_cases(Path::new("/project"))
}

fn listed(cases: Option<Vec<Case>>) -> String {
    let line = |case: &Case| format!("{:?} {}", case.status, case.id);
    cases
        .unwrap()
        .iter()
        .map(line)
        .collect::<Vec<_>>()
        .join(", ")
}

fn counts(passed: usize) -> String {
    format!("test result: ok. {passed} passed; 0 failed; 0 ignored; 0 measured; 0 filtered out")
}

#[test]
fn a_childs_output_hides_no_rust_test() {
    let output = format!(
        "     Running unittests src/main.rs (target/debug/deps/tool-12ab)\nrunning 2 tests\ntest a ... noise\nmore noiseok\nnoisetest b ... ok\n{}",
        counts(2)
    );
    assert_eq!(
        listed(printed(&output)),
        "Passed tool[src/main.rs]::a, Passed tool[src/main.rs]::b"
    );
}

#[test]
fn a_cargo_test_that_a_test_starts_adds_no_case() {
    let end = counts(1);
    let output = format!(
        "     Running tests/a.rs (deps/a-1)\nrunning 1 test\n     Running tests/b.rs (deps/b-1)\nrunning 1 test\ntest inner ... ok\n{end}\ntest outer ... ok\n{end}"
    );
    assert_eq!(listed(printed(&output)), "Passed tests/a.rs::outer");
}

#[test]
fn rust_passes_that_disagree_with_the_counts_are_not_believed() {
    let output = format!(
        "running 1 test\ntest fake ... ok\ntest real ... ok\n{}",
        counts(1)
    );
    assert_eq!(printed(&output), None);
}

#[test]
fn a_go_test_that_a_test_starts_adds_no_case() {
    let output = "=== RUN   TestA\n=== RUN   TestB\n--- PASS: TestB (0.00s)\nok  \tinner\t0.1s\nno end--- PASS: TestA (0.20s)\nok  \touter\t0.3s";
    assert_eq!(listed(printed(output)), "Passed outer::TestA");
}

#[test]
fn a_go_test_fails_if_its_package_ends_while_it_runs() {
    let output = "=== RUN   TestA\n=== PAUSE TestA\n=== RUN   TestB\npanic: test timed out\nFAIL\tsums\t1.0s";
    assert_eq!(printed(output).unwrap()[0].message, "panic: test timed out");
    assert_eq!(listed(printed(output)), "Failed sums::TestB");
}

#[test]
fn a_retry_that_passes_is_one_passed_case() {
    let output = "    Starting 1 test across 1 binary\n  TRY 1 FAIL [ 0.1s] (───) a b\n  TRY 2 PASS [ 0.1s] (1/1) a b\n     Summary [ 0.2s] 1 test run\n   FLAKY 2/2 [ 0.1s] (1/1) a b";
    assert_eq!(listed(printed(output)), "Passed a::b");
    let xml = "<testsuite><testcase classname='a' name='b'><flakyFailure/></testcase></testsuite>";
    assert_eq!(listed(reported(xml)), "Passed a::b");
}

#[test]
fn a_report_that_breaks_off_gives_its_whole_cases() {
    let xml = "<testsuite><testcase classname='/project/a.js' name='x &amp; y'><error><![CDATA[<no>]]> &#65;</error></testcase><testcase name='cut'>";
    assert_eq!(listed(reported(xml)), "Failed a.js::x & y");
    assert_eq!(reported(xml).unwrap()[0].message, "<no> A");
}

#[test]
fn very_many_failures_give_bounded_messages_and_feedback() {
    let mut found = Found::default();
    for index in 0..5000 {
        found.push(&format!("t{index}"), CaseStatus::Failed, &"x".repeat(5000));
    }
    assert!(
        found
            .cases
            .iter()
            .map(|case| case.message.len())
            .sum::<usize>()
            < 3 << 20
    );
    let shown = Feedback::default().render(&found.cases).unwrap();
    assert!(shown.starts_with("FAILED t0\n    xxx") && shown.ends_with(" more"));
    assert!(shown.len() < 7000);
}

#[test]
fn any_output_gives_printable_cases() {
    const WORDS: &[&str] = &[
        "\nrunning 1 test\n",
        "\ntest ",
        " ... ",
        "ok",
        "FAILED",
        "\nfailures:\n",
        "\n---- a stdout ----\n",
        "\n    a\n",
        "\ntest result: ok. 0 passed; 1 failed;\n",
        "\n     Running ",
        " (",
        "(line ",
        "\n    Starting 1 across \n",
        "\n  TRY 1 FAIL [] ",
        "a b",
        "\n=== RUN a\n",
        "\n--- FAIL: a (0s)\n",
        "\nFAIL\ta\t",
        "\nok  \ta\t",
        "a.py::b",
        " PASSED",
        " ERROR",
        "\n[gw0] ",
        "\n== short test summary info ==\n",
        "\n[ERROR] ",
        "\n{\"Time\":1,\"Package\":\"a\",\"Output\":\"FAIL\\ta\\t\\n\"}\n",
        "<testsuite name='",
        "<testcase name='a'>",
        "</testcase>",
        "<failure>",
        "</failure>",
        "'>",
        "&",
        "&#0;",
        "<![CDATA[",
    ];
    property::check(
        (property::soup(WORDS), property::soup(WORDS)),
        |(start, end)| {
            let text = start + &end;
            let mut feedback = Feedback::default();
            text.lines()
                .for_each(|line| feedback.read(Channel::Stdout, line));
            let cases: Vec<Case> = [printed(&text), reported(&text)]
                .into_iter()
                .flatten()
                .flatten()
                .collect();
            let ids = cases.iter().map(|case| case.id.clone());
            for text in ids.chain(feedback.render(&cases)) {
                assert!(!text.contains(|c: char| c.is_control() && !c.is_whitespace()));
            }
        },
    );
}
