//! Each criterion of a requirement is tied to a test, and every tie is tried.

use serde_json::json;

use crate::suite::*;
use crate::support::forge::MockForge;
use crate::support::*;

fn does_half() -> String {
    format!("implement) {MENDS}; echo 'COVERS 1: triples';;")
}

fn does_all() -> String {
    format!("implement) {MENDS}; {HALVES}; echo 'COVERS 1: triples'; echo 'COVERS 2: halves';;")
}

#[track_caller]
fn lands_by_itself(repo: &Repo) -> bool {
    repo.git("switch -qC elsewhere");
    repo.run("watch --once");
    repo.try_sh("git cat-file -e main:tests/new.t").code == 0
}

#[test]
fn half_of_a_requirement_is_shown_costs_no_call_and_never_lands_by_itself() {
    let repo = with_criteria("land: auto", &does_half());
    repo.reconcile()
        .exits(0)
        .says("Criteria: 1 of 2 settled")
        .says("open    It halves.");
    assert_eq!(repo.calls(), "implement check finish");
    has(&repo.prompt("implement"), "1. It triples.\n2. It halves.\n");
    has(
        &repo.prompt("check"),
        "1. It triples.\n   met: triples\n2. It halves.\n   open: no claim",
    );
    let row = &repo.status()["criteria"][0];
    assert_eq!(
        json!([row["id"], row["text"], row["tests"]]),
        json!([1, "It triples.", ["triples"]])
    );
    repo.run("report")
        .says("Not all proven")
        .says("criterion 2");
    assert!(!lands_by_itself(&repo));

    let repo = with_criteria("land: auto", &does_all());
    repo.reconcile().exits(0);
    repo.run("approve greet --criterion 1").exits(0);
    assert!(!lands_by_itself(&repo));
    repo.run("approve greet --criterion 2").exits(0);
    assert!(lands_by_itself(&repo));
    assert_eq!(states(&repo), "met met", "a merged task keeps its table");
}

#[test]
fn with_require_an_open_criterion_climbs_the_ladder() {
    let repo = with_criteria("criteria: require", &does_half());
    repo.reconcile()
        .exits(1)
        .says("Out of rounds")
        .says("criterion 2 (It halves.) is open");
    assert_eq!(
        (repo.calls().as_str(), repo.commits()),
        ("implement check check", 0)
    );
    repo.agent(&format!("check) {HALVES}; echo 'COVERS 2: halves';;"));
    repo.run("retry greet").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(states(&repo), "met met");
}

#[test]
fn with_off_nothing_is_asked_or_shown() {
    let repo = with_criteria("criteria: off", &does_half());
    repo.reconcile().exits(0).never_says("Criteria");
    lacks(&repo.prompt("implement"), "COVERS");
}

#[test]
fn a_claim_that_does_not_hold_says_why() {
    for (claim, why) in [
        ("COVERS 2: quarters", "no such test ran: quarters"),
        (
            "COVERS 2: doubles",
            "its test passes without the change too",
        ),
        (
            "COVERS 3: triples",
            "a claim names criterion 3, and the last is 2",
        ),
    ] {
        let repo = with_criteria(
            "quick: true",
            &format!("implement) {MENDS}; echo '{claim}';;"),
        );
        repo.reconcile().exits(0).says(why).says("0 of 2 settled");
    }
}

#[test]
fn check_reopens_a_criterion_whose_test_does_not_show_it() {
    let arms = format!(
        "implement) {MENDS}; echo 'COVERS 1, 2: triples';;
        check) if [ $N = 1 ]; then echo 'UNMET 2: nothing halves'; else {HALVES}; echo 'COVERS 2: halves'; fi;;"
    );
    let repo = with_criteria("", &arms);
    repo.reconcile().exits(0).says("sent back: criterion 2");
    assert_eq!(repo.calls(), "implement check check finish");
    has(&repo.prompt("check"), "nothing halves");
    assert_eq!(repo.status()["criteria"][1]["tests"], json!(["halves"]));
}

#[test]
fn a_manual_criterion_waits_for_a_person_until_the_code_changes() {
    let repo = with_criteria(
        "",
        &format!("implement) {MENDS}; echo 'COVERS 1: triples'; echo 'MANUAL 2: by eye';;"),
    );
    repo.reconcile()
        .exits(0)
        .says("by eye")
        .says("trellis approve");
    repo.run("report").says("Not all proven");
    repo.run("approve greet").exits(0).says("criterion 2");
    repo.run("report").never_says("Not all proven");
    assert_eq!(repo.status()["criteria"][1]["settled"], true);
    repo.in_worktree("echo '# more' >>lib.sh");
    repo.reconcile().exits(0);
    assert_eq!(repo.status()["criteria"][1]["settled"], false);
}

#[test]
fn an_edit_reopens_its_own_criterion_and_reordering_or_ticking_none() {
    let repo = with_criteria("quick: true", &does_all());
    repo.reconcile().exits(0);
    repo.calls();
    repo.agent("");
    repo.write_task("prd.md", "\u{feff}# Greet\r\n\r\n## Acceptance criteria\r\n\r\n1. [x] It halves.\r\n2. It triples.\r\n");
    assert_eq!(repo.status()["state"], "Converged");
    assert_eq!(repo.status()["criteria"][0]["tests"], json!(["halves"]));
    repo.write_task(
        "prd.md",
        CRITERIA.replace("halves", "halves, and rounds up"),
    );
    repo.reconcile().exits(0);
    assert_eq!(
        (repo.calls().as_str(), states(&repo).as_str()),
        ("implement", "met open")
    );
    has(
        &repo.prompt("implement"),
        "+- [ ] It halves, and rounds up.",
    );
}

