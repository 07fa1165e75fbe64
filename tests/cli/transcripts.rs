//! All that a user sees of the main flows, word for word. `INSTA_UPDATE=always cargo test transcripts` records them anew.

use crate::support::*;

/// Runs each line in a shell, and compares the whole session with the snapshot `name`.
#[track_caller]
fn transcript(name: &str, repo: &Repo, commands: &[&str]) {
    let mut session = String::new();
    for command in commands {
        let ran = repo.try_sh(&format!("{{ {command}; }} 2>&1"));
        session += &format!("$ {command}\n{}[exit {}]\n\n", ran.stdout, ran.code);
    }
    matches_snapshot(name, repo, &session);
}

/// Compares `text` with the snapshot `name`, leaving out all that differs from run to run.
#[track_caller]
pub fn matches_snapshot(name: &str, repo: &Repo, text: &str) {
    let session = text.replace(repo.out.to_str().unwrap(), "~");
    let filters = vec![
        (r"repo-[0-9a-f]{6}\b", "repo-ID"),
        (r"\b[0-9a-f]{7,64}\b", "ID"),
        (r"\b(\d+m ?)?\d+(\.\d+)?m?s\b", "TIME"),
        (r"\d\d:\d\d:\d\d", "CLOCK"),
        (r"\d{4}-\d\d\b", "MONTH"),
        (r" +", " "),
    ];
    insta::with_settings!({filters => filters, omit_expression => true, prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!(name, session);
    });
}

#[test]
fn a_task_is_repaired_delivered_merged_and_cleaned() {
    let repo = Repo::new(GATE, "implement) echo x >new;; check) echo good >value;;");
    repo.add_origin();
    let merge = format!("git merge -q {BRANCH}");
    let commands = [
        "trellis diff greet",
        "trellis reconcile greet",
        "trellis reconcile greet",
        "trellis logs greet",
        &merge,
        "trellis reconcile greet",
        "trellis clean",
    ];
    transcript("delivered", &repo, &commands);
}

#[test]
fn a_task_stalls_and_goes_on_with_a_hint() {
    let arms = "implement) echo x >new;; check) if grep -q 'say good' $OUT/prompt-check; then echo good >value; fi;;";
    let repo = Repo::new(GATE, arms);
    let commands = [
        "trellis reconcile greet",
        "trellis status",
        "trellis retry greet -m 'say good'",
        "trellis reconcile greet",
    ];
    transcript("stalled", &repo, &commands);
}

#[test]
fn an_edit_to_a_test_waits_for_approval() {
    let arms = "implement) echo true >tests/all.sh;; check) echo 'The test was wrong.';;";
    let repo = Repo::uncommitted("gates: [{name: test, run: sh tests/all.sh}]", arms);
    repo.write("tests/all.sh", "grep good value\n");
    repo.commit();
    transcript(
        "protected",
        &repo,
        &[
            "trellis reconcile greet",
            "trellis approve greet",
            "trellis reconcile greet",
        ],
    );
}

#[test]
fn the_watcher_runs_a_task_and_verify_checks_its_branch() {
    let repo = Repo::new(GATE, WORKS);
    let merge = format!("git merge -q {BRANCH}");
    let commands = [
        "trellis verify",
        "trellis task start greet",
        "trellis watch --once",
        &merge,
        "trellis verify",
    ];
    transcript("watched", &repo, &commands);
}
