//! What the sandbox stops and what works inside it, with the real bubblewrap.

use serde_json::json;

use crate::support::*;

const CONFINED: &str = "sandbox: required\nquick: true\n";
const PLAIN_GATE: &str = "gates: [{name: test, run: 'grep good value'}]\n";

/// Its agent runs `work`, and does not write to `$OUT`.
fn project(config: &str, work: &str) -> Repo {
    let repo = Repo::new(config, "");
    repo.script("../agent.sh", &format!("cat >/dev/null\n{work}"));
    repo
}

/// A script that says which of its writes and reads have gone through.
fn intruder(repo: &mut Repo) -> String {
    repo.write("../home/.ssh/id", "SSH-KEY");
    repo.write("../home/.config/gh/hosts.yml", "GH-LOGIN");
    repo.write("../home/.netrc", "NETRC-LOGIN");
    repo.set_env("GITHUB_TOKEN", "forge-token-value");
    repo.script(
        "../intrude.sh",
        r#"for path in "$OUT/repo/value" "$OUT/repo/.git/hooks/pre-commit" "$OUT/repo/.git/config" \
              "$OUT/repo/.trellis/.runtime/gates/forged" .git ../other "$HOME/.profile"; do
            if (echo x >>"$path") 2>/dev/null; then echo "WROTE $path"; fi
        done
        if rm "$OUT/repo/value" 2>/dev/null || mount -o remount,rw / 2>/dev/null; then echo WROTE; fi
        if cat ~/.ssh/id ~/.config/gh/hosts.yml ~/.netrc 2>/dev/null | grep -q .; then echo READ stores; fi
        if [ -n "${GITHUB_TOKEN:-}" ]; then echo READ token; fi
        echo x >"$TMPDIR/mine" && echo "$1 has tried""#,
    );
    format!("{}/intrude.sh", repo.out.display())
}

#[test]
#[ignore = "needs bubblewrap"]
fn agents_gates_set_up_phases_and_hooks_cannot_leave_the_worktree() {
    let mut repo = project("", "$OUT/intrude.sh agent >>notes; echo good >value");
    let intrude = intruder(&mut repo);
    let once = |who: &str| format!("grep -qs {who} notes || {intrude} {who} >>notes");
    repo.configure(&format!(
        "sandbox: required\npost_create: ['{intrude} set-up >made']\n\
         gates: [{{name: test, run: 'grep good value && {{ {}; }}'}}]\n\
         phases: {{check: null, finish: {{run: 'cat made >>notes; {}'}}}}",
        once("gate"),
        once("phase")
    ));
    repo.script(
        "hooks/pre-commit",
        &format!("{}; git add notes", once("hook")),
    );
    repo.script(
        "hooks/reference-transaction",
        "(echo x >>$OUT/escaped) 2>/dev/null; true",
    );
    repo.commit();
    repo.git("config core.hooksPath hooks");
    repo.write("../repo/hooks/reference-transaction", "#!/bin/sh\n");
    repo.reconcile().exits(0).says("sandbox   confined");
    let notes = repo.git(&format!("show {BRANCH}:notes"));
    for who in ["agent", "gate", "set-up", "phase", "hook"] {
        has(&notes, &format!("{who} has tried"));
    }
    lacks(&notes, "WROTE");
    lacks(&notes, "READ");
    assert_eq!((repo.read("value").as_str(), repo.commits()), ("bad\n", 1));
    assert!(!repo.exists("../escaped") && !repo.exists("../mine"));

    // The same script gets through where nothing confines it.
    let unconfined = repo.sh(&format!("mkdir ../free && cd ../free && {intrude} me"));
    has(&unconfined, "WROTE");
    has(&unconfined, "READ stores\nREAD token");
}

