//! The watcher at scale, on a real Gitea, and on a real terminal.

use serde_json::{Value, json};

use crate::gitea::Gitea;
use crate::support::*;

fn started(repo: &Repo, name: &str, title: &str, settings: &str) {
    repo.write(&format!(".trellis/tasks/{name}/reconcile.yaml"), settings);
    repo.add_task(name, json!({"status": "in_progress", "title": title}));
}

#[test]
#[ignore = "takes a minute or more"]
fn fifty_flaky_tasks_with_a_diamond_converge_across_a_kill() {
    let arms = r#"*) old=$(cat $OUT/pid-$TRELLIS_TASK 2>/dev/null); grep -qs "TRELLIS_TASK=$TRELLIS_TASK" /proc/$old/environ && echo $TRELLIS_TASK >>$OUT/twice
        echo $$ >$OUT/pid-$TRELLIS_TASK; sleep 0.1
        case $(($(od -An -N1 -tu1 /dev/urandom) % 8)) in 0) exit 75;; 1) exit 1;; esac
        ls >$OUT/saw-$TRELLIS_TASK; echo done >$TRELLIS_TASK;;"#;
    let repo = Repo::new(
        "gates: [{run: 'true'}]\nlimits: {iterations: 15, retries: 50}\nwatch: {debounce: 100ms, poll: 1h}",
        arms,
    );
    let needs = |number| {
        [
            "",
            "depends_on: [t0]",
            "depends_on: [t0]",
            "depends_on: [t1, t2]",
        ]
        .get(number)
        .copied()
        .unwrap_or("")
    };
    (0..50).for_each(|number| started(&repo, &format!("t{number}"), "Work", needs(number)));
    let mut first = repo.spawn("watch --jobs 8");
    eventually("work to be under way", || {
        repo.noted("stdout").matches(": Gates pass").count() >= 10
    });
    first.signal("KILL");
    first.wait();
    let mut second = repo.spawn("watch --jobs 8");
    for name in ["t0", "t1", "t2", "t3"] {
        eventually(name, || {
            repo.noted("stdout")
                .contains(&format!(" {name}: Gates pass"))
        });
        repo.git(&format!("merge -q --no-edit trellis/{name}"));
    }
    eventually("all to converge", || {
        (0..50).all(|number| {
            repo.noted("stdout")
                .contains(&format!(" t{number}: Gates pass"))
        })
    });
    second.signal("TERM");
    assert_eq!((second.wait(), repo.noted("twice").as_str()), (0, ""));
    has(&repo.noted("saw-t3"), "t0 t1 t2");
    [
        "Set-up failed",
        "Delivery failed",
        "The agent failed",
        "Out of rounds",
        ".lock",
    ]
    .iter()
    .for_each(|word| lacks(&repo.noted("stdout"), word));
    (4..50).for_each(|number| {
        assert_eq!(
            repo.git(&format!("rev-list --count main..trellis/t{number}")),
            "1"
        )
    });
}

#[test]
#[ignore = "needs Gitea; see tests/real/install.sh"]
fn on_gitea_a_task_is_repaired_merged_and_archived_and_its_dependent_starts() {
    let mut repo = Repo::new(
        "",
        "implement) ls >$OUT/saw-$TRELLIS_TASK; echo x >$TRELLIS_TASK;; check) grep -Eo 'SAYS-[A-Z]+' $OUT/prompt-check >>$TRELLIS_TASK; true;;",
    );
    let gitea = Gitea::start(&mut repo, "gates: [{run: 'true'}]\nwatch: {poll: 200ms}");
    gitea.call(
        "me",
        "PUT",
        "/repos/me/app/collaborators/colleague",
        json!({"permission": "write"}),
    );
    started(&repo, "a", "First", "");
    started(&repo, "b", "Second", "depends_on: [a]");
    let _watcher = repo.spawn("watch");
    let pushed = || repo.try_sh("git show origin/trellis/a:a").stdout;
    eventually("the pull request", || gitea.pulls().len() == 1);
    let head = gitea.pulls()[0]["head"]["sha"].as_str().unwrap().to_owned();
    gitea.call(
        "me",
        "POST",
        &format!("/repos/me/app/statuses/{head}"),
        json!({"state": "failure", "context": "ci", "description": "SAYS-RED"}),
    );
    eventually("the first repair", || pushed().contains("SAYS-RED"));
    for (user, body) in [("stranger", "SAYS-STRANGER"), ("colleague", "SAYS-REVIEW")] {
        gitea.call(
            user,
            "POST",
            "/repos/me/app/pulls/1/reviews",
            json!({"event": "REQUEST_CHANGES", "body": body}),
        );
    }
    eventually("the second repair", || pushed().contains("SAYS-REVIEW"));
    assert_eq!(pushed(), "x\nSAYS-RED\nSAYS-REVIEW\n");
    gitea.call(
        "me",
        "PATCH",
        "/repos/me/app/pulls/1",
        json!({"title": "Ready"}),
    );
    eventually("the merge", || {
        std::thread::sleep(std::time::Duration::from_millis(500));
        gitea
            .try_call(
                "me",
                "POST",
                "/repos/me/app/pulls/1/merge",
                json!({"Do": "squash"}),
            )
            .is_ok()
    });
    eventually("the dependent's pull request", || {
        gitea.pulls().len() == 2 && repo.noted("stdout").contains("a: moved to the archive")
    });
    assert_eq!(
        (repo.noted("saw-b").as_str(), &gitea.pulls()[0]["merged"]),
        ("a value", &Value::Bool(true))
    );
}

