//! The prompts, read as an agent would.

use crate::suite::*;
use crate::support::forge::MockForge;
use crate::support::*;

#[test]
fn implement_is_told_what_is_protected_and_what_is_wanted_of_tests() {
    let repo = changed_by("protect: [golden/**]", MENDS);
    repo.reconcile().exits(0);
    let prompt = repo.prompt("implement");
    for part in [
        "golden/**",
        "fails without your change",
        "contradicts an old test",
    ] {
        has(&prompt, part);
    }
    lacks(&prompt, "alone decide");
}

#[test]
fn later_rounds_get_what_the_earlier_ones_said_and_never_the_same_prompt() {
    let arms = "implement) echo worse >value; echo I-WROTE-IT;;
        check) cksum <$OUT/prompt-check >>$OUT/sums; echo $N >>value; echo TRIED-$N;;";
    let repo = Repo::new(&format!("{GATE}limits: {{iterations: 3}}"), arms);
    repo.reconcile().exits(1);
    has(&repo.prompt("check"), "> I-WROTE-IT");
    for part in ["PRD-TEXT", "TRIED-1", "TRIED-3"] {
        has(&repo.prompt("debug"), part);
    }
    assert_eq!(repo.sh("sort -u $OUT/sums | wc -l").trim(), "3");
}

#[test]
fn an_attempt_that_fails_in_the_same_way_gets_another_prompt() {
    let repo = Repo::new(
        GATE,
        "implement) cksum <$OUT/prompt-implement >>$OUT/sums; exit 1;;",
    );
    repo.reconcile().exits(1);
    assert_eq!(repo.sh("sort -u $OUT/sums | wc -l").trim(), "5");
}

#[test]
fn a_conflict_has_a_prompt_of_its_own() {
    let repo = Repo::new(GATE, "implement|check) echo good >value;;");
    repo.reconcile().exits(0);
    repo.write("value", "theirs\n");
    repo.git("commit -qm theirs value");
    repo.reconcile().exits(0);
    has(&repo.prompt("check"), "# Role: resolve conflicts");
    lacks(&repo.prompt("check"), "# Role: check");
}

#[test]
fn finish_gets_one_checklist() {
    let repo = Repo::new(GATE, WORKS);
    repo.run("init -u ana --claude").exits(0);
    let finish = || repo.run("context greet --role finish").exits(0).stdout;
    has(&finish(), "Remove debugging output");
    lacks(&finish(), "finish-work.md");
    repo.write(
        ".claude/commands/trellis/finish-work.md",
        "- OUR-OWN-STEP\n",
    );
    has(&finish(), "OUR-OWN-STEP");
    lacks(&finish(), "Remove debugging output");
}

#[test]
fn the_templates_example_reaches_neither_prompts_nor_pull_requests() {
    let mut repo = Repo::new("", WORKS);
    let forge = MockForge::start(&mut repo, "github", GATE);
    repo.run("task create fresh -d 'Make it good'").exits(0);
    repo.run("reconcile fresh").exits(0);
    for text in [repo.prompt("implement"), forge.body()] {
        has(&text, "Make it good");
        lacks(&text, "ignores blank rows");
    }
}

#[test]
fn plan_gets_the_gates_and_its_unprotect_waits_for_a_person() {
    let plan = r#"plan) cd $TRELLIS_TASK_DIR; echo TEXT >prd.md; touch implement.jsonl check.jsonl debug.jsonl
        echo '{"unprotect": ["tests/old.t"]}' >task.json;; research) echo found;;"#;
    let arms = format!("{plan} implement) {BREAKS}; echo 'loads: true' >tests/old.t;;");
    for (is_confirmed, code) in [(false, 3), (true, 0)] {
        let repo = library(SUITE, &arms);
        repo.run("plan Five")
            .exits(0)
            .says("proposes to unprotect tests/old.t");
        has(&repo.prompt("plan"), "$ sh run.sh");
        if is_confirmed {
            repo.run("approve five")
                .exits(0)
                .says("may change tests/old.t");
        }
        repo.run("reconcile five").exits(code);
    }
}

#[test]
fn a_listed_file_is_given_as_the_worktree_has_it() {
    let repo = Repo::new(GATE, WORKS);
    repo.write_task("check.jsonl", r#"{"file": "value"}"#);
    repo.reconcile().exits(0);
    has(&repo.prompt("check"), "=== value ===\ngood\n");
}