#[test]
fn a_follow_up_has_a_proof_of_its_own() {
    let repo = changed_by("quick: true", MENDS);
    repo.reconcile().exits(0).never_says("Criteria");
    repo.agent("");
    repo.run("revise greet -m 'Halve too'")
        .exits(1)
        .says("the follow-up has changed no file");
    repo.agent("implement) echo 'half() { echo 0; }' >>lib.sh; echo 'COVERS 2: triples';;");
    repo.run("retry greet").exits(0);
    repo.reconcile()
        .exits(0)
        .says("its test passes without the change too");
    repo.run("report").says("Not all proven");
    repo.agent(&format!("implement) {HALVES};;"));
    repo.run("revise greet -m 'Really halve'").exits(0);
    assert_eq!(states(&repo), "met kept met");
    assert_eq!(repo.status()["criteria"][2]["tests"], json!(["halves"]));
    repo.in_worktree("trellis verify --base main");
}

#[test]
fn the_pull_request_has_the_table_and_another_clone_tries_the_commits_ties() {
    let mut repo = with_criteria("", &does_half());
    let forge = MockForge::start(&mut repo, "github", SUITE);
    repo.add_task(TASK, json!({"status": "in_progress"}));
    repo.write_task("prd.md", CRITERIA);
    repo.commit();
    repo.git("push -q");
    repo.reconcile().exits(0);
    has(
        &forge.body(),
        "### 1. `It triples.`: met\n\n- `triples`\n\n```diff\n@@ lib.sh:3",
    );
    repo.git("clone -q ../origin.git ../other");
    let adopted = repo
        .run("-C ../other reconcile greet --json")
        .exits(0)
        .json();
    assert_eq!(adopted["criteria"][0]["state"], "met");
}

#[test]
fn verify_fails_a_commit_that_claims_what_its_tests_do_not_show() {
    let repo = with_criteria("", &does_all());
    repo.reconcile().exits(0);
    repo.git(&format!(
        "clone -q . ../ci -b {BRANCH} && git -C ../ci checkout -q --detach"
    ));
    let verify = || repo.run("-C ../ci verify --base origin/main");
    verify().exits(0).says("Criteria: 2 of 2 settled");
    repo.sh("cd ../ci; echo 'halves: true' >tests/half.t; git commit -qam weaker");
    verify()
        .exits(1)
        .says("the commit says met, but criterion 2");
}

#[test]
fn a_file_with_a_title_is_the_requirement_as_it_is_and_too_many_criteria_are_refused() {
    let repo = library(SUITE, &does_all());
    repo.write("../spec.md", CRITERIA);
    repo.run("run --file ../spec.md --slug spec --quick")
        .exits(0)
        .says("2 of 2 settled");
    assert_eq!(repo.sh("cat .trellis/tasks/*-spec/prd.md") + "\n", CRITERIA);
    let many = format!("{CRITERIA}{}", "- more\n".repeat(199));
    repo.write("../spec.md", &many);
    repo.run("run --file ../spec.md --slug many")
        .exits(2)
        .says(":205: there may be 200 criteria");
    repo.write_task("prd.md", many);
    repo.reconcile().exits(2).says("prd.md:205");
}

#[test]
fn the_answer_to_a_question_goes_to_implement_with_the_question() {
    let arms =
        "implement) echo good >value; grep -o 'Do the other' $OUT/prompt-implement >more; true;;
        finish) [ -s more ] || echo 'BLOCKED: are the other two wanted?';;";
    let repo = Repo::new(GATE, arms);
    repo.reconcile().exits(1);
    repo.calls();
    repo.run("retry greet -m 'Do the other two'").exits(0);
    repo.reconcile().exits(0).never_says("other two wanted");
    assert_eq!(repo.calls(), "implement check finish");
    has(&repo.prompt("implement"), "are the other two wanted?");
}

#[test]
fn the_agent_proposes_the_subject_unless_a_template_sets_it() {
    for (config, subject, expected) in [
        (
            "",
            "fix(users)!: Reject empty names.",
            "fix(users)!: reject empty names",
        ),
        (
            "",
            "Block#size counts, and fixes #12",
            "feat: `Block#size` counts, and fixes (see) #12",
        ),
        ("", "", "feat: greet"),
        ("commit: '{{ title }}'", "fix: other", "Greet"),
    ] {
        let repo = Repo::new(
            &format!("{GATE}{config}"),
            &format!("implement) echo good >value; echo 'SUBJECT: {subject}';;"),
        );
        repo.reconcile().exits(0);
        assert_eq!(repo.git(&format!("log -1 --format=%s {BRANCH}")), expected);
    }
}

#[test]
fn a_suite_that_passes_on_new_dependencies_is_exercised() {
    let repo = changed_by("min_proof: exercised", "echo 'six==2' >requirements.txt");
    repo.reconcile()
        .exits(0)
        .says("exercised: the tests pass with the changed dependencies");
    lacks(&repo.prompt("check"), "add a test that fails");
}

#[test]
fn a_repair_after_a_merge_is_told_what_the_base_gained_and_each_error_once() {
    let repo = changed_by("quick: true", MENDS);
    repo.reconcile().exits(0);
    repo.sh("sed -i.old 's/message=\"wrong\"/message=\"one long error that very many tests have in common\"/' run.sh; rm run.sh.old");
    repo.write(
        "tests/zero.t",
        "a: [ $(triple 1) = 0 ]\nb: [ $(triple 2) = 0 ]\nc: [ $(triple 3) = 0 ]\n",
    );
    repo.git("add run.sh tests && git commit -qm 'Pin triple'");
    repo.run("land greet");
    let prompt = repo.prompt("check");
    has(&prompt, "Pin triple");
    assert_eq!(prompt.matches("one long error").count(), 1, "{prompt}");
}
