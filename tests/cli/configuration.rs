//! Layers, errors that point at the line, and files as the original Trellis wrote them.

use serde_json::json;

use crate::support::*;

#[test]
fn a_mistake_is_refused_at_its_line_before_any_agent_runs() {
    let repo = Repo::new(GATE, WORKS);
    for (config, message) in [
        (
            "limits:\n  iterations: 0",
            "`iterations` must be more than 0",
        ),
        (
            "limits:\n  iteratons: 3",
            "unknown key `iteratons`\n  help: did you mean `iterations`?",
        ),
        ("limits:\n  iterations: many", ""),
        ("limits:\n  cost_usd: -1", "`cost_usd` must be more than 0"),
        (
            "phases:\n  check: {timeout: 5 minuets}",
            "`5 minuets` is not a duration",
        ),
        (
            "phases:\n  implement: {needs: [finish]}",
            "phases form a cycle: implement -> finish -> check -> implement",
        ),
        (
            "phases:\n  finish: {needs: [chek]}",
            "there is no phase `chek`\n  help: did you mean `check`?",
        ),
        ("phases:\n  finsh: null", "the phase `finsh` needs one of"),
        (
            "phases:\n  x: {role: check, run: make}",
            "this phase is given two things to do",
        ),
        ("phases:\n  check: {agent: claud}", "unknown agent `claud`"),
        (
            "gates:\n- {name: a, run: x, needs: [a]}",
            "gates form a cycle: a -> a",
        ),
        ("gates:\n- {name: a, run: ''}", "this command is empty"),
        ("gates:\n- {run: x, inputs: ['[']}", "error parsing glob"),
        ("gates:\n- run: ! grep TODO src", ""),
        (
            "gates: [{name: a, run: x},\n  {name: a, run: y}]",
            "the gate `a` is already defined",
        ),
        (
            "agents:\n  script: {extends: b}\n  b: {extends: script}\n",
            "",
        ),
        ("gates: []\ngates: []", ""),
    ] {
        repo.configure(config);
        let line = if config.starts_with("agents") { 3 } else { 2 };
        repo.reconcile()
            .exits(2)
            .says(&format!(".trellis/reconcile.yaml:{line}: {message}"))
            .says("help: ");
    }
    assert_eq!(repo.calls(), "");
}

#[test]
fn later_layers_win_and_gates_add_up() {
    let repo = Repo::new(
        "gates: [{run: 'echo project >>$OUT/gates'}]\nlimits: {iterations: 4, debug: 0}\nagent: claude",
        "*) echo x >>value;;",
    );
    repo.write(
        ".trellis/worktree.yaml",
        "verify:\n  - echo original >>$OUT/gates\n",
    );
    repo.write_task(
        "reconcile.yaml",
        "gates: [{run: 'echo task >>$OUT/gates; false'}]\nlimits: {iterations: 1}",
    );
    repo.run("reconcile greet --agent script").exits(1);
    assert_eq!(repo.calls(), "implement check");
    // The baseline has the project's gates alone.
    assert!(
        repo.noted("gates")
            .starts_with("original project original project task")
    );
}

fn commands(repo: &Repo) -> Vec<String> {
    let prompt = repo.run("context greet").exits(0).stdout;
    prompt
        .lines()
        .filter_map(|line| line.strip_prefix("    $ "))
        .map(str::to_owned)
        .collect()
}

