//! Specs that reach the right task, forbid lines, and come from failures.

use serde_json::json;

use crate::support::*;

const CLOCK: &str = "---\npaths: [src/api/**]\nforbid: ['\\bnow\\(\\)']\n---\n# Use the clock\n\nCLOCK-SPEC, as in `src/api/users.py`.\n";

fn with_specs(config: &str, arms: &str) -> Repo {
    let repo = Repo::new(&format!("{GATE}{config}"), arms);
    repo.write(".trellis/spec/clock.md", CLOCK);
    repo.write(
        ".trellis/spec/web.md",
        "---\r\nglobs: web/**\r\n---\r\nWEB-SPEC\r\n",
    );
    repo.write("src/api/users.py", "old = now()\n");
    repo.commit();
    repo
}

#[test]
fn a_role_gets_the_specs_for_the_files_that_are_named_or_changed() {
    let repo = with_specs(
        "",
        "implement) echo good >value; mkdir web; echo x >web/a;;",
    );
    repo.write_task("prd.md", "# Greet\n\n修改users.py。\n");
    repo.run("context greet")
        .exits(0)
        .says("spec .trellis/spec/clock.md: the requirement names src/api/users.py");
    repo.reconcile().exits(0);
    let prompt = repo.prompt("implement");
    [
        "CLOCK-SPEC",
        "SPEC-STYLE",
        "- .trellis/spec/web.md, for web/**",
    ]
    .iter()
    .for_each(|part| has(&prompt, part));
    lacks(&prompt, "WEB-SPEC");
    has(&repo.prompt("check"), "WEB-SPEC");
    lacks(&repo.prompt("finish"), "A lesson\n");

    repo.write_task(
        "implement.jsonl",
        json!({"file": ".trellis/spec/web.md"}).to_string(),
    );
    repo.run("context greet")
        .exits(0)
        .says("WEB-SPEC")
        .never_says("SPEC-STYLE");
}

#[test]
fn a_thousand_specs_leave_the_prompt_within_its_limit() {
    let repo = with_specs("", "");
    for number in 0..1000 {
        repo.write(
            &format!(".trellis/spec/many/{number}.md"),
            "words ".repeat(100),
        );
    }
    repo.write(".trellis/spec/many/index.md", "THE-INDEX");
    let prompt = repo
        .run("context greet")
        .exits(0)
        .says("THE-INDEX")
        .says("PRD-TEXT")
        .says("more under .trellis/spec")
        .stdout;
    assert!(prompt.len() < 16 << 10);
}

#[test]
fn a_forbidden_line_fails_like_a_gate_and_an_old_one_does_not() {
    let arms = "implement) echo good >value; echo 'new = now()' >>src/api/users.py; echo 'now()' >elsewhere;;
        check) printf 'new = clock()\\n  old = now()\\n' >src/api/users.py;;";
    let repo = with_specs("quick: true", arms);
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check");
    has(
        &repo.prompt("check"),
        "src/api/users.py:2: .trellis/spec/clock.md forbids `new = now()`: Use the clock",
    );
    let list = repo.run("spec list --json").exits(0).json();
    assert_eq!(
        (&list[0]["given"], &list[0]["fired"], &list[0]["stale"]),
        (&json!(1), &json!(1), &json!(null))
    );
    assert_eq!(list[2]["stale"], "its paths match no file");
    repo.git("mv src/api/users.py src/api/people.py");
    repo.run("spec list")
        .exits(0)
        .says("names what is gone: src/api/users.py");
}

#[test]
fn verify_annotates_the_line_by_the_rules_of_the_base() {
    let mut repo = with_specs("", "");
    repo.git("switch -qc work");
    repo.sh("echo good >value; echo 'new = now()' >>src/api/users.py");
    repo.run("verify")
        .exits(1)
        .says("src/api/users.py:2: .trellis/spec/clock.md forbids");
    repo.sh("rm .trellis/spec/clock.md");
    repo.commit();
    repo.set_env("GITHUB_ACTIONS", "true");
    repo.run("verify --base main")
        .exits(1)
        .says("::error title=trellis,file=src/api/users.py,line=2::")
        .says("always need a person: .trellis/spec/clock.md");
}

#[test]
fn the_stop_hook_holds_a_check_on_a_forbidden_line() {
    let repo = with_specs("", "");
    repo.run("task start greet").exits(0);
    repo.sh("echo good >value; echo 'new = now()' >>src/api/users.py");
    let event =
        json!({"hook_event_name": "SubagentStop", "agent_type": "trellis-check", "cwd": repo.root});
    has(
        &repo.sh(&format!("echo '{event}' | trellis hook subagent-stop")),
        "forbids `new = now()`",
    );
}

#[test]
fn loosening_a_rule_needs_approval_and_a_bad_one_names_its_line() {
    let repo = with_specs(
        "quick: true",
        "implement) echo good >value; echo CLOCK >.trellis/spec/clock.md;;",
    );
    repo.reconcile()
        .exits(3)
        .says(".trellis/spec/clock.md needs approval");
    repo.write(".trellis/spec/clock.md", CLOCK.replace("\\(", "(("));
    repo.run("validate")
        .exits(2)
        .says(".trellis/spec/clock.md:3:");
}

#[test]
fn a_lesson_holds_only_if_it_catches_the_failure_and_then_stops_a_later_task() {
    let lesson = |rule: &str| {
        format!(
            "mkdir -p .trellis/spec/lessons; printf '%s\\n' --- \"forbid: ['{rule}']\" --- 'No shouting' >.trellis/spec/lessons/greet.md"
        )
    };
    let arms = format!(
        "implement) echo GOOD >value;;\ncheck) echo good >value; [ ! -e .trellis/spec/lessons ] || {{ {}; }};;\nfinish) {};;",
        lesson("GOOD"),
        lesson("never-written")
    );
    let repo = Repo::new(GATE, &arms);
    repo.git("rm -rq .trellis/spec");
    repo.commit();
    repo.reconcile()
        .exits(0)
        .says("lesson    .trellis/spec/lessons/greet.md");
    assert_eq!(repo.calls(), "implement check finish check");
    ["What went wrong: gate `test`", "-GOOD", "+good"]
        .iter()
        .for_each(|part| has(&repo.prompt("finish"), part));
    has(
        &repo.prompt("check"),
        "matches no line of the attempt that failed",
    );
    repo.run("land greet").exits(0);

    repo.agent("implement) echo GOOD >other;;");
    for task in ["One", "Two", "Three"] {
        repo.run(&format!("run {task} --quick"))
            .exits(1)
            .says("other:1: .trellis/spec/lessons/greet.md forbids `GOOD`: No shouting");
    }
    has(&repo.prompt("implement"), "No shouting");
    repo.run("report")
        .exits(0)
        .says("in 3 tasks: the rule of .trellis/spec/lessons/greet.md");
}

#[test]
fn draft_is_an_ordinary_task_and_init_points_to_it() {
    let repo = Repo::bare();
    repo.run("init -y --claude")
        .exits(0)
        .says("trellis spec draft");
    assert!(!repo.exists(".trellis/spec"));
    repo.configure("gates: [{name: test, run: 'true'}]");
    repo.agent("implement) mkdir -p .trellis/spec; echo Rule >.trellis/spec/one.md;;");
    repo.run("spec draft").exits(0);
    has(&repo.prompt("implement"), "no tour of the repository");
    repo.run("land draft-specs").exits(0);
    assert_eq!(repo.git("show main:.trellis/spec/one.md"), "Rule");
}