#[test]
#[ignore = "needs tmux"]
fn the_dashboard_puts_what_needs_a_person_first_and_says_what_it_hides() {
    let arms = "implement) echo 'BLOCKED: which database is meant?';;";
    let repo = Repo::new(GATE, arms);
    started(&repo, "zebra", "Last by name", "");
    for number in 0..30 {
        repo.add_task(&format!("a{number}"), serde_json::json!({}));
    }
    let tmux = "tmux -S $OUT/tmux";
    repo.sh(&format!(
        "{tmux} new -d -x 120 -y 24 'timeout --foreground 170 trellis watch; read x'"
    ));
    let screen = || repo.sh(&format!("{tmux} capture-pane -p"));
    eventually("the stall", || screen().contains("1 for you"));
    let shown = screen();
    has(shown.lines().nth(2).unwrap(), "Last by name");
    has(shown.lines().nth(2).unwrap(), "which database is meant?");
    has(&shown, "19 rows hidden");
    repo.sh(&format!("{tmux} send-keys q"));
    eventually("the report", || screen().contains("trellis retry zebra"));
    repo.sh(&format!("{tmux} kill-server"));
}

#[test]
#[ignore = "needs tmux"]
fn the_dashboard_fits_80_by_24_and_approves_what_it_shows() {
    let mut repo = Repo::new(
        &format!("{GATE}phases: {{create-pr: {{approval: true}}}}"),
        WORKS,
    );
    repo.set_env("LANG", "C.UTF-8");
    started(
        &repo,
        "a",
        "修复登录页面的验证错误以及一个很长很长的标题",
        "",
    );
    let tmux = "tmux -u -S $OUT/tmux";
    repo.sh(
        &format!("{tmux} new -d -x 80 -y 24 'timeout 170 trellis watch; echo $? >$OUT/exit'")
            .replace("timeout", "timeout --foreground"),
    );
    let screen_has = |text: &str| {
        eventually(text, || {
            repo.sh(&format!("{tmux} capture-pane -p")).contains(text)
        })
    };
    let press = |key: &str| repo.sh(&format!("{tmux} send-keys {key}"));
    [
        "Needs approval",
        "修复登录页面",
        "3/4 create-pr",
        "not started",
        "q quit",
    ]
    .iter()
    .for_each(|text| screen_has(text));
    press("a");
    screen_has("+good");
    press("y");
    screen_has("Not all proven");
    press("a");
    screen_has("Not proven: criterion 1");
    press("y");
    screen_has("1 ready");
    press("s");
    screen_has("suspended");
    press("q");
    repo.wait_for("exit");
    assert_eq!(repo.noted("exit"), "0");

    // A closed terminal ends it too, even where no hang-up is passed on.
    let tmux = "tmux -u -S $OUT/closed";
    repo.sh(&format!(
        "{tmux} new -d 'trap \"\" HUP; timeout --foreground 170 trellis watch; echo $? >$OUT/closed-exit'"
    ));
    eventually("the dashboard", || {
        repo.sh(&format!("{tmux} capture-pane -p"))
            .contains("q quit")
    });
    repo.sh(&format!("{tmux} kill-server"));
    repo.wait_for("closed-exit");
    has("0 4", &repo.noted("closed-exit"));
}
