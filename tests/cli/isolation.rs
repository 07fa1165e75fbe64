//! Gates test the task's own files, whatever the environment, other tasks and people do meanwhile.

use serde_json::json;

use crate::support::*;

/// A project whose main is green, and whose agent breaks it.
fn breaks(config: &str) -> Repo {
    let repo = Repo::uncommitted(
        &format!("{config}\nlimits: {{iterations: 1, debug: 0}}"),
        "implement) echo bad >value;;",
    );
    repo.write("value", "good\n");
    repo.write("lib/keep", "");
    repo.script("bin/tool", "grep good \"$(dirname \"$0\")/../value\"");
    repo.commit();
    repo
}

#[test]
fn variables_that_lead_to_the_checkout_lead_to_the_worktree() {
    for (gate, name, value) in [
        ("grep good $PROJECT/value", "PROJECT", "ROOT"),
        (
            "grep good ${CLASSPATH#*:}/../value",
            "CLASSPATH",
            "/usr:ROOT/lib",
        ),
        ("tool", "PATH", "ROOT/bin:/usr/local/bin:/usr/bin:/bin"),
        ("grep good $PROJECT/value", "PROJECT", "ROOT/../link"),
    ] {
        let mut repo = breaks(&format!("gates: [{{run: '{gate}'}}]"));
        repo.sh("ln -s repo ../link");
        let value = value.replace("ROOT", repo.root.to_str().unwrap());
        repo.set_env(
            name,
            &format!(
                "{value}{}",
                if name == "PATH" {
                    format!(":{}", std::env::var("PATH").unwrap())
                } else {
                    String::new()
                }
            ),
        );
        repo.reconcile().exits(1).never_says("already fails");
    }
}

#[test]
fn an_agent_is_led_to_its_worktree_too() {
    let mut repo = Repo::new(GATE, "implement) echo good >$PROJECT/value;;");
    repo.set_env("PROJECT", &repo.root.display().to_string());
    repo.reconcile().exits(0);
    assert_eq!(repo.read("value"), "bad\n");
}

#[test]
fn a_gate_that_names_the_checkout_blocks_before_any_agent() {
    let repo = breaks("");
    repo.configure(&format!(
        "gates: [{{run: 'cd {} && grep good value'}}]",
        repo.root.display()
    ));
    repo.reconcile()
        .exits(4)
        .says("not the code that it is to test");
    assert_eq!(repo.calls(), "");
}

#[test]
fn a_linked_package_is_pointed_at_the_worktree_or_blocks() {
    let gate = "gates: [{run: grep good node_modules/@app/lib/../value}]";
    for (setup, code, says) in [
        ("copy: [node_modules]", 1, "Out of rounds"),
        (
            "post_create: [ln -s $OUT/repo/node_modules node_modules]",
            4,
            "a node_modules of its own",
        ),
    ] {
        let repo = breaks(&format!("{gate}\n{setup}"));
        repo.write("package.json", "{}");
        repo.write(".gitignore", "node_modules\n");
        repo.commit();
        repo.sh("mkdir -p node_modules/@app && ln -s $OUT/repo/lib node_modules/@app/lib");
        repo.reconcile()
            .exits(code)
            .says(says)
            .never_says("already fails");
        assert_eq!(
            repo.sh("readlink node_modules/@app/lib"),
            format!("{}/lib", repo.root.display())
        );
    }
}

fn four_tasks(gate: &str) -> Repo {
    let repo = Repo::new(gate, "implement) echo $TRELLIS_PORT >port;;");
    for name in [TASK, "b", "c", "d"] {
        repo.add_task(name, json!({"status": "in_progress"}));
    }
    repo
}

#[test]
fn the_gates_of_two_tasks_do_not_overlap() {
    // The folder stands for a fixed port.
    let repo = four_tasks(
        "gates: [{run: 'mkdir $OUT/port || { echo x >$OUT/clash; exit 1; }; sleep .3; rmdir $OUT/port'}]",
    );
    repo.run("watch --once --jobs 4").exits(0);
    assert_eq!(repo.noted("clash"), "");
}

