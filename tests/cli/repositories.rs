//! Repositories as people really have them.

use crate::support::*;

#[test]
fn with_no_commits_a_worktree_is_refused_and_in_place_works() {
    let repo = Repo::uncommitted(GATE, WORKS);
    repo.sh("rm -rf .git && git init -q -b main");
    repo.run("verify").exits(1);
    repo.reconcile()
        .exits(4)
        .says("the repository has no commits yet");
    assert_eq!(repo.calls(), "");
    repo.run("reconcile greet --in-place").exits(0);
    repo.run("verify").exits(0);
    assert_eq!(repo.git("ls-files") + &repo.git("branch"), "");
}

fn with_submodule(arms: &str) -> Repo {
    let repo = Repo::new(
        "gates: [{run: 'grep good value && grep library lib/code'}]",
        arms,
    );
    repo.sh("git config --global protocol.file.allow always
        git init -q ../lib && echo library >../lib/code && git -C ../lib add . && git -C ../lib commit -qm one
        git submodule -q add $OUT/lib lib");
    repo.commit();
    repo
}

#[test]
fn submodules_are_checked_out_for_the_gates_and_stay_as_they_are() {
    let repo = with_submodule(WORKS);
    repo.reconcile().exits(0).never_says("not in the commit");
    assert_eq!(repo.delivered(), "value");
    repo.sh(&format!("git merge -q {BRANCH}"));
    repo.run("clean").exits(0);
    assert_eq!(
        (
            repo.git("worktree list").lines().count(),
            repo.read("lib/code").as_str()
        ),
        (1, "library\n")
    );
}

#[test]
fn a_submodule_that_the_checkout_has_left_empty_stays_empty() {
    let repo = with_submodule(WORKS);
    repo.git("submodule -q add $OUT/lib private && git config -f .gitmodules submodule.private.url $OUT/closed");
    repo.commit();
    repo.git("submodule -q deinit private");
    repo.reconcile().exits(0);
    assert_eq!(repo.in_worktree("ls lib; ls -A private"), "code");
}

#[test]
fn an_edit_inside_a_submodule_is_named_as_undelivered() {
    let repo = with_submodule("implement) echo good >value; echo more >>lib/code;;");
    repo.reconcile()
        .exits(0)
        .says("on a fresh checkout, since lib has changed")
        .says("the work inside lib belongs to another repository");
}

/// The gate needs the large file's content, and the commit must hold only what the filter makes of it.
fn delivers_through_filter(set_up: &str, stored: &str) {
    let repo = Repo::new(
        "gates: [{run: 'grep large old.bin && grep large new.bin'}]",
        "implement) echo large too >new.bin;;",
    );
    repo.sh(&format!("{set_up} && echo large >old.bin"));
    repo.commit();
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "new.bin");
    has(
        &repo.git(&format!("cat-file blob {BRANCH}:new.bin")),
        stored,
    );
    repo.calls();
    repo.reconcile().exits(0);
    assert_eq!((repo.calls().as_str(), repo.commits()), ("", 1));
}

#[test]
fn clean_and_smudge_filters_apply() {
    let filter =
        "git config filter.up.clean 'tr a-z A-Z' && git config filter.up.smudge 'tr A-Z a-z'";
    delivers_through_filter(
        &format!("{filter} && echo '*.bin filter=up' >.gitattributes"),
        "LARGE TOO",
    );
}

#[test]
#[ignore = "needs git-lfs"]
fn lfs_files_are_delivered_as_pointers() {
    delivers_through_filter("git lfs install && git lfs track '*.bin'", "oid sha256:");
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_not_deleted() {
    for flags in ["", "--in-place"] {
        let repo = Repo::new(
            GATE,
            "implement) echo good >value; mkdir -p far; echo x >far/new;;",
        );
        repo.write("far/old", "kept\n");
        repo.commit();
        repo.git("sparse-checkout set --sparse-index .trellis");
        assert!(!repo.exists("far"));
        let tree = repo
            .run(&format!("reconcile greet --json {flags}"))
            .exits(0)
            .json()["tree"]
            .clone();
        assert_eq!(
            repo.git(&format!("diff --name-status main {tree}")),
            "A\tfar/new\nM\tvalue"
        );
        assert!(!repo.exists("far/old"));
    }
}

#[test]
fn a_link_to_the_root_and_a_subfolder_lead_to_the_same_run() {
    let repo = Repo::new(GATE, WORKS);
    repo.sh("ln -s repo '../链接 link' && mkdir -p deep/er");
    repo.sh("cd '../链接 link/deep/er' && trellis reconcile \"$OUT/链接 link/.trellis/tasks/01-01-greet\"");
    assert_eq!(repo.calls(), "implement check finish");
    repo.reconcile().exits(0);
    assert_eq!(
        (repo.calls(), repo.delivered(), repo.take("gates")),
        ("".into(), "value".into(), "test test".into())
    );
}

#[test]
fn a_root_with_spaces_and_chinese_in_its_name_works() {
    let mut repo = Repo::new(GATE, WORKS);
    repo.sh("mv ../repo '../我的 project'");
    repo.root = repo.out.join("我的 project");
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "value");
}

#[test]
fn a_linked_worktree_of_the_users_is_a_checkout_like_any_other() {
    let repo = Repo::new(GATE, WORKS);
    repo.git("worktree add -q -b mine ../mine");
    repo.run("-C ../mine reconcile greet").exits(0);
    assert_eq!(repo.delivered(), "value");
    assert_eq!(
        repo.json(&format!("../mine/{TASK_DIR}/task.json"))["status"],
        "review"
    );
    assert_eq!(
        repo.git("status --short") + &repo.git("-C ../mine branch --show-current"),
        "mine"
    );
}

#[test]
fn with_no_identity_the_commit_waits_and_no_agent_runs_again() {
    let repo = Repo::new(GATE, WORKS);
    repo.write("../home/.gitconfig", "[user]\nuseConfigOnly = true\n");
    repo.reconcile().exits(4).says("user.email");
    repo.calls();
    repo.git("config user.name Ana && git config user.email ana@localhost");
    repo.reconcile().exits(0);
    assert_eq!(
        repo.calls() + &repo.git(&format!("log -1 --format=%an {BRANCH}")),
        "Ana"
    );
}

#[test]
fn the_commit_is_signed_and_nothing_else_asks_for_the_key() {
    let repo = Repo::new(GATE, WORKS);
    repo.git("config commit.gpgsign true && git config gpg.program $OUT/gpg");
    repo.script(
        "../gpg",
        "cat >/dev/null; echo the key is locked >&2; exit 2",
    );
    repo.reconcile().exits(4).says("failed to sign");
    repo.script(
        "../gpg",
        r"cat >/dev/null; echo asked >>$OUT/signed; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo A-SIGNATURE",
    );
    repo.reconcile().exits(0);
    has(
        &repo.git(&format!("cat-file commit {BRANCH}")),
        "gpgsig A-SIGNATURE",
    );
    assert_eq!(
        (repo.noted("signed").as_str(), repo.calls().as_str()),
        ("asked", "implement check finish")
    );
}
