//! `sandbox` on a machine where none can start. `tests/real` has those where one can.

use crate::support::*;

/// The kernel allows only so many layers of Landlock, so this uses them up before it starts `trellis`.
#[cfg(target_os = "linux")]
pub const WITHOUT_LANDLOCK: &str = r#"trellis __confine Write / -- true 2>/dev/null || exec trellis "$@"
exec trellis __confine Write / -- "$0" "$@""#;

#[cfg(target_os = "linux")]
fn project(config: &str, arms: &str) -> Repo {
    let repo = Repo::new(&format!("{GATE}{config}"), arms);
    repo.break_bubblewrap();
    repo.script("../bin/bare", WITHOUT_LANDLOCK);
    repo
}

#[test]
#[cfg(target_os = "linux")]
fn required_blocks_before_anything_runs() {
    let repo = project("sandbox: required", WORKS);
    repo.try_sh("bare reconcile greet")
        .exits(4)
        .says("No sandbox")
        .says("setting up uid map")
        .says("user namespaces");
    for command in ["verify", "research Why", "doctor"] {
        let ran = repo.try_sh(&format!("bare {command}"));
        ran.exits(4).says("can start");
    }
    assert_eq!(repo.calls() + &repo.noted("gates"), "");
}

#[test]
#[cfg(target_os = "linux")]
fn by_default_no_agent_starts_until_the_user_turns_the_sandbox_off() {
    let repo = project("", WORKS);
    repo.use_default_sandbox();
    repo.try_sh("bare reconcile greet")
        .exits(4)
        .says("No sandbox")
        .says("put `sandbox: off` in .trellis/reconcile.yaml");
    repo.try_sh("bare research Why").exits(4);
    assert_eq!(repo.calls(), "");
    repo.configure(GATE);
    repo.try_sh("bare reconcile greet").exits(0);
    repo.try_sh("cd .. && bare demo").exits(0);
}

#[test]
#[cfg(target_os = "linux")]
fn verify_warns_once_goes_on_and_still_hides_the_tokens() {
    let mut repo = project("", "");
    repo.configure(
        "sandbox: {pass: [GITLAB_TOKEN]}\nforge: {token_env: MY_FORGE}\n\
         verify: ['true', 'env | grep -o ^[A-Z_]*=forge >$OUT/seen']",
    );
    for name in ["GITHUB_TOKEN", "GITLAB_TOKEN", "MY_FORGE"] {
        repo.set_env(name, "forge");
    }
    let ran = repo.try_sh("bare verify").exits(0);
    assert_eq!(ran.all().matches("run unconfined").count(), 1);
    assert_eq!(repo.noted("seen"), "GITLAB_TOKEN=forge");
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