#[test]
fn verify_items_run_as_typed() {
    let repo = Repo::new("", WORKS);
    for (file, expected) in [
        (
            "verify:\n  - echo a: b\n  - ! grep -r TODO src\n  - \"test 1 = 1\"",
            &["echo a: b", "! grep -r TODO src", "test 1 = 1"][..],
        ),
        ("verify: [true]", &["true"]),
        ("verify: [\n  a,\n  'b c'\n]", &["a", "b c"]),
        (
            "verify:\n- [ -f x ] # why\n- \"$A\" --b\n- 'it''s'\n- *.sh",
            &["[ -f x ] # why", "\"$A\" --b", "it's", "*.sh"],
        ),
        (
            "verify:\n  - >-\n    one\n    - two\n  - three\nother: a: b: [",
            &["one - two", "three"],
        ),
        ("# Checks\nverify:\n  # - pnpm lint\n\ncopy:\n", &[]),
        ("ralph:\n  verify:\n    - nested\n  other: 1\n", &["nested"]),
    ] {
        repo.write(".trellis/worktree.yaml", file);
        assert_eq!(commands(&repo), expected, "{file}");
    }
    repo.write(".trellis/worktree.yaml", "verify:\n  - ! grep good value\n");
    repo.reconcile().exits(1);
}

#[test]
fn the_originals_config_files_open_unchanged() {
    let repo = Repo::new("", WORKS);
    repo.write(
        ".trellis/config.yaml",
        "session_commit_message: chore: record journal\nregistry:\n  - name: a\n    url: b\nchannel: *\n",
    );
    repo.write(".trellis/worktree.yaml", "#---\nworktree_dir: ../trellis-worktrees\ncopy:\n  - .trellis/.developer\npost_create:\n  # - npm install\nverify:\n  - make\n");
    assert_eq!(commands(&repo), ["make"]);
}

#[test]
fn one_broken_task_does_not_stop_the_others() {
    let repo = Repo::new(GATE, WORKS);
    repo.write(
        ".trellis/tasks/01-02-broken/task.json",
        "{\n  \"status\": planning\n}",
    );
    let all = repo.run("status --json").exits(0).json();
    assert_eq!(
        (&all[0]["state"], &all[1]["state"]),
        (&json!("Pending"), &json!("Invalid"))
    );
    has(
        all[1]["message"].as_str().unwrap(),
        "01-02-broken/task.json:2:13",
    );
    repo.run("reconcile broken").exits(2).says("task.json:2:13");
    repo.reconcile().exits(0);
}

#[test]
fn the_shapes_of_real_repositories_run() {
    let repo = Repo::new(GATE, WORKS);
    let shapes = [
        (
            "no-date",
            json!({"priority": "medium", "subtasks": {"a": 1}, "scope": null, "base_branch": null, "children": null}),
        ),
        (
            "01-01-01-01-doubled",
            json!({"subtasks": "text", "commit": "abc123,def456", "id": "same", "integrations": {}}),
        ),
        (
            "01-02-v0.3..1.lock",
            json!({"title": "修复 \u{1b}[31m登录", "id": "same", "parent": "01-01-gone", "next_action": []}),
        ),
    ];
    for (name, fields) in shapes {
        repo.add_task(name, fields);
        repo.write(
            &format!(".trellis/tasks/{name}/trace.jsonl"),
            "not a manifest",
        );
        repo.run(&format!("reconcile {name}"))
            .exits(0)
            .never_says("\u{1b}");
    }
    repo.write(
        ".trellis/tasks/01-03-bare/task.json",
        "{\"description\": \"ONLY-THIS\"}\n",
    );
    repo.run("reconcile bare").exits(0);
    has(&repo.prompt("implement"), "ONLY-THIS");
    assert!(
        repo.read(".trellis/tasks/01-03-bare/task.json")
            .ends_with("}\n")
    );
}

#[test]
fn a_task_that_sets_one_key_of_a_map_keeps_the_projects_other_keys() {
    let repo = Repo::new(&format!("{GATE}land: {{method: squash}}"), WORKS);
    repo.write_task("reconcile.yaml", "land: {when: approved}\n");
    repo.reconcile().exits(0);
    repo.write("other", "");
    repo.git("add other && git commit -qm other");
    repo.run("land greet").exits(0);
    assert_eq!(repo.git("rev-list --merges main"), "");
    assert_eq!(repo.git("show main:value"), "good");
}
