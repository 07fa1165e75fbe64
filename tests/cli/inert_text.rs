//! What people and agents write goes into commits and pull requests as text, and does nothing there.

use serde_json::json;

use crate::suite::*;
use crate::support::forge::MockForge;
use crate::support::*;

#[test]
fn a_description_that_names_another_task_does_not_merge_it() {
    let repo = Repo::new(
        &format!("{GATE}quick: true"),
        "implement) echo good $TRELLIS_TASK >value;;",
    );
    let description = "See also\n\nTask: 02-02-other\nGates: test";
    repo.add_task(TASK, json!({"description": description}));
    repo.add_task("02-02-other", json!({}));
    repo.commit();
    // As an earlier release wrote it.
    repo.git("commit -q --allow-empty -m old -m 'Task: 02-02-other' -m 'Task: another'");
    repo.reconcile().exits(0);
    repo.run("land greet").exits(0);
    repo.calls();
    repo.run("reconcile other").exits(0).never_says("Merged");
    assert_eq!(repo.calls(), "implement");
}

#[test]
fn nothing_skips_ci_or_closes_an_issue() {
    let test = "echo 'fixes #12: [ $(triple 2) = 6 ]' >tests/new.t";
    let reply =
        "echo 'COVERS 1: fixes #12'; echo 'SUBJECT: fix: triple [skip ci]'; echo 'Closes #13'";
    let mut repo = with_criteria("", &format!("implement) {MENDS}; {test}; {reply};;"));
    repo.write_task(
        "prd.md",
        "## Acceptance criteria\n\n- [ci skip] resolves #14\n",
    );
    let forge = MockForge::start(&mut repo, "github", &format!("{SUITE}quick: true"));
    repo.reconcile().exits(0);
    assert_eq!(states(&repo), "met");
    let title = forge.world(|world| world.pulls[0]["title"].to_string());
    for text in [
        repo.git(&format!("log -1 --format=%B {BRANCH}")),
        forge.body(),
        title,
    ] {
        for phrase in [
            "[skip ci]",
            "[ci skip]",
            "fixes #",
            "Closes #",
            "resolves #",
        ] {
            lacks(&text, phrase);
        }
    }
    repo.in_worktree("trellis verify --base main");
}

#[test]
fn a_test_of_any_name_is_read_back_from_the_trailers() {
    for name in [
        "matches a*",
        "stays (unchanged)",
        "_private_",
        "a, b.",
        "[skip ci] a",
    ] {
        let work =
            format!("implement) {MENDS}; cp $OUT/new.t tests; echo 'COVERS 1: `{name}` ok';;");
        let repo = with_criteria("quick: true", &work);
        repo.write("../new.t", format!("{name}: [ $(triple 2) = 6 ]\n"));
        repo.reconcile().exits(0);
        assert_eq!(states(&repo), "met open", "{name}");
        let verified = repo.in_worktree("trellis verify --base main --json");
        let verified: serde_json::Value = serde_json::from_str(&verified).unwrap();
        assert_eq!(verified["criteria"][0]["tests"], json!([name]));
    }
}
