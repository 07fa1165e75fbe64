//! A requirement is read as it is written, and stays the user's through a plan, a split and later edits.

use serde_json::json;

use crate::suite::*;
use crate::support::cases::with_script_tests;
use crate::support::*;

const CLAIMS: &str = "echo 'COVERS 1: triples'; echo 'COVERS 2: halves'";
const PARTS: &str = "- {slug: store, criteria: [1]}\n- {slug: api, criteria: [2]}\n- {slug: page, criteria: [3], needs: [store, api]}\n";
const BUILDS: &str = r#""implement store" | "implement api" | "implement page") build $me 1;;"#;

fn in_parts(config: &str, arms: &str) -> Repo {
    let repo = with_script_tests(config, &format!("{arms}\n{BUILDS}"));
    repo.write_task("parts.yaml", PARTS);
    repo
}

fn edit_prd(repo: &Repo, from: &str, to: &str) {
    let prd = repo.read(&format!("{TASK_DIR}/prd.md"));
    has(&prd, from);
    repo.write_task("prd.md", prd.replace(from, to));
}

#[test]
fn the_criteria_are_shown_as_they_were_read() {
    let repo = changed_by("quick: true", MENDS);
    repo.write_task(
        "prd.md",
        "\u{feff}# T\r\n\r\n## Acceptance criteria – MVP\r\na) It triples\r\nb) 它减半\r\n",
    );
    repo.run("validate")
        .exits(0)
        .says("1. It triples\n  2. 它减半");
    assert_eq!(
        repo.run("validate --json").json()[0]["criteria"][1]["text"],
        "它减半"
    );
    assert_eq!(repo.status()["criteria"][0]["text"], "It triples");
    repo.reconcile().says("criterion 2: 它减半");
}

#[test]
fn criteria_that_cannot_be_told_apart_are_named_first_and_never_land_unread() {
    for (prd, doubt) in [
        (
            "# T\n\n## Acceptance criteria\n\nIt triples. It halves.\n".to_owned(),
            "prd.md:3: the criteria in this section could not be told apart",
        ),
        (
            format!("# T\n\n{}", "It triples, and much more. ".repeat(20)),
            "prd.md is long and lists no criteria",
        ),
    ] {
        let repo = changed_by(
            "quick: true\nland: auto",
            &format!("{MENDS}; echo 'COVERS 1: triples'"),
        );
        repo.write_task("prd.md", prd);
        repo.run("validate --strict").exits(2).says(doubt);
        let said = repo.reconcile().exits(0).all();
        assert!(said.find(doubt).unwrap() < said.find("implement: attempt").unwrap());
        has(&repo.status()["unproven"].to_string(), doubt);
        repo.run("watch --once");
        assert_eq!(repo.status()["reason"], "Verified");
        repo.run("report").says("Not all proven");
    }
}

#[test]
fn an_edit_to_the_spaces_in_a_criterions_code_reopens_it() {
    let repo = with_criteria(
        "quick: true",
        &format!("implement) {MENDS}; {HALVES}; {CLAIMS};;"),
    );
    edit_prd(&repo, "It halves.", "It prints `a, b`.");
    repo.reconcile().exits(0);
    repo.agent("implement) echo >>lib.sh;;");
    edit_prd(&repo, "It triples", "It   triples");
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement");
    edit_prd(&repo, "a, b", "a,b");
    repo.reconcile().exits(0);
    assert_eq!((&*repo.calls(), &*states(&repo)), ("implement", "met open"));
    has(&repo.prompt("implement"), "+- [ ] It prints `a,b`.");
}

#[test]
fn a_follow_up_to_a_stalled_task_is_not_met_by_the_other_criterias_tests() {
    let repo = with_criteria("quick: true", "implement) echo 'BLOCKED: how?';;");
    repo.reconcile().exits(1);
    repo.agent(&format!("implement) {MENDS}; {HALVES}; {CLAIMS};;"));
    repo.run("revise greet -m 'Also add sqrt'").exits(0);
    assert_eq!(states(&repo), "met met open");
}

#[test]
fn a_plan_may_add_criteria_and_never_rewords_one() {
    let plan = r#"research) echo found;; plan) cd $TRELLIS_TASK_DIR; touch implement.jsonl check.jsonl debug.jsonl
        if grep -q 'word for word: The heart is red' $OUT/prompt-plan; then own='The heart is red'; else own='It has a class'; fi
        printf '# T\n\n## Acceptance criteria\n\n- It counts\n- %s\n' "$own" >prd.md
        echo '[{slug: a, criteria: [1]}, {slug: b, criteria: [2]}]' >parts.yaml;;"#;
    let repo = library(SUITE, plan);
    repo.write(
        "../wish.md",
        "Likes\n\nAcceptance criteria:\n- The heart is red\n",
    );
    repo.run("run --split --file ../wish.md")
        .exits(3)
        .says("1. It counts  [added by the plan]\n    2. The heart is red\n");
    assert_eq!(repo.calls(), "research plan plan");

    repo.run("plan 'Show a red heart that overlaps nothing' --slug free")
        .says("2. It has a class  [added by the plan]");
    has(
        &repo.sh("cat .trellis/tasks/*-free/prd.md"),
        "Show a red heart that overlaps nothing",
    );
}

