//! What belongs to this machine is not delivered, and no work is lost.

use crate::support::*;

#[test]
fn a_partly_tracked_folder_is_copied_without_its_edits_and_nothing_of_it_is_committed() {
    let config = "gates: [{run: 'grep good value && grep mine config/sub/local && grep old config/shared'}]\ncopy: [config]";
    let repo = Repo::uncommitted(config, WORKS);
    repo.write("config/shared", "old\n");
    repo.write("config/sub/shared", "old\n");
    repo.commit();
    repo.write("config/shared", "unfinished\n");
    repo.write("config/sub/local", "mine\n");
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "value");
}

#[test]
fn what_is_too_large_or_local_is_put_to_the_agent_and_then_to_a_person() {
    for (script, words) in [
        ("head -c 2000000 /dev/zero >big", "files of over 1 MB"),
        ("touch a b c d", "4 new files"),
        ("touch a.pyc", "compiled files"),
        ("ln -s /etc/hosts link", "links that lead out"),
        ("echo $PWD >where", "worktree's own path"),
    ] {
        let config =
            format!("{GATE}limits: {{max_file_mb: 1, max_new_files: 3}}\non_protected: draft");
        let repo = Repo::new(&config, &format!("implement) echo good >value; {script};;"));
        repo.reconcile().exits(3).says(words);
        has(&repo.prompt("check"), words);
        assert_eq!(repo.commits(), 0);
        repo.run("approve greet").exits(0);
        repo.reconcile().exits(0);
    }
}

#[test]
fn an_agent_that_is_told_can_take_it_away() {
    let arms = "implement) echo good >value; touch a.pyc;; check) ! grep -q 'compiled files' $OUT/prompt-check || rm a.pyc;;";
    let repo = Repo::new(GATE, arms);
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "value");
}

#[test]
fn caches_alone_are_no_change() {
    let arms = "implement) mkdir __pycache__; touch __pycache__/a.pyc; git add -A;;";
    Repo::new("gates: [{run: 'true'}]", arms)
        .reconcile()
        .exits(1)
        .says("Nothing changed");
}

#[test]
fn a_commit_in_a_submodule_is_neither_delivered_unasked_nor_lost() {
    let arms = "implement) echo good >value; cd sub; git commit -q --allow-empty -m own; git rev-parse HEAD >$OUT/own;;";
    let repo = Repo::new(GATE, arms);
    repo.sh("git config --global protocol.file.allow always; git init -q ../sub; git -C ../sub commit -q --allow-empty -m one");
    repo.git("submodule -q add $OUT/sub sub");
    repo.commit();
    repo.reconcile().exits(3).says("on no remote");
    repo.run("task archive greet").exits(0);
    repo.run("clean").exits(0).says("kept");
    repo.run("discard greet").exits(0);
    repo.git("gc -q --prune=now");
    assert_eq!(repo.git("log -1 --format=%s $(cat $OUT/own)"), "own");
}

#[test]
fn a_task_that_git_clean_takes_comes_back() {
    let repo = Repo::uncommitted(GATE, "implement) git clean -qfd; echo good >value;;");
    repo.run("reconcile greet --in-place")
        .exits(0)
        .says("put back");
    has(&repo.read(&format!("{TASK_DIR}/prd.md")), "PRD-TEXT");
}

#[test]
fn the_base_that_an_agent_merges_in_is_no_part_of_its_change() {
    for merge in [
        "merge -q main",
        "merge -q --no-ff --no-commit main",
        "rebase -q main",
    ] {
        let moves = "(cd $OUT/repo; echo $$ >theirs; git add theirs; git commit -qm theirs)";
        let repo = Repo::new(
            GATE,
            &format!("implement) {moves}; git {merge}; echo good >>value;;"),
        );
        repo.reconcile().exits(0);
        assert_eq!(repo.delivered(), "value", "{merge}");
        repo.run("revise greet -m More").exits(0);
        assert_eq!(repo.delivered(), "value", "{merge}");
        repo.run("diff greet --code").exits(0).never_says("theirs");
    }
}

#[test]
fn a_secret_of_a_copied_file_is_masked_everywhere() {
    let secret = "sk-live-0123456789abcdef";
    let mut repo = Repo::uncommitted("", "*) echo good >value; echo \"I saw $(cat .env)\";;");
    let config = "copy: [.env]\nverify: ['cat .env; test -e $OUT/prompt-check']";
    let forge = forge::MockForge::start(&mut repo, "github", config);
    repo.write(".git/info/exclude", ".env\n");
    repo.write(
        ".env",
        format!("\u{feff}PORT=8080\r\nexport STRIPE_KEY=\"{secret}\"\r\n"),
    );
    repo.reconcile().exits(0).never_says(secret);
    has(&repo.prompt("check"), "PORT=8080");
    has(&forge.body(), "I saw");
    lacks(&forge.body(), secret);
    assert_eq!(
        repo.sh(&format!(
            "grep -rl {secret} $OUT | grep -v '/[.]env$' || true"
        )),
        ""
    );
}
