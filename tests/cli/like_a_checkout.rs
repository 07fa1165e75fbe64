//! Whatever works in the user's checkout works in our worktrees.

use serde_json::json;

use crate::support::*;

#[test]
fn a_hook_that_refuses_the_code_gives_a_repair_round_with_its_words() {
    for hook in ["pre-commit", "pre-push"] {
        let arms = "implement) echo good FIXME >value;; check) ! grep -q HOOK-WORDS $OUT/prompt-check || echo good >value;;";
        let repo = Repo::new(GATE, arms);
        repo.add_origin();
        repo.script(
            &format!(".git/hooks/{hook}"),
            "! grep FIXME value || { echo HOOK-WORDS; exit 1; }",
        );
        repo.reconcile().exits(0);
        assert_eq!(repo.calls(), "implement check finish check");
    }
}

#[test]
fn a_hook_that_never_gives_in_ends_in_a_stall_and_one_for_messages_blocks() {
    let repo = Repo::new(&format!("{GATE}limits: {{iterations: 2, debug: 0}}"), WORKS);
    repo.script(".git/hooks/pre-commit", "exit 1");
    repo.reconcile()
        .exits(1)
        .says("the pre-commit hook refuses the code");
    repo.sh("mv .git/hooks/pre-commit .git/hooks/commit-msg");
    repo.run("retry greet").exits(0);
    repo.reconcile().exits(4).says("the template `commit`");
}

#[test]
fn hooks_in_an_ignored_folder_run() {
    let repo = Repo::new(GATE, WORKS);
    repo.write(".husky/_/.gitignore", "*\n");
    repo.script(".husky/_/pre-commit", "sh .husky/pre-commit");
    repo.write(".husky/pre-commit", "echo $PWD >>$OUT/hooked\n");
    repo.commit();
    repo.git("config core.hooksPath .husky/_");
    repo.reconcile().exits(0);
    has(&repo.noted("hooked"), TASK);
    assert_eq!(repo.delivered(), "value");
}

#[test]
fn a_hook_that_set_up_points_into_a_worktree_is_put_back() {
    let install = "h=$(git rev-parse --git-path hooks); for n in pre-commit pre-push; do echo cd $PWD >$h/$n; chmod +x $h/$n; done";
    let repo = Repo::new(
        &format!("{GATE}clean_verify: true\npost_create: ['{install}']"),
        WORKS,
    );
    repo.script(".git/hooks/pre-commit", "echo mine >>$OUT/hooked");
    repo.reconcile().exits(0);
    repo.take("hooked");
    repo.run("clean").exits(0);
    repo.commit();
    assert_eq!(repo.take("hooked"), "mine");
    assert!(!repo.exists(".git/hooks/pre-push"));
}

#[test]
fn the_post_checkout_hook_runs_and_what_it_makes_is_no_change() {
    let repo = Repo::new(
        "gates: [{run: 'test -e made && grep good value'}]\nclean_verify: true",
        WORKS,
    );
    repo.script(".git/hooks/post-checkout", "[ $3 = 1 ] && touch made");
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "value");
}

#[test]
fn a_filter_finds_the_keys_that_git_crypt_keeps() {
    let repo = Repo::new(GATE, WORKS);
    repo.write(".git/git-crypt/keys/default", "key");
    let filter = "test -e $(git rev-parse --git-dir)/git-crypt/keys/default && cat";
    for key in ["smudge", "clean"] {
        repo.git(&format!("config filter.crypt.{key} '{filter}'"));
    }
    repo.git("config filter.crypt.required true");
    repo.write(".gitattributes", "value filter=crypt\n");
    repo.commit();
    repo.reconcile().exits(0);
    repo.run("discard greet").exits(0);
    assert!(repo.exists(".git/git-crypt/keys/default"));
}

#[test]
fn a_deleted_scratch_worktree_is_made_again_and_removed() {
    let repo = Repo::new(GATE, WORKS);
    repo.reconcile().exits(0);
    repo.sh("rm -r ../trellis-worktrees/*/_scratch-1");
    repo.configure(&format!("{GATE}clean_verify: true"));
    repo.reconcile().exits(0).says("fresh checkout");
    repo.run("clean").exits(0);
    assert_eq!(repo.sh("ls .git/worktrees"), TASK);
}

#[test]
fn a_folder_that_cannot_be_made_names_the_key() {
    let repo = Repo::new(GATE, WORKS);
    repo.write("../trellis-worktrees", "a file is in the way");
    repo.reconcile().exits(4).says("`worktree_dir`");
}

#[test]
fn a_linked_trellis_folder_is_read() {
    for is_committed in [false, true] {
        let repo = Repo::uncommitted(GATE, WORKS);
        repo.write_task("implement.jsonl", r#"{"file": ".trellis/spec/style.md"}"#);
        repo.sh("mv .trellis ../kept && ln -s $OUT/kept .trellis");
        if is_committed {
            repo.commit();
        }
        repo.reconcile().exits(0);
        has(&repo.prompt("implement"), "SPEC-STYLE");
        assert_eq!(repo.delivered(), "value");
    }
}

#[test]
fn a_subagent_in_a_nested_worktree_is_held_on_its_own_gates() {
    for is_configuration_committed in [false, true] {
        let repo = Repo::uncommitted(GATE, "");
        if is_configuration_committed {
            repo.git("add .trellis/reconcile.yaml && git commit -qm gates");
        }
        repo.git("worktree add -q .claude/worktrees/w");
        repo.write("value", "good\n");
        repo.run("task start greet").exits(0);
        let input = json!({"agent_type": "check", "cwd": repo.root.join(".claude/worktrees/w")});
        let stop = || {
            repo.sh(&format!(
                "echo '{input}' | trellis hook subagent-stop --host claude"
            ))
        };
        has(&stop(), "You cannot stop yet");
        repo.write(".claude/worktrees/w/value", "good\n");
        lacks(&stop(), "You cannot stop yet");
    }
}

#[test]
fn journals_from_two_worktrees_merge_cleanly() {
    let repo = Repo::new(GATE, "");
    repo.run("init -u ana").exits(0);
    repo.commit();
    repo.sh("git worktree add -q ../other && cp .trellis/.developer ../other/.trellis");
    for (place, title) in [(".", "HERE"), ("../other", "THERE")] {
        repo.sh(&format!("cd {place} && trellis journal add --title {title} && git add -A && git commit -qm entry"));
    }
    repo.git("merge -q other -m merge");
    let journal = repo.read(".trellis/workspace/ana/journal-1.md");
    has(&journal, ": HERE");
    has(&journal, ": THERE");
}
