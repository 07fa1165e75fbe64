//! Input past a limit that `docs/configuration.md` states is refused by name, and input at it is read.

use crate::support::*;

/// A file with that many of whatever is limited.
type Text = fn(usize) -> String;

fn numbered(count: usize, line: &str) -> String {
    (0..count)
        .map(|number| line.replace('#', &number.to_string()))
        .collect()
}

#[test]
fn input_is_read_up_to_each_limit_and_refused_past_it() {
    let config = ".trellis/reconcile.yaml";
    let (prd, manifest) = (
        format!("{TASK_DIR}/prd.md"),
        format!("{TASK_DIR}/check.jsonl"),
    );
    let limits: [(&str, usize, Text, &str); 4] = [
        (
            &prd,
            8 << 20,
            |bytes| "x".repeat(bytes),
            "and the limit is 8388608",
        ),
        (
            &manifest,
            2000,
            |rows| numbered(rows, "{\"file\": \"value\"}\n"),
            "a manifest may have 2000 rows",
        ),
        (
            config,
            200,
            |gates| format!("gates:\n{}", numbered(gates, "- run: echo #\n")),
            "there may be 200 gates",
        ),
        // Four phases are built in.
        (
            config,
            96,
            |own| format!("phases:\n{}", numbered(own, "  p#: {run: x}\n")),
            "there may be 100 phases",
        ),
    ];
    for (path, most, text, refusal) in limits {
        let repo = Repo::uncommitted(GATE, WORKS);
        repo.write(path, text(most));
        repo.run("validate").exits(0);
        repo.write(path, text(most + 1));
        repo.reconcile().exits(2).says(path).says(refusal);
        assert_eq!(repo.calls(), "");
    }
}

#[test]
fn yaml_that_would_swell_is_refused() {
    let laughs: String = (1..30)
        .map(|n| format!("  a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1))
        .collect();
    let overlay = |value: String| format!("kubernetes:\n pod_template:\n{value}");
    for text in [
        overlay(format!("  a: {}{}", "[".repeat(100), "]".repeat(100))),
        overlay(format!("  a0: &a0 [x]\n{laughs}")),
        format!("protect: [&a x, {}]", "*a, ".repeat(201)),
        format!("protect: [{}]", "x, ".repeat(50_001)),
    ] {
        let repo = Repo::uncommitted(&text, WORKS);
        repo.run("validate")
            .exits(2)
            .says("reconcile.yaml:")
            .says("a file may nest 32 levels");
    }
}

#[test]
fn a_hook_turns_endless_input_away_and_lets_the_host_go_on() {
    let repo = Repo::uncommitted(GATE, WORKS);
    repo.try_sh("yes | trellis hook user-prompt")
        .exits(0)
        .says("over the limit of 32 MiB");
}
