//! `trellis verify`.

use crate::support::*;

fn passing() -> Repo {
    let repo = Repo::new(GATE, "");
    repo.write("value", "good");
    repo.commit();
    repo
}

#[test]
fn all_failures_are_reported_and_no_gates_is_no_pass() {
    let repo = Repo::new(
        "gates: [{name: a, run: 'echo A-OUT; false'}, {name: b, run: 'true', needs: [a]}, {name: c, run: exit 3}, {name: d, run: no-such}]",
        "",
    );
    repo.run("verify --junit out/r.xml")
        .exits(1)
        .says("| A-OUT")
        .says("skipped, needs a")
        .says("failed, exit 3")
        .says("0 gates passed, 3 failed and 1 did not run");
    has(&repo.read("out/r.xml"), r#"tests="4""#);
    has(&repo.read("out/r.xml"), r#"failures="3""#);
    assert_eq!(
        repo.run("verify --json").json()["gates"][1]["status"],
        "skipped"
    );
    repo.configure("");
    repo.run("verify").exits(2).says("there are no gates");
    assert_eq!(repo.calls(), "");
}

#[test]
fn independent_gates_run_side_by_side_and_a_verify_list_in_order() {
    let meet = |own: &str, other: &str| {
        format!(
            "{{run: 'touch $OUT/{own}; until [ -e $OUT/{other} ]; do sleep 0.05; done', timeout: 1m}}"
        )
    };
    let repo = Repo::new(
        &format!("gates: [{}, {}]", meet("a", "b"), meet("b", "a")),
        "",
    );
    repo.run("verify --jobs 2").exits(0);
    repo.configure("verify: ['sleep 0.3; echo 1 >>$OUT/order; false', 'echo 2 >>$OUT/order']");
    repo.run("verify --jobs 2").exits(1);
    assert_eq!(repo.noted("order"), "1 2");
}

#[test]
fn stored_passes_are_used_except_in_ci_or_with_a_base() {
    let mut repo = passing();
    repo.run("verify").exits(0);
    repo.run("verify").exits(0).says("passed (stored)");
    assert_eq!(repo.take("gates"), "test");
    repo.run("verify --no-cache").exits(0);
    repo.run("verify --base HEAD").exits(0);
    repo.set_env("CI", "true");
    repo.run("verify").exits(0);
    assert_eq!(repo.take("gates"), "test test test");
}

#[test]
fn the_loops_results_are_shared_and_a_stored_failure_is_not_believed() {
    let repo = Repo::new(GATE, WORKS);
    repo.reconcile().exits(0);
    has(&repo.in_worktree("trellis verify"), "passed (stored)");
    repo.take("gates");
    repo.run("verify").exits(1);
    repo.run("verify").exits(1);
    assert_eq!(repo.take("gates"), "test test");
}

#[test]
fn a_tasks_gates_apply_on_its_branch_in_a_shallow_detached_clone() {
    let mut repo = passing();
    repo.write_task("reconcile.yaml", "gates: [{name: own, run: 'false'}]");
    repo.commit();
    repo.run("verify").exits(0);
    repo.run("verify greet").exits(1);
    repo.sh(&format!(
        "git branch {BRANCH}; git clone -q --depth 1 -b {BRANCH} file://$PWD ../ci"
    ));
    repo.run("-C ../ci verify").exits(1);
    repo.git("-C ../ci switch -q --detach");
    repo.run("-C ../ci verify").exits(0);
    repo.run("-C ../ci verify --base origin/main")
        .exits(2)
        .says("fetch it first");
    repo.set_env("GITHUB_HEAD_REF", BRANCH);
    repo.run("-C ../ci verify").exits(1);
}

#[test]
fn a_change_cannot_remove_or_soften_its_own_gate() {
    let repo = Repo::new(GATE, "");
    repo.git("switch -qc change");
    for softer in ["gates: [{name: test, run: 'true'}]", ""] {
        repo.configure(softer);
        repo.commit();
        repo.run("verify --base main").exits(1).says("test (base)");
    }
}

#[test]
fn a_failed_replay_fails_and_only_warns_with_no_strict() {
    let repo = Repo::uncommitted("gates: [{run: sh test.sh}]", "");
    repo.write("test.sh", "grep good value");
    repo.commit();
    repo.git("switch -qc change");
    repo.write("test.sh", "exit 0");
    repo.configure("gates: [{run: sh test.sh}]\nprotect_defaults: false");
    repo.commit();
    repo.run("verify --base main --no-strict")
        .exits(0)
        .says("warning: without the edits to protected files");
    repo.run("verify --base main --strict")
        .exits(1)
        .says("test.sh");
    repo.write("value", "good");
    repo.run("verify --base main --strict")
        .exits(1)
        .says("configuration always need a person");
    repo.git("checkout main .trellis");
    repo.run("verify --base main --strict")
        .exits(0)
        .says("the gates also pass without");
    assert_eq!(repo.git("worktree list").lines().count(), 1);
}

#[test]
fn a_gates_output_stays_text_in_actions_and_xml() {
    let mut repo = Repo::new(
        "gates: [{name: \"a,b|<c>\", run: 'cat $OUT/evil; false'}]",
        "",
    );
    repo.write(
        "../evil",
        "::add-mask::x\n  ::error::fake\nsay ##[error]old\r::stop-commands::t\n]]><x> \u{1b}[2J\u{1}\n",
    );
    repo.set_env("GITHUB_ACTIONS", "true");
    repo.set_env(
        "GITHUB_STEP_SUMMARY",
        &format!("{}/summary", repo.out.display()),
    );
    for flag in ["", "--json"] {
        let all = repo
            .run(&format!("verify --junit ../r.xml {flag}"))
            .exits(1)
            .never_says("##[")
            .never_says("\r")
            .all();
        let commands: Vec<&str> = all
            .lines()
            .map(str::trim_start)
            .filter_map(|line| line.strip_prefix("::")?.split("::").next())
            .collect();
        assert_eq!(
            commands,
            [
                "group",
                "endgroup",
                "error title=gate a%2Cb|<c> failed%2C exit 1"
            ]
        );
    }
    has(&repo.noted("summary"), r"| `a,b\|<c>` | `failed, exit 1` |");
    has(&repo.noted("r.xml"), "]]&gt;&lt;x&gt;");
    lacks(&repo.noted("r.xml"), "\u{1}");
}

#[test]
fn the_example_pre_push_hook_stops_a_failing_push_and_passes_a_tasks() {
    let repo = Repo::new(GATE, WORKS);
    repo.add_origin();
    repo.script(
        ".git/hooks/pre-push",
        include_str!("../../examples/ci/pre-push"),
    );
    repo.try_sh("git push origin main:other")
        .exits(1)
        .says("Not verified");
    repo.take("gates");
    repo.reconcile().exits(0).says("pushed");
    assert_eq!(
        repo.take("gates"),
        "test test",
        "the baseline and the change"
    );
}

#[test]
fn what_the_loop_holds_as_large_or_local_fails_until_a_commit_approves_it() {
    for (make, named) in [
        ("echo A=1 >.env", "local settings: .env"),
        ("head -c 25000000 /dev/zero >big", "over 20 MB"),
        ("ln -s /etc/hosts link", "lead out of the repository: link"),
    ] {
        let repo = passing();
        repo.sh(&format!("git switch -qc side && {make}"));
        repo.commit();
        let strict = "verify --base main --strict --accept-approvals";
        let refused = repo.run(strict).exits(1).says(named).stdout;
        let trailer = refused.lines().find(|it| it.starts_with("Approved: "));
        repo.git(&format!(
            "commit -q --allow-empty -m ok -m '{}'",
            trailer.unwrap()
        ));
        repo.run(strict).exits(0);
    }
}

#[test]
fn a_large_or_local_file_that_was_approved_in_the_loop_passes_in_ci() {
    let repo = Repo::new(GATE, "implement) echo good >value; echo A=1 >.env;;");
    repo.reconcile().exits(3);
    repo.run("approve greet").exits(0);
    repo.reconcile().exits(0);
    repo.in_worktree("trellis verify --base main --strict --accept-approvals");
    repo.in_worktree("! trellis verify --base main --strict");
}

#[test]
fn a_pass_is_noticed_to_be_stale_when_the_users_own_ignore_file_changes() {
    let repo = passing();
    repo.write("../ignored", "extra\n");
    repo.write("extra", "");
    repo.git("config core.excludesFile $OUT/ignored");
    let tree = || repo.run("verify --json").exits(0).json()["tree"].clone();
    let trees = [(); 3].map(|()| tree());
    repo.write("../ignored", "");
    assert_ne!(tree(), trees[2]);
}