#[test]
fn parallel_gates_do_overlap_and_each_has_the_ports_of_its_agent() {
    let meets = "test $(cat port) = $TRELLIS_PORT && touch $OUT/ports/$TRELLIS_PORT && until test $(ls $OUT/ports | wc -l) = 4; do sleep .05; done";
    let repo = four_tasks(&format!(
        "gates: [{{run: '{meets}', parallel: true, timeout: 2m}}]\nbaseline: off"
    ));
    repo.sh("mkdir ../ports");
    repo.run("watch --once --jobs 4").exits(0);
    let ports: Vec<u32> = repo
        .sh("ls ../ports")
        .lines()
        .map(|port| port.parse().unwrap())
        .collect();
    assert!(
        ports.windows(2).all(|pair| pair[1] - pair[0] >= 20),
        "{ports:?}"
    );
}

#[test]
fn a_gate_may_run_verify_itself() {
    let repo = Repo::new(
        "gates: [{run: 'test -n \"$INNER\" || INNER=1 trellis -C $OUT/repo verify', timeout: 2m}]",
        WORKS,
    );
    repo.reconcile().exits(0);
}

#[test]
fn a_gate_has_its_env_and_a_change_to_that_runs_it_again() {
    let repo = Repo::new(
        "gates: [{run: 'test $CI$N = true1', env: {CI: true, N: 1}}]",
        WORKS,
    );
    repo.reconcile().exits(0);
    repo.configure("gates: [{run: 'test $CI$N = true1', env: {CI: true, N: 2}}]");
    repo.reconcile().exits(1);
    repo.configure("gates: [{run: 'true', env: {'A=B': c}}]");
    repo.reconcile().exits(2).says("reconcile.yaml:1");
}

#[test]
fn a_pass_is_dropped_if_the_change_was_stashed_while_the_gate_ran() {
    for change in ["echo bad >value", "rm value"] {
        let waits = "test -e $OUT/once && { grep good value; exit; }; echo x >$OUT/once; until test -e $OUT/stashed; do sleep .05; done; grep good value && echo x >$OUT/read; until test -e $OUT/popped; do sleep .05; done";
        let repo = breaks(&format!("gates: [{{run: '{waits}'}}]\nbaseline: off"));
        repo.agent(&format!("implement) {change};;"));
        let mut run = repo.spawn("reconcile greet");
        repo.wait_for("once");
        repo.in_worktree("git stash -q && touch $OUT/stashed");
        repo.wait_for("read");
        repo.in_worktree("git stash pop -q && touch $OUT/popped");
        assert_eq!(run.wait(), 1);
        has(&repo.noted("stderr"), "was written while the gates ran");
    }
}

#[test]
fn a_gate_that_rewrites_a_file_as_it_was_costs_one_extra_run_in_all() {
    let gate =
        "gates: [{run: 'echo x >>$OUT/gates; cp value $OUT/v; cp $OUT/v value'}]\nbaseline: off";
    let repo = Repo::new(gate, "implement) touch a;; finish) touch b;;");
    repo.reconcile().exits(0);
    assert_eq!(repo.noted("gates"), "x x x");
}

#[test]
fn inputs_follow_links() {
    for (link, read) in [
        ("ln -s ../value src/f", "src/f"),
        ("ln -s .. src/up", "src/up/value"),
    ] {
        let repo = Repo::uncommitted(
            &format!("gates: [{{run: grep good {read}, inputs: [src/**]}}]"),
            WORKS,
        );
        repo.sh(&format!("mkdir src; {link}"));
        repo.commit();
        repo.reconcile().exits(0);
        repo.in_worktree("echo oops >value");
        repo.reconcile().exits(1);
    }
}
