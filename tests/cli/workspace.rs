//! Worktrees, branches, and being a guest in the repository.

use serde_json::json;

use crate::support::*;

/// Gives the user a stash, a staged file and an untracked one, and returns a check that all are as they were.
pub fn with_work_in_progress(repo: &Repo) -> impl Fn() {
    repo.sh("echo stashed >value; git stash -q -- value; echo staged >staged; git add staged; echo loose >loose");
    let look =
        || repo.sh("git stash list; cksum .git/index .git/HEAD staged loose; git rev-parse HEAD");
    let before = look();
    move || assert_eq!(look(), before)
}

#[test]
fn the_users_stash_index_and_files_are_left_alone() {
    for flag in ["", "--in-place"] {
        let repo = Repo::new(GATE, WORKS);
        let assert_untouched = with_work_in_progress(&repo);
        let reconcile = format!("reconcile greet {flag}");
        for command in [
            &reconcile,
            "status",
            "diff greet --code",
            "logs greet",
            "graph greet",
            "context greet",
            "retry greet",
            "validate",
            "task create Next",
        ] {
            repo.run(command).exits(0);
            assert_untouched();
        }
    }
}

#[test]
fn an_agents_own_commits_are_kept_but_not_delivered() {
    for switch in ["true", "git switch -qc elsewhere", "git switch -q --detach"] {
        let arms = format!(
            "implement) {switch}; echo x >new; git add new; git -C . commit -qm unverified;; check) echo good >value;;"
        );
        let repo = Repo::new(GATE, &arms);
        repo.reconcile().exits(0);
        assert_eq!(
            (repo.commits(), repo.delivered().as_str()),
            (1, "new value")
        );
        has(
            &repo.git(&format!("log --format=%s refs/trellis/{TASK}/snapshots")),
            "unverified",
        );
    }
}

#[test]
fn what_an_agent_overwrites_is_saved_under_a_private_ref() {
    let repo = Repo::new(GATE, "implement) echo good >value; rm precious;;");
    repo.write("precious", "never committed");
    repo.run("reconcile greet --in-place").exits(0);
    has(
        &repo.git(&format!("log -p refs/trellis/{TASK}/snapshots")),
        "never committed",
    );
}

#[test]
fn a_lock_that_git_leaves_when_ctrl_c_ends_it_blocks_no_later_run() {
    let repo = Repo::new(GATE, "implement) echo good >value; touch new;;");
    let git = repo.sh("command -v git");
    let dies = format!(
        "case \"$GIT_INDEX_FILE$*\" in -c*update-index*) if mkdir $OUT/once; then
        touch $({git} rev-parse --git-dir)/index.lock; echo x >$OUT/locked; sleep 600; fi;; esac"
    );
    repo.script("../bin/git", &format!("{dies}; exec {git} \"$@\""));
    let mut run = repo.spawn("reconcile greet");
    repo.wait_for("locked");
    run.signal("INT");
    run.wait();
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "new value");
}

#[test]
fn no_agent_runs_on_a_tree_that_could_not_be_saved() {
    let repo = Repo::new(
        GATE,
        "implement) echo precious >value;; check) echo good >value;;",
    );
    // The second snapshot is the one that is written while the gate runs.
    let git = repo.sh("command -v git");
    let refuses = "case \"$*\" in *update-ref*snapshots*) [ ! -s $OUT/calls ] || exit 1;; esac";
    repo.script("../bin/git", &format!("{refuses}; exec {git} \"$@\""));
    for _ in 0..2 {
        repo.reconcile().exits(4).says("update-ref");
        assert_eq!(repo.noted("calls").trim(), "implement");
    }
    repo.sh("rm ../bin/git");
    repo.reconcile().exits(0);
    has(
        &repo.git(&format!("log -p -m refs/trellis/{TASK}/snapshots")),
        "+precious",
    );
}

#[test]
fn in_place_leaves_the_verified_change_uncommitted() {
    let repo = Repo::new(GATE, WORKS);
    repo.write("mine", "from before");
    let head = repo.git("rev-parse HEAD");
    repo.run("reconcile greet --in-place")
        .exits(0)
        .says("in your working tree");
    assert_eq!(
        (
            repo.read("value").as_str(),
            repo.git("rev-parse HEAD"),
            repo.git("branch").as_str()
        ),
        ("good\n", head, "* main")
    );
    repo.run("diff greet --code")
        .says("+good")
        .never_says("from before");

    let idle = Repo::new("gates: [{run: 'true'}]", "");
    idle.write("mine", "from before");
    idle.run("reconcile greet --in-place")
        .exits(1)
        .says("Nothing changed");
}

#[test]
fn the_base_is_the_default_branch_and_a_missing_one_is_named() {
    let repo = Repo::new(GATE, WORKS);
    repo.git("switch -qc feature && echo x >feature-file && git add . && git commit -qm feature");
    let path = repo.run("task create Other").exits(0).stdout;
    assert_eq!(
        repo.json(&format!("{}/task.json", path.trim()))["base_branch"],
        "main"
    );
    repo.reconcile().exits(0);
    assert_eq!(repo.delivered(), "value");
    repo.add_task("01-03-lost", json!({"base_branch": "gone"}));
    repo.run("reconcile lost")
        .exits(2)
        .says("task.json:4: the base branch `gone` does not exist");
}

#[test]
fn the_upstream_is_the_base_only_when_strictly_ahead() {
    for (local_work, expected) in [
        ("true", "origin/main"),
        ("git commit -q --allow-empty -m local", "main"),
    ] {
        let repo = Repo::new(GATE, WORKS);
        repo.sh("git clone -q . ../up; git -C ../up commit -q --allow-empty -m ahead; git remote add origin ../up; git fetch -q");
        repo.sh(local_work);
        repo.run("reconcile greet --until implement").exits(0);
        let point = repo.git(&format!("rev-parse {expected}"));
        repo.git("commit -q --allow-empty -m later");
        assert_eq!(repo.run("diff greet --code --json").json()["from"], point);
    }
}

