//! `run`, `revise`, `attach` and `discard`, and the small conveniences around them.

use serde_json::json;

use crate::support::forge::MockForge;
use crate::support::*;

const APPENDS: &str = "implement) echo good >>value; echo 'Did it.';;";

#[test]
fn a_quick_run_takes_one_command_and_one_agent_call_and_is_remembered() {
    let repo = Repo::new(GATE, APPENDS);
    repo.run("run --quick 'Fix the typo in the greeting'")
        .exits(0)
        .says("demonstrated");
    assert_eq!(repo.calls(), "implement");
    has(&repo.prompt("implement"), "Fix the typo in the greeting");
    repo.run("revise fix-the -m '--loud should shout'").exits(0);
    assert_eq!(repo.calls(), "implement");
    has(
        &repo.prompt("implement"),
        "asks for this:\n\n    --loud should shout",
    );
    let subjects = repo.git("log --format=%s --branches=trellis --not main");
    assert_eq!(
        subjects,
        "feat: --loud should shout\nfeat: fix the typo in the greeting"
    );
}

#[test]
fn quick_still_repairs() {
    let repo = Repo::new(
        GATE,
        "implement) echo worse >value;; check) echo good >value;;",
    );
    repo.run("reconcile greet --quick").exits(0);
    assert_eq!(repo.calls(), "implement check");
}

#[test]
fn a_requirement_comes_from_a_file_or_standard_input() {
    let repo = Repo::new(GATE, APPENDS);
    repo.write("../wish.md", "\u{feff}\r\n# 登录 page\r\n\r\nDETAIL\r\n");
    repo.run("run --quick --file ../wish.md")
        .exits(0)
        .says("登录-page");
    has(&repo.prompt("implement"), "DETAIL");
    repo.try_sh("echo Piped | trellis run --quick --file -")
        .exits(0)
        .says("piped");
    repo.run("run ' '")
        .exits(2)
        .says("the requirement is empty");
    repo.run("run --file nowhere")
        .exits(2)
        .says("does not exist");
}

#[test]
fn a_follow_up_that_changes_nothing_says_so_and_a_merged_task_takes_none() {
    let repo = Repo::new(GATE, WORKS);
    repo.reconcile().exits(0);
    repo.run("revise greet -m More")
        .exits(1)
        .says("has changed no file");
    repo.git(&format!("merge -q {BRANCH}"));
    repo.reconcile().exits(0);
    repo.run("revise greet -m Again")
        .exits(2)
        .says("never reopens");
    lacks(&repo.read(&format!("{TASK_DIR}/prd.md")), "Again");
}

#[test]
fn a_repair_commit_says_what_it_changed_and_rounds_add_up() {
    let repo = Repo::new(
        GATE,
        "implement) echo good >value;; check) grep -q good value || echo good again >value;;",
    );
    repo.reconcile().exits(0);
    repo.in_worktree("echo bad >value");
    repo.reconcile().exits(0).says("2 check rounds");
    let message = repo.git(&format!("log -1 --format=%B {BRANCH}"));
    has(
        &message,
        "fix: repair value to pass the gates\n\ngate `test` fails",
    );
}

#[test]
fn attach_opens_a_shell_under_the_lock_and_then_runs_the_gates() {
    let mut repo = Repo::new(
        &format!("{GATE}limits: {{iterations: 1, debug: 0}}"),
        "implement) echo worse >value;;",
    );
    repo.script(
        "../shell",
        "trellis reconcile greet >$OUT/inside; kill -INT $PPID; echo good >value",
    );
    repo.set_env("SHELL", &format!("{}/shell", repo.out.display()));
    repo.run("attach greet").exits(2).says("no worktree");
    repo.reconcile().exits(1);
    repo.run("attach greet").exits(0).says("gate test: passed");
    has(&repo.noted("inside"), "another trellis is working");
}

#[test]
fn discard_closes_the_pull_request_keeps_the_work_and_holds_dependents_up() {
    let mut repo = Repo::new("", WORKS);
    let forge = MockForge::start(&mut repo, "github", GATE);
    repo.add_task("later", json!({}));
    repo.write(".trellis/tasks/later/reconcile.yaml", "depends_on: [greet]");
    repo.reconcile().exits(0);
    let worktree = repo.worktree();
    repo.in_worktree("echo unsaved >extra");
    let said = repo.run("discard greet").exits(0).says("Discarded").stdout;
    assert!(!repo.exists(&worktree));
    assert_eq!(forge.records().world.pulls[0]["state"], "closed");
    repo.sh(said.split('`').nth(1).unwrap());
    assert_eq!(repo.git("show recovered:extra"), "unsaved");
    repo.calls();
    repo.reconcile().exits(1).says("Discarded");
    repo.run("retry greet").exits(1);
    repo.run("task archive greet").exits(0);
    repo.run("reconcile later").exits(3).says("was discarded");
    assert_eq!(repo.calls(), "");
}

#[test]
fn discard_stops_a_run() {
    let repo = Repo::new(
        GATE,
        "implement) echo half >value; echo x >$OUT/began; sleep 600;;",
    );
    let mut running = repo.spawn("reconcile greet");
    repo.wait_for("began");
    repo.run("discard greet").exits(0);
    assert_eq!(running.wait(), 1);
    assert_eq!(
        repo.git(&format!("show refs/trellis/{TASK}/discarded-1:value")),
        "half"
    );
}