#[test]
fn three_parts_are_reviewed_once_and_make_three_commits() {
    let repo = in_parts("quick: false", "");
    repo.reconcile().exits(0).says("3 of 3 settled");
    let mut who = Vec::from_iter(repo.take("who").split_whitespace().map(str::to_owned));
    who.sort();
    assert_eq!(who, [TASK, TASK, "api", "page", "store"]);
    assert_eq!(repo.commits(), 3);
    let last = repo.git(&format!("log -1 --stat {BRANCH}"));
    for part in [
        &format!("Task: {TASK}\n"),
        "Criterion: 3 met",
        "tests/has-page",
    ] {
        has(&last, part);
    }
    repo.in_worktree("trellis verify --base main");
    has(&repo.read(&format!("../last-{TASK}")), "# Role: finish");

    repo.write_task(
        "parts.yaml",
        format!("{PARTS}- {{slug: more, requirement: More}}\n"),
    );
    repo.script(
        "../agent.sh",
        "[ $TRELLIS_ROLE != implement ] || echo more >more",
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.commits(), 4);
    repo.run("land greet").exits(0);
}

#[test]
fn criteria_that_swap_places_change_nothing_for_their_parts() {
    let repo = in_parts(
        "",
        r#""implement page") [ -e $OUT/go ] && build page 1 || echo 'BLOCKED: how?';;"#,
    );
    repo.reconcile().exits(3);
    repo.take("who");
    edit_prd(
        &repo,
        "- It is served\n- It is shown\n",
        "- It is shown\n- It is served\n",
    );
    repo.write("../go", "");
    repo.run("retry greet").exits(0);
    repo.reconcile().exits(0).says("3 of 3 settled");
    assert_eq!(repo.take("who").trim(), "page");
    assert_eq!(repo.status()["parts"][1]["criteria"], json!([3]));
}

#[test]
fn a_rule_that_is_added_after_some_parts_have_landed_gets_a_round_on_the_whole() {
    let repo = in_parts(
        "",
        r#""implement page") [ -e $OUT/go ] && build page 1 || echo 'BLOCKED: how?';;"#,
    );
    repo.reconcile().exits(3);
    repo.take("who");
    edit_prd(
        &repo,
        "WHOLE-GOAL",
        "WHOLE-GOAL\n\nEvery function has a comment.",
    );
    repo.write("../go", "");
    repo.run("retry greet").exits(0);
    repo.reconcile().exits(0);
    assert_eq!(
        Vec::from_iter(repo.take("who").split_whitespace()),
        ["page", TASK]
    );
    has(
        &repo.read(&format!("../last-{TASK}")),
        "+Every function has a comment.",
    );
}

#[test]
fn a_landed_part_that_is_removed_is_named() {
    let repo = in_parts("", "");
    repo.reconcile().exits(0);
    repo.write_task("parts.yaml", PARTS.replace("- {slug: page", "# "));
    edit_prd(&repo, "- It is shown\n", "");
    repo.reconcile()
        .exits(0)
        .says("the part `page` has landed and is no longer in parts.yaml");
    has(&repo.status()["unproven"].to_string(), "the part `page`");
}

#[test]
fn a_spec_is_read_as_cursor_writes_it() {
    let repo = Repo::new(
        &format!("{GATE}limits: {{iterations: 1, debug: 0}}"),
        "implement) echo good >value; echo 'print(1)' >a.py;;",
    );
    repo.write(".trellis/spec/python.md", "---\ndescription: Python: house style\nglobs: **/*.py,*.pyi\nalwaysApply: false\nforbid:\n- print\n---\nNo prints.\n");
    repo.commit();
    repo.reconcile().exits(1).says("a.py:1");
}

#[test]
fn a_mistake_in_a_setting_names_its_cause() {
    for (config, says) in [
        ("mutation: {max: six}", "this must be a number"),
        ("mutation: {mxa: 6}", "unknown key `mxa`"),
        ("mutation: sometimes", "report, require or off"),
        ("land: {when: auto, metod: squash}", "unknown key `metod`"),
        ("sandbox: {writes: [a]}", "unknown key `writes`"),
    ] {
        Repo::new(config, "").run("validate").exits(2).says(says);
    }
    let quoted = Repo::new("mutation: {max: \"6\"}", "").run("validate");
    assert!(
        quoted.code == 0 || quoted.all().contains("no quotes"),
        "{}",
        quoted.all()
    );
    let repo = in_parts("", "");
    for parts in [
        "- slug: a\n\tcriteria: [1]\n",
        "- slug: a\n  criteria: [1]\n-\tslug: b\n \tcriteria: [2]\n",
    ] {
        repo.write_task("parts.yaml", parts);
        repo.run("validate").exits(2).says("holds a tab");
    }
}