#[test]
fn an_uncommitted_trellis_works_and_spec_edits_become_a_patch() {
    let repo = Repo::uncommitted(
        GATE,
        &format!("{WORKS} finish) echo LEARNED >>.trellis/spec/style.md;;"),
    );
    repo.reconcile().exits(0).says("git apply");
    assert_eq!(repo.delivered(), "value");
    repo.git(&format!(
        "apply {}",
        repo.status()["spec_patch"].as_str().unwrap()
    ));
    assert_eq!(repo.read(".trellis/spec/style.md"), "SPEC-STYLE\nLEARNED\n");
}

#[test]
fn spec_edits_are_delivered_when_the_base_tracks_them() {
    let repo = Repo::new(
        GATE,
        &format!("{WORKS} finish) echo LEARNED >>.trellis/spec/style.md;;"),
    );
    repo.reconcile().exits(0).never_says("git apply");
    assert_eq!(repo.delivered(), ".trellis/spec/style.md value");
}

#[test]
fn an_uncommitted_gate_script_is_warned_about() {
    let repo = Repo::new("gates: [{run: sh check.sh}]", WORKS);
    repo.write("check.sh", "true");
    repo.run("reconcile greet --until implement")
        .says("a gate runs check.sh, which is not committed on main");
}

#[test]
fn a_worktree_is_set_up_once_and_its_set_up_is_not_delivered() {
    let repo = Repo::new(
        "gates: [{run: cat .env installed}]\nbaseline: off\nclean_verify: false",
        "implement) echo good >value; echo more >>.env;;",
    );
    repo.write(".env", "SECRET=1");
    repo.write(".trellis/worktree.yaml", "worktree_dir: ../trees\ncopy:\n  - .env\npost_create:\n  - test -e $OUT/ready\n  - echo up >>$OUT/setup; touch installed\n");
    repo.reconcile()
        .exits(4)
        .says("Set-up failed")
        .says("test -e $OUT/ready");
    repo.write("../ready", "");
    repo.reconcile().exits(0);
    assert_eq!(
        (repo.delivered().as_str(), repo.noted("setup").as_str()),
        ("value", "up")
    );
    assert!(
        repo.worktree()
            .starts_with(repo.out.join("trees").to_str().unwrap())
    );
}

#[test]
fn repositories_of_one_name_that_share_a_worktree_dir_do_not_collide() {
    let repo = Repo::uncommitted(GATE, WORKS);
    repo.write(
        ".trellis/worktree.yaml",
        format!("worktree_dir: {}/trees", repo.out.display()),
    );
    repo.commit();
    repo.git("clone -q . ../other/repo");
    repo.reconcile().exits(0);
    assert_ne!(
        repo.run("-C ../other/repo reconcile greet --no-push --json")
            .exits(0)
            .json()["worktree"],
        repo.worktree()
    );
}

#[test]
fn a_branch_that_the_user_has_checked_out_is_not_taken() {
    let repo = Repo::new(GATE, WORKS);
    repo.git(&format!("switch -qc {BRANCH}"));
    repo.reconcile().exits(4).says("is checked out in");
    repo.add_task(TASK, json!({"branch": "main"}));
    repo.reconcile()
        .exits(2)
        .says("cannot have `main` as its own branch");
    repo.add_task(TASK, json!({"branch": "--upload-pack=x"}));
    repo.reconcile().exits(2).says("not a valid branch name");
}

#[test]
fn commands_in_a_worktree_act_on_its_task() {
    let repo = Repo::new(GATE, WORKS);
    repo.add_task("01-02-other", json!({}));
    repo.reconcile().exits(0);
    has(&repo.in_worktree("trellis diff"), "+good");
}

#[test]
fn a_project_in_a_subfolder_of_its_repository_works() {
    let repo = Repo::uncommitted(GATE, WORKS);
    repo.sh("mkdir app; mv .trellis value app");
    repo.commit();
    repo.run("-C app reconcile greet").exits(0);
    assert_eq!(repo.delivered(), "app/value");
}

#[test]
fn what_a_commit_hook_rewrites_is_verified_before_it_stays() {
    let repo = Repo::new(GATE, WORKS);
    repo.script(
        ".git/hooks/pre-commit",
        "echo good and tidy >value; git add value",
    );
    repo.reconcile()
        .exits(0)
        .says("a commit hook changed the files");
    assert_eq!(
        (repo.take("gates").as_str(), repo.commits()),
        ("test test test", 1)
    );

    let restless = Repo::new(GATE, WORKS);
    restless.script(".git/hooks/pre-commit", "echo more >>value; git add value");
    restless.reconcile().exits(1).says("Files keep changing");
    assert_eq!(restless.commits(), 0);
}

#[test]
fn a_refused_commit_blocks_and_loses_nothing() {
    let repo = Repo::new(GATE, WORKS);
    repo.script(".git/hooks/commit-msg", "echo NOT-TODAY; exit 1");
    repo.reconcile()
        .exits(4)
        .says("Delivery failed")
        .says("NOT-TODAY");
    repo.sh("rm .git/hooks/commit-msg");
    repo.reconcile().exits(0);
    assert_eq!(repo.calls(), "implement check finish");
}

#[test]
fn a_stash_that_an_agent_takes_is_named() {
    let repo = Repo::new(GATE, "implement) git stash pop; echo good >value;;");
    repo.sh("echo mine >value; git stash -q");
    let restore = format!("git stash store {}", repo.git("rev-parse stash"));
    repo.reconcile().says(&restore);
}