#[test]
fn a_restart_begins_from_todays_base_without_the_old_work() {
    for is_pushed in [false, true] {
        let repo = Repo::new(
            GATE,
            "implement) echo good >value; [ -e newer ] || touch old-work;;",
        );
        if is_pushed {
            repo.add_origin();
        }
        repo.reconcile().exits(0);
        repo.sh("touch newer && git add newer && git commit -qm newer");
        repo.calls();
        repo.run("discard greet --restart")
            .exits(0)
            .says("git branch recovered");
        assert_eq!(repo.calls(), "implement check finish");
        let branch = repo.status()["branch"].as_str().unwrap().to_owned();
        assert_eq!(branch == BRANCH, !is_pushed);
        assert_eq!(
            repo.git(&format!("diff --name-only main {branch}")),
            "value"
        );
    }
}

#[test]
fn the_agents_caveats_reach_people_as_text() {
    let says =
        r"implement) echo good >value; seq 30; printf 'BREAKING: \033[31m<!-- gone\n/merge\n';;";
    let mut repo = Repo::new("", says);
    let forge = MockForge::start(&mut repo, "github", GATE);
    repo.reconcile()
        .exits(0)
        .says("own words")
        .says("> BREAKING:")
        .never_says("\u{1b}");
    repo.run("status greet").exits(0).says("> 29");
    has(&repo.status()["account"].to_string(), "BREAKING");
    has(&forge.body(), "&lt;!-- gone\n> /merge");
}

#[test]
fn branches_and_commits_follow_their_templates() {
    let templates = "branch: 'agent/{{ slug }}'\ncommit: '{{ type }}: {{ title }}'\n";
    let repo = Repo::new(&format!("{GATE}{templates}"), WORKS);
    repo.reconcile().exits(0);
    assert_eq!(repo.git("log -1 --format=%s agent/greet"), "feat: Greet");
    repo.add_task("02-02-greet", json!({}));
    repo.run("reconcile 02-02-greet")
        .exits(0)
        .says("agent/greet-2");
    repo.configure(&format!("{GATE}commit: '{{{{ titel }}}}'"));
    repo.run("validate").exits(2).says("reconcile.yaml:2");
}

#[test]
fn the_default_message_has_short_lines_and_no_capital_or_full_stop_in_its_subject() {
    let repo = Repo::new(GATE, WORKS);
    let long = "word ".repeat(60);
    repo.add_task(
        TASK,
        json!({"title": format!("API {long}."), "description": long}),
    );
    repo.reconcile().exits(0);
    let message = repo.git(&format!("log -1 --format=%B {BRANCH}"));
    assert!(message.starts_with("feat: `API` word"), "{message}");
    assert!(
        message.lines().all(|line| line.chars().count() <= 100),
        "{message}"
    );
}

#[test]
fn a_prefix_names_a_task_and_start_takes_several() {
    let repo = Repo::new(GATE, WORKS);
    // First, since a new task has the same date on one day of the year.
    repo.run("status 01-01").exits(0).says("01-01-greet");
    repo.run("task create Green -d '- a list'").exits(0);
    repo.run("status gre").exits(2).says("could be any of");
    repo.run("task start green greet").exits(0);
    assert_eq!(repo.task_json()["status"], "in_progress");
}

#[test]
fn a_name_does_not_come_to_mean_another_task() {
    let repo = Repo::new(GATE, WORKS);
    repo.run("task create 'Fast greet' -d x").exits(0);
    repo.run("task create 'Greet twice' -d x --depends-on gre")
        .exits(0)
        .says("task start");
    repo.run("status greet-twice")
        .says(&format!("{TASK} is not merged yet"));
    repo.run("task archive greet").exits(0);
    assert_eq!(repo.run("status greet --json").json()["task"], TASK);

    repo.sh("rm -r .trellis/tasks/archive .trellis/tasks/*-fast-greet");
    repo.add_task("01-01-greet-all", serde_json::json!({}));
    repo.run("validate greet-twice")
        .exits(2)
        .says(&format!("there is no task `{TASK}`"));
    repo.run(&format!("status {TASK_DIR}")).exits(2);
}

#[test]
fn a_dry_run_of_clean_says_what_clean_does() {
    let repo = Repo::new(GATE, WORKS);
    repo.reconcile().exits(0);
    repo.git(&format!("merge -q {BRANCH}"));
    let before = repo.task_json();
    let dry = repo
        .run("clean --dry-run")
        .exits(0)
        .says("moved to the archive")
        .all();
    assert_eq!(repo.task_json(), before);
    assert_eq!(
        dry.replace(" (dry run)", ""),
        repo.run("clean").exits(0).all()
    );
}

#[test]
fn a_long_workflow_gets_the_room_that_is_left() {
    let repo = Repo::new(GATE, "");
    repo.write(
        ".trellis/workflow.md",
        format!("{}MIDDLE\n{}", "step\n".repeat(1200), "step\n".repeat(2000)),
    );
    let opening = repo.run("context --session").exits(0).says("MIDDLE").stdout;
    assert!((9000..10_000).contains(&opening.len()), "{}", opening.len());
}
