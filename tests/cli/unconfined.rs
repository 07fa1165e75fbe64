//! `sandbox` on a machine where none can start. `tests/real` has those where one can.

use crate::support::*;

fn project(config: &str, arms: &str) -> Repo {
    let repo = Repo::new(&format!("{GATE}{config}"), arms);
    repo.script(
        "../bin/bwrap",
        "echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1",
    );
    repo
}

#[test]
#[cfg(target_os = "linux")]
fn required_blocks_before_anything_runs() {
    let repo = project("sandbox: required", WORKS);
    repo.reconcile()
        .exits(4)
        .says("Blocked (SandboxUnavailable)")
        .says("setting up uid map")
        .says("user namespaces");
    assert_eq!(repo.status()["reason"], "SandboxUnavailable");
    repo.run("verify").exits(4).says("none can start");
    repo.run("research Why").exits(4);
    repo.run("doctor").exits(4).says("none can start");
    assert_eq!(
        (repo.calls(), repo.noted("gates")),
        (String::new(), String::new())
    );
}

#[test]
#[cfg(target_os = "linux")]
fn auto_warns_once_goes_on_and_still_hides_the_tokens() {
    let mut repo = project(
        "sandbox: {pass: [GITLAB_TOKEN]}\nforge: {token_env: MY_FORGE}",
        "implement) echo good >value; env | grep -o '^[A-Z_]*=forge' >$OUT/seen;;",
    );
    for name in ["GITHUB_TOKEN", "GITLAB_TOKEN", "MY_FORGE"] {
        repo.set_env(name, "forge");
    }
    let ran = repo.reconcile().exits(0).says("not confined");
    assert_eq!(ran.all().matches("run unconfined").count(), 1);
    assert_eq!(repo.status()["confined"], false);
    assert_eq!(repo.noted("seen"), "GITLAB_TOKEN=forge");
}

#[test]
#[cfg(target_os = "linux")]
fn an_agent_that_opens_the_sandbox_needs_approval() {
    for (later, words) in [
        ("off", "`sandbox` is lowered"),
        ("{write: [/]}", "`sandbox.write` gains /"),
    ] {
        let edit = format!(
            "sed -i 's,^sandbox: auto,sandbox: {later},' $OUT/repo/.trellis/reconcile.yaml"
        );
        let repo = project(
            "sandbox: auto",
            &format!("implement) echo good >value; {edit};;"),
        );
        repo.reconcile().exits(3).says(words);
    }
}

#[test]
fn a_wrong_value_names_its_line() {
    for wrong in [
        "sandbox: always",
        "sandbox: {wirte: [a]}",
        "sandbox: {write: ['$HOME/x']}",
    ] {
        Repo::new(&format!("\n{wrong}"), "")
            .reconcile()
            .exits(2)
            .says("reconcile.yaml:2");
    }
}
