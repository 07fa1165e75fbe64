//! Mutants of the changed lines. The tests here only read the Python, and `tests/real` has those that run it.

use serde_json::json;

use crate::suite::*;
use crate::support::forge::MockForge;
use crate::support::*;

/// Line 2 is pinned, and line 4 is not.
const WRITES: &str =
    "printf '%s\\n' 'def cap(n):' '    if n > 9:' '        n = n' '    return n * 2' >cap.py
    echo \"caps: grep -q 'n > 9' cap.py && grep -q 'n = n' cap.py\" >tests/cap.t";
const PINS: &str = "echo \"doubles-n: grep -qF 'n * 2' cap.py\" >>tests/cap.t";

fn project(config: &str, check: &str) -> Repo {
    library(
        &format!("{SUITE}{config}"),
        &format!("implement) {WRITES};; check) {check};;"),
    )
}

#[test]
fn a_survivor_is_shown_everywhere_and_costs_no_call() {
    let mut repo = project("", "true");
    let forge = MockForge::start(&mut repo, "github", SUITE);
    let words = "`return n * 2` can become `return n / 2`, and no test fails";
    repo.reconcile()
        .exits(0)
        .says("2 caught, 1 survived")
        .says(&format!("cap.py:4: {words}"));
    assert_eq!(repo.calls(), "implement check finish");
    has(&repo.prompt("check"), words);
    has(&forge.body(), "cap.py:4");
    let survivor = json!({"file": "cap.py", "line": 4, "from": "return n * 2", "to": "return n / 2", "excuse": null, "settled": false});
    assert_eq!(
        repo.status()["mutants"],
        json!({"caught": 2, "unviable": 0, "untried": 0, "survived": [survivor]})
    );
    repo.take("runs");
    repo.reconcile().exits(0);
    assert_eq!(repo.take("runs"), "");
    let annotated = repo.in_worktree("GITHUB_ACTIONS=true trellis verify --base main");
    has(&annotated, "::warning title=trellis,file=cap.py,line=4::");
}

#[test]
fn a_survivor_is_unproven_until_a_test_pins_it_or_two_agents_excuse_it() {
    let excuse = "echo 'SAME cap.py:4: n is 0'";
    for (check, is_open) in [
        ("true".to_owned(), true),
        (excuse.to_owned(), true),
        (format!("true;; finish) {excuse}"), true),
        (format!("{excuse};; finish) {excuse}"), false),
        (PINS.to_owned(), false),
    ] {
        let repo = project("", &check);
        repo.reconcile().exits(0);
        let unproven = repo.status()["unproven"].to_string();
        assert_eq!(
            unproven.contains("no test pins cap.py:4"),
            is_open,
            "{check}"
        );
    }
}

#[test]
fn with_require_a_survivor_needs_a_test_or_an_excuse() {
    project("mutation: require", "true")
        .reconcile()
        .exits(1)
        .says("no test notices a fault in cap.py:4");
    project("mutation: require", PINS)
        .reconcile()
        .exits(0)
        .says("3 caught, 0 survived");
    let repo = project("mutation: {mode: require}", "echo 'SAME cap.py:4: n is 0'");
    repo.reconcile().exits(0);
    assert_eq!(repo.status()["mutants"]["survived"][0]["excuse"], "n is 0");
    repo.in_worktree("trellis verify --base main");
}

#[test]
fn the_keys_bound_the_work() {
    for (config, counts) in [
        ("off", [0, 0]),
        ("{max: 1}", [1, 0]),
        ("{budget: 0s}", [0, 3]),
    ] {
        let repo = project(&format!("mutation: {config}"), "true");
        repo.reconcile().exits(0);
        let mutants = &repo.status()["mutants"];
        assert_eq!(
            json!([mutants["caught"], mutants["untried"]]),
            json!(counts),
            "{config}"
        );
    }
    for wrong in ["always", "{max: 0}", "{budget: soon}"] {
        Repo::new(&format!("\nmutation: {wrong}"), "")
            .reconcile()
            .exits(2)
            .says("reconcile.yaml:2");
    }
}

#[test]
fn a_test_that_fails_by_chance_catches_nothing() {
    // It fails the first time that it meets the last line's mutant alone.
    let moody = r#"echo "moody: [ \"\$(grep -cF -e 'n > 9' -e 'n = n' -e 'n / 2' cap.py)\" != 3 ] || ! mkdir \$OUT/once" >>tests/cap.t"#;
    let repo = changed_by("quick: true", &format!("{WRITES}; {moody}"));
    repo.reconcile().exits(0).says("2 caught, 1 survived");
    assert!(repo.exists("../once"));
}

#[test]
fn a_kill_during_a_mutants_run_leaves_it_nowhere() {
    let hangs = "echo 'waits: ! grep -qs \"n >= 9\" cap.py || [ -e $OUT/began ] || { echo x >$OUT/began; sleep 600; }' >>tests/cap.t";
    let repo = changed_by("quick: true", &format!("{WRITES}; {hangs}"));
    let mut run = repo.spawn("reconcile greet");
    repo.wait_for("began");
    run.signal("KILL");
    run.wait();
    has(&repo.in_worktree("cat cap.py"), "n > 9");
    repo.reconcile().exits(0).says("2 caught");
    has(&repo.git(&format!("show {BRANCH}:cap.py")), "n > 9");
}

#[test]
fn two_mutants_that_cancel_out_are_not_both_said_to_survive() {
    let writes = "printf '%s\\n' 'def cap(n):' '    if n:' '        fail(n)' '    done(n)' >cap.py";
    let gate = "verify: [sh tests/old.sh]";
    let repo = Repo::new(gate, &format!("implement) {writes};;"));
    repo.write("cap.py", "def cap(n):\n");
    repo.write("tests/old.sh", "grep -q 'def cap' cap.py && ! { grep -q 'if not' cap.py && grep -q '^        fail' cap.py; }");
    repo.commit();
    repo.reconcile().exits(0).says("1 caught, 2 survived");
}
