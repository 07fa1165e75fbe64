//! What a Mac needs of the sandbox, as far as Linux can show it.

use crate::support::*;

fn project(arms: &str) -> Repo {
    Repo::new(
        "verify: ['grep good value']\nquick: true\nsandbox: required",
        arms,
    )
}

/// The agent can leave word only in its worktree.
fn found_by_agent(mut repo: Repo, command: &str, prepare: impl Fn(&mut Repo)) -> String {
    repo.script(
        "../agent.sh",
        &format!("{{ {command}; }} >found 2>&1; echo good >value"),
    );
    prepare(&mut repo);
    repo.reconcile().exits(0);
    repo.git(&format!("show {BRANCH}:found"))
}

#[test]
#[ignore = "needs a sandbox; see tests/real/install.sh"]
fn the_logins_of_trackers_and_those_in_a_macs_folders_are_hidden() {
    let found = found_by_agent(
        project(""),
        "env | grep HIDDEN; cat ~/Library/App*/*/config.yml",
        |repo| {
            repo.write(
                "../home/Library/Application Support/glab-cli/config.yml",
                "HIDDEN",
            );
            repo.write(
                "../home/Library/Application Support/tea/config.yml",
                "HIDDEN",
            );
            repo.write(
                "../home/Library/Application Support/other/config.yml",
                "SHOWN",
            );
            repo.set_env("LINEAR_API_KEY", "HIDDEN");
            repo.set_env("JIRA_API_TOKEN", "HIDDEN");
        },
    );
    has(&found, "SHOWN");
    lacks(&found, "HIDDEN");
}

#[test]
#[ignore = "needs a sandbox; see tests/real/install.sh"]
fn only_a_cli_with_its_login_there_may_write_the_keychain() {
    for (backend, may) in [("claude", true), ("codex", true), ("opencode", false)] {
        let repo = project("");
        repo.configure(&format!("verify: ['true']\nsandbox: required\nlimits: {{iterations: 1, retries: 0}}\nagent: {backend}\nagents: {{{backend}: {{command: [{}/agent.sh]}}}}", repo.out.display()));
        repo.write("../home/Library/Keychains/login", "");
        repo.script("../agent.sh", "echo refreshed >~/Library/Keychains/login");
        repo.reconcile();
        assert_eq!(
            repo.read("../home/Library/Keychains/login") == "refreshed\n",
            may
        );
    }
}

#[test]
#[ignore = "needs a sandbox; see tests/real/install.sh"]
fn a_temporary_folder_that_is_a_link_is_harmless() {
    for has_bubblewrap in [true, false] {
        let found = found_by_agent(project(""), "echo WORKS >$(mktemp) && echo WORKS", |repo| {
            repo.sh("mkdir ../private && ln -s $OUT/private ../tmp && ln -s $OUT/repo ../link");
            repo.set_env("TMPDIR", &format!("{}/tmp", repo.out.display()));
            repo.root = repo.out.join("link");
            if !has_bubblewrap {
                repo.break_bubblewrap();
            }
        });
        assert_eq!(found, "WORKS");
    }
}

#[test]
#[ignore = "needs a sandbox; see tests/real/install.sh"]
fn a_sandbox_that_starts_and_does_not_work_is_named_before_any_agent_runs() {
    let confines_nothing = r#"[ "$1" != --json-status-fd ] || eval "echo '{\"exit-code\": 0}' >&$2"; while [ "$1" != -- ]; do shift; done; shift; exec "$@""#;
    for (program, body, words) in [
        (
            "mktemp",
            "echo NO-ROOM >&2; exit 1",
            "mktemp fails: NO-ROOM",
        ),
        ("bwrap", confines_nothing, ".git was not refused"),
    ] {
        let repo = project(WORKS);
        repo.script(&format!("../bin/{program}"), body);
        repo.reconcile().exits(4).says("No sandbox").says(words);
        repo.run("doctor").exits(4).says(words);
        assert_eq!(repo.in_worktree("cat value"), "bad");
    }
}

#[test]
#[ignore = "needs a sandbox, and git 2.46 or newer"]
fn a_confined_hook_sees_the_repository_with_reftables_and_with_a_split_index() {
    for setting in [
        "refs migrate --ref-format=reftable",
        "config core.splitIndex true",
    ] {
        let repo = project("");
        repo.sh(&format!("rm -rf .git/logs; git {setting}"));
        repo.script(".git/hooks/pre-commit", r#"git rev-parse HEAD && [ "$(git diff --cached --name-only | xargs)" = "found value" ]"#);
        assert_eq!(found_by_agent(repo, "echo x", |_| {}), "x");
    }
}