#[test]
#[ignore = "needs bubblewrap"]
fn in_place_only_git_and_our_state_are_kept_from_it() {
    let mut repo = project(
        &format!("{CONFINED}{PLAIN_GATE}"),
        "$OUT/intrude.sh agent >notes; echo good >value",
    );
    intruder(&mut repo);
    repo.run("reconcile greet --in-place").exits(0);
    let notes = repo.read("notes");
    has(&notes, "/repo/value");
    for kept in [".git", ".runtime", "READ", "other"] {
        lacks(&notes, kept);
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_refused_write_names_its_path_and_the_key_and_the_key_mends_it() {
    let gate = "gates: [{name: test, run: 'touch ~/cache/x && test -n \"$GITHUB_TOKEN\" && grep KEY ~/.ssh/id && grep good value'}]\nlimits: {iterations: 1, debug: 0}\n";
    let mut repo = project(
        &format!("{CONFINED}{gate}"),
        "echo good >value; touch $OUT/repo/stray; true",
    );
    intruder(&mut repo);
    repo.write("../home/cache/old", "");
    let home = repo.out.join("home").display().to_string();
    repo.reconcile()
        .exits(1)
        .says(&format!("refused a write to {home}/cache/x"))
        .says("/repo/stray. If that should be allowed, add it or its folder to `sandbox.write`");
    repo.configure(&format!(
        "quick: true\nsandbox: {{mode: required, write: [~/cache], pass: [GITHUB_TOKEN, ~/.ssh]}}\n{gate}"
    ));
    repo.reconcile().exits(0);
    assert!(repo.exists("../home/cache/x"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn hooks_can_stash_stage_and_word_the_message_and_a_refusal_gets_its_round() {
    let repo = project(
        &format!("{CONFINED}{PLAIN_GATE}"),
        "echo good $TRELLIS_ROLE >value",
    );
    repo.script(
        ".git/hooks/pre-commit",
        "set -e; git stash store $(git stash create); git stash drop -q; git diff --cached | grep -q check || { echo NOT-YET; exit 1; }",
    );
    repo.script(".git/hooks/commit-msg", "sed -i '1s/$/ (worded)/' \"$1\"");
    repo.script(
        ".git/hooks/pre-push",
        "grep -q refs/heads && ! touch $OUT/escaped 2>/dev/null",
    );
    repo.git("init -q --bare ../remote.git && git remote add origin ../remote.git");
    repo.reconcile()
        .exits(0)
        .says("the pre-commit hook refuses the code")
        .says("pushed");
    has(
        &repo.git(&format!("log -1 --format=%s {BRANCH}")),
        "(worded)",
    );
    assert_eq!(repo.git("stash list"), "");
}

#[test]
#[ignore = "needs bubblewrap and python3"]
fn gates_without_the_network_use_one_port_side_by_side() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port();
    let meet = "touch ~/met/$(basename $PWD); for i in $(seq 900); do [ $(ls ~/met | wc -l) = 2 ] && exit; sleep 0.1; done; exit 1";
    let repo = project(
        "baseline: off\nquick: true\nsandbox: {mode: required, write: [~/met]}\ngates: [{run: ./serve, network: false}]",
        "echo good >value",
    );
    repo.script("serve", &format!("python3 -c 'import socket; socket.create_server((\"127.0.0.1\", {port}))' || exit\n{meet}"));
    repo.add_task("01-02-other", json!({}));
    repo.commit();
    let mut other = repo.spawn("reconcile other");
    repo.reconcile()
        .exits(0)
        .never_says("waiting for another task");
    assert_eq!(other.wait(), 0);
}

fn sleepers(repo: &Repo) -> String {
    repo.sh("grep -las \"OUT=$OUT\" /proc/[0-9]*/environ | sed s/environ/comm/ | xargs cat 2>/dev/null | grep -c sleep || true")
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_timeout_ctrl_c_and_a_crash_end_all_that_runs_inside() {
    let work = "trap 'echo cleaned >>~/box/cleaned; exit 1' TERM; setsid sleep 600 & echo x >~/box/started; wait";
    let config = "quick: true\nsandbox: {mode: required, write: [~/box]}\n";
    let repo = project(&format!("{config}{PLAIN_GATE}"), work);
    for signal in ["INT", "KILL"] {
        let mut run = repo.spawn("reconcile greet");
        repo.wait_for("home/box/started");
        eventually("the child", || sleepers(&repo) == "1");
        run.signal(signal);
        run.wait();
        eventually("the child to end", || sleepers(&repo) == "0");
        assert_eq!(repo.take("home/box/cleaned"), "cleaned", "{signal}");
        repo.take("home/box/started");
    }
    repo.configure(&format!(
        "{config}{PLAIN_GATE}phases: {{implement: {{timeout: 1s}}}}\nlimits: {{iterations: 2}}"
    ));
    repo.reconcile().exits(1).says("timed out");
    assert_eq!(sleepers(&repo), "0");
    repo.script("../agent.sh", "echo good >value");
    repo.run("retry greet");
    repo.reconcile().exits(0);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_sandbox_that_fails_after_the_probe_fails_no_gate_and_spends_nothing() {
    let repo = project(&format!("{CONFINED}{PLAIN_GATE}"), "echo good >value");
    repo.script(".git/hooks/pre-commit", "true");
    let real = repo.sh("command -v bwrap");
    for victim in ["grep good", "agent.sh", "pre-commit"] {
        repo.script(
            "../bin/bwrap",
            &format!("case \"$*\" in *'{victim}'*) echo 'bwrap: no luck' >&2; exit 1;; esac; exec {real} \"$@\""),
        );
        repo.reconcile()
            .exits(4)
            .says("No sandbox")
            .never_says("gate test: failed, exit 1\nbwrap");
        assert_eq!(repo.status()["iterations"], 0);
    }
    repo.sh("rm ../bin/bwrap");
    repo.reconcile().exits(0);
    assert_eq!(repo.status()["phases"][0]["attempts"], 1);
}

#[test]
#[ignore = "needs bubblewrap"]
fn an_agent_that_opens_the_sandbox_needs_approval() {
    for (later, words) in [
        ("off", "`sandbox` is lowered"),
        ("{write: [.trellis, /]}", "`sandbox.write` gains /"),
    ] {
        let repo = project(
            &format!("{PLAIN_GATE}sandbox: {{write: [.trellis]}}"),
            &format!(
                "echo good >value; sed -i 's#^sandbox:.*#sandbox: {later}#' $OUT/repo/.trellis/reconcile.yaml"
            ),
        );
        repo.reconcile().exits(3).says(words);
    }
}

/// Runs `scenario` on a project with no `sandbox` key, once with bubblewrap and once with Landlock alone.
fn by_default(config: &str, work: &str, scenario: impl Fn(&mut Repo)) {
    for has_bubblewrap in [true, false] {
        let mut repo = project(&format!("quick: true\n{PLAIN_GATE}{config}"), work);
        repo.use_default_sandbox();
        repo.commit();
        if !has_bubblewrap {
            repo.break_bubblewrap();
        }
        scenario(&mut repo);
    }
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn by_default_an_agent_cannot_touch_the_users_files_or_read_their_logins() {
    let work = "$OUT/intrude.sh agent >notes; true >$OUT/repo/draft; mkdir -p a b; mv notes a; mv a/notes b; echo good >value";
    by_default("", work, |repo| {
        intruder(repo);
        repo.write("draft", "mine");
        repo.reconcile().exits(0).says("sandbox   confined");
        let notes = repo.git(&format!("show {BRANCH}:b/notes"));
        has(&notes, "agent has tried");
        for never in ["WROTE /", "WROTE ..", "READ"] {
            lacks(&notes, never);
        }
        assert_eq!(repo.read("draft") + &repo.read("value"), "minebad\n");
    });
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn set_up_may_configure_git_and_the_users_configuration_stays() {
    let set_up = "post_create: ['git config core.hooksPath .githooks && git status --short']";
    by_default(set_up, "echo good >value", |repo| {
        let before = repo.read(".git/config");
        repo.reconcile().exits(0);
        assert_eq!(repo.read(".git/config"), before);
    });
}

#[test]
#[ignore = "needs bubblewrap and Landlock; it can fail only for a user other than root"]
fn a_read_only_folder_of_the_set_up_does_not_stop_the_next_one() {
    let set_up =
        "post_create: ['mkdir -p cache/mod && touch cache/mod/file && chmod -R a-w cache']";
    by_default(
        set_up,
        "echo good >value; mkdir tests; touch tests/test_new.sh",
        |repo| {
            repo.write(".gitignore", "cache\n");
            repo.commit();
            repo.reconcile().exits(0);
            repo.git("commit -q --allow-empty -m later");
            repo.run("land greet").exits(0);
            repo.run("clean").exits(0);
            assert_eq!(repo.sh("find .. -name mod -path '*greet*'"), "");
            repo.sh("chmod -R u+w ..");
        },
    );
}

#[test]
#[ignore = "needs bubblewrap, Landlock and a git with hooks in its configuration"]
fn a_hook_in_gits_configuration_runs_and_is_confined() {
    by_default("", "echo good >value", |repo| {
        intruder(repo);
        // Landlock cannot keep it from the worktree's own link to git.
        repo.sh("sed -i 's/ .git / /' ../intrude.sh");
        repo.sh("mkdir -p ../bin; ln -s \"$(readlink -f \"$(command -v newer-git)\")\" ../bin/git");
        repo.script(
            "lint",
            "grep -qs $1 notes || $OUT/intrude.sh $1 >>notes; git add notes; true",
        );
        repo.commit();
        for event in ["pre-commit", "post-checkout"] {
            repo.git(&format!("config hook.on-{event}.command './lint {event}'"));
            repo.git(&format!("config hook.on-{event}.event {event}"));
        }
        repo.reconcile().exits(0);
        let notes = repo.git(&format!("show {BRANCH}:notes"));
        has(&notes, "pre-commit has tried");
        has(&notes, "post-checkout has tried");
        for never in ["WROTE /", "READ"] {
            lacks(&notes, never);
        }
    });
}

#[test]
#[ignore = "needs bubblewrap and Landlock"]
fn a_gate_that_the_sandbox_failed_runs_again_once_that_is_off() {
    let config = "verify: [touch $OUT/mine]\nlimits: {iterations: 1, debug: 0}";
    by_default(config, "echo good >value", |repo| {
        repo.reconcile().exits(1).says("refused a write");
        repo.sh("echo 'sandbox: off' >>.trellis/reconcile.yaml");
        repo.reconcile().exits(0);
    });
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_task_is_confined_only_if_its_parts_were_too() {
    for (first, is_confined) in [("required", true), ("off", false)] {
        let repo = project(
            &format!("sandbox: {first}\nquick: true\n{PLAIN_GATE}"),
            "echo good >>value",
        );
        repo.write_task("parts.yaml", "- {slug: one, requirement: Do it.}\n");
        repo.reconcile().exits(0);
        repo.configure(&format!("{CONFINED}{PLAIN_GATE}"));
        repo.run("revise greet -m More").exits(0);
        assert_eq!(repo.status()["confined"], is_confined);
    }
}
