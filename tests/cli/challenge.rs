//! The challenge, on a shell library: what becomes of the tests that finish writes, and what a person can settle.

use serde_json::json;

use crate::suite::*;
use crate::support::*;

const CLAIMS: &str = "echo 'COVERS 1: triples'; echo 'COVERS 2: halves'";
const TRIES: &str =
    "echo 'triples-5: [ $(triple 5) = 15 ]' >tests/more.t; echo 'TRIES 1: triples-5'
    echo 'halves-8: [ $(half 8) = 4 ]' >tests/other.t; echo 'TRIES 2: halves-8'";

fn project(config: &str, arms: &str) -> Repo {
    with_criteria(
        config,
        &format!("implement) {MENDS}; {HALVES}; {CLAIMS};; {arms}"),
    )
}

fn confirmed(repo: &Repo) -> String {
    let status = repo.status();
    let rows = status["criteria"].as_array().unwrap().iter();
    Vec::from_iter(rows.map(|row| row["confirmed"].to_string())).join(" ")
}

fn lands(repo: &Repo) -> bool {
    let before = repo.git("rev-parse main");
    repo.git("checkout -q --detach");
    repo.run("watch --once");
    repo.git("rev-parse main") != before
}

#[test]
fn under_auto_even_a_quick_task_is_challenged_and_lands_only_if_confirmed() {
    for (finish, is_confirmed) in [(TRIES, true), ("echo 'All is well.'", false)] {
        let repo = project("quick: true\nland: auto", &format!("finish) {finish};;"));
        repo.reconcile().exits(0);
        assert_eq!(repo.calls(), "implement finish");
        assert_eq!(lands(&repo), is_confirmed);
    }
}

#[test]
fn finish_confirms_nothing_with_tests_that_are_not_its_own_or_if_it_edits_the_code() {
    for (finish, words, calls) in [
        (
            "echo 'TRIES 1: triples'; echo 'TRIES 2: doubles'".to_owned(),
            "triples was there before",
            "finish finish",
        ),
        (
            format!("{TRIES}; {REFACTORS}"),
            "finish edited lib.sh, so it confirms nothing",
            "finish",
        ),
        (
            "echo 'idles: true' >tests/more.t; echo 'TRIES 1, 2: idles'".to_owned(),
            "its challenge notices no fault",
            "finish",
        ),
    ] {
        let repo = project("", &format!("finish) {finish};;"));
        repo.reconcile().exits(0).says(words);
        assert_eq!(
            (repo.calls(), &*confirmed(&repo)),
            (format!("implement check {calls}"), "false false")
        );
    }
}

#[test]
fn a_faulty_test_goes_back_once_and_is_then_dropped_and_never_blames_the_code() {
    let flaky = "echo 'wavers: echo >>$OUT/count; [ $(($(wc -l <$OUT/count) % 2)) = 0 ]' >tests/more.t; echo 'TRIES 1: wavers'";
    let breaks_all = "echo 'exit 3' >tests/helper.sh; echo 'TRIES 1: never'";
    for (finish, words) in [
        (flaky, "wavers has both failed and passed"),
        (breaks_all, "no such test ran: never"),
    ] {
        let repo = project("", &format!("finish) {finish};;"));
        repo.reconcile()
            .exits(0)
            .says("some of the challenge was dropped")
            .says(words)
            .never_says("lost since");
        assert_eq!(repo.calls(), "implement check finish finish");
        has(&repo.prompt("finish"), words);
        assert_eq!(repo.delivered(), "lib.sh tests/half.t tests/new.t");
    }
    let repo = project(
        "",
        &format!(
            "finish) if [ -e tests/helper.sh ]; then rm tests/helper.sh; {TRIES}; else {breaks_all}; fi;;"
        ),
    );
    repo.reconcile().exits(0).never_says("dropped");
    assert_eq!(confirmed(&repo), "true true");
}

#[test]
fn a_test_that_fails_is_protected_and_can_be_disputed() {
    let accuses =
        "finish) echo 'halves-3: [ $(half 3) = 2 ]' >tests/more.t; echo 'TRIES 2: halves-3';;";
    let repo = project(
        "",
        &format!("{accuses} check) [ ! -e tests/more.t ] || echo 'halves-3: true' >tests/more.t;;"),
    );
    repo.reconcile()
        .exits(3)
        .says("Needs approval")
        .says("-halves-3: [ $(half 3) = 2 ]");
    let repo = project(
        "",
        &format!("{accuses} check) [ ! -e tests/more.t ] || echo 'DISPUTE 2: it may round down';;"),
    );
    repo.reconcile().says("disputes the test for criterion 2");
    assert_eq!(repo.calls(), "implement check finish check");
}

#[test]
fn an_opinion_of_finish_starts_no_round_and_is_shown() {
    let repo = project(
        "land: auto",
        &format!("finish) {TRIES}; echo 'DOUBT 1: is 0 a number?';;"),
    );
    repo.reconcile().exits(0).says("a doubt: is 0 a number?");
    assert!(lands(&repo));
    let repo = project(
        "land: auto",
        &format!("finish) {TRIES}; echo 'UNMET 2: I dislike it';;"),
    );
    repo.reconcile().exits(0).says("I dislike it");
    assert_eq!(
        (&*repo.calls(), &*confirmed(&repo), lands(&repo)),
        ("implement check finish", "true false", false)
    );
}

#[test]
fn a_follow_up_is_challenged_anew_and_one_that_only_adds_tests_is_settled() {
    let repo = project("", &format!("finish) {TRIES};;"));
    repo.reconcile().exits(0);
    repo.agent(&format!("implement) echo 'halves-0: [ $(half 0) = 0 ]' >>tests/half.t; echo 'COVERS 3: halves-0';; finish) {TRIES};;"));
    repo.run("revise greet -m 'Test that it halves 0.'")
        .exits(0)
        .says("3 of 3 settled, 2 confirmed");
    has(&repo.prompt("finish"), "you may name it again");
    assert_eq!(states(&repo), "met met kept");
}

#[test]
fn a_person_can_settle_any_criterion_and_a_criterion_can_have_a_manual_part() {
    let repo = with_criteria(
        "land: auto",
        &format!(
            "implement) {MENDS}; echo 'COVERS 1: triples'; echo 'MANUAL 1: the tone'; echo 'COVERS 2: doubles';;"
        ),
    );
    repo.reconcile()
        .exits(0)
        .says("to be checked by a person: the tone")
        .says("0 of 2 settled");
    repo.run("approve greet --criterion 3")
        .exits(2)
        .says("there is no criterion 3");
    repo.run("approve greet --criterion 1").exits(0);
    assert_eq!(repo.status()["unproven"].as_array().unwrap().len(), 1);
    repo.run("approve greet --criterion 2").exits(0);
    let status = repo.status();
    assert_eq!(
        json!([
            status["unproven"],
            status["criteria"][1]["approved"],
            states(&repo)
        ]),
        json!([[], true, "met kept"])
    );
    assert!(lands(&repo));
}
