//! What keeps many tasks cheap must change no answer.

use serde_json::json;

use crate::support::*;

/// How many times git is started by `command`.
fn git_commands(repo: &Repo, command: &str) -> usize {
    let log = repo.run(&format!("{command} -v")).exits(0).stderr;
    log.matches("DEBUG git [").count()
}

#[test]
fn status_starts_git_a_bounded_number_of_times_for_each_worktree() {
    let repo = Repo::new(&format!("{GATE}quick: true"), WORKS);
    for number in 0..12 {
        repo.add_task(&format!("t{number}"), json!({"status": "in_progress"}));
    }
    repo.run("watch --once").exits(0);
    repo.git("commit -q --allow-empty -m later");
    repo.run("status").exits(0);
    let starts = git_commands(&repo, "status");
    assert!(starts < 24 * 12, "{starts}");
    assert_eq!(repo.run("status t3 --json").json()["base_moved"], true);
    repo.git("merge -q --no-edit trellis/t3");
    assert_eq!(repo.run("status t3 --json").json()["state"], "Pending");
    repo.run("reconcile t3").exits(0).says("Merged");
}

#[test]
fn every_kind_of_edit_is_seen() {
    let repo = Repo::new(&format!("{GATE}quick: true"), WORKS);
    repo.write("deep/er/file", "aaaa");
    repo.write(".gitignore", "ignored/\n");
    repo.commit();
    repo.reconcile().exits(0);
    repo.in_worktree("mkdir ignored && echo x >ignored/file && echo x >local && echo local >>$OUT/repo/.git/info/exclude");
    for edit in [
        "cp -p deep/er/file $OUT/old && printf bbbb >deep/er/file && touch -r $OUT/old deep/er/file",
        "chmod +x deep/er/file",
        "mkdir deep/new && echo x >deep/new/file",
        "mv deep/new deep/other",
        "rm deep/er/file",
        ": >$OUT/repo/.git/info/exclude",
        "git add -f ignored/file",
        "echo y >ignored/file",
    ] {
        let before = repo.status()["tree"].clone();
        repo.in_worktree(edit);
        assert_ne!(repo.status()["tree"], before, "{edit}");
    }
}

#[test]
fn a_worktree_leaves_out_the_other_tasks_of_many_and_its_commits_keep_them() {
    let repo = Repo::new(
        &format!("{GATE}quick: true"),
        "implement) echo good >value; git add -A; git status --porcelain | grep -v greet >$OUT/status;;",
    );
    for number in 0..11 {
        repo.add_task(&format!("t{number}"), json!({}));
    }
    repo.commit();
    let settings = repo.read(".git/config");
    repo.reconcile().exits(0);
    assert_eq!(repo.in_worktree("ls .trellis/tasks"), TASK);
    assert_eq!(
        (repo.noted("status").as_str(), repo.delivered().as_str()),
        ("M  value", "value")
    );

    repo.add_task("later", json!({}));
    repo.commit();
    repo.run("reconcile greet --sync").exits(0);
    assert_eq!(
        repo.in_worktree("ls .trellis/tasks; git status --porcelain"),
        TASK
    );
    assert_eq!(
        repo.git(&format!("diff --name-only main {BRANCH}")),
        "value"
    );
    assert_eq!(repo.read(".git/config"), settings);
    repo.git("fsck --no-dangling && git worktree prune && git worktree list | grep -q greet");

    repo.configure(&format!("{GATE}check_out_tasks: true"));
    repo.run("reconcile t1").exits(0);
    repo.sh("test -e ../trellis-worktrees/*/t1/.trellis/tasks/t2/prd.md");
}

#[test]
fn what_is_kept_of_an_archived_task_goes_after_its_time() {
    let repo = Repo::new(GATE, WORKS);
    repo.add_task("open", json!({}));
    repo.reconcile().exits(0);
    repo.run("reconcile open").exits(0);
    repo.run("land greet").exits(0);
    repo.run("task archive open").exits(0);
    repo.sh("echo mine >$(echo ../trellis-worktrees/*/open)/unsaved");
    repo.run("clean")
        .exits(0)
        .says("archive")
        .never_says("logs and records");
    let refs = || repo.git("for-each-ref --format='%(refname)' refs/trellis");
    has(&refs(), TASK);

    repo.configure(&format!("{GATE}keep_archived: 0s"));
    repo.run("clean --dry-run")
        .exits(0)
        .says("logs and records");
    has(&refs(), TASK);
    repo.run("clean").exits(0).says("logs and records");
    assert_eq!(
        refs(),
        "refs/trellis/open/snapshots",
        "its worktree has work in it"
    );
    assert!(!repo.exists(&format!(".trellis/.runtime/reconcile/{TASK}")));
    assert_eq!(repo.delivered(), "");
    assert_eq!(repo.status()["reason"], "Completed");
    assert_eq!(repo.run("report --json").json()["usage"]["agent_calls"], 6);
}

#[test]
fn a_prompt_template_that_loops_is_refused() {
    let repo = Repo::new(GATE, WORKS);
    let each = "{% for a in range(99999) %}{% for b in range(99999) %}";
    for template in [
        format!("\n{each}{{% endfor %}}{{% endfor %}}"),
        format!("\n{each}{{{{ 'x' * 999999 }}}}{{% endfor %}}{{% endfor %}}"),
        "\n{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}".to_owned(),
    ] {
        repo.write(".trellis/prompts/implement.md", template);
        repo.reconcile().exits(2).says("implement.md:2");
    }
    assert_eq!(repo.calls(), "");
}

#[test]
fn expiry_keeps_the_only_copy_of_work_and_forget_does_not() {
    let repo = Repo::new(&format!("{GATE}keep_archived: 0s"), WORKS);
    repo.run("reconcile greet --until implement").exits(0);
    repo.sh("trellis discard greet && trellis task archive greet && trellis watch --once && trellis clean");
    let copies = || repo.git("log --all --oneline -S good -- value");
    assert_ne!(copies(), "");
    repo.run("clean greet --forget").exits(0);
    assert_eq!(copies(), "");
}
