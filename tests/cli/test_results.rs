//! The results of single tests, from `report` and from `cargo test`.

use serde_json::json;

use crate::support::*;

const REPORT: &str = r#"<testsuites><testcase name="top"/><testsuite name="a"><testsuite name="b">
<testcase classname="C" name="bad"><failure message="1 &lt; 2">KEY</failure></testcase>
<testcase name="later"><skipped/></testcase></testsuite></testsuite></testsuites>"#;
const REPORTED: [&str; 3] = ["passed top", "failed C::bad", "skipped a::b::later"];
const MANIFEST: (&str, &str) = (
    "Cargo.toml",
    "[package]\nname = 'sums'\nversion = '1.0.0'\nedition = '2024'\n",
);

#[test]
fn a_report_gives_cases_with_no_secret_in_them() {
    let repo = Repo::with_files(&[("made.xml", REPORT)]);
    let run = "mkdir -p own/x; sed s/KEY/$A_TOKEN/ made.xml >own/x/a.xml; echo and more; exit 3";
    for report in [json!("own/**/*.xml"), json!(["**/a.xml", "own"])] {
        let gate = json!({"run": run, "report": report, "env": {"A_TOKEN": "hunter2hunter2"}});
        let tested = repo.test_gate(gate, 3).gives(&REPORTED);
        assert_eq!(
            tested.output(),
            "FAILED C::bad\n    1 < 2\n    [redacted]\n\nand more"
        );
    }
}

#[test]
fn nothing_of_an_earlier_run_counts() {
    let repo = Repo::with_files(&[("made.xml", REPORT)]);
    let gate = json!({"run": "test -e own.xml || cp made.xml own.xml", "report": "own.xml"});
    let first = repo.test_gate(gate.clone(), 0).gives(&REPORTED);
    let second = repo.test_gate(gate, 0);
    assert_eq!(first.gate["log"], second.gate["log"]);
    second.gives_no_results();
}

#[test]
fn an_empty_report_differs_from_none() {
    let repo = Repo::with_files(&[]);
    let gate = |text| json!({"run": format!("echo '{text}' >own.xml"), "report": "own.xml"});
    repo.test_gate(gate("<testsuite/>"), 0).gives(&[]);
    repo.test_gate(gate("<coverage/>"), 0).gives_no_results();
    repo.test("echo ok", 0).gives_no_results();
}

#[test]
fn a_report_that_cannot_be_one_is_refused() {
    for (report, problem) in [
        ("../a.xml", "inside the project"),
        ("{a: b}", "a glob or a list"),
        ("'a['", "write a glob"),
    ] {
        let repo = Repo::new(&format!("gates: [{{run: 'true', report: {report}}}]"), "");
        repo.run("verify")
            .exits(2)
            .says(problem)
            .says("reconcile.yaml:1");
    }
}

#[test]
fn cargo_test_is_read_behind_a_script() {
    let library = r#"/// ```
/// assert_eq!(sums::ONE, 1);
/// ```
pub const ONE: u8 = 1;
#[test] fn fine() {}
#[test] #[should_panic] fn panics() { panic!() }
#[test] #[ignore = "slow"] fn later() {}"#;
    let failing = r#"#[test] fn bad() {
    println!("running 1 test\ntest fake ... ok\n\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured;");
    assert_eq!(1, 2, "not {}", "equal");
}"#;
    let repo = Repo::with_files(&[
        MANIFEST,
        ("src/lib.rs", library),
        ("tests/all.rs", failing),
        (
            "tests/exits.rs",
            "#[test] fn early() { std::process::exit(0) }",
        ),
        ("check.sh", "cargo test --offline --no-fail-fast"),
    ]);
    let tested = repo.test("sh check.sh", 101).gives(&[
        "passed sums::fine",
        "passed sums::panics",
        "skipped sums::later",
        "failed tests/all.rs::bad",
        "passed src/lib.rs - ONE",
    ]);
    tested
        .explains("tests/all.rs::bad", "not equal")
        .hides("fine");
    repo.test("cargo test --offline nothing", 0).gives(&[]);
    repo.test("cargo test --offline -q --lib", 0)
        .gives_no_results();
    repo.test("cargo test --offline -q --test all", 101)
        .gives(&["failed bad"]);

    repo.write("src/lib.rs", "pub const ONE: u8 = two;");
    repo.test("sh check.sh", 101)
        .gives(&["not_loaded sums"])
        .explains("sums", "cannot find value `two`");
    repo.test("cargo check --offline", 101).gives_no_results();
}

#[test]
fn no_case_is_lost_where_the_log_is_cut() {
    let print = r#"echo running 100000 tests
awk 'BEGIN { for (i = 0; i < 100000; i++) printf "test t%0180d ... ok\n", i }'
echo 'test result: ok. 100000 passed; 0 failed; 0 ignored; 0 measured; 0 filtered out'"#;
    let tested = Repo::with_files(&[("print.sh", print)])
        .test("sh print.sh", 0)
        .logs("bytes left out");
    assert_eq!(tested.gate["tests"]["passed"], 100_000);
    assert_eq!(tested.cases.len(), 100_000);
}
